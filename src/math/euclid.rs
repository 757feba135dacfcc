//! Products and lengths of single vectors. The decoder uses them, so their order of operations is part of the format.

/// The sum of products, from the first.
#[inline]
pub fn dot<const N: usize>(a: [f64; N], b: [f64; N]) -> f64 {
    (1..N).fold(a[0] * b[0], |sum, i| sum + a[i] * b[i])
}

/// The cross product.
pub fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// Scaled to length 1, if it has a direction.
pub fn unit<const N: usize>(vector: [f64; N]) -> Option<[f64; N]> {
    let length = dot(vector, vector).sqrt();
    length.is_normal().then(|| vector.map(|part| part / length))
}
