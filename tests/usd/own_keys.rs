//! Objects that each have key times of their own. Work and output follow their keys, not objects times frames.

use std::sync::atomic::{AtomicUsize, Ordering};

use i3d_gpu::compare;
use i3d_gpu::jobs::{Accelerator, compress};
use i3d_gpu::scene::view::Placed;

use super::*;

const KEYS: usize = 3;

/// Triangles that slide, and points that exist in one frame each. `bump` lifts one key of one triangle.
fn staggered(count: usize, bump: f64) -> String {
    let mut text = String::from("#usda 1.0\n");
    for object in 0..count {
        let time = |key: usize| key as f64 + (object + 1) as f64 / 128.0;
        let lift = |key: usize| (key * key) as f64 + if (object, key) == (5, 1) { bump } else { 0.0 };
        let moves = Vec::from_iter((0..KEYS).map(|key| format!("{}: ({object}, 0, {})", time(key), lift(key))));
        text += &format!(
            r#"def Mesh "slides{object}" {{
                {TRIANGLE}
                double3 xformOp:translate.timeSamples = {{ {} }}
                uniform token[] xformOpOrder = ["xformOp:translate"]
            }}
            def Points "flashes{object}" {{
                point3f[] points.timeSamples = {{ {}: [], {}: [(0, 0, 0), (1, {object}, 2)], {}: [] }}
            }}
            "#,
            moves.join(", "),
            time(1) - 1.0 / 128.0,
            time(1),
            time(1) + 1.0 / 128.0
        );
    }
    text
}

/// Counts the samples that it is asked for.
struct Counted(Box<dyn Source + Send>, Arc<AtomicUsize>);

impl Source for Counted {
    fn scene(&self) -> &Scene {
        self.0.scene()
    }

    fn times(&self) -> &[f64] {
        self.0.times()
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.scene().properties.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        self.1.fetch_add(properties.len(), Ordering::Relaxed);
        self.0.samples(index, properties)
    }

    fn keys(&self, property: usize) -> &[usize] {
        self.0.keys(property)
    }
}

fn open(folder: &Folder, name: &str) -> Box<dyn Source + Send> {
    io::open(&folder.path(name), &ReadOptions::default()).unwrap().source
}

/// The positions of all objects, one after another.
fn points(frame: &Frame) -> Vec<f32> {
    frame.values.iter().flatten().flat_map(|value| value.floats().unwrap().to_vec()).collect()
}

/// Asserts that four times the objects make some work ask for at most six times the samples.
fn assert_linear(work: impl Fn(&dyn Fn() -> Counted)) {
    let [few, many] = [20, 80].map(|count| {
        let folder = Folder::with("a.usda", staggered(count, 0.0));
        let asked = Arc::new(AtomicUsize::new(0));
        work(&|| Counted(open(&folder, "a.usda"), Arc::clone(&asked)));
        asked.load(Ordering::Relaxed)
    });
    assert!(few > 0 && many <= 6 * few, "{few} samples, and then {many}");
}

#[test]
fn compressing_reads_in_proportion_to_the_keys() {
    assert_linear(|open| {
        let accelerator = Accelerator::new("cpu".parse().unwrap(), false);
        compress::stream(&mut open(), "a", &mut Vec::new(), &compress::Request::default(), &accelerator, &()).unwrap();
    });
}

#[test]
fn comparing_reads_in_proportion_to_the_keys() {
    assert_linear(|open| {
        let [mut source, mut copy] = [open(), open()].map(|side| Placed::new(Box::new(side)).unwrap());
        compare::measure(&mut source, &mut copy, |_, _| Ok(())).unwrap();
    });
}

#[test]
fn one_wrong_key_among_all_is_found() {
    let folder = Folder::with("a.usda", staggered(30, 0.0));
    folder.write("b.usda", staggered(30, 0.25));
    let report = folder.json("compare a.usda b.usda");
    let worst = &report["errors"][report["worst"].as_u64().unwrap() as usize];
    assert_eq!((worst["object"].as_str(), worst["worst_error"].as_f64()), (Some("slides5"), Some(0.25)));
    assert_eq!(worst["worst_frame"].as_f64(), Some(1.0 + 6.0 / 128.0));

    folder.ok("compress a.usda -o a.i3d --adapter cpu");
    folder.ok("verify a.i3d a.usda");
    assert!(!folder.run("verify a.i3d b.usda").status.success());
}

#[test]
fn conversions_keep_each_object_to_its_own_keys() {
    let folder = Folder::with("a.usda", staggered(30, 0.0));
    folder.ok("compress a.usda -o a.i3d --adapter cpu --tolerance 0");
    folder.ok("decompress a.i3d -o b.abc");
    folder.ok("compress b.abc -o b.i3d --adapter cpu --tolerance 0");
    folder.ok("decompress b.i3d -o c.abc");
    folder.ok("decompress b.i3d -o c.usdc");

    // Every frame is read whole here, so that nothing rests on breakpoints.
    let shown = |name: &str| Clip::read(&mut Placed::new(open(&folder, name)).unwrap()).unwrap();
    let original = shown("a.usda");
    for name in ["b.abc", "c.abc", "c.usdc"] {
        let source = open(&folder, name);
        let most_keys = (0..source.scene().properties.len()).map(|property| source.keys(property).len()).max();
        // Its own, and one at each end of the clip.
        assert_eq!(most_keys, Some(KEYS + 2), "{name}");

        let copy = shown(name);
        assert_eq!(copy.times().len(), original.times().len(), "{name}");
        for (ours, theirs) in original.frames().iter().zip(copy.frames()) {
            let (wanted, found) = (points(ours), points(theirs));
            assert_eq!(wanted.len(), found.len(), "{name}, frame {}", ours.time);
            // Alembic's times are read to 1/7200 of a frame.
            assert!(wanted.iter().zip(found).all(|(a, b)| (a - b).abs() < 1e-3), "{name}, frame {}", ours.time);
        }
    }
}

#[test]
fn a_tolerance_holds_under_any_keys_of_any_transforms() {
    let mut random = Random(11);
    for _ in 0..40 {
        // A chain of transforms above one triangle, beside an object that makes a frame of every time.
        let times = Vec::from_iter((0..24).map(|time| format!("{time}: ({time}, 0, 0)"))).join(", ");
        let mut text =
            format!("#usda 1.0\ndef Xform \"clock\" {{\ndouble3 xformOp:translate.timeSamples = {{ {times} }}\n}}\n");
        let depth = 1 + random.below(3);
        for _ in 0..depth {
            let mut keys = |is_even: bool, scale: f64| {
                let mut key = |time: usize| {
                    let [x, y, z] = [(); 3].map(|()| scale * (0.2 + random.signed().abs()));
                    let time = time + random.below(7);
                    if is_even { format!("{time}: ({x}, {x}, {x})") } else { format!("{time}: ({x}, {y}, {z})") }
                };
                [key(0), key(8), key(16)].join(", ")
            };
            let (turns, even, uneven) = (keys(false, 200.0), keys(true, 2.0), keys(false, 2.0));
            let steps =
                ["\"xformOp:rotateXYZ\"", "\"xformOp:scale:even\"", "\"xformOp:scale\"", "\"!invert!xformOp:scale\""];
            let order = Vec::from_iter(steps.into_iter().filter(|_| random.below(2) == 0)).join(", ");
            text += &format!(
                "def Xform \"link\" {{
                float3 xformOp:rotateXYZ.timeSamples = {{ {turns} }}
                float3 xformOp:scale:even.timeSamples = {{ {even} }}
                float3 xformOp:scale.timeSamples = {{ {uneven} }}
                uniform token[] xformOpOrder = [{order}]\n"
            );
        }
        text += &format!("def Mesh \"m\" {{\n{TRIANGLE}\n}}\n{}", "}\n".repeat(depth));

        let mut clip = Folder::with("a.usda", &text).clip("a.usda");
        let mut scene = clip.scene().clone();
        let own = i3d_gpu::jobs::resolve_tolerances(&mut clip, &mut scene, &["1".parse().unwrap()]).unwrap()[0];
        let places = scene.places().unwrap();
        let stretch = |index: usize| {
            let frame = filled(&mut clip, index, &scene.movers()).unwrap();
            scene.world(&places, &frame).last().unwrap().stretch()
        };
        let in_world = own * (0..24).map(stretch).fold(0.0, f64::max);
        assert!((0.99..1.0002).contains(&in_world), "{in_world} for {text}");
    }
}

#[test]
fn a_merged_mesh_has_each_object_while_it_has_vertices_in_any_order_of_frames() {
    let folder = Folder::with("a.usda", staggered(20, 0.0));
    let mut placed = Placed::new(open(&folder, "a.usda")).unwrap();
    let mut merged = io::Merged::new(open(&folder, "a.usda")).unwrap();
    let mut random = Random(3);
    let count = placed.times().len();
    for index in (0..count).chain((0..count).map(|_| random.below(count))) {
        assert_eq!(
            merged.frame(index).unwrap().floats(0).unwrap()[..],
            points(&placed.frame(index).unwrap()),
            "{index}"
        );
    }
}

#[test]
fn merging_reads_an_empty_object_only_at_its_keys() {
    let [few, many] = [20, 80].map(|count| {
        let folder = Folder::with("a.usda", staggered(count, 0.0));
        let source = open(&folder, "a.usda");
        let flashes = Vec::from_iter((0..count).map(|object| 2 * object + 1));
        let asked = Arc::new(AtomicUsize::new(0));
        let counted = Counted(Box::new(view::Selection::new(source, &flashes)), Arc::clone(&asked));
        Clip::read(&mut io::Merged::new(Box::new(counted)).unwrap()).unwrap();
        asked.load(Ordering::Relaxed)
    });
    assert!(few > 0 && many <= 6 * few, "{few} samples, and then {many}");
}

#[test]
fn a_box_grows_around_the_keys_of_all_below_it() {
    let still = format!("def Mesh \"still\" {{\n{}\n}}\n", TRIANGLE.replace("(0, 0, 0)", "(-7, 0, 0)"));
    let group = "#usda 1.0\ndef Xform \"all\" {\nfloat3[] extentsHint = [(0, 0, 0), (1, 1, 1)]\n";
    let folder = Folder::with("a.usda", staggered(30, 9.0).replace("#usda 1.0\n", group) + &still + "}\n");
    folder.ok("compress a.usda -o a.i3d --adapter cpu --tolerance 0");
    folder.ok("decompress a.i3d -o b.usda");
    let text = String::from_utf8(folder.read("b.usda")).unwrap();
    let line = text.lines().find(|line| line.contains("extentsHint")).unwrap();
    // The still mesh, the last of the triangles and of the points, and the one key that is lifted.
    assert!(line.ends_with("[(-7, 0, 0), (30, 29, 10)]"), "{line}");
}
