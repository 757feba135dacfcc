//! Fresh files whose segments have several submeshes.

use std::io::Cursor;

use i3d_gpu::encode::{Ablation, Options};
use i3d_gpu::format::import::Import;
use i3d_gpu::io::generated::grid;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{Clip, Topology};

use crate::assert_same;
use crate::common::cases::cut_every;
use crate::common::clips::{cloth, shards, swirl};
use crate::common::{Trip, chunks, clip, grids, ripple, rippling, round_trip};

fn checked(name: &str, clip: &Clip, tolerance: f64, submesh_vertices: usize, options: Options) -> Trip {
    let trip = round_trip(clip, tolerance, Options { submesh_vertices, ..options });
    assert!(trip.summary.properties[0].submeshes.iter().all(|&count| count > 1), "{name} is not cut");
    assert_same(name, &trip.bytes);
    trip
}

/// Whether the first `SUBM` has labels, by the `num` after its list of sizes.
fn has_labels(trip: &Trip) -> bool {
    let chunk = chunks(&trip.bytes).into_iter().find(|chunk| trip.bytes[chunk.clone()].starts_with(b"SUBM")).unwrap();
    let payload = &trip.bytes[chunk][8..];
    let count = usize::from(payload[0]);
    let mut last_bytes = payload.iter().filter(|&&byte| byte < 128);
    *last_bytes.nth(1 + count).unwrap() == 0
}

#[test]
fn each_mode_decodes_in_submeshes() {
    let pca = Options { without: vec![Ablation::Cloth], ..cut_every(16) };
    let trip = checked("pca", &rippling(40, 30), 1e-4, 250, pca);
    assert!(has_labels(&trip) && trip.summary.properties[0].forms == ["pca"; 2]);

    let trip = checked("cloth", &cloth(), 2e-4, 400, Options::default());
    assert!(trip.summary.properties[0].forms.contains(&"cloth"));

    let trip = checked("bodies", &shards(12, 7, 40), 1e-3, 200, Options::default());
    assert!(trip.summary.properties[0].bodies[0] > 1);
}

#[test]
fn a_lossless_submesh_decodes_beside_a_lossy_one() {
    // The second sheet is so far out that its floats are farther apart than the tolerance.
    let sheets = clip(grids(20, 2), 24, |vertex, frame| {
        let offset = if vertex < 400 { 0.0 } else { 30_000.0 };
        ripple(20, vertex % 400, frame).map(|x| x + offset)
    });
    let trip = checked("mixed", &sheets, 1e-4, 400, Options::default());
    let (_, index) = Import::open("mixed".into(), Cursor::new(&trip.bytes)).unwrap();
    let has_pose = index.tracks[0].segments[0].coded.iter().map(|submesh| submesh.layout.is_some());
    assert_eq!(Vec::from_iter(has_pose), [true, false]);
    assert!(!has_labels(&trip));
}

#[test]
fn labels_decode_for_odd_faces_and_for_none() {
    // Faces of 1 to 6 corners, some with a vertex twice, beside a grid. The last row of vertices is loose.
    let mut random = Random(1);
    let mut sizes = grid(24).sizes()[..400].to_vec();
    let mut corners = grid(24).corners()[..sizes.iter().sum::<u32>() as usize].to_vec();
    for size in (1..=6).cycle().take(90) {
        let first = 240.0 + 230.0 * random.signed();
        sizes.push(size);
        corners.extend((0..size).map(|_| (first + 80.0 * random.signed().abs()) as u32));
    }
    let topology = Topology::new(576, sizes, corners).unwrap();
    let odd = clip(topology, 20, |vertex, frame| ripple(24, vertex, frame));
    assert!(has_labels(&checked("odd faces", &odd, 1e-4, 100, Options::default())));

    checked("points", &swirl(600, 20), 1e-4, 150, Options::default());
}
