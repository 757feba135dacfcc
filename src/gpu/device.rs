//! The encoder's own device, with every failure turned into an error. Any thread may use it, and none holds a lock
//! while it waits.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytemuck::Pod;
use wgpu::{BufferAsyncError, SubmissionIndex};

use super::adapters::Adapter;
use super::staging::Staging;
use super::stopwatch::Stopwatch;
use super::{Batch, Buffer, Pipelines, Pool, buffer_limit, failure, lock};
use crate::backend::Traffic;
use crate::error::{Result, ensure};

/// What a kernel may ask of a device, beside its lanes.
const STORAGE_BUFFERS: u32 = 8;
const WORKGROUP_BYTES: u32 = 16 << 10;
const INVOCATIONS: usize = 128;

/// How work is sized for a device. Tests shrink these to reach every edge with little data.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// A workgroup is a square of this side: 4, 8 or 16.
    pub side: usize,
    /// The largest buffer. The default is what every adapter can bind.
    pub buffer_bytes: usize,
    /// What jobs are planned within, and idle buffers are freed for. The default suits a card of 6 GB with a display.
    pub memory_bytes: usize,
    /// The most workgroups along one side of a dispatch.
    pub groups: usize,
    /// Whether the device times its shaders, where it can.
    pub is_timed: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { side: 16, buffer_bytes: 128 << 20, memory_bytes: 3584 << 20, groups: usize::MAX, is_timed: false }
    }
}

impl Tuning {
    /// The invocations of a workgroup.
    pub(crate) fn lanes(&self) -> usize {
        self.side * self.side
    }

    /// The side of the square of results that one workgroup of a matrix product computes.
    pub(crate) fn tile(&self) -> usize {
        4 * self.side
    }
}

pub struct Device {
    pub tuning: Tuning,
    pub pool: Pool,
    pub(super) raw: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) pipelines: Pipelines,
    pub(super) stopwatch: Option<Mutex<Stopwatch>>,
    pub(super) staging: Staging,
    /// The first thing that went wrong. wgpu reports through callbacks, and would otherwise panic.
    fault: Arc<OnceLock<String>>,
    traffic: Mutex<Traffic>,
}

/// A buffer that will be mapped once a submission has run.
pub(super) struct Mapping {
    submission: Option<SubmissionIndex>,
    outcome: Receiver<std::result::Result<(), BufferAsyncError>>,
}

impl Mapping {
    pub fn new(range: wgpu::BufferSlice, mode: wgpu::MapMode, submission: Option<SubmissionIndex>) -> Self {
        let (sender, outcome) = channel();
        range.map_async(mode, move |result| drop(sender.send(result)));
        Self { submission, outcome }
    }

    /// Waits until the buffer is mapped, and says whether it was not already.
    pub fn wait(self, device: &Device) -> Result<bool> {
        if let Ok(outcome) = self.outcome.try_recv() {
            return outcome.map(|()| false).map_err(failure);
        }
        let mut submission = self.submission;
        loop {
            device.wait(submission.take())?;
            // Another thread's wait may have taken the callback, and be about to run it.
            match self.outcome.recv_timeout(Duration::from_millis(100)) {
                Err(RecvTimeoutError::Timeout) => {}
                outcome => return outcome.map_err(failure)?.map(|()| true).map_err(failure),
            }
        }
    }
}

impl Device {
    pub fn open(adapter: &Adapter, mut tuning: Tuning) -> Result<Self> {
        ensure!(matches!(tuning.side, 4 | 8 | 16) && tuning.groups > 0, BadArgument, "{tuning:?} is not usable");
        let limits = adapter.handle.limits();
        tuning.groups = tuning.groups.min(limits.max_compute_workgroups_per_dimension as usize);
        tuning.is_timed &= adapter.handle.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        let required_features = if tuning.is_timed { wgpu::Features::TIMESTAMP_QUERY } else { wgpu::Features::empty() };
        // Only what the kernels need: a weak adapter is refused at once, and a strong one hides no excess.
        let invocations = tuning.lanes().max(INVOCATIONS) as u32;
        let required_limits = wgpu::Limits {
            max_storage_buffers_per_shader_stage: STORAGE_BUFFERS,
            max_storage_buffers_in_vertex_stage: 0,
            max_storage_buffers_in_fragment_stage: 0,
            max_compute_workgroup_storage_size: WORKGROUP_BYTES,
            max_compute_invocations_per_workgroup: invocations,
            max_compute_workgroup_size_x: invocations,
            ..limits
        };
        let descriptor = wgpu::DeviceDescriptor { required_features, required_limits, ..Default::default() };
        let (raw, queue) = pollster::block_on(adapter.handle.request_device(&descriptor)).map_err(failure)?;
        tuning.buffer_bytes = tuning.buffer_bytes.min(buffer_limit(&raw));

        let fault = Arc::new(OnceLock::new());
        let on_error = Arc::clone(&fault);
        raw.on_uncaptured_error(Arc::new(move |error: wgpu::Error| drop(on_error.set(error.to_string()))));
        let on_loss = Arc::clone(&fault);
        raw.set_device_lost_callback(move |why, text| {
            drop(on_loss.set(format!("the device was lost ({why:?}) {text}")))
        });
        Ok(Self {
            pool: Pool::new(&raw, tuning.buffer_bytes, tuning.memory_bytes),
            pipelines: Pipelines::new(&raw, tuning.side),
            stopwatch: tuning.is_timed.then(Mutex::default),
            staging: Staging::new(&raw)?,
            traffic: Mutex::default(),
            tuning,
            raw,
            queue,
            fault,
        })
    }

    pub fn traffic(&self) -> Traffic {
        let allocations = self.pool.allocations() + self.staging.buffers() as u64;
        Traffic { allocations, ..*lock(&self.traffic) }
    }

    /// Adds to the counts of traffic.
    pub fn tally(&self, add: impl FnOnce(&mut Traffic)) {
        add(&mut lock(&self.traffic));
    }

    /// A storage buffer of `count` elements, with whatever its last user left in it.
    pub fn buffer<T: Pod>(&self, count: usize) -> Result<Buffer> {
        let buffer = self.pool.storage((count * size_of::<T>()).next_multiple_of(4));
        self.check().and(buffer)
    }

    /// A storage buffer with these values. Any work that is submitted after the call sees them.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer> {
        self.upload_all(&[values])
    }

    /// The same with several slices, one after the other.
    pub fn upload_all<T: Pod>(&self, slices: &[&[T]]) -> Result<Buffer> {
        let parts: Vec<&[u8]> = slices.iter().map(|slice| bytemuck::cast_slice(slice)).collect();
        let buffer = self.buffer::<u8>(parts.iter().map(|part| part.len()).sum())?;
        self.staging.write(self, &buffer, &parts).map(|()| buffer)
    }

    /// Starts to record work.
    pub fn batch(&self) -> Batch<'_> {
        Batch::new(self)
    }

    pub(super) fn encoder(&self) -> wgpu::CommandEncoder {
        self.raw.create_command_encoder(&wgpu::CommandEncoderDescriptor::default())
    }

    pub(super) fn check(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| Err(failure(fault)))
    }

    /// If the driver loses the device during a call, wgpu runs the callback and then panics.
    fn guard<T>(&self, call: impl FnOnce() -> T) -> Result<T> {
        match catch_unwind(AssertUnwindSafe(call)) {
            Ok(result) => self.check().map(|()| result),
            Err(_) => Err(failure(self.fault.get_or_init(|| "a call to the device failed".into()))),
        }
    }

    pub(super) fn submit(
        &self,
        encoders: impl IntoIterator<Item = wgpu::CommandEncoder>,
    ) -> Result<Option<SubmissionIndex>> {
        // They are finished first, because wgpu holds a lock while it takes them.
        self.guard(|| self.queue.submit(Vec::from_iter(encoders.into_iter().map(wgpu::CommandEncoder::finish))))
    }

    /// Waits for a submission, or else for all so far, and runs the callbacks that are due.
    pub(super) fn wait(&self, submission_index: Option<SubmissionIndex>) -> Result<()> {
        let polled = self.guard(|| self.raw.poll(wgpu::PollType::Wait { submission_index, timeout: None }))?;
        polled.map(drop).map_err(failure)
    }

    /// Destroys the device, so that it takes no more work.
    #[cfg(test)]
    pub fn lose(&self) {
        self.raw.destroy();
    }
}

#[cfg(test)]
pub mod tests {
    use std::io::Write;

    use super::*;
    use crate::ErrorKind;
    use crate::gpu::adapters::adapters;

    /// The best adapter. Without one a test fails in CI, and elsewhere says that it was skipped.
    pub fn adapter() -> Option<Adapter> {
        let adapter = adapters().into_iter().next();
        if adapter.is_none() {
            assert!(std::env::var_os("CI").is_none(), "CI needs a GPU adapter");
            writeln!(std::io::stderr(), "SKIPPED a test of the device: no GPU adapter").unwrap();
        }
        adapter
    }

    fn open(tuning: Tuning) -> Option<Device> {
        Some(Device::open(&adapter()?, tuning).unwrap())
    }

    #[test]
    fn a_panic_in_a_wait_is_an_error_that_stays() {
        let Some(device) = open(Tuning::default()) else { return };
        // No call makes a driver lose its device, so a callback panics in wgpu's place.
        let buffer = device.pool.take(4, wgpu::BufferUsages::MAP_READ).unwrap();
        buffer.raw().map_async(wgpu::MapMode::Read, .., |_| panic!("lost"));
        assert_eq!(device.wait(None).unwrap_err().kind(), ErrorKind::Device);
        assert!(device.batch().submit().is_err());
    }

    #[test]
    fn the_longest_idle_buffer_makes_room() {
        let Some(device) = open(Tuning { memory_bytes: 4 << 20, ..Tuning::default() }) else { return };
        let allocates = |bytes: usize| {
            let before = device.traffic().allocations;
            device.buffer::<u8>(bytes).unwrap();
            device.traffic().allocations > before
        };
        assert!(allocates(1 << 20) && allocates(2 << 20) && !allocates(3 << 18));
        let _live = device.buffer::<u8>(1 << 20).unwrap();
        assert!(allocates(1 << 20) && allocates(1 << 19));
        assert!(!allocates(1 << 20) && allocates(2 << 20));
    }

    #[test]
    fn an_upload_larger_than_the_staging_ring_arrives_whole() {
        let Some(device) = open(Tuning::default()) else { return };
        let values: Vec<u32> = (0..23_000_001).collect();
        let buffer = device.upload_all(&Vec::from_iter(values.chunks(700_001))).unwrap();
        assert!(device.batch().read::<u32>(&buffer, values.len()).unwrap() == values);
    }
}
