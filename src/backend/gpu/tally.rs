//! Runs `tally.wgsl`: from a trial's squared errors to the bits of its corrections.

use bytemuck::{Pod, Zeroable};

use super::probes::Probes;
use crate::backend::probe::{MEASURED, OFFSET_BITS};
use crate::error::Result;
use crate::gpu::{Batch, Buffer, Groups, Kernel, constants, params, shaders};

params! {
    struct Params {}
}

pub static TALLY: Kernel = Kernel {
    name: "tally",
    params: Params::WGSL,
    constants: constants![MEASURED: u32, OFFSET_BITS: f32],
    sources: shaders!["reduce", "tally"],
};

/// For each square.
const OPERATIONS: usize = 10;

/// One trial's squared errors: by frame, then by measured row.
pub struct Tallied {
    /// The number of its probe's place.
    pub probe: usize,
    /// Where its squares start.
    pub first: usize,
    pub frames: usize,
    pub radius: i32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tally {
    /// That of the first measured row.
    first_weight: u32,
    measured: u32,
    frames: u32,
    first_square: u32,
    /// What takes the radius's square to 1.
    scale: f32,
}

/// Gives one `f32` for each trial.
pub fn correction_bits(batch: &mut Batch, probes: &Probes, squares: &Buffer, trials: &[Tallied]) -> Result<Buffer> {
    let entry = |trial: &Tallied| {
        let place = probes.places[trial.probe];
        Tally {
            first_weight: (place.first + place.rim) as u32,
            measured: place.measured as u32,
            frames: trial.frames as u32,
            first_square: trial.first as u32,
            scale: (trial.radius as f32).powi(-2),
        }
    };
    let table = batch.table(&Vec::from_iter(trials.iter().map(entry)))?;
    let bits = batch.device.buffer::<f32>(trials.len())?;
    let count: usize = trials.iter().map(|trial| trial.frames * probes.places[trial.probe].measured).sum();
    let groups = Groups::sharing(trials.len(), OPERATIONS * count);
    batch.dispatch(&TALLY, Params {}, &[&table, &probes.weights, squares, &bits], groups)?;
    batch.count(&TALLY, (OPERATIONS * count) as f64, (count * size_of::<f32>()) as f64);
    Ok(bits)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::layout_check::assert_layout;

    #[test]
    fn structs_are_alike_in_both_languages() {
        assert_layout!(TALLY, Tally: first_weight measured frames first_square scale);
    }
}
