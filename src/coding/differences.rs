//! A sample of velocities, as weighted differences of the decoded positions around it, with corrections for the misses.

use std::array::from_fn;

use super::adaptive::{Coder, Decoder, Encoder, Numbers};
use super::steps::{ESCAPE, code_bits, corrected, quantise};
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};

/// The positions of the sample's own frame, and those of each tap.
pub type Around<'a> = [&'a [[f32; 3]]; 3];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Derivation {
    /// How many takes after the sample's own each tap's positions come.
    pub offsets: [i32; 2],
    pub weights: [f32; 2],
    pub step: f64,
}

/// How far a vertex lies from its own position at each tap.
#[inline(always)]
pub fn differences([own, taps @ ..]: Around, vertex: usize) -> [[f64; 3]; 2] {
    taps.map(|tap| from_fn(|axis| f64::from(tap[vertex][axis]) - f64::from(own[vertex][axis])))
}

impl Derivation {
    #[inline(always)]
    pub fn predict(&self, around: Around, vertex: usize) -> [f64; 3] {
        let [first, second] = differences(around, vertex);
        from_fn(|axis| f64::from(self.weights[0]) * first[axis] + f64::from(self.weights[1]) * second[axis])
    }

    /// The payload that keeps each of the `wanted` values within the tolerance.
    pub fn write(&self, around: Around, wanted: &[[f32; 3]], tolerance: f64) -> Vec<u8> {
        let mut out = Vec::new();
        self.offsets.into_iter().for_each(|offset| out.signed(offset));
        out.extend(self.weights.into_iter().flat_map(f32::to_le_bytes));
        out.float(self.step);

        let (mut encoder, mut odds) = (Encoder::default(), CorrectionOdds::default());
        let mut next = 0;
        for (vertex, &value) in wanted.iter().enumerate() {
            let corrections = quantise(value, self.predict(around, vertex), self.step, tolerance);
            if corrections != [0; 3] {
                encoder.unsigned(&mut odds.gaps, (vertex - next) as u32 + 1);
                odds.code(&mut encoder, corrections, value);
                next = vertex + 1;
            }
        }
        encoder.unsigned(&mut odds.gaps, 0);
        encoder.finish(&mut out);
        out
    }

    /// The head of a payload.
    pub fn read(reader: &mut Reader) -> Result<Self> {
        let offsets = [reader.signed()?, reader.signed()?];
        let weights = reader.take(2 * size_of::<f32>())?.as_chunks().0;
        Ok(Self { offsets, weights: from_fn(|tap| f32::from_le_bytes(weights[tap])), step: reader.float()? })
    }

    /// The values, given the rest of the payload.
    pub fn decode(&self, around: Around, code: &[u8]) -> Result<Vec<[f32; 3]>> {
        let count = around[0].len();
        ensure!(around.iter().all(|it| it.len() == count), Corrupt, "velocities rest on positions of another count");
        let value =
            |vertex: usize, corrections: [i32; 3]| corrected(self.predict(around, vertex), corrections, self.step);
        let mut values = Vec::from_iter((0..count).map(|vertex| value(vertex, [0; 3])));

        let (mut decoder, mut odds) = (Decoder::new(code), CorrectionOdds::default());
        let mut next = 0;
        while let Some(gap) = (decoder.unsigned(&mut odds.gaps, 0) as usize).checked_sub(1) {
            ensure!(gap < count - next, Corrupt, "a correction of velocities passes the last vertex");
            let vertex = next + gap;
            let (corrections, exact) = odds.code(&mut decoder, [0; 3], [0.0; 3]);
            values[vertex] = exact.unwrap_or_else(|| value(vertex, corrections));
            next = vertex + 1;
        }
        decoder.finish()?;
        let is_finite = values.as_flattened().iter().fold(true, |all, part| all & part.is_finite());
        ensure!(is_finite, Corrupt, "a velocity is not finite");
        Ok(values)
    }
}

#[derive(Default)]
struct CorrectionOdds {
    gaps: Numbers,
    steps: Numbers,
}

impl CorrectionOdds {
    /// Codes one vertex's corrections, and after an escape its own `value`.
    fn code(&mut self, coder: &mut impl Coder, corrections: [i32; 3], value: [f32; 3]) -> ([i32; 3], Option<[f32; 3]>) {
        let corrections = corrections.map(|steps| coder.signed(&mut self.steps, 0, steps));
        (corrections, (corrections[0] == ESCAPE).then(|| value.map(|part| code_bits(coder, part))))
    }
}
