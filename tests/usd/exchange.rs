//! What survives a change of format. tests/reference/conversions.py has each format's own library judge the same.

use super::*;

/// Writes a file's scene in another format.
fn convert(folder: &Folder, from: &str, to: &str) -> Vec<String> {
    let mut source = folder.clip(from);
    let all = vec![true; source.scene().properties.len()];
    let frames = (0..source.times().len()).map(|index| filled(&mut source, index, &all).unwrap()).collect();
    write(&Clip::new(source.scene().clone(), frames), &folder.path(to)).unwrap()
}

/// The text of a prim with these lines, after it has been an Alembic.
fn through_alembic(schema: &str, lines: &str) -> String {
    let folder = Folder::with("a.usda", format!("#usda 1.0\ndef {schema} \"m\" {{\n{lines}\n}}\n"));
    convert(&folder, "a.usda", "b.abc");
    convert(&folder, "b.abc", "c.usda");
    folder.text("c.usda")
}

fn curve(points: usize) -> String {
    let list = Vec::from_iter((0..points).map(|point| format!("({point}, 0, 0)"))).join(", ");
    format!("int[] curveVertexCounts = [{points}]\npoint3f[] points = [{list}]")
}

fn write_ply(folder: &Folder, name: &str, columns: &[&str], rows: &[&str], faces: &[&str]) {
    let columns: String =
        ["float x", "float y", "float z"].iter().chain(columns).map(|it| format!("property {it}\n")).collect();
    let faces_header = format!("element face {}\nproperty list uchar int vertex_indices", faces.len());
    let header = format!("ply\nformat ascii 1.0\nelement vertex {}\n{columns}{faces_header}\nend_header", rows.len());
    folder.write(name, [&[header.as_str()], rows, faces].concat().join("\n") + "\n");
}

#[test]
fn curves_keep_their_basis_wrap_and_interpolation() {
    for (basis, wrap, points, widths) in [
        ("bezier", "nonperiodic", 7, "[1, 2, 3]"),
        ("bezier", "periodic", 6, "[1, 2]"),
        ("bspline", "nonperiodic", 5, "[1, 2, 3]"),
        ("catmullRom", "periodic", 4, "[1, 2, 3, 4]"),
        ("catmullRom", "pinned", 4, "[1, 2]"),
    ] {
        let lines = [
            format!("uniform token basis = \"{basis}\""),
            format!("uniform token wrap = \"{wrap}\""),
            format!("float[] widths = {widths} ( interpolation = \"varying\" )"),
            "uniform token type = \"cubic\"".into(),
        ];
        let text = through_alembic("BasisCurves", &format!("{}\n{}", curve(points), lines.join("\n")));
        assert_lines(&text, &lines.each_ref().map(String::as_str));
    }
    assert_lines(&through_alembic("BasisCurves", &curve(4)), &["type = \"cubic\"", "basis = \"bezier\""]);
}

#[test]
fn nurbs_curves_keep_their_orders_knots_and_weights() {
    let lines =
        ["int[] order = [3]", "double[] knots = [0, 0, 0, 0.5, 2, 2, 2]", "double[] pointWeights = [1, 2, 3, 4]"];
    let text = through_alembic("NurbsCurves", &format!("{}\n{}", curve(4), lines.join("\n")));
    assert_lines(&text, &[&lines[..], &["def NurbsCurves", "curveVertexCounts = [4]", "ranges = [(0, 2)]"]].concat());
}

#[test]
fn a_cage_keeps_its_rules_creases_corners_and_holes() {
    let kept = [
        "uniform token subdivisionScheme = \"loop\"",
        "token interpolateBoundary = \"edgeOnly\"",
        "token faceVaryingLinearInterpolation = \"all\"",
        "int[] cornerIndices = [2]",
        "float[] cornerSharpnesses = [4]",
        "int[] holeIndices = [0]",
    ];
    // The second crease leaves the mesh.
    let creases =
        "int[] creaseIndices = [0, 1, 2, 0, 9]\nint[] creaseLengths = [3, 2]\nfloat[] creaseSharpnesses = [5, 6]";
    let text = through_alembic("Mesh", &format!("{TRIANGLE}\n{}\n{creases}", kept.join("\n")));
    assert_lines(&text, &kept);
    assert_lines(&text, &["creaseIndices = [0, 1, 1, 2]", "creaseLengths = [2, 2]", "creaseSharpnesses = [5, 5]"]);
}

#[test]
fn integers_and_strings_keep_their_values_and_types() {
    let lines = [
        "uint[] primvars:a = [4294967295, 2147483648, 0] ( interpolation = \"vertex\" )",
        "uint64[] primvars:b = [18446744073709551615] ( interpolation = \"uniform\" )",
        "int64[] primvars:c = [-9223372036854775807] ( interpolation = \"constant\" )",
        "uchar[] primvars:d = [255, 0, 7] ( interpolation = \"varying\" )",
        "bool[] primvars:e = [1, 0, 1] ( interpolation = \"faceVarying\" )",
        "string[] primvars:ri:f = [\"größe\"] ( interpolation = \"uniform\" )",
        "uint[] primvars:g = [1, 2, 3, 4, 5] ( elementSize = 5 interpolation = \"uniform\" )",
    ];
    assert_lines(&through_alembic("Mesh", &format!("{TRIANGLE}\n{}", lines.join("\n"))), &lines);
    let text =
        through_alembic("Points", "point3f[] points = [(0, 0, 0), (1, 0, 0)]\nint64[] ids = [-5, 9007199254740993]");
    assert_lines(&text, &["int64[] ids = [-5, 9007199254740993]"]);
}

#[test]
fn empty_indices_are_none_and_what_does_not_fit_is_left_out() {
    let folder = Folder::with_mesh(&format!(
        "{TRIANGLE}
        float2[] primvars:st = [(0, 0), (1, 0), (0, 1)] (interpolation = \"vertex\")
        int[] primvars:st:indices = []
        float[] primvars:short = [1, 2] (interpolation = \"vertex\")
        float[] primvars:picked = [1, 2] (interpolation = \"faceVarying\")
        int[] primvars:picked:indices = [0, 1]"
    ));
    let notes = convert(&folder, "a.usda", "b.abc").join("\n");
    assert!(notes.contains("short of") && notes.contains("picked of") && !notes.contains("uvs"), "{notes}");
    let clip = folder.clip("b.abc");
    let uvs = &clip.scene().properties[property(clip.scene(), "m", UVS)];
    assert_eq!(clip.frames()[0].integers(uvs.indices.unwrap()).unwrap()[..], [0, 1, 2]);
    assert!(clip.scene().properties.iter().all(|it| !it.name.contains("short") && !it.name.contains("picked")));
}

#[test]
fn vertices_without_faces_become_points_with_their_ids() {
    let folder = Folder::new();
    write_ply(&folder, "f1.ply", &["short id", "uint mark"], &["0 0 0 9 4294967295", "1 0 0 7 1"], &[]);
    folder.write("g1.obj", "v 0 0 0\nv 1 0 0\n");
    convert(&folder, "f#.ply", "b.abc");
    convert(&folder, "b.abc", "c.usda");
    convert(&folder, "f#.ply", "b.usda");
    for name in ["b.usda", "c.usda"] {
        assert_lines(&folder.text(name), &["def Points", "ids = [9, 7]", "uint[] primvars:mark = [4294967295, 1]"]);
    }
    convert(&folder, "g#.obj", "d.abc");
    let clip = folder.clip("d.abc");
    assert_eq!(Vec::from_iter(clip.scene().objects.iter().map(|it| it.shape)), [Shape::Points]);
    assert_eq!(clip.frames()[0].values[property(clip.scene(), "g", IDS)], Some(Value::Longs([0, 1].into())));
}

#[test]
fn a_mesh_whose_first_face_comes_late_stays_a_mesh() {
    let folder = Folder::new();
    write_ply(&folder, "f1.ply", &[], &["0 0 0"], &[]);
    write_ply(&folder, "f2.ply", &[], &["0 0 0", "1 0 0", "0 1 0"], &["3 0 1 2"]);
    for name in ["b.abc", "b.usda"] {
        convert(&folder, "f#.ply", name);
        let clip = folder.clip(name);
        assert_eq!(Vec::from_iter(clip.scene().objects.iter().map(|it| it.shape)), [Shape::Mesh]);
        let positions = property(clip.scene(), "f", POSITIONS);
        let sizes = clip.frames().iter().map(|it| it.vertices(positions).unwrap().topology.sizes().len());
        assert_eq!(Vec::from_iter(sizes), [0, 1]);
    }
}

#[test]
fn a_z_up_layer_stands_in_alembic_and_compares_equal() {
    let text = format!(
        "#usda 1.0\n(upAxis = \"Z\")
        def Mesh \"root\" {{ {TRIANGLE} }}
        def Xform \"rig\" {{
            def Mesh \"free\" {{
                {TRIANGLE}
                double3 xformOp:translate = (0, 0, 5)
                uniform token[] xformOpOrder = [\"!resetXformStack!\", \"xformOp:translate\"]
            }}
        }}"
    );
    let folder = Folder::with("a.usda", text);
    convert(&folder, "a.usda", "b.abc");
    let clip = folder.clip("b.abc");
    let places = clip.scene().places().unwrap();
    let maps = clip.scene().world(&places, &clip.frames()[0]);
    let meshes = places.iter().zip(maps).filter(|(place, _)| clip.scene().objects[place.object].shape.is_surface());
    let tops = meshes.map(|(_, map)| map.point([1.0, 2.0, 3.0]));
    assert_eq!(Vec::from_iter(tops), [[1.0, 3.0, -2.0], [1.0, 8.0, -2.0]]);
    for pair in ["a.usda b.abc", "b.abc a.usda"] {
        assert!(!folder.ok(&format!("compare {pair} --tolerance 1e-9")).contains("the faces differ"));
    }
}

#[test]
fn an_attribute_that_starts_late_is_no_change_of_topology() {
    let folder = Folder::with_mesh(&format!(
        "{TRIANGLE}\nvector3f[] velocities.timeSamples = {{ 1: [], 2: [(0, 0, 1), (0, 0, 2), (0, 0, 3)] }}"
    ));
    convert(&folder, "a.usda", "b.abc");
    for source in ["a.usda", "b.abc"] {
        assert!(!folder.compress(source, 0.0).contains("topology"));
    }
    write_ply(&folder, "f1.ply", &[], &["0 0 0"], &[]);
    write_ply(&folder, "f2.ply", &[], &["0 0 0", "1 0 0"], &[]);
    assert!(folder.compress("f#.ply", 0.0).contains("the topology changes, first at frame 2"));
}

#[test]
fn integer_attributes_become_columns_of_a_ply() {
    let text = format!(
        r#"#usda 1.0
        def Mesh "m" {{
            {TRIANGLE}
            uint[] primvars:mark = [4294967295, 1] (interpolation = "vertex")
            int[] primvars:mark:indices = [1, 0, 0]
            int[] primvars:material = [-7] (interpolation = "uniform")
            uint64[] primvars:huge = [18446744073709551615, 0, 0] (interpolation = "vertex")
            color3f[] primvars:displayColor = [(1, 0, 0)]
            int[] primvars:displayColor:indices = []
        }}
        def Points "p" {{
            point3f[] points = [(0, 0, 0)]
            int64[] ids = [1099511627777]
        }}"#
    );
    let folder = Folder::with("a.usda", text);
    folder.compress("a.usda", 0.0);
    assert!(folder.ok("decompress a.i3d -o b#.ply").contains("huge"));
    convert(&folder, "b#.ply", "c.usda");
    let lines = [
        "uint[] primvars:mark = [1, 4294967295, 4294967295, 0]",
        "int[] primvars:material = [-7] ( interpolation = \"uniform\" )",
        "double[] primvars:id = [0, 0, 0, 1099511627777.0]",
        "displayColor = [(1, 0, 0), (1, 0, 0), (1, 0, 0), (1, 1, 1)]",
    ];
    assert_lines(&folder.text("c.usda"), &lines);
}

#[test]
fn points_that_no_curve_uses_leave_no_values_without_indices() {
    let widths =
        "float[] primvars:widths = [1] (interpolation = \"vertex\")\nint[] primvars:widths:indices = [0, 0, 0]";
    let text = through_alembic("BasisCurves", &format!("{}\n{widths}", curve(3).replace("[3]", "[2]")));
    assert!(text.contains("points = []") && !text.contains("widths"), "{text}");
}

#[test]
fn a_periodic_nurbs_curve_closes_by_repeating_its_points() {
    let lines = format!("{}\nint[] order = [3]\ndouble[] pointWeights = [1, 2, 3, 4]", curve(4));
    let folder = Folder::with("a.usda", format!("#usda 1.0\ndef NurbsCurves \"m\" {{\n{lines}\n}}\n"));
    convert(&folder, "a.usda", "b.abc");
    // As Blender writes one: periodic, with no points repeated and no knots.
    let clip = folder.clip("b.abc");
    let mut frames = clip.frames().to_vec();
    frames[0].values[property(clip.scene(), "m", "curveBasisAndType")] = Some(Value::Integers([2, 1, 2, 2].into()));
    frames[0].values[property(clip.scene(), "m", ".knots")] = Some(Value::Floats([].into()));
    write(&Clip::new(clip.scene().clone(), frames), &folder.path("c.usda")).unwrap();
    let closed = ["(3, 0, 0), (0, 0, 0), (1, 0, 0)]", "[1, 2, 3, 4, 1, 2]", "knots = [0, 1, 2, 3, 4, 5, 6, 7, 8]"];
    assert_lines(&folder.text("c.usda"), &closed);
}

#[test]
fn a_column_that_changes_its_sign_is_refused_where_a_value_would_change() {
    let folder = Folder::new();
    write_ply(&folder, "f1.ply", &["int mark"], &["0 0 0 -1", "1 0 0 1"], &[]);
    write_ply(&folder, "f2.ply", &["uint mark"], &["0 0 0 4294967295", "1 0 0 1"], &[]);
    folder.ok("compress f#.ply -o a.i3d");
    for output in ["b.abc", "b.usda"] {
        folder.fails(1, &format!("decompress a.i3d -o {output}"), &["mark", "a uint in only some frames"]);
        folder.ok(&format!("decompress a.i3d --frames 2-2 -o {output}"));
    }
}
