//! PC2's header: a magic string, then little-endian version, vertices, start frame, frames per sample and samples.

use std::fs::File;
use std::io::Read;

use super::Target;
use super::cache::{Float, Header, check_counts};
use crate::error::{Result, bail, ensure};
use crate::scene::FRAME_SLACK;

const MAGIC: &[u8] = b"POINTCACHE2\0";
const VERSION: i32 = 1;
const HEADER_BYTES: u64 = 32;

fn time(start: f32, spacing: f32, sample: usize) -> f64 {
    f64::from(start) + f64::from(spacing) * sample as f64
}

/// The samples to read. An exporter that appends frames, or is stopped, leaves its count behind.
fn held_samples(length: u64, vertices: i32, declared: i32) -> i32 {
    let frame_bytes = 12 * u64::try_from(vertices).unwrap_or(0);
    let data_bytes = length.saturating_sub(HEADER_BYTES);
    // Without a whole number of frames, the other count may be the wrong one.
    if declared < 0 || data_bytes.checked_rem(frame_bytes) != Some(0) {
        return declared;
    }
    let held = i32::try_from(data_bytes / frame_bytes).unwrap_or(i32::MAX);
    // One frame over is Blender's habit, and no part of the clip.
    if held - declared > 1 || declared == 0 { held } else { declared }
}

pub fn read_header(file: &mut File) -> Result<Header> {
    let mut bytes = Vec::new();
    file.take(HEADER_BYTES).read_to_end(&mut bytes)?;
    ensure!(
        bytes.iter().zip(MAGIC).all(|(a, b)| a == b),
        Corrupt,
        "not a PC2 file: it does not start with POINTCACHE2"
    );
    let &[_, _, _, version, vertices, start, spacing, samples] = bytes.as_chunks().0 else {
        bail!(Truncated, "cut short: a PC2 header has {HEADER_BYTES} bytes, but the file has {}", bytes.len());
    };
    let [version, vertices, samples] = [version, vertices, samples].map(i32::from_le_bytes);
    let [start, spacing] = [start, spacing].map(f32::from_le_bytes);
    ensure!(version == VERSION, Unsupported, "PC2 version {version} is unknown; only {VERSION} is read");
    let held = held_samples(file.metadata()?.len(), vertices, samples);
    let (vertices, _, mut notes) = check_counts(file, vertices, held, Float::LITTLE, |_| HEADER_BYTES)?;
    if held != samples {
        notes.push(format!("the header declares {samples} frames, but the file holds {held}, and all are read"));
    }
    let times: Vec<f64> = (0..held as usize).map(|sample| time(start, spacing, sample)).collect();
    let usable = times.iter().all(|time| time.is_finite()) && times.is_sorted_by(|a, b| a < b);
    ensure!(usable, Corrupt, "start frame {start} with {spacing} frames per sample gives no timeline");
    Ok(Header { vertices, times, fps: None, float: Float::LITTLE, is_transposed: false, native: None, notes })
}

/// The header for these frame numbers, given the vertex count.
pub fn header(target: &Target, notes: &mut Vec<String>) -> (Float, impl Fn(i32) -> Vec<u8> + use<>) {
    let times = target.times;
    let (start, spacing) = match *times {
        [first, .., last] => (first as f32, ((last - first) / (times.len() - 1) as f64) as f32),
        _ => (times.first().map_or(0.0, |&only| only as f32), 1.0),
    };
    if times.iter().enumerate().any(|(sample, wanted)| (time(start, spacing, sample) - wanted).abs() > FRAME_SLACK) {
        notes.push(format!(
            "PC2 cannot hold uneven frame numbers, so the samples are {spacing} frames apart; MDD keeps them"
        ));
    }
    let samples = times.len() as i32;
    let header = move |vertices: i32| {
        let fields = [
            VERSION.to_le_bytes(),
            vertices.to_le_bytes(),
            start.to_le_bytes(),
            spacing.to_le_bytes(),
            samples.to_le_bytes(),
        ];
        [MAGIC, fields.as_flattened()].concat()
    };
    (Float::LITTLE, header)
}
