//! USD in and out. tests/reference/usd.py has Pixar's library judge the same scene; these tests need only Rust.

#[path = "../common/mod.rs"]
mod common;
mod composition;
mod conversions;
mod exchange;
mod external;
#[path = "../common/heap.rs"]
mod heap;
mod inputs;
mod instancers;
mod live;
mod meaning;
mod own_keys;
mod shown;
mod spellings;
mod streaming;
mod times;
mod trips;

use std::io::{Cursor, Write};
use std::path::Path;
use std::sync::Arc;

use common::folder::Folder;
use i3d_gpu::Result;
use i3d_gpu::io::{self, ReadOptions, Staging, Target};
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::*;

const SHOT: &str = include_str!("../../assets/shot.usda");
const TRIANGLE: &str = "int[] faceVertexCounts = [3]
    int[] faceVertexIndices = [0, 1, 2]
    point3f[] points = [(0, 0, 0), (1, 0, 0), (0, 1, 0)]";

fn read(path: &Path) -> Result<Clip> {
    Clip::read(&mut *io::open(path, &ReadOptions::default())?.source)
}

fn write(clip: &Clip, path: &Path) -> Result<Vec<String>> {
    let mut staging = Staging::new(true, &[]);
    let mut writer =
        io::create(&Target { path, name: "clip", scene: clip.scene(), times: clip.times() }, &mut staging)?;
    clip.frames().iter().try_for_each(|frame| writer.push(frame))?;
    let notes = writer.finish()?;
    staging.commit().map(|_| notes)
}

impl Folder {
    fn with(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write(name, bytes);
        folder
    }

    /// A folder with `a.usda`, which has one mesh with these lines.
    fn with_mesh(lines: &str) -> Self {
        Self::with("a.usda", format!("#usda 1.0\ndef Mesh \"m\" {{\n{lines}\n}}\n"))
    }

    fn clip(&self, name: &str) -> Clip {
        read(&self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The file as our writer prints it.
    fn printed(&self, name: &str) -> String {
        write(&self.clip(name), &self.path("printed.usda")).unwrap();
        self.text("printed.usda")
    }

    fn compress(&self, name: &str, tolerance: f64) -> String {
        self.ok(&format!("compress {name} -o a.i3d --tolerance {tolerance} --effort fast --adapter cpu --force"))
    }
}

fn object(scene: &Scene, path: &str) -> usize {
    (0..scene.objects.len()).find(|&object| scene.path(object) == path).unwrap_or_else(|| panic!("no {path}"))
}

fn property(scene: &Scene, path: &str, name: &str) -> usize {
    scene.find(object(scene, path), name).unwrap_or_else(|| panic!("{path} has no {name}"))
}

fn key_times(clip: &Clip, path: &str, name: &str) -> Vec<f64> {
    clip.keys(property(clip.scene(), path, name)).iter().map(|&key| clip.times()[key]).collect()
}

/// Asserts that the text has these lines, whatever their indentation.
fn assert_lines(text: &str, lines: &[&str]) {
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    lines.iter().for_each(|line| assert!(squeezed(text).contains(&squeezed(line)), "no {line} in {text}"));
}

fn package(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        let options = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        archive.start_file(*name, options).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
