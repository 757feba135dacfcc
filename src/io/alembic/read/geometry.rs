//! An object's points and faces, as a topology.

use rayon::prelude::*;

use super::archive::{Archive, Field, Node, Sample};
use crate::error::Result;
use crate::io::alembic::header::Form;
use crate::io::alembic::pod::Pod;
use crate::io::alembic::vocabulary::GEOMETRY;
use crate::scene::{Shape, Topology};

/// Which of an object's properties make its topology.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub points: usize,
    pub sizes: Option<usize>,
    /// Curves have none: they use their points in order.
    pub corners: Option<usize>,
}

/// What decides a topology at one moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub vertices: usize,
    sizes: Option<Sample>,
    corners: Option<Sample>,
}

impl Geometry {
    pub fn of(node: &Node, shape: Shape) -> Option<Self> {
        let array = |name: &str, pod: Pod, extent: usize| {
            node.member(GEOMETRY, name).filter(|&field| node.fields[field].header.holds(Form::Array, pod, extent))
        };
        let (sizes, corners) = match shape {
            Shape::Curves => (array("nVertices", Pod::I32, 1), None),
            _ => array(".faceCounts", Pod::I32, 1).zip(array(".faceIndices", Pod::I32, 1)).unzip(),
        };
        Some(Self { points: array("P", Pod::F32, 3)?, sizes, corners })
    }

    pub fn faces(&self) -> impl Iterator<Item = usize> + use<> {
        self.sizes.into_iter().chain(self.corners)
    }

    /// Whether the points or the faces change at the times of the points.
    pub fn is_animated(&self, node: &Node) -> bool {
        let points = &node.fields[self.points];
        let changes = |field: &Field| field.is_animated() && field.keeps_pace(points);
        changes(points) || self.faces().any(|field| changes(&node.fields[field]))
    }

    /// Whether there is one set of points for each sample of a property.
    pub fn has_points_for(&self, node: &Node, field: &Field) -> bool {
        !self.is_animated(node) || (field.is_animated() && field.keeps_pace(&node.fields[self.points]))
    }

    /// Whether the topologies at the times of the points say all that the properties of the faces do.
    pub fn is_faithful(&self, archive: &Archive, node: &Node) -> Result<bool> {
        let points = &node.fields[self.points];
        for faces in self.faces().map(|field| &node.fields[field]) {
            if (faces.is_animated() && !faces.keeps_pace(points)) || archive.has_dimensions(faces)? {
                return Ok(false);
            }
        }
        let count = if self.is_animated(node) { points.header.count } else { 1 };
        let fields = || self.faces().chain([self.points]).map(|field| &node.fields[field]);
        let changes = (0..count).filter(|&at| at == 0 || fields().any(|it| it.sample(at) != it.sample(at - 1)));
        let stamps = changes.map(|index| self.stamp(archive, node, |field| field.sample(index)));
        let mut stamps = stamps.collect::<Result<Vec<_>>>()?;
        stamps.dedup();
        let fits = |&stamp: &Stamp| Ok(self.topology(archive, node, stamp)?.is_some());
        let is_fault = |fits: &Result<bool>| !matches!(fits, Ok(true));
        // Faces that change may be most of the file.
        match &stamps[..] {
            [only] => fits(only),
            all => all.par_iter().map(fits).find_first(is_fault).unwrap_or(Ok(true)),
        }
    }

    pub fn stamp(&self, archive: &Archive, node: &Node, pick: impl Fn(&Field) -> Sample) -> Result<Stamp> {
        let (points, sample) = (&node.fields[self.points], |field: usize| pick(&node.fields[field]));
        let vertices = archive.numbers(points, pick(points))? / 3;
        Ok(Stamp { vertices, sizes: self.sizes.map(sample), corners: self.corners.map(sample) })
    }

    /// The topology, unless the faces do not fit each other or the points.
    pub fn topology(&self, archive: &Archive, node: &Node, stamp: Stamp) -> Result<Option<Topology>> {
        let numbers = |field: Option<usize>, sample: Option<Sample>| {
            field.zip(sample).map(|(field, sample)| archive.indices(&node.fields[field], sample)).transpose()
        };
        let sizes = numbers(self.sizes, stamp.sizes)?.unwrap_or_default();
        let corners = numbers(self.corners, stamp.corners)?.unwrap_or_else(|| {
            let used: u64 = sizes.iter().map(|&size| u64::from(size)).sum();
            (0..used.min(stamp.vertices as u64) as u32).collect()
        });
        Ok(Topology::new(stamp.vertices, sizes, corners).ok())
    }
}
