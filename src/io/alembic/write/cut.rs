//! Fits the time samplings to a part of the frames.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::io::alembic::sampling::Sampling;

/// When one property has its samples.
pub struct Schedule {
    pub sampling: usize,
    pub count: usize,
    /// The frames in which it was given a sample, unless it is constant.
    pub keys: Option<Keys>,
}

/// Frame numbers, which take no memory for as long as they are the first of their sampling.
#[derive(Default)]
pub struct Keys {
    matching: usize,
    others: Vec<f64>,
}

impl Keys {
    /// `frames` are those of the sampling.
    pub fn push(&mut self, time: f64, frames: &[f64]) {
        if self.others.is_empty() && frames.get(self.matching) == Some(&time) {
            self.matching += 1;
        } else {
            self.others.push(time);
        }
    }
}

/// Changes the samplings and schedules if some samples are missing, and says whether it did.
///
/// `frames` are each sampling's frame numbers, and `length` is the number of frames written.
pub fn fit(samplings: &mut Vec<Sampling>, frames: &[Vec<f64>], fps: f64, length: usize, all: &mut [Schedule]) -> bool {
    let is_whole =
        |it: &Schedule| it.keys.as_ref().is_none_or(|keys| keys.matching == it.count && keys.others.is_empty());
    if all.iter().all(is_whole) {
        return false;
    }
    let mut parts = Vec::new();
    for (index, schedule) in all.iter_mut().enumerate() {
        if let Some(keys) = &schedule.keys {
            let (sampling, frames) = (&samplings[schedule.sampling], &frames[schedule.sampling]);
            let keys = &[&frames[..keys.matching], &keys.others].concat();
            parts.extend((!keys.is_empty()).then(|| (index, sampling.part(frames, keys, fps))));
            schedule.count = keys.len();
        }
    }
    parts.sort_by_key(|&(index, _)| Reverse(all[index].count));

    // The longest part of a sampling takes its place. Sampling 0 is the same in every archive.
    let mut longest = vec![None; samplings.len()];
    for (index, part) in &parts {
        let sampling = all[*index].sampling;
        if *longest[sampling].get_or_insert(*index) == *index && sampling != 0 {
            samplings[sampling] = part.clone();
        }
    }
    let identities: Vec<Vec<u8>> = samplings.iter().map(Sampling::identity).collect();
    let mut known: HashMap<Vec<u8>, usize> = identities.iter().cloned().zip(0..identities.len()).rev().collect();
    for (index, part) in parts {
        let identity = part.identity();
        if identities[all[index].sampling] != identity {
            all[index].sampling = *known.entry(identity).or_insert_with(|| {
                samplings.push(part);
                samplings.len() - 1
            });
        }
    }
    // Constants go with that part, since a schema may take its times from one, as an Xform does from `.inherits`.
    for index in 0..all.len() {
        if let Schedule { sampling, count: count @ 2.., keys: None } = all[index] {
            let (sampling, room) = longest[sampling].map_or((sampling, length), |it| (all[it].sampling, all[it].count));
            all[index] = Schedule { sampling, count: count.min(room), keys: None };
        }
    }
    samplings.iter_mut().for_each(|sampling| sampling.longest = 0);
    true
}
