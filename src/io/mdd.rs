//! MDD's header: big-endian frames and vertices, then each frame's time in seconds. It has no magic number.

use std::fs::File;
use std::io::Read;

use super::cache::{Float, Header, check_counts};
use super::{FRAME_RATES, Target};
use crate::error::{Context, Result, bail, ensure};
use crate::scene::FRAME_SLACK;

const COUNT_BYTES: u64 = 8;

pub fn read_header(file: &mut File, fps: Option<f64>) -> Result<Header> {
    let mut counts = [[0; 4]; 2];
    file.read_exact(counts.as_flattened_mut()).at("cut short within the MDD header")?;
    let [frames, vertices] = counts.map(i32::from_be_bytes);
    let (vertices, frames, mut notes) =
        check_counts(file, vertices, frames, Float::BIG, |frames| COUNT_BYTES + 4 * frames).at("as MDD")?;
    let mut seconds = vec![[0; 4]; frames];
    file.read_exact(seconds.as_flattened_mut())?;
    let seconds: Vec<f32> = seconds.into_iter().map(f32::from_be_bytes).collect();
    ensure!(seconds.iter().all(|time| time.is_finite()), Corrupt, "a frame's time is not a number");
    if let Some(pair) = seconds.windows(2).find(|pair| pair[0] >= pair[1]) {
        bail!(Corrupt, "the times do not increase: {} s follows {} s", pair[1], pair[0]);
    }

    // Rounding to `f32` grows with the time, so a late start needs more slack.
    let is_whole =
        |frame: f64| (frame - frame.round()).abs() < FRAME_SLACK / 4.0 + frame.abs() * f64::from(f32::EPSILON);
    let fits = |rate: &f64| seconds.iter().all(|&time| is_whole(f64::from(time) * rate));
    let fps = fps.unwrap_or_else(|| {
        let fitting = FRAME_RATES.into_iter().find(fits);
        let is_clear = |rate: f64| seconds.windows(2).all(|pair| f64::from(pair[1] - pair[0]) * rate < 1.5);
        let guess = fitting.unwrap_or(FRAME_RATES[0]);
        if !fitting.is_some_and(is_clear) {
            notes.push(format!("the times show no clear frame rate, so frames are numbered at {guess} fps; see --fps"));
        }
        guess
    });
    // A whole frame number stands in only where it gives the same seconds back.
    let number = |&time: &f32| {
        let frame = f64::from(time) * fps;
        if (frame.round() / fps) as f32 == time { frame.round() } else { frame }
    };
    Ok(Header {
        vertices,
        times: seconds.iter().map(number).collect(),
        fps: Some(fps),
        float: Float::BIG,
        is_transposed: false,
        native: None,
        notes,
    })
}

/// The header for these frame numbers, given the vertex count.
pub fn header(target: &Target, notes: &mut Vec<String>) -> (Float, impl Fn(i32) -> Vec<u8> + use<>) {
    let fps = target.scene.fps.unwrap_or_else(|| {
        notes.push(format!(
            "the clip has no frame rate, so MDD's seconds assume {} fps; give one to compress with --fps",
            FRAME_RATES[0]
        ));
        FRAME_RATES[0]
    });
    let seconds: Vec<[u8; 4]> = target.times.iter().map(|time| ((time / fps) as f32).to_be_bytes()).collect();
    let frames = (seconds.len() as i32).to_be_bytes();
    (Float::BIG, move |vertices: i32| [&frames, &vertices.to_be_bytes(), seconds.as_flattened()].concat())
}
