//! Choosing submeshes, moving faces and values into them, and their chunk.

use std::sync::Arc;

use i3d_gpu::coding::canvas::Canvas;
use i3d_gpu::coding::samples::Samples;
use i3d_gpu::coding::submeshes::Submeshes;
use i3d_gpu::encode::submeshes::cut;
use i3d_gpu::io::generated::grid;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::Topology;

use crate::common::{grids, ripple};

fn frames(vertices: usize, count: usize, mut position: impl FnMut(usize, usize) -> [f64; 3]) -> Vec<Arc<[f32]>> {
    let frame = |frame| (0..vertices).flat_map(|vertex| position(vertex, frame).map(|x| x as f32)).collect();
    (0..count).map(frame).collect()
}

fn sheet(side: usize) -> Vec<Arc<[f32]>> {
    frames(side * side, 3, |vertex, frame| ripple(side, vertex, frame))
}

fn shuffled(count: usize) -> Vec<u32> {
    let mut random = Random(1);
    let mut order = Vec::from_iter(0..count as u32);
    (1..count).for_each(|place| order.swap(place, random.below(place + 1)));
    order
}

/// A sheet whose vertex numbers are in random order.
fn scattered_sheet(side: usize) -> (Topology, Vec<Arc<[f32]>>) {
    let faces = grid(side);
    let numbers = shuffled(side * side);
    let corners = faces.corners().iter().map(|&vertex| numbers[vertex as usize]).collect();
    let mut origins = vec![0; numbers.len()];
    numbers.iter().enumerate().for_each(|(origin, &number)| origins[number as usize] = origin);
    let frames = frames(side * side, 3, |vertex, frame| ripple(side, origins[vertex], frame));
    (Topology::new(side * side, faces.sizes().into(), corners).unwrap(), frames)
}

fn sizes(submeshes: &Submeshes) -> Vec<usize> {
    (0..submeshes.count()).map(|submesh| submeshes.vertices(submesh).len()).collect()
}

/// The length of a chunk that has come back.
fn chunk_bytes(submeshes: &Submeshes, topology: &Topology) -> usize {
    let bytes = submeshes.write(topology);
    assert!(Submeshes::read(&bytes, topology).unwrap().labels() == submeshes.labels());
    bytes.len()
}

/// The share of the faces that lie in one submesh.
fn whole_faces(submeshes: &Submeshes, topology: &Topology) -> f64 {
    let label = |vertex: &u32| submeshes.labels()[*vertex as usize];
    let whole = topology.faces().filter(|face| face.iter().all(|vertex| label(vertex) == label(&face[0])));
    whole.count() as f64 / topology.sizes().len() as f64
}

#[test]
fn a_sheet_is_cut_into_the_fewest_even_and_compact_submeshes() {
    for (most_vertices, count) in [(40_000, 1), (39_999, 2), (6000, 7), (4000, 10), (1200, 34)] {
        let submeshes = cut(&sheet(200), 3, &grid(200), most_vertices);
        assert_eq!(submeshes.count(), count);
        assert!(sizes(&submeshes).iter().all(|size| size.abs_diff(40_000 / count) <= 1), "{:?}", sizes(&submeshes));
        assert!(whole_faces(&submeshes, &grid(200)) > 0.93);
    }
}

#[test]
fn only_borders_cost_bytes_however_the_vertices_are_numbered() {
    for (topology, frames) in [(grid(200), sheet(200)), scattered_sheet(200)] {
        let bytes = chunk_bytes(&cut(&frames, 3, &topology, 6000), &topology);
        assert!(bytes < 300, "{bytes} bytes");
        assert!(chunk_bytes(&Submeshes::ranges(40_000, 6000), &topology) < 20);
    }
}

#[test]
fn a_collapsed_frame_and_a_far_vertex_do_not_decide_the_cut() {
    let (topology, mut frames) = scattered_sheet(100);
    Arc::make_mut(&mut frames[1])[2] = 1e30;
    frames[0] = vec![0.0; 30_000].into();
    frames[2] = Arc::clone(&frames[0]);
    assert!(whole_faces(&cut(&frames, 3, &topology, 2500), &topology) > 0.96);
}

#[test]
fn pieces_that_fit_stay_whole_even_if_only_coincident_vertices_join_them() {
    // Pairs of sheets meet in one vertex, and all overlap in space.
    let position = |vertex: usize, frame| {
        let piece = if vertex.is_multiple_of(100) { vertex / 200 * 2 } else { vertex / 100 };
        ripple(10, vertex % 100, frame).map(|x| x + 0.01 * (piece * 7 % 40) as f64)
    };
    let submeshes = cut(&frames(4000, 5, position), 3, &grids(10, 40), 1000);
    assert_eq!(sizes(&submeshes), [1000; 4]);
    assert!(submeshes.labels().chunks(200).all(|pair| pair.iter().all(|&label| label == pair[0])));
}

#[test]
fn coincident_vertices_stay_together_unless_they_are_too_many() {
    let faces = grid(40);
    let origins = faces.corners();
    let soup = Topology::new(origins.len(), faces.sizes().into(), (0..origins.len() as u32).collect()).unwrap();
    let moving = frames(origins.len(), 6, |vertex, frame| ripple(40, origins[vertex] as usize, frame));
    let submeshes = cut(&moving, 3, &soup, 900);
    let mut homes = vec![None; 1600];
    for (&origin, &label) in origins.iter().zip(submeshes.labels()) {
        assert_eq!(*homes[origin as usize].get_or_insert(label), label);
    }
    assert!(submeshes.largest() <= 900 && submeshes.count() <= origins.len().div_ceil(900) + 1);

    assert_eq!(sizes(&cut(&frames(1600, 2, |_, _| [1.0; 3]), 3, &faces, 400)), [400; 4]);
}

#[test]
fn values_that_do_not_follow_the_mesh_give_way_to_its_order() {
    let mut random = Random(2);
    let noise = frames(10_000, 2, |_, _| [0; 3].map(|_| random.signed()));
    let (topology, _) = scattered_sheet(100);
    assert!(whole_faces(&cut(&noise, 3, &topology, 3000), &topology) > 0.95);
}

#[test]
fn a_cloud_in_random_order_is_still_cut_in_space() {
    let mut random = Random(3);
    let cloud = frames(10_000, 1, |_, _| [3.0, 1.0, 1.0].map(|extent| extent * random.signed()));
    let submeshes = cut(&cloud, 3, &Topology::points(10_000), 5000);
    let xs = |submesh| submeshes.vertices(submesh).iter().map(|&vertex| cloud[0][3 * vertex as usize]);
    assert!(xs(0).fold(f32::MIN, f32::max) <= xs(1).fold(f32::MAX, f32::min));
    assert!(8 * chunk_bytes(&submeshes, &Topology::points(10_000)) < 10_500);
}

#[test]
fn a_submesh_has_the_corners_that_lie_in_it() {
    let faces: [&[u32]; 6] = [&[0, 2, 4], &[0, 1, 2], &[5, 0, 3, 2, 1], &[], &[4], &[1, 6]];
    let topology = Topology::new(7, faces.map(|face| face.len() as u32).into(), faces.concat()).unwrap();
    let submeshes = Submeshes::from_labels(vec![0, 1, 0, 1, 0, 1, 2], 3);
    let even = Topology::new(3, vec![3, 2, 2], vec![0, 1, 2, 0, 1, 0, 1]).unwrap();
    let odd = Topology::new(3, vec![3], vec![2, 1, 0]).unwrap();
    assert_eq!(submeshes.topologies(&topology), [even, odd, Topology::points(1)]);
    assert_eq!(Submeshes::whole(7).topologies(&topology), std::slice::from_ref(&topology));
    chunk_bytes(&submeshes, &topology);

    // Enough faces for several tasks.
    assert!(Submeshes::ranges(3 * 22_500, 22_500).topologies(&grids(150, 3)) == [grid(150), grid(150), grid(150)]);
}

#[test]
fn values_come_back_from_their_submeshes() {
    let scattered = Submeshes::from_labels(shuffled(100).iter().map(|number| number % 3).collect(), 3);
    for submeshes in [scattered, Submeshes::ranges(100, 30), Submeshes::whole(100)] {
        for channels in 1..=4 {
            let frame: Arc<[f32]> = (0..100 * channels).map(|place| place as f32).collect();
            let gather = |submesh: usize| {
                let mut own = vec![f32::NAN; submeshes.vertices(submesh).len() * channels];
                submeshes.gather(submesh, &frame, channels, &mut own);
                Arc::from(own)
            };
            let parts: Vec<Arc<[f32]>> = (0..submeshes.count()).map(gather).collect();
            let mut scattered = vec![f32::NAN; frame.len()];
            for (submesh, part) in parts.iter().enumerate() {
                let firsts = submeshes.vertices(submesh).iter().map(|&vertex| (vertex as usize * channels) as f32);
                assert!(part.iter().copied().step_by(channels).eq(firsts));
                let samples = Samples { range: 0..1, channels, frames: vec![Arc::clone(part)] };
                for (task, values) in scattered.chunks_mut(37 * channels).enumerate() {
                    Canvas::new(&mut [values], [37 * task, 0], channels, Some(submeshes.vertices(submesh)))
                        .copy_from(&samples);
                }
            }
            assert!(submeshes.merge(&parts, channels) == frame && scattered == *frame);
        }
    }
}

#[test]
fn a_damaged_chunk_is_an_error_or_another_sound_partition() {
    let topology = grid(12);
    for submeshes in [cut(&sheet(12), 3, &topology, 30), Submeshes::ranges(144, 30)] {
        let bytes = submeshes.write(&topology);
        for bit in 0..8 * bytes.len() {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            if let Ok(other) = Submeshes::read(&damaged, &topology) {
                assert_eq!(sizes(&other), sizes(&submeshes), "bit {bit}");
            }
            assert!(Submeshes::read(&bytes[..bit / 8], &topology).is_err());
        }
        assert!(Submeshes::read(&bytes, &grid(13)).is_err());
    }
}
