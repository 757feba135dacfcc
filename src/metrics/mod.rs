//! How far a decoded animation lies from its source. Everything that reports an error measures it here.

use crate::scene::by_channels;

/// The distance between two samples of one vertex.
#[inline]
pub fn distance(a: &[f32], b: &[f32]) -> f64 {
    distance_squared(a, b).sqrt()
}

#[inline]
fn distance_squared(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum()
}

/// The lowest and highest value of each channel.
#[derive(Clone, Debug, PartialEq)]
pub struct Bounds(pub Vec<(f32, f32)>);

impl Bounds {
    /// The bounds of finite values, given vertex by vertex. No vertices give zeros.
    pub fn of(values: &[f32], channels: usize) -> Self {
        // A multiple of every channel count, so that each lane sees one channel and the loop vectorises.
        const LANES: usize = 48;
        let (mut lows, mut highs) = ([f32::INFINITY; LANES], [f32::NEG_INFINITY; LANES]);
        for chunk in values.chunks(LANES) {
            for ((low, high), &value) in lows.iter_mut().zip(&mut highs).zip(chunk) {
                *low = if value < *low { value } else { *low };
                *high = if value > *high { value } else { *high };
            }
        }
        let channel = |c| (c..LANES).step_by(channels).map(|lane| (lows[lane], highs[lane])).reduce(union);
        Self((0..channels).map(|c| channel(c).filter(|(low, high)| low <= high).unwrap_or_default()).collect())
    }

    /// The bounds of both.
    pub fn union(self, other: Self) -> Self {
        Self(self.0.into_iter().zip(other.0).map(|(a, b)| union(a, b)).collect())
    }

    /// The length of the box's diagonal: the *size* of what is in it.
    pub fn size(&self) -> f64 {
        self.0.iter().map(|&(low, high)| distance_squared(&[low], &[high])).sum::<f64>().sqrt()
    }

    /// The largest absolute value.
    pub fn magnitude(&self) -> f32 {
        self.0.iter().map(|(low, high)| low.abs().max(high.abs())).fold(0.0, f32::max)
    }
}

fn union(a: (f32, f32), b: (f32, f32)) -> (f32, f32) {
    (a.0.min(b.0), a.1.max(b.1))
}

/// The gap between neighbouring `f32` values at this magnitude.
pub fn spacing(magnitude: f32) -> f64 {
    let magnitude = magnitude.min(f32::MAX.next_down());
    f64::from(magnitude.next_up() - magnitude)
}

/// The error over any number of frames.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Deviation {
    /// The farthest that a vertex lies from its source; infinite if one is not a number.
    pub worst: f64,
    /// The frame number where it does.
    pub time: f64,
    /// The vertex that does.
    pub vertex: usize,
    squared_error: f64,
    squared_spread: f64,
}

impl Deviation {
    /// Compares one frame with its source.
    pub fn of(source: &[f32], decoded: &[f32], channels: usize, time: f64) -> Self {
        by_channels!(channels, C => { Self::of_width::<C>(source, decoded, time) })
    }

    fn of_width<const C: usize>(source: &[f32], decoded: &[f32], time: f64) -> Self {
        assert_eq!(source.len(), decoded.len(), "the frames differ in length");
        let (source, decoded) = (source.as_chunks::<C>().0, decoded.as_chunks::<C>().0);
        let total = source.iter().fold([0.0; C], |sum, at| std::array::from_fn(|c| sum[c] + f64::from(at[c])));
        let centroid = total.map(|sum| sum / source.len() as f64);
        let mut found = Self { time, ..Self::default() };
        for (vertex, (a, b)) in source.iter().zip(decoded).enumerate() {
            let squared = distance_squared(a, b);
            if squared > found.worst || squared.is_nan() {
                (found.worst, found.vertex) = (squared.min(f64::INFINITY), vertex);
            }
            found.squared_error += squared;
            found.squared_spread += (0..C).map(|c| (f64::from(a[c]) - centroid[c]).powi(2)).sum::<f64>();
        }
        Self { worst: found.worst.sqrt(), ..found }
    }

    /// The error over the frames of both.
    pub fn merge(self, other: Self) -> Self {
        Self {
            squared_error: self.squared_error + other.squared_error,
            squared_spread: self.squared_spread + other.squared_spread,
            ..if other.worst > self.worst { other } else { self }
        }
    }

    /// The Karni-Gotsman error in percent: the error's norm over that of the source about each frame's centroid.
    pub fn kg_percent(&self) -> f64 {
        if self.squared_error == 0.0 { 0.0 } else { 100.0 * (self.squared_error / self.squared_spread).sqrt() }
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
