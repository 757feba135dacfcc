//! The back end that was asked for, and the CPU that takes over from it.

use std::sync::{Arc, OnceLock};

use crate::backend::Backend;
use crate::backend::cpu::Cpu;
use crate::encode::Options;
use crate::error::{Error, Result};

pub struct Backends {
    /// The one asked for, unless that is the CPU.
    device: Option<Arc<dyn Backend>>,
    smallest_job: usize,
    may_fall_back: bool,
    failure: OnceLock<String>,
}

impl Backends {
    pub fn new(options: &Options) -> Self {
        Self {
            device: (options.backend.name() != Cpu.name()).then(|| Arc::clone(&options.backend)),
            smallest_job: options.smallest_device_job,
            may_fall_back: options.fallback,
            failure: OnceLock::new(),
        }
    }

    /// The device, if it is to take a job of so many values.
    pub fn device(&self, values: usize) -> Option<&dyn Backend> {
        self.device.as_deref().filter(|_| values >= self.smallest_job && self.failure.get().is_none())
    }

    /// Moves to the CPU for good after an error of the device, or gives the error back if that is not allowed.
    pub fn fall_back(&self, error: Error) -> Result<()> {
        let Some(device) = self.device.as_ref().filter(|_| self.may_fall_back) else { return Err(error) };
        self.failure.get_or_init(|| format!("{} failed: {error}", device.name()));
        Ok(())
    }

    /// Why the CPU took over, if it did.
    pub fn failure(&self) -> Option<String> {
        self.failure.get().cloned()
    }
}
