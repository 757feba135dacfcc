//! About what zlib makes of some bytes, in a tenth of its time. Most of the arrangements that are tried lose.

/// Matches are found through a table of 2 to this power of places.
const TABLE_BITS: u32 = 12;
const WINDOW: usize = 1 << 15;
const SHORTEST_MATCH: usize = 4;
const LONGEST_MATCH: usize = 258;
/// The bits of a match besides those that grow with its distance and its length.
const MATCH_BITS: usize = 6;
/// The bits of a Huffman table: its header, and the length of each code.
const TABLE_HEADER_BITS: usize = 120;
const CODE_BITS: usize = 3;
/// zlib's header and checksum, and the end of its block.
const FRAME_BYTES: usize = 8;

/// A greedy search for matches, and the entropy of the bytes that are left.
pub fn zlib_bytes(bytes: &[u8]) -> usize {
    let mut table = [0u16; 1 << TABLE_BITS];
    let mut counts = [0u32; 256];
    let mut match_bits = 0;
    let mut at = 0;
    while let Some(word) = bytes[at..].first_chunk::<SHORTEST_MATCH>() {
        let slot = &mut table[(u32::from_le_bytes(*word).wrapping_mul(0x9e37_79b1) >> (32 - TABLE_BITS)) as usize];
        // The table has the low bits of each place, which is enough within the window.
        let distance = usize::from((at as u16).wrapping_sub(std::mem::replace(slot, at as u16)));
        if (1..=WINDOW.min(at)).contains(&distance) && bytes[at - distance..].starts_with(word) {
            let pairs = bytes[at..].iter().zip(&bytes[at - distance..]).take(LONGEST_MATCH);
            let length = pairs.take_while(|(a, b)| a == b).count();
            match_bits += MATCH_BITS + distance.ilog2() as usize + length.ilog2() as usize / 2;
            at += length;
        } else {
            counts[usize::from(word[0])] += 1;
            at += 1;
        }
    }
    bytes[at..].iter().for_each(|&byte| counts[usize::from(byte)] += 1);

    let literals: u32 = counts.iter().sum();
    let used = || counts.iter().copied().filter(|&count| count > 0);
    let entropy = (weighted_log(literals) - used().map(weighted_log).sum::<u64>()) >> 16;
    let with_table = entropy as usize + TABLE_HEADER_BITS + CODE_BITS * used().count();
    // The fixed code takes 8 or 9 bits a byte.
    let without = literals as usize * 8 + counts[144..].iter().sum::<u32>() as usize;
    FRAME_BYTES + ((match_bits + with_table.min(without)) / 8).min(bytes.len() + 3)
}

/// `count * log2(count)` in 65536ths. It is in integers, so that every machine makes the same choices.
fn weighted_log(count: u32) -> u64 {
    let whole = count.max(1).ilog2();
    let fraction = (u64::from(count) << 16 >> whole) & 0xffff;
    // A parabola through both ends of the octave is right to 0.008.
    let bulge = (fraction * (0x1_0000 - fraction) * 22_700) >> 32;
    u64::from(count) * ((u64::from(whole) << 16) + fraction + bulge)
}
