//! A pose's points, each predicted from those that the walk met before it.
//!
//! The prediction starts from a parallelogram (Touma and Gotsman, 1998) and is refined by weights that learn, by
//! normalised least mean squares. A surface is smoother than its vertices are regular, so the axis nearest its normal
//! comes last, when the other two have said where on the surface the point is.

use std::hint::select_unpredictable as select;

use super::EXTENT;
use super::walk::{Step, Walk};
use crate::coding::adaptive::{Coder, Numbers};
use crate::coding::tables::token;
use crate::math::Point;

/// Contexts for the size that a miss is expected to have.
const SIZES: usize = 40;
/// Sets of those contexts, one for each axis in turn. Loose vertices have a single one.
const TURNED: usize = 0;
const UNTURNED: usize = 3;
const COPIED: usize = 6;
const LOOSE: usize = 9;
/// Shapes of a stencil, times the valences of two vertices.
const CLASSES: usize = 12 * 3 * 3;

type Vector = [f64; 3];
type Features = [f64; 4];

#[inline(always)]
fn each(value: impl Fn(usize) -> f64) -> Vector {
    [value(0), value(1), value(2)]
}

#[inline(always)]
fn dot(a: Features, b: Features) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]
}

#[inline(always)]
fn round(guess: f64) -> i32 {
    (guess + 0.5) as i32
}

/// Codes a coordinate by its miss from a guess, and gives both. A damaged code may leave the lattice, but not by far.
#[inline(always)]
fn coordinate(coder: &mut impl Coder, odds: &mut [Numbers; SIZES], size: u32, guess: i32, value: i32) -> (i32, i32) {
    let (guess, size) = (guess.clamp(0, EXTENT), token(size).min(SIZES - 1));
    let miss = coder.signed(&mut odds[size], size.saturating_sub(11), value - guess).clamp(-EXTENT - 1, EXTENT + 1);
    (guess + miss, miss)
}

/// What the gates say of a point.
struct Stencil {
    base: Vector,
    /// For each axis.
    features: [Features; 3],
    normal: Vector,
    /// How many gates turned, and which are diagonals.
    shape: usize,
    /// The vertices whose misses hint at this one's.
    near: [u32; 4],
}

impl Stencil {
    #[inline(always)]
    fn new(points: &[Point], &Step { gates, turns, .. }: &Step) -> Self {
        let at = |vertex: u32| each(|axis| points[vertex as usize][axis].into());
        let (a, b, c) = (at(gates[0].outer), at(gates[0].inner), at(gates[0].behind));
        let (d, e, f) = (at(gates[1].outer), at(gates[1].inner), at(gates[1].behind));
        let square = |a: Vector, b: Vector| each(|i| (a[i] - b[i]) * (a[i] - b[i])).iter().sum::<f64>();
        // A parallelogram is best across the diagonal of a quad, which is the longest side of its triangles.
        let is_diagonal = |a, b, c| (square(a, b) >= square(a, c)) & (square(a, b) >= square(b, c));
        let diagonals = 2 * usize::from(is_diagonal(a, b, c)) + usize::from(is_diagonal(d, e, f));

        let (first, second) = (each(|i| a[i] + b[i] - c[i]), each(|i| d[i] + e[i] - f[i]));
        let (mean, middle) = (each(|i| 0.5 * (first[i] + second[i])), each(|i| 0.5 * (b[i] + e[i])));
        let (ahead, along) = (each(|i| mean[i] - middle[i]), each(|i| a[i] - d[i]));
        let (apart, corner) = (each(|i| first[i] - second[i]), each(|i| a[i] + d[i] - middle[i] - mean[i]));
        // On a grid of quads, one of the three parallelograms is a whole quad. Starting there makes a flat one free.
        let toward = [0.0, -0.5, 0.5, 0.0][diagonals];
        let inward = f64::from((turns == 1) & (diagonals == 0));
        let features = |i: usize| [apart[i], corner[i], 0.5 * ahead[i], 0.25 * along[i]];
        Self {
            base: each(|i| mean[i] + toward * apart[i] + inward * corner[i]),
            features: [features(0), features(1), features(2)],
            normal: each(|i| along[(i + 1) % 3] * ahead[(i + 2) % 3] - along[(i + 2) % 3] * ahead[(i + 1) % 3]),
            shape: 4 * usize::from(turns) + diagonals,
            near: [gates[0].outer, gates[0].inner, gates[1].outer, gates[1].behind],
        }
    }
}

/// What one class of vertices has learnt. Each pair is for along the surface and for above it.
#[derive(Clone, Copy, Default)]
struct Class {
    weights: [Features; 2],
    /// About 4 times the recent miss.
    misses: [u32; 2],
    seen: u32,
}

/// What predicts one axis of loose vertices.
#[derive(Clone, Copy, Default)]
struct Trend {
    /// 64 times the recent value.
    sum: i64,
    step: i32,
    /// About 16 times the recent miss of each guess.
    misses: [u32; 3],
}

struct Model<'a> {
    points: &'a mut [Point],
    /// Each vertex's misses along the surface and above it.
    misses: Vec<[u32; 2]>,
    odds: Vec<[Numbers; SIZES]>,
    trends: [[Trend; 3]; 4],
    last: Point,
}

impl Model<'_> {
    /// Loose vertices may be scattered, in clumps or in rows: whichever guess has lately been best is taken.
    #[inline(always)]
    fn loose(&mut self, coder: &mut impl Coder, vertex: usize, place: usize) {
        for ((trend, last), value) in self.trends[place].iter_mut().zip(&mut self.last).zip(&mut self.points[vertex]) {
            let guesses = [*last, *last + trend.step, (trend.sum >> 6) as i32];
            let best = (1..3).fold(0, |best, i| select(trend.misses[i] < trend.misses[best], i, best));
            (*value, _) = coordinate(coder, &mut self.odds[LOOSE], trend.misses[best] / 16, guesses[best], *value);
            for (miss, guess) in trend.misses.iter_mut().zip(guesses) {
                *miss = *miss - miss.div_ceil(16) + value.abs_diff(guess);
            }
            trend.sum += i64::from(*value - guesses[2]);
            (trend.step, *last) = (*value - *last, *value);
        }
    }

    /// The normal's largest axis is called z here.
    #[inline(always)]
    fn gated(&mut self, coder: &mut impl Coder, vertex: usize, stencil: &Stencil, class: &mut Class, is_copy: bool) {
        let Stencil { base, features, normal, shape, near } = stencil;
        let z = (1..3).fold(0, |best, i| select(normal[i].abs() > normal[best].abs(), i, best));
        let (x, y) = ([1, 2, 0][z], [2, 0, 1][z]);
        let scale = 1.0 / select(normal[z] == 0.0, 1.0, normal[z]);
        let (slope_x, slope_y, fx, fy) = (normal[x] * scale, normal[y] * scale, features[x], features[y]);
        let heights: Features = std::array::from_fn(|i| features[z][i] + slope_x * fx[i] + slope_y * fy[i]);
        let energies = [dot(fx, fx) + dot(fy, fy), dot(heights, heights)];

        let (mut sizes, mut odds) = (class.misses, &mut self.odds[COPIED..]);
        if !is_copy {
            odds = &mut self.odds[if *shape < 4 { UNTURNED } else { TURNED }..];
            sizes[0] += energies[0].sqrt() as u32;
            for &other in near {
                sizes = [0, 1].map(|kind| sizes[kind] + self.misses[other as usize][kind]);
            }
        }
        let (point, [along, above]) = (&mut self.points[vertex], &mut class.weights);
        let (miss_x, miss_y, miss_z);
        (point[x], miss_x) = coordinate(coder, &mut odds[0], sizes[0] / 16, round(base[x] + dot(*along, fx)), point[x]);
        let size = sizes[0] / 16 + miss_x.unsigned_abs() / 4;
        (point[y], miss_y) = coordinate(coder, &mut odds[1], size, round(base[y] + dot(*along, fy)), point[y]);
        let slid = miss_x.unsigned_abs() + miss_y.unsigned_abs();
        let tilt = slope_x * (f64::from(point[x]) - base[x]) + slope_y * (f64::from(point[y]) - base[y]);
        let guess = round(base[z] + dot(*above, heights) - tilt);
        (point[z], miss_z) = coordinate(coder, &mut odds[2], (sizes[1] + slid) / 8, guess, point[z]);
        (self.misses[vertex], self.last) = ([slid, miss_z.unsigned_abs()], *point);

        let (mx, my, mz) = (f64::from(miss_x), f64::from(miss_y), f64::from(miss_z));
        let rate = if is_copy { 1.0 } else { 0.0625 + 48.0 / (f64::from(class.seen) + 96.0) };
        // The misses in the divisor keep an outlier from undoing what was learnt.
        let step = |energy: f64, square: f64| rate / (energy + 4.0 * square + 4.0);
        let steps = [step(energies[0], mx * mx + my * my), step(energies[1], mz * mz)];
        for i in 0..4 {
            along[i] += steps[0] * (mx * fx[i] + my * fy[i]);
            above[i] += steps[1] * (mz * heights[i]);
        }
        for (recent, miss) in class.misses.iter_mut().zip(self.misses[vertex]) {
            *recent = *recent - recent.div_ceil(4) + miss;
        }
        class.seen += 1;
    }
}

/// Writes or reads the points of the vertices that a walk visits.
pub fn code(coder: &mut impl Coder, walk: &Walk, points: &mut [Point]) {
    let (misses, odds) = (vec![[0; 2]; points.len()], vec![[Numbers::default(); SIZES]; LOOSE + 1]);
    let mut model = Model { points, misses, odds, trends: Default::default(), last: [0; 3] };
    let (mut classes, mut places, mut lengths) = (vec![Class::default(); CLASSES], Vec::new(), [0; 2]);
    for piece in &walk.pieces {
        for &(vertex, place) in &walk.loose[piece.loose.clone()] {
            model.loose(coder, vertex as usize, place.into());
        }
        // Three pieces of one length in a row are taken for copies, and each place in them becomes a class.
        let is_copy = lengths == [piece.entries.len(); 2];
        lengths = [piece.entries.len(), lengths[0]];
        if !is_copy {
            places.clear();
        }
        for (place, &entry) in walk.entries[piece.entries.clone()].iter().enumerate() {
            let step = walk.step(entry);
            let stencil = Stencil::new(model.points, &step);
            let valence = |which: usize| usize::from(step.valences[which].clamp(5, 7) - 5);
            let mut class = &mut classes[9 * stencil.shape + 3 * valence(0) + valence(1)];
            if is_copy {
                places.extend((place == places.len()).then_some(*class));
                class = &mut places[place];
            }
            model.gated(coder, step.vertex as usize, &stencil, class, is_copy);
        }
    }
}
