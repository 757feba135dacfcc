//! What a property is between its keys.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Action, Frame, Scene, Source, Timing, Usage, Value, Vertices, find_frame, marked};
use crate::error::Result;
use crate::math::{dot, mix};

/// A frame in which each `wanted` property has the value that a player would show: between keys, through an alias, or
/// none in a gap.
///
/// Floats are interpolated linearly, and quaternions along the arc. All else holds, as do arrays that change length.
pub fn filled(source: &mut dyn Source, index: usize, wanted: &[bool]) -> Result<Frame> {
    let mut filler = Filler::new(source.scene());
    filler.fill(source, index, &marked(wanted))?;
    Ok(filler.frame)
}

/// Does what [`filled`] does for many frames of one source, each in time that follows the properties asked for.
pub(crate) struct Filler {
    /// Each property has the value of the last call that asked for it.
    pub frame: Frame,
    /// For each property, whether it holds quaternions.
    turns: Vec<bool>,
    /// For each property, the samples that it last lay between, so that each is read once on the way through.
    ends: Vec<[Option<End>; 2]>,
}

/// What a property's original has in one frame.
#[derive(Clone)]
struct End {
    frame: usize,
    sample: Option<Value>,
}

/// A property that has no sample in a frame, and lies between those of two others.
struct Between {
    property: usize,
    frames: [usize; 2],
    time: f64,
}

impl Filler {
    pub fn new(scene: &Scene) -> Self {
        let mut turns = Vec::from_iter(scene.properties.iter().map(|property| property.usage == Usage::Rotation));
        for step in scene.objects.iter().flat_map(|object| &object.operations) {
            turns[step.property] |= step.action == Action::Quaternion;
        }
        Self { frame: Frame::empty(0.0, scene), ends: vec![[None, None]; turns.len()], turns }
    }

    /// Gives some properties, listed in ascending order, the values that show in the frame at an index.
    pub fn fill(&mut self, source: &mut dyn Source, index: usize, properties: &[usize]) -> Result<()> {
        let faces_of = |&it: &usize| Some((it, source.scene().properties[it].alias.as_ref()?.faces?));
        let with_faces = Vec::from_iter(properties.iter().filter_map(faces_of));
        let mut needed = properties.to_vec();
        needed.extend(with_faces.iter().flat_map(|(_, faces)| faces.properties()));
        needed.sort();
        needed.dedup();

        self.interpolate(source, index, &needed)?;
        let Frame { time, values } = &mut self.frame;
        for property in needed {
            values[property].take_if(|_| source.scene().properties[property].is_in_gap(*time));
        }
        for (property, faces) in with_faces {
            let [sizes, corners] = [faces.sizes, faces.corners].map(|list| values[list?].clone());
            if let Some(Value::Vertices(vertices)) = &mut values[property] {
                vertices.topology = faces.topology(vertices.topology.vertices(), sizes.as_ref(), corners.as_ref());
            }
        }
        Ok(())
    }

    /// The same by the samples alone, as if there were no gaps and an alias had its original's faces.
    pub fn interpolate(&mut self, source: &mut dyn Source, index: usize, properties: &[usize]) -> Result<()> {
        self.frame.set(properties, source.samples(index, properties)?);
        self.frame.time = source.times()[index];
        let between = |&property: &usize| {
            let (frames, time) = frames_around(source, property, index)?;
            Some(Between { property, frames, time })
        };
        let lacking = properties.iter().filter(|&&property| self.frame.values[property].is_none());
        let lacking = Vec::from_iter(lacking.filter_map(between));
        self.read_ends(source, &lacking)?;

        for Between { property, frames, time } in lacking {
            let [before, after] = self.ends[property].each_ref().map(|end| end.as_ref()?.sample.as_ref());
            let [start, end] = frames.map(|frame| source.times()[frame]);
            let share = (time - start) / (end - start);
            self.frame.values[property] = match before.zip(after) {
                Some((only, _)) if frames[0] == frames[1] => Some(only.clone()),
                Some((a, b)) if self.turns[property] => Some(turn(a, b, share)),
                Some((a, b)) => Some(interpolate(a, b, share)),
                None => None,
            };
        }
        Ok(())
    }

    /// Brings the ends of some properties up to date. Those that lie in one frame are read together.
    fn read_ends(&mut self, source: &mut dyn Source, lacking: &[Between]) -> Result<()> {
        let mut unread = BTreeMap::<usize, Vec<(usize, usize)>>::new();
        for &Between { property, frames, .. } in lacking {
            let known = &self.ends[property];
            let ends = frames.map(|frame| known.iter().flatten().find(|end| end.frame == frame).cloned());
            for side in (0..2).filter(|&side| ends[side].is_none()) {
                unread.entry(frames[side]).or_default().push((property, side));
            }
            self.ends[property] = ends;
        }
        for (frame, takers) in unread {
            let mut originals = Vec::from_iter(takers.iter().map(|&(property, _)| source.scene().original(property)));
            originals.sort();
            originals.dedup();
            let samples = source.samples(frame, &originals)?;
            for (property, side) in takers {
                let slot = originals.partition_point(|&other| other < source.scene().original(property));
                self.ends[property][side] = Some(End { frame, sample: samples[slot].clone() });
            }
        }
        Ok(())
    }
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
