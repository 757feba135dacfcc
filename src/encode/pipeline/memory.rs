//! How `--memory` is divided. A quarter is the jobs' workspace; the rest holds the meshes and their windows.
//!
//! The workspace limits a submesh, and the rest a window. So less memory cuts a mesh in space long before it cuts it in
//! time, which costs far more bytes.

use crate::encode::options::{Options, Settings};
use crate::error::{Result, ensure};
use crate::format::cuts::OVERLAP;
use crate::scene::{Frame, Kind, Scene, Timing};

/// The most bytes for each value of one frame, whatever the window: faces, graph and layouts.
const PER_FRAME_VALUE: u64 = 220;
/// For each value in a window: itself, and a few frames on their way there.
const PER_WINDOW_VALUE: f64 = 4.25;
/// For each value of a job, if the motion is noise: its coefficient, symbol, context and correction.
const PER_JOB_VALUE: u64 = 14;
/// The same where a device keeps all but a sample of them.
const PER_SAMPLED_JOB_VALUE: u64 = 3;
/// The workspace is one part in so many.
const WORKSPACE: u64 = 4;
/// A plan for less memory than this is not held to it, since a process needs as much anyway.
const BASELINE: u64 = 64 << 20;
const VALUE: u64 = size_of::<f32>() as u64;

impl Options {
    /// About the most bytes that coding so many frames like this one takes, which is within [`memory`](Self::memory).
    pub fn memory_for(&self, scene: &Scene, frame: &Frame, frames: usize) -> u64 {
        let values: usize = scene.lossy().filter_map(|property| frame.floats(property)).map(|it| it.len()).sum();
        let window = Settings::new(self).map_or(0, |settings| settings.segment_frames + OVERLAP);
        // One window is in work while the next fills, and a third may queue.
        let held = PER_WINDOW_VALUE * frames.min(3 * window) as f64;
        let in_work = PER_JOB_VALUE * frames.min(window) as u64;
        (values as u64 * (PER_FRAME_VALUE + held as u64 + in_work)).min(self.memory)
    }
}

/// The most values in a job that fits the workspace of this memory.
pub fn job_values(memory: u64) -> usize {
    usize::try_from(memory.max(BASELINE) / WORKSPACE / PER_JOB_VALUE).unwrap_or(usize::MAX)
}

/// How many jobs of so many values fit that workspace at once.
pub fn concurrent_jobs(memory: u64, values: usize, is_sampled: bool) -> u64 {
    let each = if is_sampled { PER_SAMPLED_JOB_VALUE } else { PER_JOB_VALUE };
    memory.max(BASELINE) / WORKSPACE / (each * values as u64).max(1)
}

/// The plan for frames like one.
#[derive(Clone, Copy)]
pub struct MemoryPlan {
    /// What the frame adds to the windows of all properties.
    pub frame_values: u64,
    /// The most frames between two cuts.
    pub longest: usize,
    /// The bytes beyond one window that the frames in work may take, and as many for those that queue.
    spare: u64,
}

impl MemoryPlan {
    /// Fails unless at least the shortest segments fit.
    pub fn new(memory: u64, settings: &Settings, frame_values: u64) -> Result<Self> {
        let fixed = frame_values * PER_FRAME_VALUE;
        let frame_bytes = frame_values as f64 * PER_WINDOW_VALUE;
        let least = (fixed + (2.0 * OVERLAP as f64 * frame_bytes) as u64) * WORKSPACE / (WORKSPACE - 1);
        ensure!(
            least <= memory.max(BASELINE),
            OverLimit,
            "a frame of {frame_values} values needs at least {} MiB, and more for a small file; raise --memory",
            least.div_ceil(1 << 20)
        );

        let for_frames = (memory - memory / WORKSPACE).saturating_sub(fixed);
        let fitting = (for_frames as f64 / frame_bytes.max(1.0)) as usize;
        let longest = fitting.saturating_sub(OVERLAP).clamp(OVERLAP, settings.segment_frames);
        let window = VALUE * frame_values * (longest + OVERLAP) as u64;
        Ok(Self { frame_values, longest, spare: for_frames.saturating_sub(window) / 2 })
    }

    /// The most bytes of frames, of this size each, that windows and unfinished jobs may hold together.
    pub fn held_bytes(&self, frame_bytes: u64) -> u64 {
        let window = frame_bytes.min(VALUE * self.frame_values) * (self.longest + OVERLAP) as u64;
        window + self.spare.min(window.max(BASELINE))
    }

    /// How many frames of this size may queue before the coordinator.
    pub fn queued_frames(&self, frame_bytes: u64) -> usize {
        (self.spare / frame_bytes.max(1)).clamp(OVERLAP as u64, self.longest as u64) as usize
    }
}

/// What a frame adds to the windows. Normals wait there for the decoded positions, which take about as much again.
pub fn windowed_values(scene: &Scene, frame: &Frame) -> u64 {
    let moving = scene.lossy().filter(|&property| scene.properties[property].timing != Timing::Constant);
    let copies = |property: usize| if scene.properties[property].kind == Kind::Normal { 2 } else { 1 };
    moving.filter_map(|property| Some(frame.floats(property)?.len() as u64 * copies(property))).sum()
}
