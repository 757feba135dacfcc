//! Values side by side: the choice of an instruction set, and the steps that several kernels share.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u32x16};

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

/// As many values as fill one register: 4, 8 or 16. Kernels that hold many at once work on these.
pub type Register<S> = <S as Simd>::i32s;

/// The number of values in a [`Register`].
#[inline(always)]
pub const fn width<S: Simd>() -> usize {
    Register::<S>::LEN
}

/// The same, given the instruction set's token.
#[inline(always)]
pub fn width_of<S: Simd>(_: S) -> usize {
    width::<S>()
}

/// The register of some values that has this number.
#[inline(always)]
pub fn load_register<S: Simd>(simd: S, values: &[i32], number: usize) -> Register<S> {
    Register::<S>::from_slice(simd, &values[number * width::<S>()..][..width::<S>()])
}

#[inline(always)]
pub fn store_register<S: Simd>(register: Register<S>, values: &mut [i32], number: usize) {
    register.store_slice(&mut values[number * width::<S>()..][..width::<S>()]);
}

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

/// The nearest integers, ties to even, within the [`ROUND_LIMIT`]. NaN gives the lowest.
#[inline(always)]
pub fn round<S: Simd, F: SimdFloat<S, Element = f32>, I: SimdCvtTruncate<F>>(values: F) -> I {
    let values = values.simd_gt(-ROUND_LIMIT).select(values, F::splat(values.token(), -ROUND_LIMIT));
    values.min(ROUND_LIMIT).round_ties_even().to_int()
}

/// The floor of each value's logarithm to base 2, by way of floats `F`. None may be 0, or 2^31 or more.
#[inline(always)]
pub fn log2<S: Simd, F, I>(values: I) -> I
where
    I: SimdInt<S, Element = i32>,
    F: SimdCvtFloat<I> + SimdFloat<S, ByteVector = I::ByteVector>,
{
    // With no two set bits adjacent, the float cannot round up to the next power.
    (F::float_from(values & !(values >> 1)).bitcast::<I>() >> 23) - 127
}

/// Transposes the square in the first of some vectors: as many as each has lanes.
#[inline(always)]
pub fn transpose<S: Simd, V: SimdBase<S>>(mut rows: Lanes<V>) -> Lanes<V> {
    for _ in 0..V::LEN.ilog2() {
        let before = rows;
        for i in 0..V::LEN / 2 {
            (rows[2 * i], rows[2 * i + 1]) = before[i].interleave(before[i + V::LEN / 2]);
        }
    }
    rows
}

simd! {
    /// Turns rows into columns. Their number is a multiple of [`LANES`], and no row is shorter.
    pub fn to_columns(simd, rows: &Lanes<&[i32]>, columns: &mut [Lanes]) {
        squares_to_columns(simd, rows, columns);
    }
}

#[inline(always)]
fn squares_to_columns<S: Simd>(simd: S, rows: &Lanes<&[i32]>, columns: &mut [Lanes]) {
    let width = width::<S>();
    for band in 0..LANES / width {
        for index in 0..columns.len() / width {
            let mut square = [Register::<S>::splat(simd, 0); LANES];
            for row in 0..width {
                square[row] = load_register(simd, rows[band * width + row], index);
            }
            let square = transpose(square);
            let own = &mut columns[index * width..][..width];
            for column in 0..width {
                store_register::<S>(square[column], &mut own[column], band);
            }
        }
    }
}

simd! {
    /// The reverse, into up to [`LANES`] rows.
    pub fn scatter_rows(simd, columns: &[Lanes], rows: &mut [&mut [i32]]) {
        squares_to_rows(simd, columns, rows);
    }
}

#[inline(always)]
fn squares_to_rows<S: Simd>(simd: S, columns: &[Lanes], rows: &mut [&mut [i32]]) {
    let width = width::<S>();
    for band in 0..rows.len().min(LANES).div_ceil(width) {
        for index in 0..columns.len() / width {
            let own = &columns[index * width..][..width];
            let mut square = [Register::<S>::splat(simd, 0); LANES];
            for column in 0..width {
                square[column] = load_register(simd, &own[column], band);
            }
            let square = transpose(square);
            #[expect(clippy::needless_range_loop, reason = "a fixed count keeps the square in registers")]
            for row in 0..width {
                if let Some(values) = rows.get_mut(band * width + row) {
                    store_register::<S>(square[row], values, index);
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
            assert_eq!(log2::<_, Floats<_>, _>(Ints::splat(simd, value))[0], value.ilog2() as i32);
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
