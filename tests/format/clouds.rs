//! Fresh files of particles.

use std::array::from_fn;
use std::sync::Arc;

use i3d_gpu::encode::Options;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{Clip, IDS, Kind, POSITIONS, Scope, Shape, Timing, Topology, VELOCITIES, Value, Vertices};

use crate::common::bakes::Listing;
use crate::common::cases::cut_every;
use crate::common::parts::{compressed, joined, parts};
use crate::common::stage::Stage;
use crate::slow::Feature::*;
use crate::{assert_meets, staged};

fn sparks(count: usize, frames: usize, listing: Listing) -> Clip {
    staged(frames, |stage| _ = stage.sparks(count, frames, listing))
}

/// The ids in a frame. Two particles are born in each, and they live for 1 to 300 frames.
fn alive(frame: usize) -> impl Iterator<Item = usize> {
    let lifetime = |id: usize| [1, 2, 3, 5, 17, 40, 300][id % 7];
    (0..2 * frame + 2).filter(move |&id| frame < id / 2 + lifetime(id))
}

/// The time that a particle has moved for. Every third rests in 4 frames of every 10.
fn clock(id: usize, frame: usize) -> usize {
    if id.is_multiple_of(3) { frame / 10 * 6 + (frame % 10).min(6) } else { frame }
}

/// A smooth path with a jitter, which only a guide can foresee.
fn path(id: usize, time: usize) -> [f64; 3] {
    let mut dice = Random((1000 * id + time) as u64);
    from_fn(|axis| (0.05 * time as f64 + (id + axis) as f64).sin() + 0.02 * dice.signed())
}

fn place(id: usize, frame: usize) -> [f64; 3] {
    path(id, clock(id, frame))
}

/// It holds wherever the particle rests.
fn velocity(id: usize, frame: usize) -> [f64; 3] {
    let time = clock(id, frame);
    from_fn(|axis| path(id, time + 1)[axis] - path(id, time)[axis])
}

fn field<const N: usize>(at: impl Fn(usize, usize) -> [f64; N]) -> impl Fn(usize) -> Option<Value> {
    move |frame| {
        let values: Arc<[f32]> = alive(frame).flat_map(|id| at(id, frame)).map(|number| number as f32).collect();
        Some(Value::Vertices(Vertices { topology: Arc::new(Topology::points(values.len() / N)), values }))
    }
}

/// Lives of all lengths, with keys in `every` so many frames and attributes of 1 to 4 channels.
fn embers(frames: usize, every: usize) -> Clip {
    let mut stage = Stage::default();
    let object = stage.object("embers", None);
    stage.0.objects[object].shape = Shape::Points;
    let vertex = |channels| (Kind::Vertex, channels, Timing::Keys);
    stage.property(object, POSITIONS, vertex(3), field(place));
    stage.property(object, VELOCITIES, vertex(3), field(velocity));
    // Some values are too far out for a correction to reach.
    let heat = |id: usize, frame: usize| [if (id + frame) % 97 == 5 { 1e20 } else { place(id, frame)[0] }];
    stage.property(object, "heat", vertex(1), field(heat));
    stage.property(object, "spin", vertex(2), field(|id, frame| [place(id + 1, frame)[1], (frame / 7) as f64]));
    let tint = |id: usize, frame: usize| from_fn::<_, 4, _>(|channel| place(id + channel, frame)[2]);
    stage.property(object, "tint", vertex(4), field(tint));
    let ids = |frame| Some(Value::Longs(alive(frame).map(|id| id as i64).collect()));
    let ids = stage.property(object, IDS, (Kind::Long, 1, Timing::Keys), ids);
    stage.0.properties[ids].scope = Scope::Vertex;

    let keyed = |at: Box<dyn Fn(usize) -> Option<Value>>| -> Box<dyn Fn(usize) -> Option<Value>> {
        Box::new(move |frame| if frame.is_multiple_of(every) { at(frame / every) } else { None })
    };
    stage.1 = stage.1.into_iter().map(keyed).collect();
    if every > 1 {
        stage.cloth("cloth", None);
    }
    stage.clip(frames)
}

#[test]
fn particles_decode_however_they_are_listed() {
    let cases = [
        (Listing::WithIds, &[GuidedPath, LinksForward, Edits][..]),
        (Listing::Shuffled, &[GuidedPath, LinksBack]),
        (Listing::Bare, &[GuidedPath, LinksForward]),
        (Listing::Parked, &[RunsOfHolds]),
    ];
    for (listing, features) in cases {
        let file = compressed(&sparks(600, 40, listing), &["0.0001", "velocities=0.01"], &cut_every(25));
        assert_meets(&format!("{listing:?}"), &file, &[&[Cloud], features].concat());
    }
}

#[test]
fn lives_of_all_lengths_decode_with_holds_and_exact_points() {
    let tolerances = ["0.001", "velocities=0.002", "heat=0.001"];
    let file = compressed(&embers(200, 1), &tolerances, &cut_every(200));
    assert_meets("embers", &file, &[RunsOfHolds, HoldsOfTheGuide, ShortGuide, ExactPoint]);
}

#[test]
fn a_coarse_guide_shares_with_interpolation() {
    let file = compressed(&sparks(600, 40, Listing::WithIds), &["0.002", "velocities=0.01"], &Options::default());
    assert_meets("coarse guide", &file, &[SharedGuidance]);
}

#[test]
fn many_lives_decode_in_groups() {
    let file = compressed(&sparks(14_000, 40, Listing::Parked), &["0.001"], &Options::default());
    assert_meets("groups", &file, &[GroupsOfLives]);
}

#[test]
fn a_cloud_decodes_in_parts_and_joined() {
    let files = parts(&embers(61, 3), &["0-19", "20-40", "41-60"], &["0.001", "heat=0.001"]);
    files.iter().for_each(|file| assert_meets("a part", file, &[Cloud]));
    assert_meets("joined", &joined(&files), &[UnusedCloudFrames]);
}
