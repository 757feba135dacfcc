//! The back end's part of a segment: from its choices to the bytes of its motion. Its symbols stay there.

use rayon::prelude::*;

use super::overwritten::Overwritten;
use super::sampled::DeviceCorrected;
use super::{Lossy, recombine};
use crate::backend::cpu::project::project;
use crate::backend::{Loaded, Projection, Quantised, Quantiser};
use crate::coding::corrections::Correction;
use crate::coding::layout::{Block, Layout};
use crate::coding::predict::{Predictor, STEP};
use crate::coding::samples::stride;
use crate::coding::segment::{Form, section};
use crate::encode::analyse::{basis, bodies};
use crate::encode::clock::{Clock, Stage};
use crate::encode::options::Check;
use crate::encode::search::choice::Mode;
use crate::encode::search::trials::{self, Fit};
use crate::error::{Result, ensure};
use crate::math::lanes::ROUND_LIMIT;

/// Rows of each block that the CPU projects again, to check a device.
const SPOT_CHECKS: usize = 64;
/// What `f32` sums may miss, as a share of a row's largest coefficient.
const SLACK: f32 = 1e-4;

/// Quantised cloth hardly ever lies so many steps from its source: fewer than one sample in so many does.
const CLOTH_STEPS: f32 = 16.0;
const STRAY_SAMPLES: usize = 8;

pub struct Encoded {
    /// The first three sections: the basis, the coefficients and the bodies.
    pub sections: [Vec<u8>; 3],
    /// What a device was asked. The CPU is not checked against itself.
    asked: Option<Quantiser>,
    /// Only where the CPU is to check a sample.
    pub corrected: Option<DeviceCorrected>,
}

impl Lossy<'_> {
    /// `check` is the one that was asked for, if the back end is a device.
    pub fn encode(&self, loaded: &dyn Loaded, check: Option<Check>, clock: &mut Clock) -> Result<Encoded> {
        let scope = self.scope;
        let shape = scope.frames.shape;
        let layout = &self.choice.partition.layout;
        let (form, quantiser) = self.quantiser();
        let has_rows = !layout.blocks.is_empty();
        let mut quantised = has_rows.then(|| loaded.quantise(&scope.view(), layout, &quantiser)).transpose()?;
        clock.lap(Stage::Predict);

        // A device quantises meanwhile.
        let basis = section(|out| {
            scope.precision.bound.grid.write(out);
            form.write(shape.channels, out);
        });
        let bodies = section(|out| bodies::write(scope, &self.choice.rigid.bodies, layout, out));
        let coefficients = recombine::write(&form.matrices(layout, shape), quantised.as_deref_mut(), scope.settings)?;
        clock.lap(Stage::Recombine);

        let corrected = match quantised.as_deref_mut() {
            Some(quantised) if check == Some(Check::Sample) => self.correct_on_device(quantised, &form)?,
            _ => None,
        };
        clock.lap(Stage::Correct);
        Ok(Encoded { sections: [basis, coefficients, bodies], asked: check.map(|_| quantiser), corrected })
    }

    fn quantiser(&self) -> (Form, Quantiser) {
        let layout = &self.choice.partition.layout;
        match &self.choice.mode {
            Mode::Pca(fits) => {
                let projection = |(block, fit): (&Block, &Fit)| {
                    basis::projection(self.scope, &fit.basis, layout.vertices[block.rows.clone()].to_vec())
                };
                let projections = layout.blocks.par_iter().zip(fits).map(projection).collect();
                let predictors = fits.iter().map(|fit| fit.predictor.clone()).collect();
                (
                    Form::Pca(fits.iter().map(|fit| fit.basis.clone()).collect()),
                    Quantiser::Pca { projections, predictors },
                )
            }
            Mode::Cloth(params) => {
                let cloth = trials::cloth(self.scope, *params);
                let pose = self.scope.reference.pose.clone();
                (Form::Cloth(cloth), Quantiser::Cloth { cloth, rounding: params.rounding(), pose })
            }
        }
    }

    /// `None` where the CPU needs every sample anyway: for normals, pulls, bodies or escapes.
    fn correct_on_device(&self, quantised: &mut dyn Quantised, form: &Form) -> Result<Option<DeviceCorrected>> {
        let layout = &self.choice.partition.layout;
        let is_plain = self.segment.is_bounded && layout.bodies.is_empty() && self.escapes.0.is_empty();
        if !is_plain || self.segment.keeps_decoded {
            return Ok(None);
        }
        let models = match form {
            Form::Pca(bases) => bases.par_iter().map(|basis| basis.model(self.scope.frames.shape)).collect(),
            _ => Vec::new(),
        };
        let overwritten = Overwritten::find(self);
        let corrected =
            quantised.correct(&Vec::from_iter(&models), self.scope.precision.bound, &overwritten.anchors())?;
        Ok(Some(DeviceCorrected { corrected, overwritten }))
    }

    /// Checks that some rows of PCA decode to within a step of their targets. `layout` is that of the coefficients.
    ///
    /// Corrections would mend whatever a device got wrong, but at a cost in bytes that nobody would be told of.
    pub(super) fn spot_check(&self, encoded: &Encoded, layout: &Layout, coefficients: &[i32]) -> Result<()> {
        let Some(Quantiser::Pca { projections, predictors }) = &encoded.asked else { return Ok(()) };
        let stride = stride(predictors.iter().map(|predictor| predictor.components));
        for ((block, projection), predictor) in layout.blocks.iter().zip(projections).zip(predictors) {
            let rows = block.rows.clone().step_by(block.rows.len().div_ceil(SPOT_CHECKS));
            let vertices = rows.clone().map(|row| layout.vertices[row]).collect();
            let few = Projection { vertices, mean: projection.mean.clone(), axes: projection.axes.clone() };
            let targets = project(self.scope.frames, self.scope.precision.scale(), &[few], stride);
            for (row, targets) in rows.zip(targets.chunks(stride)) {
                let agrees = is_near(predictor, targets, &coefficients[row * stride..]);
                ensure!(agrees, Device, "the coefficients of vertex {} are not the CPU's", layout.vertices[row]);
            }
        }
        Ok(())
    }

    /// The same for the cloth mode, by the corrections that so many samples needed.
    pub(super) fn cloth_check(&self, encoded: &Encoded, corrections: &[Correction], samples: usize) -> Result<()> {
        let Some(Quantiser::Cloth { cloth, .. }) = &encoded.asked else { return Ok(()) };
        let most_quanta = (CLOTH_STEPS * cloth.step / self.scope.precision.bound.grid.quantum as f32) as u32;
        let strays = corrections.iter().filter(|it| it.offset.iter().any(|part| part.unsigned_abs() > most_quanta));
        ensure!(STRAY_SAMPLES * strays.count() <= samples, Device, "the cloth's symbols do not follow its source");
        Ok(())
    }
}

/// Whether a row's coefficients lie within a step of their targets.
fn is_near(predictor: &Predictor, targets: &[f32], coefficients: &[i32]) -> bool {
    let allowed = STEP as f32 + 1.0 + SLACK * targets.iter().fold(0.0, |most, target| target.abs().max(most));
    targets.iter().zip(coefficients).enumerate().all(|(component, (&target, &found))| {
        let limit = if component < predictor.wide { ROUND_LIMIT } else { i16::MAX.into() };
        (target.clamp(-limit, limit) - found as f32).abs() <= allowed
    })
}
