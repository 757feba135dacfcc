//! The device's own time for each dispatch, by timestamp queries.

use std::collections::BTreeMap;

use wgpu::{BufferUsages, ComputePassTimestampWrites, QuerySet};

use super::buffer::create;
use super::{Buffer, Device, lock};
use crate::error::Result;

/// Passes that one set of queries times.
const SET: usize = wgpu::QUERY_SET_MAX_QUERIES as usize / 2;

/// What one shader has done.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ShaderTime {
    /// How often it ran.
    pub dispatches: u64,
    /// By the device's own clock.
    pub seconds: f64,
    /// The operations that its results need at least. They are counted, and not measured.
    pub operations: f64,
    /// The same for the bytes that it reads and writes.
    pub bytes: f64,
}

#[derive(Default)]
pub(super) struct Stopwatch {
    sets: Vec<QuerySet>,
    /// The shader of each pair of queries, once its pass is submitted.
    names: Vec<Option<&'static str>>,
    times: BTreeMap<&'static str, ShaderTime>,
}

/// The pair of queries for one pass.
pub(super) struct Queries {
    set: QuerySet,
    pub number: usize,
}

impl Queries {
    pub fn writes(&self) -> ComputePassTimestampWrites<'_> {
        let first = 2 * (self.number % SET) as u32;
        ComputePassTimestampWrites {
            query_set: &self.set,
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        }
    }
}

impl Stopwatch {
    pub fn queries(&mut self, device: &wgpu::Device) -> Queries {
        let number = self.names.len();
        if number / SET == self.sets.len() {
            let descriptor =
                wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 * SET as u32 };
            self.sets.push(device.create_query_set(&descriptor));
        }
        self.names.push(None);
        Queries { set: self.sets[number / SET].clone(), number }
    }

    /// Takes the shader and the number of the queries of some passes.
    pub fn submitted(&mut self, passes: Vec<(&'static str, usize)>) {
        for (name, number) in passes {
            if let Some(place) = self.names.get_mut(number) {
                *place = Some(name);
            }
        }
    }

    pub fn count(&mut self, name: &'static str, operations: f64, bytes: f64) {
        let time = self.times.entry(name).or_default();
        time.operations += operations;
        time.bytes += bytes;
    }
}

impl Device {
    /// Waits for the device, and gives what each shader has done since the last call. No batch may be open.
    pub fn shader_times(&self) -> Result<BTreeMap<&'static str, ShaderTime>> {
        let Some(stopwatch) = &self.stopwatch else { return Ok(BTreeMap::new()) };
        let Stopwatch { sets, names, mut times } = std::mem::take(&mut *lock(stopwatch));
        let tick = f64::from(self.queue.get_timestamp_period()) * 1e-9;
        for (set, names) in sets.iter().zip(names.chunks(SET)) {
            // A batch that failed has left its queries unwritten, and a driver may wait for those for ever.
            let mut first = 0;
            for run in names.split(Option::is_none) {
                for (name, [start, end]) in run.iter().flatten().zip(self.timestamps(set, first, run.len())?) {
                    let time = times.entry(name).or_default();
                    time.dispatches += 1;
                    time.seconds += end.saturating_sub(start) as f64 * tick;
                }
                first += run.len() + 1;
            }
        }
        Ok(times)
    }

    /// When each of some passes began and ended.
    fn timestamps(&self, set: &QuerySet, first: usize, passes: usize) -> Result<Vec<[u64; 2]>> {
        if passes == 0 {
            return Ok(Vec::new());
        }
        let bytes = passes * size_of::<[u64; 2]>();
        let resolved = create(&self.raw, bytes, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC, false)?;
        let mut batch = self.batch();
        batch.encoder(&[]).resolve_query_set(set, 2 * first as u32..2 * (first + passes) as u32, &resolved, 0);
        batch.read(&Buffer::borrowed(&resolved, bytes), passes)
    }
}
