//! Coding a block in the cloth form, or its probe.

use super::knobs::{Knob, Knobs};
use super::probe::Probe;
use super::scope::Scope;
use crate::backend::cpu::gather;
use crate::coding::cloth::{self, Cloth, Strip};
use crate::coding::layout::Layout;
use crate::math::lanes::{HALF, LANES, Lanes};

/// Whether the form applies at all: it needs positions on a surface.
pub fn is_possible(scope: Scope) -> bool {
    scope.settings.cloth && scope.frames.shape.channels == 3 && scope.reference.graph.items() > 0
}

fn settings(scope: Scope, knobs: Knobs) -> Cloth {
    Cloth { lattice: scope.lattice(), step: scope.precision.step(knobs) as f32, boost: knobs.boost() as i32 }
}

/// The bits of each row's trajectory in grid units, in the form's order.
fn trajectories(scope: Scope, layout: &Layout) -> Vec<i32> {
    let (shape, places) = (scope.frames.shape, cloth::places(scope.frames.shape.frames));
    let (mut rows, origin) = (vec![0.0; layout.rows.len() * shape.pitch()], vec![0.0; shape.dimensions()]);
    gather::rows(
        scope.frames,
        scope.precision.scale(),
        (&layout.vertices, &origin),
        &mut rows,
        |values, _, columns| {
            places.iter().zip(values).for_each(|(&place, values)| columns[place] = *values);
        },
    );
    bytemuck::cast_vec(rows)
}

/// The form's settings, and each row's symbols.
pub fn code(scope: Scope, layout: &Layout, knobs: Knobs) -> (Cloth, Vec<i32>) {
    let (cloth, mut rows) = (settings(scope, knobs), trajectories(scope, layout));
    let stencils = cloth.stencils(layout, &scope.reference.pose.points);
    cloth.run(layout, &stencils, scope.frames.shape, &mut rows, Some(knobs.rounding()), |_, _| ());
    (cloth, rows)
}

/// The best knobs that so many sweeps find, and the block's bits with them.
pub fn tune(scope: Scope, probe: &Probe, sweeps: usize) -> (Knobs, f64) {
    let (layout, shape) = (&probe.layout, scope.frames.shape);
    let stencils = || settings(scope, Knobs::CLOTH).stencils(layout, &scope.reference.pose.points);
    let (source, stencils) = rayon::join(|| trajectories(scope, layout), stencils);
    let bits = |knobs: Knobs| {
        let (mut rows, groups) = (source.clone(), probe.measured.len().div_ceil(LANES));
        let mut squares = vec![vec![[0.0; LANES]; shape.frames]; groups];
        settings(scope, knobs).run(layout, &stencils, shape, &mut rows, Some(knobs.rounding()), |frames, paths| {
            for (place, &row) in probe.measured.iter().enumerate() {
                let source = &source[row * shape.pitch() + 3 * frames.start..][..3 * frames.len()];
                measure(
                    bytemuck::cast_slice(source),
                    &paths[row * frames.len().div_ceil(HALF)..],
                    &mut squares[place / LANES][frames.clone()],
                    place % LANES,
                );
            }
        });
        probe.symbol_bits(rows, shape.dimensions()) + probe.correction_bits(&squares, scope.precision.bound.radius)
    };
    Knobs::CLOTH.descend(scope.settings.top.with(Knob::Lessons, 0).with(Knob::Keep, 0), sweeps, bits)
}

/// Puts a row's squared errors in one stretch into its lane.
fn measure(source: &[f32], path: &[Strip], squares: &mut [Lanes<f32>], lane: usize) {
    let frames = squares.len();
    for (frame, square) in squares.iter_mut().enumerate() {
        let error = |channel: usize| source[channel * frames + frame] - path[frame / HALF].0[channel][frame % HALF];
        square[lane] = error(0).powi(2) + error(1).powi(2) + error(2).powi(2);
    }
}
