//! The default check: the CPU decodes all of a segment's motion, finds its corrections, and measures every sample.

use std::ops::Range;

use super::check::Checked;
use super::overwritten::Overwritten;
use super::scan::{self, Scan};
use super::{Encoded, Lossy};
use crate::coding::corrections::{self, Correction, Corrections};
use crate::coding::patches::{Patches, Sample};
use crate::coding::pulls;
use crate::coding::reconstruct::Motion;
use crate::coding::samples::{Samples, Shape};
use crate::coding::segment::{self, read_section, section};
use crate::encode::clock::{Clock, Stage};
use crate::error::Result;
use crate::format::cuts::OVERLAP;
use crate::math::lanes;
use crate::metrics::{Deviation, distance};

/// The frames at a cut that its cross-fade needs.
const EDGE: usize = OVERLAP + 1;

impl Lossy<'_> {
    /// The segment's bytes. Each section is made from what those before it decode to.
    pub(super) fn check_whole(&self, encoded: &Encoded, clock: &mut Clock) -> Result<(Vec<u8>, Checked)> {
        let frames = self.scope.frames;
        let layout = &self.choice.partition.layout;
        let [basis, coefficients, bodies] = encoded.sections.each_ref().map(Vec::as_slice);
        let inspect = |rows: &[i32]| self.spot_check(encoded, layout, rows);
        let pose = &self.scope.reference.pose;
        let (motion, overwritten) = rayon::join(
            || segment::read_motion([basis, coefficients, bodies], frames.shape, pose, layout, layout, inspect),
            || Overwritten::find(self),
        );
        let motion = motion?;
        clock.lap(Stage::Check);

        let (kept, measured) = self.kept_and_measured();
        let scan = Scan {
            source: frames,
            times: self.segment.times,
            bound: self.scope.precision.bound,
            corrects: self.segment.is_bounded,
            overwritten: &overwritten,
            copies: &scan::copies(&overwritten.welds),
            measured,
        };
        let (mut found, mut decoded) = scan.run(&motion, layout, &kept);
        self.cloth_check(encoded, &found.corrections, frames.shape.vertices * frames.shape.frames)?;
        let mut pulls = Vec::new();
        if !self.segment.is_bounded {
            (pulls, found.firsts) = self.pull(&motion, &overwritten, &mut decoded[0])?;
        }
        drop(motion);

        let (corrections, overrides) = rayon::join(
            || write_corrections(&found.corrections, frames.shape),
            || self.overrides(&overwritten, &found.firsts),
        );
        let ([holds, welds, escapes], overrides) = overrides?;
        decoded.iter_mut().for_each(|samples| overrides.apply(samples));
        let deviation = found.deviation.merge(held_deviation(&scan, &overrides.holds));
        let checked = Checked::new(&self.segment, decoded, Some((scan.measured.start, deviation)))?;
        clock.lap(Stage::Correct);
        Ok((segment::join([basis, coefficients, bodies, &corrections?, &pulls, &holds, &welds, &escapes]), checked))
    }

    /// The runs of frames that are needed as samples, and the frames between them, which the scan measures in passing.
    fn kept_and_measured(&self) -> (Vec<Range<usize>>, Range<usize>) {
        let frames = self.scope.frames.shape.frames;
        let cuts = self.segment.cuts;
        let keeps_all = self.segment.keeps_decoded || !self.segment.is_bounded || !self.escapes.0.is_empty();
        if keeps_all || frames <= 2 * EDGE {
            return (Vec::from_iter(Some(0..frames)), 0..0);
        }
        let measured = if cuts.before { EDGE } else { 0 }..frames - if cuts.after { EDGE } else { 0 };
        let edges = [0..measured.start, measured.end..frames];
        (edges.into_iter().filter(|edge| !edge.is_empty()).collect(), measured)
    }

    /// Applies the pulls of a file without a bound to all of its samples. Gives their section, and each hold's first.
    fn pull(
        &self,
        motion: &Motion,
        overwritten: &Overwritten,
        samples: &mut Samples,
    ) -> Result<(Vec<u8>, Vec<Sample>)> {
        let Motion { shape, grid, .. } = *motion;
        let clusters = &self.scope.reference.pose.clusters;
        let layout = &self.choice.partition.layout;
        let source = self.scope.frames.values;
        let bytes = section(|out| pulls::write(clusters, &layout.mixes, self.segment.cuts, grid, source, samples, out));

        let pulls = read_section(&bytes, "pulls", |section| pulls::read(section, clusters, &layout.mixes, shape))?;
        let pulls = Corrections::new(pulls, shape);
        let (mut pulled, _) = motion.scan(layout, std::slice::from_ref(&samples.range), |first, planes| {
            corrections::apply(pulls.of(first, 0..shape.frames), 0, shape.channels, grid.quantum, planes);
        });
        *samples = pulled.remove(0);
        let firsts = overwritten.holds.iter().map(|hold| {
            let sample = samples.get(hold.vertex as usize, hold.first.into());
            lanes(|channel| sample.get(channel).copied().unwrap_or(0.0))
        });
        Ok((bytes, firsts.collect()))
    }
}

/// Their section, once it has decoded to them again.
fn write_corrections(corrections: &[Correction], shape: Shape) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    corrections::write_checked(corrections, shape, &mut bytes).map(|()| bytes)
}

/// The error of the held samples in the frames that a scan measures. Source and result are both constant in a hold.
fn held_deviation(scan: &Scan, holds: &Patches) -> Deviation {
    let channels = scan.source.shape.channels;
    let mut total = Deviation::default();
    for own in scan.overwritten.holds.chunk_by(|a, b| a.vertex == b.vertex) {
        let vertex = own[0].vertex as usize;
        for (hold, value) in own.iter().zip(holds.of(vertex).1) {
            let frames = scan.measured.start.max(hold.first.into())..scan.measured.end.min(usize::from(hold.last) + 1);
            if !frames.is_empty() {
                let error = distance(scan.source.get(hold.vertex, frames.start), &value[..channels]);
                let samples = frames.len() as u64 * scan.copies[vertex] as u64;
                let worst = Deviation::default().worse(error, scan.times[frames.start], vertex);
                total = total.merge(worst.with_total(samples, samples as f64 * error * error));
            }
        }
    }
    total
}
