//! The rigid partition that the segments of a window share: its bodies, and one region of all else.

use std::sync::Arc;

use super::sample;
use crate::coding::regions::Regions;
use crate::encode::analyse::bodies::{self, Body};
use crate::encode::analyse::reference::Partition;
use crate::encode::analyse::scope::Scope;

/// Without an estimate, a body is taken to pay for its motion from this many vertices.
const BODY_VERTICES: usize = 8;

pub struct Rigid {
    pub bodies: Vec<Body>,
    pub partition: Arc<Partition>,
    /// The region's [sample](sample::draw).
    pub sample: Vec<f32>,
}

impl Rigid {
    fn new(scope: Scope, bodies: Vec<Body>, regions: Regions) -> Self {
        let partition = scope.reference.plain_partition(regions);
        Self { bodies, sample: sample::draw(scope, &partition.layout), partition }
    }

    pub fn without_bodies(scope: Scope) -> Self {
        Self::new(scope, Vec::new(), Regions::whole(scope.frames.shape.vertices))
    }

    /// With all pieces that are rigid throughout the scope, if there are any and the pose is fine enough for them.
    pub fn with_bodies(scope: Scope) -> Option<Self> {
        Self::with_bodies_of(scope, 0)
    }

    /// With bodies where they are large enough to pay, and else without: as the segment `before`, if that had none.
    pub fn by_rule(scope: Scope, before: Option<&Arc<Self>>) -> Arc<Self> {
        match (Self::with_bodies_of(scope, BODY_VERTICES), before) {
            (Some(rigid), _) => Arc::new(rigid),
            (None, Some(before)) if before.bodies.is_empty() => Arc::clone(before),
            (None, _) => Arc::new(Self::without_bodies(scope)),
        }
    }

    fn with_bodies_of(scope: Scope, least_mean_vertices: usize) -> Option<Self> {
        let bodies = scope.reference.pieces.as_ref()?.bodies(scope.frames.values);
        let vertices: usize = bodies.iter().map(|body| body.vertices.len()).sum();
        if !bodies::have_room(scope, &bodies) || vertices < least_mean_vertices * bodies.len() {
            return None;
        }
        let regions = bodies::regions(&bodies, scope.frames.shape.vertices);
        Some(Self::new(scope, bodies, regions))
    }
}
