//! Whether the digits after a point are a fraction, as in `t_0.15`, or count frames, as in `shot_010.15`.

use super::label::{self, Fixed, MARKS, ONE, gaps};
use super::pattern::Pattern;

/// Sub-frames are seldom closer than this share of a frame.
const SUB_FRAMES: Fixed = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Fractions,
    /// Only one side of the point varies, and that is the frame number.
    Counters,
    Unclear,
}

/// Labels that all read as decimal numbers, some with a point or an exponent.
struct Labels<'a> {
    pattern: &'a Pattern,
    is_time: bool,
    /// The digits before each point.
    integers: Vec<&'a str>,
    /// Those after it, which may be none.
    fractions: Vec<&'a str>,
    /// As decimal numbers, increasing.
    values: Vec<Fixed>,
}

pub fn judge(pattern: &Pattern, labels: &[&str]) -> Verdict {
    if labels.iter().any(|label| label.contains(['e', 'E'])) {
        return Verdict::Fractions;
    }
    if pattern.names_version() {
        return Verdict::Counters;
    }
    let (integers, fractions) = labels.iter().map(|label| label.split_once(MARKS).unwrap_or((label, ""))).unzip();
    let values = sorted(labels.iter().filter_map(|label| label::decimal(label)));
    let is_time = pattern.time_rate().is_some() || label::epoch_rate(values[0]).is_some();
    let found = Labels { pattern, is_time, integers, fractions, values };
    let has_underscore = labels.iter().any(|label| label.contains('_'));
    if has_underscore && found.is_padded_counter() {
        // A character's T pose, or take 1.
        Verdict::Counters
    } else if all_equal(&found.fractions) {
        if is_time { Verdict::Fractions } else { Verdict::Counters }
    } else if !all_equal(&found.integers) || found.fractions.contains(&"") {
        found.judge_across_integers()
    } else if found.has_one_width() {
        found.judge_one_width()
    } else {
        found.judge_mixed_widths()
    }
}

impl Labels<'_> {
    fn has_one_width(&self) -> bool {
        all_equal(&Vec::from_iter(self.fractions.iter().map(|digits| digits.len())))
    }

    /// The digits after the points as whole numbers, increasing.
    fn counts(&self) -> Vec<Fixed> {
        sorted(self.fractions.iter().filter_map(|digits| digits.parse().ok()))
    }

    /// As in `0007`, `0008`.
    fn is_padded_counter(&self) -> bool {
        self.has_one_width() && self.fractions[0].len() >= 3 && gaps(&self.counts()).any(|gap| gap == 1)
    }

    fn starts_at_zero(&self) -> bool {
        self.integers[0].trim_start_matches('-') == "0"
    }

    /// A fraction that is as short as it can be has no zero at its end, but for a whole number's.
    fn has_needless_zero(&self) -> bool {
        self.fractions.iter().any(|digits| digits.len() > 1 && digits.ends_with('0'))
    }

    /// `1001.5, 1002.0` is one timeline, and `a_1.0001, a_1.0002, a_2.0001` is two.
    fn judge_across_integers(&self) -> Verdict {
        if !self.has_one_width() {
            let has_bare_integer = self.fractions.contains(&"");
            return if self.has_needless_zero() && !has_bare_integer { Verdict::Unclear } else { Verdict::Fractions };
        }
        let last_digit = ONE / 10i128.saturating_pow(self.fractions[0].len() as u32);
        let groups = self.values.chunk_by(|a, b| a.div_euclid(ONE) == b.div_euclid(ONE));
        let within = groups.flat_map(gaps).max();
        let widest = gaps(&self.values).max().unwrap_or(0);
        let restarts = within.is_some_and(|step| widest > 10 * step || (step == last_digit && widest > 2 * step));
        if restarts && !self.is_time { Verdict::Unclear } else { Verdict::Fractions }
    }

    /// Both readings give the same order, so only the numbers are at stake.
    fn judge_one_width(&self) -> Verdict {
        let step = gaps(&self.counts()).min().unwrap_or(0);
        let is_coarse = gaps(&self.values).all(|gap| gap * SUB_FRAMES >= ONE);
        let are_seconds = self.starts_at_zero() && (self.fractions[0].len() <= 2 || step >= 10);
        if self.is_time || (!self.pattern.touches_word() && (are_seconds || is_coarse)) {
            Verdict::Fractions
        } else {
            Verdict::Counters
        }
    }

    /// The readings may give different orders: `.1, .15, .2` or `.1, .2, .15`.
    fn judge_mixed_widths(&self) -> Verdict {
        // A counter has zeros in front only up to its least width.
        let least = self.fractions.iter().map(|digits| digits.len()).min().unwrap_or(0);
        if self.fractions.iter().any(|digits| digits.len() > least && digits.starts_with('0')) {
            return Verdict::Fractions;
        }
        if self.has_needless_zero() {
            return Verdict::Counters;
        }
        match (is_even(&self.values), is_even(&self.counts())) {
            _ if self.is_time => Verdict::Fractions,
            (true, false) => Verdict::Fractions,
            (false, true) => Verdict::Counters,
            _ if self.starts_at_zero() => Verdict::Fractions,
            _ if self.pattern.touches_word() => Verdict::Counters,
            _ => Verdict::Unclear,
        }
    }
}

fn sorted(values: impl Iterator<Item = Fixed>) -> Vec<Fixed> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable();
    values
}

fn all_equal(items: &[impl PartialEq]) -> bool {
    items.windows(2).all(|pair| pair[0] == pair[1])
}

/// Whether the steps are equal, but for the last digits of a printed float.
fn is_even(values: &[Fixed]) -> bool {
    let least = gaps(values).min().unwrap_or(0);
    gaps(values).all(|gap| gap - least <= least / 1_000_000)
}
