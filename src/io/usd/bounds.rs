//! Boxes as USD stores them: the least x, y and z, then the greatest.

pub use crate::io::exchange::tight_box as of;

pub type Bounds = [f32; 6];

/// What USD gives for no points.
pub const EMPTY: Bounds = [f32::MAX, f32::MAX, f32::MAX, f32::MIN, f32::MIN, f32::MIN];

pub fn with([x0, y0, z0, x1, y1, z1]: Bounds, [x, y, z]: [f32; 3]) -> Bounds {
    [x0.min(x), y0.min(y), z0.min(z), x1.max(x), y1.max(y), z1.max(z)]
}

pub fn union(a: Bounds, b: Bounds) -> Bounds {
    std::array::from_fn(|side| if side < 3 { a[side].min(b[side]) } else { a[side].max(b[side]) })
}
