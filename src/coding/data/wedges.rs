//! Which corners of a vertex have the same value. Such a group is a *wedge*, and its value is coded once.

use crate::coding::adaptive::{Coder, Odds, SYMBOLS};
use crate::error::{Result, ensure};
use crate::scene::Topology;

const NONE: u32 = u32::MAX;

/// Wedges are numbered in the order of their first corners.
pub struct Wedges {
    pub of_corners: Vec<u32>,
    pub first_corners: Vec<u32>,
}

/// `are_equal` compares the values of two corners. Only an encoder calls it.
pub fn code<C: Coder>(coder: &mut C, topology: &Topology, are_equal: impl Fn(u32, u32) -> bool) -> Result<Wedges> {
    let mut wedges = Wedges { of_corners: Vec::with_capacity(topology.corners().len()), first_corners: Vec::new() };
    // Each vertex's wedges form a list, the latest first.
    let mut latest = vec![NONE; topology.vertices()];
    let mut earlier: Vec<u32> = Vec::new();
    let mut odds = [[Odds::default(); 3]; 2];
    let mut symbol_before = 0;
    for (corner, &vertex) in (0..).zip(topology.corners()) {
        let head = latest[vertex as usize];
        let present = |wedge: u32| (wedge != NONE).then_some(wedge);
        let mut list = std::iter::successors(present(head), |&wedge| present(earlier[wedge as usize]));
        // Symbol 0 is a new wedge, and any other is a place in the list.
        let mut symbol = 0;
        if head != NONE {
            let is_its = |wedge: u32| C::WRITES && are_equal(wedges.first_corners[wedge as usize], corner);
            let wanted = list.clone().take(SYMBOLS - 1).position(is_its).map_or(0, |place| place + 1);
            let has_several = earlier[head as usize] != NONE;
            symbol = coder.symbol(&mut odds[usize::from(has_several)][symbol_before], wanted);
            symbol_before = symbol.min(2);
        }
        if symbol == 0 {
            latest[vertex as usize] = earlier.len() as u32;
            wedges.of_corners.push(earlier.len() as u32);
            wedges.first_corners.push(corner);
            earlier.push(head);
        } else {
            let wedge = list.nth(symbol - 1).unwrap_or(NONE);
            ensure!(wedge != NONE, Corrupt, "a corner names a wedge that its vertex lacks");
            wedges.of_corners.push(wedge);
        }
    }
    Ok(wedges)
}
