use std::array::from_fn;
use std::collections::{BTreeSet, HashMap};

use super::Faces;
use super::adaptive::Adaptive;
use super::arithmetic::{Vector, cross, dot, first_largest, minus, plus, square, times};
use super::entropy::token;
use super::face::each_face;
use super::fields::Fields;
use super::walk::{Gate, Triangles, Visit};

pub type Point = [i64; 3];

pub struct Pose {
    pub welds: Vec<usize>,
    pub clusters: Vec<usize>,
    pub points: Vec<Point>,
    pub graph: Vec<BTreeSet<usize>>,
}

#[derive(Clone, Copy, Default)]
struct Loose {
    sum: i64,
    step: i64,
    errors: [i64; 3],
}

#[derive(Clone, Copy, Default)]
struct Class {
    u: [f64; 4],
    w: [f64; 4],
    r0: i64,
    r1: i64,
    k: f64,
}

#[derive(Default)]
struct Points {
    points: Vec<Point>,
    /// Each vertex's m0 and m1.
    misses: Vec<[i64; 2]>,
    last: Point,
    loose: [[Loose; 3]; 4],
}

pub fn read(fields: &mut Fields, faces: &Faces) -> Pose {
    let welds = welds(fields, (0..faces.vertices).collect());
    let clusters =
        fields.packed(|fields| fields.items(if fields.is_empty() { 0 } else { faces.vertices }, Fields::num));
    let welded: Vec<Vec<usize>> =
        each_face(faces).iter().map(|face| face.iter().map(|&v| welds[v as usize]).collect()).collect();
    let points = Adaptive::read(fields, |code| read_points(code, &Triangles::new(&welded, faces.vertices), &welds));
    let mut graph = vec![BTreeSet::new(); faces.vertices];
    for (&a, &b) in welded.iter().flat_map(|face| face.iter().zip(face.iter().cycle().skip(1))) {
        add_edge(&mut graph, a, b);
    }
    Pose { points: welds.iter().map(|&weld| points[weld]).collect(), welds, clusters, graph }
}

pub fn welds(fields: &mut Fields, against: Vec<usize>) -> Vec<usize> {
    fields.packed(|fields| {
        let (mut welds, mut vertex, mut weld) = (against, 0, 0);
        while !fields.is_empty() {
            vertex += fields.num();
            welds[vertex] = fields.link(&mut weld);
            vertex += 1;
        }
        welds
    })
}

pub fn add_edge(graph: &mut [BTreeSet<usize>], a: usize, b: usize) {
    if a != b {
        graph[a].insert(b);
        graph[b].insert(a);
    }
}

fn read_points(code: &mut Adaptive, triangles: &Triangles, welds: &[usize]) -> Vec<Point> {
    let mut points =
        Points { points: vec![[0; 3]; welds.len()], misses: vec![[0; 2]; welds.len()], ..Points::default() };
    let mut classes: HashMap<[usize; 3], Class> = HashMap::new();
    let (mut copy_classes, mut counts) = (Vec::new(), Vec::new());
    for piece in triangles.walk(welds) {
        let count = piece.iter().filter(|visit| matches!(visit, Visit::Other { .. })).count();
        let is_copy = counts.ends_with(&[count, count]);
        counts.push(count);
        if !is_copy {
            copy_classes.clear();
        }
        let mut j = 0;
        for visit in piece {
            match visit {
                Visit::Loose { vertex, place } => points.read_loose(code, vertex, place),
                Visit::Other { vertex, gates, turned } => {
                    let shape = 4 * turned + 2 * points.diagonal(gates[0]) + points.diagonal(gates[1]);
                    let [own, inner] = [vertex, gates[0][1]].map(|vertex| triangles.valences[vertex].clamp(5, 7));
                    let usual = classes.entry([shape, own, inner]).or_default();
                    if is_copy && j == copy_classes.len() {
                        copy_classes.push(*usual);
                    }
                    let class = if is_copy { &mut copy_classes[j] } else { usual };
                    points.read_other(code, vertex, gates, shape, class, is_copy);
                    j += 1;
                }
            }
        }
    }
    points.points
}

/// Gives the coordinate and its miss.
fn coordinate(code: &mut Adaptive, set: usize, guess: i64, size: i64) -> (i64, i64) {
    let t = token(size as u64).min(39);
    let miss = i64::from(code.signed_with_least("miss", &[set, t], t.saturating_sub(11)));
    (guess.clamp(0, 1 << 24) + miss, miss)
}

impl Points {
    fn read_loose(&mut self, code: &mut Adaptive, vertex: usize, place: usize) {
        for (Loose { sum, step, errors }, p) in self.loose[place].iter_mut().zip(&mut self.last) {
            let guesses = [*p, *p + *step, *sum >> 6];
            let best = (0..3).min_by_key(|&i| errors[i]).unwrap();
            let (v, _) = coordinate(code, 9, guesses[best], errors[best] / 16);
            for (error, guess) in errors.iter_mut().zip(guesses) {
                *error += (v - guess).abs() - (*error + 15) / 16;
            }
            *sum += v - (*sum >> 6);
            *step = v - *p;
            *p = v;
        }
        self.points[vertex] = self.last;
    }

    fn diagonal(&self, gate: Gate) -> usize {
        let [outer, inner, behind] = gate.map(|vertex| self.points[vertex]);
        usize::from(square(minus(outer, behind)).max(square(minus(inner, behind))) <= square(minus(outer, inner)))
    }

    fn base_features_normal(&self, gates: [Gate; 2], shape: usize) -> (Vector, [Vector; 4], Vector) {
        let [[a, b, c], [d, e, f]] = gates.map(|gate| gate.map(|vertex| self.points[vertex].map(|x| x as f64)));
        let (p, q, inner) = (minus(plus(a, b), c), minus(plus(d, e), f), times(plus(b, e), 0.5));
        let (m, c) = (times(plus(p, q), 0.5), minus(plus(a, d), inner));
        let h = minus(m, inner);
        let base = match shape % 4 {
            2 => p,
            1 => q,
            _ if shape == 4 => c,
            _ => m,
        };
        (base, [minus(p, q), minus(c, m), times(h, 0.5), times(minus(a, d), 0.25)], cross(minus(a, d), h))
    }

    fn read_other(
        &mut self,
        code: &mut Adaptive,
        vertex: usize,
        gates: [Gate; 2],
        shape: usize,
        class: &mut Class,
        is_copy: bool,
    ) {
        let (base, features, normal) = self.base_features_normal(gates, shape);
        let z = first_largest(normal.map(f64::abs));
        let (x, y) = ((z + 1) % 3, (z + 2) % 3);
        let s = if normal[z] == 0.0 { 1.0 } else { 1.0 / normal[z] };
        let (sx, sy) = (normal[x] * s, normal[y] * s);
        let [fx, fy, fz] = [x, y, z].map(|axis| features.map(|feature| feature[axis]));
        let g: [f64; 4] = from_fn(|i| fz[i] + sx * fx[i] + sy * fy[i]);
        let (e0, e1) = (square(fx) + square(fy), square(g));

        let (set, [z0, z1]) = if is_copy {
            (6, [class.r0, class.r1])
        } else {
            let [[a, b, _], [d, _, f]] = gates;
            let sizes = [a, b, d, f].map(|vertex| self.misses[vertex]).into_iter().fold([class.r0, class.r1], plus);
            (if shape < 4 { 3 } else { 0 }, plus(sizes, [e0.sqrt() as i64, 0]))
        };
        let rounded = |guess: f64| (guess + 0.5).floor() as i64;
        let (vx, mx) = coordinate(code, set, rounded(base[x] + dot(class.u, fx)), z0 / 16);
        let (vy, my) = coordinate(code, set + 1, rounded(base[y] + dot(class.u, fy)), z0 / 16 + mx.abs() / 4);
        let m0 = mx.abs() + my.abs();
        let guess = base[z] + dot(class.w, g) - (sx * (vx as f64 - base[x]) + sy * (vy as f64 - base[y]));
        let (vz, mz) = coordinate(code, set + 2, rounded(guess), (z1 + m0) / 8);
        (self.last[x], self.last[y], self.last[z]) = (vx, vy, vz);
        (self.points[vertex], self.misses[vertex]) = (self.last, [m0, mz.abs()]);

        class.r0 += m0 - (class.r0 + 3) / 4;
        class.r1 += mz.abs() - (class.r1 + 3) / 4;
        let r = if is_copy { 1.0 } else { 0.0625 + 48.0 / (class.k + 96.0) };
        let [mx, my, mz] = [mx, my, mz].map(|miss| miss as f64);
        class.u = plus(class.u, times(plus(times(fx, mx), times(fy, my)), r / (e0 + 4.0 * (mx * mx + my * my) + 4.0)));
        class.w = plus(class.w, times(times(g, mz), r / (e1 + 4.0 * (mz * mz) + 4.0)));
        class.k += 1.0;
    }
}
