//! Runs `assign.wgsl`. The members stay on the device; only pairs go up and centres come down.

use std::sync::Arc;

use super::kernels::{self, Params};
use crate::backend::cpu::assign::centre;
use crate::backend::{CLUSTER, Clusters, Member, Pending};
use crate::error::Result;
use crate::gpu::{Buffer, Device, Groups};

pub struct GpuClusters {
    device: Arc<Device>,
    members: Buffer,
    centres: Buffer,
    count: usize,
}

impl GpuClusters {
    pub fn new(device: &Arc<Device>, members: &[Member]) -> Result<Self> {
        let centres: Vec<Member> = members.chunks(CLUSTER).map(centre).collect();
        let count = centres.len();
        Ok(Self {
            members: device.upload(members)?,
            centres: device.upload(&centres)?,
            device: Arc::clone(device),
            count,
        })
    }
}

impl Clusters for GpuClusters {
    fn assign(&mut self, passes: &[Vec<[u32; 2]>]) -> Pending<Vec<Member>> {
        let centres = super::run(&self.device, |batch| {
            let (pairs, mut offset) = (batch.table(&passes.concat())?, 0);
            for pass in passes {
                let (params, groups) = (
                    Params { offset, ..Params::default() },
                    Groups { count: pass.len(), work: 32 * CLUSTER * CLUSTER },
                );
                batch.dispatch(&kernels::ASSIGN, params, &[&pairs, &self.members, &self.centres], groups)?;
                offset += pass.len() as u32;
            }
            Ok(self.centres.clone())
        });
        super::pending(&self.device, centres, self.count)
    }

    fn members(&mut self) -> Pending<Vec<Member>> {
        super::pending(&self.device, Ok(self.members.clone()), self.count * CLUSTER)
    }
}
