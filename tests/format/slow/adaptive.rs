use std::array::from_fn;
use std::collections::HashMap;

use super::entropy::Code;
use super::fields::Fields;

#[derive(Clone, Copy)]
struct Odds {
    n: i32,
    slots: [i32; 16],
}

impl Default for Odds {
    fn default() -> Self {
        Odds { n: 0, slots: from_fn(|i| 2048 * (15 - i as i32)) }
    }
}

impl Odds {
    fn learn(&mut self, symbol: usize) {
        for (i, slot) in self.slots.iter_mut().enumerate() {
            let goal = if i < symbol { 32767 } else { 15 } - i as i32;
            *slot += ((goal - *slot) * (65536 / (self.n + 3))) >> 16;
        }
        self.n = (self.n + 1).min(255);
    }
}

pub struct Adaptive<'a> {
    code: Code<'a>,
    /// By use and context.
    odds: HashMap<(&'static str, Vec<usize>), Odds>,
}

impl<'a> Adaptive<'a> {
    pub fn read<T>(fields: &mut Fields<'a>, read: impl FnOnce(&mut Self) -> T) -> T {
        let mut adaptive = Adaptive { code: Code::new(fields.rest()), odds: HashMap::new() };
        let values = read(&mut adaptive);
        adaptive.code.end();
        values
    }

    pub fn raw(&mut self, n: usize) -> u64 {
        self.code.raw(n)
    }

    pub fn symbol(&mut self, name: &'static str, context: &[usize]) -> usize {
        let slots = self.odds(name, context).slots;
        let symbol = self.by_slots(slots);
        self.odds(name, context).learn(symbol);
        symbol
    }

    pub fn refined(&mut self, broad: usize, narrow: usize) -> usize {
        let broad_slots = self.odds("broad", &[broad]).slots;
        let narrow_odds = self.odds("narrow", &[narrow]);
        if narrow_odds.n == 0 {
            *narrow_odds = Odds { n: 1, slots: broad_slots };
        }
        let slots = from_fn(|i| (broad_slots[i] + narrow_odds.slots[i] + 1) >> 1);
        let symbol = self.by_slots(slots);
        self.odds("broad", &[broad]).learn(symbol);
        self.odds("narrow", &[narrow]).learn(symbol);
        symbol
    }

    pub fn unsigned(&mut self, name: &'static str, context: &[usize]) -> usize {
        let token = self.sum(name, context);
        self.code.unsigned(token)
    }

    pub fn signed(&mut self, name: &'static str, context: &[usize]) -> i32 {
        self.signed_with_least(name, context, 0)
    }

    pub fn signed_with_least(&mut self, name: &'static str, context: &[usize], least: usize) -> i32 {
        let token = match self.sum(name, context) {
            t if t < 15 => t + least,
            t if t < 15 + least => t - 15,
            t => t,
        };
        self.code.signed(token)
    }

    fn sum(&mut self, name: &'static str, context: &[usize]) -> usize {
        let mut sum = 0;
        for turn in 0..5 {
            let symbol = self.symbol(name, &[context, &[turn]].concat());
            sum += symbol;
            if symbol < 15 {
                break;
            }
        }
        sum.min(63)
    }

    fn odds(&mut self, name: &'static str, context: &[usize]) -> &mut Odds {
        self.odds.entry((name, context.to_vec())).or_default()
    }

    fn by_slots(&mut self, slots: [i32; 16]) -> usize {
        let slot = (self.code.x % 32768) as i32;
        let symbol = slots.iter().position(|&first| first <= slot).unwrap();
        let end = if symbol == 0 { 32768 } else { slots[symbol - 1] };
        self.code.x = (end - slots[symbol]) as u64 * (self.code.x >> 15) + (slot - slots[symbol]) as u64;
        self.code.refill();
        symbol
    }
}
