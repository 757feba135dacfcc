//! Frames in and out one at a time: coding in the background, batches, memory, and the generated clip.

mod common;

use std::io::Cursor;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use common::folder::Folder;
use common::stage::Stage;
use common::{clip, decode, encode, position, ripple, rippling, round_trip, worst_error};
use i3d_gpu::backend::cpu::{Cpu, Frames};
use i3d_gpu::backend::{Backend, Clusters, Loaded, Member};
use i3d_gpu::encode::{Effort, Encoder, Options};
use i3d_gpu::io::generated::{Sea, grid};
use i3d_gpu::scene::{Clip, Frame, Scene, Sink, Source, Topology};
use i3d_gpu::{Decoder, ErrorKind, Result};
use nalgebra::DMatrix;

/// The CPU, but a job cannot start until a message comes.
struct Gate(Mutex<Receiver<()>>);

impl Backend for Gate {
    fn name(&self) -> String {
        "gate".into()
    }

    fn clusters(&self, members: &[Member]) -> Result<Box<dyn Clusters>> {
        Cpu.clusters(members)
    }

    fn load(&self, frames: Frames) -> Result<Box<dyn Loaded>> {
        // The limit only turns a hang into a failure.
        let opened = self.0.lock().unwrap().recv_timeout(Duration::from_secs(60));
        opened.map_err(|_| ErrorKind::Device.because("the gate stayed shut")).and_then(|()| Cpu.load(frames))
    }
}

fn gated() -> (std::sync::mpsc::Sender<()>, Options) {
    let (open, gate) = channel();
    let backend = Arc::new(Gate(Mutex::new(gate)));
    (open, Options { backend, fallback: false, segment_frames: Some(10), ..Options::default() })
}

#[test]
fn frames_are_taken_while_a_segment_closes() {
    // With one thread, each push does its own work.
    if rayon::current_num_threads() == 1 {
        return;
    }
    let (source, (open, options)) = (rippling(16, 30), gated());
    let mut encoder = Encoder::new(Vec::new(), source.scene(), &[1e-3], options).unwrap();
    let (early, late) = source.frames().split_at(18);
    early.iter().for_each(|frame| encoder.push(frame).unwrap());
    (0..source.frames().len()).for_each(|_| open.send(()).unwrap());
    late.iter().for_each(|frame| encoder.push(frame).unwrap());
    let (bytes, outcome) = encoder.finish().unwrap();
    assert!(outcome.adapters == ["gate"] && worst_error(&source, &decode(&bytes).unwrap(), 0) <= 1e-3);
}

#[test]
fn an_error_in_the_background_reaches_the_caller_with_its_frame() {
    let (_, options) = gated();
    let error = encode(&rippling(16, 200), &[1e-3], options).unwrap_err();
    assert!(error.kind() == ErrorKind::Device && error.to_string().contains("frame 10"), "{error}");
}

#[test]
fn the_background_changes_no_byte() {
    let (source, options) = (rippling(40, 70), Options { segment_frames: Some(16), ..Options::default() });
    let bytes = || encode(&source, &[1e-4], options.clone()).unwrap().0;
    assert!(bytes() == rayon::scope(|_| bytes()));
}

#[test]
fn a_scene_of_several_objects_and_segments_has_the_same_bytes_on_any_number_of_threads() {
    let mut stage = Stage::default();
    for name in ["cape", "skirt", "flag"] {
        stage.cloth(name, None);
    }
    let folder = Folder::new();
    folder.write("stage.i3d", stage.file(70, &["0"]));
    folder.ok("decompress stage.i3d -o stage.abc");
    // With this memory the sea is cut in space too.
    let sea = Clip::read(&mut Sea::new(180, 70)).unwrap();
    folder.write("sea.i3d", encode(&sea, &[1e-3], Options { effort: Effort::Fast, ..Options::default() }).unwrap().0);
    folder.ok("decompress sea.i3d -o sea.abc");

    for clip in ["stage.abc --segment-frames 16", "sea.abc --segment-frames 30 --memory 64MiB"] {
        let with = |threads: usize| {
            folder.ok(&format!("compress {clip} -o out.i3d --force --adapter cpu --threads {threads}"));
            folder.read("out.i3d")
        };
        let alone = with(1);
        assert!(with(2) == alone && with(16) == alone, "{clip}");
    }
    let sea = &folder.json("info out.i3d")["objects"][0]["compressed"][0];
    assert!(sea["submeshes"][0].as_u64().unwrap() > 1 && sea["cuts"].as_array().unwrap().len() > 1, "{sea}");
}

#[test]
fn less_memory_cuts_a_mesh_in_space_and_the_file_decodes_within_it() {
    const MEMORY: u64 = 96 << 20;
    let source = Clip::read(&mut Sea::new(180, 100)).unwrap();
    let roomy = round_trip(&source, 0.01, Options::default());
    let tight = round_trip(&source, 0.01, Options { memory: MEMORY, ..Options::default() });
    let [roomy_found, tight_found] = [&roomy, &tight].map(|trip| &trip.summary.properties[0]);
    assert!(roomy_found.submeshes[0] == 1 && tight_found.submeshes[0] > 4 && tight_found.cuts.is_empty());
    assert!(tight.bytes.len() < roomy.bytes.len() * 115 / 100, "{} against {}", tight.bytes.len(), roomy.bytes.len());
    let decoded = Clip::read(&mut Decoder::within(Cursor::new(&tight.bytes), MEMORY).unwrap()).unwrap();
    assert!(decoded.frames() == tight.decoded.frames());
}

#[test]
fn holds_last_across_batches_in_any_order() {
    // A mesh this large is decoded 16 frames at a time.
    let resting = |vertex: usize| vertex % 40..vertex % 40 + vertex % 37;
    let source = clip(grid(110), 70, |vertex, frame| {
        ripple(110, vertex, if resting(vertex).contains(&frame) { resting(vertex).start } else { frame })
    });
    let trip = round_trip(&source, 1e-4, Options { effort: Effort::Fast, ..Options::default() });
    for vertex in 0..110 * 110 {
        let (still, at) =
            (resting(vertex).start..resting(vertex).end.min(70), |frame| position(&trip.decoded, vertex, frame));
        assert!(still.clone().all(|frame| at(frame) == at(still.start)), "vertex {vertex}");
    }
    let mut decoder = Decoder::new(Cursor::new(&trip.bytes)).unwrap();
    for frame in (0..70).map(|i| (69 + i * 33) % 70) {
        assert!(decoder.frame(frame).unwrap() == trip.decoded.frames()[frame], "frame {frame}");
    }
}

#[test]
fn fast_cuts_a_large_scene_short_only_where_its_motion_is_dense() {
    let cuts = |source: &Clip, segment_frames| {
        let trip = round_trip(source, 0.02, Options { effort: Effort::Fast, segment_frames, ..Options::default() });
        trip.summary.properties[0].cuts.clone()
    };
    let sea = Clip::read(&mut Sea::new(317, 64)).unwrap();
    let swaying = clip(grid(317), 64, |vertex, frame| {
        let (x, y) = ((vertex % 317) as f64, (vertex / 317) as f64);
        [x, y, (0.02 * x + 0.03 * y).sin() * 9.0 * (0.1 * frame as f64).sin()]
    });
    assert_eq!([cuts(&sea, None), cuts(&sea, Some(80)), cuts(&swaying, None)], [vec![21.0, 42.0], vec![], vec![]]);
}

#[test]
fn a_mesh_too_large_for_the_memory_is_refused() {
    let (points, options) = (Arc::new(Topology::points(100_000)), Options { memory: 1 << 20, ..Options::default() });
    let source = Clip::new(Scene::single_mesh("dust"), vec![Frame::single_mesh(0.0, &points, vec![0.0; 300_000])]);
    let error = encode(&source, &[1e-3], options).unwrap_err();
    assert!(error.kind() == ErrorKind::OverLimit && error.to_string().contains("102 MiB"), "{error}");
}

#[test]
fn the_generated_sea_is_not_of_low_rank_at_any_size() {
    for side in [100, 600] {
        let sea = Clip::read(&mut Sea::new(side, 40)).unwrap();
        let value = |row: usize, frame: usize| {
            f64::from(sea.frames()[frame].vertices(0).unwrap().values[3 * (row * 9973 % side.pow(2)) + 2])
        };
        // A third of the default tolerance, in each of the 2,000 rows.
        let strong = DMatrix::from_fn(2000, 40, value)
            .singular_values()
            .iter()
            .filter(|&&it| it > 0.005 * 2000f64.sqrt())
            .count();
        assert!(strong >= 12, "{strong} of 40 components matter at a side of {side}");
    }
}
