//! A block's basis or a body's path, in the one form that reconstruction needs.

use fearless_simd::prelude::*;
use fearless_simd::{i16x32, i32x8, i64x4, u64x4};

use super::samples::Shape;
use crate::math::lanes::{HALF, Ints, LANES, Lanes};
use crate::scene::{MAX_CHANNELS, by_channels};

/// Fraction bits of the entries of a wide component's vector, and of a weak one's, which fit an `i16`.
pub const WIDE_BITS: u32 = 24;
pub const WEAK_BITS: u32 = 8;
/// Values of a trajectory that are summed together.
pub const STRIP: usize = 4;

const _: () = assert!(MAX_CHANNELS <= STRIP, "a rotation is one strip");

/// Trajectories are a mean plus coefficients times vectors.
#[derive(Clone)]
pub struct Model {
    /// In grid units, padded to whole strips of frames.
    pub mean: Vec<i32>,
    /// For per-axis PCA, each axis's direction as wide entries. Joint PCA has none, and one axis.
    pub rotation: Vec<[i32; STRIP]>,
    pub axes: Vec<Axis>,
}

/// The components of one axis, and their vectors by strip of values and then by component.
#[derive(Clone)]
pub struct Axis {
    pub wide: Vec<usize>,
    pub wide_entries: Vec<[i32; STRIP]>,
    /// Two of these share each word of the entries, so that one instruction multiplies both.
    pub weak: Vec<usize>,
    pub weak_entries: Vec<[i32; STRIP]>,
}

/// The length of so many frames of so many values, padded to whole strips of frames.
pub fn padded(frames: usize, lag: usize) -> usize {
    frames.next_multiple_of(STRIP) * lag
}

impl Axis {
    /// `length` is [`padded`].
    pub fn new<I: Iterator<Item = i32>>(
        wide: Vec<usize>,
        weak: Vec<usize>,
        length: usize,
        vector: impl Fn(usize) -> I,
    ) -> Self {
        let pack = |components: &[usize], to_a_word: usize| {
            let (words, bits) = (components.len().div_ceil(to_a_word), 32 / to_a_word);
            let mut entries = vec![[0; STRIP]; length / STRIP * words];
            for (place, &component) in components.iter().enumerate() {
                let (word, shift) = (place / to_a_word, place % to_a_word * bits);
                for (value, entry) in vector(component).enumerate() {
                    entries[value / STRIP * words + word][value % STRIP] |=
                        (entry & (u32::MAX >> (32 - bits)) as i32) << shift;
                }
            }
            entries
        };
        Self { wide_entries: pack(&wide, 1), weak_entries: pack(&weak, 2), wide, weak }
    }

    /// The words of coefficients that a group has for it.
    pub fn words(&self) -> usize {
        self.wide.len() + self.weak.len().div_ceil(2)
    }
}

impl Model {
    pub fn new(mut mean: Vec<i32>, rotation: Vec<[i32; STRIP]>, axes: Vec<Axis>, shape: Shape) -> Self {
        mean.resize(padded(shape.frames, shape.channels), 0);
        Self { mean, rotation, axes }
    }

    pub fn words(&self) -> usize {
        self.axes.iter().map(Axis::words).sum()
    }

    /// The memory of its mean and its vectors.
    pub fn bytes(&self) -> usize {
        let entries = |axis: &Axis| size_of_val(&axis.wide_entries[..]) + size_of_val(&axis.weak_entries[..]);
        size_of_val(&self.mean[..]) + self.axes.iter().map(entries).sum::<usize>()
    }

    /// Appends a group's coefficients, given by component, in the order and the pairs of the entries.
    #[inline(always)]
    pub fn pack<S: Simd>(&self, simd: S, coefficients: &[Lanes], out: &mut Vec<Lanes>) {
        for axis in &self.axes {
            for &component in &axis.wide {
                out.push(coefficients[component]);
            }
            // An odd one out is paired with itself, and meets entries of 0 there.
            for pair in axis.weak.chunks(2) {
                let (low, high) = (coefficients[pair[0]], coefficients[pair[pair.len() - 1]]);
                out.push(*(Ints::simd_from(simd, low) & 0xffff | Ints::simd_from(simd, high) << 16));
            }
        }
    }

    /// Fills `out` with a group's trajectories from the `first` value on, given what [`pack`](Self::pack) made.
    #[inline(always)]
    pub fn evaluate<'a, S: Simd>(
        &self,
        simd: S,
        mut words: &[Lanes],
        first: usize,
        out: &'a mut [Lanes],
    ) -> &'a [Lanes] {
        let channels = self.axes.len();
        for (index, axis) in self.axes.iter().enumerate() {
            let (wide, weak) = words.split_off(..axis.words()).unwrap_or_default().split_at(axis.wide.len());
            for (strip, out) in (first / channels / STRIP..).zip(out.chunks_exact_mut(STRIP * channels)) {
                let mut sums = weak_products(simd, weak, &axis.weak_entries[strip * weak.len()..]);
                if !wide.is_empty() {
                    let large = wide_products::<S, STRIP>(simd, wide, &axis.wide_entries[strip * wide.len()..]);
                    (0..STRIP).for_each(|place| sums[place] += large[place]);
                }
                (0..STRIP).for_each(|place| out[place * channels + index] = *sums[place]);
            }
        }
        if !self.rotation.is_empty() {
            by_channels!(channels, C => {
                for sample in out.as_chunks_mut::<C>().0 {
                    let turned = wide_products::<S, C>(simd, sample, &self.rotation[..C]);
                    (0..C).for_each(|channel| sample[channel] = *turned[channel]);
                }
            });
        }
        for (values, &mean) in out.iter_mut().zip(&self.mean[first..]) {
            *values = *(Ints::simd_from(simd, *values) + mean);
        }
        out
    }
}

/// Sums of values times their first `N` entries in 64 bits, rounded to whole numbers and cut to 32.
#[inline(always)]
fn wide_products<S: Simd, const N: usize>(simd: S, values: &[Lanes], entries: &[[i32; STRIP]]) -> [Ints<S>; N] {
    const LOW: u64 = u32::MAX as u64;
    let mut halves = [[i32x8::splat(simd, 0); 2]; N];
    for half in 0..LANES / HALF {
        let mut sums = [[i64x4::splat(simd, 1 << WIDE_BITS >> 1); 2]; N];
        for (values, entries) in values.iter().zip(entries) {
            // With a 0 beside each, a sum of two products is one of them, and no lane has to move.
            let pairs: u64x4<S> = i32x8::simd_from(simd, values.as_chunks::<HALF>().0[half]).bitcast();
            let (even, odd): (i32x8<S>, i32x8<S>) = ((pairs & LOW).bitcast(), (pairs >> 32).bitcast());
            for place in 0..N {
                sums[place][0] += even.pairwise_dot_product(entries[place]);
                sums[place][1] += odd.pairwise_dot_product(entries[place]);
            }
        }
        for (halves, [even, odd]) in halves.iter_mut().zip(sums) {
            let (even, odd): (u64x4<S>, u64x4<S>) = (even.bitcast(), odd.bitcast());
            halves[half] = (even >> WIDE_BITS & LOW | odd << (32 - WIDE_BITS) & !LOW).bitcast();
        }
    }
    let mut whole = [Ints::splat(simd, 0); N];
    (0..N).for_each(|place| whole[place] = halves[place][0].combine(halves[place][1]));
    whole
}

/// The same in 32 bits. Each value and each entry is a pair of `i16`, which are multiplied half by half.
#[inline(always)]
fn weak_products<S: Simd>(simd: S, values: &[Lanes], entries: &[[i32; STRIP]]) -> [Ints<S>; STRIP] {
    let mut sums = [Ints::splat(simd, 1 << WEAK_BITS >> 1); STRIP];
    for (values, entries) in values.iter().zip(entries) {
        let values: i16x32<S> = Ints::simd_from(simd, *values).bitcast();
        for place in 0..STRIP {
            sums[place] += values.pairwise_dot_product(Ints::splat(simd, entries[place]).bitcast::<i16x32<S>>());
        }
    }
    [sums[0] >> WEAK_BITS, sums[1] >> WEAK_BITS, sums[2] >> WEAK_BITS, sums[3] >> WEAK_BITS]
}
