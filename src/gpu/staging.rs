//! Uploads, through rings of mapped buffers that are made once.
//!
//! On a card, the copy into a staging buffer is often the transfer over the bus itself. So each byte is copied once,
//! and several threads share a large upload.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};

use rayon::prelude::*;
use wgpu::{BufferUsages, CommandEncoder, SubmissionIndex};

use super::buffer::{create, write_mapped};
use super::device::Mapping;
use super::{Buffer, Device, lock};
use crate::error::Result;

/// Every submission takes a small buffer for its parameters and tables, so there are many of those.
pub const SMALL_BYTES: usize = 256 << 10;
const SMALL_BUFFERS: usize = 16;
const LARGE_BYTES: usize = 8 << 20;
/// There is a large buffer for each thread, up to as many as fill a bus, and one more for the device to read.
const MOST_FILLING: usize = 8;

pub struct Staging {
    small: Ring,
    /// Clearing these takes longer than coding a small clip, so they are made on first use.
    large: OnceLock<Result<Ring>>,
}

struct Ring {
    buffers: usize,
    /// The slots that no thread is filling, the longest submitted first.
    slots: Mutex<VecDeque<Slot>>,
    returned: Condvar,
}

struct Slot {
    buffer: wgpu::Buffer,
    /// None while it is mapped.
    mapping: Option<Mapping>,
}

impl Staging {
    pub fn new(device: &wgpu::Device) -> Result<Self> {
        Ok(Self { small: Ring::new(device, SMALL_BYTES, SMALL_BUFFERS)?, large: OnceLock::new() })
    }

    /// How many it has made.
    pub fn buffers(&self) -> usize {
        let large = self.large.get().and_then(|ring| ring.as_ref().ok());
        self.small.buffers + large.map_or(0, |ring| ring.buffers)
    }

    fn large(&self, device: &wgpu::Device) -> Result<&Ring> {
        let buffers = rayon::current_num_threads().min(MOST_FILLING) + 1;
        self.large.get_or_init(|| Ring::new(device, LARGE_BYTES, buffers)).as_ref().map_err(Clone::clone)
    }

    /// Submits a copy of at most [`SMALL_BYTES`] together with the commands that need it.
    pub fn write_before(
        &self,
        device: &Device,
        target: &Buffer,
        bytes: &[u8],
        commands: Vec<CommandEncoder>,
    ) -> Result<Option<SubmissionIndex>> {
        self.small.send(device, &[bytes], target, commands)
    }

    /// Submits copies of the parts, one after the other, to the start of the target.
    pub fn write(&self, device: &Device, target: &Buffer, parts: &[&[u8]]) -> Result<()> {
        let send = |(index, piece): (usize, &Vec<&[u8]>)| {
            let bytes: usize = piece.iter().map(|part| part.len()).sum();
            let ring = if bytes <= SMALL_BYTES { &self.small } else { self.large(&device.raw)? };
            let start = index * LARGE_BYTES;
            ring.send(device, piece, &target.slice::<u8>(start..start + bytes), Vec::new()).map(drop)
        };
        match &pieces(parts)[..] {
            [piece] => send((0, piece)),
            pieces => pieces.par_iter().enumerate().try_for_each(send),
        }
    }
}

/// Regroups parts into pieces that each fill a large buffer, but for the last. All have whole words.
fn pieces<'a>(parts: &[&'a [u8]]) -> Vec<Vec<&'a [u8]>> {
    let total: usize = parts.iter().map(|part| part.len()).sum();
    let padding: &[u8] = &[0; 4][..total.next_multiple_of(4) - total];
    let mut pieces: Vec<Vec<&[u8]>> = vec![Vec::new(); total.div_ceil(LARGE_BYTES)];
    let mut offset = 0;
    for mut part in parts.iter().copied().chain([padding]) {
        while !part.is_empty() {
            let (fitting, rest) = part.split_at(part.len().min(LARGE_BYTES - offset % LARGE_BYTES));
            pieces[offset / LARGE_BYTES].push(fitting);
            offset += fitting.len();
            part = rest;
        }
    }
    pieces
}

impl Ring {
    fn new(device: &wgpu::Device, bytes: usize, buffers: usize) -> Result<Self> {
        let usage = BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC;
        let slot = |_| Ok(Slot { buffer: create(device, bytes, usage, true)?, mapping: None });
        let slots = (0..buffers).map(slot).collect::<Result<_>>()?;
        Ok(Self { buffers, slots: Mutex::new(slots), returned: Condvar::new() })
    }

    /// A thread holds one slot at most, and does nothing else meanwhile, so one always comes back.
    fn take(&self) -> Slot {
        let mut slots = lock(&self.slots);
        loop {
            if let Some(slot) = slots.pop_front() {
                return slot;
            }
            slots = self.returned.wait(slots).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn send(
        &self,
        device: &Device,
        piece: &[&[u8]],
        target: &Buffer,
        then: Vec<CommandEncoder>,
    ) -> Result<Option<SubmissionIndex>> {
        let mut slot = self.take();
        let sent = slot.send(device, piece, target, then);
        lock(&self.slots).push_back(slot);
        self.returned.notify_one();
        sent
    }
}

impl Slot {
    fn send(
        &mut self,
        device: &Device,
        piece: &[&[u8]],
        target: &Buffer,
        then: Vec<CommandEncoder>,
    ) -> Result<Option<SubmissionIndex>> {
        device.check()?;
        let has_stalled = self.mapping.take().map_or(Ok(false), |mapping| mapping.wait(device))?;
        write_mapped(&self.buffer, piece, 0)?;
        self.buffer.unmap();

        let bytes = target.bytes() as u64;
        let mut encoder = device.encoder();
        encoder.copy_buffer_to_buffer(&self.buffer, 0, target.raw(), target.offset(), bytes);
        let submission = device.submit(std::iter::once(encoder).chain(then))?;
        self.mapping = Some(Mapping::new(self.buffer.slice(..), wgpu::MapMode::Write, submission.clone()));
        device.tally(|traffic| {
            traffic.bytes_up += bytes;
            traffic.stalls += u64::from(has_stalled);
        });
        Ok(submission)
    }
}
