//! Moving 16-bit words between a list and the chosen lanes of a vector.
//!
//! AVX2 has no instruction for either way. The portable vectors take several times as long there as a table of shuffles.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as arch;

use fearless_simd::prelude::*;
use fearless_simd::{mask16x16, mask32x16, u16x16};

use super::lanes::{Lanes, Words};

/// Hands the first words out to the chosen lanes, and gives the others 0. Also gives how many were chosen.
#[inline(always)]
pub fn expand<S: Simd>(words: &Lanes<u16>, chosen: mask32x16<S>) -> (Words<S>, usize) {
    let simd = chosen.token();
    let (low, high) = simd.split_mask32x16(chosen);
    #[cfg(target_arch = "x86_64")]
    if let fearless_simd::Level::Avx2(token) = simd.level() {
        let [low, high] = [low.to_bitmask() as u8, high.to_bitmask() as u8];
        let taken = low.count_ones() as usize;
        let halves = [avx2::expand(token, words, low), avx2::expand(token, &words[taken..], high)];
        return (Words::from_slice(simd, halves.as_flattened()), taken + high.count_ones() as usize);
    }
    let (low, high) = u16x16::simd_from(simd, *words).expand(low.narrow(high)).widen();
    (low.combine(high), chosen.to_bitmask().count_ones() as usize)
}

/// Lists the low words of the chosen lanes, from the last to the first, and gives their number. The rest of `out` is spoilt.
#[inline(always)]
pub fn compress_backwards<S: Simd>(values: Words<S>, chosen: mask32x16<S>, out: &mut Lanes<u16>) -> usize {
    let simd = chosen.token();
    let (low, high) = values.split();
    let words = low.narrow(high);
    #[cfg(target_arch = "x86_64")]
    if let fearless_simd::Level::Avx2(token) = simd.level() {
        let (low, high) = simd.split_mask32x16(chosen);
        let mut count = 0;
        for (words, chosen) in [(words.split().1, high.to_bitmask() as u8), (words.split().0, low.to_bitmask() as u8)] {
            let listed = avx2::compress_backwards(token, *words, chosen);
            out[count..][..listed.len()].copy_from_slice(&listed);
            count += chosen.count_ones() as usize;
        }
        return count;
    }
    let chosen = chosen.to_bitmask() as u16;
    *out = *words.reverse().compress(mask16x16::from_bitmask(simd, chosen.reverse_bits().into()));
    chosen.count_ones() as usize
}

/// The same for half of the lanes, which a byte chooses among.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use fearless_simd::prelude::*;
    use fearless_simd::{u16x8, u32x8};

    use super::arch;
    use crate::math::lanes::HALF;

    /// The bytes that a shuffle picks, for each choice of lanes. A pick with its top bit set gives 0.
    struct Shuffles {
        expansions: [[u32; HALF]; 1 << HALF],
        compressions: [[u16; HALF]; 1 << HALF],
    }

    const fn bytes_of(word: usize) -> u16 {
        u16::from_le_bytes([2 * word as u8, 2 * word as u8 + 1])
    }

    static SHUFFLES: Shuffles = {
        let mut all = Shuffles { expansions: [[u32::MAX; HALF]; 1 << HALF], compressions: [[0; HALF]; 1 << HALF] };
        let mut entry = 0;
        while entry < HALF << HALF {
            let (chosen, lane) = (entry / HALF, entry % HALF);
            if chosen >> lane & 1 == 1 {
                let before = (chosen % (1 << lane)).count_ones() as usize;
                let after = (chosen >> (lane + 1)).count_ones() as usize;
                all.expansions[chosen][lane] = u32::MAX << u16::BITS | bytes_of(before) as u32;
                all.compressions[chosen][after] = bytes_of(lane);
            }
            entry += 1;
        }
        all
    };

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn expand(token: Avx2, words: &[u16], chosen: u8) -> [u32; HALF] {
            let words = arch::_mm256_broadcastsi128_si256(u16x8::from_slice(token, &words[..HALF]).into());
            let picks = u32x8::simd_from(token, SHUFFLES.expansions[usize::from(chosen)]);
            *u32x8::simd_from(token, arch::_mm256_shuffle_epi8(words, picks.into()))
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn compress_backwards(token: Avx2, words: [u16; HALF], chosen: u8) -> [u16; HALF] {
            let picks = u16x8::simd_from(token, SHUFFLES.compressions[usize::from(chosen)]);
            *u16x8::simd_from(token, arch::_mm_shuffle_epi8(u16x8::simd_from(token, words).into(), picks.into()))
        }
    );
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::lanes::{LANES, baseline};
    use crate::math::{lanes, simd};

    #[inline(always)]
    fn both_ways<S: Simd>(simd: S, words: Lanes<u16>, chosen: u16) -> (Lanes<u32>, Vec<u16>) {
        let chosen = mask32x16::from_bitmask(simd, chosen.into());
        let (expanded, count) = expand(&words, chosen);
        let mut listed = [0; LANES];
        assert_eq!(compress_backwards(expanded | 0xabcd_0000, chosen, &mut listed), count);
        (*expanded, listed[..count].to_vec())
    }

    simd! {
        fn widest(simd, words: Lanes<u16>, chosen: u16) -> (Lanes<u32>, Vec<u16>) {
            both_ways(simd, words, chosen)
        }
    }

    #[test]
    fn words_go_to_the_chosen_lanes_and_come_back_reversed() {
        let words: Lanes<u16> = lanes(|lane| 0x8101 + 0x0203 * lane as u16);
        for chosen in 0..=u16::MAX {
            let mut left = words.into_iter();
            let expanded =
                std::array::from_fn(|lane| if chosen >> lane & 1 == 1 { left.next().unwrap().into() } else { 0 });
            let listed = Vec::from_iter(words[..chosen.count_ones() as usize].iter().rev().copied());
            assert_eq!(widest(words, chosen), (expanded, listed.clone()));
            assert_eq!(both_ways(baseline(), words, chosen), (expanded, listed));
        }
    }
}
