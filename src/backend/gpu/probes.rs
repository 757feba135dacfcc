//! The rows of some probes on the device, for the trials of either coding mode.

use std::sync::Arc;

use super::rows;
use crate::backend::probe::Probe;
use crate::error::Result;
use crate::gpu::{Buffer, Device};

pub struct Probes {
    /// Packed, both: the rows that predict, and those that give contexts.
    pub rows: Buffer,
    pub informed: Buffer,
    /// For each row, how many of the real block's it stands for, and its vertex.
    pub weights: Buffer,
    pub vertices: Buffer,
    /// One for each probe that was given.
    pub places: Vec<ProbePlace>,
}

#[derive(Clone, Copy)]
pub struct ProbePlace {
    /// Its first row in the buffers.
    pub first: usize,
    /// How many rows it has: in all, in its rim, and measured.
    pub rows: usize,
    pub rim: usize,
    pub measured: usize,
    /// The sum of its weights.
    pub total_weight: f64,
}

impl Probes {
    /// A probe that is given twice goes up once.
    pub fn new(device: &Device, probes: &[&Arc<Probe>]) -> Result<Self> {
        let mut distinct: Vec<&Probe> = Vec::new();
        let mut places: Vec<ProbePlace> = Vec::new();
        let mut first = 0;
        for (index, &probe) in probes.iter().enumerate() {
            if let Some(earlier) = probes[..index].iter().position(|other| Arc::ptr_eq(other, probe)) {
                places.push(places[earlier]);
                continue;
            }
            let rows = probe.weights.len();
            let total_weight = probe.weights.iter().copied().map(f64::from).sum();
            places.push(ProbePlace { first, rows, rim: probe.rim, measured: probe.measured.len(), total_weight });
            distinct.push(probe);
            first += rows;
        }
        Ok(Self {
            rows: rows::pack(device, &Vec::from_iter(distinct.iter().map(|probe| &probe.layout.rows[..])))?,
            informed: rows::pack(device, &Vec::from_iter(distinct.iter().map(|probe| &probe.informed[..])))?,
            weights: device.upload_all(&Vec::from_iter(distinct.iter().map(|probe| &probe.weights[..])))?,
            vertices: device.upload_all(&Vec::from_iter(distinct.iter().map(|probe| &probe.layout.vertices[..])))?,
            places,
        })
    }
}
