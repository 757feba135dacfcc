//! Coding a block in the cloth form, or its probe.

use super::knobs::{Knob, Knobs};
use super::probe::Probe;
use super::scope::Scope;
use crate::backend::cpu::cloth_runs::{self, ProbeSource};
use crate::coding::cloth::Cloth;
use crate::coding::layout::Layout;

/// Whether the form applies at all: it needs positions on a surface.
pub fn is_possible(scope: Scope) -> bool {
    scope.settings.cloth && scope.frames.shape.channels == 3 && scope.reference.graph.items() > 0
}

fn settings(scope: Scope, knobs: Knobs) -> Cloth {
    Cloth { lattice: scope.lattice(), step: scope.precision.step(knobs) as f32, boost: knobs.boost() as i32 }
}

/// The form's settings, and its symbols.
pub fn code(scope: Scope, layout: &Layout, knobs: Knobs) -> (Cloth, Vec<i32>) {
    let cloth = settings(scope, knobs);
    let points = &scope.reference.pose.points;
    (cloth, cloth_runs::quantise(scope.frames, scope.precision.scale(), layout, cloth, knobs.rounding(), points))
}

/// The best knobs that so many sweeps find, and the block's bits with them.
pub fn tune(scope: Scope, probe: &Probe, sweeps: usize) -> (Knobs, f64) {
    let source = ProbeSource::new(scope.frames, scope.precision.scale(), &probe.layout);
    let points = &scope.reference.pose.points;
    let bits = |knobs: Knobs| {
        let outcome = source.code(settings(scope, knobs), knobs.rounding(), points, probe.rim, &probe.measured);
        probe.symbol_bits(outcome.symbols, scope.frames.shape.dimensions())
            + probe.correction_bits(&outcome.squares, scope.precision.bound.radius)
    };
    Knobs::CLOTH.descend(scope.settings.top.with(Knob::Lessons, 0).with(Knob::Keep, 0), sweeps, bits)
}
