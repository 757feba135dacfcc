//! The tables of the orthonormal cosine transform (DCT-II) of a run of frames.
//!
//! The inverse is in integers. The forward transform only chooses symbols, so it is in floats.

use std::f64::consts::PI;
use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};

use super::RUN_FRAMES;
use crate::math::{lanes, nearest};

/// The fraction bits of a cosine.
pub const COSINE_BITS: u32 = 14;
/// The largest magnitude that the encoder gives a symbol.
pub const SYMBOL_LIMIT: f32 = (1 << 28) as f32;

/// The tables for one length of run. Their entries beyond that length are 0.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Cosines {
    /// By pair of frequencies, then by frame. Shaders read a pair as one word.
    inverse: [[[i16; 2]; RUN_FRAMES]; RUN_FRAMES / 2],
    /// By frame, then by frequency.
    forward: [[f32; RUN_FRAMES]; RUN_FRAMES],
}

impl Cosines {
    pub fn of(frames: usize) -> &'static Self {
        static ALL: [OnceLock<Box<Cosines>>; RUN_FRAMES + 1] = [const { OnceLock::new() }; RUN_FRAMES + 1];
        ALL[frames].get_or_init(|| Box::new(Self::new(frames)))
    }

    fn new(frames: usize) -> Self {
        let one = f64::from(1 << COSINE_BITS);
        // No entry is within 0.001 of a tie, so the last bits of a library's cosine do not matter.
        let entry = |frequency: usize, frame: usize| {
            if frequency.max(frame) >= frames {
                return 0;
            }
            let norm = (if frequency == 0 { 1.0 } else { 2.0 } / frames as f64).sqrt();
            nearest(one * norm * (PI * (frequency * (2 * frame + 1)) as f64 / (2 * frames) as f64).cos()) as i16
        };
        let entries: [[i16; RUN_FRAMES]; RUN_FRAMES] = lanes(|frequency| lanes(|frame| entry(frequency, frame)));

        // Rounded cosines are not quite orthonormal, which large amplitudes would show. One Newton step takes their
        // transpose to their inverse.
        let at = |frequency: usize, frame: usize| f64::from(entries[frequency][frame]) / one;
        let products: [[f64; RUN_FRAMES]; RUN_FRAMES] =
            lanes(|a| lanes(|b| (0..frames).map(|frame| at(a, frame) * at(b, frame)).sum()));
        let forward = |frame: usize, frequency: usize| {
            let again: f64 = (0..frames).map(|other| at(other, frame) * products[other][frequency]).sum();
            (2.0 * at(frequency, frame) - again) as f32
        };
        Self {
            inverse: lanes(|pair| lanes(|frame| [entries[2 * pair][frame], entries[2 * pair + 1][frame]])),
            forward: lanes(|frame| lanes(|frequency| forward(frame, frequency))),
        }
    }

    /// A frame's cosines, two frequencies to a word.
    pub fn pairs_of(&self, frame: usize) -> impl Iterator<Item = i32> {
        self.inverse.iter().map(move |line| bytemuck::cast(line[frame]))
    }

    pub(super) fn inverse(&self, frequency: usize, frame: usize) -> i16 {
        self.inverse[frequency / 2][frame][frequency % 2]
    }

    pub(super) fn forward(&self, frequency: usize, frame: usize) -> f32 {
        self.forward[frame][frequency]
    }
}
