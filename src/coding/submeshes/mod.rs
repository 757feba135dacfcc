//! Submeshes: the parts into which a large mesh is cut in space. Each is coded like a mesh of its own.

mod labels;

use std::sync::Arc;

use rayon::prelude::*;

use super::adaptive::{Decoder, Encoder};
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::format::limits;
use crate::math::graph::Graph;
use crate::scene::{Topology, by_channels};

/// The faces are sorted into submeshes by at most this many tasks, each with at least so many faces.
const FACE_TASKS: usize = 16;
const FACES_IN_A_TASK: usize = 1 << 15;

/// A partition of a span's vertices. Within a submesh they keep their order.
#[derive(Clone)]
pub struct Submeshes {
    /// Each vertex's submesh.
    labels: Vec<u32>,
    /// Each vertex's number within its submesh.
    places: Vec<u32>,
    /// Each submesh's vertices, ascending.
    members: Graph,
}

/// Some faces of one submesh.
#[derive(Clone, Default)]
struct Faces {
    sizes: Vec<u32>,
    corners: Vec<u32>,
    /// The corners at the end that belong to no face yet.
    open: usize,
}

impl Submeshes {
    /// From each vertex's submesh, which is below `count`.
    pub fn from_labels(labels: Vec<u32>, count: usize) -> Self {
        let members = Graph::directed(count, labels.iter().zip(0..).map(|(&label, vertex)| [label, vertex]));
        let mut places = vec![0; labels.len()];
        for submesh in 0..count {
            for (place, &vertex) in (0..).zip(members.of(submesh)) {
                places[vertex as usize] = place;
            }
        }
        Self { labels, places, members }
    }

    /// One submesh of all vertices.
    pub fn whole(vertices: usize) -> Self {
        Self::from_labels(vec![0; vertices], 1)
    }

    /// The fewest ranges of consecutive vertices that have at most `most_vertices` each, of even size.
    pub fn ranges(vertices: usize, most_vertices: usize) -> Self {
        let count = vertices.div_ceil(most_vertices).max(1);
        let sizes = (0..count).map(|submesh| vertices / count + usize::from(submesh < vertices % count));
        Self::from_labels(labels_of_ranges(sizes), count)
    }

    pub fn count(&self) -> usize {
        self.members.nodes()
    }

    /// A submesh's vertices, ascending.
    pub fn vertices(&self, submesh: usize) -> &[u32] {
        self.members.of(submesh)
    }

    /// The most vertices in a submesh.
    pub fn largest(&self) -> usize {
        self.sizes().max().unwrap_or(0)
    }

    /// Each vertex's submesh.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    fn sizes(&self) -> impl Iterator<Item = usize> {
        (0..self.count()).map(|submesh| self.vertices(submesh).len())
    }

    /// Each submesh's topology: of every face the corners that lie in it, where there are at least two.
    ///
    /// A single submesh has the topology as it is.
    pub fn topologies(&self, topology: &Topology) -> Vec<Topology> {
        if self.count() == 1 {
            return vec![topology.clone()];
        }
        let faces_in_a_task = topology.sizes().len().div_ceil(FACE_TASKS).max(FACES_IN_A_TASK);
        let mut corners = topology.corners();
        let mut tasks = Vec::new();
        for sizes in topology.sizes().chunks(faces_in_a_task) {
            let (own, rest) = corners.split_at(sizes.iter().map(|&size| size as usize).sum());
            tasks.push((sizes, own));
            corners = rest;
        }
        let sorted: Vec<_> = tasks.into_par_iter().map(|(sizes, corners)| self.sort_faces(sizes, corners)).collect();
        let gather = |submesh: usize| {
            let sizes = Vec::from_iter(sorted.iter().map(|task| &task[submesh].sizes[..])).concat();
            let corners = Vec::from_iter(sorted.iter().map(|task| &task[submesh].corners[..])).concat();
            Topology::new(self.vertices(submesh).len(), sizes, corners).expect("a place lies within its submesh")
        };
        (0..self.count()).into_par_iter().map(gather).collect()
    }

    /// What each submesh gets of some consecutive faces.
    fn sort_faces(&self, sizes: &[u32], mut corners: &[u32]) -> Vec<Faces> {
        let mut sorted = vec![Faces::default(); self.count()];
        let label = |vertex: &u32| self.labels[*vertex as usize] as usize;
        let place = |vertex: &u32| self.places[*vertex as usize];
        for &size in sizes {
            let face = corners.split_off(..size as usize).unwrap_or_default();
            if face.len() < 2 {
                continue;
            }
            let first = label(&face[0]);
            if face.iter().all(|vertex| label(vertex) == first) {
                sorted[first].sizes.push(size);
                sorted[first].corners.extend(face.iter().map(place));
                continue;
            }
            for vertex in face {
                let faces = &mut sorted[label(vertex)];
                faces.corners.push(place(vertex));
                faces.open += 1;
            }
            for vertex in face {
                sorted[label(vertex)].close();
            }
        }
        sorted
    }

    /// Fills `own` with one submesh's values of a frame.
    pub fn gather(&self, submesh: usize, frame: &[f32], channels: usize, own: &mut [f32]) {
        /// A block of so many vertices that follow each other without a gap is one copy.
        const BLOCK: usize = 16;
        by_channels!(channels, C => {
            let samples = frame.as_chunks::<C>().0;
            for (own, vertices) in own.as_chunks_mut::<C>().0.chunks_mut(BLOCK).zip(self.vertices(submesh).chunks(BLOCK)) {
                let first = vertices[0] as usize;
                if vertices.get(BLOCK - 1).is_some_and(|&last| last as usize == first + BLOCK - 1) {
                    own[..BLOCK].copy_from_slice(&samples[first..first + BLOCK]);
                } else {
                    own.iter_mut().zip(vertices).for_each(|(sample, &vertex)| *sample = samples[vertex as usize]);
                }
            }
        });
    }

    /// A frame from what each submesh has [gathered](Self::gather) of it.
    pub fn merge(&self, parts: &[Arc<[f32]>], channels: usize) -> Arc<[f32]> {
        if let [whole] = parts {
            return Arc::clone(whole);
        }
        by_channels!(channels, C => {
            let parts = Vec::from_iter(parts.iter().map(|part| part.as_chunks::<C>().0));
            let homes = self.labels.iter().zip(&self.places);
            let all: Arc<[[f32; C]]> = homes.map(|(&label, &place)| parts[label as usize][place as usize]).collect();
            bytemuck::cast_slice_arc(all)
        })
    }

    /// The `SUBM` chunk, which only a span of two or more submeshes has.
    pub fn write(&self, topology: &Topology) -> Vec<u8> {
        let mut out = Vec::new();
        out.number(self.count());
        self.sizes().for_each(|size| out.number(size));
        let are_ranges = self.labels.is_sorted();
        out.number(are_ranges.into());
        if !are_ranges {
            let mut coder = Encoder::default();
            labels::code(&mut coder, topology, &mut self.labels.clone());
            coder.finish(&mut out);
        }
        out
    }

    /// The head of the chunk alone: each submesh's number of vertices.
    pub fn read_sizes(reader: &mut Reader) -> Result<Vec<usize>> {
        let count = reader.count("submeshes", limits::SUBMESHES)?;
        let sizes = (0..count).map(|_| reader.count("vertices", limits::VERTICES)).collect::<Result<Vec<_>>>()?;
        ensure!(count > 1 && !sizes.contains(&0), Corrupt, "a submesh is empty, or the only one");
        Ok(sizes)
    }

    pub fn read(bytes: &[u8], topology: &Topology) -> Result<Self> {
        let mut reader = Reader(bytes);
        let sizes = Self::read_sizes(&mut reader)?;
        let vertices = topology.vertices();
        let total: u64 = sizes.iter().map(|&size| size as u64).sum();
        ensure!(total == vertices as u64, Corrupt, "the submeshes have {total} vertices, and the mesh {vertices}");
        let are_ranges = reader.flag()?;
        if are_ranges {
            reader.end()?;
            return Ok(Self::from_labels(labels_of_ranges(sizes.iter().copied()), sizes.len()));
        }
        let mut coder = Decoder::new(reader.0);
        let mut labels = vec![0; vertices];
        labels::code(&mut coder, topology, &mut labels);
        coder.finish()?;
        ensure!(labels.iter().all(|&label| (label as usize) < sizes.len()), Corrupt, "a vertex is in no submesh");
        let submeshes = Self::from_labels(labels, sizes.len());
        ensure!(submeshes.sizes().eq(sizes), Corrupt, "the submeshes do not have the sizes that were announced");
        Ok(submeshes)
    }
}

impl Faces {
    /// Makes a face of the open corners. A single one joins no vertices, and is dropped.
    fn close(&mut self) {
        match std::mem::take(&mut self.open) {
            0 => {}
            1 => self.corners.truncate(self.corners.len() - 1),
            size => self.sizes.push(size as u32),
        }
    }
}

fn labels_of_ranges(sizes: impl Iterator<Item = usize>) -> Vec<u32> {
    let mut labels = Vec::new();
    for (label, size) in (0..).zip(sizes) {
        labels.resize(labels.len() + size, label);
    }
    labels
}
