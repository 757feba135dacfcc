//! The error of a property, as reports give it.

use std::collections::HashMap;

use serde::Serialize;

use super::precision::margins;
use super::transforms::TRANSFORMS;
use crate::metrics::Deviation;
use crate::scene::{Kind, Scene, describe};

/// The measured error of one lossy property: in world space for positions, and in degrees for normals.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct ErrorReport {
    pub object: String,
    pub property: String,
    pub is_angle: bool,
    pub tolerance: Option<f64>,
    pub worst_error: f64,
    pub worst_frame: f64,
    pub worst_vertex: usize,
    pub kg_percent: f64,
}

/// What takes a property's tolerance and error from its object's space to the world's.
pub(super) fn stretch(scene: &Scene, property: usize) -> f64 {
    let property = &scene.properties[property];
    if property.is_positions() { scene.objects[property.object].stretch } else { 1.0 }
}

/// Turns the encoder's tolerances and errors in a scene into those that a report states.
pub(super) struct Stated<'a> {
    pub scene: &'a Scene,
    margins: HashMap<usize, f64>,
}

impl<'a> Stated<'a> {
    pub fn new(scene: &'a Scene) -> Self {
        Self { scene, margins: margins(scene) }
    }

    /// The part of a property's tolerance that the encoder was not given, if its source had more digits than `f32`.
    pub fn margin(&self, property: usize) -> Option<f64> {
        self.margins.get(&property).copied()
    }

    /// The bound against the source, from the one that the encoder was given.
    pub fn tolerance(&self, property: usize, tolerance: f64) -> f64 {
        (tolerance + self.margin(property).unwrap_or(0.0)) * stretch(self.scene, property)
    }

    /// The most that a value can be off against the source, from the worst error that the encoder measured.
    pub fn error(&self, property: usize, worst: f64) -> f64 {
        self.tolerance(property, worst)
    }
}

impl ErrorReport {
    /// For a deviation that the encoder measured, against `f32` values.
    pub(super) fn of_encoder(stated: &Stated, property: usize, tolerance: Option<f64>, deviation: &Deviation) -> Self {
        let worst_error = stated.error(property, deviation.worst);
        Self { worst_error, ..Self::new(stated, property, tolerance, deviation) }
    }

    /// For a deviation from the source's own numbers.
    pub(super) fn new(stated: &Stated, property: usize, tolerance: Option<f64>, deviation: &Deviation) -> Self {
        let scene = stated.scene;
        let tolerance = tolerance.map(|tolerance| stated.tolerance(property, tolerance));
        let worst_error = deviation.worst * stretch(scene, property);
        let property = &scene.properties[property];
        Self {
            object: scene.path(property.object),
            property: property.name.clone(),
            is_angle: property.kind == Kind::Normal,
            tolerance,
            worst_error,
            worst_frame: deviation.time,
            worst_vertex: deviation.vertex,
            kg_percent: deviation.kg_percent(),
        }
    }

    /// One for each object whose transform is rounded.
    pub(super) fn of_transforms<'a>(scene: &'a Scene, deviations: &'a [Deviation]) -> impl Iterator<Item = Self> + 'a {
        let rounded = scene.objects.iter().zip(deviations).enumerate().filter(|(_, (object, _))| object.slack > 0.0);
        rounded.map(|(index, (object, deviation))| Self {
            object: scene.path(index),
            property: TRANSFORMS.into(),
            is_angle: false,
            tolerance: Some(object.slack),
            worst_error: deviation.worst,
            worst_frame: deviation.time,
            worst_vertex: 0,
            kg_percent: f64::NAN,
        })
    }

    /// Where the tolerance is passed, if it is.
    pub(super) fn breach(&self) -> Option<String> {
        let Self { worst_error: worst, worst_frame: frame, worst_vertex: vertex, .. } = self;
        let (bound, name) = (self.tolerance.filter(|bound| worst > bound)?, self.name());
        let (element, unit) = if self.is_angle { ("normal", " degrees") } else { ("vertex", "") };
        Some(format!(
            "{name}: {element} {vertex} of frame {frame} is {worst}{unit} from the source, beyond the tolerance of {bound}"
        ))
    }

    /// What a message calls the property.
    pub fn name(&self) -> String {
        describe(&self.object, &self.property)
    }
}
