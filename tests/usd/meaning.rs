//! What a layer means in the scene: names, transforms and scales.

use super::*;

#[test]
fn attributes_get_the_common_names_kinds_and_scopes() {
    let clip = Folder::with("a.usda", SHOT).clip("a.usda");
    let scene = clip.scene();
    assert_eq!((scene.fps, scene.metres_per_unit, scene.up_axis), (Some(25.0), Some(1.0), Some(2)));
    for (path, name, kind, scope, timing) in [
        ("World/Flag", POSITIONS, Kind::Vertex, Scope::Vertex, Timing::Keys),
        ("World/Flag", NORMALS, Kind::Normal, Scope::Vertex, Timing::Keys),
        ("World/Flag", UVS, Kind::Float, Scope::Corner, Timing::Constant),
        ("World/Flag", COLOURS, Kind::Vertex, Scope::Face, Timing::Keys),
        ("World/Flag", "größe", Kind::Vertex, Scope::Vertex, Timing::Keys),
        ("World/Flag", "größe default", Kind::Float, Scope::Object, Timing::Constant),
        ("World/Flag", VISIBLE, Kind::Integer, Scope::Object, Timing::Keys),
        ("World/Flag/Top", FACES, Kind::Integer, Scope::Object, Timing::Constant),
        ("World/Camera", INHERITS, Kind::Integer, Scope::Object, Timing::Constant),
        ("World/Choice/Sparks", IDS, Kind::Long, Scope::Vertex, Timing::Keys),
        ("World/Choice/Sparks", VELOCITIES, Kind::Vertex, Scope::Vertex, Timing::Keys),
        ("World/Choice/{size=plain}/Hair", WIDTHS, Kind::Float, Scope::Object, Timing::Constant),
        ("World/Forest", "usd positions", Kind::Float, Scope::Object, Timing::Constant),
        ("World/Forest/Tree", POSITIONS, Kind::Vertex, Scope::Vertex, Timing::Constant),
    ] {
        let found = &scene.properties[property(scene, path, name)];
        assert_eq!((found.kind, found.scope, found.timing), (kind, scope, timing), "{name} of {path}");
    }
    let (flag, find) = (object(scene, "World/Flag"), |name| property(scene, "World/Flag", name));
    assert!(scene.objects[flag].clockwise && scene.objects[flag].shape == Shape::Mesh);
    assert_eq!(scene.objects[object(scene, "World/Forest/Tree")].shape, Shape::Subdivision);
    assert_eq!(scene.properties[find(UVS)].indices, Some(find("st:indices")));

    // The faces, the default and the tight boxes are not stored a second time.
    assert_eq!(["faceVertexIndices", "positions default"].map(|name| scene.find(flag, name)), [None, None]);
    let samples = |name| clip.frames().iter().filter_map(move |frame| frame.values[find(name)].clone());
    assert_eq!(samples("extent").map(|extent| extent.bytes().len()).collect::<Vec<_>>(), [0, 24, 0, 0]);
    let meshes: Vec<Value> = samples(POSITIONS).chain(samples("größe")).collect();
    let topology = |value: &Value| if let Value::Vertices(it) = value { Arc::clone(&it.topology) } else { panic!() };
    assert_eq!(topology(&meshes[0]).corners(), [0, 1, 2, 0, 2, 3]);
    assert!(meshes.iter().all(|mesh| Arc::ptr_eq(&topology(mesh), &topology(&meshes[0]))));
}

#[test]
fn operations_place_points_as_usd_does() {
    let mut clip = Folder::with("a.usda", SHOT).clip("a.usda");
    let (scene, frame) = (clip.scene().clone(), clip.times().iter().position(|&time| time == 1002.0).unwrap());
    let (places, frame) = (scene.places().unwrap(), filled(&mut clip, frame, &scene.movers()).unwrap());
    let maps = scene.world(&places, &frame);
    // From UsdGeom.XformCache.
    for (path, wanted) in [("World/Flag", [3.609202, 3.00912, 6.274863]), ("World/Camera", [1.0, -2.32, 2.76])] {
        let place = places.iter().position(|place| place.named == object(&scene, path)).unwrap();
        let found = maps[place].point([1.0, 2.0, 3.0]);
        assert!(found.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-5), "{path}: {found:?}");
    }
}

#[test]
fn all_that_enlarges_a_mesh_shows_in_its_stretch() {
    let clip = Folder::with("a.usda", SHOT).clip("a.usda");
    for (path, wanted) in [
        ("World/Flag", 1.0),
        ("World/Forest/Tree", 30.0),
        ("World/Choice/Sparks", 25.0),
        // An override scales it by 40, which the scene's transforms show.
        ("Library/Leaf/Blade", 1.0),
    ] {
        let found = clip.scene().objects[object(clip.scene(), path)].stretch;
        assert!((found / wanted - 1.0).abs() < 1e-3, "{path}: {found}");
    }
}

#[test]
fn a_scale_that_usd_may_not_apply_loosens_no_tolerance() {
    let scale =
        |value: &str| format!("float3 xformOp:scale{value}\nuniform token[] xformOpOrder = [\"xformOp:scale\"]\n");
    let (small, large) = (scale(" = (0.125, 0.125, 0.125)"), scale(" = (4, 4, 4)"));
    let mesh = format!("def Mesh \"m\" {{ {TRIANGLE} }}");
    let classes = format!("class Xform \"small\" {{ {small} }}\nclass Xform \"large\" {{ {large} }}");
    let variants = "variantSet \"v\" = { \"x\" (references = </small>) {} \"y\" (references = </large>) {} }\n";
    for (head, lines, wanted) in [
        ("Xform \"a\"", &*small, 0.125),
        ("Xform \"a\" (references = </large>)", &small, 0.125),
        ("\"a\" (references = @typed.usd@)", &small, 0.125),
        ("Scope \"a\"", &small, 1.0),
        ("\"a\"", &small, 1.0),
        ("Xform \"a\"", &scale(".timeSamples = { 1: (0.125, 0.125, 0.125), 2: None }"), 1.0),
        ("\"a\" (references = </small>)", "float3 xformOp:scale = None\n", 1.0),
        ("\"a\" (references = </small>)", "uniform token[] xformOpOrder = None\n", 1.0),
        ("Xform \"a\" (variantSets = \"v\")", variants, 4.0),
    ] {
        let layer = format!("#usda 1.0\n{classes}\ndef {head} {{ {lines}{mesh} }}");
        let mut clip = Folder::with("a.usda", layer).clip("a.usda");
        let scene = &clip.scene().clone();
        let places = scene.places().unwrap();
        let last = clip.times().len() - 1;
        let frame = filled(&mut clip, last, &scene.movers()).unwrap();
        let place = places.iter().position(|place| place.object == object(scene, "a/m")).unwrap();
        let found = scene.world(&places, &frame)[place].stretch() * scene.objects[places[place].object].stretch;
        assert!((found / wanted - 1.0).abs() < 1e-3, "{head} {lines}: {found}");
    }
}
