//! What both sides derive once from a pose and its regions: the rows of each block, and what predicts them.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::bodies::Body;
use super::cloth::fit::FitCache;
use super::cloth::stencil::Stencil;
use super::groups::{self, Group};
use super::pose::Pose;
use super::regions::{Guest, Regions};
use super::samples::PART;
use super::{hierarchy, v1};
use crate::math::graph::Graph;
use crate::math::kriging::NEIGHBOURS;
use crate::math::lanes;
use crate::math::lanes::LANES;

/// A row's weights sum to 2 to this power.
pub const WEIGHT_BITS: u32 = 12;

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

impl Row {
    /// A row that is predicted by one other.
    pub fn following(other: u32) -> Self {
        Self { neighbours: [other; NEIGHBOURS], weights: lanes(|i| i32::from(i == 0) << WEIGHT_BITS), influence: 0 }
    }
}

/// The rows of one region.
#[derive(Clone, Debug)]
pub struct Block {
    pub rows: Range<usize>,
    /// The rows of each level, counted from the block's first.
    pub levels: Vec<Range<usize>>,
}

/// The rows that make up one vertex. Outside an overlap the share is 0 and both are the same.
#[derive(Clone, Copy, Debug, Default)]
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
    /// The groups of each part.
    pub parts: Vec<Vec<Group>>,
    /// What the cloth mode derives from it, in each format.
    pub stencils: FitCache<Stencil>,
    pub float_stencils: FitCache<v1::cloth::Stencil>,
}

impl Layout {
    /// `graph` is the pose's [`graph`](Pose::graph).
    pub fn new(pose: &Pose, graph: &Graph, regions: &Regions) -> Self {
        let guests = regions.guests(graph);
        let members = regions.members(&guests, 0..pose.points.len() as u32);
        let (members, bodies) = members.split_at(regions.count);
        let mut rows: Vec<Row> = bytemuck::zeroed_vec(members.iter().map(Vec::len).sum());
        let mut rest = &mut rows[..];
        let blocks: Vec<_> = members.iter().filter_map(|members| rest.split_off_mut(..members.len())).collect();
        let blocks = members.par_iter().zip(blocks).map(|(members, rows)| fill_block(pose, graph, members, rows));
        let (blocks, parts) = rayon::join(|| blocks.collect::<Vec<_>>(), || groups::parts(&regions.labels, &guests));

        let mut layout = Self { rows, mixes: vec![Mix::default(); pose.points.len()], parts, ..Self::default() };
        for (region, (vertices, levels)) in (0..).zip(blocks) {
            let first = layout.vertices.len();
            for (row, &vertex) in (first as u32..).zip(&vertices) {
                let (mix, guest) = (&mut layout.mixes[vertex as usize], guests[vertex as usize]);
                if regions.labels[vertex as usize] == region {
                    mix.own = row;
                }
                if guest.is_none_or(|guest| guest.region == region) {
                    (mix.guest, mix.share) = (row, guest.map_or(0, |guest| guest.share));
                }
            }
            layout.vertices.extend(vertices);
            layout.blocks.push(Block { rows: first..layout.vertices.len(), levels });
        }
        let mut first = layout.rows.len();
        for members in bodies {
            for (row, &vertex) in (first as u32..).zip(members) {
                layout.mixes[vertex as usize] = Mix { own: row, guest: row, share: 0 };
            }
            layout.bodies.push(Body::new(members.iter().map(|&vertex| pose.points[vertex as usize]).collect(), first));
            first += members.len();
        }
        layout
    }

    /// The first of each block's rows, one in so many, and the vertices that need no others. It has no bodies.
    ///
    /// Its mixes and parts count only those vertices. Its rows keep their vertices' numbers in the pose.
    pub fn coarsest(&self, one_in: usize) -> (Self, Vec<u32>) {
        let mut coarse = Self::default();
        let mut new_rows = vec![None; self.rows.len()];
        for (region, block) in (0..).zip(&self.blocks) {
            let count = block.rows.len().div_ceil(one_in);
            let kept = block.rows.start..block.rows.start + count;
            let first = coarse.rows.len();
            (first as u32..).zip(&mut new_rows[kept.clone()]).for_each(|(row, new)| *new = Some((row, region)));
            coarse.rows.extend_from_slice(&self.rows[kept.clone()]);
            coarse.vertices.extend_from_slice(&self.vertices[kept]);
            let levels = block.levels.iter().filter(|level| level.start < count);
            let levels = levels.map(|level| level.start..level.end.min(count)).collect();
            coarse.blocks.push(Block { rows: first..first + count, levels });
        }

        let mut vertices = Vec::new();
        let mut labels = Vec::new();
        let mut guests = Vec::new();
        let new_row = |row: u32| new_rows.get(row as usize).copied().flatten();
        for (vertex, mix) in (0..).zip(&self.mixes) {
            let (Some((own, label)), Some((guest, region))) = (new_row(mix.own), new_row(mix.guest)) else { continue };
            vertices.push(vertex);
            labels.push(label);
            guests.push((own != guest).then_some(Guest { region, share: mix.share }));
            coarse.mixes.push(Mix { own, guest, share: mix.share });
        }
        coarse.parts = groups::parts(&labels, &guests);
        (coarse, vertices)
    }

    /// Each vertex's block, or the number of blocks plus its body.
    pub fn labels(&self) -> Vec<u32> {
        let mut labels = vec![0; self.mixes.len()];
        for (labels, groups) in labels.chunks_mut(PART).zip(&self.parts) {
            for group in groups.iter().filter(|group| !group.is_guest) {
                (0..group.count()).for_each(|lane| labels[group.place(lane)] = group.source as u32);
            }
        }
        labels
    }

    /// Splits an array of `stride` values per row by block.
    pub fn split<'a, T>(&self, mut values: &'a mut [T], stride: usize) -> Vec<&'a mut [T]> {
        self.blocks.iter().filter_map(|block| values.split_off_mut(..block.rows.len() * stride)).collect()
    }
}

/// Fills in the rows of a region's vertices, given ascending. Gives each row's vertex, and the levels.
///
/// Twins come last, each predicted by its weld.
fn fill_block(pose: &Pose, graph: &Graph, members: &[u32], rows: &mut [Row]) -> (Vec<u32>, Vec<Range<usize>>) {
    let (own, twins): (Vec<u32>, Vec<u32>) = members.iter().partition(|&&vertex| pose.welds[vertex as usize] == vertex);
    let (rows, twin_rows) = rows.split_at_mut(own.len());
    let points = own.iter().map(|&vertex| pose.points[vertex as usize]).collect();
    let (order, mut levels) = hierarchy::derive(points, graph.among(&own), rows);
    rate_influence(rows);
    if !twins.is_empty() {
        let mut row_of = vec![0; own.len()];
        (0..).zip(&order).for_each(|(row, &place)| row_of[place as usize] = row);
        for (row, &twin) in twin_rows.iter_mut().zip(&twins) {
            *row = Row::following(row_of[own.partition_point(|&vertex| vertex < pose.welds[twin as usize])]);
        }
        levels.push(own.len()..members.len());
    }
    (order.into_iter().map(|place| own[place as usize]).chain(twins).collect(), levels)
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
            .flat_map(|level| level.clone().step_by(LANES).map(move |start| start..level.end.min(start + LANES)))
            .collect()
    }
}
