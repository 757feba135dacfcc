//! Runs `errors.wgsl`, then the tally: what the corrections of some PCA trials would take.

use bytemuck::{Pod, Zeroable};

use super::DEPTH;
use super::probes::Probes;
use super::project::{Place, Projected, is_per_axis};
use super::tally::{self, Tallied};
use crate::backend::probe::MEASURED;
use crate::backend::{PcaProbe, PcaTrial};
use crate::coding::predict::STEP;
use crate::coding::samples::stride;
use crate::error::Result;
use crate::gpu::{Batch, Buffer, Groups, Kernel, constants, params, shaders};
use crate::math::lanes::LANES;

params! {
    struct Params {
        tasks: u32,
        channels: u32,
    }
}

pub static ERRORS: Kernel = Kernel {
    name: "errors",
    params: Params::WGSL,
    constants: constants![DEPTH: u32, MEASURED: u32, NOISE_ROWS: u32 = LANES],
    sources: shaders!["search", "product", "errors"],
};

/// A trial that has a bound, and has been quantised.
pub struct Bounded<'a> {
    pub trial: &'a PcaTrial,
    pub radius: i32,
    pub given: &'a PcaProbe,
    /// Where its probe was projected to.
    pub place: &'a Place,
    pub first_coefficient: usize,
}

/// What all trials of a round read.
pub struct Inputs<'a> {
    pub probes: &'a Probes,
    pub projected: &'a Projected,
    pub coefficients: &'a Buffer,
    /// The CPU twin's own.
    pub noise: &'a Buffer,
    pub channels: usize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Trial {
    /// Where its workgroups end.
    end: u32,
    measured: u32,
    frames: u32,
    /// Where the first measured row's coefficients start, the length of a row of them, and their unit on the grid.
    first_coefficient: u32,
    stride: u32,
    unit: f32,
    /// Where that row's trajectory starts.
    first_value: u32,
    /// From one frame to the next, in a trajectory and in a vector.
    frame_step: u32,
    first_square: u32,
}

/// One axis of per-axis PCA, or one channel of joint PCA.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Axis {
    /// Its first frame in its first vector.
    first_entry: u32,
    first_component: u32,
    /// How many of its vectors the trial codes.
    kept: u32,
    /// Its first frame in a trajectory.
    offset: u32,
    noise: f32,
}

impl Bounded<'_> {
    fn axis(&self, channel: usize) -> Axis {
        let projection = &self.given.projection;
        let is_per_axis = is_per_axis(projection);
        let number = if is_per_axis { channel } else { 0 };
        let place = self.place.axes[number];
        let components = &projection.axes[number].components;
        Axis {
            first_entry: (place.first_entry + if is_per_axis { 0 } else { channel }) as u32,
            first_component: place.first_component as u32,
            kept: components.partition_point(|&component| component < self.trial.predictor.components) as u32,
            offset: (if is_per_axis { channel * self.given.view.frames.len() } else { channel }) as u32,
            noise: self.trial.noise[number],
        }
    }
}

/// Gives one `f32` for each trial.
pub fn correction_bits(batch: &mut Batch, inputs: &Inputs, trials: &[Bounded]) -> Result<Buffer> {
    let &Inputs { probes, projected, coefficients, noise, channels } = inputs;
    let tile = batch.device.tuning.tile();
    let mut table = Vec::with_capacity(trials.len());
    let mut axes = Vec::with_capacity(trials.len() * channels);
    let mut tallied = Vec::with_capacity(trials.len());
    let mut end = 0;
    let mut squares = 0;
    let mut operations = 0;
    for own @ Bounded { trial, given, .. } in trials {
        let probe = probes.places[trial.probe];
        let frames = given.view.frames.len();
        let stride = stride([trial.predictor.components]);
        end += frames.div_ceil(tile) * probe.measured.div_ceil(tile);
        table.push(Trial {
            end: end as u32,
            measured: probe.measured as u32,
            frames: frames as u32,
            first_coefficient: (own.first_coefficient + probe.rim * stride) as u32,
            stride: stride as u32,
            unit: trial.step / STEP as f32,
            first_value: (own.place.first_value + probe.rim * frames * channels) as u32,
            frame_step: if is_per_axis(&given.projection) { 1 } else { channels as u32 },
            first_square: squares as u32,
        });
        for axis in (0..channels).map(|channel| own.axis(channel)) {
            operations += frames * probe.measured * (2 * axis.kept as usize + 5);
            axes.push(axis);
        }
        tallied.push(Tallied { probe: trial.probe, first: squares, frames, radius: own.radius });
        squares += frames * probe.measured;
    }

    let squares = batch.device.buffer::<f32>(squares)?;
    let params = Params { tasks: table.len() as u32, channels: channels as u32 };
    let Projected { trajectories, entries, components, .. } = projected;
    let buffers =
        [&batch.table(&table)?, &batch.table(&axes)?, trajectories, entries, components, coefficients, noise, &squares];
    batch.dispatch(&ERRORS, params, &buffers, Groups::sharing(end, operations))?;
    batch.count(&ERRORS, operations as f64, ((channels + 1) * squares.bytes()) as f64);
    tally::correction_bits(batch, probes, &squares, &tallied)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::layout_check::assert_layout;

    #[test]
    fn structs_are_alike_in_both_languages() {
        assert_layout!(ERRORS, Trial: end measured frames first_coefficient stride unit first_value frame_step
            first_square);
        assert_layout!(ERRORS, Axis: first_entry first_component kept offset noise);
    }
}
