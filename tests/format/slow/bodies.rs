use std::array::from_fn;

use super::arithmetic::{Vector, dot, length, minus, plus, square, times, two_to};
use super::entropy::{Stream, token};
use super::fields::Fields;
use super::pca::wide_sum;
use super::pose::{Point, Pose};
use super::regn::Regions;
use super::segm::Trajectory;

const NO_TURN: [f64; 4] = [1.0, 0.0, 0.0, 0.0];

#[derive(Clone, Copy, PartialEq)]
struct Motion {
    shift: Vector,
    turn: [f64; 4],
}

struct Visit {
    frame: usize,
    supports: Vec<usize>,
    parent: usize,
    share: f64,
}

pub fn read(fields: &mut Fields, pose: &Pose, regions: &Regions, frames: usize, trajectories: &mut [Trajectory]) {
    if regions.bodies == 0 {
        return;
    }
    let (origin, lattice, room): (Vector, _, _) = (from_fn(|_| f64::from(fields.int())), fields.f64(), fields.f64());
    let visits = visits(frames);
    Stream::read(fields, 32, |stream| {
        for label in regions.regions..regions.regions + regions.bodies {
            let vertices: Vec<usize> = (0..pose.points.len()).filter(|&v| regions.labels[v] == label).collect();
            let centre = vertices.iter().map(|&v| pose.points[v]).fold([0; 3], plus).map(|x| x / vertices.len() as i64);
            let offset = |vertex: usize| minus(pose.points[vertex], centre);
            let radius = (vertices.iter().map(|&v| square(offset(v))).fold(1, i64::max) as f64).sqrt();
            let mut motions = vec![Motion { shift: origin, turn: NO_TURN }; frames];
            let mut sizes = Vec::new();
            for visit in &visits {
                let symbols = read_symbols(stream, visit, &mut sizes);
                let step = 0.577 * room * visit.share;
                motions[visit.frame] = moved(predict(visit, &motions), symbols, step, step / (4.0 * radius * lattice));
            }
            for &vertex in &vertices {
                trajectories[vertex] =
                    motions.iter().flat_map(|motion| sample(motion, centre, offset(vertex), lattice)).collect();
            }
        }
    });
}

fn visits(frames: usize) -> Vec<Visit> {
    let ends = [0, frames - 1].into_iter().take(frames);
    let mut visits: Vec<Visit> =
        ends.map(|frame| Visit { frame, supports: vec![0, 0], parent: 0, share: 0.5 }).collect();
    while visits.len() < frames {
        let mut earlier: Vec<(usize, usize)> = visits.iter().enumerate().map(|(i, visit)| (visit.frame, i)).collect();
        earlier.sort();
        for i in 1..earlier.len() {
            let ((a, visit_a), (b, visit_b)) = (earlier[i - 1], earlier[i]);
            if b - a > 1 {
                let outer = earlier[..i - 1].last().into_iter().chain(earlier.get(i + 1)).map(|&(frame, _)| frame);
                visits.push(Visit {
                    frame: (a + b) / 2,
                    supports: [a, b].into_iter().chain(outer).collect(),
                    parent: visit_a.max(visit_b),
                    share: 1.0 - 0.0625 * f64::from(length((b - a) as u64) - 2),
                });
            }
        }
    }
    visits
}

fn read_symbols(stream: &mut Stream, visit: &Visit, sizes: &mut Vec<u64>) -> [f64; 6] {
    let earlier = sizes.last().map_or(0, |before| sizes[visit.parent] + 2 * before);
    let mut size = 0;
    let symbols = from_fn(|i| {
        let symbol = stream.signed(16 * (i / 3) + token((2 * earlier + 12 * size) / (2 + i as u64)).min(15));
        size += u64::from(symbol.unsigned_abs().min(1023));
        f64::from(symbol)
    });
    sizes.push(size);
    symbols
}

fn predict(visit: &Visit, motions: &[Motion]) -> Motion {
    let a = motions[visit.supports[0]];
    if a == motions[visit.supports[1]] {
        return a;
    }
    let (mut shift, mut turn) = ([0.0; 3], [0.0; 4]);
    for &support in &visit.supports {
        let others = || visit.supports.iter().filter(|&&other| other != support);
        let product = |from: usize| others().map(|&other| from as f64 - other as f64).product::<f64>();
        let (weight, motion) = (product(visit.frame) / product(support), motions[support]);
        shift = plus(shift, times(motion.shift, weight));
        turn = plus(turn, times(motion.turn, if dot(motion.turn, a.turn) < 0.0 { -weight } else { weight }));
    }
    let length = square(turn).sqrt();
    Motion { shift, turn: if length > 0.01 { turn.map(|x| x / length) } else { NO_TURN } }
}

fn moved(prediction: Motion, symbols: [f64; 6], step: f64, turn_step: f64) -> Motion {
    let m: Vector = from_fn(|i| symbols[3 + i] * turn_step);
    let [w, x, y, z] = [1.0 - square(m), 2.0 * m[0], 2.0 * m[1], 2.0 * m[2]].map(|x| x / (1.0 + square(m)));
    Motion {
        shift: from_fn(|i| prediction.shift[i] + symbols[i] * step),
        turn: [[w, -x, -y, -z], [x, w, z, -y], [y, -z, w, x], [z, y, -x, w]].map(|row| dot(prediction.turn, row)),
    }
}

fn sample(motion: &Motion, centre: Point, offset: Point, lattice: f64) -> [i32; 3] {
    let [w, x, y, z] = motion.turn;
    let vectors = [
        [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + w * z), 2.0 * (x * z - w * y)],
        [2.0 * (x * y - w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + w * x)],
        [2.0 * (x * z + w * y), 2.0 * (y * z - w * x), 1.0 - 2.0 * (x * x + y * y)],
    ];
    from_fn(|c| {
        let mean = (motion.shift[c] + centre[c] as f64 * lattice).round() as i32;
        let factors = (0..3).map(|k| (16 * offset[k] as i32, (vectors[k][c] * (lattice * two_to(20))).round() as i32));
        mean.wrapping_add(wide_sum(factors).0)
    })
}
