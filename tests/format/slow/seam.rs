use super::entropy::series;
use super::fields::Fields;

pub fn read(fields: &mut Fields) -> Vec<(usize, usize)> {
    let pairs = fields.num();
    let (own, other) = (series(fields, pairs), series(fields, pairs));
    running_sums(own).zip(running_sums(other)).collect()
}

pub fn apply(pairs: &[(usize, usize)], values: &mut [f32], other: &[f32]) {
    for &(first, second) in pairs {
        values[3 * first..][..3].copy_from_slice(&other[3 * second..][..3]);
    }
}

fn running_sums(values: Vec<i32>) -> impl Iterator<Item = usize> {
    values.into_iter().scan(0, |sum, value| {
        *sum += value;
        Some(*sum as usize)
    })
}
