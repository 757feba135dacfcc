//! What a job asks of the device: dispatches, waits, uploads and allocations.

use std::sync::Arc;

use i3d_gpu::backend::cpu::Frames;
use i3d_gpu::backend::gpu::{Gpu, Tuning};
use i3d_gpu::backend::{Backend, Quantiser, Search, View};
use i3d_gpu::coding::layout::{Block, Layout};
use i3d_gpu::coding::predict::{Predictor, Rule};
use i3d_gpu::coding::samples::Shape;
use i3d_gpu::math::random::Random;
use nalgebra::DMatrix;

use crate::trials::{probes, trials, waves};
use crate::{chain, common, joint};

const SHAPE: Shape = Shape { vertices: 3000, frames: 18, channels: 3 };

fn layout(regions: usize) -> Arc<Layout> {
    chain(SHAPE.vertices, regions, &mut Random(5))
}

fn quantiser(layout: &Layout) -> Quantiser {
    let size = SHAPE.dimensions();
    let projection = |block: &Block| {
        joint(layout.vertices[block.rows.clone()].to_vec(), vec![0.0; size], DMatrix::identity(size, 32))
    };
    let rules = vec![Rule::new(0, true); 32];
    let predictor = Predictor { components: 32, wide: 0, learned: 16, rules, rounding: 4 };
    let projections = layout.blocks.iter().map(projection).collect();
    Quantiser::Pca { projections, predictors: vec![predictor; layout.blocks.len()] }
}

/// Makes each call of a job once, with so many trials of each probe. Gives every number that comes down.
fn job(backend: &dyn Backend, layout: &Arc<Layout>, each: usize) -> Vec<f64> {
    let loaded = backend.load(Frames::new(&waves(SHAPE), SHAPE)).unwrap();
    let view = View { frames: 0..SHAPE.frames, scale: 16.0 };
    let search = Search { sample: (0..100).collect(), bandwidth: 0.0, floor: 1.0 };
    let mut results: Vec<f64> = loaded.mmd(&view, &search).unwrap().into_iter().map(f64::from).collect();
    results.push(loaded.stretch(&view, &[[0, 1], [5, 9]]).unwrap().mean);

    let mut clouds: Vec<_> = layout.blocks.iter().map(|block| layout.vertices[block.rows.clone()].to_vec()).collect();
    clouds.iter_mut().for_each(|cloud| cloud.sort_unstable());
    loaded.moments(&view, &clouds).unwrap().iter().for_each(|moments| results.extend(&moments.scatter));

    let probes = probes(layout, SHAPE.channels, 0..6);
    results.extend(loaded.probe(&probes).unwrap().bits(&trials(&probes, each)).unwrap());
    let symbols = loaded.quantise(&view, layout, &quantiser(layout)).unwrap().symbols().unwrap();
    results.extend(symbols.into_iter().map(f64::from));
    results
}

#[test]
fn dispatches_and_waits_do_not_grow_with_blocks_or_candidates() {
    let Some(gpu) = common::gpu(Tuning::default()) else { return };
    let [one, candidates, blocks] = [(1, 1), (1, 12), (30, 2)].map(|(regions, each)| {
        let before = gpu.traffic();
        job(&*gpu, &layout(regions), each);
        [gpu.traffic().dispatches - before.dispatches, gpu.traffic().waits - before.waits]
    });
    assert_eq!(candidates, one);
    // Smaller blocks have fewer levels.
    assert!(blocks[0] <= one[0] && [blocks[1], one[1]] == [6; 2], "{blocks:?} for {one:?}");
}

#[test]
fn a_repeated_job_allocates_nothing_and_sends_no_rows() {
    let Some(gpu) = common::gpu(Tuning::default()) else { return };
    let layout = layout(3);
    let [first, second, third] = [(); 3].map(|()| (job(&*gpu, &layout, 2), gpu.traffic()));
    assert!(third.0 == first.0, "what a pooled buffer held before changed a result");
    assert!(second.1.allocations > 0 && third.1.allocations == second.1.allocations);

    let loaded = gpu.load(Frames::new(&waves(SHAPE), SHAPE)).unwrap();
    let view = View { frames: 0..SHAPE.frames, scale: 1.0 };
    let [known, new] = [layout, self::layout(3)].map(|layout| {
        let before = gpu.traffic().bytes_up;
        loaded.quantise(&view, &layout, &quantiser(&layout)).unwrap();
        gpu.traffic().bytes_up - before
    });
    assert!((48.0..54.0).contains(&((new - known) as f64 / SHAPE.vertices as f64)), "{known} bytes, then {new}");
}

#[test]
fn jobs_on_several_threads_give_what_each_gives_alone() {
    // With so small a budget, buffers are also evicted while others are in use.
    let Some(gpu) = common::gpu(Tuning { memory_bytes: 8 << 20, ..Tuning::default() }) else { return };
    let layouts = [1, 2, 3, 5].map(layout);
    let alone = layouts.each_ref().map(|layout| job(&*gpu, layout, 1));
    std::thread::scope(|scope| {
        for (layout, alone) in layouts.iter().zip(&alone).cycle().take(8) {
            let gpu = &gpu;
            scope.spawn(move || (0..3).for_each(|_| assert!(job(&**gpu, layout, 1) == *alone)));
        }
    });
}

#[test]
fn the_stopwatch_has_counts_for_every_kernel_that_it_times() {
    let Some(adapter) = common::adapter() else { return };
    let gpu = Gpu::open(adapter, Tuning { is_timed: true, ..Tuning::default() }).unwrap();
    job(&gpu, &layout(2), 2);
    let dispatches = gpu.traffic().dispatches;
    let times = gpu.shader_times().unwrap();
    // An adapter without timestamps has no stopwatch.
    assert!(times.is_empty() || times.values().map(|time| time.dispatches).sum::<u64>() == dispatches);
    assert!(times.values().all(|time| time.operations > 0.0 && time.bytes > 0.0), "{times:?}");
}
