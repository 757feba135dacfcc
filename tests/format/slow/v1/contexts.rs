use super::super::arithmetic::bits;
use super::super::contexts::Context;

#[derive(Clone, Copy)]
pub struct Floats {
    own: f32,
    theirs: f32,
}

fn mean(n: i32) -> f32 {
    n as f32 * (1.0 / 6.0)
}

impl Context for Floats {
    const START: Self = Floats { own: 0.0625, theirs: 0.0625 };

    fn table(self, n: i32) -> usize {
        let r = f32::from_bits((bits(1.0) + ((bits(self.own) - bits(self.theirs)) >> 1)) as u32);
        ((bits(mean(n) * r + self.own) >> 22) - (bits(0.0625) >> 22)).clamp(0, 21) as usize
    }

    fn learn(&mut self, m: i32, n: i32) {
        self.own = 0.875 * self.own + 0.125 * (m as f32 + 0.0625);
        self.theirs = 0.875 * self.theirs + 0.125 * (mean(n) + 0.0625);
    }
}
