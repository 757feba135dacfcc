//! The frames of one job on the device, and the kernels that start from them.

use std::sync::Arc;

use super::frames::Frames;
use super::quantised::{GpuQuantised, Motion};
use super::rows::Rows;
use super::trials::GpuTrials;
use super::{Kept, cloth, mmd, moments, quantise, stretch};
use crate::backend::cpu::trials::NOISE;
use crate::backend::cpu::{self, CpuLoaded};
use crate::backend::{ClothTrial, Loaded, Moments, PcaProbe, PcaTrials, Quantised, Quantiser, Search, Stretches, View};
use crate::coding::layout::Layout;
use crate::coding::samples::Shape;
use crate::error::Result;
use crate::gpu::{Buffer, Device};

pub struct GpuLoaded {
    device: Arc<Device>,
    kept: Arc<Kept>,
    buffer: Buffer,
    shape: Shape,
    /// The moments read one trajectory of each cloud here.
    host: CpuLoaded,
}

impl GpuLoaded {
    pub fn new(device: &Arc<Device>, kept: &Arc<Kept>, frames: cpu::Frames) -> Result<Self> {
        let values: Vec<&[f32]> = frames.values.iter().map(Arc::as_ref).collect();
        Ok(Self {
            device: Arc::clone(device),
            kept: Arc::clone(kept),
            buffer: device.upload_all(&values)?,
            shape: frames.shape,
            host: CpuLoaded::new(frames),
        })
    }

    pub fn frames(&self, view: &View) -> Frames {
        let shape = Shape { frames: view.frames.len(), ..self.shape };
        Frames { buffer: self.buffer.clone(), shape, first: view.frames.start, scale: view.scale }
    }

    /// A layout's rows go up once, however many segments use it.
    pub fn rows(&self, layout: &Arc<Layout>) -> Result<Rows> {
        self.kept.rows.get(layout, || Rows::upload(&self.device, layout))
    }
}

impl Loaded for GpuLoaded {
    fn mmd(&self, view: &View, search: &Search) -> Result<Vec<f32>> {
        mmd::mmd(&self.device, &self.frames(view), search)
    }

    fn stretch(&self, view: &View, edges: &[[u32; 2]]) -> Result<Stretches> {
        stretch::stretch(&self.device, &self.frames(view), edges)
    }

    fn moments(&self, view: &View, clouds: &[Vec<u32>]) -> Result<Vec<Moments>> {
        moments::moments(&self.device, &self.frames(view), self.host.frames(view), clouds)
    }

    fn probe(&self, probes: &[PcaProbe]) -> Result<Box<dyn PcaTrials>> {
        let scale = probes.first().map_or(1.0, |probe| probe.view.scale);
        let frames = self.frames(&View { frames: 0..self.shape.frames, scale });
        let noise = match self.kept.noise.get() {
            Some(noise) => noise,
            None => {
                let noise = self.device.upload(&NOISE)?;
                self.kept.noise.get_or_init(|| noise)
            }
        };
        Ok(Box::new(GpuTrials::new(&self.device, &frames, noise.clone(), probes)?))
    }

    fn cloth_bits(&self, trials: &[ClothTrial]) -> Result<Vec<f64>> {
        cloth::bits(&self.device, &self.frames(&View { frames: 0..self.shape.frames, scale: 1.0 }), trials)
    }

    fn quantise(&self, view: &View, layout: &Arc<Layout>, quantiser: &Quantiser) -> Result<Box<dyn Quantised>> {
        let frames = self.frames(view);
        let rows = self.rows(layout)?;
        let (symbols, motion) = match quantiser {
            Quantiser::Pca { projections, predictors } => {
                let predicted = quantise::pca(&self.device, &frames, layout, &rows, projections, predictors)?;
                let components = predictors.iter().map(|predictor| predictor.components).collect();
                (predicted.symbols, Motion::Pca { components, coefficients: predicted.coefficients })
            }
            Quantiser::Cloth { cloth, rounding, pose } => {
                // They stay on the device for as long as the layout keeps them.
                let stencils = cloth.stencils(layout, &pose.points);
                let stencils =
                    self.kept.stencils.get(&stencils, || cloth::upload_stencils(&self.device, layout, &stencils))?;
                cloth::quantise(&self.device, &frames, layout, &rows, &stencils, cloth, *rounding)?
            }
        };
        Ok(Box::new(GpuQuantised::new(&self.device, frames, Arc::clone(layout), &rows, symbols, motion)))
    }
}
