//! Which of a property's samples are the same as the one before. The index says that without a chunk being read.

use crate::error::Result;
use crate::format::address::{Address, sample_in, seam_samples};
use crate::format::container::ChunkId;
use crate::format::index::Index;
use crate::format::track::Slice;
use crate::scene::{Kind, Repeats, Timing};

const ALWAYS: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

pub fn of(index: &Index, property: usize) -> Repeats {
    let declared = &index.scene.properties[property];
    if declared.alias.is_some() || !declared.gaps.is_empty() {
        return Repeats::default();
    }
    if declared.kind != Kind::Vertex {
        let glides = matches!(declared.kind, Kind::Normal | Kind::Float | Kind::Double);
        let values = stretches(index, property, glides, |sample| index.tracks[property].stored_of(sample));
        return Repeats { values, topologies: Vec::new() };
    }
    // An address that leads nowhere is reported when its sample is read.
    let faces = |sample| Address::of(index, property, sample).ok().map(|address| address.faces());
    Repeats {
        values: stretches(index, property, true, |sample| Ingredients::of(index, property, sample).ok()),
        topologies: stretches(index, property, false, faces),
    }
}

/// All that a sample of a vertex property is made from.
#[derive(PartialEq)]
struct Ingredients {
    take: Take,
    derivation: Option<ChunkId>,
    /// For each seam, the other side and the sample whose pairs apply.
    seams: Vec<(Take, usize)>,
}

#[derive(PartialEq)]
struct Take {
    property: usize,
    number: usize,
    slice: Option<Slice>,
}

impl Take {
    fn of(index: &Index, property: usize, sample: usize) -> Result<Self> {
        let Address { property, take, slice, .. } = Address::of(index, property, sample)?;
        Ok(Self { property, number: take, slice })
    }
}

impl Ingredients {
    fn of(index: &Index, property: usize, sample: usize) -> Result<Self> {
        let track = &index.tracks[property];
        let seam = |&(leader, _): &(usize, ChunkId)| {
            let [theirs, paired] = seam_samples(index, property, leader, sample)?;
            Ok((Take::of(index, leader, theirs)?, paired))
        };
        Ok(Self {
            take: Take::of(index, property, sample)?,
            derivation: track.derivation(sample),
            seams: track.seams.iter().map(seam).collect::<Result<_>>()?,
        })
    }
}

/// The stretches of samples with one `identity`. What `glides` is interpolated between its keys, and all else holds.
fn stretches<T: PartialEq>(
    index: &Index,
    property: usize,
    glides: bool,
    identity: impl Fn(usize) -> T,
) -> Vec<[f64; 2]> {
    let times = &index.times;
    let keys = &index.tracks[property].frames;
    let mut found = match index.scene.properties[property].timing {
        Timing::Constant => vec![ALWAYS],
        Timing::Frames => {
            let in_frame = |frame: usize| (times[frame], sample_in(index, property, frame).map(&identity));
            ends_of_runs((0..times.len()).map(in_frame))
        }
        Timing::Keys => {
            let mut runs = ends_of_runs(keys.iter().enumerate().map(|(sample, &key)| (times[key], identity(sample))));
            for next in (1..runs.len()).filter(|_| !glides) {
                runs[next - 1][1] = runs[next][0].next_down();
            }
            runs.first_mut().into_iter().for_each(|first| first[0] = f64::NEG_INFINITY);
            runs.last_mut().into_iter().for_each(|last| last[1] = f64::INFINITY);
            runs
        }
    };
    found.retain(|[first, last]| first < last);
    found
}

/// The first and the last time of each run of equal items.
fn ends_of_runs<T: PartialEq>(items: impl Iterator<Item = (f64, T)>) -> Vec<[f64; 2]> {
    let mut runs: Vec<[f64; 2]> = Vec::new();
    let mut latest = None;
    for (time, item) in items {
        match runs.last_mut() {
            Some([_, last]) if latest.as_ref() == Some(&item) => *last = time,
            _ => runs.push([time; 2]),
        }
        latest = Some(item);
    }
    runs
}
