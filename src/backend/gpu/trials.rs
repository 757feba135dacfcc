//! PCA trials. A call takes one wait, and its trials share every dispatch: each is a block to `learn` and `predict`.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::entropy::{self, Estimated};
use super::errors::{self, Bounded, Inputs};
use super::frames::Frames;
use super::predict::{Predicting, predict};
use super::probes::Probes;
use super::project::{Projected, Projecting, project};
use super::rounds;
use crate::backend::probe::MEASURED;
use crate::backend::{PcaProbe, PcaTrial, PcaTrials};
use crate::coding::layout::WEIGHT_BITS;
use crate::coding::predict::STEP;
use crate::coding::samples::stride;
use crate::error::Result;
use crate::gpu::{Batch, Buffer, Device, Groups, Kernel, Ticket, constants, params, shaders};
use crate::math::kriging::NEIGHBOURS;

params! {
    struct Params {
        tasks: u32,
    }
}

pub static SIZES: Kernel = Kernel {
    name: "sizes",
    params: Params::WGSL,
    constants: constants![NEIGHBOURS: u32, WEIGHT_BITS: u32, MEASURED: u32],
    sources: shaders!["search", "rows", "reduce", "sizes"],
};

pub struct GpuTrials {
    device: Arc<Device>,
    noise: Buffer,
    channels: usize,
    given: Vec<PcaProbe>,
    probes: Probes,
    /// There is one, unless the probes outgrow a buffer.
    sets: Vec<ProbeSet>,
    sizes: Vec<Vec<[f32; 2]>>,
}

/// Consecutive probes that were projected together.
struct ProbeSet {
    numbers: Range<usize>,
    projected: Projected,
}

/// One probe, to `sizes.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sizing {
    /// Where its workgroups end.
    end: u32,
    first_row: u32,
    rim: u32,
    measured: u32,
    first_target: u32,
    stride: u32,
}

/// One `f32` for each of some trials.
struct Bits {
    numbers: Vec<usize>,
    buffer: Buffer,
}

impl GpuTrials {
    /// `frames` are all that are loaded, at the scale of the probes' views.
    pub fn new(device: &Arc<Device>, frames: &Frames, noise: Buffer, given: &[PcaProbe]) -> Result<Self> {
        let probes = Probes::new(device, &Vec::from_iter(given.iter().map(|given| &given.probe)))?;
        let mut batch = device.batch();

        let mut blocks = Vec::with_capacity(given.len());
        for (PcaProbe { view, projection, .. }, place) in given.iter().zip(&probes.places) {
            let stride = stride([projection.components()]);
            blocks.push(Projecting { projection, frames: view.frames.clone(), first_row: place.first, stride });
        }
        // The largest of a probe's trajectories, its vectors and its targets.
        let bytes = |&Projecting { projection, stride, .. }: &Projecting| {
            projection.vertices.len().max(stride) * projection.mean.len().max(stride) * size_of::<f32>()
        };
        let mut sets = Vec::new();
        let mut tickets = Vec::new();
        for numbers in rounds(blocks.iter().map(bytes), device.tuning.buffer_bytes) {
            let projected = project(&mut batch, frames, &probes.vertices, &blocks[numbers.clone()])?;
            let set = ProbeSet { numbers, projected };
            tickets.push(set.sizes(&mut batch, &probes)?);
            sets.push(set);
        }

        let downloads = batch.wait()?;
        let mut sizes = Vec::with_capacity(given.len());
        for (set, ticket) in sets.iter().zip(tickets) {
            downloads.with(ticket, |mut padded| {
                for block in &blocks[set.numbers.clone()] {
                    sizes.push(padded[..block.projection.components()].to_vec());
                    padded = &padded[block.stride..];
                }
            })?;
        }
        let channels = frames.shape.channels;
        Ok(Self { device: Arc::clone(device), noise, channels, given: given.to_vec(), probes, sets, sizes })
    }

    /// Records some of the trials, whose probes are all in one set. Gives their symbols' and corrections' bits.
    fn record(&self, batch: &mut Batch, set: &ProbeSet, trials: &[PcaTrial], numbers: &[usize]) -> Result<[Bits; 2]> {
        let block = |&number: &usize| {
            let trial = &trials[number];
            Predicting {
                block: &self.given[trial.probe].probe.layout.blocks[0],
                first_row: self.probes.places[trial.probe].first,
                predictor: &trial.predictor,
                targets: &set.projected.places[trial.probe - set.numbers.start],
                target_scale: STEP as f32 / trial.step,
                stride: stride([trial.predictor.components]),
            }
        };
        let blocks: Vec<Predicting> = numbers.iter().map(block).collect();
        let predicted = predict(batch, &self.probes.rows, &set.projected.targets, &blocks)?;

        let mut candidates = Vec::with_capacity(numbers.len());
        let mut bounded = Vec::new();
        let mut bounded_numbers = Vec::new();
        for ((&number, block), &first) in numbers.iter().zip(&blocks).zip(&predicted.firsts) {
            let trial = &trials[number];
            candidates.push(Estimated {
                probe: trial.probe,
                first,
                stride: block.stride,
                components: trial.predictor.components,
            });
            if let Some(radius) = trial.radius {
                let given = &self.given[trial.probe];
                bounded.push(Bounded { trial, radius, given, place: block.targets, first_coefficient: first });
                bounded_numbers.push(number);
            }
        }
        let inputs = Inputs {
            probes: &self.probes,
            projected: &set.projected,
            coefficients: &predicted.coefficients,
            noise: &self.noise,
            channels: self.channels,
        };
        let symbols = entropy::symbol_bits(batch, &self.probes, &predicted.symbols, &candidates)?;
        let corrections = errors::correction_bits(batch, &inputs, &bounded)?;
        Ok([
            Bits { numbers: numbers.to_vec(), buffer: symbols },
            Bits { numbers: bounded_numbers, buffer: corrections },
        ])
    }

    /// The larger of a trial's symbols and its squared errors, and no less than the counts of its symbols.
    fn bytes(&self, trial: &PcaTrial) -> usize {
        let place = self.probes.places[trial.probe];
        let symbols = place.rows * stride([trial.predictor.components]);
        let squares = place.measured * self.given[trial.probe].view.frames.len();
        (symbols.max(squares) * size_of::<f32>()).max(32 << 10)
    }
}

impl ProbeSet {
    /// Asks for a padded row of sizes for each probe.
    fn sizes(&self, batch: &mut Batch, probes: &Probes) -> Result<Ticket<[f32; 2]>> {
        let side = batch.device.tuning.side;
        let mut table = Vec::with_capacity(self.numbers.len());
        let mut columns = 0;
        let mut coefficients = 0;
        for (probe, place) in probes.places[self.numbers.clone()].iter().zip(&self.projected.places) {
            columns += place.stride;
            coefficients += probe.measured * place.stride;
            table.push(Sizing {
                end: (columns / side) as u32,
                first_row: probe.first as u32,
                rim: probe.rim as u32,
                measured: probe.measured as u32,
                first_target: place.first_target as u32,
                stride: place.stride as u32,
            });
        }
        let sizes = batch.device.buffer::<[f32; 2]>(columns)?;
        let operations = coefficients * (3 * NEIGHBOURS + 4);
        let buffers = [&batch.table(&table)?, &probes.rows, &probes.weights, &self.projected.targets, &sizes];
        let params = Params { tasks: table.len() as u32 };
        batch.dispatch(&SIZES, params, &buffers, Groups::sharing(columns / side, operations))?;
        batch.count(&SIZES, operations as f64, self.projected.targets.bytes() as f64);
        batch.download(&sizes, columns)
    }
}

impl PcaTrials for GpuTrials {
    fn sizes(&self) -> &[Vec<[f32; 2]>] {
        &self.sizes
    }

    fn bits(&self, trials: &[PcaTrial]) -> Result<Vec<f64>> {
        let mut batch = self.device.batch();
        let mut parts = Vec::new();
        for set in &self.sets {
            let numbers: Vec<usize> = (0..trials.len()).filter(|&it| set.numbers.contains(&trials[it].probe)).collect();
            let sizes = numbers.iter().map(|&number| self.bytes(&trials[number]));
            for round in rounds(sizes, self.device.tuning.buffer_bytes) {
                if !parts.is_empty() {
                    // Once the last round is submitted, this one can have its buffers.
                    std::mem::replace(&mut batch, self.device.batch()).submit()?;
                }
                parts.extend(self.record(&mut batch, set, trials, &numbers[round])?);
            }
        }

        let download = |part: &Bits| batch.download::<f32>(&part.buffer, part.numbers.len());
        let tickets = parts.iter().map(download).collect::<Result<Vec<_>>>()?;
        let downloads = batch.wait()?;
        let mut bits = vec![0.0; trials.len()];
        for (part, ticket) in parts.iter().zip(tickets) {
            for (&number, found) in part.numbers.iter().zip(downloads.get(ticket)?) {
                bits[number] += f64::from(found);
            }
        }
        Ok(bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::layout_check::assert_layout;

    #[test]
    fn structs_are_alike_in_both_languages() {
        assert_layout!(SIZES, Sizing: end first_row rim measured first_target stride);
    }
}
