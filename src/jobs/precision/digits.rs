//! What must be stored beside `f32` values to give a source's numbers back.
//!
//! Most text was printed from `f32`, so printing in the same style gives its digits again. Only the numbers for which
//! that fails cost bytes. docs/scenes.md has the layout of a record.

use std::sync::Arc;

use rayon::prelude::*;

use crate::error::{Result, bail, ensure};
use crate::math::rounding::{distance, narrow, to_decimals, to_significant};
use crate::math::spread;

/// A style is chosen from this many numbers.
const TRIED: usize = 48;
/// More digits than this tell no two `f64` apart.
const MOST_DIGITS: usize = 17;
/// The fewest numbers that are worth a task.
const IN_A_TASK: usize = 1 << 13;

/// How a decoded value becomes a number of the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Style {
    /// It is only near. The listed numbers are given whole.
    Lossy,
    Unchanged,
    /// As `%.6f` prints.
    Decimals(usize),
    /// With the fewest digits that read back as the same `f32`.
    Shortest,
    /// As `%.9g` prints.
    Significant(usize),
}

impl Style {
    fn apply(self, value: f64) -> f64 {
        match self {
            Self::Lossy | Self::Unchanged => value,
            Self::Decimals(decimals) => to_decimals(value, decimals),
            Self::Shortest => narrow(value).to_string().parse().unwrap_or(value),
            Self::Significant(digits) => to_significant(value, digits),
        }
    }

    /// What a listed number is stored against, so that its leading bits are zeros.
    fn prediction(self, styled: f64) -> u64 {
        if self == Self::Lossy { 0 } else { styled.to_bits() }
    }

    fn header(self) -> [i64; 2] {
        match self {
            Self::Lossy => [0, 0],
            Self::Unchanged => [1, 0],
            Self::Decimals(decimals) => [2, decimals as i64],
            Self::Shortest => [3, 0],
            Self::Significant(digits) => [4, digits as i64],
        }
    }

    /// Those that can be lossless, the quickest first.
    fn exact() -> impl Iterator<Item = Self> {
        let decimals = (0..=MOST_DIGITS).map(Self::Decimals);
        let significant = (1..=MOST_DIGITS).map(Self::Significant);
        [Self::Unchanged].into_iter().chain(decimals).chain([Self::Shortest]).chain(significant)
    }

    /// Those of the numbers at `indices` that it does not give back.
    fn misses(
        self,
        numbers: &[f64],
        values: &[f64],
        indices: impl IndexedParallelIterator<Item = usize>,
    ) -> Vec<usize> {
        indices.with_min_len(IN_A_TASK).filter(|&index| !is_same(self.apply(values[index]), numbers[index])).collect()
    }

    /// The one that misses the fewest of the numbers at `indices`.
    fn best(numbers: &[f64], values: &[f64], indices: &[usize]) -> Self {
        let mut best = Self::Unchanged;
        let mut fewest = usize::MAX;
        for style in Self::exact() {
            let misses = style.misses(numbers, values, indices.par_iter().copied()).len();
            if misses < fewest {
                best = style;
                fewest = misses;
            }
            if fewest == 0 {
                break;
            }
        }
        best
    }
}

/// All NaN count as one, and -0 differs from 0.
pub fn is_same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

/// A style, and the indices of the numbers that it misses.
fn fit(numbers: &[f64], values: &[f64]) -> (Style, Vec<usize>) {
    let mut tried = spread(&Vec::from_iter(0..numbers.len()), TRIED);
    let first = Style::best(numbers, values, &tried);
    let misses = first.misses(numbers, values, (0..numbers.len()).into_par_iter());
    if misses.is_empty() {
        return (first, misses);
    }
    // Round numbers suit any style, so the first choice may have seen none that tell.
    tried.extend(spread(&misses, TRIED));
    let second = Style::best(numbers, values, &tried);
    if second != first {
        let others = second.misses(numbers, values, (0..numbers.len()).into_par_iter());
        if others.len() < misses.len() {
            return (second, others);
        }
    }
    (first, misses)
}

fn record(style: Style, listed: &[usize], numbers: &[f64], values: &[f64]) -> Arc<[i64]> {
    let starts = [0].into_iter().chain(listed.iter().map(|index| index + 1));
    let gaps = listed.iter().zip(starts).map(|(index, start)| (index - start) as i64);
    let bits = |&index: &usize| (numbers[index].to_bits() ^ style.prediction(style.apply(values[index]))) as i64;
    style.header().into_iter().chain(gaps).chain(listed.iter().map(bits)).collect()
}

/// Whether some style gives all of the numbers back from the values.
pub fn has_style(numbers: &[f64], values: &[f64]) -> bool {
    fit(numbers, values).1.is_empty()
}

/// The record that gives every number back from values that are stored without loss.
pub fn exact(numbers: &[f64], values: &[f64]) -> Arc<[i64]> {
    let (style, misses) = fit(numbers, values);
    record(style, &misses, numbers, values)
}

/// The record of the elements that lie farther than `rounding` from their values; `None` if there are none.
pub fn beyond(rounding: f64, numbers: &[f64], values: &[f64], channels: usize) -> Option<Arc<[i64]>> {
    let mut listed = Vec::new();
    for (element, (numbers, values)) in numbers.chunks(channels).zip(values.chunks(channels)).enumerate() {
        if distance(numbers, values) > rounding {
            listed.extend(element * channels..(element + 1) * channels);
        }
    }
    (!listed.is_empty()).then(|| record(Style::Lossy, &listed, numbers, values))
}

/// Whether a record lists any number.
pub fn lists_numbers(record: &[i64]) -> bool {
    record.len() > 2
}

/// Turns decoded values into the source's numbers.
pub fn apply(record: &[i64], values: &mut [f64]) -> Result<()> {
    let Some((header, lists)) = record.split_first_chunk() else { bail!(Corrupt, "the digits have no header") };
    let Some(style) = Style::exact().chain([Style::Lossy]).find(|style| style.header() == *header) else {
        bail!(Corrupt, "the digits have the unknown style {header:?}");
    };
    ensure!(lists.len() % 2 == 0, Corrupt, "the digits are cut short");
    values.par_iter_mut().with_min_len(IN_A_TASK).for_each(|value| *value = style.apply(*value));

    let (gaps, numbers) = lists.split_at(lists.len() / 2);
    let mut rest = values.iter_mut();
    for (&gap, &bits) in gaps.iter().zip(numbers) {
        let Some(value) = usize::try_from(gap).ok().and_then(|gap| rest.nth(gap)) else {
            bail!(Corrupt, "the digits are for more values than there are");
        };
        *value = f64::from_bits(bits as u64 ^ style.prediction(*value));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    fn round_trip(print: impl Fn(f32) -> String) -> Arc<[i64]> {
        let mut random = Random(5);
        let singles = (0..600).map(|at| (random.signed() * 10f64.powi(at % 6 - 2)) as f32);
        let numbers = Vec::from_iter(singles.map(|single| print(single).parse::<f64>().unwrap()));
        let mut values = Vec::from_iter(numbers.iter().map(|&number| f64::from(number as f32)));
        let record = exact(&numbers, &values);
        apply(&record, &mut values).unwrap();
        assert!(numbers.iter().zip(values).all(|(&number, value)| is_same(number, value)));
        record
    }

    #[test]
    fn digits_that_were_printed_from_f32_cost_nothing_and_others_come_back_too() {
        assert_eq!(round_trip(|x| format!("{x:.6}"))[..], Style::Decimals(6).header());
        assert_eq!(round_trip(|x| format!("{x:.8e}"))[..], Style::Significant(9).header());
        assert_eq!(round_trip(|x| format!("{x}"))[..], Style::Shortest.header());
        assert_eq!(round_trip(|x| format!("{}", f64::from(x)))[..], Style::Unchanged.header());
        assert!(lists_numbers(&round_trip(|x| format!("{}", f64::from(x) / 3.0))));
    }

    #[test]
    fn damaged_records_are_errors() {
        let records: [&[i64]; 6] = [&[], &[9, 0], &[4, 0], &[1, 0, 0], &[1, 0, 2, 0], &[0, 0, -1, 0]];
        assert!(records.iter().all(|record| apply(record, &mut [0.0; 2]).is_err()));
    }
}
