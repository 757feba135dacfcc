//! The samples that holds and welds overwrite, and which therefore need no correction.

use super::Lossy;
use crate::coding::corrections::Correction;
use crate::coding::holds::{self, Hold};
use crate::coding::patches::Sample;
use crate::coding::segment::{Overrides, section};
use crate::coding::welds;
use crate::encode::analyse;
use crate::error::{Result, ensure};
use crate::format::cuts::Cuts;

pub struct Overwritten {
    /// For each vertex, the first one with the same trajectory.
    pub welds: Vec<u32>,
    /// Those of the vertices that are welded to no other.
    pub holds: Vec<Hold>,
    /// The ends at which holds are anchored.
    ends: Cuts,
    frames: usize,
}

impl Overwritten {
    pub fn find(lossy: &Lossy) -> Self {
        let welds = analyse::welds::find(lossy.scope.frames);
        let mut holds = analyse::holds::find(lossy.stills);
        holds.retain(|hold| welds[hold.vertex as usize] == hold.vertex);
        Self { welds, holds, ends: lossy.segment.anchors.ends, frames: lossy.stills.len() }
    }

    /// Nothing, in a segment of so many vertices.
    pub fn none(vertices: usize) -> Self {
        Self { welds: (0..vertices as u32).collect(), holds: Vec::new(), ends: Cuts::default(), frames: 0 }
    }

    /// The holds of the vertices from one up to another.
    pub fn holds_of(&self, first: usize, end: usize) -> &[Hold] {
        let place = |vertex: usize| self.holds.partition_point(|hold| (hold.vertex as usize) < vertex);
        &self.holds[place(first)..place(end)]
    }

    pub fn is_anchored(&self, hold: &Hold) -> bool {
        hold.is_anchored(self.ends, self.frames)
    }

    /// The first frame of a hold that needs no correction. A hold takes its first frame's value unless it is anchored.
    pub fn first_overwritten(&self, hold: &Hold) -> usize {
        usize::from(hold.first) + usize::from(!self.is_anchored(hold))
    }

    /// The vertex and the first frame of each anchored hold.
    pub fn anchors(&self) -> Vec<[u32; 2]> {
        self.holds.iter().filter(|hold| self.is_anchored(hold)).map(|hold| [hold.vertex, hold.first.into()]).collect()
    }

    /// Drops the corrections of overwritten samples. They come by vertex, and then by frame.
    pub fn drop_from(&self, corrections: &mut Vec<Correction>) {
        let mut holds = self.holds.iter().peekable();
        corrections.retain(|&Correction { vertex, frame, .. }| {
            while holds.next_if(|hold| (hold.vertex, hold.last.into()) < (vertex, frame)).is_some() {}
            let is_held =
                holds.peek().is_some_and(|it| it.vertex == vertex && self.first_overwritten(it) <= frame as usize);
            self.welds[vertex as usize] == vertex && !is_held
        });
    }
}

impl Lossy<'_> {
    /// The last three sections, and what they decode to. `firsts` has each hold's first sample, as decoded so far.
    pub(super) fn overrides(&self, overwritten: &Overwritten, firsts: &[Sample]) -> Result<([Vec<u8>; 3], Overrides)> {
        let frames = self.scope.frames;
        let pose = &self.scope.reference.pose;
        let sections = [
            section(|out| {
                holds::write(&overwritten.holds, frames.shape, self.segment.anchors, frames.values, firsts, out)
            }),
            section(|out| welds::write(&overwritten.welds, |vertex| pose.welds[vertex], out)),
            section(|out| self.escapes.write(frames.shape.channels, out)),
        ];

        let (mut overrides, holds) = Overrides::read(sections.each_ref().map(Vec::as_slice), frames.shape, pose)?;
        let is_same = holds.all() == overwritten.holds && overrides.twins == welds::twins(&overwritten.welds);
        ensure!(is_same, Corrupt, "the holds and welds do not decode as they were written");
        overrides.holds = holds.settle_from(firsts.to_vec())?;
        Ok((sections, overrides))
    }
}
