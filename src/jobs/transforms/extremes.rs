//! What the numbers of a changing transform come to in all its samples.

use std::array::from_fn;
use std::collections::BTreeMap;

use crate::coding::data::{MATRIX, is_half};
use crate::error::Result;
use crate::math::dot;
use crate::scene::{Action, Affine, Source, Sweep, Timing, Value};

/// How a property's samples divide into elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Each sample is one, of any length.
    Whole,
    /// A point instancer's array.
    Array { channels: usize },
}

/// Those of one property. Numbers that are not finite do not count, and their samples stay exact.
pub struct Extremes {
    layout: Layout,
    /// The places of the matrices among its numbers.
    matrices: Vec<usize>,
    /// For each number of an element, the lowest and the highest.
    pub ranges: Vec<[f64; 2]>,
    /// For each row of its first matrix, the same of its length.
    pub row_lengths: [[f64; 2]; 3],
    /// The most that any of its matrices multiplies a length by.
    pub gain: f64,
    pub are_halves: bool,
    /// If its elements are quaternions, the least magnitude of the product of one and the next.
    pub least_cosine: f64,
    /// Whether some frames lie between its keys, and whether it is absent from some.
    pub is_interpolated: bool,
    pub may_lack: bool,
    samples: usize,
    latest: Option<Value>,
}

const EMPTY: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];

fn widen([low, high]: &mut [f64; 2], number: f64) {
    if number.is_finite() {
        *low = low.min(number);
        *high = high.max(number);
    }
}

/// The most that a map multiplies a length by, from Gershgorin's discs. It is tight for a rotation with any scale.
pub fn gain_of(map: &Affine) -> f64 {
    let rows = [map.0[0], map.0[1], map.0[2]];
    rows.iter().map(|&a| rows.iter().map(|&b| dot(a, b).abs()).sum()).fold(0.0, f64::max).sqrt()
}

impl Extremes {
    /// The largest magnitude of a number.
    pub fn magnitude(&self, number: usize) -> f64 {
        self.ranges.get(number).map_or(0.0, |&[low, high]| (-low).max(high).max(0.0))
    }

    fn add(&mut self, sample: &Value) {
        self.samples += 1;
        if self.latest.as_ref().is_some_and(|latest| latest.is_same(sample)) {
            return;
        }
        let count = sample.bytes().len() / sample.kind().width();
        let length = if let Layout::Array { channels } = self.layout { channels } else { count };
        // An operation whose numbers are missing does nothing.
        self.may_lack |= self.layout == Layout::Whole && self.samples > 1 && count != self.ranges.len();
        self.may_lack |= count == 0;
        self.ranges.resize(self.ranges.len().max(length), EMPTY);
        let number = |at: usize| sample.number(at).unwrap_or_default();
        for at in 0..count {
            widen(&mut self.ranges[at % length], number(at));
            self.are_halves &= is_half(number(at));
        }
        for (order, &first) in self.matrices.iter().enumerate() {
            let map = Affine::from_matrix(from_fn::<_, MATRIX, _>(|at| number(first + at)));
            self.gain = Some(gain_of(&map)).filter(|gain| gain.is_finite()).map_or(self.gain, |it| it.max(self.gain));
            for (range, row) in self.row_lengths.iter_mut().zip(map.0).filter(|_| order == 0) {
                widen(range, dot(row, row).sqrt());
            }
        }
        if let Some(latest) = self.latest.as_ref().filter(|it| length == 4 && it.bytes().len() == sample.bytes().len())
        {
            for first in (0..count).step_by(4) {
                let cosine: f64 = (first..first + 4).map(|at| number(at) * latest.number(at).unwrap_or_default()).sum();
                self.least_cosine = self.least_cosine.min(cosine.abs());
            }
        }
        self.latest = Some(sample.clone());
    }
}

/// Reads every sample of some properties.
pub fn measure(source: &mut dyn Source, layouts: BTreeMap<usize, Layout>) -> Result<BTreeMap<usize, Extremes>> {
    let scene = source.scene();
    let start = |(property, layout): (usize, Layout)| {
        let steps = scene.objects[scene.properties[property].object].operations.iter();
        let matrices = steps.filter(|step| step.property == property && step.action == Action::Matrix);
        let keys = source.keys(property);
        let extremes = Extremes {
            layout,
            matrices: matrices.map(|step| step.first).collect(),
            ranges: Vec::new(),
            row_lengths: [EMPTY; 3],
            gain: 0.0,
            are_halves: true,
            least_cosine: 1.0,
            is_interpolated: keys.first().zip(keys.last()).is_none_or(|(first, last)| last - first >= keys.len()),
            may_lack: false,
            samples: 0,
            latest: None,
        };
        (property, extremes)
    };
    let mut all = BTreeMap::from_iter(layouts.into_iter().map(start));
    let mut sweep = Sweep::of(source, all.keys().copied());
    let frames = source.times().len();
    for index in 0..frames {
        sweep.read(source, index)?;
        for &property in &sweep.sampled {
            if let Some((extremes, sample)) = all.get_mut(&property).zip(sweep.frame.values[property].as_ref()) {
                extremes.add(sample);
            }
        }
    }
    for (&property, extremes) in &mut all {
        let is_by_frame = source.scene().properties[property].timing == Timing::Frames;
        extremes.may_lack |= extremes.samples == 0 || (is_by_frame && extremes.samples < frames);
        extremes.is_interpolated &= !is_by_frame;
        extremes.latest = None;
    }
    Ok(all)
}
