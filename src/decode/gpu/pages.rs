//! A resident segment as shaders/play/reconstruct.wgsl reads it, split by vertex into pages that fit a buffer.

use std::collections::HashMap;

use bytemuck::{Pod, Zeroable};

use crate::coding::corrections::Correction;
use crate::coding::layout::Layout;
use crate::coding::model::Model;
use crate::coding::patches::Patches;
use crate::coding::reconstruct;
use crate::coding::samples::{PART, Samples};
use crate::coding::segment::Segment;
use crate::decode::resident::{Content, Resident, Submesh};
use crate::error::Result;
use crate::math::lanes;
use crate::math::lanes::{LANES, Lanes};

/// What a source's words are.
pub enum Form {
    /// Coefficients.
    Joint,
    PerAxis,
    /// Trajectories: on the grid, or as the bits of floats.
    Given,
    Exact,
    /// There are none: the cloth kernel has left the frame's position in its place, on the grid.
    Cloth,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Row {
    pub source: u32,
    pub words: u32,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Vertex {
    pub own: Row,
    pub guest: Row,
    pub share: i32,
    pub number: u32,
    pub weld: u32,
    pub corrections: u32,
    pub holds: u32,
    pub escapes: u32,
    pub end: u32,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Axis {
    pub first_word: u32,
    pub wide: u32,
    pub weak: u32,
    pub wide_entries: u32,
    pub weak_entries: u32,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Source {
    pub form: u32,
    pub exponent: i32,
    pub mean: u32,
    pub rotation: u32,
    pub axes: [Axis; 3],
}

/// Some vertices, submesh after submesh, with all that they need.
#[derive(Default)]
pub struct Page {
    pub vertices: Vec<Vertex>,
    pub sources: Vec<Source>,
    pub data: Vec<i32>,
    /// The place in `sources` of each block or body of the submesh in hand.
    known: HashMap<usize, u32>,
}

/// Passes each page to `take`. Only a page of a single part can have an array of more than `limit` bytes.
pub fn split(resident: &Resident, limit: usize, mut take: impl FnMut(&Page) -> Result<()>) -> Result<()> {
    let mut page = Page::default();
    for (submesh, own) in resident.submeshes.iter().enumerate() {
        page.known.clear();
        for first in (0..own.shape.vertices).step_by(PART) {
            let [vertices, sources, data] = [page.vertices.len(), page.sources.len(), page.data.len()];
            page.add(resident, submesh, first);
            let sizes = [size_of_val(&*page.vertices), size_of_val(&*page.sources), size_of_val(&*page.data)];
            if vertices > 0 && sizes.iter().any(|&bytes| bytes > limit) {
                page.vertices.truncate(vertices);
                page.sources.truncate(sources);
                page.data.truncate(data);
                take(&page)?;
                page = Page::default();
                page.add(resident, submesh, first);
            }
        }
    }
    take(&page)
}

impl Page {
    /// Adds the part of a submesh that starts at one of its vertices.
    fn add(&mut self, resident: &Resident, submesh: usize, first: usize) {
        let Submesh { shape, content } = &resident.submeshes[submesh];
        let own = first as u32..shape.vertices.min(first + PART) as u32;
        let mut part = Vec::from_iter(own.map(|number| Vertex { number, weld: number, ..Vertex::default() }));
        match content {
            Content::Rendered(_, samples) => self.add_exact(samples, first, &mut part),
            Content::Coded(layout, segment) => {
                self.add_rows(layout, segment, first, &mut part);
                self.add_runs(segment, first, &mut part);
            }
        }
        let in_mesh = |vertex: u32| resident.vertex(submesh, vertex as usize) as u32;
        let renumber = |vertex: Vertex| Vertex { number: in_mesh(vertex.number), weld: in_mesh(vertex.weld), ..vertex };
        self.vertices.extend(part.into_iter().map(renumber));
    }

    /// Appends words, and gives their place.
    fn push(&mut self, words: &[i32]) -> u32 {
        self.data.extend_from_slice(words);
        (self.data.len() - words.len()) as u32
    }

    fn source(&mut self, number: usize, make: impl FnOnce(&mut Self) -> Source) -> u32 {
        let new = self.sources.len() as u32;
        if *self.known.entry(number).or_insert(new) == new {
            let source = make(self);
            self.sources.push(source);
        }
        self.known[&number]
    }

    fn add_exact(&mut self, samples: &Samples, first: usize, part: &mut [Vertex]) {
        let source = self.source(0, |_| Source { form: Form::Exact as u32, ..Source::default() });
        for (first, group) in (first..).step_by(LANES).zip(part.chunks_mut(LANES)) {
            let words = self.data.len() as u32;
            for (frame, channel) in samples.frames.iter().flat_map(|frame| [0, 1, 2].map(|channel| (frame, channel))) {
                let bits = |lane: usize| frame.get(3 * (first + lane) + channel).map_or(0, |value| value.to_bits());
                self.push(&(lanes(|lane| bits(lane) as i32) as Lanes));
            }
            (words..).zip(group).for_each(|(words, vertex)| vertex.own = Row { source, words });
        }
    }

    fn add_model(&mut self, model: &Model, exponent: i32) -> Source {
        let (mut axes, mut first_word) = (Vec::new(), 0);
        for axis in &model.axes {
            let [wide_entries, weak_entries] =
                [&axis.wide_entries, &axis.weak_entries].map(|entries| self.push(entries.as_flattened()));
            let (wide, all) = (axis.wide.len() as u32, axis.words() as u32);
            axes.push(Axis { first_word, wide, weak: all - wide, wide_entries, weak_entries });
            first_word += all;
        }
        Source {
            form: if model.rotation.is_empty() { Form::Joint } else { Form::PerAxis } as u32,
            exponent,
            mean: self.push(&model.mean),
            rotation: self.push(model.rotation.as_flattened()),
            // Joint PCA's one axis gives all three channels.
            axes: lanes(|channel| axes[channel % axes.len()]),
        }
    }

    fn add_rows(&mut self, layout: &Layout, Segment { motion, .. }: &Segment, first: usize, part: &mut [Vertex]) {
        let exponent = motion.grid.exponent;
        let mut words = self.push(motion.words[first / PART].as_flattened());
        for group in &layout.parts[first / PART] {
            let source = self.source(group.source, |page| match &motion.sources[group.source] {
                reconstruct::Source::Model(model) => page.add_model(model, exponent),
                reconstruct::Source::Given(0) => Source { form: Form::Cloth as u32, exponent, ..Source::default() },
                reconstruct::Source::Given(_) => Source { form: Form::Given as u32, exponent, ..Source::default() },
            });
            for (lane, place) in (0..group.count()).map(|lane| (lane as u32, group.place(lane))) {
                let (vertex, row) = (&mut part[place], Row { source, words: words + lane });
                match group.is_guest {
                    true => (vertex.guest, vertex.share) = (row, layout.mixes[first + place].share),
                    false => vertex.own = row,
                }
            }
            words += (motion.sources[group.source].words() * LANES) as u32;
        }
    }

    fn add_runs(
        &mut self,
        Segment { motion, corrections, overrides, .. }: &Segment,
        first: usize,
        part: &mut [Vertex],
    ) {
        let twins = &overrides.twins[overrides.twins.partition_point(|twin| (twin[0] as usize) < first)..];
        for &[twin, weld] in twins.iter().take_while(|twin| (twin[0] as usize) < first + PART) {
            part[twin as usize - first].weld = weld;
        }
        let mut own = corrections.of(first, 0..motion.shape.frames).to_vec();
        own.sort_by_key(|correction| correction.vertex);
        let mut corrections = own.iter().peekable();
        for (number, vertex) in (first..).zip(part) {
            vertex.corrections = self.data.len() as u32;
            while let Some(&Correction { frame, offset, .. }) = corrections.next_if(|it| it.vertex as usize == number) {
                self.add_run([frame as u16; 2], lanes(|channel| offset[channel].wrapping_mul(motion.grid.quantum)));
            }
            vertex.holds = self.add_patches(&overrides.holds, number);
            vertex.escapes = self.add_patches(&overrides.escapes, number);
            vertex.end = self.data.len() as u32;
        }
    }

    fn add_patches(&mut self, patches: &Patches, vertex: usize) -> u32 {
        let (start, (runs, values)) = (self.data.len() as u32, patches.of(vertex));
        for (run, value) in runs.iter().zip(values) {
            self.add_run([run.first, run.last], lanes(|channel| value[channel].to_bits() as i32));
        }
        start
    }

    fn add_run(&mut self, [first, last]: [u16; 2], [x, y, z]: [i32; 3]) {
        self.push(&[i32::from(first) | i32::from(last) << 16, x, y, z]);
    }
}
