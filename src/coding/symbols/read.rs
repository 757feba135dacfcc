//! Decodes a segment's symbols: all of them, their coarsest rows, or one symbol block at a time.

use rayon::prelude::*;

use super::runs::{CodedBlock, CodedRun};
use super::{GROUPS, Groups, Matrices, Run, SymbolBlock};
use crate::coding::Version;
use crate::coding::contexts::CONTEXTS;
use crate::coding::fill::Fill;
use crate::coding::finder::Finder;
use crate::coding::tables::{TOKENS, Table};
use crate::error::Result;
use crate::format::bytes::Reader;

/// Runs that do not depend on each other, each with its entropy code.
type Wave<'a> = Vec<(Run, &'a [u8])>;

/// A section of symbols that is parsed, with its entropy codes not yet decoded.
pub struct Coded<'a> {
    matrices: &'a Matrices<'a>,
    version: Version,
    groups: Groups,
    /// One for each group.
    finders: Vec<Finder>,
    /// The symbols of each matrix of a zlib group. The others are empty.
    inflated: Vec<Vec<i32>>,
    /// The waves of each symbol block.
    waves: Vec<Vec<Wave<'a>>>,
}

/// The memory in which a symbol block is decoded. It serves one block after another.
#[derive(Default)]
pub struct BlockBuffer {
    symbols: Vec<i32>,
    sizes: Vec<u8>,
}

impl<'a> Coded<'a> {
    pub fn read<'b: 'a>(matrices: &'a Matrices<'a>, reader: &mut Reader<'b>, version: Version) -> Result<Self> {
        // Each matrix has a label, and each group a fill and its tables.
        let header = reader.packed(1 + matrices.count() + GROUPS * (1 + CONTEXTS * (1 + TOKENS)))?;
        let mut header = Reader(&header);
        let groups = read_groups(&mut header, matrices.count())?;
        let tables =
            (0..groups.fills.len() * CONTEXTS).map(|_| Table::read(&mut header)).collect::<Result<Vec<_>>>()?;
        header.end()?;

        let inflated = inflate(matrices, &groups, reader)?;
        let mut waves = Vec::new();
        for block in matrices.blocks() {
            waves.push(if groups.has_codes(block) { read_waves(block, reader)? } else { Vec::new() });
        }
        let finders = tables.chunks(CONTEXTS).map(Finder::new).collect();
        Ok(Self { matrices, version, groups, finders, inflated, waves })
    }

    /// The whole array of symbols.
    pub fn decode(&self) -> Result<Vec<i32>> {
        let mut symbols = vec![0; self.matrices.size()];
        let mut rest = &mut symbols[..];
        let split = |block: &SymbolBlock| rest.split_off_mut(..block.block.rows.len() * self.matrices.stride());
        let parts: Vec<_> = self.matrices.blocks().iter().filter_map(split).collect();
        parts.into_par_iter().enumerate().try_for_each(|(index, part)| {
            let mut sizes = vec![0; part.len()];
            self.decode_runs(index, part, &mut sizes)
        })?;
        Ok(symbols)
    }

    /// The array of a layout that has only the first so many rows of each block.
    pub fn decode_first(&self, rows: &[usize]) -> Result<Vec<i32>> {
        let decode = |buffer: &mut BlockBuffer, (index, block): (usize, &SymbolBlock)| {
            Ok(self.decode_block(index, rows[block.region], buffer)?.to_vec())
        };
        let parts = self.matrices.blocks().par_iter().enumerate().map_init(BlockBuffer::default, decode);
        Ok(parts.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The first so many rows of a symbol block. A row's values after its components are 0, or left from earlier blocks.
    pub fn decode_block<'b>(&self, index: usize, rows: usize, buffer: &'b mut BlockBuffer) -> Result<&'b mut [i32]> {
        let stride = self.matrices.stride();
        // Only the end of a code shows that it is sound, so the last run is decoded whole.
        let ends = self.waves[index].iter().flatten().map(|(run, _)| &run.rows);
        let end = ends.take_while(|run| run.start < rows).last().map_or(rows, |run| run.end);
        let length = end * stride;
        if buffer.symbols.len() < length {
            *buffer = BlockBuffer { symbols: vec![0; length], sizes: vec![0; length] };
        }
        // The first level has no neighbours, and reads the first row in their place.
        buffer.sizes[..stride.min(length)].fill(0);
        self.decode_runs(index, &mut buffer.symbols[..length], &mut buffer.sizes[..length])?;
        Ok(&mut buffer.symbols[..rows * stride])
    }

    /// Fills `symbols`, which ends where a run does. `sizes` takes their magnitudes.
    fn decode_runs(&self, index: usize, symbols: &mut [i32], sizes: &mut [u8]) -> Result<()> {
        let block = &self.matrices.blocks()[index];
        let stride = self.matrices.stride();
        for (component, values) in self.inflated[block.matrices.clone()].iter().enumerate() {
            symbols.chunks_mut(stride).zip(values).for_each(|(row, &value)| row[component] = value);
        }
        let finder = |matrix| self.groups.with_tables(matrix).map(|group| &self.finders[group]);
        let block = CodedBlock {
            version: self.version,
            rows: self.matrices.rows(block),
            stride,
            finders: block.matrices.clone().map(finder).collect(),
        };
        for wave in &self.waves[index] {
            let first = wave[0].0.rows.start * stride;
            let length = wave[0].0.rows.len() * stride;
            if first >= symbols.len() {
                break;
            }
            let (earlier, later) = sizes.split_at_mut(first);
            let outputs = symbols[first..].chunks_mut(length).zip(later.chunks_mut(length));
            let runs = wave.iter().zip(outputs).map(|((run, code), (out, sizes))| CodedRun { run, code, out, sizes });
            // Two runs together take little longer than one, but only a thread that has two gains by that.
            let together = if wave.len() > rayon::current_num_threads() { 2 } else { 1 };
            Vec::from_iter(runs).par_chunks_mut(together).try_for_each(|runs| block.decode(runs, earlier))?;
        }
        Ok(())
    }
}

fn read_groups(header: &mut Reader, matrices: usize) -> Result<Groups> {
    let count = header.below("the number of groups", GROUPS + 1)?;
    let fill = |_| Ok(header.below("a group's fill", Fill::ALL.len() + 1)?.checked_sub(1).map(|fill| Fill::ALL[fill]));
    let fills = (0..count).map(fill).collect::<Result<_>>()?;
    let labels = (0..matrices).map(|_| Ok(header.below("a matrix's group", count)? as u8)).collect::<Result<_>>()?;
    Ok(Groups { labels, fills })
}

/// Reads the zlib streams, and gives each matrix its symbols from them.
fn inflate(matrices: &Matrices, groups: &Groups, reader: &mut Reader) -> Result<Vec<Vec<i32>>> {
    let mut inflated = vec![Vec::new(); matrices.count()];
    for (group, fill) in groups.fills.iter().enumerate() {
        let Some(fill) = fill else { continue };
        let count = matrices.members(&groups.labels, group).map(|(block, _)| block.block.rows.len()).sum();
        let area = Fill::side(count).pow(2);
        let bytes = reader.packed(area)?;
        let mut bytes = Reader(&bytes);
        let square = (0..area).map(|_| bytes.signed()).collect::<Result<Vec<_>>>()?;
        bytes.end()?;
        let mut values = fill.pick_up(&square, count).into_iter();
        for (block, matrix) in matrices.members(&groups.labels, group) {
            inflated[matrix] = values.by_ref().take(block.block.rows.len()).collect();
        }
    }
    Ok(inflated)
}

fn read_waves<'a>(block: &SymbolBlock, reader: &mut Reader<'a>) -> Result<Vec<Wave<'a>>> {
    let with_codes = |wave: Vec<Run>| wave.into_iter().map(|run| Ok((run, reader.blob()?))).collect();
    Run::waves(block.block, block.matrices.len()).into_iter().map(with_codes).collect()
}
