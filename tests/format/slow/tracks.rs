//! Puts each property's samples together from the chunks that its track names.

use std::rc::Rc;

use super::container::Chunks;
use super::index::{self, Index, Kind};
use super::{Faces, Property, Sample, cuts, data, face, lossless, norm, pose, regn, seam, segm, subm};

/// One frame of a vertex property, by vertex and then by channel.
pub type Frame = Vec<f32>;

#[derive(Clone)]
struct VertexSample {
    faces: Rc<Faces>,
    before_cuts: Frame,
    before_seams: Frame,
}

struct Tracks<'a> {
    index: &'a Index,
    chunks: &'a Chunks<'a>,
    /// By property and sample; `None` for a copy.
    own: Vec<Vec<Option<VertexSample>>>,
}

pub fn decode(index: &Index, chunks: &Chunks) -> Vec<Property> {
    let numbers = 0..index.properties.len();
    let own = numbers.clone().map(|property| own_samples(index, chunks, property)).collect();
    let tracks = Tracks { index, chunks, own };
    let property = |number: usize| {
        let property = &index.properties[number];
        let samples = if property.kind == Kind::Vertex { tracks.vertex(number) } else { tracks.other(number) };
        Property { name: property.name.clone(), samples }
    };
    numbers.map(property).collect()
}

fn own_samples(index: &Index, chunks: &Chunks, property: usize) -> Vec<Option<VertexSample>> {
    let (track, channels) = (&index.tracks[property], index.properties[property].channels);
    if index.properties[property].kind != Kind::Vertex {
        return Vec::new();
    }
    let is_copy = |sample: usize| track.copies.iter().any(|run| run.samples.contains(&sample));
    let mut others = (0..track.frames.len()).filter(|&sample| !is_copy(sample));
    let decoded: Vec<_> = track.segments.iter().map(|segment| segment_frames(chunks, segment, channels)).collect();
    let numbers: Vec<Vec<usize>> = track.segments.iter().map(|s| others.by_ref().take(s.own.len()).collect()).collect();
    assert!(others.next().is_none());
    let meets_next = |s: usize| {
        let (earlier, Some(later)) = (&track.segments[s], track.segments.get(s + 1)) else { return false };
        let follows = numbers[s].last().unwrap() + 1 == numbers[s + 1][0];
        earlier.face == later.face && follows && earlier.margins.after && later.margins.before
    };

    let mut samples = vec![None; track.frames.len()];
    for (s, (segment, (faces, frames))) in track.segments.iter().zip(&decoded).enumerate() {
        for (t, &sample) in segment.own.clone().zip(&numbers[s]) {
            let mut values = if t == segment.own.start && s > 0 && meets_next(s - 1) {
                cuts::fade(&frames[t], decoded[s - 1].1.last().unwrap(), frames.get(t + 1), channels)
            } else if t + 1 == segment.own.end && meets_next(s) {
                cuts::fade(&frames[t], &decoded[s + 1].1[0], frames[..t].last(), channels)
            } else {
                frames[t].clone()
            };
            for (value, &(lowest, highest)) in values.iter_mut().zip(track.bounds.iter().cycle()) {
                *value = value.clamp(lowest, highest);
            }
            samples[sample] =
                Some(VertexSample { faces: faces.clone(), before_cuts: frames[t].clone(), before_seams: values });
        }
    }
    samples
}

fn segment_frames(chunks: &Chunks, segment: &index::Segment, channels: usize) -> (Rc<Faces>, Vec<Frame>) {
    let faces = chunks.chunk(segment.face, "FACE", face::read);
    let size = segm::Size { frames: segment.frames, channels };
    let submeshes = match segment.subm {
        Some(chunk) => chunks.chunk(chunk, "SUBM", |fields| subm::read(fields, &faces)),
        None => subm::single(&faces),
    };
    assert_eq!(submeshes.len(), segment.submeshes.len());
    let mut frames = vec![vec![0.0; faces.vertices * channels]; size.frames];
    for (submesh, links) in submeshes.iter().zip(&segment.submeshes) {
        for (frame, own) in frames.iter_mut().zip(submesh_frames(chunks, links, &submesh.faces, size)) {
            for (vertex, sample) in submesh.vertices.iter().zip(own.chunks(channels)) {
                frame[vertex * channels..][..channels].copy_from_slice(sample);
            }
        }
    }
    (Rc::new(faces), frames)
}

fn submesh_frames(chunks: &Chunks, links: &index::Submesh, faces: &Faces, size: segm::Size) -> Vec<Frame> {
    chunks.chunk(links.segm, "SEGM", |fields| match links.pose_and_regn {
        Some((pose, regn)) => {
            let pose = chunks.chunk(pose, "POSE", |fields| pose::read(fields, faces));
            let regions = chunks.chunk(regn, "REGN", |fields| regn::read(fields, &pose));
            segm::read(fields, &pose, &regions, size)
        }
        None => lossless::read(fields, faces.vertices, size),
    })
}

impl Tracks<'_> {
    fn latest(&self, property: usize, frame: usize) -> &VertexSample {
        let sample = self.index.tracks[property].frames.iter().rposition(|&f| f <= frame).unwrap();
        self.own[property][sample].as_ref().unwrap()
    }

    fn vertex(&self, property: usize) -> Vec<Sample> {
        let track = &self.index.tracks[property];
        let seams: Vec<_> =
            track.seams.iter().map(|&(other, chunk)| (other, self.chunks.chunk(chunk, "SEAM", seam::read))).collect();
        let sample = |(sample, &frame): (usize, &usize)| {
            let copies = track.copies.iter().find(|run| run.samples.contains(&sample));
            let source = self.latest(copies.map_or(property, |run| run.property), frame);
            let mut values = source.before_seams.clone();
            for (other, pairs) in &seams {
                seam::apply(pairs, &mut values, &self.latest(*other, frame).before_seams);
            }
            Sample { frame, bytes: data::f32_bytes(&values), faces: Some(Faces::clone(&source.faces)) }
        };
        track.frames.iter().enumerate().map(sample).collect()
    }

    fn other(&self, number: usize) -> Vec<Sample> {
        let (property, track) = (&self.index.properties[number], &self.index.tracks[number]);
        let stored = if property.kind == Kind::Normal && track.tolerance != 0.0 {
            self.stored_normals(number)
        } else {
            let read =
                |chunk| self.chunks.chunk(chunk, "DATA", |fields| data::read(fields, property.kind, property.channels));
            track.chunks.iter().flat_map(|&(_, chunk)| read(chunk)).collect()
        };
        assert_eq!(stored.len(), track.chunks.iter().map(|&(samples, _)| samples).sum::<usize>());
        let sample = |(&frame, &number): (&usize, &usize)| Sample { frame, bytes: stored[number].clone(), faces: None };
        track.frames.iter().zip(&track.stored).map(sample).collect()
    }

    fn stored_normals(&self, number: usize) -> Vec<Vec<u8>> {
        let (property, track) = (&self.index.properties[number], &self.index.tracks[number]);
        let positions = index::positions(&self.index.properties, property.object);
        let indices = (property.indices_ahead != 0).then(|| number.wrapping_add_signed(property.indices_ahead));
        let index_samples = indices.map_or(Vec::new(), |indices| self.other(indices));
        let rest = |stored: usize| {
            let frame = track.frames[track.stored.iter().position(|&named| named == stored)?];
            let counts = |&other: &usize| self.is_added(number, frame) || !self.is_added(other, frame);
            let (positions, indices) = (positions.filter(counts), indices.filter(counts));
            let positions = positions.and_then(|p| self.own[p][self.sample_in(p, frame)?].as_ref());
            let indices = indices.and_then(|p| self.sample_in(p, frame)).map(|sample| &index_samples[sample].bytes);
            Some(norm::Rest {
                scope: property.scope,
                positions: positions.map(|sample| (&*sample.faces, &sample.before_cuts)),
                indices: indices
                    .map(|bytes| bytes.as_chunks().0.iter().map(|&index| i32::from_le_bytes(index)).collect()),
            })
        };
        let mut stored = Vec::new();
        for &(samples, chunk) in &track.chunks {
            let rests: Vec<_> = (stored.len()..stored.len() + samples).map(rest).collect();
            let normals = self.chunks.chunk(chunk, "NORM", |fields| norm::read(fields, &rests));
            stored.extend(normals.iter().map(|sample| data::f32_bytes(sample)));
        }
        stored
    }

    fn is_added(&self, property: usize, frame: usize) -> bool {
        let (first, last) = self.index.tracks[property].added;
        (first && frame == 0) || (last && frame == self.index.times.len() - 1)
    }

    fn sample_in(&self, property: usize, frame: usize) -> Option<usize> {
        self.index.tracks[property]
            .frames
            .iter()
            .position(|&f| f == frame || self.index.properties[property].is_constant)
    }
}
