//! The bound holds against the digits of text and against 64-bit floats, wherever the clip lies.

use std::fs::File;

use i3d_gpu::Decoder;
use i3d_gpu::scene::Source;
use serde_json::Value;

use crate::common::folder::Folder;
use crate::common::ripple;

type Frames = Vec<Vec<[f64; 3]>>;

const MAP: [f64; 3] = [512_345.678, 5_412_345.678, 100.0];
const SIDE: usize = 5;
const FRAMES: usize = 6;

/// A sheet of side 10, with six decimals.
fn sheet(offset: [f64; 3]) -> Frames {
    let point = |vertex, frame| {
        let near = ripple(SIDE, vertex, frame);
        [0, 1, 2].map(|axis| format!("{:.6}", 10.0 * near[axis] + offset[axis]).parse().unwrap())
    };
    (0..FRAMES).map(|frame| (0..SIDE * SIDE).map(|vertex| point(vertex, frame)).collect()).collect()
}

fn lines(start: &str, points: &[[f64; 3]]) -> String {
    points.iter().map(|[x, y, z]| format!("{start}{x} {y} {z}\n")).collect()
}

fn doubles(points: &[[f64; 3]]) -> Vec<u8> {
    points.as_flattened().iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn ply_header(format: &str, kind: &str) -> String {
    let columns = ["x", "y", "z"].map(|axis| format!("property {kind} {axis}\n")).concat();
    format!("ply\nformat {format} 1.0\nelement vertex {}\n{columns}end_header\n", SIDE * SIDE)
}

/// Saves the frames in one of four ways, and gives the path.
fn save(folder: &Folder, way: &str, frames: &Frames) -> &'static str {
    if way == "npy" {
        let shape = format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({FRAMES}, {}, 3), }}", SIDE * SIDE);
        let header = [b"\x93NUMPY\x01\0\x76\0", format!("{shape:117}\n").as_bytes()].concat();
        folder.write("in.npy", [header, doubles(&frames.concat())].concat());
        return "in.npy";
    }
    for (number, points) in frames.iter().enumerate() {
        match way {
            "obj" => folder.write(&format!("in/{number}.obj"), lines("v ", points) + "f 1 2 7\n"),
            "text" => folder.write(&format!("in/{number}.ply"), ply_header("ascii", "float") + &lines("", points)),
            _ => {
                let header = ply_header("binary_little_endian", "double");
                folder.write(&format!("in/{number}.ply"), [header.into_bytes(), doubles(points)].concat());
            }
        }
    }
    "in"
}

/// The coordinates in an OBJ, an array of doubles, or a PLY of positions alone.
fn coordinates(file: &[u8]) -> Vec<f64> {
    let text = String::from_utf8_lossy(file);
    let words = |text: &str| Vec::from_iter(text.split_whitespace().map(|word| word.parse::<f64>().unwrap()));
    let binary = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect();
    match text.split_once("end_header\n") {
        Some((header, rows)) if header.contains("ascii") => words(rows),
        Some((header, _)) => {
            assert!(header.contains("double x"), "{header}");
            binary(&file[header.len() + "end_header\n".len()..][..SIDE * SIDE * 24])
        }
        None if text.contains("'<f8'") => binary(&file[128..]),
        None => text.lines().filter_map(|line| line.strip_prefix("v ")).flat_map(words).collect(),
    }
}

/// The worst distance of `file`, written with an extension, from the frames.
fn output_error(folder: &Folder, file: &str, extension: &str, frames: &Frames) -> f64 {
    let pattern = if extension == "npy" { "out.npy".into() } else { format!("out/#.{extension}") };
    assert_eq!(folder.json(&format!("decompress {file} -f -o {pattern}"))["added_error"], 0.0);
    let mut names = Vec::from_iter((0..frames.len()).map(|number| pattern.replace('#', &number.to_string())));
    names.dedup();
    worst(&Vec::from_iter(names.iter().flat_map(|name| coordinates(&folder.read(name)))), &frames.concat())
}

fn worst(found: &[f64], wanted: &[[f64; 3]]) -> f64 {
    assert_eq!(found.len(), 3 * wanted.len());
    let distance = |(a, b): (&[f64], &[f64; 3])| (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum::<f64>().sqrt();
    found.chunks(3).zip(wanted).map(distance).fold(0.0, f64::max)
}

fn first_error(report: &Value, field: &str) -> f64 {
    report["errors"][0][field].as_f64().unwrap()
}

#[test]
fn a_scan_in_map_coordinates_holds_its_bound_in_every_format_that_can() {
    let frames = sheet(MAP);
    for way in ["obj", "text", "binary", "npy"] {
        let folder = Folder::new();
        let source = save(&folder, way, &frames);
        let report = folder.json(&format!("compress {source} --tolerance 0.001"));
        assert_eq!(first_error(&report, "tolerance"), 0.001);
        assert!(report["notes"].to_string().contains("origin"));
        let reported = first_error(&report, "worst_error");
        assert!(reported <= 0.001, "{way}");
        for extension in ["obj", "ply", "npy"] {
            assert!(output_error(&folder, "in.i3d", extension, &frames) <= reported, "{way} to {extension}");
        }
        let real = output_error(&folder, "in.i3d", "npy", &frames);
        for line in [format!("verify in.i3d {source}"), format!("compare {source} in.i3d --tolerance 0.001")] {
            assert!((first_error(&folder.json(&line), "worst_error") - real).abs() < 1e-8, "{way}: {line}");
        }
        let cache = folder.json("decompress in.i3d -o out.pc2");
        assert!((0.1..0.3).contains(&cache["added_error"].as_f64().unwrap()));
        assert!(cache["notes"].to_string().contains("adds up to"));
    }
}

#[test]
fn the_default_does_not_depend_on_where_a_clip_lies() {
    let [near, far] = [[0.0; 3], MAP].map(|offset| {
        let folder = Folder::new();
        save(&folder, "obj", &sheet(offset));
        first_error(&folder.json("compress in"), "tolerance")
    });
    assert!((far / near - 1.0).abs() < 1e-4, "{near} and {far}");
}

#[test]
fn verify_and_compare_see_a_change_that_f32_hides() {
    let folder = Folder::new();
    let mut frames = sheet(MAP);
    save(&folder, "obj", &frames);
    folder.ok("compress in --tolerance 0.001");
    let before = frames[2][3][1] as f32;
    frames[2][3][1] += 0.01;
    assert_eq!(frames[2][3][1] as f32, before);
    save(&folder, "obj", &frames);
    folder.fails(1, "verify in.i3d in", &["vertex 3 of frame 2"]);
    assert!(!folder.run("compare in in.i3d --tolerance 0.001").status.success());
}

#[test]
fn playback_and_scene_formats_get_the_origin_as_a_transform() {
    let folder = Folder::new();
    let frames = sheet(MAP);
    save(&folder, "obj", &frames);
    folder.ok("compress in --tolerance 0.001");
    let mut decoder = Decoder::new(File::open(folder.path("in.i3d")).unwrap()).unwrap();
    let places = decoder.scene().places().unwrap();
    let map = decoder.placement(&places, 0, 3.0).unwrap().unwrap();
    let mut points = [[0.0; 3]; SIDE * SIDE];
    decoder.fill(0, 3.0, points.as_flattened_mut()).unwrap();
    assert!(worst(points.map(|point| map.point(point.map(f64::from))).as_flattened(), &frames[3]) <= 0.001);

    for scene in ["out.usda", "out.abc"] {
        assert!(!folder.ok(&format!("decompress in.i3d -o {scene}")).contains("of positions"));
        folder.ok(&format!("compare in {scene} --tolerance 0.001"));
        // A scene far out, in turn, goes to the formats without transforms.
        folder.ok(&format!("compress {scene} --tolerance 0.001 -f -o scene.i3d"));
        for extension in ["obj", "ply", "npy"] {
            assert!(output_error(&folder, "scene.i3d", extension, &frames) <= 0.002, "{scene} to {extension}");
        }
        assert!(folder.json("decompress scene.i3d -f -o out.mdd")["added_error"].as_f64().unwrap() > 0.1);
    }
}

#[test]
fn a_bare_encoder_is_not_promised_what_f32_cannot_hold() {
    for (offset, is_held) in [([0.0; 3], true), (MAP, false)] {
        let folder = Folder::new();
        save(&folder, "obj", &sheet(offset));
        let mut source = i3d_gpu::io::open(&folder.path("in"), &Default::default()).unwrap().source;
        let mut scene = source.scene().clone();
        assert_eq!(i3d_gpu::jobs::resolve_tolerances(&mut *source, &mut scene, &[]).is_ok(), is_held);
    }
}

#[test]
fn an_update_may_drop_the_origin() {
    let folder = Folder::new();
    save(&folder, "obj", &sheet(MAP));
    folder.ok("compress in");
    assert!(!folder.ok("compress in --update --tolerance 5").contains("origin"));
}

#[test]
fn parts_share_their_origin() {
    let folder = Folder::new();
    let mut frames = sheet(MAP);
    for (frame, points) in frames.iter_mut().enumerate() {
        points.iter_mut().for_each(|point| point[0] += 50.0 * frame as f64);
    }
    save(&folder, "obj", &frames);
    folder.ok("compress in --tolerance 0.001 --frames 0-2 -o a.i3d");
    folder.ok("compress in --tolerance 0.001 --frames 3-5 -o b.i3d");
    folder.ok("join a.i3d b.i3d -o all.i3d");
    folder.ok("verify all.i3d in");
    assert!(output_error(&folder, "all.i3d", "obj", &frames) <= 0.001);
}

#[test]
fn outliers_keep_the_bound_and_leave_the_tolerance_alone() {
    for (way, offset) in [("obj", [0.0; 3]), ("npy", [0.0; 3]), ("text", MAP)] {
        let folder = Folder::new();
        let mut frames = sheet(offset);
        let source = save(&folder, way, &frames);
        let clean = first_error(&folder.json(&format!("compress {source}")), "tolerance");
        frames.iter_mut().for_each(|points| points[12] = [0.1, -1_000_000.123, 0.0]);
        for (vertex, point) in frames[4].iter_mut().enumerate() {
            *point = point.map(|part| (part + 0.3) * 7e5 * (vertex as f64).sin());
        }
        frames[4][0][0] = 1e300;
        save(&folder, way, &frames);
        let tolerance = first_error(&folder.json(&format!("compress {source} -f")), "tolerance");
        assert!(tolerance <= 1.5 * clean, "{way}: {tolerance}");
        folder.ok(&format!("verify in.i3d {source}"));
        for extension in ["obj", "npy"] {
            assert!(output_error(&folder, "in.i3d", extension, &frames) <= tolerance, "{way} to {extension}");
        }
    }
}

#[test]
fn no_tolerance_gives_the_numbers_of_the_file_back() {
    let thirds = sheet([0.0; 3]).into_iter().map(|points| points.iter().map(|it| it.map(|x| x / 3.0)).collect());
    for frames in [sheet([0.0; 3]), sheet([300.0; 3]), sheet(MAP), thirds.collect()] {
        for (way, extension) in [("obj", "obj"), ("text", "ply"), ("binary", "ply"), ("npy", "npy")] {
            let folder = Folder::new();
            let source = save(&folder, way, &frames);
            folder.ok(&format!("compress {source} --tolerance 0"));
            folder.ok(&format!("verify in.i3d {source}"));
            assert_eq!(output_error(&folder, "in.i3d", extension, &frames), 0.0, "{way}");
        }
    }
}

#[test]
fn what_is_kept_exactly_keeps_its_digits() {
    let folder = Folder::new();
    let obj = "v 0 0 0 0.123456789 1 1\nv 1 0 0 0 0 0\nv 0 1 0 0 0 0\nvt 0.3333333333333333 1001.000001\n\
        vn 0 0.6000000001 0.8\nf 1/1/1 2/1/1 3/1/1\n";
    let ply = "ply\nformat ascii 1.0\nelement vertex 1\nproperty float x\nproperty float y\nproperty float z\n\
        property double nx\nproperty double ny\nproperty double nz\nproperty float time\nproperty int64 id\n\
        end_header\n1 2 3 0 0.6000000001 0.8 1700000000.125 9000000001\n";
    for (extension, text) in [("obj", obj), ("ply", ply)] {
        folder.write(&format!("0.{extension}"), text);
        folder.ok(&format!("compress 0.{extension} -f -o in.i3d --tolerance normals=0"));
        folder.ok(&format!("decompress in.i3d -o out/#.{extension}"));
        assert_eq!(String::from_utf8(folder.read(&format!("out/0.{extension}"))).unwrap(), text);
        assert!(folder.ok("decompress in.i3d -f -o out.usda").contains("rounds these to 32 bits"));
        folder.write(&format!("0.{extension}"), text.replace("0.6000000001", "0.6000000002"));
        folder.fails(1, &format!("verify in.i3d 0.{extension}"), &["normals", "digits"]);
    }
}

#[test]
fn a_base_mesh_keeps_its_digits() {
    let folder = Folder::new();
    let frames = sheet(MAP);
    save(&folder, "npy", &frames);
    folder.write("in.obj", lines("v ", &frames[0]));
    folder.ok("compress in.npy");
    folder.ok("verify in.i3d in.npy");
    folder.ok("decompress in.i3d -o out.npy --write-mesh out.obj");
    assert_eq!(worst(&coordinates(&folder.read("out.obj")), &frames[0]), 0.0);
}

#[test]
fn text_from_a_binary_source_is_printed_within_the_bound() {
    let folder = Folder::new();
    let narrow = |points: &Vec<[f64; 3]>| points.iter().map(|point| point.map(|x| f64::from(x as f32))).collect();
    let frames: Frames = sheet([1e5; 3]).iter().map(narrow).collect();
    save(&folder, "npy", &frames);
    folder.ok("compress in.npy --tolerance 0");
    folder.ok("decompress in.i3d -o cache.pc2");
    for tolerance in [0.0, 0.001, 0.05] {
        folder.ok(&format!("compress cache.pc2 -f --tolerance {tolerance}"));
        assert!(output_error(&folder, "cache.i3d", "obj", &frames) <= tolerance, "{tolerance}");
    }
}
