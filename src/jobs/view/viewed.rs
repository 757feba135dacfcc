//! The viewed file, and the pictures of its frames.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::Request;
use super::clusters::Clusters;
use super::original::Original;
use super::picture::{Ball, Colour, Picture, Query, Worst};
use crate::Decoder;
use crate::error::{Context, Result, ensure};
use crate::io::External;
use crate::jobs::errors::Stated;
use crate::jobs::open_decoder;
use crate::jobs::transforms;
use crate::math::{cheapest, dot};
use crate::scene::{Affine, Mesh, Place, Source};

/// An error's share is cut to this, since a lossless file's tolerance is 0.
const MOST_SHARE: f64 = 1e6;
/// From so many radii away, `f32` blurs a clip's shape.
const FAR: f64 = 1e4;

/// What the page needs to know before any frame.
#[derive(Serialize)]
struct Clip {
    name: String,
    source: Option<String>,
    bytes: u64,
    times: Vec<f64>,
    fps: Option<f64>,
    up: Option<u8>,
    /// The index of each frame at which some object's next segment takes over.
    cuts: Vec<usize>,
    /// The least and the most that any object's full heat stands for, and whether those are tolerances.
    scales: [f64; 2],
    bounded: bool,
    ball: Ball,
    /// On the geometry that lies in other layers, and so is not drawn.
    notes: Vec<String>,
}

/// A place that has positions.
struct Shown {
    place: usize,
    object: usize,
    property: usize,
    /// Its tolerance in world space, or without one, its worst error.
    scale: f64,
    has_one_span: bool,
}

impl Shown {
    fn share(&self, error: f64) -> f64 {
        if error == 0.0 { 0.0 } else { (error / self.scale).min(MOST_SHARE) }
    }
}

pub struct Viewed {
    decoder: Decoder<File>,
    original: Option<Original>,
    places: Vec<Place>,
    shown: Vec<Shown>,
    clip: Clip,
    centre: [f64; 3],
    /// The meshes of the latest picture, and how often they have changed.
    meshes: Vec<Arc<Mesh>>,
    revision: u64,
    clusters: Clusters,
}

impl Viewed {
    pub fn open(input: &Path, request: &Request) -> Result<Self> {
        let decoder = open_decoder(input, None)?;
        let original =
            request.source.as_deref().map(|path| Original::open(path, &request.read, &decoder)).transpose()?;
        Self::new(input, decoder, original).at(input.display())
    }

    fn new(input: &Path, mut decoder: Decoder<File>, original: Option<Original>) -> Result<Self> {
        let summary = decoder.summary()?;
        let notes = External::of(&mut decoder)?.geometry_notes();
        let (scene, times, places) = (decoder.scene(), decoder.times(), decoder.scene().places()?);
        let stated = Stated::new(scene);
        let show = |(place, &Place { object, .. }): (usize, &Place)| {
            let property = decoder.positions(object)?;
            let lineage = Place::lineage(&places, place);
            let slack = lineage.map(|place| scene.objects[transforms::owner(scene, place)].slack).fold(0.0, f64::max);
            let own = &summary.properties[property];
            let scale = stated.tolerance(property, own.tolerance.unwrap_or(own.worst_error)) + slack;
            Some(Shown { place, object, property, scale, has_one_span: own.spans == 1 })
        };
        let shown: Vec<Shown> = places.iter().enumerate().filter_map(show).collect();
        ensure!(!shown.is_empty() && !times.is_empty(), BadArgument, "it has no vertices to show");
        let (summaries, scales) =
            (shown.iter().map(|it| &summary.properties[it.property]), shown.iter().map(|it| it.scale));
        let cuts = summaries.clone().flat_map(|summary| &summary.cuts);
        let cuts = std::collections::BTreeSet::from_iter(cuts.map(|&cut| times.partition_point(|&time| time < cut)));
        let clip = Clip {
            name: input.display().to_string(),
            source: original.as_ref().map(|original| original.name.clone()),
            bytes: summary.bytes,
            times: times.to_vec(),
            fps: scene.fps,
            up: scene.up_axis,
            cuts: cuts.into_iter().collect(),
            scales: [scales.clone().fold(f64::MAX, f64::min), scales.fold(0.0, f64::max)],
            bounded: summaries.clone().all(|summary| summary.tolerance.is_some()),
            ball: Ball::UNIT,
            notes,
        };
        let (clusters, centre, meshes) = (Clusters::default(), [0.0; 3], Vec::new());
        let mut viewed = Self { decoder, original, places, shown, clip, centre, meshes, revision: 1, clusters };
        viewed.frame_the_clip()?;
        // Pictures are `f32`, so far from 0 only one from near the centre shows the size.
        if dot(viewed.centre, viewed.centre).sqrt() > FAR * viewed.clip.ball.radius {
            viewed.frame_the_clip()?;
        }
        viewed.decoder.set_looping(true);
        viewed.decoder.prepare_ahead().map(|()| viewed)
    }

    /// Finds the centre from a few frames. The first comes last, so that its segment is then at hand.
    fn frame_the_clip(&mut self) -> Result<()> {
        let (last, mut points) = (self.clip.times.len() - 1, Vec::new());
        for index in [last, last / 2, 0] {
            points.extend(self.draw(&Query { index, ..Query::default() })?.positions);
        }
        let Ball { centre, radius } = Ball::around(&points).unwrap_or(Ball::UNIT);
        self.centre = [0, 1, 2].map(|axis| self.centre[axis] + centre[axis]);
        self.clip.ball.radius = radius;
        Ok(())
    }

    pub fn notes(&self) -> &[String] {
        &self.clip.notes
    }

    pub fn describe(&self) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec(&self.clip).map_err(std::io::Error::from)?)
    }

    pub fn picture(&mut self, query: &Query) -> Result<Vec<u8>> {
        let (index, frames) = (query.index, self.clip.times.len());
        ensure!(index < frames, BadArgument, "there is no frame at index {index} of {frames}");
        let picture = self.draw(query).at(&self.clip.name)?;
        self.revision += u64::from(!picture.meshes.iter().map(Arc::as_ptr).eq(self.meshes.iter().map(Arc::as_ptr)));
        let bytes = picture.bytes(self.revision, query.known);
        self.meshes = picture.meshes;
        bytes
    }

    fn draw(&mut self, query: &Query) -> Result<Picture> {
        let (decoder, times, mut picture) = (&mut self.decoder, &self.clip.times, Picture::default());
        let (time, reference) =
            (times[query.index], self.original.as_mut().map(|it| it.frame(query.index)).transpose()?);
        for (number, shown @ &Shown { place, object, property, .. }) in self.shown.iter().enumerate() {
            let placed = decoder.placement(&self.places, place, time)?.zip(decoder.mesh(object, time)?);
            let Some((mut map, mesh)) = placed else { continue };
            let mut points = vec![[0.0; 3]; mesh.topology.vertices()];
            decoder.fill(property, time, points.as_flattened_mut())?;
            let pose = if shown.has_one_span { times[decoder.keys(property)[0]] } else { time };
            let labels = match query.colour {
                Colour::Cluster => self.clusters.of(object, &mesh, |values| decoder.fill(property, pose, values))?,
                Colour::Region => decoder.regions(object, time)?,
                Colour::Plain | Colour::Error => Vec::new(),
            };
            // So that objects differ, even if each is one region.
            let mut values = Vec::from_iter(labels.into_iter().map(|label| (label as usize + number) as f32));
            if let Some(theirs) = reference.as_ref().map(|it| it.place(place, points.len(), map.0[3])).transpose()? {
                let theirs = (theirs.0, theirs.1.as_chunks().0);
                let errors = distances([(map, &points), theirs]);
                let worst = cheapest(errors.iter().map(|error| -error)).map(|vertex| (vertex, errors[vertex]));
                let share = worst.map_or(0.0, |(_, error)| shown.share(error));
                if let Some((vertex, error)) =
                    worst.filter(|_| picture.worst.as_ref().is_none_or(|it| share > it.share))
                {
                    picture.worst =
                        Some(Worst { object: decoder.scene().place_path(&self.places, place), vertex, error, share });
                }
                if query.colour == Colour::Error {
                    values = errors.into_iter().map(|error| shown.share(error) as f32).collect();
                }
                if query.source {
                    (map, points) = (theirs.0, theirs.1.to_vec());
                }
            }
            picture.add(mesh, map, self.centre, points, values);
        }
        Ok(picture)
    }
}

/// In world space, between two sets of points that each have their map.
fn distances([ours, theirs]: [(Affine, &[[f32; 3]]); 2]) -> Vec<f64> {
    let distance = |(a, b): (&[f32; 3], &[f32; 3])| {
        let (a, b) = (ours.0.point(a.map(f64::from)), theirs.0.point(b.map(f64::from)));
        let apart = [0, 1, 2].map(|axis| a[axis] - b[axis]);
        dot(apart, apart).sqrt()
    };
    ours.1.iter().zip(theirs.1).map(distance).collect()
}
