//! `compare` as a user runs it. `measures.rs` checks the numbers themselves.

mod common;

use std::sync::Arc;

use common::folder::Folder;
use i3d_gpu::encode::Options;
use i3d_gpu::io::generated::grid;
use i3d_gpu::scene::{Clip, Frame, Kind, Object, POSITIONS, Scene, Shape, Topology, Value, Vertices};
use serde_json::json;

const SIDE: usize = 6;

/// A grid that is 3 by 4, so of size 5, and rises by 1 a frame.
fn frame(side: usize, index: usize) -> Vec<[f32; 3]> {
    let share = |step: usize| step as f32 / (side - 1) as f32;
    (0..side * side).map(|v| [3.0 * share(v % side), 4.0 * share(v / side), index as f32]).collect()
}

fn frames(count: usize) -> Vec<Vec<[f32; 3]>> {
    (0..count).map(|index| frame(SIDE, index)).collect()
}

fn pc2(start: f32, frames: &[Vec<[f32; 3]>]) -> Vec<u8> {
    let header = [1, frames[0].len() as u32, start.to_bits(), 1f32.to_bits(), frames.len() as u32];
    let words = header.into_iter().chain(frames.iter().flatten().flatten().map(|x| x.to_bits()));
    b"POINTCACHE2\0".iter().copied().chain(words.flat_map(u32::to_le_bytes)).collect()
}

fn obj(frame: &[[f32; 3]]) -> String {
    let faces = grid(frame.len().isqrt());
    let faces = faces.faces().map(|face| format!("f {} {} {}\n", face[0] + 1, face[1] + 1, face[2] + 1));
    frame.iter().map(|[x, y, z]| format!("v {x} {y} {z}\n")).chain(faces).collect()
}

/// `a.pc2` has 20 frames from 1001, and a mesh. In `b.pc2`, which has none, vertex 7 of frame 1013 is 0.25 too high.
fn two_clips() -> Folder {
    let (folder, mut frames) = (Folder::new(), frames(20));
    folder.write("a.pc2", pc2(1001.0, &frames));
    folder.write("a.obj", obj(&frames[0]));
    frames[12][7][2] += 0.25;
    folder.write("b.pc2", pc2(1001.0, &frames));
    folder
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}

#[test]
fn reports_every_measure_and_where_the_worst_error_is() {
    let folder = two_clips();
    let report = folder.json("compare a.pc2 b.pc2");
    let error = &report["errors"][0];
    let place = ["object", "worst_error", "worst_frame", "worst_vertex", "p99_error", "size"].map(|name| &error[name]);
    assert_eq!(json!(place), json!(["a", 0.25, 1013.0, 7, 0.0, 5.0]));
    let (number, squared) = (|name: &str| error[name].as_f64().unwrap(), 0.25 * 0.25);
    assert!((number("rms_error").powi(2) - squared / (36.0 * 20.0)).abs() < 1e-15);
    assert!((number("jitter").powi(2) - 2.0 * squared / (36.0 * 19.0)).abs() < 1e-15);
    assert!((number("psnr_db") - 10.0 * f64::log10(3.0 * 25.0 * 36.0 * 20.0 / squared)).abs() < 1e-9);
    assert!(number("ssim") < 1.0 && number("sted") > 0.0 && number("kg_percent") > 0.0);

    let parts =
        ["0.2500 at vertex 7 of frame 1013", "99th", "RMS", "KG", "59.37 dB", "cluster order", "STED", "jitter"];
    assert_says(&folder.ok("compare a.pc2 b.pc2"), &parts);
    assert_eq!(folder.ok("compare a.pc2 b.pc2 --quiet"), "");
}

#[test]
fn a_tolerance_decides_the_exit_code() {
    let folder = two_clips();
    for within in ["0.25", "5.1%", "a=0.3", "2.6mm --units cm"] {
        assert!(folder.json(&format!("compare a.pc2 b.pc2 --tolerance {within}"))["breach"].is_null());
    }
    for beyond in ["0.24", "4.9%", "0 --quiet", "2.4mm --units cm"] {
        folder.fails(1, &format!("compare a.pc2 b.pc2 --tolerance {beyond}"), &["b.pc2", "vertex 7 of frame 1013"]);
    }
    let failed = folder.run("compare a.pc2 b.pc2 --tolerance 0.1 --json --plot p.svg");
    assert_says(&String::from_utf8_lossy(&failed.stdout), &["\"breach\":\"", "\"ssim\""]);
    assert!(folder.path("p.svg").exists());
    folder.fails(1, "compare a.pc2 b.pc2 --tolerance 1mm", &["--units"]);
    folder.fails(1, "compare a.pc2 b.pc2 --tolerance cape=1", &["matches none"]);
    folder.fails(2, "compare a.pc2 b.pc2 --tolerance -1", &["not negative"]);
}

#[test]
fn equal_clips_have_no_error() {
    let folder = two_clips();
    let error = &folder.json("compare a.pc2 a.pc2 --tolerance 0")["errors"][0];
    let values =
        ["worst_error", "worst_frame", "kg_percent", "psnr_db", "ssim", "sted", "jitter"].map(|name| &error[name]);
    assert_eq!(json!(values), json!([0.0, 1001.0, 0.0, null, 1.0, 0.0, 0.0]));
    assert_says(&folder.ok("compare a.pc2 a.pc2"), &["infinite"]);
}

#[test]
fn an_i3d_file_stands_on_either_side_and_agrees_with_compress() {
    let folder = two_clips();
    let made = &folder.json("compress a.pc2 --tolerance 0.01 --fps 12")["errors"][0];
    folder.ok("decompress a.i3d -o back.mdd");
    for line in ["compare a.pc2 a.i3d", "compare a.i3d a.pc2"] {
        let found = &folder.json(line)["errors"][0];
        assert!(["tolerance", "worst_error", "worst_frame"].iter().all(|name| found[name] == made[name]), "{found}");
    }
    assert_eq!(folder.json("compare back.mdd a.i3d --tolerance 0")["errors"][0]["worst_frame"], 1001.0);
    // The file's own tolerance is shown, but only one that is asked for is checked.
    assert_says(&folder.ok("compare b.pc2 a.i3d"), &["vertex 7 of frame 1013, tolerance 0.01"]);
}

#[test]
fn frames_pair_in_order_if_they_are_as_many_and_else_by_number() {
    let (folder, frames) = (two_clips(), frames(20));
    (1..).zip(&frames).for_each(|(number, frame)| folder.write(&format!("seq/f_{number}.obj"), obj(frame)));
    folder.write("zero.pc2", pc2(0.0, &frames));
    assert_says(&folder.ok("compare seq zero.pc2 --tolerance 0"), &["from 1 to 20", "from 0 to 19", "in order"]);
    folder.write("part.pc2", pc2(1006.0, &frames[5..9]));
    for line in ["compare a.pc2 part.pc2 --tolerance 0", "compare part.pc2 a.pc2 --tolerance 0"] {
        assert_says(&folder.ok(line), &[": 4 frames", "only the 4"]);
    }
    folder.fails(1, "compare zero.pc2 part.pc2", &["from 0 to 19", "from 1006 to 1009", "in common"]);
}

#[test]
fn what_is_undefined_is_said_to_be() {
    let folder = two_clips();
    let defined = |line: &str| {
        let error = &folder.json(line)["errors"][0];
        ["sted", "sted_spatial", "sted_temporal", "jitter", "ssim"].map(|name| error[name].is_number())
    };
    assert_eq!(defined("compare b.pc2 b.pc2"), [false, false, true, true, true]);
    assert_eq!(defined("compare a.obj a.obj"), [false, true, false, false, true]);
    assert_eq!(defined("compare b.pc2 b.pc2 --mesh a.obj"), [true; 5]);
    assert_eq!(defined("compare b.pc2 a.pc2"), [true; 5]);
    assert_says(&folder.ok("compare b.pc2 b.pc2"), &["undefined without faces", "--mesh"]);
    assert_says(&folder.ok("compare a.obj a.obj"), &["1 frame\n", "undefined without two frames"]);
}

#[test]
fn topology_may_change_if_it_does_in_both() {
    let folder = two_clips();
    for (index, side) in [3, 3, 5, 4].into_iter().enumerate() {
        folder.write(&format!("wave/f_{index}.obj"), obj(&frame(side, index)));
        folder.write(&format!("calm/f_{index}.obj"), obj(&frame(3, index)));
        folder.write(&format!("torn/f_{index}.obj"), obj(&frame(side, index)).replace("f 1 2 7\n", ""));
    }
    folder.ok("compress wave --tolerance 0.01");
    assert_eq!(folder.json("compare wave wave.i3d --tolerance 0.01")["frames"], 4);
    assert_says(&folder.ok("compare wave torn"), &["faces differ, first at frame 2"]);
    folder.fails(1, "compare wave calm", &["calm against wave", "frame 2", "25 vertices and the copy 9"]);
}

#[test]
fn bad_input_is_named() {
    let (folder, mut frames) = (two_clips(), frames(20));
    frames[3][9][1] = f32::NAN;
    folder.write("nan.pc2", pc2(1001.0, &frames));
    folder.write("fake.i3d", pc2(1001.0, &frames));
    folder.fails(1, "compare a.pc2 nan.pc2 --plot p.svg", &["frame 1004", "the copy: vertex 9 is NaN"]);
    folder.fails(1, "compare nan.pc2 a.pc2", &["frame 1004", "the source: vertex 9 is NaN"]);
    folder.fails(1, "compare a.pc2 fake.i3d", &["fake.i3d", "not an .i3d file"]);
    folder.fails(1, "compare a.pc2 none.pc2", &["none.pc2", "no such file"]);
    folder.fails(1, "compare a.obj a.obj --mesh a.obj", &["leave out --mesh"]);
    folder.fails(2, "compare a.pc2", &["<B>"]);
}

/// A lossless file of objects that each have positions and a `heat`, all moved by the object's offset.
fn objects(offsets: &[(&str, f32)]) -> Vec<u8> {
    let (mut scene, points) = (Scene::default(), Arc::new(Topology::points(SIDE * SIDE)));
    for (object, (name, _)) in offsets.iter().enumerate() {
        scene.objects.push(Object::new(name, None, Shape::Mesh));
        scene.add_property(object, POSITIONS, Kind::Vertex, 3);
        scene.add_property(object, "heat", Kind::Vertex, 1);
    }
    let at = |index: usize| {
        let values = offsets.iter().flat_map(|&(_, offset)| {
            let positions = frame(SIDE, index).into_iter().flat_map(|[x, y, z]| [x, y, z + offset]);
            [positions.collect(), (0..SIDE * SIDE).map(|v| v as f32 + 8.0 * offset).collect()]
        });
        let values = values.map(|values| Some(Value::Vertices(Vertices { topology: Arc::clone(&points), values })));
        Frame { time: index as f64, values: values.collect() }
    };
    let (tolerances, frames) = (vec![0.0; scene.properties.len()], (0..3).map(at).collect());
    common::encode(&Clip::new(scene, frames), &tolerances, Options::default()).unwrap().0
}

#[test]
fn objects_and_properties_pair_by_name() {
    let folder = Folder::new();
    folder.write("a.i3d", objects(&[("body", 0.0), ("cape", 0.0)]));
    folder.write("b.i3d", objects(&[("cape", 0.5), ("hat", 9.0), ("body", 0.25)]));
    folder.write("c.i3d", objects(&[("body", 0.0)]));
    folder.write("d.i3d", objects(&[("sock", 0.0)]));
    let report = folder.json("compare a.i3d b.i3d --tolerance 0.5");
    let worst: Vec<_> = report["errors"].as_array().unwrap().iter().map(|error| &error["worst_error"]).collect();
    assert_eq!(json!([worst, report["worst"]]), json!([[0.25, 2.0, 0.5, 4.0], 2]));
    let parts = ["worst of all: positions of \"cape\"", "only the copy has the positions of \"hat\"", "positions only"];
    assert_says(&folder.ok("compare a.i3d b.i3d"), &parts);
    folder.fails(1, "compare a.i3d b.i3d --tolerance 1 --tolerance bo*=0.1", &["positions of \"body\""]);
    folder.fails(1, "compare a.i3d b.i3d --tolerance heat=3", &["heat of \"cape\""]);
    assert_says(&folder.ok("compare a.i3d c.i3d --tolerance body=0"), &["only the source has"]);
    folder.fails(1, "compare a.i3d c.i3d --tolerance 1", &["the copy lacks the positions of \"cape\""]);
    folder.fails(1, "compare a.i3d d.i3d", &["no vertices in common", "\"body\"", "\"sock\""]);
}

/// The points of each path of a class.
fn paths(svg: &str, class: &str) -> Vec<Vec<[f64; 2]>> {
    let point = |text: &str| <[&str; 2]>::from(text.split_once(' ').unwrap()).map(|number| number.parse().unwrap());
    let found = svg.lines().filter(|line| line.starts_with(&format!("<path class=\"{class}\"")));
    found.map(|line| line.rsplit('"').nth(1).unwrap().split(['M', 'L']).skip(1).map(point).collect()).collect()
}

#[test]
fn the_plot_shows_the_errors_the_tolerance_and_the_cuts() {
    let folder = two_clips();
    folder.write("a&b.pc2", pc2(0.0, &frames(20)));
    folder.ok("compress b.pc2 --tolerance 0.001 --segment-frames 6");
    let cuts = &folder.json("info b.i3d")["objects"][0]["compressed"][0]["cuts"];
    folder.ok("compare a&b.pc2 b.i3d --plot plots/p.svg");
    let svg = String::from_utf8(folder.read("plots/p.svg")).unwrap();
    assert_says(&svg, &[">b.i3d against a&amp;b.pc2<", ">worst<", ">RMS<", ">tolerance<", ">cuts<"]);

    let (lines, level) = (paths(&svg, "line"), paths(&svg, "level")[0][0][1]);
    for line in &lines {
        let above: Vec<_> = (0..line.len()).filter(|&index| line[index][1] < level - 1.0).collect();
        assert_eq!((line.len(), above), (20, vec![12]));
    }
    // The file counts from 1001 and the source from 0, and the marks must still fall on the right frames.
    let wanted = cuts.as_array().unwrap().iter().map(|cut| lines[0][cut.as_f64().unwrap() as usize - 1001][0]);
    let marks: Vec<f64> = paths(&svg, "marks")[0].iter().step_by(2).map(|point| point[0]).collect();
    assert!(marks.len() >= 2 && wanted.eq(marks));
}

#[test]
fn the_plot_replaces_nothing_unasked() {
    let folder = two_clips();
    folder.write("p.svg", "mine");
    folder.fails(1, "compare a.pc2 b.pc2 --plot p.svg", &["--force"]);
    folder.fails(1, "compare a.pc2 a.obj --plot p.svg --force", &["in common"]);
    assert_eq!(folder.read("p.svg"), b"mine");
    for input in ["a.pc2", "a.obj", "b.pc2"] {
        folder.fails(1, &format!("compare a.pc2 b.pc2 --force --plot {input}"), &["is an input"]);
    }
    folder.fails(1, "compare a.pc2 b.pc2 --plot p.png", &[".svg"]);
    folder.ok("compare a.pc2 b.pc2 --plot p.svg --force");
    let svg = String::from_utf8(folder.read("p.svg")).unwrap();
    assert!(svg.starts_with("<svg") && !svg.contains("tolerance") && !svg.contains("cuts"));
}
