//! Finding a frame by its number.

use crate::math::cheapest;

/// A time this near a whole number is that frame: formats that store seconds in `f32` come no nearer.
pub const FRAME_SLACK: f64 = 1e-3;

/// The index of the frame with this number, among increasing `times`.
pub fn find_frame(times: &[f64], time: f64) -> Option<usize> {
    let first = times.partition_point(|&other| other < time - FRAME_SLACK);
    let near = times[first..].iter().take_while(|&&other| other <= time + FRAME_SLACK);
    cheapest(near.map(|other| (other - time).abs())).map(|offset| first + offset)
}
