//! Runs `assign.wgsl`. The members stay on the device; only pairs go up and centres come down.

use std::sync::Arc;

use wgpu::Buffer;

use super::device::{Device, Groups};
use super::kernels::{Kernel, Params};
use crate::backend::cpu::assign::centre;
use crate::backend::{CLUSTER, Clusters, Member, Pending};
use crate::error::Result;

pub struct GpuClusters {
    device: Arc<Device>,
    members: Buffer,
    centres: Buffer,
    count: usize,
}

impl GpuClusters {
    pub fn new(device: &Arc<Device>, members: &[Member]) -> Result<Self> {
        let centres: Vec<Member> = members.chunks(CLUSTER).map(centre).collect();
        device.run(|batch| {
            let (device, count) = (Arc::clone(device), centres.len());
            Ok(Self { members: batch.upload(members)?, centres: batch.upload(&centres)?, device, count })
        })
    }
}

impl Clusters for GpuClusters {
    fn assign(&mut self, passes: &[Vec<[u32; 2]>]) -> Pending<Vec<Member>> {
        let centres = self.device.run(|batch| {
            let (pairs, mut offset) = (batch.upload(&passes.concat())?, 0);
            for pass in passes {
                let (params, groups) = (
                    Params { offset, ..Params::default() },
                    Groups { count: pass.len(), work: 32 * CLUSTER * CLUSTER },
                );
                batch.dispatch(Kernel::ASSIGN, params, &[&pairs, &self.members, &self.centres], groups)?;
                offset += pass.len() as u32;
            }
            Ok(self.centres.clone())
        });
        self.device.pending(centres, self.count)
    }

    fn members(&mut self) -> Pending<Vec<Member>> {
        self.device.pending(Ok(self.members.clone()), self.count * CLUSTER)
    }
}
