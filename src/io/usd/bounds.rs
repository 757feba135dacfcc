//! Boxes as USD stores them: the least x, y and z, then the greatest.

pub type Bounds = [f32; 6];

/// What USD gives for no points.
pub const EMPTY: Bounds = [f32::MAX, f32::MAX, f32::MAX, f32::MIN, f32::MIN, f32::MIN];

pub fn of(points: &[f32]) -> Bounds {
    // Eight points at a time fill whole vectors. A plain comparison vectorises, and passes over NaN as `min` does.
    const LANES: usize = 24;
    let (blocks, rest) = points.as_chunks::<LANES>();
    let mut least = [f32::MAX; LANES];
    let mut most = [f32::MIN; LANES];
    for block in blocks {
        for lane in 0..LANES {
            least[lane] = if block[lane] < least[lane] { block[lane] } else { least[lane] };
            most[lane] = if block[lane] > most[lane] { block[lane] } else { most[lane] };
        }
    }
    let lanes = least.as_chunks().0.iter().zip(most.as_chunks().0);
    let bounds = lanes.map(|(&[x0, y0, z0], &[x1, y1, z1])| [x0, y0, z0, x1, y1, z1]).fold(EMPTY, union);
    rest.as_chunks().0.iter().fold(bounds, |bounds, &point| with(bounds, point))
}

pub fn with([x0, y0, z0, x1, y1, z1]: Bounds, [x, y, z]: [f32; 3]) -> Bounds {
    [x0.min(x), y0.min(y), z0.min(z), x1.max(x), y1.max(y), z1.max(z)]
}

pub fn union(a: Bounds, b: Bounds) -> Bounds {
    std::array::from_fn(|side| if side < 3 { a[side].min(b[side]) } else { a[side].max(b[side]) })
}
