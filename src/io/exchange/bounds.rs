//! The box around some points, which both formats keep beside them.

/// The least x, y and z, then the greatest. NaN is passed over, and no side lies beyond that of an empty box.
pub fn tight_box(points: &[f32]) -> [f32; 6] {
    // Eight points at a time fill whole vectors, and a plain comparison vectorises where `min` does not.
    const LANES: usize = 24;
    let mut least = [f32::MAX; LANES];
    let mut most = [f32::MIN; LANES];
    let mut add = |numbers: &[f32]| {
        for ((least, most), &number) in least.iter_mut().zip(&mut most).zip(numbers) {
            *least = if number < *least { number } else { *least };
            *most = if number > *most { number } else { *most };
        }
    };
    let (blocks, rest) = points.as_chunks::<LANES>();
    blocks.iter().for_each(|block| add(block));
    add(rest.as_chunks::<3>().0.as_flattened());
    let sides = std::array::from_fn(|side| match side {
        0..3 => least[side..].iter().step_by(3).copied().fold(f32::MAX, f32::min),
        _ => most[side - 3..].iter().step_by(3).copied().fold(f32::MIN, f32::max),
    });
    with_first_zeros(sides, points)
}

/// Gives a side at 0 the sign of the first point there, as a walk through the points in order does.
fn with_first_zeros(mut sides: [f32; 6], points: &[f32]) -> [f32; 6] {
    for (side, zero) in sides.iter_mut().enumerate().filter(|(_, side)| **side == 0.0) {
        *zero = points[side % 3..].iter().step_by(3).copied().find(|&number| number == 0.0).unwrap_or(0.0);
    }
    sides
}
