//! Random clips with random settings. `SEEDS=1000..5000` tries others than the usual ones.

use std::ops::Range;
use std::sync::Arc;

use i3d_gpu::encode::{Effort, Options};
use i3d_gpu::io::generated::grid;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{Clip, Frame, Scene, Topology};

use crate::common::clips::shard;
use crate::common::{decode, encode, grids, on_each_backend, position, ripple, worst_error};

pub fn pick<T: Copy>(random: &mut Random, all: &[T]) -> T {
    all[random.below(all.len())]
}

pub fn seeds() -> Range<u64> {
    let seeds = std::env::var("SEEDS").unwrap_or("0..150".into());
    let (first, end) = seeds.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

fn mesh(random: &mut Random) -> Topology {
    let vertices = pick(random, &[1, 2, 63, 64, 65, 300, 700]);
    match random.below(4) {
        0 => Topology::points(vertices),
        1 => grid(vertices.isqrt() + 1),
        2 => grids(4, vertices.div_ceil(16)),
        _ => {
            let sizes = Vec::from_iter((0..vertices).map(|_| random.below(7) as u32));
            let corners = (0..sizes.iter().sum()).map(|_| random.below(vertices) as u32).collect();
            Topology::new(vertices, sizes, corners).unwrap()
        }
    }
}

/// The frames of one topology, about 1 in size.
fn span(random: &mut Random, vertices: usize, frames: usize) -> Vec<Vec<[f64; 3]>> {
    let (motion, noise) = (random.below(5), pick(random, &[0.0, 0.0, 1e-4, 0.05]));
    let (side, [twins, resting, parked]) = (vertices.isqrt() + 1, [0; 3].map(|_| pick(random, &[usize::MAX, 3, 40])));
    let parking = pick(random, &[[3e7, -0.0, 1.0], [0.0, -99.0, 0.0], [40.3, 7.7, 0.1]]);
    let parked_frames = pick(random, &[4, 9]);
    let blown_up = [0..0, 0..0, 0..1, 5..11, 12..frames][random.below(5)].clone();
    let at = |vertex: usize, frame: usize| {
        let vertex = if vertex % twins == 1 { vertex - 1 } else { vertex };
        let frame = if vertex % resting == 2 { frame / 7 * 7 } else { frame };
        let mut dice = Random((vertex * 1000 + frame) as u64);
        let point = match motion {
            _ if vertex % parked == 2 && frame % 9 < parked_frames => parking,
            _ if blown_up.contains(&frame) => [0; 3].map(|_| 200.0 * dice.signed()),
            0 => ripple(side, vertex, frame),
            1 => shard(vertex / 16, 4, vertex % 16, frame),
            2 => ripple(side, vertex, 0).map(|x| x * (frame * frame) as f64),
            3 => ripple(side, vertex, frame).map(|x| (64.0 * x).round() / 64.0),
            _ => [vertex as f64 / vertices as f64, 0.0, f64::from(frame % 11 > 5)],
        };
        point.map(|x| x + noise * dice.signed())
    };
    (0..frames).map(|frame| (0..vertices).map(|vertex| at(vertex, frame)).collect()).collect()
}

fn check(seed: u64, backends: &[Options]) -> bool {
    let random = &mut Random(seed);
    let scale = pick(random, &[1.0, 1.0, 100.0, 1e-3, 1e-20, 1e-41, 1e25]);
    let offset = scale * pick(random, &[0.0, 0.0, 150.0, -1e5]);
    let tolerance = scale * pick(random, &[0.0, 1e-8, 1e-5, 1e-4, 1e-3, 1e-3, 1.0 / 128.0, 0.1, 50.0]);
    let mut frames = Vec::new();
    for _ in 0..pick(random, &[1, 1, 3]) {
        let (topology, length) = (Arc::new(mesh(random)), pick(random, &[1, 2, 3, 17, 40]));
        for points in span(random, topology.vertices(), length) {
            let values = Vec::from_iter(points.into_iter().flatten().map(|x| (scale * x + offset) as f32));
            frames.push(Frame::single_mesh(frames.len() as f64, &topology, values));
        }
    }
    let options = Options {
        effort: pick(random, &[Effort::Fast, Effort::Default, Effort::Max]),
        segment_frames: pick(random, &[None, None, Some(2), Some(7), Some(16)]),
        ..backends[pick(random, &[0, 0, 0, backends.len() - 1])].clone()
    };

    let source = Clip::new(Scene::single_mesh("random"), frames);
    let (file, _) = encode(&source, &[tolerance], options).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    let decoded = decode(&file).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    let worst = worst_error(&source, &decoded, 0);
    assert!(worst <= tolerance, "seed {seed}: {worst} is beyond {tolerance}");
    for (frame, pair) in (1..).zip(source.frames().windows(2)) {
        let [before, now] = [0, 1].map(|it| &pair[it].vertices(0).unwrap().topology);
        for vertex in (0..now.vertices()).filter(|_| Arc::ptr_eq(before, now)) {
            let [was, is] =
                [&source, &decoded].map(|clip| position(clip, vertex, frame - 1) == position(clip, vertex, frame));
            assert!(is || !was, "seed {seed}: vertex {vertex} moves in frame {frame}");
        }
    }
    worst > 0.0
}

#[test]
fn the_bound_holds_the_faces_come_back_and_what_is_still_stays_so() {
    let (seeds, backends) = (seeds(), on_each_backend());
    let lossy = seeds.clone().filter(|&seed| check(seed, &backends)).count();
    assert!(5 * lossy >= seeds.count(), "only {lossy} clips were coded with loss");
}
