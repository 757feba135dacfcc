//! Trees, transforms, instances and attributes, whatever format they came from.

mod common;

use std::io::Cursor;

use common::folder::Folder;
use common::stage::{SIDE, Stage, always};
use common::{decode, encode, on_each_backend, ripple, worst_error};
use i3d_gpu::Decoder;
use i3d_gpu::encode::Options;
use i3d_gpu::scene::{Action, Affine, Clip, Frame, INHERITS, Kind, Scene, Shape, Source, Timing, Value, filled};

fn points(text: &[u8], keyword: &str) -> Vec<Vec<f64>> {
    let lines = str::from_utf8(text).unwrap().lines().filter_map(|line| line.strip_prefix(keyword));
    lines.map(|line| line.split(' ').map(|number| number.parse().unwrap()).collect()).collect()
}

fn assert_near(found: &[f64], wanted: [f64; 3], tolerance: f64) {
    let squared: f64 = found.iter().zip(wanted).map(|(a, b)| (a - b).powi(2)).sum();
    assert!(squared.sqrt() <= tolerance, "{found:?} is not {wanted:?}");
}

#[test]
fn a_cube_of_six_objects_does_not_crack() {
    let rest = |side: usize, vertex: usize| {
        let mut at = [vertex % SIDE, vertex / SIDE, 8 * (side % 2)];
        at.rotate_right(side / 2);
        at
    };
    let mut stage = Stage::default();
    for side in 0..6 {
        // The floor stands still, and the lid comes off.
        let timing = if side == 0 { Timing::Constant } else { Timing::Keys };
        stage.mesh(&format!("side{side}"), None, timing, move |vertex, frame| {
            let ([x, y, z], time) = (rest(side, vertex).map(|x| x as f64 / 8.0), 0.15 * frame as f64);
            let lift = if side == 1 && frame > 40 { 0.5 } else { 0.0 };
            [x + 0.1 * z * (4.0 * y + time).sin(), y + 0.1 * z * (5.0 * x - time).sin(), z + lift]
        });
    }
    let (source, tolerances) = (stage.clip(50), [4e-3, 1e-3, 2e-3, 5e-4, 3e-3, 1e-3]);
    let all: Vec<_> = [0, 2, 3, 4, 5].into_iter().flat_map(|side| (0..81).map(move |vertex| (side, vertex))).collect();
    for options in on_each_backend() {
        let (bytes, outcome) = encode(&source, &tolerances, Options { segment_frames: Some(20), ..options }).unwrap();
        let decoded = decode(&bytes).unwrap();
        for (side, tolerance) in tolerances.into_iter().enumerate() {
            let worst = worst_error(&source, &decoded, side);
            assert!(worst > 0.0 && worst <= outcome.deviations[side].worst.min(tolerance), "side {side}: {worst}");
        }
        let at = |frame: &Frame, (side, vertex): (usize, usize)| frame.floats(side).unwrap().as_chunks::<3>().0[vertex];
        let pairs = all.iter().flat_map(|&a| all.iter().map(move |&b| (a, b)));
        let seams: Vec<_> = pairs.filter(|(a, b)| a < b && rest(a.0, a.1) == rest(b.0, b.1)).collect();
        assert_eq!(seams.len(), 8 * SIDE);
        assert!(decoded.frames().iter().all(|frame| seams.iter().all(|&(a, b)| at(frame, a) == at(frame, b))));
    }
}

#[test]
fn a_seam_outlasts_the_samples_of_an_object_that_has_come_to_rest() {
    let mut stage = Stage::default();
    stage.mesh("left", None, Timing::Keys, |vertex, frame| ripple(SIDE, vertex, frame.min(20)));
    stage.mesh("right", None, Timing::Keys, |vertex, frame| {
        ripple(SIDE, vertex, if vertex < SIDE { frame.min(20) } else { frame + 5 })
    });
    let mut frames = stage.clip(50).frames().to_vec();
    frames[21..].iter_mut().for_each(|frame| frame.values[0] = None);
    let source = Clip::new(stage.0, frames);
    for tolerances in [[1e-3, 2e-3], [2e-3, 1e-3]] {
        let decoded = decode(&encode(&source, &tolerances, Options::default()).unwrap().0).unwrap();
        let edge = |property: usize, frame: usize| &decoded.frames()[frame].floats(property).unwrap()[..3 * SIDE];
        assert!((0..50).all(|frame| edge(0, frame.min(20)) == edge(1, frame)));
        assert!((0..2).all(|it| (1e-4..=tolerances[it]).contains(&worst_error(&source, &decoded, it))));
    }
}

#[test]
fn the_tolerance_holds_in_world_space_in_every_frame_and_place() {
    let mut stage = Stage::default();
    let rig = stage.object("rig", None);
    // The spike is in no frame that a survey of sizes sees.
    stage.step(rig, Action::Scale(1), |frame| Some(vec![if frame == 5 { 40.0 } else { 2.0 }]));
    stage.step(rig, Action::Rotate(2), |frame| Some(vec![3.0 * frame as f64]));
    let [_, prototype, _] =
        [("cape", Some(rig)), ("leaf", None), ("free", Some(rig))].map(|(name, parent)| stage.cloth(name, parent));
    stage.property(3, INHERITS, (Kind::Integer, 1, Timing::Constant), |_| Some(Value::Integers([0].into())));
    let giant = stage.object("giant", None);
    stage.0.objects[giant].instance_of = Some(prototype);
    stage.step(giant, Action::Scale(2), always(&[-25.0]));

    let (clip, tolerances) = stage.resolved(61, &["0.01"]);
    for (found, wanted) in tolerances.iter().zip([0.01 / 40.0, 0.01 / 25.0, 0.01]) {
        assert!((0.99 * wanted..=wanted).contains(found), "{tolerances:?}");
    }
    let folder = Folder::new();
    folder.write("exact.i3d", stage.file(61, &["0"]));
    folder.write("a.i3d", encode(&clip, &tolerances, Options::default()).unwrap().0);
    let report = folder.json("compare exact.i3d a.i3d --tolerance 0.01");
    let errors = report["errors"].as_array().unwrap();
    assert_eq!(
        errors.iter().map(|it| it["object"].as_str().unwrap()).collect::<Vec<_>>(),
        ["rig/cape", "rig/free", "leaf", "giant"]
    );
    assert!([0, 1, 3].iter().all(|&place| errors[place]["worst_error"].as_f64().unwrap() > 0.005), "{report}");
    let shown = &folder.json("info a.i3d")["objects"][1]["compressed"][0]["tolerance"];
    assert!((shown.as_f64().unwrap() - 0.01).abs() < 1e-12);

    // A share is of the size in the world, and a pattern reaches all below what it names.
    let (own, named) = (stage.resolved(5, &["1%"]).1, stage.resolved(5, &["1%", "ri?=0.5", "/rig/free=0"]).1);
    assert!(
        (own[0] / own[2] - 0.8).abs() < 0.05 && (named[0] - 0.25).abs() < 1e-4 && named[2] == 0.0,
        "{own:?} {named:?}"
    );
}

#[test]
fn what_repeats_is_stored_once() {
    let size = |stage: &Stage| stage.file(100, &[]).len();
    let (mut still, mut moved, mut alone, mut doubled) = Default::default();
    for stage in [&mut still, &mut moved] {
        Stage::mesh(stage, "rock", None, Timing::Constant, |vertex, _| ripple(SIDE, vertex, 0));
    }
    moved.step(0, Action::Translate(0), |frame| Some(vec![frame as f64 / 8.0]));
    assert!(size(&moved) < size(&still) + 100 && size(&still) < still.file(1, &[]).len() + 100);

    for stage in [&mut alone, &mut doubled] {
        Stage::cloth(stage, "cape", None);
    }
    let copy = doubled.field(0, "old", Timing::Keys, |vertex, frame| ripple(SIDE, vertex, frame));
    doubled.mesh("twin", None, Timing::Keys, |vertex, frame| ripple(SIDE, vertex, frame));
    assert!(size(&doubled) < size(&alone) + 200, "{} and {}", size(&doubled), size(&alone));
    let decoded = decode(&doubled.file(100, &[])).unwrap();
    assert!(
        decoded
            .frames()
            .iter()
            .all(|frame| frame.values[copy] == frame.values[0] && frame.values[2] == frame.values[0])
    );

    let (source, tolerances) = doubled.resolved(30, &["1%", "old=0.001"]);
    assert!(
        worst_error(&source, &decode(&encode(&source, &tolerances, Options::default()).unwrap().0).unwrap(), copy)
            <= 0.001
    );
}

#[test]
fn attributes_keep_their_bound_and_their_range() {
    let mut stage = Stage::default();
    stage.cloth("cape", None);
    let wet = stage
        .field(0, "wet", Timing::Keys, |vertex, frame| [(1.0 + 11.0 * ripple(SIDE, vertex, frame)[2]).clamp(0.0, 2.0)]);
    let lagging = stage.field(0, "old", Timing::Keys, |vertex, frame| ripple(SIDE, vertex, frame.min(20)));
    let (source, tolerances) = stage.resolved(60, &[]);
    let decoded = decode(&encode(&source, &tolerances, Options::default()).unwrap().0).unwrap();
    assert_eq!(tolerances[wet], 0.002);
    assert!([wet, lagging].iter().all(|&it| (1e-9..=tolerances[it]).contains(&worst_error(&source, &decoded, it))));
    assert!(decoded.frames().iter().all(|frame| frame.floats(wet).unwrap().iter().all(|it| (0.0..=2.0).contains(it))));
    assert_eq!(stage.resolved(60, &["wet=5%", "cape=0"]).1, [0.0, 0.1, 0.0]);
}

#[test]
fn between_keys_a_property_is_interpolated() {
    let mut stage = Stage::default();
    let object = stage.object("arm", None);
    stage.step(object, Action::Translate(1), |frame| [2, 6].contains(&frame).then(|| vec![frame as f64]));
    let turns = |frame: usize| {
        [(0, [1.0, 0.0, 0.0, 0.0]), (8, [-0.5, 0.0, 0.0, -0.75f64.sqrt()])].into_iter().find(|key| key.0 == frame)
    };
    stage.step(object, Action::Quaternion, move |frame| turns(frame).map(|key| key.1.into()));
    let bytes = encode(&stage.clip(10), &[], Options::default()).unwrap().0;
    let mut decoder = Decoder::new(Cursor::new(bytes)).unwrap();
    for (frame, lift, degrees) in [(0, 2.0, 0.0f64), (3, 3.0, 45.0), (9, 6.0, 120.0)] {
        let frame = filled(&mut decoder, frame, &[true; 2]).unwrap();
        let (sine, cosine) = degrees.to_radians().sin_cos();
        assert_near(
            &decoder.scene().objects[0].transform(&frame).point([1.0, 0.0, 0.0]),
            [cosine, sine + lift, 0.0],
            1e-12,
        );
    }
}

/// A mirrored cloth that slides between two keys, and an instance of a prototype.
fn shot() -> Folder {
    let mut stage = Stage(Scene { fps: Some(25.0), up_axis: Some(2), ..Scene::default() }, Vec::new());
    let rig = stage.object("my rig", None);
    stage.step(rig, Action::Translate(2), |frame| [0, 10].contains(&frame).then(|| vec![frame as f64]));
    stage.step(rig, Action::Scale(0), always(&[-2.0]));
    stage.cloth("cape", Some(rig));
    let [library, camera] = ["library", "camera"].map(|name| stage.object(name, None));
    let (rock, pebble) = (
        stage.mesh("rock", Some(library), Timing::Constant, |it, _| ripple(SIDE, it, 7)),
        stage.object("pebble", None),
    );
    (stage.0.objects[library].prototype, stage.0.objects[camera].shape) = (true, Shape::Other);
    stage.0.objects[pebble].instance_of = Some(rock);
    stage.step(pebble, Action::AxisAngle, always(&[0.0, 0.0, 2.0, 90.0]));
    stage.property(1, "label", (Kind::Text, 1, Timing::Constant), |_| Some(Value::Text([65].into())));
    let folder = Folder::new();
    folder.write("shot.i3d", stage.file(11, &["0.001"]));
    folder
}

#[test]
fn single_mesh_formats_get_the_scene_merged_in_world_space() {
    let folder = shot();
    let notes = folder.ok("decompress shot.i3d --frames 4-5 -o out/");
    assert!(
        ["merged", "label", "\"camera\"", "frame rate", "up axis"].iter().all(|lost| notes.contains(lost)),
        "{notes}"
    );
    let text = folder.read("out/shot_0004.obj");
    let (vertices, faces) = (points(&text, "v "), points(&text, "f "));
    assert_eq!(vertices.len(), 2 * 81);
    for vertex in 0..81 {
        let [[x, y, z], [a, b, c]] = [14, 7].map(|frame| ripple(SIDE, vertex, frame));
        assert_near(&vertices[vertex], [-2.0 * x, y, z + 4.0], 0.001);
        assert_near(&vertices[81 + vertex], [-b, a, c], 0.001);
    }
    assert_eq!(
        [&faces[0], &faces[128]],
        [&[11.0, 2.0, 1.0], &[82.0, 83.0, 92.0]],
        "a mirror must not turn faces inside out"
    );
    assert!(
        str::from_utf8(&text).unwrap().lines().filter(|line| line.starts_with("o ")).eq(["o my_rig/cape", "o pebble"])
    );
    folder.ok("decompress shot.i3d -o all.pc2");
    folder.ok("compare shot.i3d all.pc2 --tolerance 0");
}

#[test]
fn objects_are_chosen_by_name_or_path() {
    let folder = shot();
    folder.ok("decompress shot.i3d --frames 4 -o all.obj");
    let all = points(&folder.read("all.obj"), "v ");
    for (patterns, wanted) in
        [("c?pe", 0..81), ("my*", 0..81), ("/*/cape", 0..81), ("pebble", 81..162), ("cape --object peb*", 0..162)]
    {
        folder.ok(&format!("decompress shot.i3d --frames 4 --object {patterns} -o part.obj -f"));
        assert_eq!(points(&folder.read("part.obj"), "v "), all[wanted], "{patterns}");
    }
    folder.fails(1, "decompress shot.i3d --object hat -o none.pc2", &["\"hat\"", "my rig/cape"]);
    folder.fails(1, "decompress shot.i3d --object camera -o none.pc2", &["no geometry"]);
}

#[test]
fn an_instance_of_its_own_parent_and_a_changing_constant_are_refused() {
    let mut stage = Stage::default();
    let parent = stage.cloth("a", None);
    let child = stage.object("b", Some(parent));
    stage.0.objects[child].instance_of = Some(parent);
    assert!(stage.0.places().unwrap_err().to_string().contains("contain itself"));
    stage.0.properties[0].timing = Timing::Constant;
    assert!(encode(&stage.clip(2), &[0.1], Options::default()).unwrap_err().to_string().contains("constant"));
}

#[test]
fn small_objects_do_not_shorten_a_large_one_s_segments() {
    let mut stage = Stage::default();
    stage.cloth("cape", None);
    for rock in 0..40 {
        stage.mesh("rock", None, Timing::Constant, move |vertex, _| ripple(SIDE, vertex, 100 + rock));
    }
    let options = Options { memory: 32 * 3 * 81 * 40, ..Options::default() };
    let bytes = encode(&stage.clip(30), &[1e-3; 41], options).unwrap().0;
    assert_eq!(Decoder::new(Cursor::new(bytes)).unwrap().summary().unwrap().properties[0].cuts, [0.0; 0]);
}

#[test]
fn only_when_asked_are_rigid_transforms_rounded_and_then_within_the_bound() {
    let mut stage = Stage::default();
    let rig = stage.object("rig", None);
    stage.step(rig, Action::Scale(0), |frame| Some(vec![1.0 + frame as f64 / 20.0]));
    let tumble = |frame: usize| ripple(SIDE, 40, frame).map(|x| 50.0 * x);
    let [by_matrix, by_angles, bending] = ["brick", "tile", "cape"].map(|name| stage.object(name, Some(rig)));
    for object in [by_matrix, bending] {
        stage.step(object, Action::Matrix, move |frame| {
            Some(Affine::from_axis(tumble(frame), frame as f64).matrix().into())
        });
    }
    for (axis, action) in [Action::Translate(1), Action::Rotate(2), Action::Rotate(0)].into_iter().enumerate() {
        stage.step(by_angles, action, move |frame| Some(vec![tumble(frame)[axis]]));
    }
    for object in [by_matrix, by_angles] {
        let shape = stage.mesh("shape", Some(object), Timing::Constant, move |vertex, _| ripple(SIDE, vertex, object));
        stage.step(shape, Action::Scale(1), always(&[3.0]));
    }
    stage.cloth("shape", Some(bending));
    let folder = Folder::new();
    folder.write("exact.i3d", stage.file(80, &["0"]));
    for format in ["abc", "usdc"] {
        folder.ok(&format!("decompress exact.i3d -o a.{format}"));
        let exact = folder.json(&format!("compress a.{format} -f --tolerance 0.01 --tolerance transforms=0"));
        let rounded = folder.json(&format!("compress a.{format} -f --tolerance 0.01 --tolerance transforms=0.008"));
        let named = |report: &serde_json::Value| -> Vec<String> {
            let errors = report["errors"].as_array().unwrap().iter().filter(|it| it["property"] == "transforms");
            errors.map(|it| it["object"].as_str().unwrap().into()).collect()
        };
        let [before, after] = [&exact, &rounded].map(|report| report["bytes"].as_u64().unwrap());
        assert!(named(&exact).is_empty() && after + 500 < before, "{before} and {after}");
        assert_eq!(named(&rounded), ["rig/brick", "rig/tile"]);
        let checked = folder.json(&format!("verify a.i3d a.{format}"));
        let worst = |it: &serde_json::Value| it["worst_error"].as_f64().unwrap();
        assert!((0.002..=0.008).contains(&worst(checked["errors"].as_array().unwrap().last().unwrap())), "{checked}");
        folder.ok(&format!("decompress a.i3d -o b.{format}"));
        folder.ok(&format!("compare a.{format} b.{format} --tolerance 0.01"));
    }
}
