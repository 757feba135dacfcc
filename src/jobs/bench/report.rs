//! What a benchmark found.

#![allow(missing_docs, reason = "docs/cli.md describes the fields")]

use std::collections::BTreeMap;

use serde::Serialize;

use crate::backend::gpu::{self, Roofline};
use crate::backend::twin::Agreement;

/// The measurements of one clip at one effort.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub clip: String,
    pub frames: usize,
    pub vertices: usize,
    pub raw_bytes: u64,
    pub effort: String,
    pub cpu: String,
    pub threads: usize,
    /// The CPU's, and then the adapter's.
    pub runs: Vec<Run>,
    pub device: Option<DeviceTimes>,
    pub kernels: Vec<KernelCheck>,
}

/// One encode, from frames in memory to checked bytes, and one decode on the CPU.
#[derive(Clone, Debug, Serialize)]
pub struct Run {
    pub adapter: String,
    pub stages: Vec<StageTime>,
    pub encode_seconds: f64,
    pub host_seconds: f64,
    pub decode_seconds: f64,
    pub bytes: u64,
    pub bytes_up: u64,
    pub bytes_down: u64,
    pub symbol_bytes: u64,
    pub covariance_bytes: u64,
    pub download_seconds: f64,
    pub dispatches: u64,
    pub waits: u64,
    pub allocations: u64,
}

/// The wall time of one stage, summed over the jobs.
#[derive(Clone, Debug, Serialize)]
pub struct StageTime {
    pub stage: String,
    pub seconds: f64,
}

/// The adapter's side of its run. Without timestamp queries it has no shaders and no ceilings.
#[derive(Clone, Debug, Serialize)]
pub struct DeviceTimes {
    pub host_share: f64,
    pub most_gain: f64,
    pub start_seconds: f64,
    pub upload_seconds: f64,
    pub shaders: Vec<ShaderTime>,
    pub peak_flops: Option<f64>,
    pub peak_bytes_per_second: Option<f64>,
    pub covariance_share: Option<f64>,
}

/// The device's own time for one shader.
#[derive(Clone, Debug, Serialize)]
pub struct ShaderTime {
    pub shader: &'static str,
    pub dispatches: u64,
    pub seconds: f64,
}

/// One kernel beside its CPU twin.
#[derive(Clone, Debug, Serialize)]
pub struct KernelCheck {
    pub kernel: &'static str,
    pub calls: usize,
    pub difference: f64,
    pub allowance: f64,
    pub agrees: bool,
}

impl DeviceTimes {
    /// `host_share` is the processor time beside the adapter, over that of the CPU alone.
    pub(super) fn new(
        host_share: f64,
        start_seconds: f64,
        upload_seconds: f64,
        shaders: BTreeMap<&'static str, gpu::ShaderTime>,
        roofline: Option<Roofline>,
    ) -> Self {
        let time = |(&shader, time): (_, &gpu::ShaderTime)| ShaderTime {
            shader,
            dispatches: time.dispatches,
            seconds: time.seconds,
        };
        Self {
            shaders: shaders.iter().map(time).collect(),
            peak_flops: roofline.map(|roofline| roofline.operations),
            peak_bytes_per_second: roofline.map(|roofline| roofline.bytes),
            covariance_share: roofline.zip(shaders.get("covariance")).map(|(roofline, time)| roofline.share(time)),
            most_gain: host_share.recip(),
            host_share,
            start_seconds,
            upload_seconds,
        }
    }

    /// The time of all shaders, without transfers.
    pub fn shader_seconds(&self) -> Option<f64> {
        self.shaders.iter().map(|shader| shader.seconds).reduce(|a, b| a + b)
    }
}

impl KernelCheck {
    pub(super) fn new((kernel, found): (&'static str, Agreement)) -> Self {
        Self {
            kernel,
            calls: found.calls,
            difference: found.difference,
            allowance: found.allowance,
            agrees: found.holds(),
        }
    }
}
