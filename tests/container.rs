//! The file as a whole: seeking, whole scenes, streaming and damage.

mod common;

use std::io::Cursor;
use std::ops::Range;
use std::sync::Arc;

use common::{
    clip, clips, decode, encode, grids, on_each_backend, position, ripple, rippling, round_trip, worst_error,
};
use i3d_gpu::encode::{Encoder, Options, Preset};
use i3d_gpu::io::generated::grid;
use i3d_gpu::scene::{Affine, Clip, Frame, Kind, Object, Scene, Shape, Sink, Source, Value, Vertices};
use i3d_gpu::{Decoder, ErrorKind};

fn short_segments() -> Options {
    Options { segment_frames: Some(10), ..Options::default() }
}

/// The bytes of each chunk, from its tag to the end of its payload.
fn chunks(file: &[u8]) -> Vec<Range<usize>> {
    let at = |start: usize| start..start + 8 + u32::from_le_bytes(file[start + 4..][..4].try_into().unwrap()) as usize;
    std::iter::successors(Some(at(12)), |last| (last.end + 16 < file.len()).then(|| at(last.end + 4))).collect()
}

#[test]
fn a_frame_decodes_the_same_in_any_order_and_without_the_other_segments() {
    let trip = round_trip(&rippling(16, 50), 1e-3, short_segments());
    let mut decoder = Decoder::new(Cursor::new(&trip.bytes)).unwrap();
    for frame in (0..50).map(|i| i * 37 % 50) {
        assert_eq!(decoder.frame(frame).unwrap(), trip.decoded.frames()[frame]);
    }
    let mut damaged = trip.bytes.clone();
    let segments = chunks(&trip.bytes).into_iter().filter(|chunk| trip.bytes[chunk.start..].starts_with(b"SEGM"));
    segments.enumerate().filter(|(number, _)| *number != 3).for_each(|(_, chunk)| damaged[chunk].fill(0));
    let mut decoder = Decoder::new(Cursor::new(damaged)).unwrap();
    for frame in 31..39 {
        assert_eq!(decoder.frame(frame).unwrap(), trip.decoded.frames()[frame]);
    }
    assert!(decoder.frame(15).unwrap_err().to_string().contains("segment 1"));
}

#[test]
fn segments_are_written_as_they_close() {
    let (source, mut file) = (rippling(16, 25), Vec::new());
    let mut encoder = Encoder::new(&mut file, source.scene(), &[1e-3], short_segments()).unwrap();
    source.frames().iter().for_each(|frame| encoder.push(frame).unwrap());
    encoder.flush().unwrap();
    drop(encoder);
    assert_eq!(file.windows(4).filter(|tag| tag == b"SEGM").count(), 2);
}

#[test]
fn a_scene_keeps_its_tree_and_each_property_its_own_times() {
    let mut scene = Scene {
        fps: Some(30000.0 / 1001.0),
        metres_per_unit: Some(0.01),
        up_axis: Some(2),
        ..Scene::single_mesh("a/\"b\"")
    };
    scene.objects.push(Object { instance_of: Some(0), ..Object::new("布", Some(0), Shape::Mesh) });
    let widths = [3, 1, 2, 4];
    widths[1..]
        .iter()
        .for_each(|&channels| _ = scene.add_property(1, &format!("field {channels}"), Kind::Vertex, channels));
    for (name, kind) in [("floats", Kind::Float), ("ids", Kind::Integer), ("label", Kind::Text)] {
        scene.add_property(1, name, kind, 1);
    }
    let topology = Arc::new(grid(14));
    let frame = |frame: usize| {
        let field = |channels: usize| {
            let values =
                (0..196).flat_map(|v| (0..channels).map(move |c| ripple(14, v, frame + c)[c % 3] as f32)).collect();
            (channels != 2 || frame.is_multiple_of(2))
                .then(|| Value::Vertices(Vertices { topology: topology.clone(), values }))
        };
        let exact = [
            (frame % 7 == 3).then(|| Value::Floats([frame as f32, -0.0, f32::INFINITY].into())),
            Some(Value::Integers([i32::MIN, frame as i32 / 20, i32::MAX].into())),
            (frame == 5).then(|| Value::Text(b"caf\xe9".as_slice().into())),
        ];
        Frame {
            time: 1001.0 + (frame * frame) as f64 / 3.0,
            values: widths.map(field).into_iter().chain(exact).collect(),
        }
    };
    let (source, tolerances) = (Clip::new(scene, (0..45).map(frame).collect()), [1e-3, 1e-2, 1e-3, 2e-3]);
    for options in on_each_backend() {
        let (bytes, _) = encode(&source, &tolerances, Options { segment_frames: Some(20), ..options }).unwrap();
        let decoded = decode(&bytes).unwrap();
        assert_eq!(decoded.scene(), source.scene());
        for (property, tolerance) in tolerances.into_iter().enumerate() {
            assert!((0.1 * tolerance..=tolerance).contains(&worst_error(&source, &decoded, property)));
        }
        assert!(source.frames().iter().zip(decoded.frames()).all(|(a, b)| a.values[4..] == b.values[4..]));
        assert_eq!(bytes.windows(4).filter(|tag| tag == b"DATA").count(), 3, "a property's samples share a chunk");
    }
}

#[test]
fn misuse_of_the_encoder_is_an_error() {
    let source = rippling(3, 2);
    for tolerances in [&[][..], &[-1.0], &[f64::NAN], &[1.0, 1.0]] {
        assert_eq!(encode(&source, tolerances, Options::default()).unwrap_err().kind(), ErrorKind::BadArgument);
    }
    let first = &source.frames()[0];
    let short = Frame::single_mesh(1.0, &first.vertices(0).unwrap().topology, [0.0; 4]);
    for second in [
        first.clone(),
        short,
        Frame { time: 1.0, values: vec![] },
        Frame { time: 1.0, values: vec![Some(Value::Floats([].into()))] },
    ] {
        let clip = Clip::new(source.scene().clone(), vec![first.clone(), second]);
        assert_eq!(encode(&clip, &[0.1], Options::default()).unwrap_err().kind(), ErrorKind::BadArgument);
    }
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
    ];
    assert!(trips[0].part("basis") > 0 && trips[1].part("pulls") > 0);
    assert!(trips[3].part("bodies") > 0 && trips[3].part("escapes") > 1, "{:?}", trips[3].summary);
    assert_eq!(trips[4].summary.properties[0].forms, ["cloth"]);
    trips.into_iter().map(|trip| trip.bytes).chain([small_scene()]).collect()
}

#[test]
fn every_prefix_and_every_flipped_byte_is_an_error() {
    for file in small_files() {
        for at in 0..file.len() {
            assert_eq!(decode(&file[..at]).unwrap_err().kind(), ErrorKind::Truncated, "cut at {at}");
            let mut flipped = file.clone();
            flipped[at] ^= 1 << (at % 8);
            assert!(decode(&flipped).is_err(), "byte {at}");
        }
        assert!(decode(&[&file[..], &[0]].concat()).is_err());
    }
}

#[test]
fn damage_under_a_repaired_checksum_never_panics() {
    for file in small_files() {
        let (mut tried, mut refused) = (0, 0);
        for (chunk, at) in chunks(&file).into_iter().flat_map(|chunk| chunk.clone().map(move |at| (chunk.clone(), at)))
        {
            let mut damaged = file.clone();
            damaged[at] ^= 1 << (at % 8);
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
    assert_eq!(decode(&file).unwrap_err().kind(), ErrorKind::Unsupported);
}
