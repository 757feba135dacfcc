//! The order of the stages for one segment, written once against the back end's interface.

use std::sync::Arc;

use rayon::prelude::*;

use super::analysis::{Choice, analyse};
use super::engine::{Stage, Timings};
use super::plan::Planned;
use super::reference::Partition;
use super::reuse::Heading;
use super::scope::Scope;
use super::trial::Fit;
use super::{cloth, prepare, quantise, recombine, rigid};
use crate::backend::cpu::correct::search;
use crate::backend::{Pending, Projection, Window};
use crate::coding::basis::Model;
use crate::coding::blend::Cuts;
use crate::coding::corrections::{self, Correction};
use crate::coding::escapes::{self, Escape};
use crate::coding::holds::{self, Hold};
use crate::coding::layout::{Block, Layout};
use crate::coding::samples::{Samples, stride};
use crate::coding::segment::{self, Form, write_section};
use crate::coding::{pulls, welds};
use crate::error::{Result, ensure};
use crate::format::bytes::Reader;

/// One segment to code within a bound.
pub struct Job<'a> {
    pub scope: Scope<'a>,
    pub planned: &'a Planned,
    pub cuts: Cuts,
    pub escapes: Vec<Escape<'a>>,
    pub previous: Option<&'a (Arc<Partition>, Heading)>,
}

/// A form, its symbols, and the corrections that they need.
type Quantised = (Form, Vec<i32>, Pending<Vec<Correction>>);

/// A coded segment, and what its bytes decode to.
pub struct Lossy {
    pub bytes: Vec<u8>,
    pub partition: Arc<Partition>,
    pub samples: Samples,
}

impl Job<'_> {
    pub fn code(&self, window: &mut dyn Window, timings: &mut Timings) -> Result<Lossy> {
        let Scope { frames, precision, reference, settings, .. } = self.scope;
        let (partition, choice) = analyse(self, window, timings)?;
        let (shape, layout) = (frames.shape, &partition.layout);
        let (form, symbols, proposed) = match choice {
            Choice::Pca(fits) => self.quantise(window, layout, fits, timings)?,
            Choice::Cloth(knobs) => {
                let (cloth, symbols, trajectories) = cloth::code(self.scope, layout, knobs);
                log::debug!("block: cloth, {knobs}");
                timings.lap(Stage::Predict);
                (
                    Form::Cloth(cloth),
                    symbols,
                    Pending::ready(Ok(search(frames, layout, &trajectories, precision.bound))),
                )
            }
        };
        timings.lap(Stage::Correct);

        let mut bytes = Vec::new();
        write_section(&mut bytes, |out| {
            precision.bound.grid.write(out);
            form.write(shape.channels, out);
        });
        write_section(&mut bytes, |out| recombine::write(&form.matrices(layout, shape), symbols, settings, out));
        timings.lap(Stage::Recombine);

        write_section(&mut bytes, |out| rigid::write(self.scope, &self.planned.cast.bodies, layout, out));
        timings.lap(Stage::Predict);

        let (welds, mut holds) = rayon::join(|| prepare::welds(frames), || prepare::holds(frames));
        holds.retain(|hold| welds[hold.vertex] as usize == hold.vertex);
        timings.lap(Stage::Prepare);

        let corrections = self.needed(proposed.wait()?, &welds, &holds)?;
        write_section(&mut bytes, |out| corrections::write(&corrections, shape, out));
        timings.lap(Stage::Correct);

        let mut samples = segment::read_motion(&mut Reader(&bytes), shape, &reference.pose, layout)?;
        timings.lap(Stage::Check);

        bytes.extend(self.edit(layout, &welds, &holds, &mut samples)?);
        timings.lap(Stage::Blend);
        Ok(Lossy { bytes, partition, samples })
    }

    /// Runs the PCA form on the back end. A GPU searches for corrections while the CPU codes the symbols.
    fn quantise(
        &self,
        window: &mut dyn Window,
        layout: &Layout,
        fits: Vec<Fit>,
        timings: &mut Timings,
    ) -> Result<Quantised> {
        let (shape, precision, none) = (self.scope.frames.shape, self.scope.precision, Pending::ready(Ok(Vec::new())));
        if fits.is_empty() {
            return Ok((Form::Pca(Vec::new()), Vec::new(), none));
        }
        let (bases, predictors): (Vec<_>, Vec<_>) = fits.into_iter().map(|fit| (fit.basis, fit.predictor)).unzip();
        let models: Vec<Model> = bases.iter().map(|basis| basis.expand(shape)).collect();
        let blocks = layout.blocks.par_iter().zip(&models).map(|(block, model)| self.projection(layout, block, model));
        let stride = stride(models.iter().map(|model| model.components));
        // The targets are not needed here, so they are never downloaded.
        drop(window.project(shape, precision.scale(), &blocks.collect::<Vec<_>>(), stride));
        let symbols = window.predict(layout, &predictors).wait()?;
        timings.lap(Stage::Predict);
        let proposed =
            self.scope.settings.is_bounded().then(|| window.correct(shape, layout, &models, precision.bound));
        Ok((Form::Pca(bases), symbols, proposed.unwrap_or(none)))
    }

    /// The last four sections. Each is measured from the samples so far, and applied to them from its bytes.
    fn edit(&self, layout: &Layout, welds: &[u32], holds: &[Hold], samples: &mut Samples) -> Result<Vec<u8>> {
        let (pose, source, tolerance) =
            (&self.scope.reference.pose, self.scope.frames.values, self.scope.precision.tolerance);
        let (mut pulled, mut copied) = (Vec::new(), Vec::new());
        write_section(&mut pulled, |out| {
            pulls::write(&pose.clusters, &layout.mixes, self.cuts, tolerance, source, samples, out)
        });
        segment::read_pulls(&mut Reader(&pulled), pose, layout, samples)?;
        write_section(&mut copied, |out| holds::write(holds, self.cuts, tolerance, source, samples, out));
        write_section(&mut copied, |out| welds::write(welds, |vertex| pose.welds[vertex], out));
        write_section(&mut copied, |out| escapes::write(&self.escapes, out));
        segment::read_copies(&mut Reader(&copied), pose, samples)?;
        Ok([pulled, copied].concat())
    }

    fn projection(&self, layout: &Layout, block: &Block, model: &Model) -> Projection {
        let (dimensions, unit) = (self.scope.frames.shape.dimensions(), self.scope.precision.bound.grid.unit());
        Projection {
            vertices: layout.vertices[block.rows.clone()].to_vec(),
            mean: model.mean[..dimensions].iter().map(|&value| value as f32 * unit).collect(),
            vectors: quantise::dual(model, dimensions),
        }
    }

    /// Drops the corrections of samples that a weld or a hold will overwrite.
    fn needed(&self, mut corrections: Vec<Correction>, welds: &[u32], holds: &[Hold]) -> Result<Vec<Correction>> {
        let shape = self.scope.frames.shape;
        let place = |correction: &Correction| (correction.vertex as usize, correction.frame as usize);
        let inside =
            corrections.iter().map(place).all(|(vertex, frame)| vertex < shape.vertices && frame < shape.frames);
        ensure!(inside && corrections.is_sorted_by(|a, b| place(a) < place(b)), Device, "a correction is out of place");
        let mut holds = holds.iter().peekable();
        corrections.retain(|correction| {
            let (vertex, frame) = place(correction);
            while holds.next_if(|hold| (hold.vertex, hold.last) < (vertex, frame)).is_some() {}
            let hold = holds.peek().filter(|hold| hold.vertex == vertex && hold.first <= frame);
            let overwritten = hold.is_some_and(|hold| hold.first < frame || hold.is_anchored(self.cuts, shape.frames));
            welds[vertex] as usize == vertex && !overwritten
        });
        Ok(corrections)
    }
}
