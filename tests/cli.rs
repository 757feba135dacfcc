//! The real binary on real files. The files are written and read here, without the crate's own readers.

mod common;

use common::caches::{FACES, SIDE, obj, pc2, positions};
use common::folder::Folder;

fn mdd(seconds: &[f32]) -> Vec<u8> {
    let floats = seconds.iter().copied().chain((0..seconds.len()).flat_map(positions).flatten());
    [seconds.len() as u32, (SIDE * SIDE) as u32]
        .into_iter()
        .chain(floats.map(f32::to_bits))
        .flat_map(u32::to_be_bytes)
        .collect()
}

fn worst_between(a: &[u8], b: &[u8]) -> f64 {
    assert_eq!((a.len(), &a[..32]), (b.len(), &b[..32]));
    let floats = |pc2: &[u8]| {
        pc2[32..].as_chunks().0.iter().map(|&bytes| f64::from(f32::from_le_bytes(bytes))).collect::<Vec<_>>()
    };
    let squares: Vec<f64> = floats(a).iter().zip(floats(b)).map(|(a, b)| (a - b).powi(2)).collect();
    squares.chunks(3).map(|axes| axes.iter().sum::<f64>().sqrt()).fold(0.0, f64::max)
}

#[test]
fn the_sample_makes_the_round_trip() {
    let folder = Folder::new();
    folder.write("cloth.pc2", include_bytes!("../assets/cloth.pc2"));
    folder.write("cloth.obj", include_bytes!("../assets/cloth.obj"));
    let report = folder.json("compress cloth.pc2 --adapter discrete -o cloth.i3d");
    folder.ok("decompress cloth.i3d -o back.pc2 --write-mesh back.obj");

    let (error, worst) = (&report["errors"][0], worst_between(&folder.read("cloth.pc2"), &folder.read("back.pc2")));
    assert!((error["tolerance"].as_f64().unwrap() - 8f64.sqrt() * 1e-4).abs() < 1e-7);
    assert!(
        worst <= error["tolerance"].as_f64().unwrap() && (worst - error["worst_error"].as_f64().unwrap()).abs() < 1e-12
    );
    assert!(report["ratio"].as_f64().unwrap() > 12.0 && report["bytes"] == folder.read("cloth.i3d").len());
    let faces = |name| String::from_utf8(folder.read(name)).unwrap().split_once('f').unwrap().1.replace('\r', "");
    assert_eq!(faces("back.obj"), faces("cloth.obj"));
    assert!(folder.ok("verify cloth.i3d cloth.pc2").contains("is sound"));

    let info = folder.json("info cloth.i3d");
    let parts: u64 = info["parts"].as_array().unwrap().iter().map(|part| part["bytes"].as_u64().unwrap()).sum();
    assert!(info["bytes"] == parts && info["frames"] == 64 && info["objects"][0]["compressed"][0]["vertices"] == 1369);

    let lossless = folder.json("compress cloth.pc2 --tolerance 0 -o exact.i3d");
    folder.ok("decompress exact.i3d -o exact.pc2");
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::best());
    std::io::Write::write_all(&mut zlib, &folder.read("cloth.pc2")).unwrap();
    assert!(folder.read("exact.pc2") == folder.read("cloth.pc2"));
    assert!(lossless["bytes"].as_u64().unwrap() < zlib.finish().unwrap().len() as u64);
}

#[test]
fn timelines_come_back_exactly() {
    let folder = Folder::new();
    let ntsc: Vec<f32> = (1001..1009).map(|frame| (f64::from(frame) * 1001.0 / 30000.0) as f32).collect();
    let caches = [
        ("pc2", pc2(-3.5, 0.1, 30)),
        ("pc2", pc2(1001.0, 2.0, 3)),
        ("mdd", mdd(&[0.0, 0.04, 0.12, 0.28])),
        ("mdd", mdd(&[0.013, 0.1, 0.377])),
        ("mdd", mdd(&ntsc)),
    ];
    for (format, bytes) in caches {
        folder.write(&format!("a.{format}"), &bytes);
        folder.ok(&format!("compress a.{format} --tolerance 0 -f"));
        folder.ok(&format!("decompress a.i3d -o b.{format} -f"));
        assert!(folder.read(&format!("b.{format}")) == bytes, "{format}");
    }
    let info = folder.json("info a.i3d");
    assert!(info["first_frame"] == 1001.0 && (info["fps"].as_f64().unwrap() - 29.97).abs() < 1e-3, "{info}");
}

#[test]
fn obj_sequences_keep_their_numbers_and_all_that_they_hold() {
    let folder = Folder::new();
    let text = |frame: usize| {
        let elements = format!(
            "mtllib a.mtl\no caf\u{e9}\nv 0 0 {frame} 1 0.5 0\nv 1 0 0 0 1 0\nv 0 1 0 0 0 1\nv 9 9 9 1 1 1\n\
             vt 0.25 1\nvn 0 0 {frame}\n"
        );
        elements + "usemtl red\nf 1/1/1 2/1/1 3/1/1\ng rest\ns off\nf 3//1 2//1 1//1\nf 1/1 2/1 3/1\nl 1 2\n"
    };
    for (frame, number) in [-1, 2, 10, 12].into_iter().enumerate().rev() {
        folder.write(&format!("in/f{number}.OBJ"), text(frame));
    }
    assert!(folder.ok("compress in --tolerance 0").contains("skip from -1 to 2"));
    folder.ok("decompress in.i3d -o out/deep/g_###.obj");
    let names = folder.list("out/deep");
    assert_eq!(names, ["g_-01.obj", "g_002.obj", "g_010.obj", "g_012.obj"]);
    assert!(
        names
            .iter()
            .enumerate()
            .all(|(frame, name)| folder.read(&format!("out/deep/{name}")) == text(frame).as_bytes())
    );
    folder.ok("verify in.i3d out/deep/g_###.obj");

    let notes = folder.ok("decompress in.i3d -o flat.pc2");
    assert!(["uneven", "faces", "uvs", "normals", "colours"].iter().all(|lost| notes.contains(lost)), "{notes}");
}

#[test]
fn a_base_mesh_comes_back_as_given() {
    let folder = Folder::with_clip();
    let rest = obj(77).replace("f 2 3 15", "vt 0.5 0.5\nf 2/1 3/1 15/1").replace("f 1 2 14 13\n", "");
    folder.write("rest.obj", &rest);
    folder.ok("compress a.pc2 --mesh rest.obj");
    folder.ok("decompress a.i3d -o b.mdd --write-mesh b.obj");
    assert_eq!(folder.read("b.obj"), rest.as_bytes());

    folder.ok("compress a.pc2 --frames 1005-1010 -o part.i3d");
    folder.ok("decompress part.i3d -o c.pc2 --write-mesh c.obj");
    assert_eq!(folder.read("c.obj"), obj(0).as_bytes());

    folder.ok("compress a.pc2 --preset paper -o unbounded.i3d");
    folder.ok("decompress unbounded.i3d -o d.pc2 --write-mesh d.obj");
    assert_eq!(folder.read("d.obj"), obj(0).as_bytes());

    folder.write("bare.pc2", pc2(0.0, 1.0, 3));
    assert!(folder.ok("compress bare.pc2").contains("points without faces"));
}

#[test]
fn frames_are_chosen_by_their_own_numbers_and_do_not_change_the_tolerance() {
    let folder = Folder::with_clip();
    let (whole, part) = (folder.json("compress a.pc2"), folder.json("compress a.pc2 --frames 1005-1010 -o part.i3d"));
    assert!(part["frames"] == 6 && part["errors"][0]["tolerance"] == whole["errors"][0]["tolerance"]);
    folder.ok("verify part.i3d a.pc2 --frames 1005-1010");
    folder.ok("decompress a.i3d --frames 1019-2000 -o out/");
    assert_eq!(folder.list("out"), ["a_1019.obj", "a_1020.obj"]);
    folder.write("early.pc2", pc2(-5.0, 0.5, 20));
    assert_eq!(folder.json("compress early.pc2 --frames -3--1")["frames"], 5);
    folder.fails(1, "compress a.pc2 --frames 1-10 -o none.i3d", &["1-10", "1001-1020"]);
}

#[test]
fn tolerances_take_shares_units_and_names() {
    let folder = Folder::with_clip();
    let used = |options: &str| {
        folder.json(&format!("compress a.pc2 -f {options}"))["errors"][0]["tolerance"].as_f64().unwrap()
    };
    assert_eq!(used("--tolerance 5e-4"), 5e-4);
    assert_eq!(used("--tolerance 0.5mm --units cm"), 0.05);
    assert_eq!(used("--tolerance a*=0.002 --tolerance 0.1"), 0.002);
    assert!((used("--tolerance 1%") / used("--effort fast") - 100.0).abs() < 1e-6);
    folder.fails(1, "compress a.pc2 -f --tolerance 0.5mm", &["--units"]);
    folder.fails(1, "compress a.pc2 -f --tolerance hat=1", &["hat", "\"a\""]);
    for bad in ["-1", "nan", "1parsec"] {
        folder.fails(2, &format!("compress a.pc2 -f --tolerance {bad}"), &["--tolerance"]);
    }
    assert!(folder.ok("compress a.pc2 -f --preset paper").contains("with no bound"));
}

#[test]
fn bad_caches_are_refused_with_the_cause() {
    let (folder, good) = (Folder::with_clip(), pc2(1.0, 1.0, 20));
    let patched = |at: usize, word: [u8; 4]| [&good[..at], &word, &good[at + 4..]].concat();
    let cases: [(&str, Vec<u8>, &[&str]); 9] = [
        ("cut.pc2", good[..5000].into(), &["34592", "5000"]),
        ("empty.pc2", Vec::new(), &["cut short"]),
        ("failed.pc2", b"DUMMIFILE - export failed".into(), &["Blender"]),
        ("text.pc2", obj(0).into(), &["POINTCACHE2"]),
        ("huge.pc2", patched(16, i32::MAX.to_le_bytes()), &["limit"]),
        ("nan.pc2", patched(32 + 12 * (19 * 144 + 7), f32::NAN.to_le_bytes()), &["frame 20", "vertex 7", "NaN"]),
        ("cut.mdd", mdd(&[0.0, 1.0])[..100].into(), &["3472", "100"]),
        ("stuck.mdd", mdd(&[0.0, 0.0]), &["do not increase"]),
        ("a.fbx", good.clone(), &["unknown format"]),
    ];
    for (name, bytes, parts) in cases {
        folder.write(name, bytes);
        folder.fails(1, &format!("compress {name} -o new/out.i3d --segment-frames 4"), &[parts, &[name]].concat());
    }
    folder.write("cube.obj", "v 0 0 0\n".repeat(8));
    folder.fails(1, "compress a.pc2 --mesh cube.obj", &["144", "has 8"]);
    folder.write("blank.obj", "");
    folder.fails(1, "compress blank.obj", &["no frame has any vertices"]);
    folder.fails(1, "compress missing.pc2", &["missing.pc2", "no such file"]);
    folder.write("long.mdd", [mdd(&[0.0, 1.0]), vec![0; 1728]].concat());
    assert!(folder.ok("compress long.mdd").contains("1728 bytes"));
}

#[test]
fn ambiguous_sequences_are_refused_with_the_choices() {
    let folder = Folder::new();
    ["two/a_1.obj", "two/a_2.obj", "two/b_1.obj", "two/base.obj", "same/f1.obj", "same/f01.obj"]
        .iter()
        .for_each(|name| folder.write(name, obj(0)));
    folder.fails(1, "compress two", &["a_####.obj", "b_####.obj", "base.obj"]);
    folder.fails(1, "compress two/c_#.obj", &["no file matches", "a_####.obj"]);
    folder.fails(1, "compress same", &["both frame 1"]);
    folder.fails(2, "compress two/a_1.obj two/a_2.obj", &["a_####.obj"]);
    assert_eq!(folder.json("compress two/a_####.obj -o ./")["clips"][0]["frames"], 2);

    folder.write("two/a_3.obj", "");
    assert!(folder.ok("compress two/a_####.obj -o changing.i3d").contains("no vertices, the first being 3"));
    folder.fails(1, "decompress changing.i3d -o out.pc2 --write-mesh out.obj", &["topology changes at frame 3"]);
    folder.fails(1, "decompress a.i3d -o one.obj", &["one_####.obj"]);
}

#[test]
fn part_of_a_sequence_needs_only_its_own_frames() {
    let folder = Folder::new();
    for frame in 0..6 {
        folder.write(&format!("s/f_{frame}.obj"), obj(frame) + if frame < 3 { "" } else { "f 5 6 7\n" });
    }
    assert!(folder.ok("compress s --tolerance 0").contains("topology changes, first at frame 3"));
    folder.ok("decompress s.i3d --frames 3-5 -o late.pc2 --write-mesh late.obj");
    assert_eq!(folder.read("late.obj"), folder.read("s/f_3.obj"));

    folder.write("s/f_5.obj", "v 1 2");
    folder.ok("compress s --frames 0-4 -o early.i3d");
    folder.fails(1, "compress s -o all.i3d", &["f_5.obj", "line 1"]);
    assert!(folder.ok("decompress s.i3d -o s/f_##.obj").contains("6 other files"));
}

#[test]
fn doubtful_frame_numbers_are_pointed_out() {
    let folder = Folder::new();
    folder.write("slow.mdd", mdd(&[0.0, 1.0 / 15.0, 2.0 / 15.0]));
    assert!(folder.ok("compress slow.mdd").contains("numbered at 30 fps"));
    assert!(!folder.ok("compress slow.mdd --fps 15 -f").contains("numbered"));
    folder.write("early.pc2", pc2(-4.0, 1.0, 3));
    folder.ok("compress early.pc2");
    assert!(folder.ok("decompress early.i3d -o a/f##.obj").contains("minus signs"));
    assert!(!folder.ok("decompress early.i3d -o b/").contains("minus signs"));
}

#[test]
fn existing_files_and_inputs_are_safe() {
    let folder = Folder::with_clip();
    folder.write("a.i3d", "precious");
    folder.write("a.mdd", mdd(&[0.0]));
    folder.fails(1, "compress a.pc2", &["a.i3d exists", "--force"]);
    folder.fails(1, "compress a.pc2 -f -o ./a.pc2", &["is an input"]);
    folder.fails(1, "compress a.pc2 -f -o a.obj", &["is an input"]);
    folder.fails(2, "compress a.pc2 a.mdd -o out/", &["both be written"]);
    folder.fails(1, "compress a.pc2 -f --tolerance 1mm", &["--units"]);
    assert_eq!((folder.read("a.i3d"), folder.read("a.obj")), (b"precious".into(), obj(0).into()));
    assert_eq!(folder.ok("compress a.pc2 --force --quiet"), "");
    folder.fails(1, "decompress a.i3d -o b.pc2 --write-mesh a.obj", &["a.obj exists"]);
    folder.fails(1, "decompress a.i3d -o b.obj --frames 1001 --write-mesh b.obj", &["two outputs"]);
}

#[test]
fn verify_finds_damage_and_the_wrong_source() {
    let folder = Folder::with_clip();
    folder.ok("compress a.pc2");
    let mut bytes = folder.read("a.i3d");
    let middle = bytes.len() / 2;
    folder.write("cut.i3d", &bytes[..middle]);
    bytes[middle] ^= 1;
    folder.write("bad.i3d", bytes);
    folder.fails(1, "verify bad.i3d", &["bad.i3d", "segment 0", "checksum"]);
    folder.fails(1, "decompress bad.i3d -o out/", &["checksum"]);
    folder.fails(1, "info cut.i3d", &["cut short"]);
    folder.fails(1, "info a.pc2", &["not an .i3d file"]);
    folder.write("later.pc2", pc2(1000.0, 1.0, 30));
    folder.fails(1, "verify a.i3d later.pc2 --frames 1001-1020", &["beyond the tolerance"]);
    folder.write("other.obj", obj(0).replace(FACES, "f 1 2 3\n"));
    folder.fails(1, "verify a.i3d a.pc2 --mesh other.obj", &["faces"]);
    folder.write("other.obj", obj(0) + "vt 0 0\n");
    folder.fails(1, "verify a.i3d a.pc2 --mesh other.obj", &["lacks the source's uvs"]);
    folder.write("other.obj", obj(9));
    folder.fails(1, "verify a.i3d a.pc2 --mesh other.obj", &["beyond the tolerance"]);
}

#[test]
fn a_missing_adapter_gives_one_line_and_the_cpu() {
    let folder = Folder::with_clip();
    folder.fails(1, "compress a.pc2 --adapter no-such-card --no-fallback", &["no-such-card"]);
    folder.fails(1, "bench a.pc2 --adapter no-such-card", &["never falls back"]);
    let output = folder.run("compress a.pc2 --adapter no-such-card");
    let (report, warnings) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && report.contains("on CPU"), "{report}");
    assert_eq!(warnings.lines().filter(|line| line.contains("no-such-card")).count(), 1, "{warnings}");
    assert_eq!(folder.json("compress a.pc2 -f")["adapter"], "CPU");
}

#[test]
fn too_little_memory_is_refused_with_the_need() {
    let folder = Folder::with_clip();
    folder.ok("compress a.pc2");
    folder.fails(1, "decompress a.i3d -o b.pc2 --memory 100kB", &["a.i3d", "may need 1 MiB of memory", "--memory"]);
    folder.ok("decompress a.i3d -o b.pc2 --memory 1MiB");
}

#[test]
fn a_sweep_times_the_shaders_at_each_size_and_effort() {
    let (folder, Some(adapter)) = (Folder::new(), common::adapter()) else { return };
    let name = adapter.name.split(' ').next().unwrap();
    let reports = folder.json(&format!("bench --sweep --adapter {name} --vertices 2500 --length 20"));
    let reports = reports.as_array().unwrap();
    let cases: Vec<_> =
        reports.iter().map(|it| (it["vertices"].as_u64().unwrap(), it["effort"].as_str().unwrap())).collect();
    assert_eq!(cases, [25, 225, 2500].map(|vertices| [(vertices, "fast"), (vertices, "default")]).concat());
    let (last, shaders) = (&reports[5], reports[5]["device"]["shaders"].as_array().unwrap());
    let timed: u64 = shaders.iter().map(|shader| shader["dispatches"].as_u64().unwrap()).sum();
    assert!(timed > 0 && last["runs"][1]["dispatches"] == timed && last["cpu"] != "", "{last}");
    assert!(last["device"]["covariance_share"].as_f64().unwrap() > 0.0, "{last}");
}

#[test]
fn a_named_adapter_runs_and_is_benchmarked() {
    let (folder, Some(adapter)) = (Folder::with_clip(), common::adapter()) else { return };
    let name = adapter.name.split(' ').next().unwrap().to_uppercase();
    assert_eq!(folder.json("adapters")[0]["name"], adapter.name);
    let report = folder.json(&format!("compress a.pc2 --adapter {name} --no-fallback"));
    assert!(report["adapter"].as_str().unwrap().contains(&adapter.name));

    let bench = folder.json(&format!("bench --adapter {name} --vertices 900 --length 24"));
    let (kernels, gpu) = (bench["kernels"].as_array().unwrap(), &bench["runs"][1]);
    assert!(kernels.len() >= 10 && kernels.iter().all(|kernel| kernel["agrees"] == true), "{bench}");
    let [share, gain] = ["host_share", "most_gain"].map(|name| bench["device"][name].as_f64().unwrap());
    assert!(share > 0.0 && (share * gain - 1.0).abs() < 1e-9, "{bench}");
    assert!(
        gpu["bytes_up"].as_u64() >= bench["raw_bytes"].as_u64() && gpu["dispatches"].as_u64() > gpu["waits"].as_u64()
    );
}
