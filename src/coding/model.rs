//! A block's basis or a body's path, in the one form that reconstruction needs.

use fearless_simd::i16x32;
use fearless_simd::prelude::*;

use super::samples::Shape;
use crate::math::intrinsics::{even_products, join_products, odd_lanes};
use crate::math::lanes::{Ints, LANES, Lanes, Register, load_register, store_register, width};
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
        let axes = self.axes.len();
        let first_strip = first / axes / STRIP;
        for (index, axis) in self.axes.iter().enumerate() {
            let (wide, weak) = words.split_off(..axis.words()).unwrap_or_default().split_at(axis.wide.len());
            for strip in 0..out.len() / (STRIP * axes) {
                let weak_entries = &axis.weak_entries[(first_strip + strip) * weak.len()..][..weak.len()];
                let mut sums = weak_products(simd, weak, weak_entries);
                if !wide.is_empty() {
                    let wide_entries = &axis.wide_entries[(first_strip + strip) * wide.len()..][..wide.len()];
                    let large = wide_products::<S, STRIP>(simd, wide, wide_entries);
                    for place in 0..STRIP {
                        sums[place] += Ints::simd_from(simd, large[place]);
                    }
                }
                for place in 0..STRIP {
                    out[(strip * STRIP + place) * axes + index] = *sums[place];
                }
            }
        }

        let mean = &self.mean[first..][..out.len()];
        if self.rotation.is_empty() {
            for place in 0..out.len() {
                out[place] = *(Ints::simd_from(simd, out[place]) + mean[place]);
            }
            return out;
        }
        by_channels!(axes, C => {
            let rotation = &self.rotation[..C];
            for (frame, sample) in out.as_chunks_mut::<C>().0.iter_mut().enumerate() {
                let turned = wide_products::<S, C>(simd, sample, rotation);
                for channel in 0..C {
                    sample[channel] = *(Ints::simd_from(simd, turned[channel]) + mean[frame * C + channel]);
                }
            }
        });
        out
    }
}

/// Sums of values times their first `N` entries in 64 bits, rounded to whole numbers and cut to 32.
#[inline(always)]
fn wide_products<S: Simd, const N: usize>(simd: S, values: &[Lanes], entries: &[[i32; STRIP]]) -> [Lanes; N] {
    let mut out = [[0; LANES]; N];
    for register in 0..LANES / width::<S>() {
        let mut sums = [[S::i64s::splat(simd, 1 << WIDE_BITS >> 1); 2]; N];
        for component in 0..values.len() {
            let even = load_register(simd, &values[component], register);
            let odd = odd_lanes::<S>(even);
            for place in 0..N {
                let entry = Register::<S>::splat(simd, entries[component][place]);
                sums[place][0] += even_products::<S>(even, entry);
                sums[place][1] += even_products::<S>(odd, entry);
            }
        }
        for place in 0..N {
            let [even, odd] = sums[place];
            store_register::<S>(join_products::<S>(even, odd, WIDE_BITS), &mut out[place], register);
        }
    }
    out
}

/// The same in 32 bits. Each value and each entry is a pair of `i16`, which are multiplied half by half.
#[inline(always)]
fn weak_products<S: Simd>(simd: S, mut values: &[Lanes], mut entries: &[[i32; STRIP]]) -> [Ints<S>; STRIP] {
    let mut sums = [Ints::splat(simd, 1 << WEAK_BITS >> 1); STRIP];
    // Each sum waits for its last product. Where there are registers to spare, a second set fills that time.
    if width::<S>() == LANES {
        let mut others = [Ints::splat(simd, 0); STRIP];
        while let ([a, b, later_values @ ..], [x, y, later_entries @ ..]) = (values, entries) {
            add_weak(&mut sums, a, x);
            add_weak(&mut others, b, y);
            (values, entries) = (later_values, later_entries);
        }
        for place in 0..STRIP {
            sums[place] += others[place];
        }
    }
    for word in 0..values.len().min(entries.len()) {
        add_weak(&mut sums, &values[word], &entries[word]);
    }
    [sums[0] >> WEAK_BITS, sums[1] >> WEAK_BITS, sums[2] >> WEAK_BITS, sums[3] >> WEAK_BITS]
}

#[inline(always)]
fn add_weak<S: Simd>(sums: &mut [Ints<S>; STRIP], values: &Lanes, entries: &[i32; STRIP]) {
    let simd = sums[0].token();
    let values: i16x32<S> = Ints::simd_from(simd, *values).bitcast();
    for place in 0..STRIP {
        sums[place] += values.pairwise_dot_product(Ints::splat(simd, entries[place]).bitcast::<i16x32<S>>());
    }
}
