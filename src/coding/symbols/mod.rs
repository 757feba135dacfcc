//! The symbols of a segment.
//!
//! A *matrix* is one component of one symbol block. Matrices are coded in groups: a group either shares a set of entropy
//! tables, or is laid out in a square as one zlib stream.

mod read;
mod runs;

use std::ops::Range;

use rayon::prelude::*;

pub use self::read::{BlockBuffer, Coded};
use super::contexts::CONTEXTS;
use super::fill::Fill;
use super::layout::{Block, Layout, Row};
use super::samples::stride;
use super::survey::{Counts, pool};
use super::tables::{TOKENS, Table};
use crate::format::bytes::Put;
use crate::math::lanes::LANES;

/// The most groups in a segment.
pub const GROUPS: usize = 127;
/// Symbols per entropy code, roughly. The codes of one level decode in parallel.
const RUN: usize = 1 << 16;

/// Which matrices are coded together, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Groups {
    /// Each matrix's group, by block and then by component.
    pub labels: Vec<u8>,
    /// For each group, its fill if it is a zlib stream.
    pub fills: Vec<Option<Fill>>,
}

impl Groups {
    pub fn has_zlib(&self) -> bool {
        self.fills.iter().any(Option::is_some)
    }

    /// A matrix's group, unless that is a zlib stream.
    pub fn with_tables(&self, matrix: usize) -> Option<usize> {
        let group = usize::from(self.labels[matrix]);
        self.fills[group].is_none().then_some(group)
    }

    /// Whether a block's runs have entropy codes.
    pub fn has_codes(&self, block: &SymbolBlock) -> bool {
        block.matrices.clone().any(|matrix| self.with_tables(matrix).is_some())
    }

    /// The tables that fit these counts: [`CONTEXTS`] for each group.
    pub fn tables(&self, counts: &[Counts]) -> Vec<Table> {
        let mut totals = pool(counts, &self.labels, self.fills.len());
        for (total, fill) in totals.iter_mut().zip(&self.fills) {
            if fill.is_some() {
                *total = [[0; TOKENS]; CONTEXTS];
            }
        }
        totals.iter().flatten().map(Table::fit).collect()
    }
}

/// Some components of the rows of one block of the layout. Its contexts depend on no other symbols.
#[derive(Clone, Debug)]
pub struct SymbolBlock<'a> {
    /// The number of the layout's block.
    pub region: usize,
    pub block: &'a Block,
    /// The numbers of its matrices, one for each component.
    pub matrices: Range<usize>,
    /// The place of its first symbol in the array.
    pub offset: usize,
}

/// Where a segment's symbols lie in one array: symbol block by symbol block, then row by row, `stride` to a row.
pub struct Matrices<'a> {
    layout: &'a Layout,
    blocks: Vec<SymbolBlock<'a>>,
    stride: usize,
}

impl<'a> Matrices<'a> {
    /// A symbol block for each block of the layout, with so many components.
    pub fn new(layout: &'a Layout, components: impl IntoIterator<Item = usize>) -> Self {
        Self::from_blocks(layout, (0..layout.blocks.len()).zip(components).collect())
    }

    /// For each number of components in turn, a symbol block for each block of the layout.
    pub fn stacked(layout: &'a Layout, components: impl IntoIterator<Item = usize>) -> Self {
        let layer = |components| (0..layout.blocks.len()).map(move |region| (region, components));
        Self::from_blocks(layout, components.into_iter().flat_map(layer).collect())
    }

    fn from_blocks(layout: &'a Layout, regions_and_components: Vec<(usize, usize)>) -> Self {
        let stride = stride(regions_and_components.iter().map(|&(_, components)| components));
        let mut matrices = Self { layout, blocks: Vec::new(), stride };
        for (region, components) in regions_and_components {
            let first = matrices.count();
            let offset = matrices.size();
            let block = &layout.blocks[region];
            matrices.blocks.push(SymbolBlock { region, block, matrices: first..first + components, offset });
        }
        matrices
    }

    pub fn layout(&self) -> &'a Layout {
        self.layout
    }

    pub fn stride(&self) -> usize {
        self.stride
    }

    pub fn blocks(&self) -> &[SymbolBlock<'a>] {
        &self.blocks
    }

    /// The number of matrices.
    pub fn count(&self) -> usize {
        self.blocks.last().map_or(0, |last| last.matrices.end)
    }

    /// The length of the array.
    pub fn size(&self) -> usize {
        self.blocks.last().map_or(0, |last| last.offset + last.block.rows.len() * self.stride)
    }

    pub fn rows(&self, block: &SymbolBlock) -> &'a [Row] {
        &self.layout.rows[block.block.rows.clone()]
    }

    /// The matrices of a group, each with its block.
    fn members(&self, labels: &[u8], group: usize) -> impl Iterator<Item = (&SymbolBlock<'a>, usize)> {
        let all = self.blocks.iter().flat_map(|block| block.matrices.clone().map(move |matrix| (block, matrix)));
        all.filter(move |&(_, matrix)| usize::from(labels[matrix]) == group)
    }

    /// A group as a zlib stream.
    pub fn pack(&self, symbols: &[i32], labels: &[u8], group: usize, fill: Fill) -> Vec<u8> {
        let mut values = Vec::new();
        for (block, matrix) in self.members(labels, group) {
            let first = block.offset + matrix - block.matrices.start;
            values.extend((0..block.block.rows.len()).map(|row| symbols[first + row * self.stride]));
        }
        let mut bytes = Vec::new();
        fill.lay_out(&values).into_iter().for_each(|value| bytes.signed(value));
        let mut out = Vec::new();
        out.packed(&bytes);
        out
    }

    /// The zlib streams of all groups that have one.
    pub fn streams(&self, symbols: &[i32], groups: &Groups) -> Vec<u8> {
        let stream = |(group, fill): (usize, &Option<Fill>)| Some(self.pack(symbols, &groups.labels, group, (*fill)?));
        groups.fills.par_iter().enumerate().filter_map(stream).collect::<Vec<_>>().concat()
    }
}

/// Writes the section from its parts: the [`tables`](Groups::tables), the [`streams`](Matrices::streams), and the
/// entropy code of each run.
pub fn write(groups: &Groups, tables: &[Table], streams: &[u8], codes: &[Vec<u8>], out: &mut Vec<u8>) {
    let mut header = vec![groups.fills.len() as u8];
    header.extend(groups.fills.iter().map(|fill| fill.map_or(0, |fill| fill as u8 + 1)));
    header.extend(&groups.labels);
    tables.iter().for_each(|table| table.write(&mut header));
    out.packed(&header);
    out.extend(streams);
    codes.iter().for_each(|code| out.blob(code));
}

/// Rows of a block that share one entropy code.
#[derive(Clone)]
pub struct Run {
    pub rows: Range<usize>,
    pub tiles: Vec<Range<usize>>,
}

impl Run {
    /// The runs of a block with so many components. Those of one wave do not depend on each other.
    pub fn waves(block: &Block, components: usize) -> Vec<Vec<Self>> {
        let Some(most) = RUN.checked_div(components) else { return Vec::new() };
        let mut waves: Vec<Vec<Range<usize>>> = Vec::new();
        for level in &block.levels {
            let rows = level.len().div_ceil(level.len().div_ceil(most)).next_multiple_of(LANES);
            match waves.last_mut().map(Vec::as_mut_slice) {
                Some([run]) if run.len() + level.len() <= most => run.end = level.end,
                _ => waves.push(level.clone().step_by(rows).map(|start| start..level.end.min(start + rows)).collect()),
            }
        }
        let run = |rows: Range<usize>| Self { tiles: block.tiles(rows.clone()), rows };
        waves.into_iter().map(|wave| wave.into_iter().map(run).collect()).collect()
    }
}
