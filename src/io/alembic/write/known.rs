//! Where the samples that have been written lie, so that an equal one is not written again.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::io::alembic::hash::Digest;
use crate::io::alembic::ogawa::Link;

/// From this many bytes on, a sample is remembered for good, which costs little beside its size.
const LARGE: usize = 4096;
/// How many smaller ones make a generation. That many just fit a table of 2^18 slots.
const GENERATION: usize = 7 << 15;

#[derive(Default)]
pub struct Known {
    large: HashMap<Digest, Link>,
    /// A small sample is forgotten if it does not come again for a whole generation.
    recent: HashMap<Digest, Link>,
    older: HashMap<Digest, Link>,
}

impl Known {
    /// Where a sample of so many bytes lies. If that is not known, `write` is called.
    pub fn find_or<E>(
        &mut self,
        key: Digest,
        bytes: usize,
        write: impl FnOnce() -> Result<Link, E>,
    ) -> Result<Link, E> {
        if self.recent.len() >= GENERATION {
            std::mem::swap(&mut self.recent, &mut self.older);
            self.recent.clear();
        }
        let table = if bytes >= LARGE { &mut self.large } else { &mut self.recent };
        Ok(match table.entry(key) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(room) => *room.insert(self.older.get(&key).copied().map_or_else(write, Ok)?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_small_samples_that_do_not_come_again_are_forgotten() {
        let mut known = Known::default();
        let mut is_new = |key: usize, bytes: usize| {
            let mut is_new = false;
            let write = || {
                is_new = true;
                Ok::<_, ()>(Link::NO_DATA)
            };
            known.find_or((key as u128).to_le_bytes(), bytes, write).unwrap();
            is_new
        };
        assert!(is_new(0, LARGE) && is_new(1, 8) && is_new(2, 8));
        for key in 3..3 * GENERATION {
            assert!(is_new(key, 8));
            assert!(key % 1000 > 0 || !is_new(1, 8));
        }
        assert!(!is_new(0, LARGE) && is_new(2, 8));
    }
}
