//! Coding a block in the cloth form, or its probe.

use super::knobs::{Knob, Knobs};
use super::probe::Probe;
use super::scope::Scope;
use crate::coding::cloth::{Cloth, Target};
use crate::coding::layout::Layout;

/// Whether the form applies at all: it needs positions on a surface.
pub fn is_possible(scope: Scope) -> bool {
    scope.settings.cloth && scope.frames.shape.channels == 3 && scope.reference.graph.edges().next().is_some()
}

/// The form's settings, and each row's symbols and trajectory.
pub fn code(scope: Scope, layout: &Layout, knobs: Knobs) -> (Cloth, Vec<i32>, Vec<i32>) {
    let Scope { frames, precision, reference, .. } = scope;
    let cloth = Cloth { lattice: scope.lattice(), step: precision.step(knobs) as f32, boost: knobs.boost() as i32 };
    let mut symbols = vec![0; layout.rows.len() * frames.shape.pitch()];
    let target = Target { frames: frames.values, scale: precision.scale(), rounding: knobs.rounding() };
    let trajectories = cloth.run(layout, &reference.pose.points, frames.shape, &mut symbols, Some(target));
    (cloth, symbols, trajectories)
}

/// The best knobs that so many sweeps find, and the block's bits with them.
pub fn tune(scope: Scope, probe: &Probe, sweeps: usize) -> (Knobs, f64) {
    let top = scope.settings.top.with(Knob::Lessons, 0).with(Knob::Keep, 0);
    Knobs::CLOTH.descend(top, sweeps, |knobs| bits(scope, probe, knobs))
}

fn bits(scope: Scope, probe: &Probe, knobs: Knobs) -> f64 {
    let Scope { frames, precision, .. } = scope;
    let (_, symbols, trajectories) = code(scope, &probe.layout, knobs);
    let (scale, radius) = (precision.scale(), precision.bound.radius as f32);
    let errors = probe.measured.iter().flat_map(|&row| {
        let decoded = trajectories[row * frames.shape.pitch()..].chunks(3).take(frames.shape.frames);
        decoded.enumerate().map(move |(frame, decoded)| {
            let pairs = frames.get(probe.layout.vertices[row], frame).iter().zip(decoded);
            pairs.map(|(source, &decoded)| ((source * scale - decoded as f32) / radius).powi(2)).sum::<f32>()
        })
    });
    let corrections = probe.correction_bits(errors.collect::<Vec<_>>().chunks(frames.shape.frames));
    probe.symbol_bits(symbols, frames.shape.dimensions()) + corrections
}
