//! What both sides derive once from a pose and its regions: the rows of each block, and what predicts them.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::hierarchy::{self, Node};
use super::pose::Pose;
use super::regions::Regions;
use crate::math::Point;
use crate::math::graph::Graph;
use crate::math::kriging::{self, NEIGHBOURS};

/// A row's weights sum to 2 to this power.
pub const WEIGHT_BITS: u32 = 12;
const ONE: i32 = 1 << WEIGHT_BITS;

/// One vertex in one block. A vertex in an overlap has two rows.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Row {
    /// Rows of earlier levels, counted from the block's first, nearest first. Spare places repeat the nearest.
    pub neighbours: [u32; NEIGHBOURS],
    pub weights: [i32; NEIGHBOURS],
}

/// The rows of one region.
#[derive(Clone, Debug)]
pub struct Block {
    pub rows: Range<usize>,
    /// The rows of each level, counted from the block's first.
    pub levels: Vec<Range<usize>>,
}

/// The rows that make up one vertex. Outside an overlap the share is 0 and both are the same.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Mix {
    pub own: u32,
    pub guest: u32,
    pub share: i32,
}

/// Rows by block, then by level.
#[derive(Default)]
pub struct Layout {
    pub blocks: Vec<Block>,
    pub rows: Vec<Row>,
    /// Each row's vertex.
    pub vertices: Vec<u32>,
    /// Each vertex's rows.
    pub mixes: Vec<Mix>,
}

impl Layout {
    /// `graph` is the pose's [`graph`](Pose::graph).
    pub fn new(pose: &Pose, graph: &Graph, regions: &Regions) -> Self {
        let guests = regions.guests(graph);
        let members = regions.members(&guests, 0..pose.points.len() as u32);
        let levels: Vec<_> = members.par_iter().map(|members| block_levels(pose, graph, members)).collect();

        let mut layout = Self { mixes: vec![Mix::default(); pose.points.len()], ..Self::default() };
        let mut row_of = vec![0; pose.points.len()];
        for (region, levels) in levels.iter().enumerate() {
            let (first, nodes) = (layout.rows.len(), levels.iter().flatten().collect::<Vec<_>>());
            for (row, &&Node { vertex, .. }) in (0..).zip(&nodes) {
                let (mix, guest) = (&mut layout.mixes[vertex as usize], guests[vertex as usize]);
                row_of[vertex as usize] = row;
                if usize::from(regions.labels[vertex as usize]) == region {
                    mix.own = first as u32 + row;
                }
                if guest.is_none_or(|guest| usize::from(guest.region) == region) {
                    (mix.guest, mix.share) = (first as u32 + row, guest.map_or(0, |guest| guest.share));
                }
            }
            layout.rows.par_extend(nodes.par_iter().map(|node| Row::new(node, &pose.points, &row_of)));
            layout.vertices.extend(nodes.iter().map(|node| node.vertex));
            let ranges = levels.iter().scan(0, |end, level| Some(std::mem::replace(end, *end + level.len())..*end));
            layout.blocks.push(Block { rows: first..layout.rows.len(), levels: ranges.collect() });
        }
        layout
    }

    /// Splits an array of `stride` values per row by block.
    pub fn split<'a, T>(&self, mut values: &'a mut [T], stride: usize) -> Vec<&'a mut [T]> {
        self.blocks.iter().filter_map(|block| values.split_off_mut(..block.rows.len() * stride)).collect()
    }
}

/// The levels of a region's vertices, given ascending. Twins come last, each predicted by its weld.
fn block_levels(pose: &Pose, graph: &Graph, members: &[u32]) -> Vec<Vec<Node>> {
    let (own, twins): (Vec<u32>, Vec<u32>) = members.iter().partition(|&&vertex| pose.welds[vertex as usize] == vertex);
    let points: Vec<Point> = own.iter().map(|&vertex| pose.points[vertex as usize]).collect();
    let mut edges = Vec::new();
    for (from, &vertex) in (0..).zip(&own) {
        let later = graph.of(vertex as usize).iter().filter(|&&other| other > vertex);
        edges.extend(later.filter_map(|other| own.binary_search(other).ok()).map(|to| [from, to as u32]));
    }
    let mut levels = hierarchy::levels(&points, edges);
    for node in levels.iter_mut().flatten() {
        node.neighbours.iter_mut().chain([&mut node.vertex]).for_each(|index| *index = own[*index as usize]);
    }
    if !twins.is_empty() {
        levels
            .push(twins.iter().map(|&vertex| Node { vertex, neighbours: vec![pose.welds[vertex as usize]] }).collect());
    }
    levels
}

impl Row {
    fn new(node: &Node, points: &[Point], row_of: &[u32]) -> Self {
        let Some(nearest) = node.neighbours.first() else { return Self::zeroed() };
        let origin = points[node.vertex as usize];
        let offset = |&other: &u32| [0, 1, 2].map(|axis| f64::from(points[other as usize][axis] - origin[axis]));
        let weights = kriging::weights(&node.neighbours.iter().map(offset).collect::<Vec<_>>());
        // NaN casts to 0, which leaves the nearest neighbour with all the weight.
        let mut weights = weights.map(|weight| (weight.clamp(-4.0, 4.0) * f64::from(ONE)).round() as i32);
        weights[0] += ONE - weights.iter().sum::<i32>();
        Self {
            neighbours: std::array::from_fn(|i| row_of[*node.neighbours.get(i).unwrap_or(nearest) as usize]),
            weights,
        }
    }
}
