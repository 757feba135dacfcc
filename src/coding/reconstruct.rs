//! From coefficients to values on the grid. `shaders/reconstruct.wgsl` must give the same bits.

use rayon::prelude::*;

use super::basis::{Model, WEAK_BITS, WIDE_BITS};
use super::corrections::Correction;
use super::grid::Grid;
use super::layout::{Layout, Mix};
use super::regions::SHARE_BITS;
use super::samples::{LANES, Samples, Shape, TILE, stride};
use crate::math::{lanes, simd};
use crate::scene::by_channels;

const ROWS_PER_TASK: usize = 64;
/// Rows that share each load of the basis.
const GANG: usize = 4;

/// The entries of two weak components, [paired](pair).
type Pairs = [i32; LANES];

/// Each row's trajectory in grid units, padded to the pitch.
pub fn trajectories(layout: &Layout, models: &[Model], coefficients: &[i32], pitch: usize) -> Vec<i32> {
    let stride = stride(models.iter().map(|model| model.components));
    let mut out = vec![0; layout.rows.len() * pitch];
    (&layout.blocks, models, layout.split(&mut out, pitch)).into_par_iter().for_each(|(block, model, out)| {
        rows(model, &coefficients[block.rows.start * stride..block.rows.end * stride], stride, out);
    });
    out
}

/// The trajectories of rows with one model, from `stride` coefficients each.
pub fn rows(model: &Model, coefficients: &[i32], stride: usize, out: &mut [i32]) {
    let pitch = model.mean.len();
    let weak: Vec<&[i32]> = model.vectors.chunks(pitch).skip(model.wide).collect();
    let strip =
        |start: usize| weak.chunks(2).map(move |two| lanes(|lane| pair(two.iter().map(|vector| vector[start + lane]))));
    let strips: Vec<Pairs> = (0..pitch).step_by(LANES).flat_map(strip).collect();
    let tasks = coefficients.par_chunks(ROWS_PER_TASK * stride).zip(out.par_chunks_mut(ROWS_PER_TASK * pitch));
    tasks.for_each(|(coefficients, out)| multiply(model, &strips, coefficients, stride, out));
}

/// The values of one or two weak components as the halves of one word, so that one instruction multiplies both.
#[inline(always)]
fn pair(mut values: impl Iterator<Item = i32>) -> i32 {
    values.next().unwrap_or(0) & 0xffff | values.next().unwrap_or(0) << 16
}

simd! {
    fn multiply(model: &Model, strips: &[Pairs], coefficients: &[i32], stride: usize, out: &mut [i32]) {
        let add = multiversion::target::match_target! {
            "x86_64+avx2" => |sums: [i32; LANES], pairs: &Pairs, coefficients: i32| -> [i32; LANES] {
                use std::arch::x86_64::{__m256i, _mm256_add_epi32, _mm256_madd_epi16, _mm256_set1_epi32};
                let [sums, pairs]: [[__m256i; 2]; 2] = bytemuck::cast([sums, *pairs]);
                let both = _mm256_set1_epi32(coefficients);
                let half = |i: usize| _mm256_add_epi32(sums[i], _mm256_madd_epi16(pairs[i], both));
                bytemuck::cast([half(0), half(1)])
            },
            _ => add_products,
        };
        let (pitch, rows, wide) = (model.mean.len(), coefficients.len() / stride, model.wide);
        let count = (model.components - wide).div_ceil(2);
        // A short gang repeats its last row.
        let row = |gang: usize, place: usize| (gang * GANG + place).min(rows - 1);
        let mut paired = vec![[0; GANG]; rows.div_ceil(GANG) * count];
        for (gang, place) in (0..rows.div_ceil(GANG)).flat_map(|gang| (0..GANG).map(move |place| (gang, place))) {
            let weak = coefficients[row(gang, place) * stride..][wide..model.components].chunks(2);
            for (pairs, two) in paired[gang * count..].iter_mut().zip(weak) {
                pairs[place] = pair(two.iter().copied());
            }
        }
        for (index, start) in (0..pitch).step_by(LANES).enumerate() {
            let (strip, mean) = (&strips[index * count..][..count], &model.mean[start..][..LANES]);
            let vectors: Vec<[i32; LANES]> =
                (0..wide).map(|k| lanes(|lane| model.vectors[k * pitch + start + lane])).collect();
            for gang in 0..rows.div_ceil(GANG) {
                let mut sums = [[1i32 << WEAK_BITS >> 1; LANES]; GANG];
                for (pairs, coefficients) in strip.iter().zip(&paired[gang * count..]) {
                    for place in 0..GANG {
                        sums[place] = add(sums[place], pairs, coefficients[place]);
                    }
                }
                for (place, weak) in sums.into_iter().enumerate() {
                    let wide = wide_sum(&coefficients[row(gang, place) * stride..], &vectors);
                    let out = &mut out[row(gang, place) * pitch + start..][..LANES];
                    for lane in 0..LANES {
                        let sum = ((wide[lane] >> WIDE_BITS) as i32).wrapping_add(weak[lane] >> WEAK_BITS);
                        out[lane] = mean[lane].wrapping_add(sum);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn add_products(sums: [i32; LANES], pairs: &Pairs, coefficients: i32) -> [i32; LANES] {
    let low = |word: i32| i32::from(word as i16);
    let product = |word: i32| (low(word) * low(coefficients)).wrapping_add((word >> 16) * (coefficients >> 16));
    lanes(|lane| sums[lane].wrapping_add(product(pairs[lane])))
}

#[inline(always)]
fn wide_sum(coefficients: &[i32], strip: &[[i32; LANES]]) -> [i64; LANES] {
    let mut sum = [1i64 << WIDE_BITS >> 1; LANES];
    for (&coefficient, vector) in coefficients.iter().zip(strip) {
        for lane in 0..LANES {
            sum[lane] = sum[lane].wrapping_add(i64::from(coefficient) * i64::from(vector[lane]));
        }
    }
    sum
}

/// One vertex's trajectory: the cross-fade of its two rows.
#[inline(always)]
pub fn mix(Mix { own, guest, share }: Mix, trajectories: &[i32], out: &mut [i32]) {
    let (own, guest) = (&trajectories[own as usize * out.len()..], &trajectories[guest as usize * out.len()..]);
    for ((out, &own), &guest) in out.iter_mut().zip(own).zip(guest) {
        let pull = guest.wrapping_sub(own).wrapping_mul(share).wrapping_add(1 << SHARE_BITS >> 1);
        *out = own.wrapping_add(pull >> SHARE_BITS);
    }
}

/// Mixes and corrects all trajectories, and turns them into floats.
pub fn samples(shape: Shape, grid: Grid, mixes: &[Mix], trajectories: &[i32], corrections: &[Correction]) -> Samples {
    let mut samples = Samples::zeroed(shape);
    samples.tiles_mut().zip(mixes.par_chunks(TILE)).enumerate().for_each(|(index, (tile, mixes))| {
        let skipped = corrections.partition_point(|correction| (correction.vertex as usize) < index * TILE);
        fill_tile(shape, grid, (index * TILE, mixes), trajectories, &corrections[skipped..], tile);
    });
    samples
}

simd! {
    /// `vertices` are the tile's first, and the mixes of all of them.
    fn fill_tile(
        shape: Shape,
        grid: Grid,
        vertices: (usize, &[Mix]),
        trajectories: &[i32],
        corrections: &[Correction],
        tile: &mut [f32],
    ) {
        let (mut line, mut floats, unit) = (vec![0; shape.pitch()], vec![0.0; shape.pitch()], grid.unit());
        let mut corrections = corrections.iter().peekable();
        by_channels!(shape.channels, C => {
            for (place, &rows) in vertices.1.iter().enumerate() {
                mix(rows, trajectories, &mut line);
                while let Some(next) = corrections.next_if(|next| next.vertex as usize == vertices.0 + place) {
                    for (value, offset) in line[next.frame as usize * C..][..C].iter_mut().zip(next.offset) {
                        *value = value.wrapping_add(offset.wrapping_mul(grid.quantum));
                    }
                }
                for (float, &value) in floats.iter_mut().zip(&line) {
                    *float = value as f32 * unit;
                }
                let frames = tile.as_chunks_mut::<C>().0.as_chunks_mut::<TILE>().0;
                for (frame, values) in frames.iter_mut().zip(floats.as_chunks::<C>().0) {
                    frame[place % TILE] = *values;
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A CPU with AVX2 never takes this path otherwise.
    #[test]
    fn the_portable_products_keep_signs_and_wrap() {
        for [a, b, c, d] in [[3, -5, -7, 11], [-1, 32767, 32767, -32768], [-32768; 4]] {
            let [entries, coefficients] = [[a, b], [c, d]].map(|two| pair(two.into_iter()));
            let wanted = (9 + i64::from(a * c) + i64::from(b * d)) as i32;
            assert_eq!(add_products([9; LANES], &[entries; LANES], coefficients), [wanted; LANES]);
        }
    }
}
