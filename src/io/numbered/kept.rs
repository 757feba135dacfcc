//! The names of frames that say more than their numbers, such as the hour of a scan. A scene keeps them as `native`.

use super::super::ply;
use crate::format::bytes::{Put, Reader};
use crate::scene::Scene;

/// Each frame's number, then its file's name without the extension.
pub fn write<'a>(frames: impl Iterator<Item = (f64, &'a str)>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (time, name) in frames {
        bytes.float(time);
        bytes.blob(name.rsplit_once('.').map_or(name, |(stem, _)| stem).as_bytes());
    }
    bytes
}

/// The names that a scene keeps for the frames with these numbers, if it has one for each.
pub fn kept_names<'a>(scene: &'a Scene, times: &[f64]) -> Option<Vec<&'a str>> {
    if !["", ply::ORIGIN].contains(&scene.origin.as_str()) {
        return None;
    }
    let mut reader = Reader(&scene.native);
    let mut kept = std::iter::from_fn(|| Some((reader.float().ok()?, str::from_utf8(reader.blob().ok()?).ok()?)));
    // Both lists increase, so one pass serves.
    times.iter().map(|&time| Some(kept.find(|frame| frame.0 == time)?.1)).collect()
}
