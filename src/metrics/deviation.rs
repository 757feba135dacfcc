//! The worst and the mean error, which every report and the encoder's check rest on.

use super::{Spread, distance_squared};
use crate::math::{lanes, rounding, simd, unit};
use crate::scene::by_channels;

/// Vertices whose worst error is found together, before it is sought among them.
const RUN: usize = 240;

/// The error over any number of frames.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Deviation {
    /// The farthest that a vertex lies from its source; infinite if one is not a number.
    pub worst: f64,
    /// The frame number where it does.
    pub time: f64,
    /// The vertex that does.
    pub vertex: usize,
    samples: u64,
    squared_error: f64,
    squared_spread: f64,
}

impl Deviation {
    /// Compares one frame with its source.
    pub fn of(source: &[f32], decoded: &[f32], channels: usize, time: f64) -> Self {
        Self {
            squared_spread: Spread::of(source, channels).squared,
            ..Self::of_errors(source, decoded, channels, time)
        }
    }

    /// The same for numbers of 64 bits.
    pub fn of_unrounded(source: &[f64], decoded: &[f64], channels: usize, time: f64) -> Self {
        assert_eq!(source.len(), decoded.len(), "the frames differ in length");
        let mut found = Self { time, samples: (source.len() / channels) as u64, ..Self::default() };
        for (vertex, (a, b)) in source.chunks(channels).zip(decoded.chunks(channels)).enumerate() {
            let error = rounding::distance(a, b).min(f64::INFINITY);
            found.squared_error += error * error;
            if error > found.worst {
                found.worst = error;
                found.vertex = vertex;
            }
        }
        for channel in 0..channels {
            let numbers = || source.iter().skip(channel).step_by(channels);
            let mean = numbers().sum::<f64>() / found.samples as f64;
            found.squared_spread += numbers().map(|number| (number - mean).powi(2)).sum::<f64>();
        }
        found
    }

    /// The same without the source's spread, which the Karni-Gotsman error needs.
    pub(crate) fn of_errors(source: &[f32], decoded: &[f32], channels: usize, time: f64) -> Self {
        assert_eq!(source.len(), decoded.len(), "the frames differ in length");
        let (squared_error, run) = errors(source, decoded, channels);
        let mut found = Self { time, samples: (source.len() / channels) as u64, squared_error, ..Self::default() };
        let pairs = source.chunks(channels).zip(decoded.chunks(channels)).enumerate();
        for (vertex, (a, b)) in pairs.skip(run * RUN).take(RUN) {
            let squared = distance_squared(a, b).min(f64::INFINITY);
            if squared > found.worst {
                (found.worst, found.vertex) = (squared, vertex);
            }
        }
        Self { worst: found.worst.sqrt(), ..found }
    }

    /// Compares one frame's normals with their source, in degrees. Those without a direction must be equal.
    pub fn of_normals(source: &[f32], decoded: &[f32], time: f64) -> Self {
        assert_eq!(source.len(), decoded.len(), "the frames differ in length");
        let pairs = source.as_chunks::<3>().0.iter().zip(decoded.as_chunks::<3>().0);
        Self::of_repeated_normals(pairs.enumerate().map(|(element, (&a, &b))| (element, 1, [a, b])), time)
    }

    /// The same for pairs of normals, each with the first element that has it and the number of those that do.
    pub(crate) fn of_repeated_normals(pairs: impl Iterator<Item = (usize, u32, [[f32; 3]; 2])>, time: f64) -> Self {
        let mut found = Self { time, ..Self::default() };
        for (vertex, count, [a, b]) in pairs {
            let squared = match [a, b].map(|normal| unit(normal.map(f64::from))) {
                [Some(a), Some(b)] => (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum(),
                _ if a == b || a.map(f32::to_bits) == b.map(f32::to_bits) => 0.0,
                _ => 4.0,
            };
            if squared > found.worst {
                (found.worst, found.vertex) = (squared, vertex);
            }
            found.samples += u64::from(count);
            found.squared_error += f64::from(count) * squared;
        }
        found.squared_spread = found.samples as f64;
        Self { worst: 2.0 * (found.worst.sqrt() / 2.0).min(1.0).asin().to_degrees(), ..found }
    }

    /// The error over the frames of both.
    pub fn merge(self, other: Self) -> Self {
        Self {
            samples: self.samples + other.samples,
            squared_error: self.squared_error + other.squared_error,
            squared_spread: self.squared_spread + other.squared_spread,
            ..if other.worst > self.worst || (self.samples == 0 && self.worst == 0.0) { other } else { self }
        }
    }

    /// With this error of one vertex as the worst, if it is worse. It counts for nothing else.
    #[cfg(feature = "encode")]
    pub(crate) fn worse(self, error: f64, time: f64, vertex: usize) -> Self {
        self.merge(Self { worst: error, time, vertex, ..Self::default() })
    }

    /// With the number of samples and the sum of their squared errors.
    #[cfg(feature = "encode")]
    pub(crate) fn with_total(self, samples: u64, squared_error: f64) -> Self {
        Self { samples, squared_error, ..self }
    }

    /// With the source's spread, which was summed over so many samples. Fewer may have been measured.
    #[cfg(feature = "encode")]
    pub(crate) fn with_spread(self, squared_spread: f64, samples: u64) -> Self {
        Self { squared_spread: squared_spread * self.samples as f64 / samples.max(1) as f64, ..self }
    }

    /// The number of vertices measured, over all frames.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// The root-mean-square distance of a vertex from its source.
    pub fn rms(&self) -> f64 {
        (self.squared_error / self.samples.max(1) as f64).sqrt()
    }

    /// The peak signal-to-noise ratio in decibels, with `size` as each channel's peak. It is infinite with no error.
    pub fn psnr(&self, size: f64, channels: usize) -> f64 {
        match self.rms() {
            0.0 => f64::INFINITY,
            rms => 10.0 * (channels as f64 * (size / rms).powi(2)).log10(),
        }
    }

    /// The Karni-Gotsman error in percent: the error's norm over that of the source about each frame's centroid.
    pub fn kg_percent(&self) -> f64 {
        if self.squared_error == 0.0 { 0.0 } else { 100.0 * (self.squared_error / self.squared_spread).sqrt() }
    }
}

simd! {
    /// The sum of the squared distances, and the first run with the largest. One that is not a number is largest.
    fn errors(source: &[f32], decoded: &[f32], channels: usize) -> (f64, usize) {
        let (mut total, mut worst) = (0.0, (0.0, 0));
        by_channels!(channels, C => {
            let mut squares = [[0.0; C]; RUN];
            for (run, (source, decoded)) in source.chunks(RUN * C).zip(decoded.chunks(RUN * C)).enumerate() {
                for ((square, &a), &b) in squares.as_flattened_mut().iter_mut().zip(source).zip(decoded) {
                    *square = (f64::from(a) - f64::from(b)) * (f64::from(a) - f64::from(b));
                }
                squares[source.len() / C..].fill([0.0; C]);
                let mut distances = [0.0; RUN];
                for (distance, squares) in distances.iter_mut().zip(&squares) {
                    *distance = (1..C).fold(squares[0], |sum, c| sum + squares[c]);
                }
                let (mut sums, mut highs) = ([0.0; 8], [0.0; 8]);
                for distances in distances.as_chunks::<8>().0 {
                    sums = lanes(|i| sums[i] + distances[i]);
                    highs = lanes(|i| if distances[i] > highs[i] { distances[i] } else { highs[i] });
                }
                let sum: f64 = sums.iter().sum();
                let high = if sum.is_nan() { f64::INFINITY } else { highs.into_iter().fold(0.0, f64::max) };
                (total, worst) = (total + sum, if high > worst.0 { (high, run) } else { worst });
            }
        });
        (total, worst.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kg_matches_the_reference_value() {
        let frame = |f: f64| {
            let source = (0..25).map(|v| [f64::from(v % 5), f64::from(v / 5)]);
            let source: Vec<f64> =
                source.flat_map(|[i, j]| [i, j, 0.5 * (0.7 * i + 0.4 * j + 0.02 * f * f).sin()]).collect();
            let noise = |at: usize| 0.01 * (1.3 * (at / 3) as f64 + 2.1 * f + 0.9 * (at % 3) as f64).sin();
            let decoded: Vec<f32> = source.iter().enumerate().map(|(at, x)| (x + noise(at)) as f32).collect();
            Deviation::of(&source.iter().map(|&x| x as f32).collect::<Vec<_>>(), &decoded, 3, f)
        };
        let total = (0..16).map(f64::from).map(frame).fold(Deviation::default(), Deviation::merge);
        assert!((total.kg_percent() - 0.604_757_201_3).abs() < 1e-5, "{}", total.kg_percent());
    }

    #[test]
    fn the_worst_error_is_a_distance_with_its_place() {
        let found = Deviation::of(&[0.0; 6], &[0.0, 0.0, 4.5, 3.0, 4.0, 0.0], 3, 7.0);
        assert_eq!((found.worst, found.vertex, found.time), (5.0, 1, 7.0));
        assert_eq!(Deviation::of(&[0.0; 2], &[f32::NAN, 1.0], 1, 0.0).worst, f64::INFINITY);
    }
}
