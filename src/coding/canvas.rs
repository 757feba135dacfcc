//! Where decoded values go: some consecutive vertices of a mesh in some frames, as one submesh sees them.
//!
//! A submesh writes straight into the frames of its mesh, so nothing is merged afterwards.

use std::ops::Range;

use super::patches::Sample;
use super::samples::{PART, Plane, Samples};
use crate::math::intrinsics::prefetch;
use crate::math::{lanes, simd};
use crate::scene::by_channels;

/// Consecutive vertices are copied together if they come at least so many in a row, on average.
const LONG_RUN: usize = 8;
/// The memory of a frame is fetched so many frames before it is written.
const FRAMES_AHEAD: usize = 3;

/// A *place* is a vertex's number within the submesh.
pub struct Canvas<'a, 'b> {
    values: &'a mut [&'b mut [f32]],
    first_vertex: usize,
    first_frame: usize,
    pub channels: usize,
    /// The vertex of each place, ascending, unless the submesh is the whole mesh.
    members: Option<&'a [u32]>,
    /// Those of the submesh that lie on the canvas.
    pub places: Range<usize>,
}

impl<'a, 'b> Canvas<'a, 'b> {
    /// `values` has those of each frame, and starts at `[vertex, frame]`.
    pub fn new(
        values: &'a mut [&'b mut [f32]],
        [first_vertex, first_frame]: [usize; 2],
        channels: usize,
        members: Option<&'a [u32]>,
    ) -> Self {
        let end = first_vertex + values.first().map_or(0, |frame| frame.len() / channels);
        let place = |vertex: usize| members.map_or(vertex, |all| all.partition_point(|&it| (it as usize) < vertex));
        Self { values, first_vertex, first_frame, channels, members, places: place(first_vertex)..place(end) }
    }

    pub fn frames(&self) -> Range<usize> {
        self.first_frame..self.first_frame + self.values.len()
    }

    /// Where a place lies in each frame of the canvas.
    #[inline(always)]
    fn home(&self, place: usize) -> usize {
        self.members.map_or(place, |members| members[place] as usize) - self.first_vertex
    }

    /// Gives a place one value in those of some frames that are here.
    #[inline]
    pub fn hold<const C: usize>(&mut self, place: usize, frames: Range<usize>, value: &Sample) {
        let home = self.home(place);
        let end = frames.end.saturating_sub(self.first_frame).min(self.values.len());
        let start = frames.start.saturating_sub(self.first_frame).min(end);
        for frame in &mut self.values[start..end] {
            frame[home * C..][..C].copy_from_slice(&value[..C]);
        }
    }

    /// Gives the first place of each pair the values of the second. All of them must be here.
    pub fn copy_places(&mut self, pairs: &[[u32; 2]]) {
        by_channels!(self.channels, C => {
            for &[to, from] in pairs {
                let to = self.home(to as usize);
                let from = self.home(from as usize);
                for frame in self.values.iter_mut().map(|frame| frame.as_chunks_mut::<C>().0) {
                    frame[to] = frame[from];
                }
            }
        });
    }

    /// Copies from all of the submesh's frames.
    pub fn copy_from(&mut self, samples: &Samples) {
        for first in self.places.clone().step_by(PART) {
            let places = first..self.places.end.min(first + PART);
            let homes = Homes::new(self, places.clone());
            by_channels!(self.channels, C => {
                for (frame, source) in self.values.iter_mut().zip(&samples.frames[self.first_frame..]) {
                    homes.scatter(&source.as_chunks::<C>().0[places.clone()], frame.as_chunks_mut().0);
                }
            });
        }
    }

    /// Writes what is here of a part's planes, which start at `[place, frame]`. `unit` is that of their grid.
    pub fn write_part(&mut self, [first, frame]: [usize; 2], planes: &[Plane], unit: f32) {
        let places = self.places.start.max(first)..self.places.end.min(first + PART);
        let homes = Homes::new(self, places.clone());
        let frames = &mut self.values[frame - self.first_frame..];
        to_floats(planes, places.start - first..places.end - first, unit, self.channels, &homes, frames);
    }
}

/// Where up to [`PART`] consecutive places lie.
struct Homes {
    /// Those of each place.
    all: [u32; PART],
    /// Each run of consecutive vertices ends before one of these places.
    ends: [u8; PART],
    runs: usize,
}

impl Homes {
    fn new(canvas: &Canvas, places: Range<usize>) -> Self {
        let mut homes = Self { all: [0; PART], ends: [places.len() as u8; PART], runs: 1 };
        homes.all[0] = canvas.home(places.start) as u32;
        if canvas.home(places.end - 1) - canvas.home(places.start) < places.len() {
            return homes;
        }
        for index in 1..places.len() {
            homes.all[index] = canvas.home(places.start + index) as u32;
            homes.ends[homes.runs - 1] = index as u8;
            homes.runs += usize::from(homes.all[index] != homes.all[index - 1] + 1);
        }
        homes.ends[homes.runs - 1] = places.len() as u8;
        homes
    }

    #[inline(always)]
    fn scatter<const C: usize>(&self, samples: &[[f32; C]], frame: &mut [[f32; C]]) {
        if self.runs > samples.len().div_ceil(LONG_RUN) {
            for (&home, sample) in self.all.iter().zip(samples) {
                frame[home as usize] = *sample;
            }
            return;
        }
        let mut start = 0;
        for &end in &self.ends[..self.runs] {
            let run = &samples[start..usize::from(end)];
            frame[self.all[start] as usize..][..run.len()].copy_from_slice(run);
            start = usize::from(end);
        }
    }
}

simd! {
    fn to_floats(
        planes: &[Plane], places: Range<usize>, unit: f32, channels: usize, homes: &Homes, frames: &mut [&mut [f32]],
    ) {
        by_channels!(channels, C => {
            let mut samples = [[0.0; C]; PART];
            let first = homes.all[0] as usize;
            for (number, planes) in planes.as_chunks::<C>().0.iter().enumerate().take(frames.len()) {
                // Each frame lies elsewhere, so the processor cannot foresee the next.
                if let Some(later) = frames.get(number + FRAMES_AHEAD) {
                    prefetch(&later[first * C..][..places.len() * C]);
                }
                let frame = frames[number].as_chunks_mut::<C>().0;
                let is_whole = homes.runs == 1 && places.len() == PART;
                let out = if is_whole { &mut frame[first..][..PART] } else { &mut samples };
                for place in 0..PART {
                    out[place] = lanes(|channel| planes[channel][place] as f32 * unit);
                }
                if !is_whole {
                    homes.scatter(&samples[places.clone()], frame);
                }
            }
        });
    }
}
