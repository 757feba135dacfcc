//! The decoded values of a run of frames.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::model::STRIP;
use crate::math::lanes::LANES;

/// Consecutive vertices that one task takes through all frames.
pub const PART: usize = 128;

/// One channel of one frame of a part, on the grid.
pub type Plane = [i32; PART];

/// The length of a row of coefficients or symbols, in a segment whose blocks have these numbers of components.
pub fn stride(components: impl IntoIterator<Item = usize>) -> usize {
    components.into_iter().fold(1, usize::max).next_multiple_of(LANES)
}

/// The size of a run of frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub vertices: usize,
    pub frames: usize,
    pub channels: usize,
}

impl Shape {
    /// The length of one trajectory: frame by frame, channel by channel.
    pub fn dimensions(&self) -> usize {
        self.frames * self.channels
    }

    /// The length of a trajectory that is padded, so that SIMD loops need no tail.
    pub fn pitch(&self) -> usize {
        self.dimensions().next_multiple_of(LANES)
    }

    pub fn values(&self) -> usize {
        self.vertices * self.dimensions()
    }
}

/// Some frames of a segment, each ready to be handed out without a copy.
#[derive(Default)]
pub struct Samples {
    /// Their numbers in the segment.
    pub range: Range<usize>,
    pub channels: usize,
    /// One for each of the range, and after [`reuse`](Self::reuse) perhaps more.
    pub frames: Vec<Arc<[f32]>>,
}

impl Samples {
    pub fn zeroed(shape: Shape, range: Range<usize>) -> Self {
        let (values, numbers) = (shape.vertices * shape.channels, range.clone().into_par_iter());
        let frames = numbers
            .with_min_len((1 << 16) / values.max(1))
            .map(|_| std::iter::repeat_n(0.0, values).collect())
            .collect();
        Self { range, channels: shape.channels, frames }
    }

    /// Makes room for other frames, in the memory of those that no one else holds. Their values mean nothing.
    pub fn reuse(&mut self, shape: Shape, range: Range<usize>) {
        let values = shape.vertices * shape.channels;
        self.frames.retain_mut(|frame| frame.len() == values && Arc::get_mut(frame).is_some());
        // A short run at a segment's end leaves room for a strip, so that playback allocates nothing.
        let count = range.len().max(STRIP.min(shape.frames));
        self.frames.resize_with(count, || std::iter::repeat_n(0.0, values).collect());
        self.range = range;
        self.channels = shape.channels;
    }

    pub fn get(&self, vertex: usize, frame: usize) -> &[f32] {
        &self.frames[frame - self.range.start][vertex * self.channels..][..self.channels]
    }

    pub fn frames_mut(&mut self) -> impl Iterator<Item = (usize, &mut [f32])> {
        self.range.clone().zip(self.frames.iter_mut().map(Arc::make_mut))
    }

    /// For each run of so many vertices, its values in every frame.
    pub fn parts(&mut self, vertices: usize) -> Vec<Vec<&mut [f32]>> {
        let (length, frames) = (vertices * self.channels, self.frames.len());
        let mut parts = Vec::from_iter(self.frames[0].chunks(length).map(|_| Vec::with_capacity(frames)));
        for (_, frame) in self.frames_mut() {
            parts.iter_mut().zip(frame.chunks_mut(length)).for_each(|(part, values)| part.push(values));
        }
        parts
    }
}
