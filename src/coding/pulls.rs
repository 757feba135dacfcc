//! The paper's boundary editing, for files without a bound.
//!
//! Where blocks overlap, each cluster's mean is stored, as an offset from the decoded mean. Adding it pulls the blocks
//! on both sides to the same place.

use super::corrections::Correction;
use super::entropy::{read_series, write_series};
use super::grid::Grid;
use super::layout::Mix;
use super::samples::{Samples, Shape};
use crate::error::Result;
use crate::format::bytes::Reader;
use crate::format::cuts::Cuts;
use crate::math::lanes;

/// For each frame in turn, the vertices of each cluster that lie in an overlap.
fn overlaps(clusters: &[u32], mixes: &[Mix], cuts: Cuts, frames: usize) -> Vec<(usize, Vec<usize>)> {
    let mut all: Vec<usize> = (0..clusters.len()).collect();
    all.sort_by_key(|&vertex| clusters[vertex]);
    let borders: Vec<usize> = all.iter().copied().filter(|&vertex| mixes[vertex].share > 0).collect();
    let of_frame = |frame| {
        let vertices = if cuts.shares(frame, frames) { &all } else { &borders };
        vertices.chunk_by(|&a, &b| clusters[a] == clusters[b]).map(move |members| (frame, members.to_vec()))
    };
    (0..frames).flat_map(of_frame).collect()
}

/// Writes offsets in the grid's quanta. Without clusters there are none.
pub fn write(
    clusters: &[u32],
    mixes: &[Mix],
    cuts: Cuts,
    grid: Grid,
    source: &[impl AsRef<[f32]>],
    decoded: &Samples,
    out: &mut Vec<u8>,
) {
    if clusters.is_empty() {
        return;
    }
    let (channels, mut offsets) = (decoded.channels, Vec::new());
    let quantum = f64::from(grid.quantum) * f64::from(grid.unit());
    for (frame, members) in overlaps(clusters, mixes, cuts, decoded.frames.len()) {
        offsets.extend((0..channels).map(|channel| {
            let error = |&vertex: &usize| {
                let source = source[frame].as_ref()[vertex * channels + channel];
                f64::from(source) - f64::from(decoded.get(vertex, frame)[channel])
            };
            (members.iter().map(error).sum::<f64>() / members.len() as f64 / quantum).round() as i32
        }));
    }
    cuts.write(out);
    write_series(&offsets, out);
}

/// The pulls, as a correction to each sample that they move.
pub fn read(reader: &mut Reader, clusters: &[u32], mixes: &[Mix], shape: Shape) -> Result<Vec<Correction>> {
    if clusters.is_empty() {
        return Ok(Vec::new());
    }
    let (overlaps, mut all) = (overlaps(clusters, mixes, Cuts::read(reader)?, shape.frames), Vec::new());
    let offsets = read_series(reader, overlaps.len() * shape.channels)?;
    for ((frame, members), offset) in overlaps.into_iter().zip(offsets.chunks(shape.channels)) {
        let (frame, offset) = (frame as u32, lanes(|channel| offset.get(channel).copied().unwrap_or(0)));
        all.extend(members.into_iter().map(|vertex| Correction { vertex: vertex as u32, frame, offset }));
    }
    all.sort_by_key(|pull| pull.vertex);
    Ok(all)
}
