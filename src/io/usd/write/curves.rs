//! Lists curves' points as USD needs them: curve by curve, and none besides.
//!
//! USD's NURBS curves cannot be periodic. One closes by repeating its first points, one fewer than its order.

use std::borrow::Cow;
use std::sync::Arc;

use crate::error::Result;
use crate::io::exchange::{Attribute, Basis, Curves, Form, Geometry, Interpolation, Nurbs, Part, Wrap};
use crate::scene::{Frame, Topology, Value, Vertices};

/// Rearranges the points of curves in a frame, with an attribute that they carry, unless they are in order already.
pub fn arrange<'a>(geometry: &Geometry, attribute: Option<Attribute>, frame: &'a Frame) -> Result<Cow<'a, Frame>> {
    let (Form::Curves(curves), Some(positions)) = (geometry.form, frame.floats(geometry.positions)) else {
        return Ok(Cow::Borrowed(frame));
    };
    let topology = geometry.topology(frame);
    let is_periodic_nurbs = curves == Curves { basis: Basis::Nurbs, wrap: Wrap::Periodic };
    // A source that has knots for its points has repeated them itself.
    let open = is_periodic_nurbs.then(|| Nurbs::of(geometry, &topology, frame)).filter(|it| !it.has_own_knots);
    if open.is_none() && topology.corners().iter().copied().eq(0..topology.vertices() as u32) {
        return Ok(Cow::Borrowed(frame));
    }

    let point = |vertex: &u32| &positions[3 * *vertex as usize..][..3];
    let mut sizes = Vec::new();
    let mut picks: Vec<u32> = Vec::new();
    for (number, curve) in topology.faces().enumerate() {
        let overlap = open.as_ref().map_or(0, |nurbs| curve.len().min(nurbs.orders[number] - 1));
        let first = &curve[..overlap];
        let last = &curve[curve.len() - overlap..];
        let is_closed = curve.len() > overlap && first.iter().map(point).eq(last.iter().map(point));
        let added = if is_closed { &[] } else { first };
        picks.extend(curve.iter().chain(added));
        sizes.push((curve.len() + added.len()) as u32);
    }
    let values = pick(positions, topology.vertices(), &picks);
    let listed = Arc::new(Topology::new(picks.len(), sizes, (0..picks.len() as u32).collect())?);
    let mut frame = frame.clone();
    frame.values[geometry.positions] = Some(Value::Vertices(Vertices { topology: listed, values }));

    let is_per_point = |it: &&Attribute| it.interpolation == Interpolation::Vertex;
    let carried = attribute.iter().filter(is_per_point).map(|it| it.indices.unwrap_or(it.property));
    for property in carried.chain(geometry.parts.get(&Part::Weights).copied()) {
        let vertices = topology.vertices();
        frame.values[property] = frame.values[property].take().map(|value| match value {
            Value::Vertices(Vertices { values, .. }) | Value::Floats(values) => {
                Value::Floats(pick(&values, vertices, &picks))
            }
            Value::Doubles(values) => Value::Doubles(pick(&values, vertices, &picks)),
            Value::Integers(values) => Value::Integers(pick(&values, vertices, &picks)),
            Value::Longs(values) => Value::Longs(pick(&values, vertices, &picks)),
            Value::Text(_) => value,
        });
    }
    Ok(Cow::Owned(frame))
}

/// The numbers of the picked vertices, if each of the `vertices` has as many.
fn pick<T: Copy>(values: &Arc<[T]>, vertices: usize, picks: &[u32]) -> Arc<[T]> {
    if vertices == 0 || !values.len().is_multiple_of(vertices) {
        return Arc::clone(values);
    }
    let width = values.len() / vertices;
    picks.iter().flat_map(|&vertex| &values[vertex as usize * width..][..width]).copied().collect()
}
