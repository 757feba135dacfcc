//! Fresh files with constants that are predicted over their meshes.

use std::collections::HashSet;
use std::sync::Arc;

use i3d_gpu::encode::Options;
use i3d_gpu::io::generated::grid;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{Kind, POSITIONS, Scope, Shape, Timing, Topology, UVS, Value, Vertices};

use crate::assert_meets;
use crate::common::parts::compressed;
use crate::common::ripple;
use crate::common::stage::Stage;
use crate::slow::Feature::{self, *};

const SIDE: usize = 24;

/// Quads, some split and some merged, then a fan of 40 and faces of 1 to 6 corners. The last row of vertices is loose.
fn odd_faces() -> Topology {
    let mut faces: Vec<Vec<usize>> = Vec::new();
    for (y, x) in (0..SIDE - 4).flat_map(|y| (0..SIDE - 2).step_by(2).map(move |x| (y, x))) {
        let [a, b, c] = [0, 1, 2].map(|step| y * SIDE + x + step);
        let [d, e, f] = [a, b, c].map(|vertex| vertex + SIDE);
        faces.extend(match (x + 3 * y) % 11 {
            0 => vec![vec![a, b, c, f, e, d]],
            1 => vec![vec![a, b, e], vec![a, e, d], vec![b, c, f, e]],
            _ => vec![vec![a, b, e, d], vec![b, c, f, e]],
        });
    }
    let hub = SIDE * (SIDE - 3);
    // Out of order, so that the limit of 32 corners changes the walk.
    faces.extend((0..40).map(|blade| 1 + blade * 7 % 40).map(|spoke| vec![hub, hub + spoke, hub + spoke + 1]));
    let mut random = Random(1);
    faces.extend((1..=6).cycle().take(30).map(|size| Vec::from_iter((0..size).map(|_| 100 + random.below(6)))));
    let sizes = faces.iter().map(|face| face.len() as u32).collect();
    Topology::new(SIDE * SIDE, sizes, faces.concat().into_iter().map(|vertex| vertex as u32).collect()).unwrap()
}

fn constant(stage: &mut Stage, name: &str, channels: usize, scope: Scope, value: Value) -> usize {
    let kind = (value.kind(), channels, Timing::Constant);
    let property = stage.property(0, name, kind, move |_| Some(value.clone()));
    stage.0.properties[property].scope = scope;
    property
}

/// Checks what `add` gives to a moving mesh, on a grid of triangles and on odd faces.
fn check(tolerances: &[&str], features: &[Feature], add: impl Fn(&mut Stage, &Topology)) {
    for (name, topology, patterns) in
        [("triangles", grid(SIDE), &[Tip][..]), ("odd faces", odd_faces(), &[Tip, LastOfAQuad, Onward])]
    {
        let mut stage = Stage::default();
        let object = stage.object("sheet", None);
        stage.0.objects[object].shape = Shape::Mesh;
        let shared = Arc::new(topology.clone());
        stage.property(object, POSITIONS, (Kind::Vertex, 3, Timing::Keys), move |frame| {
            let values = (0..SIDE * SIDE).flat_map(|vertex| ripple(SIDE, vertex, frame)).map(|x| x as f32).collect();
            Some(Value::Vertices(Vertices { topology: Arc::clone(&shared), values }))
        });
        add(&mut stage, &topology);
        assert_meets(
            name,
            &compressed(&stage.clip(3), tolerances, &Options::default()),
            &[features, patterns].concat(),
        );
    }
}

/// Each corner's place in an atlas of islands, each of which has room for all vertices.
fn atlas(topology: &Topology) -> Vec<usize> {
    let island_of_face =
        |(face, &size): (usize, &u32)| vec![if face % 61 == 7 { face % 4 } else { face / 250 }; size as usize];
    let islands = topology.sizes().iter().enumerate().flat_map(island_of_face);
    islands.zip(topology.corners()).map(|(island, &vertex)| island * SIDE * SIDE + vertex as usize).collect()
}

fn uv(place: usize) -> [f32; 2] {
    let [u, v, _] = ripple(SIDE, place, 0);
    [u as f32, v as f32]
}

fn add_corner_uvs(stage: &mut Stage, topology: &Topology) {
    constant(stage, UVS, 2, Scope::Corner, Value::Floats(atlas(topology).into_iter().flat_map(uv).collect()));
}

#[test]
fn floats_of_corners_decode_exact_and_rounded() {
    check(&["0.001"], &[WedgeFloats], add_corner_uvs);
    check(&["0.001", "uvs=0.0001"], &[WedgeFloats, RoundedFloats], add_corner_uvs);
}

#[test]
fn floats_with_indices_decode() {
    check(&["0.001"], &[WedgeIndices, IndexedFloats, LooseElement], |stage, topology| {
        // The elements are in the order of their first use, but for a few swaps. The last is unused.
        let places = atlas(topology);
        let mut seen = HashSet::new();
        let mut used = Vec::from_iter(places.iter().copied().chain([9999]).filter(|&place| seen.insert(place)));
        (20..500).step_by(37).for_each(|element| used.swap(element, element - 9));
        let indices = places.iter().map(|place| used.iter().position(|it| it == place).unwrap() as i32).collect();
        let uvs = constant(stage, UVS, 2, Scope::Corner, Value::Floats(used.iter().flat_map(|&it| uv(it)).collect()));
        let indices = constant(stage, "uv indices", 1, Scope::Corner, Value::Integers(indices));
        stage.0.properties[uvs].indices = Some(indices);
    });
}

#[test]
fn floats_of_vertices_decode_with_flat_areas_and_both_zeros() {
    check(&["0.001"], &[VertexFloats, ValueOfA, ValueOfB], |stage, _| {
        let colour = |vertex: usize| {
            let [x, y, z] = ripple(SIDE, vertex, 0).map(|part| part as f32);
            let zero = if vertex.is_multiple_of(3) { -0.0 } else { 0.0 };
            let extreme = if vertex.is_multiple_of(2) { f32::MAX } else { f32::MIN };
            [x, if vertex % 200 < 2 { extreme } else { y }, if z > 0.0 { z } else { zero }, (4.0 * x).floor()]
        };
        constant(stage, "colours", 4, Scope::Vertex, Value::Floats((0..SIDE * SIDE).flat_map(colour).collect()));
    });
}
