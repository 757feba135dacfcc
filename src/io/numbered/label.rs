//! The part of a name that tells its frame from the others, as an exact number.

use std::array::from_fn;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use time::{Date, Month, Time};

/// A number in units of 10^-18. Nanoseconds since 1970 have more digits than an `f64` holds.
pub type Fixed = i128;
const PLACES: i32 = 18;
pub const ONE: Fixed = 10i128.pow(PLACES as u32);

/// What people write for a decimal point.
pub const MARKS: [char; 4] = ['.', ',', 'p', '_'];

/// The exponent needs its sign, or `s01e05` would have one.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| regex(r"^([-+]?\d+)(?:[.,p_](\d+))?(?:[eE]([-+]\d{1,3}))?$"));
static DATE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^((?:19|20)\d\d)([-_.]?)(\d\d)([-_.]?)(\d\d)(T|[-_. ]| at )?(.*)$"));
static TIME: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(\d\d)([-_:.h]?)(\d\d)(?:[-_:.m]?(\d\d)(?:[.,](\d+)|[-_:s]?(\d{3}|\d{6}|\d{9}))?)?$"));

pub fn regex(text: &str) -> Regex {
    Regex::new(text).expect("the expression is a constant")
}

fn text<'a>(found: &Captures<'a>, group: usize) -> &'a str {
    found.get(group).map_or("", |it| it.as_str())
}

/// Reads `-12`.
pub fn whole(label: &str) -> Option<Fixed> {
    label.parse::<Fixed>().ok()?.checked_mul(ONE)
}

/// Reads `12`, `0.05`, `0p05` or `1e-05`. Digits beyond the 18th place are dropped.
pub fn decimal(label: &str) -> Option<Fixed> {
    let found = NUMBER.captures(label)?;
    let fraction = text(&found, 2);
    let fraction = &fraction[..fraction.len().min(PLACES as usize)];
    let digits: Fixed = format!("{}{fraction}", text(&found, 1)).parse().ok()?;
    let shift = PLACES - fraction.len() as i32 + text(&found, 3).parse().unwrap_or(0);
    let power = 10i128.checked_pow(shift.unsigned_abs())?;
    if shift < 0 { Some(digits / power) } else { digits.checked_mul(power) }
}

/// Reads a date that starts with its year, with or without a time of day, as seconds.
pub fn date(label: &str) -> Option<Fixed> {
    const DAY: Fixed = 24 * 60 * 60 * ONE;
    let found = DATE.captures(label)?;
    let [year, first_mark, month, second_mark, day, separator, rest] = from_fn(|group| text(&found, group + 1));
    // `2010_0101` is a shot and a frame.
    if first_mark != second_mark {
        return None;
    }
    let month = Month::try_from(month.parse::<u8>().ok()?).ok()?;
    let date = Date::from_calendar_date(year.parse().ok()?, month, day.parse().ok()?).ok()?;
    let midnight = Fixed::from(date.to_julian_day()) * DAY;
    if rest.is_empty() {
        return Some(midnight);
    }
    // In `2024-03-01_1001` the last digits count frames.
    let is_counter = rest.len() == 4 && !["", "T"].contains(&separator);
    if is_counter { None } else { Some(midnight + time_of_day(&TIME.captures(rest)?)?) }
}

/// Reads a time of day on its own, as in `12-00-59`, as seconds.
pub fn clock(label: &str) -> Option<Fixed> {
    let found = TIME.captures(label)?;
    // `120059` is a number, and `01_02_03` as likely a scene, a shot and a frame.
    let is_plain = !["", "_"].contains(&text(&found, 2)) && found.get(4).is_some();
    if is_plain { time_of_day(&found) } else { None }
}

fn time_of_day(found: &Captures) -> Option<Fixed> {
    let [hour, minute, second] = [1, 3, 4].map(|group| text(found, group).parse().unwrap_or(0));
    let seconds = (Time::from_hms(hour, minute, second).ok()? - Time::MIDNIGHT).whole_seconds();
    decimal(&format!("{seconds}.{}{}0", text(found, 5), text(found, 6)))
}

/// How many of its units make a second, if a number is a time since 1970 that lies between 2001 and 2100.
pub fn epoch_rate(value: Fixed) -> Option<Fixed> {
    let is_recent = |rate: &Fixed| (1_000_000_000..4_100_000_000).contains(&(value / ONE / rate));
    [1, 1_000, 1_000_000, 1_000_000_000].into_iter().find(is_recent)
}

pub fn to_float(value: Fixed) -> f64 {
    // Through its digits, so that 1001.1 gives the `f64` nearest to it.
    format!("{value}e-{PLACES}").parse().unwrap_or_default()
}

/// The steps between increasing values.
pub fn gaps(values: &[Fixed]) -> impl Iterator<Item = Fixed> {
    values.windows(2).map(|pair| pair[1].saturating_sub(pair[0]))
}
