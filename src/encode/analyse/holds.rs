//! Stage 1: holds, found by comparing each frame with the one before it while both are in the cache.

use std::sync::Arc;

use fearless_simd::prelude::*;

use crate::coding::holds::Hold;
use crate::math::lanes::{Floats, LANES};
use crate::math::simd;
use crate::scene::by_channels;

/// A bit for each vertex that has not moved since the frame before, a word for each [`LANES`]. `None` if all have.
#[derive(Clone, Default)]
pub struct Still(Option<Arc<[u16]>>);

impl Still {
    pub fn between(before: &[f32], now: &[f32], channels: usize) -> Self {
        let words = compare(before, now, channels);
        Self(words.iter().any(|&word| word != 0).then(|| words.into()))
    }

    /// Those of each of some frames.
    pub fn of_each(frames: &[Arc<[f32]>], channels: usize) -> Vec<Self> {
        let later = frames.windows(2).map(|pair| Self::between(&pair[0], &pair[1], channels));
        [Self::default()].into_iter().chain(later).collect()
    }
}

simd! {
    fn compare(simd, before: &[f32], now: &[f32], channels: usize) -> Vec<u16> {
        by_channels!(channels, C => {
            let (whole_before, rest_before) = before.as_chunks::<{ C * LANES }>();
            let (whole_now, rest_now) = now.as_chunks::<{ C * LANES }>();
            let mut words = vec![0; now.len().div_ceil(C * LANES)];
            for ((word, before), now) in words.iter_mut().zip(whole_before).zip(whole_now) {
                let mut equal = 0;
                for part in 0..C {
                    let before = Floats::from_slice(simd, &before[part * LANES..][..LANES]);
                    let now = Floats::from_slice(simd, &now[part * LANES..][..LANES]);
                    equal |= before.simd_eq(now).to_bitmask() << (part * LANES);
                }
                *word = still_vertices::<C>(equal);
            }
            if let Some(word) = words.get_mut(whole_now.len()) {
                let equal = (0..).zip(rest_before.iter().zip(rest_now)).map(|(bit, (a, b))| u64::from(a == b) << bit);
                *word = still_vertices::<C>(equal.sum());
            }
            words
        })
    }
}

/// A bit for each vertex of which all channels are `equal`, given a bit for each value.
#[inline(always)]
fn still_vertices<const C: usize>(equal: u64) -> u16 {
    let mut whole = equal;
    for channel in 1..C {
        whole &= equal >> channel;
    }
    // That leaves the first bit of each such vertex, and mostly there is none.
    let mut word = 0;
    if whole != 0 {
        for vertex in 0..LANES {
            word |= (whole >> (vertex * C) & 1) << vertex;
        }
    }
    word as u16
}

/// Every run of equal frames among these, by vertex and then by frame. What came before the first does not count.
pub fn find(frames: &[Still]) -> Vec<Hold> {
    let with_any: Vec<(u16, &[u16])> =
        (0..).zip(frames).skip(1).filter_map(|(frame, still)| Some((frame, still.0.as_deref()?))).collect();
    let mut holds = Vec::new();
    for word in 0..with_any.first().map_or(0, |(_, words)| words.len()) {
        let start = holds.len();
        // The vertices that were still in the `latest` of these frames, and where each one's hold began.
        let mut resting = 0;
        let mut latest = 0;
        let mut since = [0; LANES];
        let closing = (u16::MAX, 0);
        for (frame, still) in with_any.iter().map(|&(frame, words)| (frame, words[word])).chain([closing]) {
            let going_on = if frame == latest + 1 { resting & still } else { 0 };
            for lane in set_bits(resting & !going_on) {
                holds.push(Hold { vertex: (word * LANES + lane) as u32, first: since[lane], last: latest });
            }
            set_bits(still & !going_on).for_each(|lane| since[lane] = frame - 1);
            resting = still;
            latest = frame;
        }
        holds[start..].sort_by_key(|hold| hold.vertex);
    }
    holds
}

fn set_bits(word: u16) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn holds_are_the_runs_in_which_all_channels_stay() {
        let mut random = Random(3);
        for channels in 1..=4 {
            let frame = |_| (0..37 * channels).map(|_| f32::from(random.below(4) == 0)).collect();
            let mut frames: Vec<Arc<[f32]>> = (0..30).map(frame).collect();
            frames[9] = vec![7.0; 37 * channels].into();

            let mut wanted = Vec::new();
            for vertex in 0..37 {
                let sample = |frame: u16| &frames[usize::from(frame)][vertex * channels..][..channels];
                for run in Vec::from_iter(0..30).chunk_by(|&a, &b| sample(a) == sample(b)).filter(|run| run.len() > 1) {
                    wanted.push(Hold { vertex: vertex as u32, first: run[0], last: run[run.len() - 1] });
                }
            }
            assert_eq!(find(&Still::of_each(&frames, channels)), wanted, "{channels} channels");
        }
    }
}
