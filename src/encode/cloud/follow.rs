//! Finds which particle of a frame is which of the frame before: by id, by their order, or by where they were heading.
//!
//! A wrong link only costs bytes.

use std::array::from_fn;
use std::sync::Arc;

use crate::coding::links::{self, NEW};
use crate::math::kd_tree::KdTree;
use crate::math::{cheapest, spread};
use crate::metrics::Bounds;
use crate::scene::Value;

type Point = [f32; 3];

/// An alignment is judged by the product of the squared misses of so many particles in a row.
const ROW: usize = 4;
/// One that skips at most so many particles must cut that product to this share, and a longer skip to this.
const NEAR_SKIP: usize = 8;
const NEAR_GAIN: f64 = 1e-3;
const FAR_GAIN: f64 = 1e-7;
/// The searches through a whole frame that one frame may take.
const FAR_SEARCHES: usize = 48;
/// A link is broken if it misses by so many times the particle's own last step and the typical one.
const JUMP: f32 = 6.0;
/// The nearest candidate counts only if its squared distance is under this share of the next one's.
const DISTINCT: f32 = 0.1;
/// The particles that show whether the order is kept, and what a typical step is.
const PROBES: usize = 33;

/// For each frame, each particle's link to the frame before. `ids` are those of each frame, where it has any.
pub fn links(frames: &[Arc<[f32]>], ids: &[Option<Value>], tolerance: f64) -> Vec<Vec<u32>> {
    let mut all: Vec<Vec<u32>> = Vec::with_capacity(frames.len());
    let points = |frame: Option<usize>| frame.map_or(&[][..], |frame| frames[frame].as_chunks::<3>().0);
    for frame in 0..frames.len() {
        let [now, before, earlier] = [0, 1, 2].map(|back| points(frame.checked_sub(back)));
        let Some(links_before) = all.last().filter(|_| !before.is_empty() && !now.is_empty()) else {
            all.push(vec![NEW; now.len()]);
            continue;
        };
        let step = |(point, &link): (&Point, &u32)| {
            earlier.get(link as usize).map(|earlier| from_fn(|axis| point[axis] - earlier[axis]))
        };
        let steps = Vec::from_iter(before.iter().zip(links_before).map(step));
        let heading =
            |(point, step): (&Point, &Option<Point>)| from_fn(|axis| point[axis] + step.map_or(0.0, |it| it[axis]));
        let pair = Pair {
            expected: before.iter().zip(&steps).map(heading).collect(),
            has_history: steps.iter().any(Option::is_some),
            floor: (tolerance * tolerance).max(f32::MIN_POSITIVE.into()) as f32,
            steps,
            now,
        };
        let by_id = by_id([&ids[frame - 1], &ids[frame]], [before.len(), now.len()]);
        let is_by_id = by_id.is_some();
        let mut links = by_id.unwrap_or_else(|| pair.by_order());
        let is_ordered = is_by_id || pair.is_explained(&links);
        if !is_ordered {
            links.fill(NEW);
        }
        let mut are_taken = pair.break_jumps(&mut links);
        if !is_by_id {
            pair.by_nearness(&mut links, &mut are_taken, is_ordered);
        }
        all.push(links);
    }
    all
}

/// `None` unless both frames have ids that say more than the order does.
fn by_id(ids: [&Option<Value>; 2], counts: [usize; 2]) -> Option<Vec<u32>> {
    fn link<T: Copy + Eq + std::hash::Hash + Into<i64>>(ids: [&[T]; 2], counts: [usize; 2]) -> Option<Vec<u32>> {
        let counts_up = |ids: &[T]| ids.windows(2).all(|pair| pair[0].into().checked_add(1) == Some(pair[1].into()));
        // Blender numbers the particles anew in every frame.
        let are_renumbered = ids[0].first() == ids[1].first() && ids.into_iter().all(counts_up);
        (ids.map(<[T]>::len) == counts && !are_renumbered).then(|| links::by_equality(ids[0], ids[1]))
    }
    match ids {
        [Some(Value::Longs(before)), Some(Value::Longs(now))] => link([before, now], counts),
        [Some(Value::Integers(before)), Some(Value::Integers(now))] => link([before, now], counts),
        _ => None,
    }
}

fn squared(a: Point, b: Point) -> f32 {
    (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum()
}

/// A frame, and what the one before leads to expect.
struct Pair<'a> {
    now: &'a [Point],
    /// For each particle of the frame before: where it is heading, and its last step unless it is new.
    expected: Vec<Point>,
    steps: Vec<Option<Point>>,
    /// Whether any has a step.
    has_history: bool,
    /// The squared miss below which all are alike.
    floor: f32,
}

impl Pair<'_> {
    fn miss(&self, old: usize, new: usize) -> f32 {
        squared(self.expected[old], self.now[new]) + self.floor
    }

    fn squared_step(&self, old: usize) -> f32 {
        self.steps[old].map_or(0.0, |step| squared(step, [0.0; 3]))
    }

    fn is_close(&self, old: usize, new: usize) -> bool {
        self.miss(old, new) <= 0.25 * self.squared_step(old) + 2.0 * self.floor
    }

    /// Aligns the two frames as lists, from which some particles have gone and into which others have come.
    fn by_order(&self) -> Vec<u32> {
        let mut links = vec![NEW; self.now.len()];
        let (mut old, mut new) = (0, 0);
        let (mut doubts, mut far_searches) = (0usize, 0);
        while old < self.expected.len() && new < self.now.len() {
            // The newborn lie too densely to be told apart by a guess without a step, and they seldom die.
            let is_newborn = self.has_history && self.steps[old].is_none();
            if self.is_close(old, new) {
                doubts = 0;
            } else if !is_newborn {
                doubts += 1;
                let mut skip = self.best_skip(old, new, NEAR_SKIP, NEAR_GAIN);
                // A bounce raises a doubt too, so a long skip is sought only after several, and ever more rarely.
                if skip.is_none() && doubts >= ROW && doubts.is_power_of_two() && far_searches < FAR_SEARCHES {
                    far_searches += 1;
                    skip = self.best_skip(old, new, usize::MAX, FAR_GAIN);
                }
                if let Some([deaths, births]) = skip {
                    // The row may owe its gain to a skip that lies a little further on.
                    let nearest = |count: usize, miss: &dyn Fn(usize) -> f32| {
                        cheapest((0..=count).map(|skipped| miss(skipped).into())).unwrap_or(0)
                    };
                    let deaths = nearest(deaths, &|skipped| self.miss(old + skipped, new));
                    new += nearest(births, &|skipped| self.miss(old, new + skipped));
                    old += deaths;
                    doubts = 0;
                }
            }
            links[new] = old as u32;
            old += 1;
            new += 1;
        }
        links
    }

    /// So many deaths or so many births, up to `most`, after which the particles fit better by a `gain`.
    fn best_skip(&self, old: usize, new: usize, most: usize, gain: f64) -> Option<[usize; 2]> {
        let [olds, news] = [self.expected.len() - old, self.now.len() - new];
        let row = ROW.min(olds).min(news);
        let cost = |[deaths, births]: [usize; 2]| -> f64 {
            (0..row).map(|step| f64::from(self.miss(old + deaths + step, new + births + step))).product()
        };
        let deaths = (1..=most.min(olds - row)).map(|deaths| [deaths, 0]);
        let births = (1..=most.min(news - row)).map(|births| [0, births]);
        let (least, skip) = deaths.chain(births).map(|skip| (cost(skip), skip)).min_by(|a, b| a.0.total_cmp(&b.0))?;
        (least < gain * cost([0, 0])).then_some(skip)
    }

    /// Whether links leave out no far better match for most of a few particles.
    fn is_explained(&self, links: &[u32]) -> bool {
        let probes = spread(&Vec::from_iter(0..self.now.len()), PROBES);
        // Close links need no search.
        let doubtful = probes.iter().filter(|&&new| links[new] == NEW || !self.is_close(links[new] as usize, new));
        let doubtful = Vec::from_iter(doubtful);
        let is_elsewhere = |&&new: &&usize| {
            let mut two = [(f32::INFINITY, NEW); 2];
            for old in 0..self.expected.len() {
                let own = (self.miss(old, new), old as u32);
                if own.0 < two[1].0 {
                    two = if own.0 < two[0].0 { [own, two[0]] } else { [two[0], own] };
                }
            }
            two[0].0 < DISTINCT * two[1].0 && two[0].1 != links[new]
        };
        3 * doubtful.len() < probes.len() || 3 * doubtful.into_iter().filter(is_elsewhere).count() < probes.len()
    }

    /// Breaks the links of particles that have been born again elsewhere, and all but the first to any one.
    ///
    /// Returns for each particle of the frame before whether one continues it.
    fn break_jumps(&self, links: &mut [u32]) -> Vec<bool> {
        let travel = |(new, &old): (usize, &u32)| {
            (old != NEW).then(|| self.miss(old as usize, new) + self.squared_step(old as usize))
        };
        let moving = links.iter().enumerate().filter_map(travel).filter(|&travel| travel > 2.0 * self.floor);
        let mut probes = spread(&Vec::from_iter(moving), PROBES);
        probes.sort_by(f32::total_cmp);
        let typical = probes.get(probes.len() / 2).copied().unwrap_or(self.floor);

        let mut are_taken = vec![false; self.expected.len()];
        for (new, link) in links.iter_mut().enumerate().filter(|(_, link)| **link != NEW) {
            let old = *link as usize;
            let jumps = self.miss(old, new) > JUMP * JUMP * (self.squared_step(old) + typical);
            if jumps || std::mem::replace(&mut are_taken[old], true) {
                *link = NEW;
            }
        }
        are_taken
    }

    /// Links the particles that are left to those that were heading for them. They have moved in the list.
    fn by_nearness(&self, links: &mut [u32], are_taken: &mut [bool], is_ordered: bool) {
        let free = Vec::from_iter((0..are_taken.len()).filter(|&old| !are_taken[old]));
        let unlinked = Vec::from_iter((0..links.len()).filter(|&new| links[new] == NEW));
        let points = free.iter().map(|&old| self.expected[old]).chain(unlinked.iter().map(|&new| self.now[new]));
        let points = Vec::from_iter(points).into_flattened();
        if free.is_empty() || unlinked.is_empty() || !points.iter().all(|part| part.is_finite()) {
            return;
        }
        let lattice = Bounds::of(&points, 3).lattice(&points, 1 << 29, 0.0);
        // Many in one place would make every search slow, and none of them is distinct.
        let mut distinct = Vec::from_iter(0..free.len() as u32);
        distinct.sort_unstable_by_key(|&number| (lattice[number as usize], number));
        distinct.dedup_by_key(|number| lattice[*number as usize]);
        let tree = KdTree::new(&lattice, distinct.into_iter());
        for (new, &point) in unlinked.into_iter().zip(&lattice[free.len()..]) {
            let mut nearest = tree.nearest(point, 2).map(|number| free[number as usize]);
            let Some(old) = nearest.next() else { continue };
            let is_distinct = nearest.next().is_none_or(|next| self.miss(old, new) < DISTINCT * self.miss(next, new));
            // Where the order is kept, most that are left are the dead and the newborn.
            if (self.is_close(old, new) || (is_distinct && !is_ordered))
                && !std::mem::replace(&mut are_taken[old], true)
            {
                links[new] = old as u32;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    /// The share of the links that are right, in six frames of slow particles whose list `edit` changes.
    fn rightly_linked(mut edit: impl FnMut(&mut Vec<usize>, &mut Random)) -> f64 {
        let mut random = Random(6);
        let mut point = |size: f32| -> Point { from_fn(|_| size * (random.below(2001) as f32 / 1000.0 - 1.0)) };
        let paths = Vec::from_iter((0..9000).map(|_| [point(1.0), point(0.002)]));
        let mut alive = Vec::from_iter(0..3000);
        let (mut lists, mut frames) = (Vec::new(), Vec::<Arc<[f32]>>::new());
        for frame in 0..6 {
            let place =
                |&id: &usize| -> Point { from_fn(|axis| paths[id][0][axis] + frame as f32 * paths[id][1][axis]) };
            frames.push(alive.iter().flat_map(place).collect());
            lists.push(alive.clone());
            edit(&mut alive, &mut random);
            alive.extend(3000 + 200 * frame..3200 + 200 * frame);
        }
        let found = links(&frames, &vec![None; 6], 1e-5);
        let wanted = lists.windows(2).flat_map(|pair| links::by_equality(&pair[0], &pair[1]));
        let right = wanted.zip(found[1..].iter().flatten()).filter(|(wanted, found)| wanted == *found).count();
        right as f64 / lists[1..].iter().map(Vec::len).sum::<usize>() as f64
    }

    #[test]
    fn particles_without_ids_are_followed_however_the_dead_leave_the_list() {
        let scattered = rightly_linked(|alive, random| alive.retain(|&id| id >= 3000 || random.below(20) > 0));
        let oldest_first = rightly_linked(|alive, _| _ = alive.drain(..300));
        let swapped = rightly_linked(|alive, random| (0..60).for_each(|_| _ = alive.swap_remove(random.below(2000))));
        let shuffled = rightly_linked(|alive, random| alive.sort_by_cached_key(|_| random.bits()));
        let shares = [scattered, oldest_first, swapped, shuffled];
        assert!(shares.iter().all(|&share| share > 0.96), "{shares:?}");
    }
}
