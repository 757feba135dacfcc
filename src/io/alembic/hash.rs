//! Alembic's two hashes, both with a seed of 0. Readers cache samples by the first and share objects by the second.

use std::array::from_fn;

pub type Digest = [u8; 16];

/// Austin Appleby's MurmurHash3, in its x64 form of 128 bits.
pub fn murmur(bytes: &[u8]) -> Digest {
    const FACTORS: [u64; 2] = [0x87c3_7b91_1142_53d5, 0x4cf5_ad43_2745_937f];
    let scramble_low = |word: u64| word.wrapping_mul(FACTORS[0]).rotate_left(31).wrapping_mul(FACTORS[1]);
    let scramble_high = |word: u64| word.wrapping_mul(FACTORS[1]).rotate_left(33).wrapping_mul(FACTORS[0]);
    let ((blocks, tail), [mut a, mut b]) = (bytes.as_chunks::<16>(), [0u64; 2]);
    for &block in blocks {
        let block = u128::from_le_bytes(block);
        a = (a ^ scramble_low(block as u64)).rotate_left(27).wrapping_add(b);
        a = a.wrapping_mul(5).wrapping_add(0x52dc_e729);
        b = (b ^ scramble_high((block >> 64) as u64)).rotate_left(31).wrapping_add(a);
        b = b.wrapping_mul(5).wrapping_add(0x3849_5ab5);
    }
    let cross = |[a, b]: [u64; 2]| [a.wrapping_add(b), a.wrapping_add(b).wrapping_add(b)];
    let avalanche = |word: u64| {
        let fold = |word: u64| word ^ (word >> 33);
        fold(fold(fold(word).wrapping_mul(0xff51_afd7_ed55_8ccd)).wrapping_mul(0xc4ce_b9fe_1a85_ec53))
    };
    let ([low, high], length) = (words(tail), bytes.len() as u64);
    digest(&cross(cross([a ^ scramble_low(low) ^ length, b ^ scramble_high(high) ^ length]).map(avalanche)))
}

const SPOOKY_FILL: u64 = 0xdead_beef_dead_beef;
const SPOOKY_BLOCK: usize = 96;

/// Bob Jenkins's SpookyHash V2.
pub fn spooky(bytes: &[u8]) -> Digest {
    if bytes.len() < 2 * SPOOKY_BLOCK { spooky_short(bytes) } else { spooky_long(bytes) }
}

/// Adds one more sample's digest to that of the samples before it.
pub fn chain(before: Digest, next: Digest) -> Digest {
    let ([a, b], [c, d]) = (words(&before), words(&next));
    end_short([a, b, c, d])
}

fn spooky_short(bytes: &[u8]) -> Digest {
    let (mut state, (pairs, tail)) = ([0, 0, SPOOKY_FILL, SPOOKY_FILL], bytes.as_chunks::<16>());
    for (index, pair) in pairs.iter().enumerate() {
        if index % 2 == 1 {
            add(&mut state[..2], words::<2>(pair));
            continue;
        }
        add(&mut state[2..], words::<2>(pair));
        for (step, turn) in [50, 52, 30, 41, 54, 48, 38, 37, 62, 34, 5, 36].into_iter().enumerate() {
            let at = |offset: usize| (step + offset) % 4;
            state[at(2)] = state[at(2)].rotate_left(turn).wrapping_add(state[at(3)]);
            state[at(0)] ^= state[at(2)];
        }
    }
    add(&mut state[2..], if tail.is_empty() { [SPOOKY_FILL; 2] } else { words(tail) });
    add(&mut state[3..], [(bytes.len() as u64) << 56]);
    end_short(state)
}

fn end_short(mut state: [u64; 4]) -> Digest {
    for (step, turn) in [15, 52, 26, 51, 28, 9, 47, 54, 32, 25, 63].into_iter().enumerate() {
        let (from, to) = ((step + 2) % 4, (step + 3) % 4);
        state[to] = (state[to] ^ state[from]).wrapping_add(state[from].rotate_left(turn));
        state[from] = state[from].rotate_left(turn);
    }
    digest(&state)
}

fn spooky_long(bytes: &[u8]) -> Digest {
    let mut state: [u64; 12] = from_fn(|at| if at % 3 == 2 { SPOOKY_FILL } else { 0 });
    let (blocks, tail) = bytes.as_chunks::<SPOOKY_BLOCK>();
    for block in blocks.iter().map(|block| words::<12>(block)) {
        for (step, turn) in [11, 32, 43, 31, 17, 28, 39, 57, 55, 54, 22, 46].into_iter().enumerate() {
            let at = |offset: usize| (step + offset) % 12;
            let sum = state[step].wrapping_add(block[step]);
            state[at(2)] ^= state[at(10)];
            state[at(11)] = (state[at(11)] ^ sum).wrapping_add(state[at(1)]);
            state[step] = sum.rotate_left(turn);
        }
    }
    add(&mut state, words::<12>(tail));
    add(&mut state[11..], [(tail.len() as u64) << 56]);
    for (step, turn) in [44, 15, 34, 21, 38, 33, 10, 13, 38, 53, 42, 54].repeat(3).into_iter().enumerate() {
        let at = |offset: usize| (step + offset) % 12;
        state[at(11)] = state[at(11)].wrapping_add(state[at(1)]);
        state[at(2)] ^= state[at(11)];
        state[at(1)] = state[at(1)].rotate_left(turn);
    }
    digest(&state)
}

fn add<const N: usize>(state: &mut [u64], words: [u64; N]) {
    state.iter_mut().zip(words).for_each(|(sum, word)| *sum = sum.wrapping_add(word));
}

/// Little-endian words, with zeros where the bytes run out.
fn words<const N: usize>(bytes: &[u8]) -> [u64; N] {
    let mut padded = [[0; 8]; N];
    padded.as_flattened_mut()[..bytes.len()].copy_from_slice(bytes);
    padded.map(u64::from_le_bytes)
}

fn digest(state: &[u64]) -> Digest {
    (u128::from(state[1]) << 64 | u128::from(state[0])).to_le_bytes()
}
