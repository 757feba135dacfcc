//! What the encoder chooses by bytes, and that each choice pays.

mod common;

use common::clips::{cloth, shard, shards, tentacle};
use common::{Trip, bits, clip, grids, on_each_backend, ripple, rippling, round_trip};
use i3d_gpu::PropertySummary;
use i3d_gpu::coding::fill::Fill;
use i3d_gpu::encode::{Ablation, Effort, Options};
use i3d_gpu::io::generated::grid;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{Clip, Topology};

fn found(trip: &Trip) -> &PropertySummary {
    &trip.summary.properties[0]
}

/// The size with a stage over the size without it.
fn gain(source: &Clip, tolerance: f64, stage: Ablation) -> f64 {
    let size = |without| round_trip(source, tolerance, Options { without, ..Options::default() }).bytes.len() as f64;
    size(vec![]) / size(vec![stage])
}

#[test]
fn rigid_pieces_cost_their_motion_whatever_their_vertex_count() {
    for effort in [Effort::Fast, Effort::Default] {
        let [few, many] =
            [4, 24].map(|side| round_trip(&shards(30, side, 60), 1e-3, Options { effort, ..Options::default() }));
        assert!(found(&many).forms.iter().all(|&form| form == "bodies") && found(&many).bodies[0] == 30);
        let motion = |trip: &Trip| trip.bytes.len() as u64 - trip.part("reference pose") - trip.part("faces");
        assert!(motion(&many) < motion(&few) * 5 / 4, "36 times the vertices: {} from {}", motion(&many), motion(&few));
    }
    assert!(gain(&shards(30, 8, 60), 1e-3, Ablation::Bodies) < 0.6);
}

#[test]
fn pieces_with_one_motion_are_one_body() {
    let source = clip(grids(5, 60), 60, |vertex, frame| {
        shard(vertex / 25 % 20, 15, vertex % 25 / 5 * 15 + vertex % 5 + vertex / 500 * 5, frame).map(|x| x + 30.0)
    });
    assert_eq!(found(&round_trip(&source, 1e-3, Options::default())).bodies, [20]);
}

#[test]
fn bodies_and_soft_pieces_share_a_mesh_across_cuts() {
    // The first piece ripples, and the second is rigid until it dents.
    let source =
        clip(grids(8, 40), 70, |vertex, frame| match (vertex / 64, shard(vertex / 64, 8, vertex % 64, frame)) {
            (0, _) => ripple(8, vertex, frame),
            (1, [x, y, z]) if frame > 40 && vertex % 64 == 20 => [x, y, z + 0.01],
            (_, position) => position,
        });
    for options in on_each_backend() {
        let trip = round_trip(&source, 2e-4, Options { segment_frames: Some(35), ..options });
        assert_eq!(found(&trip).bodies, [39, 38]);
        assert!((0..8).all(|frame| bits(&trip.decoded, 500, frame) == bits(&trip.decoded, 500, 0)), "rest is still");
    }
}

#[test]
fn pieces_are_bodies_for_as_long_as_they_are_rigid() {
    let with = |change: fn([f64; 3], usize) -> [f64; 3]| {
        let source = clip(grids(6, 40), 70, |v, frame| change(shard(v / 36, 6, v % 36, frame), frame));
        round_trip(&source, 2e-4, Options::default()).summary.properties.remove(0)
    };
    let hidden_at_the_end = with(|point, frame| if frame < 55 { point } else { [0.0; 3] });
    assert_eq!((hidden_at_the_end.bodies[0], hidden_at_the_end.cuts[0]), (40, 54.0));
    let odd_first_frame = with(|point, frame| point.map(|x| if frame == 0 { 1.01 * x } else { x }));
    assert_eq!(odd_first_frame.bodies[..2], [0, 40]);
}

#[test]
fn an_object_that_shatters_after_the_first_window_becomes_bodies() {
    // Tiles that share their corners lie still, and then go their own ways.
    let source = clip(grids(3, 64), 60, |vertex, frame| {
        let (tile, time) = (vertex / 9, frame.saturating_sub(30) as f64);
        let [x, y] = [vertex % 3, vertex % 9 / 3].map(|place| place as f64);
        let (sin, cos) = (0.002 * time * (tile + 1) as f64).sin_cos();
        [2.0 * (tile % 8) as f64 + x * cos, 2.0 * (tile / 8) as f64 + y, x * sin + 0.1 * time * (tile as f64).sin()]
    });
    let trip = round_trip(&source, 1e-3, Options { segment_frames: Some(25), ..Options::default() });
    assert_eq!(found(&trip).bodies.last(), Some(&64));
}

#[test]
fn a_mesh_far_from_the_origin_stays_lossy_while_a_grid_fits() {
    // Jerky motion of low rank, which lossless coding cannot follow.
    let source = clip(grid(30), 40, |v, frame| {
        [0, 1, 2].map(|c| 5000.0 + Random((3 * v + c) as u64).signed() * (1.0 + Random(frame as u64).signed()))
    });
    assert!(round_trip(&source, 1e-3, Options::default()).is_lossy());
}

#[test]
fn particles_that_jump_from_a_parking_place_are_no_larger_than_without_loss() {
    let source = clip(Topology::points(600), 80, |vertex, frame| match frame.checked_sub(vertex % 50) {
        Some(age @ 0..30) => [0, 1, 2].map(|c| age as f64 * 0.03 * Random((3 * vertex + c) as u64).signed()),
        _ => [300.0; 3],
    });
    let [lossy, lossless] = [1e-3, 0.0].map(|tolerance| round_trip(&source, tolerance, Options::default()).bytes.len());
    assert!(lossy < lossless * 11 / 10, "{lossy} against {lossless}");
}

#[test]
fn wrinkling_cloth_takes_the_cloth_form_and_a_skinned_mesh_does_not() {
    for options in on_each_backend() {
        assert_eq!(found(&round_trip(&cloth(), 2e-4, options.clone())).forms.last(), Some(&"cloth"));
        assert_eq!(found(&round_trip(&tentacle(30, 60), 1e-4, options)).forms, ["pca"]);
    }
    assert!(gain(&cloth(), 2e-4, Ablation::Cloth) < 0.85);
}

#[test]
fn a_cut_is_made_where_it_saves_bytes() {
    // One half shakes until frame 37 and the other after it, so one basis for both would spread each over the other.
    let source = clip(grid(40), 110, |vertex, frame| {
        let ([x, y, _], shakes) = (ripple(40, vertex, 0), (vertex % 40 < 20) == (frame < 37));
        let lift = if shakes { 0.003 * Random((1000 * vertex + frame) as u64).signed() } else { 0.0 };
        [x + 0.01 * frame.abs_diff(37) as f64, y, lift]
    });
    let trip = round_trip(&source, 1e-4, Options::default());
    assert!(matches!(found(&trip).cuts[..], [cut] if (cut - 37.0).abs() <= 2.0), "{:?}", found(&trip).cuts);

    // A swerve is a plain change of motion too, but one more curve holds it.
    let swerve = clip(grid(30), 100, |vertex, frame| {
        let [x, y, z] = ripple(30, vertex, frame);
        [x + 0.1 * frame.min(40) as f64, y, z + 0.1 * frame.saturating_sub(40) as f64]
    });
    assert!(gain(&swerve, 1e-4, Ablation::CutSearch) < 0.95);
}

#[test]
fn blocks_gain_by_their_own_knobs_and_by_learning() {
    let gains = [Ablation::Parameters, Ablation::Learning].map(|stage| gain(&tentacle(30, 90), 1e-4, stage));
    assert!(gains[0] < 0.99 && gains[1] < 0.95, "{gains:?}");
}

#[test]
fn parked_vertices_are_exact_and_cost_the_rest_little() {
    let is_parked = |vertex: usize, frame: usize| vertex % 300 == 7 && (frame < 20 || vertex > 800);
    for far in [1e4, -1e30] {
        let source = clip(
            grid(30),
            50,
            |v, frame| if is_parked(v, frame) { [far, 0.5, v as f64] } else { ripple(30, v, frame) },
        );
        for options in on_each_backend() {
            let options = Options { segment_frames: Some(20), ..options };
            let (parked, plain) =
                (round_trip(&source, 1e-4, options.clone()), round_trip(&rippling(30, 50), 1e-4, options));
            assert_eq!(bits(&parked.decoded, 307, 19), bits(&source, 307, 19));
            assert!(parked.bytes.len() < 2 * plain.bytes.len(), "{} against {}", parked.bytes.len(), plain.bytes.len());
        }
    }
}

#[test]
fn the_bound_holds_without_any_one_stage() {
    use Ablation::*;
    let stages =
        [Clustering, Mmd, CutSearch, Regions, Reuse, PerAxis, Prediction, StepOffsets, Blending, Recombination];
    let (source, options) = (tentacle(24, 70), Options { segment_frames: Some(30), ..Options::default() });
    let size = |without| round_trip(&source, 1e-4, Options { without, ..options.clone() }).bytes.len();
    for stage in stages.into_iter().chain(Fill::ALL.map(Tables)) {
        let without = size(vec![stage]);
        assert!(without > size(vec![]) || !matches!(stage, Prediction | Tables(_)), "{stage:?} earns nothing");
    }
}

#[test]
fn a_sampled_covariance_does_not_miss_a_small_moving_patch() {
    let source = clip(grid(150), 64, |vertex, frame| {
        let (x, y) = ((vertex % 150) as f64 / 150.0, (vertex / 150) as f64 / 150.0);
        let wave = |k: f64| (0.04 * k * frame as f64 + 25.0 * (x * k.sin() + y * k.cos()) + k * k).sin() / (3.0 + k);
        let height = 0.06 * (1.0 - (x - 0.43).hypot(y - 0.52) / 0.06).max(0.0);
        let lift = |axis: usize| {
            height * (1..=20).map(|k| wave(k as f64) * (k as f64 * (1.0 + axis as f64)).cos()).sum::<f64>()
        };
        [x + lift(0), y + lift(1), 0.05 * (5.0 * x).sin() * (4.0 * y).cos() + lift(2)]
    });
    let trip = round_trip(
        &source,
        1e-4,
        Options { effort: Effort::Fast, without: vec![Ablation::Cloth], ..Options::default() },
    );
    let [corrections, coefficients] = ["corrections", "coefficients"].map(|part| trip.part(part));
    assert!(4 * corrections < coefficients, "{corrections} and {coefficients} bytes");
}
