//! Which table codes a symbol: the one for the size that it is expected to have.
//!
//! A *tile* of rows is coded component by component, so that its contexts can be worked out side by side.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u16x16};

use super::layout::Row;
use crate::math::lanes;
use crate::math::lanes::{Floats, Ints, LANES, Lanes, to_columns};

/// Tables per group.
pub const CONTEXTS: usize = 22;
/// The context of a lane that has no row. Its symbols are 0, and take no bits.
pub const IDLE: u32 = CONTEXTS as u32;
/// How many of a row's nearest neighbours inform its contexts.
pub const INFORMANTS: usize = 6;
/// Magnitudes count up to this.
pub const CEILING: u32 = 255;
/// A running mean counts in 4096ths, and forgets an eighth at each component.
pub const MEAN_BITS: u32 = 12;
pub const DECAY_BITS: u32 = 3;
/// A sixteenth is added to every magnitude in a running mean, so that a few zeros prove little.
pub const FLOOR: i32 = 1 << (MEAN_BITS - 4);
/// About 4096 over the root of [`INFORMANTS`].
pub const GAIN: f32 = 1664.0;
/// The least expected size that has the last context.
pub const LARGEST: i32 = (3 * FLOOR) << (CONTEXTS / 2 - 2);

/// What contexts need of symbols.
#[inline(always)]
pub fn magnitudes<S: Simd>(simd: S, symbols: &[i32], out: &mut [u8]) {
    for (out, symbols) in out.as_chunks_mut::<LANES>().0.iter_mut().zip(symbols.as_chunks::<LANES>().0) {
        let (low, high) = Ints::simd_from(simd, *symbols).unsigned_abs().min(CEILING).split();
        let (low, high) = low.relaxed_narrow(high).split();
        *out = *low.relaxed_narrow(high);
    }
}

/// The magnitudes around the symbols of a tile.
pub struct Neighbourhood {
    /// The sums over each row's informants: by row, and by component.
    sums: Vec<Lanes>,
    nearby: Vec<Lanes>,
}

impl Neighbourhood {
    pub fn new(components: usize) -> Self {
        let zeros = vec![[0; LANES]; components.next_multiple_of(LANES)];
        Self { sums: zeros.clone(), nearby: zeros }
    }

    /// Moves to a tile, and gives each component's sums. `line` gives the [`magnitudes`] of a row of an earlier level.
    #[inline(always)]
    pub fn start<'a, S: Simd>(&mut self, simd: S, rows: &[Row], line: impl Fn(usize) -> &'a [u8]) -> &[Lanes] {
        let strips = self.sums.len() / LANES;
        for (row, sums) in rows.iter().zip(self.sums.chunks_exact_mut(strips)) {
            let mut lines: [&[Lanes<u8>]; INFORMANTS] = [&[]; INFORMANTS];
            for (own, &informant) in lines.iter_mut().zip(&row.neighbours) {
                *own = &line(informant as usize).as_chunks().0[..sums.len()];
            }
            for (strip, sums) in sums.iter_mut().enumerate() {
                let mut sum = u16x16::splat(simd, 0);
                for line in lines {
                    let (low, high) = u8x16::simd_from(simd, line[strip]).widen();
                    sum += low.combine(high);
                }
                let (low, high) = sum.widen();
                *sums = *low.combine(high).bitcast::<Ints<S>>();
            }
        }
        to_columns(&lanes(|row| self.sums[row * strips..].as_flattened()), &mut self.nearby);
        &self.nearby
    }
}

/// The lowest context of each lane of a tile with so many rows.
#[inline(always)]
pub fn least_contexts<S: Simd>(simd: S, rows: usize) -> Ints<S> {
    Ints::from_fn(simd, |lane| if lane < rows { 0 } else { IDLE as i32 })
}

/// What the rows of a tile remember from one component to the next. `nearby` is the sum over each row's informants.
pub trait ContextModel<S: Simd> {
    fn new(simd: S) -> Self;
    /// The informants' size, scaled by how this row has compared with them so far, plus its own. Two to the octave.
    fn context(&self, nearby: &Lanes) -> Ints<S>;
    fn update(&mut self, nearby: &Lanes, symbols: Ints<S>);
}

/// Running means over the earlier components: of the row's own magnitudes, and of its informants' sums.
///
/// Floats serve only as logarithms. Every integer that becomes one is below 2^23, so no step rounds.
pub struct Means<S: Simd> {
    own: Ints<S>,
    theirs: Ints<S>,
}

#[inline(always)]
fn float_bits<S: Simd>(values: Ints<S>) -> Ints<S> {
    values.to_float::<Floats<S>>().bitcast()
}

impl<S: Simd> ContextModel<S> for Means<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { own: FLOOR.simd_into(simd), theirs: (INFORMANTS as i32 * FLOOR).simd_into(simd) }
    }

    #[inline(always)]
    fn context(&self, nearby: &Lanes) -> Ints<S> {
        // Bits are nearly a logarithm, so this is nearly the root of the ratio. It stays below 2^16.
        let half = (float_bits(self.own) - float_bits(self.theirs)) >> 1;
        let ratio: Ints<S> = (half + GAIN.to_bits() as i32).bitcast::<Floats<S>>().to_int();
        let expected = Ints::simd_from(self.own.token(), *nearby) * ratio + self.own;
        (float_bits(expected.min(LARGEST)) >> 22) - ((FLOOR as f32).to_bits() >> 22) as i32
    }

    #[inline(always)]
    fn update(&mut self, nearby: &Lanes, symbols: Ints<S>) {
        let size: Ints<S> = symbols.unsigned_abs().min(CEILING).bitcast();
        let nearby = Ints::simd_from(self.own.token(), *nearby);
        self.own += (size << (MEAN_BITS - DECAY_BITS)) + (FLOOR >> DECAY_BITS) - (self.own >> DECAY_BITS);
        self.theirs += (nearby << (MEAN_BITS - DECAY_BITS)) + INFORMANTS as i32 * (FLOOR >> DECAY_BITS)
            - (self.theirs >> DECAY_BITS);
    }
}
