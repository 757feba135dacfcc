//! Values side by side: the choice of an instruction set, and the steps that several kernels share.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x8, i32x16, u32x16};

/// The values that are worked on together.
pub const LANES: usize = 16;
pub const HALF: usize = LANES / 2;

/// Values are clamped to this before they are rounded.
pub const ROUND_LIMIT: f32 = (1 << 30) as f32;

/// As they lie in memory, and as they lie in registers.
pub type Lanes<T = i32> = [T; LANES];
pub type Ints<S> = i32x16<S>;
pub type Words<S> = u32x16<S>;
pub type Floats<S> = f32x16<S>;

/// An array from its indices. Unlike `array::from_fn` it is always inlined, so it keeps its caller's instruction set.
#[inline(always)]
pub fn lanes<T: Copy, const N: usize>(at: impl Fn(usize) -> T) -> [T; N] {
    let mut all = [at(0); N];
    #[expect(clippy::needless_range_loop, reason = "an iterator might not be inlined")]
    for index in 0..N {
        all[index] = at(index);
    }
    all
}

/// Compiles a function for AVX-512, AVX2 and the target's baseline, and picks the widest at run time.
///
/// A first parameter without a type names the instruction set's token. Callers leave it out.
macro_rules! simd {
    ($(#[$meta:meta])* $public:vis fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)? { $($body:tt)* }) => {
        $crate::math::simd! { $(#[$meta])* $public fn $name(_simd, $($parameter: $type),*) $(-> $result)? { $($body)* } }
    };
    (
        $(#[$meta:meta])* $public:vis fn $name:ident($token:ident, $($parameter:ident: $type:ty),* $(,)?)
        $(-> $result:ty)? { $($body:tt)* }
    ) => {
        $(#[$meta])*
        $public fn $name($($parameter: $type),*) $(-> $result)? {
            fearless_simd::kernel!(fn avx512($token: Avx512, $($parameter: $type),*) $(-> $result)? { $($body)* });
            fearless_simd::kernel!(fn avx2($token: Avx2, $($parameter: $type),*) $(-> $result)? { $($body)* });
            #[inline(never)]
            fn baseline<S: fearless_simd::Simd>($token: S, $($parameter: $type),*) $(-> $result)? { $($body)* }

            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            match fearless_simd::Level::new() {
                fearless_simd::Level::Avx512(token) => return avx512(token, $($parameter),*),
                fearless_simd::Level::Avx2(token) => return avx2(token, $($parameter),*),
                _ => {}
            }
            baseline($crate::math::lanes::baseline(), $($parameter),*)
        }
    };
}
pub(crate) use simd;

/// The instruction set that every machine of the target has.
#[inline]
pub fn baseline() -> impl Simd {
    #[cfg(target_feature = "sse2")]
    return fearless_simd::Level::baseline().as_sse2().expect("the target has it");
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    return fearless_simd::Level::baseline().as_neon().expect("the target has it");
    #[cfg(target_feature = "simd128")]
    return fearless_simd::Level::baseline().as_wasm_simd128().expect("the target has it");
    #[cfg(not(any(
        target_feature = "sse2",
        all(target_arch = "aarch64", target_feature = "neon"),
        target_feature = "simd128"
    )))]
    fearless_simd::Fallback::new()
}

/// Starts to fetch some values into the cache, where the target has an instruction for that.
#[inline(always)]
pub fn prefetch<T: ?Sized>(values: &T) {
    const LINE: usize = 64;
    let start = std::ptr::from_ref(values).cast::<i8>();
    for offset in (0..size_of_val(values)).step_by(LINE) {
        prefetch_line(start.wrapping_add(offset));
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn prefetch_line(line: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    fearless_simd::kernel!(
        #[inline(always)]
        fn hint(_token: Sse2, line: *const i8) {
            _mm_prefetch::<_MM_HINT_T0>(line);
        }
    );
    if let Some(token) = fearless_simd::Level::baseline().as_sse2() {
        hint(token, line);
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch_line(_: *const i8) {}

/// The nearest integers, ties to even, within the [`ROUND_LIMIT`]. NaN gives the lowest.
#[inline(always)]
pub fn round<S: Simd, F: SimdFloat<S, Element = f32>, I: SimdCvtTruncate<F>>(values: F) -> I {
    let values = values.simd_gt(-ROUND_LIMIT).select(values, F::splat(values.token(), -ROUND_LIMIT));
    values.min(ROUND_LIMIT).round_ties_even().to_int()
}

/// The floor of each value's logarithm to base 2. None may be 0, or 2^31 or more.
#[inline(always)]
pub fn log2<S: Simd>(values: i32x8<S>) -> i32x8<S> {
    // With no two set bits adjacent, the float cannot round up to the next power.
    ((values & !(values >> 1)).to_float::<fearless_simd::f32x8<S>>().bitcast::<i32x8<S>>() >> 23) - 127
}

#[inline(always)]
fn transpose<S: Simd>(mut rows: [i32x8<S>; HALF]) -> [i32x8<S>; HALF] {
    for _ in 0..HALF.ilog2() {
        let before = rows;
        for i in 0..HALF / 2 {
            (rows[2 * i], rows[2 * i + 1]) = before[i].interleave(before[i + HALF / 2]);
        }
    }
    rows
}

/// The same for whole registers.
#[inline(always)]
pub fn transpose_square<S: Simd>(mut rows: Lanes<Ints<S>>) -> Lanes<Ints<S>> {
    for _ in 0..LANES.ilog2() {
        let before = rows;
        for i in 0..HALF {
            (rows[2 * i], rows[2 * i + 1]) = before[i].interleave(before[i + HALF]);
        }
    }
    rows
}

simd! {
    /// Turns rows into columns. Their number is a multiple of [`LANES`], and no row is shorter.
    pub fn to_columns(simd, rows: &Lanes<&[i32]>, columns: &mut [Lanes]) {
        let squares = columns.as_chunks_mut::<HALF>().0;
        for (half, rows) in rows.as_chunks::<HALF>().0.iter().enumerate() {
            let rows: [&[[i32; HALF]]; HALF] = lanes(|row| &rows[row].as_chunks().0[..squares.len()]);
            for (index, square) in squares.iter_mut().enumerate() {
                for (column, part) in square.iter_mut().zip(transpose(lanes(|row| rows[row][index].simd_into(simd)))) {
                    column.as_chunks_mut().0[half] = *part;
                }
            }
        }
    }
}

simd! {
    /// The reverse, into up to [`LANES`] rows.
    pub fn scatter_rows(simd, columns: &[Lanes], rows: &mut [&mut [i32]]) {
        for (half, rows) in rows.chunks_mut(HALF).enumerate() {
            for (index, square) in columns.as_chunks::<HALF>().0.iter().enumerate() {
                let parts = transpose(lanes(|column| square[column].as_chunks::<HALF>().0[half % 2].simd_into(simd)));
                for (row, part) in parts.into_iter().enumerate() {
                    rows.get_mut(row).into_iter().for_each(|row| row.as_chunks_mut().0[index] = *part);
                }
            }
        }
    }
}

/// The same for rows that start `stride` apart.
#[inline]
pub fn to_rows(columns: &[Lanes], values: &mut [i32], stride: usize) {
    let (mut rows, count): (Lanes<&mut [i32]>, _) = (Default::default(), values.len().div_ceil(stride));
    rows.iter_mut().zip(values.chunks_mut(stride)).for_each(|(row, values)| *row = values);
    scatter_rows(columns, &mut rows[..count]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn rounding_and_logarithms_are_the_standard_ones() {
        let (mut random, simd) = (Random(1), baseline());
        let any = (0..100_000).map(|_| (random.bits() as i32 >> random.below(32)) as f32 / 4.0);
        for value in any.chain([0.5, -0.5, 1.5, 2047.5, 2048.5, 1e20, -1e20, f32::INFINITY, f32::NAN]) {
            let wanted =
                if value.is_nan() { -1 << 30 } else { (value.round_ties_even() as i32).clamp(-1 << 30, 1 << 30) };
            assert_eq!(*round::<_, _, Ints<_>>(Floats::splat(simd, value)), [wanted; LANES], "{value}");
        }
        for value in (0..31).flat_map(|bits| [1 << bits, i32::MAX >> bits]) {
            assert_eq!(log2(i32x8::splat(simd, value))[0], value.ilog2() as i32);
        }
    }

    #[test]
    fn rows_become_columns_and_come_back() {
        let values: Vec<i32> = (0..LANES as i32 * 48).collect();
        let (mut columns, mut rows) = ([[0; LANES]; 32], [-1; 11 * 48]);
        to_columns(&lanes(|row| &values[48 * row..]), &mut columns);
        assert!((0..32).all(|column| columns[column] == lanes(|row| (48 * row + column) as i32)));
        to_rows(&columns, &mut rows, 48);
        assert!((0..).zip(rows).all(|(place, value)| value == if place % 48 < 32 { place } else { -1 }));
    }
}
