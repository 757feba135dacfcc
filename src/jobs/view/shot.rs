//! The viewed file's objects in world space, frame by frame, each beside its source.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::Request;
use super::original::Original;
use crate::Decoder;
use crate::error::{Context, Result};
use crate::jobs::errors::Stated;
use crate::jobs::{open_decoder, transforms};
use crate::math::{cheapest, dot};
use crate::scene::{Affine, Mesh, Place, Source};

/// An error's share is cut to this, since a lossless file's tolerance is 0.
const MOST_SHARE: f64 = 1e6;

pub struct Shot {
    pub decoder: Decoder<File>,
    pub original: Option<Original>,
    places: Vec<Place>,
    pub shown: Vec<Shown>,
}

/// A place that has positions.
pub struct Shown {
    place: usize,
    pub object: usize,
    pub property: usize,
    /// Its tolerance in world space, or without one, its worst error.
    pub scale: f64,
}

/// Points, and their map into world space.
pub struct Posed {
    pub map: Affine,
    pub points: Vec<[f32; 3]>,
}

/// One of the shown places in one frame.
pub struct Seen<'a> {
    /// Its index among them.
    pub number: usize,
    pub shown: &'a Shown,
    pub mesh: Arc<Mesh>,
    pub ours: Posed,
    pub theirs: Option<Posed>,
    /// Each vertex's distance from the source, which is infinite where that is not a number. None without a source.
    pub errors: Vec<f64>,
}

/// The error of one vertex.
#[derive(Clone, Serialize)]
pub struct Miss {
    pub object: String,
    pub vertex: usize,
    /// The file's, in world space.
    pub position: [f64; 3],
    /// JSON has `null` for one that is infinite.
    pub error: f64,
    pub scale: f64,
    pub share: f64,
}

/// The vertices of a frame that are farthest from the source.
#[derive(Clone, Default, Serialize)]
pub struct Misses {
    /// As a share of its object's scale.
    pub worst: Option<Miss>,
    /// As a distance.
    pub largest: Option<Miss>,
}

impl Shown {
    pub fn share(&self, error: f64) -> f64 {
        if error == 0.0 { 0.0 } else { (error / self.scale).min(MOST_SHARE) }
    }
}

impl Posed {
    fn world(&self, vertex: usize) -> [f64; 3] {
        self.map.point(self.points[vertex].map(f64::from))
    }

    fn distances(&self, other: &Self) -> Vec<f64> {
        let distance = |vertex: usize| {
            let (ours, theirs) = (self.world(vertex), other.world(vertex));
            let apart = [0, 1, 2].map(|axis| ours[axis] - theirs[axis]);
            // This takes NaN for the largest.
            dot(apart, apart).sqrt().min(f64::INFINITY)
        };
        (0..self.points.len()).map(distance).collect()
    }
}

impl Shot {
    pub fn open(input: &Path, request: &Request) -> Result<Self> {
        let decoder = open_decoder(input, None)?;
        let original = request.source.as_deref().map(|path| Original::open(path, &request.read, &decoder));
        let original = original.transpose()?;
        let scene = decoder.scene();
        let places = scene.places().at(input.display())?;
        let stated = Stated::new(scene);
        let show = |(place, &Place { object, .. }): (usize, &Place)| {
            let property = decoder.positions(object)?;
            let lineage = Place::lineage(&places, place);
            let slack = lineage.map(|place| scene.objects[transforms::owner(scene, place)].slack).fold(0.0, f64::max);
            let stored = scene.original(property);
            let own = decoder.tolerance(stored).or(decoder.worst_error(stored)).unwrap_or(0.0);
            Some(Shown { place, object, property, scale: stated.tolerance(stored, own) + slack })
        };
        let shown = places.iter().enumerate().filter_map(show).collect();
        Ok(Self { decoder, original, places, shown })
    }

    /// Visits what shows in the frame at an index.
    pub fn visit(
        &mut self,
        index: usize,
        mut visit: impl FnMut(&mut Decoder<File>, Seen) -> Result<()>,
    ) -> Result<Misses> {
        let Self { decoder, original, places, shown } = self;
        let time = decoder.times()[index];
        let reference = original.as_mut().map(|original| original.frame(index)).transpose()?;
        let mut misses = Misses::default();
        for (number, shown) in shown.iter().enumerate() {
            let placed = decoder.placement(places, shown.place, time)?.zip(decoder.mesh(shown.object, time)?);
            let Some((map, mesh)) = placed else { continue };
            let mut ours = Posed { map, points: vec![[0.0; 3]; mesh.topology.vertices()] };
            decoder.fill(shown.property, time, ours.points.as_flattened_mut())?;
            let theirs = reference.as_ref().map(|it| it.place(shown.place, ours.points.len(), map.0[3])).transpose()?;
            let theirs = theirs.map(|(map, values)| Posed { map, points: values.as_chunks().0.into() });
            let errors = theirs.as_ref().map_or(Vec::new(), |theirs| ours.distances(theirs));

            if let Some(vertex) = cheapest(errors.iter().map(|error| -error)) {
                let error = errors[vertex];
                let share = shown.share(error);
                let miss = || {
                    let object = decoder.scene().place_path(places, shown.place);
                    Some(Miss { object, vertex, position: ours.world(vertex), error, scale: shown.scale, share })
                };
                if misses.worst.as_ref().is_none_or(|worst| (share, error) > (worst.share, worst.error)) {
                    misses.worst = miss();
                }
                if misses.largest.as_ref().is_none_or(|largest| error > largest.error) {
                    misses.largest = miss();
                }
            }
            visit(decoder, Seen { number, shown, mesh, ours, theirs, errors })?;
        }
        Ok(misses)
    }
}
