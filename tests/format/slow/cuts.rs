use super::arithmetic::{bits, two_to};
use super::tracks::Frame;

/// `away` is the near segment's next frame away from the cut.
pub fn fade(near: &Frame, far: &Frame, away: Option<&Frame>, channels: usize) -> Frame {
    let keeps = |vertex: usize| {
        away.is_none_or(|away| (vertex * channels..(vertex + 1) * channels).all(|i| bits(near[i]) == bits(away[i])))
    };
    (0..near.len()).map(|i| if keeps(i / channels) { near[i] } else { mix(near[i], far[i], 3 << 27) }).collect()
}

fn mix(a: f32, b: f32, s: i64) -> f32 {
    if bits(a) == bits(b) {
        return a;
    }
    let exponent = |x: f32| bits(x) >> 23 & 255;
    let e = exponent(a).max(exponent(b)).max(30);
    let [a, b] = [a, b].map(|x| (f64::from(x) * two_to(156 - e)) as i64);
    (a + (((b - a) * s + (1 << 29)) >> 30)) as f32 * two_to(e - 156) as f32
}
