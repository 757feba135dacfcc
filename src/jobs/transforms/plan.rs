//! Works out how far each number of a carrier moves its geometry in world space, which is that number's *lever*.
//!
//! The errors of a chain of operations add up. Each one's is its own change on a ball around all that enters it, times
//! the gain of the operations outside it. Both hold for all samples, so each property may have keys of its own.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::budget::{self, Draft};
use super::extremes::{self, Extremes, Layout, gain_of};
use super::{carried, moving, owner};
use crate::coding::data::{Form, MATRIX, MOTION, QUATERNION, SCALE, TRANSLATION};
use crate::encode::rounding::{Norm, Rounding, Term, power_below};
use crate::error::Result;
use crate::jobs::survey::Survey;
use crate::math::rounding::{distance, length};
use crate::scene::{Action, Affine, Filler, Frame, Kind, Operation, Place, Scene, Source};

/// Whatever the slack, no step is coarser than these, since normals and widths turn and scale too.
const COARSEST_DEGREES: f64 = 0.25;
const COARSEST_QUATERNION: f64 = 1.0 / 512.0;
const COARSEST_SCALE: f64 = 1.0 / 256.0;
/// That of a quaternion of halves, which takes it no farther from unit length than their own rounding does.
const COARSEST_HALF: f64 = 1.0 / 2048.0;
/// A vertex moves twice as far as a unit quaternion. The rest covers the second order, and lengths that are not quite 1.
const QUATERNION_LEVER: f64 = 2.05;
/// Keys that lie nearly half a turn apart stay exact, since rounding might make the other way round the shorter.
const LEAST_COSINE: f64 = 0.1;

/// All the geometry that enters an operation.
#[derive(Clone, Copy)]
struct Ball {
    centre: [f64; 3],
    radius: f64,
}

/// What one carrier moves.
#[derive(Default)]
struct Load {
    /// Each piece's positions, its map into the carrier's own space, and how far those may be off when decoded.
    pieces: Vec<(Arc<[f32]>, Affine, f64)>,
    /// The most that a length grows outside its operations.
    outer_gain: f64,
}

/// Operations in a row that take their numbers from one property and add up as one term.
struct Link<'a> {
    steps: &'a [Operation],
    /// `None` if they are constant.
    extremes: Option<&'a Extremes>,
}

/// The roundings of the properties of all objects that have slack. `tolerance` gives that of any positions.
pub fn roundings(
    source: &mut dyn Source,
    scene: &Scene,
    survey: &Survey,
    tolerance: impl Fn(usize) -> f64,
) -> Result<BTreeMap<usize, Arc<Rounding>>> {
    let places = &survey.places;
    let carried = carried(scene, places);
    if carried.is_empty() {
        return Ok(BTreeMap::new());
    }
    let mut needed = source.scene().movers();
    carried.iter().for_each(|&[_, positions, _]| needed[positions] = true);
    let mut filler = Filler::new(source.scene());
    filler.fill(source, 0, &Vec::from_iter((0..needed.len()).filter(|&property| needed[property])))?;
    let frame = &filler.frame;

    let mut loads = BTreeMap::<usize, Load>::new();
    for [place, positions, carrier] in carried {
        let object = owner(scene, &places[carrier]);
        let between = Place::lineage(places, place).take_while(|&it| !std::ptr::eq(it, &places[carrier]));
        let transform = |place: &Place| source.scene().objects[place.mover].transform(frame);
        let inner = between.fold(Affine::IDENTITY, |map, place| map.then(&transform(place)));
        let load = loads.entry(object).or_default();
        let piece = |values: &Arc<[f32]>| (Arc::clone(values), inner, gain_of(&inner) * tolerance(positions));
        load.pieces.extend(frame.floats(positions).map(piece));

        // A point instancer's own transform lies outside its arrays.
        let outside = if scene.objects[object].instancer.is_some() { Some(carrier) } else { places[carrier].parent };
        let gain = outside.and_then(|place| survey.stretches[place]).unwrap_or(1.0);
        // An object that does not inherit is not shrunk by its parent either.
        load.outer_gain = load.outer_gain.max(if places[carrier].inherits.is_some() { gain.max(1.0) } else { gain });
    }

    let layout = |object: usize, property: usize| match scene.objects[object].instancer {
        Some(_) => Layout::Array { channels: scene.properties[property].channels },
        None => Layout::Whole,
    };
    let layouts = loads.keys().flat_map(|&it| moving(scene, it).into_iter().map(move |own| (own, layout(it, own))));
    let mut layouts = BTreeMap::from_iter(layouts);
    // An instancer's constant scales and orientations differ from instance to instance, so they have extremes too.
    for (&object, instancer) in loads.keys().filter_map(|it| Some((it, scene.objects[*it].instancer.as_ref()?))) {
        layouts.extend(
            [instancer.scales, instancer.orientations].into_iter().flatten().map(|it| (it, layout(object, it))),
        );
    }
    let all_extremes = extremes::measure(source, layouts)?;

    let mut roundings = BTreeMap::new();
    for (object, load) in loads {
        let carrier = Carrier { scene, frame, slack: scene.objects[object].slack, drafts: BTreeMap::new() };
        roundings.extend(carrier.roundings(&chain(scene, object), &load, &all_extremes));
    }
    Ok(roundings)
}

/// An object's operations, outermost first. Those of a point instancer are of one element of its arrays.
fn chain(scene: &Scene, object: usize) -> Vec<Operation> {
    let Some(instancer) = &scene.objects[object].instancer else { return scene.objects[object].operations.clone() };
    let step = |property: usize, action: Action, first: u8| Operation {
        action,
        property,
        first: first.into(),
        inverse: false,
    };
    let shifts = [0, 1, 2].map(|axis| step(instancer.positions, Action::Translate(axis), axis));
    let turn = instancer.orientations.map(|property| step(property, Action::Quaternion, 0));
    let scales = instancer.scales.map(|property| [0, 1, 2].map(|axis| step(property, Action::Scale(axis), axis)));
    shifts.into_iter().chain(turn).chain(scales.into_iter().flatten()).collect()
}

/// Splits a chain into links: three operations of one kind on the three axes, or else a single one.
fn links<'a>(mut chain: &'a [Operation], all_extremes: &'a BTreeMap<usize, Extremes>) -> Vec<Link<'a>> {
    let is_triple = |three: &[Operation]| {
        let mut firsts = Vec::from_iter(three.iter().map(|step| step.first));
        firsts.sort_unstable();
        let is_of = |action: fn(u8) -> Action| (0..3).all(|axis| three.iter().any(|step| step.action == action(axis)));
        three.iter().all(|step| step.property == three[0].property)
            && firsts[2] == firsts[0] + 2
            && firsts[1] == firsts[0] + 1
            && [Action::Translate, Action::Scale, Action::Rotate].into_iter().any(is_of)
    };
    let mut links = Vec::new();
    while let Some(steps) = chain.split_off(..if chain.get(..3).is_some_and(is_triple) { 3 } else { 1 }) {
        links.push(Link { steps, extremes: all_extremes.get(&steps[0].property) });
    }
    links
}

impl Link<'_> {
    /// The places of the numbers that may be rounded.
    fn numbers(&self) -> Range<usize> {
        let first = self.steps.iter().map(|step| step.first).min().unwrap_or(0);
        match self.steps[0].action {
            Action::AxisAngle => first + 3..first + 4,
            Action::Quaternion => first..first + 4,
            Action::Matrix => first..first + MATRIX,
            _ => first..first + self.steps.len(),
        }
    }

    /// That of constant operations.
    fn map(&self, frame: &Frame) -> Affine {
        let maps = self.steps.iter().filter_map(|step| step.map(|at| frame.values[step.property].as_ref()?.number(at)));
        maps.fold(Affine::IDENTITY, |outer, step| step.then(&outer))
    }

    /// The most that it multiplies a length by.
    fn gain(&self, frame: &Frame) -> f64 {
        let Some(extremes) = self.extremes else { return gain_of(&self.map(frame)) };
        let largest = self.numbers().map(|number| extremes.magnitude(number)).fold(0.0, f64::max);
        let gain = match self.steps[0].action {
            Action::Scale(_) if self.steps.len() == 3 => largest,
            Action::Scale(_) => largest.max(1.0),
            Action::Matrix => extremes.gain,
            // A point instancer applies a quaternion as it is, and one that is rounded is of unit length to 0.5%.
            Action::Quaternion => 1.02,
            _ => 1.0,
        };
        if extremes.may_lack { gain.max(1.0) } else { gain }
    }

    /// The farthest that it takes the origin.
    fn shift(&self, extremes: &Extremes) -> f64 {
        let numbers = self.numbers();
        match self.steps[0].action {
            Action::Translate(_) => length(numbers.map(|number| extremes.magnitude(number))),
            Action::Matrix => length((numbers.end - 4..numbers.end - 1).map(|number| extremes.magnitude(number))),
            _ => 0.0,
        }
    }
}

impl Load {
    /// The ball around it all, after a map.
    fn ball(&self, map: &Affine) -> Ball {
        let points = |(values, inner, _): &(Arc<[f32]>, Affine, f64)| {
            let map = inner.then(map);
            Vec::from_iter(values.as_chunks().0.iter().map(|point| map.point(point.map(f64::from))))
        };
        let (mut low, mut high) = ([f64::INFINITY; 3], [f64::NEG_INFINITY; 3]);
        for point in self.pieces.iter().flat_map(points) {
            low = from_fn(|axis| low[axis].min(point[axis]));
            high = from_fn(|axis| high[axis].max(point[axis]));
        }
        let centre = from_fn(|axis| if low[axis] <= high[axis] { low[axis].midpoint(high[axis]) } else { 0.0 });
        let reach = |piece| points(piece).iter().map(|point| distance(point, &centre)).fold(0.0, f64::max);
        let radius = self.pieces.iter().map(|piece| reach(piece) + gain_of(map) * piece.2).fold(0.0, f64::max);
        Ball { centre, radius }
    }
}

impl Ball {
    /// The radius of the ball around a point that holds this one.
    fn reach_from(&self, point: [f64; 3]) -> f64 {
        distance(&self.centre, &point) + self.radius
    }
}

/// One carrier's roundings in the making.
struct Carrier<'a> {
    scene: &'a Scene,
    /// It has the constants.
    frame: &'a Frame,
    slack: f64,
    drafts: BTreeMap<usize, Draft>,
}

impl Carrier<'_> {
    fn roundings(
        mut self,
        chain: &[Operation],
        load: &Load,
        all_extremes: &BTreeMap<usize, Extremes>,
    ) -> Vec<(usize, Arc<Rounding>)> {
        let mut links = links(chain, all_extremes);
        let mut innermost = Affine::IDENTITY;
        while let Some(constant) = links.pop_if(|link| link.extremes.is_none()) {
            innermost = innermost.then(&constant.map(self.frame));
        }
        let outer_gains = links
            .iter()
            .scan(load.outer_gain, |gain, link| Some(std::mem::replace(gain, *gain * link.gain(self.frame))));
        let outer_gains = Vec::from_iter(outer_gains);

        let mut ball = load.ball(&innermost);
        for (link, outer_gain) in links.iter().zip(outer_gains).rev() {
            let gain = link.gain(self.frame);
            let Some(extremes) = link.extremes else {
                ball = Ball { centre: link.map(self.frame).point(ball.centre), radius: gain * ball.radius };
                continue;
            };
            let property = link.steps[0].property;
            if !self.scene.properties[property].is_constant() {
                let uses = chain.iter().filter(|step| step.property == property).count();
                self.add_terms(link, extremes, ball, outer_gain, uses == 1);
            }
            // The rounding so far has moved nothing farther than the slack.
            let radius = gain * ball.reach_from([0.0; 3]) + link.shift(extremes) + self.slack / outer_gain;
            ball = Ball { centre: [0.0; 3], radius };
        }

        self.drafts.retain(|_, draft| draft.rounding.steps.iter().any(|&step| step > 0.0));
        let (properties, mut drafts): (Vec<usize>, Vec<Draft>) = self.drafts.into_iter().unzip();
        if !budget::share(&mut drafts, self.slack) {
            return Vec::new();
        }
        properties.into_iter().zip(drafts.into_iter().map(|draft| Arc::new(draft.rounding))).collect()
    }

    /// Lets a link's numbers be rounded. `is_alone` says that no other operation reads its property.
    fn add_terms(&mut self, link: &Link, extremes: &Extremes, ball: Ball, outer_gain: f64, is_alone: bool) {
        let Operation { action, property, .. } = link.steps[0];
        let numbers = link.numbers();
        let count = extremes.ranges.len();
        let is_whole = is_alone && numbers == (0..count);
        let spans = |ranges: &[[f64; 2]]| Vec::from_iter(ranges.iter().map(|[low, high]| (high - low).max(0.0)));
        let rounding = |form: Form, count: usize| Rounding {
            form,
            steps: vec![0.0; count],
            terms: Vec::new(),
            misfit_lever: 0.0,
            room: 0.0,
            tolerance: None,
        };
        if numbers.end > count {
            return;
        }
        let reach = outer_gain * ball.reach_from([0.0; 3]);
        let plain = || Draft { rounding: rounding(Form::Plain, count), changes: spans(&extremes.ranges) };
        let term = |numbers: &Range<usize>, norm: Norm, lever: f64| Term { numbers: numbers.clone(), norm, lever };

        match action {
            Action::Translate(_) => {
                self.drafts
                    .entry(property)
                    .or_insert_with(plain)
                    .allow(term(&numbers, Norm::Euclid, outer_gain), f64::MAX);
            }
            Action::Scale(_) => {
                let coarsest = COARSEST_SCALE * numbers.clone().map(|it| extremes.magnitude(it)).fold(0.0, f64::max);
                self.drafts.entry(property).or_insert_with(plain).allow(term(&numbers, Norm::Euclid, reach), coarsest);
            }
            Action::Rotate(_) | Action::AxisAngle => {
                let norm =
                    link.steps.get(1).map_or(Norm::Euclid, |it| Norm::Euler { middle: it.first - numbers.start });
                let draft = self.drafts.entry(property).or_insert_with(plain);
                draft.allow(term(&numbers, norm, reach.to_radians()), COARSEST_DEGREES);
            }
            Action::Quaternion if is_whole && !(extremes.is_interpolated && extremes.least_cosine < LEAST_COSINE) => {
                // On the arc between two keys, their errors grow by the secant of half its angle.
                let between = if extremes.is_interpolated { (2.0 / (1.0 + extremes.least_cosine)).sqrt() } else { 1.0 };
                let lever = QUATERNION_LEVER * between * reach;
                // A writer would round a unit quaternion to halves again, where a lattice keeps them what they are.
                let (form, norm, coarsest) = match extremes.are_halves {
                    true => (Form::Plain, Norm::Halves, COARSEST_HALF),
                    false => (Form::UnitQuaternions, Norm::Euclid, COARSEST_QUATERNION),
                };
                let mut draft =
                    Draft { rounding: Rounding { misfit_lever: lever, ..rounding(form, count) }, ..plain() };
                draft.allow(term(&numbers, norm, lever), coarsest);
                self.drafts.insert(property, draft);
            }
            Action::Matrix if is_whole && self.scene.properties[property].kind == Kind::Double => {
                // Pieces that were broken in place lie far from their origin. On a coarse lattice, a pivot near
                // their middle keeps the identity exact.
                let grain = power_below(ball.radius.max(4.0 * self.slack / outer_gain) / 2.0);
                let pivot = ball.centre.map(|part| (part / grain).round() * grain + 0.0);
                let reach = outer_gain * ball.reach_from(pivot);
                let mut changes = vec![f64::INFINITY; MOTION];
                changes[SCALE].copy_from_slice(&spans(&extremes.row_lengths));
                let rounding = Rounding { misfit_lever: reach, ..rounding(Form::Matrix { pivot }, MOTION) };
                let mut draft = Draft { rounding, changes };
                draft.allow(term(&TRANSLATION, Norm::Euclid, outer_gain), grain);
                let turn_lever = QUATERNION_LEVER * extremes.gain * reach;
                draft.allow(term(&QUATERNION, Norm::Euclid, turn_lever), COARSEST_QUATERNION);
                draft.allow(term(&SCALE, Norm::Euclid, reach), COARSEST_SCALE * extremes.gain);
                draft.rounding.steps.iter_mut().for_each(|step| *step = step.max(f64::MIN_POSITIVE));
                self.drafts.insert(property, draft);
            }
            Action::Quaternion | Action::Matrix => {}
        }
    }
}

impl Draft {
    /// Adds a term whose numbers may have steps up to the `coarsest`. A plain number that never changes stays exact.
    fn allow(&mut self, term: Term, coarsest: f64) {
        for number in term.numbers.clone() {
            if self.changes[number] > 0.0 || self.rounding.form != Form::Plain {
                self.rounding.steps[number] = coarsest;
            }
        }
        self.rounding.terms.push(term);
    }
}
