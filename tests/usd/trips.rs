//! What comes back to USD.

use super::*;

#[test]
fn awkward_values_come_back_through_every_form() {
    let folder = Folder::with("a.usda", SHOT);
    let wanted = folder.printed("a.usda");
    assert_lines(
        &wanted,
        &[
            r#"string "creator" = "a \"quoted\" name\\path\011tab\001""#,
            r#"string[] "words" = ["one", "it's", "größe 日本"]"#,
            "@@@odd@name.png@@@",
            r#"studioSetting = [1, "two"]"#,
            r#"doc = "Two\nlines""#,
            "1001.0: inf, 1002.0: -inf, 1003.0: nan, 1004.0: -0,",
            "[0.1, 1e300, 5e-324, 123456789.12345679]",
            "[0, 4294967295, 7, 8]",
            "1.0: 18446744073709551615,",
            "1001.0: [0.1, 0.2, 0.3, 0.4], 1002.0: None,",
            r#"delete apiSchemas = ["MotionAPI"] prepend apiSchemas = ["GeomModelAPI"]"#,
            "uniform token mode.connect = </World/Values.blocked>",
            "rel material:binding = </World/Paint>",
            "delete rel friends = </World/Paint> prepend rel friends = [</World/Flag>, </World/Flag.points>]",
            r#"variantSet "tint" = { "red" { custom color3f tint = (1, 0, 0) } }"#,
            r#"customData = { string "why" = "test" }"#,
        ],
    );
    folder.compress("a.usda", 0.0);
    for (name, start) in [("b.usda", "#usda"), ("b.usdc", "PXR-USDC"), ("b.USD", "PXR-USDC"), ("b.usdz", "PK")] {
        folder.ok(&format!("decompress a.i3d -o {name}"));
        assert!(folder.read(name).starts_with(start.as_bytes()));
        assert_eq!(folder.printed(name), wanted, "{name}");
    }
    // USD clears the rest of its header whenever it saves the file.
    assert_eq!(folder.read("b.usdc")[24..88], [0; 64]);
}

#[test]
fn empty_extents_and_blocked_points_gain_nothing() {
    let [low, high] = [0, 5].map(|z| format!("[(0, 0, 0), (1, 1, {z})]"));
    let blocked = format!("point3f[] points.timeSamples = {{ 1.0: {low}, 2.0: None, 3.0: {high}, }}");
    let boxes = format!("float3[] extent.timeSamples = {{ 1.0: [], 2.0: [(0, 0, 0), (0, 0, 0)], 3.0: {high}, }}");
    let faces = "int[] faceVertexIndices.timeSamples = { 0.0: [0], 2.0: [1], }";
    let still = format!("point3f[] points = {low}");
    for lines in [
        &[&*still, "float3[] extent = []"][..],
        &[&still, "int[] extent = []"],
        &[&blocked, &boxes],
        &[&still, "point3f[] points.timeSamples = { 1.0: None, }", faces],
    ] {
        assert_lines(&Folder::with_mesh(&lines.join("\n")).printed("a.usda"), lines);
    }
}

#[test]
fn instances_are_stored_once_and_a_chosen_one_hides_its_source() {
    let copy = "def \"Copy\" (instanceable = true; references = </Set/Prop>) { rel friend = </Other> }";
    let prop = format!("def Xform \"Prop\" {{ def Mesh \"Body\" {{ {TRIANGLE} }} }}");
    let other = format!("def Mesh \"Other\" {{ {TRIANGLE} }}");
    let layer = format!("#usda 1.0\n(defaultPrim = \"Other\")\ndef \"Set\" {{ {prop} }}\n{copy}\n{other}");
    let folder = Folder::with("a.usda", layer);
    folder.compress("a.usda", 0.001);
    folder.ok("decompress a.i3d -o all.usdc");
    assert!(folder.ok("decompress a.i3d -o one.usda --object Copy").contains("left out: /Other"));
    let shown = |name| {
        let scene = folder.clip(name).scene().clone();
        assert_eq!(scene.objects[object(&scene, "Copy")].instance_of, Some(object(&scene, "Set/Prop")));
        let (places, positions) = (scene.places().unwrap(), scene.positions());
        let meshes = (0..places.len()).filter(|&place| positions[places[place].object].is_some());
        (scene.lossy().count(), meshes.map(|place| scene.place_path(&places, place)).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(shown("all.usdc"), (2, "Set/Prop/Body Copy/Body Other".into()));
    assert_eq!(shown("one.usda"), (1, "Copy/Body".into()));
    assert!(!folder.text("one.usda").contains("defaultPrim"));
}

#[test]
fn faces_that_fit_no_topology_are_kept_as_they_are() {
    let points = "point3f[] points = [(0, 0, 0), (1, 0, 0), (0, 1, 0)]\nint[] faceVertexCounts = [3]";
    for faces in [" = [0, 1, 7]", " = [0, -1]", ".timeSamples = { 1.0: [0, 1, 2], 2.0: [2, 1, 0], }"] {
        let line = format!("int[] faceVertexIndices{faces}");
        let folder = Folder::with_mesh(&format!("{points}\n{line}"));
        assert_lines(&folder.printed("a.usda"), &[&line, "int[] faceVertexCounts = [3]"]);
    }
}

#[test]
fn boxes_grow_around_points_that_moved_and_no_further() {
    let mesh = |name: &str, extent: &str| format!("def Mesh \"{name}\" {{ {TRIANGLE}\nfloat3[] extent = {extent} }}");
    let meshes = [mesh("tight", "[(0, 0, 0), (1, 1, 0)]"), mesh("loose", "[(-2, -2, -2), (1, 2, 2)]")].join("\n");
    let scale = "float3 xformOp:scale = (2, 2, 2)\nuniform token[] xformOpOrder = [\"xformOp:scale\"]";
    let hint = "float3[] extentsHint = [(0, 0, 0), (2, 2, 0)]";
    let folder = Folder::with(
        "a.usda",
        format!("#usda 1.0\ndef Xform \"a\" {{ {hint}\ndef Xform \"b\" {{ {scale}\n{meshes} }} }}"),
    );
    assert_lines(&folder.printed("a.usda"), &[hint, "[(0, 0, 0), (1, 1, 0)]", "[(-2, -2, -2), (1, 2, 2)]"]);

    let clip = folder.clip("a.usda");
    let mut frame = clip.frames()[0].clone();
    for value in frame.values.iter_mut().flatten() {
        if let Value::Vertices(points) = value {
            points.values = points.values.iter().map(|x| x + 0.25).collect();
        }
    }
    write(&Clip::new(clip.scene().clone(), vec![frame]), &folder.path("b.usda")).unwrap();
    let boxes =
        ["[(0, 0, 0), (2.5, 2.5, 0.5)]", "[(0.25, 0.25, 0.25), (1.25, 1.25, 0.25)]", "(-2, -2, -2), (1.25, 2, 2)"];
    assert_lines(&folder.text("b.usda"), &boxes);
}

#[test]
fn a_package_keeps_its_files_and_other_outputs_name_them() {
    let (texture, layer): (Vec<u8>, _) =
        ((0..=255).collect(), SHOT.replace("    upAxis", "subLayers = [@set.usd@] upAxis"));
    let folder = Folder::with("a.usdz", package(&[("scene.usda", layer.as_bytes()), ("paint.png", &texture)]));
    let report = folder.compress("a.usdz", 0.01);
    assert!(report.contains("set.usd") && report.contains("odd@name.png") && !report.contains("paint.png"), "{report}");

    let report = folder.ok("decompress a.i3d -o b.usdz");
    assert!(report.contains("set.usd") && !report.contains("paint.png"), "{report}");
    let mut archive = zip::ZipArchive::new(Cursor::new(folder.read("b.usdz"))).unwrap();
    assert_eq!(archive.file_names().collect::<Vec<_>>(), ["scene.usda", "paint.png"]);
    let start = archive.by_index(1).unwrap().data_start().unwrap() as usize;
    assert_eq!((start % 64, &folder.read("b.usdz")[start..][..256]), (0, &texture[..]));
    assert!(folder.ok("decompress a.i3d -o b.usdc").contains("a .usdz keeps them: paint.png"));
}

#[test]
fn a_rate_and_a_unit_label_the_layer_and_move_nothing() {
    let folder = Folder::with("a.usda", SHOT);
    folder.ok("compress a.usda --fps 30 --units mm --effort fast --adapter cpu");
    folder.ok("decompress a.i3d -o b.usdc");
    let back = folder.clip("b.usdc");
    assert_eq!((back.scene().fps, back.scene().metres_per_unit), (Some(30.0), Some(0.001)));
    assert_eq!(back.times(), folder.clip("a.usda").times());
}

#[test]
fn a_target_that_binary_files_would_change_needs_text() {
    let folder = Folder::with_mesh(&format!("{TRIANGLE}\nrel a = </m.b[/m].c>"));
    folder.ok("compress a.usda");
    folder.fails(1, "decompress a.i3d -o b.usdc", &["needs a .usda"]);
    folder.ok("decompress a.i3d -o b.usda");
    assert!(folder.text("b.usda").contains("</m.b[/m].c>"));
}

#[test]
fn what_only_has_the_name_of_a_list_of_faces_comes_back() {
    for line in ["rel faceVertexCounts = </m>", "float faceVertexIndices = 2", "token curveVertexCounts = \"a\""] {
        let folder = Folder::with_mesh(&format!("point3f[] points = [(0, 0, 0), (1, 0, 0)]\n{line}"));
        folder.ok("compress a.usda");
        folder.ok("decompress a.i3d -o b.usda");
        assert_lines(&folder.text("b.usda"), &[line]);
    }
}
