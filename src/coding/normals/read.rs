//! Reads a chunk of normals one sample at a time, so that its memory does not grow with its samples.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Arrangement, Fans, Offset, Offsets, Shading, Slots, Surface, Weighting, Wiring};
use crate::coding::adaptive::{Bookmark, Decoder};
use crate::error::{Result, ensure};
use crate::format::{bytes, limits};
use crate::scene::Vertices;

/// The samples whose offsets are always kept. A time between two frames needs both.
const RECENT: usize = 2;

/// What a reader does once it is asked for an earlier sample, whose offsets it has to decode again from the first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keeping {
    /// It keeps those of all samples from then on.
    All,
    Recent,
}

pub struct Reader {
    shading: Shading,
    /// Each sample's number of them.
    elements: Vec<usize>,
    code: Vec<u8>,
    fans: Arc<Fans>,
    /// That of the latest sample.
    wiring: Arc<Wiring>,
    /// Where the first sample's offsets start in the code, and where the next one's do.
    start: Bookmark,
    next: Bookmark,
    offsets: Offsets,
    /// The offsets of the samples before the next, and the most of them.
    kept: VecDeque<Arc<[Offset]>>,
    most_kept: usize,
    keeping: Keeping,
}

/// One sample, from which any thread can make the normals.
pub struct Coded {
    shading: Shading,
    fans: Arc<Fans>,
    pub wiring: Arc<Wiring>,
    offsets: Arc<[Offset]>,
}

/// The number of a chunk's samples, and the most elements in one.
pub fn read_counts(reader: &mut bytes::Reader) -> Result<[usize; 2]> {
    let (_, elements) = read_head(reader)?;
    Ok([elements.len(), elements.into_iter().max().unwrap_or(0)])
}

/// The number of elements in one sample.
pub fn read_elements(bytes: &[u8], sample: usize) -> Result<usize> {
    let (_, elements) = read_head(&mut bytes::Reader(bytes))?;
    elements_in(&elements, sample)
}

/// The fan of each corner alone, or nothing if the normals do not fit their mesh.
///
/// `slots` gives those of one `sample`, from its number of elements.
pub fn read_fans<'a>(bytes: &[u8], sample: usize, slots: impl FnOnce(usize) -> Slots<'a>) -> Result<Vec<u32>> {
    let mut reader = bytes::Reader(bytes);
    let (_, elements) = read_head(&mut reader)?;
    let slots = slots(elements_in(&elements, sample)?);
    let fans = decode_fans(&mut Decoder::new(reader.0), &slots, elements.len())?;
    Ok(fans.of_slots()[..slots.corners().len()].to_vec())
}

/// The shading, and each sample's number of elements.
fn read_head(reader: &mut bytes::Reader) -> Result<(Shading, Vec<usize>)> {
    let shading = Shading {
        weighting: reader.one_of("the weighting of normals", &Weighting::ALL)?,
        is_reversed: reader.flag()?,
        carries: reader.flag()?,
        step: bytemuck::pod_read_unaligned::<f32>(reader.take(4)?).into(),
    };
    ensure!(shading.step > 0.0 && shading.step < 4.0, Corrupt, "the step of normals is {}", shading.step);
    let samples = reader.count("samples in a chunk", limits::PACK_SAMPLES)?;
    Ok((shading, (0..samples).map(|_| reader.count("normals", limits::CORNERS)).collect::<Result<_>>()?))
}

fn elements_in(elements: &[usize], sample: usize) -> Result<usize> {
    ensure!(sample < elements.len(), Corrupt, "a chunk of normals lacks a sample");
    Ok(elements[sample])
}

fn decode_fans(decoder: &mut Decoder, slots: &Slots, samples: usize) -> Result<Fans> {
    limits::check("normals in a chunk", slots.count().saturating_mul(samples), limits::CORNERS)?;
    let mut fans = Fans::default();
    fans.code(decoder, slots);
    Ok(fans)
}

impl Reader {
    /// Reads as far as the fans. `arrange` gives the arrangement of one `sample`, from its number of elements.
    pub fn new(
        bytes: &[u8],
        sample: usize,
        arrange: impl FnOnce(usize) -> Arrangement,
        keeping: Keeping,
    ) -> Result<Self> {
        let mut reader = bytes::Reader(bytes);
        let (shading, elements) = read_head(&mut reader)?;
        let arrangement = arrange(elements_in(&elements, sample)?);
        let slots = arrangement.slots();
        let mut decoder = Decoder::new(reader.0);
        let fans = decode_fans(&mut decoder, &slots, elements.len())?;
        Ok(Self {
            shading,
            elements,
            code: reader.0.into(),
            wiring: Arc::new(Wiring::new(&arrangement, &slots, &fans)?),
            start: decoder.bookmark(),
            next: decoder.bookmark(),
            offsets: Offsets::new(shading, fans.count()),
            fans: Arc::new(fans),
            kept: VecDeque::new(),
            most_kept: RECENT,
            keeping,
        })
    }

    pub fn samples(&self) -> usize {
        self.elements.len()
    }

    /// `arrange` gives this sample's arrangement, from its number of elements. After an error the reader is of no use.
    pub fn sample(&mut self, sample: usize, arrange: impl FnOnce(usize) -> Arrangement) -> Result<Coded> {
        let arrangement = arrange(elements_in(&self.elements, sample)?);
        if arrangement != self.wiring.arrangement {
            self.wiring = Arc::new(Wiring::new(&arrangement, &arrangement.slots(), &self.fans)?);
        }
        let offsets = self.offsets_of(sample)?;
        Ok(Coded { shading: self.shading, fans: Arc::clone(&self.fans), wiring: Arc::clone(&self.wiring), offsets })
    }

    fn offsets_of(&mut self, sample: usize) -> Result<Arc<[Offset]>> {
        if sample + self.kept.len() < self.offsets.samples_done {
            self.kept.clear();
            self.next = self.start;
            self.offsets = Offsets::new(self.shading, self.fans.count());
            if self.keeping == Keeping::All {
                self.most_kept = self.samples();
            }
        }
        while self.offsets.samples_done <= sample {
            let mut decoder = Decoder::at(&self.code, self.next);
            self.offsets.code(&mut decoder, |_, expected| Offset::Lattice(expected));
            self.next = decoder.bookmark();
            if self.offsets.samples_done == self.samples() {
                decoder.finish()?
            } else {
                decoder.check()?
            }
            if self.kept.len() == self.most_kept {
                self.kept.pop_front();
            }
            self.kept.push_back(self.offsets.latest[..].into());
        }
        Ok(Arc::clone(&self.kept[sample + self.kept.len() - self.offsets.samples_done]))
    }
}

impl Coded {
    /// Each fan's normal, from the positions that have the sample's topology.
    pub fn of_fans(&self, positions: Option<&Vertices>) -> Vec<[f32; 3]> {
        Surface::new(positions, &self.wiring, &self.fans, self.shading).normals(&self.offsets)
    }

    /// The same for each element.
    pub fn of_elements(&self, positions: Option<&Vertices>) -> Arc<[f32]> {
        let of_fans = self.of_fans(positions);
        let all: Arc<[[f32; 3]]> = self.wiring.fans.iter().map(|&fan| of_fans[fan as usize]).collect();
        bytemuck::cast_slice_arc(all)
    }
}
