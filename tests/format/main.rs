//! The decoder against a slow one that follows docs/format.md.

mod clouds;
#[path = "../common/mod.rs"]
mod common;
mod data;
mod frozen;
mod repeats;
mod slow;
mod submeshes;
mod surfaces;

use std::collections::BTreeSet;
use std::io::Cursor;
use std::sync::Arc;

use common::cases::{ALL, read_asset};
use common::clips::cloth;
use common::parts::{joined, parts};
use common::stage::{SIDE, Stage};
use common::{decode, ripple, round_trip};
use i3d_gpu::Decoder;
use i3d_gpu::encode::Options;
use i3d_gpu::scene::{Clip, Frame, Kind, NORMALS, Source, Timing, Value};
use slow::Feature;

fn staged(frames: usize, build: impl FnOnce(&mut Stage)) -> Clip {
    let mut stage = Stage::default();
    build(&mut stage);
    stage.clip(frames)
}

/// Compares the decoders on a file, which must have the features that it is there to check.
fn assert_meets(name: &str, file: &[u8], features: &[Feature]) {
    let met = compare(name, file);
    let missing = Vec::from_iter(features.iter().filter(|feature| !met.contains(feature)));
    assert!(missing.is_empty(), "{name} lacks {missing:?}, and has {met:?}");
}

fn assert_same(name: &str, file: &[u8]) {
    compare(name, file);
}

fn compare(name: &str, file: &[u8]) -> BTreeSet<Feature> {
    let (slow, mut decoder) = (slow::decode(file), Decoder::new(Cursor::new(file)).unwrap());
    let clip = Clip::read(&mut decoder).unwrap();
    assert_eq!((&slow.times[..], slow.properties.len()), (clip.times(), clip.scene().properties.len()), "{name}");
    for (number, property) in slow.properties.iter().enumerate() {
        let place = format!("{name}: {}", clip.scene().describe(number));
        assert_eq!(property.name, clip.scene().properties[number].name);
        assert_eq!(Vec::from_iter(property.samples.iter().map(|it| it.frame)), decoder.keys(number), "{place}");
        for sample in &property.samples {
            let frame = &clip.frames()[sample.frame];
            assert!(sample.bytes == frame.values[number].as_ref().unwrap().bytes(), "{place} in frame {}", frame.time);
            let topology = frame.vertices(number).map(|it| &it.topology);
            let faces = sample.faces.as_ref().map(|it| (it.vertices, &it.sizes[..], &it.corners[..]));
            assert!(faces == topology.map(|it| (it.vertices(), it.sizes(), it.corners())), "{place}");
        }
    }
    slow.features
}

#[test]
fn every_mode_decodes_to_the_bits_that_the_page_gives() {
    ALL.iter().for_each(|(name, file)| assert_same(name, file));
}

/// The finer the grid, the more bits of an edge the stencil shifts away. The clip has several runs of frames.
#[test]
fn so_does_cloth_on_coarse_and_fine_grids() {
    for tolerance in [1e-3, 1e-5, 1e-6] {
        let trip = round_trip(&cloth(), tolerance, Options::default());
        assert!(trip.summary.properties[0].forms.contains(&"cloth"), "at {tolerance}");
        assert_same(&format!("cloth at {tolerance}"), &trip.bytes);
    }
}

#[test]
fn so_do_parts_and_what_they_join_to() {
    // Positions have a key in every third frame, and normals in every second.
    let mut stage = Stage::default();
    let cloth = stage.cloth("cloth", None);
    let dense = stage.1.remove(0);
    stage.1.push(Box::new(move |frame| dense(frame).filter(|_| frame % 3 == 0)));
    stage.property(cloth, NORMALS, (Kind::Normal, 3, Timing::Keys), |frame| {
        let normals = (0..SIDE * SIDE).flat_map(|vertex| [ripple(SIDE, vertex, frame.min(12))[2] as f32, 0.0, 1.0]);
        (frame % 2 == 0).then(|| Value::Floats(Arc::from_iter(normals)))
    });
    let clips = [
        (stage.clip(25), ["0-4", "5-13", "14-24"]),
        (read_asset("shot.usda"), ["1-1001", "1002-1002", "1003-1006"]),
        (read_asset("scene.abc"), ["1001-1002", "1003-1005", "1006-1008"]),
    ];
    for (clip, ranges) in clips {
        let files = parts(&clip, &ranges, &[]);
        files.iter().zip(ranges).for_each(|(file, range)| assert_same(range, file));
        [&files[1..], &files[..]].iter().for_each(|files| assert_same(&ranges.join(" "), &joined(files)));
    }
}

#[test]
fn a_part_of_format_1_joins_parts_of_format_2() {
    // The frozen part has the half frames from 4 to 7, and keys of its positions at whole frames.
    let old = frozen::files().remove("part.i3d").unwrap();
    let decoded = decode(&old).unwrap();
    let frame = |half: usize| {
        let mut values = decoded.frames()[half % 6].values.clone();
        if half % 2 == 1 {
            values[0] = None;
        }
        Frame { time: half as f64 / 2.0, values }
    };
    let source = Clip::new(decoded.scene().clone(), (0..25).map(frame).collect());
    let decoder = Decoder::new(Cursor::new(&old)).unwrap();
    let tolerances =
        [("positions", 0), ("wet", 1)].map(|(name, it)| format!("{name}={}", decoder.tolerance(it).unwrap()));
    let mut files = parts(&source, &["0-3.5", "7.5-12"], &tolerances.each_ref().map(String::as_str));
    files.push(old);

    let whole = joined(&files);
    assert_eq!(decode(&whole).unwrap().times(), source.times());
    assert_same("formats 1 and 2", &whole);
}
