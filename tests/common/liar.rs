//! A device that is the CPU, with the named kernel's result spoiled.

use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering};

use i3d_gpu::backend::cpu::{Cpu, Frames};
use i3d_gpu::backend::{
    Backend, Bound, ClothTrial, Clusters, Corrected, Loaded, Member, Moments, PcaProbe, PcaTrial, PcaTrials, Quantised,
    Quantiser, Search, Stretches, View,
};
use i3d_gpu::coding::layout::Layout;
use i3d_gpu::coding::model::Model;
use i3d_gpu::coding::survey::Counts;
use i3d_gpu::coding::symbols::Groups;
use i3d_gpu::coding::tables::Table;
use i3d_gpu::{ErrorKind, Result};

/// A liar of this name fails once its calls are used up.
pub const OUT_OF_MEMORY: &str = "out of memory";

#[derive(Clone)]
pub struct Liar {
    kernel: &'static str,
    pub calls_left: Arc<AtomicIsize>,
}

struct Lying<T>(Liar, T);

impl Liar {
    pub fn new(kernel: &'static str) -> Self {
        Self { kernel, calls_left: Arc::default() }
    }

    fn spoil<T>(&self, kernel: &str, result: Result<T>, how: impl FnOnce(&mut T)) -> Result<T> {
        if self.kernel == OUT_OF_MEMORY && self.calls_left.fetch_sub(1, Ordering::Relaxed) <= 0 {
            return Err(ErrorKind::Device.because(OUT_OF_MEMORY));
        }
        let mut value = result?;
        if self.kernel == kernel {
            how(&mut value);
        }
        Ok(value)
    }

    fn wrap<T>(&self, result: Result<T>) -> Result<Box<Lying<T>>> {
        Ok(Box::new(Lying(self.clone(), self.spoil("", result, |_| ())?)))
    }
}

impl Backend for Liar {
    fn name(&self) -> String {
        "liar".into()
    }

    fn clusters(&self, members: &[Member]) -> Result<Box<dyn Clusters>> {
        Ok(self.wrap(Cpu.clusters(members))?)
    }

    fn load(&self, frames: Frames) -> Result<Box<dyn Loaded>> {
        Ok(self.wrap(Cpu.load(frames))?)
    }
}

impl Clusters for Lying<Box<dyn Clusters>> {
    fn assign(&mut self, passes: &[Vec<[u32; 2]>]) -> Result<Vec<Member>> {
        self.1.assign(passes)
    }

    fn vertices(&mut self) -> Result<Vec<u32>> {
        self.0.spoil("assign", self.1.vertices(), |vertices| vertices[1] = vertices[0])
    }
}

impl Loaded for Lying<Box<dyn Loaded>> {
    fn mmd(&self, view: &View, search: &Search) -> Result<Vec<f32>> {
        self.0.spoil("mmd", self.1.mmd(view, search), |scores| scores.fill(f32::NAN))
    }

    fn stretch(&self, view: &View, edges: &[[u32; 2]]) -> Result<Stretches> {
        self.0.spoil("stretch", self.1.stretch(view, edges), |stretches| stretches.greatest.fill(f32::NAN))
    }

    fn moments(&self, view: &View, clouds: &[Vec<u32>]) -> Result<Vec<Moments>> {
        self.0.spoil("covariance", self.1.moments(view, clouds), |moments| moments[0].scatter.fill(f64::NAN))
    }

    fn probe(&self, probes: &[PcaProbe]) -> Result<Box<dyn PcaTrials>> {
        Ok(self.0.wrap(self.1.probe(probes))?)
    }

    fn cloth_bits(&self, trials: &[ClothTrial]) -> Result<Vec<f64>> {
        self.0.spoil("cloth trials", self.1.cloth_bits(trials), |bits| bits.fill(0.0))
    }

    fn quantise(&self, view: &View, layout: &Arc<Layout>, quantiser: &Quantiser) -> Result<Box<dyn Quantised>> {
        let view = self.0.spoil("predict", Ok(view.clone()), |view| view.scale *= 1.05)?;
        Ok(self.0.wrap(self.1.quantise(&view, layout, quantiser))?)
    }
}

impl PcaTrials for Lying<Box<dyn PcaTrials>> {
    fn sizes(&self) -> &[Vec<[f32; 2]>] {
        self.1.sizes()
    }

    fn bits(&self, trials: &[PcaTrial]) -> Result<Vec<f64>> {
        self.0.spoil("trials", self.1.bits(trials), |bits| bits.iter_mut().for_each(|bits| *bits = -*bits))
    }
}

impl Quantised for Lying<Box<dyn Quantised>> {
    fn counts(&mut self) -> Result<Vec<Counts>> {
        self.0.spoil("histogram", self.1.counts(), |counts| counts.truncate(1))
    }

    fn symbols(&mut self) -> Result<Vec<i32>> {
        self.1.symbols()
    }

    fn encode(&mut self, groups: &Groups, tables: &[Table]) -> Result<Vec<Vec<u8>>> {
        self.0.spoil("rans", self.1.encode(groups, tables), |codes| codes[0][1] ^= 0x55)
    }

    fn correct(&mut self, models: &[&Model], bound: Bound, taps: &[[u32; 2]]) -> Result<Corrected> {
        let corrected = self.0.spoil("correct", self.1.correct(models, bound, taps), |it| it.corrections.clear());
        self.0.spoil("taps", corrected, |it| it.taps.iter_mut().for_each(|tap| tap[0] += 2000))
    }
}
