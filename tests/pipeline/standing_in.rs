//! `verify FILE SOURCE` passes only a file that can stand in for the source.

use crate::archives::layer;
use crate::common::caches::{obj, pc2};
use crate::common::folder::Folder;

/// Compresses the `files` as `input`. Each change of a text to another, in the first file that has it, must then fail.
fn assert_all_seen(input: &str, files: &[(&str, &str)], changes: &[(&str, &str)]) {
    let folder = Folder::new();
    files.iter().for_each(|(name, text)| folder.write(name, text));
    folder.ok(&format!("compress {input} -o a.i3d"));
    let line = format!("verify a.i3d {input}");
    folder.ok(&line);
    let mut missed = Vec::new();
    for (old, new) in changes {
        let (name, text) = files.iter().find(|(_, text)| text.contains(old)).expect(old);
        folder.write(name, text.replacen(old, new, 1));
        let run = folder.run(&line);
        // The message must be about the file, and not about a source that can no longer be read.
        if run.status.code() != Some(1) || !run.stderr.starts_with(b"error: a.i3d") {
            missed.push(format!("{old} to {new}: {}", String::from_utf8_lossy(&run.stderr)));
        }
        folder.write(name, text);
    }
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn any_change_to_a_layer_is_seen() {
    let more = r#"uniform token subdivisionScheme = "none"
        uniform token orientation = "rightHanded"
        token visibility = "invisible"
        string note = "take 3"
        float mass.timeSamples = {1: 2.5, 2: 3.5}
        normal3f[] normals = [(0,0,1), (0,0,1), (0,0,1)] (interpolation = "vertex")
        float[] primvars:heat = [4, 5, 6] (interpolation = "faceVarying")
        double3 xformOp:translate.timeSamples = {1: (7,0,0), 2: (8,0,0)}
        uniform token[] xformOpOrder = ["xformOp:translate"]
        rel material:binding = </red>"#;
    let changes = [
        ("#usda 1.0\n", "#usda 1.0\n(upAxis = \"Z\")\n"),
        ("#usda 1.0\n", "#usda 1.0\n(timeCodesPerSecond = 30)\n"),
        ("#usda 1.0\n", "#usda 1.0\ndef Camera \"eye\" {}\n"),
        ("\"cape\"", "\"cloak\""),
        ("\"cape\"", "\"cape\" (kind = \"component\")"),
        ("[0, 1, 2]", "[0, 2, 1]"),
        ("(0,1,2)", "(0,1,2.01)"),
        ("(0,1,2)", "(0,1,nan)"),
        ("2: [", "1.5: [(0,0,0), (1,0,0), (0,1,1.5)], 2: ["),
        ("2: [", "1.0001: [(0,0,0), (1,0,0), (0,1,9)], 2: ["),
        ("\"none\"", "\"loop\""),
        ("rightHanded", "leftHanded"),
        ("invisible", "inherited"),
        ("token visibility = \"invisible\"", ""),
        ("take 3", "take 4"),
        ("string note", "int count = 1\nstring note"),
        ("3.5", "3.6"),
        ("[(0,0,1)", "[(0,1,1)"),
        ("[4, 5", "[4.5, 5"),
        ("faceVarying", "varying"),
        ("float[] primvars:heat", "half[] primvars:heat"),
        ("(8,0,0)", "(8,0.001,0)"),
        ("[\"xformOp:translate\"]", "[\"!invert!xformOp:translate\"]"),
        ("</red>", "</blue>"),
    ];
    for names in [&["cape"][..], &["cape", "hat"]] {
        assert_all_seen("a.usda", &[("a.usda", &layer(names, &[1, 2], more))], &changes);
    }
}

#[test]
fn any_change_to_an_alembic_file_is_seen() {
    let folder = Folder::new();
    let export = |text: &str| {
        folder.write("b.usda", text);
        folder.ok("compress b.usda --tolerance 0 -f");
        folder.ok("decompress b.i3d -f -o a.abc");
    };
    let more = r#"token visibility = "invisible"
        float[] primvars:heat = [4, 5, 6] (interpolation = "vertex")
        double3 xformOp:translate.timeSamples = {1: (7,0,0), 2: (8,0,0)}
        uniform token[] xformOpOrder = ["xformOp:translate"]"#;
    let text = layer(&["cape"], &[1, 2], more);
    export(&text);
    folder.ok("compress a.abc");
    folder.ok("verify a.i3d a.abc");
    let changes = [
        ("cape", "cloak"),
        ("(0,1,2)", "(0,1,2.01)"),
        ("[0, 1, 2]", "[0, 2, 1]"),
        ("invisible", "inherited"),
        ("[4, 5", "[4.5, 5"),
        ("heat", "cold"),
        ("(8,0,0)", "(8,0.001,0)"),
        ("2: (8", "1.5: (9,0,0), 2: (8"),
    ];
    for (old, new) in changes {
        export(&text.replace(old, new));
        folder.fails(1, "verify a.i3d a.abc", &["a.i3d: "]);
    }
}

#[test]
fn any_change_to_a_sequence_is_seen() {
    let frame = "mtllib a.mtl\nv 0 0 0 1 0 0\nv 1 0 0 0 1 0\nv 0 1 0 0 0 1\nvt 0.5 0.5\nvt 1 1\nvn 0 0 1\n\
                 usemtl red\nf 1/1/1 2/1/1 3/1/1\n";
    let changes = [
        ("v 1 0 0", "v 1.01 0 0"),
        ("v 0 0 0 1 0 0", "v 0 0 0 0.9 0 0"),
        ("vt 0.5", "v 5 5 5 1 1 1\nvt 0.5"),
        ("vt 0.5", "vt 0.6"),
        ("vn 0 0 1", "vn 0 1 1"),
        ("3/1/1", "3/2/1"),
        ("2/1/1 3/1/1", "3/1/1 2/1/1"),
        ("usemtl red", "usemtl blue"),
        ("usemtl red", "l 1 2\nusemtl red"),
        ("Kd 1", "Kd 0"),
    ];
    assert_all_seen("s", &[("s/f_2.obj", frame), ("s/f_1.obj", frame), ("s/a.mtl", "Kd 1 0 0")], &changes);

    let frame = "ply\nformat ascii 1.0\ncomment scan 1\nelement vertex 2\nproperty float x\nproperty float y\n\
                 property float z\nproperty int id\nproperty float heat\nelement edge 1\nproperty int a\n\
                 end_header\n0 0 0 7 0.25\n1 1 1 8 0.75\n42\n";
    let changes =
        [("scan 1", "scan 2"), (" 7 ", " 9 "), ("0.75", "0.76"), ("42", "43"), ("heat", "cold"), ("1 1 1", "1 1 2")];
    assert_all_seen("s", &[("s/f_2.ply", frame), ("s/f_1.ply", frame)], &changes);
}

#[test]
fn missing_frames_fail_unless_a_range_leaves_them_out() {
    let folder = Folder::new();
    folder.write("a.pc2", pc2(1.0, 1.0, 6));
    folder.ok("compress a.pc2 --frames 2-4 -o part.i3d");
    folder.fails(1, "verify part.i3d a.pc2", &["3 of the source's 6", "lacks 1, 5-6", "--frames"]);
    folder.fails(1, "verify part.i3d a.pc2 --frames 2-5", &["lacks 5"]);
    assert_eq!(folder.json("verify part.i3d a.pc2 --frames 2-4")["frames"], 3);
    assert_eq!(folder.json("verify part.i3d --frames 3")["frames"], 1);

    folder.ok("compress a.pc2");
    folder.write("a.pc2", pc2(1.0, 0.5, 11));
    folder.fails(1, "verify a.i3d a.pc2", &["lacks 1.5, 2.5"]);
    folder.write("a.pc2", pc2(1.0, 1.0, 4));
    folder.fails(1, "verify a.i3d a.pc2", &["frame 5", "no such frame"]);
    folder.ok("verify a.i3d a.pc2 --frames 1-4");
    folder.write("a.obj", obj(0));
    folder.fails(1, "verify a.i3d a.pc2 --frames 1-4", &["faces"]);

    folder.write("b.usda", layer(&["cape"], &[1, 9], ""));
    folder.ok("compress b.usda --frames 3-5");
    folder.ok("verify b.i3d b.usda --frames 3-5");
    folder.fails(1, "verify b.i3d b.usda --frames 3-7", &["does not reach"]);
}

#[test]
fn a_layer_in_format_1_is_held_to_its_own_prims() {
    let folder = Folder::new();
    folder.write("a.i3d", std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/compat/usd.i3d")).unwrap());
    folder.ok("decompress a.i3d -o a.usda");
    folder.ok("verify a.i3d a.usda");
    let text = String::from_utf8(folder.read("a.usda")).unwrap();
    for changed in
        [text.replacen("\"Flag\"", "\"Sail\"", 1), text.replacen("[0, ", "[1, ", 1), text + "def \"more\" {}"]
    {
        folder.write("a.usda", changed);
        folder.fails(1, "verify a.i3d a.usda", &["a.i3d: ", "not the source's"]);
    }
}

#[test]
fn a_file_without_a_bound_fails() {
    let folder = Folder::new();
    folder.write("a.pc2", pc2(1.0, 1.0, 6));
    folder.ok("compress a.pc2 --preset paper");
    folder.ok("verify a.i3d");
    folder.fails(1, "verify a.i3d a.pc2", &["no bound"]);
}

#[test]
fn a_folder_fails_if_the_clip_needs_more_of_it() {
    let folder = Folder::new();
    folder.write("s/f_1.obj", obj(0) + "mtllib a.mtl\nmtllib looks/b.mtl\n");
    folder.write("s/a.mtl", "map_Kd skin.png");
    folder.write("s/notes.txt", "take 3");
    folder.ok("compress s");
    assert!(folder.ok("verify s.i3d s").contains("notes.txt"));
    for name in ["skin.png", "looks/b.mtl"] {
        folder.write(&format!("s/{name}"), "");
        folder.fails(1, "verify s.i3d s", &[name, "not stored"]);
    }
    folder.ok("verify s.i3d s/f_#.obj");
}
