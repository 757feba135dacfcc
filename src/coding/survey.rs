//! What the encoder makes of a segment's symbols on the CPU: their contexts, their counts and their entropy codes.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::u16x16;
use rayon::prelude::*;

use super::column::{self, BINS, Codebook, Encoder, Entry};
use super::contexts::{self, CONTEXTS, ContextModel, Means, Neighbourhood, least_contexts};
use super::layout::Row;
use super::symbols::{Groups, Matrices, Run, SymbolBlock};
use super::tables::{Histogram, TOKENS, Table};
use crate::math::lanes::{LANES, Lanes, to_columns};
use crate::math::{lanes, simd};

/// A matrix's symbols, counted by token and context, up to its highest token.
pub type Counts = Vec<[u32; BINS]>;

/// Symbols that one task turns into magnitudes.
const BATCH: usize = 1 << 16;

/// A run, and its columns in the order of coding: by tile, then by component.
type Columns = (Run, Vec<Lanes<Entry>>);

pub struct Survey {
    /// The runs of each symbol block.
    runs: Vec<Vec<Columns>>,
    /// One for each matrix.
    pub counts: Vec<Counts>,
}

impl Survey {
    pub fn new(matrices: &Matrices, symbols: &[i32]) -> Self {
        let stride = matrices.stride();
        let blocks = matrices.blocks().par_iter().map(|block| {
            let rows = matrices.rows(block);
            let components = block.matrices.len();
            let symbols = &symbols[block.offset..][..rows.len() * stride];
            let surveyed = Surveyed { rows, symbols, sizes: &magnitudes(symbols), components, stride };
            let runs = Run::waves(block.block, components).into_par_iter().flatten();
            let runs: Vec<_> = runs.map(|run| (run.clone(), entries(&surveyed, &run.tiles))).collect();
            let columns: Vec<_> = runs.iter().map(|(_, columns)| &columns[..]).collect();
            let strips = (0..components).into_par_iter().step_by(LANES);
            let counts =
                strips.flat_map_iter(|first| count(&columns, components, first..components.min(first + LANES)));
            (counts.collect::<Vec<_>>(), runs)
        });
        let (counts, runs): (Vec<_>, _) = blocks.unzip();
        Self { runs, counts: counts.into_iter().flatten().collect() }
    }

    /// The entropy code of each run, in the file's order. The matrices and symbols are those that were surveyed.
    pub fn encode(&self, matrices: &Matrices, symbols: &[i32], groups: &Groups, tables: &[Table]) -> Vec<Vec<u8>> {
        let codebooks: Vec<_> = tables.chunks(CONTEXTS).map(Codebook::new).collect();
        let of_block = |(block, runs): (&SymbolBlock, &Vec<Columns>)| {
            let codebook = |matrix| groups.with_tables(matrix).map(|group| &codebooks[group]);
            let codebooks: Vec<_> = block.matrices.clone().map(codebook).collect();
            let symbols = &symbols[block.offset..];
            let code = |runs: &[Columns]| encode_runs(runs, &codebooks, symbols, matrices.stride());
            runs.par_chunks(2).flat_map_iter(code).collect::<Vec<_>>()
        };
        let blocks = matrices.blocks().par_iter().zip(&self.runs);
        blocks.filter(|(block, _)| groups.has_codes(block)).flat_map_iter(of_block).collect()
    }
}

simd! {
    /// The codes of one or two runs. A column must wait for the last, so two runs take their steps in turn.
    fn encode_runs(
        simd, runs: &[Columns], codebooks: &[Option<&Codebook>], symbols: &[i32], stride: usize,
    ) -> Vec<Vec<u8>> {
        let components = codebooks.len();
        let mut encoders = [Encoder::new(simd), Encoder::new(simd)];
        let most_tiles = runs.iter().map(|(run, _)| run.tiles.len()).max().unwrap_or(0);
        for number in (0..most_tiles).rev() {
            let tiles: [_; 2] = lanes(|which| {
                let (run, columns) = runs.get(which)?;
                let rows = run.tiles.get(number)?;
                Some((rows, &columns[number * components..][..components]))
            });
            for component in (0..components).rev() {
                let Some(codebook) = codebooks[component] else { continue };
                for which in 0..2 {
                    let Some((rows, columns)) = tiles[which] else { continue };
                    let symbol = |lane: usize| symbols[(rows.start + lane).min(rows.end - 1) * stride + component];
                    encoders[which].write(codebook, &columns[component], || lanes(symbol));
                }
            }
        }
        encoders.into_iter().take(runs.len()).map(Encoder::finish).collect()
    }
}

pub fn magnitudes(symbols: &[i32]) -> Vec<u8> {
    simd! {
        fn of_batch(simd, symbols: &[i32], out: &mut [u8]) {
            contexts::magnitudes(simd, symbols, out);
        }
    }
    let mut sizes = vec![0; symbols.len()];
    symbols.par_chunks(BATCH).zip(sizes.par_chunks_mut(BATCH)).for_each(|(symbols, out)| of_batch(symbols, out));
    sizes
}

/// A block's rows, with their symbols and the [`magnitudes`] of those.
pub struct Surveyed<'a> {
    pub rows: &'a [Row],
    pub symbols: &'a [i32],
    pub sizes: &'a [u8],
    pub components: usize,
    pub stride: usize,
}

simd! {
    /// The columns of some tiles, in the order of coding.
    pub fn entries(simd, block: &Surveyed, tiles: &[Range<usize>]) -> Vec<Lanes<Entry>> {
        let Surveyed { rows, symbols, sizes, components, stride } = *block;
        let (mut around, mut out) = (Neighbourhood::new(components), vec![[0; LANES]; tiles.len() * components]);
        let (mut columns, zeros) = (vec![[0; LANES]; components.next_multiple_of(LANES)], vec![0; stride]);
        for (tile, out) in tiles.iter().zip(out.chunks_mut(components.max(1))) {
            let line = |lane: usize| if lane < tile.len() { &symbols[(tile.start + lane) * stride..] } else { &zeros };
            to_columns(&lanes(line), &mut columns);
            // The first level has no neighbours, and reads zeros in their place.
            let sizes = if tile.start == 0 { bytemuck::cast_slice(&zeros) } else { sizes };
            let nearby = around.start(simd, &rows[tile.clone()], |row| &sizes[row * stride..]);
            let least = least_contexts(simd, tile.len());
            let mut model = Means::new(simd);
            for ((out, column), nearby) in out.iter_mut().zip(&columns).zip(nearby) {
                *out = column::entries((*column).simd_into(simd), model.context(nearby).max(least).bitcast());
                model.update(nearby, (*column).simd_into(simd));
            }
        }
        out
    }
}

simd! {
    /// The counts of up to [`LANES`] of a block's components.
    fn count(simd, runs: &[&[Lanes<Entry>]], components: usize, chosen: Range<usize>) -> Vec<Counts> {
        // With the components side by side, no count waits for the one before it.
        let mut bins = Vec::<Lanes<u32>>::new();
        let mut highest = [u16x16::splat(simd, 0); LANES];
        for tile in runs.iter().flat_map(|run| run.chunks(components)) {
            let columns = &tile[chosen.clone()];
            let mut top = u16x16::splat(simd, 0);
            for (highest, column) in highest.iter_mut().zip(columns) {
                *highest = highest.max(*column);
                top = top.max(*highest);
            }
            bins.resize((usize::from(column::token_of(top.reduce_max())) + 1) * BINS, [0; LANES]);
            for lane in 0..LANES {
                for (place, column) in (0..LANES).zip(columns) {
                    bins[column::bin(column[lane])][place] += 1;
                }
            }
        }
        let of = |place: usize| {
            let tokens = bins.chunks(BINS).take(usize::from(column::token_of(highest[place].reduce_max())) + 1);
            tokens.map(|bins| lanes(|context| if context < CONTEXTS { bins[context][place] } else { 0 })).collect()
        };
        (0..chosen.len()).map(of).collect()
    }
}

/// The histogram of each context of each group.
pub fn pool(counts: &[Counts], labels: &[u8], groups: usize) -> Vec<[Histogram; CONTEXTS]> {
    let mut totals = vec![[[0; BINS]; TOKENS]; groups];
    for (counts, &label) in counts.iter().zip(labels) {
        let total = totals[usize::from(label)].as_flattened_mut();
        total.iter_mut().zip(counts.as_flattened()).for_each(|(total, count)| *total += count);
    }
    totals.iter().map(|total| lanes(|context| lanes(|token| total[token][context]))).collect()
}
