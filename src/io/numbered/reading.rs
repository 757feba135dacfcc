//! Which part of some names orders them, and how it is written.

use super::fractions::{self, Verdict};
use super::label::{self, Fixed, ONE, gaps};
use super::pattern::{Pattern, digit_runs, spans};

/// Times of day that leave a longer gap may have passed midnight, or noon.
const LONGEST_PAUSE: Fixed = 6 * 60 * 60 * ONE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    Whole,
    Decimal,
    Date,
    Clock,
}

/// One way to find a number in each name.
#[derive(Clone, Debug)]
pub struct Reading {
    pub pattern: Pattern,
    pub notation: Notation,
}

impl Reading {
    /// The reading of a given pattern that takes in the most names.
    pub fn of_pattern(pattern: Pattern, names: &[&str]) -> Self {
        let mut best = Self { pattern: pattern.clone(), notation: Notation::Whole };
        for notation in [Notation::Decimal, Notation::Date, Notation::Clock] {
            let other = Self { pattern: pattern.clone(), notation };
            let [ours, theirs] = [&best, &other].map(|reading| reading.values(names).len());
            // `20240301` is a whole number too.
            let wins_tie = notation == Notation::Date && ours == theirs;
            if theirs > 0 && (theirs > ours || wins_tie) && other.gives_order(names) {
                best = other;
            }
        }
        best
    }

    /// The reading that explains all the names. `None` if there is none, or if two disagree.
    pub fn of_all(names: &[&str]) -> Option<Self> {
        Self::of_one_label(names).or_else(|| Self::with_counter(names).into_iter().find(|it| it.is_timed(names)))
    }

    fn of_one_label(names: &[&str]) -> Option<Self> {
        let whole = Self::find(Notation::Whole, names);
        let is_counted = whole.as_ref().is_some_and(|whole| whole.counts_frames(names));
        if let Some(date) = Self::find(Notation::Date, names).filter(|_| !is_counted) {
            return Some(date);
        }
        if let Some(clock) = Self::find(Notation::Clock, names).filter(|_| whole.is_none()) {
            return Some(clock);
        }
        let Some(decimal) = Self::find(Notation::Decimal, names) else { return whole };
        match fractions::judge(&decimal.pattern, &decimal.labels(names)) {
            Verdict::Fractions => Some(decimal),
            Verdict::Counters => whole,
            Verdict::Unclear => None,
        }
    }

    /// The likeliest reading in one notation that explains all the names.
    pub fn find(notation: Notation, names: &[&str]) -> Option<Self> {
        let first = names.first()?;
        let mut readings =
            spans(first).into_iter().map(|span| Self { pattern: Pattern::around(first, span), notation });
        readings.find(|reading| {
            let is_all_whole = || reading.labels(names).iter().all(|label| label::whole(label).is_some());
            names.iter().all(|name| reading.value(name).is_some())
                && (notation != Notation::Decimal || !is_all_whole())
                && reading.gives_order(names)
        })
    }

    /// For names that vary in several places: the readings of the first and the last, where they tell all apart.
    pub fn with_counter(names: &[&str]) -> Vec<Self> {
        let Some(first) = names.first() else { return Vec::new() };
        let runs = digit_runs(first);
        let is_digit = |c: char| c.is_ascii_digit();
        let leading = runs.iter().find(|run| !names.iter().all(|name| name.get(..=run.end) == first.get(..=run.end)));
        let leading = leading.and_then(|run| {
            let (word, _) = first[run.end..].split_once(is_digit)?;
            let (_, extension) = first.rsplit_once('.')?;
            Some(Pattern::new(&first[..run.start], &format!("{word}*.{extension}")))
        });
        let is_shared = |start: usize| names.iter().all(|name| name.as_bytes().ends_with(&first.as_bytes()[start..]));
        let trailing = runs.iter().rfind(|run| run.start > 0 && !is_shared(run.start - 1)).and_then(|run| {
            let (_, word) = first[..run.start].rsplit_once(is_digit)?;
            let (stem, _) = first.split_once(is_digit)?;
            Some(Pattern::new(&format!("{stem}*{word}"), &first[run.end..]))
        });
        let patterns = leading.into_iter().chain(trailing).filter(|pattern| !pattern.names_version());
        let readings = patterns.map(|pattern| Self { pattern, notation: Notation::Whole });
        let tells_apart = |reading: &Self| {
            let values = reading.values(names);
            values.len() == names.len() && gaps(&values).all(|gap| gap > 0)
        };
        let mut readings = Vec::from_iter(readings.filter(tells_apart));
        // Of a counter and a time stamp, the counter is the frame number.
        readings.sort_by_key(|reading| reading.values(names).last().copied());
        readings
    }

    /// Whether the rest of the names is a time that runs with this counter, as in `step12_t0.05`.
    fn is_timed(&self, names: &[&str]) -> bool {
        // Any two names are in one order or the other.
        if names.len() < 3 {
            return false;
        }
        let mut ordered = names.to_vec();
        ordered.sort_by_cached_key(|name| self.value(name));
        let without_counter = |name: &&str| {
            let label = self.label(name)?.0;
            let is_leading = self.pattern.after.contains('*');
            let start = if is_leading { self.pattern.before.len() } else { name.rfind(label)? };
            Some(format!("{}#{}", &name[..start], &name[start + label.len()..]))
        };
        let rests = Vec::from_iter(ordered.iter().filter_map(without_counter));
        let rests = Vec::from_iter(rests.iter().map(String::as_str));
        let Some(time) = Self::of_one_label(&rests) else { return false };
        let values = Vec::from_iter(rests.iter().filter_map(|rest| time.value(rest)));
        // Several frames may fall within one second of a clock. A whole number that repeats is a version.
        let may_repeat = matches!(time.notation, Notation::Date | Notation::Clock);
        gaps(&values).all(|gap| gap > 0 || (gap == 0 && may_repeat))
    }

    /// Whether its whole numbers go up by 1, and are no field of a date or a time.
    fn counts_frames(&self, names: &[&str]) -> bool {
        let is_field = |label: &&str| label.len() == 2 || (label.len() >= 6 && !label.starts_with("00"));
        !self.labels(names).iter().all(is_field) && gaps(&self.values(names)).any(|gap| gap == ONE)
    }

    fn gives_order(&self, names: &[&str]) -> bool {
        match self.notation {
            Notation::Whole | Notation::Decimal => true,
            Notation::Date => !self.pattern.names_half_day(),
            Notation::Clock => gaps(&self.values(names)).all(|gap| gap <= LONGEST_PAUSE),
        }
    }

    pub fn value(&self, name: &str) -> Option<Fixed> {
        Some(self.label(name)?.1)
    }

    /// Those of the names that have one, increasing.
    fn values(&self, names: &[&str]) -> Vec<Fixed> {
        let mut values = Vec::from_iter(names.iter().filter_map(|name| self.value(name)));
        values.sort_unstable();
        values
    }

    fn labels<'a>(&self, names: &[&'a str]) -> Vec<&'a str> {
        names.iter().filter_map(|name| Some(self.label(name)?.0)).collect()
    }

    fn label<'a>(&self, name: &'a str) -> Option<(&'a str, Fixed)> {
        self.pattern.labels(name).into_iter().find_map(|label| Some((label, self.parse(label)?)))
    }

    fn parse(&self, label: &str) -> Option<Fixed> {
        match self.notation {
            Notation::Whole => label::whole(label),
            Notation::Date => label::date(label),
            Notation::Clock => label::clock(label),
            Notation::Decimal => {
                let value = label::decimal(label)?;
                // An underscore nearly always parts two numbers.
                let is_time = || self.pattern.time_rate().is_some() || label::epoch_rate(value).is_some();
                (!label.contains('_') || is_time()).then_some(value)
            }
        }
    }
}
