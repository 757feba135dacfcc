//! What each stage should do to a whole clip, seen from the file.

mod common;

use common::clips::{flapping, sheet, turned};
use common::{Trip, clip, grids, on_each_backend, position, ripple, rippling, round_trip};
use i3d_gpu::encode::{Effort, Options, Preset};
use i3d_gpu::io::generated::grid;
use i3d_gpu::scene::{Clip, Topology};

fn cuts(trip: &Trip) -> &[f64] {
    &trip.summary.properties[0].cuts
}

/// Fast effort takes MMD's word for a cut, without an estimate of the bytes.
fn cutting_at_changes(options: Options) -> Options {
    Options { effort: Effort::Fast, segment_frames: Some(200), ..options }
}

fn moving(frames: usize, motion: impl Fn([f64; 3], f64) -> [f64; 3]) -> Clip {
    clip(grid(14), frames, |vertex, frame| motion(ripple(14, vertex, 0), frame as f64))
}

/// Four flags in a row that wave at their own speeds, so that one basis for all would be large. A face joins two.
fn flags(frames: usize) -> Clip {
    let apart = grids(24, 4);
    let joined = Topology::new(4 * 576, [apart.sizes(), &[3]].concat(), [apart.corners(), &[23, 576, 47]].concat());
    clip(joined.unwrap(), frames, |vertex, frame| {
        let (flag, time) = ((vertex / 576) as f64, frame as f64);
        let [x, y, _] = ripple(24, vertex % 576, 0);
        let wave = |k: f64| 0.02 * x * x * (k * (9.0 * x + 5.0 * y) - time * (0.11 * k + 0.37 * flag)).sin() / k;
        [x + flag + 0.1 * time, y, wave(1.0) + wave(2.0) + wave(3.0)]
    })
}

#[test]
fn a_change_of_motion_is_cut_within_two_frames() {
    for options in on_each_backend().into_iter().map(cutting_at_changes) {
        for at in [23.0, 40.0, 71.0] {
            let swerve = moving(100, |[x, y, z], time| [x + 0.01 * time.min(at), y, z + 0.01 * (time - at).max(0.0)]);
            // It turns back a little faster, so that no frame repeats another.
            let reverse = moving(100, |point, time| turned(point, 0.02 * (time - at).abs() + 0.0001 * time));
            let crumple =
                moving(100, |[x, y, z], time| [x + 0.01 * time, y, z + 0.02 * (9.0 * x).sin() * (time - at).max(0.0)]);
            for source in [swerve, reverse, crumple] {
                let trip = round_trip(&source, 1e-4, options.clone());
                assert!(matches!(cuts(&trip), [cut] if (cut - at).abs() <= 2.0), "{:?} for {at}", cuts(&trip));
            }
        }
    }
}

#[test]
fn steady_motion_is_not_cut() {
    let steady = [
        moving(150, |point, _| point),
        moving(150, |[x, y, z], time| [x + 0.01 * time, y, z]),
        moving(150, |[x, y, z], time| [x, y, z - 0.001 * time * time]),
        moving(150, |point, time| turned(point, 0.1 * time)),
        moving(150, |point, time| turned(point, 0.5 * (0.15 * time).sin())),
        rippling(14, 150),
    ];
    for options in on_each_backend().into_iter().map(cutting_at_changes) {
        for (index, source) in steady.iter().enumerate() {
            assert_eq!(cuts(&round_trip(source, 1e-4, options.clone())), [0.0; 0], "clip {index}");
        }
    }
}

#[test]
fn segments_are_as_long_as_asked_and_as_memory_allows() {
    let source = rippling(14, 31);
    assert_eq!(
        cuts(&round_trip(&source, 1e-3, Options { segment_frames: Some(10), ..Options::default() })),
        [10.0, 20.0, 30.0]
    );
    assert_eq!(
        cuts(&round_trip(&source, 1e-3, Options { memory: 196 * 3 * (250 + 60) * 4 / 3, ..Options::default() })),
        [12.0, 24.0]
    );
}

#[test]
fn the_error_does_not_jump_at_a_cut() {
    let source = sheet(40, 60);
    let trip = round_trip(&source, 1e-3, Options { segment_frames: Some(20), ..Options::default() });
    let error = |v: usize, frame: usize| {
        [0, 1, 2].map(|c| position(&trip.decoded, v, frame)[c] - position(&source, v, frame)[c])
    };
    let jump = |frame: usize| -> f32 {
        (0..1600)
            .flat_map(|v| (0..3).map(move |c| (v, c)))
            .map(|(v, c)| (error(v, frame)[c] - error(v, frame - 1)[c]).powi(2))
            .sum()
    };
    // Two independent errors would differ by twice their energy.
    let energy_at = |frame: usize| (0..1600).flat_map(|v| error(v, frame)).map(|e| e * e).sum::<f32>();
    for frame in [19, 20, 21, 39, 40, 41] {
        let energy = (energy_at(frame - 10) + energy_at(frame + 10)) / 2.0;
        assert!(jump(frame) < energy, "frame {frame}: {} against {energy}", jump(frame));
    }
}

#[test]
fn regions_are_used_where_they_pay_and_reused_while_the_motion_lasts() {
    let source = flags(120);
    for options in on_each_backend() {
        let trip = |effort, frames| {
            round_trip(&source, 1e-5, Options { effort, segment_frames: Some(frames), ..options.clone() })
        };
        let (several, once) = (trip(Effort::Default, 60), trip(Effort::Default, 120));
        let regions = &several.summary.properties[0].regions;
        assert!(regions.len() == 2 && regions.iter().all(|&count| count >= 4), "{regions:?}");
        assert_eq!(several.part("regions"), once.part("regions"), "the labels are stored once");
        assert!(several.bytes.len() < trip(Effort::Fast, 60).bytes.len());
        assert_eq!(round_trip(&rippling(30, 40), 1e-3, options.clone()).summary.properties[0].regions, [1]);
    }
}

#[test]
fn the_paper_preset_runs_every_stage_without_a_bound() {
    let source = flapping();
    for options in on_each_backend() {
        let trip = round_trip(&source, 1e-4, Options { preset: Some(Preset::Paper), ..options });
        let (found, error) = (&trip.summary.properties[0], trip.outcome.deviations[0]);
        assert_eq!((found.tolerance, &found.cuts[..]), (None, &[15.0, 45.0][..]));
        assert!(found.regions[0] > 1 && trip.part("pulls") > 0, "{found:?}");
        assert!(error.worst > 1e-3 && error.kg_percent() < 23.0, "95% of the variance leaves at most 22.4%: {error:?}");
        // Every cluster's mean is pulled to the source's on a shared frame, and so is the mean of them all.
        let drift = |c: usize| {
            (0..900).map(|v| position(&trip.decoded, v, 45)[c] - position(&source, v, 45)[c]).sum::<f32>() / 900.0
        };
        assert!((0..3).all(|c| drift(c).abs() < 1e-4));
    }
}

#[test]
fn every_effort_keeps_the_bound_and_the_back_ends_agree_in_size() {
    let source = sheet(36, 50);
    for effort in [Effort::Fast, Effort::Default, Effort::Max] {
        let size = |options| round_trip(&source, 2e-4, Options { effort, ..options }).bytes.len() as f64;
        let sizes: Vec<f64> = on_each_backend().into_iter().map(size).collect();
        assert!(
            sizes.iter().all(|size| (size / sizes[0] - 1.0).abs() < 0.02 && *size < 0.1 * 1296.0 * 50.0 * 12.0),
            "{sizes:?}"
        );
    }
}

#[test]
fn the_bytes_do_not_depend_on_the_thread_count() {
    let source = sheet(70, 24);
    for options in on_each_backend() {
        let with = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| round_trip(&source, 1e-4, options.clone()).bytes)
        };
        assert!(with(1) == with(5));
    }
}
