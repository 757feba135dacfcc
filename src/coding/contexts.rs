//! Which table codes a symbol.

use super::layout::Row;
use super::tables::token;

/// Tables per group.
pub const CONTEXTS: usize = 20;
/// How many of a row's nearest neighbours inform its contexts.
const INFORMANTS: usize = 6;
/// Magnitudes count up to this in a context.
const CEILING: u32 = 255;

/// The magnitudes around a symbol: the same component of nearby rows, and this row's earlier components.
pub struct Surroundings {
    nearby: Vec<u32>,
    /// A running mean, times 64.
    earlier: u32,
}

impl Surroundings {
    pub fn new(components: usize) -> Self {
        Self { nearby: vec![0; components], earlier: 0 }
    }

    /// Moves to a block's row. `line` gives the symbols of an earlier one.
    pub fn start<'a>(&mut self, index: usize, row: &Row, line: impl Fn(usize) -> &'a [i32]) {
        self.nearby.fill(0);
        self.earlier = 0;
        // A block's first row has no neighbours.
        for &neighbour in row.neighbours.iter().take(if index == 0 { 0 } else { INFORMANTS }) {
            let symbols = self.nearby.iter_mut().zip(line(neighbour as usize));
            symbols.for_each(|(sum, symbol)| *sum += symbol.unsigned_abs().min(CEILING));
        }
    }

    #[inline]
    pub fn context(&self, component: usize) -> usize {
        token((2 * self.nearby[component] + self.earlier) / 4).min(CONTEXTS - 1)
    }

    #[inline]
    pub fn update(&mut self, symbol: i32) {
        self.earlier = 7 * self.earlier / 8 + 8 * symbol.unsigned_abs().min(CEILING);
    }
}
