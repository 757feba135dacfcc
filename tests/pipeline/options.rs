//! `compress --size`, `--object` and `--drop`, and the advice of `info` that leads to them.

use std::fmt::Write;

use serde_json::Value;

use crate::common::folder::Folder;

/// Flaps with normals, UVs and velocities. Each has a transform of its own above it.
fn flaps(count: usize, side: usize) -> String {
    let list = |items: Vec<String>| format!("[{}]", items.join(", "));
    let vertices = || (0..side * side).map(|vertex| [vertex % side, vertex / side].map(|it| it as f64 / side as f64));
    let quads = (0..side * (side - 1)).filter(|first| first % side + 1 < side);
    let corners = Vec::from_iter(quads.flat_map(|it| [it, it + 1, it + side + 1, it + side]).map(|it| it.to_string()));
    let mut text = String::from("#usda 1.0\n");
    for flap in 0..count {
        let samples = |at: &dyn Fn(f64, f64, f64) -> [f64; 3]| {
            let in_frame = |frame: usize| {
                let time = 0.3 * frame as f64 + 1.7 * flap as f64;
                let tuples = vertices().map(|[x, y]| at(x, y, time).map(|it| it as f32));
                format!("{frame}: {}", list(tuples.map(|[x, y, z]| format!("({x}, {y}, {z})")).collect()))
            };
            Vec::from_iter((0..12).map(in_frame)).join(", ")
        };
        let uvs = vertices().map(|[x, y]| format!("({}, {})", (x + 0.3 * (9.0 * y).sin()) as f32, (y + x * x) as f32));
        writeln!(
            text,
            "def Xform \"flap{flap}\" {{ def Mesh \"shape\" {{
                uniform token subdivisionScheme = \"none\"
                int[] faceVertexCounts = {}
                int[] faceVertexIndices = {corners}
                point3f[] points.timeSamples = {{ {} }}
                normal3f[] normals.timeSamples = {{ {} }}
                vector3f[] velocities.timeSamples = {{ {} }}
                texCoord2f[] primvars:st = {} (interpolation = \"faceVarying\")
                int[] primvars:st:indices = {corners}
            }} }}",
            list(vec!["4".into(); corners.len() / 4]),
            samples(&|x, y, time| [x, y, 0.1 * (9.0 * x * y + time).sin() * (5.0 * x - time).cos()]),
            samples(&|x, y, time| [0.4 * (31.0 * x + time).sin(), 0.4 * (23.0 * y * x - time).cos(), 1.0]),
            samples(&|x, y, time| [(40.0 * x * y + time).sin(), (17.0 * y - time * x).cos(), x]),
            list(uvs.collect()),
            corners = list(corners.clone()),
        )
        .unwrap();
    }
    text
}

fn folder_of_flaps(count: usize, side: usize) -> Folder {
    let folder = Folder::new();
    folder.write("a.usda", flaps(count, side));
    folder
}

/// The names of all properties that have samples, with each object's path.
fn contents(folder: &Folder, file: &str) -> Vec<(String, String)> {
    let info = folder.json(&format!("info {file}"));
    let of_object = |object: &Value| {
        let lossy = object["compressed"].as_array().unwrap().iter().map(|it| &it["name"]);
        let names = lossy.chain(object["exact"].as_array().unwrap()).map(|name| name.as_str().unwrap().to_owned());
        Vec::from_iter(names.map(|name| (object["path"].as_str().unwrap().to_owned(), name)))
    };
    info["objects"].as_array().unwrap().iter().flat_map(of_object).collect()
}

#[test]
fn a_size_gets_the_finest_tolerance_that_fits() {
    let folder = Folder::of_assets(&["cloth.pc2", "cloth.obj"]);
    let mut coarsest = f64::INFINITY;
    for (size, effort) in [(6_000, "default"), (20_000, "fast"), (45_000, "default"), (130_000, "default")] {
        let report = folder.json(&format!("compress cloth.pc2 --size {size} --effort {effort} --force"));
        let file = folder.read("cloth.i3d");
        assert!((size * 9 / 10..=size).contains(&file.len()), "{} for {size}", file.len());
        folder.ok("verify cloth.i3d cloth.pc2");

        let percent = report["fitted_percent"].as_f64().unwrap();
        assert!(percent < coarsest);
        coarsest = percent;
        let again = folder.json(&format!("compress cloth.pc2 -o b.i3d --tolerance {percent}% --effort {effort} -f"));
        assert_eq!(again["errors"], report["errors"]);
    }
    assert_eq!(folder.json("compress cloth.pc2 --size 130000 --update")["status"], "skipped");
}

#[test]
fn a_size_is_lossless_if_that_fits_and_is_refused_if_nothing_does() {
    let folder = folder_of_flaps(2, 12);
    let report = folder.json("compress a.usda --size 1GB");
    assert_eq!(report["fitted_percent"], 0.0);
    assert!(report["errors"].as_array().unwrap().iter().all(|error| error["worst_error"] == 0.0));
    folder.fails(1, "compress a.usda -o b.i3d --size 500", &["a.usda", "does not fit 500 bytes", "the least is"]);
    folder.fails(1, "compress a.usda -o b.i3d --size 1MB --tolerance 1%", &["size", "tolerance"]);

    let report = folder.json("compress a.usda -o b.i3d --size 1GB --tolerance flap1=0.01");
    let named = report["errors"].as_array().unwrap().iter().find(|it| it["tolerance"] != 0.0).unwrap();
    assert_eq!([&named["object"], &named["tolerance"]], [&Value::from("flap1/shape"), &Value::from(0.01)]);
}

#[test]
fn what_is_left_out_is_gone_from_each_format_and_verify_knows() {
    let folder = folder_of_flaps(3, 6);
    folder.ok("compress a.usda -o whole.i3d");
    folder.ok("decompress whole.i3d -o a.abc");
    for sequence in ["objs/", "plys/####.ply"] {
        folder.ok(&format!("decompress whole.i3d --object flap0 -o {sequence}"));
    }
    let sources = [("a.usda", "b.usda"), ("a.abc", "b.abc"), ("objs", "b_objs/"), ("plys", "b_plys/")];
    for (source, output) in sources {
        let objects = if output.ends_with('/') { "" } else { " --object flap1" };
        folder.ok(&format!("compress {source} -o a.i3d -f"));
        assert!(contents(&folder, "a.i3d").iter().any(|(_, name)| name == "normals"), "{source}");
        folder.ok(&format!("compress {source} -o a.i3d -f --drop normals --drop uvs{objects}"));
        let notes = folder.json(&format!("verify a.i3d {source}"))["notes"].to_string();
        assert!(notes.contains("leaves out") && notes.contains("normals"), "{notes}");
        assert_eq!(notes.contains("flap1"), !objects.is_empty(), "{notes}");

        // What comes back is a sound file of its format, with the rest.
        folder.ok(&format!("decompress a.i3d -o {output}"));
        folder.ok(&format!("compress {output} -o b.i3d -f"));
        let left = contents(&folder, "b.i3d");
        let is_gone = |name: &str| ["normal", "uv", "st:", "st."].iter().any(|gone| name.starts_with(gone));
        assert!(left.iter().all(|(path, name)| !is_gone(name) && !path.contains("flap2")), "{source}: {left:?}");
        assert!(left.iter().any(|(_, name)| name == "positions"), "{source}: {left:?}");
        assert!(objects.is_empty() || left.iter().any(|(_, name)| name == "velocities"), "{source}: {left:?}");
    }
    assert!(!String::from_utf8(folder.read("b.usda")).unwrap().contains("primvars:st"));
}

#[test]
fn verify_still_measures_what_is_kept_and_an_update_loses_nothing() {
    let folder = folder_of_flaps(3, 6);
    folder.ok("compress a.usda --object flap1 --drop veloc*");
    assert_eq!(folder.json("compress a.usda --object flap1 --drop veloc* --update")["status"], "skipped");
    folder.write("b.usda", flaps(3, 6).replace("(0.5, 0.5, ", "(0.5, 0.6, "));
    folder.fails(1, "verify a.i3d b.usda", &["flap1/shape", "beyond the tolerance"]);
    folder.fails(1, "compress a.usda --object flap0 --update", &["flap1", "lacks"]);
    folder.fails(1, "compress a.usda -o c.i3d --object flop", &["flop", "flap0/shape"]);
    for name in ["positions", "normal"] {
        folder.fails(1, &format!("compress a.usda -o c.i3d --drop {name}"), &[name, "\"velocities\""]);
    }
    folder.ok("compress a.usda -o c.i3d --drop colours");
}

#[test]
fn the_overview_of_many_objects_is_short_and_accounts_for_every_byte() {
    let folder = folder_of_flaps(500, 2);
    folder.ok("compress a.usda");
    let overview = folder.ok("info a.i3d");
    assert!(overview.lines().count() < 50 && overview.lines().all(|line| line.chars().count() < 150), "{overview}");
    assert!(overview.contains("flap*/shape") && overview.contains("500 objects"), "{overview}");
    assert!(folder.ok("info a.i3d --all").contains("object \"flap499/shape\""));

    let info = folder.json("info a.i3d");
    let bytes = |list: &Value| list.as_array().unwrap().iter().map(|it| it["bytes"].as_u64().unwrap()).sum::<u64>();
    assert_eq!(info["bytes"], bytes(&info["shares"]));
    let framing = info["parts"].as_array().unwrap().iter().find(|it| it["name"] == "index and framing").unwrap();
    assert_eq!(info["bytes"], bytes(&info["objects"]) + framing["bytes"].as_u64().unwrap());
}

#[test]
fn each_option_that_info_names_shrinks_its_share() {
    let folder = folder_of_flaps(1, 24);
    folder.ok("compress a.usda");
    let shares = |file: &str| folder.json(&format!("info {file}"))["shares"].as_array().unwrap().clone();
    let mut advised = Vec::new();
    for share in shares("a.i3d") {
        for option in share["options"].as_array().unwrap() {
            folder.ok(&format!("compress a.usda -o b.i3d -f {}", option.as_str().unwrap()));
            let after = shares("b.i3d").into_iter().find(|it| it["name"] == share["name"]);
            let after = after.map_or(0, |it| it["bytes"].as_u64().unwrap());
            assert!(10 * after < 9 * share["bytes"].as_u64().unwrap(), "{option}: {after} after {share}");
            advised.push(share["name"].as_str().unwrap().to_owned());
        }
    }
    advised.sort();
    advised.dedup();
    assert_eq!(advised, ["UVs", "moving vertices", "normals", "velocities"]);
}
