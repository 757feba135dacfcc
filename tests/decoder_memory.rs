//! The heap that decoding and coding take, against their limits. One test, since the heap is shared.

mod common;
#[path = "common/heap.rs"]
mod heap;

use std::io::Cursor;
use std::sync::Arc;

use common::cases::in_submeshes;
use common::limit::least_memory;
use common::{clip, clips, encode, ripple};
use i3d_gpu::Decoder;
use i3d_gpu::encode::{Ablation, Effort, Encoder, Options};
use i3d_gpu::io::generated::grid;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{
    Clip, Frame, Kind, NORMALS, Object, POSITIONS, Scene, Scope, Shape, Sink, Source, Timing, Topology, Value, Vertices,
};

const SIDE: usize = 50;
const FRAMES: usize = 240;

/// The most bytes that are held while all frames are decoded, and then played backwards.
fn peak(file: &[u8], memory: u64) -> u64 {
    let mut positions = vec![0.0; 1 << 18];
    let file = file.to_vec();
    let before = heap::reset_peak();
    let mut decoder = Decoder::within(Cursor::new(file), memory).unwrap();
    let frames = decoder.times().len();
    decoder.read_ahead(0..frames).unwrap();
    (0..frames).for_each(|frame| _ = decoder.frame(frame).unwrap());
    (0..frames).rev().for_each(|frame| _ = decoder.fill_mesh(0, frame as f64 - 0.5, &mut positions, None).unwrap());
    (heap::peak() - before) as u64
}

fn noise(side: usize, frames: usize) -> Clip {
    let mut random = Random(1);
    clip(grid(side), frames, |vertex, frame| ripple(side, vertex, frame).map(|x| x + 0.01 * random.signed()))
}

fn summary(file: &[u8]) -> i3d_gpu::PropertySummary {
    Decoder::new(Cursor::new(file)).unwrap().summary().unwrap().properties.remove(0)
}

/// Each is the costliest of its kind: in coefficients, in exact samples, in holds and in trajectories.
fn costly_clips() -> [(&'static str, Clip, f64, Effort); 4] {
    let stuttering = clip(grid(SIDE), FRAMES, |vertex, frame| ripple(SIDE, vertex, (frame + vertex) / 2));
    [
        ("pca", noise(SIDE, FRAMES), 1e-4, Effort::Fast),
        ("lossless", noise(SIDE, FRAMES), 0.0, Effort::Fast),
        ("pca", stuttering, 1e-4, Effort::Fast),
        ("cloth", clips::cloth(), 2e-4, Effort::Default),
    ]
}

/// A file of a sheet whose normals alone take more than the memory, and the most bytes that are held while it is made.
fn shaded_file(memory: u64) -> (Vec<u8>, u64) {
    const SIDE: usize = 100;
    let topology = Arc::new(grid(SIDE));
    let mut scene = Scene::single_mesh("sheet");
    let normals = scene.add_property(0, NORMALS, Kind::Normal, 3);
    scene.properties[normals].scope = Scope::Corner;
    let before = heap::reset_peak();
    let options = Options { effort: Effort::Fast, memory, segment_frames: Some(300), ..Options::default() };
    let mut encoder = Encoder::new(Vec::new(), &scene, &[1e-3, 2.0], options).unwrap();
    for index in 0..=memory as usize / (12 * topology.corners().len()) {
        let points = Vec::from_iter((0..SIDE * SIDE).map(|vertex| ripple(SIDE, vertex, index).map(|x| x as f32)));
        let mut frame = Frame::single_mesh(index as f64, &topology, points.concat());
        let normal = |&vertex: &u32| [3.0 * points[vertex as usize][2], 0.0, 1.0];
        frame.values.push(Some(Value::Floats(topology.corners().iter().flat_map(normal).collect())));
        encoder.push(&frame).unwrap();
    }
    (encoder.finish().unwrap().0, (heap::peak() - before) as u64)
}

/// The most bytes that are held while a scene is coded whose objects come and go, and together outgrow the memory.
fn passing_objects(memory: u64) -> u64 {
    const SHOWN: usize = 40;
    let topology = Arc::new(Topology::points(4000));
    let mut scene = Scene::default();
    for object in 0..5 * memory as usize / 4 / (SHOWN * 12 * topology.vertices()) {
        scene.objects.push(Object::new(&format!("puff{object}"), None, Shape::Points));
        let positions = scene.add_property(object, POSITIONS, Kind::Vertex, 3);
        scene.properties[positions].timing = Timing::Keys;
    }
    let count = scene.objects.len();
    let before = heap::reset_peak();
    let options = Options { effort: Effort::Fast, memory, ..Options::default() };
    let mut encoder = Encoder::new(Vec::new(), &scene, &vec![0.1; count], options).unwrap();
    for index in 0..count * SHOWN {
        let mut frame = Frame::empty(index as f64, &scene);
        let values = (0..3 * topology.vertices()).map(|at| (at + index % SHOWN) as f32).collect();
        frame.values[index / SHOWN] = Some(Value::Vertices(Vertices { topology: Arc::clone(&topology), values }));
        encoder.push(&frame).unwrap();
    }
    let file = encoder.finish().unwrap().0;
    let peak = heap::peak() - before;
    let mut decoder = Decoder::new(Cursor::new(file)).unwrap();
    assert!((decoder.frame(SHOWN + 7).unwrap().floats(1).unwrap()[5] - 12.0).abs() <= 0.1);
    peak as u64
}

#[test]
fn a_decoder_and_an_encoder_stay_within_their_limits() {
    // Each thread has memory of its own.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(8).build().unwrap();
    for (form, source, tolerance, effort) in costly_clips() {
        let vertices = source.frames()[0].vertices(0).unwrap().topology.vertices();
        for submeshes in [1, 4] {
            let without = if form == "pca" { vec![Ablation::Cloth] } else { Vec::new() };
            let options =
                Options { effort, without, ..in_submeshes(vertices.div_ceil(submeshes), source.frames().len() / 2) };
            let file = encode(&source, &[tolerance], options).unwrap().0;
            let found = summary(&file);
            assert!(found.forms.contains(&form) && found.submeshes[0] == submeshes, "{found:?}");
            let least = least_memory(&file, 1 << 30);
            for memory in [least, 5 * least / 4, 3 * least / 2, 2 * least, 5 * least / 2] {
                let peak = pool.install(|| peak(&file, memory));
                assert!(peak <= memory, "{form} in {submeshes} submeshes takes {peak} bytes of {memory}");
            }
        }
    }

    // A file decodes within the memory that made it, whether that goes to many frames or to many vertices.
    let memory = 64 << 20;
    for source in [noise(150, 130), noise(230, 24)] {
        let options = Options { effort: Effort::Fast, memory, segment_frames: Some(130), ..Options::default() };
        let file = encode(&source, &[1e-3], options).unwrap().0;
        let found = summary(&file);
        assert!(found.submeshes[0] > 1 && !found.cuts.is_empty(), "the memory was no constraint: {found:?}");
        assert!(pool.install(|| peak(&file, memory)) <= memory);
    }

    for (file, coding) in [shaded_file(memory), pool.install(|| shaded_file(memory))] {
        let decoding = pool.install(|| peak(&file, memory));
        assert!(coding.max(decoding) <= memory, "normals take {coding} and {decoding} bytes of {memory}");
    }
    assert!(passing_objects(memory) <= memory);
}
