//! A decoder whose limit leaves room for only one segment.

use std::io::Cursor;

use i3d_gpu::Decoder;
use i3d_gpu::scene::Source;

use crate::common::cases::ALL;
use crate::common::limit::least_memory;
use crate::reading::{FIVE, spy};
use crate::{bits, fill, open, show};

/// The floats of every property in a frame. Some are NaN, so they do not compare as they are.
fn all_bits(decoder: &mut impl Source, frame: usize) -> Vec<Option<Vec<u32>>> {
    let frame = decoder.frame(frame).unwrap();
    (0..frame.values.len()).map(|property| frame.floats(property).map(|floats| bits(floats))).collect()
}

#[test]
fn it_gives_the_same_frames_in_any_order() {
    for (name, bytes) in ALL.iter() {
        let mut lean = Decoder::within(Cursor::new(bytes), least_memory(bytes, 1 << 30)).unwrap();
        let mut roomy = open(bytes);
        let times = roomy.times().to_vec();
        let count = times.len();
        for frame in (0..count).chain((0..count).rev()).chain((0..count).step_by(3).map(|it| it * 37 % count)) {
            assert!(all_bits(&mut lean, frame) == all_bits(&mut roomy, frame), "{name}: frame {frame}");
            for object in 0..roomy.scene().objects.len() {
                let time = times[frame] + 0.3 * (frame % 2) as f64;
                let [found, _] = show(&mut lean, object, time);
                let [wanted, _] = show(&mut roomy, object, time);
                assert!(bits(&found) == bits(&wanted), "{name}: object {object} at {time}");
            }
        }
        assert_eq!(lean.regions(0, times[0]).unwrap(), roomy.regions(0, times[0]).unwrap(), "{name}");
    }
}

#[test]
fn it_reads_each_segment_once_in_either_direction_and_none_ahead() {
    for (start, step) in [(0.0, 0.4), (99.0, -0.4)] {
        let (input, reads, _) = spy(&FIVE);
        let mut decoder = Decoder::within(input, least_memory(&FIVE, 1 << 30)).unwrap();
        decoder.prepare_ahead().unwrap();
        (0..250).for_each(|tick| _ = fill(&mut decoder, 0, start + step * f64::from(tick)));
        assert_eq!(Vec::from_iter(reads.try_iter()), [std::thread::current().id(); 5]);
    }
    let (input, reads, _) = spy(&FIVE);
    let mut decoder = Decoder::within(input, least_memory(&FIVE, 1 << 30)).unwrap();
    (0..100).for_each(|frame| _ = decoder.frame(frame).unwrap());
    assert_eq!(reads.try_iter().count(), 5);
}
