//! Single instructions that the portable vectors have no name for. Other targets get the same results without them.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as arch;

use fearless_simd::prelude::*;

use super::lanes::{LANES, Register, Words};

/// Starts to fetch some values into the cache.
#[inline(always)]
pub fn prefetch<T: ?Sized>(values: &T) {
    const LINE: usize = 64;
    let start = std::ptr::from_ref(values).cast::<i8>();
    let mut offset = 0;
    while offset < size_of_val(values) {
        prefetch_line(start.wrapping_add(offset));
        offset += LINE;
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn prefetch_line(line: *const i8) {
    fearless_simd::kernel!(
        #[inline(always)]
        fn hint(_token: Sse2, line: *const i8) {
            arch::_mm_prefetch::<{ arch::_MM_HINT_T0 }>(line);
        }
    );
    if let Some(token) = fearless_simd::Level::baseline().as_sse2() {
        hint(token, line);
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch_line(_: *const i8) {}

/// The products of the even lanes, in 64 bits.
#[inline(always)]
pub fn even_products<S: Simd>(a: Register<S>, b: Register<S>) -> S::i64s {
    #[cfg(target_arch = "x86_64")]
    {
        use fearless_simd::{i32x8, i32x16, i64x4, i64x8};
        fearless_simd::kernel!(
            #[inline(always)]
            fn of_16(token: Avx512, a: &[i32], b: &[i32]) -> [i64; 8] {
                let (a, b) = (i32x16::from_slice(token, a), i32x16::from_slice(token, b));
                *i64x8::simd_from(token, arch::_mm512_mul_epi32(a.into(), b.into()))
            }
        );
        fearless_simd::kernel!(
            #[inline(always)]
            fn of_8(token: Avx2, a: &[i32], b: &[i32]) -> [i64; 4] {
                let (a, b) = (i32x8::from_slice(token, a), i32x8::from_slice(token, b));
                *i64x4::simd_from(token, arch::_mm256_mul_epi32(a.into(), b.into()))
            }
        );
        let simd = a.token();
        match simd.level() {
            fearless_simd::Level::Avx512(token) => {
                return S::i64s::from_slice(simd, &of_16(token, a.as_slice(), b.as_slice()));
            }
            fearless_simd::Level::Avx2(token) => {
                return S::i64s::from_slice(simd, &of_8(token, a.as_slice(), b.as_slice()));
            }
            _ => {}
        }
    }
    // With a 0 beside each, a sum of two products is one of them.
    (a.bitcast::<S::u64s>() & u64::from(u32::MAX)).bitcast::<Register<S>>().pairwise_dot_product(b)
}

/// The odd lanes, in the places of the even ones.
#[inline(always)]
pub fn odd_lanes<S: Simd>(values: Register<S>) -> Register<S> {
    (values.bitcast::<S::u64s>() >> 32).bitcast()
}

/// Puts [`even_products`] and those of the [`odd_lanes`] back in their lanes, less so many low bits and cut to 32.
#[inline(always)]
pub fn join_products<S: Simd>(even: S::i64s, odd: S::i64s, bits: u32) -> Register<S> {
    const LOW: u64 = u32::MAX as u64;
    (even.bitcast::<S::u64s>() >> bits & LOW | odd.bitcast::<S::u64s>() << (32 - bits) & !LOW).bitcast()
}

/// Each lane's entry of a table. That is one instruction where a register has all [`LANES`], and slow elsewhere.
#[inline(always)]
pub fn look_up<S: Simd>(table: &[u32; 2 * LANES], places: Words<S>) -> Words<S> {
    let simd = places.token();
    #[cfg(target_arch = "x86_64")]
    if let Some(token) = simd.level().as_avx512() {
        fearless_simd::kernel!(
            #[inline(always)]
            fn permute(token: Avx512, table: &[u32; 2 * LANES], places: [u32; LANES]) -> [u32; LANES] {
                let low = Words::from_slice(token, &table[..LANES]);
                let high = Words::from_slice(token, &table[LANES..]);
                let places = Words::simd_from(token, places);
                *Words::simd_from(token, arch::_mm512_permutex2var_epi32(low.into(), places.into(), high.into()))
            }
        );
        return permute(token, table, *places).simd_into(simd);
    }
    Words::from_fn(simd, |lane| table[places[lane] as usize % table.len()])
}
