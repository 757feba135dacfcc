//! Normals of every layout, measured here without the crate's own measures.

mod common;

use std::io::Cursor;
use std::sync::Arc;

use common::{clip, clips, decode, encode, on_each_backend, rippling};
use i3d_gpu::Decoder;
use i3d_gpu::encode::Options;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{Clip, Frame, Kind, NORMALS, Scope, Source, Timing, Topology, Value, Vertices};
use nalgebra::{Rotation3, Vector3};

type Vector = Vector3<f64>;

/// The same clip with normals as property 1, and their indices as property 2.
fn shaded(
    clip: &Clip,
    scope: Scope,
    mut shade: impl FnMut(usize, &Vertices) -> (Vec<Vector>, Option<Vec<i32>>),
) -> Clip {
    let mut scene = clip.scene().clone();
    scene.add_property(0, NORMALS, Kind::Normal, 3);
    (scene.properties[1].scope, scene.properties[1].indices) =
        (scope, Some(scene.add_property(0, "picks", Kind::Integer, 1)));
    let frames = clip.frames().iter().enumerate().map(|(index, frame)| {
        let (normals, indices) = shade(index, frame.vertices(0).unwrap());
        let normals = Value::Floats(normals.iter().flatten().map(|&x| x as f32).collect());
        let values = vec![frame.values[0].clone(), Some(normals), indices.map(|it| Value::Integers(it.into()))];
        Frame { time: frame.time, values }
    });
    Clip::new(scene, frames.collect())
}

/// For each corner: its vertex, its face's normal times twice its area, and its angle.
fn corners(mesh: &Vertices) -> Vec<(usize, Vector, f64)> {
    let at = |vertex: u32| Vector3::from(mesh.values.as_chunks::<3>().0[vertex as usize]).cast::<f64>();
    let of_face = |face: &[u32]| {
        let around = |corner: usize| at(face[corner % face.len()]);
        let area: Vector = (0..face.len()).map(|corner| around(corner).cross(&around(corner + 1))).sum();
        let angle = |it: usize| (around(it + 1) - around(it)).angle(&(around(it + face.len() - 1) - around(it)));
        (0..face.len()).map(|corner| (face[corner] as usize, area, angle(corner))).collect::<Vec<_>>()
    };
    mesh.topology.faces().flat_map(of_face).collect()
}

fn flat(mesh: &Vertices) -> Vec<Vector> {
    corners(mesh).iter().map(|corner| corner.1.normalize()).collect()
}

fn smooth(mesh: &Vertices, by_angle: bool) -> Vec<Vector> {
    let mut sums = vec![Vector::zeros(); mesh.topology.vertices()];
    for (vertex, area, angle) in corners(mesh) {
        sums[vertex] += if by_angle { area.normalize() * angle } else { area };
    }
    sums.iter().map(Vector::normalize).collect()
}

fn per_corner(mesh: &Vertices, of_vertices: &[Vector]) -> Vec<Vector> {
    mesh.topology.corners().iter().map(|&vertex| of_vertices[vertex as usize]).collect()
}

fn normals(frame: &Frame) -> Vec<Vector> {
    frame.floats(1).unwrap().as_chunks::<3>().0.iter().map(|&normal| Vector3::from(normal).cast()).collect()
}

/// Asserts the angle and the length. Returns the decoded clip, and the normals' bits per vertex and frame.
fn round_trip(source: &Clip, tolerances: [f64; 2], options: Options) -> (Clip, f64) {
    let (bytes, outcome) = encode(source, &tolerances, options).unwrap();
    let (decoded, mut worst, mut samples) = (decode(&bytes).unwrap(), 0.0f64, 0);
    for (a, b) in source.frames().iter().zip(decoded.frames()) {
        assert_eq!((normals(a).len(), &a.values[2]), (normals(b).len(), &b.values[2]));
        for (a, b) in normals(a).into_iter().zip(normals(b)).filter(|(a, _)| a.norm().is_finite()) {
            assert!((a.norm() - b.norm()).abs() <= 0.005 * a.norm(), "{a} became {b}");
            worst = worst.max(a.cross(&b).norm().atan2(a.dot(&b) + 0.0).to_degrees());
        }
        samples += a.vertices(0).unwrap().topology.vertices();
    }
    assert!(worst <= tolerances[1] && (worst - outcome.deviations[1].worst).abs() < 1e-6, "{worst}");
    let parts = Decoder::new(Cursor::new(&bytes)).unwrap().summary().unwrap().parts;
    (decoded, 8.0 * parts.iter().find(|part| part.0 == "normals").unwrap().1 as f64 / samples as f64)
}

#[test]
fn the_normals_that_exporters_compute_cost_next_to_nothing() {
    let cloth = Clip::new(clips::cloth().scene().clone(), clips::cloth().frames()[24..].into());
    let mut scene = cloth.scene().clone();
    scene.properties.truncate(1);
    let cloth = Clip::new(
        scene,
        cloth.frames().iter().map(|it| Frame { time: it.time, values: it.values[..1].into() }).collect(),
    );
    let cases = [
        shaded(&cloth, Scope::Corner, |_, mesh| (flat(mesh), None)),
        shaded(&cloth, Scope::Corner, |_, mesh| (flat(mesh).iter().map(|normal| -normal).collect(), None)),
        shaded(&cloth, Scope::Vertex, |_, mesh| (smooth(mesh, true), None)),
        shaded(&cloth, Scope::Vertex, |_, mesh| (smooth(mesh, false), None)),
        shaded(&cloth, Scope::Corner, |_, mesh| (per_corner(mesh, &smooth(mesh, true)), None)),
        shaded(&cloth, Scope::Corner, |_, mesh| {
            (smooth(mesh, true), Some(bytemuck::cast_slice(mesh.topology.corners()).into()))
        }),
    ];
    let fast = || Options { effort: i3d_gpu::encode::Effort::Fast, ..Options::default() };
    for (case, source) in cases.iter().enumerate() {
        let [(_, fine), (_, coarse)] = [1e-4, 5e-3].map(|tolerance| round_trip(source, [tolerance, 2.0], fast()));
        assert!(fine < 0.05 && (0.2..8.0).contains(&coarse), "case {case}: {fine} and {coarse} bits");
    }
}

#[test]
fn a_turning_cube_keeps_its_hard_edges() {
    let faces = [[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]];
    let cube = clip(Topology::new(8, vec![4; 6], faces.concat()).unwrap(), 40, |vertex, frame| {
        let corner = Vector::from_fn(|axis, _| (vertex >> axis & 1) as f64 - 0.5);
        (Rotation3::new(Vector::new(0.1, 0.07, 0.03) * frame as f64) * corner).into()
    });
    let source = shaded(&cube, Scope::Corner, |_, mesh| (flat(mesh), None));
    for options in on_each_backend() {
        let (decoded, _) = round_trip(&source, [0.05, 2.0], Options { segment_frames: Some(16), ..options });
        for normals in decoded.frames().iter().map(normals) {
            assert!(normals.len() == 24 && normals.chunks(4).all(|face| face.iter().all(|normal| *normal == face[0])));
        }
    }
}

#[test]
fn smooth_normals_stay_equal_across_a_seam_and_sculpted_ones_are_carried() {
    let side = 20;
    let sheet = rippling(side, 60);
    // Every triangle has vertices of its own, as a scan's export has.
    let soup = |frame: &Frame| {
        let mesh = frame.vertices(0).unwrap();
        let corners = mesh.topology.corners();
        let topology = Topology::new(corners.len(), mesh.topology.sizes().into(), (0..corners.len() as u32).collect());
        let values: Vec<f32> =
            corners.iter().flat_map(|&vertex| mesh.values.as_chunks::<3>().0[vertex as usize]).collect();
        Frame::single_mesh(frame.time, &Arc::new(topology.unwrap()), values)
    };
    let whole = |index: usize| sheet.frames()[index].vertices(0).unwrap();
    let split = Clip::new(sheet.scene().clone(), sheet.frames().iter().map(soup).collect());
    let split = shaded(&split, Scope::Vertex, |index, _| (per_corner(whole(index), &smooth(whole(index), true)), None));
    let (decoded, bits) = round_trip(&split, [2e-3, 2.0], Options::default());
    let (found, corners) = (normals(&decoded.frames()[30]), whole(0).topology.corners());
    let first = |vertex: u32| corners.iter().position(|&other| other == vertex).unwrap();
    assert!(
        bits < 0.4 && corners.iter().zip(&found).all(|(&vertex, normal)| *normal == found[first(vertex)]),
        "{bits}"
    );

    let tilt = |vertex: usize| 0.4 * Vector::new(Random(vertex as u64).signed(), Random(!vertex as u64).signed(), 0.0);
    let sculpted = shaded(&clips::shards(4, 8, 60), Scope::Vertex, |_, mesh| {
        let at = |vertex: usize| Vector3::from(mesh.values.as_chunks::<3>().0[vertex]).cast::<f64>();
        let turned = |it: usize| (at(it / 64 * 64 + 7) - at(it / 64 * 64)) * tilt(it).x * 5.0;
        (smooth(mesh, true).iter().enumerate().map(|(it, normal)| (normal + turned(it)).normalize()).collect(), None)
    });
    let (_, bits) = round_trip(&sculpted, [1e-5, 2.0], Options::default());
    assert!(bits < 0.5, "{bits}");
}

#[test]
fn any_normals_keep_their_angle() {
    let odd =
        [Vector::zeros(), Vector::repeat(f64::NAN), Vector::repeat(1e-35), Vector::new(0.0, 3e37, 0.0), -Vector::z()];
    let (sheet, points) = (rippling(6, 140), clips::swirl(30, 5));
    let mut random = Random(7);
    let mut wild = |count: usize| -> Vec<Vector> {
        let mut one = |_| odd.get(random.below(40)).copied().unwrap_or(Vector::from_fn(|_, _| random.signed()) * 3.0);
        (0..count).map(&mut one).collect()
    };
    let cases = [
        shaded(&sheet, Scope::Vertex, |_, _| (wild(36), None)),
        shaded(&sheet, Scope::Face, |_, _| (wild(50), None)),
        shaded(&sheet, Scope::Object, |_, _| (wild(1), None)),
        shaded(&sheet, Scope::Corner, |frame, _| (wild(frame / 3 % 4 * 50), None)),
        shaded(&sheet, Scope::Corner, |frame, _| {
            (wild(9), Some((0..150).map(|it| (it * frame as i32) % 11 - 1).collect()))
        }),
        shaded(&sheet, Scope::Corner, |frame, _| (wild(9), Some((0..150).map(|it| (it * frame as i32) % 7).collect()))),
        shaded(&points, Scope::Vertex, |_, _| (wild(30), None)),
    ];
    for (source, degrees) in cases.iter().flat_map(|case| [0.0, 0.01, 2.0, 45.0, 500.0].map(|degrees| (case, degrees)))
    {
        let (decoded, _) =
            round_trip(source, [1e-2, degrees], Options { segment_frames: Some(50), ..Options::default() });
        let is_nan = |clip: &Clip| clip.frames().iter().flat_map(normals).map(|it| it.x.is_nan()).collect::<Vec<_>>();
        assert_eq!(is_nan(&decoded), is_nan(source));
    }
}

#[test]
fn normals_with_times_of_their_own_decode_alike_in_any_order() {
    let source = shaded(&rippling(10, 50), Scope::Corner, |_, mesh| (flat(mesh), None));
    for timing in [Timing::Keys, Timing::Constant] {
        let (mut scene, mut frames) = (source.scene().clone(), source.frames().to_vec());
        scene.properties[1].timing = timing;
        for (index, frame) in frames.iter_mut().enumerate() {
            frame.values[0].take_if(|_| index % 7 == 3);
            frame.values[1] = source.frames()[if timing == Timing::Keys { index / 4 } else { 0 }].values[1].clone();
        }
        let options = Options { segment_frames: Some(12), ..Options::default() };
        let (bytes, outcome) = encode(&Clip::new(scene, frames), &[0.01, 2.0], options).unwrap();
        let (forwards, mut decoder) = (decode(&bytes).unwrap(), Decoder::new(Cursor::new(&bytes)).unwrap());
        assert!((0..50).map(|it| it * 17 % 50).all(|it| decoder.frame(it).unwrap() == forwards.frames()[it]));
        assert!(
            forwards.frames()[44].values[1] == forwards.frames()[47].values[1] && outcome.deviations[1].worst <= 2.0
        );
    }
}
