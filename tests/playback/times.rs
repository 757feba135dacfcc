//! What shows at each time.

use std::sync::Arc;

use i3d_gpu::ErrorKind;
use i3d_gpu::encode::Options;
use i3d_gpu::scene::{Action, Affine, Clip, Frame, IDS, Kind, Scene, Source, Timing, Topology, VISIBLE, Value, filled};

use crate::common::cases::{ALL, named};
use crate::common::stage::{SIDE, Stage, always};
use crate::common::{decode, encode, ripple};
use crate::{bits, fill, open};

#[test]
fn every_frame_has_the_decoded_bits_in_any_order() {
    for (name, bytes) in ALL.iter() {
        let (whole, mut decoder) = (decode(bytes).unwrap(), open(bytes));
        let count = whole.frames().len();
        for (step, index) in (0..count).chain((0..count).rev()).chain((0..count).map(|i| i * 37 % count)).enumerate() {
            if step == count + 5 {
                decoder.prepare_ahead().unwrap();
            }
            let frame = &whole.frames()[index];
            for (property, wanted) in (0..frame.values.len()).filter_map(|it| Some((it, frame.floats(it)?))) {
                // A blocked attribute has a key where its gap starts, which does not show.
                let wanted = if whole.scene().properties[property].is_in_gap(frame.time) { &[] } else { &wanted[..] };
                assert!(bits(&fill(&mut decoder, property, frame.time)) == bits(wanted), "{name} {property} {index}");
            }
            if step % 7 == 0 {
                assert!(
                    decoder.frame(index).unwrap().floats(0).map(|it| bits(it)) == frame.floats(0).map(|it| bits(it))
                );
            }
        }
    }
}

#[test]
fn between_frames_vertices_move_in_a_straight_line() {
    for name in ["cloth", "edited", "short", "lossless"] {
        let (whole, mut decoder) = (decode(named(name)).unwrap(), open(named(name)));
        let pairs = whole.frames().windows(2);
        for (pair, share) in pairs.clone().chain(pairs.rev()).flat_map(|pair| [0.3, 0.5, 0.9].map(|it| (pair, it))) {
            let found = fill(&mut decoder, 0, pair[0].time + share);
            for ((&a, &b), found) in pair[0].floats(0).unwrap().iter().zip(&**pair[1].floats(0).unwrap()).zip(found) {
                let [a, b, found] = [a, b, found].map(f64::from);
                let slack = if a == b { 0.0 } else { 1e-7 * a.abs().max(b.abs()) };
                assert!((a + share * (b - a) - found).abs() <= slack, "{name}: {found} between {a} and {b}");
            }
        }
    }
}

/// One point, whose x is 10 times the frame's index.
fn ruler(times: &[f64]) -> Vec<u8> {
    let point = Arc::new(Topology::points(1));
    let frames = (0u8..).zip(times).map(|(x, &time)| Frame::single_mesh(time, &point, [10.0 * f32::from(x), 0.0, 0.0]));
    encode(&Clip::new(Scene::single_mesh("dot"), frames.collect()), &[0.0], Options::default()).unwrap().0
}

#[test]
fn times_beyond_the_clip_hold_or_loop() {
    let mut decoder = open(&ruler(&[1001.0, 1003.0, 1005.0, 1007.0]));
    let times = [-1e300, 999.0, 1000.5, 1002.0, 1002.9999, 1007.0, 1008.0, 1008.99999, 1009.0, 1010.0, 801_004.0];
    assert_eq!(times.map(|time| fill(&mut decoder, 0, time)[0]), [0., 0., 0., 5., 10., 30., 30., 30., 30., 30., 30.]);
    decoder.set_looping(true);
    assert_eq!(decoder.period(), 8.0);
    assert_eq!(times.map(|time| fill(&mut decoder, 0, time)[0])[1..], [30., 7.5, 5., 10., 30., 15., 0., 0., 5., 15.]);

    let mut still = open(&ruler(&[-3.0]));
    still.set_looping(true);
    assert_eq!([-7.5, -3.0, -2.5].map(|time| fill(&mut still, 0, time)), [[0.0; 3]; 3]);
}

#[test]
fn other_vertices_are_not_mixed_and_an_absent_object_has_none() {
    let mut scene = Scene::single_mesh("spray");
    scene.add_property(0, IDS, Kind::Long, 1);
    let [loose, joined] = [Topology::points(3), Topology::triangles(3, &[[0, 1, 2]]).unwrap()].map(Arc::new);
    let frame = |time: usize| {
        let mut frame = Frame::single_mesh(time as f64, if time < 3 { &loose } else { &joined }, [time as f32; 9]);
        frame.values.push(Some(Value::Longs([1, 2, if time < 2 { 3 } else { 4 }].into())));
        frame.values[0].take_if(|_| time == 5);
        frame
    };
    let mut decoder =
        open(&encode(&Clip::new(scene, (0..7).map(frame).collect()), &[0.0], Options::default()).unwrap().0);
    let found = [0.5, 1.5, 2.5, 3.5, 4.5, 5.5].map(|time| fill(&mut decoder, 0, time).first().copied());
    assert_eq!(found, [Some(0.5), Some(1.0), Some(2.0), Some(3.5), Some(4.0), None]);
    assert!(decoder.mesh(0, 5.0).unwrap().is_none());
}

#[test]
fn placements_follow_the_tree_and_its_keys() {
    let mut stage = Stage::default();
    let arm = stage.object("arm", None);
    stage.step(arm, Action::Translate(1), |frame| [2, 6].contains(&frame).then(|| vec![frame as f64]));
    let turn = |frame: usize| (22.5 * frame as f64).to_radians() / 2.0;
    stage
        .step(arm, Action::Quaternion, move |it| (it % 4 == 0).then(|| vec![turn(it).cos(), 0.0, 0.0, turn(it).sin()]));
    stage.property(arm, VISIBLE, (Kind::Integer, 1, Timing::Keys), |it| {
        Some(Value::Integers([i32::from(it != 7)].into()))
    });
    let hand = stage.mesh("hand", Some(arm), Timing::Constant, |vertex, _| ripple(SIDE, vertex, 0));
    stage.step(hand, Action::Translate(0), always(&[2.0]));
    let mut decoder = open(&stage.file(9, &[]));
    let places = decoder.scene().places().unwrap();
    for (time, lift) in [(0.4, 2.0), (3.25, 3.25), (6.9, 6.0)] {
        let origin = decoder.placement(&places, 1, time).unwrap().unwrap().point([0.0; 3]);
        let (sine, cosine) = (22.5f64 * time).to_radians().sin_cos();
        assert!((origin[0] - 2.0 * cosine).hypot(origin[1] - 2.0 * sine - lift) < 1e-12, "{time}: {origin:?}");
    }
    assert_eq!(
        [7.0, 7.9, 8.0].map(|time| decoder.placement(&places, 1, time).unwrap().is_some()),
        [false, false, true]
    );
}

#[test]
fn far_apart_keys_give_the_bits_of_filled_frames() {
    let mut stage = Stage::default();
    stage
        .mesh("dart", None, Timing::Keys, |vertex, frame| ripple(SIDE, vertex, frame).map(|x| x + 90.0 * frame as f64));
    let mut frames = stage.clip(30).frames().to_vec();
    frames[1..29].iter_mut().for_each(|frame| frame.values[0] = None);
    let mut decoder = open(&encode(&Clip::new(stage.0, frames), &[0.0], Options::default()).unwrap().0);
    for index in 0..30 {
        let (found, wanted) = (fill(&mut decoder, 0, index as f64), filled(&mut decoder, index, &[true]).unwrap());
        assert!(bits(&found) == bits(wanted.floats(0).unwrap()));
        let x = ripple(SIDE, 0, 0)[0]
            + index as f64 / 29.0 * (ripple(SIDE, 0, 29)[0] + 90.0 * 29.0 - ripple(SIDE, 0, 0)[0]);
        assert!((f64::from(found[0]) - x).abs() < 3e-4, "{index}");
    }
}

#[test]
fn a_wheel_keeps_its_shape_and_its_speed_between_frames_and_round_the_loop() {
    let stretched = Affine([[2.0, 0.0, 0.0], [0.5, 1.0, 0.0], [0.0, 0.0, -3.0], [0.0; 3]]);
    for action in [Action::Rotate(1), Action::AxisAngle, Action::Matrix] {
        let axis = if action == Action::Rotate(1) { [0.0, 1.0, 0.0] } else { [1.0, 2.0, -2.0] };
        let at = move |time: f64| {
            let turn = Affine::from_axis(axis, 60.0 * time);
            if action == Action::Matrix { stretched.then(&turn) } else { turn }
        };
        let mut stage = Stage::default();
        let wheel = stage.object("wheel", None);
        stage.step(wheel, action, move |frame| match action {
            Action::Matrix => Some(at(frame as f64).matrix().into()),
            Action::AxisAngle => Some([&axis[..], &[60.0 * frame as f64]].concat()),
            _ => Some(vec![60.0 * frame as f64]),
        });
        let mut decoder = open(&encode(&stage.clip(6), &[], Options::default()).unwrap().0);
        let places = decoder.scene().places().unwrap();
        decoder.set_looping(true);
        for time in [0.5, 2.2, 5.25, 5.9] {
            let found = decoder.placement(&places, 0, time).unwrap().unwrap().matrix();
            assert!(found.iter().zip(at(time).matrix()).all(|(a, b)| (a - b).abs() < 1e-9), "{action:?} at {time}");
        }
    }
}

#[test]
fn placements_and_keys_are_those_of_filled_frames() {
    for name in ["alembic", "usd"] {
        let (mut decoder, mut shown) = (open(named(name)), 0);
        let (scene, places) = (decoder.scene().clone(), decoder.scene().places().unwrap());
        for index in 0..decoder.times().len() {
            let frame = filled(&mut decoder, index, &vec![true; scene.properties.len()]).unwrap();
            for (place, wanted) in scene.world(&places, &frame).into_iter().enumerate() {
                let Some(found) = decoder.placement(&places, place, frame.time).unwrap() else { continue };
                assert!(
                    found.matrix().iter().zip(wanted.matrix()).all(|(a, b)| (a - b).abs() < 1e-12),
                    "{name} {place}"
                );
                shown += 1;
            }
            for property in scene.positions().into_iter().flatten() {
                let (found, wanted) = (fill(&mut decoder, property, frame.time), frame.floats(property));
                assert_eq!(bits(&found), bits(wanted.map_or(&[], |it| it)));
            }
        }
        assert!(shown > 100 && shown < places.len() * decoder.times().len(), "{name}: some place is hidden at times");
    }
}

#[test]
fn wrong_arguments_are_named_and_change_nothing() {
    let (mut decoder, mut short) = (open(&ruler(&[0.0, 1.0])), [7.0; 2]);
    let errors = [
        (decoder.fill(0, 0.0, &mut short).unwrap_err(), "3 values"),
        (decoder.fill(1, 0.0, &mut short).unwrap_err(), "no property 1"),
        (decoder.fill(0, f64::NAN, &mut short).unwrap_err(), "NaN"),
        (decoder.fill_mesh(0, 0.0, &mut [0.0; 3], Some(&mut short)).unwrap_err(), "room for 0"),
        (decoder.fill_attribute(0, ("positions", 3), 0.0, &mut short).unwrap_err(), "room for 0"),
        (decoder.mesh(4, 0.0).unwrap_err(), "no object 4"),
    ];
    for (error, part) in errors {
        assert!(error.kind() == ErrorKind::BadArgument && error.to_string().contains(part), "{error}");
    }
    assert_eq!((short, fill(&mut decoder, 0, 0.5)), ([7.0; 2], vec![5.0, 0.0, 0.0]));
}
