//! Timing the stages on the CPU and on an adapter, and checking each kernel against its CPU twin.

use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use super::tally::vertex_count;
use super::{Accelerator, AdapterChoice, Progress, Tolerance, tolerance};
use crate::Decoder;
use crate::backend::Backend;
use crate::backend::cpu::Cpu;
use crate::backend::twin::Twin;
use crate::encode::{Effort, Encoder, Options};
use crate::error::{Context, Result};
use crate::io::{self, ReadOptions, generated};
use crate::scene::{Clip, Sink, Source};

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
    /// About how many vertices the generated clip has.
    pub vertices: usize,
    /// How many frames it has.
    pub frames: usize,
}

/// The measurements.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Report {
    pub clip: String,
    pub frames: usize,
    pub vertices: usize,
    pub raw_bytes: u64,
    pub threads: usize,
    pub runs: Vec<Run>,
    pub kernels: Vec<KernelCheck>,
}

/// One encode, from frames in memory to checked bytes, and one decode on the CPU.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Run {
    pub adapter: String,
    pub stages: Vec<StageTime>,
    pub encode_seconds: f64,
    pub decode_seconds: f64,
    pub bytes: u64,
    pub bytes_up: u64,
    pub bytes_down: u64,
    pub dispatches: u64,
    pub waits: u64,
}

/// The wall time of one stage.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct StageTime {
    pub stage: String,
    pub seconds: f64,
}

/// One kernel beside its CPU twin.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct KernelCheck {
    pub kernel: &'static str,
    pub calls: usize,
    pub difference: f64,
    pub allowance: f64,
    pub agrees: bool,
}

/// Benchmarks the clip at `input`, or a generated one. The clip is held in memory.
pub fn run(input: Option<&Path>, request: &Request, progress: &dyn Progress) -> Result<Report> {
    let (adapter, _) =
        Accelerator::new(request.adapter.clone(), true).backend(u64::MAX).at("bench never falls back")?;
    let mut clip = match input {
        Some(path) => Clip::read(&mut *io::open(path, &request.read)?.source)?,
        None => generated::sheet(request.vertices.isqrt(), request.frames),
    };
    let mut scene = clip.scene().clone();
    let tolerances = tolerance::resolve(&mut clip, &mut scene, &request.tolerances)?;
    let measure = |backend: Arc<dyn Backend>| measure(&clip, &tolerances, request.effort, backend);

    let (mut runs, mut kernels) = (vec![measure(Arc::new(Cpu))?], Vec::new());
    if request.adapter != AdapterChoice::Cpu {
        progress.advance(1, 3);
        // The checked run goes first, so that the timed one finds its shaders compiled.
        let twin = Arc::new(Twin::new(Arc::clone(&adapter)));
        let checked = measure(twin.clone());
        kernels.extend(twin.agreements().into_iter().map(|(kernel, found)| KernelCheck {
            kernel,
            calls: found.calls,
            difference: found.difference,
            allowance: found.allowance,
            agrees: found.holds(),
        }));
        progress.advance(2, 3);
        // A wrong kernel also fails the encoder's check, but the table says more than that error.
        if kernels.iter().all(|check| check.agrees) {
            runs.push(checked.and_then(|_| measure(adapter))?);
        }
    }
    let counts = || clip.frames().iter().map(|frame| vertex_count(frame, &scene));
    Ok(Report {
        clip: input.map_or("generated sheet".into(), |path| path.display().to_string()),
        frames: clip.frames().len(),
        vertices: counts().max().unwrap_or(0),
        raw_bytes: counts().map(|count| 12 * count as u64).sum(),
        threads: rayon::current_num_threads(),
        runs,
        kernels,
    })
}

fn measure(clip: &Clip, tolerances: &[f64], effort: Effort, backend: Arc<dyn Backend>) -> Result<Run> {
    let (before, start) = (backend.traffic(), Instant::now());
    let options = Options { effort, backend: Arc::clone(&backend), fallback: false, ..Options::default() };
    let mut encoder = Encoder::new(Vec::new(), clip.scene(), tolerances, options)?;
    clip.frames().iter().try_for_each(|frame| encoder.push(frame))?;
    let (bytes, outcome) = encoder.finish()?;
    let (encode_seconds, after, start) = (start.elapsed().as_secs_f64(), backend.traffic(), Instant::now());

    let mut decoder = Decoder::new(Cursor::new(bytes))?;
    (0..decoder.times().len()).try_for_each(|index| decoder.frame(index).map(drop))?;
    let stages = outcome
        .timings
        .stages()
        .map(|(stage, time)| StageTime { stage: format!("{stage:?}").to_lowercase(), seconds: time.as_secs_f64() });
    Ok(Run {
        adapter: backend.name(),
        stages: stages.collect(),
        encode_seconds,
        decode_seconds: start.elapsed().as_secs_f64(),
        bytes: outcome.bytes,
        bytes_up: after.bytes_up - before.bytes_up,
        bytes_down: after.bytes_down - before.bytes_down,
        dispatches: after.dispatches - before.dispatches,
        waits: after.waits - before.waits,
    })
}
