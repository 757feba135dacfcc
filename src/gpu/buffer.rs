//! Buffers behind owned handles, and the pool that they return to.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use bytemuck::Pod;
use wgpu::BufferUsages;

use super::{failure, lock};
use crate::error::{Result, ensure};

/// A binding starts at a multiple of this on every device. It is also the smallest binding, so that an empty array
/// still has the one element that wgpu asks for.
pub const ALIGNMENT: usize = 256;
/// The smallest size class. Sizes that vary with the data then seldom need a new buffer.
const SMALLEST_CLASS: usize = 64 << 10;
const STORAGE: BufferUsages = BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

/// Bytes on a device. Clones and slices share them, and a pool gets them back when the last is dropped.
#[derive(Clone)]
pub struct Buffer {
    lease: Arc<Lease>,
    offset: usize,
    bytes: usize,
}

struct Lease {
    raw: wgpu::Buffer,
    pool: Weak<Mutex<Stock>>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(stock) = self.pool.upgrade() {
            lock(&stock).idle.push_back(self.raw.clone());
        }
    }
}

/// The most bytes that a shader can bind.
pub fn buffer_limit(device: &wgpu::Device) -> usize {
    let limits = device.limits();
    limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(i32::MAX as u64) as usize
}

fn check_size(bytes: usize, limit: usize) -> Result<()> {
    ensure!(bytes <= limit, Device, "a buffer of {bytes} bytes is more than the device's limit of {limit}");
    Ok(())
}

/// The bytes that a binding takes: whole `vec4`s, and at least [`ALIGNMENT`].
pub(super) fn padded(bytes: usize) -> usize {
    bytes.next_multiple_of(16).max(ALIGNMENT)
}

/// A lack of memory is returned. The device's own handler would panic, or leave an invalid buffer in use.
pub(super) fn create(device: &wgpu::Device, bytes: usize, usage: BufferUsages, mapped: bool) -> Result<wgpu::Buffer> {
    let scope = device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
    let descriptor =
        wgpu::BufferDescriptor { label: Some("i3d"), size: bytes as u64, usage, mapped_at_creation: mapped };
    let buffer = device.create_buffer(&descriptor);
    ensure!(pollster::block_on(scope.pop()).is_none(), Device, "the device has no memory for {bytes} more bytes");
    Ok(buffer)
}

/// Writes into a buffer that is mapped. On a lost device this fails, where wgpu's own helpers panic.
pub(super) fn write_mapped(buffer: &wgpu::Buffer, parts: &[&[u8]], offset: usize) -> Result<()> {
    let end = offset + parts.iter().map(|part| part.len()).sum::<usize>();
    if end == offset {
        return Ok(());
    }
    let lost = |error| failure(format_args!("the device is lost: {error}"));
    let mut view = buffer.get_mapped_range_mut(offset as u64..end as u64).map_err(lost)?;
    let mut start = 0;
    for part in parts {
        view.slice(start..start + part.len()).copy_from_slice(part);
        start += part.len();
    }
    Ok(())
}

impl Buffer {
    /// The first bytes of a buffer that belongs to no pool.
    pub fn borrowed(raw: &wgpu::Buffer, bytes: usize) -> Self {
        Self { lease: Arc::new(Lease { raw: raw.clone(), pool: Weak::new() }), offset: 0, bytes }
    }

    /// A storage buffer with these values, outside any pool. It needs no queue.
    pub fn filled<T: Pod>(device: &wgpu::Device, values: &[T]) -> Result<Self> {
        let bytes = size_of_val(values);
        let limit = buffer_limit(device);
        check_size(bytes, limit)?;
        let raw = create(device, padded(bytes).min(limit), BufferUsages::STORAGE, true)?;
        write_mapped(&raw, &[bytemuck::cast_slice(values)], 0)?;
        raw.unmap();
        Ok(Self::borrowed(&raw, bytes))
    }

    /// The size that was asked for.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Some of its elements. To be bound, they must start at a multiple of [`ALIGNMENT`] bytes.
    #[cfg(feature = "encode")]
    pub fn slice<T>(&self, range: std::ops::Range<usize>) -> Self {
        assert!(range.end * size_of::<T>() <= self.bytes, "the slice is outside its buffer");
        let offset = self.offset + range.start * size_of::<T>();
        Self { lease: Arc::clone(&self.lease), offset, bytes: range.len() * size_of::<T>() }
    }

    pub(super) fn raw(&self) -> &wgpu::Buffer {
        &self.lease.raw
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset as u64
    }

    /// wgpu clears what is bound for the first time, so the rest of the size class stays unbound.
    pub(super) fn binding(&self) -> Binding {
        let room = (self.raw().size() - self.offset()) / 4 * 4;
        Binding { raw: self.raw().clone(), offset: self.offset(), bytes: room.min(padded(self.bytes) as u64) }
    }
}

/// What a shader sees of a buffer.
#[derive(PartialEq)]
pub(super) struct Binding {
    pub raw: wgpu::Buffer,
    pub offset: u64,
    pub bytes: u64,
}

/// Buffers in sizes that are powers of two, kept for reuse. They are not cleared between uses.
///
/// A queue runs its work in order, so a buffer may be dropped as soon as the work that uses it is submitted.
pub struct Pool {
    device: wgpu::Device,
    buffer_limit: usize,
    budget: usize,
    stock: Arc<Mutex<Stock>>,
}

#[derive(Default)]
struct Stock {
    /// The longest idle first.
    idle: VecDeque<wgpu::Buffer>,
    /// Of all buffers, idle or not.
    bytes: usize,
    allocations: u64,
}

impl Stock {
    /// Takes out idle buffers until at most so many bytes are left, or none is idle.
    fn evict(&mut self, goal: usize) -> Vec<wgpu::Buffer> {
        let mut evicted = Vec::new();
        while self.bytes > goal
            && let Some(buffer) = self.idle.pop_front()
        {
            self.bytes -= buffer.size() as usize;
            evicted.push(buffer);
        }
        evicted
    }
}

impl Pool {
    /// No buffer is larger than `buffer_limit`. Idle buffers are freed to keep all within `budget` bytes.
    ///
    /// Buffers in use may pass the budget, since a caller can only estimate its needs. The device has the last word.
    pub fn new(device: &wgpu::Device, buffer_limit: usize, budget: usize) -> Self {
        Self { device: device.clone(), buffer_limit, budget, stock: Arc::default() }
    }

    /// The bytes that a buffer of this size takes from the budget.
    pub fn class(&self, bytes: usize) -> usize {
        bytes.max(SMALLEST_CLASS).next_power_of_two().min(self.buffer_limit / 4 * 4)
    }

    /// How many buffers it has asked the device for.
    #[cfg(feature = "encode")]
    pub fn allocations(&self) -> u64 {
        lock(&self.stock).allocations
    }

    /// A storage buffer, with whatever its last user left in it.
    pub fn storage(&self, bytes: usize) -> Result<Buffer> {
        self.take(bytes, STORAGE)
    }

    pub(super) fn take(&self, bytes: usize, usage: BufferUsages) -> Result<Buffer> {
        check_size(bytes, self.buffer_limit)?;
        let class = self.class(bytes);
        let mut stock = lock(&self.stock);
        let place = stock.idle.iter().rposition(|idle| idle.size() == class as u64 && idle.usage() == usage);
        let idle = place.and_then(|place| stock.idle.remove(place));
        drop(stock);
        let raw = idle.map_or_else(|| self.allocate(class, usage), Ok)?;
        Ok(Buffer { lease: Arc::new(Lease { raw, pool: Arc::downgrade(&self.stock) }), offset: 0, bytes })
    }

    fn allocate(&self, bytes: usize, usage: BufferUsages) -> Result<wgpu::Buffer> {
        let mut stock = lock(&self.stock);
        let evicted = stock.evict(self.budget.saturating_sub(bytes));
        stock.bytes += bytes;
        stock.allocations += 1;
        drop(stock);
        drop(evicted);

        let created = create(&self.device, bytes, usage, false).or_else(|_| {
            // Other programs have left less than the budget.
            let evicted = lock(&self.stock).evict(0);
            drop(evicted);
            create(&self.device, bytes, usage, false)
        });
        created.inspect_err(|_| lock(&self.stock).bytes -= bytes)
    }
}
