//! Runs of frames in which a vertex takes a given value. Holds and escapes both become these.

use super::holds::Hold;
use crate::scene::{MAX_CHANNELS, by_channels};

/// One vertex in one frame. Spare channels are 0.
pub type Sample = [f32; MAX_CHANNELS];

#[derive(Default)]
pub struct Patches {
    /// By vertex, then by frame. No two overlap.
    runs: Vec<Hold>,
    values: Vec<Sample>,
    /// Where each vertex's runs start, up to the last vertex that has any, and then their number.
    starts: Vec<u32>,
}

impl Patches {
    pub fn new(runs: Vec<Hold>, values: Vec<Sample>) -> Self {
        let mut starts = Vec::new();
        (0..).zip(&runs).for_each(|(place, run)| starts.resize(run.vertex as usize + 1, place));
        starts.push(runs.len() as u32);
        Self { runs, values, starts }
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// The memory that they hold.
    pub fn bytes(&self) -> usize {
        self.runs.capacity() * size_of::<Hold>()
            + self.values.capacity() * size_of::<Sample>()
            + self.starts.capacity() * size_of::<u32>()
    }

    /// The runs of one vertex, and their values.
    pub fn of(&self, vertex: usize) -> (&[Hold], &[Sample]) {
        let Some(&[start, end, ..]) = self.starts.get(vertex..) else { return (&[], &[]) };
        (&self.runs[start as usize..end as usize], &self.values[start as usize..end as usize])
    }

    /// Overwrites the values of some frames, which start at `[vertex, frame]`.
    pub fn apply(&self, [vertex, frame]: [usize; 2], channels: usize, frames: &mut [&mut [f32]]) {
        let count = (frames[0].len() / channels).min(self.starts.len().saturating_sub(vertex));
        by_channels!(channels, C => {
            for place in 0..count {
                let (runs, values) = self.of(vertex + place);
                let past = runs.partition_point(|run| usize::from(run.last) < frame);
                for (run, value) in runs[past..].iter().zip(&values[past..]) {
                    let end = frames.len().min(usize::from(run.last) + 1 - frame);
                    let Some(own) = frames.get_mut(usize::from(run.first).saturating_sub(frame)..end) else { break };
                    own.iter_mut().for_each(|values| values[place * C..][..C].copy_from_slice(&value[..C]));
                }
            }
        });
    }
}
