//! Regions: a label for each vertex, and the overlap in which neighbouring regions are cross-faded.

use super::entropy::{read_series, write_series};
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::format::limits;
use crate::math::graph::Graph;

/// Shares are in parts of 2 to this power.
pub const SHARE_BITS: u32 = 3;
/// The neighbouring region's share of a vertex in the first ring from the border, and in the second.
const SHARES: [i32; 2] = [3, 1];

/// A partition of a span's vertices into regions and rigid bodies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Regions {
    /// The regions come first, then the bodies. Every label is in use, and a twin has its weld's.
    pub labels: Vec<u32>,
    /// The number of regions.
    pub count: usize,
    pub bodies: usize,
    /// How far each region reaches into its neighbours: 0, 1 or 2.
    pub rings: usize,
}

/// A second region that holds a vertex, and its share in the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guest {
    pub region: u32,
    pub share: i32,
}

impl Regions {
    /// One region of all vertices.
    pub fn whole(vertices: usize) -> Self {
        Self { labels: vec![0; vertices], count: 1, bodies: 0, rings: 0 }
    }

    /// The body that a vertex belongs to, if any.
    pub fn body(&self, vertex: u32) -> Option<usize> {
        (self.labels[vertex as usize] as usize).checked_sub(self.count)
    }

    /// For each vertex in an overlap, the lowest other region among the nearest. Bodies overlap nothing.
    pub fn guests(&self, graph: &Graph) -> Vec<Option<Guest>> {
        let mut guests: Vec<Option<Guest>> = vec![None; self.labels.len()];
        for &share in &SHARES[..self.rings] {
            let nearest = |(vertex, &own): (usize, &u32)| {
                let offer = |&other: &u32| match self.labels[other as usize] {
                    label if label != own => Some(label),
                    _ => guests[other as usize].map(|guest| guest.region),
                };
                let lowest = || graph.of(vertex).iter().filter_map(offer).min();
                let is_region = |&label: &u32| (label.max(own) as usize) < self.count;
                guests[vertex].or_else(|| Some(Guest { region: lowest().filter(is_region)?, share }))
            };
            guests = self.labels.iter().enumerate().map(nearest).collect();
        }
        guests
    }

    /// Each label's vertices in the given order, its guests included.
    pub fn members(&self, guests: &[Option<Guest>], order: impl Iterator<Item = u32>) -> Vec<Vec<u32>> {
        let mut members = vec![Vec::new(); self.count + self.bodies];
        for vertex in order {
            members[self.labels[vertex as usize] as usize].push(vertex);
            if let Some(guest) = guests[vertex as usize] {
                members[guest.region as usize].push(vertex);
            }
        }
        members
    }

    /// `graph` and `welds` are the pose's.
    pub fn write(&self, graph: &Graph, welds: &[u32]) -> Vec<u8> {
        let mut out = Vec::new();
        [self.count, self.bodies, self.rings].into_iter().for_each(|number| out.number(number));
        let coded = unwelded(welds).filter(|_| self.count + self.bodies > 1);
        let changes =
            coded.map(|vertex| self.labels[vertex].wrapping_sub(expected(&self.labels, graph, vertex)) as i32);
        write_series(&changes.collect::<Vec<_>>(), &mut out);
        out
    }

    /// The numbers of regions and of bodies alone.
    pub fn read_counts(reader: &mut Reader, vertices: usize) -> Result<[usize; 2]> {
        Ok([reader.count("regions", limits::REGIONS)?, reader.below("the number of bodies", vertices + 1)?])
    }

    pub fn read(bytes: &[u8], graph: &Graph, welds: &[u32]) -> Result<Self> {
        let mut reader = Reader(bytes);
        let [count, bodies] = Self::read_counts(&mut reader, welds.len())?;
        let (rings, mut labels) = (reader.below("the ring count", SHARES.len() + 1)?, vec![0; welds.len()]);
        let changes = read_series(&mut reader, if count + bodies > 1 { unwelded(welds).count() } else { 0 })?;
        let mut changes = changes.into_iter();
        reader.end()?;
        let mut used = vec![false; count + bodies];
        for (vertex, &weld) in welds.iter().enumerate() {
            labels[vertex] = match weld as usize == vertex {
                true => expected(&labels, graph, vertex).wrapping_add_signed(changes.next().unwrap_or(0)),
                false => labels[weld as usize],
            };
            ensure!((labels[vertex] as usize) < used.len(), Corrupt, "vertex {vertex} is in no region");
            used[labels[vertex] as usize] = true;
        }
        ensure!(used.iter().all(|&used| used), Corrupt, "a region has no vertex");
        Ok(Self { labels, count, bodies, rings })
    }
}

fn unwelded(welds: &[u32]) -> impl Iterator<Item = usize> {
    (0..welds.len()).filter(|&vertex| welds[vertex] as usize == vertex)
}

/// The label of a vertex's latest earlier neighbour, or else of the vertex before it.
fn expected(labels: &[u32], graph: &Graph, vertex: usize) -> u32 {
    let neighbour = graph.of(vertex).iter().map(|&other| other as usize).filter(|&other| other < vertex).max();
    neighbour.or(vertex.checked_sub(1)).map_or(0, |other| labels[other])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_ramp_across_a_border() {
        let chain: Vec<[u32; 2]> = (0..5).map(|i| [i, i + 1]).collect();
        let guests = Regions { labels: vec![0, 0, 0, 1, 1, 1], count: 2, bodies: 0, rings: 2 }
            .guests(&Graph::undirected(6, &chain));
        let found: Vec<_> = guests.iter().map(|guest| guest.map(|guest| (guest.region, guest.share))).collect();
        assert_eq!(found, [None, Some((1, 1)), Some((1, 3)), Some((0, 3)), Some((0, 1)), None]);
    }
}
