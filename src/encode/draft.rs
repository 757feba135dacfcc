//! The first half of a segment's work: all that needs the back end's window, from the choices to the symbols.

use std::sync::Arc;

use rayon::prelude::*;

use super::analysis::{Choice, analyse};
use super::cast::Cast;
use super::clock::{Clock, Stage};
use super::plan::Planned;
use super::reference::Partition;
use super::reuse::Heading;
use super::scope::Scope;
use super::trial::Fit;
use super::{cloth, guess, quantise};
use crate::backend::cpu::predict::predict;
use crate::backend::cpu::project::project;
use crate::backend::{Projection, Window};
use crate::coding::layout::{Block, Layout};
use crate::coding::predict::{Predictor, STEP};
use crate::coding::samples::stride;
use crate::coding::segment::Form;
use crate::error::{Result, ensure};
use crate::math::lanes::ROUND_LIMIT;

/// Rows of each block that the CPU projects again, to check a device.
const SPOT_CHECKS: usize = 256;
/// What `f32` sums may miss, as a share of a row's largest coefficient.
const SLACK: f32 = 1e-4;

/// One segment to code within a bound.
pub struct Job<'a> {
    pub scope: Scope<'a>,
    pub planned: &'a Planned,
    pub previous: Option<&'a (Arc<Partition>, Heading)>,
}

/// A segment as far as its symbols.
pub struct Draft {
    pub partition: Arc<Partition>,
    pub cast: Arc<Cast>,
    pub form: Form,
    pub symbols: Vec<i32>,
    /// Whether the next segments need not try the cloth form.
    pub shuns_cloth: bool,
    /// What the back end was asked for each block. The cloth form asks nothing.
    projections: Vec<Projection>,
    predictors: Vec<Predictor>,
}

impl Job<'_> {
    pub fn draft(&self, window: &mut dyn Window, clock: &mut Clock) -> Result<Draft> {
        let (scope, cast) = (self.scope, Arc::clone(&self.planned.cast));
        let (partition, (choice, shuns_cloth)) = match scope.settings.estimates {
            true => analyse(self, window, clock).map(|(partition, choice)| (partition, (choice, false)))?,
            false => (Arc::clone(&cast.partition), guess::choice(self, window, clock)?),
        };
        let (layout, mut projections, mut predictors) = (&partition.layout, Vec::new(), Vec::new());
        let (form, symbols) = match choice {
            Choice::Pca(fits) if fits.is_empty() => (Form::Pca(Vec::new()), Vec::new()),
            Choice::Pca(fits) => {
                let of_block = |(block, fit): (&Block, &Fit)| {
                    quantise::projection(scope, &fit.basis, layout.vertices[block.rows.clone()].to_vec())
                };
                projections = layout.blocks.par_iter().zip(&fits).map(of_block).collect();
                let bases;
                (bases, predictors) = fits.into_iter().map(|fit| (fit.basis, fit.predictor)).unzip();
                // The targets are not needed here, so they are never downloaded.
                drop(window.project(scope.frames.shape, scope.precision.scale(), &projections, stride_of(&predictors)));
                (Form::Pca(bases), window.predict(layout, &predictors).wait()?)
            }
            Choice::Cloth(knobs) => {
                log::debug!("block: cloth, {knobs}");
                let (cloth, symbols) = cloth::code(scope, layout, knobs);
                (Form::Cloth(cloth), symbols)
            }
        };
        partition.choose();
        clock.lap(Stage::Predict);
        Ok(Draft { partition, cast, form, symbols, shuns_cloth, projections, predictors })
    }
}

fn stride_of(predictors: &[Predictor]) -> usize {
    stride(predictors.iter().map(|predictor| predictor.components))
}

impl Draft {
    /// Makes the symbols again, on the CPU.
    pub fn redo(&mut self, scope: Scope) {
        let targets = project(scope.frames, scope.precision.scale(), &self.projections, stride_of(&self.predictors));
        self.symbols = predict(&self.partition.layout, &self.predictors, targets).0;
    }

    /// Checks that some rows decode to within a step of their targets.
    ///
    /// Corrections would mend whatever a device got wrong, but at a cost in bytes that nobody would be told of.
    pub fn spot_check(&self, scope: Scope, coefficients: &[i32]) -> Result<()> {
        let (layout, stride): (&Layout, _) = (&self.partition.layout, stride_of(&self.predictors));
        for ((block, projection), predictor) in layout.blocks.iter().zip(&self.projections).zip(&self.predictors) {
            let rows = block.rows.clone().step_by(block.rows.len().div_ceil(SPOT_CHECKS));
            let vertices = rows.clone().map(|row| layout.vertices[row]).collect();
            let few = Projection { vertices, mean: projection.mean.clone(), axes: projection.axes.clone() };
            for (row, targets) in
                rows.zip(project(scope.frames, scope.precision.scale(), &[few], stride).chunks(stride))
            {
                let allowed = STEP as f32 + SLACK * targets.iter().fold(0.0, |most, target| target.abs().max(most));
                let agrees = |(component, (&target, &found)): (usize, (&f32, &i32))| {
                    let limit = if component < predictor.wide { ROUND_LIMIT } else { i16::MAX.into() };
                    (target.clamp(-limit, limit) - found as f32).abs() <= allowed + 1.0
                };
                let all_agree = targets.iter().zip(&coefficients[row * stride..]).enumerate().all(agrees);
                ensure!(all_agree, Device, "the coefficients of vertex {} are not the CPU's", layout.vertices[row]);
            }
        }
        Ok(())
    }
}
