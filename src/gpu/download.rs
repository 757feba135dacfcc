//! Results on their way down. All of a batch's share one wait.

use std::marker::PhantomData;
use std::time::Instant;

use bytemuck::Pod;
use wgpu::SubmissionIndex;

use super::device::Mapping;
use super::{Buffer, Device, failure};
use crate::error::Result;

/// Names one of a batch's downloads.
#[must_use]
pub struct Ticket<T> {
    pub(super) index: usize,
    pub(super) count: usize,
    pub(super) element: PhantomData<T>,
}

/// The downloads of a batch that has run.
pub struct Downloads<'a> {
    device: &'a Device,
    /// All are mapped.
    buffers: Vec<Buffer>,
}

impl<'a> Downloads<'a> {
    /// Waits for the submission that fills the last of the buffers.
    pub(super) fn wait(device: &'a Device, buffers: Vec<Buffer>, submission: Option<SubmissionIndex>) -> Result<Self> {
        let downloads = Self { device, buffers };
        let map = |buffer: &Buffer| {
            Mapping::new(buffer.raw().slice(..buffer.bytes() as u64), wgpu::MapMode::Read, submission.clone())
        };
        let mappings: Vec<Mapping> = downloads.filled().map(map).collect();
        device.wait(submission)?;
        for mapping in mappings {
            mapping.wait(device)?;
        }
        device.tally(|traffic| {
            traffic.waits += 1;
            traffic.bytes_down += downloads.filled().map(|buffer| buffer.bytes() as u64).sum::<u64>();
        });
        Ok(downloads)
    }

    fn filled(&self) -> impl Iterator<Item = &Buffer> {
        self.buffers.iter().filter(|buffer| buffer.bytes() > 0)
    }

    /// Lends the values where they lie, without a copy.
    pub fn with<T: Pod, R>(&self, ticket: Ticket<T>, read: impl FnOnce(&[T]) -> R) -> Result<R> {
        let buffer = &self.buffers[ticket.index];
        if buffer.bytes() == 0 {
            return Ok(read(&[]));
        }
        let start = Instant::now();
        let view = buffer.raw().get_mapped_range(..buffer.bytes() as u64).map_err(failure)?;
        let result = read(bytemuck::try_cast_slice(&view[..ticket.count * size_of::<T>()]).map_err(failure)?);
        self.device.tally(|traffic| traffic.downloading += start.elapsed());
        Ok(result)
    }

    pub fn get<T: Pod>(&self, ticket: Ticket<T>) -> Result<Vec<T>> {
        self.with(ticket, <[T]>::to_vec)
    }
}

impl Drop for Downloads<'_> {
    fn drop(&mut self) {
        self.filled().for_each(|buffer| buffer.raw().unmap());
    }
}
