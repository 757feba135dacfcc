//! A back end that runs another one and checks every kernel's result against its CPU twin.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::cpu::correct::ERROR_LIMIT;
use super::cpu::quantised::CpuQuantised;
use super::cpu::{Cpu, CpuLoaded, Frames};
use super::{
    Backend, Bound, CLUSTER, ClothTrial, Clusters, Corrected, Loaded, Member, Moments, PcaProbe, PcaTrial, PcaTrials,
    Quantised, Quantiser, Search, Stretches, View,
};
use crate::coding::grid::Grid;
use crate::coding::layout::Layout;
use crate::coding::model::Model;
use crate::coding::predict::STEP;
use crate::coding::survey::Counts;
use crate::coding::symbols::Groups;
use crate::coding::tables::Table;
use crate::error::{Result, ensure};

/// How far a float kernel may differ from its twin, as a share of the scale of its input or result.
const FLOAT_ALLOWANCE: f64 = 1e-4;
/// The same for an estimate, in which one rounding can change all later symbols; and the bits that are too few to tell.
const ESTIMATE_ALLOWANCE: f64 = 0.1;
const FEW_BITS: f64 = 1e4;
/// The errors of all cosines of a run, each within a step, add up to no more than so many steps in one frame.
const CLOTH_STEPS: f64 = 10.0;
/// One of so many samples of cloth is compared. A wrong one spreads to the rows that it predicts.
const CLOTH_TAP_SPACING: usize = 13;

/// How one kernel compared over all its calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Agreement {
    pub calls: usize,
    /// The largest relative difference for a float kernel; the share of unequal values for an integer one.
    pub difference: f64,
    pub allowance: f64,
}

impl Agreement {
    /// Whether the difference is within the allowance.
    pub fn holds(&self) -> bool {
        self.difference <= self.allowance
    }
}

#[derive(Clone, Default)]
struct Record(Arc<Mutex<BTreeMap<&'static str, Agreement>>>);

impl Record {
    fn add(&self, kernel: &'static str, difference: f64, allowance: f64) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = all.entry(kernel).or_default();
        // `min` turns NaN into infinity.
        *entry = Agreement {
            calls: entry.calls + 1,
            difference: entry.difference.max(difference.min(f64::INFINITY)),
            allowance,
        };
    }

    fn holds(&self, kernel: &'static str) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(kernel).is_none_or(Agreement::holds)
    }

    fn estimates(&self, kernel: &'static str, found: &[f64], twin: &[f64]) {
        let gaps = found.iter().zip(twin).map(|(a, b)| ((a - b).abs() / b.max(FEW_BITS)).min(f64::INFINITY));
        self.add(kernel, gaps.fold(0.0, f64::max), ESTIMATE_ALLOWANCE);
    }

    fn integers<T: PartialEq>(&self, kernel: &'static str, found: &[T], twin: &[T]) {
        let (equal, count) = (found.iter().zip(twin).filter(|(a, b)| a == b).count(), found.len().max(twin.len()));
        self.add(kernel, (count - equal) as f64 / count.max(1) as f64, 0.0);
    }

    /// Differences count against the twin's largest value, or `floor` if that is larger.
    fn floats<T: Copy + Into<f64>>(&self, kernel: &'static str, found: &[T], twin: &[T], floor: f64) {
        let largest = twin.iter().map(|&value| value.into().abs()).fold(floor, f64::max);
        let gaps = found.iter().zip(twin).map(|(&a, &b)| (a.into() - b.into()).abs().min(f64::INFINITY));
        let gap = if found.len() == twin.len() { gaps.fold(0.0, f64::max) } else { f64::INFINITY };
        self.add(kernel, gap / largest, FLOAT_ALLOWANCE);
    }
}

/// Wraps a back end. It does all the work twice, so its times mean nothing.
pub struct Twin {
    inner: Arc<dyn Backend>,
    record: Record,
}

impl Twin {
    pub fn new(inner: Arc<dyn Backend>) -> Self {
        Self { inner, record: Record::default() }
    }

    /// Each kernel that has run, by name.
    pub fn agreements(&self) -> BTreeMap<&'static str, Agreement> {
        self.record.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// Something of the inner back end's, beside the same of the CPU's.
struct Pair<Inner, Own> {
    inner: Inner,
    twin: Own,
    record: Record,
}

impl Backend for Twin {
    fn name(&self) -> String {
        self.inner.name()
    }

    fn capacity(&self) -> usize {
        self.inner.capacity()
    }

    fn concurrent_jobs(&self, values: usize) -> usize {
        self.inner.concurrent_jobs(values)
    }

    fn clusters(&self, members: &[Member]) -> Result<Box<dyn Clusters>> {
        Ok(Box::new(Pair {
            inner: self.inner.clusters(members)?,
            twin: Cpu.clusters(members)?,
            record: self.record.clone(),
        }))
    }

    fn load(&self, frames: Frames) -> Result<Box<dyn Loaded>> {
        Ok(Box::new(Pair {
            inner: self.inner.load(frames)?,
            twin: CpuLoaded::new(frames),
            record: self.record.clone(),
        }))
    }
}

impl Clusters for Pair<Box<dyn Clusters>, Box<dyn Clusters>> {
    fn assign(&mut self, passes: &[Vec<[u32; 2]>]) -> Result<Vec<Member>> {
        let found = self.inner.assign(passes)?;
        self.record.integers("assign", &found, &self.twin.assign(passes)?);
        Ok(found)
    }

    fn vertices(&mut self) -> Result<Vec<u32>> {
        let sorted = |mut vertices: Vec<u32>| {
            vertices.chunks_mut(CLUSTER).for_each(<[u32]>::sort_unstable);
            vertices
        };
        let found = self.inner.vertices()?;
        self.record.integers("assign", &sorted(found.clone()), &sorted(self.twin.vertices()?));
        Ok(found)
    }
}

impl Loaded for Pair<Box<dyn Loaded>, CpuLoaded> {
    fn mmd(&self, view: &View, search: &Search) -> Result<Vec<f32>> {
        let found = self.inner.mmd(view, search)?;
        self.record.floats("mmd", &found, &self.twin.mmd(view, search)?, 1.0);
        Ok(found)
    }

    fn stretch(&self, view: &View, edges: &[[u32; 2]]) -> Result<Stretches> {
        let found = self.inner.stretch(view, edges)?;
        let twin = self.twin.stretch(view, edges)?;
        self.record.floats("stretch", &found.greatest, &twin.greatest, 0.01);
        self.record.floats("stretch", &[found.mean], &[twin.mean], 0.01);
        Ok(found)
    }

    fn moments(&self, view: &View, clouds: &[Vec<u32>]) -> Result<Vec<Moments>> {
        let found = self.inner.moments(view, clouds)?;
        for (found, twin) in found.iter().zip(self.twin.moments(view, clouds)?) {
            // A device may round each value to the grid first, which the floors allow for.
            let rounding = twin.rows as f64 * (1.0 + twin.scatter.amax() / twin.rows as f64).sqrt();
            self.record.floats(
                "covariance",
                found.scatter.as_slice(),
                twin.scatter.as_slice(),
                rounding / FLOAT_ALLOWANCE,
            );
            self.record.floats("covariance", found.mean.as_slice(), twin.mean.as_slice(), 1.0 / FLOAT_ALLOWANCE);
        }
        Ok(found)
    }

    fn probe(&self, probes: &[PcaProbe]) -> Result<Box<dyn PcaTrials>> {
        Ok(Box::new(Pair {
            inner: self.inner.probe(probes)?,
            twin: self.twin.probe(probes)?,
            record: self.record.clone(),
        }))
    }

    fn cloth_bits(&self, trials: &[ClothTrial]) -> Result<Vec<f64>> {
        let found = self.inner.cloth_bits(trials)?;
        self.record.estimates("cloth trials", &found, &self.twin.cloth_bits(trials)?);
        Ok(found)
    }

    /// Floats choose the symbols, so a few may differ by one. All later kernels get the inner back end's own.
    fn quantise(&self, view: &View, layout: &Arc<Layout>, quantiser: &Quantiser) -> Result<Box<dyn Quantised>> {
        let mut inner = self.inner.quantise(view, layout, quantiser)?;
        let mut own = CpuQuantised::new(&self.twin, view, layout, quantiser);
        let symbols = inner.symbols()?;
        ensure!(symbols.len() == own.symbols()?.len(), Device, "the symbols do not fill their rows");
        let mut twin = CpuQuantised::with_symbols(&self.twin, view, layout, quantiser, symbols);

        // Both lie within a step of the same targets, so they lie within two of each other.
        let (kernel, step) = match quantiser {
            Quantiser::Pca { .. } => ("predict", f64::from(STEP + 1)),
            Quantiser::Cloth { cloth, .. } => ("cloth", CLOTH_STEPS * f64::from(cloth.step)),
        };
        let (found, wanted) = (twin.restored(), own.restored());
        let largest = wanted.iter().map(|value| value.unsigned_abs()).max().unwrap_or(0);
        let gap = found.iter().zip(&wanted).map(|(a, b)| a.abs_diff(*b)).max().unwrap_or(0);
        self.record.add(kernel, f64::from(gap) / (2.0 * step + FLOAT_ALLOWANCE * f64::from(largest)), 1.0);
        if matches!(quantiser, Quantiser::Cloth { .. }) && layout.bodies.is_empty() {
            // The device's own loop must also be a decoder's, bit for bit. Only corrections show its trajectories.
            let frames = view.frames.len();
            let tap = |sample: usize| [(sample / frames) as u32, (sample % frames) as u32];
            let taps = Vec::from_iter((0..layout.rows.len() * frames).step_by(CLOTH_TAP_SPACING).map(tap));
            let grid = Grid { exponent: -f64::from(view.scale).log2().round() as i32, quantum: ERROR_LIMIT };
            let bound = Bound { grid, radius: ERROR_LIMIT - 1 };
            let found = inner.correct(&[], bound, &taps)?.taps;
            self.record.integers("cloth loop", &found, &twin.correct(&[], bound, &taps)?.taps);
        }
        Ok(Box::new(Pair { inner, twin, record: self.record.clone() }))
    }
}

impl PcaTrials for Pair<Box<dyn PcaTrials>, Box<dyn PcaTrials>> {
    fn sizes(&self) -> &[Vec<[f32; 2]>] {
        for (found, twin) in self.inner.sizes().iter().zip(self.twin.sizes()) {
            self.record.floats("project", found.as_flattened(), twin.as_flattened(), 1.0);
        }
        self.inner.sizes()
    }

    fn bits(&self, trials: &[PcaTrial]) -> Result<Vec<f64>> {
        let found = self.inner.bits(trials)?;
        self.record.estimates("trials", &found, &self.twin.bits(trials)?);
        Ok(found)
    }
}

impl Quantised for Pair<Box<dyn Quantised>, CpuQuantised> {
    fn counts(&mut self) -> Result<Vec<Counts>> {
        let found = self.inner.counts()?;
        self.record.integers("histogram", &found, &self.twin.counts()?);
        Ok(found)
    }

    fn symbols(&mut self) -> Result<Vec<i32>> {
        self.inner.symbols()
    }

    fn encode(&mut self, groups: &Groups, tables: &[Table]) -> Result<Vec<Vec<u8>>> {
        let found = self.inner.encode(groups, tables)?;
        // Tables from wrong counts may lack a symbol, which no coder can take.
        if self.record.holds("histogram") {
            self.record.integers("rans", &found, &self.twin.encode(groups, tables)?);
        }
        Ok(found)
    }

    fn correct(&mut self, models: &[&Model], bound: Bound, taps: &[[u32; 2]]) -> Result<Corrected> {
        let found = self.inner.correct(models, bound, taps)?;
        let twin = self.twin.correct(models, bound, taps)?;
        self.record.integers("correct", &found.corrections, &twin.corrections);
        self.record.integers("correct", &found.taps, &twin.taps);
        Ok(found)
    }
}
