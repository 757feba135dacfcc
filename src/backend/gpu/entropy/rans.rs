//! Runs `rans.wgsl` twice over all runs: to learn the length of each code, and to write the codes one after another.

use bytemuck::{Pod, Zeroable};

use super::contexts::Entries;
use crate::coding::column::{self, BINS, Codebook, LONG, NEAR_BITS, TOKEN_SHIFT};
use crate::coding::contexts::CONTEXTS;
use crate::coding::symbols::{Groups, Matrices, Run};
use crate::coding::tables::{PRECISION, TOKENS, Table};
use crate::error::{Result, ensure};
use crate::gpu::{self, Batch, Buffer, Kernel, constants, params, shaders};
use crate::math::lanes::LANES;

/// Stands for the codebook of a matrix that is in a zlib stream.
const NO_CODEBOOK: u32 = u32::MAX;
/// Operations for one symbol in one pass. The division takes half of them.
const OPERATIONS: usize = 50;
/// The most words that one symbol moves out of its state.
const ROUNDS: usize = 3;

params! {
    struct Params {
        /// 0 in the pass that only counts.
        is_writing: u32,
    }
}

pub static RANS: Kernel = Kernel {
    name: "rans",
    params: Params::WGSL,
    constants: constants![
        BINS: u32, NEAR_BITS: u32, PRECISION: u32, TOKEN_SHIFT: u32, LONG: u32, NO_CODEBOOK: u32, ROUNDS: u32,
        COLUMN: u32 = LANES, STATE_FLOOR: u32 = column::FLOOR,
    ],
    sources: shaders!["magnitude", "entropy/entries", "entropy/rans"],
};

/// A run, and the place of its code.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Span {
    block: u32,
    first_tile: u32,
    end_tile: u32,
    /// In units of 32 bits.
    start: u32,
    /// The words of 16 bits that follow its states.
    words: u32,
}

impl Span {
    fn bytes(&self) -> usize {
        4 * LANES + 2 * self.words as usize
    }

    /// Its symbols, with those of spare lanes.
    fn symbols(&self, matrices: &Matrices) -> usize {
        (self.end_tile - self.first_tile) as usize * LANES * matrices.blocks()[self.block as usize].matrices.len()
    }
}

/// The runs that have codes, in the file's order, and the rows of their tiles.
fn spans(matrices: &Matrices, groups: &Groups) -> (Vec<Span>, Vec<[u32; 2]>) {
    let mut spans = Vec::new();
    let mut tiles = Vec::new();
    for (index, block) in (0..).zip(matrices.blocks()).filter(|(_, block)| groups.has_codes(block)) {
        for run in Run::waves(block.block, block.matrices.len()).into_iter().flatten() {
            let first_tile = tiles.len() as u32;
            tiles.extend(run.tiles.iter().map(|tile| [tile.start as u32, tile.end as u32]));
            spans.push(Span { block: index, first_tile, end_tile: tiles.len() as u32, start: 0, words: 0 });
        }
    }
    (spans, tiles)
}

/// The code of each run.
pub fn encode(
    mut batch: Batch,
    entries: &Entries,
    symbols: &Buffer,
    matrices: &Matrices,
    groups: &Groups,
    tables: &[Table],
) -> Result<Vec<Vec<u8>>> {
    let device = batch.device;
    let (mut spans, tiles) = spans(matrices, groups);
    if spans.is_empty() {
        return batch.submit().map(|()| Vec::new());
    }
    let codebook = |matrix| groups.with_tables(matrix).map_or(NO_CODEBOOK, |group| (group * TOKENS * BINS) as u32);
    let codebooks = batch.table(&Vec::from_iter((0..matrices.count()).map(codebook)))?;
    let ranges: Vec<_> = tables.chunks(CONTEXTS).flat_map(|tables| *Codebook::new(tables).ranges()).collect();
    let ranges = batch.table(&ranges)?;
    let tiles = batch.table(&tiles)?;
    let coded: usize = spans.iter().map(|span| span.symbols(matrices)).sum();
    let workgroups = gpu::Groups::sharing(spans.len(), OPERATIONS * coded);
    let pass = |batch: &mut Batch, spans: &[Span], is_writing: bool, out_words: usize| -> Result<Buffer> {
        let spans = batch.table(spans)?;
        let out = batch.zeroed::<u32>(out_words)?;
        let buffers = [&entries.blocks, &spans, &tiles, &entries.words, symbols, &codebooks, &ranges, &out];
        batch.dispatch(&RANS, Params { is_writing: is_writing.into() }, &buffers, workgroups)?;
        batch.count(&RANS, (OPERATIONS * coded) as f64, (2 * coded + 4 * out_words) as f64);
        Ok(out)
    };

    let lengths = pass(&mut batch, &spans, false, spans.len())?;
    let lengths = batch.read::<u32>(&lengths, spans.len())?;
    let mut end = 0;
    for (span, words) in spans.iter_mut().zip(lengths) {
        ensure!(words as usize <= ROUNDS * span.symbols(matrices), Device, "the device has miscounted a code's words");
        span.start = end as u32;
        span.words = words;
        end += span.bytes().div_ceil(4);
    }

    let mut batch = device.batch();
    let codes = pass(&mut batch, &spans, true, end)?;
    let codes = batch.download::<u8>(&codes, 4 * end)?;
    let split =
        |bytes: &[u8]| spans.iter().map(|span| bytes[4 * span.start as usize..][..span.bytes()].to_vec()).collect();
    batch.wait()?.with(codes, split)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::layout_check::assert_layout;

    #[test]
    fn structs_are_alike_in_both_languages() {
        assert_layout!(RANS, Span: block first_tile end_tile start words);
    }
}
