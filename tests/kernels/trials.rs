//! PCA trials. They are estimates in floats, so the device need only come near its twin.

use std::ops::Range;
use std::sync::Arc;

use i3d_gpu::backend::cpu::{Cpu, Frames};
use i3d_gpu::backend::gpu::Tuning;
use i3d_gpu::backend::probe::Probe;
use i3d_gpu::backend::{Backend, PcaProbe, PcaTrial, PcaTrials, View};
use i3d_gpu::coding::layout::Layout;
use i3d_gpu::coding::predict::{Predictor, Rule};
use i3d_gpu::coding::samples::{Shape, stride};
use i3d_gpu::math::random::Random;
use nalgebra::DMatrix;

use crate::{chain, common, gpus, joint, per_axis};

/// Waves along a [`chain`], with a little noise.
pub fn waves(shape: Shape) -> Vec<Arc<[f32]>> {
    let mut random = Random(8);
    let mut value = |frame: usize, index: usize| {
        let phase = (index / shape.channels) as f64 * 0.03 + (index % shape.channels) as f64 + frame as f64 * 0.2;
        (40.0 * phase.sin() + 6.0 * random.signed()) as f32
    };
    (0..shape.frames).map(|frame| (0..shape.vertices * shape.channels).map(|it| value(frame, it)).collect()).collect()
}

fn orthonormal(size: usize, random: &mut Random) -> DMatrix<f32> {
    DMatrix::from_fn(size, size, |_, _| random.signed() as f32).qr().q()
}

/// For each block, a probe of a third of its rows in both forms, each with a full basis.
pub fn probes(layout: &Layout, channels: usize, frames: Range<usize>) -> Vec<PcaProbe> {
    let mut random = Random(4);
    let sample: Vec<f32> = (0..layout.mixes.len()).map(|vertex| [2.5, 0.0, 0.0][vertex / 50 % 3]).collect();
    let dimensions = frames.len() * channels;
    let mut probes = Vec::new();
    for block in &layout.blocks {
        let probe = Arc::new(Probe::new(layout, block, &sample));
        let vertices = &probe.layout.vertices;
        let mean: Vec<f32> = (0..dimensions).map(|_| random.signed() as f32).collect();
        let curves = orthonormal(frames.len(), &mut random);
        let vectors = DMatrix::from_fn(frames.len(), dimensions, |frame, k| curves[(frame, k / channels)]);
        for projection in [
            joint(vertices.clone(), mean.clone(), orthonormal(dimensions, &mut random)),
            per_axis(vertices.clone(), mean, &orthonormal(channels, &mut random), &vectors),
        ] {
            let view = View { frames: frames.clone(), scale: 16.0 };
            probes.push(PcaProbe { view, probe: probe.clone(), projection });
        }
    }
    probes
}

/// For each probe, so many trials that differ in every setting.
pub fn trials(probes: &[PcaProbe], each: usize) -> Vec<PcaTrial> {
    let trial = |number: usize| {
        let probe = number % probes.len();
        let variant = number / probes.len() % 4;
        let all = probes[probe].projection.components();
        let components = [all, all - 1, all, 0][variant];
        let mut rules: Vec<_> = (0..components).map(|k| Rule::new(k as i32 % 5, k % 7 != 3)).collect();
        rules.resize(stride([components]), Rule::default());
        let learned = components.min([16, 0, 32, 0][variant]);
        PcaTrial {
            probe,
            step: [100.0, 160.0, 70.0, 100.0][variant],
            predictor: Predictor { components, wide: components.min(2), learned, rules, rounding: variant as i32 + 1 },
            noise: [20.0, 5.0, 30.0, 10.0],
            radius: [Some(60), Some(130), None, Some(700)][variant],
        }
    };
    (0..each * probes.len()).map(trial).collect()
}

fn compare(backend: &dyn Backend, shape: Shape, regions: usize) {
    let values = waves(shape);
    let layout = chain(shape.vertices, regions, &mut Random(2));
    let mut all = probes(&layout, shape.channels, 0..shape.frames);
    all.extend(probes(&layout, shape.channels, shape.frames / 2..shape.frames));
    let project = |backend: &dyn Backend| -> Box<dyn PcaTrials> {
        backend.load(Frames::new(&values, shape)).unwrap().probe(&all).unwrap()
    };
    let found = project(backend);
    let twin = project(&Cpu);

    assert!(found.sizes().iter().map(Vec::len).eq(twin.sizes().iter().map(Vec::len)));
    for (found, wanted) in found.sizes().concat().concat().into_iter().zip(twin.sizes().concat().concat()) {
        assert!((found - wanted).abs() <= 1e-3 * wanted + 1e-2, "{shape:?}: a size of {found} for {wanted}");
    }

    let trials = trials(&all, 4);
    let unbounded: Vec<_> = trials.iter().map(|trial| PcaTrial { radius: None, ..trial.clone() }).collect();
    let [found_symbols, twin_symbols] = [&found, &twin].map(|projected| projected.bits(&unbounded).unwrap());
    let [found_all, twin_all] = [&found, &twin].map(|projected| projected.bits(&trials).unwrap());
    assert!(found_all.len() == trials.len() && twin_all != twin_symbols);
    for index in 0..trials.len() {
        let symbols = [found_symbols[index], twin_symbols[index]];
        let corrections = [found_all[index] - symbols[0], twin_all[index] - symbols[1]];
        for [found, wanted] in [symbols, corrections] {
            assert!((found - wanted).abs() <= 0.01 * wanted + 1.0, "{shape:?}, trial {index}: {found} for {wanted}");
        }
    }
}

#[test]
fn trials_come_near_their_twins() {
    for [vertices, frames, channels, regions] in [[2, 1, 3, 1], [700, 17, 3, 1], [400, 67, 1, 2], [300, 9, 4, 3]] {
        gpus().iter().for_each(|gpu| compare(&**gpu, Shape { vertices, frames, channels }, regions));
    }
}

#[test]
fn probes_and_trials_that_outgrow_a_buffer_take_turns() {
    let Some(gpu) = common::gpu(Tuning { buffer_bytes: 1 << 18, ..Tuning::default() }) else { return };
    compare(&*gpu, Shape { vertices: 900, frames: 20, channels: 3 }, 3);
    assert_eq!(gpu.traffic().waits, 3);
}
