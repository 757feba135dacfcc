//! The order of the stages for one segment, written once against the back end's interface.

use std::sync::Arc;

use rayon::prelude::*;

use super::engine::{Engine, Stage};
use super::estimate::{self, Residuals};
use super::options::Settings;
use super::pca::{self, Components, Moments};
use super::precision::Precision;
use super::reference::{Partition, Reference};
use super::region::{self, Heading};
use super::{prepare, quantise, recombine};
use crate::backend::cpu::Frames;
use crate::backend::{Projection, Window};
use crate::coding::basis::{self, Basis, Model};
use crate::coding::blend::Cuts;
use crate::coding::corrections::{self, Correction};
use crate::coding::holds::{self, Hold};
use crate::coding::layout::{Block, Layout};
use crate::coding::regions::Regions;
use crate::coding::samples::Samples;
use crate::coding::segment::{self, write_section};
use crate::coding::symbols::Matrices;
use crate::coding::{pulls, welds};
use crate::error::{Result, ensure};
use crate::format::bytes::Reader;

/// Regions must be estimated this much smaller, since the estimate misses the poorer prediction along their borders.
const REGION_MARGIN: f64 = 1.05;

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
        let (shape, Reference { pose, .. }) = (self.frames.shape, self.reference);
        let (partition, bases) = self.analyse(window, engine)?;
        let layout = &partition.layout;

        let models: Vec<Model> = bases.iter().map(|basis| basis.expand(shape)).collect();
        let blocks: Vec<_> =
            layout.blocks.par_iter().zip(&models).map(|(block, model)| self.projection(layout, block, model)).collect();
        // The targets are not needed here, so they are never downloaded.
        drop(window.project(shape, self.precision.scale(), &blocks, basis::stride(&models)));
        let symbols = window.predict(layout, &models).wait()?;
        engine.timings.lap(Stage::Predict);

        let proposed =
            engine.settings.is_bounded().then(|| window.correct(shape, layout, &models, self.precision.bound));
        engine.timings.lap(Stage::Correct);
        let mut bytes = Vec::new();
        write_section(&mut bytes, |out| {
            self.precision.bound.grid.write(out);
            basis::write(&bases, shape.channels, out);
        });
        let matrices = Matrices::new(layout, &models);
        let survey = matrices.survey(&symbols);
        let groups = recombine::groups(matrices, &symbols, &survey.1, &engine.settings);
        write_section(&mut bytes, |out| matrices.write(&symbols, &survey, &groups, out));
        drop((symbols, survey));
        engine.timings.lap(Stage::Recombine);

        let (welds, mut holds) = rayon::join(|| prepare::welds(self.frames), || prepare::holds(self.frames));
        holds.retain(|hold| welds[hold.vertex] as usize == hold.vertex);
        engine.timings.lap(Stage::Prepare);

        let corrections = self.needed(proposed.map_or(Ok(Vec::new()), |pending| pending.wait())?, &welds, &holds)?;
        write_section(&mut bytes, |out| corrections::write(&corrections, shape, out));
        engine.timings.lap(Stage::Correct);
        let mut samples = segment::read_motion(&mut Reader(&bytes), shape, layout)?;
        engine.timings.lap(Stage::Check);

        // Each edit is measured from what the bytes before it decode to.
        let (source, tolerance) = (self.frames.values, self.precision.tolerance);
        let mut start = bytes.len();
        write_section(&mut bytes, |out| {
            pulls::write(&pose.clusters, &layout.mixes, self.cuts, tolerance, source, &samples, out)
        });
        segment::read_pulls(&mut Reader(&bytes[start..]), pose, layout, &mut samples)?;
        start = bytes.len();
        write_section(&mut bytes, |out| holds::write(&holds, self.cuts, tolerance, source, &samples, out));
        write_section(&mut bytes, |out| welds::write(&welds, |vertex| pose.welds[vertex], out));
        segment::read_copies(&mut Reader(&bytes[start..]), pose, &mut samples)?;
        engine.timings.lap(Stage::Blend);
        Ok(Lossy { bytes, partition, samples })
    }

    /// Settles the regions, and a basis for each.
    fn analyse(&self, window: &mut dyn Window, engine: &mut Engine) -> Result<(Arc<Partition>, Vec<Basis>)> {
        let (settings, Reference { pose, graph, order, whole, .. }) = (engine.settings, self.reference);
        let reused =
            self.previous.filter(|(_, heading)| Heading::at_start(self.frames, self.reference).continues(heading));
        // The paper leaves a window with no change of motion in one piece.
        let stays_whole = settings.regions == 1 || !(settings.is_bounded() || self.changed);
        let settled = reused.map(|(partition, _)| partition).or(stays_whole.then_some(whole));
        let regions = match settled {
            Some(partition) => partition.regions.clone(),
            None => {
                region::find(window, self.frames, self.reference, [self.size, self.precision.tolerance], &settings)?
            }
        };
        engine.timings.lap(Stage::Region);

        let members = regions.members(&regions.guests(graph), order.iter().copied());
        let moments = pca::moments(window, self.frames, self.precision.scale(), members)?;
        engine.timings.lap(Stage::Covariance);

        let residuals = Residuals::sample(self.frames, self.precision.scale(), &whole.layout, order);
        let contested = settled.is_none() && settings.is_bounded() && moments.len() > 1;
        let pooled = || {
            self.bases(
                &[Moments { rows: order.len(), ..Moments::pool(&moments) }],
                &whole.regions,
                &residuals,
                &settings,
            )
        };
        let ((bases, bits), rival) =
            rayon::join(|| self.bases(&moments, &regions, &residuals, &settings), || contested.then(pooled));
        engine.timings.lap(Stage::Eigen);

        let chosen = match (settled, rival) {
            (Some(partition), _) => (Arc::clone(partition), bases),
            (None, Some((bases, rival))) if rival <= bits * REGION_MARGIN + 8.0 * regions.write().len() as f64 => {
                (Arc::clone(whole), bases)
            }
            _ if moments.len() == 1 => (Arc::clone(whole), bases),
            _ => (Partition::new(pose, graph, regions), bases),
        };
        engine.timings.lap(Stage::Region);
        Ok(chosen)
    }

    /// For each block the PCA form that is estimated to be smaller, and the bits of them all.
    fn bases(
        &self,
        moments: &[Moments],
        regions: &Regions,
        residuals: &Residuals,
        settings: &Settings,
    ) -> (Vec<Basis>, f64) {
        let (shape, step) = (self.frames.shape, self.precision.step);
        let of_block = |(region, moments): (usize, &Moments)| {
            let sample =
                residuals.select(shape.dimensions(), |vertex| usize::from(regions.labels[vertex as usize]) == region);
            let rate = |mut components: Components| {
                settings.variance.inspect(|&share| components.keep_share(share, moments));
                let basis = quantise::basis(moments, &components, step);
                let bits = estimate::bits(&basis, shape, moments.rows, &sample);
                (basis, bits)
            };
            let floor = quantise::floor(moments, step);
            let (joint, per_axis) =
                rayon::join(|| rate(moments.joint(floor)), || rate(moments.per_axis(shape.channels, floor)));
            std::cmp::min_by(joint, per_axis, |a, b| a.1.total_cmp(&b.1))
        };
        let (bases, bits): (Vec<Basis>, Vec<f64>) = moments.par_iter().enumerate().map(of_block).unzip();
        (bases, bits.iter().sum())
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
