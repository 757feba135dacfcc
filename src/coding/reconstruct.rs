//! From coefficients to samples.
//!
//! Each lane is one vertex of a [group](Group), so the results come out frame by frame and need no transposing.

#![expect(
    clippy::needless_range_loop,
    reason = "a loop of a fixed count is unrolled, and its vectors stay in registers"
)]

use std::ops::Range;

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::canvas::Canvas;
use super::cloth::Strip;
use super::grid::Grid;
use super::groups::Group;
use super::holds::Hold;
use super::layout::Layout;
use super::model::{Model, STRIP};
use super::patches::Sample;
use super::regions::SHARE_BITS;
use super::samples::{PART, Plane, Samples, Shape};
use crate::math::intrinsics::prefetch;
use crate::math::lanes::{Ints, LANES, Lanes, Register, load_register, store_register, to_columns, transpose, width};
use crate::math::{lanes, simd};
use crate::scene::MAX_CHANNELS;

/// The most planes in a strip.
const PLANES: usize = STRIP * MAX_CHANNELS;
/// The strips of a part that are made at a time. Their planes stay in the fastest cache.
const PAINTED_STRIPS: usize = 4;
/// The most words of the next group that are fetched ahead. The processor follows a longer run by itself.
const WORDS_AHEAD: usize = 64;
/// All places of any part.
const ALL: Range<usize> = 0..usize::MAX;

/// How a block's or a body's rows become trajectories.
pub enum Source {
    Model(Model),
    /// They are trajectories already, of so many values. [`Motion::give`] fills them in.
    ///
    /// With no values they are kept elsewhere, and their places in the planes are left as they are.
    Given(usize),
}

/// A segment's motion, before its corrections. Weak coefficients take two bytes each here.
pub struct Motion {
    pub shape: Shape,
    pub grid: Grid,
    /// For each block, and then for each body.
    pub sources: Vec<Source>,
    /// For each part, the words of its groups, one after the other.
    pub words: Vec<Vec<Lanes>>,
}

impl Source {
    pub fn words(&self) -> usize {
        match self {
            Self::Model(model) => model.words(),
            Self::Given(values) => *values,
        }
    }
}

impl Motion {
    /// `rows` are the coefficients of the blocks that have a model, `stride` to a row.
    pub fn new(shape: Shape, grid: Grid, sources: Vec<Source>, layout: &Layout, rows: &[i32], stride: usize) -> Self {
        let words = (0..layout.parts.len()).into_par_iter().map(|part| pack(&sources, layout, part, rows, stride));
        Self { shape, grid, words: words.collect(), sources }
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        let source = |source: &Source| match source {
            Source::Model(model) => model.bytes(),
            Source::Given(_) => 0,
        };
        let words: usize = self.words.iter().map(|words| size_of_val(&words[..])).sum();
        words + self.sources.iter().map(source).sum::<usize>()
    }

    /// Fills in the given trajectories, from `rows` of `stride` values.
    ///
    /// `places` say where a row has its values, frame by frame and channel by channel.
    pub fn give(&mut self, layout: &Layout, places: &[usize], rows: &[i32], stride: usize) {
        self.for_given_groups(layout, |own, _, words| {
            let mut columns = vec![[0; LANES]; stride];
            to_columns(&own.map(|row| &rows[row * stride..]), &mut columns);
            words.iter_mut().zip(places).for_each(|(values, &place)| *values = columns[place]);
        });
    }

    /// The same for one run of frames, from the paths of the cloth mode.
    pub fn give_paths(&mut self, layout: &Layout, run: Range<usize>, paths: &[Strip]) {
        let strips = Strip::count(run.len());
        let path = |row: usize| &paths[row * strips..][..strips];
        self.for_given_groups(layout, |own, next, words| {
            // The rows lie in many levels, so the processor cannot foresee them.
            next.into_iter().flatten().map(path).for_each(prefetch);
            transpose_paths(&own.map(path), &mut words[3 * run.start..3 * run.end]);
        });
    }

    /// `fill` gets the rows of each group whose trajectories are given, those of the next if it is one, and its words.
    fn for_given_groups(
        &mut self,
        layout: &Layout,
        fill: impl Fn(Lanes<usize>, Option<Lanes<usize>>, &mut [Lanes]) + Sync,
    ) {
        let parts = self.words.par_iter_mut().zip(&layout.parts).enumerate().with_min_len(4);
        parts.for_each(|(part, (words, groups))| {
            let rows = |index: usize| {
                let group = groups.get(index).filter(|group| matches!(self.sources[group.source], Source::Given(_)))?;
                Some(lanes(|lane| group.row(&layout.mixes[part * PART..], lane)))
            };
            let mut words = &mut words[..];
            for (index, group) in groups.iter().enumerate() {
                let own = words.split_off_mut(..self.sources[group.source].words()).unwrap_or_default();
                if let Some(own_rows) = rows(index) {
                    fill(own_rows, rows(index + 1), own);
                }
            }
        });
    }

    /// Fills a canvas whose frames start at a multiple of [`STRIP`]: on this thread, and with no allocation.
    ///
    /// `correct` gets each part's values on the grid by frame and channel, and the `[vertex, frame]` that they start at.
    pub fn paint(&self, layout: &Layout, canvas: &mut Canvas, correct: impl Fn([usize; 2], &mut [Plane])) {
        match canvas.frames().len() {
            _ if canvas.places.is_empty() => {}
            ..=STRIP => self.paint_by::<PLANES>(layout, canvas, correct),
            _ => self.paint_by::<{ PAINTED_STRIPS * PLANES }>(layout, canvas, correct),
        }
    }

    /// The same with room for so many planes.
    fn paint_by<const ROOM: usize>(
        &self,
        layout: &Layout,
        canvas: &mut Canvas,
        correct: impl Fn([usize; 2], &mut [Plane]),
    ) {
        let channels = self.shape.channels;
        let frames = canvas.frames();
        let places = canvas.places.clone();
        let mut planes = [[0; PART]; ROOM];
        let mut made = [[0; LANES]; ROOM];
        for part in places.start / PART..places.end.div_ceil(PART) {
            for first in frames.clone().step_by(ROOM / MAX_CHANNELS) {
                let count = (ROOM / MAX_CHANNELS).min(frames.end - first);
                let length = count.next_multiple_of(STRIP) * channels;
                render(self, layout, [part, first], places.clone(), &mut planes[..length], &mut made[..length]);
                let planes = &mut planes[..count * channels];
                correct([part * PART, first], planes);
                canvas.write_part([part * PART, first], planes, self.grid.unit());
            }
        }
    }

    /// Shows `visit` each part's first vertex and its planes in all frames, on all threads. Keeps some runs of frames.
    pub fn scan<T: Send>(
        &self,
        layout: &Layout,
        kept: &[Range<usize>],
        visit: impl Fn(usize, &mut [Plane]) -> T + Sync,
    ) -> (Vec<Samples>, Vec<T>) {
        let Shape { frames, channels, .. } = self.shape;
        let mut samples: Vec<_> = kept.iter().map(|run| Samples::zeroed(self.shape, run.clone())).collect();
        let mut outputs: Vec<Vec<Vec<&mut [f32]>>> = layout.parts.iter().map(|_| Vec::new()).collect();
        for samples in &mut samples {
            outputs.iter_mut().zip(samples.parts(PART)).for_each(|(runs, run)| runs.push(run));
        }

        let length = frames.next_multiple_of(STRIP) * channels;
        let room = || (vec![[0; PART]; length], vec![[0; LANES]; length]);
        let parts = outputs.into_par_iter().enumerate().map_init(room, |(planes, made), (part, mut runs)| {
            render(self, layout, [part, 0], ALL, planes, made);
            let found = visit(part * PART, &mut planes[..frames * channels]);
            for (out, run) in runs.iter_mut().zip(kept) {
                let start = [part * PART, run.start];
                Canvas::new(out, start, channels, None).write_part(
                    start,
                    &planes[run.start * channels..],
                    self.grid.unit(),
                );
            }
            found
        });
        let found = parts.collect();
        (samples, found)
    }

    /// The first sample of each hold of one part. `correct` gets the vertex and the frame that its planes start at.
    pub fn firsts(&self, layout: &Layout, holds: &[Hold], correct: impl Fn([usize; 2], &mut [Plane])) -> Vec<Sample> {
        let (channels, mut planes, mut made) = (self.shape.channels, [[0; PART]; PLANES], [[0; LANES]; PLANES]);
        let (mut strips, part) = (vec![Vec::new(); self.shape.frames.div_ceil(STRIP)], holds[0].vertex as usize / PART);
        holds.iter().enumerate().for_each(|(number, hold)| strips[usize::from(hold.first) / STRIP].push(number));
        let (planes, mut firsts) = (&mut planes[..STRIP * channels], vec![Sample::default(); holds.len()]);
        for (strip, numbers) in strips.into_iter().enumerate().filter(|(_, numbers)| !numbers.is_empty()) {
            render(self, layout, [part, strip * STRIP], ALL, planes, &mut made[..STRIP * channels]);
            correct([part * PART, strip * STRIP], planes);
            for number in numbers {
                let Hold { vertex, first, .. } = holds[number];
                let own = &planes[usize::from(first) % STRIP * channels..][..channels];
                let value = |plane: &Plane| plane[vertex as usize % PART] as f32 * self.grid.unit();
                firsts[number] = lanes(|channel| own.get(channel).map_or(0.0, value));
            }
        }
        firsts
    }
}

simd! {
    fn pack(simd, sources: &[Source], layout: &Layout, part: usize, rows: &[i32], stride: usize) -> Vec<Lanes> {
        let groups = &layout.parts[part];
        let words = groups.iter().map(|group| sources[group.source].words()).sum();
        if groups.iter().all(|group| matches!(sources[group.source], Source::Given(_))) {
            // New pages are zero already, and are then first touched when they are filled.
            return vec![[0; LANES]; words];
        }
        let mut out = Vec::with_capacity(words);
        let mut columns = vec![[0; LANES]; stride];
        for (index, group) in groups.iter().enumerate() {
            // The rows lie in many levels, so the processor cannot foresee them.
            if let Some(next) = groups.get(index + 1).filter(|next| next.source < layout.blocks.len() && !rows.is_empty()) {
                (0..next.count()).for_each(|lane| prefetch(&rows[next.row(&layout.mixes[part * PART..], lane) * stride..][..stride]));
            }
            let Source::Model(model) = &sources[group.source] else {
                out.resize(out.len() + sources[group.source].words(), [0; LANES]);
                continue;
            };
            let own: Lanes<usize> = lanes(|lane| group.row(&layout.mixes[part * PART..], lane));
            match group.source.checked_sub(layout.blocks.len()) {
                Some(body) => columns[..3].copy_from_slice(&layout.bodies[body].coefficients(&own)),
                None => to_columns(&lanes(|lane| &rows[own[lane] * stride..]), &mut columns),
            }
            model.pack(simd, &columns, &mut out);
        }
        out
    }
}

simd! {
    /// From a path for each lane to words by frame and channel.
    fn transpose_paths(simd, paths: &Lanes<&[Strip]>, words: &mut [Lanes]) {
        transpose_squares(simd, paths, words.as_chunks_mut().0);
    }
}

#[inline(always)]
fn transpose_squares<S: Simd>(simd: S, paths: &Lanes<&[Strip]>, frames: &mut [[Lanes; 3]]) {
    let width = width::<S>();
    for (strip, frames) in frames.chunks_mut(LANES).enumerate() {
        let strips: Lanes<&Strip> = lanes(|lane| &paths[lane][strip]);
        for (register, frames) in (0..LANES / width).zip(frames.chunks_mut(width)) {
            for line in 0..3 * LANES / width {
                let (band, channel) = (line / 3, line % 3);
                let mut square = [Register::<S>::splat(simd, 0); LANES];
                for lane in 0..width {
                    square[lane] = load_register(simd, &strips[band * width + lane].0[channel], register);
                }
                let square = transpose(square);
                for frame in 0..width {
                    if let Some(values) = frames.get_mut(frame) {
                        store_register::<S>(square[frame], &mut values[channel], band);
                    }
                }
            }
        }
    }
}

simd! {
    /// Fills the planes of one part from one frame on, which are `[part, frame]`, for at least the `wanted` vertices.
    ///
    /// `made` is room for one group, and as long as they are.
    fn render(
        simd,
        motion: &Motion,
        layout: &Layout,
        from: [usize; 2],
        wanted: Range<usize>,
        planes: &mut [Plane],
        made: &mut [Lanes],
    ) {
        let [part, first] = from;
        let channels = motion.shape.channels;
        let start = first * channels;
        let mut words = &motion.words[part][..];
        for group in &layout.parts[part] {
            let source = &motion.sources[group.source];
            let own = words.split_off(..source.words()).unwrap_or_default();
            let vertex = |lane: usize| part * PART + group.place(lane);
            if vertex(LANES - 1) < wanted.start || vertex(0) >= wanted.end {
                continue;
            }
            // The next group mostly has the same source. Its words are far from the cache, and are needed all at once.
            let next = if words.is_empty() { motion.words.get(part + 1).map_or(words, Vec::as_slice) } else { words };
            let fetch = |start: usize, count: usize| {
                prefetch(next.get(start..next.len().min(start + count.min(WORDS_AHEAD))).unwrap_or_default());
            };
            let values = match source {
                Source::Given(0) => continue,
                Source::Given(_) => {
                    fetch(start, planes.len());
                    &own[start..]
                }
                Source::Model(model) => {
                    fetch(0, own.len());
                    model.evaluate(simd, own, start, made)
                }
            };
            let shares = if group.is_guest { lanes(|lane| layout.mixes[vertex(lane)].share) } else { [0; LANES] };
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
