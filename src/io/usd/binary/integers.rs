//! USD's compression of integers of 4 or 8 bytes.
//!
//! Each is a step from the one before. An LZ4 block holds the commonest step, two bits for the size of each step, and
//! then all steps but the commonest.

use crate::error::{ErrorKind, Result, ensure};

/// The most bytes that LZ4 makes of one.
pub const INFLATION: usize = 255;
/// The commonest step is sought among those up to this size.
const COMMON: i64 = 512;

/// The bytes of a step, by its two bits.
fn sizes(width: usize) -> [usize; 4] {
    [0, width / 4, width / 2, width]
}

/// The number that the lowest `size` bytes make, with their sign.
fn extend(number: i64, size: usize) -> i64 {
    let unused = 64 - 8 * size as u32;
    number.wrapping_shl(unused).wrapping_shr(unused)
}

/// Appends the bytes as an LZ4 block, after its length.
pub fn block(bytes: &[u8], out: &mut Vec<u8>) {
    let block = lz4_flex::compress(bytes);
    out.extend((block.len() as u64 + 1).to_le_bytes());
    out.push(0);
    out.extend(block);
}

pub fn compress(numbers: impl Iterator<Item = i64>, width: usize, out: &mut Vec<u8>) {
    let mut last = 0i64;
    let step = |number: i64| extend(number.wrapping_sub(std::mem::replace(&mut last, number)), width);
    let steps = Vec::from_iter(numbers.map(step));
    let mut counts = [0u32; 2 * COMMON as usize];
    for step in steps.iter().filter(|step| (-COMMON..COMMON).contains(step)) {
        counts[(step + COMMON) as usize] += 1;
    }
    let common = (-COMMON..COMMON).max_by_key(|step| counts[(step + COMMON) as usize]).unwrap_or(0);

    let sizes = sizes(width);
    let mut end = width + steps.len().div_ceil(4);
    // Each step is written with all its 8 bytes, and the next overwrites those that it does not need.
    let mut bytes = vec![0; end + steps.len() * width + 8];
    bytes[..width].copy_from_slice(&common.to_le_bytes()[..width]);
    for (index, &step) in steps.iter().enumerate() {
        let exceeds = |code: usize| usize::from(extend(step, sizes[code]) != step);
        let code = if step == common { 0 } else { 1 + exceeds(1) + exceeds(2) };
        bytes[width + index / 4] |= (code as u8) << (index % 4 * 2);
        bytes[end..end + 8].copy_from_slice(&step.to_le_bytes());
        end += sizes[code];
    }
    block(&bytes[..end], out);
}

/// The integers in a block. Those of 4 bytes are right only in these.
pub fn expand(block: &[u8], count: usize, width: usize) -> Result<Vec<i64>> {
    let head = width + count.div_ceil(4);
    let room = (head + count * width).min((block.len() + 1) * INFLATION);
    let damaged = |_| ErrorKind::Corrupt.because("a block of integers is damaged");
    let mut bytes = lz4_flex::decompress(block, room).map_err(damaged)?;
    let length = bytes.len();
    ensure!(count == 0 || length >= head, Corrupt, "a block has fewer than its {count} integers");

    // With the padding, every step can be read as 8 bytes.
    bytes.extend([0; 8]);
    let word = |at: usize| bytes[at.min(length)..].first_chunk().map_or(0, |word| i64::from_le_bytes(*word));
    let common = extend(word(0), width);
    let sizes = sizes(width);
    let mut end = head;
    let mut last = 0i64;
    let next = |index: usize| {
        let size = sizes[usize::from(bytes[width + index / 4] >> (index % 4 * 2) & 3)];
        let own = extend(word(end), size);
        end += size;
        last = last.wrapping_add(if size == 0 { common } else { own });
        last
    };
    let numbers = (0..count).map(next).collect();
    ensure!(count == 0 || end <= length, Corrupt, "a block has fewer than its {count} integers");
    Ok(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_of_every_size_come_back() {
        let numbers = [0, 1, 2, 3, -125, 40_000, 7, i32::MAX.into(), i32::MIN.into(), 1 << 40, i64::MIN, i64::MAX, 9];
        for width in [4, 8] {
            let mut bytes = Vec::new();
            compress(numbers.into_iter(), width, &mut bytes);
            let back = expand(&bytes[9..], numbers.len(), width).unwrap();
            assert!(back.iter().map(|&it| extend(it, width)).eq(numbers.map(|it| extend(it, width))));
            assert!(expand(&bytes[9..], numbers.len() + 40, width).is_err());
        }
    }
}
