//! A small clip as files, written without the crate's own writers.

use super::folder::Folder;

pub const SIDE: usize = 12;
pub const FACES: &str = "f 1 2 14 13\nf 2 3 15\n";

impl Folder {
    /// A folder with `a.pc2`, of 20 frames from 1001, and its mesh `a.obj`.
    pub fn with_clip() -> Self {
        let folder = Self::new();
        folder.write("a.pc2", pc2(1001.0, 1.0, 20));
        folder.write("a.obj", obj(0));
        folder
    }
}

pub fn positions(frame: usize) -> impl Iterator<Item = [f32; 3]> {
    (0..SIDE * SIDE).map(move |vertex| super::ripple(SIDE, vertex, frame).map(|x| x as f32))
}

pub fn pc2(start: f32, spacing: f32, frames: usize) -> Vec<u8> {
    let header = [1, (SIDE * SIDE) as u32, start.to_bits(), spacing.to_bits(), frames as u32];
    let words = header.into_iter().chain((0..frames).flat_map(positions).flatten().map(f32::to_bits));
    b"POINTCACHE2\0".iter().copied().chain(words.flat_map(u32::to_le_bytes)).collect()
}

pub fn obj(frame: usize) -> String {
    positions(frame).map(|[x, y, z]| format!("v {x} {y} {z}\n")).collect::<String>() + FACES
}
