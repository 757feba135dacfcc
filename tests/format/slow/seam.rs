use std::ops::Range;

use super::Feature;
use super::entropy::series;
use super::fields::Fields;

pub struct Pair {
    first: usize,
    second: usize,
    pub samples: Range<usize>,
}

pub fn read(fields: &mut Fields) -> Vec<Pair> {
    let pairs = fields.num();
    let [firsts, seconds] = [(); 2].map(|()| running_sums(series(fields, pairs)));
    let [starts, ends] = if fields.is_empty() {
        [vec![0; pairs], vec![usize::MAX; pairs]]
    } else {
        Feature::Tear.note();
        [(); 2].map(|()| running_sums(series(fields, pairs)))
    };
    (0..pairs).map(|at| Pair { first: firsts[at], second: seconds[at], samples: starts[at]..ends[at] }).collect()
}

pub fn apply(pairs: &[Pair], sample: usize, values: &mut [f32], other: &[f32]) {
    for &Pair { first, second, .. } in pairs.iter().filter(|pair| pair.samples.contains(&sample)) {
        values[3 * first..][..3].copy_from_slice(&other[3 * second..][..3]);
    }
}

fn running_sums(values: Vec<i32>) -> Vec<usize> {
    let add = |sum: &mut u32, value: i32| {
        *sum = sum.wrapping_add_signed(value);
        Some(*sum as usize)
    };
    values.into_iter().scan(0, add).collect()
}
