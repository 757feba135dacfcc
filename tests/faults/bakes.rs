//! Random scenes of particles, small objects, copies, rigid pieces and loops, whole and joined from parts.

use std::io::Cursor;

use i3d_gpu::Decoder;
use i3d_gpu::encode::{Effort, Options};
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{Action, Clip, Kind, Source, Timing, VELOCITIES, Value, filled};

use crate::bound::{pick, seeds};
use crate::common::bakes::{Listing, Rig};
use crate::common::parts::{compressed, joined, parts_with};
use crate::common::stage::{Stage, always};
use crate::common::{decode, worst_error};

fn stage(random: &mut Random, frames: usize) -> Stage {
    let mut stage = Stage::default();
    for _ in 0..1 + random.below(2) {
        let odd_frame = Some(random.below(2 * frames));
        let every = [0; 2].map(|_| pick(random, &[1, 1, 2, 5]));
        match random.below(7) {
            0 => {
                let listings =
                    [Listing::WithIds, Listing::Shuffled, Listing::Renumbered, Listing::Bare, Listing::Parked];
                stage.sparks(pick(random, &[3, 60, 400]), frames, pick(random, &listings));
            }
            1 => stage.leaves(pick(random, &[8, 20]), odd_frame),
            2 => stage.copies(pick(random, &[2, 5]), odd_frame),
            3 => {
                let period = pick(random, &[2, 5, 7, frames - 1]);
                let (held, pings) = (pick(random, &[1, 1, 3]), random.below(3) == 0);
                let shown = move |frame: usize| match frame / held % (2 * period) {
                    _ if odd_frame == Some(frame) => 77,
                    step if pings => step.min(2 * period - step),
                    step => step % period,
                };
                stage.replayed(random.below(2) == 0, shown);
            }
            5 => {
                let (held, period) = (pick(random, &[1, 1, 2]), pick(random, &[7, 1000, 1000]));
                stage.with_velocities(pick(random, &[0.0, 3.0, 1e9]), move |frame| frame / held % period);
            }
            4 => _ = stage.scattered(pick(random, &[1, 9]), random.below(2) == 0, every[1]),
            _ => {
                let rig = stage.object("rig", None);
                stage.step(rig, Action::Scale(1), always(pick(random, &[&[1.0], &[4.0], &[0.01]])));
                for piece in 0..pick(random, &[4, 10]) {
                    let object = stage.object(&format!("piece{piece}"), Some(rig));
                    let rigs = [Rig::Matrix, Rig::Euler, Rig::Quaternion, Rig::AxisAngle];
                    stage.tumbling(object, piece, pick(random, &rigs), every);
                    let shape = stage.piece("shape", Some(object), pick(random, &[0.0, 0.0, 30.0]));
                    stage.step(shape, Action::Rotate(0), always(&[33.0]));
                }
            }
        }
    }
    // A frame in which nothing has a sample would not outlast a join.
    let clock = stage.object("clock", None);
    stage.property(clock, "frame", (Kind::Integer, 1, Timing::Keys), |frame| {
        Some(Value::Integers([frame as i32].into()))
    });
    stage
}

/// The farthest that a vertex lies from its source in world space, in any frame.
fn worst_in_world(source: &Clip, decoded: &Clip) -> f64 {
    let scene = source.scene();
    let (places, positions, all) = (scene.places().unwrap(), scene.positions(), vec![true; scene.properties.len()]);
    let (mut clips, mut worst) = ([source.clone(), decoded.clone()], 0.0f64);
    for index in 0..source.times().len() {
        let frames = clips.each_mut().map(|clip| filled(clip, index, &all).unwrap());
        let maps = frames.each_ref().map(|frame| scene.world(&places, frame));
        for (number, property) in
            places.iter().enumerate().filter_map(|(it, place)| Some((it, positions[place.object]?)))
        {
            let [a, b] = frames.each_ref().map(|frame| frame.floats(property).unwrap().as_chunks::<3>().0);
            for (a, b) in a.iter().zip(b) {
                let [a, b] = [(0, a), (1, b)].map(|(side, point)| maps[side][number].point(point.map(f64::from)));
                let distance = (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum::<f64>().sqrt();
                assert!(distance.is_finite());
                worst = worst.max(distance);
            }
        }
    }
    worst
}

fn check(source: &Clip, file: &[u8], tolerance: f64, name: &str) {
    let decoded = decode(file).unwrap_or_else(|error| panic!("{name}: {error}"));
    let decoder = Decoder::new(Cursor::new(file)).unwrap();
    let worst = worst_in_world(source, &decoded);
    assert!(worst <= tolerance, "{name}: {worst} is beyond {tolerance}");

    let movers = source.scene().movers();
    for (index, property) in decoded.scene().properties.iter().enumerate() {
        let name = format!("{name}, {}", decoded.scene().describe(index));
        let samples = |clip: &Clip| Vec::from_iter(clip.frames().iter().map(|frame| frame.values[index].clone()));
        let (ours, theirs) = (samples(&decoded), samples(source));
        let pairs = || theirs.iter().zip(&ours).filter_map(|(a, b)| a.as_ref().zip(b.as_ref()));
        assert!(ours.iter().map(Option::is_some).eq(theirs.iter().map(Option::is_some)), "{name}");
        match property.kind {
            Kind::Vertex => {
                let worst = worst_error(source, &decoded, index);
                assert!(worst <= decoder.worst_error(index).unwrap(), "{name}: {worst} is more than the file says");
                assert!(worst <= decoder.tolerance(index).unwrap(), "{name}: {worst}");
            }
            Kind::Normal => {
                for (a, b) in
                    pairs().flat_map(|(a, b)| a.floats().unwrap().chunks(3).zip(b.floats().unwrap().chunks(3)))
                {
                    let dot =
                        |a: &[f32], b: &[f32]| (0..3).map(|axis| f64::from(a[axis]) * f64::from(b[axis])).sum::<f64>();
                    assert!(dot(a, b) >= 2f64.to_radians().cos() * (dot(a, a) * dot(b, b)).sqrt(), "{name}");
                }
            }
            _ if movers[index] => {}
            _ => assert!(pairs().all(|(a, b)| a.bytes() == b.bytes()), "{name}"),
        }
        // A mesh's vertex that is still stays so. One copy that differs has segments of its own from there on.
        if property.is_positions() && name.contains("replayed") {
            for (frame, pair) in Vec::from_iter(pairs()).windows(2).enumerate() {
                let [was, is] = [[pair[0].0, pair[1].0], [pair[0].1, pair[1].1]].map(|[before, now]| {
                    let vertices = before.floats().unwrap().chunks(3).zip(now.floats().unwrap().chunks(3));
                    Vec::from_iter(vertices.map(|(before, now)| before == now))
                });
                assert!(was.iter().zip(is).all(|(was, is)| is || !was), "{name}: a vertex moves after frame {frame}");
            }
        }
    }
}

#[test]
fn every_kind_of_bake_keeps_its_bound_whole_and_joined() {
    for seed in seeds() {
        let random = &mut Random(seed);
        let frames = pick(random, &[6, 21, 41]);
        let source = stage(random, frames).clip(frames);
        let tolerance: f64 = pick(random, &[0.0, 1e-6, 1e-4, 1e-3, 1e-3, 0.05]);
        let options = Options {
            effort: pick(random, &[Effort::Fast, Effort::Default]),
            segment_frames: pick(random, &[None, None, Some(2), Some(7)]),
            ..Options::default()
        };
        let distance = tolerance.to_string();
        let has_velocities = source.scene().named(VELOCITIES).iter().any(Option::is_some);
        let asked = [&distance, "velocities=0.05"];
        let asked = &asked[..if has_velocities { 1 + random.below(2) } else { 1 }];
        check(&source, &compressed(&source, asked, &options), tolerance, &format!("seed {seed}"));

        let first = random.below(frames - 2);
        let second = first + 1 + random.below(frames - 2 - first);
        let ranges =
            [format!("0-{first}"), format!("{}-{second}", first + 1), format!("{}-{}", second + 1, frames - 1)];
        let parts = parts_with(&source, &ranges.each_ref().map(String::as_str), asked, &options);
        check(&source, &joined(&parts), tolerance, &format!("seed {seed}, joined"));
    }
}
