//! A float as the difference between its rank and that of a guess.

use super::adaptive::Adaptive;
use super::arithmetic::{length, two_to};

#[derive(Clone, Copy)]
pub struct Ranks {
    pub e: i32,
    pub m: i32,
}

impl Ranks {
    /// Reads a value with the guess `g` and the miss `d`. Each `owner` has odds of its own.
    pub fn read(&self, code: &mut Adaptive, owner: &[usize], g: f64, d: f64) -> f64 {
        let expected = length(self.rank(g.abs() + d).abs_diff(self.rank(g.abs())));
        let context = [owner, &[expected.min(3) as usize]].concat();
        let length = match code.symbol("length", &context) {
            15 => code.raw(7) as usize,
            s => (s + expected as usize).saturating_sub(7),
        };
        let mut change = 0i64;
        if length > 0 {
            change = 1;
            let mut left = length.min(64) - 1;
            while left > 0 {
                let count = left.min(31);
                change = change << count | code.raw(count) as i64;
                left -= count;
            }
            if code.raw(1) == 1 {
                change = change.wrapping_neg();
            }
        }
        self.value(self.rank(g).wrapping_add(change))
    }

    fn rank(&self, x: f64) -> i64 {
        let (t, m) = (x.abs() * two_to(-self.e), self.m);
        let count = if t < two_to(m) {
            t.round() as i64
        } else {
            ((t.to_bits() as i64 + (1 << (52 - m) >> 1)) >> (52 - m)) - (i64::from(1022 + m) << m)
        };
        if x.is_sign_negative() { !count } else { count }
    }

    fn value(&self, rank: i64) -> f64 {
        let (count, m) = (if rank < 0 { !rank } else { rank }, self.m);
        let t = if count < 1 << m {
            count as f64
        } else {
            f64::from_bits(((count + (i64::from(1022 + m) << m)) << (52 - m)) as u64)
        };
        (t * two_to(self.e)).copysign(rank as f64)
    }
}
