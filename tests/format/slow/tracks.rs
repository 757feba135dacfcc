//! Puts each property's samples together from the chunks that its track names.

use std::rc::Rc;

use super::container::Chunks;
use super::features::Feature;
use super::index::{self, Index, Kind, Slice};
use super::rest::Rest;
use super::segments::{self, VertexSample};
use super::{Faces, Property, Sample, data, differences, face, norm, seam};

/// One frame of a vertex property, by vertex and then by channel.
pub type Frame = Vec<f32>;

struct Tracks<'a> {
    index: &'a Index,
    chunks: &'a Chunks<'a>,
    /// By track and take; `None` for a copy.
    own: Vec<Vec<Option<VertexSample>>>,
}

pub fn decode(index: &Index, chunks: &Chunks) -> Vec<Property> {
    let own_takes = |number: usize| match index.properties.get(number) {
        Some(property) if property.kind != Kind::Vertex => Vec::new(),
        _ => segments::own_takes(chunks, &index.tracks[number]),
    };
    let tracks = Tracks { index, chunks, own: (0..index.tracks.len()).map(own_takes).collect() };
    let property = |number: usize| {
        let property = &index.properties[number];
        let samples = if property.kind == Kind::Vertex { tracks.vertex(number) } else { tracks.other(number) };
        Property { name: property.name.clone(), samples }
    };
    (0..index.properties.len()).map(property).collect()
}

impl Tracks<'_> {
    fn vertex(&self, property: usize) -> Vec<Sample> {
        let track = &self.index.tracks[property];
        let seams: Vec<_> =
            track.seams.iter().map(|&(other, chunk)| (other, self.chunks.chunk(chunk, "SEAM", seam::read))).collect();
        let sample = |(sample, &frame): (usize, &usize)| {
            Feature::VertexEcho.note_if(track.is_echo(sample));
            let source = self.vertex_sample(property, sample);
            let mut values = source.before_seams;
            for (other, pairs) in &seams {
                Feature::EchoWithSeams.note_if(track.is_echo(sample));
                Feature::OwnSeam.note_if(*other == property);
                let original = track.original(sample);
                let [latest, then] = [frame, track.frames[original]].map(|it| self.index.tracks[*other].latest(it));
                let counts_as = if self.take(*other, latest) == self.take(*other, then) { original } else { sample };
                let has_torn = |pair: &seam::Pair| pair.samples.contains(&counts_as) && !pair.samples.contains(&sample);
                Feature::EchoOfAClosedSeam.note_if(pairs.iter().any(has_torn));
                seam::apply(pairs, counts_as, &mut values, &self.vertex_sample(*other, latest).before_seams);
            }
            Sample { frame, bytes: data::f32_bytes(&values), faces: Some(Faces::clone(&source.faces)) }
        };
        track.frames.iter().enumerate().map(sample).collect()
    }

    /// The take that a sample is, or is an echo of.
    fn take(&self, track: usize, sample: usize) -> usize {
        let track = &self.index.tracks[track];
        track.takes().binary_search(&track.original(sample)).unwrap()
    }

    fn vertex_sample(&self, number: usize, sample: usize) -> VertexSample {
        let track = &self.index.tracks[number];
        let take = self.take(number, sample);
        let Some(run) = track.copies_with(take) else { return self.own[number][take].clone().unwrap() };

        // An echo shows what its take copied, and not what the other track has in the echo's frame.
        let other = &self.index.tracks[run.track];
        let latest = other.latest(track.frames[track.original(sample)]);
        let copied = self.own[run.track][self.take(run.track, latest)].as_ref().unwrap();
        assert!(other.is_positions || !track.is_positions);
        Feature::Pool.note_if(run.track >= self.index.properties.len());
        Feature::CopyOfPositions.note_if(track.is_positions && run.slice.is_none());
        Feature::CopyOfAnEcho.note_if(other.is_echo(latest));
        Feature::EchoOfACopy.note_if(track.is_echo(sample));
        if let Some(chunk) = run.diff {
            let positions = |offset: i32| {
                let take = self.take(run.track, latest).checked_add_signed(offset as isize).unwrap();
                self.own[run.track][take].as_ref().unwrap().before_cuts.clone()
            };
            let values = self.chunks.chunk(chunk, "DIFF", |fields| differences::read(fields, positions));
            let bounded = values.iter().zip(track.bounds.iter().cycle()).map(|(it, &(low, high))| it.clamp(low, high));
            return VertexSample { faces: copied.faces.clone(), before_seams: bounded.collect(), before_cuts: values };
        }
        match &run.slice {
            Some(slice) => self.slice(copied, slice, track.channels),
            None => copied.clone(),
        }
    }

    fn slice(&self, whole: &VertexSample, slice: &Slice, channels: usize) -> VertexSample {
        Feature::Slice.note_if(slice.first_vertex > 0);
        let faces = Rc::new(self.chunks.chunk(slice.face, "FACE", face::read));
        let part = |frame: &Frame| frame[slice.first_vertex * channels..][..faces.vertices * channels].to_vec();
        VertexSample { before_cuts: part(&whole.before_cuts), before_seams: part(&whole.before_seams), faces }
    }

    fn other(&self, number: usize) -> Vec<Sample> {
        let (property, track) = (&self.index.properties[number], &self.index.tracks[number]);
        let stored = if property.kind == Kind::Normal && track.tolerance != 0.0 {
            self.stored_normals(number)
        } else {
            self.stored_data(number)
        };
        assert_eq!(stored.len(), track.chunks.iter().map(|&(samples, _)| samples).sum::<usize>());
        assert_eq!(track.stored.len(), track.frames.len());
        let sample = |(sample, &frame): (usize, &usize)| {
            Feature::NormalEcho.note_if(track.is_echo(sample));
            Sample { frame, bytes: stored[track.stored[track.original(sample)]].clone(), faces: None }
        };
        track.frames.iter().enumerate().map(sample).collect()
    }

    fn stored_data(&self, number: usize) -> Vec<Vec<u8>> {
        let property = &self.index.properties[number];
        let indices = if property.kind == Kind::F32 { self.index_samples(number) } else { Vec::new() };
        let has_surface = property.is_constant && matches!(property.kind, Kind::F32 | Kind::I32);
        let rest = has_surface.then(|| self.rest(number, 0, &indices));
        let read = |&(_, chunk): &(usize, usize)| {
            self.chunks
                .chunk(chunk, "DATA", |fields| data::read(fields, property.kind, property.channels, rest.as_ref()))
        };
        self.index.tracks[number].chunks.iter().flat_map(read).collect()
    }

    fn stored_normals(&self, number: usize) -> Vec<Vec<u8>> {
        let track = &self.index.tracks[number];
        let indices = self.index_samples(number);
        let rest = |stored: usize| {
            let sample = track.takes().into_iter().find(|&sample| track.stored[sample] == stored)?;
            Some(self.rest(number, track.frames[sample], &indices))
        };
        let mut stored = Vec::new();
        for &(samples, chunk) in &track.chunks {
            let rests: Vec<_> = (stored.len()..stored.len() + samples).map(rest).collect();
            let normals = self.chunks.chunk(chunk, "NORM", |fields| norm::read(fields, &rests));
            stored.extend(normals.iter().map(|sample| data::f32_bytes(sample)));
        }
        stored
    }

    /// The property that holds another's `i32` indices.
    fn indices(&self, number: usize) -> Option<usize> {
        let ahead = self.index.properties[number].indices_ahead;
        let indices = number.wrapping_add_signed(ahead);
        (ahead != 0 && self.index.properties[indices].kind == Kind::I32).then_some(indices)
    }

    fn index_samples(&self, number: usize) -> Vec<Sample> {
        self.indices(number).map_or(Vec::new(), |indices| self.other(indices))
    }

    fn rest(&self, number: usize, frame: usize, index_samples: &[Sample]) -> Rest {
        let property = &self.index.properties[number];
        let sample_of = |other: usize| {
            let counts = self.is_added(number, frame) || !self.is_added(other, frame);
            if counts { self.sample_in(other, frame) } else { None }
        };
        let positions = index::positions(&self.index.properties, property.object).and_then(|positions| {
            let sample = sample_of(positions)?;
            if property.kind == Kind::Normal {
                Feature::NormalsOnAnEcho.note_if(self.index.tracks[positions].is_echo(sample));
                Feature::NormalsOnACopy.note_if(self.own[positions][self.take(positions, sample)].is_none());
            }
            Some(self.vertex_sample(positions, sample))
        });
        let indices = self.indices(number).and_then(sample_of).and_then(|sample| index_samples.get(sample));
        let integers = |it: &Sample| it.bytes.as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes)).collect();
        Rest { scope: property.scope, positions, indices: indices.map(integers) }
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
