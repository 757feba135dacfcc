//! A segment in memory, and the frames that follow from it.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::coding::canvas::Canvas;
use crate::coding::layout::Layout;
use crate::coding::model::STRIP;
use crate::coding::samples::{PART, Samples, Shape};
use crate::coding::segment::{Overrides, Segment};
use crate::coding::submeshes::Submeshes;

/// Each thread gets about this many tasks, none with fewer parts than this.
const TASKS_PER_THREAD: usize = 4;
const PARTS_PER_TASK: usize = 2;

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
    /// One that has all its frames as they are.
    pub fn plain(shape: Shape, samples: Samples) -> Self {
        Self { shape, partition: None, submeshes: vec![Submesh { shape, content: Content::Rendered(None, samples) }] }
    }

    /// A frame that is in memory as it is.
    pub fn ready(&self, frame: usize) -> Option<&Arc<[f32]>> {
        match &self.submeshes[..] {
            [Submesh { content: Content::Rendered(_, samples), .. }] => Some(&samples.frames[frame]),
            _ => None,
        }
    }

    /// All its frames, as if they had been stored without loss.
    pub fn into_plain(self) -> Self {
        let mut samples = Samples::default();
        self.make(0..self.shape.frames, &mut samples);
        Self::plain(self.shape, samples)
    }

    /// Makes `samples` some frames from a multiple of [`STRIP`], on all threads.
    pub fn make(&self, range: Range<usize>, samples: &mut Samples) {
        let first = range.start;
        samples.reuse(self.shape, range);
        let tasks = TASKS_PER_THREAD * rayon::current_num_threads();
        let vertices = self.shape.vertices.div_ceil(tasks * PART).max(PARTS_PER_TASK) * PART;
        let parts = samples.parts(vertices).into_par_iter().enumerate();
        parts.for_each(|(task, mut frames)| self.paint([task * vertices, first], &mut frames));

        if self.overrides().any(|(_, overrides)| overrides.has_more_than_holds()) {
            let mut frames = Vec::from_iter(samples.frames_mut().map(|(_, frame)| frame));
            let strips = frames.par_chunks_mut(STRIP).enumerate();
            strips.for_each(|(strip, frames)| self.finish(first + strip * STRIP, frames));
        }
    }

    /// Makes `samples` the strip that has a frame: on this thread, and in their own memory if it fits.
    pub fn make_strip(&self, frame: usize, samples: &mut Samples) {
        let first = frame / STRIP * STRIP;
        let count = STRIP.min(self.shape.frames - first);
        samples.reuse(self.shape, first..first + count);
        let mut made = samples.frames_mut();
        let mut frames: [&mut [f32]; STRIP] = std::array::from_fn(|_| made.next().unwrap_or_default().1);
        self.paint([0, first], &mut frames[..count]);
        self.finish(first, &mut frames[..count]);
    }

    /// Fills the values of some vertices and frames, which start at `[vertex, frame]`, as far as the holds.
    fn paint(&self, start: [usize; 2], frames: &mut [&mut [f32]]) {
        for (number, submesh) in self.submeshes.iter().enumerate() {
            let canvas = &mut Canvas::new(frames, start, self.shape.channels, self.members(number));
            match &submesh.content {
                Content::Coded(layout, segment) => segment.paint(layout, canvas),
                Content::Rendered(_, all) => canvas.copy_from(all),
            }
        }
    }

    /// Applies the welds and the escapes to whole frames.
    fn finish(&self, first: usize, frames: &mut [&mut [f32]]) {
        for (number, overrides) in self.overrides() {
            overrides.apply_after_holds(&mut Canvas::new(
                frames,
                [0, first],
                self.shape.channels,
                self.members(number),
            ));
        }
    }

    /// Those of each submesh that has yet to apply them, with its number.
    fn overrides(&self) -> impl Iterator<Item = (usize, &Overrides)> {
        self.submeshes.iter().enumerate().filter_map(|(number, submesh)| match &submesh.content {
            Content::Coded(_, segment) => Some((number, &segment.overrides)),
            Content::Rendered(..) => None,
        })
    }

    /// A submesh's vertices, unless it is the whole mesh.
    fn members(&self, submesh: usize) -> Option<&[u32]> {
        self.partition.as_ref().map(|partition| partition.vertices(submesh))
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
        self.members(submesh).map_or(place, |members| members[place] as usize)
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

    /// The same with all its frames in the place of its coefficients.
    pub fn rendered(self) -> Self {
        let shape = self.shape;
        let Content::Coded(layout, _) = &self.content else { return self };
        let layout = Arc::clone(layout);
        let mut samples = Samples::default();
        Resident { shape, partition: None, submeshes: vec![self] }.make(0..shape.frames, &mut samples);
        Self { shape, content: Content::Rendered(Some(layout), samples) }
    }
}
