//! The decoded values of one segment.

use rayon::prelude::*;

/// Vertices per tile.
pub const TILE: usize = 64;
/// A row of values is padded to a multiple of this, so that SIMD loops need no tail.
pub const LANES: usize = 16;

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

    /// The length of a padded trajectory.
    pub fn pitch(&self) -> usize {
        self.dimensions().next_multiple_of(LANES)
    }

    pub fn values(&self) -> usize {
        self.vertices * self.dimensions()
    }
}

/// Values by tile, frame, vertex and channel: a tile's trajectories stay in cache, and a frame copies in runs.
#[derive(Clone)]
pub struct Samples {
    shape: Shape,
    values: Vec<f32>,
}

impl Samples {
    pub fn zeroed(shape: Shape) -> Self {
        Self { shape, values: vec![0.0; shape.vertices.next_multiple_of(TILE) * shape.dimensions()] }
    }

    pub fn from_frames(shape: Shape, frames: &[impl AsRef<[f32]>]) -> Self {
        let (mut samples, run) = (Self::zeroed(shape), TILE * shape.channels);
        for (frame, values) in frames.iter().enumerate() {
            for (tile, part) in samples.values.chunks_mut(run * shape.frames).zip(values.as_ref().chunks(run)) {
                tile[frame * run..][..part.len()].copy_from_slice(part);
            }
        }
        samples
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    #[inline]
    fn start(&self, vertex: usize, frame: usize) -> usize {
        ((vertex / TILE * self.shape.frames + frame) * TILE + vertex % TILE) * self.shape.channels
    }

    #[inline]
    pub fn get(&self, vertex: usize, frame: usize) -> &[f32] {
        &self.values[self.start(vertex, frame)..][..self.shape.channels]
    }

    #[inline]
    pub fn get_mut(&mut self, vertex: usize, frame: usize) -> &mut [f32] {
        let start = self.start(vertex, frame);
        &mut self.values[start..][..self.shape.channels]
    }

    /// Copies one `[vertex, frame]` over another.
    #[inline]
    pub fn copy(&mut self, from: [usize; 2], to: [usize; 2]) {
        let (from, to) = (self.start(from[0], from[1]), self.start(to[0], to[1]));
        (0..self.shape.channels).for_each(|channel| self.values[to + channel] = self.values[from + channel]);
    }

    pub fn tiles_mut(&mut self) -> impl IndexedParallelIterator<Item = &mut [f32]> {
        self.values.par_chunks_mut(TILE * self.shape.dimensions())
    }

    /// One frame, vertex by vertex.
    pub fn frame(&self, frame: usize) -> Vec<f32> {
        let run = TILE * self.shape.channels;
        let mut values = Vec::with_capacity(self.values.len() / self.shape.frames);
        self.values.chunks(run * self.shape.frames).for_each(|tile| values.extend(&tile[frame * run..][..run]));
        values.truncate(self.shape.vertices * self.shape.channels);
        values
    }
}
