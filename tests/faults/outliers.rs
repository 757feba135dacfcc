//! Outliers set no tolerance, keep the bound, and cost only their own bytes.

use std::sync::Arc;

use i3d_gpu::encode::{Effort, Options};
use i3d_gpu::io::generated::grid;
use i3d_gpu::jobs::resolve_tolerances;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{Clip, Frame, Kind, Scene, Source, Topology, Value, Vertices};

use crate::common::{clip, decode, encode, on_each_backend, position, ripple, round_trip, worst_error};

const SIDE: usize = 20;
const FRAMES: usize = 48;

/// What becomes of a point of a rippling sheet, given its vertex and its frame.
type Change = Box<dyn Fn([f64; 3], usize, usize) -> [f64; 3]>;

fn changed(topology: Topology, change: &Change) -> Clip {
    clip(topology, FRAMES, |vertex, frame| change(ripple(SIDE, vertex, frame), vertex, frame))
}

/// Picks samples by their vertex and their frame.
type Picks = fn(usize, usize) -> bool;

fn unchanged() -> Change {
    Box::new(|point, _, _| point)
}

fn shaken(point: [f64; 3], vertex: usize, frame: usize, by: f64) -> [f64; 3] {
    let mut random = Random((vertex * FRAMES + frame) as u64);
    point.map(|x| x + by * random.signed())
}

/// The samples that `picks` are thrown up to so far.
fn thrown(far: f64, picks: Picks) -> Change {
    Box::new(move |point, vertex, frame| if picks(vertex, frame) { shaken(point, vertex, frame, far) } else { point })
}

fn moved(far: f64, picks: Picks) -> Change {
    Box::new(move |[x, y, z], vertex, frame| if picks(vertex, frame) { [x, y - far, z] } else { [x, y, z] })
}

fn parked(far: f64, picks: Picks) -> Change {
    Box::new(move |point, vertex, frame| if picks(vertex, frame) { [0.0, -far, 0.0] } else { point })
}

fn scaled(by: fn(f64) -> f64) -> Change {
    Box::new(move |point, _, frame| point.map(|x| x * by(frame as f64 / (FRAMES - 1) as f64)))
}

/// The tolerances of the last lossy property: by default, and as a share.
fn tolerances(mut clip: Clip, share: &str) -> [f64; 2] {
    [vec![], vec![share.parse().unwrap()]].map(|asked| {
        let mut scene = clip.scene().clone();
        resolve_tolerances(&mut clip, &mut scene, &asked).unwrap().pop().unwrap()
    })
}

fn assert_near(found: [f64; 2], wanted: [f64; 2], within: f64, name: &str) {
    let is_near = found.iter().zip(wanted).all(|(found, wanted)| (found / wanted).max(wanted / found) <= within);
    assert!(is_near, "{name}: the tolerances are {found:?}, and should be about {wanted:?}");
}

#[test]
fn sizes_and_the_floor_come_from_the_ordinary_vertices() {
    for far in [300.0, 1e4, 1e6, 1e30] {
        let cases = [
            ("the last frame blows up", thrown(far, |_, frame| frame == FRAMES - 1)),
            ("the first frame is blown up", thrown(far, |_, frame| frame == 0)),
            ("most frames are blown up", thrown(far, |_, frame| frame >= 10)),
            ("all but the first are blown up", thrown(far, |_, frame| frame >= 1)),
            ("a part blows up for good", thrown(far, |vertex, frame| frame >= 10 && vertex % 5 < 2)),
            ("stray points in every frame", thrown(far, |vertex, frame| (vertex + frame) % 37 == 0)),
            ("one stray point in the first frame", thrown(far, |vertex, frame| vertex == 77 && frame == 0)),
            ("the last frame is far away", moved(far, |_, frame| frame == FRAMES - 1)),
            ("the first frame is far away", moved(far, |_, frame| frame == 0)),
            ("most frames are far away", moved(1e3 * far, |_, frame| frame >= 10)),
            ("a third is parked", parked(far, |vertex, _| vertex % 3 == 0)),
            ("nearly all are parked", parked(far, |vertex, _| vertex % 17 != 0)),
            ("all wait for their birth", parked(far, |vertex, frame| vertex % 19 >= frame)),
            ("most are parked, each in a place of its own", moved(far, |vertex, _| vertex % 3 != 0)),
        ];
        for (name, change) in &cases {
            for topology in [grid(SIDE), Topology::points(SIDE * SIDE)] {
                let clean = tolerances(changed(topology.clone(), &unchanged()), "0.01%");
                assert_near(tolerances(changed(topology, change), "0.01%"), clean, 1.25, &format!("{name}, {far}"));
            }
        }
    }
}

#[test]
fn a_mesh_that_blows_up_slowly_or_at_once_keeps_its_size() {
    let clean = tolerances(changed(grid(SIDE), &unchanged()), "0.01%");
    let slowly: Change =
        Box::new(|point, vertex, frame| shaken(point, vertex, frame, 1e-4 * 1.6f64.powi(frame as i32)));
    for (name, change) in [("slowly", slowly), ("at once", thrown(100.0, |_, frame| frame >= 1))] {
        assert_near(tolerances(changed(grid(SIDE), &change), "0.01%"), clean, 1.01, name);
    }
}

#[test]
fn what_grows_or_is_thin_keeps_its_whole_size() {
    let cases = [
        ("from nothing", scaled(|time| time)),
        ("easing in", scaled(|time| 0.001 + time * time)),
        ("hidden at first", scaled(|time| if time < 0.3 { 1e-4 } else { 1.0 })),
        ("absent for most of the clip", scaled(|time| f64::from(time > 0.8))),
    ];
    for (name, change) in &cases {
        for topology in [grid(SIDE), Topology::points(SIDE * SIDE)] {
            let clean = tolerances(changed(topology.clone(), &unchanged()), "0.01%");
            assert_near(tolerances(changed(topology, change), "0.01%"), clean, 1.05, name);
        }
    }

    // A ring of radius 1 with an apex, and with a second ring.
    for last_ring in [0.0, 1.0] {
        let point = |vertex: usize, _| {
            let radius = if vertex < 16 { 1.0 } else { last_ring };
            [radius * (vertex as f64).cos(), radius * (vertex as f64).sin(), if vertex < 16 { 0.0 } else { 300.0 }]
        };
        let faces = Vec::from_iter((0..16).map(|vertex| [vertex, (vertex + 1) % 16, vertex + 16]));
        let [_, share] = tolerances(clip(Topology::triangles(32, &faces).unwrap(), 2, point), "1%");
        assert!((3.0..3.01).contains(&share), "{share}");
    }
}

/// A sheet with an attribute of one channel.
fn with_attribute(positions: &Change, value: impl Fn(usize, usize) -> f32) -> Clip {
    let mut scene = Scene::single_mesh("test");
    scene.add_property(0, "heat", Kind::Vertex, 1);
    let add = |(number, frame): (usize, &Frame)| {
        let topology = Arc::clone(&frame.vertices(0).unwrap().topology);
        let values = (0..SIDE * SIDE).map(|vertex| value(vertex, number)).collect();
        let mut frame = frame.clone();
        frame.values.push(Some(Value::Vertices(Vertices { topology, values })));
        frame
    };
    Clip::new(scene, changed(grid(SIDE), positions).frames().iter().enumerate().map(add).collect())
}

fn heat(vertex: usize, frame: usize) -> f32 {
    (0.5 + 5.0 * ripple(SIDE, vertex, frame)[2]) as f32
}

#[test]
fn an_attribute_s_range_comes_from_its_ordinary_values() {
    let picks: [(&str, Picks); 5] = [
        ("one vertex", |vertex, _| vertex == 7),
        ("most vertices", |vertex, _| vertex % 7 != 0),
        ("one sample", |vertex, frame| vertex == 7 && frame == 0),
        ("one frame", |_, frame| frame == 0),
        ("half of the frames", |_, frame| frame < FRAMES / 2),
    ];
    for marker in [-999.0, -9999.0, 1e30, f32::MAX] {
        for (name, is_marked) in picks {
            let value = |vertex, frame| if is_marked(vertex, frame) { marker } else { heat(vertex, frame) };
            let found = tolerances(with_attribute(&unchanged(), value), "heat=1%");
            assert_near(found, [0.001, 0.01], 1.05, &format!("{marker} in {name}"));
        }
    }

    let uniform = |vertex, frame| if vertex == 7 { -9999.0 } else { frame as f32 / (FRAMES - 1) as f32 };
    assert_near(tolerances(with_attribute(&unchanged(), uniform), "heat=1%"), [0.001, 0.01], 1.05, "uniform");
    for (name, positions, first) in [("alone", unchanged(), FRAMES - 1), ("along", thrown(1e3, |_, it| it >= 10), 10)] {
        let value = |vertex, frame| match frame >= first {
            true => shaken([0.0; 3], vertex, frame, 1e3)[0] as f32,
            false => heat(vertex, frame),
        };
        assert_near(tolerances(with_attribute(&positions, value), "heat=1%"), [0.001, 0.01], 1.05, name);
    }
}

#[test]
fn an_attribute_that_fades_to_nothing_keeps_its_whole_range() {
    let spot = |vertex: usize, frame: usize| {
        let [x, y, _] = ripple(SIDE, vertex, frame);
        (-60.0 * ((x - 0.5).powi(2) + (y - 0.5).powi(2))).exp() as f32
    };
    assert_near(tolerances(with_attribute(&unchanged(), spot), "heat=1%"), [0.001, 0.01], 1.05, "a spot");
}

#[test]
fn markers_come_back_as_they_were_across_cuts() {
    for marker in [-99.0, -9999.0, f32::MAX] {
        let is_marked = |vertex: usize, frame: usize| vertex % 50 == 7 || (vertex % 50 == 9 && frame % 20 < 9);
        let value = |vertex, frame| if is_marked(vertex, frame) { marker } else { heat(vertex, frame) };
        let source = with_attribute(&unchanged(), value);
        let options = Options { segment_frames: Some(16), effort: Effort::Fast, ..Options::default() };
        let decoded = decode(&encode(&source, &[0.01, 0.001], options).unwrap().0).unwrap();
        assert!(worst_error(&source, &decoded, 1) <= 0.001);
        for (number, frame) in decoded.frames().iter().enumerate() {
            let mut values = frame.floats(1).unwrap().iter().enumerate();
            assert!(values.all(|(vertex, &value)| is_marked(vertex, number) == (value == marker)), "{marker}");
        }
    }
}

#[test]
fn outliers_cost_their_own_bytes() {
    const TOLERANCE: f64 = 1e-4;
    /// An escape has three floats, and says where they go.
    const BYTES: usize = 15;
    let clean = changed(grid(SIDE), &unchanged());
    let bytes = |clip: &Clip| round_trip(clip, TOLERANCE, Options::default()).bytes.len();
    let clean_bytes = bytes(&clean);
    for far in [100.0, 1e6] {
        let cases = [
            ("spikes", thrown(far, |vertex, frame| (vertex + 41 * frame) % 397 == 0)),
            ("the first frame", thrown(far, |_, frame| frame == 0)),
            ("the last frame", thrown(far, |_, frame| frame == FRAMES - 1)),
            ("a run of frames", thrown(far, |_, frame| (20..36).contains(&frame))),
            ("parked", parked(far, |vertex, _| vertex % 3 == 0)),
            ("far and moving", moved(1e4 * far, |vertex, _| vertex < SIDE * SIDE / 3)),
        ];
        for (name, change) in &cases {
            let source = changed(grid(SIDE), change);
            let is_new = |vertex: usize, frame: usize| {
                let own = position(&source, vertex, frame);
                own != position(&clean, vertex, frame) && (frame == 0 || own != position(&source, vertex, frame - 1))
            };
            let outliers = (0..SIDE * SIDE * FRAMES).filter(|at| is_new(at / FRAMES, at % FRAMES)).count();
            let rest = bytes(&source).saturating_sub(BYTES * outliers);
            assert!(2 * rest < 3 * clean_bytes, "{name}, {far}: the rest takes {rest} bytes, not {clean_bytes}");
        }
    }
}

#[test]
fn a_cut_of_the_camera_and_smooth_flight_take_no_escapes() {
    let flying: Change = Box::new(|[x, y, z], vertex, frame| [x + if vertex < 40 { frame as f64 } else { 0.0 }, y, z]);
    for change in [flying, moved(30.0, |_, frame| frame >= FRAMES - 2)] {
        for options in on_each_backend() {
            let trip = round_trip(&changed(grid(SIDE), &change), 1e-4, options);
            assert!(trip.is_lossy() && trip.part("escapes") <= trip.summary.properties[0].forms.len() as u64);
        }
    }
}
