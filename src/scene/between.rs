//! What a property is between its keys.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::{Action, Frame, Source, Timing, Usage, Value, Vertices, find_frame};
use crate::error::Result;
use crate::math::{dot, mix};

/// A frame in which each `wanted` property has the value that a player would show: between keys, through an alias, or
/// none in a gap.
///
/// Floats are interpolated linearly, and quaternions along the arc. All else holds, as do arrays that change length.
pub fn filled(source: &mut dyn Source, index: usize, wanted: &[bool]) -> Result<Frame> {
    let properties = source.scene().properties.iter().enumerate().filter(|&(index, _)| wanted[index]);
    let with_faces = Vec::from_iter(properties.filter_map(|(index, it)| Some((index, it.alias.as_ref()?.faces?))));
    let mut wanted = wanted.to_vec();
    with_faces.iter().flat_map(|(_, faces)| faces.properties()).for_each(|list| wanted[list] = true);

    let mut frame = interpolated(source, index, &wanted)?;
    for (value, property) in frame.values.iter_mut().zip(&source.scene().properties) {
        value.take_if(|_| property.is_in_gap(frame.time));
    }
    for (property, faces) in with_faces {
        let [sizes, corners] = [faces.sizes, faces.corners].map(|list| frame.values[list?].clone());
        if let Some(Value::Vertices(vertices)) = &mut frame.values[property] {
            vertices.topology = faces.topology(vertices.topology.vertices(), sizes.as_ref(), corners.as_ref());
        }
    }
    Ok(frame)
}

/// The same by the samples alone, as if there were no gaps and an alias had its original's faces.
pub(crate) fn interpolated(source: &mut dyn Source, index: usize, wanted: &[bool]) -> Result<Frame> {
    let mut frame = source.part(index, wanted)?;
    // Properties that lie between the same two frames are read together.
    let mut by_frames = BTreeMap::<[usize; 2], Vec<(usize, f64)>>::new();
    for property in (0..wanted.len()).filter(|&it| wanted[it] && frame.values[it].is_none()) {
        if let Some((frames, time)) = frames_around(source, property, index) {
            by_frames.entry(frames).or_default().push((property, time));
        }
    }
    let operations = source.scene().objects.iter().flat_map(|object| &object.operations);
    let quaternions = operations.filter(|step| !by_frames.is_empty() && step.action == Action::Quaternion);
    let arcs: HashSet<usize> = quaternions.map(|step| step.property).collect();
    for ([first, last], properties) in by_frames {
        let mut only = vec![false; wanted.len()];
        properties.iter().for_each(|&(property, _)| only[source.scene().original(property)] = true);
        let before = source.part(first, &only)?;
        let after = if first == last { None } else { Some(source.part(last, &only)?) };
        for (property, time) in properties {
            let original = source.scene().original(property);
            let turns = arcs.contains(&property) || source.scene().properties[property].usage == Usage::Rotation;
            let Some(a) = &before.values[original] else { continue };
            frame.values[property] = match &after {
                None => Some(a.clone()),
                Some(after) => {
                    let share = (time - before.time) / (after.time - before.time);
                    after.values[original]
                        .as_ref()
                        .map(|b| if turns { turn(a, b, share) } else { interpolate(a, b, share) })
                }
            };
        }
    }
    Ok(frame)
}

/// The two frames whose samples give a property's value in a frame that lacks one, and the time between them.
fn frames_around(source: &dyn Source, property: usize, index: usize) -> Option<([usize; 2], f64)> {
    let times = source.times();
    let declared = &source.scene().properties[property];
    let time = declared.alias.as_ref().map_or(times[index], |alias| alias.original_time(times[index]));
    let frame = if time == times[index] { Some(index) } else { find_frame(times, time) };
    match declared.timing {
        Timing::Constant => declared.alias.is_some().then_some(([index; 2], time)),
        Timing::Frames => declared.alias.as_ref().and(frame).map(|frame| ([frame; 2], time)),
        Timing::Keys => {
            let time = frame.map_or(time, |frame| times[frame]);
            let keys = source.keys(source.scene().original(property));
            let before = keys.get(keys.partition_point(|&key| times[key] <= time).saturating_sub(1))?;
            let after = keys.get(keys.partition_point(|&key| times[key] < time)).or(keys.last())?;
            Some(([*before, *after], time))
        }
    }
}

/// The value at a share of the way from `a` to `b`; `a` itself if they cannot be mixed.
pub fn interpolate(a: &Value, b: &Value, share: f64) -> Value {
    weights(a, b, share, false).and_then(|weights| weigh(a, b, weights)).unwrap_or_else(|| a.clone())
}

/// The same for quaternions, each along its own arc.
fn turn(a: &Value, b: &Value, share: f64) -> Value {
    let quaternion = |first: usize| {
        let weights = arc(a, b, first, share).unwrap_or([1.0 - share, share]);
        (first..first + 4).map_while(move |at| Some(dot(weights, [a.number(at)?, b.number(at)?])))
    };
    let numbers = |count: usize| (0..count).step_by(4).flat_map(quaternion);
    match (a, weights(a, b, share, false)) {
        (Value::Floats(all), Some(_)) => Value::Floats(numbers(all.len()).map(|number| number as f32).collect()),
        (Value::Doubles(all), Some(_)) => Value::Doubles(numbers(all.len()).collect()),
        _ => a.clone(),
    }
}

/// The weights of both at a share of the way, if they are floats that differ in their values alone.
pub(crate) fn weights(a: &Value, b: &Value, share: f64, is_quaternion: bool) -> Option<[f64; 2]> {
    let is_float = matches!(a, Value::Vertices(_) | Value::Floats(_) | Value::Doubles(_));
    let moves = is_float && a.bytes().len() == b.bytes().len() && !a.is_same(b);
    moves.then(|| is_quaternion.then(|| arc(a, b, 0, share)).flatten().unwrap_or([1.0 - share, share]))
}

/// The weights of the two quaternions that start at `first`, at a share of the shorter arc between them.
pub(super) fn arc(a: &Value, b: &Value, first: usize, share: f64) -> Option<[f64; 2]> {
    let [a, b] = [a, b].map(|value| std::array::from_fn::<_, 4, _>(|at| value.number(first + at).unwrap_or_default()));
    let (cosine, angle) = (dot(a, b), dot(a, b).abs().min(1.0).acos());
    let weight = |share: f64| if angle < 1e-6 { share } else { (share * angle).sin() / angle.sin() };
    cosine.is_finite().then(|| [weight(1.0 - share), weight(share).copysign(cosine)])
}

fn weigh(a: &Value, b: &Value, weights: [f64; 2]) -> Option<Value> {
    match (a, b) {
        (Value::Vertices(a), Value::Vertices(b)) if a.topology == b.topology => {
            // With the bits that playback gives. What is not finite stays so, and is refused later.
            let parts = mix::parts(weights[1]);
            let one =
                |(&a, &b): (&f32, &f32)| if a.is_finite() && b.is_finite() { mix::mix(a, b, parts) } else { a + b };
            let values = a.values.iter().zip(b.values.iter()).map(one).collect();
            Some(Value::Vertices(Vertices { topology: Arc::clone(&a.topology), values }))
        }
        (Value::Floats(a), Value::Floats(b)) => Some(Value::Floats(
            a.iter().zip(b.iter()).map(|(&a, &b)| dot(weights, [a.into(), b.into()]) as f32).collect(),
        )),
        (Value::Doubles(a), Value::Doubles(b)) => {
            Some(Value::Doubles(a.iter().zip(b.iter()).map(|(&a, &b)| dot(weights, [a, b])).collect()))
        }
        _ => None,
    }
}
