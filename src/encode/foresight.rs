//! What a look over the whole source has shown, and the frames so far cannot. All parts of a clip get the same.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::rounding::Rounding;
use crate::scene::Frame;

/// Each entry is an offer. The encoder still checks every sample, and codes one that does not suit in the usual way.
#[derive(Clone, Default)]
pub struct Foresight {
    /// By property that would else be exact.
    pub roundings: BTreeMap<usize, Arc<Rounding>>,
    /// By vertex property, another that has looked equal. That one is in no such pair as the first.
    pub twins: BTreeMap<usize, usize>,
    /// The positions of small objects that are coded together. Those of one pool have the same keys.
    pub pools: Vec<Vec<usize>>,
    /// The vertex properties of each cloud of particles, with the positions first.
    pub clouds: Vec<Vec<usize>>,
    /// By property of velocities that follow from their positions, those positions. Neither has any offer above.
    pub derived: BTreeMap<usize, usize>,
    /// The vertex properties of meshes whose faces change.
    pub remeshed: BTreeSet<usize>,
    /// Only for a whole clip: the frame before its last, with the vertex properties that end as they start.
    pub wrap: Option<Frame>,
}
