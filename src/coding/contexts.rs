//! Which table codes a symbol: the one for the size that it is expected to have.
//!
//! A *tile* of rows is coded component by component, so that its contexts can be worked out side by side.

use super::layout::Row;
use crate::math::lanes;

/// Tables per group.
pub const CONTEXTS: usize = 22;
/// Rows per tile.
pub const TILE: usize = 16;
/// How many of a row's nearest neighbours inform its contexts.
pub const INFORMANTS: usize = 6;
/// Magnitudes count up to this.
const CEILING: u32 = 1023;
/// Added to every magnitude in a running mean, so that a few zeros prove little.
const FLOOR: f32 = 0.0625;

/// The magnitudes around the symbols of a tile.
pub struct Surroundings {
    /// For each component, the sum over each row's informants.
    nearby: Vec<[f32; TILE]>,
    sums: Vec<u32>,
    /// Running means over the earlier components: the row's own, and its informants'.
    own: [f32; TILE],
    theirs: [f32; TILE],
}

impl Surroundings {
    pub fn new(components: usize) -> Self {
        let zeros = [0.0; TILE];
        Self { nearby: vec![zeros; components], sums: vec![0; components], own: zeros, theirs: zeros }
    }

    /// Moves to a tile. `line` gives the symbols of a row in an earlier level, or none in the first.
    #[inline(always)]
    pub fn start<'a>(&mut self, rows: &[Row], line: impl Fn(usize) -> &'a [i32]) {
        (self.own, self.theirs) = ([FLOOR; TILE], [FLOOR; TILE]);
        for (lane, row) in rows.iter().enumerate() {
            self.sums.fill(0);
            for &neighbour in &row.neighbours[..INFORMANTS] {
                let symbols = self.sums.iter_mut().zip(line(neighbour as usize));
                symbols.for_each(|(sum, symbol)| *sum += symbol.unsigned_abs().min(CEILING));
            }
            self.nearby.iter_mut().zip(&self.sums).for_each(|(nearby, &sum)| nearby[lane % TILE] = sum as i32 as f32);
        }
    }

    /// The informants' size, scaled by how this row has compared with them so far, plus its own. Two to the octave.
    #[inline(always)]
    pub fn contexts(&self, component: usize) -> [u8; TILE] {
        let nearby = &self.nearby[component];
        lanes(|lane| {
            let expected = nearby[lane] * (1.0 / 6.0) * (self.own[lane] / self.theirs[lane]).sqrt() + self.own[lane];
            let half_octaves = |value: f32| (value.to_bits() >> 22) as i32;
            (half_octaves(expected) - half_octaves(FLOOR)).clamp(0, CONTEXTS as i32 - 1) as u8
        })
    }

    #[inline(always)]
    pub fn update(&mut self, component: usize, symbols: &[i32; TILE]) {
        let (nearby, follow) = (&self.nearby[component], |mean: f32, size: f32| 0.875 * mean + 0.125 * (size + FLOOR));
        self.own = lanes(|lane| follow(self.own[lane], symbols[lane].unsigned_abs().min(CEILING) as i32 as f32));
        self.theirs = lanes(|lane| follow(self.theirs[lane], nearby[lane] * (1.0 / 6.0)));
    }
}
