//! What the encoder learns of a segment's symbols before it groups them: their contexts, and their counts.

use rayon::prelude::*;

use super::contexts::{CONTEXTS, Surroundings, TILE};
use super::layout::Row;
use super::symbols::Matrices;
use super::tables::{Histogram, TOKENS, token};
use crate::math::simd;

/// A matrix's tokens, counted by context.
pub type Counts = [Histogram; CONTEXTS];

const TILES_PER_TASK: usize = 16;

pub struct Survey {
    /// For each block, the context of each symbol in the order of coding: by tile, component and row.
    pub contexts: Vec<Vec<u8>>,
    /// One for each matrix.
    pub counts: Vec<Counts>,
}

impl Survey {
    pub fn new(matrices: &Matrices, symbols: &[i32]) -> Self {
        let stride = matrices.stride();
        let blocks = matrices.blocks().into_par_iter().map(|(block, numbers)| {
            let (symbols, components) = (&symbols[block.rows.start * stride..], numbers.len());
            let (rows, tiles) = (&matrices.layout().rows[block.rows.clone()], block.tiles(0..block.rows.len()));
            let of_tiles = |tiles| contexts(rows, tiles, symbols, [components, stride]);
            let contexts = tiles.par_chunks(TILES_PER_TASK).map(of_tiles).collect::<Vec<_>>().concat();
            let mut counts = vec![[[0; TOKENS]; CONTEXTS]; components];
            counts.par_chunks_mut(TILE).enumerate().for_each(|(chunk, counts)| {
                for tile in &tiles {
                    for (component, counts) in (chunk * TILE..).zip(counts.iter_mut()) {
                        let contexts = &contexts[tile.start * components + component * tile.len()..];
                        for (row, &context) in tile.clone().zip(contexts) {
                            counts[usize::from(context)][token(symbols[row * stride + component].unsigned_abs())] += 1;
                        }
                    }
                }
            });
            (contexts, counts)
        });
        let (contexts, counts): (_, Vec<_>) = blocks.unzip();
        Self { contexts, counts: counts.concat() }
    }
}

simd! {
    /// The contexts of some tiles of a block, in the order of coding. `sizes` are its components and the stride.
    pub fn contexts(rows: &[Row], tiles: &[std::ops::Range<usize>], symbols: &[i32], sizes: [usize; 2]) -> Vec<u8> {
        let [components, stride] = sizes;
        let (mut around, mut contexts) = (Surroundings::new(components), Vec::new());
        for tile in tiles {
            around.start(&rows[tile.clone()], |row| if tile.start == 0 { &[] } else { &symbols[row * stride..] });
            let mut column = [0; TILE];
            for component in 0..components {
                contexts.extend(&around.contexts(component)[..tile.len()]);
                for (symbol, row) in column.iter_mut().zip(tile.clone()) {
                    *symbol = symbols[row * stride + component];
                }
                around.update(component, &column);
            }
        }
        contexts
    }
}

/// The counts of each group.
pub fn pool(counts: &[Counts], labels: &[u8], groups: usize) -> Vec<Counts> {
    let mut totals = vec![[[0; TOKENS]; CONTEXTS]; groups];
    for (counts, &label) in counts.iter().zip(labels) {
        let total = totals[usize::from(label)].as_flattened_mut();
        total.iter_mut().zip(counts.as_flattened()).for_each(|(total, count)| *total += count);
    }
    totals
}
