//! The values of one property along each life of a group, in a closed loop that keeps every one within the bound.

use std::array::from_fn;

use super::holds::HoldCoder;
use super::refinement::{FINEST, Interpolation, LEVELS, Refinements};
use crate::coding::adaptive::{Coder, Decoder, Encoder, Numbers, Odds};
use crate::coding::steps::{ESCAPE, code_bits, corrected, quantise};
use crate::error::{Result, bail, ensure};
use crate::format::bytes::{Put, Reader};
use crate::math::dot;

/// The most known points that predict one.
pub const MOST_TAPS: usize = 6;
/// The steps of a guide's path that predict a value.
pub const STEPS: usize = 4;
/// Contexts are bit lengths below this.
const SIZES: usize = 14;

/// How a property's paths are predicted and quantised.
#[derive(Clone, Copy, Debug)]
pub struct Model<const C: usize> {
    pub step: f64,
    pub taps: usize,
    /// The prediction of a path's first point.
    pub origin: [f32; C],
    pub guide: Option<Guide>,
}

/// Predicts a velocity from the steps of the positions' path.
#[derive(Clone, Copy, Debug)]
pub struct Guide {
    pub weights: [f64; STEPS],
    /// Its share of the prediction at the finest level, and at the next. Interpolation has the rest.
    pub shares: [f64; 2],
}

/// One life's values.
#[derive(Clone, Default)]
pub struct Path<const C: usize> {
    /// For each sample, whether it repeats the one before.
    pub are_held: Vec<bool>,
    /// The others.
    pub points: Vec<[f32; C]>,
}

impl<const C: usize> Path<C> {
    /// Becomes that of some samples.
    pub fn set(&mut self, samples: &[[f32; C]]) {
        self.are_held.clear();
        self.are_held.extend((0..samples.len()).map(|at| at > 0 && samples[at] == samples[at - 1]));
        self.points.clear();
        self.points.extend(samples.iter().zip(&self.are_held).filter(|(_, is_held)| !**is_held).map(|(it, _)| it));
    }

    /// For each sample, the point that it shows.
    pub fn shown(&self) -> impl Iterator<Item = usize> {
        self.are_held.iter().scan(0, |count, &is_held| {
            *count += usize::from(!is_held);
            Some(*count - 1)
        })
    }
}

/// Makes `steps` those between a path's points, with two more at each end. Those from index i on lie around point i.
pub fn steps_around(points: &[[f32; 3]], steps: &mut Vec<[f64; 3]>) {
    steps.clear();
    steps.extend([[0.0; 3]; 2]);
    steps.extend(points.windows(2).map(|pair| from_fn(|axis| f64::from(pair[1][axis]) - f64::from(pair[0][axis]))));
    steps.extend([[0.0; 3]; 2]);
    let last = steps.len() - 1;
    for [new, near, far] in [[1, 2, 3], [0, 1, 2], [last - 1, last - 2, last - 3], [last, last - 1, last - 2]] {
        steps[new] = match points.len() {
            ..=2 => steps[near],
            _ => from_fn(|axis| 2.0 * steps[near][axis] - steps[far][axis]),
        };
    }
}

impl<const C: usize> Model<C> {
    fn write(&self, out: &mut Vec<u8>) {
        out.float(self.step);
        out.number(self.taps);
        out.extend(self.origin.iter().flat_map(|part| part.to_le_bytes()));
        out.number(self.guide.is_some().into());
        self.guide.iter().flat_map(|it| it.weights.iter().chain(&it.shares)).for_each(|&number| out.float(number));
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        let step = reader.float()?;
        let taps = reader.below("the taps of a path", MOST_TAPS + 1)?;
        let origin = reader.take(C * size_of::<f32>())?.as_chunks().0;
        let guide = reader.maybe(|reader| {
            let weights = [reader.float()?, reader.float()?, reader.float()?, reader.float()?];
            Ok(Guide { weights, shares: [reader.float()?, reader.float()?] })
        })?;
        Ok(Self { step, taps, origin: from_fn(|channel| f32::from_le_bytes(origin[channel])), guide })
    }
}

/// The odds of the corrections at one level, by the size of those nearby.
#[derive(Clone, Copy, Default)]
struct LevelOdds {
    /// Which channels have one.
    patterns: [Odds; SIZES],
    /// The first one's magnitude; and any later one's, which goes by the largest before it instead.
    firsts: [Numbers; SIZES],
    laters: [Numbers; SIZES],
}

/// Codes the lives of a group one after another.
struct PathCoder<K, const C: usize> {
    coder: K,
    model: Model<C>,
    /// Only an encoder needs it.
    tolerance: f64,
    refinements: Refinements,
    holds: HoldCoder,
    odds: Vec<LevelOdds>,
    /// For each point of the latest path: the size of its correction, and what its guide predicts.
    sizes: Vec<u32>,
    guided: Vec<[f64; C]>,
    guide_steps: Vec<[f64; 3]>,
}

fn context(size: u32) -> usize {
    ((u32::BITS - size.leading_zeros()) as usize).min(SIZES - 1)
}

impl<K: Coder, const C: usize> PathCoder<K, C> {
    fn new(coder: K, model: Model<C>, tolerance: f64) -> Self {
        Self {
            coder,
            model,
            tolerance,
            refinements: Refinements::new(model.taps),
            holds: HoldCoder::default(),
            odds: vec![LevelOdds::default(); LEVELS],
            sizes: Vec::new(),
            guided: Vec::new(),
            guide_steps: Vec::new(),
        }
    }

    /// Codes a life of so many samples. An encoder is given its source as `path`, and both leave there what decodes.
    fn code(&mut self, length: usize, path: &mut Path<C>, guide: Option<&Path<3>>) -> Result<()> {
        path.are_held.resize(length, false);
        self.holds.code(&mut self.coder, &mut path.are_held, guide.map(|guide| &guide.are_held[..]))?;
        let count = path.are_held.iter().filter(|&&is_held| !is_held).count();
        path.points.resize(count, [0.0; C]);
        if let Some((Guide { weights, .. }, guide)) = self.model.guide.zip(guide) {
            self.follow(guide, weights, &path.are_held);
        }
        self.sizes.clear();
        self.sizes.resize(count, 0);

        let Self { coder, model, tolerance, refinements, odds, sizes, guided, .. } = self;
        for (number, interpolation) in refinements.of(count).iter().enumerate() {
            let &Interpolation { target, level, taps, .. } = interpolation;
            let prediction = predict(model, interpolation, &path.points, guided);
            let wanted = path.points[target];
            let corrections = if K::WRITES { quantise(wanted, prediction, model.step, *tolerance) } else { [0; C] };
            // The corrections of the ends say nothing of the curve between them, so they keep a size of 0.
            let nearby = if number < 3 { count as u32 } else { taps.iter().map(|&tap| sizes[usize::from(tap)]).sum() };
            let corrections = code_corrections(coder, &mut odds[level], context(nearby), corrections);
            path.points[target] = match corrections[0] {
                ESCAPE => wanted.map(|part| code_bits(coder, part)),
                _ => corrected(prediction, corrections, model.step),
            };
            if number >= 2 {
                sizes[target] = corrections.iter().map(|it| it.unsigned_abs().min(1 << SIZES)).sum();
            }
        }
        let is_finite = path.points.as_flattened().iter().fold(true, |all, part| all & part.is_finite());
        ensure!(is_finite, Corrupt, "a particle's value is not finite");
        Ok(())
    }

    /// Works out what a guide predicts for each sample that is not held.
    fn follow(&mut self, guide: &Path<3>, weights: [f64; STEPS], are_held: &[bool]) {
        steps_around(&guide.points, &mut self.guide_steps);
        let predict = |point: usize| from_fn(|axis| dot(weights, from_fn(|step| self.guide_steps[point + step][axis])));
        self.guided.clear();
        self.guided.extend(guide.shown().zip(are_held).filter(|(_, is_held)| !**is_held).map(|it| predict(it.0)));
    }
}

#[inline(always)]
fn predict<const C: usize>(
    model: &Model<C>,
    &Interpolation { target, level, taps, weights }: &Interpolation,
    points: &[[f32; C]],
    guided: &[[f64; C]],
) -> [f64; C] {
    let interpolated = || {
        let known = taps.map(|tap| points[usize::from(tap)]);
        from_fn(|channel| dot(weights, known.map(|point| f64::from(point[channel]))))
    };
    match model.guide.map(|guide| guide.shares.get(level.wrapping_sub(FINEST)).copied().unwrap_or(1.0)) {
        None if target == 0 => model.origin.map(f64::from),
        None => interpolated(),
        Some(1.0) => guided[target],
        Some(share) => {
            let interpolated: [f64; C] = interpolated();
            from_fn(|channel| share * guided[target][channel] + (1.0 - share) * interpolated[channel])
        }
    }
}

#[inline(always)]
fn code_corrections<const C: usize>(
    coder: &mut impl Coder,
    odds: &mut LevelOdds,
    nearby: usize,
    mut corrections: [i32; C],
) -> [i32; C] {
    let wanted = (0..C).map(|channel| usize::from(corrections[channel] != 0) << channel).sum();
    let pattern = coder.symbol(&mut odds.patterns[nearby], wanted);
    let mut largest = 0;
    for (_, correction) in corrections.iter_mut().enumerate().filter(|(channel, _)| pattern >> channel & 1 == 1) {
        let odds = if largest == 0 { &mut odds.firsts[nearby] } else { &mut odds.laters[context(largest)] };
        let magnitude = coder.unsigned(odds, correction.unsigned_abs().wrapping_sub(1)).wrapping_add(1);
        let is_negative = coder.raw(1, (*correction < 0).into()) == 1;
        *correction = if is_negative { magnitude.wrapping_neg() } else { magnitude } as i32;
        largest = largest.max(magnitude);
    }
    corrections
}

/// The payload of a group, and the paths that it decodes to. `samples` are listed by life. `guides` are the positions'.
pub fn write_paths<const C: usize>(
    model: Model<C>,
    tolerance: f64,
    lengths: &[u16],
    samples: &[[f32; C]],
    guides: &[Path<3>],
) -> Result<(Vec<u8>, Vec<Path<C>>)> {
    let mut coder = PathCoder::new(Encoder::default(), model, tolerance);
    let mut rest = samples;
    let mut paths = Vec::with_capacity(lengths.len());
    for (life, &length) in lengths.iter().enumerate() {
        let mut path = Path::default();
        path.set(rest.split_off(..usize::from(length)).unwrap_or_default());
        coder.code(length.into(), &mut path, model.guide.and(guides.get(life)))?;
        paths.push(path);
    }
    let mut out = Vec::new();
    model.write(&mut out);
    coder.coder.finish(&mut out);
    Ok((out, paths))
}

fn open<const C: usize>(payload: &[u8]) -> Result<PathCoder<Decoder<'_>, C>> {
    let mut reader = Reader(payload);
    let model = Model::read(&mut reader)?;
    Ok(PathCoder::new(Decoder::new(reader.0), model, 0.0))
}

/// Fills `samples`, which are listed by life. `guide` is the positions' payload for the same lives.
pub fn read_paths<const C: usize>(
    payload: &[u8],
    guide: Option<&[u8]>,
    lengths: &[u16],
    mut samples: &mut [[f32; C]],
) -> Result<()> {
    let mut coder = open::<C>(payload)?;
    let mut guide = match (coder.model.guide, guide.map(open::<3>).transpose()?) {
        (None, _) => None,
        (Some(_), Some(guide)) if C == 3 && guide.model.guide.is_none() => Some((guide, Path::default())),
        _ => bail!(Corrupt, "a path lacks the positions that guide it"),
    };
    let mut path = Path::default();
    for length in lengths.iter().map(|&length| usize::from(length)) {
        if let Some((coder, path)) = &mut guide {
            coder.code(length, path, None)?;
        }
        coder.code(length, &mut path, guide.as_ref().map(|(_, path)| path))?;
        let own = samples.split_off_mut(..length).unwrap_or_default();
        own.iter_mut().zip(path.shown()).for_each(|(sample, point)| *sample = path.points[point]);
    }
    coder.coder.finish()
}
