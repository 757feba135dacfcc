//! Which particle of a frame is which of the frame before.

use std::sync::Arc;

use rayon::prelude::*;

use crate::coding::adaptive::{Decoder, Encoder};
use crate::coding::links::{LinkCoder, NEW};
use crate::error::{Result, ensure};

/// The lives in a segment, in the order of their first samples. Listed *by life*, one's samples follow each other.
pub struct Lives {
    /// Each one's samples.
    pub lengths: Vec<u16>,
    /// For each particle of each frame, its sample's place in a list by life.
    places: Vec<Vec<u32>>,
}

impl Lives {
    /// The chunk of each frame's links to the frame before. No two of a frame may be the same.
    pub fn write(mut links: Vec<Vec<u32>>) -> Result<Vec<u8>> {
        let (mut encoder, mut link_coder) = (Encoder::default(), LinkCoder::default());
        let mut before = 0;
        for links in &mut links {
            link_coder.code(&mut encoder, links, before)?;
            before = links.len();
        }
        let mut out = Vec::new();
        encoder.finish(&mut out);
        Ok(out)
    }

    /// `counts` are the particles in each frame.
    pub fn read(bytes: &[u8], counts: &[usize]) -> Result<Self> {
        let (mut decoder, mut link_coder) = (Decoder::new(bytes), LinkCoder::default());
        let mut lengths: Vec<u16> = Vec::new();
        // For each life, the last frame that it is in.
        let mut ends: Vec<usize> = Vec::new();
        // Each particle's link becomes its life, and at last its place.
        let mut frames: Vec<Vec<u32>> = Vec::with_capacity(counts.len());
        for (frame, &count) in counts.iter().enumerate() {
            let before = frames.last().map_or(&[][..], Vec::as_slice);
            let mut particles = vec![0; count];
            link_coder.code(&mut decoder, &mut particles, before.len())?;
            decoder.check()?;
            for particle in &mut particles {
                if *particle == NEW {
                    *particle = lengths.len() as u32;
                    lengths.push(1);
                    ends.push(frame);
                } else {
                    *particle = before[*particle as usize];
                    let life = *particle as usize;
                    ensure!(ends[life] < frame, Corrupt, "two particles continue the same one");
                    ends[life] = frame;
                    lengths[life] += 1;
                }
            }
            frames.push(particles);
        }
        decoder.finish()?;

        let starts = lengths.iter().scan(0, |next, &length| Some(std::mem::replace(next, *next + u32::from(length))));
        let mut next_places = Vec::from_iter(starts);
        for particle in frames.iter_mut().flatten() {
            let next = &mut next_places[*particle as usize];
            *particle = *next;
            *next += 1;
        }
        Ok(Self { lengths, places: frames })
    }

    /// The particles in all frames.
    pub fn samples(&self) -> usize {
        self.places.iter().map(Vec::len).sum()
    }

    /// The lengths of the lives in one of so many groups.
    pub fn group(&self, number: usize, groups: usize) -> &[u16] {
        let start = |number: usize| (number as u64 * self.lengths.len() as u64 / groups as u64) as usize;
        &self.lengths[start(number)..start(number + 1)]
    }

    /// Lists the samples of some frames by life.
    pub fn by_life<const C: usize>(&self, frames: &[Arc<[f32]>]) -> Vec<[f32; C]> {
        let mut values = vec![[0.0; C]; self.samples()];
        for (frame, places) in frames.iter().zip(&self.places) {
            frame.as_chunks().0.iter().zip(places).for_each(|(&sample, &place)| values[place as usize] = sample);
        }
        values
    }

    /// The inverse.
    pub fn by_frame<const C: usize>(&self, values: &[[f32; C]]) -> Vec<Arc<[f32]>> {
        let frame = |places: &Vec<u32>| {
            Vec::from_iter(places.iter().map(|&place| values[place as usize])).as_flattened().into()
        };
        self.places.par_iter().map(frame).collect()
    }
}
