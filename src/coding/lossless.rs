//! Segments kept bit for bit: for a tolerance of 0 or near the spacing of `f32`, and for noise.
//!
//! Each value is extrapolated in time, and what is left is coded as a count of `f32` steps.

use rayon::prelude::*;

use super::data;
use super::entropy::{Encoder, Stream};
use super::samples::{Samples, Shape};
use crate::error::{Error, Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::scene::{Kind, Value};

/// Vertices per independent part.
const PART: usize = 4096;
/// One context for each bit length.
const CONTEXTS: usize = 33;
/// Binomial weights of the frames before, for each order of extrapolation.
const WEIGHTS: [&[f64]; 5] = [&[], &[1.0], &[2.0, -1.0], &[3.0, -3.0, 1.0], &[4.0, -6.0, 4.0, -1.0]];
/// Predictors are numbered from 0; this number marks a part that is stored as exact data.
const DATA: usize = 2 * WEIGHTS.len();
/// Values on which each predictor is tried.
const TRIAL: usize = 2048;

/// Swaps between a float's bits and an integer that sorts as the float does.
fn ordered(bits: i32) -> i32 {
    bits ^ ((bits >> 31) & i32::MAX)
}

fn rank(value: f32) -> i32 {
    ordered(value.to_bits() as i32)
}

fn bit_length(magnitude: u32) -> usize {
    32 - magnitude.leading_zeros() as usize
}

/// Predicts within a part, whose values lie frame by frame, `width` to a frame.
#[derive(Clone, Copy)]
struct Predictor {
    order: usize,
    /// Whether to add the miss of the vertex before, which helps when that is a neighbour.
    follows: bool,
    width: usize,
    channels: usize,
}

impl Predictor {
    fn new(number: usize, width: usize, channels: usize) -> Self {
        Self { order: number / 2, follows: number % 2 == 1, width, channels }
    }

    #[inline]
    fn predict(&self, values: &[f32], frame: usize, place: usize) -> i32 {
        let at = frame * self.width + place;
        let extrapolate = |at: usize| {
            let weights = WEIGHTS[self.order.min(frame)].iter().zip(1..);
            weights.fold(0.0, |sum, (weight, back)| sum + weight * f64::from(values[at - back * self.width]))
        };
        let mut predicted = extrapolate(at);
        if (self.follows || frame == 0) && place >= self.channels {
            predicted += f64::from(values[at - self.channels]) - extrapolate(at - self.channels);
        }
        rank(predicted as f32)
    }

    /// Passes each value's place, prediction and context to `code`, which returns what the prediction missed by.
    fn run(&self, values: &mut [f32], mut code: impl FnMut(&mut f32, i32, usize) -> i32) {
        let mut lengths = vec![0; self.width];
        for frame in 0..values.len() / self.width {
            for place in 0..self.width {
                let beside = lengths[place.saturating_sub(self.channels)];
                let context = if frame == 0 { beside } else { (2 * lengths[place] + beside + 1) / 3 };
                let predicted = self.predict(values, frame, place);
                lengths[place] =
                    bit_length(code(&mut values[frame * self.width + place], predicted, context).unsigned_abs());
            }
        }
    }
}

pub fn write(frames: &[impl AsRef<[f32]> + Sync], shape: Shape) -> Vec<u8> {
    let parts = (0..shape.vertices).into_par_iter().step_by(PART).map(|first| {
        let places = first * shape.channels..shape.vertices.min(first + PART) * shape.channels;
        let values = frames.iter().flat_map(|frame| &frame.as_ref()[places.clone()]).copied().collect();
        write_part(values, places.len(), shape.channels)
    });
    let mut out = Vec::new();
    parts.collect::<Vec<_>>().iter().for_each(|part| out.blob(part));
    out
}

fn write_part(mut values: Vec<f32>, width: usize, channels: usize) -> Vec<u8> {
    let trial = |&number: &usize| -> usize {
        let predictor = Predictor::new(number, width, channels);
        // The odd stride keeps the trial from resting on one channel.
        let places = (0..values.len()).step_by(values.len() / TRIAL / 6 * 6 + 1);
        let misses = places.map(|at| rank(values[at]).wrapping_sub(predictor.predict(&values, at / width, at % width)));
        misses.map(|miss| bit_length(miss.unsigned_abs())).sum()
    };
    let number = (0..DATA).min_by_key(trial).unwrap_or(0);
    let (mut encoder, mut predicted, mut plain) = (Encoder::default(), vec![number as u8], vec![DATA as u8]);
    Predictor::new(number, width, channels).run(&mut values, |value, prediction, context| {
        let miss = rank(*value).wrapping_sub(prediction);
        encoder.signed(context, miss);
        miss
    });
    encoder.write(CONTEXTS, &mut predicted);
    // This wins on repeated values, and bounds the size of noise.
    plain.extend(data::write(&[Value::Floats(values.into())], channels));
    std::cmp::min_by_key(predicted, plain, Vec::len)
}

pub fn read(bytes: &[u8], shape: Shape) -> Result<Samples> {
    let mut reader = Reader(bytes);
    let widths = (0..shape.vertices).step_by(PART).map(|first| PART.min(shape.vertices - first) * shape.channels);
    let parts = widths.map(|width| Ok((reader.blob()?, width))).collect::<Result<Vec<_>>>()?;
    reader.end()?;
    let mut samples = Samples::zeroed(shape, 0..shape.frames);
    parts.into_par_iter().zip(samples.parts(PART)).try_for_each(|((part, width), frames)| {
        let values = read_part(part, width, shape)?;
        frames.into_iter().zip(values.chunks(width)).for_each(|(frame, values)| frame.copy_from_slice(values));
        Ok::<_, Error>(())
    })?;
    Ok(samples)
}

fn read_part(bytes: &[u8], width: usize, shape: Shape) -> Result<Vec<f32>> {
    let (mut reader, mut values) = (Reader(bytes), vec![0.0; width * shape.frames]);
    let number = reader.below("a part's predictor", DATA + 1)?;
    if number == DATA {
        let found = data::read(reader.take(reader.0.len())?, Kind::Float, shape.channels)?;
        let found = found.iter().filter_map(Value::floats).map(|it| &it[..]).collect::<Vec<_>>().concat();
        ensure!(found.len() == values.len(), Corrupt, "{} values where a part has {}", found.len(), values.len());
        values = found;
    } else {
        let stream = Stream::read(&mut reader, CONTEXTS)?;
        let mut decoder = stream.decoder();
        Predictor::new(number, width, shape.channels).run(&mut values, |value, prediction, context| {
            let miss = decoder.signed(context);
            *value = f32::from_bits(ordered(prediction.wrapping_add(miss)) as u32);
            miss
        });
        decoder.finish()?;
    }
    ensure!(values.iter().all(|value| value.is_finite()), Corrupt, "a stored value is not finite");
    reader.end().map(|()| values)
}
