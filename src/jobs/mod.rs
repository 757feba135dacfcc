//! Whole tasks on files. Each takes a request and returns a report; none prints.

mod adapter;
pub mod batch;
pub mod bench;
pub mod compare;
pub mod compress;
mod conversion;
mod damage;
pub mod decompress;
mod digest;
mod errors;
mod frames;
pub mod info;
pub mod join;
pub mod layer;
mod losses;
mod objects;
mod omission;
mod open;
mod parts;
mod precision;
mod snapshot;
mod survey;
mod tally;
mod tolerance;
mod transforms;
mod update;
pub mod verify;
#[cfg(feature = "cli")]
pub mod view;

pub use adapter::{Accelerator, AdapterChoice};
pub use errors::ErrorReport;
pub use frames::FrameRange;
use open::memory_beside;
pub use open::{installed_memory, open_decoder};
pub use parts::split;
pub use tolerance::{Tolerance, Unit, resolve as resolve_tolerances};

use crate::error::Result;

/// Hears how a job is going.
pub trait Progress: Sync {
    /// Called after each step, with the steps done and the steps in all. An error ends the job, and leaves no output.
    fn advance(&self, _done: usize, _total: usize) -> Result<()> {
        Ok(())
    }
    /// Called when the job carries on in another way than was asked for.
    fn warn(&self, _message: &str) {}
}

/// Ignores everything.
impl Progress for () {}
