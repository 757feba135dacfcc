//! A segment in memory, and the frames that follow from it.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::coding::layout::Layout;
use crate::coding::model::STRIP;
use crate::coding::samples::{Samples, Shape};
use crate::coding::segment::Segment;
use crate::coding::submeshes::Submeshes;

/// Frames that are merged at once. Only these are in memory twice, by submesh and whole.
const MERGED_AT_ONCE: usize = 4;

/// A segment from which any frame follows without the file.
pub struct Resident {
    pub shape: Shape,
    /// Which vertices form each submesh, if there are several.
    pub partition: Option<Arc<Submeshes>>,
    pub submeshes: Vec<Submesh>,
}

pub struct Submesh {
    pub shape: Shape,
    pub content: Content,
}

pub enum Content {
    Coded(Arc<Layout>, Box<Segment>),
    /// All its frames. Without a layout it was stored so, and with one it takes less memory so.
    Rendered(Option<Arc<Layout>>, Samples),
}

impl Resident {
    /// A frame that is in memory as it is.
    pub fn ready(&self, frame: usize) -> Option<&Arc<[f32]>> {
        match &self.submeshes[..] {
            [Submesh { content: Content::Rendered(_, samples), .. }] => Some(&samples.frames[frame]),
            _ => None,
        }
    }

    /// Some frames from a multiple of [`STRIP`], on all threads.
    pub fn samples(&self, range: Range<usize>) -> Samples {
        let Some(partition) = &self.partition else { return self.submeshes[0].samples(range) };
        let channels = self.shape.channels;
        let parts: Vec<_> = self.submeshes.par_iter().map(|submesh| submesh.samples(range.clone())).collect();
        let mut by_frame = vec![Vec::new(); range.len()];
        for part in parts {
            by_frame.iter_mut().zip(part.frames).for_each(|(frame, values)| frame.push(values));
        }
        let mut frames = Vec::with_capacity(range.len());
        for wave in by_frame.chunks_mut(MERGED_AT_ONCE) {
            frames.par_extend(wave.par_iter_mut().map(|parts| partition.merge(&std::mem::take(parts), channels)));
        }
        Samples { range, channels, frames }
    }

    /// Makes `samples` the strip that has a frame: on this thread, and in their own memory if it fits.
    ///
    /// `scratch` takes each submesh's strip in turn. It grows only for a new segment.
    pub fn strip(&self, frame: usize, samples: &mut Samples, scratch: &mut Vec<f32>) {
        let channels = self.shape.channels;
        let first = frame / STRIP * STRIP;
        let count = STRIP.min(self.shape.frames - first);
        let frames = &mut samples.reuse(self.shape, first)[..count];
        let Some(partition) = &self.partition else { return self.submeshes[0].strip(first, frames) };
        scratch.resize(STRIP * partition.largest() * channels, 0.0);
        for (number, submesh) in self.submeshes.iter().enumerate() {
            let mut rooms = scratch.chunks_exact_mut(submesh.shape.vertices * channels);
            let mut own: [&mut [f32]; STRIP] = std::array::from_fn(|_| rooms.next().unwrap_or_default());
            submesh.strip(first, &mut own[..count]);
            for (frame, values) in frames.iter_mut().zip(own) {
                partition.scatter(number, values, channels, frame);
            }
        }
    }

    /// Each vertex's region, or the number of regions plus its body. A lossless submesh counts as one region.
    pub fn labels(&self) -> Vec<u32> {
        let mut labels = vec![0; self.shape.vertices];
        let mut first_region = 0;
        let mut first_body: u32 = self.submeshes.iter().map(Submesh::regions).sum();
        for (number, submesh) in self.submeshes.iter().enumerate() {
            let regions = submesh.regions();
            let own = submesh.layout().map_or_else(|| vec![0; submesh.shape.vertices], Layout::labels);
            for (place, label) in own.into_iter().enumerate() {
                labels[self.vertex(number, place)] =
                    if label < regions { first_region + label } else { first_body + label - regions };
            }
            first_region += regions;
            first_body += submesh.layout().map_or(0, |layout| layout.bodies.len() as u32);
        }
        labels
    }

    /// The mesh's number for a vertex of a submesh.
    pub fn vertex(&self, submesh: usize, place: usize) -> usize {
        self.partition.as_ref().map_or(place, |partition| partition.vertices(submesh)[place] as usize)
    }
}

impl Submesh {
    fn layout(&self) -> Option<&Layout> {
        match &self.content {
            Content::Coded(layout, _) => Some(layout),
            Content::Rendered(layout, _) => layout.as_deref(),
        }
    }

    fn regions(&self) -> u32 {
        self.layout().map_or(1, |layout| layout.blocks.len() as u32)
    }

    fn samples(&self, range: Range<usize>) -> Samples {
        match &self.content {
            Content::Coded(layout, segment) => segment.samples(layout, range),
            Content::Rendered(_, all) => {
                Samples { frames: all.frames[range.clone()].to_vec(), range, channels: all.channels }
            }
        }
    }

    fn strip(&self, first: usize, frames: &mut [&mut [f32]]) {
        match &self.content {
            Content::Coded(layout, segment) => segment.strip(layout, first, frames),
            Content::Rendered(_, all) => {
                frames.iter_mut().zip(&all.frames[first..]).for_each(|(frame, values)| frame.copy_from_slice(values));
            }
        }
    }
}
