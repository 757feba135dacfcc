//! Work that one thread records and submits: tables, dispatches and downloads.

use std::collections::HashMap;
use std::marker::PhantomData;

use bytemuck::Pod;
use wgpu::{BindGroup, BufferUsages, CommandEncoder, ComputePass, SubmissionIndex};

use super::buffer::{ALIGNMENT, Binding, padded};
use super::download::{Downloads, Ticket};
use super::pipelines::{Grid, Pipeline};
use super::staging::SMALL_BYTES;
use super::{Buffer, Device, Kernel, Parameters, lock};
use crate::error::Result;

/// Operations per submission: a few milliseconds of a discrete card, far from any watchdog.
const SUBMISSION_WORK: usize = 1 << 33;
/// Passes per submission. On Metal, wgpu gives the device up once about 2,000 wait.
const SUBMISSION_PASSES: usize = 256;
const ARENA: BufferUsages = BufferUsages::STORAGE.union(BufferUsages::UNIFORM).union(BufferUsages::COPY_DST);

/// How many workgroups a kernel needs, and about how many operations each takes.
#[derive(Clone, Copy)]
pub struct Groups {
    pub count: usize,
    pub work: usize,
}

impl Groups {
    /// Workgroups that take so many operations in all.
    pub fn sharing(count: usize, operations: usize) -> Self {
        Self { count, work: operations / count.max(1) }
    }
}

/// Commands that run in the order in which they are recorded. End it with `submit`, `wait` or `read`.
pub struct Batch<'a> {
    pub device: &'a Device,
    recording: Recording,
    arena: Option<Arena>,
    /// Each kernel's latest. Dispatches that differ only in their parameters share it.
    bind_groups: HashMap<&'static str, (Vec<Binding>, BindGroup)>,
    downloads: Vec<Buffer>,
}

/// What the next submission will hold.
#[derive(Default)]
struct Recording {
    /// Before the encoder, so that it ends first.
    pass: Option<ComputePass<'static>>,
    encoder: Option<CommandEncoder>,
    /// New buffers are cleared ahead of the other commands, so that they end no pass.
    clears: Option<CommandEncoder>,
    /// If one of these went back to the pool now, another thread could fill it before these commands run.
    used: Vec<Buffer>,
    /// Each timed pass's kernel and queries.
    timed: Vec<(&'static str, usize)>,
    passes: usize,
    dispatches: u64,
    work: usize,
}

/// Parameters and small tables, which go up together.
struct Arena {
    buffer: Buffer,
    /// The bytes that are on the device, and those that follow them.
    sent: usize,
    unsent: Vec<u8>,
}

impl Arena {
    fn room(&self) -> usize {
        self.buffer.bytes() - self.sent - self.unsent.len()
    }

    fn push(&mut self, bytes: &[u8]) -> Buffer {
        let start = self.unsent.len();
        self.unsent.extend_from_slice(bytes);
        self.unsent.resize(start + padded(bytes.len()).next_multiple_of(ALIGNMENT), 0);
        self.buffer.slice::<u8>(self.sent + start..self.sent + start + bytes.len())
    }

    /// Submits the new bytes, and then some commands.
    fn send(&mut self, device: &Device, commands: Vec<CommandEncoder>) -> Result<Option<SubmissionIndex>> {
        let end = self.sent + self.unsent.len();
        let target = self.buffer.slice::<u8>(self.sent..end);
        let submission = device.staging.write_before(device, &target, &self.unsent, commands)?;
        self.sent = end;
        self.unsent.clear();
        Ok(submission)
    }
}

impl<'a> Batch<'a> {
    pub(super) fn new(device: &'a Device) -> Self {
        let recording = Recording::default();
        Self { device, recording, arena: None, bind_groups: HashMap::new(), downloads: Vec::new() }
    }

    /// Values for this batch's kernels to read, and for those of later ones. No kernel may write them.
    pub fn table<T: Pod>(&mut self, values: &[T]) -> Result<Buffer> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let capacity = SMALL_BYTES.min(self.device.tuning.buffer_bytes) / ALIGNMENT * ALIGNMENT;
        if bytes.len() > (capacity / 2).max(ALIGNMENT) {
            return self.device.upload(values);
        }
        if let Some(mut full) = self.arena.take_if(|arena| arena.room() < padded(bytes.len()))
            && !full.unsent.is_empty()
        {
            full.send(self.device, Vec::new())?;
        }
        let arena = match &mut self.arena {
            Some(arena) => arena,
            none => {
                let buffer = self.device.pool.take(capacity.max(ALIGNMENT), ARENA)?;
                none.insert(Arena { buffer, sent: 0, unsent: Vec::new() })
            }
        };
        Ok(arena.push(bytes))
    }

    /// A storage buffer of `count` elements that are zero.
    pub fn zeroed<T: Pod>(&mut self, count: usize) -> Result<Buffer> {
        let buffer = self.device.buffer::<T>(count)?;
        let clears = self.recording.clears.get_or_insert_with(|| self.device.encoder());
        clears.clear_buffer(buffer.raw(), buffer.offset(), Some(buffer.bytes() as u64));
        self.recording.used.push(buffer.clone());
        Ok(buffer)
    }

    /// Ends the compute pass, for a command that uses these buffers.
    pub(super) fn encoder(&mut self, buffers: &[&Buffer]) -> &mut CommandEncoder {
        self.recording.used.extend(buffers.iter().copied().cloned());
        self.recording.pass = None;
        self.recording.encoder.get_or_insert_with(|| self.device.encoder())
    }

    /// Copies all of one buffer to the start of another.
    pub fn copy(&mut self, from: &Buffer, to: &Buffer) {
        let bytes = from.bytes() as u64;
        self.encoder(&[from, to]).copy_buffer_to_buffer(from.raw(), from.offset(), to.raw(), to.offset(), bytes);
    }

    /// Runs a kernel, in slices that keep each submission short. The buffers are in the order of their bindings.
    pub fn dispatch(
        &mut self,
        kernel: &Kernel,
        params: impl Parameters,
        buffers: &[&Buffer],
        groups: Groups,
    ) -> Result<()> {
        if groups.count == 0 {
            return Ok(());
        }
        let device = self.device;
        let pipeline = &device.pipelines.compile(kernel)?;
        let slice = (SUBMISSION_WORK / groups.work.max(1)).max(1);
        for first in (0..groups.count).step_by(slice) {
            let slice = first..groups.count.min(first + slice);
            for grid in Grid::cover(slice.clone(), device.tuning.groups) {
                let uniform = &self.table(&grid.uniform(kernel, params))?;
                let group = self.bind(kernel, pipeline, uniform, buffers);
                pipeline.record(self.pass(kernel), &group, &[uniform.offset() as u32], grid);
                self.recording.dispatches += 1;
            }
            self.recording.work += slice.len() * groups.work;
            if self.recording.work >= SUBMISSION_WORK / 2 || self.recording.passes >= SUBMISSION_PASSES {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn bind(&mut self, kernel: &Kernel, pipeline: &Pipeline, uniform: &Buffer, buffers: &[&Buffer]) -> BindGroup {
        self.recording.used.push(uniform.clone());
        self.recording.used.extend(buffers.iter().copied().cloned());
        // The parameters' place in the arena is given as a dynamic offset.
        let mut bindings = vec![Binding { offset: 0, ..uniform.binding() }];
        bindings.extend(buffers.iter().map(|buffer| buffer.binding()));
        if self.bind_groups.get(kernel.name).is_none_or(|(latest, _)| *latest != bindings) {
            let group = pipeline.bind(&self.device.raw, &bindings);
            self.bind_groups.insert(kernel.name, (bindings, group));
        }
        self.bind_groups[kernel.name].1.clone()
    }

    /// The pass for a kernel's next dispatch.
    fn pass(&mut self, kernel: &Kernel) -> &mut ComputePass<'static> {
        let device = self.device;
        let recording = &mut self.recording;
        // Timestamps are taken at the ends of a pass, so a timed dispatch has its own.
        let queries = device.stopwatch.as_ref().map(|stopwatch| lock(stopwatch).queries(&device.raw));
        if let Some(queries) = &queries {
            recording.timed.push((kernel.name, queries.number));
            recording.pass = None;
        }
        let encoder = recording.encoder.get_or_insert_with(|| device.encoder());
        recording.pass.get_or_insert_with(|| {
            recording.passes += 1;
            let timestamp_writes = queries.as_ref().map(|queries| queries.writes());
            encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes }).forget_lifetime()
        })
    }

    /// Tells the stopwatch the operations and the bytes that a kernel's results need at least.
    pub fn count(&mut self, kernel: &Kernel, operations: f64, bytes: f64) {
        if let Some(stopwatch) = &self.device.stopwatch {
            lock(stopwatch).count(kernel.name, operations, bytes);
        }
    }

    /// Asks for a buffer's first elements, as the commands so far leave them.
    pub fn download<T: Pod>(&mut self, buffer: &Buffer, count: usize) -> Result<Ticket<T>> {
        let bytes = (count * size_of::<T>()).next_multiple_of(4);
        let readback = self.device.pool.take(bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
        self.copy(&buffer.slice::<u8>(0..bytes), &readback);
        self.downloads.push(readback);
        Ok(Ticket { index: self.downloads.len() - 1, count, element: PhantomData })
    }

    fn flush(&mut self) -> Result<Option<SubmissionIndex>> {
        let device = self.device;
        let mut recording = std::mem::take(&mut self.recording);
        recording.pass = None;
        let commands = [recording.clears, recording.encoder].into_iter().flatten().collect();
        let submission = match &mut self.arena {
            Some(arena) if !arena.unsent.is_empty() => arena.send(device, commands)?,
            _ => device.submit(commands)?,
        };
        device.tally(|traffic| traffic.dispatches += recording.dispatches);
        if let Some(stopwatch) = &device.stopwatch {
            lock(stopwatch).submitted(recording.timed);
        }
        Ok(submission)
    }

    /// Submits the work, without waiting for it.
    pub fn submit(mut self) -> Result<()> {
        self.flush().map(drop)
    }

    /// Submits the work, and waits for it and its downloads.
    pub fn wait(mut self) -> Result<Downloads<'a>> {
        let submission = self.flush()?;
        // The arena is free for the next batch while this one waits.
        self.arena = None;
        Downloads::wait(self.device, self.downloads, submission)
    }

    /// Submits the work, and waits for one buffer's first elements.
    pub fn read<T: Pod>(mut self, buffer: &Buffer, count: usize) -> Result<Vec<T>> {
        let ticket = self.download(buffer, count)?;
        self.wait()?.get(ticket)
    }
}
