//! How curves run through their control points.

use super::{Form, Geometry, Part};
use crate::scene::{Frame, Topology};

/// The order of a cubic curve, which a NURBS curve has unless it says otherwise.
const CUBIC: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Linear,
    Bezier,
    BSpline,
    CatmullRom,
    /// With orders, knots and weights of its own.
    Nurbs,
    /// Hermite and power curves, which USD has dropped. Their control points are joined by lines.
    Obsolete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrap {
    Open,
    Periodic,
    /// Open, and reaching its first and last point.
    Pinned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Curves {
    pub basis: Basis,
    pub wrap: Wrap,
}

impl Curves {
    pub const POLYLINES: Self = Self { basis: Basis::Linear, wrap: Wrap::Open };

    /// The ends of all curves' segments, each of which has an element of a varying attribute.
    pub(super) fn segment_ends(self, geometry: &Geometry, topology: &Topology, frame: &Frame) -> usize {
        let sizes = topology.sizes().iter().map(|&size| size as usize);
        match (self.basis, self.wrap) {
            (Basis::Nurbs, _) => {
                let orders = orders(geometry, topology, frame);
                sizes.zip(orders).map(|(size, order)| (size + 2).saturating_sub(order)).sum()
            }
            (Basis::Bezier, Wrap::Periodic) => sizes.map(|size| size / 3).sum(),
            (Basis::Bezier, _) => sizes.map(|size| size.div_ceil(3)).sum(),
            (Basis::BSpline | Basis::CatmullRom, Wrap::Open | Wrap::Pinned) => {
                sizes.map(|size| size.saturating_sub(2)).sum()
            }
            _ => sizes.sum(),
        }
    }
}

/// The arrays of NURBS curves in one frame, which fit their topology.
pub struct Nurbs {
    pub orders: Vec<usize>,
    /// For each curve, as many as its points and its order together.
    pub knots: Vec<f64>,
    /// For each curve, the first and the last parameter at which it is defined.
    pub ranges: Vec<f64>,
    /// One for each point, or none.
    pub weights: Vec<f64>,
    /// Whether the knots are the source's, and not evenly spaced ones in place of those that it lacks.
    pub has_own_knots: bool,
}

impl Nurbs {
    pub fn of(geometry: &Geometry, topology: &Topology, frame: &Frame) -> Self {
        let orders = orders(geometry, topology, frame);
        let given = geometry.numbers(Part::Knots, frame);
        let needed = topology.corners().len() + orders.iter().sum::<usize>();
        // Maya's own convention leaves out each curve's two outermost knots, which have no effect.
        let lacks_ends = given.len() + 2 * orders.len() == needed;
        let mut rest = &given[..];
        let mut knots = Vec::with_capacity(needed);
        let mut ranges = Vec::with_capacity(2 * orders.len());
        for (&size, &order) in topology.sizes().iter().zip(&orders) {
            let size = size as usize;
            let start = knots.len();
            if given.len() == needed {
                knots.extend(rest.split_off(..size + order).unwrap_or_default());
            } else if lacks_ends && let Some(inner @ [first, .., last]) = rest.split_off(..size + order - 2) {
                knots.extend([first].into_iter().chain(inner).chain([last]));
            } else if matches!(geometry.form, Form::Curves(Curves { wrap: Wrap::Periodic, .. })) {
                knots.extend((0..size + order).map(|knot| knot as f64));
            } else {
                // Knots that are repeated at both ends make the curve reach its end points.
                let spans = (size + 1).saturating_sub(order);
                knots.extend((1..=size + order).map(|knot| knot.saturating_sub(order).min(spans) as f64));
            }
            ranges.extend([knots[start + order - 1], knots[start + size]]);
        }
        let mut weights = geometry.numbers(Part::Weights, frame);
        if weights.len() != topology.vertices() {
            weights.clear();
        }
        Self { orders, knots, ranges, weights, has_own_knots: lacks_ends || given.len() == needed }
    }
}

/// Each curve's order: at least 2, and if it has as many points, no more than those.
fn orders(geometry: &Geometry, topology: &Topology, frame: &Frame) -> Vec<usize> {
    let given = geometry.numbers(Part::Orders, frame);
    let order = |(curve, &size): (usize, &u32)| {
        let stated = given.get(curve).map_or(CUBIC, |&order| order as usize);
        stated.min(size as usize).clamp(2, u8::MAX.into())
    };
    topology.sizes().iter().enumerate().map(order).collect()
}
