//! Coding one segment of one submesh, once its choices are made. The back end `encode`s it, and the CPU then decodes
//! those bytes: all of them, to correct and check every sample in one `scan`, or a `sampled` share.

pub mod check;
mod encode;
pub mod lossless;
mod overwritten;
mod recombine;
mod sampled;
mod scan;
mod whole;

use std::sync::Arc;

use check::Checked;
pub use encode::Encoded;

use super::analyse::holds::Still;
use super::analyse::scope::Scope;
use super::clock::{Clock, Stage};
use super::search::choice::Choice;
use crate::backend::cpu::Frames;
use crate::coding;
use crate::coding::escapes::Escapes;
use crate::coding::holds::Anchors;
use crate::error::Result;
use crate::format::cuts::Cuts;

/// Lossless coding is tried in full if its estimate is within this many times the lossy bytes.
const LOSSLESS_RIVALS_AT: f64 = 1.5;
/// It is not even estimated for more values than this, if they take under this many bits each.
const FEW_VALUES: usize = 1 << 16;
const FEW_BITS: usize = 4;

/// What a segment must give back.
#[derive(Clone, Copy)]
pub struct Segment<'a> {
    pub source: Frames<'a>,
    pub times: &'a [f64],
    pub cuts: Cuts,
    pub anchors: Anchors,
    pub tolerance: f64,
    pub is_bounded: bool,
    /// Whether normals wait for its decoded frames.
    pub keeps_decoded: bool,
}

/// A segment with its choices.
pub struct Lossy<'a> {
    pub segment: Segment<'a>,
    /// Its frames have stand-ins for the escapes.
    pub scope: Scope<'a>,
    /// One for each of those frames.
    pub stills: &'a [Still],
    pub choice: &'a Choice,
    pub escapes: &'a Escapes,
    /// Whether an earlier segment has paid for the pose.
    pub is_pose_used: bool,
}

/// A segment that has passed its check.
pub struct Coded {
    pub bytes: Vec<u8>,
    /// The payloads of its pose and its regions, unless it is lossless.
    pub layout: Option<[Arc<[u8]>; 2]>,
    pub checked: Checked,
}

impl Segment<'_> {
    pub fn lossless(&self, clock: &mut Clock) -> Result<Coded> {
        let bytes = lossless::write(self.source, self.anchors);
        clock.lap(Stage::Recombine);
        let decoded = coding::lossless::read(&bytes, self.source.shape)?;
        let checked = Checked::new(self, vec![decoded], None)?;
        clock.lap(Stage::Check);
        Ok(Coded { bytes, layout: None, checked })
    }
}

impl Lossy<'_> {
    /// Adds the sections that depend on the decoded samples, and checks the result. It is lossless if that is smaller.
    pub fn finish(&self, mut encoded: Encoded, clock: &mut Clock) -> Result<Coded> {
        let (bytes, checked) = match encoded.corrected.take() {
            Some(corrected) => self.check_sample(&encoded, corrected, clock)?,
            None => self.check_whole(&encoded, clock)?,
        };

        let pose = self.scope.reference.pose_bytes();
        let cost = bytes.len() + if self.is_pose_used { 0 } else { pose.len() };
        let values = self.segment.source.shape.values();
        let is_dear = self.segment.is_bounded && (values <= FEW_VALUES || 8 * cost > FEW_BITS * values);
        if is_dear && lossless::estimated_bytes(self.segment.source) < LOSSLESS_RIVALS_AT * cost as f64 {
            let rival = self.segment.lossless(clock)?;
            if rival.bytes.len() < cost {
                return Ok(rival);
            }
        }
        Ok(Coded { bytes, layout: Some([Arc::clone(pose), Arc::clone(&self.choice.partition.bytes)]), checked })
    }
}
