//! Which frames and properties of two animations answer to each other.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use crate::error::{Context, Result, bail, ensure};
use crate::math::rounding::{self, narrow, widen_all};
use crate::metrics::{self, Deviation, is_held_by_f32};
use crate::scene::{
    FRAME_SLACK, Kind, Property, Scene, Schedule, Source, Timing, Topology, Value, Vertices, find_frame,
};

/// What is compared with what. Each pair is an index into the source and one into the copy.
#[derive(Clone, Debug, PartialEq)]
pub struct Pairing {
    /// Frames go in order if both have as many, since formats number them differently, and else by number.
    pub frames: Vec<[usize; 2]>,
    /// Vertex properties go by their own and their object's name. A lone object's name, often its file's, is ignored.
    ///
    /// They are in the source's order.
    pub properties: Vec<[usize; 2]>,
    /// What was left out or assumed.
    pub notes: Vec<String>,
}

impl Pairing {
    /// Fails if the two have no frame or no vertex property in common.
    pub fn new(source: &dyn Source, copy: &dyn Source) -> Result<Self> {
        let mut notes = Vec::new();
        let frames = pair_frames(source.times(), copy.times(), &mut notes)?;
        Ok(Self { frames, properties: pair_properties(source.scene(), copy.scene(), &mut notes)?, notes })
    }

    /// For each pair of frames, the pairs of properties to compare there: those that change course on either side.
    pub(super) fn schedule(&self, source: &dyn Source, copy: &dyn Source) -> Schedule {
        let count = self.frames.len();
        let steps_of = |side: usize, of: &dyn Source, property: usize| {
            // A series has every frame that carries a sample, as a constant's frames do.
            if of.scene().properties[property].timing == Timing::Constant {
                return None;
            }
            let step = |&frame: &usize| self.frames.partition_point(|pair| pair[side] < frame).min(count - 1);
            Some(Vec::from_iter(of.breakpoints(property).frames()?.iter().map(step)))
        };
        let mut schedule = Schedule::new(count);
        for (number, &[ours, theirs]) in self.properties.iter().enumerate() {
            let steps = steps_of(0, source, ours).zip(steps_of(1, copy, theirs)).map(|(ours, theirs)| {
                let mut steps = [&[0], &ours[..], &theirs, &[count - 1]].concat();
                steps.sort();
                steps.dedup();
                steps
            });
            schedule.add(number, steps.as_deref());
        }
        schedule
    }

    /// Reads a pair of frames, and gives each of some pairs of properties its samples, if they have any there.
    pub(super) fn read(
        &self,
        frames: [usize; 2],
        pairs: &[usize],
        source: &mut dyn Source,
        copy: &mut dyn Source,
    ) -> Result<Vec<Option<Samples>>> {
        let ours = self.read_side(0, frames[0], pairs, source).at("the source")?;
        let theirs = self.read_side(1, frames[1], pairs, copy).at("the copy")?;
        let (scene, time) = (source.scene(), source.times()[frames[0]]);
        let samples = |(&pair, (ours, theirs)): (&usize, _)| {
            let [a, b] = self.properties[pair];
            let samples = Samples::new(time, ours, theirs, scene.properties[a].channels)
                .map_err(|error| error.kind().because(format_args!("frame {time}, {}: {error}", scene.describe(a))))?;
            let unrounded = [source.unrounded(a), copy.unrounded(b)];
            let has_f32_side = !source.rounds(a) || !copy.rounds(b);
            Ok(samples.map(|samples| match (has_f32_side, scene.properties[a].is_positions()) {
                // Text stands for a binary attribute if it reads back as the same `f32`.
                (true, false) => samples,
                (true, true) => samples.with_unrounded(unrounded).without_mere_rounding(),
                (false, _) => samples.with_unrounded(unrounded),
            }))
        };
        pairs.iter().zip(ours.into_iter().zip(theirs)).map(samples).collect()
    }

    /// What the source, which is side 0, or the copy has for each of some pairs of properties.
    pub(super) fn read_side(
        &self,
        side: usize,
        frame: usize,
        pairs: &[usize],
        of: &mut dyn Source,
    ) -> Result<Vec<Option<Vertices>>> {
        // The copy may have its properties in another order.
        let mut order =
            Vec::from_iter(pairs.iter().enumerate().map(|(slot, &pair)| (self.properties[pair][side], slot)));
        order.sort();
        let properties = Vec::from_iter(order.iter().map(|&(property, _)| property));
        let mut found = vec![None; pairs.len()];
        for (sample, (_, slot)) in of.samples(frame, &properties)?.into_iter().zip(order) {
            if let Some(Value::Vertices(vertices)) = sample {
                found[slot] = Some(vertices);
            }
        }
        Ok(found)
    }
}

/// One property in one frame of both, with as many finite values in each.
#[derive(Clone)]
pub(super) struct Samples {
    /// The source's frame number.
    pub time: f64,
    source: Vertices,
    copy: Vertices,
    /// The numbers of both, if either's values are rounded.
    unrounded: Option<[Arc<[f64]>; 2]>,
}

impl Samples {
    fn new(time: f64, source: Option<Vertices>, copy: Option<Vertices>, channels: usize) -> Result<Option<Self>> {
        let [wanted, found] =
            [&source, &copy].map(|sample| sample.as_ref().map_or(0, |sample| sample.topology.vertices()));
        ensure!(
            wanted == found,
            BadArgument,
            "the source has {wanted} vertices and the copy {found}; only the same vertices in the same order compare"
        );
        let Some((source, copy)) = source.zip(copy) else { return Ok(None) };
        source.validate(channels).at("the source")?;
        copy.validate(channels).at("the copy")?;
        Ok(Some(Self { time, source, copy, unrounded: None }))
    }

    fn with_unrounded(mut self, [source, copy]: [Option<Arc<[f64]>>; 2]) -> Self {
        if source.is_some() || copy.is_some() {
            let source = source.unwrap_or_else(|| widen_all(&self.source.values));
            let copy = copy.unwrap_or_else(|| widen_all(&self.copy.values));
            self.unrounded = Some([source, copy]);
        }
        self
    }

    /// Takes positions as equal if one side is the other as `f32`, near enough to 0 for that to hide nothing.
    fn without_mere_rounding(mut self) -> Self {
        self.unrounded.take_if(|[source, copy]| {
            let is_same = source.iter().zip(copy.iter()).all(|(&a, &b)| narrow(a) == narrow(b));
            is_same && is_held_by_f32(source) && is_held_by_f32(copy)
        });
        self
    }

    /// The error against the source's own numbers.
    pub fn deviation(&self, channels: usize) -> Deviation {
        match &self.unrounded {
            Some([source, copy]) => Deviation::of_unrounded(source, copy, channels, self.time),
            None => Deviation::of(&self.source.values, &self.copy.values, channels, self.time),
        }
    }

    /// The same for one vertex.
    pub fn distance(&self, vertex: usize, channels: usize) -> f64 {
        let own = vertex * channels..(vertex + 1) * channels;
        match &self.unrounded {
            Some([source, copy]) => rounding::distance(&source[own.clone()], &copy[own]),
            None => metrics::distance(&self.source.values[own.clone()], &self.copy.values[own]),
        }
    }

    /// The source's values, then the copy's.
    pub fn values(&self) -> [&[f32]; 2] {
        [&self.source.values, &self.copy.values]
    }

    /// The source's faces, or the copy's if the source is a bare cache.
    pub fn topology(&self) -> &Topology {
        if self.source.topology.sizes().is_empty() { &self.copy.topology } else { &self.source.topology }
    }

    /// Whether both have faces, and not the same. Alembic winds all the other way round, which is no difference.
    pub fn faces_differ(&self) -> bool {
        let [ours, theirs] = [self.topology(), &*self.copy.topology];
        let is_reversed = || {
            let mut pairs = ours.faces().zip(theirs.faces());
            ours.sizes() == theirs.sizes() && pairs.all(|(ours, theirs)| ours.iter().eq(theirs.iter().rev()))
        };
        !theirs.sizes().is_empty() && ours != theirs && !is_reversed()
    }

    /// Whether a vertex here is the same vertex there.
    pub fn continues(&self, before: &Self) -> bool {
        std::ptr::eq(self.topology(), before.topology()) || self.topology() == before.topology()
    }
}

fn pair_frames(source: &[f64], copy: &[f64], notes: &mut Vec<String>) -> Result<Vec<[usize; 2]>> {
    let [ours, theirs] = [source, copy].map(|times| match times {
        [] => "no frames".into(),
        [only] => format!("only frame {only}"),
        [first, .., last] => format!("{} frames from {first} to {last}", times.len()),
    });
    let both = format!("the source has {ours} and the copy {theirs}");
    if source.len() == copy.len() && !source.is_empty() {
        let renumbered = source.iter().zip(copy).any(|(a, b)| (a - b).abs() > FRAME_SLACK);
        notes.extend(renumbered.then(|| format!("{both}; they are compared in order, under the source's numbers")));
        return Ok((0..source.len()).map(|index| [index; 2]).collect());
    }
    let common = source.iter().enumerate().filter_map(|(index, &time)| Some([index, find_frame(copy, time)?]));
    let common: Vec<_> = common.collect();
    ensure!(!common.is_empty(), BadArgument, "{both}; they need as many frames, or frame numbers in common");
    notes.push(format!("{both}; only the {} with a number in both are compared", common.len()));
    Ok(common)
}

fn pair_properties(source: &Scene, copy: &Scene, notes: &mut Vec<String>) -> Result<Vec<[usize; 2]>> {
    let animated = |scene: &Scene| -> Vec<usize> {
        (0..scene.properties.len()).filter(|&index| scene.properties[index].kind == Kind::Vertex).collect()
    };
    let is_lone = |scene: &Scene| {
        animated(scene).windows(2).all(|pair| scene.properties[pair[0]].object == scene.properties[pair[1]].object)
    };
    let named = !(is_lone(source) && is_lone(copy));
    // Exporters put their own roots above the same objects.
    let paths = |scene: &Scene| {
        animated(scene).iter().map(|&it| scene.path(scene.properties[it].object)).collect::<HashSet<_>>()
    };
    let (our_paths, their_paths) = (paths(source), paths(copy));
    let by_path = our_paths.is_subset(&their_paths) || their_paths.is_subset(&our_paths);
    let key = |scene: &Scene, index: usize| {
        let Property { object, name, channels, .. } = &scene.properties[index];
        let own = if by_path { scene.path(*object) } else { scene.objects[*object].name.clone() };
        (named.then_some(own), name.clone(), *channels)
    };

    // Objects that share a name pair up in order.
    let (mut theirs, mut pairs) = (HashMap::<_, VecDeque<usize>>::new(), Vec::new());
    animated(copy).into_iter().for_each(|index| theirs.entry(key(copy, index)).or_default().push_back(index));
    let mut lacking = Vec::new();
    for index in animated(source) {
        match theirs.get_mut(&key(source, index)).and_then(VecDeque::pop_front) {
            Some(other) => pairs.push([index, other]),
            None => lacking.push(index),
        }
    }
    let mut surplus: Vec<usize> = theirs.into_values().flatten().collect();
    surplus.sort_unstable();
    // A change of format renames some objects, and keeps their order.
    let names =
        |scene: &Scene, all: &[usize]| Vec::from_iter(all.iter().map(|&it| key(scene, it)).map(|it| (it.1, it.2)));
    if !lacking.is_empty() && names(source, &lacking) == names(copy, &surplus) {
        let [ours, theirs] = [source.describe(lacking[0]), copy.describe(surplus[0])];
        notes.push(format!("objects whose names differ are compared in order, from the {ours} with the {theirs}"));
        pairs.extend(lacking.drain(..).zip(surplus.drain(..)).map(<[usize; 2]>::from));
        pairs.sort_unstable();
    }

    let sides = [("source", source, lacking), ("copy", copy, surplus)].into_iter();
    let left_out = sides.filter(|(.., alone)| !alone.is_empty()).map(|(side, scene, alone)| {
        let names: Vec<String> = alone.into_iter().map(|index| scene.describe(index)).collect();
        format!("only the {side} has the {}", names.join(", "))
    });
    if pairs.is_empty() {
        let reasons: String = left_out.map(|reason| format!("; {reason}")).collect();
        bail!(BadArgument, "they have no vertices in common{reasons}");
    }
    notes.extend(left_out);
    Ok(pairs)
}
