//! The samples of a track that repeat an earlier one, as those of a loop or a held pose do.
//!
//! Any other sample is a *take*. A vertex track's copies and segments are numbered by takes.

use super::bytes::{Put, Reader};
use crate::error::{Result, ensure};

/// Both lists end with the last echo, and are empty without one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Echoes {
    /// For each sample, the one that it repeats, or itself.
    sources: Vec<usize>,
    /// For each sample, the echoes up to it and with it.
    counts: Vec<usize>,
}

impl Echoes {
    /// Makes a sample after all echoes so far one of a `source` that is none.
    pub fn push(&mut self, sample: usize, source: usize) {
        let count = self.count();
        self.sources.extend(self.sources.len()..sample);
        self.sources.push(source);
        self.counts.resize(sample, count);
        self.counts.push(count + 1);
    }

    pub fn count(&self) -> usize {
        self.counts.last().copied().unwrap_or(0)
    }

    /// The sample that one repeats, or itself.
    pub fn source(&self, sample: usize) -> usize {
        self.sources.get(sample).copied().unwrap_or(sample)
    }

    /// The number of the take that a sample shows.
    pub fn take(&self, sample: usize) -> usize {
        let source = self.source(sample);
        source - self.counts.get(source).copied().unwrap_or_else(|| self.count())
    }

    /// The takes before a sample.
    pub fn takes_before(&self, sample: usize) -> usize {
        sample - self.counts[..sample.min(self.counts.len())].last().copied().unwrap_or(0)
    }

    /// The sample that is a take.
    pub fn sample_of(&self, take: usize) -> usize {
        let (mut low, mut high) = (take, take + self.count());
        while low < high {
            let middle = low.midpoint(high);
            if self.takes_before(middle + 1) > take { high = middle } else { low = middle + 1 }
        }
        low
    }

    /// Each echo with its source.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.sources.iter().copied().enumerate().filter(|(sample, source)| sample != source)
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.number(self.sources.len());
        self.sources.iter().enumerate().for_each(|(sample, source)| out.number(sample - source));
    }

    /// The track has so many samples.
    pub(super) fn read(reader: &mut Reader, samples: usize) -> Result<Self> {
        let mut echoes = Self::default();
        for sample in 0..reader.below("the samples up to a track's last echo", samples + 1)? {
            let source = sample - reader.below("the distance of an echo", sample + 1)?;
            if source < sample {
                ensure!(echoes.source(source) == source, Corrupt, "a sample is an echo of an echo");
                echoes.push(sample, source);
            }
        }
        Ok(echoes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_are_numbered_without_the_echoes() {
        let mut echoes = Echoes::default();
        [(2, 0), (3, 1), (5, 4)].into_iter().for_each(|(sample, source)| echoes.push(sample, source));
        assert_eq!(Vec::from_iter((0..8).map(|sample| echoes.take(sample))), [0, 1, 0, 1, 2, 2, 3, 4]);
        assert_eq!(Vec::from_iter((0..8).map(|sample| echoes.takes_before(sample))), [0, 1, 2, 2, 2, 3, 3, 4]);
        assert_eq!(Vec::from_iter((0..5).map(|take| echoes.sample_of(take))), [0, 1, 4, 6, 7]);
        let mut bytes = Vec::new();
        echoes.write(&mut bytes);
        assert_eq!(Echoes::read(&mut Reader(&bytes), 8).unwrap(), echoes);
    }
}
