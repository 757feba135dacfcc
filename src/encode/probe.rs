//! A small copy of a block, on which a choice can be tried for a fraction of the real cost.
//!
//! It has the block's coarsest rows, which cost the most, and the rows of some whole clusters. The rows that those
//! are predicted from form a *rim*: quantised without prediction, so that they carry a true error, and not counted.

use super::sample::Sample;
use crate::coding::contexts::CONTEXTS;
use crate::coding::layout::{Block, Layout, Row};
use crate::coding::survey;
use crate::coding::tables::{TOKENS, token, token_range};

/// The first rows of a block that are always probed.
const COARSE: usize = 40;
/// Components are pooled into this many groups by their mean size, as recombination would.
const GROUPS: usize = 4;
/// Errors are measured on one row in this many.
const MEASURED: usize = 3;
/// The bits of a correction's offsets, for an error just beyond the bound.
const OFFSET_BITS: f64 = 3.3;

pub struct Probe {
    /// One block, whose first level is the rim and the real block's first row.
    pub layout: Layout,
    /// How many of the real block's rows each row stands for.
    pub weights: Vec<f32>,
    /// The rows whose errors are measured.
    pub measured: Vec<usize>,
    /// The rows again, with neighbours in the rim replaced, since the rim's symbols say nothing about theirs.
    informed: Vec<Row>,
    rim: usize,
    /// Whether there are enough rows here to tune on.
    pub is_telling: bool,
}

impl Probe {
    pub fn new(real: &Layout, block: &Block, sample: &Sample) -> Self {
        let (rows, vertices) = (&real.rows[block.rows.clone()], &real.vertices[block.rows.clone()]);
        let weight = |&row: &usize| if row < COARSE { 1.0 } else { sample.0[vertices[row] as usize] };
        let is_counted = |row: usize| weight(&row) > 0.0;
        let counted: Vec<usize> = (0..rows.len()).filter(|&row| is_counted(row)).collect();
        let mut order: Vec<usize> =
            counted.iter().flat_map(|&row| rows[row].neighbours).map(|row| row as usize).collect();
        order.retain(|&row| !is_counted(row));
        order.sort_unstable();
        order.dedup();
        let rim = order.len();
        order.extend(&counted);

        let mut places = vec![0; rows.len()];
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
            let inside = row.neighbours.into_iter().filter(|&other| other as usize >= rim);
            let mut cycle = inside.cycle();
            Row { neighbours: row.neighbours.map(|_| cycle.next().unwrap_or(0)), ..*row }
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
        let mut sizes = vec![0u32; components];
        for line in symbols.chunks(stride).skip(self.rim) {
            sizes.iter_mut().zip(line).for_each(|(size, symbol)| *size += symbol.unsigned_abs().min(15));
        }
        let group = |size: u32| (token(16 * size / (self.weights.len() - self.rim) as u32) / 3).min(GROUPS - 1);

        let tiles = block.tiles(self.rim..self.weights.len());
        let mut contexts = survey::contexts(&self.informed, &tiles, &symbols, [components, stride]).into_iter();
        let mut counts = vec![[0.0f32; TOKENS]; GROUPS * CONTEXTS];
        let firsts: Vec<usize> = sizes.into_iter().map(|size| group(size) * CONTEXTS).collect();
        for tile in tiles {
            for (component, first) in firsts.iter().enumerate() {
                for (row, context) in tile.clone().zip(&mut contexts) {
                    let token = token(symbols[row * stride + component].unsigned_abs());
                    counts[first + usize::from(context)][token] += self.weights[row];
                }
            }
        }
        let raw =
            |(token, &count): (usize, &f32)| f64::from(count) * f64::from(token_range(token).1 + u32::from(token > 0));
        counts.iter().map(|counts| entropy(counts) + counts.iter().enumerate().map(raw).sum::<f64>()).sum()
    }

    /// What the real block's corrections would take, given each measured row's squared errors over the bound's square.
    pub fn correction_bits<'a>(&self, errors: impl Iterator<Item = &'a [f32]>) -> f64 {
        let (mut counts, mut offsets) = ([[0.0f32; 2]; 2], 0.0);
        for (&row, errors) in self.measured.iter().zip(errors) {
            let (weight, mut was_beyond) = (self.weights[row] * MEASURED as f32, false);
            for &error in errors {
                counts[usize::from(was_beyond)][usize::from(error > 1.0)] += weight;
                was_beyond = error > 1.0;
                if was_beyond {
                    offsets += f64::from(weight) * (OFFSET_BITS + f64::from(error.log2()));
                }
            }
        }
        entropy(&counts[0]) + entropy(&counts[1]) + offsets
    }
}

/// The bits that name each of these events.
fn entropy(counts: &[f32]) -> f64 {
    let total: f64 = counts.iter().map(|&count| f64::from(count)).sum();
    counts.iter().filter(|&&count| count > 0.0).map(|&count| f64::from(count) * (total / f64::from(count)).log2()).sum()
}
