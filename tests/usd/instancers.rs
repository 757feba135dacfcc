//! Point instancers. The wanted values are those of Pixar's library.

use super::shown::assert_near;
use super::*;

/// An instancer with these lines, whose second prototype lies one unit up.
fn forest(metadata: &str, lines: &str) -> String {
    format!(
        r#"def PointInstancer "forest" ({metadata}) {{
            rel prototypes = [</forest/kinds/oak>, <kinds/elm>]
            {lines}
            def Scope "kinds" {{
                def Mesh "oak" {{ TRIANGLE }}
                def Xform "elm" {{
                    double3 xformOp:translate = (0, 1, 0)
                    uniform token[] xformOpOrder = ["xformOp:translate"]
                    def Mesh "trunk" {{ TRIANGLE }}
                }}
            }}
        }}"#
    )
}

const THREE: &str = "int[] protoIndices = [1, 0, 1]\npoint3f[] positions = [(10, 0, 0), (20, 0, 0), (30, 0, 0)]";

#[test]
fn instances_show_in_their_order_scaled_then_turned_then_moved() {
    for turns in ["quath[] orientations", "quatf[] orientationsf"] {
        let poses = format!(
            "{THREE}\n{turns} = [(0.5, 0.5, 0.5, 0.5), (1, 0, 0, 0), (1, 0, 0, 0)]
            float3[] scales = [(1, 3, 1), (-1, 1, 1), (1, 1, 1)]"
        );
        let folder = Folder::with_layer(&forest("", &poses));
        assert_eq!(folder.origins(0.0), [[10.0, 0.0, 3.0], [20.0, 0.0, 0.0], [30.0, 1.0, 0.0]]);
        assert_eq!(folder.picture(0.0).faces, [[0, 1, 2], [5, 4, 3], [6, 7, 8]]);
    }
}

#[test]
fn instances_are_hidden_by_their_ids() {
    let xs = |metadata: &str, lines: &str| {
        let origins = Folder::with_layer(&forest(metadata, &format!("{THREE}\n{lines}"))).origins(0.0);
        Vec::from_iter(origins.iter().map(|point| point[0]))
    };
    assert_eq!(xs("", "int64[] invisibleIds = [0]"), [20.0, 30.0]);
    assert_eq!(xs("inactiveIds = [7]", "int64[] ids = [5, 0, 7]\nint64[] invisibleIds = [0]"), [10.0]);
}

const GROWING: &str = "int[] protoIndices.timeSamples = { 0: [0], 2: [1], 4: [1, 0, 0] }
    point3f[] positions.timeSamples = { 0: [(0, 0, 0)], 2: [(2, 0, 0)], 4: [(4, 0, 0), (5, 0, 0), (6, 0, 0)] }";

#[test]
fn counts_and_prototypes_change_with_time() {
    let folder = Folder::with_layer(&forest("", GROWING));
    assert_eq!(folder.origins(1.0), [[1.0, 0.0, 0.0]]);
    assert_eq!(folder.origins(3.0), [[2.0, 1.0, 0.0]]);
    assert_eq!(folder.origins(4.0), [[4.0, 1.0, 0.0], [5.0, 0.0, 0.0], [6.0, 0.0, 0.0]]);
    folder.ok("decompress a.i3d -o b.usda");
    assert_eq!(folder.text("b.usda"), folder.printed("a.usda"));
    folder.ok("verify a.i3d a.usda");
    folder.ok("compare a.usda a.i3d");
}

#[test]
fn alembic_gets_an_instance_for_each_and_hides_those_that_are_absent() {
    let folder = Folder::with_layer(&forest("", GROWING));
    let report = folder.ok("decompress a.i3d -o b.abc");
    assert!(!report.contains("positions") && !report.contains("forest"), "{report}");
    folder.compress("b.abc", 0.0);
    let mut decoder = folder.decoder();
    assert_eq!(decoder.scene().lossy().count(), 2);
    let places = decoder.scene().places().unwrap();
    let meshes = Vec::from_iter((0..places.len()).filter(|&place| decoder.positions(places[place].object).is_some()));
    let mut origins = |time: f64| {
        let maps = meshes.iter().filter_map(|&place| decoder.placement(&places, place, time).unwrap());
        Vec::from_iter(maps.map(|map| map.0[3]))
    };
    assert_eq!(origins(2.0), [[2.0, 1.0, 0.0]]);
    assert_eq!(origins(4.0), [[5.0, 0.0, 0.0], [6.0, 0.0, 0.0], [4.0, 1.0, 0.0]]);
}

#[test]
fn an_instancer_may_be_referred_to_scattered_and_chosen() {
    let world = r#"def PointInstancer "world" {
        rel prototypes = </world/wood>
        int[] protoIndices = [0, 0]
        point3f[] positions = [(0, 0, 100), (0, 0, 200)]
        def "wood" (references = </forest>) { int64[] invisibleIds = [1, 2] }
    }"#;
    let folder = Folder::with_layer(&format!("{}\n{world}", forest("", THREE)));
    let scattered = [[10.0, 1.0, 100.0], [10.0, 1.0, 200.0]];
    assert_eq!(folder.origins(0.0)[3..], scattered);
    for output in ["b.usda", "b.obj"] {
        folder.ok(&format!("decompress a.i3d -o {} --object world", output.replace(".obj", "#.obj")));
        let points = folder.picture_of(&output.replace(".obj", "#.obj"), 0.0).points;
        assert_near(&Vec::from_iter(points.into_iter().step_by(3)), &scattered);
    }
}

#[test]
fn instances_add_no_objects() {
    let scene = |count: usize| {
        let list = |element: &str| vec![element; count].join(", ");
        let lines = format!("int[] protoIndices = [{}]\npoint3f[] positions = [{}]", list("0"), list("(1, 2, 3)"));
        Folder::with_layer(&forest("", &lines)).decoder().scene().clone()
    };
    let [few, many] = [2, 2000].map(scene);
    assert_eq!((few.objects.len(), few.properties.len()), (many.objects.len(), many.properties.len()));
    assert_eq!(many.places().unwrap().len(), 2001);
}

#[test]
fn more_instances_than_can_be_shown_still_come_back_in_usd() {
    let arrays = |element: &str| vec![element; 200].join(", ");
    let level = |name: &str, inner: &str| {
        let arrays = format!("int[] protoIndices = [{}]\npoint3f[] positions = [{}]", arrays("0"), arrays("(1, 2, 3)"));
        format!("def PointInstancer \"{name}\" {{ rel prototypes = <p>\n{arrays}\n{inner} }}")
    };
    let folder = Folder::with_layer(&level("a", &level("p", &level("p", "def Mesh \"p\" { TRIANGLE }"))));
    folder.ok("decompress a.i3d -o b.usda");
    assert_eq!(folder.text("b.usda"), folder.printed("a.usda"));
    assert_eq!(folder.decoder().scene().places().unwrap_err().kind(), i3d_gpu::ErrorKind::OverLimit);
}
