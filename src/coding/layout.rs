//! What both sides derive once from a pose and its regions: the rows of each block, and what predicts them.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::bodies::Body;
use super::contexts::TILE;
use super::hierarchy::{self, Node};
use super::pose::Pose;
use super::regions::Regions;
use crate::math::graph::Graph;
use crate::math::kriging::{self, NEIGHBOURS, POINTS};
use crate::math::{Point, lanes};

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
    /// How many rows inherit its error, in half octaves.
    pub influence: i32,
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
    /// Their vertices have rows too, after those of the blocks, but nothing predicts them.
    pub bodies: Vec<Body>,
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
        let (members, bodies) = members.split_at(regions.count);
        let levels: Vec<_> = members.par_iter().map(|members| block_levels(pose, graph, members)).collect();

        let mut layout = Self { mixes: vec![Mix::default(); pose.points.len()], ..Self::default() };
        let mut row_of = vec![0; pose.points.len()];
        for (region, levels) in levels.iter().enumerate() {
            let (first, nodes) = (layout.rows.len(), levels.iter().flatten().collect::<Vec<_>>());
            for (row, &&Node { vertex, .. }) in (0..).zip(&nodes) {
                let (mix, guest) = (&mut layout.mixes[vertex as usize], guests[vertex as usize]);
                row_of[vertex as usize] = row;
                if regions.labels[vertex as usize] as usize == region {
                    mix.own = first as u32 + row;
                }
                if guest.is_none_or(|guest| guest.region as usize == region) {
                    (mix.guest, mix.share) = (first as u32 + row, guest.map_or(0, |guest| guest.share));
                }
            }
            layout.rows.par_extend(nodes.par_chunks(POINTS).flat_map_iter(|nodes| rows(nodes, &pose.points, &row_of)));
            let untwinned = nodes.partition_point(|node| pose.welds[node.vertex as usize] == node.vertex);
            rate_influence(&mut layout.rows[first..][..untwinned]);
            layout.vertices.extend(nodes.iter().map(|node| node.vertex));
            let ranges = levels.iter().scan(0, |end, level| Some(std::mem::replace(end, *end + level.len())..*end));
            layout.blocks.push(Block { rows: first..layout.rows.len(), levels: ranges.collect() });
        }
        for (row, &vertex) in (layout.rows.len() as u32..).zip(bodies.iter().flatten()) {
            layout.mixes[vertex as usize] = Mix { own: row, guest: row, share: 0 };
        }
        let body = |members: &Vec<u32>| Body::new(members.iter().map(|&vertex| pose.points[vertex as usize]).collect());
        Self { bodies: bodies.iter().map(body).collect(), ..layout }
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
    let (mut edges, mut places) = (Vec::new(), vec![None; pose.points.len()]);
    (0..).zip(&own).for_each(|(place, &vertex)| places[vertex as usize] = Some(place));
    for (from, &vertex) in (0..).zip(&own) {
        let later = graph.of(vertex as usize).iter().filter(|&&other| other > vertex);
        edges.extend(later.filter_map(|&other| Some([from, places[other as usize]?])));
    }
    let mut levels = hierarchy::levels(&points, edges);
    for node in levels.iter_mut().flatten() {
        node.neighbours.iter_mut().chain([&mut node.vertex]).for_each(|index| *index = own[*index as usize]);
    }
    if !twins.is_empty() {
        levels.push(twins.iter().map(|&vertex| Node::new(vertex, &[pose.welds[vertex as usize]])).collect());
    }
    levels
}

/// Each row hands all that it has inherited, and itself, to its neighbours, in proportion to their positive weights.
fn rate_influence(rows: &mut [Row]) {
    let mut heirs = vec![1.0f32; rows.len()];
    for (index, row) in rows.iter_mut().enumerate().rev() {
        row.influence = ((heirs[index].to_bits() - 1.0f32.to_bits()) >> 22) as i32;
        let shares = row.weights.map(|weight| weight.max(0));
        let part = heirs[index] / shares.iter().sum::<i32>().max(1) as f32;
        row.neighbours.iter().zip(shares).for_each(|(&other, share)| heirs[other as usize] += part * share as f32);
    }
}

impl Block {
    /// The tiles among these of its rows. None crosses a level.
    pub fn tiles(&self, rows: Range<usize>) -> Vec<Range<usize>> {
        let levels = self.levels.iter().map(|level| level.start.max(rows.start)..level.end.min(rows.end));
        levels
            .flat_map(|level| level.clone().step_by(TILE).map(move |start| start..level.end.min(start + TILE)))
            .collect()
    }
}

/// The rows of some nodes, at most [`POINTS`].
fn rows(nodes: &[&Node], points: &[Point], row_of: &[u32]) -> Vec<Row> {
    let (mut offsets, mut counts) = ([[[0.0; POINTS]; 3]; NEIGHBOURS], [0; POINTS]);
    for (lane, node) in nodes.iter().enumerate() {
        counts[lane] = node.count;
        for (offset, &other) in offsets.iter_mut().zip(&node.neighbours) {
            let [from, to] = [points[node.vertex as usize], points[other as usize]];
            (0..3).for_each(|axis| offset[axis][lane] = (to[axis] - from[axis]) as f32);
        }
    }
    let solved = kriging::weights(&offsets, counts);
    let row = |(lane, node): (usize, &&Node)| {
        // NaN casts to 0, which leaves the nearest neighbour with all the weight.
        let round = |weight: f32| (weight + 0.5f32.copysign(weight)) as i32;
        let mut weights: [i32; NEIGHBOURS] = lanes(|i| round(solved[i][lane].clamp(-4.0, 4.0) * ONE as f32));
        weights[0] = ONE - weights[1..].iter().sum::<i32>();
        Row { neighbours: lanes(|i| row_of[node.neighbours[i] as usize]), weights, influence: 0 }
    };
    nodes.iter().enumerate().map(row).collect()
}
