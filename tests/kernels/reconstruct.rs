//! The decoder's reconstruction, which the kernels that correct must equal.

use i3d_gpu::coding::basis::{Basis, Component, Curve};
use i3d_gpu::coding::canvas::Canvas;
use i3d_gpu::coding::grid::Grid;
use i3d_gpu::coding::predict::{Predictor, Rule};
use i3d_gpu::coding::reconstruct::{Motion, Source};
use i3d_gpu::coding::samples::Samples;
use i3d_gpu::coding::samples::Shape;
use i3d_gpu::math::random::Random;

use crate::quantise::Case;
use crate::shapes;

/// A basis of random curves whose steps are 1.
fn random_basis(shape: Shape, [count, wide]: [usize; 2], is_joint: bool, random: &mut Random) -> Basis {
    let mut values = |count: usize, most: f64| (0..count).map(|_| (most * random.signed()) as i32).collect();
    let (lag, entries) = if is_joint { (shape.channels, 0) } else { (1, shape.channels.pow(2)) };
    let component = |k: usize| Component {
        axis: k * 5 % (shape.channels / lag),
        rule: Rule::default(),
        curve: Curve { level: 0, values: values(shape.frames * lag, if k < wide { 1e7 } else { 2e5 }) },
    };
    let (components, mean) =
        ((0..count).map(component).collect(), Curve { level: 0, values: values(shape.dimensions(), 500.0) });
    Basis { trim: 0, mean, rotation: values(entries, 16384.0), wide, lessons: 0, components }
}

/// One value of a row's trajectory in `f64`, which holds every sum exactly.
fn reconstruct(basis: &Basis, coefficients: &[f64], channels: usize, [frame, channel]: [usize; 2]) -> f64 {
    let along = |axis: usize, place: usize| {
        let terms = basis.components.iter().zip(coefficients).enumerate().filter(|(_, (own, _))| own.axis == axis);
        let (mut wide, mut weak) = (0.0, 0.0);
        for (k, (component, coefficient)) in terms {
            match f64::from(component.curve.values[place]) {
                entry if k < basis.wide => wide += coefficient * entry,
                entry => weak += coefficient * (entry / 65536.0 + 0.5).floor(),
            }
        }
        (wide / 16_777_216.0 + 0.5).floor() + (weak / 256.0 + 0.5).floor()
    };
    let turned = || (0..channels).map(|axis| along(axis, frame) * f64::from(basis.rotation[axis * channels + channel]));
    let place = frame * channels + channel;
    let sum = if basis.rotation.is_empty() { along(0, place) } else { (turned().sum::<f64>() / 16384.0 + 0.5).floor() };
    f64::from(basis.mean.values[place]) + sum
}

#[test]
fn reconstruction_matches_f64_in_both_forms_from_any_strip() {
    for (shape, is_joint) in shapes().flat_map(|shape| [(shape, true), (shape, false)]) {
        let case = Case::new(shape, 0);
        let layout = &case.layout;
        let (_, coefficients) = case.reference();
        let mut random = Random(6);
        let basis = |own: &Predictor| random_basis(shape, [own.components, own.wide], is_joint, &mut random);
        let bases: Vec<Basis> = case.predictors.iter().map(basis).collect();
        let sources = bases.iter().map(|basis| Source::Model(basis.model(shape))).collect();
        let rows: Vec<i32> = coefficients.iter().map(|&value| value as i32).collect();
        let motion = Motion::new(shape, Grid { exponent: 0, quantum: 1 }, sources, layout, &rows, case.stride);
        for first in [0, (shape.frames - 1) / 4 * 4] {
            let mut samples = Samples::zeroed(shape, first..shape.frames);
            for (task, mut frames) in samples.parts(100).into_iter().enumerate() {
                motion.paint(
                    layout,
                    &mut Canvas::new(&mut frames, [100 * task, first], shape.channels, None),
                    |_, _| (),
                );
            }
            for (vertex, frame) in
                (0..shape.vertices).flat_map(|it| (first..shape.frames).map(move |frame| (it, frame)))
            {
                for (channel, &found) in samples.get(vertex, frame).iter().enumerate() {
                    let mix = layout.mixes[vertex];
                    let [own, guest] = [mix.own, mix.guest].map(|row| {
                        let basis = &bases[layout.blocks.partition_point(|block| block.rows.end <= row as usize)];
                        reconstruct(
                            basis,
                            &coefficients[row as usize * case.stride..],
                            shape.channels,
                            [frame, channel],
                        )
                    });
                    let wanted = own + ((guest - own) * f64::from(mix.share) / 8.0 + 0.5).floor();
                    assert_eq!(found, wanted as f32, "{shape:?}: vertex {vertex}, frame {frame}");
                }
            }
        }
    }
}
