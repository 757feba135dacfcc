//! A small copy of a block, on which a choice can be tried for a fraction of the real cost.
//!
//! It has the block's coarsest rows, which cost the most, and the rows of some whole clusters. The rows that those
//! are predicted from form a *rim*: quantised without prediction, so that they carry a true error, and not counted.

use std::ops::Range;

use rayon::prelude::*;

use crate::coding::column::{BINS, bin, token_of};
use crate::coding::layout::{Block, Layout, Row};
use crate::coding::survey::{self, Surveyed};
use crate::coding::tables::{token, token_range};
use crate::math::kriging::NEIGHBOURS;
use crate::math::lanes::{LANES, Lanes};
use crate::math::{lanes, simd};

/// The first rows of a block that are always probed.
const COARSE: usize = 40;
/// Components are pooled into this many groups by their mean size, as recombination would.
pub const GROUPS: usize = 4;
/// Errors are measured on one row in this many.
pub const MEASURED: usize = 3;
/// The bits of a correction's offsets, for an error just beyond the bound.
pub const OFFSET_BITS: f64 = 3.3;

/// Weights are summed as integers, with this for 1. A sum of floats would keep the next one waiting.
const WHOLE_ROW: f32 = 65_536.0;
/// A probe is counted in two tasks only if each gets this many tiles.
const TILES_PER_TASK: usize = 16;

pub struct Probe {
    /// One block, whose first level is the rim and the real block's first row.
    pub layout: Layout,
    /// How many of the real block's rows each row stands for.
    pub weights: Vec<f32>,
    /// The rows whose errors are measured.
    pub measured: Vec<usize>,
    /// The rows again, with neighbours in the rim replaced, since the rim's symbols say nothing about theirs.
    pub informed: Vec<Row>,
    /// How many of the first rows form the rim.
    pub rim: usize,
    /// Whether there are enough rows here to tune on.
    pub is_telling: bool,
}

impl Probe {
    /// `sample` says for each vertex how many it stands for, and is 0 for those that are left out.
    pub fn new(real: &Layout, block: &Block, sample: &[f32]) -> Self {
        let (rows, vertices) = (&real.rows[block.rows.clone()], &real.vertices[block.rows.clone()]);
        let weight = |&row: &usize| if row < COARSE { 1.0 } else { sample[vertices[row] as usize] };
        let is_counted = |row: usize| weight(&row) > 0.0;
        let counted: Vec<usize> = (0..rows.len()).filter(|&row| is_counted(row)).collect();
        let mut order: Vec<usize> =
            counted.iter().flat_map(|&row| rows[row].neighbours).map(|row| row as usize).collect();
        let mut places = vec![0; rows.len()];
        order.retain(|&row| std::mem::replace(&mut places[row], 1) == 0 && !is_counted(row));
        order.sort_unstable();
        let rim = order.len();
        order.extend(&counted);

        (0..).zip(&order).for_each(|(place, &row)| places[row] = place);
        let moved = |(place, &row): (usize, &usize)| Row {
            neighbours: rows[row].neighbours.map(|other| if place <= rim { 0 } else { places[other as usize] }),
            ..rows[row]
        };
        let place = |row: usize| if row == 0 { 0 } else { rim + counted.partition_point(|&other| other < row) };
        let levels = block.levels.iter().map(|level| place(level.start)..place(level.end)).collect();
        let layout = Layout {
            blocks: vec![Block { rows: 0..order.len(), levels }],
            rows: order.iter().enumerate().map(moved).collect(),
            vertices: order.iter().map(|&row| vertices[row]).collect(),
            ..Layout::default()
        };
        let inform = |row: &Row| {
            let (mut inside, mut count) = ([0; NEIGHBOURS + 1], 0);
            for other in row.neighbours {
                inside[count] = other;
                count += usize::from(other as usize >= rim);
            }
            inside[count] = 0;
            (count.max(1)..NEIGHBOURS).for_each(|i| inside[i] = inside[i - count.max(1)]);
            Row { neighbours: lanes(|i| inside[i]), ..*row }
        };
        Self {
            weights: order.iter().map(weight).collect(),
            measured: (rim..order.len()).step_by(MEASURED).collect(),
            informed: layout.rows.iter().map(inform).collect(),
            is_telling: counted.len() >= rows.len().min(3 * COARSE),
            layout,
            rim,
        }
    }

    /// What the real block's symbols would take, given the probe's.
    pub fn symbol_bits(&self, mut symbols: Vec<i32>, components: usize) -> f64 {
        let (block, stride) = (&self.layout.blocks[0], symbols.len() / self.weights.len());
        symbols[..self.rim * stride].fill(0);
        let (sizes, mut totals) = (survey::magnitudes(&symbols), vec![0u32; components]);
        for line in sizes.chunks(stride).skip(self.rim) {
            totals.iter_mut().zip(line).for_each(|(total, &size)| *total += u32::from(size.min(15)));
        }
        let group = |total: u32| (token(16 * total / (self.weights.len() - self.rim) as u32) / 3).min(GROUPS - 1);
        let groups: Vec<usize> = totals.into_iter().map(group).collect();

        let surveyed = Surveyed { rows: &self.informed, symbols: &symbols, sizes: &sizes, components, stride };
        // By token, group and context. Most probes have only small tokens, and a tiny one must not pay for the others.
        let count = |tiles: &[Range<usize>]| {
            let entries = survey::entries(&surveyed, tiles);
            let highest = entries.as_flattened().iter().fold(0, |highest, &entry| entry.max(highest));
            let mut counts = vec![[[0u64; BINS]; GROUPS]; usize::from(token_of(highest)) + 1];
            for (tile, columns) in tiles.iter().zip(entries.chunks(components.max(1))) {
                for (lane, weight) in (0..LANES).zip(&self.weights[tile.clone()]) {
                    let weight = (weight * WHOLE_ROW) as u64;
                    for (column, &group) in columns.iter().zip(&groups) {
                        let bin = bin(column[lane]);
                        counts[bin / BINS][group % GROUPS][bin % BINS] += weight;
                    }
                }
            }
            counts
        };
        let tiles = block.tiles(self.rim..self.weights.len());
        let shares: Vec<_> = tiles.par_chunks(tiles.len().div_ceil(2).max(TILES_PER_TASK)).map(count).collect();

        let mut bits = 0.0;
        let mut totals = [[0.0f32; BINS]; GROUPS];
        for token in 0..shares.iter().map(Vec::len).max().unwrap_or(0) {
            let mut counts = [[0.0; BINS]; GROUPS];
            for share in shares.iter().filter_map(|share| share.get(token)) {
                counts =
                    lanes(|group| lanes(|context| counts[group][context] + share[group][context] as f32 / WHOLE_ROW));
            }
            totals = lanes(|group| lanes(|context| totals[group][context] + counts[group][context]));
            let raw_bits = token_range(token).1 + u32::from(token > 0);
            bits += f64::from(raw_bits as f32 * counts.as_flattened().iter().sum::<f32>());
            bits -= weighted_logarithms(counts.as_flattened());
        }
        bits + weighted_logarithms(totals.as_flattened())
    }

    /// What the real block's corrections would take. Each group of measured rows has its squared errors, by frame.
    pub fn correction_bits(&self, groups: &[Vec<Lanes<f32>>], radius: i32) -> f64 {
        let (mut counts, mut offsets) = ([[0.0f32; 2]; 2], 0.0);
        for (rows, squares) in self.measured.chunks(LANES).zip(groups) {
            let [beyond, again, last, octaves] = tally(squares, (radius as f32).powi(-2));
            for (lane, &row) in rows.iter().enumerate() {
                let (weight, followed) = (self.weights[row] * MEASURED as f32, beyond[lane] - last[lane]);
                let fresh = beyond[lane] - again[lane];
                let own = [[squares.len() as f32 - followed - fresh, fresh], [followed - again[lane], again[lane]]];
                counts = lanes(|before| lanes(|now| counts[before][now] + weight * own[before][now]));
                offsets += f64::from(weight) * (OFFSET_BITS * f64::from(beyond[lane]) + f64::from(octaves[lane]));
            }
        }
        entropy(&counts[0]) + entropy(&counts[1]) + offsets
    }
}

simd! {
    /// Of the scaled squares beyond 1: how many there are, how many follow another, whether the last is one, and about
    /// the sum of their logarithms.
    fn tally(squares: &[Lanes<f32>], scale: f32) -> [Lanes<f32>; 4] {
        let [mut beyond, mut again, mut last, mut octaves] = [[0.0; LANES]; 4];
        for squares in squares {
            let excess: Lanes = lanes(|lane| ((squares[lane] * scale).abs().to_bits() as i32 - 1.0f32.to_bits() as i32).max(0));
            let now: Lanes<f32> = lanes(|lane| excess[lane].min(1) as f32);
            beyond = lanes(|lane| beyond[lane] + now[lane]);
            again = lanes(|lane| again[lane] + now[lane] * last[lane]);
            octaves = lanes(|lane| octaves[lane] + excess[lane] as f32 / (1 << 23) as f32);
            last = now;
        }
        [beyond, again, last, octaves]
    }
}

/// The bits that name each of these events.
fn entropy(counts: &[f32]) -> f64 {
    weighted_logarithms(&[counts.iter().sum()]) - weighted_logarithms(counts)
}

/// The sum of each count times its logarithm to base 2.
fn weighted_logarithms(counts: &[f32]) -> f64 {
    counts.iter().filter(|&&count| count > 0.0).map(|&count| f64::from(count) * f64::from(count).log2()).sum()
}
