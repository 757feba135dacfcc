//! The steps of `xformOpOrder`.

use crate::io::usd::types::Typed;
use crate::scene::{Action, Affine, Operation};

/// The steps that count, and whether the parents' transforms are ignored.
pub fn after_reset<'a, 'b>(order: &'a [&'b str]) -> (&'a [&'b str], bool) {
    order.iter().rposition(|&step| step == "!resetXformStack!").map_or((order, false), |at| (&order[at + 1..], true))
}

/// A step's attribute, and whether it is undone.
pub fn split(step: &str) -> (&str, bool) {
    step.strip_prefix("!invert!").map_or((step, false), |attribute| (attribute, true))
}

fn verb(attribute: &str) -> &str {
    attribute.split(':').nth(1).unwrap_or_default()
}

/// Whether an attribute is one that a transform can have as a step.
pub fn is_known(attribute: &str) -> bool {
    attribute.starts_with("xformOp:") && !of(attribute, false, 0).is_empty()
}

/// The operations of one step, outermost first.
pub fn of(attribute: &str, inverse: bool, property: usize) -> Vec<Operation> {
    let verb = verb(attribute);
    let stem = verb.trim_end_matches(['X', 'Y', 'Z']);
    let axes = if stem == verb { "XYZ" } else { &verb[stem.len()..] };
    // rotateXYZ turns about x first. Whatever the order, the angles are listed as x, y and z.
    let each = |action: fn(u8) -> Action| {
        let first = |axis: u8| if axes.len() == 1 { 0 } else { usize::from(axis) };
        axes.bytes().rev().map(|letter| letter - b'X').map(|axis| (action(axis), first(axis))).collect()
    };
    let mut actions: Vec<(Action, usize)> = match stem {
        "translate" => each(Action::Translate),
        "scale" => each(Action::Scale),
        "rotate" => each(Action::Rotate),
        "orient" => vec![(Action::Quaternion, 0)],
        "transform" => vec![(Action::Matrix, 0)],
        _ => Vec::new(),
    };
    if inverse {
        actions.reverse();
    }
    actions.into_iter().map(|(action, first)| Operation { action, property, first, inverse }).collect()
}

/// The most that a step with this value multiplies a length by.
pub fn stretch(attribute: &str, inverse: bool, Typed { value, .. }: &Typed) -> f64 {
    let sizes = (0..3).filter_map(|axis| value.number(axis)).map(|x| if inverse { x.abs().recip() } else { x.abs() });
    match verb(attribute) {
        "scale" => sizes.fold(0.0, f64::max),
        "scaleX" | "scaleY" | "scaleZ" => sizes.fold(1.0, f64::max),
        "transform" => {
            let map = Affine::from_matrix(std::array::from_fn(|at| value.number(at).unwrap_or_default()));
            if inverse { map.inverse() } else { Some(map) }.map_or(1.0, |map| map.stretch())
        }
        _ => 1.0,
    }
}
