//! The encoder as its caller sees it: it vets each frame at once, and writes what the pipeline has made.

use std::io::Write;

use super::foresight::Foresight;
use super::options::Options;
use super::pipeline::coordinator::{Coordinator, Outcome, Samples};
use super::pipeline::worker::Worker;
use super::surroundings::Surroundings;
use crate::Recipe;
use crate::error::{Context, Result, ensure};
use crate::format::limits;
use crate::scene::{Frame, Scene, Sink, Timing, Value};

/// Writes an `.i3d` file from frames [pushed](Sink::push) one at a time.
///
/// It holds one window of frames per vertex property, and writes each segment once it has closed, without seeking.
/// Before that, the CPU decodes the segment's bytes and checks every sample, unless the options ask for a
/// [sample](super::Check::Sample). After an error the output is of no use.
///
/// Segments are coded on rayon's global pool while further frames queue, so a push is short, and it may report the
/// error of an earlier frame. On a thread of a pool, or with a pool of one thread, each push does its own work.
pub struct Encoder<W> {
    output: W,
    worker: Worker,
    scene: Scene,
    /// The values of the constants, the latest frame's number, and how many frames there have been.
    constants: Vec<Option<Value>>,
    time: f64,
    frames: usize,
}

impl<W: Write> Encoder<W> {
    /// Starts a file. `tolerances` has one for each [lossy](Scene::lossy) property, in order: a distance in the
    /// object's own space, or for normals an angle in degrees. 0 is lossless.
    pub fn new(output: W, scene: &Scene, tolerances: &[f64], options: Options) -> Result<Self> {
        Self::within(Surroundings::default(), output, scene, tolerances, options)
    }

    /// The same, for a file that says what it was made from, or that is a part of a longer clip.
    pub fn within(
        surroundings: Surroundings,
        output: W,
        scene: &Scene,
        tolerances: &[f64],
        options: Options,
    ) -> Result<Self> {
        Self::foreseeing(Foresight::default(), surroundings, output, scene, tolerances, options)
    }

    /// The same, for a source that has been surveyed.
    pub(crate) fn foreseeing(
        foresight: Foresight,
        surroundings: Surroundings,
        output: W,
        scene: &Scene,
        tolerances: &[f64],
        options: Options,
    ) -> Result<Self> {
        scene.validate()?;
        limits::check("objects or properties", scene.objects.len().max(scene.properties.len()), limits::ITEMS)?;
        let worker = Worker::new(Coordinator::new(scene, tolerances, &options, surroundings, foresight)?);
        let constants = vec![None; scene.properties.len()];
        Ok(Self { output, worker, scene: scene.clone(), constants, time: f64::NEG_INFINITY, frames: 0 })
    }

    /// Waits for the frames so far, and writes the segments that they have closed. Each push writes those that are
    /// ready, so this is needed only before a pause.
    pub fn flush(&mut self) -> Result<()> {
        self.output.write_all(&self.worker.flush()?)?;
        Ok(self.output.flush()?)
    }

    /// Codes the frames that are left, and writes the index.
    pub fn finish(self) -> Result<(W, Outcome)> {
        self.finish_with(None)
    }

    /// The same, with a recipe that was not known at the start.
    pub(crate) fn finish_with(mut self, recipe: Option<Recipe>) -> Result<(W, Outcome)> {
        let (mut coordinator, bytes) = self.worker.take()?;
        recipe.into_iter().for_each(|recipe| coordinator.set_recipe(recipe));
        self.output.write_all(&bytes)?;
        let (rest, outcome) = coordinator.finish()?;
        self.output.write_all(&rest)?;
        self.output.flush()?;
        Ok((self.output, outcome))
    }

    fn vet(&mut self, property: usize, value: Option<&Value>) -> Result<()> {
        let (declared, constant) = (&self.scene.properties[property], &mut self.constants[property]);
        if declared.timing == Timing::Constant && self.frames > 0 {
            let stays =
                constant.as_ref().zip(value).map_or(constant.is_none() && value.is_none(), |(a, b)| a.is_same(b));
            ensure!(stays, BadArgument, "it is declared constant, but changes");
            return Ok(());
        }
        let Some(value) = value else { return Ok(()) };
        let (kind, found) = (declared.kind, value.kind());
        ensure!(kind.takes(value), BadArgument, "a {found:?} sample for a {kind:?} property");
        *constant = (declared.timing == Timing::Constant).then(|| value.clone());
        let Value::Vertices(vertices) = value else { return Ok(()) };
        let hint = if declared.is_positions() { "" } else { ", or give the attribute a tolerance of 0" };
        vertices.validate(declared.channels).map_err(|error| error.kind().because(format_args!("{error}{hint}")))
    }
}

impl<W: Write> Sink for Encoder<W> {
    /// Takes the next frame. Frame numbers must increase, and every vertex value must be finite.
    fn push(&mut self, frame: &Frame) -> Result<()> {
        self.push_sampled(frame, &Vec::from_iter(0..self.scene.properties.len()))
    }

    fn push_sampled(&mut self, frame: &Frame, sampled: &[usize]) -> Result<()> {
        let Frame { time, values } = frame;
        let count = self.scene.properties.len();
        ensure!(
            time.is_finite() && self.time < *time,
            BadArgument,
            "frame {time} does not come after the frame before it"
        );
        ensure!(values.len() == count, BadArgument, "{} values for {count} properties", values.len());
        limits::check("frames", self.frames + 1, limits::FRAMES)?;
        let is_sound = sampled.is_sorted_by(|a, b| a < b) && sampled.last().is_none_or(|&last| last < count);
        ensure!(is_sound, BadArgument, "the sampled properties must be the scene's, in ascending order");
        let mut samples = Samples { time: *time, values: Vec::new() };
        for &property in sampled {
            if let Err(error) = self.vet(property, values[property].as_ref()) {
                return Err(error).at(format_args!("frame {time}, {}", self.scene.describe(property)));
            }
            if self.frames == 0 || self.scene.properties[property].timing != Timing::Constant {
                samples.values.extend(values[property].clone().map(|value| (property, value)));
            }
        }
        self.time = *time;
        self.frames += 1;
        Ok(self.output.write_all(&self.worker.push(samples)?)?)
    }
}
