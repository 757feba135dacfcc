//! The device's own time for each dispatch, by timestamp queries.

use std::collections::BTreeMap;

use wgpu::{ComputePassTimestampWrites, QuerySet};

use super::device::{Batch, Device};
use crate::error::Result;

/// Dispatches that one set of queries times.
const SET: usize = wgpu::QUERY_SET_MAX_QUERIES as usize / 2;

/// What one shader has done.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ShaderTime {
    pub dispatches: u64,
    pub seconds: f64,
    /// The float operations and the bytes that its results need at least, where it counts them.
    pub operations: f64,
    pub bytes: f64,
}

#[derive(Default)]
pub struct Stopwatch {
    sets: Vec<QuerySet>,
    /// The shader of each pair of queries.
    names: Vec<&'static str>,
    times: BTreeMap<&'static str, ShaderTime>,
}

impl Stopwatch {
    /// The queries for a shader's next pass.
    pub fn queries(&mut self, device: &wgpu::Device, name: &'static str) -> ComputePassTimestampWrites<'_> {
        let (set, first) = (self.names.len() / SET, 2 * (self.names.len() % SET) as u32);
        if set == self.sets.len() {
            let descriptor =
                wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 * SET as u32 };
            self.sets.push(device.create_query_set(&descriptor));
        }
        self.names.push(name);
        ComputePassTimestampWrites {
            query_set: &self.sets[set],
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        }
    }

    pub fn count(&mut self, name: &'static str, operations: f64, bytes: f64) {
        let time = self.times.entry(name).or_default();
        (time.operations, time.bytes) = (time.operations + operations, time.bytes + bytes);
    }

    /// Waits for the device, and adds up each shader's passes.
    pub fn read(mut self, device: &Device) -> Result<BTreeMap<&'static str, ShaderTime>> {
        for (set, names) in self.sets.iter().zip(self.names.chunks(SET)) {
            let resolved = device.run(|batch: &mut Batch| Ok(batch.resolve(set, 2 * names.len())))?;
            for (name, [start, end]) in names.iter().zip(device.download::<[u64; 2]>(&resolved, names.len())?) {
                let time = self.times.entry(name).or_default();
                time.dispatches += 1;
                time.seconds += end.saturating_sub(start) as f64 * device.tick();
            }
        }
        Ok(self.times)
    }
}
