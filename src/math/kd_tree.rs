//! Exact nearest neighbours among lattice points.

use rayon::prelude::*;

use super::{Point, distance_squared};

const LEAF: usize = 8;

/// A balanced tree stored as a permutation: each range's middle point splits it.
pub struct KdTree<'a> {
    points: &'a [Point],
    order: Vec<u32>,
    axes: Vec<u8>,
}

/// The axis along which the chosen points spread farthest.
fn widest_axis(points: &[Point], chosen: &[u32]) -> usize {
    let width = |axis: &usize| {
        let coordinates = chosen.iter().map(|&i| points[i as usize][*axis]);
        coordinates.clone().max().unwrap_or(0) - coordinates.min().unwrap_or(0)
    };
    (0..3).max_by_key(width).unwrap_or(0)
}

/// Edges that link each distinct position to its `count` nearest others, and points at one position in a chain.
///
/// The chains keep the search fast, and the degrees low, when many points coincide.
pub fn link_nearest(points: &[Point], count: usize) -> Vec<[u32; 2]> {
    let mut sorted: Vec<u32> = (0..points.len() as u32).collect();
    sorted.sort_unstable_by_key(|&i| (points[i as usize], i));
    let runs = || sorted.chunk_by(|&a, &b| points[a as usize] == points[b as usize]);
    let tree = KdTree::new(points, runs().map(|run| run[0]).collect());
    let nearest = |&i: &u32| tree.nearest(points[i as usize], count + 1).into_iter().skip(1).map(move |j| [i, j]);
    let mut edges: Vec<[u32; 2]> = tree.order.par_iter().flat_map_iter(nearest).collect();
    edges.extend(runs().flat_map(|run| run.windows(2).map(|pair| [pair[0], pair[1]])));
    edges
}

impl<'a> KdTree<'a> {
    /// A tree over the chosen points.
    pub fn new(points: &'a [Point], mut chosen: Vec<u32>) -> Self {
        let mut axes = vec![0; chosen.len()];
        split(points, &mut chosen, &mut axes);
        Self { points, order: chosen, axes }
    }

    /// The `count` nearest points, nearest first; the lower index wins a tie.
    pub fn nearest(&self, target: Point, count: usize) -> Vec<u32> {
        let mut best = Vec::with_capacity(count + 1);
        self.search(0, self.order.len(), target, count, &mut best);
        best.into_iter().map(|(_, index)| index).collect()
    }

    fn search(&self, start: usize, end: usize, target: Point, count: usize, best: &mut Vec<(i64, u32)>) {
        let mut offer = |index: u32| {
            let entry = (distance_squared(self.points[index as usize], target), index);
            best.insert(best.partition_point(|&other| other < entry), entry);
            best.truncate(count);
        };
        if end - start <= LEAF {
            return self.order[start..end].iter().copied().for_each(offer);
        }
        let middle = start + (end - start) / 2;
        offer(self.order[middle]);
        let axis = usize::from(self.axes[middle]);
        let gap = i64::from(target[axis]) - i64::from(self.points[self.order[middle] as usize][axis]);
        let (low, high) = ((start, middle), (middle + 1, end));
        let (near, far) = if gap < 0 { (low, high) } else { (high, low) };
        self.search(near.0, near.1, target, count, best);
        if best.get(count - 1).is_none_or(|&(worst, _)| gap * gap <= worst) {
            self.search(far.0, far.1, target, count, best);
        }
    }
}

fn split(points: &[Point], order: &mut [u32], axes: &mut [u8]) {
    if order.len() > LEAF {
        let (axis, middle) = (widest_axis(points, order), order.len() / 2);
        order.select_nth_unstable_by_key(middle, |&i| points[i as usize][axis]);
        axes[middle] = axis as u8;
        split(points, &mut order[..middle], &mut axes[..middle]);
        split(points, &mut order[middle + 1..], &mut axes[middle + 1..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn agrees_with_exhaustive_search_on_ties() {
        let mut random = Random(1);
        let points: Vec<Point> = (0..500).map(|_| [0; 3].map(|_| random.below(9) as i32)).collect();
        let tree = KdTree::new(&points, (0..500).collect());
        for &target in &points {
            let mut all: Vec<u32> = (0..500).collect();
            all.sort_by_key(|&i| distance_squared(points[i as usize], target));
            assert_eq!(tree.nearest(target, 7), all[..7]);
        }
    }
}
