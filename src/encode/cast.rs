//! What the segments of a window share: the bodies, their partition with one region for the rest, and a sample of that.

use std::sync::Arc;

use super::guess;
use super::reference::Partition;
use super::rigid::{self, Body, Pieces};
use super::sample::Sample;
use super::scope::Scope;
use crate::coding::regions::Regions;

pub struct Cast {
    pub bodies: Vec<Body>,
    pub partition: Arc<Partition>,
    pub sample: Sample,
}

impl Cast {
    pub fn without_bodies(scope: Scope) -> Self {
        let partition = scope.reference.plain_partition(Regions::whole(scope.frames.shape.vertices));
        Self { bodies: Vec::new(), sample: Sample::new(scope, &partition.layout), partition }
    }

    /// With all pieces that are rigid throughout the scope, if there are any and the pose is fine enough for them.
    pub fn with_bodies(scope: Scope, pieces: &Pieces) -> Option<Self> {
        let bodies = Some(pieces.bodies(scope.frames.values)).filter(|bodies| rigid::have_room(scope, bodies))?;
        let bodies = Some(bodies).filter(|bodies| scope.settings.estimates || guess::bodies_pay(bodies))?;
        let partition = scope.reference.plain_partition(rigid::regions(&bodies, scope.frames.shape.vertices));
        Some(Self { bodies, sample: Sample::new(scope, &partition.layout), partition })
    }
}
