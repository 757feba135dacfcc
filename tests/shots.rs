//! Small shots that are awkward for defaults or for a change of format, written as USD text.

mod common;

use common::folder::Folder;
use i3d_gpu::io::{self, ReadOptions};
use i3d_gpu::scene::{Clip, Source, filled};
use serde_json::Value;

const FACE: &str = "int[] faceVertexCounts = [3]\nint[] faceVertexIndices = [0, 1, 2]";
const POINTS: &str = "[(0, 0, 0), (1, 0, 0), (0, 1, 0)]";

impl Folder {
    fn with_layer(prims: &str) -> Self {
        let folder = Self::new();
        folder.write("a.usda", format!("#usda 1.0\n{prims}\n"));
        folder
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    fn clip(&self, name: &str) -> Clip {
        Clip::read(&mut *io::open(&self.path(name), &ReadOptions::default()).unwrap().source).unwrap()
    }
}

fn prim(kind: &str, name: &str, lines: &str) -> String {
    format!("def {kind} \"{name}\" {{\n{lines}\n}}\n")
}

fn samples(attribute: &str, frames: impl IntoIterator<Item = i32>, at: impl Fn(i32) -> String) -> String {
    let lines: String = frames.into_iter().map(|frame| format!("{frame}: {},\n", at(frame))).collect();
    format!("{attribute}.timeSamples = {{\n{lines}}}\n")
}

/// A square of 10 x 10 points and of size 1.27, whose last may be far off.
fn cloud(frame: i32, last: f64) -> String {
    let point = |at: i32| {
        format!("({}, {}, {})", f64::from(at % 10) / 10.0, f64::from(at / 10) / 10.0, f64::from(frame) / 99.0)
    };
    format!("[{}, ({last}, 0.9, 0)]", (0..99).map(point).collect::<Vec<_>>().join(", "))
}

fn tolerances(report: &Value) -> Vec<f64> {
    report["errors"].as_array().unwrap().iter().map(|it| it["tolerance"].as_f64().unwrap()).collect()
}

#[test]
fn an_object_that_lives_for_a_few_frames_has_a_size_of_its_own() {
    let ground = prim("Mesh", "ground", &format!("{FACE}\npoint3f[] points = {}", POINTS.replace('1', "9000")));
    let life = |frame: i32| match frame {
        7 => "[(0, 0, 0)]".into(),
        9..12 => cloud(frame, 0.9),
        _ => "[]".into(),
    };
    let folder = Folder::with_layer(&(ground + &prim("Points", "sparks", &samples("point3f[] points", 1..101, life))));
    assert!((1.27e-4..1.3e-4).contains(&tolerances(&folder.json("compress a.usda"))[1]));
}

#[test]
fn one_parked_vertex_does_not_coarsen_the_default_for_the_rest() {
    let points = samples("point3f[] points", 1..9, |frame| cloud(frame, if frame == 8 { 1e6 } else { 0.9 }));
    let faces = "int[] faceVertexCounts = [4]\nint[] faceVertexIndices = [0, 1, 11, 10]\n";
    let folder = Folder::with_layer(&(prim("Points", "dust", &points) + &prim("Mesh", "cape", &(points + faces))));
    let found = tolerances(&folder.json("compress a.usda"));
    assert!(found.iter().all(|it| (1.27e-4..1.3e-4).contains(it)), "{found:?}");
    folder.ok("verify a.i3d a.usda");
}

#[test]
fn a_transform_that_blows_up_coarsens_neither_its_object_nor_a_single_point() {
    let scale =
        samples("double3 xformOp:scale", 1..9, |frame| format!("{:?}", [if frame == 8 { 1e7 } else { 1.0 }; 3]));
    let order = "uniform token[] xformOpOrder = [\"xformOp:scale\"]\n";
    let lines = scale.replace('[', "(").replace(']', ")") + order + &format!("point3f[] points = {}", cloud(0, 0.9));
    let spark =
        samples("point3f[] points", 1..9, |frame| format!("[(0.{frame}, 0, {})]", if frame == 3 { 1e5 } else { 0.0 }));
    let folder = Folder::with_layer(&(prim("Points", "dust", &lines) + &prim("Points", "spark", &spark)));
    let [dust, spark, slack] = tolerances(&folder.json("compress a.usda"))[..] else { panic!("three are lossy") };
    assert!([dust + slack, spark].iter().all(|it| (1.27e-4..1.3e-4).contains(it)), "{dust}, {slack} and {spark}");
    folder.ok("verify a.i3d a.usda");
}

#[test]
fn attributes_with_nan_or_whole_numbers_are_kept_exactly() {
    let field = |name: &str, at: fn(i32) -> String| {
        let declared = format!("float[] primvars:{name}");
        format!("{declared} (interpolation = \"vertex\")\n{}", samples(&declared, 1..41, at))
    };
    let lines = [
        samples("point3f[] points", 1..41, |frame| format!("[(0, 0, 0), (1, {frame}, 0)]")),
        field("id", |frame| format!("[{frame}, 90001]")),
        field("gap", |frame| format!("[{frame}.5, nan]")),
        field("late", |frame| if frame == 2 { "[0.5, nan]".into() } else { format!("[{frame}.5, 1]") }),
    ];
    let folder = Folder::with_layer(&prim("Points", "dust", &lines.concat()));
    folder.ok("compress a.usda --tolerance 0");
    folder.ok("decompress a.i3d -o b.abc");
    folder.fails(1, "compress b.abc", &["frame 2", "late", "vertex 1 is NaN", "tolerance of 0"]);
    assert_eq!(tolerances(&folder.json("compress b.abc --tolerance late=0")).len(), 1);
    folder.ok("verify b.i3d b.abc");
    folder.fails(1, "compress b.abc -f --tolerance gaps=1", &["\"gap\""]);
}

/// A triangle that turns once between two keys.
fn turntable() -> Folder {
    let turn = samples("float xformOp:rotateZ", [1, 49], |frame| ((frame - 1) * 360 / 48).to_string());
    let lines =
        format!("{FACE}\npoint3f[] points = {POINTS}\n{turn}uniform token[] xformOpOrder = [\"xformOp:rotateZ\"]");
    let folder = Folder::with_layer(&prim("Mesh", "m", &lines));
    folder.ok("compress a.usda --tolerance 0");
    folder
}

/// Where the x axis points in a frame.
fn heading(mut clip: Clip, time: f64) -> [f64; 3] {
    let (scene, index) = (clip.scene().clone(), clip.times().iter().position(|&it| it == time).unwrap());
    let frame = filled(&mut clip, index, &vec![true; scene.properties.len()]).unwrap();
    let (places, positions) = (scene.places().unwrap(), scene.positions());
    let place = places.iter().position(|place| positions[place.object].is_some()).unwrap();
    let point = frame.floats(positions[places[place].object].unwrap()).unwrap().as_chunks::<3>().0[1];
    scene.world(&places, &frame)[place].point(point.map(f64::from)).map(|x| (x * 1e4).round() / 1e4)
}

#[test]
fn sparse_keys_play_the_same_in_other_formats() {
    let folder = turntable();
    for output in ["b.abc", "b.pc2", "b.mdd", "b/"] {
        assert!(folder.ok(&format!("decompress a.i3d -o {output}")).contains("interpolated"));
        assert_eq!(heading(folder.clip(output), 13.0), [0.0, 1.0, 0.0], "{output}");
    }
    assert_eq!(folder.json("decompress a.i3d -o b.usda")["frames"], 2);

    let pause = samples("point3f[] points", [1, 2, 3, 9, 10], |frame| POINTS.replace("(1,", &format!("({frame},")));
    let folder = Folder::with_layer(&prim("Mesh", "m", &format!("{FACE}\n{pause}")));
    folder.ok("compress a.usda --tolerance 0");
    assert_eq!(
        ["b.pc2", "b.abc"].map(|it| folder.json(&format!("decompress a.i3d -o {it}"))["frames"].clone()),
        [10, 5]
    );
    assert_eq!(heading(folder.clip("b.pc2"), 6.0), [6.0, 0.0, 0.0]);
}

#[test]
fn a_range_may_end_between_keys() {
    let folder = turntable();
    folder.ok("compress a.usda --frames 13-25 -o part.i3d");
    folder.ok("verify part.i3d a.usda --frames 13-25");
    for line in ["decompress part.i3d -o b.usda", "decompress a.i3d --frames 13-25 -o b.usda -f"] {
        folder.ok(line);
        assert_eq!([13.0, 25.0].map(|time| heading(folder.clip("b.usda"), time)), [[0.0, 1.0, 0.0], [-1.0, 0.0, 0.0]]);
    }
}

#[test]
fn faces_may_change_while_the_points_do_not() {
    let faces = samples("int[] faceVertexCounts", 1..5, |count| format!("{:?}", vec![3; count as usize]))
        + &samples("int[] faceVertexIndices", 1..5, |count| format!("{:?}", [0, 1, 2].repeat(count as usize)));
    let moving = samples("point3f[] points", [1, 3], |frame| POINTS.replace("(1,", &format!("({frame},")));
    for (points, second, keys) in [(format!("point3f[] points = {POINTS}\n"), 1.0, 0), (moving, 2.0, 2)] {
        let folder = Folder::with_layer(&prim("Mesh", "m", &(points + &faces)));
        folder.ok("compress a.usda --tolerance 0");
        folder.ok("decompress a.i3d -o b/");
        assert!((1..5).all(|frame| folder.text(&format!("b/a_000{frame}.obj")).matches("\nf ").count() == frame));
        assert_eq!(heading(folder.clip("b"), 2.0), [second, 0.0, 0.0]);
        folder.ok("decompress a.i3d -o b.usda");
        assert_eq!(folder.text("b.usda").matches(": [(0, 0, 0)").count(), keys, "{}", folder.text("b.usda"));
        folder.ok("verify a.i3d b.usda");
    }
}

/// Two instances of a painted mesh that has a face set.
fn painted() -> Folder {
    let lines = [
        format!("{FACE}\npoint3f[] points = {POINTS}"),
        "color4f[] primvars:paint = [(1, 0, 0, 1), (0, 1, 0, 1), (0, 0, 1, 0)] (interpolation = \"vertex\")".into(),
        "texCoord2f[] primvars:st = [(0, 0), (1, 0), (0, 1)] (interpolation = \"faceVarying\")".into(),
        "texCoord2f[] primvars:light = [(2, 2), (3, 2), (2, 3)] (interpolation = \"faceVarying\")".into(),
        prim("GeomSubset", "top", "int[] indices = [0]"),
    ];
    let class = prim("Xform", "kit", &prim("Mesh", "m", &lines.join("\n"))).replacen("def", "class", 1);
    let shift = "double3 xformOp:translate = (5, 0, 0)\nuniform token[] xformOpOrder = [\"xformOp:translate\"]";
    let instance = |name: &str, lines: &str| format!("def Xform \"{name}\" (references = </kit>) {{\n{lines}\n}}\n");
    let folder = Folder::with_layer(&(class + &instance("one", "") + &instance("two", shift)));
    folder.ok("compress a.usda --tolerance 0");
    folder
}

#[test]
fn colours_uv_sets_and_instances_are_still_those_in_the_other_format_and_back() {
    let folder = painted();
    folder.ok("decompress a.i3d -o b.abc");
    folder.ok("compare a.usda b.abc --tolerance 0");
    assert!(folder.clip("b.abc").scene().properties.iter().any(|it| it.name == "light" && it.indices.is_some()));
    folder.ok("compress b.abc --tolerance 0");
    folder.ok("decompress b.i3d -o c.usda");
    let text = folder.text("c.usda");
    assert!(
        ["color4f[] primvars:paint", "texCoord2f[] primvars:light", "references"].iter().all(|it| text.contains(it)),
        "{text}"
    );
    assert!(!text.contains("instanceable"), "a mesh that is an instance itself is not drawn: {text}");
}

#[test]
fn an_object_within_an_instance_is_chosen_with_it() {
    let folder = painted();
    for (pattern, vertices) in [("two/m", 3), ("m", 6), ("kit", 6)] {
        folder.ok(&format!("decompress a.i3d --object {pattern} -o b.obj -f"));
        assert_eq!(folder.text("b.obj").matches("v ").count(), vertices, "{pattern}");
    }
    assert_eq!(folder.json("bench a.usda --adapter cpu")["vertices"], 3);
}

#[test]
fn a_stack_of_operations_is_rounded_within_its_tolerance() {
    let shake = |frame: i32, scale: f64| {
        format!("{:?}", [1.0, 2.0, 3.0].map(|it| scale * (it * f64::from(frame * frame)).sin()))
    };
    let tuple = move |frame: i32, scale: f64| shake(frame, scale).replace('[', "(").replace(']', ")");
    let lines = [
        format!("{FACE}\npoint3f[] points = {POINTS}\n"),
        samples("double3 xformOp:translate", 1..200, |frame| tuple(frame, 0.1)),
        samples("float3 xformOp:rotateXYZ", 1..200, |frame| tuple(frame, 9.0)),
        "uniform token[] xformOpOrder = [\"xformOp:translate\", \"xformOp:rotateXYZ\"]".into(),
    ];
    let folder = Folder::with_layer(&prim("Mesh", "m", &lines.concat()));
    let bytes = |options: &str| {
        folder.json(&format!("compress a.usda -f --tolerance 0.002{options}"))["bytes"].as_u64().unwrap()
    };
    let exact = bytes(" --tolerance transforms=0");
    assert!(exact > 3 * bytes("") && exact > 3 * bytes(" --tolerance transforms=5"));
    folder.ok("decompress a.i3d -o b.usdc");
    let worst = folder.json("compare a.usda b.usdc --tolerance 0.002")["errors"][0]["worst_error"].as_f64().unwrap();
    assert!(worst > 0.0005 && folder.ok("verify a.i3d a.usda").contains("transforms"));
}
