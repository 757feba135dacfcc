//! Which samples of a window are outliers.
//!
//! The verdict on a vertex follows from its own trajectory, so twins get the same, and so do all frames of a hold.

use rayon::prelude::*;

use super::vicinity::Vicinity;
use super::{RARE, is_far, may_have_far};
use crate::backend::cpu::Frames;
use crate::coding::patches::Sample;
use crate::math::lanes;
use crate::metrics::Bounds;

/// A vertex jumps where its acceleration passes this share of the vicinity's radius.
const JUMP: f32 = 0.25;
/// A vertex that leaves the vicinity may take this many escapes for each jump. Smooth flight is cheaper to predict.
const ESCAPES_A_JUMP: u32 = 2;
/// Whole numbers this many radii away were typed in, to mean "no value" or "not in use".
const REMOTE: f32 = 4.0;
/// The vertices whose median acceleration stands for that of the whole mesh.
const WITNESSES: usize = 15;

pub struct Marks {
    /// For each frame, whether each vertex is an outlier. It is empty if none is.
    frames: Vec<Vec<bool>>,
    /// As in [`Tamed`](super::Tamed).
    pub is_wild: Vec<bool>,
}

impl Marks {
    /// `None` if there are no outliers.
    pub fn find(source: Frames, bounds: &[Bounds], tolerance: f64) -> Option<Self> {
        if tolerance == 0.0 || source.shape.values() == 0 {
            return None;
        }
        let vicinity = Vicinity::of(source, tolerance);
        let straying: Vec<usize> = (0..bounds.len()).filter(|&frame| !vicinity.holds(&bounds[frame])).collect();
        let is_erratic = erratic_vertices(source, &vicinity, &straying);
        let has_erratic = is_erratic.contains(&true);
        if !has_erratic && !may_have_far(&Bounds::around(bounds), tolerance) {
            return None;
        }

        let mark_frame = |(frame, bounds): (usize, &Bounds)| {
            let has_far = may_have_far(bounds, tolerance);
            let has_strays = has_erratic && !vicinity.holds(bounds);
            if !has_far && !has_strays {
                return (Vec::new(), 0);
            }
            let is_outlier = |(sample, &is_erratic): (&[f32], &bool)| {
                (is_erratic && vicinity.distance(sample) > vicinity.radius) || (has_far && is_far(sample, tolerance))
            };
            let samples = source.values[frame].chunks(source.shape.channels);
            complete(source, frame, samples.zip(&is_erratic).map(is_outlier).collect())
        };
        let (frames, moving): (Vec<_>, Vec<_>) = bounds.par_iter().enumerate().map(mark_frame).unzip();
        let is_wild = wild_frames(&moving, source.shape.vertices);
        frames.iter().any(|marks| !marks.is_empty()).then_some(Self { frames, is_wild })
    }

    pub fn has_any(&self, frame: usize) -> bool {
        !self.frames[frame].is_empty()
    }

    pub fn has(&self, vertex: usize, frame: usize) -> bool {
        self.frames[frame].get(vertex) == Some(&true)
    }
}

/// A frame's marks as they are kept, and how many of its outliers move.
fn complete(source: Frames, frame: usize, mut marks: Vec<bool>) -> (Vec<bool>, usize) {
    if !marks.contains(&true) {
        return (Vec::new(), 0);
    }
    let beside = [frame.checked_sub(1), Some(frame + 1).filter(|&next| next < source.shape.frames)];
    let moves = |vertex: usize| {
        let sample = source.get(vertex as u32, frame);
        beside.iter().flatten().all(|&other| sample != source.get(vertex as u32, other))
    };
    let moving_outliers = (0..marks.len()).filter(|&vertex| marks[vertex] && moves(vertex)).count();
    if is_wild(moving_outliers, marks.len()) {
        // The few that a blow-up has left within the vicinity are as unpredictable as the rest.
        marks.iter_mut().enumerate().for_each(|(vertex, mark)| *mark = *mark || moves(vertex));
    }
    (marks, moving_outliers)
}

fn is_wild(moving_outliers: usize, vertices: usize) -> bool {
    2 * moving_outliers > vertices
}

/// Given each frame's moving outliers. If even the calmer frames have too many for escapes, all are wild.
fn wild_frames(moving: &[usize], vertices: usize) -> Vec<bool> {
    let calm: Vec<usize> = moving.iter().copied().filter(|&count| !is_wild(count, vertices)).collect();
    let is_noise = RARE * calm.iter().sum::<usize>() > calm.len() * vertices;
    moving.iter().map(|&count| is_noise || is_wild(count, vertices)).collect()
}

/// For each vertex, whether its samples outside the vicinity are better stored than predicted.
fn erratic_vertices(source: Frames, vicinity: &Vicinity, straying_frames: &[usize]) -> Vec<bool> {
    let mut escapes = vec![0u32; source.shape.vertices];
    let mut jumps = vec![0u32; source.shape.vertices];
    for &frame in straying_frames {
        // A cut of the camera moves all vertices alike, and that is cheap.
        let common = common_acceleration(source, frame);
        for (vertex, sample) in (0..).zip(source.values[frame].chunks(source.shape.channels)) {
            let distance = vicinity.distance(sample);
            if distance <= vicinity.radius {
                continue;
            }
            let is_held = frame > 0 && sample == source.get(vertex, frame - 1);
            let is_remote = distance > REMOTE * vicinity.radius;
            let is_marker = (is_held || frame == 0) && is_remote && sample.iter().all(|part| part.fract() == 0.0);
            let own = acceleration(source, vertex, frame);
            let is_jump = own.iter().zip(common).any(|(own, common)| (own - common).abs() > JUMP * vicinity.radius);
            escapes[vertex as usize] += u32::from(!is_held);
            jumps[vertex as usize] += u32::from(is_jump || is_marker);
        }
    }
    escapes.into_iter().zip(jumps).map(|(escapes, jumps)| jumps > 0 && escapes <= ESCAPES_A_JUMP * jumps).collect()
}

/// The second difference at a frame, or at the nearest that has one.
fn acceleration(source: Frames, vertex: u32, frame: usize) -> Sample {
    if source.shape.frames < 3 {
        return Sample::default();
    }
    let middle = frame.clamp(1, source.shape.frames - 2);
    let [before, now, after] = [middle - 1, middle, middle + 1].map(|frame| source.get(vertex, frame));
    let second_difference = |at: usize| (after[at] - now[at]) - (now[at] - before[at]);
    lanes(|channel| if channel < now.len() { second_difference(channel) } else { 0.0 })
}

fn common_acceleration(source: Frames, frame: usize) -> Sample {
    let witnesses = (0..source.shape.vertices as u32).step_by(source.shape.vertices.div_ceil(WITNESSES));
    let mut all: Vec<Sample> = witnesses.map(|vertex| acceleration(source, vertex, frame)).collect();
    let middle = all.len() / 2;
    std::array::from_fn(|channel| {
        all.select_nth_unstable_by(middle, |a, b| a[channel].total_cmp(&b[channel])).1[channel]
    })
}
