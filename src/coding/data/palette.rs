//! Floats of few magnitudes, as a box's corners, a grid's UVs and colours of 8 bits are: each by how lately it came.

use crate::coding::adaptive::{Coder, Decoder, Encoder, Numbers, Odds};
use crate::error::{Result, ensure};
use crate::scene::Kind;

/// The magnitudes that are remembered.
const REMEMBERED: usize = 256;
/// The most numbers, since each may be compared with all of those.
const NUMBERS: usize = 1 << 16;
const SIGN: u32 = 1 << 31;
const MANTISSA: u32 = 23;

/// A magnitude's place in the list, counted from 1; 0 if it is not there.
fn rank_of(recent: &[u32], wanted: u32) -> u32 {
    const BLOCK: usize = 16;
    // A fold over a block vectorises, where a search would not.
    let has_it = |block: &[u32]| block.iter().fold(false, |found, &it| found | (it == wanted));
    let blocks = recent.as_chunks::<BLOCK>().0;
    let start = BLOCK * blocks.iter().take_while(|&block| !has_it(block)).count();
    recent[start..].iter().position(|&it| it == wanted).map_or(0, |at| (start + at + 1) as u32)
}

fn code<C: Coder>(coder: &mut C, words: &mut [u32]) {
    let (mut ranks, mut exponents, mut signs) = (Numbers::default(), Numbers::default(), Odds::default());
    let (mut recent, mut exponent) = (Vec::<u32>::new(), 127u8);
    for word in words {
        let wanted = *word & !SIGN;
        let rank = coder.unsigned(&mut ranks, if C::WRITES { rank_of(&recent, wanted) } else { 0 });
        let magnitude = match (rank as usize).checked_sub(1).filter(|&rank| rank < recent.len()) {
            Some(rank) => recent.remove(rank),
            None => {
                let change = coder.signed(&mut exponents, 0, (wanted >> MANTISSA) as i32 - i32::from(exponent));
                exponent = exponent.wrapping_add(change as u8);
                u32::from(exponent) << MANTISSA | coder.raw(MANTISSA, wanted % (1 << MANTISSA))
            }
        };
        recent.insert(0, magnitude);
        recent.truncate(REMEMBERED);
        *word = magnitude | if coder.symbol(&mut signs, (*word >> 31) as usize) == 0 { 0 } else { SIGN };
    }
}

fn suits(kind: Kind, count: usize) -> bool {
    kind == Kind::Float && count <= NUMBERS
}

/// About how many different magnitudes some numbers have, and never more.
fn distinct(words: &[u32]) -> usize {
    // Magnitudes that share a bit count once. With 32 bits for each number, few do.
    let bits = (32 * words.len()).next_power_of_two().max(64);
    let mut seen = vec![0u64; bits / 64];
    for word in words {
        let bit = ((word & !SIGN).wrapping_mul(0x9e37_79b1) >> (32 - bits.ilog2())) as usize;
        seen[bit / 64] |= 1 << (bit % 64);
    }
    seen.iter().map(|word| word.count_ones() as usize).sum()
}

/// `None` unless the first numbers often repeat, and the code may have fewer bytes than `most`.
pub fn write(bytes: &[u8], kind: Kind, most: usize) -> Option<Vec<u8>> {
    let mut words: Vec<u32> = suits(kind, bytes.len() / 4).then(|| bytemuck::pod_collect_to_vec(bytes))?;
    let start = &words[..words.len().min(4 * REMEMBERED)];
    let often_repeats = 4 * distinct(start) <= 3 * start.len();
    // Each new magnitude takes at least its mantissa.
    if !often_repeats || distinct(&words) * MANTISSA as usize / 8 >= most {
        return None;
    }
    let mut encoder = Encoder::default();
    let mut out = Vec::new();
    code(&mut encoder, &mut words);
    encoder.finish(&mut out);
    Some(out)
}

/// The numbers' bytes.
pub fn read(bytes: &[u8], kind: Kind, count: usize) -> Result<Vec<u8>> {
    ensure!(suits(kind, count), Corrupt, "these samples cannot have a palette");
    let (mut decoder, mut words) = (Decoder::new(bytes), vec![0; count]);
    code(&mut decoder, &mut words);
    decoder.finish().map(|()| words.into_iter().flat_map(u32::to_le_bytes).collect())
}
