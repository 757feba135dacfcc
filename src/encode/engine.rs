//! What all of an encoder's spans share: the settings, the back end with its fallback, and the clock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::options::{Options, Settings};
use crate::backend::Backend;
use crate::backend::cpu::Cpu;
use crate::error::{Error, Result};
use crate::format::index::OVERLAP;
use crate::format::limits;

/// Coding a segment takes about this many bytes per value in its window.
const BYTES_PER_VALUE: u64 = 32;

/// A step of the pipeline, for timing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "docs/method.md describes each")]
pub enum Stage {
    Prepare,
    Cluster,
    Upload,
    Cut,
    Plan,
    Region,
    Covariance,
    Choose,
    Predict,
    Correct,
    Recombine,
    Blend,
    Check,
    Attributes,
}

impl Stage {
    const ALL: [Self; 14] = [
        Self::Prepare,
        Self::Cluster,
        Self::Upload,
        Self::Cut,
        Self::Plan,
        Self::Region,
        Self::Covariance,
        Self::Choose,
        Self::Predict,
        Self::Correct,
        Self::Recombine,
        Self::Blend,
        Self::Check,
        Self::Attributes,
    ];
}

/// Wall time by stage.
#[derive(Clone, Debug)]
pub struct Timings {
    spent: [Duration; Stage::ALL.len()],
    mark: Instant,
}

impl Timings {
    /// Each stage with its time, in pipeline order.
    pub fn stages(&self) -> impl Iterator<Item = (Stage, Duration)> {
        Stage::ALL.into_iter().zip(self.spent)
    }

    /// Starts the clock again, after time that was the caller's.
    pub(super) fn resume(&mut self) {
        self.mark = Instant::now();
    }

    /// Books the time since the last lap.
    pub(super) fn lap(&mut self, stage: Stage) {
        self.spent[stage as usize] += self.mark.elapsed();
        self.resume();
    }
}

pub struct Engine {
    pub settings: Settings,
    pub backend: Arc<dyn Backend>,
    /// The most values in the windows of all properties.
    window_values: usize,
    /// The values that the latest frame adds to those windows.
    pub frame_values: usize,
    pub adapters: Vec<String>,
    pub fallback: Option<String>,
    pub timings: Timings,
    may_fall_back: bool,
}

impl Engine {
    pub fn new(options: Options) -> Result<Self> {
        Ok(Self {
            settings: Settings::new(&options)?,
            window_values: usize::try_from(options.memory / BYTES_PER_VALUE).unwrap_or(usize::MAX),
            frame_values: 0,
            backend: options.backend,
            adapters: Vec::new(),
            fallback: None,
            timings: Timings { spent: Default::default(), mark: Instant::now() },
            may_fall_back: options.fallback,
        })
    }

    /// The most frames between two cuts, for frames of this many values.
    pub fn longest_segment(&self, frame_values: usize) -> usize {
        // Overlapping regions can have two rows for each vertex.
        let own = (self.backend.capacity() / 2).min(limits::SEGMENT_VALUES) / frame_values.max(1);
        own.min(self.window_values / self.frame_values.max(1))
            .saturating_sub(OVERLAP)
            .clamp(OVERLAP, self.settings.segment_frames)
    }

    /// Notes that a back end has coded a segment.
    pub fn credit(&mut self, name: String) {
        if !self.adapters.contains(&name) {
            self.adapters.push(name);
        }
    }

    /// Moves to the CPU for good, or gives the error back if that is not allowed or has been done.
    pub fn fall_back(&mut self, error: Error) -> Result<()> {
        let name = self.backend.name();
        if !self.may_fall_back || name == Cpu.name() {
            return Err(error);
        }
        self.fallback = Some(format!("{name} failed: {error}"));
        self.backend = Arc::new(Cpu);
        Ok(())
    }
}
