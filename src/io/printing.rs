//! Printing the rows of a file on all threads.

use std::io::{Result, Write};

use rayon::prelude::*;

/// The rows that one task prints.
pub const BLOCK: usize = 512;
/// The blocks for each thread that are printed before any is written.
const BLOCKS_PER_THREAD: usize = 16;

/// Writes what `print` gives for each block of so many rows, in order. It gets the block's rows.
pub fn in_blocks(
    out: &mut impl Write,
    rows: usize,
    print: impl Fn(&mut Vec<u8>, std::ops::Range<usize>) -> Result<()> + Sync,
) -> Result<()> {
    let blocks = rows.div_ceil(BLOCK);
    let mut texts = vec![Vec::new(); blocks.min(BLOCKS_PER_THREAD * rayon::current_num_threads())];
    let mut whole = Vec::new();
    for first in (0..blocks).step_by(texts.len().max(1)) {
        let wave = texts.par_iter_mut().zip(first..blocks);
        wave.try_for_each(|(text, block)| print(text, block * BLOCK..rows.min((block + 1) * BLOCK)))?;
        // One large write takes far less time than many small ones.
        whole.clear();
        texts.iter_mut().for_each(|text| whole.append(text));
        out.write_all(&whole)?;
    }
    Ok(())
}

/// Where each block's values start, if its rows have these numbers of them.
pub fn block_starts(counts: &[u32]) -> Vec<usize> {
    let sums = counts.chunks(BLOCK).map(|block| block.iter().map(|&count| count as usize).sum::<usize>());
    sums.scan(0, |next, sum| Some(std::mem::replace(next, *next + sum))).collect()
}
