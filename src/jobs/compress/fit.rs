//! Finds the finest tolerance at which a file fits a size, in few attempts.
//!
//! The square root of the bytes falls about in a line with the logarithm of the tolerance. A few quick attempts find
//! that line, and those at the effort that was asked for correct it.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use super::Report;
use crate::Decoder;
use crate::coding::segment::SECTIONS;
use crate::encode::Effort;
use crate::error::{Result, bail};
use crate::jobs::Progress;

/// A file is near enough from this share of the size on. Attempts aim at the middle of that range.
const NEAR: f64 = 0.9;
const AIM: f64 = 0.95;
/// Tolerances here are the base 10 logarithms of percentages. The finest is about what `f32` resolves.
const FINEST: f64 = -5.0;
const USUAL: f64 = -2.0;
const COARSEST: f64 = 1.0;
/// Until two attempts give the line, it is taken to reach nothing here, or at least so much further on.
const VANISHING: f64 = 0.7;
const LEAST_REACH: f64 = 0.5;
/// The step where two attempts show no gain in the right direction.
const LEAP: f64 = 2.0;
/// A quick attempt is about this much larger than another, and is near enough within this factor.
const QUICK_EXCESS: f64 = 1.1;
const QUICK_NEAR: f64 = 1.16;
const MOST_QUICK: usize = 3;
const MOST_ATTEMPTS: usize = 10;
/// Effort only changes segments. With less than this share in those, a quick attempt is as good as any.
const SEARCHED: f64 = 0.1;
/// Each attempt takes this share of what is left of the progress bar.
const PACE: f64 = 0.3;
const STEPS: usize = 1000;

/// Codes the clip at a percentage and an effort.
pub type Code<'a> = dyn FnMut(f64, Effort, &mut dyn Write, &dyn Progress) -> Result<Report> + 'a;

struct Attempt {
    tolerance: f64,
    report: Report,
    file: File,
    /// The bytes of its faces, which no tolerance changes, and of its segments.
    faces: u64,
    segments: u64,
}

/// What an attempt says about the line.
#[derive(Clone, Copy)]
struct Point {
    tolerance: f64,
    bytes: f64,
}

struct Search<'a, 'b> {
    code: &'a mut Code<'b>,
    progress: &'a dyn Progress,
    attempts: usize,
    /// Those of the latest attempt.
    fixed_bytes: f64,
}

/// Writes the finest attempt that has at most `size` bytes. `name` is what a message calls the clip.
pub fn run(
    size: u64,
    effort: Effort,
    name: &str,
    code: &mut Code,
    progress: &dyn Progress,
    out: &mut dyn Write,
) -> Result<Report> {
    let mut search = Search { code, progress, attempts: 0, fixed_bytes: 0.0 };
    let Attempt { tolerance, report, mut file, .. } = search.find(size, effort, name)?;
    file.rewind()?;
    io::copy(&mut file, out)?;
    out.flush()?;
    Ok(Report { fitted_percent: Some(percent(tolerance)), attempts: search.attempts, ..report })
}

/// To three digits, so that it can be given again as a `--tolerance`.
fn percent(tolerance: f64) -> f64 {
    format!("{:.2e}", 10f64.powf(tolerance)).parse().unwrap_or(0.0)
}

impl Attempt {
    fn point(&self) -> Point {
        Point { tolerance: self.tolerance, bytes: self.report.bytes as f64 }
    }
}

impl Search<'_, '_> {
    fn find(&mut self, size: u64, effort: Effort, name: &str) -> Result<Attempt> {
        let aim = AIM * size as f64;
        let mut quick = Vec::new();
        let mut attempt = self.attempt(USUAL, Effort::Fast)?;
        if effort != Effort::Fast && attempt.segments as f64 >= SEARCHED * attempt.report.bytes as f64 {
            let tolerance = self.find_quickly(attempt.point(), QUICK_EXCESS * aim, &mut quick)?;
            attempt = self.attempt(tolerance, effort)?;
        }

        let mut points = Vec::new();
        let mut best: Option<Attempt> = None;
        loop {
            let Point { tolerance, bytes } = attempt.point();
            points.push(attempt.point());
            if bytes <= size as f64 {
                if bytes >= NEAR * size as f64 {
                    return Ok(attempt);
                }
                best = best.filter(|best| best.tolerance < tolerance).or(Some(attempt));
            }
            let next = within_bracket(self.next(&points, &quick, aim), &points, aim);
            if self.attempts == MOST_ATTEMPTS || points.iter().any(|it| percent(it.tolerance) == percent(next)) {
                break;
            }
            attempt = self.attempt(next, effort)?;
        }

        let Some(best) = best else {
            let least = points.iter().min_by(|a, b| a.bytes.total_cmp(&b.bytes)).expect("there has been an attempt");
            bail!(
                BadArgument,
                "{name} does not fit {size} bytes: the least is {}, at a tolerance of {}%; `info` on such a file says what \
                 else takes its bytes",
                least.bytes,
                percent(least.tolerance)
            );
        };
        if best.tolerance > FINEST {
            return Ok(best);
        }
        let lossless = self.attempt(f64::NEG_INFINITY, effort)?;
        Ok(if lossless.report.bytes <= size { lossless } else { best })
    }

    /// Adds quick attempts to `points` until one comes near the `aim`, and gives the tolerance that should meet it.
    fn find_quickly(&mut self, mut latest: Point, aim: f64, points: &mut Vec<Point>) -> Result<f64> {
        loop {
            points.push(latest);
            let next = self.next(points, &[], aim);
            let is_near = (latest.bytes / aim).ln().abs() < QUICK_NEAR.ln();
            if is_near || points.len() == MOST_QUICK || next == latest.tolerance {
                return Ok(next);
            }
            latest = self.attempt(next, Effort::Fast)?.point();
        }
    }

    fn attempt(&mut self, tolerance: f64, effort: Effort) -> Result<Attempt> {
        let file = tempfile::tempfile()?;
        let portion = Portion { all: self.progress, attempt: self.attempts };
        self.attempts += 1;
        let mut out = BufWriter::new(&file);
        let report = (self.code)(percent(tolerance), effort, &mut out, &portion)?;
        out.flush()?;
        drop(out);
        let parts = Decoder::new(&file)?.summary()?.parts;
        let bytes_of = |names: &[&str]| parts.iter().filter(|part| names.contains(&part.0)).map(|part| part.1).sum();
        let attempt = Attempt { tolerance, report, faces: bytes_of(&["faces"]), segments: bytes_of(&SECTIONS), file };
        self.fixed_bytes = attempt.faces as f64;
        Ok(attempt)
    }

    /// What falls in a line.
    fn height(&self, bytes: f64) -> f64 {
        (bytes - self.fixed_bytes).max(1.0).sqrt()
    }

    /// The point that lies nearest to a size, and the line's slope there.
    fn line(&self, points: &[Point], aim: f64) -> (Point, f64) {
        let distance = |point: &Point| (self.height(point.bytes) - self.height(aim)).abs();
        let mut points = points.to_vec();
        points.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        let near = points[0];
        let slope = match points.get(1) {
            Some(far) => (self.height(far.bytes) - self.height(near.bytes)) / (far.tolerance - near.tolerance),
            None => -self.height(near.bytes) / (VANISHING - near.tolerance).max(LEAST_REACH),
        };
        (near, slope)
    }

    /// The tolerance that should give a size. With only one point, the `quick` ones lend their slope.
    fn next(&self, points: &[Point], quick: &[Point], aim: f64) -> f64 {
        let (near, mut slope) = self.line(points, aim);
        if points.len() == 1 && quick.len() > 1 {
            let (theirs, their_slope) = self.line(quick, QUICK_EXCESS * aim);
            let their_height = self.height(theirs.bytes) + their_slope * (near.tolerance - theirs.tolerance);
            slope = their_slope * self.height(near.bytes) / their_height.max(1.0);
        }
        let excess = self.height(near.bytes) - self.height(aim);
        let step = if slope < 0.0 { -excess / slope } else { LEAP.copysign(near.bytes - aim) };
        (near.tolerance + step).clamp(FINEST, COARSEST)
    }
}

/// Keeps a tolerance between the finest that is known to be under the aim and the coarsest below that which is over.
fn within_bracket(tolerance: f64, points: &[Point], aim: f64) -> f64 {
    let tolerances = |is_over: bool| points.iter().filter(move |it| (it.bytes > aim) == is_over).map(|it| it.tolerance);
    let Some(coarse) = tolerances(false).reduce(f64::min) else { return tolerance };
    let Some(fine) = tolerances(true).filter(|&it| it < coarse).reduce(f64::max) else { return tolerance };
    if fine < tolerance && tolerance < coarse { tolerance } else { fine.midpoint(coarse) }
}

/// One attempt's part of the progress.
struct Portion<'a> {
    all: &'a dyn Progress,
    attempt: usize,
}

impl Progress for Portion<'_> {
    fn advance(&self, done: usize, total: usize) -> Result<()> {
        let left = (1.0 - PACE).powf(self.attempt as f64 + done as f64 / total as f64);
        self.all.advance(((1.0 - left) * STEPS as f64) as usize, STEPS)
    }

    fn warn(&self, message: &str) {
        self.all.warn(message);
    }
}
