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
    members: Buffer,
    centres: Buffer,
    count: usize,
}

impl GpuClusters {
    pub fn new(device: &Arc<Device>, members: &[Member]) -> Result<Self> {
        let centres: Vec<Member> = members.chunks(CLUSTER).map(centre).collect();
        Ok(Self {
            device: Arc::clone(device),
            members: device.upload(members)?,
            centres: device.upload(&centres)?,
            count: centres.len(),
        })
    }
}

impl Clusters for GpuClusters {
    fn assign(&mut self, passes: &[Vec<[u32; 2]>]) -> Result<Vec<Member>> {
        let mut batch = self.device.batch();
        let pairs = batch.table(&passes.concat())?;
        let mut done = 0;
        for pass in passes {
            let groups = Groups { count: pass.len(), work: PAIR_OPERATIONS };
            batch.dispatch(&ASSIGN, Params { offset: done as u32 }, &[&pairs, &self.members, &self.centres], groups)?;
            done += pass.len();
        }
        batch.count(&ASSIGN, (done * PAIR_OPERATIONS) as f64, (done * PAIR_BYTES) as f64);
        batch.read(&self.centres, self.count)
    }

    fn members(&mut self) -> Result<Vec<Member>> {
        self.device.batch().read(&self.members, self.count * CLUSTER)
    }
}
