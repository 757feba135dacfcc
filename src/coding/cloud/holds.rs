//! The samples of a life that repeat the one before, as those of a particle that waits or has come to rest do.

use crate::coding::adaptive::{Coder, Numbers, Odds};
use crate::error::{Result, ensure};

/// How a life's holds are coded.
const NONE: usize = 0;
const AS_GUIDE: usize = 1;
const LISTED: usize = 2;

#[derive(Default)]
pub struct HoldCoder {
    /// By the way of the life before.
    ways: [Odds; 3],
    way_before: usize,
    /// For the first run, and then for runs that hold and that move.
    runs: [Numbers; 3],
}

impl HoldCoder {
    /// Codes for each sample whether it is held. The first never is.
    pub fn code<C: Coder>(&mut self, coder: &mut C, are_held: &mut [bool], guide: Option<&[bool]>) -> Result<()> {
        let wanted = match guide {
            _ if !C::WRITES => NONE,
            Some(guide) if guide == are_held => AS_GUIDE,
            _ if are_held.contains(&true) => LISTED,
            _ => NONE,
        };
        self.way_before = coder.symbol(&mut self.ways[self.way_before], wanted).min(LISTED);
        match (self.way_before, guide) {
            (AS_GUIDE, Some(guide)) => are_held.copy_from_slice(guide),
            (LISTED, _) => self.code_runs(coder, are_held)?,
            _ => are_held.fill(false),
        }
        Ok(())
    }

    /// Runs that move and that hold take turns. A length of 0 stands for all that is left.
    fn code_runs(&mut self, coder: &mut impl Coder, mut rest: &mut [bool]) -> Result<()> {
        let mut context = 0;
        while !rest.is_empty() {
            let holds = context == 1;
            let wanted = rest.iter().position(|&is_held| is_held != holds).unwrap_or(0);
            let length = coder.unsigned(&mut self.runs[context], wanted as u32) as usize;
            ensure!(length < rest.len(), Corrupt, "a hold passes the end of its life");
            rest.split_off_mut(..if length == 0 { rest.len() } else { length }).unwrap_or_default().fill(holds);
            context = if holds { 2 } else { 1 };
        }
        Ok(())
    }
}
