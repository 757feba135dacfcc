//! Writes the segments of one vertex property, and adds up their errors.

use std::io::Write;
use std::sync::Arc;

use rayon::prelude::*;

use super::span::CodedMesh;
use super::vertices::{Started, Totals};
use crate::coding::blend::Tail;
use crate::coding::submeshes::Submeshes;
use crate::encode::cloud;
use crate::encode::pipeline::job::Outcome;
use crate::encode::pipeline::window::Plan;
use crate::encode::segment::Coded;
use crate::encode::segment::check::{Checked, Joined};
use crate::error::Result;
use crate::format::container::{ChunkId, ChunkWriter, Tag};
use crate::format::track::{Cloud, SegmentEntry, SubmeshEntry};
use crate::metrics::Deviation;
use crate::scene::{Topology, Vertices};

#[derive(Default)]
pub struct SegmentTrack {
    channels: usize,
    pub keeps_decoded: bool,
    span: Span,
    pub segments: Vec<SegmentEntry>,
    deviation: Deviation,
    /// The error of the last segment's last sample, while it awaits a cross-fade.
    awaiting: Deviation,
    /// The worst error in any frame of a segment, its margins included.
    pub worst: f64,
    /// Of the samples that have gone through no span.
    pub cloud_totals: Totals,
    /// Whether the CPU has checked only a sample of some segment.
    pub is_sampled: bool,
    /// The decoded samples by number, for as long as normals may wait for them.
    pub decoded: Vec<(usize, Vertices)>,
}

/// The span that is being written.
#[derive(Default)]
struct Span {
    faces: ChunkId,
    submeshes: Option<ChunkId>,
    next_sample: usize,
    /// For each submesh, the last segment's final frames, while the next must overlap them.
    tails: Vec<Option<Tail>>,
}

impl SegmentTrack {
    pub fn new(channels: usize, keeps_decoded: bool) -> Self {
        Self { channels, keeps_decoded, ..Self::default() }
    }

    /// The error of all samples.
    pub fn deviation(&self) -> Deviation {
        self.deviation.merge(self.awaiting)
    }

    /// Writes a window, given the outcome of each submesh's job.
    pub fn write(
        &mut self,
        Started { topology, submeshes, mesh, first_sample, .. }: Started,
        plan: &Plan,
        outcomes: Vec<Outcome>,
        chunks: &mut ChunkWriter<impl Write>,
    ) -> Result<()> {
        if let Some((mesh, next_sample)) = mesh.zip(first_sample) {
            let CodedMesh { faces, labels } = mesh;
            self.span = Span {
                faces: chunks.write(Tag::Faces, &faces.wait())?,
                submeshes: labels.map(|labels| chunks.write(Tag::Submeshes, &labels.wait())).transpose()?,
                next_sample,
                tails: vec![None; submeshes.count()],
            };
        }

        let mut by_submesh: Vec<_> = outcomes.into_iter().map(|outcome| outcome.segments.into_iter()).collect();
        for extent in &plan.segments {
            let coded = by_submesh.iter_mut().filter_map(Iterator::next).map(|(coded, _)| coded);
            let (entries, mut joined) = self.write_submeshes(coded, chunks)?;
            let entry = SegmentEntry {
                first: self.span.next_sample,
                frames: extent.frames.len(),
                cuts: extent.cuts,
                unused: [0; 2],
                faces: self.span.faces,
                submeshes: self.span.submeshes,
                coded: entries,
                cloud: None,
            };
            self.add_errors(&joined, &submeshes);
            if self.keeps_decoded {
                // Each frame's parts are freed as soon as it is whole.
                let mut by_frame = vec![Vec::new(); entry.end() - entry.first];
                for part in &mut joined {
                    by_frame.iter_mut().zip(part.own.drain(..)).for_each(|(parts, values)| parts.push(values));
                }
                let sample = |parts: Vec<Arc<[f32]>>| Vertices {
                    topology: Arc::clone(&topology),
                    values: submeshes.merge(&parts, self.channels),
                };
                let in_a_task = if submeshes.count() == 1 { usize::MAX } else { 1 };
                let samples: Vec<_> = by_frame.into_par_iter().with_min_len(in_a_task).map(sample).collect();
                self.decoded.extend((entry.first..).zip(samples));
            }
            log::info!("segment from sample {}: {} frames, {} submeshes", entry.first, entry.frames, joined.len());
            self.span.tails = joined.into_iter().map(|part| part.tail).collect();
            self.span.next_sample = entry.end();
            self.segments.push(entry);
        }
        Ok(())
    }

    /// Writes a cloud's segment.
    pub fn write_cloud(&mut self, coded: cloud::Coded, chunks: &mut ChunkWriter<impl Write>) -> Result<()> {
        let cloud::Coded { first_sample, counts, lives, paths, guides, deviation, totals, decoded } = coded;
        let faces = chunks.write(Tag::Lives, &lives)?;
        // The file has each distinct chunk once, so this finds those of the positions again.
        let mut write = |payloads: &[Vec<u8>]| -> Result<Vec<ChunkId>> {
            payloads.iter().map(|payload| chunks.write(Tag::Paths, payload)).collect()
        };
        let (guides, paths) = (write(&guides)?, write(&paths)?);
        let sample =
            |(values, &count): (Arc<[f32]>, &usize)| Vertices { topology: Arc::new(Topology::points(count)), values };
        self.decoded.extend((first_sample..).zip(decoded.into_iter().zip(&counts).map(sample)));
        self.segments.push(SegmentEntry::of_cloud(first_sample, faces, Cloud { counts, paths, guides }));
        self.deviation = self.deviation.merge(deviation);
        self.worst = self.worst.max(deviation.worst);
        self.cloud_totals.add(totals);
        Ok(())
    }

    /// Writes each submesh of one segment, once its cross-fade has passed the check.
    fn write_submeshes(
        &mut self,
        all: impl Iterator<Item = Coded>,
        chunks: &mut ChunkWriter<impl Write>,
    ) -> Result<(Vec<SubmeshEntry>, Vec<Joined>)> {
        let write = |(Coded { bytes, layout, checked }, tail): (Coded, &Option<Tail>)| {
            self.is_sampled |= matches!(checked, Checked::Sampled(_));
            let joined = checked.join(tail.as_ref())?;
            // The file has each distinct chunk once, so the segments that share these name the same.
            let layout = match layout {
                Some([pose, regions]) => Some([chunks.write(Tag::Pose, &pose)?, chunks.write(Tag::Regions, &regions)?]),
                None => None,
            };
            Ok((SubmeshEntry { chunk: chunks.write(Tag::Segment, &bytes)?, layout }, joined))
        };
        all.zip(&self.span.tails).map(write).collect()
    }

    fn add_errors(&mut self, joined: &[Joined], submeshes: &Submeshes) {
        self.awaiting = Deviation::default();
        for (submesh, part) in joined.iter().enumerate() {
            let in_mesh = |mut deviation: Deviation| {
                deviation.vertex =
                    submeshes.vertices(submesh).get(deviation.vertex).map_or(0, |&vertex| vertex as usize);
                deviation
            };
            self.deviation = self.deviation.merge(in_mesh(part.deviation));
            self.awaiting = self.awaiting.merge(in_mesh(part.awaiting));
            self.worst = self.worst.max(part.worst);
        }
    }
}
