//! Runs `assign.wgsl`. The members stay on the device; only pairs go up and centres come down.

use std::sync::Arc;

use crate::backend::cpu::assign::centre;
use crate::backend::{CLUSTER, Clusters, Member};
use crate::error::Result;
use crate::gpu::{Buffer, Device, Groups, Kernel, constants, params, shaders};

params! {
    struct Params {
        /// The pass's first pair.
        offset: u32,
    }
}

pub static ASSIGN: Kernel =
    Kernel { name: "assign", params: Params::WGSL, constants: constants![CLUSTER: u32], sources: shaders!["assign"] };

/// Each member of a pair is ranked against all others, in 8 operations.
const PAIR_OPERATIONS: usize = 8 * (2 * CLUSTER) * (2 * CLUSTER);
/// Each is read and written.
const PAIR_BYTES: usize = 2 * (2 * CLUSTER) * size_of::<Member>();

pub struct GpuClusters {
    device: Arc<Device>,
    points: Buffer,
    vertices: Buffer,
    centres: Buffer,
    count: usize,
}

impl GpuClusters {
    pub fn new(device: &Arc<Device>, members: &[Member]) -> Result<Self> {
        let centres: Vec<Member> = members.chunks(CLUSTER).map(centre).collect();
        let (points, vertices): (Vec<_>, Vec<_>) = members.iter().map(|member| (member.point, member.vertex)).unzip();
        Ok(Self {
            device: Arc::clone(device),
            points: device.upload(&points)?,
            vertices: device.upload(&vertices)?,
            centres: device.upload(&centres)?,
            count: centres.len(),
        })
    }
}

impl Clusters for GpuClusters {
    fn assign(&mut self, passes: &[Vec<[u32; 2]>]) -> Result<Vec<Member>> {
        let mut batch = self.device.batch();
        let pairs = batch.table(&passes.concat())?;
        let buffers = [&pairs, &self.points, &self.vertices, &self.centres];
        let mut done = 0;
        for pass in passes {
            let groups = Groups { count: pass.len(), work: PAIR_OPERATIONS };
            batch.dispatch(&ASSIGN, Params { offset: done as u32 }, &buffers, groups)?;
            done += pass.len();
        }
        batch.count(&ASSIGN, (done * PAIR_OPERATIONS) as f64, (done * PAIR_BYTES) as f64);
        batch.read(&self.centres, self.count)
    }

    fn vertices(&mut self) -> Result<Vec<u32>> {
        self.device.batch().read(&self.vertices, self.count * CLUSTER)
    }
}
