//! `--check sample`: the device has made the bound, and the CPU repeats its work for a share of the vertices.
//!
//! A row is predicted only from rows before it, so the first rows of each block decode alone. Being the coarsest, they
//! lie all over the mesh, and they go through every frame.

use std::sync::Arc;

use rayon::prelude::*;

use super::check::Checked;
use super::overwritten::Overwritten;
use super::scan::{self, Scan};
use super::{Encoded, Lossy};
use crate::backend::Corrected;
use crate::backend::cpu::Frames;
use crate::coding::corrections::{self, Correction};
use crate::coding::holds::Hold;
use crate::coding::patches::Sample;
use crate::coding::samples::Shape;
use crate::coding::segment::{self, section};
use crate::encode::clock::{Clock, Stage};
use crate::error::{Result, ensure};
use crate::math::lanes;
use crate::metrics::distance;
use crate::scene::by_channels;

/// The CPU checks one row in so many.
const ONE_IN: usize = 16;

/// What a device found, with the holds whose anchors it tapped.
pub struct DeviceCorrected {
    pub corrected: Corrected,
    pub overwritten: Overwritten,
}

impl Lossy<'_> {
    /// The segment's bytes.
    pub(super) fn check_sample(
        &self,
        encoded: &Encoded,
        DeviceCorrected { corrected: Corrected { mut corrections, taps }, overwritten }: DeviceCorrected,
        clock: &mut Clock,
    ) -> Result<(Vec<u8>, Checked)> {
        let frames = self.scope.frames;
        let place = |correction: &Correction| (correction.vertex as usize, correction.frame as usize);
        let is_sound = corrections.is_sorted_by(|a, b| place(a) < place(b))
            && corrections
                .iter()
                .map(place)
                .all(|(vertex, frame)| vertex < frames.shape.vertices && frame < frames.shape.frames);
        ensure!(is_sound, Device, "the corrections are out of order");

        let layout = &self.choice.partition.layout;
        let (coarsest, vertices) = layout.coarsest(ONE_IN);
        if vertices.is_empty() {
            return self.check_whole(encoded, clock);
        }
        let [basis, coefficients, bodies] = encoded.sections.each_ref().map(Vec::as_slice);
        let shape = Shape { vertices: vertices.len(), ..frames.shape };
        let inspect = |rows: &[i32]| self.spot_check(encoded, &coarsest, rows);
        let pose = &self.scope.reference.pose;
        let motion = segment::read_motion([basis, coefficients, bodies], shape, pose, layout, &coarsest, inspect)?;

        // The device corrects every sample, whatever overwrites it later, and so must the CPU to agree with it.
        let nothing = Overwritten::none(vertices.len());
        let source = gather(frames, &vertices);
        let scan = Scan {
            source: Frames::new(&source, shape),
            times: self.segment.times,
            bound: self.scope.precision.bound,
            corrects: true,
            overwritten: &nothing,
            copies: &scan::copies(&nothing.welds),
            measured: 0..shape.frames,
        };
        let (mut found, _) = scan.run(&motion, &coarsest, &[]);
        found.corrections.iter_mut().for_each(|correction| correction.vertex = vertices[correction.vertex as usize]);
        found.deviation.vertex = vertices[found.deviation.vertex] as usize;
        let theirs = vertices.iter().flat_map(|&vertex| of_vertex(&corrections, vertex));
        ensure!(theirs.eq(&found.corrections), Device, "the corrections are not the CPU's");
        self.cloth_check(encoded, &found.corrections, shape.vertices * shape.frames)?;
        let checked = Checked::sampled(&self.segment, found.deviation)?;
        clock.lap(Stage::Check);

        let firsts = self.anchored_firsts(&overwritten, &corrections, &taps)?;
        overwritten.drop_from(&mut corrections);
        let (corrections, overrides) = rayon::join(
            || section(|out| corrections::write(&corrections, frames.shape, out)),
            || self.overrides(&overwritten, &firsts),
        );
        let ([holds, welds, escapes], _) = overrides?;
        clock.lap(Stage::Correct);
        Ok((segment::join([basis, coefficients, bodies, &corrections, &[], &holds, &welds, &escapes]), checked))
    }

    /// For each hold, its first sample if it is anchored. No other hold's is written, so zeros stand for those.
    fn anchored_firsts(
        &self,
        overwritten: &Overwritten,
        corrections: &[Correction],
        taps: &[[i32; 4]],
    ) -> Result<Vec<Sample>> {
        let grid = self.scope.precision.bound.grid;
        let mut taps = taps.iter();
        let first = |hold: &Hold| {
            if !overwritten.is_anchored(hold) {
                return Ok(Sample::default());
            }
            // Every tap can be checked: with its correction, it must lie within the bound.
            let own = of_vertex(corrections, hold.vertex).iter().find(|it| it.frame == u32::from(hold.first));
            let offset = own.map_or([0; 4], |correction| correction.offset);
            let tap = taps.next().copied().unwrap_or([i32::MAX; 4]);
            let corrected: Sample =
                lanes(|c| tap[c].wrapping_add(offset[c].wrapping_mul(grid.quantum)) as f32 * grid.unit());
            let source = self.scope.frames.get(hold.vertex, hold.first.into());
            let is_near = distance(source, &corrected[..source.len()]) <= self.segment.tolerance;
            ensure!(is_near, Device, "vertex {} does not rest where its source does", hold.vertex);
            Ok(tap.map(|value| value as f32 * grid.unit()))
        };
        overwritten.holds.iter().map(first).collect()
    }
}

fn of_vertex(corrections: &[Correction], vertex: u32) -> &[Correction] {
    let later = &corrections[corrections.partition_point(|correction| correction.vertex < vertex)..];
    &later[..later.iter().take_while(|correction| correction.vertex == vertex).count()]
}

/// The frames of some vertices alone.
fn gather(frames: Frames, vertices: &[u32]) -> Vec<Arc<[f32]>> {
    let of_frame = |frame: &Arc<[f32]>| -> Arc<[f32]> {
        by_channels!(frames.shape.channels, C => {
            let samples = frame.as_chunks::<C>().0;
            Vec::from_iter(vertices.iter().map(|&vertex| samples[vertex as usize])).as_flattened().into()
        })
    };
    frames.values.par_iter().with_min_len(16).map(of_frame).collect()
}
