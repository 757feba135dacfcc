//! Every report names the other files that a clip refers to.

use super::*;

/// Each way to describe or convert `a.i3d`, which came from `source`.
fn reports(folder: &Folder, source: &str) -> Vec<String> {
    let outputs = ["b.usda", "b.abc", "b.npy", "b#.obj", "b#.ply"].map(|name| format!("decompress a.i3d -o {name}"));
    let others = ["info a.i3d", "verify a.i3d", &format!("verify a.i3d {source}"), "compare a.i3d b.npy"];
    let compressed = folder.compress(source, 0.0);
    let lines = outputs.iter().map(String::as_str).chain(others);
    lines.map(|line| folder.ok(line)).chain([compressed]).collect()
}

#[test]
fn layers_and_textures_are_named_once_in_every_report() {
    let text = format!(
        r#"#usda 1.0
        (subLayers = [@under.usda@])
        def Mesh "ground" {{
            {TRIANGLE}
            asset paint = @mud.png@
        }}
        def "hero" (
            prepend references = @hero.usd@</hero>
            delete references = @fired.usd@
            payload = @cape.abc@
            clips = {{ dictionary default = {{ asset[] assetPaths = [@clip.1.usdc@] }} }}
        ) {{}}"#
    );
    let folder = Folder::with("a.usda", text);
    for report in reports(&folder, "a.usda") {
        for name in ["under.usda", "hero.usd", "cape.abc", "clip.1.usdc", "mud.png"] {
            assert_eq!(report.matches(name).count(), 1, "{name} in {report}");
        }
        assert!(!report.contains("fired.usd"), "{report}");
    }
    let info = folder.json("info a.i3d");
    assert_eq!(info["missing_layers"], serde_json::json!(["cape.abc", "clip.1.usdc", "hero.usd", "under.usda"]));
    assert_eq!(info["missing_assets"], serde_json::json!(["mud.png"]));
}

#[test]
fn a_texture_that_changes_is_named() {
    let folder = Folder::with_mesh(&format!("{TRIANGLE}\nasset paint.timeSamples = {{ 1: @wet.png@, 2: @dry.png@ }}"));
    folder.compress("a.usda", 0.0);
    assert_eq!(folder.json("info a.i3d")["missing_assets"], serde_json::json!(["dry.png", "wet.png"]));
}

#[test]
fn a_layer_in_a_package_is_named_and_is_not_missing() {
    let root = format!("#usda 1.0\ndef Mesh \"m\" {{\n{TRIANGLE}\n}}\ndef \"hero\" (references = @./hero.usda@) {{}}");
    let folder = Folder::with("a.usdz", package(&[("a.usda", root.as_bytes()), ("hero.usda", b"#usda 1.0")]));
    for report in reports(&folder, "a.usdz") {
        assert!(report.contains("only a .usdz shows what they add: ./hero.usda"), "{report}");
    }
    assert_eq!(folder.json("info a.i3d")["missing_layers"], serde_json::json!([]));
}

#[test]
fn the_textures_of_each_frame_of_a_sequence_are_named() {
    let folder = Folder::new();
    for frame in 1..=2 {
        folder.write(&format!("f{frame}.obj"), format!("mtllib f{frame}.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"));
        let columns = "property float x\nproperty float y\nproperty float z";
        let header = format!("ply\nformat ascii 1.0\ncomment TextureFile t{frame}.png\nelement vertex 1\n{columns}");
        folder.write(&format!("p{frame}.ply"), format!("{header}\nend_header\n0 0 {frame}\n"));
    }
    folder.write("f1.mtl", "newmtl skin\nmap_Kd skin.png\n");
    for (source, names) in [("f#.obj", ["f2.mtl", "skin.png"]), ("p#.ply", ["t1.png", "t2.png"])] {
        folder.compress(source, 0.0);
        assert_eq!(folder.json("info a.i3d")["missing_assets"], serde_json::json!(names));
        let report = folder.ok("decompress a.i3d -o b.abc --force");
        assert!(names.iter().all(|name| report.contains(name)), "{report}");
    }
}
