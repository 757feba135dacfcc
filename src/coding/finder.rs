//! Finds the token that owns each lane's slot of an entropy code, without leaving the registers.

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, u8x32, u16x16};

use super::column::{BINS, SLOTS, widen};
use super::contexts::IDLE;
use super::tables::{PRECISION, Table};
use crate::math::intrinsics::look_up;
use crate::math::lanes::{HALF, LANES, Lanes, Words, width_of};
use crate::math::{lanes, simd};

/// Where a key has its token's first slot. The number of slots, less 1, is in the bits below the next 8.
const START_SHIFT: u32 = 20;
/// The tokens that are compared at a time. Small tokens are the usual ones, so a search mostly ends after the first few.
const COMPARED_KEYS: usize = 5;
const COMPARED_ENDS: usize = 4;

/// An entry for each context. A byte shuffle reaches a *bank* of [`HALF`], and each is there twice to fill a register.
type Banks = [Lanes<u16>; (IDLE as usize + 1).div_ceil(HALF)];

/// A group's tables for a decoder.
pub enum Finder {
    /// Each context's first token that has slots, its second, and so on, and then its last again. A key has the first
    /// slot, the token and the number of slots, so keys ascend.
    Keys(Vec<[u32; BINS]>),
    /// Where each token's slots end, for processors that have no register with an entry for each context.
    Ends(Vec<Banks>),
}

/// For each lane: the token, its number of slots, and how many of those come before the lane's.
pub struct Found<S: Simd> {
    pub tokens: Words<S>,
    pub slots: Words<S>,
    pub offsets: Words<S>,
}

simd! {
    fn suits_keys(simd,) -> bool {
        width_of(simd) == LANES
    }
}

impl Finder {
    pub fn new(tables: &[Table]) -> Self {
        if suits_keys() { Self::keys(tables) } else { Self::ends(tables) }
    }

    pub(super) fn keys(tables: &[Table]) -> Self {
        let most = tables.iter().map(|table| table.used().count()).max().unwrap_or(1);
        // An idle lane has token 0 in all slots.
        let mut keys = vec![[SLOTS as u32 - 1; BINS]; most.next_multiple_of(COMPARED_KEYS)];
        for (context, table) in tables.iter().enumerate() {
            let mut own = table
                .used()
                .map(|(token, start, slots)| start << START_SHIFT | (token as u32) << PRECISION | (slots - 1));
            let mut key = 0;
            for row in &mut keys {
                key = own.next().unwrap_or(key);
                row[context] = key;
            }
        }
        Self::Keys(keys)
    }

    pub(super) fn ends(tables: &[Table]) -> Self {
        let tokens = tables.iter().flat_map(Table::used).map(|(token, ..)| token + 1).max().unwrap_or(1);
        let end = |token: usize, context: usize| {
            // An idle lane has token 0 in all slots.
            let (start, slots) = tables.get(context).map_or((0, SLOTS as u32), |table| table.slots(token));
            (start + slots) as u16
        };
        let banks = |token: usize| lanes(|bank| lanes(|lane| end(token, bank * HALF + lane % HALF)));
        Self::Ends((0..tokens.next_multiple_of(COMPARED_ENDS)).map(banks).collect())
    }

    #[inline(always)]
    pub fn find<S: Simd>(&self, contexts: Words<S>, slots: Words<S>) -> Found<S> {
        match self {
            Self::Keys(keys) => search_keys(keys, contexts, slots),
            Self::Ends(ends) => search_ends(ends, contexts, slots),
        }
    }
}

#[inline(always)]
fn search_keys<S: Simd>(keys: &[[u32; BINS]], contexts: Words<S>, slots: Words<S>) -> Found<S> {
    let highest = slots << START_SHIFT | ((1 << START_SHIFT) - 1);
    let mut best = Words::splat(slots.token(), 0);
    let mut found = Found { tokens: best, slots: best, offsets: best };
    for rows in keys.as_chunks::<COMPARED_KEYS>().0 {
        for row in rows {
            let key = look_up(row, contexts);
            best = key.simd_le(highest).select(key, best);
        }
        found = Found {
            tokens: best >> PRECISION & 0xff,
            slots: (best & (SLOTS as u32 - 1)) + 1,
            offsets: slots - (best >> START_SHIFT),
        };
        if found.offsets.simd_lt(found.slots).all_true() {
            break;
        }
    }
    found
}

#[inline(always)]
fn narrow<S: Simd>(values: Words<S>) -> u16x16<S> {
    let (low, high) = values.split();
    low.relaxed_narrow(high)
}

#[inline(always)]
fn search_ends<S: Simd>(ends: &[Banks], contexts: Words<S>, slots: Words<S>) -> Found<S> {
    let simd = slots.token();
    let (contexts, slots) = (narrow(contexts), narrow(slots));
    // A lane picks the two bytes of its context's entry in a bank.
    let picks: u8x32<S> = ((contexts & (HALF as u16 - 1)) * 0x0202 + 0x0100).bitcast();

    // The distance from an end wraps if that lies ahead. So the least is from the token's start, and the greatest is
    // from its end.
    let mut from_start = slots;
    let mut from_end = u16x16::splat(simd, 0);
    let mut tokens = u16x16::splat(simd, 0);
    for rows in ends.as_chunks::<COMPARED_ENDS>().0 {
        tokens += COMPARED_ENDS as u16;
        for banks in rows {
            let mut ends = u16x16::simd_from(simd, banks[0]).swizzle_dyn_within_blocks(picks);
            for (number, bank) in banks.iter().enumerate().skip(1) {
                let own = u16x16::simd_from(simd, *bank).swizzle_dyn_within_blocks(picks);
                ends = contexts.simd_ge((number * HALF) as u16).select(own, ends);
            }
            let distances = slots - ends;
            from_start = from_start.min(distances);
            from_end = from_end.max(distances);
            tokens -= distances >> 15;
        }
        if from_end.bitcast::<i16x16<S>>().simd_lt(0).all_true() {
            break;
        }
    }
    Found { tokens: widen(tokens), slots: widen(from_start - from_end), offsets: widen(from_start) }
}
