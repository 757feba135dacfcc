//! Files that are cut short or changed.

use std::ops::Range;

use i3d_gpu::ErrorKind;
use i3d_gpu::encode::{Options, Preset};
use i3d_gpu::io::generated::grid;
use i3d_gpu::scene::{Affine, Clip, Frame, Kind, Object, Scene, Shape, Value};

use crate::common::caches::{obj, pc2};
use crate::common::folder::Folder;
use crate::common::parts::{joined, parts};
use crate::common::{chunks, clip, clips, decode, encode, grids, position, ripple, rippling, round_trip};

fn short_segments() -> Options {
    Options { segment_frames: Some(10), ..Options::default() }
}

/// Two meshes with a seam, normals, an attribute that is a copy, and exact samples of each method.
fn small_scene() -> Vec<u8> {
    let mut scene = Scene::single_mesh("a");
    scene.objects.push(Object::new("b", Some(0), Shape::Mesh));
    let kinds = [Kind::Vertex, Kind::Vertex, Kind::Normal, Kind::Double, Kind::Float, Kind::Long];
    for ((name, kind), channels) in
        ["positions", "old", "n", "matrix", "uv", "id"].into_iter().zip(kinds).zip([3, 3, 3, 16, 2, 1])
    {
        scene.add_property(1, name, kind, channels);
    }
    let frames = rippling(3, 6);
    let frames = frames.frames().iter().map(|frame| {
        let (mesh, time) = (frame.values[0].clone(), frame.time);
        let others = [
            Value::Floats(frame.floats(0).unwrap().clone()),
            Value::Doubles(Affine::from_axis([1.0, 2.0, 3.0], time).matrix().into()),
            Value::Floats((0..40).map(|at| (at * at % 7) as f32 / 7.0).collect()),
            Value::Longs([time as i64, 1 << 40].into()),
        ];
        Frame { time, values: vec![mesh; 3].into_iter().chain(others.map(Some)).collect() }
    });
    let bytes = encode(&Clip::new(scene, frames.collect()), &[0.01, 0.02, 0.02, 2.0], Options::default()).unwrap().0;
    assert!([b"SEAM", b"NORM", b"DATA"].iter().all(|tag| bytes.windows(4).any(|found| found == *tag)));
    bytes
}

/// Small files that between them have every kind of section.
fn small_files() -> Vec<Vec<u8>> {
    let source = clip(grid(8), 14, |v, frame| ripple(8, v.max(1), if v < 8 { 0 } else { frame }));
    let parked_and_rigid =
        clip(grids(4, 7), 30, |v, frame| if v == 0 { [1e9; 3] } else { clips::shard(v / 16, 4, v % 16, frame) });
    let cloth = clips::cloth();
    let side = cloth.frames()[0].vertices(0).unwrap().topology.vertices().isqrt();
    let wrinkled = clip(grid(9), 12, |v, frame| position(&cloth, v / 9 * side + v % 9, 30 + frame).map(f64::from));
    let paper = Options { preset: Some(Preset::Paper), ..short_segments() };
    let trips = [
        round_trip(&source, 0.02, short_segments()),
        round_trip(&source, 0.02, paper),
        round_trip(&rippling(3, 5), 0.0, short_segments()),
        round_trip(&parked_and_rigid, 0.0005, Options::default()),
        round_trip(&wrinkled, 0.002, Options::default()),
        round_trip(&source, 0.02, Options { submesh_vertices: 25, ..Options::default() }),
    ];
    assert!(trips[0].part("basis") > 0 && trips[1].part("pulls") > 0);
    assert!(trips[3].part("bodies") > 0 && trips[3].part("escapes") > 1, "{:?}", trips[3].summary);
    assert_eq!(trips[4].summary.properties[0].forms, ["cloth"]);
    assert!(trips[5].part("submeshes") > 0);
    trips
        .into_iter()
        .map(|trip| trip.bytes)
        .chain([small_scene(), joined(&parts(&source, &["1-6", "7-12"], &["0.02"]))])
        .collect()
}

#[test]
fn every_prefix_and_every_flipped_bit_is_an_error() {
    for file in small_files() {
        for at in 0..file.len() {
            assert_eq!(decode(&file[..at]).unwrap_err().kind(), ErrorKind::Truncated, "cut at {at}");
            for bit in 0..8 {
                let mut flipped = file.clone();
                flipped[at] ^= 1 << bit;
                assert!(decode(&flipped).is_err(), "bit {bit} of byte {at}");
            }
        }
        assert!(decode(&[&file[..], &[0]].concat()).is_err());
    }
}

#[test]
fn damage_under_a_repaired_checksum_never_panics() {
    for file in small_files() {
        let (mut tried, mut refused) = (0, 0);
        let bits = |chunk: Range<usize>| (8 * chunk.start..8 * chunk.end).map(move |bit| (chunk.clone(), bit));
        for (chunk, bit) in chunks(&file).into_iter().flat_map(bits) {
            let mut damaged = file.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            let checksum = crc32fast::hash(&damaged[chunk.clone()]);
            damaged[chunk.end..][..4].copy_from_slice(&checksum.to_le_bytes());
            let error = decode(&damaged).err();
            assert!(error.as_ref().is_none_or(|error| !error.to_string().contains("its checksum")));
            (tried, refused) = (tried + 1, refused + usize::from(error.is_some()));
        }
        assert!(2 * refused > tried, "{refused} of {tried}");
    }
}

#[test]
fn a_newer_version_is_unsupported_and_not_corrupt() {
    let mut file = round_trip(&rippling(3, 2), 0.1, Options::default()).bytes;
    file[8] += 1;
    let error = decode(&file).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("version 3 is newer"), "{error}");
}

#[test]
fn verify_names_each_damaged_segment_and_the_frames_that_still_read() {
    let folder = Folder::new();
    folder.write("a.pc2", pc2(1.0, 1.0, 50));
    folder.write("a.obj", obj(0));
    folder.ok("compress a.pc2 --segment-frames 10 --effort fast");
    let mut file = folder.read("a.i3d");
    let segments = Vec::from_iter(chunks(&file).into_iter().filter(|chunk| file[chunk.start..].starts_with(b"SEGM")));
    [0, 3].into_iter().for_each(|number| file[segments[number].end - 1] ^= 1);
    folder.write("bad.i3d", file);
    folder.fails(1, "verify bad.i3d", &["frame 1: ", "segment 0", "frame 30: ", "segment 3", "reads 12-29, 42-50"]);
    for format in ["pc2", "abc", "usda"] {
        for name in ["a", "bad"] {
            folder.write("copy/a.i3d", folder.read(&format!("{name}.i3d")));
            folder.ok(&format!("decompress copy/a.i3d --frames 12-29 -o from-{name}/a.{format}"));
        }
        assert_eq!(folder.read(&format!("from-a/a.{format}")), folder.read(&format!("from-bad/a.{format}")));
    }
    folder.fails(1, "decompress bad.i3d --frames 12-30 -o b.pc2", &["segment 3"]);
}

#[test]
fn damaged_faces_lose_only_their_own_span() {
    let folder = Folder::new();
    for (frame, last) in [(1, ""), (2, "f 3 2 1\n")] {
        folder.write(&format!("a_{frame}.obj"), format!("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n{last}"));
    }
    folder.ok("compress a_#.obj");
    folder.ok("decompress a.i3d -o sound_#.obj");
    let mut file = folder.read("a.i3d");
    let faces = chunks(&file).into_iter().find(|chunk| file[chunk.start..].starts_with(b"FACE")).unwrap();
    file[faces.end - 1] ^= 1;
    folder.write("a.i3d", file);
    folder.fails(1, "verify a.i3d", &["FACE", "reads 2-2"]);
    folder.ok("decompress a.i3d --frames 2 --memory 1MiB -o b_#.obj");
    assert_eq!(folder.read("b_2.obj"), folder.read("sound_2.obj"));
}
