//! Adjacency lists in one allocation.

use super::lanes;

/// For each node, a list of numbers: its neighbours, or anything else filed under it.
pub struct Graph {
    starts: Vec<usize>,
    items: Vec<u32>,
}

impl Graph {
    /// Files each `[node, item]` under its node, keeping the order given.
    pub fn directed(nodes: usize, pairs: impl Iterator<Item = [u32; 2]> + Clone) -> Self {
        let mut starts = vec![0; nodes + 2];
        pairs.clone().for_each(|[node, _]| starts[node as usize + 2] += 1);
        for node in 0..nodes {
            starts[node + 2] += starts[node + 1];
        }
        let mut items = vec![0; starts[nodes + 1]];
        pairs.for_each(|[node, item]| {
            let next = &mut starts[node as usize + 1];
            items[*next] = item;
            *next += 1;
        });
        starts.pop();
        Self { starts, items }
    }

    /// Neighbours in both directions, ascending, without repeats or loops.
    pub fn undirected(nodes: usize, edges: &[[u32; 2]]) -> Self {
        Self::undirected_by(nodes, edges, |_, neighbour| neighbour.into())
    }

    /// The same, with each node's list ordered by a key whose low half is the neighbour.
    pub fn undirected_by(nodes: usize, edges: &[[u32; 2]], key: impl Fn(usize, u32) -> u64) -> Self {
        let both_ways = edges.iter().flat_map(|&[a, b]| [[a, b], [b, a]]);
        let (repeated, mut last_seen_by) = (Self::directed(nodes, both_ways), vec![usize::MAX; nodes]);
        let (mut starts, mut items, mut keys) = (vec![0], Vec::with_capacity(edges.len()), Vec::new());
        for node in 0..nodes {
            last_seen_by[node] = node;
            let is_new = |other: &&u32| std::mem::replace(&mut last_seen_by[**other as usize], node) != node;
            keys.extend(repeated.of(node).iter().filter(is_new).map(|&other| key(node, other)));
            sort(&mut keys, &mut items);
            starts.push(items.len());
        }
        Self { starts, items }
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.starts.len() - 1
    }

    /// A node's list.
    pub fn of(&self, node: usize) -> &[u32] {
        &self.items[self.starts[node]..self.starts[node + 1]]
    }

    /// The connected sets among the nodes that pass a test, each from its lowest node.
    pub fn components(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<Vec<u32>> {
        let (mut open, mut components): (Vec<bool>, _) = ((0..self.nodes()).map(is_wanted).collect(), Vec::new());
        for start in 0..open.len() {
            let mut found = Vec::from_iter(std::mem::take(&mut open[start]).then_some(start as u32));
            let mut next = 0;
            while let Some(&node) = found.get(next) {
                found.extend(self.of(node as usize).iter().filter(|&&other| std::mem::take(&mut open[other as usize])));
                next += 1;
            }
            components.extend((next > 0).then_some(found));
        }
        components
    }

    /// Each edge of an undirected graph once, lower node first.
    pub fn edges(&self) -> impl Iterator<Item = [u32; 2]> + Clone {
        (0..self.nodes() as u32).flat_map(|a| self.of(a as usize).iter().filter(move |&&b| a < b).map(move |&b| [a, b]))
    }
}

/// Moves the low halves of distinct keys to `out`, in the keys' order.
fn sort(keys: &mut Vec<u64>, out: &mut Vec<u32>) {
    const SHORT: usize = 8;
    if keys.len() <= SHORT {
        // Most lists are this short, and counting the smaller keys needs no branch.
        let (padded, mut sorted): ([u64; SHORT], _) = (lanes(|i| keys.get(i).copied().unwrap_or(u64::MAX)), [0; SHORT]);
        keys.iter().for_each(|&key| sorted[padded.iter().filter(|&&other| other < key).count() % SHORT] = key as u32);
        out.extend(&sorted[..keys.len()]);
    } else {
        keys.sort_unstable();
        out.extend(keys.iter().map(|&key| key as u32));
    }
    keys.clear();
}
