//! What the encoder chooses by bytes, and that each choice pays.

mod common;

use common::clips::{cloth, shard, shards, tentacle};
use common::{Trip, bits, clip, grids, on_each_backend, ripple, rippling, round_trip};
use i3d_gpu::PropertySummary;
use i3d_gpu::coding::fill::Fill;
use i3d_gpu::encode::{Ablation, Effort, Options};
use i3d_gpu::io::generated::grid;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::Clip;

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
        assert!(found(&many).forms.iter().all(|&form| form == "rigid") && found(&many).bodies[0] == 30);
        let motion = |trip: &Trip| trip.bytes.len() as u64 - trip.part("reference pose") - trip.part("faces");
        assert!(motion(&many) < motion(&few) * 5 / 4, "36 times the vertices: {} from {}", motion(&many), motion(&few));
    }
    assert!(gain(&shards(30, 8, 60), 1e-3, Ablation::Bodies) < 0.6);
}

#[test]
fn pieces_with_one_motion_are_one_body() {
    let source = clip(grids(5, 60), 60, |vertex, frame| {
        shard(vertex / 25 % 20, 15, vertex % 25 / 5 * 15 + vertex % 5 + vertex / 500 * 5, frame)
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
    let gains = [Ablation::Knobs, Ablation::Learning].map(|stage| gain(&tentacle(30, 90), 1e-4, stage));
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
    let stages = [Clustering, Mmd, CutSearch, Regions, Reuse, PerAxis, Prediction, Boosts, Blending, Recombination];
    let (source, options) = (tentacle(24, 70), Options { segment_frames: Some(30), ..Options::default() });
    let size = |without| round_trip(&source, 1e-4, Options { without, ..options.clone() }).bytes.len();
    for stage in stages.into_iter().chain(Fill::ALL.map(Tables)) {
        let must_cost = matches!(stage, Prediction | Tables(_));
        assert!(size(vec![stage]) > if must_cost { size(vec![]) } else { 0 }, "{stage:?}");
    }
}
