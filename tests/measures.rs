//! Each measure against a published value, a closed form, or its definition written out the slow way.

mod common;

use std::collections::BTreeSet;
use std::sync::Arc;

use common::{clip, position, ripple, rippling};
use i3d_gpu::compare::{self, Measures};
use i3d_gpu::io::generated::grid;
use i3d_gpu::math::random::Random;
use i3d_gpu::metrics::{Bounds, Ssim};
use i3d_gpu::scene::{Clip, Frame, Source, Topology};

fn measure(source: &Clip, copy: &Clip) -> Measures {
    compare::measure(&mut source.clone(), &mut copy.clone(), |_, _| Ok(())).unwrap().properties.remove(0)
}

#[track_caller]
fn assert_near(found: f64, wanted: f64, share: f64) {
    assert!((found - wanted).abs() <= share * wanted.abs(), "{found} is not {wanted}");
}

fn topology(clip: &Clip) -> &Topology {
    &clip.frames()[0].vertices(0).unwrap().topology
}

/// A clip with something added to each vertex, frame and axis.
fn distorted(source: &Clip, mut error: impl FnMut(usize, usize, usize) -> f64) -> Clip {
    let moved = |v, f| [0, 1, 2].map(|k| f64::from(position(source, v, f)[k]) + error(v, f, k));
    clip(topology(source).clone(), source.times().len(), moved)
}

fn noisy(source: &Clip, amplitude: f64) -> Clip {
    let mut random = Random(2);
    distorted(source, |_, _, _| amplitude * random.signed())
}

fn gap(a: [f32; 3], b: [f32; 3]) -> f64 {
    (0..3).map(|k| (f64::from(a[k]) - f64::from(b[k])).powi(2)).sum::<f64>().sqrt()
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    values.iter().sum::<f64>() / values.len() as f64
}

/// The values are those of STED's reference program on `f64`, so `f32` input agrees to five digits.
#[test]
fn kg_and_sted_match_the_reference_values() {
    let source = clip(grid(5), 16, |v, f| {
        let [i, j, f] = [v % 5, v / 5, f].map(|x| x as f64);
        [i, j, 0.5 * (0.7 * i + 0.4 * j + 0.02 * f * f).sin()]
    });
    let wavy = distorted(&source, |v, f, k| 0.01 * (1.3 * v as f64 + 2.1 * f as f64 + 0.9 * k as f64).sin());
    let shaken = distorted(&source, |_, f, k| if k == 0 { 0.05 * (-1f64).powi(f as i32) } else { 0.0 });
    for (copy, kg, sted) in [(wavy, 0.604_757_201_3, 5.824_269_315_3e-3), (shaken, 2.468_863_530_2, 8.427_604_894_7e-5)]
    {
        let found = measure(&source, &copy);
        assert_near(found.series.deviation.kg_percent(), kg, 1e-5);
        assert_near(found.sted.total().unwrap(), sted, 1e-5);
    }
}

#[test]
fn distances_match_their_closed_forms() {
    // Vertex v is v + 1 from its source, on alternate sides; 200 squares add up to 200 * 201 * 401 / 6.
    let source = clip(Topology::points(200), 4, |v, _| [v as f64, 0.0, 0.0]);
    let copy = distorted(&source, |v, f, k| if k == 1 { (v + 1) as f64 * (-1f64).powi(f as i32) } else { 0.0 });
    let (Measures { series, p99, .. }, squared) = (measure(&source, &copy), 201.0 * 401.0 / 6.0);
    assert_eq!((series.deviation.worst, series.deviation.vertex, p99), (200.0, 199, 198.0));
    assert_near(series.deviation.rms(), f64::sqrt(squared), 1e-12);
    assert_near(series.deviation.psnr(199.0, 3), 10.0 * f64::log10(3.0 * 199.0 * 199.0 / squared), 1e-12);
    assert_near(series.jitter.unwrap(), 2.0 * f64::sqrt(squared), 1e-12);
}

#[test]
fn the_series_shows_a_jump_that_the_distances_hide() {
    let mut source = clip(grid(3), 6, |v, f| [v as f64, f as f64, 0.0]);
    let mut copy = distorted(&source, |_, f, k| if k == usize::from(f >= 4) { 0.5 } else { 0.0 });
    let series = compare::series(&mut source, &mut copy).unwrap().remove(0);
    assert!(series.frames.iter().all(|frame| frame.worst == 0.5 && frame.rms == 0.5));
    let jitter: Vec<_> = series.frames.iter().map(|frame| frame.jitter).collect();
    assert_eq!(jitter, [None, Some(0.0), Some(0.0), Some(0.0), Some(0.5f64.sqrt()), Some(0.0)]);
    assert_eq!(series, measure(&source, &copy).series);
}

fn slow_sted(source: &Clip, copy: &Clip) -> [f64; 2] {
    let (vertices, frames) = (topology(source).vertices(), source.times().len());
    let sides = topology(source).sides().filter(|[a, b]| a != b);
    let edges: BTreeSet<_> = sides.map(|[a, b]| [a.min(b) as usize, a.max(b) as usize]).collect();
    let spatial = (0..vertices * frames).map(|at| {
        let (v, f) = (at % vertices, at / vertices);
        let near: BTreeSet<usize> = edges.iter().filter(|edge| edge.contains(&v)).flatten().copied().collect();
        let lengths = |&[a, b]: &[usize; 2]| [source, copy].map(|clip| gap(position(clip, a, f), position(clip, b, f)));
        let around = edges.iter().filter(|edge| edge.iter().any(|end| near.contains(end))).map(lengths);
        let around: Vec<_> = around.filter(|[l, _]| *l > 0.0).map(|[l, other]| (l, (l - other) / l)).collect();
        let weight: f64 = around.iter().map(|(l, _)| l).sum();
        let average: f64 = around.iter().map(|(l, r)| l * r / weight).sum();
        around.iter().map(|(l, r)| l * (r - average).powi(2) / weight).sum::<f64>().sqrt()
    });
    let pairs =
        (0..vertices.pow(2)).map(|at| gap(position(source, at % vertices, 0), position(source, at / vertices, 0)));
    let diameter = pairs.fold(0.0, f64::max);
    let t = |clip, v, f| (gap(position(clip, v, f), position(clip, v, f - 1)) / diameter).hypot(0.0003);
    let temporal = (vertices..vertices * frames).map(|at| {
        let (v, f) = (at % vertices, at / vertices);
        let window = f.saturating_sub(4).max(1)..=(f + 5).min(frames - 1);
        (t(copy, v, f) - t(source, v, f)).abs() / mean(window.map(|g| t(source, v, g)))
    });
    [mean(spatial), mean(temporal)]
}

#[test]
fn sted_follows_its_definition_on_odd_faces_and_at_any_length() {
    // A fan, a tetrahedron, a quad and a degenerate face. Vertex 15 lies on 14, and 16 is unused.
    let fan = (1..8).flat_map(|v| [0, v, v + 1]);
    let corners = fan.chain([8, 9, 10, 8, 9, 11, 9, 10, 11, 8, 10, 11, 11, 12, 13, 14, 14, 15, 15]).collect();
    let faces = Topology::new(17, [vec![3; 11], vec![4, 3]].concat(), corners).unwrap();
    for frames in [2, 5, 7, 23] {
        let source = clip(faces.clone(), frames, |v, f| ripple(4, if v == 15 { 14 } else { v }, f * f));
        let copy = noisy(&source, 0.01);
        let (found, [spatial, temporal]) = (measure(&source, &copy).sted, slow_sted(&source, &copy));
        assert_near(found.spatial.unwrap(), spatial, 1e-9);
        assert_near(found.temporal.unwrap(), temporal, 1e-9);
    }
}

#[test]
fn a_huge_fan_that_only_grows_stretches_evenly() {
    let rim = 100_000;
    let fan = Topology::triangles(rim as usize + 1, &Vec::from_iter((1..rim).map(|v| [0, v, v + 1]))).unwrap();
    let [source, copy] = [1.0, 2.0].map(|scale| clip(fan.clone(), 1, |v, _| ripple(300, v, 0).map(|x| scale * x)));
    assert!(measure(&source, &copy).sted.spatial.unwrap() < 1e-6);
}

fn slow_ssim(source: &Clip, copy: &Clip, order: &[usize]) -> f64 {
    let (frames, mut all) = (source.times().len(), Vec::new());
    let (width, height) = (order.len().min(8), frames.min(8));
    for axis in 0..3 {
        let value = |clip, column: usize, f| f64::from(position(clip, order[column], f)[axis]);
        let values = || (0..order.len() * frames).map(|at| value(source, at / frames, at % frames));
        let (low, high) = (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max));
        for (left, top) in (0..=order.len() - width).flat_map(|left| (0..=frames - height).map(move |top| (left, top)))
        {
            let scaled = |clip, at| (value(clip, left + at % width, top + at / width) - low) / (high - low);
            let window: Vec<[f64; 2]> = (0..width * height).map(|at| [scaled(source, at), scaled(copy, at)]).collect();
            let m = [0, 1].map(|side| mean(window.iter().map(|pair| pair[side])));
            let covariance = |i: usize, j: usize| mean(window.iter().map(|pair| (pair[i] - m[i]) * (pair[j] - m[j])));
            let luminance = (2.0 * m[0] * m[1] + 1e-4) / (m[0] * m[0] + m[1] * m[1] + 1e-4);
            all.push(luminance * (2.0 * covariance(0, 1) + 9e-4) / (covariance(0, 0) + covariance(1, 1) + 9e-4));
        }
    }
    mean(all)
}

#[test]
fn ssim_follows_its_definition_in_cluster_order() {
    for (vertices, frames) in [(20, 12), (20, 8), (20, 3), (5, 9), (3, 1)] {
        let source = clip(Topology::points(vertices), frames, |v, f| ripple(3, v * v, f));
        // These are one cluster, which is sorted by the distance from its centre.
        let centre = [0, 1, 2].map(|k| mean((0..vertices).map(|v| position(&source, v, 0)[k].into())) as f32);
        let (mut order, copy) = (Vec::from_iter(0..vertices), noisy(&source, 0.05));
        order.sort_by_key(|&v| gap(position(&source, v, 0), centre).to_bits());
        assert_near(1.0 - measure(&source, &copy).ssim, 1.0 - slow_ssim(&source, &copy, &order), 1e-9);
    }
}

#[test]
fn ssim_loses_no_window_between_batches() {
    let (source, order) = (rippling(50, 9), Vec::from_iter((0..2500).rev()));
    let [ours, theirs] = [source.clone(), noisy(&source, 0.02)];
    let values = |frame: &Frame| Arc::clone(&frame.vertices(0).unwrap().values);
    let mut ssim = Ssim::new(&ours.frames().iter().map(|f| Bounds::of(&values(f), 3)).reduce(Bounds::union).unwrap());
    ssim.start(order.iter().map(|&v| v as u32).collect());
    ours.frames().iter().zip(theirs.frames()).for_each(|(a, b)| ssim.push(&values(a), &values(b)));
    assert_near(ssim.finish(), slow_ssim(&ours, &theirs, &order), 1e-10);
}

#[test]
fn nothing_is_measured_across_a_change_of_topology() {
    let [early, late] = [rippling(4, 3), rippling(6, 12)];
    let [early_copy, late_copy] = [noisy(&early, 0.01), noisy(&late, 0.03)];
    let join = |early: &Clip, late: &Clip| {
        let empty = clip(Topology::points(0), 2, |_, _| [0.0; 3]);
        let frames = [early, &empty, late].into_iter().flat_map(Clip::frames).zip(0..);
        Clip::new(
            early.scene().clone(),
            frames.map(|(frame, time)| Frame { time: time.into(), ..frame.clone() }).collect(),
        )
    };
    let found = measure(&join(&early, &late), &join(&early_copy, &late_copy));
    let parts = [measure(&early, &early_copy), measure(&late, &late_copy)];
    let weighted = |[a, b]: [f64; 2], of: fn(&Measures) -> f64| (a * of(&parts[0]) + b * of(&parts[1])) / (a + b);
    let spatial = weighted([16.0 * 3.0, 36.0 * 12.0], |part| part.sted.spatial.unwrap());
    let squared_jitter = weighted([16.0 * 2.0, 36.0 * 11.0], |part| part.series.jitter.unwrap().powi(2));
    assert_near(found.sted.spatial.unwrap(), spatial, 1e-12);
    assert_near(found.series.jitter.unwrap(), squared_jitter.sqrt(), 1e-12);
    let starts = found.series.frames.iter().filter(|frame| frame.jitter.is_none());
    assert!(starts.map(|frame| frame.time).eq([0.0, 3.0, 5.0]));
    assert!((0.5..1.0).contains(&found.ssim));
}

#[test]
fn a_flat_axis_or_a_collapsed_start_leaves_every_measure_finite() {
    let source = clip(grid(4), 10, |v, f| [(v % 4 * f) as f64, (v / 4 * f) as f64, 0.0]);
    let found = measure(&source, &noisy(&source, 0.001));
    assert!((0.99..1.0).contains(&found.ssim) && found.sted.total().unwrap().is_normal(), "{found:?}");
}

#[test]
fn the_thread_count_changes_nothing() {
    let source = rippling(90, 12);
    let copy = noisy(&source, 0.001);
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let [one, many] = [1, 5].map(|threads| pool(threads).install(|| measure(&source, &copy)));
    assert_eq!(one, many);
}
