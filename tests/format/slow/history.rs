use std::ops::Range;

use super::adaptive::Adaptive;
use super::features::Feature;
use super::fields::Fields;
use super::ranks::Ranks;
use super::turns::Shape;

/// What method 5 has before its history.
#[derive(Default)]
pub struct Hints {
    are_halves: bool,
    /// Their places.
    quaternions: Range<usize>,
}

struct Place {
    ranks: Ranks,
    is_fixed: bool,
    /// Of the three ways besides the turn.
    misses: [f64; 3],
}

impl Hints {
    pub fn read(fields: &mut Fields) -> Self {
        let are_halves = fields.flag();
        let count = fields.num();
        let first = fields.num();
        Feature::HistoryOfHalves.note_if(are_halves);
        Feature::HistoryOfQuaternions.note_if(count > 0);
        Feature::QuaternionsAmongOthers.note_if(count > 0 && first > 0);
        Hints { are_halves, quaternions: first..first + 4 * count }
    }

    fn mantissa_bits(&self, is_f32: bool) -> i32 {
        match (self.are_halves, is_f32) {
            (true, _) => 10,
            (false, true) => 23,
            (false, false) => 52,
        }
    }

    fn shape(self, numbers: usize) -> Shape {
        if !self.quaternions.is_empty() {
            Shape::Quaternions(self.quaternions)
        } else if numbers == 16 {
            Shape::Matrix
        } else {
            Shape::Plain
        }
    }
}

/// Gives the bits of all numbers.
pub fn read(code: &mut Adaptive, samples: usize, numbers: usize, is_f32: bool, hints: Hints) -> Vec<u64> {
    let m = hints.mantissa_bits(is_f32);
    let later_shape = hints.shape(numbers);
    let mut e = 0;
    let place = |_| {
        e = (e + code.signed("exponent", &[])).clamp(-500, 500);
        Place { ranks: Ranks { e, m }, is_fixed: code.symbol("fixed", &[]) != 0, misses: [0.0; 3] }
    };
    let mut places: Vec<Place> = (0..numbers).map(place).collect();
    // A quaternion's one turn is always at the same step, so this keeps its miss too.
    let mut turn_misses = vec![0.0; numbers];
    let mut history: Vec<Vec<f64>> = Vec::new();
    for sample in 0..samples {
        let shape = if sample > 0 { &later_shape } else { &Shape::Plain };
        let before = history.last().cloned().unwrap_or_else(|| vec![0.0; numbers]);
        let order = shape.order(&before);
        let mut now = vec![0.0; numbers];
        for (step, &at) in order.iter().enumerate() {
            let place = &mut places[at];
            let [a, b, c] =
                [1, 2, 3].map(|back| history.get(sample.saturating_sub(back)).map_or(0.0, |values| values[at]));
            if sample > 0 && place.is_fixed {
                now[at] = a;
                continue;
            }
            let turn = shape.turn(&order[..=step], &before, &now);
            let mut ways: Vec<(f64, &mut f64)> =
                turn.map(|guess| (guess, &mut turn_misses[step])).into_iter().collect();
            let mut misses = place.misses;
            ways.extend([a, 2.0 * a - b, 3.0 * (a - b) + c].into_iter().zip(&mut misses));
            ways.retain(|(guess, _)| guess.is_finite());
            let (g, d) = ways.iter().map(|(guess, miss)| (*guess, **miss)).min_by(|x, y| x.1.total_cmp(&y.1)).unwrap();
            let value = place.ranks.read(code, &[], g, d);
            now[at] = if is_f32 { f64::from(value as f32) } else { value };
            if sample > 0 {
                for (guess, miss) in ways {
                    *miss = 0.625 * *miss + 0.375 * (now[at] - guess).abs();
                }
                place.misses = misses;
            }
        }
        history.push(now);
    }
    history.concat().into_iter().map(|x| if is_f32 { u64::from((x as f32).to_bits()) } else { x.to_bits() }).collect()
}
