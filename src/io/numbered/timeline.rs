//! From the labels of a sequence to its frame numbers and its frame rate.

use super::label::{self, Fixed, ONE, gaps, to_float};
use super::reading::{Notation, Reading};
use crate::io::FRAME_RATES;
use crate::scene::FRAME_SLACK;

/// Caches and players hold a time in an `f32`, which tells frames apart up to here.
const LARGEST_NUMBER: f64 = (1 << 23) as f64;
/// Shots start at frames such as 101 or 1001, and few simulations run for that many seconds.
const LATE_START: Fixed = 100 * ONE;

/// What the labels measure.
#[derive(Clone, Copy)]
enum Unit {
    Frames,
    /// So many make a second, from the start of the clip.
    Seconds(Fixed),
    /// So many make a second, from long ago.
    Stamps(Fixed),
    /// Steps of an unknown clock, too many to be frames.
    Ticks,
}

pub struct Timeline {
    pub times: Vec<f64>,
    pub fps: Option<f64>,
    /// How the names were read, unless they are plain frame numbers.
    pub note: Option<String>,
}

impl Timeline {
    /// The `values` increase, and there is one at least.
    pub fn new(reading: &Reading, values: &[Fixed]) -> Self {
        let unit = unit(reading, values);
        let (origin, rate, kind) = match unit {
            Unit::Frames => {
                let note = (reading.notation == Notation::Decimal).then(|| "the names are read as sub-frames".into());
                return Self { times: values.iter().copied().map(to_float).collect(), fps: None, note };
            }
            Unit::Seconds(rate) => (0, rate, "times"),
            Unit::Stamps(rate) => (values[0], rate, "time stamps"),
            Unit::Ticks => (values[0], 1, "the ticks of a clock"),
        };
        let seconds = Vec::from_iter(values.iter().map(|value| value.saturating_sub(origin) / rate));
        let Some((mut times, fps)) = number(&seconds) else { return Self { times: vec![0.0], fps: None, note: None } };
        if times.iter().any(|time| time.abs() > LARGEST_NUMBER) {
            let start = times[0].floor();
            times.iter_mut().for_each(|time| *time -= start);
        }
        let fps = if matches!(unit, Unit::Ticks) { None } else { Some(fps) };
        let speed = fps.map_or(String::new(), |fps| format!(" at {} fps", significant(fps, 4)));
        let note =
            format!("the names are read as {kind}, so frames are numbered from {}{speed}", significant(times[0], 9));
        Self { times, fps, note: Some(note) }
    }
}

fn unit(reading: &Reading, values: &[Fixed]) -> Unit {
    let Reading { pattern, notation } = reading;
    if matches!(notation, Notation::Date | Notation::Clock) {
        return Unit::Stamps(1);
    }
    if let Some(rate) = label::epoch_rate(values[0]) {
        return Unit::Stamps(rate);
    }
    if values.iter().any(|value| i32::try_from(value / ONE).is_err()) {
        return Unit::Ticks;
    }
    if *notation == Notation::Whole {
        return Unit::Frames;
    }
    if let Some(rate) = pattern.time_rate() {
        return Unit::Seconds(rate);
    }
    let are_eighths = values.iter().all(|value| value % (ONE / 8) == 0);
    let are_coarse = values[0] >= ONE && gaps(values).all(|gap| gap >= ONE / 10);
    let are_sub_frames = pattern.names_frames() || values[0] >= LATE_START || are_eighths || are_coarse;
    if are_sub_frames { Unit::Frames } else { Unit::Seconds(1) }
}

/// Frame numbers and a rate that give these seconds, with whole numbers where they can be. `None` for a lone frame.
fn number(exact: &[Fixed]) -> Option<(Vec<f64>, f64)> {
    let seconds = Vec::from_iter(exact.iter().copied().map(to_float));
    let mut steps = Vec::from_iter(gaps(exact).map(to_float));
    steps.sort_by(f64::total_cmp);
    let shortest = *steps.first()?;
    let at = |fps: f64| Vec::from_iter(seconds.iter().map(|time| time * fps));
    let whole_at = |fps: f64, slack: f64| {
        let numbers = at(fps);
        let whole = Vec::from_iter(numbers.iter().map(|number| number.round() + 0.0));
        let is_near = numbers.iter().zip(&whole).all(|(number, whole)| (number - whole).abs() <= slack);
        let is_short = whole[whole.len() - 1] - whole[0] <= LARGEST_NUMBER;
        let least_step = whole.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min);
        (is_near && is_short && least_step == 1.0).then_some((whole, fps))
    };

    // A 24th of a second has no end in decimals, so it lies up to half the last digit away.
    let divides_all = |digit: &Fixed| exact.iter().all(|value| value % digit == 0);
    let last_digit = (0..=18).rev().map(|places| 10i128.pow(places)).find(divides_all).map_or(0.0, to_float);
    let usual = || FRAME_RATES.into_iter().find_map(|fps| whole_at(fps, (0.501 * last_digit * fps).clamp(1e-6, 0.2)));
    if let Some(found) = whole_at(significant(1.0 / shortest, 12), 1e-6).or_else(usual) {
        return Some(found);
    }
    // Uneven times keep their places between whole frames, and stay well apart.
    let typical = significant(1.0 / steps[steps.len() / 2], 2);
    let fps = typical.max(significant(10.0 * FRAME_SLACK / shortest, 1));
    Some((at(fps), fps))
}

fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}
