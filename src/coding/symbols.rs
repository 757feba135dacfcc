//! The symbols of a segment.
//!
//! A *matrix* is one component of one block. Matrices are coded in groups: a group either shares a set of entropy
//! tables, or is laid out in a square as one zlib stream.

use std::ops::Range;

use rayon::prelude::*;

use super::contexts::{CONTEXTS, Surroundings, TILE};
use super::entropy::{Decoder, Encoder};
use super::fill::Fill;
use super::layout::{Block, Layout, Row};
use super::samples::stride;
use super::survey::{Survey, pool};
use super::tables::{TOKENS, Table};
use crate::error::Result;
use crate::format::bytes::{Put, Reader};
use crate::math::simd;

/// The most groups in a segment.
pub const GROUPS: usize = 127;
/// Symbols per entropy code, roughly. The codes of one level decode in parallel.
const RUN: usize = 1 << 17;
/// States that take turns in such a code, so that a symbol need not wait for the one before.
const WAYS: usize = 4;

/// Which matrices are coded together, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Groups {
    /// Each matrix's group, by block and then by component.
    pub labels: Vec<u8>,
    /// For each group, its fill if it is a zlib stream.
    pub fills: Vec<Option<Fill>>,
}

/// Where a segment's symbols lie in one array: row by row, `stride` to a row.
pub struct Matrices<'a> {
    layout: &'a Layout,
    /// How many each block has.
    components: Vec<usize>,
    stride: usize,
}

impl<'a> Matrices<'a> {
    pub fn new(layout: &'a Layout, components: impl IntoIterator<Item = usize>) -> Self {
        let components: Vec<usize> = components.into_iter().collect();
        Self { layout, stride: stride(components.iter().copied()), components }
    }

    pub fn layout(&self) -> &'a Layout {
        self.layout
    }

    pub fn stride(&self) -> usize {
        self.stride
    }

    /// Each block, with the numbers of its matrices.
    pub fn blocks(&self) -> Vec<(&'a Block, Range<usize>)> {
        let ranges = self.components.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count)..*end));
        self.layout.blocks.iter().zip(ranges).collect()
    }

    /// The places of a group's symbols, matrix by matrix.
    fn places(&self, labels: &[u8], group: usize) -> Vec<usize> {
        let mut places = Vec::new();
        for (block, matrices) in self.blocks() {
            for (component, _) in labels[matrices].iter().enumerate().filter(|(_, label)| usize::from(**label) == group)
            {
                places.extend(block.rows.clone().map(|row| row * self.stride + component));
            }
        }
        places
    }

    /// A group as a zlib stream.
    pub fn pack(&self, symbols: &[i32], labels: &[u8], group: usize, fill: Fill) -> Vec<u8> {
        let values: Vec<i32> = self.places(labels, group).into_iter().map(|place| symbols[place]).collect();
        let (mut bytes, mut out) = (Vec::new(), Vec::new());
        fill.lay_out(&values).into_iter().for_each(|value| bytes.signed(value));
        out.packed(&bytes);
        out
    }

    fn unpack(&self, reader: &mut Reader, labels: &[u8], group: usize, fill: Fill, symbols: &mut [i32]) -> Result<()> {
        let (places, bytes) = (self.places(labels, group), reader.packed()?);
        let mut bytes = Reader(&bytes);
        let square = (0..Fill::side(places.len()).pow(2)).map(|_| bytes.signed()).collect::<Result<Vec<_>>>()?;
        places.iter().zip(fill.pick_up(&square, places.len())).for_each(|(&place, value)| symbols[place] = value);
        bytes.end()
    }

    pub fn write(&self, symbols: &[i32], survey: &Survey, groups: &Groups, out: &mut Vec<u8>) {
        let mut header = vec![groups.fills.len() as u8];
        header.extend(groups.fills.iter().map(|fill| fill.map_or(0, |fill| fill as u8 + 1)));
        header.extend(&groups.labels);
        let mut totals = pool(&survey.counts, &groups.labels, groups.fills.len());
        totals
            .iter_mut()
            .zip(&groups.fills)
            .filter(|(_, fill)| fill.is_some())
            .for_each(|(unused, _)| unused.fill([0; TOKENS]));
        let tables: Vec<Table> = totals.iter().flatten().map(Table::fit).collect();
        tables.iter().for_each(|table| table.write(&mut header));
        out.packed(&header);

        for (group, fill) in groups.fills.iter().enumerate() {
            out.extend(fill.iter().flat_map(|&fill| self.pack(symbols, &groups.labels, group, fill)));
        }
        for ((block, matrices), contexts) in self.blocks().into_iter().zip(&survey.contexts) {
            let (first_tables, symbols) = (groups.first_tables(matrices), &symbols[block.rows.start * self.stride..]);
            let code = |run: Range<usize>| {
                let (mut encoder, mut contexts) =
                    (Encoder::default(), contexts[run.start * first_tables.len()..].iter());
                for tile in block.tiles(run) {
                    for (component, first) in first_tables.iter().enumerate() {
                        for (row, &context) in tile.clone().zip(&mut contexts) {
                            if let Some(first) = first {
                                encoder.signed(first + usize::from(context), symbols[row * self.stride + component]);
                            }
                        }
                    }
                }
                encoder.finish::<WAYS>(&tables)
            };
            let codes: Vec<_> = waves(block, &first_tables).into_par_iter().flatten().map(code).collect();
            codes.iter().for_each(|code| out.blob(code));
        }
    }

    pub fn read(&self, reader: &mut Reader) -> Result<Vec<i32>> {
        let header = reader.packed()?;
        let mut header = Reader(&header);
        let groups = Groups::read(&mut header, self.components.iter().sum())?;
        let tables =
            (0..groups.fills.len() * CONTEXTS).map(|_| Table::read(&mut header)).collect::<Result<Vec<_>>>()?;
        header.end()?;

        let mut symbols = vec![0; self.layout.rows.len() * self.stride];
        for (group, fill) in groups.fills.iter().enumerate() {
            if let Some(fill) = *fill {
                self.unpack(reader, &groups.labels, group, fill, &mut symbols)?;
            }
        }
        let mut blocks = Vec::new();
        for (block, matrices) in self.blocks() {
            let first_tables = groups.first_tables(matrices);
            let with_codes =
                |wave: Vec<_>| wave.into_iter().map(|run| Ok((run, reader.blob()?))).collect::<Result<_>>();
            let waves = waves(block, &first_tables).into_iter().map(with_codes).collect::<Result<_>>()?;
            let rows = &self.layout.rows[block.rows.clone()];
            blocks.push(CodedBlock { block, rows, stride: self.stride, tables: &tables, first_tables, waves });
        }
        let parts = blocks.par_iter().zip(self.layout.split(&mut symbols, self.stride));
        parts.try_for_each(|(block, symbols)| block.decode(symbols))?;
        Ok(symbols)
    }
}

impl Groups {
    fn read(header: &mut Reader, matrices: usize) -> Result<Self> {
        let count = header.below("the number of groups", GROUPS + 1)?;
        let fill =
            |_| Ok(header.below("a group's fill", Fill::ALL.len() + 1)?.checked_sub(1).map(|fill| Fill::ALL[fill]));
        let fills = (0..count).map(fill).collect::<Result<_>>()?;
        let labels =
            (0..matrices).map(|_| Ok(header.below("a matrix's group", count)? as u8)).collect::<Result<_>>()?;
        Ok(Self { labels, fills })
    }

    /// For each of these matrices, the first table of its group, unless that is a zlib stream.
    fn first_tables(&self, matrices: Range<usize>) -> Vec<Option<usize>> {
        let groups = self.labels[matrices].iter().map(|&label| usize::from(label));
        groups.map(|group| self.fills[group].is_none().then_some(group * CONTEXTS)).collect()
    }
}

/// A block's rows in runs of one entropy code each. The runs of a wave do not depend on each other.
fn waves(block: &Block, first_tables: &[Option<usize>]) -> Vec<Vec<Range<usize>>> {
    let Some(rows) = RUN.checked_div(first_tables.iter().flatten().count()) else { return Vec::new() };
    let rows = rows.next_multiple_of(TILE);
    let mut waves: Vec<Vec<Range<usize>>> = Vec::new();
    for level in &block.levels {
        match waves.last_mut().map(Vec::as_mut_slice) {
            Some([run]) if run.len() + level.len() <= rows => run.end = level.end,
            _ => waves.push(level.clone().step_by(rows).map(|start| start..level.end.min(start + rows)).collect()),
        }
    }
    waves
}

struct CodedBlock<'a> {
    block: &'a Block,
    rows: &'a [Row],
    stride: usize,
    tables: &'a [Table],
    first_tables: Vec<Option<usize>>,
    waves: Vec<Vec<(Range<usize>, &'a [u8])>>,
}

impl CodedBlock<'_> {
    fn decode(&self, symbols: &mut [i32]) -> Result<()> {
        for wave in &self.waves {
            let (earlier, later) = symbols.split_at_mut(wave[0].0.start * self.stride);
            let runs = wave.par_iter().zip(later.par_chunks_mut(wave[0].0.len() * self.stride));
            runs.try_for_each(|((run, code), out)| decode_run(self, run.clone(), code, earlier, out))?;
        }
        Ok(())
    }
}

simd! {
    fn decode_run(coded: &CodedBlock, run: Range<usize>, code: &[u8], earlier: &[i32], out: &mut [i32]) -> Result<()> {
        let CodedBlock { block, rows, stride, tables, ref first_tables, .. } = *coded;
        let (mut decoder, mut around) = (Decoder::<WAYS>::new(tables, code), Surroundings::new(first_tables.len()));
        let mut columns = vec![[0; TILE]; first_tables.len()];
        for tile in block.tiles(run.clone()) {
            let (above, lines) = out[..(tile.end - run.start) * stride].split_at_mut((tile.start - run.start) * stride);
            around.start(&rows[tile.clone()], |row| match row.checked_sub(run.start) {
                Some(within) => &above[within * stride..],
                None => &earlier[row * stride..],
            });
            for (component, (first, column)) in first_tables.iter().zip(&mut columns).enumerate() {
                match first {
                    Some(first) => {
                        for (symbol, context) in column[..tile.len()].iter_mut().zip(around.contexts(component)) {
                            *symbol = decoder.signed(first + usize::from(context));
                        }
                    }
                    None => {
                        for (symbol, line) in column.iter_mut().zip(lines.chunks(stride)) {
                            *symbol = line[component];
                        }
                    }
                }
                around.update(component, column);
            }
            for (lane, line) in lines.chunks_mut(stride).enumerate() {
                line.iter_mut().zip(&columns).for_each(|(symbol, column)| *symbol = column[lane % TILE]);
            }
        }
        decoder.finish()
    }
}
