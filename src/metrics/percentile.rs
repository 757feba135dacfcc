//! Percentiles of more distances than memory holds.

/// Bins between one power of two and the next, so that a bin is under 0.1% wide.
const BINS: usize = 1 << 10;

/// Up to so many distances are kept as they are, which takes no more memory than one octave of bins.
const LISTED: usize = 2 * BINS;

#[derive(Clone, Copy, Debug, Default)]
struct Bin {
    count: u64,
    largest: f64,
}

/// Counts of distances, in bins that follow their floating-point form.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// The distances until there are too many, and then none.
    listed: Vec<f64>,
    /// By exponent. Errors fall in few of these, and the rest stay empty.
    octaves: Vec<Vec<Bin>>,
}

impl Histogram {
    /// Counts a distance.
    pub fn add(&mut self, distance: f64) {
        if !self.octaves.is_empty() {
            return self.add_to_bin(distance);
        }
        self.listed.push(distance);
        if self.listed.len() == LISTED {
            std::mem::take(&mut self.listed).into_iter().for_each(|distance| self.add_to_bin(distance));
        }
    }

    fn add_to_bin(&mut self, distance: f64) {
        let key = (distance as f32).abs().to_bits() as usize >> (f32::MANTISSA_DIGITS - 1 - BINS.ilog2());
        self.octaves.resize_with(self.octaves.len().max(key / BINS + 1), Vec::new);
        let octave = &mut self.octaves[key / BINS];
        octave.resize_with(BINS, Bin::default);
        let bin = &mut octave[key % BINS];
        *bin = Bin { count: bin.count + 1, largest: bin.largest.max(distance) };
    }

    /// A distance that `percent` of all do not pass: one that was counted, and within 0.1% of the least such.
    pub fn percentile(&self, percent: u64) -> f64 {
        if !self.listed.is_empty() {
            let rank = (percent as usize * self.listed.len()).div_ceil(100).clamp(1, self.listed.len());
            return *self.listed.clone().select_nth_unstable_by(rank - 1, f64::total_cmp).1;
        }
        let bins = || self.octaves.iter().flatten().filter(|bin| bin.count > 0);
        let (rank, mut seen) = ((percent * bins().map(|bin| bin.count).sum::<u64>()).div_ceil(100), 0);
        let reaches_rank = |bin: &&Bin| {
            seen += bin.count;
            seen >= rank
        };
        bins().find(reaches_rank).map_or(0.0, |bin| bin.largest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn is_at_most_a_thousandth_above_the_sorted_value_at_any_scale() {
        let mut random = Random(5);
        for (scale, hundreds) in [(0.0, 1000), (1e-30, 1000), (1.0, 1000), (1e30, 1000), (1.0, 3), (1.0, 21)] {
            let mut distances: Vec<f64> = (0..100 * hundreds).map(|_| scale * random.signed().powi(2)).collect();
            let mut histogram = Histogram::default();
            distances.iter().for_each(|&distance| histogram.add(distance));
            distances.sort_by(f64::total_cmp);
            for percent in [1, 50, 99, 100] {
                let (exact, found) = (distances[hundreds * percent - 1], histogram.percentile(percent as u64));
                assert!((exact..=1.001 * exact).contains(&found), "{found} for {exact}");
            }
        }
    }
}
