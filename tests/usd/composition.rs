//! References, inherits, specializes, variants and activation. The wanted values are those of Pixar's library.

use super::shown::assert_near;
use super::*;

const BASE: &str = r#"class Mesh "base" { TRIANGLE
    double3 xformOp:translate = (0, 5, 0)
    uniform token[] xformOpOrder = ["xformOp:translate"]
}"#;

/// A line that moves a prim along x.
fn at(x: u32) -> String {
    format!("double3 xformOp:translate = ({x}, 0, 0)\nuniform token[] xformOpOrder = [\"xformOp:translate\"]\n")
}

fn xs(text: &str) -> Vec<f32> {
    Folder::with_layer(text).origins(0.0).iter().map(|point| point[0]).collect()
}

#[test]
fn each_attribute_resolves_on_its_own() {
    let scaled = r#"float3 xformOp:scale = (2, 2, 2)
        uniform token[] xformOpOrder = ["xformOp:scale", "xformOp:translate"]"#;
    for arc in ["references", "payload", "inherits", "specializes"] {
        for (own, first, face) in [
            ("double3 xformOp:translate = (10, 0, 0)", [10.0, 0.0, 0.0], [0, 1, 2]),
            ("double3 xformOp:translate = None", [0.0, 0.0, 0.0], [0, 1, 2]),
            (scaled, [0.0, 10.0, 0.0], [0, 1, 2]),
            ("point3f[] points = [(7, 0, 0), (8, 0, 0), (7, 1, 0)]", [7.0, 5.0, 0.0], [0, 1, 2]),
            ("uniform token orientation = \"leftHanded\"", [0.0, 5.0, 0.0], [2, 1, 0]),
            ("int[] faceVertexIndices = [1, 2, 0]", [0.0, 5.0, 0.0], [1, 2, 0]),
        ] {
            let picture =
                Folder::with_layer(&format!("{BASE}\ndef \"copy\" ({arc} = </base>) {{\n{own}\n}}")).picture(0.0);
            assert_eq!((picture.points[0], picture.faces), (first, vec![face.into()]), "{arc}: {own}");
        }
    }
}

#[test]
fn arcs_are_as_strong_as_usd_has_them() {
    let classes: String = (1..=5).map(|x| format!("class Xform \"c{x}\" {{ {} }}\n", at(x))).collect();
    let arcs = [
        "inherits = </c1>",
        "variants = { string v = \"on\" }",
        "references = </c3>",
        "payload = </c4>",
        "specializes = </c5>",
    ];
    for strongest in 0..arcs.len() {
        let arcs = arcs[strongest..].join("; ");
        let variants = format!("variantSet \"v\" = {{ \"on\" {{ {} }} }}", at(2));
        let layer = format!("{classes}def Mesh \"m\" (variantSets = \"v\"; {arcs}) {{ TRIANGLE\n{variants} }}");
        assert_eq!(xs(&layer), [strongest as f32 + 1.0], "{arcs}");
    }
    // What a reference specializes is weaker than the next reference.
    let special = "class \"special\" (specializes = </c5>) {}";
    assert_eq!(
        xs(&format!("{classes}{special}\ndef Mesh \"m\" (references = [</special>, </c3>]) {{ TRIANGLE }}")),
        [3.0]
    );
    let lists = "append references = </c1>; prepend references = </c2>";
    assert_eq!(xs(&format!("{classes}def Mesh \"m\" ({lists}) {{ TRIANGLE }}")), [2.0]);
}

#[test]
fn a_class_within_a_model_can_be_overridden_where_the_model_is_used() {
    let model = format!(
        "class \"model\" {{ class Mesh \"part\" {{ TRIANGLE\n{} }}\ndef \"a\" (inherits = </model/part>) {{}} }}",
        at(1)
    );
    let uses = format!(
        "def \"x\" (references = </model>) {{}}\ndef \"y\" (references = </model>) {{ over \"part\" {{ {} }} }}",
        at(2)
    );
    assert_eq!(xs(&format!("{model}\n{uses}")), [1.0, 2.0]);
}

#[test]
fn arcs_reach_the_default_prim_the_layer_itself_and_what_other_arcs_bring() {
    let set = format!("over \"set\" {{ def Mesh \"prop\" {{ TRIANGLE\n{} }} }}", at(1));
    let more = format!("over \"more\" (references = </set>) {{ over \"prop\" {{ {} }} }}", at(2));
    let others = "over \"same\" (references = </set>) {}";
    for (target, x) in
        [("<>", 1.0), ("@./a.usda@", 1.0), ("@a.usda@</more>", 2.0), ("</more/prop>", 2.0), ("</same/prop>", 1.0)]
    {
        let layer = format!("(defaultPrim = \"set\")\n{set}\n{more}\n{others}\ndef \"a\" (references = {target}) {{}}");
        assert_eq!(xs(&layer), [x], "{target}");
    }
}

#[test]
fn a_variant_is_selected_wherever_that_is_authored() {
    let variant = |name: &str, x: u32| format!("\"{name}\" {{ def Mesh \"m\" {{ TRIANGLE\n{} }} }}", at(x));
    let inner = format!("variantSet \"inner\" = {{ {} {} }}", variant("p", 2), variant("q", 3));
    let nested = format!("\"b\" (variantSets = \"inner\"; variants = {{ string inner = \"p\" }}) {{ {inner} }}");
    let asset =
        format!("class \"asset\" (variantSets = \"v\") {{ variantSet \"v\" = {{ {} {nested} }} }}", variant("a", 1));
    let choices =
        ["", "string v = \"a\"", "string v = \"b\"", "string v = \"b\"; string inner = \"q\"", "string v = \"c\""];
    let prim =
        |(number, choice)| format!("def \"n{number}\" (references = </asset>; variants = {{ {choice} }}) {{}}\n");
    assert_eq!(xs(&format!("{asset}\n{}", String::from_iter(choices.iter().enumerate().map(prim)))), [1.0, 2.0, 3.0]);
}

#[test]
fn a_class_that_a_variant_inherits_is_weaker_than_that_variant() {
    let variant = format!("\"on\" {{ def Mesh \"m\" (inherits = </a/base>) {{ {} }} }}", at(2));
    let body = format!("class Mesh \"base\" {{ TRIANGLE\n{} }}\nvariantSet \"v\" = {{ {variant} }}", at(1));
    assert_eq!(xs(&format!("def \"a\" (variantSets = \"v\"; variants = {{ string v = \"on\" }}) {{ {body} }}")), [2.0]);
}

#[test]
fn only_active_and_defined_prims_show_in_the_order_of_the_stage() {
    let mesh = |head: &str, x: u32| format!("{head} {{ TRIANGLE\n{} }}\n", at(x));
    let asset =
        [mesh("def Mesh \"a\"", 1), mesh("def Mesh \"b\"", 2), mesh("def Mesh \"off\" (active = false)", 3)].concat();
    let own = [mesh("def Mesh \"own\"", 4), mesh("over Mesh \"undefined\"", 5), mesh("def \"untyped\"", 6)].concat();
    let overs =
        format!("over \"a\" (active = false) {{}}\nover \"off\" (active = true) {{}}\nover \"b\" {{ {} }}", at(7));
    let layer = |flag: &str| {
        format!(
            "class \"asset\" {{ {asset} }}\ndef \"x\" (references = </asset>; instanceable = {flag}) {{ {own}{overs} }}"
        )
    };
    assert_eq!(xs(&layer("false")), [7.0, 3.0, 4.0]);
    assert_eq!(xs(&layer("true")), [1.0, 2.0]);
}

#[test]
fn a_layer_of_overrides_alone_shows_its_points() {
    let points = "point3f[] points = [(1, 0, 0), (2, 0, 0), (3, 0, 0)]";
    assert_eq!(xs(&format!("over \"hero\" {{ over \"body\" {{ {points} }} }}")), [1.0]);
}

const WALK: &str = r#"class Mesh "walk" {
    int[] faceVertexCounts = [3]
    int[] faceVertexIndices = [0, 1, 2]
    point3f[] points.timeSamples = { 0: [(0, 0, 0), (1, 0, 0), (0, 1, 0)], 4: [(0, 0, 4), (1, 0, 4), (0, 1, 4)] }
    double3 xformOp:translate.timeSamples = { 0: (0, 0, 0), 4: (8, 0, 0) }
    uniform token[] xformOpOrder = ["xformOp:translate"]
}
over "late" (references = </walk> (offset = 1)) {}
def "a" (references = </walk>) {}
def "b" (references = </late> (offset = 2; scale = 2)) { int[] faceVertexIndices = [2, 0, 1] }
def "c" (references = </walk>) { double3 xformOp:translate = (0, 9, 0) }"#;

#[test]
fn a_time_offset_shows_the_same_samples_at_other_times() {
    let folder = Folder::with_layer(WALK);
    assert_eq!(folder.decoder().scene().lossy().count(), 1);
    assert_eq!(folder.origins(2.0), [[4.0, 0.0, 2.0], [0.0, 0.0, 0.0], [0.0, 9.0, 2.0]]);
    assert_eq!(folder.origins(10.0), [[8.0, 0.0, 4.0], [6.0, 0.0, 3.0], [0.0, 9.0, 4.0]]);
    assert_eq!(folder.picture(12.0).faces, [[0, 1, 2], [5, 3, 4], [6, 7, 8]]);

    folder.ok("decompress a.i3d -o b.usda");
    assert_eq!(folder.text("b.usda"), folder.printed("a.usda"));
    folder.ok("verify a.i3d a.usda");
    folder.ok("decompress a.i3d -o b.abc");
    for time in [0.0, 4.0, 12.0] {
        assert_near(&folder.picture_of("b.abc", time).points, &folder.picture(time).points);
    }
    assert_eq!(folder.picture_of("b.abc", 0.0).faces, folder.picture(0.0).faces);
}

#[test]
fn parts_and_chosen_objects_keep_what_they_are_composed_of() {
    let folder = Folder::with_layer(WALK);
    let whole = folder.picture(10.0).points;
    for output in ["b.usda", "b.abc"] {
        folder.ok(&format!("decompress a.i3d -o {output} --object b"));
        assert_near(&folder.picture_of(output, 12.0).points, &folder.picture(12.0).points[3..6]);
    }
    for (name, frames) in [("early", "0-5"), ("late", "6-12")] {
        folder.ok(&format!("compress a.usda -o {name}.i3d --frames {frames} --tolerance 0 --adapter cpu"));
    }
    folder.ok("join early.i3d late.i3d -o a.i3d --force");
    assert_eq!(folder.picture(10.0).points, whole);
}

#[test]
fn a_blocked_attribute_has_no_value_until_its_next_sample() {
    let points = "[(0, 0, 0), (1, 0, 0), (0, 1, 0)]";
    let folder = Folder::with_layer(&format!(
        r#"def Points "p" {{
            point3f[] points.timeSamples = {{ 0: {points}, 6: None }}
            double3 xformOp:translate.timeSamples = {{ 0: (1, 0, 0), 2: None, 4: (5, 0, 0) }}
            uniform token[] xformOpOrder = ["xformOp:translate"]
        }}
        def "later" (references = </p> (offset = 2)) {{}}"#
    ));
    let xs = |time: f64| Vec::from_iter(folder.origins(time).iter().map(|point| point[0]));
    assert_eq!([1.0, 3.0, 4.0, 6.0, 8.0].map(xs), [vec![1.0, 1.0], vec![0.0, 1.0], vec![5.0, 0.0], vec![5.0], vec![]]);
}

#[test]
fn primvars_normals_subsets_and_visibility_come_from_their_own_specs() {
    let folder = Folder::with_layer(
        r#"class Mesh "base" { TRIANGLE
            texCoord2f[] primvars:st = [(0, 0), (1, 1)] (interpolation = "faceVarying")
            int[] primvars:st:indices = [0, 0, 1]
            normal3f[] normals = [(0, 0, 1), (0, 0, 1), (0, 0, 1)]
            def GeomSubset "top" { int[] indices = [0] }
        }
        def "a" (references = </base>) {
            texCoord2f[] primvars:st = [(0.5, 0.5), (0.25, 0.25)]
            normal3f[] primvars:normals = [(1, 0, 0)] (interpolation = "uniform")
            token visibility.timeSamples = { 0: "inherited", 1: "invisible" }
        }
        def "b" (references = </a> (offset = 1)) {}"#,
    );
    let mut decoder = folder.decoder();
    let places = decoder.scene().places().unwrap();
    let paths = Vec::from_iter((0..places.len()).map(|place| decoder.scene().place_path(&places, place)));
    assert_eq!(paths, ["a", "a/top", "b", "b/top"]);
    assert!(decoder.scene().find(places[1].object, FACES).is_some());
    for place in [0, 2] {
        assert_eq!(decoder.mesh(places[place].object, 0.0).unwrap().unwrap().uvs(), [[0.5; 2], [0.5; 2], [0.25; 2]]);
    }
    assert_eq!([0, 2].map(|place| decoder.placement(&places, place, 1.0).unwrap().is_some()), [false, true]);
    folder.ok("decompress a.i3d -o out/f#.obj");
    let normals = Vec::from_iter(folder.text("out/f0.obj").lines().filter(|it| it.starts_with("vn")).map(String::from));
    assert_eq!(normals, ["vn 1 0 0"; 2]);
}

#[test]
fn points_that_take_their_faces_from_a_reference_are_stored_with_them() {
    let own = "point3f[] points = [(7, 0, 0), (8, 0, 0), (7, 1, 0)]";
    let clip = Folder::with_layer(&format!("{BASE}\ndef \"copy\" (references = </base>) {{ {own} }}")).clip("a.usda");
    let stored = clip.frames()[0].vertices(property(clip.scene(), "copy", POSITIONS)).unwrap();
    assert_eq!(stored.topology.corners(), [0, 1, 2]);
}

#[test]
fn the_tolerance_holds_under_the_largest_scale_that_any_prim_gives_shared_points() {
    let scale = "float3 xformOp:scale = (100, 100, 100)\nuniform token[] xformOpOrder = [\"xformOp:scale\"]";
    let big = format!("def \"big\" (references = </base>) {{ {scale}\nuniform token orientation = \"leftHanded\" }}");
    let folder = Folder::with_layer(&format!("{BASE}\ndef \"small\" (references = </base>) {{}}\n{big}"));
    folder.compress("a.usda", 0.1);
    let decoder = folder.decoder();
    let tolerance = decoder.tolerance(property(decoder.scene(), "base", POSITIONS)).unwrap();
    assert!((0.00099..=0.001).contains(&tolerance), "{tolerance}");
}

#[test]
fn arcs_that_close_a_cycle_are_ignored_and_endless_ones_refused() {
    assert_eq!(
        xs(
            "def Mesh \"a\" (references = </b>) { TRIANGLE\ndef \"c\" (inherits = </a>) {} }\nover \"b\" (references = </a>) {}"
        ),
        [0.0, 0.0]
    );
    let doubling = |n: usize| format!("over \"n{n}\" (references = </n{0}>; payload = </n{0}>) {{}}\n", n + 1);
    let folder = Folder::with("a.usda", format!("#usda 1.0\n{}", String::from_iter((0..40).map(doubling))));
    assert_eq!(read(&folder.path("a.usda")).unwrap_err().kind(), i3d_gpu::ErrorKind::OverLimit);
}
