//! Timing the stages on the CPU and on an adapter, and checking each result and each kernel.

mod report;
mod run;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

pub use report::{DeviceTimes, KernelCheck, Report, Run, ShaderTime, StageTime};
use run::Case;
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use super::tally::vertex_count;
use super::{AdapterChoice, Progress, Tolerance, tolerance};
use crate::backend::Backend;
use crate::backend::cpu::Cpu;
use crate::backend::gpu::{AdapterKind, Gpu, Roofline, Tuning};
use crate::backend::twin::Twin;
use crate::encode::{Check, Effort};
use crate::error::{Context, Result};
use crate::io::generated::Sea;
use crate::io::{self, ReadOptions};
use crate::scene::{Clip, Source};

/// The shares of the vertices that a sweep takes in turn, as divisors.
const SWEEP: [usize; 3] = [100, 10, 1];

/// What to measure.
#[derive(Clone, Debug)]
pub struct Request {
    /// The adapter to set beside the CPU. A missing one is an error.
    pub adapter: AdapterChoice,
    /// The base mesh of an input that is a cache.
    pub read: ReadOptions,
    /// The bounds; none gives the default.
    pub tolerances: Vec<Tolerance>,
    /// The encoder's effort.
    pub effort: Effort,
    /// How much of the adapter's work the CPU checks.
    pub check: Check,
    /// About how many vertices the generated clip has.
    pub vertices: usize,
    /// How many frames it has.
    pub frames: usize,
}

/// The adapter under test.
struct Device {
    gpu: Arc<Gpu>,
    is_software: bool,
    start_seconds: f64,
    roofline: Option<Roofline>,
}

impl Device {
    fn open(choice: &AdapterChoice) -> Result<Option<Self>> {
        if choice.is_cpu() {
            return Ok(None);
        }
        let start = Instant::now();
        let gpu = choice.open(Tuning { is_timed: true, ..Tuning::default() }).unwrap_or_else(|| Err(choice.missing()));
        let (gpu, start_seconds) = (gpu.at("bench never falls back")?, start.elapsed().as_secs_f64());
        Ok(Some(Self {
            roofline: gpu.roofline()?,
            is_software: gpu.kind() == AdapterKind::Software,
            gpu,
            start_seconds,
        }))
    }
}

/// Benchmarks the clip at `input`, or a generated one. The clip is held in memory.
pub fn run(input: Option<&Path>, request: &Request, progress: &dyn Progress) -> Result<Report> {
    let device = Device::open(&request.adapter)?;
    let clip = match input {
        Some(path) => Clip::read(&mut *io::open(path, &request.read)?.source)?,
        None => Clip::read(&mut Sea::new(request.vertices.isqrt(), request.frames))?,
    };
    progress.advance(0, 1)?;
    let mut report = measure(&clip, request, device.as_ref(), true)?;
    input.into_iter().for_each(|path| report.clip = path.display().to_string());
    Ok(report)
}

/// Benchmarks generated clips of up to the request's size, at fast and at default effort.
///
/// Only the smallest checks the kernels against their twins, which takes longer than all else. A wrong one ends it.
pub fn sweep(request: &Request, progress: &dyn Progress) -> Result<Vec<Report>> {
    let (device, mut reports) = (Device::open(&request.adapter)?, Vec::<Report>::new());
    for divisor in SWEEP {
        let clip = Clip::read(&mut Sea::new((request.vertices / divisor).isqrt().max(1), request.frames))?;
        for effort in [Effort::Fast, Effort::Default] {
            progress.advance(reports.len(), 2 * SWEEP.len())?;
            reports.push(measure(&clip, &Request { effort, ..request.clone() }, device.as_ref(), divisor == SWEEP[0])?);
            if reports.iter().flat_map(|report| &report.kernels).any(|check| !check.agrees) {
                return Ok(reports);
            }
        }
    }
    Ok(reports)
}

fn measure(clip: &Clip, request: &Request, device: Option<&Device>, checks_kernels: bool) -> Result<Report> {
    let mut scene = clip.scene().clone();
    let tolerances = tolerance::resolve(&mut clip.clone(), &mut scene, &request.tolerances)?;
    let is_software = device.is_some_and(|device| device.is_software);
    let case = Case { clip, tolerances: &tolerances, effort: request.effort, check: request.check, is_software };
    let counts = || clip.frames().iter().map(|frame| vertex_count(frame, &scene));
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let mut report = Report {
        clip: "generated sea".into(),
        frames: clip.frames().len(),
        vertices: counts().max().unwrap_or(0),
        raw_bytes: counts().map(|count| 12 * count as u64).sum(),
        effort: format!("{:?}", request.effort).to_lowercase(),
        cpu: system.cpus().first().map_or("unknown", |cpu| cpu.brand().trim()).into(),
        threads: rayon::current_num_threads(),
        runs: vec![case.run(Arc::new(Cpu), || Ok(()))?.0],
        device: None,
        kernels: Vec::new(),
    };
    let Some(Device { gpu, start_seconds, roofline, .. }) = device else { return Ok(report) };
    if checks_kernels {
        // The checked run goes first, so that the timed one finds its shaders compiled.
        let twin = Arc::new(Twin::new(gpu.clone()));
        // Only a sampled check has the device reconstruct, so that is what runs every kernel.
        let checked = Case { check: Check::Sample, ..case }.encode(&(twin.clone() as Arc<dyn Backend>));
        report.kernels = twin.agreements().into_iter().map(KernelCheck::new).collect();
        // A wrong kernel may also fail the encoder's check, but the table says more than that error.
        if report.kernels.iter().any(|check| !check.agrees) {
            return Ok(report);
        }
        checked?;
    }
    gpu.shader_times()?;
    let (run, shaders) = case.run(gpu.clone(), || gpu.shader_times())?;
    let upload_seconds = gpu.upload_seconds(&case.vertex_values())?;
    let host_share = run.host_seconds / report.runs[0].host_seconds;
    report.runs.push(run);
    report.device = Some(DeviceTimes::new(host_share, *start_seconds, upload_seconds, shaders, *roofline));
    Ok(report)
}
