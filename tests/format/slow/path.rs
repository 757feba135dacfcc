use std::array::from_fn;
use std::collections::VecDeque;

use super::adaptive::Adaptive;
use super::arithmetic::{dot, length};
use super::features::Feature;
use super::fields::Fields;
use super::guidance::Guidance;

/// One life's values.
pub struct Path {
    /// Each has a value for each channel.
    pub points: Vec<Vec<f32>>,
    /// The point that each sample shows.
    pub shown: Vec<usize>,
}

struct Header {
    step: f64,
    taps: usize,
    origin: Vec<f32>,
    guidance: Option<Guidance>,
}

#[derive(Clone, Copy)]
struct Visit {
    point: usize,
    level: usize,
}

#[derive(Clone, Copy, Default)]
struct Tap {
    point: usize,
    weight: f64,
}

/// Gives a path for each life, of which `lengths` counts the samples. `guides` is called only if there are weights.
pub fn read(fields: &mut Fields, lengths: &[usize], channels: usize, guides: &dyn Fn() -> Vec<Path>) -> Vec<Path> {
    let header = Header {
        step: fields.f64(),
        taps: fields.num(),
        origin: fields.items(channels, Fields::f32),
        guidance: fields.maybe(Guidance::read),
    };
    let guides = if header.guidance.is_some() { guides() } else { Vec::new() };
    Adaptive::read(fields, |code| {
        let mut symbol = 0;
        let path = |(life, &samples): (usize, &usize)| {
            let guide = guides.get(life);
            symbol = code.symbol("holds", &[symbol]).min(2);
            let shown = match (symbol, guide) {
                (2, _) => runs_of_holds(code, samples),
                (1, Some(guide)) => {
                    Feature::HoldsOfTheGuide.note_if(guide.points.len() < samples);
                    guide.shown.clone()
                }
                _ => (0..samples).collect(),
            };
            Path { points: header.points(code, &shown, guide), shown }
        };
        lengths.iter().enumerate().map(path).collect()
    })
}

/// Gives the point that each sample shows.
fn runs_of_holds(code: &mut Adaptive, samples: usize) -> Vec<usize> {
    Feature::RunsOfHolds.note();
    let mut shown = Vec::new();
    let mut points = 0;
    for odds in ["first run"].into_iter().chain(["held run", "later run"].into_iter().cycle()) {
        let left = samples - shown.len();
        if left == 0 {
            break;
        }
        let length = code.unsigned(odds, &[]);
        assert!(length < left);
        for _ in 0..if length == 0 { left } else { length } {
            points += usize::from(odds != "held run");
            shown.push(points - 1);
        }
    }
    shown
}

impl Header {
    fn points(&self, code: &mut Adaptive, shown: &[usize], guide: Option<&Path>) -> Vec<Vec<f32>> {
        let n = shown.last().unwrap() + 1;
        let channels = self.origin.len();
        let guided = self.guidance.as_ref().zip(guide).map(|(guidance, guide)| (guidance, guidance.values(guide)));
        let mut points = vec![vec![0.0; channels]; n];
        let mut sizes = vec![0; n];
        let order = order(n);
        for (turn, &Visit { point, level }) in order.iter().enumerate() {
            let taps = taps(point, &order[..turn], self.taps);
            let sample = shown.iter().position(|&it| it == point).unwrap();
            let prediction = |channel: usize| {
                let interpolation = match point {
                    0 => f64::from(self.origin[channel]),
                    _ => dot(taps.map(|tap| tap.weight), taps.map(|tap| f64::from(points[tap.point][channel]))),
                };
                match &guided {
                    Some((guidance, values)) => guidance.predict(level, values[sample][channel], interpolation),
                    None => interpolation,
                }
            };
            let predictions: Vec<f64> = (0..channels).map(prediction).collect();

            let context = k(if turn < 3 { n as u64 } else { taps.iter().map(|tap| sizes[tap.point]).sum() });
            let corrections = corrections(code, level, context, channels);
            if turn >= 2 {
                sizes[point] = corrections.iter().map(|it| it.unsigned_abs().min(1 << 14)).sum();
            }
            points[point] = self.values(code, &predictions, &corrections);
        }
        points
    }

    fn values(&self, code: &mut Adaptive, predictions: &[f64], corrections: &[i64]) -> Vec<f32> {
        if corrections[0] == 1 << 30 {
            Feature::ExactPoint.note();
            return corrections.iter().map(|_| f32::from_bits((code.raw(16) << 16 | code.raw(16)) as u32)).collect();
        }
        let value = |(prediction, &correction): (&f64, &i64)| (prediction + correction as f64 * self.step) as f32;
        predictions.iter().zip(corrections).map(value).collect()
    }
}

fn order(n: usize) -> Vec<Visit> {
    let mut order = vec![Visit { point: 0, level: 0 }];
    if n > 1 {
        order.push(Visit { point: n - 1, level: 8 });
    }
    let mut gaps = VecDeque::from([(0, n - 1)]);
    while let Some((s, e)) = gaps.pop_front() {
        if e - s > 1 {
            let point = (s + e) / 2;
            order.push(Visit { point, level: length((e - s - 1) as u64).min(7) as usize });
            gaps.extend([(s, point), (point, e)]);
        }
    }
    order
}

fn taps(t: usize, earlier: &[Visit], most: usize) -> [Tap; 6] {
    let mut nearest: Vec<usize> = earlier.iter().map(|visit| visit.point).collect();
    nearest.sort_by_key(|&point| (point.abs_diff(t), point));
    nearest.truncate(most);
    let tap = |&i: &usize| {
        let others = nearest.iter().filter(|&&j| j != i);
        let weight = others.fold(1.0, |weight, &j| weight * ((t as f64 - j as f64) / (i as f64 - j as f64)));
        Tap { point: i, weight }
    };
    from_fn(|place| nearest.get(place).map(tap).unwrap_or_default())
}

fn k(x: u64) -> usize {
    length(x).min(13) as usize
}

fn corrections(code: &mut Adaptive, level: usize, context: usize, channels: usize) -> Vec<i64> {
    let corrected = code.symbol("corrected channels", &[level, context]);
    let mut largest = 0;
    let correction = |channel: usize| {
        if corrected >> channel & 1 == 0 {
            return 0;
        }
        let magnitude = 1 + match largest {
            0 => code.unsigned("first magnitude", &[level, context]),
            _ => code.unsigned("later magnitude", &[level, k(largest as u64)]),
        };
        largest = largest.max(magnitude);
        if code.raw(1) == 1 { -(magnitude as i64) } else { magnitude as i64 }
    };
    (0..channels).map(correction).collect()
}
