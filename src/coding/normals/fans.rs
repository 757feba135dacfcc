//! Which slots share a normal.

use super::Slots;
use crate::coding::adaptive::{Coder, Numbers, Odds};

/// The fans that a vertex remembers, latest first.
const RECENT: usize = 6;
/// The symbols. Those from `AT_VERTEX` pick one of the vertex's fans.
const NEW: usize = 0;
const AS_BEFORE: usize = 1;
const FAR: usize = 2;
const AT_VERTEX: usize = 3;

/// Each slot's fan. Fans are numbered in the order of their first slots.
#[derive(Clone, Default)]
pub struct Fans {
    of_slots: Vec<u32>,
    count: usize,
}

/// The fans that have reached one vertex.
#[derive(Clone, Copy, Default)]
struct Recent {
    fans: [u32; RECENT],
    count: u8,
}

impl Recent {
    fn fans(&self) -> &[u32] {
        &self.fans[..self.count.into()]
    }

    fn add(&mut self, fan: u32) {
        if !self.fans().contains(&fan) {
            self.fans.rotate_right(1);
            (self.fans[0], self.count) = (fan, (self.count + 1).min(RECENT as u8));
        }
    }
}

/// For each slot that is a corner, its vertex and whether it starts its face.
fn corners<'a>(slots: &Slots<'a>) -> impl Iterator<Item = (usize, bool)> + use<'a> {
    let faces = slots.topology.into_iter().flat_map(|topology| topology.faces());
    faces.flat_map(|face| face.iter().enumerate().map(|(corner, &vertex)| (vertex as usize, corner == 0)))
}

impl Fans {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn of_slots(&self) -> &[u32] {
        &self.of_slots
    }

    /// Returns the fans, and each one's first slot.
    ///
    /// `twins` gives each vertex the first one in its place, so that a fan can cross a UV seam.
    /// `is_like` says whether two slots are equal, or with `true`, near enough.
    pub fn find(slots: &Slots, twins: &[u32], is_like: impl Fn(usize, usize, bool) -> bool) -> (Self, Vec<usize>) {
        let (mut recents, mut of_slots, mut firsts) = (vec![Recent::default(); twins.len()], Vec::new(), Vec::new());
        for (slot, (vertex, starts_face)) in corners(slots).enumerate() {
            let recent = &mut recents[twins[vertex] as usize];
            let before = of_slots.last().filter(|_| !starts_face);
            let equal = recent.fans().iter().chain(before).find(|&&fan| is_like(firsts[fan as usize], slot, false));
            let fan = equal.or_else(|| recent.fans().iter().find(|&&fan| is_like(firsts[fan as usize], slot, true)));
            let fan = fan.copied().unwrap_or_else(|| {
                firsts.push(slot);
                firsts.len() as u32 - 1
            });
            recent.add(fan);
            of_slots.push(fan);
        }
        for slot in of_slots.len()..slots.count() {
            of_slots.push(firsts.len() as u32);
            firsts.push(slot);
        }
        (Self { of_slots, count: firsts.len() }, firsts)
    }

    /// One fan for each face, whatever its neighbours are. The slots must all be corners.
    pub fn by_face(slots: &Slots) -> (Self, Vec<usize>) {
        let mut firsts = Vec::new();
        let fan = |(slot, (_, starts_face)): (usize, (usize, bool))| {
            firsts.extend(starts_face.then_some(slot));
            firsts.len() as u32 - 1
        };
        let of_slots = corners(slots).enumerate().map(fan).collect();
        (Self { of_slots, count: firsts.len() }, firsts)
    }

    pub(super) fn code(&mut self, coder: &mut impl Coder, slots: &Slots) {
        let mut recents = vec![Recent::default(); slots.topology.map_or(0, |topology| topology.vertices())];
        let (mut odds, mut distances) = ([[[Odds::default(); 4]; 3]; 2], Numbers::default());
        let (mut count, mut before, mut last) = (0u32, 0, NEW);
        self.of_slots.resize(slots.count(), 0);
        for (fan, (vertex, starts_face)) in self.of_slots.iter_mut().zip(corners(slots)) {
            let recent = &mut recents[vertex];
            let symbol = match recent.fans().iter().position(|known| known == fan) {
                _ if *fan == count => NEW,
                _ if *fan == before && !starts_face => AS_BEFORE,
                Some(place) => AT_VERTEX + place,
                None => FAR,
            };
            let odds = &mut odds[usize::from(starts_face)][recent.fans().len().min(2)][last.min(AT_VERTEX)];
            last = coder.symbol(odds, symbol);
            *fan = match last {
                NEW => count,
                AS_BEFORE => before,
                FAR => count.saturating_sub(coder.unsigned(&mut distances, count.wrapping_sub(*fan))),
                _ => recent.fans().get(last - AT_VERTEX).copied().unwrap_or(count),
            };
            recent.add(*fan);
            (before, count) = (*fan, count.max(*fan + 1));
        }
        let loose = &mut self.of_slots[slots.corners().len()..];
        loose.iter_mut().zip(count..).for_each(|(fan, number)| *fan = number);
        self.count = count as usize + loose.len();
    }
}
