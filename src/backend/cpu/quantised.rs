//! A segment's symbols in the host's memory.

use std::sync::Arc;

use super::{CpuLoaded, cloth, correct, predict, project};
use crate::backend::{Bound, Corrected, Quantised, Quantiser, View};
use crate::coding::cloth::Strip;
use crate::coding::layout::Layout;
use crate::coding::model::Model;
use crate::coding::reconstruct::{Motion, Source};
use crate::coding::samples::{Shape, stride};
use crate::coding::segment::Form;
use crate::coding::survey::{Counts, Survey};
use crate::coding::symbols::{Groups, Matrices};
use crate::coding::tables::Table;
use crate::error::Result;

pub struct CpuQuantised {
    loaded: CpuLoaded,
    view: View,
    layout: Arc<Layout>,
    quantiser: Quantiser,
    symbols: Vec<i32>,
    survey: Option<Survey>,
}

/// Where the symbols of a quantiser lie.
pub fn matrices<'a>(quantiser: &Quantiser, layout: &'a Layout, shape: Shape) -> Matrices<'a> {
    match quantiser {
        Quantiser::Pca { predictors, .. } => Matrices::new(layout, predictors.iter().map(|it| it.components)),
        Quantiser::Cloth { cloth, .. } => Form::Cloth(*cloth).matrices(layout, shape),
    }
}

impl CpuQuantised {
    pub fn new(loaded: &CpuLoaded, view: &View, layout: &Arc<Layout>, quantiser: &Quantiser) -> Self {
        let frames = loaded.frames(view);
        let symbols = match quantiser {
            Quantiser::Pca { projections, predictors } => {
                let stride = stride(predictors.iter().map(|predictor| predictor.components));
                predict::predict(layout, predictors, project::project(frames, view.scale, projections, stride)).0
            }
            Quantiser::Cloth { cloth, rounding, pose } => {
                cloth::quantise(frames, view.scale, layout, *cloth, *rounding, &pose.points)
            }
        };
        Self::with_symbols(loaded, view, layout, quantiser, symbols)
    }

    /// With symbols that another back end has made.
    pub fn with_symbols(
        loaded: &CpuLoaded,
        view: &View,
        layout: &Arc<Layout>,
        quantiser: &Quantiser,
        symbols: Vec<i32>,
    ) -> Self {
        let layout = Arc::clone(layout);
        Self { loaded: loaded.clone(), view: view.clone(), layout, quantiser: quantiser.clone(), symbols, survey: None }
    }

    fn matrices(&self) -> Matrices<'_> {
        matrices(&self.quantiser, &self.layout, self.loaded.frames(&self.view).shape)
    }

    /// Each row's coefficients, or in the cloth mode its positions in each run, as a decoder gets them.
    pub fn restored(&self) -> Vec<i32> {
        match &self.quantiser {
            Quantiser::Pca { predictors, .. } => {
                let mut rows = self.symbols.clone();
                crate::coding::predict::restore(&self.layout, predictors, &mut rows);
                rows
            }
            Quantiser::Cloth { cloth, pose, .. } => {
                let mut values = Vec::new();
                let frames = self.view.frames.len();
                cloth::restore(&self.symbols, frames, &self.layout, *cloth, &pose.points, |run, paths| {
                    let places = Strip::places(run.len());
                    for path in paths.chunks(Strip::count(run.len())).map(bytemuck::cast_slice::<_, i32>) {
                        values.extend(places.iter().map(|&place| path[place]));
                    }
                });
                values
            }
        }
    }

    /// What the symbols decode to. `models` are as for [`Quantised::correct`].
    fn motion(&self, models: &[&Model], bound: Bound) -> Motion {
        let shape = self.loaded.frames(&self.view).shape;
        let layout = &self.layout;
        let Quantiser::Cloth { cloth, pose, .. } = &self.quantiser else {
            let sources = models.iter().map(|&model| Source::Model(model.clone())).collect();
            return Motion::new(shape, bound.grid, sources, layout, &self.restored(), self.matrices().stride());
        };
        let mut motion = Motion::new(shape, bound.grid, vec![Source::Given(shape.dimensions())], layout, &[], 0);
        let give = |run, paths: &[Strip]| motion.give_paths(layout, run, paths);
        cloth::restore(&self.symbols, shape.frames, layout, *cloth, &pose.points, give);
        motion
    }
}

impl Quantised for CpuQuantised {
    fn counts(&mut self) -> Result<Vec<Counts>> {
        let survey = Survey::new(&self.matrices(), &self.symbols);
        Ok(self.survey.insert(survey).counts.clone())
    }

    fn symbols(&mut self) -> Result<Vec<i32>> {
        Ok(self.symbols.clone())
    }

    fn encode(&mut self, groups: &Groups, tables: &[Table]) -> Result<Vec<Vec<u8>>> {
        let survey = self.survey.take().unwrap_or_else(|| Survey::new(&self.matrices(), &self.symbols));
        Ok(survey.encode(&self.matrices(), &self.symbols, groups, tables))
    }

    fn correct(&mut self, models: &[&Model], bound: Bound, taps: &[[u32; 2]]) -> Result<Corrected> {
        Ok(correct::correct(self.loaded.frames(&self.view), &self.motion(models, bound), &self.layout, bound, taps))
    }
}
