//! From coefficients to samples.
//!
//! Each lane is one vertex of a [group](Group), so the results come out frame by frame and need no transposing.

use std::ops::Range;

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::grid::Grid;
use super::groups::Group;
use super::layout::Layout;
use super::model::{Model, STRIP};
use super::regions::SHARE_BITS;
use super::samples::{PART, Plane, Samples, Shape};
use crate::math::lanes::{Ints, LANES, Lanes, to_columns};
use crate::math::{lanes, simd};
use crate::scene::by_channels;

/// How a block's or a body's rows become trajectories.
pub enum Source {
    Model(Model),
    /// They are trajectories already. This gives the place of each value, frame by frame and channel by channel.
    Given(Vec<usize>),
}

/// A segment's motion, before its corrections. Weak coefficients take two bytes each here.
pub struct Motion {
    pub shape: Shape,
    pub grid: Grid,
    /// For each block, and then for each body.
    sources: Vec<Source>,
    /// For each part, the words of its groups, one after the other.
    words: Vec<Vec<Lanes>>,
}

impl Source {
    fn words(&self) -> usize {
        match self {
            Self::Model(model) => model.words(),
            Self::Given(places) => places.len(),
        }
    }
}

impl Motion {
    /// `rows` are those of the blocks, `stride` to a row.
    pub fn new(shape: Shape, grid: Grid, sources: Vec<Source>, layout: &Layout, rows: &[i32], stride: usize) -> Self {
        let words = (0..layout.parts.len()).into_par_iter().map(|part| pack(&sources, layout, part, rows, stride));
        Self { shape, grid, words: words.collect(), sources }
    }

    /// Some frames, from a multiple of [`STRIP`].
    ///
    /// `correct` gets each part's first vertex, and its values on the grid by frame and channel.
    pub fn samples<T: Send>(
        &self,
        layout: &Layout,
        range: Range<usize>,
        correct: impl Fn(usize, &mut [Plane]) -> T + Sync,
    ) -> (Samples, Vec<T>) {
        let (mut samples, channels) = (Samples::zeroed(self.shape, range.clone()), self.shape.channels);
        let planes = || vec![[0; PART]; range.len().next_multiple_of(STRIP) * channels];
        let parts = samples.parts(PART).into_par_iter().enumerate().map_init(planes, |planes, (part, mut frames)| {
            render(self, layout, part, range.start, planes);
            let found = correct(part * PART, &mut planes[..range.len() * channels]);
            to_floats(planes, self.grid.unit(), channels, &mut frames);
            found
        });
        let found = parts.collect();
        (samples, found)
    }
}

simd! {
    fn pack(simd, sources: &[Source], layout: &Layout, part: usize, rows: &[i32], stride: usize) -> Vec<Lanes> {
        let groups = &layout.parts[part];
        let mut out = Vec::with_capacity(groups.iter().map(|group| sources[group.source].words()).sum());
        let mut columns = vec![[0; LANES]; stride];
        for group in groups {
            let own: Lanes<usize> = lanes(|lane| group.row(&layout.mixes[part * PART..], lane));
            match group.source.checked_sub(layout.blocks.len()) {
                Some(body) => columns[..3].copy_from_slice(&layout.bodies[body].coefficients(&own)),
                None => to_columns(&lanes(|lane| &rows[own[lane] * stride..]), &mut columns),
            }
            match &sources[group.source] {
                Source::Model(model) => model.pack(simd, &columns, &mut out),
                Source::Given(places) => out.extend(places.iter().map(|&place| columns[place])),
            }
        }
        out
    }
}

simd! {
    /// Fills the planes from the `first` frame on.
    fn render(simd, motion: &Motion, layout: &Layout, part: usize, first: usize, planes: &mut [Plane]) {
        let (mut words, channels) = (&motion.words[part][..], motion.shape.channels);
        let mut made = vec![[0; LANES]; planes.len()];
        for group in &layout.parts[part] {
            let own = words.split_off(..motion.sources[group.source].words()).unwrap_or_default();
            let values = match &motion.sources[group.source] {
                Source::Given(_) => &own[first * channels..],
                Source::Model(model) => model.evaluate(simd, own, first * channels, &mut made),
            };
            let shares = lanes(|lane| layout.mixes[part * PART + group.place(lane)].share);
            store(group, values, Ints::simd_from(simd, shares), planes);
        }
    }
}

/// Puts a group's values into their planes. A guest's are cross-faded with those that are there.
#[inline(always)]
fn store<S: Simd>(group: &Group, values: &[Lanes], shares: Ints<S>, planes: &mut [Plane]) {
    let (simd, places): (S, Lanes<usize>) = (shares.token(), lanes(|lane| group.place(lane) % PART));
    if !group.is_guest && group.is_dense() {
        let own = Ints::from_fn(simd, |lane| lane as i32).simd_lt(group.count() as i32);
        for (plane, values) in planes.iter_mut().zip(values) {
            let (place, values) = (&mut plane[places[0]..places[0] + LANES], Ints::simd_from(simd, *values));
            if group.count() == LANES { values } else { own.select(values, Ints::from_slice(simd, place)) }
                .store_slice(place);
        }
        return;
    }
    for (plane, values) in planes.iter_mut().zip(values) {
        let mut values = *values;
        if group.is_guest {
            let own = Ints::simd_from(simd, lanes(|lane| plane[places[lane]]));
            values = *(own + (((Ints::simd_from(simd, values) - own) * shares + (1 << SHARE_BITS >> 1)) >> SHARE_BITS));
        }
        // Spare lanes repeat the last.
        (0..LANES).for_each(|lane| plane[places[lane]] = values[lane]);
    }
}

simd! {
    fn to_floats(planes: &[Plane], unit: f32, channels: usize, frames: &mut [&mut [f32]]) {
        by_channels!(channels, C => {
            for (frame, planes) in frames.iter_mut().zip(planes.as_chunks::<C>().0) {
                for (place, sample) in (0..PART).zip(frame.as_chunks_mut::<C>().0) {
                    *sample = lanes(|channel| planes[channel][place] as f32 * unit);
                }
            }
        });
    }
}
