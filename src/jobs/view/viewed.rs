//! The viewed file, and the pictures of its frames.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::Request;
use super::clusters::Clusters;
use super::picture::{Ball, Colour, Picture, Query};
use super::scan::{Measured, Scan};
use super::shot::{Seen, Shot};
use crate::error::{Context, Result, ensure};
use crate::io::External;
use crate::jobs::snapshot::Snapshot;
use crate::math::dot;
use crate::scene::{Mesh, Source};

/// From so many radii away, `f32` blurs a clip's shape.
const FAR: f64 = 1e4;

/// What the page needs to know before any frame.
#[derive(Serialize)]
pub struct Clip {
    /// It is new whenever a file is opened, so that a page can tell when its clip has been replaced.
    pub id: String,
    name: String,
    source: Option<String>,
    bytes: u64,
    times: Vec<f64>,
    fps: Option<f64>,
    up: Option<u8>,
    metres_per_unit: Option<f64>,
    /// The index of each frame at which some object's next segment takes over.
    cuts: Vec<usize>,
    /// The least and the most that any object's full heat stands for, and whether those are tolerances.
    scales: [f64; 2],
    bounded: bool,
    /// The point of world space that pictures are relative to.
    centre: [f64; 3],
    ball: Ball,
    /// On a source that is not the file's, and on the geometry that lies in other layers, and so is not drawn.
    pub notes: Vec<String>,
}

pub struct Viewed {
    pub clip: Clip,
    shot: Shot,
    snapshot: Snapshot,
    scan: Scan,
    /// For each shown place, whether it keeps its faces throughout.
    are_steady: Vec<bool>,
    /// The meshes of the latest picture, and how often they have changed.
    meshes: Vec<Arc<Mesh>>,
    revision: u64,
    clusters: Clusters,
}

impl Viewed {
    pub fn open(input: &Path, request: &Request) -> Result<Self> {
        let snapshot = Snapshot::of_file(input);
        let mut viewed = Self::new(input, Shot::open(input, request)?, snapshot).at(input.display())?;
        if request.source.is_some() {
            let (input, request) = (input.to_owned(), request.clone());
            viewed.scan = Scan::start(move || Shot::open(&input, &request))?;
        }
        Ok(viewed)
    }

    fn new(input: &Path, mut shot: Shot, snapshot: Snapshot) -> Result<Self> {
        let Shot { decoder, original, shown, .. } = &mut shot;
        let summary = decoder.summary()?;
        let doubt = original.as_ref().map(|original| original.doubt(decoder)).transpose()?.flatten();
        let notes = doubt.into_iter().chain(External::of(decoder)?.geometry_notes()).collect();
        let (scene, times) = (decoder.scene(), decoder.times());
        ensure!(!shown.is_empty() && !times.is_empty(), BadArgument, "it has no vertices to show");
        let summaries = shown.iter().map(|it| &summary.properties[scene.original(it.property)]);
        let scales = shown.iter().map(|it| it.scale);
        let cuts = summaries.clone().flat_map(|summary| &summary.cuts);
        let cuts = BTreeSet::from_iter(cuts.map(|&cut| times.partition_point(|&time| time < cut)));
        let clip = Clip {
            id: format!("{:x}", RandomState::new().hash_one(input)),
            name: input.display().to_string(),
            source: original.as_ref().map(|original| original.name.clone()),
            bytes: summary.bytes,
            times: times.to_vec(),
            fps: scene.fps,
            up: scene.up_axis,
            metres_per_unit: scene.metres_per_unit,
            cuts: cuts.into_iter().collect(),
            scales: [scales.clone().fold(f64::MAX, f64::min), scales.fold(0.0, f64::max)],
            bounded: summaries.clone().all(|summary| summary.tolerance.is_some()),
            centre: [0.0; 3],
            ball: Ball::UNIT,
            notes,
        };
        let mut viewed = Self {
            clip,
            are_steady: shown.iter().map(|it| summary.properties[it.property].spans == 1).collect(),
            shot,
            snapshot,
            scan: Scan::default(),
            meshes: Vec::new(),
            revision: 1,
            clusters: Clusters::default(),
        };
        viewed.frame_the_clip()?;
        // Pictures are `f32`, so far from 0 only one from near the centre shows the size.
        if dot(viewed.clip.centre, viewed.clip.centre).sqrt() > FAR * viewed.clip.ball.radius {
            viewed.frame_the_clip()?;
        }
        viewed.shot.decoder.set_looping(true);
        viewed.shot.decoder.prepare_ahead().map(|()| viewed)
    }

    /// Finds the centre from a few frames. The first comes last, so that its segment is then at hand.
    fn frame_the_clip(&mut self) -> Result<()> {
        let last = self.clip.times.len() - 1;
        let mut points = Vec::new();
        for index in [last, last / 2, 0] {
            points.extend(self.draw(&Query { index, ..Query::default() })?.positions);
        }
        let Ball { centre, radius } = Ball::around(&points).unwrap_or(Ball::UNIT);
        self.clip.centre = [0, 1, 2].map(|axis| self.clip.centre[axis] + centre[axis]);
        self.clip.ball.radius = radius;
        Ok(())
    }

    /// Whether the file and its source are still those that were opened.
    pub fn is_current(&self) -> bool {
        let source = self.shot.original.as_ref().map(|original| &original.snapshot);
        source.into_iter().chain([&self.snapshot]).all(|snapshot| snapshot.check().is_ok())
    }

    pub fn measured_since(&self, index: usize) -> Measured {
        self.scan.since(index)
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
        let Clip { times, centre, .. } = &self.clip;
        let time = times[query.index];
        let mut picture = Picture::default();
        picture.misses =
            self.shot.visit(query.index, |decoder, Seen { number, shown, mesh, ours, theirs, errors }| {
                // So that objects differ, even if each is one region.
                let tinted =
                    |labels: Vec<u32>| labels.into_iter().map(|label| (label as usize + number) as f32).collect();
                let values = match query.colour {
                    Colour::Plain => Vec::new(),
                    Colour::Cluster => {
                        let pose = if self.are_steady[number] { times[decoder.keys(shown.property)[0]] } else { time };
                        tinted(self.clusters.of(shown.object, &mesh, |out| decoder.fill(shown.property, pose, out))?)
                    }
                    Colour::Region => tinted(decoder.regions(shown.object, time)?),
                    Colour::Error => errors.into_iter().map(|error| shown.share(error) as f32).collect(),
                };
                let drawn = theirs.filter(|_| query.source).unwrap_or(ours);
                picture.add(mesh, drawn.map, *centre, drawn.points, values);
                Ok(())
            })?;
        Ok(picture)
    }
}
