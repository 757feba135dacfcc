//! Structural similarity (Wang and others, 2004), with each channel as an image of frames by vertices.

use std::collections::VecDeque;
use std::ops::Range;

use super::{Bounds, Mean, sum_batches};

/// A window's side. Windows slide by one, and shrink to fit a smaller image.
const WINDOW: usize = 8;
/// The paper's constants for values in 0 to 1.
const C1: f64 = 0.01 * 0.01;
const C2: f64 = 0.03 * 0.03;

/// The mean similarity of all windows, from frames given one at a time.
#[derive(Clone, Debug)]
pub struct Ssim {
    /// Each channel's offset and factor, which bring the source into 0 to 1.
    scales: Vec<(f64, f64)>,
    order: Vec<u32>,
    /// The image's latest rows. Each holds the source's value and the copy's, channel after channel.
    rows: VecDeque<Vec<[f32; 2]>>,
    mean: Mean,
}

impl Ssim {
    /// `range` bounds the source over all frames.
    pub fn new(range: &Bounds) -> Self {
        let scale = |&(low, high): &(f32, f32)| {
            // A flat channel has no scale of its own.
            let widths = [f64::from(high) - f64::from(low), range.widest()];
            (f64::from(low), widths.into_iter().find(|&width| width > 0.0).map_or(1.0, f64::recip))
        };
        let scales = range.0.iter().map(scale).collect();
        Self { scales, order: Vec::new(), rows: VecDeque::new(), mean: Mean::default() }
    }

    /// Starts an image, with the vertices in this order. No window reaches back to earlier frames.
    pub fn start(&mut self, order: Vec<u32>) {
        self.close();
        self.order = order;
    }

    /// Adds a frame to the image.
    pub fn push(&mut self, source: &[f32], copy: &[f32]) {
        let channels = self.scales.len();
        let mut row = Vec::with_capacity(source.len());
        for channel in 0..channels {
            let places = self.order.iter().map(|&vertex| vertex as usize * channels + channel);
            row.extend(places.map(|at| [source[at], copy[at]]));
        }
        if self.rows.len() == WINDOW {
            self.rows.pop_front();
        }
        self.rows.push_back(row);
        if self.rows.len() == WINDOW {
            self.measure_rows();
        }
    }

    /// The similarity, which is 1 for equal animations.
    pub fn finish(mut self) -> f64 {
        self.close();
        self.mean.get().unwrap_or(1.0)
    }

    fn close(&mut self) {
        if (1..WINDOW).contains(&self.rows.len()) {
            self.measure_rows();
        }
        self.rows.clear();
    }

    fn measure_rows(&mut self) {
        let (vertices, width) = (self.order.len(), WINDOW.min(self.order.len()));
        let (windows, area) = (vertices - width + 1, (width * self.rows.len()) as f64);
        for channel in (0..self.scales.len()).filter(|_| vertices > 0) {
            let sum = sum_batches(windows, |batch| {
                let columns = self.columns(channel, batch.start..batch.end + width - 1);
                let means = |window: &[Moments]| window.iter().copied().fold([0.0; 4], add).map(|sum| sum / area);
                columns.windows(width).map(means).map(similarity).sum()
            });
            self.mean.add(sum, windows);
        }
    }

    /// The sums down some columns of one channel.
    fn columns(&self, channel: usize, columns: Range<usize>) -> Vec<Moments> {
        let ((offset, factor), mut sums) = (self.scales[channel], vec![[0.0; 4]; columns.len()]);
        for row in &self.rows {
            for (sum, values) in sums.iter_mut().zip(&row[channel * self.order.len() + columns.start..]) {
                let [a, b] = values.map(|value| (f64::from(value) - offset) * factor);
                *sum = add(*sum, [a, b, a * a + b * b, a * b]);
            }
        }
        sums
    }
}

/// Sums or means of `a`, `b`, `a^2 + b^2` and `ab`, where `a` is the source and `b` the copy.
type Moments = [f64; 4];

fn add(x: Moments, y: Moments) -> Moments {
    std::array::from_fn(|i| x[i] + y[i])
}

fn similarity([a, b, squares, product]: Moments) -> f64 {
    let (variances, covariance) = (squares - (a * a + b * b), product - a * b);
    (2.0 * a * b + C1) * (2.0 * covariance + C2) / ((a * a + b * b + C1) * (variances + C2))
}
