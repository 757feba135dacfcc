//! Files whose segments have several submeshes.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::sync::Arc;

use i3d_gpu::encode::{Effort, Options};
use i3d_gpu::format::container::{ChunkWriter, Tag};
use i3d_gpu::format::import::Import;
use i3d_gpu::format::track::SegmentEntry;
use i3d_gpu::io::generated::grid;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{Kind, NORMALS, Scope, Source, Timing, Topology, Value};
use i3d_gpu::{Decoder, ErrorKind};

use crate::common::cases::{cut_every, in_submeshes};
use crate::common::clips::{cloth, shards, swirl, turned};
use crate::common::folder::Folder;
use crate::common::parts::{joined, parts_with};
use crate::common::stage::{SIDE, Stage};
use crate::common::{bits, chunks, clip, decode, encode, on_each_backend, ripple, rippling, round_trip, worst_error};

fn open(file: &[u8]) -> Decoder<Cursor<&[u8]>> {
    Decoder::new(Cursor::new(file)).unwrap()
}

fn count_chunks(file: &[u8], tag: &[u8; 4]) -> usize {
    chunks(file).into_iter().filter(|chunk| file[chunk.start..].starts_with(tag)).count()
}

#[test]
fn every_kind_of_clip_keeps_its_bound() {
    let clips = [
        (rippling(30, 50), 1e-4, "pca"),
        (cloth(), 2e-4, "cloth"),
        (shards(18, 7, 50), 1e-3, "bodies"),
        (swirl(900, 30), 1e-3, "pca"),
        (rippling(30, 10), 0.0, "lossless"),
    ];
    for options in on_each_backend() {
        for (source, tolerance, form) in &clips {
            let trip = round_trip(source, *tolerance, Options { submesh_vertices: 300, ..options.clone() });
            let found = &trip.summary.properties[0];
            assert!(found.submeshes.iter().all(|&count| count == found.vertices.div_ceil(300)), "{found:?}");
            assert!(found.forms.contains(form), "{found:?}");
            assert!(count_chunks(&trip.bytes, b"SUBM") == 1 && trip.part("submeshes") > 0);
            assert_eq!(trip.summary.parts.iter().map(|part| part.1).sum::<u64>(), trip.bytes.len() as u64);
        }
    }
}

#[test]
fn a_mesh_that_fits_has_no_chunk_of_submeshes() {
    let trip = round_trip(&rippling(20, 20), 1e-4, in_submeshes(400, 20));
    assert_eq!((count_chunks(&trip.bytes, b"SUBM"), &trip.summary.properties[0].submeshes[..]), (0, &[1][..]));
}

#[test]
fn duplicates_stay_together_and_holds_stay_still_across_borders_and_cuts() {
    let faces = grid(16);
    let origins = faces.corners();
    let soup = Topology::new(origins.len(), faces.sizes().into(), (0..origins.len() as u32).collect()).unwrap();
    let resting = |origin: usize| origin % 30..origin % 30 + origin % 17;
    let source = clip(soup, 50, |vertex, frame| {
        let origin = origins[vertex] as usize;
        ripple(16, origin, if resting(origin).contains(&frame) { resting(origin).start } else { frame })
    });
    let trip = round_trip(&source, 1e-3, in_submeshes(origins.len() / 3, 20));
    assert!(trip.is_lossy() && trip.summary.properties[0].submeshes[0] >= 3);
    for (vertex, origin) in origins.iter().enumerate() {
        let first = origins.iter().position(|other| other == origin).unwrap();
        let at = |vertex, frame| bits(&trip.decoded, vertex, frame);
        assert!((0..50).all(|frame| at(vertex, frame) == at(first, frame)), "vertex {vertex} leaves {first}");
        let rest = resting(*origin as usize);
        assert!(rest.clone().all(|frame| at(vertex, frame) == at(vertex, rest.start)), "vertex {vertex} moves");
    }
}

#[test]
fn seams_attributes_and_normals_rest_on_the_whole_mesh() {
    let normal = |vertex: usize, frame: usize| {
        let (sin, cos) = (0.05 * (vertex + frame) as f64).sin_cos();
        [0.6 * sin, 0.6 * cos, 0.8].map(|part| part as f32)
    };
    let mut stage = Stage::default();
    stage.mesh("left", None, Timing::Keys, |vertex, frame| ripple(SIDE, vertex, frame));
    stage.mesh("right", None, Timing::Keys, |vertex, frame| ripple(SIDE, vertex, frame + 5 * (vertex / SIDE)));
    stage.field(0, "wet", Timing::Keys, |vertex, frame| [ripple(SIDE, vertex, frame)[2].max(0.0)]);
    stage.field(0, "tint", Timing::Keys, |vertex, frame| [0, 3, 7, 9].map(|lag| ripple(SIDE, vertex, frame + lag)[2]));
    let normals = stage.property(0, NORMALS, (Kind::Normal, 3, Timing::Keys), move |frame| {
        Some(Value::Floats((0..SIDE * SIDE).flat_map(|vertex| normal(vertex, frame)).collect()))
    });
    stage.0.properties[normals].scope = Scope::Vertex;
    let source = stage.clip(40);
    let tolerances = [1e-3, 2e-3, 1e-3, 1e-3, 1.0];
    let file = encode(&source, &tolerances, in_submeshes(30, 16)).unwrap().0;
    let decoded = decode(&file).unwrap();
    let summary = open(&file).summary().unwrap();
    for (property, tolerance) in tolerances.into_iter().enumerate().take(normals) {
        assert!(summary.properties[property].submeshes.iter().all(|&count| count == 3));
        assert!(worst_error(&source, &decoded, property) <= tolerance, "property {property}");
    }
    for (number, frame) in decoded.frames().iter().enumerate() {
        let [left, right] = [0, 1].map(|property| &frame.floats(property).unwrap()[..3 * SIDE]);
        assert_eq!(left, right, "the seam opens in frame {number}");
        for (vertex, found) in frame.floats(normals).unwrap().chunks(3).enumerate() {
            let chord = found.iter().zip(normal(vertex, number)).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt();
            assert!(chord < 1.01f32.to_radians(), "normal {vertex} of frame {number}");
        }
    }
}

#[test]
fn parts_join_although_their_submeshes_differ() {
    // The sheet turns, so each part cuts it elsewhere.
    let source = clip(grid(24), 40, |vertex, frame| turned(ripple(24, vertex, frame), 0.04 * frame as f64));
    let options = Options { submesh_vertices: 200, ..Options::default() };
    let file = joined(&parts_with(&source, &["0-14", "15-27", "28-39"], &["0.0002"], &options));
    assert_eq!(count_chunks(&file, b"SUBM"), 3);
    let found = &open(&file).summary().unwrap().properties[0];
    assert!(found.spans == 1 && found.submeshes.iter().all(|&count| count == 3), "{found:?}");
    assert!(worst_error(&source, &decode(&file).unwrap(), 0) <= 2e-4);
}

#[test]
fn regions_and_bodies_are_numbered_through_all_submeshes() {
    let trip = round_trip(&shards(18, 7, 50), 1e-3, in_submeshes(300, 50));
    assert_eq!((trip.summary.properties[0].regions[0], trip.summary.properties[0].bodies[0]), (0, 18));
    let labels = open(&trip.bytes).regions(0, 0.0).unwrap();
    assert!(labels.chunks(49).all(|shard| shard.iter().all(|&label| label == shard[0])));
    assert!(BTreeSet::from_iter(labels).into_iter().eq(0..18));

    let trip = round_trip(&rippling(30, 30), 1e-4, in_submeshes(300, 30));
    let regions = trip.summary.properties[0].regions[0] as u32;
    assert!(regions >= 3 && BTreeSet::from_iter(open(&trip.bytes).regions(0, 0.0).unwrap()).into_iter().eq(0..regions));
}

#[test]
fn info_counts_the_submeshes_and_names_the_form_of_most_vertices() {
    // The last third is noise, which is smallest without loss.
    let mut random = Random(6);
    let source = clip(grid(30), 20, |vertex, frame| {
        let [x, y, z] = ripple(30, vertex, frame);
        [x, 3.0 * y, if vertex < 600 { z } else { (random.below(2) as f64) / 8.0 }]
    });
    let folder = Folder::new();
    folder.write("a.i3d", round_trip(&source, 1e-4, in_submeshes(300, 20)).bytes);
    let found = &folder.json("info a.i3d")["objects"][0]["compressed"][0];
    assert!(found["submeshes"][0] == 3 && found["forms"][0] != "lossless" && found["is_sampled"] == false, "{found}");
}

/// A file whose first segment's entry in the index is changed.
fn with_entry(file: &[u8], change: impl FnOnce(&mut SegmentEntry, &mut ChunkWriter<Vec<u8>>)) -> Vec<u8> {
    let (mut input, mut index) = Import::open("a file".into(), Cursor::new(file)).unwrap();
    let mut output = ChunkWriter::new(Vec::new()).unwrap();
    index.rename(|tag, id| input.copy(tag, id, &mut output)).unwrap();
    change(&mut index.tracks[0].segments[0], &mut output);
    output.finish(&index.write()).unwrap().0
}

#[test]
fn submeshes_that_do_not_match_lose_only_their_own_segment() {
    let options = Options { effort: Effort::Fast, submesh_vertices: 134, ..cut_every(10) };
    let file = encode(&rippling(20, 20), &[1e-3], options).unwrap().0;
    let with_chunk = |payload: &[u8]| {
        with_entry(&file, |entry, output| entry.submeshes = Some(output.write(Tag::Submeshes, payload).unwrap()))
    };
    let cases = [
        (with_entry(&file, |entry, _| entry.coded.truncate(2)), "3 submeshes where the index has 2"),
        (with_entry(&file, |entry, _| entry.submeshes = Some(entry.faces)), "not what the index says"),
        (with_entry(&file, |entry, _| entry.coded[2].chunk = entry.coded[0].chunk), "submesh 2"),
        (with_chunk(&[3, 100, 100, 100, 1]), "300 vertices, and the mesh 400"),
        (with_chunk(&[3, 0, 200, 1, 200, 1, 1]), "empty"),
        (with_chunk(&[3, 100, 100, 200, 1, 0]), "entropy code"),
    ];
    let last = Arc::clone(decode(&file).unwrap().frames()[19].floats(0).unwrap());
    for (damaged, cause) in cases {
        let mut decoder = Decoder::within(Cursor::new(&damaged), 1 << 30).unwrap();
        let error = decoder.frame(0).unwrap_err();
        assert!(error.kind() == ErrorKind::Corrupt && error.to_string().contains(cause), "{error}");
        assert!(*decoder.frame(19).unwrap().floats(0).unwrap() == last);
    }
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let source = rippling(40, 30);
    let on = |threads: usize| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| encode(&source, &[1e-3], in_submeshes(250, 15)).unwrap().0)
    };
    assert!(on(1) == on(5));
}
