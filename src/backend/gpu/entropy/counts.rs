//! Runs `counts.wgsl`, and reads the records in which its counts come down.
//!
//! A *record* is a matrix's number and a `blob` of tables, for that matrix and the next. A table is its context, plus
//! [`CONTEXTS`] for the next matrix, a length, and the counts of so many tokens. Empty tables are left out.

use super::contexts::Entries;
use crate::coding::column::{BINS, NEAR_BITS};
use crate::coding::contexts::CONTEXTS;
use crate::coding::survey::Counts;
use crate::coding::symbols::{Matrices, SymbolBlock};
use crate::coding::tables::TOKENS;
use crate::error::{ErrorKind, Result, ensure};
use crate::format::bytes::Reader;
use crate::gpu::{Batch, Groups, Kernel, constants, params, shaders};

/// Operations to count one symbol.
pub const COUNT_OPERATIONS: usize = 8;

params! {
    struct Params {
        /// The workgroups of each block.
        block_pairs: u32,
        /// The bytes that there is room for.
        capacity: u32,
    }
}

pub static COUNTS: Kernel = Kernel {
    name: "counts",
    params: Params::WGSL,
    constants: constants![BINS: u32, NEAR_BITS: u32, TOKENS: u32, CONTEXTS: u32],
    sources: shaders!["magnitude", "entropy/entries", "entropy/histogram", "entropy/counts"],
};

/// The most bytes that a block's records take.
fn most_bytes(block: &SymbolBlock) -> usize {
    const RECORD_HEAD: usize = 8;
    let rows = block.block.rows.len();
    // A count takes one byte, and less than one more for every 128 symbols.
    block.matrices.len() * (RECORD_HEAD + rows.min(CONTEXTS) * (2 + TOKENS) + rows / 128)
}

/// It waits twice: for the length of the records, and for the records.
pub fn counts(mut batch: Batch, entries: &Entries, matrices: &Matrices) -> Result<Vec<Counts>> {
    let device = batch.device;
    let capacity = matrices.blocks().iter().map(most_bytes).sum::<usize>().min(device.tuning.buffer_bytes / 4 * 4);
    let used = batch.zeroed::<u32>(1)?;
    let records = batch.zeroed::<u8>(capacity)?;
    let params = Params { block_pairs: entries.most_pairs as u32, capacity: capacity as u32 };
    let work = 2 * COUNT_OPERATIONS * (entries.most_rows + TOKENS * CONTEXTS);
    let groups = Groups { count: entries.block_count * entries.most_pairs, work };
    batch.dispatch(&COUNTS, params, &[&entries.blocks, &entries.words, &used, &records], groups)?;
    batch.count(&COUNTS, (COUNT_OPERATIONS * entries.count) as f64, (2 * entries.count) as f64);
    let used = batch.read::<u32>(&used, 1)?[0] as usize;
    ensure!(used <= capacity, Device, "the device's counts take {used} bytes, with room for {capacity}");

    let records = device.batch().read::<u8>(&records, used)?;
    let counts = read_records(&records, matrices.count()).ok().filter(|counts| cover_all_rows(counts, matrices));
    counts.ok_or_else(|| ErrorKind::Device.because("the device has miscounted the symbols"))
}

fn read_records(records: &[u8], matrices: usize) -> Result<Vec<Counts>> {
    let mut all = vec![Counts::new(); matrices];
    let mut records = Reader(records);
    while !records.0.is_empty() {
        let first = records.below("a matrix", matrices)?;
        let mut tables = Reader(records.blob()?);
        while !tables.0.is_empty() {
            let table = tables.below("a table", (matrices - first).min(2) * CONTEXTS)?;
            let length = tables.below("a table's length", TOKENS + 1)?;
            let counts = &mut all[first + table / CONTEXTS];
            counts.resize(counts.len().max(length), [0; BINS]);
            for bins in &mut counts[..length] {
                bins[table % CONTEXTS] = tables.number()? as u32;
            }
        }
    }
    Ok(all)
}

/// Whether each matrix has counted one symbol for each of its rows.
fn cover_all_rows(counts: &[Counts], matrices: &Matrices) -> bool {
    let total = |counts: &Counts| counts.as_flattened().iter().map(|&count| u64::from(count)).sum::<u64>();
    matrices
        .blocks()
        .iter()
        .all(|block| counts[block.matrices.clone()].iter().all(|counts| total(counts) == block.block.rows.len() as u64))
}
