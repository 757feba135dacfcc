//! Floats of few magnitudes, as a box's corners, a grid's UVs and colours of 8 bits are: each by how lately it came.

use std::collections::HashSet;

use crate::coding::adaptive::{Coder, Decoder, Encoder, Numbers, Odds};
use crate::error::{Result, ensure};
use crate::scene::Kind;

/// The magnitudes that are remembered.
const REMEMBERED: usize = 256;
/// The most numbers, since each may be compared with all of those.
const NUMBERS: usize = 1 << 16;
const SIGN: u32 = 1 << 31;
const MANTISSA: u32 = 23;

fn code(coder: &mut impl Coder, words: &mut [u32]) {
    let (mut ranks, mut exponents, mut signs) = (Numbers::default(), Numbers::default(), Odds::default());
    let (mut recent, mut exponent) = (Vec::<u32>::new(), 127u8);
    for word in words {
        let wanted = *word & !SIGN;
        let rank = coder.unsigned(&mut ranks, recent.iter().position(|&it| it == wanted).map_or(0, |it| it as u32 + 1));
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

/// `None` unless the first numbers often repeat.
pub fn write(bytes: &[u8], kind: Kind) -> Option<Vec<u8>> {
    let mut words: Vec<u32> = suits(kind, bytes.len() / 4).then(|| bytemuck::pod_collect_to_vec(bytes))?;
    let start = &words[..words.len().min(4 * REMEMBERED)];
    let repeats = start.len() - HashSet::<u32>::from_iter(start.iter().map(|word| word & !SIGN)).len();
    let (mut encoder, mut out) = (Encoder::default(), Vec::new());
    (4 * repeats >= start.len()).then(|| code(&mut encoder, &mut words))?;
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
