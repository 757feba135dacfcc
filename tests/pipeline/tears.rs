//! What is equal in the source stays equal: a seam until it tears, and a set beside a part that is meshed anew.

use std::collections::HashMap;

use i3d_gpu::encode::{Effort, Options};
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::Clip;

use crate::common::parts::{compressed, joined, parts_with};
use crate::common::stage::{SIDE, Stage};
use crate::common::{bits, clip, decode, grids, on_each_backend, ripple, round_trip, worst_error};

const FRAMES: usize = 24;

/// The bits of a vertex in every frame.
fn trajectory(clip: &Clip, property: usize, vertex: usize) -> Vec<[u32; 3]> {
    let samples = clip.frames().iter().map(|frame| frame.floats(property).unwrap().as_chunks::<3>().0[vertex]);
    samples.map(|sample| sample.map(f32::to_bits)).collect()
}

/// Asserts that the vertices of these properties that have been together so far still are. Returns how many tore.
fn assert_closed(source: &Clip, decoded: &Clip, properties: &[usize], name: &str) -> usize {
    let mut by_past = HashMap::new();
    let mut tears = 0;
    for (property, vertex) in properties.iter().flat_map(|&it| (0..SIDE * SIDE).map(move |vertex| (it, vertex))) {
        let [theirs, ours] = [source, decoded].map(|clip| trajectory(clip, property, vertex));
        let mut was_together = false;
        for frame in 0..theirs.len() {
            let known = by_past.get(&theirs[..=frame]).copied();
            assert_eq!(
                known.unwrap_or(ours[frame]),
                ours[frame],
                "{name}: vertex {vertex} of {property} in frame {frame}"
            );
            tears += usize::from(was_together && known.is_none());
            was_together = known.is_some();
            by_past.insert(theirs[..=frame].to_vec(), ours[frame]);
        }
    }
    tears
}

fn assert_still(source: &Clip, decoded: &Clip, property: usize, name: &str) {
    for vertex in 0..SIDE * SIDE {
        let [theirs, ours] = [source, decoded].map(|clip| trajectory(clip, property, vertex));
        for frame in (1..theirs.len()).filter(|&frame| theirs[frame - 1] == theirs[frame]) {
            assert_eq!(ours[frame - 1], ours[frame], "{name}: vertex {vertex} of {property} moves in frame {frame}");
        }
    }
}

#[test]
fn a_sheet_is_closed_until_it_tears() {
    let source = clip(grids(12, 2), 60, |vertex, frame| {
        let (half, row, column) = (vertex / 144, vertex % 144 / 12, vertex % 12);
        let [x, y, z] = ripple(23, 23 * row + 11 * half + column, frame);
        [x + 0.01 * (half * frame.saturating_sub(49)) as f64, y, z]
    });
    for options in on_each_backend() {
        let trip = round_trip(&source, 1e-3, options);
        assert!(trip.is_lossy());
        for (frame, row) in (0..50).flat_map(|frame| (0..12).map(move |row| (frame, row))) {
            assert_eq!(bits(&trip.decoded, 12 * row + 11, frame), bits(&trip.decoded, 144 + 12 * row, frame));
        }
    }
}

#[test]
fn random_tears_open_no_crack_early_and_move_nothing_that_is_still() {
    let mut tears = 0;
    for seed in 0..24 {
        let (mut random, mut stage, name) = (Random(seed), Stage::default(), format!("seed {seed}"));
        let sheets = Vec::from_iter(0..1 + random.below(3));
        stage.fraying(sheets.len(), FRAMES, &mut random);
        let source = stage.clip(FRAMES);
        let options =
            Options { effort: Effort::Fast, segment_frames: Some(5 + random.below(30)), ..Options::default() };

        let whole = decode(&compressed(&source, &["0.001"], &options)).unwrap();
        tears += assert_closed(&source, &whole, &sheets, &name);
        let uneven = decode(&compressed(&source, &["0.001", "frayed0=0.004"], &options)).unwrap();
        let of_parts = decode(&joined(&parts_with(&source, &["0-10", "11-23"], &["0.001"], &options))).unwrap();
        for &sheet in &sheets {
            assert!(worst_error(&source, &whole, sheet).max(worst_error(&source, &of_parts, sheet)) <= 0.001, "{name}");
            assert!(worst_error(&source, &uneven, sheet) <= if sheet == 0 { 0.004 } else { 0.001 }, "{name}");
            [&whole, &uneven, &of_parts].into_iter().for_each(|decoded| assert_still(&source, decoded, sheet, &name));
        }
        if sheets.len() == 1 {
            assert_closed(&source, &of_parts, &sheets, &name);
        }
    }
    assert!(tears > 300, "{tears}");
}

#[test]
fn a_loop_that_opens_and_closes_ends_as_it_starts() {
    let source = clip(grids(SIDE, 2), 21, |vertex, frame| {
        let frame = frame.min(20 - frame) + usize::from(frame == 12);
        let [x, y, z] = ripple(SIDE, vertex % (SIDE * SIDE), frame);
        [x, y, z + 0.02 * (vertex / (SIDE * SIDE) * frame.saturating_sub(3)) as f64]
    });
    let decoded = decode(&compressed(&source, &["0.001"], &Options::default())).unwrap();
    assert_eq!(decoded.frames()[0].floats(0), decoded.frames()[20].floats(0));
    assert_eq!(bits(&decoded, 5, 20), bits(&decoded, SIDE * SIDE + 5, 20));
}

#[test]
fn a_set_stays_still_beside_a_splash_that_is_meshed_anew() {
    let eras: [fn(usize) -> usize; 3] = [|frame| frame, |frame| frame / 3, |frame| frame.clamp(8, 14)];
    for (number, era) in eras.into_iter().enumerate() {
        let mut stage = Stage::default();
        stage.splashing(era);
        let source = stage.clip(FRAMES);
        for (effort, tolerance) in [(Effort::Fast, "0.001"), (Effort::Default, "0.0003"), (Effort::Default, "0.02")] {
            let options = Options { effort, segment_frames: Some(5), ..Options::default() };
            let parts = parts_with(&source, &["0-10", "11-23"], &[tolerance], &options);
            for file in [compressed(&source, &[tolerance], &options), joined(&parts)] {
                let decoded = decode(&file).unwrap();
                assert!(worst_error(&source, &decoded, 0) <= tolerance.parse().unwrap());
                assert_still(&source, &decoded, 0, &format!("eras {number} at {tolerance}"));
            }
        }
    }
}
