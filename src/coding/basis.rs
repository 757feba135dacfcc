//! A block's mean trajectory and basis: as stored, and expanded for reconstruction.

use super::entropy::{Decoder, Encoder, Recent, Stream};
use super::predict::{BOOSTS, Predictor, Rule};
use super::samples::{LANES, Shape};
use super::tables::{quarter_octaves, token};
use crate::error::Result;
use crate::format::bytes::{Put, Reader};

/// Fraction bits of a wide component's expanded vector.
pub const WIDE_BITS: u32 = 24;
/// Fraction bits of a weak component's, which fits an `i16`.
pub const WEAK_BITS: u32 = 8;
/// Fraction bits of a rotation.
pub const ROTATION_BITS: u32 = 14;
/// A curve's level is below this.
pub const LEVELS: u8 = 124;

/// The most lessons in a block.
pub const LESSONS: usize = 8;

const HIGHEST_ORDER: usize = 3;
/// The context of a curve's first values, which have too little before them to be differenced.
const OPENING: usize = Recent::CONTEXTS;

/// A function of time: integers times a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Curve {
    /// The [`step`](Self::step), in quarter octaves.
    pub level: u8,
    pub values: Vec<i32>,
}

/// One vector of a basis. In a joint basis its curve spans all channels, and the axis is 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Component {
    pub axis: usize,
    pub rule: Rule,
    pub curve: Curve,
}

/// A block's model, as stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Basis {
    /// 256ths by which its curves' steps are larger. It follows the tolerance, so that no size depends on the unit.
    pub trim: u8,
    /// In grid units.
    pub mean: Curve,
    /// For per-axis PCA, each axis's direction, one after the other; empty for joint PCA.
    pub rotation: Vec<i32>,
    /// How many of the first components are *wide*: their coefficients may pass an `i16`.
    pub wide: usize,
    /// The weights learn from this many times [`LANES`] of the first components.
    pub lessons: usize,
    pub components: Vec<Component>,
}

/// A block's model in the one form that reconstruction needs. Each trajectory is padded to the pitch.
#[derive(Clone, Debug)]
pub struct Model {
    pub mean: Vec<i32>,
    /// Grid units per unit of coefficient, component by component.
    pub vectors: Vec<i32>,
    pub wide: usize,
    pub components: usize,
}

impl Curve {
    /// `trim` is its basis's.
    pub fn step(level: u8, trim: u8) -> i64 {
        (quarter_octaves(level) * (256 + u64::from(trim)) / 1024) as i64
    }

    fn scaled(&self, trim: u8) -> impl Iterator<Item = i32> {
        let step = Self::step(self.level, trim) as i32;
        self.values.iter().map(move |&value| value.wrapping_mul(step))
    }

    /// The order of differences in time that leaves the least, those differences, and about how many bits they take.
    pub fn differences(&self, lag: usize) -> (usize, Vec<i32>, usize) {
        let mut values = self.values.clone();
        let candidates = (0..=HIGHEST_ORDER).map(|order| {
            if order > 0 {
                (order * lag..values.len()).rev().for_each(|i| values[i] = values[i].wrapping_sub(values[i - lag]));
            }
            let half_bits: usize = values.iter().map(|&value| half_bits(value)).sum();
            (order, values.clone(), half_bits / 2)
        });
        candidates.min_by_key(|candidate| candidate.2).unwrap_or_default()
    }

    fn write(&self, lag: usize, header: &mut Vec<u8>, encoder: &mut Encoder, recent: &mut Recent) {
        let (order, differences, _) = self.differences(lag);
        header.extend([order as u8, self.level]);
        for (i, &value) in differences.iter().enumerate() {
            if i < order * lag { encoder.signed(OPENING, value) } else { recent.write(encoder, value) }
        }
    }

    fn read(
        [frames, lag]: [usize; 2],
        header: &mut Reader,
        decoder: &mut Decoder,
        recent: &mut Recent,
    ) -> Result<Self> {
        let order = header.below("a curve's order", HIGHEST_ORDER + 1)?;
        let level = header.below("a curve's level", LEVELS.into())? as u8;
        let next = |i| if i < order * lag { decoder.signed(OPENING) } else { recent.read(decoder) };
        let mut values: Vec<i32> = (0..frames * lag).map(next).collect();
        for order in (1..=order).rev() {
            (order * lag..values.len()).for_each(|i| values[i] = values[i].wrapping_add(values[i - lag]));
        }
        Ok(Self { level, values })
    }
}

/// About what a value costs among others of its size, in half bits.
fn half_bits(value: i32) -> usize {
    if value == 0 { 1 } else { 5 + token(value.unsigned_abs()) }
}

impl Basis {
    /// Values per frame in a component's curve.
    pub fn lag(&self, channels: usize) -> usize {
        if self.rotation.is_empty() { channels } else { 1 }
    }

    /// About how many bits its curves take.
    pub fn bits(&self, channels: usize) -> f64 {
        let curves = self.components.iter().map(|component| component.curve.differences(self.lag(channels)).2);
        (self.mean.differences(channels).2 + curves.sum::<usize>()) as f64
    }

    pub fn expand(&self, shape: Shape) -> Model {
        let shift = |value: i64, bits: u32| (value + (1 << bits >> 1)) >> bits;
        let weak = |entry: i64| shift(entry, WIDE_BITS - WEAK_BITS).clamp(i16::MIN.into(), i16::MAX.into()) as i32;
        let mut mean: Vec<i32> = self.mean.scaled(self.trim).collect();
        mean.resize(shape.pitch(), 0);
        let mut vectors = Vec::with_capacity(self.components.len() * shape.pitch());
        for (index, Component { axis, curve, .. }) in self.components.iter().enumerate() {
            let direction = self.rotation.chunks(shape.channels).nth(*axis).unwrap_or(&[1 << ROTATION_BITS]);
            for value in curve.scaled(self.trim) {
                let turned = direction.iter().map(|&part| shift(i64::from(value) * i64::from(part), ROTATION_BITS));
                vectors.extend(turned.map(|entry| if index < self.wide { entry as i32 } else { weak(entry) }));
            }
            vectors.resize((index + 1) * shape.pitch(), 0);
        }
        Model { mean, vectors, wide: self.wide, components: self.components.len() }
    }

    pub fn predictor(&self) -> Predictor {
        let components = self.components.len();
        let mut rules: Vec<Rule> = self.components.iter().map(|component| component.rule).collect();
        rules.resize(components.next_multiple_of(LANES), Rule::default());
        Predictor { components, wide: self.wide, learned: components.min(self.lessons * LANES), rules, rounding: 0 }
    }
}

/// Writes the bases of all of a segment's blocks.
pub fn write(bases: &[Basis], channels: usize, out: &mut Vec<u8>) {
    let (mut header, mut encoder, mut recent) = (Vec::new(), Encoder::default(), Recent::default());
    for basis in bases {
        header.number(basis.components.len());
        header.number(basis.wide);
        header.number(basis.lessons);
        header.push(basis.trim);
        header.push(u8::from(!basis.rotation.is_empty()));
        basis.rotation.iter().for_each(|&entry| header.signed(entry));
        basis.mean.write(channels, &mut header, &mut encoder, &mut recent);
        for component in &basis.components {
            header.extend([component.axis as u8, component.rule.0 as u8]);
            component.curve.write(basis.lag(channels), &mut header, &mut encoder, &mut recent);
        }
    }
    out.packed(&header);
    encoder.write(OPENING + 1, out);
}

pub fn read(reader: &mut Reader, shape: Shape, blocks: usize) -> Result<Vec<Basis>> {
    let Shape { frames, channels, .. } = shape;
    let (header, stream) = (reader.packed()?, Stream::read(reader, OPENING + 1)?);
    let (header, mut decoder, recent) = (&mut Reader(&header), stream.decoder(), &mut Recent::default());
    let mut bases = Vec::new();
    for _ in 0..blocks {
        let count = header.below("a block's component count", shape.dimensions() + 1)?;
        let wide = header.below("a block's count of wide components", count + 1)?;
        let lessons = header.below("a block's lessons", LESSONS + 1)?;
        let trim = header.take(1)?[0];
        let entries = header.below("a block's PCA form", 2)? * channels * channels;
        let rotation = (0..entries).map(|_| header.signed()).collect::<Result<_>>()?;
        let mean = Curve::read([frames, channels], header, &mut decoder, recent)?;
        let mut basis = Basis { trim, mean, rotation, wide, lessons, components: Vec::new() };
        let lag = basis.lag(channels);
        for _ in 0..count {
            let axis = header.below("a component's axis", channels / lag)?;
            let rule = Rule(header.below("a component's rule", 2 * BOOSTS)? as i32);
            basis.components.push(Component {
                axis,
                rule,
                curve: Curve::read([frames, lag], header, &mut decoder, recent)?,
            });
        }
        bases.push(basis);
    }
    header.end()?;
    decoder.finish().map(|()| bases)
}
