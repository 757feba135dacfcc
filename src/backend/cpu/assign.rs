//! Capped K-means assignment, a pair of clusters at a time.
//!
//! Within a pair the best assignment under the cap is a cut through the members sorted by preference. So every
//! exchange keeps the cap, none raises the inertia, and no vertex is ever left over.

use rayon::prelude::*;

use crate::backend::{CLUSTER, Clusters, Member};
use crate::error::Result;
use crate::math::distance_squared;

type Cluster = [Member; CLUSTER];

pub(super) struct CpuClusters(Vec<Cluster>);

impl CpuClusters {
    pub fn new(members: &[Member]) -> Self {
        Self(members.as_chunks().0.to_vec())
    }
}

impl Clusters for CpuClusters {
    fn assign(&mut self, passes: &[Vec<[u32; 2]>]) -> Result<Vec<Member>> {
        for pairs in passes {
            let changed = |&pair: &[u32; 2]| Some((pair, exchange(pair.map(|cluster| &self.0[cluster as usize]))?));
            for ([a, b], [first, second]) in pairs.par_iter().with_min_len(16).filter_map(changed).collect::<Vec<_>>() {
                (self.0[a as usize], self.0[b as usize]) = (first, second);
            }
        }
        Ok(self.0.iter().map(|cluster| centre(cluster)).collect())
    }

    fn vertices(&mut self) -> Result<Vec<u32>> {
        Ok(self.0.as_flattened().iter().map(|member| member.vertex).collect())
    }
}

/// The rounded mean of a cluster, with its size.
pub fn centre(cluster: &[Member]) -> Member {
    let size = cluster.partition_point(Member::is_present) as i32;
    let sum = cluster.iter().fold([0; 3], |sum, member| [0, 1, 2].map(|axis| sum[axis] + member.point[axis]));
    Member { point: sum.map(|sum| (sum + size / 2) / size.max(1)), vertex: size as u32 }
}

/// The two clusters after an exchange, if any member moves.
fn exchange(pair: [&Cluster; 2]) -> Option<[Cluster; 2]> {
    let [first, second] = pair.map(|cluster| centre(cluster));
    let size = first.vertex as usize;
    let mut ranked = Vec::with_capacity(2 * CLUSTER);
    for (side, members) in [&pair[0][..size], &pair[1][..second.vertex as usize]].into_iter().enumerate() {
        ranked.extend(members.iter().map(|member| {
            let preference = distance_squared(member.point, first.point) - distance_squared(member.point, second.point);
            // Among equals a member stays on its side.
            ((preference << 33) | (side as i64) << 32 | i64::from(member.vertex), member)
        }));
    }
    let below = |preference: i64| ranked.iter().filter(|(key, _)| key >> 33 < preference).count();
    let total = ranked.len();
    let cut = size.clamp(below(0), below(1)).clamp(total.saturating_sub(CLUSTER).max(1), CLUSTER.min(total - 1));
    let (keys, others) = (ranked[..size].iter().map(|entry| entry.0), ranked[size..].iter().map(|entry| entry.0));
    if cut == size && keys.max() < others.min() {
        return None;
    }
    ranked.select_nth_unstable_by_key(cut, |entry| entry.0);
    let fill =
        |members: &[(i64, &Member)]| std::array::from_fn(|i| members.get(i).map_or(Member::ABSENT, |entry| *entry.1));
    Some([fill(&ranked[..cut]), fill(&ranked[cut..])])
}
