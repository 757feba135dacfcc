//! Any samples, as zlib: as they are, or as differences with their bytes in planes.

use std::borrow::Cow;
use std::ops::Range;

use super::estimate::zlib_bytes;
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::math::spread;

/// As they are; less the element before; less the same number of the sample before.
pub const METHODS: usize = 3;
/// Each method is tried on this many stretches of this many bytes.
const TRIALS: usize = 8;
const TRIAL_BYTES: usize = 4096;

/// How the bytes divide into samples, numbers and elements.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    /// The numbers in each sample.
    pub lengths: &'a [usize],
    /// The bytes in a number: 1, 4 or 8.
    pub width: usize,
    pub channels: usize,
}

impl Layout<'_> {
    /// The numbers that are stored against earlier ones, in runs: each with how far back those lie.
    fn runs(self, method: usize) -> Vec<(Range<usize>, usize)> {
        let mut runs = Vec::with_capacity(2 * self.lengths.len());
        let mut start = 0;
        let mut before = 0;
        for &length in self.lengths {
            let shared = if method == 2 { length.min(before) } else { 0 };
            runs.push((start..start + shared, before));
            runs.push((start + shared.max(self.channels)..start + length, self.channels));
            start += length;
            before = length;
        }
        runs.retain(|(numbers, _)| !numbers.is_empty());
        runs
    }
}

fn word<const WIDTH: usize>(bytes: [u8; WIDTH]) -> u64 {
    let mut padded = [0; 8];
    padded[..WIDTH].copy_from_slice(&bytes);
    u64::from_le_bytes(padded)
}

fn low_bytes<const WIDTH: usize>(word: u64) -> [u8; WIDTH] {
    std::array::from_fn(|byte| word.to_le_bytes()[byte])
}

fn to_planes<const WIDTH: usize>(bytes: &[u8], runs: &[(Range<usize>, usize)]) -> Vec<u8> {
    let numbers = bytes.as_chunks::<WIDTH>().0;
    let mut differences = numbers.to_vec();
    for (run, back) in runs {
        for (difference, base) in differences[run.clone()].iter_mut().zip(&numbers[run.start - back..]) {
            *difference = low_bytes(word(*difference).wrapping_sub(word(*base)));
        }
    }
    let mut planes = Vec::with_capacity(bytes.len());
    (0..WIDTH).for_each(|plane| planes.extend(differences.iter().map(|&it| (word(it) >> (8 * plane)) as u8)));
    planes
}

fn from_planes<const WIDTH: usize>(planes: &[u8], runs: &[(Range<usize>, usize)]) -> Vec<u8> {
    let count = planes.len() / WIDTH;
    let planes: [&[u8]; WIDTH] = std::array::from_fn(|plane| &planes[plane * count..][..count]);
    let mut numbers = Vec::from_iter((0..count).map(|at| planes.map(|plane| plane[at])));
    for (run, back) in runs {
        for at in run.clone() {
            numbers[at] = low_bytes(word(numbers[at]).wrapping_add(word(numbers[at - back])));
        }
    }
    numbers.into_flattened()
}

/// The bytes in the order of one method.
pub struct Arranged<'a> {
    method: usize,
    bytes: Cow<'a, [u8]>,
    /// What they are likely to take in zlib.
    pub likely: Range<usize>,
}

/// By each method that can differ from those before it.
pub fn arrange<'a>(bytes: &'a [u8], layout: Layout) -> Vec<Arranged<'a>> {
    let arrange = |method: usize| {
        let bytes: Cow<[u8]> = match layout.width {
            _ if method == 0 => bytes.into(),
            1 => to_planes::<1>(bytes, &layout.runs(method)).into(),
            4 => to_planes::<4>(bytes, &layout.runs(method)).into(),
            _ => to_planes::<8>(bytes, &layout.runs(method)).into(),
        };
        let trial = trial(&bytes);
        let estimate = (zlib_bytes(&trial) as u64 * bytes.len() as u64 / trial.len().max(1) as u64) as usize;
        Arranged { method, likely: likely(estimate, bytes.len()), bytes }
    };
    (0..METHODS.min(layout.lengths.len() + 1)).map(arrange).collect()
}

/// How far from an estimate zlib may end up, for so many bytes.
fn likely(estimate: usize, bytes: usize) -> Range<usize> {
    const SHORT: usize = 2048;
    let parts = match bytes {
        // Long matches make the size, and zlib finds better ones.
        SHORT.. if 3 * estimate < bytes => 1,
        _ if bytes > TRIALS * TRIAL_BYTES => 4,
        _ => 16,
    };
    (estimate - estimate / (parts + 1)).saturating_sub(2)..estimate + estimate / parts + 2
}

/// Stretches from all over the bytes, or all of them if they are few.
fn trial(bytes: &[u8]) -> Cow<'_, [u8]> {
    if bytes.len() <= TRIALS * TRIAL_BYTES {
        return bytes.into();
    }
    spread(&Vec::from_iter(bytes.chunks(TRIAL_BYTES)), TRIALS).concat().into()
}

/// The best of some arrangements, after its method. There is at least one.
pub fn write(candidates: &[Arranged]) -> Vec<u8> {
    let packed = |method: usize, bytes: &[u8]| {
        let mut out = vec![method as u8];
        out.packed(bytes);
        out
    };
    let whole = |it: &Arranged| packed(it.method, &it.bytes);
    if candidates.len() == 1 || candidates[0].bytes.len() <= TRIALS * TRIAL_BYTES {
        return candidates.iter().map(whole).min_by_key(Vec::len).unwrap_or_default();
    }
    candidates.iter().min_by_key(|it| packed(it.method, &trial(&it.bytes)).len()).map(whole).unwrap_or_default()
}

pub fn read(mut reader: Reader, method: usize, layout: Layout) -> Result<Vec<u8>> {
    let count = layout.lengths.iter().sum::<usize>();
    let planes = reader.packed_bytes(count * layout.width)?;
    reader.end()?;
    ensure!(planes.len() == count * layout.width, Corrupt, "{} bytes for {count} numbers", planes.len());
    Ok(match layout.width {
        _ if method == 0 => planes,
        1 => from_planes::<1>(&planes, &layout.runs(method)),
        4 => from_planes::<4>(&planes, &layout.runs(method)),
        _ => from_planes::<8>(&planes, &layout.runs(method)),
    })
}
