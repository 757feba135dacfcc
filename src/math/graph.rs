//! Adjacency lists in one allocation.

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
        let both_ways = edges.iter().filter(|[a, b]| a != b).flat_map(|&[a, b]| [[a, b], [b, a]]);
        let Self { starts: spans, items: mut repeated } = Self::directed(nodes, both_ways);
        let (mut starts, mut items) = (vec![0], Vec::with_capacity(repeated.len() / 2));
        for span in spans.windows(2) {
            let list = &mut repeated[span[0]..span[1]];
            list.sort_unstable();
            items.extend(list.chunk_by(u32::eq).map(|run| run[0]));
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

    /// A node's list, to reorder.
    pub fn of_mut(&mut self, node: usize) -> &mut [u32] {
        &mut self.items[self.starts[node]..self.starts[node + 1]]
    }

    /// Each edge of an undirected graph once, lower node first.
    pub fn edges(&self) -> impl Iterator<Item = [u32; 2]> + Clone {
        (0..self.nodes() as u32).flat_map(|a| self.of(a as usize).iter().filter(move |&&b| a < b).map(move |&b| [a, b]))
    }
}
