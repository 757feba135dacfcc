//! Geometry that has broken other compressors, on every back end.

mod common;

use common::{bits, clip, encode, grids, on_each_backend, ripple, rippling, round_trip};
use i3d_gpu::encode::{Effort, Options};
use i3d_gpu::io::generated::grid;
use i3d_gpu::jobs::resolve_tolerances;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{Clip, Frame, Scene, Source, Topology};

fn default_tolerance(clip: &Clip) -> f64 {
    resolve_tolerances(&mut clip.clone(), &mut clip.scene().clone(), &[]).unwrap()[0]
}

fn cut_every(frames: usize, options: Options) -> Options {
    Options { segment_frames: Some(frames), ..options }
}

#[test]
fn a_cube_of_six_pieces_does_not_crack() {
    let rest = |vertex: usize| {
        let mut at = [vertex % 9, vertex / 9 % 9, 8 * (vertex / 81 % 2)];
        at.rotate_right(vertex / 162);
        at
    };
    let source = clip(grids(9, 6), 50, |vertex, frame| {
        let [x, y, z] = rest(vertex).map(|x| x as f64 / 8.0);
        let time = 0.15 * frame as f64;
        [x + 0.1 * (4.0 * y + time).sin(), y + 0.1 * (5.0 * z * x - time).sin(), z + 0.1 * (3.0 * x + time).cos()]
    });
    for options in on_each_backend() {
        let trip = round_trip(&source, 1e-3, cut_every(20, options));
        let seams: Vec<_> =
            (0..486).flat_map(|a| (0..a).map(move |b| (a, b))).filter(|&(a, b)| rest(a) == rest(b)).collect();
        assert!(trip.is_lossy() && seams.len() > 100);
        assert!(
            seams
                .iter()
                .all(|&(a, b)| (0..50).all(|frame| bits(&trip.decoded, a, frame) == bits(&trip.decoded, b, frame)))
        );
    }
}

#[test]
fn vertices_that_meet_or_part_later_are_welded_while_together() {
    // The second sheet lies on the first, except in the middle segments.
    let source = clip(grids(12, 2), 80, |vertex, frame| {
        let [x, y, z] = ripple(12, vertex % 144, frame);
        [x, y, z + if vertex >= 144 && (30..50).contains(&frame) { 0.01 } else { 0.0 }]
    });
    for options in on_each_backend() {
        let trip = round_trip(&source, 1e-3, cut_every(10, options));
        let mut together = (0..19).chain(61..80);
        assert!(
            together
                .all(|frame| (0..144).all(|v| bits(&trip.decoded, v, frame) == bits(&trip.decoded, v + 144, frame)))
        );
    }
}

fn assert_still_where_the_source_is(source: &Clip, decoded: &Clip, vertices: usize) {
    let samples = (0..vertices).flat_map(|vertex| (1..source.times().len()).map(move |frame| (vertex, frame)));
    let still: Vec<_> = samples.filter(|&(v, frame)| bits(source, v, frame) == bits(source, v, frame - 1)).collect();
    assert!(still.len() > vertices);
    for (vertex, frame) in still {
        assert_eq!(bits(decoded, vertex, frame), bits(decoded, vertex, frame - 1), "vertex {vertex}, frame {frame}");
    }
}

#[test]
fn what_is_still_stays_still_across_cuts() {
    let pinned = clip(grid(16), 60, |vertex, frame| ripple(16, vertex, if vertex % 16 < 8 { 0 } else { frame }));
    let paused = clip(grid(16), 60, |vertex, frame| ripple(16, vertex, frame.min(17) + frame.saturating_sub(37)));
    // Every vertex pauses at its own time and for its own length, so holds meet cuts in every way.
    let staggered =
        clip(grid(16), 60, |v, frame| ripple(16, v, frame.min(v % 41) + frame.saturating_sub(v % 41 + 1 + v % 7)));
    for options in on_each_backend() {
        for (source, frames) in [(&pinned, 25), (&paused, 11), (&staggered, 13), (&staggered, 2)] {
            let trip = round_trip(source, 1e-3, cut_every(frames, options.clone()));
            assert!(frames == 2 || trip.is_lossy());
            assert_still_where_the_source_is(source, &trip.decoded, 256);
        }
    }
}

#[test]
fn a_pin_holds_between_pca_and_lossless_segments() {
    // Most vertices go too far out for any grid, which makes the later segments lossless. One stays parked out there.
    let source = clip(grid(16), 40, |vertex, frame| match vertex % 16 {
        0 if vertex == 0 => [1e9, 0.123, 0.0],
        4.. if frame > 20 => [1e9, frame as f64, vertex as f64],
        _ => ripple(16, vertex, if vertex % 16 < 4 { 0 } else { frame }),
    });
    for options in on_each_backend() {
        let trip = round_trip(&source, 1e-3, cut_every(10, options));
        assert!(trip.part("lossless segments") > 0 && trip.part("basis") > 0);
        assert_still_where_the_source_is(&source, &trip.decoded, 256);
    }
}

#[test]
fn the_default_keeps_millimetre_detail_on_a_long_strip() {
    // 100 m of coarse quads, then a patch with edges of 1 mm that has most of the vertices.
    let along = |column: usize| if column < 10 { 10.0 * column as f64 } else { 100.0 + 0.001 * (column - 10) as f64 };
    let source =
        clip(grid(40), 12, |v, frame| [along(v % 40), 0.001 * (v / 40) as f64, 0.0005 * ((v + frame) as f64).sin()]);
    let tolerance = default_tolerance(&source);
    assert!(tolerance < 5e-5, "{tolerance}");
    on_each_backend().into_iter().for_each(|options| _ = round_trip(&source, tolerance, options));
}

#[test]
fn place_and_unit_do_not_matter() {
    let placed =
        |offset: f64, scale: f64| clip(grid(40), 40, |v, frame| ripple(40, v, frame).map(|x| x * scale + offset));
    for options in on_each_backend() {
        for source in [150.0, 100_000.0].map(|offset| placed(offset, 1.0)) {
            for tolerance in [default_tolerance(&source), 1e-3] {
                round_trip(&source, tolerance, options.clone());
            }
        }
        let size = |source: Clip| round_trip(&source, default_tolerance(&source), options.clone()).bytes.len() as f64;
        let [metres, centimetres] = [1.0, 100.0].map(|scale| size(placed(0.0, scale)));
        assert!((centimetres / metres - 1.0).abs() < 0.01, "{metres} bytes in m, {centimetres} in cm");
    }
}

#[test]
fn debris_can_fly_a_hundred_sizes_away() {
    let source = clip(grids(4, 30), 60, |vertex, frame| {
        let (piece, time) = ((vertex / 16) as f64, frame as f64 / 59.0);
        let [x, y] = [vertex % 4, vertex / 4 % 4].map(|i| 0.03 * i as f64);
        let (sin, cos) = (piece * time).sin_cos();
        [
            piece / 30.0 + x * cos + 100.0 * time * piece.sin(),
            y + 100.0 * time * piece.cos(),
            x * sin - 30.0 * time * time,
        ]
    });
    for options in on_each_backend() {
        assert!(round_trip(&source, default_tolerance(&source), options).is_lossy());
    }
}

#[test]
fn the_bound_holds_on_half_steps_and_near_the_spacing_of_floats() {
    let halves = clip(grid(14), 20, |v, frame| ripple(14, v, frame).map(|x| ((x * 64.0).round() + 0.5) / 64.0));
    let smooth = rippling(14, 20);
    for options in on_each_backend() {
        for tolerance in [1.0 / 64.0, 1.0 / 128.0, 1e-6, 3e-7, 1e-7, 1e-9, 1e-300, 1e3, 1e300] {
            round_trip(&halves, tolerance, cut_every(8, options.clone()));
            round_trip(&smooth, tolerance, options.clone());
        }
    }
}

#[test]
fn a_tolerance_of_zero_keeps_every_bit() {
    let odd = [-0.0, 1e-42, f32::MAX.into(), f32::MIN.into()];
    let source =
        clip(grid(70), 9, |v, frame| if v % 97 == 0 { [odd[(v + frame) % 4]; 3] } else { ripple(70, v, frame) });
    let trip = round_trip(&source, 0.0, cut_every(5, Options::default()));
    assert!(
        (0..4900).all(|vertex| (0..9).all(|frame| bits(&source, vertex, frame) == bits(&trip.decoded, vertex, frame)))
    );
}

#[test]
fn extreme_magnitudes_keep_the_bound() {
    for options in on_each_backend() {
        for scale in [1e-40, 1e-30, 1e-20, 1e20, 1e30, 3e38] {
            let source =
                clip(grid(10), 30, |v, frame| ripple(10, v, if v < 10 { 0 } else { frame }).map(|x| x * scale));
            round_trip(&source, default_tolerance(&source), cut_every(20, options.clone()));
        }
    }
}

#[test]
fn ramps_zeros_and_flat_sheets_keep_the_bound() {
    let ramp =
        clip(Topology::points(1667), 20, |v, frame| [1, 2, 3].map(|axis| (3 * (1667 * frame + v) + axis) as f64));
    let zeros = clip(grid(20), 20, |_, _| [0.0; 3]);
    let flat = clip(grid(20), 20, |v, frame| [ripple(20, v, frame)[0], ripple(20, v, frame)[1], 0.0]);
    for options in on_each_backend() {
        for source in [&ramp, &zeros, &flat] {
            for tolerance in [default_tolerance(source), 0.01] {
                round_trip(source, tolerance, options.clone());
            }
        }
    }
}

#[test]
fn noise_never_grows_past_its_raw_size() {
    let mut random = Random(1);
    let white = clip(Topology::points(600), 30, |_, _| [0; 3].map(|_| random.signed()));
    // Every bit random but the exponent's highest, which keeps the values finite.
    let hostile = clip(Topology::points(600), 30, |_, _| {
        [0; 3].map(|_| f32::from_bits(random.bits() as u32 & !(1 << 30)).into())
    });
    for options in on_each_backend() {
        for (source, tolerance) in
            [&white, &hostile].into_iter().flat_map(|source| [1e-4, 1e-6, 1e-9, 0.0].map(|t| (source, t)))
        {
            let bytes = round_trip(source, tolerance, options.clone()).bytes.len();
            assert!(bytes as f64 <= 1.01 * (600 * 30 * 12) as f64, "{bytes} bytes at {tolerance}");
        }
    }
}

#[test]
fn any_order_and_any_faces_come_back() {
    let mut random = Random(2);
    let mut shuffled: Vec<u32> = (0..420).collect();
    (1..420).for_each(|i| shuffled.swap(i, random.below(i + 1)));
    // After the grid: a quad, a heptagon, degenerate faces, and three more faces on one edge. 20 vertices are unused.
    let odd: [&[u32]; 8] =
        [&[0, 1, 21, 20], &[5, 6, 7, 27, 47, 46, 45], &[9, 9, 9], &[3, 4], &[8], &[0, 1, 99], &[1, 0, 98], &[0, 1, 99]];
    let mesh = grid(20);
    let faces: Vec<&[u32]> = mesh.faces().chain(odd).collect();
    let corners = faces.concat().into_iter().map(|vertex| shuffled[vertex as usize]).collect();
    let topology = Topology::new(420, faces.iter().map(|face| face.len() as u32).collect(), corners).unwrap();
    let source =
        clip(topology, 25, |v, frame| ripple(20, shuffled.iter().position(|&to| to as usize == v).unwrap(), frame));
    for options in on_each_backend() {
        assert!(round_trip(&source, 1e-3, options).is_lossy());
    }
}

#[test]
fn tiny_clips_work() {
    for options in on_each_backend() {
        for (vertices, frames) in
            [1, 2, 63, 64, 65].into_iter().flat_map(|n| [1, 2, 3, 5, 40].map(|frames| (n, frames)))
        {
            let source = clip(Topology::points(vertices), frames, |v, frame| ripple(8, v, frame));
            round_trip(&source, default_tolerance(&source), options.clone());
            round_trip(&source, 0.01, Options { effort: Effort::Max, ..cut_every(4, options.clone()) });
        }
        assert!(round_trip(&rippling(40, 1), 1e-3, options).is_lossy());
    }
}

#[test]
fn a_clip_that_starts_as_a_point_gets_a_sane_default() {
    let grown = default_tolerance(&rippling(15, 1));
    for topology in [grid(15), Topology::points(225)] {
        let source = clip(topology, 30, |v, frame| ripple(15, v, 0).map(|x| 3.0 + x * frame as f64 / 29.0));
        let tolerance = default_tolerance(&source);
        assert!((tolerance / grown - 1.0).abs() < 1e-3, "{tolerance} for {grown}");
        on_each_backend().into_iter().for_each(|options| assert!(round_trip(&source, tolerance, options).is_lossy()));
    }
}

#[test]
fn nan_and_infinity_are_refused_with_their_place() {
    for bad in [f64::NAN, f64::NEG_INFINITY] {
        let source =
            clip(grid(5), 6, |v, frame| if (v, frame) == (17, 4) { [0.0, bad, 0.0] } else { ripple(5, v, frame) });
        let error = encode(&source, &[default_tolerance(&source)], Options::default()).unwrap_err().to_string();
        assert!(error.contains("frame 4") && error.contains("vertex 17"), "{error}");
    }
}

#[test]
fn each_topology_is_a_span_of_its_own() {
    let quad = |corners: [u32; 4]| Topology::new(4, vec![4], corners.into()).unwrap();
    let spans = [
        (quad([0, 1, 3, 2]), 3),
        (Topology::points(0), 2),
        (quad([0, 1, 3, 2]), 1),
        (quad([0, 2, 3, 1]), 2),
        (grid(12), 30),
    ];
    // No span repeats another's frames, which would make those echoes.
    let span = |(topology, frames)| clip(topology, frames, |vertex, frame| ripple(12, vertex, frame + 10 * frames));
    let clips = spans.map(span);
    let frames =
        clips.iter().flat_map(Clip::frames).zip(0..).map(|(frame, time)| Frame { time: time.into(), ..frame.clone() });
    let source = Clip::new(Scene::single_mesh("spans"), frames.collect());
    for options in on_each_backend() {
        assert_eq!(round_trip(&source, 1e-3, options).summary.properties[0].spans, 5);
    }
}
