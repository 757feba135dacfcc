//! What a writer needs in order to give more than `f32`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::numbers::Printer;
use crate::math::rounding::widen_all;
use crate::scene::{Frame, Property};

/// How exactly a clip is to be written.
#[derive(Clone, Debug, Default)]
pub struct Precision {
    /// The finest tolerance of any positions, in world space.
    pub tolerance: f64,
    /// Whether binary positions get 64 bits, where the format has a choice.
    pub is_wide: bool,
    /// By a property's name, how far printing may move one of its elements.
    /// A property without an entry gets the fewest digits that read back as the same `f32`.
    pub allowances: BTreeMap<String, f64>,
}

impl Precision {
    pub(super) fn printer(&self, property: &Property) -> Printer {
        let of_channel = |allowance: &f64| Printer::within(allowance / (property.channels as f64).sqrt());
        self.allowances.get(&property.name).map_or(Printer::SINGLE, of_channel)
    }
}

/// For each property of a frame, what [`Source::unrounded`](crate::scene::Source::unrounded) gives. It may end early.
pub type Unrounded = [Option<Arc<[f64]>>];

/// The numbers of a float property: the unrounded ones if there are such, and else the frame's.
pub(super) fn numbers(frame: &Frame, unrounded: &Unrounded, property: usize) -> Option<Arc<[f64]>> {
    let values = frame.floats(property)?;
    Some(unrounded.get(property).cloned().flatten().unwrap_or_else(|| widen_all(values)))
}
