//! One timed encode and decode, with the check of what came out.

use std::io::Cursor;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cpu_time::{ProcessTime, ThreadTime};
use rayon::prelude::*;

use super::report::{Run, StageTime};
use crate::Decoder;
use crate::backend::Backend;
use crate::backend::cpu::Cpu;
use crate::encode::{Check, Effort, Encoder, Options};
use crate::error::{Result, ensure};
use crate::metrics::Deviation;
use crate::scene::{Clip, Kind, Sink, Source};

/// Work is repeated for about this long, since the first run of a short job mostly measures the process's start.
const WARM: Duration = Duration::from_millis(150);

/// The result with the fewest `seconds`.
fn fastest<T>(mut work: impl FnMut() -> Result<T>, seconds: impl Fn(&T) -> f64) -> Result<T> {
    let mut best = work()?;
    let mut spent = seconds(&best);
    while spent < WARM.as_secs_f64() {
        let next = work()?;
        spent += seconds(&next);
        best = if seconds(&next) < seconds(&best) { next } else { best };
    }
    Ok(best)
}

/// The result of some work, and the processor time that no card could take off the host.
fn with_host_time<T: Send>(has_software_driver: bool, work: impl FnOnce() -> T + Send) -> (T, Duration) {
    if !has_software_driver {
        let start = ProcessTime::now();
        return (work(), start.elapsed());
    }
    // Such a driver runs the shaders on threads of its own. So the work stays on the pool's, and only those count.
    let pool_time = || rayon::broadcast(|_| ThreadTime::now().as_duration()).into_iter().sum::<Duration>();
    let start = pool_time();
    (rayon::scope(|_| work()), pool_time() - start)
}

#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub clip: &'a Clip,
    pub tolerances: &'a [f64],
    pub effort: Effort,
    pub check: Check,
    /// Whether the adapter runs its shaders on the CPU.
    pub is_software: bool,
}

impl Case<'_> {
    /// The fastest encode, and the fastest decode of its file. `note` is called after each encode.
    pub fn run<T>(&self, backend: Arc<dyn Backend>, note: impl Fn() -> Result<T>) -> Result<(Run, T)> {
        let encode = || Ok((self.encode(&backend)?, note()?));
        let ((run, bytes), noted) = fastest(encode, |((run, _), _)| run.encode_seconds)?;
        let decode_seconds = rayon::scope(|_| fastest(|| decode_seconds(&bytes), |&seconds| seconds))?;
        self.check(&bytes).map(|()| (Run { decode_seconds, ..run }, noted))
    }

    pub fn encode(&self, backend: &Arc<dyn Backend>) -> Result<(Run, Vec<u8>)> {
        let options = Options {
            effort: self.effort,
            check: self.check,
            backend: Arc::clone(backend),
            fallback: false,
            ..Options::default()
        };
        let encode = || {
            let mut encoder = Encoder::new(Vec::new(), self.clip.scene(), self.tolerances, options)?;
            self.clip.frames().iter().try_for_each(|frame| encoder.push(frame))?;
            encoder.finish()
        };

        let before = backend.traffic();
        let start = Instant::now();
        let (encoded, host) = with_host_time(self.is_software && backend.name() != Cpu.name(), encode);
        let encode_seconds = start.elapsed().as_secs_f64();
        let after = backend.traffic();
        let (bytes, outcome) = encoded?;

        let stage = |(stage, time): (_, Duration)| StageTime {
            stage: format!("{stage:?}").to_lowercase(),
            seconds: time.as_secs_f64(),
        };
        let run = Run {
            adapter: backend.name(),
            stages: outcome.timings.stages().map(stage).collect(),
            bytes: outcome.bytes,
            bytes_up: after.bytes_up - before.bytes_up,
            bytes_down: after.bytes_down - before.bytes_down,
            symbol_bytes: after.symbol_bytes - before.symbol_bytes,
            covariance_bytes: after.covariance_bytes - before.covariance_bytes,
            download_seconds: (after.downloading - before.downloading).as_secs_f64(),
            dispatches: after.dispatches - before.dispatches,
            waits: after.waits - before.waits,
            allocations: after.allocations - before.allocations,
            host_seconds: host.as_secs_f64(),
            encode_seconds,
            decode_seconds: 0.0,
        };
        Ok((run, bytes))
    }

    /// All samples of all vertex properties.
    pub fn vertex_values(&self) -> Vec<&[f32]> {
        let places = self.clip.frames().iter().flat_map(|frame| (0..frame.values.len()).map(move |it| (frame, it)));
        places.filter_map(|(frame, property)| Some(&*frame.vertices(property)?.values)).collect()
    }

    /// Decodes the file again, and holds every vertex to its bound.
    fn check(&self, bytes: &[u8]) -> Result<()> {
        let (scene, mut decoder) = (self.clip.scene(), Decoder::new(Cursor::new(bytes))?);
        let bounds = scene.lossy().zip(self.tolerances).filter(|&(it, _)| scene.properties[it].kind == Kind::Vertex);
        let (bounds, threads) = (bounds.collect::<Vec<_>>(), rayon::current_num_threads());
        for (first, sources) in (0..).step_by(threads).zip(self.clip.frames().chunks(threads)) {
            let copies =
                (first..first + sources.len()).map(|index| decoder.frame(index)).collect::<Result<Vec<_>>>()?;
            sources.par_iter().zip(copies).try_for_each(|(source, copy)| {
                for &(property, &bound) in &bounds {
                    let holds = match [source, &copy].map(|frame| frame.vertices(property)) {
                        [Some(a), Some(b)] if a.values.len() == b.values.len() => {
                            Deviation::of(&a.values, &b.values, scene.properties[property].channels, 0.0).worst <= bound
                        }
                        [a, b] => a.is_none() && b.is_none(),
                    };
                    ensure!(
                        holds,
                        Corrupt,
                        "frame {} of {} is beyond its bound",
                        source.time,
                        scene.describe(property)
                    );
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// The time for every frame in turn, with the opening of the file.
fn decode_seconds(bytes: &[u8]) -> Result<f64> {
    let start = Instant::now();
    let mut decoder = Decoder::new(Cursor::new(bytes))?;
    (0..decoder.times().len()).try_for_each(|index| decoder.frame(index).map(drop))?;
    Ok(start.elapsed().as_secs_f64())
}
