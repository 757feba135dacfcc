//! The order in which vertices are reconstructed: part by part, a few of one block or body at a time.

use rayon::prelude::*;

use super::layout::Mix;
use super::regions::Guest;
use super::samples::PART;
use crate::math::lanes;
use crate::math::lanes::{LANES, Lanes};

/// Up to [`LANES`] vertices of one part.
pub struct Group {
    /// Their block, or the number of blocks plus their body.
    pub source: usize,
    pub is_guest: bool,
    count: u8,
    /// Within the part, ascending. Spare lanes repeat the last.
    places: Lanes<u16>,
}

impl Group {
    #[inline(always)]
    pub fn count(&self) -> usize {
        usize::from(self.count).min(LANES)
    }

    #[inline(always)]
    pub fn place(&self, lane: usize) -> usize {
        self.places[lane].into()
    }

    /// Whether its vertices are consecutive, with room in the part for all lanes.
    #[inline(always)]
    pub fn is_dense(&self) -> bool {
        self.place(LANES - 1) + 1 == self.place(0) + self.count() && self.place(0) + LANES <= PART
    }

    /// A lane's row. `mixes` start with the part's.
    #[inline(always)]
    pub fn row(&self, mixes: &[Mix], lane: usize) -> usize {
        let mix = mixes[self.place(lane)];
        (if self.is_guest { mix.guest } else { mix.own }) as usize
    }
}

/// The groups of each part, with the guests last.
pub fn parts(labels: &[u32], guests: &[Option<Guest>]) -> Vec<Vec<Group>> {
    let of_part = |(labels, guests): (&[u32], &[Option<Guest>])| {
        let own = (0..).zip(labels).map(|(place, &label)| (false, label, place));
        let visiting = (0..).zip(guests).filter_map(|(place, guest)| Some((true, guest.as_ref()?.region, place)));
        let mut all: Vec<(bool, u32, u16)> = own.chain(visiting).collect();
        all.sort_unstable();
        let alike = all.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).flat_map(|run| run.chunks(LANES));
        let group = |members: &[(bool, u32, u16)]| Group {
            source: members[0].1 as usize,
            is_guest: members[0].0,
            count: members.len() as u8,
            places: lanes(|lane| members[lane.min(members.len() - 1)].2),
        };
        alike.map(group).collect()
    };
    labels.par_chunks(PART).zip(guests.par_chunks(PART)).with_min_len(16).map(of_part).collect()
}
