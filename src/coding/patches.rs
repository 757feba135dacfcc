//! Runs of frames in which a vertex takes a given value. Holds and escapes both become these.

use super::canvas::Canvas;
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

    /// Overwrites those of their samples that lie on a canvas.
    pub fn apply(&self, canvas: &mut Canvas) {
        let frames = canvas.frames();
        let mut next = self.starts.get(canvas.places.start).map_or(self.runs.len(), |&start| start as usize);
        by_channels!(canvas.channels, C => {
            while let Some(run) = self.runs.get(next).filter(|run| (run.vertex as usize) < canvas.places.end) {
                let (runs, values) = self.of(run.vertex as usize);
                let past = runs.partition_point(|run| usize::from(run.last) < frames.start);
                let later = runs[past..].iter().zip(&values[past..]);
                for (run, value) in later.take_while(|(run, _)| usize::from(run.first) < frames.end) {
                    canvas.hold::<C>(run.vertex as usize, run.first.into()..usize::from(run.last) + 1, value);
                }
                next += runs.len();
            }
        });
    }
}
