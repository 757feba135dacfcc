//! The file as a whole: seeking, whole scenes and streaming.

mod common;

use std::io::Cursor;
use std::sync::Arc;

use common::{chunks, decode, encode, on_each_backend, ripple, rippling, round_trip, worst_error};
use i3d_gpu::encode::{Encoder, Options};
use i3d_gpu::io::generated::grid;
use i3d_gpu::scene::{Clip, Frame, Kind, Object, Scene, Shape, Sink, Source, Value, Vertices};
use i3d_gpu::{Decoder, ErrorKind};

fn short_segments() -> Options {
    Options { segment_frames: Some(10), ..Options::default() }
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
