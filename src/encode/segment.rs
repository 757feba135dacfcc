//! The order of the stages for one segment, written once against the back end's interface.

use std::sync::Arc;

use rayon::prelude::*;

use super::analysis::analyse;
use super::engine::{Engine, Stage};
use super::precision::Precision;
use super::reference::{Partition, Reference};
use super::reuse::Heading;
use super::{prepare, quantise, recombine};
use crate::backend::cpu::Frames;
use crate::backend::{Pending, Projection, Window};
use crate::coding::basis::{self, Model};
use crate::coding::blend::Cuts;
use crate::coding::corrections::{self, Correction};
use crate::coding::holds::{self, Hold};
use crate::coding::layout::{Block, Layout};
use crate::coding::samples::Samples;
use crate::coding::segment::{self, write_section};
use crate::coding::symbols::Matrices;
use crate::coding::{pulls, welds};
use crate::error::{Result, ensure};
use crate::format::bytes::Reader;

/// One segment to code by PCA.
pub struct Job<'a> {
    pub frames: Frames<'a>,
    pub cuts: Cuts,
    pub precision: Precision,
    pub reference: &'a Reference,
    pub previous: Option<&'a (Arc<Partition>, Heading)>,
    /// The diagonal of the box around all its frames.
    pub size: f64,
    /// Whether it ends at a change of motion.
    pub changed: bool,
}

/// A coded segment, and what its bytes decode to.
pub struct Lossy {
    pub bytes: Vec<u8>,
    pub partition: Arc<Partition>,
    pub samples: Samples,
}

impl Job<'_> {
    pub fn code(&self, window: &mut dyn Window, engine: &mut Engine) -> Result<Lossy> {
        let (partition, bases) = analyse(self, window, engine)?;
        let (shape, layout) = (self.frames.shape, &partition.layout);
        let models: Vec<Model> = bases.iter().map(|basis| basis.expand(shape)).collect();
        let symbols = self.predict(window, layout, &models)?;
        engine.timings.lap(Stage::Predict);

        // A GPU searches for corrections while the CPU codes the symbols.
        let bounded = engine.settings.is_bounded();
        let proposed = bounded.then(|| window.correct(shape, layout, &models, self.precision.bound));
        engine.timings.lap(Stage::Correct);

        let mut bytes = Vec::new();
        write_section(&mut bytes, |out| {
            self.precision.bound.grid.write(out);
            basis::write(&bases, shape.channels, out);
        });
        write_section(&mut bytes, |out| {
            recombine::write(Matrices::new(layout, &models), symbols, &engine.settings, out)
        });
        engine.timings.lap(Stage::Recombine);

        let (welds, mut holds) = rayon::join(|| prepare::welds(self.frames), || prepare::holds(self.frames));
        holds.retain(|hold| welds[hold.vertex] as usize == hold.vertex);
        engine.timings.lap(Stage::Prepare);

        let corrections = self.needed(proposed.map_or(Ok(Vec::new()), Pending::wait)?, &welds, &holds)?;
        write_section(&mut bytes, |out| corrections::write(&corrections, shape, out));
        engine.timings.lap(Stage::Correct);

        let mut samples = segment::read_motion(&mut Reader(&bytes), shape, layout)?;
        engine.timings.lap(Stage::Check);

        bytes.extend(self.edit(layout, &welds, &holds, &mut samples)?);
        engine.timings.lap(Stage::Blend);
        Ok(Lossy { bytes, partition, samples })
    }

    fn predict(&self, window: &mut dyn Window, layout: &Layout, models: &[Model]) -> Result<Vec<i32>> {
        let blocks = layout.blocks.par_iter().zip(models).map(|(block, model)| self.projection(layout, block, model));
        // The targets are not needed here, so they are never downloaded.
        drop(window.project(
            self.frames.shape,
            self.precision.scale(),
            &blocks.collect::<Vec<_>>(),
            basis::stride(models),
        ));
        window.predict(layout, models).wait()
    }

    /// The last three sections. Each is measured from the samples so far, and applied to them from its bytes.
    fn edit(&self, layout: &Layout, welds: &[u32], holds: &[Hold], samples: &mut Samples) -> Result<Vec<u8>> {
        let (pose, source, tolerance) = (&self.reference.pose, self.frames.values, self.precision.tolerance);
        let (mut pulled, mut copied) = (Vec::new(), Vec::new());
        write_section(&mut pulled, |out| {
            pulls::write(&pose.clusters, &layout.mixes, self.cuts, tolerance, source, samples, out)
        });
        segment::read_pulls(&mut Reader(&pulled), pose, layout, samples)?;
        write_section(&mut copied, |out| holds::write(holds, self.cuts, tolerance, source, samples, out));
        write_section(&mut copied, |out| welds::write(welds, |vertex| pose.welds[vertex], out));
        segment::read_copies(&mut Reader(&copied), pose, samples)?;
        Ok([pulled, copied].concat())
    }

    fn projection(&self, layout: &Layout, block: &Block, model: &Model) -> Projection {
        let (dimensions, unit) = (self.frames.shape.dimensions(), self.precision.bound.grid.unit());
        Projection {
            vertices: layout.vertices[block.rows.clone()].to_vec(),
            mean: model.mean[..dimensions].iter().map(|&value| value as f32 * unit).collect(),
            vectors: quantise::dual(model, dimensions),
        }
    }

    /// Drops the corrections of samples that a weld or a hold will overwrite.
    fn needed(&self, mut corrections: Vec<Correction>, welds: &[u32], holds: &[Hold]) -> Result<Vec<Correction>> {
        let shape = self.frames.shape;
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
