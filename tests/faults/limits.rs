//! Small files that claim a lot.

use std::io::Cursor;
use std::sync::Arc;

use i3d_gpu::coding::{faces, welds};
use i3d_gpu::encode::Options;
use i3d_gpu::format::bytes::{Put, Reader};
use i3d_gpu::format::container::{ChunkWriter, Tag};
use i3d_gpu::format::cuts::Cuts;
use i3d_gpu::format::index::Index;
use i3d_gpu::format::track::{SegmentEntry, SubmeshEntry, Track};
use i3d_gpu::scene::{Clip, Frame, Kind, Object, Scene, Shape, Topology, Value, Vertices};
use i3d_gpu::{Decoder, ErrorKind};

use crate::common::{decode, encode};

/// One lossless segment, of a mesh with so many vertices, faces and corners.
fn claiming(counts: [usize; 3], frames: usize) -> Vec<u8> {
    let (mut chunks, mut payload) = (ChunkWriter::new(Vec::new()).unwrap(), Vec::new());
    counts.into_iter().for_each(|count| payload.number(count));
    payload.extend(&faces::write(&Topology::points(0))[3..]);
    let [faces, chunk] = [(Tag::Faces, &payload[..]), (Tag::Segment, &[])].map(|it| chunks.write(it.0, it.1).unwrap());
    let coded = vec![SubmeshEntry { chunk, layout: None }];
    let cuts = Cuts::default();
    let segment = SegmentEntry { first: 0, frames, cuts, unused: [0; 2], faces, submeshes: None, cloud: None, coded };
    let track = Track { frames: (0..frames).collect(), segments: vec![segment], ..Track::default() };
    let times = (0..frames).map(|frame| frame as f64).collect();
    let index = Index { scene: Scene::single_mesh("a"), times, tracks: vec![track], ..Index::default() };
    chunks.finish(&index.write()).unwrap().0
}

fn cases() -> [(Vec<u8>, ErrorKind, &'static str); 7] {
    [
        (claiming([1 << 31, 0, 0], 1), ErrorKind::OverLimit, "2147483648 vertices"),
        (claiming([3, 1 << 31, 0], 1), ErrorKind::OverLimit, "2147483648 faces"),
        (claiming([3, 1, 1 << 31], 1), ErrorKind::OverLimit, "2147483648 corners"),
        (claiming([3, 0, 0], 513), ErrorKind::OverLimit, "513 frames"),
        (claiming([1 << 26, 0, 0], 6), ErrorKind::OverLimit, "values in a segment"),
        // Within the limits, but without the bytes that they would need.
        (claiming([1 << 26, 0, 0], 5), ErrorKind::Corrupt, "past the end"),
        (claiming([1 << 26, 1 << 29, 1 << 29], 1), ErrorKind::Corrupt, "segment 0"),
    ]
}

#[test]
fn each_count_is_held_to_its_limit() {
    assert!(decode(&claiming([0; 3], 2)).is_ok());
    for (file, kind, cause) in cases() {
        let error = decode(&file).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{error}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn none_of_them_takes_a_gibibyte_or_a_second_of_work() {
    let folder = crate::common::folder::Folder::new();
    for (file, _, cause) in cases() {
        folder.write("a.i3d", file);
        // `verify` has only the machine's memory, which may be the first thing that a claim passes.
        for (line, other) in [("decompress a.i3d -o b.abc --memory 1000TB", cause), ("verify a.i3d", "MiB of memory")] {
            let output = folder.limited("ulimit -d 1048576; ulimit -t 1", &format!("{line} --threads 2"));
            let message = String::from_utf8_lossy(&output.stderr);
            let is_named = message.contains(cause) || message.contains(other);
            assert!(output.status.code() == Some(1) && is_named, "{line}: {}: {message}", output.status);
        }
    }
}

/// Sound files of a few kilobytes, each of which takes tens of megabytes in its own way.
fn inflating() -> Vec<(&'static str, Vec<u8>)> {
    let file = |scene: Scene, values: Vec<Value>, tolerances: &[f64]| {
        let frame = Frame { time: 0.0, values: values.into_iter().map(Some).collect() };
        encode(&Clip::new(scene, vec![frame]), tolerances, Options::default()).unwrap().0
    };
    let groups = |count| Scene { objects: vec![Object::new("a", None, Shape::Group); count], ..Scene::default() };
    let with = |kind, channels| {
        let mut scene = groups(1);
        scene.add_property(0, "many", kind, channels);
        scene
    };
    let faces = Arc::new(Topology::triangles(3, &vec![[0, 1, 2]; 1 << 19]).unwrap());
    let mesh = Value::Vertices(Vertices { topology: faces, values: [0.0; 9].into() });
    // Each holds two instances of the one before it.
    let mut nested = groups(18);
    for parent in 1..18 {
        let instance = Object { instance_of: Some(parent - 1), ..Object::new("b", Some(parent), Shape::Group) };
        nested.objects.extend([instance.clone(), instance]);
    }
    vec![
        ("faces", file(Scene::single_mesh("a"), vec![mesh], &[0.1])),
        ("exact", file(with(Kind::Long, 1), vec![Value::Longs(vec![0; 1 << 21].into())], &[])),
        ("normals", file(with(Kind::Normal, 3), vec![Value::Floats([0.0, 0.0, 1.0].repeat(1 << 18).into())], &[1.0])),
        ("objects", file(groups(100_000), Vec::new(), &[])),
        ("index", file(Scene { native: vec![0; 1 << 24], ..groups(1) }, Vec::new(), &[])),
        ("instances", file(nested, Vec::new(), &[])),
    ]
}

#[test]
fn a_limit_on_memory_refuses_what_would_pass_it() {
    for (name, file) in inflating() {
        let within = |memory: u64| Decoder::within(Cursor::new(&file), memory).err().map(|error| error.kind());
        assert!(file.len() < 100_000, "{name}: {}", file.len());
        assert_eq!([within(8 << 20), within(1 << 30)], [Some(ErrorKind::OverLimit), None], "{name}");
    }
}

#[test]
fn a_stream_is_not_inflated_past_what_its_section_can_hold() {
    let mut section = Vec::new();
    section.packed(&[0; 1 << 20]);
    let error = welds::read(&mut Reader(&section), vec![0, 1, 2]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OverLimit);
}
