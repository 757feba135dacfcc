use super::arithmetic;

/// What a row remembers from one component to the next. m is its magnitude, and n the sum of its neighbours'.
pub trait Context: Copy {
    const START: Self;

    fn table(self, n: i32) -> usize;
    fn learn(&mut self, m: i32, n: i32);
}

#[derive(Clone, Copy)]
pub struct Integers {
    own: i32,
    theirs: i32,
}

fn bits(v: i32) -> i32 {
    assert!(v < 1 << 24);
    arithmetic::bits(v as f32)
}

impl Context for Integers {
    const START: Self = Integers { own: 256, theirs: 1536 };

    fn table(self, n: i32) -> usize {
        let r = f32::from_bits((bits(1664) + ((bits(self.own) - bits(self.theirs)) >> 1)) as u32).floor() as i32;
        ((bits((n * r + self.own).min(393216)) >> 22) - (bits(256) >> 22)) as usize
    }

    fn learn(&mut self, m: i32, n: i32) {
        self.own += 512 * m + 32 - (self.own >> 3);
        self.theirs += 512 * n + 192 - (self.theirs >> 3);
    }
}
