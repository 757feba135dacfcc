//! What playback reads and allocates, and on which thread.

use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, LazyLock};
use std::thread::{self, ThreadId};
use std::time::Duration;

use i3d_gpu::scene::Kind;
use i3d_gpu::scene::{Action, Source, Timing};
use i3d_gpu::{Decoder, ErrorKind};

use crate::common::cases::{ALL, cut_every};
use crate::common::stage::{SIDE, Stage};
use crate::common::{encode, ripple, rippling};
use crate::heap::allocations;
use crate::{fill, open};

/// Five segments, with cuts every 20 frames.
pub static FIVE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let bytes = encode(&rippling(24, 100), &[1e-4], cut_every(20)).unwrap().0;
    assert_eq!(open(&bytes).summary().unwrap().properties[0].cuts, [20.0, 40.0, 60.0, 80.0]);
    bytes
});

/// Tells which thread reads each segment and each pack.
pub struct Spy {
    input: Cursor<Vec<u8>>,
    reads: Sender<ThreadId>,
    is_broken: Arc<AtomicBool>,
}

impl Read for Spy {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let (count, is_broken) = (self.input.read(bytes)?, self.is_broken.load(Ordering::SeqCst));
        if [b"SEGM", b"PATH", b"DATA"].iter().any(|&tag| bytes.starts_with(tag)) {
            _ = self.reads.send(thread::current().id());
        }
        if is_broken { Err(io::Error::other("unplugged")) } else { Ok(count) }
    }
}

impl Seek for Spy {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.input.seek(to)
    }
}

pub fn spy(bytes: &[u8]) -> (Spy, Receiver<ThreadId>, Arc<AtomicBool>) {
    let (reads, log) = channel();
    let is_broken = Arc::default();
    (Spy { input: Cursor::new(bytes.to_vec()), reads, is_broken: Arc::clone(&is_broken) }, log, is_broken)
}

pub fn spied(bytes: &[u8]) -> (Decoder<Spy>, Receiver<ThreadId>, Arc<AtomicBool>) {
    let (input, log, is_broken) = spy(bytes);
    (Decoder::new(input).unwrap(), log, is_broken)
}

fn next_is_ahead(reads: &Receiver<ThreadId>) -> bool {
    reads.recv_timeout(Duration::from_secs(60)).unwrap() != thread::current().id()
}

/// Plays two laps of [`FIVE`] from the middle of a segment, and asserts that the worker reads all but that one, once.
pub fn assert_reads_ahead(reads: &Receiver<ThreadId>, direction: f64, mut show: impl FnMut(f64)) {
    show(50.0);
    assert!(!next_is_ahead(reads) && next_is_ahead(reads));
    for tick in 1..=400 {
        show(50.0 + direction * f64::from(tick) / 2.0);
        if tick % 40 == 0 || (tick == 5 && direction < 0.0) {
            assert!(next_is_ahead(reads), "tick {tick}");
        }
    }
    assert!(reads.try_recv().is_err());
}

#[test]
fn only_the_needed_segments_are_read_and_each_once() {
    for (time, wanted) in [(50.0, 1), (58.0, 1), (58.5, 2), (60.0, 2), (61.0, 1), (99.0, 1)] {
        let (mut decoder, reads, _) = spied(&FIVE);
        fill(&mut decoder, 0, time);
        assert_eq!(reads.try_iter().count(), wanted, "at {time}");
    }
    for (start, step) in [(0.0, 0.4), (99.0, -0.4)] {
        let (mut decoder, reads, _) = spied(&FIVE);
        (0..250).for_each(|tick| _ = fill(&mut decoder, 0, start + step * f64::from(tick)));
        assert_eq!(reads.try_iter().count(), 5);
    }
}

#[test]
fn the_worker_reads_each_next_segment_in_both_directions_and_round_the_loop() {
    for direction in [1.0, -1.0] {
        let (mut decoder, reads, _) = spied(&FIVE);
        decoder.set_looping(true);
        decoder.prepare_ahead().unwrap();
        assert_reads_ahead(&reads, direction, |time| _ = fill(&mut decoder, 0, time));
        drop(decoder);
        assert_eq!(reads.try_recv(), Err(std::sync::mpsc::TryRecvError::Disconnected), "the file is still open");
    }
}

#[test]
fn looking_back_in_every_frame_reads_nothing_twice() {
    let short = encode(&rippling(24, 100), &[1e-4], cut_every(2)).unwrap().0;
    for (bytes, offsets, segments) in
        [(&*FIVE, [0.0, -0.25, 0.25], 5), (&*FIVE, [0.0, -1.0, -2.0], 5), (&short, [0.0, 0.5, 0.6], 50)]
    {
        let (mut decoder, reads, _) = spied(bytes);
        decoder.prepare_ahead().unwrap();
        for time in (0..100).flat_map(|frame| offsets.map(|offset| f64::from(frame) + offset)) {
            fill(&mut decoder, 0, time);
        }
        drop(decoder);
        assert_eq!(reads.iter().count(), segments, "{offsets:?}");
    }
}

#[test]
fn the_worker_reads_transforms_too() {
    let mut stage = Stage::default();
    let rock = stage.mesh("rock", None, Timing::Constant, |vertex, _| ripple(SIDE, vertex, 0));
    stage.step(rock, Action::Translate(0), |frame| Some(vec![frame as f64]));
    let (mut decoder, reads, _) = spied(&stage.file(600, &[]));
    let places = decoder.scene().places().unwrap();
    decoder.prepare_ahead().unwrap();
    decoder.placement(&places, 0, 0.0).unwrap();
    assert!(!next_is_ahead(&reads) && next_is_ahead(&reads));
    assert_eq!(decoder.placement(&places, 0, 511.5).unwrap().unwrap().0[3][0], 511.5);
    assert!(reads.try_recv().is_err());
}

#[test]
fn a_failed_read_is_reported_for_its_own_frames_and_tried_again() {
    let (mut decoder, reads, is_broken) = spied(&FIVE);
    fill(&mut decoder, 0, 5.0);
    is_broken.store(true, Ordering::SeqCst);
    decoder.prepare_ahead().unwrap();
    fill(&mut decoder, 0, 6.0);
    assert!(!next_is_ahead(&reads) && next_is_ahead(&reads));
    let error = decoder.fill(0, 19.0, &mut [0.0; 3 * 24 * 24]).unwrap_err();
    assert!(error.kind() == ErrorKind::Io && error.to_string().starts_with("frame 19: segment 1"), "{error}");
    assert!(!next_is_ahead(&reads));
    // The worker fails once more, and the reader recovers before that segment is due.
    fill(&mut decoder, 0, 18.0);
    assert!(next_is_ahead(&reads));
    is_broken.store(false, Ordering::SeqCst);
    assert_eq!(fill(&mut decoder, 0, 30.0), fill(&mut open(&FIVE), 0, 30.0));
}

#[test]
fn only_a_frame_that_reads_or_has_other_faces_allocates() {
    // Sparks that come and go get a new mesh in each frame.
    for (name, bytes) in ALL.iter().filter(|case| !["alembic", "usd", "sparks"].contains(&case.0)) {
        let (mut decoder, reads, _) = spied(bytes);
        let (properties, period) = (decoder.scene().properties.clone(), decoder.period());
        let [mut positions, mut normals] = [vec![0.0; 1 << 14], vec![0.0; 1 << 14]];
        let mut indices = vec![None; properties.len()];
        decoder.set_looping(true);
        for tick in 0..=(8.0 * period) as usize {
            let mut has_other_faces = false;
            let time = 1.7 * period - (0.4 * tick as f64 - 1.6 * period).abs();
            let count = allocations(|| {
                for (number, property) in properties.iter().enumerate().filter(|(_, it)| it.kind == Kind::Vertex) {
                    decoder.fill(number, time, &mut positions).unwrap();
                    let mesh = decoder.fill_mesh(property.object, time, &mut positions, Some(&mut normals)).unwrap();
                    let now = mesh.map(|mesh| mesh.indices().len());
                    has_other_faces |= std::mem::replace(&mut indices[number], now) != now;
                }
            });
            let has_read = reads.try_iter().count() > 0;
            assert!(has_read || has_other_faces || count == 0, "{name}: {count} allocations at {time}");
        }
    }
}

#[test]
fn placements_and_a_worker_add_no_allocations() {
    let mut stage = Stage::default();
    let cape = stage.cloth("cape", None);
    stage.step(cape, Action::Rotate(1), |frame| Some(vec![frame as f64]));
    let (mut decoder, mut values) = (open(&encode(&stage.clip(40), &[1e-3], cut_every(20)).unwrap().0), [0.0; 300]);
    let places = decoder.scene().places().unwrap();
    decoder.set_looping(true);
    decoder.prepare_ahead().unwrap();
    let mut lap = || {
        for time in (0..130).map(|tick| 0.37 * f64::from(tick)) {
            decoder.placement(&places, 0, time).unwrap();
            decoder.fill_mesh(cape, time, &mut values, None).unwrap();
        }
    };
    assert!(allocations(&mut lap) > 0);
    assert_eq!(allocations(&mut lap), 0);
}
