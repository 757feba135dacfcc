//! The paper's boundary editing, for files without a bound.
//!
//! Where blocks overlap, each cluster's mean is stored, as an offset from the decoded mean. Adding it pulls the blocks
//! on both sides to the same place.

use super::blend::Cuts;
use super::entropy::{read_series, write_series};
use super::layout::Mix;
use super::samples::{Samples, Shape};
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};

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

/// Writes offsets in multiples of `quantum`. Without clusters there are none.
pub fn write(
    clusters: &[u32],
    mixes: &[Mix],
    cuts: Cuts,
    quantum: f64,
    source: &[impl AsRef<[f32]>],
    decoded: &Samples,
    out: &mut Vec<u8>,
) {
    if clusters.is_empty() {
        return;
    }
    let (channels, mut offsets) = (decoded.channels, Vec::new());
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
    out.float(quantum);
    write_series(&offsets, out);
}

/// A segment's pulls, as read.
#[derive(Default)]
pub struct Pulls {
    overlaps: Vec<(usize, Vec<usize>)>,
    offsets: Vec<i32>,
    quantum: f64,
}

impl Pulls {
    pub fn read(reader: &mut Reader, clusters: &[u32], mixes: &[Mix], shape: Shape) -> Result<Self> {
        if clusters.is_empty() {
            return Ok(Self::default());
        }
        let (cuts, quantum) = (Cuts::read(reader)?, reader.float()?);
        let overlaps = overlaps(clusters, mixes, cuts, shape.frames);
        Ok(Self { offsets: read_series(reader, overlaps.len() * shape.channels)?, overlaps, quantum })
    }

    /// Adds the offsets.
    pub fn apply(&self, samples: &mut Samples) -> Result<()> {
        let (first, channels) = (samples.range.start, samples.channels);
        let mut frames: Vec<_> = samples.frames_mut().map(|(_, frame)| frame).collect();
        for ((frame, members), offsets) in self.overlaps.iter().zip(self.offsets.chunks(channels)) {
            let Some(values) = frames.get_mut(frame.wrapping_sub(first)) else { continue };
            for vertex in members {
                for (value, &offset) in values[vertex * channels..].iter_mut().zip(offsets) {
                    *value = (f64::from(*value) + f64::from(offset) * self.quantum) as f32;
                    ensure!(value.is_finite(), Corrupt, "a pull gives {value}");
                }
            }
        }
        Ok(())
    }
}
