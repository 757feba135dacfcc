//! The most that a length grows on its way to world space, in any frame.
//!
//! Each operation is measured at its own keys, and the results are multiplied down the tree. Between two keys a scale or
//! a matrix stretches no more than at one of them, so the product is a bound for all frames. It is also reached, unless
//! two factors both stretch unevenly or both change. Only such places are followed frame by frame.

use std::collections::HashMap;

use super::{Action, Affine, Operation, Place, Source, Sweep, Timing, Tracker, Usage, Value};
use crate::error::Result;
use crate::math::dot;

/// A bound that is at most this much above what is reached needs no closer look.
const TIGHT: f64 = 1.001;
/// A map whose squared gains differ by no more than this factor counts as a rotation and a uniform scale.
const EVEN: f64 = 1.00001;
/// Following places frame by frame may take this many maps, and so many more for each key. Else their bounds stand.
const FREE_MAPS: usize = 1 << 18;
const MAPS_PER_KEY: usize = 8;

/// What some maps multiply lengths by.
#[derive(Clone, Copy)]
struct Gain {
    /// No length grows more under any of them.
    most: f64,
    /// Some length grows this much under one of them.
    reached: f64,
    /// About the least that any length grows. It only tells whether `most` is reached.
    least: f64,
}

impl Gain {
    const RIGID: Self = Self { most: 1.0, reached: 1.0, least: 1.0 };
    const UNKNOWN: Self = Self { most: f64::INFINITY, reached: 0.0, least: 0.0 };
    /// That of no map at all.
    const NONE: Self = Self { most: 0.0, reached: 0.0, least: f64::INFINITY };

    /// A map that is not finite shows nothing, and does not count.
    fn of(map: &Affine) -> Self {
        // Gershgorin's discs enclose the squares of the singular values.
        let rows = [map.0[0], map.0[1], map.0[2]];
        let sums = rows.map(|a| rows.iter().map(|&b| dot(a, b).abs()).sum::<f64>());
        let high = sums.into_iter().fold(0.0, f64::max);
        let low = (0..3).map(|row| 2.0 * dot(rows[row], rows[row]) - sums[row]).fold(f64::INFINITY, f64::min);
        if !sums.iter().all(|sum| sum.is_finite()) {
            return Self::NONE;
        }
        let most = if high <= EVEN * low { high.sqrt() } else { map.stretch() };
        Self { most, reached: most, least: low.max(0.0).sqrt() }
    }

    /// That of these maps and those.
    fn or(self, other: Self) -> Self {
        let least = self.least.min(other.least);
        Self { most: self.most.max(other.most), reached: self.reached.max(other.reached), least }
    }

    /// That of one of these maps followed by one of those.
    fn then(self, other: Self) -> Self {
        if self.most == 0.0 || other.most == 0.0 {
            return Self { least: 0.0, ..Self::NONE };
        }
        let reached = (self.reached * other.least).max(self.least * other.reached);
        Self { most: self.most * other.most, reached, least: self.least * other.least }
    }
}

/// The operations that can stretch: each matrix, and each run of scales that one property gives for different axes.
fn factors(operations: &[Operation]) -> impl Iterator<Item = &[Operation]> {
    let runs = operations.chunk_by(|a, b| match (a.action, b.action) {
        (Action::Scale(first), Action::Scale(second)) => a.property == b.property && first < second,
        _ => false,
    });
    runs.filter(|run| matches!(run[0].action, Action::Scale(_) | Action::Matrix))
}

fn gain_of(factor: &[Operation], sample: Option<&Value>) -> Gain {
    let maps = factor.iter().filter_map(|step| step.map(|at| sample?.number(at)));
    Gain::of(&maps.fold(Affine::IDENTITY, |outer, step| step.then(&outer)))
}

/// For each place, the most that a length grows on its way to world space in any frame; `None` if it never moves.
///
/// The places are [without instances](super::Scene::prototype_places).
pub(crate) fn stretches(source: &mut dyn Source, places: &[Place]) -> Result<Vec<Option<f64>>> {
    let frames = source.times().len();
    if frames == 0 || places.iter().all(|place| source.scene().objects[place.mover].operations.is_empty()) {
        return Ok(vec![None; places.len()]);
    }
    let mut tracker = Tracker::new(source, places.to_vec());
    tracker.move_to(source, 0, 0..places.len(), [])?;
    let own_gains = own_gains(source, &tracker)?;

    let scene = source.scene();
    let changes = |property: usize| !scene.properties[property].is_constant();
    let mut gains: Vec<Gain> = Vec::with_capacity(places.len());
    // For each place, whether its map ever changes, and whether more of it does than its translation.
    let mut motions: Vec<[bool; 2]> = Vec::with_capacity(places.len());
    for (place, map) in places.iter().zip(&tracker.maps) {
        let switches = place.inherits.is_some_and(changes);
        let parent = place.parent.filter(|_| switches || place.inherits_in(tracker.frame()));
        let [mut moves, mut turns] = parent.map_or([false; 2], |parent| motions[parent].map(|it| it || switches));
        for step in scene.objects[place.mover].operations.iter().filter(|step| changes(step.property)) {
            moves = true;
            turns |= !matches!(step.action, Action::Translate(_));
        }
        let own = own_gains[&place.mover];
        let inherited = parent.map_or(own, |parent| own.then(gains[parent]));
        gains.push(match (turns, switches) {
            (false, _) => Gain::of(map),
            (true, false) => inherited,
            (true, true) => Gain { reached: 0.0, ..own.or(inherited) },
        });
        motions.push([moves, turns]);
    }
    let is_still = |place: usize| !motions[place][0] && tracker.maps[place] == Affine::IDENTITY;
    let mut stretches = Vec::from_iter((0..places.len()).map(|it| (!is_still(it)).then_some(gains[it].most)));

    let mut loose = Vec::from_iter((0..places.len()).filter(|&it| gains[it].most > TIGHT * gains[it].reached));
    let key_count = |(property, _)| source.breakpoints(property).frames().map_or(frames, <[usize]>::len);
    let keys: usize = scene.movers().into_iter().enumerate().filter(|&(_, moves)| moves).map(key_count).sum();
    if loose.len().saturating_mul(frames) > FREE_MAPS + MAPS_PER_KEY * keys {
        loose.retain(|&place| !gains[place].most.is_finite());
    }
    let mut found = vec![0.0; loose.len()];
    for index in (0..frames).take_while(|_| !loose.is_empty()) {
        tracker.move_to(source, index, loose.iter().copied(), [])?;
        for (most, &place) in found.iter_mut().zip(&loose) {
            *most = Gain::of(&tracker.maps[place]).most.max(*most);
        }
    }
    for (most, place) in found.into_iter().zip(loose) {
        stretches[place] = stretches[place].and(Some(most));
    }
    Ok(stretches)
}

/// By object, the gain of each transform that moves a place. The `tracker` is at the first frame.
fn own_gains(source: &mut dyn Source, tracker: &Tracker) -> Result<HashMap<usize, Gain>> {
    let scene = source.scene();
    let mut gains = HashMap::new();
    // By the property that has their samples: the factors that change, each with its object and its gain so far.
    let mut changing = HashMap::<usize, Vec<(usize, Vec<Operation>, Gain)>>::new();
    for place in &tracker.places {
        gains.entry(place.mover).or_insert_with(|| {
            let operations = &scene.objects[place.mover].operations;
            let mut fixed = Gain::RIGID;
            for factor in factors(operations) {
                let property = factor[0].property;
                let declared = &scene.properties[property];
                let is_quaternion = |step: &Operation| step.property == property && step.action == Action::Quaternion;
                let is_linear = declared.usage != Usage::Rotation
                    && !operations.iter().any(is_quaternion)
                    && factor.iter().all(|step| !step.inverse);
                if declared.is_constant() {
                    fixed = fixed.then(gain_of(factor, tracker.frame().values[property].as_ref()));
                } else if !is_linear {
                    fixed = fixed.then(Gain::UNKNOWN);
                } else {
                    // In a gap the operation does nothing.
                    let start = if declared.gaps.is_empty() { Gain::NONE } else { Gain::RIGID };
                    changing.entry(scene.original(property)).or_default().push((place.mover, factor.to_vec(), start));
                }
            }
            fixed
        });
    }

    let mut properties = Vec::from_iter(changing.keys().copied());
    properties.sort_unstable();
    let mut counts = vec![0; properties.len()];
    let mut sweep = Sweep::of(source, properties.iter().copied());
    let frames = source.times().len();
    for index in (0..frames).take_while(|_| !properties.is_empty()) {
        sweep.read(source, index)?;
        for property in &sweep.sampled {
            counts[properties.partition_point(|other| other < property)] += 1;
            for (_, factor, gain) in changing.get_mut(property).into_iter().flatten() {
                *gain = gain.or(gain_of(factor, sweep.frame.values[*property].as_ref()));
            }
        }
    }
    for (property, count) in properties.iter().zip(counts) {
        // Without a value the operation does nothing.
        let may_lack = count == 0 || (source.scene().properties[*property].timing == Timing::Frames && count < frames);
        for &(object, _, gain) in &changing[property] {
            gains.entry(object).and_modify(|own| *own = own.then(if may_lack { gain.or(Gain::RIGID) } else { gain }));
        }
    }
    Ok(gains)
}
