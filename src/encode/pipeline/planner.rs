//! Cuts a window into segments, and starts its jobs.
//!
//! All submeshes share their cuts. So the one that moves the most *leads*: its job plans and searches first, and the
//! others *follow* with its cuts and start from its choices.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::job::{History, Job, Outcome, Search};
use super::promise::Fulfiller;
use super::window::{Extent, Plan, Remainder, Window};
use crate::encode::search::choice::Brief;
use crate::encode::search::plan;
use crate::encode::search::rigid::Rigid;
use crate::error::Result;
use crate::format::cuts::{Cuts, OVERLAP};
use crate::math::{cheapest, spread};

/// The vertices and the frames by which a submesh's motion is judged.
const JUDGED_VERTICES: usize = 128;
const JUDGED_FRAMES: usize = 8;
/// Fewer wild frames in a row than this are cheaper as escapes than between two cuts.
const FEWEST_WILD: usize = 4;

/// A job, with where its results go.
pub type Order = (Job, Fulfiller<History>, Fulfiller<Result<Outcome>>);

/// A segment as the lead has decided it, with what its followers are to try.
type Directive = (Extent, Brief);

/// The runs of frames in which a submesh has blown up, given for each which frames are wild.
///
/// Each gets a segment of its own, which is then lossless, so that the frames around it need not be.
pub fn wild_runs(submeshes: &[Vec<bool>]) -> Vec<Range<usize>> {
    // One that is wild throughout gains nothing by a cut, so the others decide, if there are any.
    let others: Vec<_> = submeshes.iter().filter(|is_wild| is_wild.contains(&false)).collect();
    let is_wild = |&frame: &usize| others.is_empty() || others.iter().any(|is_wild| is_wild[frame]);
    let wild: Vec<usize> = (0..submeshes[0].len()).filter(is_wild).collect();
    let runs = wild.chunk_by(|a, b| a + 1 == *b).filter(|run| run.len() >= FEWEST_WILD);
    runs.map(|run| run[0]..run[0] + run.len()).collect()
}

pub fn start(
    mut orders: Vec<Order>,
    wild: Vec<Range<usize>>,
    give_plan: Fulfiller<Result<Plan>>,
    give_remainder: Fulfiller<Result<Remainder>>,
) {
    let lead = if orders.len() > 1 { cheapest(orders.iter().map(|order| -unrest(&order.0))).unwrap_or(0) } else { 0 };
    let (job, give_history, give_outcome) = orders.remove(lead);
    job.schedule(move |job, share| {
        // The followers' references need nothing of the lead, so the other threads make them while it searches.
        let beside = job.fitting_on_host().saturating_sub(1).min(rayon::current_num_threads() as u64) as usize;
        let early = if job.window.is_inline { 0 } else { orders.len().min(beside) };
        let found = rayon::in_place_scope(|threads| {
            threads.spawn(|_| orders[..early].par_iter_mut().for_each(|(follower, ..)| follower.prepare()));
            job.search(share, |search| cut(search, &wild))
        });
        let (searched, directives) = match found {
            Ok(found) => found,
            Err(error) => {
                give_remainder.fulfil(Err(error.clone()));
                return give_plan.fulfil(Err(error));
            }
        };

        let segments: Vec<Extent> = directives.iter().map(|(extent, _)| extent.clone()).collect();
        let (next_start, has_margin) = segments.last().map_or((0, job.window.ends.before), after);
        let kept_from = if job.window.is_last { job.window.times.len() } else { next_start };
        let mut runs: Vec<_> = orders.iter().map(|order| order.0.source.from(kept_from)).collect();
        runs.insert(lead, job.source.from(kept_from));
        give_remainder.fulfil(Ok(Remainder { times: job.window.times[kept_from..].into(), has_margin, runs }));
        give_plan.fulfil(Ok(Plan { segments, kept_from }));
        give_history.fulfil(searched.history());

        // On one thread the lead goes first, so that only one job holds memory at a time.
        let directives: Arc<[Directive]> = directives.into();
        let start_followers = |orders: Vec<Order>| orders.into_iter().for_each(|order| follow(order, &directives));
        if !job.window.is_inline {
            start_followers(std::mem::take(&mut orders));
        }
        give_outcome.fulfil(job.code(searched));
        start_followers(orders);
    });
}

fn follow((job, give_history, give_outcome): Order, directives: &Arc<[Directive]>) {
    let directives = Arc::clone(directives);
    job.schedule(move |job, share| {
        let obey = |search: &mut Search| {
            directives.iter().try_for_each(|(extent, brief)| search.segment(extent, brief, None).map(drop))
        };
        let searched = job.search(share, obey).map(|(searched, ())| searched);
        give_history.fulfil(searched.as_ref().map(|searched| searched.history()).unwrap_or_default());
        give_outcome.fulfil(searched.and_then(|searched| job.code(searched)));
    });
}

/// About the bits that a submesh's accelerations take.
fn unrest(job: &Job) -> f64 {
    let Window { channels, tolerance, .. } = *job.window;
    let triples = Vec::from_iter(job.tamed.frames.windows(3));
    let places =
        (0..job.tamed.frames[0].len()).step_by(job.topology.vertices().div_ceil(JUDGED_VERTICES).max(1) * channels);
    let mut bits = 0.0;
    for triple in spread(&triples, JUDGED_FRAMES) {
        for place in places.clone() {
            let acceleration = |at: usize| f64::from(triple[0][at] - 2.0 * triple[1][at] + triple[2][at]).abs();
            bits +=
                ((place..place + channels).map(acceleration).sum::<f64>() / tolerance.max(f64::MIN_POSITIVE)).ln_1p();
        }
    }
    bits / places.len().max(1) as f64 * job.topology.vertices() as f64
}

/// Where the segment after this one starts, and whether with a margin.
fn after(extent: &Extent) -> (usize, bool) {
    (extent.frames.end - if extent.cuts.after { OVERLAP } else { 0 }, extent.cuts.after)
}

/// Plans and searches the lead's segments. A short run at the end of a window is left to the next, where it may grow.
fn cut(search: &mut Search, wild: &[Range<usize>]) -> Result<Vec<Directive>> {
    let window = &*search.job.window;
    let settings = &window.engine.settings;
    let end = window.times.len();
    let is_left_over =
        |start: usize| !window.is_last && start > 0 && end - start <= Window::most_left_over(window.longest);
    let plain_brief = Brief::lead(settings, true, true, false);

    let mut directives: Vec<Directive> = Vec::new();
    let next = |directives: &[Directive]| directives.last().map_or((0, window.ends.before), |last| after(&last.0));
    loop {
        let (start, before) = next(&directives);
        if end - start == (Cuts { before, after: window.ends.after }).margins() || is_left_over(start) {
            return Ok(directives);
        }

        let mut pieces: Vec<(usize, Brief, Option<Arc<Rigid>>)> = Vec::new();
        // The frames that two segments share are one ordinary and one wild.
        let next_wild = wild.iter().find(|run| run.end > start + OVERLAP);
        let stop = next_wild.map_or(end, |run| run.start + 1);
        let may_wait = |frames_left: usize| stop == end && is_left_over(end - frames_left);
        if !search.job.is_lossy() {
            let frames = (end - start).min(window.longest).min(window.allowance.lossless_frames());
            pieces.push((frames, plain_brief.clone(), None));
        } else if let Some(run) = next_wild.filter(|_| stop <= start + OVERLAP) {
            let frames = (end.min(run.end + 1) - start).min(window.allowance.lossless_frames());
            pieces.push((frames, plain_brief.clone(), None));
        } else if let Some(planned) = search.plan(start..stop, may_wait)? {
            pieces
                .extend(planned.into_iter().map(|plan::Planned { frames, brief, rigid }| (frames, brief, Some(rigid))));
        } else {
            pieces.push((stop - start, plain_brief.clone(), None));
        }

        for (frames, brief, rigid) in pieces {
            let (start, before) = next(&directives);
            let goes_on = start + frames < end || !window.is_last || window.ends.after;
            let cuts = Cuts { before, after: goes_on && settings.overlaps && search.job.is_lossy() };
            let extent = Extent { frames: start..start + frames, cuts };
            let followers = search.segment(&extent, &brief, rigid)?;
            directives.push((extent, followers));
        }
    }
}
