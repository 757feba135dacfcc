//! Scenes from other formats.

use super::*;

#[test]
fn a_scene_from_another_format_becomes_a_layer() {
    let folder = Folder::with("a.usda", SHOT);
    let mut source = view::Expanded::new(Box::new(folder.clip("a.usda"))).unwrap();
    let (mut scene, all) = (source.scene().clone(), vec![true; source.scene().properties.len()]);
    let frames: Vec<Frame> = (0..source.times().len()).map(|index| filled(&mut source, index, &all).unwrap()).collect();
    let (flag, odd) = (object(&scene, "World/Flag"), property(&scene, "World/Values", "odd"));
    let [camera, paint] = ["World/Camera", "World/Paint"].map(|path| object(&scene, path));
    (scene.origin, scene.objects[flag].name) = ("other".into(), "1 flag".into());
    (scene.objects[camera].name, scene.objects[paint].name) = ("_1_flag".into(), "_1_flag".into());
    scene.objects.iter_mut().filter(|object| object.shape == Shape::Other).for_each(|it| it.shape = Shape::Group);
    scene.objects.iter_mut().for_each(|object| object.order = 0);
    let mut with_stranger = scene.clone();
    with_stranger.objects.push(Object::new("stranger", None, Shape::Other));
    write(&Clip::new(with_stranger, frames.clone()), &folder.path("b.usdc")).unwrap();

    let (mut staging, path) = (Staging::new(false, &[]), &folder.path("c.usda"));
    let writer = io::create(&Target { path, name: "", scene: &scene, times: &[] }, &mut staging).unwrap();
    assert!(writer.keeps(scene.find(flag, UVS).unwrap()) && !writer.keeps(odd));

    assert_lines(
        &folder.printed("b.usdc"),
        &["defaultPrim = \"World\"", r#"def Mesh "_1_flag_3" ( displayName = "1 flag" )"#],
    );
    let mut back = folder.clip("b.usdc");
    let (made, all) = (back.scene().clone(), vec![true; back.scene().properties.len()]);
    let (places, made_places) = (scene.places().unwrap(), made.places().unwrap());
    assert_eq!((made.fps, made.up_axis, made_places.len()), (Some(25.0), Some(2), places.len()));
    assert!(made.objects[flag].clockwise && made.objects[object(&made, "World/Small")].instance_of.is_some());
    assert_eq!(made.properties[made.find(flag, UVS).unwrap()].timing, Timing::Constant);
    for index in 0..back.times().len() {
        let found = filled(&mut back, index, &all).unwrap();
        let wanted = frames.iter().find(|frame| frame.time == found.time).unwrap();
        assert_eq!(made.world(&made_places, &found), scene.world(&places, wanted));
        for name in [POSITIONS, NORMALS, UVS, COLOURS, VELOCITIES, WIDTHS, IDS, VISIBLE, FACES] {
            let values = |scene: &Scene, places: &[Place], frame: &Frame| {
                let named = scene.named(name);
                places.iter().map(|place| frame.values[named[place.object]?].clone()).collect::<Vec<_>>()
            };
            assert_eq!(
                values(&made, &made_places, &found),
                values(&scene, &places, wanted),
                "{name} at {}",
                found.time
            );
        }
    }
}

#[test]
fn a_sequence_whose_faces_change_becomes_one_mesh() {
    let folder = Folder::with("f1.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 1\nf 1/1 2/2 3/1\nusemtl red\n");
    folder.write("f2.obj", "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\n");
    folder.compress("f#.obj", 0.0);
    assert!(folder.ok("decompress a.i3d -o b.usda").contains("the names of groups"));
    let lines = [
        "faceVertexIndices.timeSamples = { 1.0: [0, 1, 2], 2.0: [0, 1, 2, 3], }",
        "primvars:st:indices.timeSamples = { 1.0: [0, 1, 0], 2.0: None, }",
        r#"interpolation = "faceVarying""#,
        r#"uniform token subdivisionScheme = "none""#,
        "extent.timeSamples = { 1.0: [(0, 0, 0), (1, 1, 0)], 2.0: [(0, 0, 0), (1, 1, 0)], }",
    ];
    assert_lines(&folder.text("b.usda"), &lines);
}
