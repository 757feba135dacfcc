use std::collections::BTreeMap;

use super::entropy::series;
use super::fields::Fields;
use super::index;
use super::pose::Pose;
use super::regn::Regions;
use super::segm::{Size, Trajectory, add_offsets};

pub fn apply(
    fields: &mut Fields,
    pose: &Pose,
    regions: &Regions,
    size: Size,
    quantum: i32,
    trajectories: &mut [Trajectory],
) {
    if pose.clusters.is_empty() {
        return;
    }
    let margins = index::cuts(fields);
    let mut overlapping: BTreeMap<(usize, usize), Vec<usize>> = BTreeMap::new();
    for frame in 0..size.frames {
        let is_shared = (margins.before && frame < 2) || (margins.after && frame + 2 >= size.frames);
        for vertex in (0..trajectories.len()).filter(|&vertex| is_shared || regions.guests[vertex].is_some()) {
            overlapping.entry((frame, pose.clusters[vertex])).or_default().push(vertex);
        }
    }
    let offsets = series(fields, overlapping.len() * size.channels);
    for (((frame, _), vertices), offsets) in overlapping.into_iter().zip(offsets.chunks(size.channels)) {
        for vertex in vertices {
            add_offsets(&mut trajectories[vertex], frame, offsets, quantum);
        }
    }
}
