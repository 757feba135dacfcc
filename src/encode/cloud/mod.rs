//! Gathers the frames of a cloud of particles into windows, and codes each as one segment of all its properties.

mod fit;
mod follow;

use std::sync::Arc;

use rayon::prelude::*;

use super::pipeline::memory::{self, MemoryPlan};
use super::pipeline::promise::{Promise, promise};
use super::pipeline::scheduler::{self, Cost};
use super::pipeline::window::Engine;
use super::track::vertices::{Terms, Totals};
use crate::coding::cloud::{self, Lives, Path, write_paths};
use crate::error::{Result, ensure};
use crate::metrics::Deviation;
use crate::scene::{Value, by_channels};

/// A group of lives has about so many samples. Smaller ones would spend more on learning their odds.
const GROUP_SAMPLES: usize = 1 << 19;
/// A window ends once it has this many frames and this many samples, so that it opens quickly but few lives are cut.
const ENOUGH_FRAMES: usize = 32;
const ENOUGH_SAMPLES: usize = 1 << 22;

/// The frames of one cloud that have not been coded yet.
#[derive(Default)]
pub struct Window {
    /// With the positions first.
    pub riders: Vec<Rider>,
    times: Vec<f64>,
    ids: Vec<Option<Value>>,
}

/// One property of a window.
pub struct Rider {
    pub property: usize,
    pub first_sample: usize,
    pub terms: Terms,
    pub frames: Vec<Arc<[f32]>>,
}

/// One property's segment.
pub struct Coded {
    pub first_sample: usize,
    pub counts: Vec<usize>,
    pub lives: Arc<[u8]>,
    /// A payload for each group, and the positions' if it is guided by them.
    pub paths: Arc<[Vec<u8>]>,
    pub guides: Arc<[Vec<u8>]>,
    pub deviation: Deviation,
    pub totals: Totals,
    /// Empty unless normals wait for them.
    pub decoded: Vec<Arc<[f32]>>,
}

/// A segment that is being coded, with the bytes of its frames.
pub struct Started {
    pub coded: Promise<Result<Coded>>,
    pub bytes: u64,
}

impl Window {
    /// Takes a frame, once each rider has its values.
    pub fn end_frame(&mut self, time: f64, ids: Option<Value>) {
        self.times.push(time);
        self.ids.push(ids);
    }

    fn samples(&self) -> usize {
        self.riders.first().map_or(0, |positions| positions.counts().sum())
    }

    pub fn bytes(&self) -> u64 {
        self.riders.iter().map(Rider::bytes).sum()
    }

    pub fn is_full(&self, plan: &MemoryPlan, engine: &Engine) -> bool {
        let (frames, samples) = (self.times.len(), self.samples());
        frames >= plan.longest
            || (frames >= ENOUGH_FRAMES && samples >= ENOUGH_SAMPLES)
            || samples >= memory::cloud_samples(engine.memory)
    }

    /// Starts its job, and gives each rider's property with what the writer awaits of it.
    pub fn start(self, engine: &Engine) -> Vec<(usize, Started)> {
        let awaited = |rider: &Rider| {
            let (fulfiller, coded) = promise();
            (fulfiller, (rider.property, Started { coded, bytes: rider.bytes() }))
        };
        let (fulfillers, started): (Vec<_>, Vec<_>) = self.riders.iter().map(awaited).unzip();
        let at_once = memory::concurrent_tasks(engine.memory, memory::cloud_workspace(self.samples()));
        engine.scheduler.run(scheduler::is_alone(), Cost::one_of(at_once, usize::MAX), move |_| match self.code() {
            Ok(all) => fulfillers.into_iter().zip(all).for_each(|(fulfiller, coded)| fulfiller.fulfil(Ok(coded))),
            Err(error) => fulfillers.into_iter().for_each(|fulfiller| fulfiller.fulfil(Err(error.clone()))),
        });
        started
    }

    fn code(self) -> Result<Vec<Coded>> {
        let positions = &self.riders[0];
        let counts = Vec::from_iter(positions.counts());
        let links = follow::links(&positions.frames, &self.ids, positions.terms.tolerance);
        let lives_payload: Arc<[u8]> = Lives::write(links)?.into();
        let lives = Lives::read(&lives_payload, &counts)?;
        let groups = lives.samples().div_ceil(GROUP_SAMPLES).max(1);
        let (position_paths, guides, _) = code_paths::<3>(positions, &lives, groups, &[])?;

        let code = |(number, rider): (usize, &Rider)| {
            let (paths, is_guided) = match number {
                0 => (Arc::clone(&position_paths), false),
                _ => by_channels!(rider.terms.channels, C => {
                    code_paths::<C>(rider, &lives, groups, &guides).map(|(paths, _, is_guided)| (paths, is_guided))?
                }),
            };
            let guides = if is_guided { Arc::clone(&position_paths) } else { Arc::default() };
            let decoded = cloud::read(&lives, rider.terms.channels, &paths, &guides)?;
            let (deviation, totals) = rider.measure(&decoded, &self.times)?;
            Ok(Coded {
                first_sample: rider.first_sample,
                counts: counts.clone(),
                lives: Arc::clone(&lives_payload),
                decoded: if rider.terms.keeps_decoded { decoded } else { Vec::new() },
                paths,
                guides,
                deviation,
                totals,
            })
        };
        self.riders.iter().enumerate().map(code).collect()
    }
}

/// Each group's payload, each life's decoded path, and whether the `guides` are used.
type Paths<const C: usize> = (Arc<[Vec<u8>]>, Vec<Path<C>>, bool);

fn code_paths<const C: usize>(rider: &Rider, lives: &Lives, groups: usize, guides: &[Path<3>]) -> Result<Paths<C>> {
    let tolerance = rider.terms.tolerance;
    let samples = lives.by_life::<C>(&rider.frames);
    let model = fit::model(&lives.lengths, &samples, guides, tolerance)?;
    let (mut samples, mut guides) = (&samples[..], guides);
    let split = |number: usize| {
        let lengths = lives.group(number, groups);
        let own = samples.split_off(..lengths.iter().map(|&length| usize::from(length)).sum::<usize>());
        (lengths, own.unwrap_or_default(), guides.split_off(..lengths.len()).unwrap_or_default())
    };
    let code = |(lengths, samples, guides)| write_paths(model, tolerance, lengths, samples, guides);
    let coded: Vec<_> = Vec::from_iter((0..groups).map(split)).into_par_iter().map(code).collect::<Result<_>>()?;
    let (payloads, paths): (Vec<_>, Vec<_>) = coded.into_iter().unzip();
    Ok((payloads.into(), paths.into_iter().flatten().collect(), model.guide.is_some()))
}

impl Rider {
    fn counts(&self) -> impl Iterator<Item = usize> {
        self.frames.iter().map(|frame| frame.len() / self.terms.channels)
    }

    fn bytes(&self) -> u64 {
        self.frames.iter().map(|frame| size_of_val(&**frame) as u64).sum()
    }

    /// Checks every decoded sample against the source.
    fn measure(&self, decoded: &[Arc<[f32]>], times: &[f64]) -> Result<(Deviation, Totals)> {
        let Terms { channels, tolerance, .. } = self.terms;
        let measure = |frame: usize| {
            let (source, decoded) = (&self.frames[frame], &decoded[frame]);
            (Deviation::of_errors(source, decoded, channels, times[frame]), Totals::of(source, channels))
        };
        let frames = (0..self.frames.len()).into_par_iter().filter(|&frame| !self.frames[frame].is_empty());
        let (mut deviation, mut totals) = (Deviation::default(), Totals::default());
        for (own_deviation, own_totals) in frames.map(measure).collect::<Vec<_>>() {
            deviation = deviation.merge(own_deviation);
            totals.add(own_totals);
        }
        let Deviation { worst, time, vertex, .. } = deviation;
        ensure!(worst <= tolerance, Corrupt, "particle {vertex} of frame {time} decodes {worst} from its source");
        Ok((deviation, totals))
    }
}
