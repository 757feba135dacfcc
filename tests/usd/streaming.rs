//! Samples stay in their files: what that saves, and that it changes nothing.

use std::fmt::Write as _;

use super::*;

/// The most heap that some work takes. It runs on one thread, so that other tests do not count.
fn peak(work: impl FnOnce() + Send) -> usize {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| heap::peak_on_thread(work))
}

fn write_frames(path: &Path, scene: &Scene, times: &[f64], mut frame: impl FnMut(usize) -> Frame) {
    let mut staging = Staging::new(true, &[]);
    let mut writer = io::create(&Target { path, name: "clip", scene, times }, &mut staging).unwrap();
    (0..times.len()).for_each(|index| writer.push(&frame(index)).unwrap());
    writer.finish().and_then(|_| staging.commit()).unwrap();
}

/// The heap that converting some frames to a format takes, and that reading the file and writing it again does.
fn peaks(extension: &str, scene: &Scene, frames: usize, frame: impl Fn(usize) -> Frame + Send) -> [usize; 2] {
    let folder = Folder::new();
    let [first, second] = ["a", "b"].map(|name| folder.path(&format!("{name}.{extension}")));
    let times = Vec::from_iter((0..frames).map(|index| index as f64));
    let converting = peak(|| write_frames(&first, scene, &times, frame));
    let copying = peak(|| {
        let mut source = io::open(&first, &ReadOptions::default()).unwrap().source;
        assert_eq!(source.times(), times);
        write_frames(&second, &source.scene().clone(), &times, |index| source.frame(index).unwrap());
    });
    [converting, copying]
}

#[test]
fn memory_does_not_follow_the_length_of_a_mesh() {
    const VERTICES: usize = 6000;
    let scene = Scene::single_mesh("cloth");
    let frame = |index: usize| {
        // The faces change too, as a fluid's do.
        let corner = |at: usize| ((at + index) % VERTICES) as u32;
        let topology = Topology::new(VERTICES, vec![3; VERTICES / 3], (0..VERTICES).map(corner).collect()).unwrap();
        let positions = Vec::from_iter((0..3 * VERTICES).map(|at| (at * 1000 + index) as f32));
        Frame::single_mesh(index as f64, &Arc::new(topology), positions)
    };
    for extension in ["usdc", "usdz", "usda", "abc"] {
        let [short, long] = [25, 75].map(|frames| peaks(extension, &scene, frames, frame));
        let added = 50 * 12 * VERTICES;
        assert!((0..2).all(|way| long[way] < short[way] + added / 8), "{extension}: {short:?}, then {long:?}");
    }
}

#[test]
fn a_transform_costs_only_the_list_of_its_samples() {
    const OBJECTS: usize = 40;
    let mut scene = Scene::single_mesh("ground");
    for object in 1..=OBJECTS {
        scene.objects.push(Object::new(&format!("piece{object}"), None, Shape::Group));
        let property = scene.add_property(object, "matrix", Kind::Double, 16);
        scene.objects[object].operations.push(Operation { action: Action::Matrix, property, first: 0, inverse: false });
    }
    let frame = |index: usize| {
        let mut frame = Frame::single_mesh(index as f64, &Arc::new(Topology::points(1)), [0.0; 3]);
        for object in 0..OBJECTS {
            let mut matrix = Affine::IDENTITY.matrix();
            matrix[12] = (index * OBJECTS + object) as f64;
            frame.values.push(Some(Value::Doubles(matrix.into())));
        }
        frame
    };
    // Both are long enough to fill the readers' cache of pages.
    let [short, long] = [3000, 4000].map(|frames| peaks("usdc", &scene, frames, frame));
    let each = [0, 1].map(|way| long[way].saturating_sub(short[way]) / (1000 * OBJECTS));
    assert!(each.iter().all(|&bytes| bytes <= 48), "{each:?} bytes a sample");
}

fn array(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(items).join(", "))
}

fn points(count: usize, shift: usize) -> String {
    array((0..count).map(|at| format!("({at}, {}, {shift})", at % 7)))
}

fn integers(numbers: impl Iterator<Item = usize>) -> String {
    array(numbers.map(|number| number.to_string()))
}

/// A short text is held in memory, and the same layer as a binary file is not.
#[test]
fn stored_samples_make_the_same_scene_as_held_ones() {
    let [a, b, longer] = [points(300, 0), points(300, 4), points(330, 1)];
    let sizes = integers(std::iter::repeat_n(3, 100));
    let [forward, backward, stray] = [integers(0..300), integers((0..300).rev()), integers(1..301)];
    let infinite = a.replacen("(0,", "(inf,", 1);
    let folder = Folder::with_mesh(&format!(
        "int[] faceVertexCounts.timeSamples = {{ 0: {sizes}, 9: {sizes} }}
        int[] faceVertexIndices.timeSamples = {{ 0: {forward}, 1: {backward}, 6: {forward} }}
        point3f[] points = {b}
        point3f[] points.timeSamples = {{ 0: {a}, 4: {b}, 5: None, 6: {a}, 7: {longer} }}
        normal3f[] normals.timeSamples = {{ 0: {infinite}, 4: {b} }}
        vector3f[] velocities = {a}
        vector3f[] velocities.timeSamples = {{ 0: {a}, 4: {b}, 7: {b} }}
        float3[] primvars:still.timeSamples = {{ 0: {b}, 4: {b} }}
        double3 xformOp:translate.timeSamples = {{ 0: (1, 2, 3), 2: (1, 2, 3), 3: (0.1, 0, 0) }}
        double3 xformOp:scale.timeSamples = {{ 0: (0.1, 2, 3), 2: (0.1, 2, 3) }}
        uniform token[] xformOpOrder = [\"xformOp:translate\", \"xformOp:scale\"]
        def Mesh \"broken\" {{
            int[] faceVertexCounts = {sizes}
            int[] faceVertexIndices.timeSamples = {{ 0: {forward}, 4: {stray} }}
            point3f[] points.timeSamples = {{ 0: {a}, 4: {b} }}
        }}"
    ));
    let held = folder.clip("a.usda");
    write(&held, &folder.path("a.usdc")).unwrap();
    let stored = folder.clip("a.usdc");
    assert_eq!(stored.scene(), held.scene());
    assert_eq!(stored.frames(), held.frames());
    let kinds =
        [NORMALS, VELOCITIES, "still"].map(|name| held.scene().properties[property(held.scene(), "m", name)].kind);
    assert_eq!(kinds, [Kind::Float, Kind::Vertex, Kind::Float]);
    assert_eq!(key_times(&stored, "m", POSITIONS), [0.0, 1.0, 4.0, 5.0, 6.0, 7.0]);
    // Of the arrays of points, four differ.
    assert!(folder.read("a.usdc").len() < 5 * 12 * 330);
}

#[test]
fn a_file_that_shrinks_while_it_is_open_gives_a_message() {
    let folder = Folder::with_mesh(&format!(
        "point3f[] points.timeSamples = {{ 0: {}, 1: {} }}",
        points(900, 0),
        points(900, 1)
    ));
    let path = folder.path("a.usdc");
    write(&folder.clip("a.usda"), &path).unwrap();
    let mut source = io::open(&path, &ReadOptions::default()).unwrap().source;
    std::fs::File::options().write(true).open(&path).unwrap().set_len(100).unwrap();
    let message = source.frame(1).unwrap_err().to_string();
    assert!(message.contains("a.usdc: frame 1: positions of \"m\""), "{message}");
}

/// Text is read about a megabyte at a time.
#[test]
fn long_statements_and_line_numbers_do_not_depend_on_where_a_text_is_cut() {
    let lines = "a line of a long text, which has no end: { 0: [1, 2\n".repeat(25_000);
    let mut text = format!("#usda 1.0\n/* {lines} */\ndef Mesh \"m\" (doc = \"\"\"{lines}\"\"\") {{\n{TRIANGLE}\n");
    text.push_str("int[] many.timeSamples = {\n");
    for time in 0..2 {
        writeln!(text, "{time}:\n[\n{}],", format!("{time},      \n").repeat(150_000)).unwrap();
    }
    let folder = Folder::with("a.usda", format!("{text}}}\n}}\n"));
    let clip = folder.clip("a.usda");
    assert!(clip.scene().objects[0].native.len() > lines.len());
    let many = property(clip.scene(), "m", "many");
    assert!((0..2).all(|time| **clip.frames()[time].integers(many).unwrap() == [time as i32; 150_000]));

    folder.write("b.usda", format!("{text}2: [oops],\n}}\n}}\n"));
    let message = read(&folder.path("b.usda")).unwrap_err().to_string();
    assert!(message.contains(&format!("line {}: many", text.lines().count() + 1)), "{message}");
}
