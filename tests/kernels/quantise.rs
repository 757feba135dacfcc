//! From trajectories to symbols by PCA: projection, prediction and learning.
//!
//! The inputs are whole numbers whose sums an `f32` holds exactly, so every back end must give the same symbols.

use std::sync::Arc;

use i3d_gpu::backend::cpu::{Cpu, Frames};
use i3d_gpu::backend::{Backend, Projection, Quantiser};
use i3d_gpu::coding::layout::Layout;
use i3d_gpu::coding::predict::{Predictor, Rule};
use i3d_gpu::coding::samples::{Shape, stride};
use i3d_gpu::math::random::Random;
use nalgebra::{DMatrix, DVector};

use crate::{chain, gpus, joint, load, on_each_backend, per_axis, random_frames, shapes, trajectory};

const SCALE: f32 = 2.0;

/// A [`chain`] of three blocks: joint, per axis, and without components.
pub struct Case {
    shape: Shape,
    values: Vec<Arc<[f32]>>,
    pub layout: Arc<Layout>,
    projections: Vec<Projection>,
    pub predictors: Vec<Predictor>,
    pub stride: usize,
}

fn predictor(components: usize, wide: usize, learned: usize) -> Predictor {
    let mut rules: Vec<_> = (0..components).map(|k| Rule::new(k as i32 % 16, k % 7 != 3)).collect();
    rules.resize(stride([components]), Rule::default());
    Predictor { components, wide, learned: learned.min(components), rules, rounding: wide as i32 % 4 }
}

impl Case {
    pub fn new(shape: Shape, learned: usize) -> Self {
        let mut random = Random(3);
        let whole = |frame: Arc<[f32]>| frame.iter().map(|value| value.round()).collect();
        let values = random_frames(shape, 750.0).into_iter().map(whole).collect();
        let layout = chain(shape.vertices, 3, &mut random);
        let mut predictors = Vec::new();
        let mut projections = Vec::new();
        for (number, (block, [components, wide])) in layout.blocks.iter().zip([[67, 18], [22, 3], [0, 0]]).enumerate() {
            let vertices = layout.vertices[block.rows.clone()].to_vec();
            let mean = (0..shape.dimensions()).map(|_| random.below(50) as f32).collect();
            let rotation = DMatrix::from_fn(shape.channels, shape.channels, |_, _| random.below(3) as f32 - 1.0);
            // A power of two keeps a sum exact. Wide targets reach millions, and some others pass an i16.
            let entry = |_, k: usize| (random.below(9) as f32 - 4.0) * if k < wide { 256.0 } else { 1.0 };
            projections.push(match number {
                1 => per_axis(vertices, mean, &rotation, &DMatrix::from_fn(shape.frames, components, entry)),
                _ => joint(vertices, mean, DMatrix::from_fn(shape.dimensions(), components, entry)),
            });
            predictors.push(predictor(components, wide, learned));
        }
        let stride = stride(predictors.iter().map(|predictor| predictor.components));
        Self { shape, values, layout, projections, predictors, stride }
    }

    /// The identity as the only block's vectors.
    fn plain(shape: Shape, values: Vec<Arc<[f32]>>, layout: Arc<Layout>, predictor: Predictor) -> Self {
        let size = shape.dimensions();
        let projections = vec![joint(layout.vertices.clone(), vec![0.0; size], DMatrix::identity(size, size))];
        Self { shape, values, layout, projections, predictors: vec![predictor], stride: stride([size]) }
    }

    fn symbols(&self, backend: &dyn Backend) -> Vec<i32> {
        let (loaded, view) = load(backend, Frames::new(&self.values, self.shape), SCALE);
        let quantiser = Quantiser::Pca { projections: self.projections.clone(), predictors: self.predictors.clone() };
        loaded.quantise(&view, &self.layout, &quantiser).unwrap().symbols().unwrap()
    }

    /// The symbols and the coefficients with fixed weights, by sums in `f64`.
    pub fn reference(&self) -> (Vec<i32>, Vec<f64>) {
        let mut symbols = vec![0; self.layout.rows.len() * self.stride];
        let mut coefficients = vec![0.0; symbols.len()];
        for ((block, predictor), projection) in self.layout.blocks.iter().zip(&self.predictors).zip(&self.projections) {
            let vectors = projection.vectors().map(f64::from);
            let mean = DVector::from_column_slice(&projection.mean).map(f64::from);
            for row in block.rows.clone() {
                let centred = trajectory(Frames::new(&self.values, self.shape), self.layout.vertices[row]) - &mean;
                let own = self.layout.rows[row];
                for (k, target) in vectors.tr_mul(&(centred * f64::from(SCALE))).iter().enumerate() {
                    let Rule(rule) = predictor.rules[k];
                    let of = |i: usize| coefficients[(block.rows.start + own.neighbours[i] as usize) * self.stride + k];
                    let sum: f64 = (1..12).map(|i| f64::from(own.weights[i]) * (of(i) - of(0))).sum();
                    let wrapped = f64::from((sum + 2048.0) as i64 as i32);
                    let predicted = f64::from(rule % 2) * (of(0) + (wrapped / 4096.0).floor());
                    let step = (8.0 - (f64::from(own.influence * (rule / 2)) / 16.0).round()).max(2.0);
                    let residual = target - predicted;
                    let rounding = (f64::from(predictor.rounding) * step / 8.0).floor();
                    let symbol = ((residual.abs() + rounding) / step).floor().copysign(residual);
                    let value = predicted + step * symbol;
                    symbols[row * self.stride + k] = symbol as i32;
                    coefficients[row * self.stride + k] =
                        if k < predictor.wide { value } else { value.clamp(-32768.0, 32767.0) };
                }
            }
        }
        (symbols, coefficients)
    }
}

#[test]
fn projection_and_prediction_match_f64() {
    let mut largest = 0.0;
    for shape in shapes() {
        let case = Case::new(shape, 0);
        let (symbols, coefficients) = case.reference();
        largest = coefficients.into_iter().fold(largest, f64::max);
        on_each_backend(|backend| assert!(case.symbols(backend) == symbols, "{shape:?} on {}", backend.name()));
    }
    assert!(largest > 1e6, "no coefficient was wide");
}

#[test]
fn learning_matches_its_twin_on_noise_of_every_size() {
    for shape in shapes().filter(|shape| shape.vertices > 1) {
        let mut case = Case::new(shape, 32);
        // Blocks that learn and blocks that do not share a dispatch.
        if shape.channels != 3 {
            case.predictors[1].learned = 0;
        }
        let twin = case.symbols(&Cpu);
        assert!(twin != case.reference().0, "{shape:?}");
        gpus().iter().for_each(|gpu| assert!(case.symbols(&**gpu) == twin, "{shape:?}"));
    }
}

#[test]
fn weights_learn_a_rule_that_the_pose_does_not_show() {
    let shape = Shape { vertices: 40, frames: 64, channels: 1 };
    let layout = chain(shape.vertices, 1, &mut Random(9));
    let last = layout.rows.len() - 1;
    // The last row follows its second and third neighbours, and all others are noise.
    let follows = [1, 2].map(|i| layout.vertices[layout.rows[last].neighbours[i] as usize] as usize);
    let values = random_frames(shape, 2500.0).into_iter().map(|frame| {
        let mut frame = frame.to_vec();
        frame[layout.vertices[last] as usize] = 1.5 * frame[follows[0]] - 0.5 * frame[follows[1]];
        frame.into()
    });
    let values: Vec<Arc<[f32]>> = values.collect();
    on_each_backend(|backend| {
        let [fixed, learnt] = [0, 32].map(|learned| {
            let rules = vec![Rule::new(0, true); 64];
            let predictor = Predictor { components: 64, wide: 0, learned, rules, rounding: 4 };
            let symbols = Case::plain(shape, values.clone(), layout.clone(), predictor).symbols(backend);
            symbols[last * 64 + 32..].iter().map(|symbol| symbol.abs()).max().unwrap()
        });
        assert!(fixed > 500 && learnt < 10, "{fixed} steps with fixed weights, {learnt} with learnt ones");
    });
}

#[test]
fn neighbours_may_pass_16_bits() {
    let shape = Shape { vertices: 140_000, frames: 2, channels: 1 };
    let layout = chain(shape.vertices, 1, &mut Random(1));
    assert!(layout.rows.iter().any(|row| row.neighbours[0] > u16::MAX.into()));
    let case = Case::plain(shape, random_frames(shape, 1000.0), layout, predictor(2, 0, 0));
    gpus().iter().take(1).for_each(|gpu| assert!(case.symbols(&**gpu) == case.symbols(&Cpu)));
}
