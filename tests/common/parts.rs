//! Parts of a clip in memory.

use std::io::Cursor;

use i3d_gpu::encode::Options;
use i3d_gpu::jobs::{Accelerator, compress};
use i3d_gpu::join::join;
use i3d_gpu::scene::Clip;

/// A file for each range.
pub fn parts(clip: &Clip, ranges: &[&str], tolerances: &[&str]) -> Vec<Vec<u8>> {
    parts_with(clip, ranges, tolerances, &Options::default())
}

pub fn parts_with(clip: &Clip, ranges: &[&str], tolerances: &[&str], options: &Options) -> Vec<Vec<u8>> {
    ranges.iter().map(|range| stream(clip, Some(range), tolerances, options)).collect()
}

/// The whole clip, as the command would compress it.
pub fn compressed(clip: &Clip, tolerances: &[&str], options: &Options) -> Vec<u8> {
    stream(clip, None, tolerances, options)
}

fn stream(clip: &Clip, range: Option<&str>, tolerances: &[&str], options: &Options) -> Vec<u8> {
    let request = compress::Request {
        tolerances: tolerances.iter().map(|text| text.parse().unwrap()).collect(),
        frames: range.map(|range| range.parse().unwrap()),
        options: options.clone(),
        ..Default::default()
    };
    let mut file = Vec::new();
    compress::stream(&mut clip.clone(), "clip", &mut file, &request, &Accelerator::default(), &()).unwrap();
    file
}

pub fn joined(parts: &[Vec<u8>]) -> Vec<u8> {
    let mut file = Vec::new();
    join(parts.iter().map(|part| ("a part".into(), Cursor::new(part))).collect(), &mut file).unwrap();
    file
}
