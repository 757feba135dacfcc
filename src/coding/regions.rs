//! Regions: a label for each vertex, and the overlap in which neighbouring regions are cross-faded.

use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::format::limits;
use crate::math::graph::Graph;

/// Shares are in parts of 2 to this power.
pub const SHARE_BITS: u32 = 3;
/// The neighbouring region's share of a vertex in the first ring from the border, and in the second.
const SHARES: [i32; 2] = [3, 1];

/// A partition of a span's vertices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Regions {
    /// Every label up to the highest is in use, and a twin has its weld's.
    pub labels: Vec<u8>,
    /// How far each region reaches into its neighbours: 0, 1 or 2.
    pub rings: usize,
}

/// A second region that holds a vertex, and its share in the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guest {
    pub region: u8,
    pub share: i32,
}

impl Regions {
    /// One region of all vertices.
    pub fn whole(vertices: usize) -> Self {
        Self { labels: vec![0; vertices], rings: 0 }
    }

    pub fn count(&self) -> usize {
        self.labels.iter().max().map_or(0, |&highest| usize::from(highest) + 1)
    }

    /// For each vertex in an overlap, the lowest other region among the nearest.
    pub fn guests(&self, graph: &Graph) -> Vec<Option<Guest>> {
        let mut guests: Vec<Option<Guest>> = vec![None; self.labels.len()];
        for &share in &SHARES[..self.rings] {
            let nearest = |(vertex, &own): (usize, &u8)| {
                let offer = |&other: &u32| match self.labels[other as usize] {
                    label if label != own => Some(label),
                    _ => guests[other as usize].map(|guest| guest.region),
                };
                guests[vertex]
                    .or_else(|| Some(Guest { region: graph.of(vertex).iter().filter_map(offer).min()?, share }))
            };
            guests = self.labels.iter().enumerate().map(nearest).collect();
        }
        guests
    }

    /// Each region's vertices in the given order, its guests included.
    pub fn members(&self, guests: &[Option<Guest>], order: impl Iterator<Item = u32>) -> Vec<Vec<u32>> {
        let mut members = vec![Vec::new(); self.count()];
        for vertex in order {
            members[usize::from(self.labels[vertex as usize])].push(vertex);
            if let Some(guest) = guests[vertex as usize] {
                members[usize::from(guest.region)].push(vertex);
            }
        }
        members
    }

    pub fn write(&self) -> Vec<u8> {
        let mut out = vec![self.rings as u8];
        out.packed(if self.count() > 1 { &self.labels } else { &[] });
        out
    }

    /// Reads the regions of a pose with these welds.
    pub fn read(bytes: &[u8], welds: &[u32]) -> Result<Self> {
        let mut reader = Reader(bytes);
        let (rings, labels) = (reader.below("the ring count", SHARES.len() + 1)?, reader.packed()?);
        reader.end()?;
        let regions = Self { labels: if labels.is_empty() { vec![0; welds.len()] } else { labels }, rings };
        let (labels, mut used) = (&regions.labels, [false; limits::REGIONS]);
        labels.iter().for_each(|&label| used[usize::from(label)] = true);
        let sound = labels.len() == welds.len()
            && used[..regions.count()].iter().all(|&used| used)
            && labels.iter().zip(welds).all(|(&label, &weld)| label == labels[weld as usize]);
        ensure!(sound, Corrupt, "the regions do not fit the pose");
        Ok(regions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_ramp_across_a_border() {
        let chain: Vec<[u32; 2]> = (0..5).map(|i| [i, i + 1]).collect();
        let guests = Regions { labels: vec![0, 0, 0, 1, 1, 1], rings: 2 }.guests(&Graph::undirected(6, &chain));
        let found: Vec<_> = guests.iter().map(|guest| guest.map(|guest| (guest.region, guest.share))).collect();
        assert_eq!(found, [None, Some((1, 1)), Some((1, 3)), Some((0, 3)), Some((0, 1)), None]);
    }
}
