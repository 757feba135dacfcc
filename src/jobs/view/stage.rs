//! The viewed file, and the pictures of its frames.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::Request;
use super::original::Original;
use super::picture::{Colour, Picture, Query, Worst};
use crate::backend::CLUSTER_EXTENT;
use crate::backend::cpu::Cpu;
use crate::encode::cluster;
use crate::error::{Context, Result, ensure};
use crate::jobs::open_decoder;
use crate::math::rotation::dot;
use crate::math::{cheapest, spread};
use crate::metrics::Bounds;
use crate::scene::{Mesh, Place, Source};
use crate::{Decoder, Summary};

/// As at default effort.
const CLUSTER_ROUNDS: usize = 100;
/// The camera frames this many vertices of each of a few frames, less a share on each side: solvers park some far out.
const FRAMED_VERTICES: usize = 4096;
const UNFRAMED_SHARE: f64 = 0.01;
/// An error's share is cut to this, since a lossless file's tolerance is 0.
const MOST_SHARE: f64 = 1e6;

/// What the page needs to know before any frame.
#[derive(Default, Serialize)]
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
    /// Of a ball about the origin of the pictures that holds most vertices.
    radius: f64,
}

/// A place that has positions.
struct Shown {
    place: usize,
    object: usize,
    property: usize,
    /// Its tolerance in world space, or without one, its worst error.
    scale: f64,
}

pub struct Stage {
    decoder: Decoder<File>,
    original: Option<Original>,
    summary: Summary,
    places: Vec<Place>,
    shown: Vec<Shown>,
    clip: Clip,
    centre: [f64; 3],
    /// The meshes of the latest picture, and how often they have changed.
    meshes: Vec<Arc<Mesh>>,
    revision: u64,
    /// For each object, the latest mesh whose clusters were found, with each vertex's.
    clusters: Vec<Option<(Arc<Mesh>, Vec<u32>)>>,
}

impl Stage {
    pub fn open(input: &Path, request: &Request) -> Result<Self> {
        let decoder = open_decoder(input)?;
        let original =
            request.source.as_deref().map(|path| Original::open(path, &request.read, &decoder)).transpose()?;
        Self::new(input, decoder, original).at(input.display())
    }

    fn new(input: &Path, mut decoder: Decoder<File>, original: Option<Original>) -> Result<Self> {
        let summary = decoder.summary()?;
        let (scene, times, places) = (decoder.scene(), decoder.times(), decoder.scene().places()?);
        let show = |(place, &Place { object, .. }): (usize, &Place)| {
            let property = decoder.positions(object)?;
            let lineage = std::iter::successors(Some(&places[place]), |place| Some(&places[place.parent?]));
            let slack = lineage.map(|place| scene.objects[place.mover].slack).fold(0.0, f64::max);
            let own = summary.properties[property].tolerance.unwrap_or(summary.properties[property].worst_error);
            Some(Shown { place, object, property, scale: own * scene.objects[object].stretch + slack })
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
            radius: 0.0,
        };
        let (clusters, centre, meshes) = (vec![None; scene.objects.len()], [0.0; 3], Vec::new());
        let mut stage = Self { decoder, original, summary, places, shown, clip, centre, meshes, revision: 1, clusters };
        stage.frame_the_clip()?;
        stage.decoder.set_looping(true);
        stage.decoder.prepare_ahead().map(|()| stage)
    }

    fn frame_the_clip(&mut self) -> Result<()> {
        let (last, mut points) = (self.clip.times.len() - 1, Vec::new());
        for index in [last, last / 2, 0] {
            points.extend(spread(&self.draw(&Query { index, ..Query::default() })?.positions, FRAMED_VERTICES));
        }
        let ends = [0, 1, 2].map(|axis| {
            points.sort_by(|a, b| a[axis].total_cmp(&b[axis]));
            let skipped = (points.len() as f64 * UNFRAMED_SHARE) as usize;
            [points.get(skipped), points.iter().nth_back(skipped)].map(|end| end.map_or(0.0, |it| f64::from(it[axis])))
        });
        let half = ends.map(|[low, high]| (high - low) / 2.0);
        self.centre = ends.map(|[low, high]| (low + high) / 2.0);
        self.clip.radius = Some(dot(half, half).sqrt()).filter(|&radius| radius > 0.0).unwrap_or(1.0);
        Ok(())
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
        let mut original = self.original.take();
        let picture = self.draw_beside(original.as_mut(), query);
        self.original = original;
        picture
    }

    fn draw_beside(&mut self, original: Option<&mut Original>, query: &Query) -> Result<Picture> {
        let (time, mut picture) = (self.clip.times[query.index], Picture::default());
        let reference = original.map(|original| original.frame(query.index)).transpose()?;
        for number in 0..self.shown.len() {
            let Shown { place, object, property, scale } = self.shown[number];
            let placed = self.decoder.placement(&self.places, place, time)?.zip(self.decoder.mesh(object, time)?);
            let Some((mut map, mesh)) = placed else { continue };
            let (mut points, own) = (vec![[0.0; 3]; mesh.vertices()], mesh.vertices() - mesh.copies().len());
            self.decoder.fill(property, time, points.as_flattened_mut())?;
            let mut values: Vec<f32> = match query.colour {
                Colour::Cluster => self.clusters(number, &mesh, time)?.iter().map(|&it| it as f32).collect(),
                Colour::Region => self.decoder.regions(object, time)?.into_iter().map(|it| it as f32).collect(),
                Colour::Plain | Colour::Error => Vec::new(),
            };
            // So that objects differ, even if each is one region.
            values.iter_mut().for_each(|label| *label += number as f32);
            if let Some((their_map, theirs)) = reference.as_ref().map(|it| it.place(place, own)).transpose()? {
                let distance = |(ours, theirs): (&[f32; 3], &[f32; 3])| {
                    let (ours, theirs) = (map.point(ours.map(f64::from)), their_map.point(theirs.map(f64::from)));
                    let apart = [0, 1, 2].map(|axis| ours[axis] - theirs[axis]);
                    dot(apart, apart).sqrt()
                };
                let errors: Vec<f64> = points.iter().zip(theirs).map(distance).collect();
                let share = |error: f64| if error == 0.0 { 0.0 } else { (error / scale).min(MOST_SHARE) };
                let worst = cheapest(errors.iter().map(|error| -error)).map(|vertex| (vertex, errors[vertex]));
                let is_worse = |&(_, error): &(_, f64)| picture.worst.as_ref().is_none_or(|it| share(error) > it.share);
                if let Some((vertex, error)) = worst.filter(is_worse) {
                    let object = self.decoder.scene().place_path(&self.places, place);
                    picture.worst = Some(Worst { object, vertex, error, share: share(error) });
                }
                if query.colour == Colour::Error {
                    values = errors.into_iter().map(|error| share(error) as f32).collect();
                }
                if query.source {
                    points[..own].copy_from_slice(theirs);
                    map = their_map;
                }
            }
            picture.add(mesh, map, self.centre, points, values);
        }
        Ok(picture)
    }

    /// A file with a bound stores no clusters, so they are found again, from the first frame as the encoder does.
    fn clusters(&mut self, number: usize, mesh: &Arc<Mesh>, time: f64) -> Result<&[u32]> {
        let Shown { object, property, .. } = self.shown[number];
        let labels = match self.clusters[object].take().filter(|(known, _)| Arc::ptr_eq(known, mesh)) {
            Some((_, labels)) => labels,
            None => {
                let is_lasting = self.summary.properties[property].spans == 1;
                let time = if is_lasting { self.clip.times[self.decoder.keys(property)[0]] } else { time };
                let mut labels = vec![0; mesh.vertices() - mesh.copies().len()];
                let mut values = vec![0.0; 3 * labels.len()];
                self.decoder.fill(property, time, &mut values)?;
                let points = Bounds::of(&values, 3).lattice(&values, CLUSTER_EXTENT - 1, 0.0);
                for (label, members) in (0..).zip(cluster::find(&Cpu, &points, CLUSTER_ROUNDS)?) {
                    members.into_iter().for_each(|vertex| labels[vertex as usize] = label);
                }
                labels
            }
        };
        Ok(&self.clusters[object].insert((Arc::clone(mesh), labels)).1)
    }
}
