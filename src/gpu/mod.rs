//! Playback on the application's own wgpu device. `examples/render.rs` shows it whole.
//!
//! The CPU reads a segment and uploads it once. From then on shaders make every frame, with the same position bits as
//! [`Decoder::fill_mesh`](crate::Decoder::fill_mesh).

// The rest of this module is the crate's one layer over wgpu. Kernels, pipelines and buffers work on any device.
// `Device` and `Batch` need a queue of their own, so only the encoder has them.

#[cfg(feature = "encode")]
pub(crate) mod adapters;
#[cfg(feature = "encode")]
mod batch;
mod buffer;
mod catalogue;
#[cfg(feature = "encode")]
pub(crate) mod device;
#[cfg(feature = "encode")]
mod download;
mod kernel;
#[cfg(test)]
pub(crate) mod layout_check;
mod pass;
mod pipelines;
#[cfg(feature = "encode")]
mod staging;
#[cfg(feature = "encode")]
pub(crate) mod stopwatch;
mod unroll;

use std::sync::{Mutex, MutexGuard, PoisonError};

#[cfg(feature = "encode")]
pub(crate) use batch::{Batch, Groups};
pub(crate) use buffer::{Buffer, Pool, buffer_limit};
#[doc(hidden)]
pub use catalogue::kernel_sources;
#[cfg(feature = "encode")]
pub(crate) use device::Device;
#[cfg(feature = "encode")]
pub(crate) use download::Ticket;
pub(crate) use kernel::{Constant, Kernel, Parameters, constants, params, shaders};
pub(crate) use pass::{Call, Dispatches, Numbers};
pub(crate) use pipelines::Pipelines;
/// The version of wgpu that the device must come from.
pub use wgpu;

pub use crate::decode::gpu::{Player, Shaders, Target};
use crate::error::{Error, ErrorKind};

fn failure(cause: impl std::fmt::Display) -> Error {
    // wgpu's messages span lines.
    ErrorKind::Device.because(cause.to_string().split_whitespace().collect::<Vec<_>>().join(" "))
}

/// No lock here guards a state that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
