//! Adjacency lists in one allocation.

/// For each node, a list of numbers: its neighbours, or anything else filed under it.
#[derive(Clone)]
pub struct Graph {
    starts: Vec<u32>,
    items: Vec<u32>,
}

/// Builds a graph node by node, without repeats or loops.
pub struct Builder {
    graph: Graph,
    used: usize,
    /// For each node, the latest list that has it, plus 1.
    listed: Vec<u32>,
}

impl Builder {
    /// `offers` is the most that will be [offered](Self::offer) in all.
    pub fn new(nodes: usize, offers: usize) -> Self {
        let mut starts = Vec::with_capacity(nodes + 1);
        starts.push(0);
        Self { graph: Graph { starts, items: vec![0; offers] }, used: 0, listed: vec![0; nodes] }
    }

    /// Adds neighbours to the list in hand.
    #[inline(always)]
    pub fn offer(&mut self, others: impl Iterator<Item = u32>) {
        let (list, items, listed) = (self.graph.starts.len() as u32, &mut self.graph.items[..], &mut self.listed[..]);
        listed[list as usize - 1] = list;
        // Writing first and counting afterwards avoids a branch that no processor could predict.
        self.used = others.fold(self.used, |used, other| {
            items[used] = other;
            used + usize::from(std::mem::replace(&mut listed[other as usize], list) != list)
        });
    }

    #[inline(always)]
    pub fn end_list(&mut self) {
        self.graph.starts.push(self.used as u32);
    }

    pub fn finish(mut self) -> Graph {
        self.graph.items.truncate(self.used);
        self.graph.items.shrink_to_fit();
        self.graph
    }
}

impl Graph {
    /// Files each `[node, item]` under its node, keeping the order given.
    pub fn directed(nodes: usize, pairs: impl Iterator<Item = [u32; 2]> + Clone) -> Self {
        let mut starts = vec![0; nodes + 2];
        pairs.clone().for_each(|[node, _]| starts[node as usize + 2] += 1);
        for node in 0..nodes {
            starts[node + 2] += starts[node + 1];
        }
        let mut items = vec![0; starts[nodes + 1] as usize];
        pairs.for_each(|[node, item]| {
            let next = &mut starts[node as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        starts.pop();
        Self { starts, items }
    }

    /// Neighbours in both directions, without repeats or loops.
    pub fn undirected(nodes: usize, edges: &[[u32; 2]]) -> Self {
        let ends = edges.as_flattened();
        let repeated = Self::directed(nodes, (0..ends.len()).map(|place| [ends[place], ends[place ^ 1]]));
        let mut builder = Builder::new(nodes, ends.len());
        for node in 0..nodes {
            builder.offer(repeated.of(node).iter().copied());
            builder.end_list();
        }
        builder.finish()
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.starts.len() - 1
    }

    /// The length of all lists.
    pub fn items(&self) -> usize {
        self.items.len()
    }

    /// A node's list.
    #[inline(always)]
    pub fn of(&self, node: usize) -> &[u32] {
        &self.items[self.starts[node] as usize..self.starts[node + 1] as usize]
    }

    pub fn of_mut(&mut self, node: usize) -> &mut [u32] {
        &mut self.items[self.starts[node] as usize..self.starts[node + 1] as usize]
    }

    /// The part of an undirected graph among some nodes, given ascending, which it numbers anew.
    pub fn among(&self, nodes: &[u32]) -> Self {
        if nodes.len() == self.nodes() {
            return self.clone();
        }
        let (mut places, mut starts, mut items) = (vec![None; self.nodes()], vec![0], Vec::new());
        (0..).zip(nodes).for_each(|(place, &node)| places[node as usize] = Some(place));
        for &node in nodes {
            items.extend(self.of(node as usize).iter().filter_map(|&other| places[other as usize]));
            starts.push(items.len() as u32);
        }
        Self { starts, items }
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
