//! Frames in and out one at a time: coding in the background, batches, memory, and the generated clip.

mod common;

use std::io::Cursor;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use common::{clip, decode, encode, position, ripple, rippling, round_trip, worst_error};
use i3d_gpu::backend::cpu::Cpu;
use i3d_gpu::backend::{Backend, Clusters, Member, Window};
use i3d_gpu::coding::samples::Shape;
use i3d_gpu::encode::{Effort, Encoder, Options};
use i3d_gpu::io::generated::{Sea, grid};
use i3d_gpu::scene::{Clip, Frame, Scene, Sink, Source, Topology};
use i3d_gpu::{Decoder, ErrorKind, Result};
use nalgebra::DMatrix;

/// The CPU, but the first segment cannot close until a message comes.
struct Gate(Mutex<Receiver<()>>);

impl Backend for Gate {
    fn name(&self) -> String {
        "gate".into()
    }

    fn capacity(&self) -> usize {
        usize::MAX
    }

    fn clusters(&self, members: &[Member]) -> Result<Box<dyn Clusters>> {
        Cpu.clusters(members)
    }

    fn window(&self, shape: Shape) -> Result<Box<dyn Window>> {
        // The limit only turns a hang into a failure.
        let opened = self.0.lock().unwrap().recv_timeout(Duration::from_secs(60));
        opened.map_err(|_| ErrorKind::Device.because("the gate stayed shut")).and_then(|()| Cpu.window(shape))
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
    open.send(()).unwrap();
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
    assert!(error.kind() == ErrorKind::OverLimit && error.to_string().contains("95 MiB"), "{error}");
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
