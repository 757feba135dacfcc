//! What a joined file holds at its joints.

use std::io::Cursor;
use std::sync::Arc;

use i3d_gpu::Decoder;
use i3d_gpu::encode::Options;
use i3d_gpu::io::generated::grid;
use i3d_gpu::math::random::Random;
use i3d_gpu::metrics::Deviation;
use i3d_gpu::scene::{
    Action, Affine, Clip, Frame, IDS, Kind, NORMALS, Scene, Source, Timing, Topology, Value, Vertices, filled,
};

use crate::common::clips::sheet;
use crate::common::parts::{joined, parts};
use crate::common::stage::{SIDE, Stage};
use crate::common::{bits, clip, decode, encode, position, ripple, rippling, worst_error};

const TOLERANCE: f64 = 1e-3;

fn through_parts(clip: &Clip, ranges: &[&str]) -> Clip {
    decode(&joined(&parts(clip, ranges, &["0.001"]))).unwrap()
}

fn open(file: &[u8]) -> Decoder<Cursor<&[u8]>> {
    Decoder::new(Cursor::new(file)).unwrap()
}

#[test]
fn a_joint_jumps_no_more_than_a_cut_and_far_less_than_two_files_would() {
    let source = sheet(30, 40);
    let error = |frame: &Frame| {
        let pairs = frame.floats(0).unwrap().iter().zip(source.frames()[frame.time as usize].floats(0).unwrap().iter());
        pairs.map(|(a, b)| f64::from(a - b)).collect::<Vec<_>>()
    };
    let jump = |a: &Frame, b: &Frame| error(a).iter().zip(error(b)).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
    let alone = |frames: &[Frame], options| {
        encode(&Clip::new(source.scene().clone(), frames.into()), &[TOLERANCE], options).unwrap().0
    };
    let [early, late] = [0..20, 20..40].map(|half| decode(&alone(&source.frames()[half], Options::default())).unwrap());
    let cut = alone(source.frames(), Options { segment_frames: Some(20), ..Options::default() });
    assert_eq!(open(&cut).summary().unwrap().properties[0].cuts, [20.0]);

    let [cut, whole] = [decode(&cut).unwrap(), through_parts(&source, &["0-19", "20-39"])];
    let [at_cut, at_joint] = [&cut, &whole].map(|clip| jump(&clip.frames()[19], &clip.frames()[20]));
    let between_files = jump(&early.frames()[19], &late.frames()[0]);
    assert!(at_joint < 1.1 * at_cut && at_joint < 0.8 * between_files, "{at_joint}, {at_cut} and {between_files}");
}

#[test]
fn any_division_keeps_the_bound_and_every_still_vertex() {
    let rest = |vertex: usize| if vertex < 40 { 0..99 } else { vertex % 17..vertex % 17 + vertex % 13 };
    let source = clip(grid(20), 24, |vertex, frame| {
        ripple(20, vertex, if rest(vertex).contains(&frame) { rest(vertex).start } else { frame })
    });
    let mut random = Random(7);
    for longest in [1, 2, 3, 5, 9, 16] {
        let (mut ranges, mut first) = (Vec::new(), 0);
        while first < 24 {
            let last = first + random.below(longest);
            ranges.insert(random.below(ranges.len() + 1), format!("{first}-{last}"));
            first = last + 1;
        }
        let whole = through_parts(&source, &Vec::from_iter(ranges.iter().map(String::as_str)));
        assert!(worst_error(&source, &whole, 0) <= TOLERANCE, "{ranges:?}");
        for (vertex, frame) in (0..400).flat_map(|vertex| (1..24).map(move |frame| (vertex, frame))) {
            let is_still = bits(&source, vertex, frame - 1) == bits(&source, vertex, frame);
            let stays = bits(&whole, vertex, frame - 1) == bits(&whole, vertex, frame);
            assert!(stays || !is_still, "vertex {vertex} moves at frame {frame} of {ranges:?}");
        }
    }
}

#[test]
fn nothing_is_recoded_and_joined_parts_join_again() {
    let source = rippling(20, 30);
    let files = parts(&source, &["0-9", "10-19", "20-29"], &["0.001"]);
    let (file, middle) = (joined(&files), decode(&files[1]).unwrap());
    let whole = decode(&file).unwrap();
    assert_eq!(middle.times(), &source.times()[10..20]);
    assert_eq!(middle.frames()[1..9], whole.frames()[11..19]);
    assert_ne!(middle.frames()[0], whole.frames()[10]);
    assert!(file.len() < files.iter().map(Vec::len).sum());
    assert_eq!(joined(&[joined(&files[1..]), files[0].clone()]), file);
    let stated = open(&file).summary().unwrap().properties[0].worst_error;
    assert!(worst_error(&source, &whole, 0) <= stated && stated <= TOLERANCE);
}

#[test]
fn faces_may_change_and_frames_be_empty_at_a_joint() {
    let meshes = [rippling(9, 12), rippling(0, 12), rippling(11, 12)];
    let frames = (0..12).map(|frame| meshes[[0, 0, 0, 1, 1, 1, 0, 0, 2, 2, 2, 2][frame]].frames()[frame].clone());
    let source = Clip::new(Scene::single_mesh("splash"), frames.collect());
    let whole = through_parts(&source, &["0-2", "3-4", "5-7", "8-9", "10-11"]);
    assert!(worst_error(&source, &whole, 0) <= TOLERANCE);
}

#[test]
fn a_seam_stays_closed_unless_it_opens_in_any_part() {
    let mut stage = Stage::default();
    stage.mesh("left", None, Timing::Keys, |vertex, frame| ripple(SIDE, vertex, frame));
    let is_sewn = |vertex: usize, frame: usize| vertex < 4 || (vertex < SIDE && frame < 25);
    stage.mesh("right", None, Timing::Keys, move |vertex, frame| {
        ripple(SIDE, vertex, if is_sewn(vertex, frame) { frame } else { frame + 5 })
    });
    let source = stage.clip(30);
    let whole = through_parts(&source, &["0-9", "10-19", "20-29"]);
    assert!(worst_error(&source, &whole, 1) <= TOLERANCE);
    for frame in whole.frames() {
        assert_eq!(frame.floats(0).unwrap()[..12], frame.floats(1).unwrap()[..12], "frame {}", frame.time);
    }
}

#[test]
fn a_still_vertex_does_not_follow_an_object_whose_faces_change_at_the_joint() {
    let mut stage = Stage::default();
    let at = |vertex: usize, frame: usize| ripple(SIDE, vertex, if vertex < SIDE { 0 } else { frame });
    stage.mesh("remeshed", None, Timing::Keys, at);
    stage.mesh("steady", None, Timing::Keys, move |vertex, frame| at(vertex, frame + 5));
    let (whole, points) = (stage.1.remove(0), Arc::new(Topology::points(SIDE * SIDE)));
    let remeshed = move |frame: usize| {
        let values = Arc::clone(whole(frame)?.floats()?);
        if frame < 10 {
            whole(frame)
        } else {
            Some(Value::Vertices(Vertices { topology: Arc::clone(&points), values }))
        }
    };
    stage.1.insert(0, Box::new(remeshed));
    let whole = through_parts(&stage.clip(20), &["0-9", "10-19"]);
    assert_eq!(whole.frames()[9].floats(1).unwrap()[..3 * SIDE], whole.frames()[10].floats(1).unwrap()[..3 * SIDE]);
}

#[test]
fn attributes_keep_their_bounds_ranges_and_rests() {
    let mut stage = Stage::default();
    let cloth = stage.cloth("cloth", None);
    let copied = stage.field(cloth, "old", Timing::Keys, |vertex, frame| {
        ripple(SIDE, vertex, if (12..15).contains(&frame) { 0 } else { frame })
    });
    let wet =
        stage.field(cloth, "wet", Timing::Keys, |vertex, frame| [0.3 + frame as f64 * ripple(SIDE, vertex, 0)[0]]);
    let normals = stage.property(cloth, NORMALS, (Kind::Normal, 3, Timing::Keys), |frame| {
        let tilted = (0..SIDE * SIDE).map(|vertex| ripple(SIDE, vertex, frame.min(17))[2] as f32);
        Some(Value::Floats(tilted.flat_map(|tilt| [tilt, -tilt, 1.0]).collect()))
    });
    stage.property(cloth, IDS, (Kind::Long, 1, Timing::Keys), |_| Some(Value::Longs((0..81).collect())));
    let count = stage.property(cloth, "count", (Kind::Integer, 1, Timing::Keys), |frame| {
        Some(Value::Integers([frame as i32 / 7].into()))
    });
    let source = stage.clip(30);
    let file = joined(&parts(&source, &["0-9", "10-19", "20-29"], &["0.001", "old=0.001", "wet=0.01"]));
    let whole = decode(&file).unwrap();

    assert!(worst_error(&source, &whole, copied) <= TOLERANCE && worst_error(&source, &whole, wet) <= 0.01);
    let shares = |frame: &&Frame| frame.floats(0) == frame.floats(copied);
    assert_eq!(whole.frames().iter().filter(shares).count(), 22);
    for (a, b) in source.frames().iter().zip(whole.frames()) {
        assert!(Deviation::of_normals(a.floats(normals).unwrap(), b.floats(normals).unwrap(), 0.0).worst <= 2.0);
        assert!(
            b.floats(wet)
                .unwrap()
                .iter()
                .all(|&value| value >= source.frames()[29].floats(wet).unwrap().iter().copied().fold(0.3, f32::min))
        );
        assert_eq!(a.values[count], b.values[count]);
    }
    assert_eq!(whole.frames()[19].values[normals], whole.frames()[20].values[normals]);
    // With the same ids on both sides, playback moves between the frames at a joint.
    let mut between = [0.0; 3 * SIDE * SIDE];
    open(&file).fill(0, 9.5, &mut between).unwrap();
    let middle = (position(&whole, 40, 9)[2] + position(&whole, 40, 10)[2]) / 2.0;
    assert!((between[122] - middle).abs() < 1e-6);
}

#[test]
fn sparse_keys_play_as_they_did() {
    let mut stage = Stage::default();
    let cloth = stage.cloth("cloth", None);
    let dense = stage.1.remove(0);
    stage.1.push(Box::new(move |frame| dense(frame).filter(|_| [3, 4, 17, 22].contains(&frame))));
    stage.step(cloth, Action::Translate(0), |frame| [0, 29].contains(&frame).then(|| vec![frame as f64]));
    stage.property(cloth, "tick", (Kind::Integer, 1, Timing::Keys), |_| Some(Value::Integers([0].into())));
    let mut source = stage.clip(30);
    let mut whole = through_parts(&source, &["0-1", "2-9", "10-14", "15-24", "25-26", "27-29"]);
    assert_eq!((whole.keys(0), whole.keys(1)), (source.keys(0), source.keys(1)));
    for index in 0..30 {
        let [a, b] = [&mut source, &mut whole].map(|clip| filled(clip, index, &[true; 3]).unwrap());
        assert!(Deviation::of(a.floats(0).unwrap(), b.floats(0).unwrap(), 3, 0.0).worst <= TOLERANCE, "frame {index}");
        assert!((b.values[1].as_ref().unwrap().number(0).unwrap() - index as f64).abs() < 1e-12);
    }
    let held = |index| Arc::clone(filled(&mut whole.clone(), index, &[true; 3]).unwrap().floats(0).unwrap());
    assert!((1..=3).all(|index| held(index) == held(0)) && (22..29).all(|index| held(index) == held(29)));
}

#[test]
fn keys_of_any_spacing_survive_any_division_and_any_order_of_joins() {
    for seed in 0..120 {
        let (mut random, mut stage) = (Random(seed), Stage::default());
        let mut keys = || {
            let (sparsity, shared) = (1 + random.below(5), random.below(2) == 0);
            Vec::from_iter(
                (0..20).map(|frame| if shared { frame % 3 == 1 } else { frame == 9 || random.below(sparsity) == 0 }),
            )
        };
        // Vertices rest, share a seam and are copied, and normals rest on them.
        let at = |vertex: usize, frame: usize| ripple(SIDE, vertex, if vertex < 20 { 0 } else { frame.clamp(4, 15) });
        stage.mesh("left", None, Timing::Keys, at);
        stage.field(0, "old", Timing::Keys, at);
        stage.mesh("right", None, Timing::Keys, move |vertex, frame| {
            at(vertex, if vertex < 40 { frame } else { 20 - frame })
        });
        stage.property(0, NORMALS, (Kind::Normal, 3, Timing::Keys), move |frame| {
            Some(Value::Floats((0..SIDE * SIDE).flat_map(|it| [5.0 * at(it, frame)[2] as f32, 0.0, 1.0]).collect()))
        });
        let thin = |dense: Box<dyn Fn(usize) -> Option<Value>>| {
            let keys = keys();
            Box::new(move |frame: usize| dense(frame).filter(|_| keys[frame])) as _
        };
        stage.1 = stage.1.into_iter().map(thin).collect();
        let mut source = stage.clip(20);
        let starts = Vec::from_iter((0..=20).filter(|&frame| frame % 20 == 0 || random.below(3) == 0));
        let ranges = Vec::from_iter(starts.windows(2).map(|pair| format!("{}-{}", pair[0], pair[1] - 1)));
        let mut files = parts(&source, &Vec::from_iter(ranges.iter().map(String::as_str)), &["0.001", "old=0.001"]);
        while files.len() > 1 {
            let first = random.below(files.len() - 1);
            let group = first..files.len().min(first + 2 + random.below(3));
            let file = joined(&files[group.clone()]);
            assert_plays_alike(&mut source, &mut decode(&file).unwrap(), seed);
            files.splice(group, [file]);
        }
        let whole = open(&files[0]);
        for property in 0..4 {
            let keys = Vec::from_iter(whole.keys(property).iter().map(|&key| whole.times()[key] as usize));
            assert_eq!(keys, source.keys(property), "seed {seed}");
        }
    }
}

/// Properties 0 and 2 are positions whose first 20 vertices rest, and 3 is normals.
fn assert_plays_alike(source: &mut Clip, file: &mut Clip, seed: u64) {
    let first = filled(file, 0, &[true; 4]).unwrap();
    for frame in file.frames() {
        let wanted = filled(source, frame.time as usize, &[true; 4]).unwrap();
        for (property, found) in (0..4).filter_map(|property| Some((property, frame.floats(property)?))) {
            let (wanted, place) = (wanted.floats(property).unwrap(), format!("seed {seed}, frame {}", frame.time));
            let error = match property {
                3 => Deviation::of_normals(wanted, found, 0.0).worst / 2.0,
                _ => Deviation::of(wanted, found, 3, 0.0).worst / TOLERANCE,
            };
            assert!(error <= 1.0, "{place}: property {property} is {error} tolerances off");
            let stays = found[..60] == first.floats(property).unwrap()[..60];
            assert!(stays || property % 2 == 1, "{place}: property {property} moves");
        }
    }
}

#[test]
fn a_rounded_transform_at_rest_stays_put() {
    let mut stage = Stage::default();
    let brick = stage.mesh("brick", None, Timing::Constant, |vertex, _| ripple(SIDE, vertex, 0));
    // It comes to rest slowly, so that a rounding from before would serve for the rest.
    let angle = |frame: usize| 1.0 + 0.5f64.powi(frame.min(15) as i32);
    stage.step(brick, Action::Matrix, move |frame| {
        Some(Affine::from_axis([1.0, 2.0, 3.0], 50.0 * angle(frame)).matrix().into())
    });
    let source = stage.clip(30);
    let whole = decode(&joined(&parts(&source, &["0-19", "20-29"], &["0.01", "transforms=0.008"]))).unwrap();
    assert_ne!(whole.frames()[20].values[1], source.frames()[20].values[1]);
    assert!(whole.frames()[15..].iter().all(|frame| frame.values[1] == whole.frames()[15].values[1]));
}
