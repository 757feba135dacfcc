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
            let mut words = Vec::with_capacity(now.len().div_ceil(C * LANES));
            for (before, now) in before.chunks(C * LANES).zip(now.chunks(C * LANES)) {
                let mut equal = 0u64;
                if before.len() == C * LANES {
                    for part in 0..C {
                        let [before, now] = [before, now].map(|all| &all[part * LANES..][..LANES]);
                        let lanes = Floats::from_slice(simd, before).simd_eq(Floats::from_slice(simd, now));
                        equal |= lanes.to_bitmask() << (part * LANES);
                    }
                } else {
                    (0..).zip(before.iter().zip(now)).for_each(|(bit, (a, b))| equal |= u64::from(a == b) << bit);
                }
                // A vertex's first bit stays set if all of its channels are equal, which is mostly true of none.
                let whole = (1..C).fold(equal, |whole, channel| whole & equal >> channel);
                let gathered = || (0..LANES).fold(0, |word, vertex| word | (whole >> (vertex * C) & 1) << vertex);
                words.push(if whole == 0 { 0 } else { gathered() as u16 });
            }
            words
        })
    }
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
