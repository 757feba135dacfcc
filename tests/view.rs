//! The viewer's server, as the page uses it. `tests/browser/` has the page itself.

mod common;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use common::folder::Folder;
use serde_json::Value;

struct Viewer {
    process: Child,
    address: String,
}

struct Picture {
    header: Value,
    positions: Vec<[f32; 3]>,
    values: Vec<f32>,
}

impl Viewer {
    fn start(folder: &Folder, files: &str) -> Self {
        let mut process = folder.command(&format!("view {files} --json")).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next();
        let report: Value = serde_json::from_str(&line.unwrap().unwrap()).unwrap();
        let address = report["url"].as_str().unwrap().trim_start_matches("http://").trim_end_matches('/').into();
        Self { process, address }
    }

    fn ask_as(&self, host: &str, path: &str) -> (u16, Vec<u8>) {
        let (mut stream, mut bytes) = (TcpStream::connect(&self.address).unwrap(), Vec::new());
        write!(stream, "GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_end(&mut bytes).unwrap();
        let body = bytes.split_off(bytes.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4);
        (str::from_utf8(&bytes[9..12]).unwrap().parse().unwrap(), body)
    }

    fn ask(&self, path: &str) -> Vec<u8> {
        let (status, body) = self.ask_as(&self.address, path);
        assert_eq!(status, 200, "{}", String::from_utf8_lossy(&body));
        body
    }

    fn clip(&self) -> Value {
        serde_json::from_slice(&self.ask("/clip")).unwrap()
    }

    fn picture(&self, query: &str) -> Picture {
        let bytes = self.ask(&format!("/frame?{query}"));
        let (header, arrays) = bytes[4..].split_at(u32::from_le_bytes(bytes[..4].try_into().unwrap()) as usize);
        let (header, floats): (Value, Vec<f32>) =
            (serde_json::from_slice(header).unwrap(), bytemuck::pod_collect_to_vec(arrays));
        let count = header["vertices"].as_u64().unwrap() as usize;
        Picture { positions: floats.as_chunks().0[..count].into(), values: floats[6 * count..7 * count].into(), header }
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
fn the_heat_map_is_each_vertex_s_distance_over_the_tolerance() {
    let folder = Folder::of_assets(&["cloth.pc2", "cloth.obj"]);
    folder.ok("compress cloth.pc2 --tolerance 0.004 --segment-frames 20 --effort fast");
    let worst = &folder.json("verify cloth.i3d cloth.pc2")["errors"][0];
    let viewer = Viewer::start(&folder, "cloth.i3d cloth.pc2");
    assert!(viewer.address.starts_with("127.0.0.1:"));
    let clip = viewer.clip();
    let times = clip["times"].as_array().unwrap();
    let cuts = Value::from_iter(
        clip["cuts"].as_array().unwrap().iter().map(|cut| times[cut.as_u64().unwrap() as usize].clone()),
    );
    assert_eq!(cuts, folder.json("info cloth.i3d")["objects"][0]["compressed"][0]["cuts"]);

    let index = times.iter().position(|time| *time == worst["worst_frame"]).unwrap();
    let heat = viewer.picture(&format!("index={index}&colour=error"));
    let source = viewer.picture(&format!("index={index}&source=true&known={}", heat.header["revision"]));
    assert_eq!(
        [&heat.header["worst"]["error"], &heat.header["worst"]["vertex"]],
        [&worst["worst_error"], &worst["worst_vertex"]]
    );
    for ((a, b), share) in heat.positions.iter().zip(&source.positions).zip(heat.values) {
        assert!(((a[0] - b[0]).hypot(a[1] - b[1]).hypot(a[2] - b[2]) / 0.004 - share).abs() < 1e-3);
    }
    assert!(heat.header["indices"][2].as_u64() > Some(0) && source.header["indices"].is_null());

    let own = viewer.picture("colour=cluster").values;
    let sizes = (0..).map(|label| own.iter().filter(|&&it| it == label as f32).count()).take_while(|&size| size > 0);
    assert!(sizes.clone().count() > 10 && sizes.sum::<usize>() == own.len());
}

#[test]
fn scenes_show_in_world_space_in_every_frame_and_colour() {
    for name in ["scene.abc", "shot.usda"] {
        let folder = Folder::of_assets(&[name]);
        folder.ok(&format!("compress {name} -o a.i3d"));
        let (viewer, mut revisions) = (Viewer::start(&folder, &format!("a.i3d {name}")), Vec::new());
        for index in 0..folder.json("verify a.i3d")["frames"].as_u64().unwrap() {
            for colour in ["plain", "cluster", "region", "error"] {
                let Picture { header, .. } = viewer.picture(&format!("index={index}&colour={colour}"));
                assert!(header["worst"]["share"].as_f64().unwrap() <= 1.0, "{name} {index}: {header}");
                revisions.push(header["revision"].clone());
            }
        }
        assert!(revisions.first() != revisions.last() && revisions.chunks(4).all(|frame| frame[0] == frame[3]));
    }
}

#[test]
fn a_small_scan_in_map_coordinates_keeps_its_shape() {
    let folder = Folder::new();
    folder.write("a.obj", "v 512345.60 5412345.60 9\nv 512345.66 5412345.60 9\nv 512345.60 5412345.68 9\nf 1 2 3\n");
    folder.ok("compress a.obj --tolerance 0.0001");
    let viewer = Viewer::start(&folder, "a.i3d a.obj");
    let clip = viewer.clip();
    assert!((clip["ball"]["radius"].as_f64().unwrap() - 0.05).abs() < 1e-3);
    for query in ["colour=error", "source=true"] {
        let Picture { header, positions, .. } = viewer.picture(query);
        assert!((positions[2][1] - positions[0][1] - 0.08).abs() < 2e-4);
        assert!(header["worst"]["share"].as_f64().unwrap() <= 1.0);
    }
}

#[test]
fn it_serves_only_its_page_and_only_to_this_machine() {
    let folder = Folder::of_assets(&["scene.abc", "cloth.pc2"]);
    folder.ok("compress scene.abc");
    let viewer = Viewer::start(&folder, "scene.i3d");
    assert!(viewer.ask("/").starts_with(b"<!doctype html>"));
    let status = |host: &str, path: &str| viewer.ask_as(host, path).0;
    assert_eq!(
        ["localhost:9", "example.test", "localhost.example.test"].map(|host| status(host, "/clip")),
        [200, 403, 403]
    );
    assert_eq!(
        ["/scene.abc", "/frame?index=99", "/frame?colour=x"].map(|path| status("localhost", path)),
        [404, 400, 400]
    );

    let port = viewer.address.split(':').nth(1).unwrap();
    folder.fails(1, &format!("view scene.i3d --port {port}"), &["port", port]);
    folder.fails(1, "view scene.abc", &["scene.abc", "not an .i3d file"]);
    folder.ok("compress cloth.pc2 --effort fast");
    folder.fails(1, "view cloth.i3d scene.abc", &["scene.abc"]);
}

/// Each frame's worst share of the tolerance, once all have been measured.
fn shares(viewer: &Viewer, frames: usize) -> Vec<f64> {
    loop {
        let measured: Value = serde_json::from_slice(&viewer.ask("/errors")).unwrap();
        assert_eq!(measured["failure"], Value::Null);
        let shares = Vec::from_iter(measured["shares"].as_array().unwrap().iter().map(|it| it.as_f64().unwrap()));
        if shares.len() == frames {
            return shares;
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

#[test]
fn every_frame_is_measured_and_a_wrong_source_is_named() {
    let folder = Folder::of_assets(&["cloth.pc2", "cloth.obj"]);
    let report = folder.json("compress cloth.pc2 --tolerance 0.004 --effort fast");
    let frames = report["frames"].as_u64().unwrap() as usize;
    let viewer = Viewer::start(&folder, "cloth.i3d cloth.pc2");
    assert_eq!(viewer.clip()["notes"], Value::Array(Vec::new()));
    let worst = shares(&viewer, frames).into_iter().fold(0.0, f64::max);
    assert!((0.004 * worst / report["errors"][0]["worst_error"].as_f64().unwrap() - 1.0).abs() < 1e-5);

    // The second vertex of the sixth frame.
    let mut bytes = folder.read("cloth.pc2");
    let place = 32 + 5 * (bytes.len() - 32) / frames + 12;
    bytes[place..place + 4].copy_from_slice(&f32::NAN.to_le_bytes());
    folder.write("cloth.pc2", bytes);
    assert!(viewer.clip()["notes"][0].as_str().unwrap().contains("another take"));
    assert_eq!(Vec::from_iter((0..).zip(shares(&viewer, frames)).filter(|it| it.1 > 1.0).map(|it| it.0)), [5]);
    let worst = &viewer.picture("index=5").header["worst"];
    assert_eq!([&worst["vertex"], &worst["error"]], [&Value::from(1), &Value::Null]);
}

#[test]
fn a_file_that_is_replaced_is_opened_again_and_the_old_page_is_told() {
    let folder = Folder::of_assets(&["cloth.pc2", "cloth.obj", "scene.abc"]);
    folder.ok("compress cloth.pc2 -o a.i3d --effort fast");
    let viewer = Viewer::start(&folder, "a.i3d");
    let old = viewer.clip();
    let status = |path: &str| viewer.ask_as("localhost", &format!("{path}?clip={}", old["id"].as_str().unwrap())).0;
    assert_eq!([status("/errors"), status("/frame")], [200, 200]);
    folder.ok("compress scene.abc -o a.i3d --force");
    assert_eq!([status("/errors"), status("/frame")], [409, 409]);
    assert_eq!(viewer.clip()["bytes"], folder.read("a.i3d").len());
}

#[test]
fn the_source_of_a_file_with_only_some_objects_fits_it() {
    let folder = Folder::of_assets(&["scene.abc"]);
    folder.ok("compress scene.abc -o all.i3d");
    let info = folder.json("info all.i3d");
    let has_positions = |object: &&Value| object["compressed"][0]["name"] == "positions";
    let path = &info["objects"].as_array().unwrap().iter().rfind(has_positions).unwrap()["path"];
    let frames = folder.json(&format!("compress scene.abc --object {}", path.as_str().unwrap()))["frames"].as_u64();
    let viewer = Viewer::start(&folder, "scene.i3d scene.abc");
    assert_eq!(viewer.clip()["notes"], Value::Array(Vec::new()));
    assert!(shares(&viewer, frames.unwrap() as usize).into_iter().all(|share| share <= 1.0));
}
