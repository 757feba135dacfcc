//! Stage 2: eK-means, which groups the vertices into ceil(N / 64) clusters of at most 64.
//!
//! Recursive splits give the first clusters. Each round then pairs every cluster with its nearest ones, and the
//! back end reassigns the members of each pair, so the work is linear in the vertices.

use rayon::prelude::*;

use crate::backend::cpu::Cpu;
use crate::backend::{Backend, CLUSTER, CLUSTER_EXTENT, Member};
use crate::error::{Result, ensure};
use crate::math::kd_tree::link_nearest;
use crate::math::{Point, distance_squared};
use crate::metrics::Bounds;

/// The published limit on the rounds.
pub const ROUNDS: usize = 100;
/// The rounds stop once no centre shifts by this share of the size.
const SETTLED: f64 = 1e-4;
/// Each cluster is paired with this many others per round, and with those that choose it.
const PARTNERS: usize = 6;

/// The ends of a split are sought among about this many vertices.
const CANDIDATES: usize = 32;
/// Fewer vertices than this are not worth another thread.
const TASK: usize = 4096;

/// The clusters of a frame with the published settings, whatever effort made a file.
pub fn of_frame(values: &[f32], channels: usize) -> Result<Vec<Vec<u32>>> {
    find(&Cpu, &Bounds::of(values, channels).lattice(values, CLUSTER_EXTENT - 1, 0.0), ROUNDS)
}

/// The clusters of points in `0..CLUSTER_EXTENT`, each with its vertices sorted by distance to its centre.
pub fn find(backend: &dyn Backend, points: &[Point], rounds: usize) -> Result<Vec<Vec<u32>>> {
    let count = points.len().div_ceil(CLUSTER);
    let mut members = vec![Member::ABSENT; count * CLUSTER];
    split(points, &mut (0..points.len() as i64).collect::<Vec<_>>(), &mut members);
    let corner = |pick: fn(i32, i32) -> i32| points.iter().copied().reduce(|a, b| [0, 1, 2].map(|i| pick(a[i], b[i])));
    let size_squared = corner(i32::min).zip(corner(i32::max)).map_or(0, |(low, high)| distance_squared(low, high));

    let mut clusters = backend.clusters(&members)?;
    let mut centres = centre_points(clusters.assign(&[])?, count)?;
    let mut shifts = vec![i64::MAX; count];
    for _ in 0..rounds {
        let next = centre_points(clusters.assign(&passes(&centres, &shifts))?, count)?;
        shifts = centres.iter().zip(&next).map(|(&from, &to)| distance_squared(from, to)).collect();
        centres = next;
        if shifts.iter().all(|&shift| shift as f64 <= SETTLED * SETTLED * size_squared as f64) {
            break;
        }
    }

    let places = clusters.vertices()?;
    let is_present = |vertex: &&u32| **vertex != Member::ABSENT.vertex;
    let mut seen = vec![false; points.len()];
    let is_new = |&vertex: &u32| seen.get_mut(vertex as usize).is_some_and(|seen| !std::mem::replace(seen, true));
    let once = places.iter().filter(is_present).all(is_new);
    ensure!(once && !seen.contains(&false) && places.len() == count * CLUSTER, Device, "the clusters lost a vertex");
    let sorted = |(cluster, &centre): (&[u32], &Point)| {
        let key = |&vertex: &u32| distance_squared(points[vertex as usize], centre) << 32 | i64::from(vertex);
        let mut keys: Vec<i64> = cluster.iter().filter(is_present).map(key).collect();
        keys.sort_unstable();
        keys.into_iter().map(|key| key as u32).collect()
    };
    Ok(places.par_chunks(CLUSTER).zip(&centres).with_min_len(64).map(sorted).collect())
}

fn centre_points(centres: Vec<Member>, count: usize) -> Result<Vec<Point>> {
    let inside = centres.iter().flat_map(|centre| centre.point).all(|x| (0..CLUSTER_EXTENT).contains(&x));
    ensure!(inside && centres.len() == count, Device, "a cluster's centre lies outside the mesh");
    Ok(centres.iter().map(|centre| centre.point).collect())
}

/// Splits vertices, the low halves of some keys, into clusters of even size.
///
/// The cuts are oblique and off centre on purpose: from a regular grid of boxes the rounds find no way to improve.
fn split(points: &[Point], keys: &mut [i64], out: &mut [Member]) {
    let (count, point) = (out.len() / CLUSTER, |key: i64| points[key as u32 as usize]);
    if count <= 1 {
        return out
            .iter_mut()
            .zip(keys)
            .for_each(|(member, key)| *member = Member { point: point(*key), vertex: *key as u32 });
    }
    let candidates = keys.iter().step_by(keys.len().div_ceil(CANDIDATES)).map(|&key| point(key));
    let farthest = |from: Point| candidates.clone().max_by_key(|&to| distance_squared(from, to)).unwrap_or(from);
    let one_end = farthest(point(keys[0]));
    let other_end = farthest(one_end);
    for key in &mut *keys {
        let along: i32 = (0..3).map(|axis| point(*key)[axis] * (other_end[axis] - one_end[axis])).sum();
        *key = i64::from(along) << 32 | i64::from(*key as u32);
    }
    let few = (2 * count + 2) / 5;
    let middle = keys.len() * few / count;
    keys.select_nth_unstable(middle);
    let ((low, high), (first, second)) = (keys.split_at_mut(middle), out.split_at_mut(few * CLUSTER));
    if middle < TASK {
        (split(points, low, first), split(points, high, second))
    } else {
        rayon::join(|| split(points, low, first), || split(points, high, second))
    };
}

/// Pairs of nearby clusters, of which one has just shifted, sorted into passes in which no cluster occurs twice.
fn passes(centres: &[Point], shifts: &[i64]) -> Vec<Vec<[u32; 2]>> {
    let mut pairs = link_nearest(centres, PARTNERS);
    pairs.retain(|pair| pair.iter().any(|&cluster| shifts[cluster as usize] > 0));
    pairs.iter_mut().for_each(|pair| pair.sort_unstable());
    pairs.sort_unstable();
    pairs.dedup();
    let (mut passes, mut busy) = (vec![Vec::new(); u32::BITS as usize], vec![0u32; centres.len()]);
    for [a, b] in pairs {
        let pass = (busy[a as usize] | busy[b as usize]).trailing_ones();
        if let Some(pairs) = passes.get_mut(pass as usize) {
            pairs.push([a, b]);
            [a, b].iter().for_each(|&cluster| busy[cluster as usize] |= 1 << pass);
        }
    }
    passes.retain(|pairs| !pairs.is_empty());
    passes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    fn mean(points: &[Point], cluster: &[u32]) -> [f64; 3] {
        [0, 1, 2].map(|axis| {
            cluster.iter().map(|&v| f64::from(points[v as usize][axis])).sum::<f64>() / cluster.len() as f64
        })
    }

    fn gap(point: Point, centre: [f64; 3]) -> f64 {
        (0..3).map(|axis| (f64::from(point[axis]) - centre[axis]).powi(2)).sum()
    }

    fn inertia(points: &[Point], clusters: &[Vec<u32>]) -> f64 {
        let of = |cluster: &Vec<u32>| {
            let centre = mean(points, cluster);
            cluster.iter().map(|&v| gap(points[v as usize], centre)).sum::<f64>()
        };
        clusters.iter().map(of).sum()
    }

    /// Capped Lloyd rounds over all vertices and all centres: nearest pairs first, then every swap or move that helps.
    fn exhaustive_inertia(points: &[Point]) -> f64 {
        let (n, count) = (points.len(), points.len().div_ceil(CLUSTER));
        let mut centres: Vec<[f64; 3]> = (0..count).map(|i| points[i * n / count].map(f64::from)).collect();
        let mut best = f64::MAX;
        for _ in 0..30 {
            let costs: Vec<Vec<f64>> = points.iter().map(|&p| centres.iter().map(|&c| gap(p, c)).collect()).collect();
            let mut pairs: Vec<(usize, usize)> = (0..n * count).map(|i| (i / count, i % count)).collect();
            pairs.sort_by(|a, b| costs[a.0][a.1].total_cmp(&costs[b.0][b.1]));
            let (mut labels, mut sizes) = (vec![usize::MAX; n], vec![0; count]);
            for (v, c) in pairs {
                if labels[v] == usize::MAX && sizes[c] < CLUSTER {
                    (labels[v], sizes[c]) = (c, sizes[c] + 1);
                }
            }
            for (a, b) in (0..3).flat_map(|_| 0..n).flat_map(|a| (0..a).map(move |b| (a, b))) {
                if costs[a][labels[b]] + costs[b][labels[a]] < costs[a][labels[a]] + costs[b][labels[b]] {
                    labels.swap(a, b);
                }
            }
            let clusters: Vec<Vec<u32>> =
                (0..count).map(|c| (0..n as u32).filter(|&v| labels[v as usize] == c).collect()).collect();
            centres = clusters.iter().map(|cluster| mean(points, cluster)).collect();
            best = best.min(inertia(points, &clusters));
        }
        best
    }

    #[test]
    fn inertia_is_within_a_tenth_of_an_exhaustive_search() {
        let mut random = Random(8);
        let mut cloud = |count: usize, shape: fn([f64; 3]) -> [f64; 3]| -> Vec<Point> {
            (0..count).map(|_| shape([0; 3].map(|_| random.signed())).map(|x| (8000.0 + 7000.0 * x) as i32)).collect()
        };
        let cube = cloud(1280, |p| p);
        let sheet = cloud(1500, |[x, y, _]| [x, y, 0.2 * (4.0 * x).sin()]);
        let uneven = cloud(1100, |p| p.map(|x| x.powi(3)));
        let sphere = cloud(1400, |p| p.map(|x| x / p.iter().map(|x| x * x).sum::<f64>().sqrt()));
        for (name, points) in [("cube", cube), ("sheet", sheet), ("uneven", uneven), ("sphere", sphere)] {
            let ratio = inertia(&points, &find(&Cpu, &points, ROUNDS).unwrap()) / exhaustive_inertia(&points);
            assert!(ratio < 1.1, "{name}: {ratio}");
        }
    }

    #[test]
    fn every_vertex_lands_in_one_small_cluster_even_if_they_coincide() {
        for count in [1usize, 63, 64, 65, 128, 129, 1000] {
            for places in [1, 3, count] {
                let points: Vec<Point> = (0..count).map(|i| [(i % places) as i32 * 7, 5, 5]).collect();
                let clusters = find(&Cpu, &points, ROUNDS).unwrap();
                assert_eq!(clusters.len(), count.div_ceil(CLUSTER));
                assert!(clusters.iter().all(|cluster| (1..=CLUSTER).contains(&cluster.len())));
                let mut all = clusters.concat();
                all.sort_unstable();
                assert!(all.into_iter().eq(0..count as u32));
            }
        }
    }
}
