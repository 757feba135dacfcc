//! The greatest distance between two points, by a search over pairs of boxes that skips those that cannot hold it.

type Position = [f64; 3];

const LEAF: usize = 8;
/// The result may fall short by this share. That ends the search on shapes where nearly all pairs tie.
const SLACK: f64 = 1e-4;

/// The greatest distance between two finite points, to within 0.01%.
pub fn diameter(points: &[[f32; 3]]) -> f64 {
    let mut points: Vec<Position> = points.iter().map(|point| point.map(f64::from)).collect();
    let [low, high] = corners(&points);
    points.iter_mut().for_each(|point| *point = [0, 1, 2].map(|axis| point[axis] - (low[axis] + high[axis]) / 2.0));
    let (root, mut best) = (Node::new(&mut points), 0.0);
    search(&root, &root, &mut best);
    best.sqrt()
}

fn corners(points: &[Position]) -> [Position; 2] {
    let corner = |pick: fn(f64, f64) -> f64| points.iter().copied().reduce(|a, b| [0, 1, 2].map(|i| pick(a[i], b[i])));
    [f64::min, f64::max].map(|pick| corner(pick).unwrap_or_default())
}

fn squared(along: impl Fn(usize) -> f64) -> f64 {
    (0..3).map(|axis| along(axis).powi(2)).sum()
}

struct Node<'a> {
    low: Position,
    high: Position,
    /// The greatest squared distance from the origin, which is the middle of all points.
    reach: f64,
    content: Content<'a>,
}

enum Content<'a> {
    Points(&'a [Position]),
    Halves(Box<[Node<'a>; 2]>),
}

impl<'a> Node<'a> {
    fn new(points: &'a mut [Position]) -> Self {
        let [low, high] = corners(points);
        let reach = points.iter().map(|point| squared(|axis| point[axis])).fold(0.0, f64::max);
        if points.len() <= LEAF {
            return Self { low, high, reach, content: Content::Points(points) };
        }
        let (axis, middle) =
            (super::cheapest((0..3).map(|axis| low[axis] - high[axis])).unwrap_or(0), points.len() / 2);
        points.select_nth_unstable_by(middle, |a, b| a[axis].total_cmp(&b[axis]));
        let halves: [_; 2] = points.split_at_mut(middle).into();
        Self { low, high, reach, content: Content::Halves(Box::new(halves.map(Self::new))) }
    }

    /// A bound on the squared distance from a point here to one there.
    fn limit(&self, other: &Self) -> f64 {
        let boxes = squared(|i| (self.high[i] - other.low[i]).max(other.high[i] - self.low[i]));
        // Boxes fit a sphere badly, and there |p - q|^2 = 2 |p|^2 + 2 |q|^2 - |p + q|^2 is tight.
        let least_sum = squared(|i| (self.low[i] + other.low[i]).max(-self.high[i] - other.high[i]).max(0.0));
        boxes.min(2.0 * (self.reach + other.reach) - least_sum)
    }
}

/// Raises `best` to the greatest squared distance between two nodes. They take turns to be halved.
fn search(a: &Node, b: &Node, best: &mut f64) {
    match (&a.content, &b.content) {
        (Content::Points(these), Content::Points(those)) => {
            let pairs = these.iter().flat_map(|p| those.iter().map(|q| squared(|axis| p[axis] - q[axis])));
            *best = pairs.fold(*best, f64::max);
        }
        (Content::Points(_), Content::Halves(_)) => search(b, a, best),
        (Content::Halves(halves), _) => {
            let mut halves = halves.each_ref().map(|half| (half.limit(b), half));
            halves.sort_by(|x, y| y.0.total_cmp(&x.0));
            for (limit, half) in halves {
                if limit > *best * (1.0 + SLACK).powi(2) {
                    search(b, half, best);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    fn cloud(count: usize, shape: fn(Position) -> Position) -> Vec<[f32; 3]> {
        let mut random = Random(3);
        (0..count).map(|_| shape([0; 3].map(|_| random.signed())).map(|x| x as f32)).collect()
    }

    fn sphere(point: Position) -> Position {
        point.map(|x| 5.0 + x / squared(|axis| point[axis]).sqrt())
    }

    #[test]
    fn agrees_with_trying_every_pair() {
        let shapes: [fn(Position) -> Position; 5] =
            [|p| p, sphere, |[x, y, _]| [x * x, x * y, 0.0], |p| p.map(f64::signum), |_| [2.0; 3]];
        for (shape, count) in shapes.into_iter().flat_map(|shape| [0, 1, 2, 9, 700].map(|count| (shape, count))) {
            let points = cloud(count, shape);
            let pairs = points.iter().flat_map(|p| points.iter().map(|q| squared(|i| f64::from(p[i] - q[i]))));
            let (exact, found) = (pairs.fold(0.0, f64::max).sqrt(), diameter(&points));
            assert!((found - exact).abs() <= SLACK * exact, "{found} for {exact}, of {count} points");
        }
    }

    #[test]
    fn a_sphere_too_large_to_try_every_pair_is_two_across() {
        assert!((diameter(&cloud(500_000, sphere)) - 2.0).abs() <= 2.0 * SLACK);
    }
}
