//! Exact nearest neighbours among lattice points.

use rayon::prelude::*;

use super::{Point, distance_squared, lanes};

const LEAF: usize = 12;
/// The most points that one search gives.
const MOST: usize = 8;
/// Fewer points than this are not worth another thread.
const TASK: usize = 2048;

/// A point with its number, and the axis along which it splits its range.
type Entry = (Point, u32, u8);

/// A balanced tree stored as a permutation: each range's middle point splits it.
pub struct KdTree(Vec<Entry>);

/// Edges that link each distinct position to its `count` nearest others, and points at one position in a chain.
///
/// The chains keep the search fast, and the degrees low, when many points coincide.
pub fn link_nearest(points: &[Point], count: usize) -> Vec<[u32; 2]> {
    let key = |point: &Point| point.iter().fold(0, |key, &part| key << 32 | u128::from(part as u32));
    let mut sorted: Vec<u128> = (0..).zip(points).map(|(index, point)| key(point) << 32 | index).collect();
    sorted.par_sort_unstable();
    let runs = || sorted.chunk_by(|a, b| a >> 32 == b >> 32);
    let tree = KdTree::new(points, runs().map(|run| run[0] as u32));
    let nearest = |&(point, from, _): &Entry| tree.nearest(point, count + 1).skip(1).map(move |to| [from, to]);
    let mut edges: Vec<[u32; 2]> = tree.0.par_iter().with_min_len(256).flat_map_iter(nearest).collect();
    edges.extend(runs().flat_map(|run| run.windows(2).map(|pair| [pair[0] as u32, pair[1] as u32])));
    edges
}

impl KdTree {
    /// A tree over the chosen points.
    pub fn new(points: &[Point], chosen: impl Iterator<Item = u32>) -> Self {
        let mut entries: Vec<Entry> = chosen.map(|index| (points[index as usize], index, 0)).collect();
        split(&mut entries);
        Self(entries)
    }

    /// The `count` nearest points, at most 8, nearest first; the lower index wins a tie.
    pub fn nearest(&self, target: Point, count: usize) -> impl Iterator<Item = u32> + use<> {
        let mut best = [u128::MAX; MOST];
        search(&self.0, target, &mut best[..count]);
        best.into_iter().take(count.min(self.0.len())).map(|key| key as u32)
    }
}

/// `best` holds squared distances above point numbers, ascending.
fn search(entries: &[Entry], target: Point, best: &mut [u128]) {
    let offer = |best: &mut [u128], &(point, index, _): &Entry| {
        let (key, mut place) = ((distance_squared(point, target) as u128) << 64 | u128::from(index), best.len() - 1);
        if key < best[place] {
            while place > 0 && key < best[place - 1] {
                best[place] = best[place - 1];
                place -= 1;
            }
            best[place] = key;
        }
    };
    if entries.len() <= LEAF {
        return entries.iter().for_each(|entry| offer(best, entry));
    }
    let (low, middle, high) =
        (&entries[..entries.len() / 2], &entries[entries.len() / 2], &entries[entries.len() / 2 + 1..]);
    let gap = i64::from(target[usize::from(middle.2)]) - i64::from(middle.0[usize::from(middle.2)]);
    let (near, far) = if gap < 0 { (low, high) } else { (high, low) };
    search(near, target, best);
    if (gap * gap) as u128 <= best[best.len() - 1] >> 64 {
        offer(best, middle);
        search(far, target, best);
    }
}

fn split(entries: &mut [Entry]) {
    if entries.len() <= LEAF {
        return;
    }
    let widen = |[low, high]: [Point; 2], entry: &Entry| {
        [lanes(|axis| low[axis].min(entry.0[axis])), lanes(|axis| high[axis].max(entry.0[axis]))]
    };
    let [low, high] = entries.iter().fold([entries[0].0; 2], widen);
    let axis = (0..3).max_by_key(|&axis| high[axis] - low[axis]).unwrap_or(0);
    let (low, middle, high) = entries.select_nth_unstable_by_key(entries.len() / 2, |entry| entry.0[axis]);
    middle.2 = axis as u8;
    if low.len() < TASK {
        (split(low), split(high))
    } else {
        rayon::join(|| split(low), || split(high))
    };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn agrees_with_exhaustive_search_on_ties() {
        let mut random = Random(1);
        let points: Vec<Point> = (0..500).map(|_| [0; 3].map(|_| random.below(9) as i32)).collect();
        let tree = KdTree::new(&points, 0..500);
        for &target in &points {
            let mut all: Vec<u32> = (0..500).collect();
            all.sort_by_key(|&i| distance_squared(points[i as usize], target));
            assert_eq!(Vec::from_iter(tree.nearest(target, 7)), all[..7]);
        }
    }
}
