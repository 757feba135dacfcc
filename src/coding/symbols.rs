//! The symbols of a segment.
//!
//! A *matrix* is one component of one block. Matrices are coded in groups: a group either shares a set of entropy
//! tables, or is laid out in a square as one zlib stream.

use std::ops::Range;

use rayon::prelude::*;

use super::basis::{Model, stride};
use super::contexts::{CONTEXTS, Surroundings};
use super::entropy::{Decoder, Encoder};
use super::fill::Fill;
use super::layout::{Block, Layout, Row};
use super::tables::{Histogram, TOKENS, Table, token};
use crate::error::Result;
use crate::format::bytes::{Put, Reader};

/// The most groups in a segment.
pub const GROUPS: usize = 127;
/// Symbols per entropy code, roughly. The codes of one level decode in parallel.
const RUN: usize = 1 << 16;

/// A matrix's tokens, counted by context.
pub type Counts = [Histogram; CONTEXTS];

/// What the encoder learns of a segment's symbols before it groups them.
pub struct Survey {
    /// One for each symbol.
    contexts: Vec<u8>,
    /// One for each matrix.
    pub counts: Vec<Counts>,
}

/// Which matrices are coded together, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Groups {
    /// Each matrix's group, by block and then by component.
    pub labels: Vec<u8>,
    /// For each group, its fill if it is a zlib stream.
    pub fills: Vec<Option<Fill>>,
}

/// Where a segment's symbols lie in one array: row by row, `stride` to a row.
#[derive(Clone, Copy)]
pub struct Matrices<'a> {
    layout: &'a Layout,
    models: &'a [Model],
    stride: usize,
}

impl<'a> Matrices<'a> {
    pub fn new(layout: &'a Layout, models: &'a [Model]) -> Self {
        Self { layout, models, stride: stride(models) }
    }

    /// Each block, with the numbers of its matrices.
    fn blocks(&self) -> Vec<(&'a Block, Range<usize>)> {
        let ranges =
            self.models.iter().scan(0, |end, model| Some(std::mem::replace(end, *end + model.components)..*end));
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

    pub fn survey(&self, symbols: &[i32]) -> Survey {
        let (stride, mut contexts) = (self.stride, vec![0; symbols.len()]);
        let blocks = (&self.layout.blocks, self.models, self.layout.split(&mut contexts, stride));
        let counts = blocks.into_par_iter().flat_map_iter(|(block, model, contexts)| {
            let (symbols, rows) = (&symbols[block.rows.start * stride..], &self.layout.rows[block.rows.clone()]);
            let line = |row: usize| &symbols[row * stride..][..model.components];
            let scratch = || Surroundings::new(model.components);
            contexts.par_chunks_mut(stride).enumerate().for_each_init(scratch, |around, (row, contexts)| {
                around.start(row, &rows[row], line);
                for (component, (context, &symbol)) in contexts.iter_mut().zip(line(row)).enumerate() {
                    *context = around.context(component) as u8;
                    around.update(symbol);
                }
            });
            let mut counts = vec![[[0; TOKENS]; CONTEXTS]; model.components];
            for (row, contexts) in contexts.chunks(stride).enumerate() {
                for ((counts, &context), symbol) in counts.iter_mut().zip(contexts).zip(line(row)) {
                    counts[usize::from(context)][token(symbol.unsigned_abs())] += 1;
                }
            }
            counts
        });
        Survey { counts: counts.collect(), contexts }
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
        for (block, matrices) in self.blocks() {
            let first_tables = groups.first_tables(matrices);
            let code = |run: Range<usize>| {
                let mut encoder = Encoder::default();
                for start in run.map(|row| (block.rows.start + row) * self.stride) {
                    for ((first, &context), &symbol) in
                        first_tables.iter().zip(&survey.contexts[start..]).zip(&symbols[start..])
                    {
                        if let Some(first) = first {
                            encoder.signed(first + usize::from(context), symbol);
                        }
                    }
                }
                encoder.finish(&tables)
            };
            let codes: Vec<_> = waves(block, &first_tables).into_par_iter().flatten().map(code).collect();
            codes.iter().for_each(|code| out.blob(code));
        }
    }

    pub fn read(&self, reader: &mut Reader) -> Result<Vec<i32>> {
        let header = reader.packed()?;
        let mut header = Reader(&header);
        let groups = Groups::read(&mut header, self.models.iter().map(|model| model.components).sum())?;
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
            blocks.push(CodedBlock { rows, stride: self.stride, tables: &tables, first_tables, waves });
        }
        let parts = blocks.par_iter().zip(self.layout.split(&mut symbols, self.stride));
        parts.try_for_each(|(block, symbols)| block.decode(symbols))?;
        Ok(symbols)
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
            runs.try_for_each(|((run, code), out)| self.decode_run(run.clone(), code, earlier, out))?;
        }
        Ok(())
    }

    fn decode_run(&self, run: Range<usize>, code: &[u8], earlier: &[i32], out: &mut [i32]) -> Result<()> {
        let (mut decoder, mut around) = (Decoder::new(self.tables, code), Surroundings::new(self.first_tables.len()));
        for row in run.clone() {
            let (above, line) = out.split_at_mut((row - run.start) * self.stride);
            around.start(row, &self.rows[row], |other| match other.checked_sub(run.start) {
                Some(within) => &above[within * self.stride..],
                None => &earlier[other * self.stride..],
            });
            for (component, (first, symbol)) in self.first_tables.iter().zip(line).enumerate() {
                if let Some(first) = first {
                    *symbol = decoder.signed(first + around.context(component));
                }
                around.update(*symbol);
            }
        }
        decoder.finish()
    }
}
