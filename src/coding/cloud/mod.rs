//! Particles that are born and die. Each is followed through its *life*, and its values are coded along that.
//!
//! A cloud's segment has one chunk that says which particle is which, and for each property the paths of some groups
//! of lives. Velocities may be *guided* by the positions' paths.

mod holds;
mod lives;
mod paths;
mod refinement;

use std::sync::Arc;

pub use lives::Lives;
pub use paths::{Guide, MOST_TAPS, Model, Path, STEPS, read_paths, steps_around, write_paths};
use rayon::prelude::*;

use crate::error::{Result, ensure};
use crate::scene::by_channels;

/// The frames of one property, from the payload of each group. `guides` are the positions', if it needs those.
pub fn read(lives: &Lives, channels: usize, payloads: &[Vec<u8>], guides: &[Vec<u8>]) -> Result<Vec<Arc<[f32]>>> {
    ensure!(guides.is_empty() || guides.len() == payloads.len(), Corrupt, "a cloud's guides are not its groups");
    by_channels!(channels, C => {
        let mut values = vec![[0.0; C]; lives.samples()];
        let mut rest = &mut values[..];
        let mut groups = Vec::new();
        for (number, payload) in payloads.iter().enumerate() {
            let lengths = lives.group(number, payloads.len());
            let own = rest.split_off_mut(..lengths.iter().map(|&length| usize::from(length)).sum::<usize>());
            groups.push((payload, guides.get(number).map(Vec::as_slice), lengths, own.unwrap_or_default()));
        }
        // All results are kept, so that the error that is reported does not depend on the threads.
        let results: Vec<_> =
            groups.into_par_iter().map(|(payload, guide, lengths, own)| read_paths(payload, guide, lengths, own)).collect();
        results.into_iter().collect::<Result<()>>()?;
        Ok(lives.by_frame(&values))
    })
}
