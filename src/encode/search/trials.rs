//! What blocks would cost, estimated on their probes. The back end runs the trials, a batch at a time.

use std::sync::Arc;

use rayon::prelude::*;

use super::params::Params;
use crate::backend::probe::Probe;
use crate::backend::{ClothTrial, Loaded, Moments, PcaProbe, PcaTrial, PcaTrials, Projection};
use crate::coding::basis::Basis;
use crate::coding::cloth::Cloth;
use crate::coding::predict::{Predictor, Rule};
use crate::encode::analyse::basis;
use crate::encode::analyse::pca::Components;
use crate::encode::analyse::scope::Scope;
use crate::error::{Result, ensure};
use crate::math::lanes;

/// What a component costs before any value: its header, its group and its share of the tables.
const COMPONENT_BITS: f64 = 24.0;
/// A component whose residuals are this many steps gets half the step offset. Larger ones hide inherited errors.
const HALF_OFFSET: f64 = 0.7;

/// A block's basis, and how its coefficients are coded.
pub struct Fit {
    pub basis: Basis,
    pub predictor: Predictor,
}

/// One block in one form of PCA.
pub struct Decomposed<'a> {
    pub scope: Scope<'a>,
    pub probe: Arc<Probe>,
    pub moments: Arc<Moments>,
    pub components: Components,
}

/// Blocks whose probes the back end has projected.
pub struct Trials<'a> {
    pub blocks: Vec<Decomposed<'a>>,
    projected: Box<dyn PcaTrials>,
}

impl Decomposed<'_> {
    fn pca_probe(&self) -> PcaProbe {
        let unit = self.scope.precision.bound.grid.unit();
        let projection = Projection {
            vertices: self.probe.layout.vertices.clone(),
            mean: self.moments.mean.as_slice().iter().map(|&value| value as f32 * unit).collect(),
            axes: self.components.axes(self.moments.mean.len()),
        };
        PcaProbe { view: self.scope.view(), probe: Arc::clone(&self.probe), projection }
    }
}

impl<'a> Trials<'a> {
    pub fn new(loaded: &dyn Loaded, blocks: Vec<Decomposed<'a>>) -> Result<Self> {
        let projected = loaded.probe(&blocks.par_iter().map(Decomposed::pca_probe).collect::<Vec<_>>())?;
        let counts = blocks.iter().map(|block| block.components.pairs.len());
        ensure!(projected.sizes().iter().map(Vec::len).eq(counts), Device, "a probe has lost a component");
        Ok(Self { blocks, projected })
    }

    pub fn fit(&self, block: usize, params: Params) -> Fit {
        let Decomposed { scope, moments, components, .. } = &self.blocks[block];
        let step = scope.precision.step(params);
        let rule = |component: usize| {
            let [own, residual] = self.projected.sizes()[block][component].map(|size| f64::from(size) / step);
            let is_predicted = scope.settings.predicts && residual < own;
            let offset = params.step_offset() / (1.0 + (residual / HALF_OFFSET).powi(2));
            Rule::new(if is_predicted { offset.round() as i32 } else { 0 }, is_predicted)
        };
        let basis = basis::quantise(moments, components, step, params, rule);
        Fit { predictor: Predictor { rounding: params.rounding(), ..basis.predictor() }, basis }
    }

    /// The bits of each block with its parameters: the basis, the symbols and the corrections.
    pub fn bits(&self, wanted: &[(usize, Params)]) -> Result<Vec<f64>> {
        let (trials, bases): (Vec<_>, Vec<f64>) =
            wanted.par_iter().map(|&(block, params)| self.trial(block, params)).unzip();
        let coded = vetted(self.projected.bits(&trials)?, trials.len())?;
        Ok(coded.into_iter().zip(bases).map(|(coded, basis)| coded + basis).collect())
    }

    /// Also gives the bits of its basis.
    fn trial(&self, block: usize, params: Params) -> (PcaTrial, f64) {
        let Decomposed { scope, moments, .. } = &self.blocks[block];
        let Fit { basis, predictor } = self.fit(block, params);
        let shape = scope.frames.shape;
        let step = scope.precision.step(params);
        let curve_length = shape.frames * basis.lag(shape.channels);
        let axes = basis.axes(shape.channels);
        let noise = |curves: &Vec<usize>| (basis::noise(curves.len(), curve_length, moments.rows) * step) as f32;
        let basis_bits = basis.bits(shape.channels) + COMPONENT_BITS * predictor.components as f64;
        let trial = PcaTrial {
            probe: block,
            step: step as f32,
            predictor,
            noise: lanes(|axis| axes.get(axis).map_or(0.0, noise)),
            radius: scope.settings.is_bounded().then_some(scope.precision.bound.radius),
        };
        (trial, basis_bits)
    }
}

/// Whether the cloth mode applies at all: it needs positions on a surface.
pub fn may_be_cloth(scope: Scope) -> bool {
    scope.settings.cloth && scope.frames.shape.channels == 3 && scope.reference.graph.items() > 0
}

/// The cloth mode with these parameters.
pub fn cloth(scope: Scope, params: Params) -> Cloth {
    Cloth { lattice: scope.lattice(), step: scope.precision.step(params) as f32, boost: params.step_offset() as i32 }
}

/// The bits of a probe's block in the cloth mode, for each run of frames with its parameters.
pub fn cloth_bits(loaded: &dyn Loaded, probe: &Arc<Probe>, wanted: &[(Scope, Params)]) -> Result<Vec<f64>> {
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let trial = |&(scope, params): &(Scope, Params)| ClothTrial {
        view: scope.view(),
        probe: Arc::clone(probe),
        pose: Arc::clone(&scope.reference.pose),
        cloth: cloth(scope, params),
        rounding: params.rounding(),
        radius: scope.precision.bound.radius,
    };
    vetted(loaded.cloth_bits(&Vec::from_iter(wanted.iter().map(trial)))?, wanted.len())
}

fn vetted(bits: Vec<f64>, count: usize) -> Result<Vec<f64>> {
    ensure!(bits.len() == count && bits.iter().all(|bits| !bits.is_nan()), Device, "a trial gave no estimate");
    Ok(bits)
}
