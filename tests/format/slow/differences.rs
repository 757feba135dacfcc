//! `DIFF`.

use super::Feature;
use super::adaptive::Adaptive;
use super::fields::Fields;

/// `positions` gives the take that lies so many after the sample's own, before its cuts.
pub fn read(fields: &mut Fields, positions: impl Fn(i32) -> Vec<f32>) -> Vec<f32> {
    let [first, second] = [fields.int(), fields.int()].map(&positions);
    let [w0, w1] = [fields.f32(), fields.f32()].map(f64::from);
    let step = fields.f64();
    let own = positions(0);
    let value = |place: usize, correction: i32| {
        let [p, p0, p1] = [own[place], first[place], second[place]].map(f64::from);
        (w0 * (p0 - p) + w1 * (p1 - p) + f64::from(correction) * step) as f32
    };
    let mut values = Vec::from_iter((0..own.len()).map(|place| value(place, 0)));
    Feature::Derived.note();

    Adaptive::read(fields, |code| {
        let mut next = 0;
        while let Some(skipped) = code.unsigned("gap", &[]).checked_sub(1) {
            let vertex = next + skipped;
            let corrections = [(); 3].map(|()| code.signed("correction", &[]));
            let is_exact = corrections[0] == 1 << 30;
            if is_exact { Feature::ExactVelocity } else { Feature::CorrectedVelocity }.note();
            for (place, correction) in (3 * vertex..).zip(corrections) {
                values[place] = match is_exact {
                    true => f32::from_bits((code.raw(16) << 16 | code.raw(16)) as u32),
                    false => value(place, correction),
                };
            }
            next = vertex + 1;
        }
    });
    values
}
