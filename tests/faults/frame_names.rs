//! Frame names as people save them, and files that are not what their names say.

use i3d_gpu::io::{self, ReadOptions};
use i3d_gpu::scene::{Clip, Scene, Source};

use crate::common::caches::{obj, pc2};
use crate::common::folder::Folder;

/// A folder `s` with a triangle for each of the names, which `|` parts. Its first coordinate is its place in the list.
fn sequence(names: &str) -> Folder {
    let folder = Folder::new();
    for (place, name) in names.split('|').enumerate() {
        folder.write(&format!("s/{name}.obj"), format!("v {place} 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 3\n"));
    }
    folder
}

fn read(folder: &Folder, input: &str) -> Clip {
    let opened = io::open(&folder.path(input), &ReadOptions::default()).unwrap_or_else(|error| panic!("{error}"));
    Clip::read(&mut *{ opened.source }).unwrap()
}

fn assert_in_order(clip: &Clip, count: usize, case: &str) {
    let positions = clip.scene().positions().into_iter().flatten().next().unwrap();
    let places = Vec::from_iter(clip.frames().iter().map(|it| it.floats(positions).unwrap()[0].round() as usize));
    assert_eq!(places, Vec::from_iter(0..count), "{case}");
}

fn assert_reads(names: &str, input: &str, times: &[f64], fps: Option<f64>) {
    let clip = read(&sequence(names), input);
    assert_in_order(&clip, times.len(), names);
    let is_near = clip.times().iter().zip(times).all(|(found, wanted)| (found - wanted).abs() < 1e-6);
    let found = clip.scene().fps;
    let has_rate = found.is_some() == fps.is_some() && (found.unwrap_or(1.0) / fps.unwrap_or(1.0) - 1.0).abs() < 1e-9;
    assert!(is_near && has_rate, "{names}: {:?} at {found:?} fps", clip.times());
}

#[test]
fn frame_numbers_are_found_beside_other_digits() {
    let cases: [(&str, &[f64]); 23] = [
        ("sh_2010_0102|sh_2010_0104", &[102.0, 104.0]),
        ("s01_f9_v2|s01_f10_v2", &[9.0, 10.0]),
        ("f-1|f-2", &[1.0, 2.0]),
        ("f-1|f0", &[-1.0, 0.0]),
        ("f_-002|f_-001", &[-2.0, -1.0]),
        ("-2|-1", &[-2.0, -1.0]),
        ("cloth_v1.9|cloth_v1.10|cloth_v1.11", &[9.0, 10.0, 11.0]),
        ("cloth_v2.5|cloth_v2.25", &[5.0, 25.0]),
        ("shot010.1001|shot010.1002", &[1001.0, 1002.0]),
        ("shot_010.0010|shot_010.0020", &[10.0, 20.0]),
        ("piece_0.0001|piece_0.0002", &[1.0, 2.0]),
        ("sim_0.8|sim_0.9|sim_0.10|sim_0.11", &[8.0, 9.0, 10.0, 11.0]),
        ("cloth.1001.2|cloth.1002.2", &[1001.0, 1002.0]),
        ("dt0.05_7|dt0.05_8", &[7.0, 8.0]),
        ("t_0_0001|t_0_0002", &[1.0, 2.0]),
        ("t_1|t_2|t_10", &[1.0, 2.0, 10.0]),
        ("s01e05|s01e06", &[5.0, 6.0]),
        ("scan_2024-03-01_1001|scan_2024-03-01_1002", &[1001.0, 1002.0]),
        ("scan_20240301_000001|scan_20240301_000002", &[1.0, 2.0]),
        ("2024-03-01_12-00-59_001|2024-03-01_12-00-59_002", &[1.0, 2.0]),
        ("step9_t0.9|step10_t1.0|step11_t1.05", &[9.0, 10.0, 11.0]),
        ("1709294459001_8|1709294459034_9|1709294459067_10", &[8.0, 9.0, 10.0]),
        ("1_12-00-59|2_12-00-59|3_12-01-00", &[1.0, 2.0, 3.0]),
    ];
    for (names, times) in cases {
        assert_reads(names, "s", times, None);
    }
}

#[test]
fn sub_frames_keep_their_numbers() {
    let cases: [(&str, &[f64]); 6] = [
        ("cloth.1001|cloth.1001.25|cloth.1001.5|cloth.1002", &[1001.0, 1001.25, 1001.5, 1002.0]),
        ("cloth.1001.25|cloth.1001.5|cloth.1001.75", &[1001.25, 1001.5, 1001.75]),
        ("cloth.1001.00|cloth.1001.25|cloth.1001.50", &[1001.0, 1001.25, 1001.5]),
        ("c_v3.9.75|c_v3.10.00|c_v3.10.25", &[9.75, 10.0, 10.25]),
        ("frame0.9|frame1.0|frame1.1", &[0.9, 1.0, 1.1]),
        ("c_-0.5|c_0.0|c_0.5", &[-0.5, 0.0, 0.5]),
    ];
    for (names, times) in cases {
        assert_reads(names, "s", times, None);
    }
}

#[test]
fn times_and_time_stamps_give_a_frame_rate() {
    let cases: [(&str, &[f64], f64); 20] = [
        ("t_0.05|t_0.1|t_0.15|t_0.2", &[1.0, 2.0, 3.0, 4.0], 20.0),
        ("0|0.1|0.2|0.30000000000000004", &[0.0, 1.0, 2.0, 3.0], 10.0),
        ("sim_0.000|sim_0.042|sim_0.083|sim_0.125", &[0.0, 1.0, 2.0, 3.0], 24.0),
        ("time=9.5|time=10|time=11", &[19.0, 20.0, 22.0], 2.0),
        ("t-0.5|t-1.0", &[1.0, 2.0], 2.0),
        ("t_0p5|t_1p0|t_1p5", &[1.0, 2.0, 3.0], 2.0),
        ("t_0,05|t_0,1|t_0,15", &[1.0, 2.0, 3.0], 20.0),
        ("t_0_05|t_0_1|t_0_15", &[1.0, 2.0, 3.0], 20.0),
        ("wave_2.5ms|wave_5.0ms|wave_7.5ms", &[1.0, 2.0, 3.0], 400.0),
        ("t_8e-05|t_9e-05|t_0.0001", &[8.0, 9.0, 10.0], 1e5),
        ("x_1e-05|x_1e-04", &[0.11, 1.1], 11000.0),
        ("t_5.000000E-01|t_1.000000E+00|t_1.500000E+00", &[1.0, 2.0, 3.0], 2.0),
        ("t_0.013|t_0.113|t_0.25|t_0.35", &[0.13, 1.13, 2.5, 3.5], 10.0),
        ("2024-03-01_12-00-58|2024-03-01_12-00-59|2024-03-01_12-01-00", &[0.0, 1.0, 2.0], 1.0),
        ("20240229T235959.900Z|20240301T000000.000Z|20240301T000000.200Z", &[0.0, 1.0, 3.0], 10.0),
        ("scan_20231231|scan_20240101", &[0.0, 1.0], 1.0 / 86400.0),
        ("scan_20240301125930|scan_20240301130000", &[0.0, 1.0], 1.0 / 30.0),
        ("cam1_12h59m58|cam1_13h00m00", &[0.0, 1.0], 0.5),
        ("1709294459999999999|1709294460000000000|1709294460000000002", &[0.0, 1.0, 3.0], 1e9),
        ("1709294459.960000|1709294460.000000|1709294460.040000", &[0.0, 1.0, 2.0], 25.0),
    ];
    for (names, times, fps) in cases {
        assert_reads(names, "s", times, Some(fps));
    }
    assert_reads("t_0.05|t_0.1|t_0.15", "s/t_#.obj", &[1.0, 2.0, 3.0], Some(20.0));
    assert_reads("a_20240301_235959|a_20240302_000000", "s/a_#.obj", &[0.0, 1.0], Some(1.0));
    assert_reads("up_98000000000|up_98033000000|up_98099000000", "s", &[0.0, 1.0, 3.0], None);
}

#[test]
fn unclear_names_are_refused_with_patterns_that_work() {
    let cases: [(&str, &[(&str, usize)]); 8] = [
        ("f1_v1|f2_v1|f1_v2|f2_v2", &[("f####_v1.obj", 2), ("f####_v2.obj", 2)]),
        ("c_v1.0001|c_v1.0002|c_v2.0003", &[("c_v1.####.obj", 2), ("c_v2.####.obj", 1)]),
        ("a_1.0001|a_1.0002|a_2.0001|a_2.0002", &[("a_1.####.obj", 2), ("a_####.obj", 4)]),
        ("c.7.5|c.7.25", &[("c.7.####.obj", 2), ("c.####.obj", 2)]),
        ("t_0.5|t_1.0|u_0.5|u_1.0|u_1.5", &[("t_####.obj", 2), ("u_####.obj", 3)]),
        ("i1_loss0.9|i2_loss0.4|i3_loss0.5", &[("i####_loss*.obj", 3)]),
        ("a1_1|a2_2", &[("a####_*.obj", 2)]),
        ("c_23-59-59|c_00-00-00", &[]),
    ];
    for (names, choices) in cases {
        let folder = sequence(names);
        let refusal = io::open(&folder.path("s"), &ReadOptions::default()).err().expect(names).to_string();
        for (pattern, frames) in choices {
            assert!(refusal.contains(pattern), "{refusal}");
            assert_eq!(read(&folder, &format!("s/{pattern}")).times().len(), *frames, "{pattern}");
        }
    }
}

#[test]
fn a_timed_clip_comes_back_in_every_format_and_under_its_own_names() {
    for (names, step) in [("t_0.05|t_0.1|t_0.15", 0.05), ("1709294459900|1709294460000|1709294460100", 0.1)] {
        let folder = sequence(names);
        folder.ok("compress s");
        for output in ["b.pc2", "b.mdd", "b.npy", "b.abc", "b.usda", "b_#.ply", "back/"] {
            folder.ok(&format!("decompress s.i3d -o {output}"));
            let back = read(&folder, output);
            assert_in_order(&back, 3, output);
            if ["b.mdd", "b.abc", "b.usda", "back/"].contains(&output) {
                let seconds = (back.times()[1] - back.times()[0]) / back.scene().fps.unwrap();
                assert!((seconds - step).abs() < 1e-6, "{output}: {seconds}");
            }
        }
        assert_eq!(folder.list("back"), folder.list("s"));
        folder.ok("verify s.i3d back");
    }
}

#[test]
fn a_file_that_is_something_else_is_called_that() {
    let folder = Folder::with_clip();
    let pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n";
    let contents: [(&[u8], &str); 7] = [
        (b"", "is empty"),
        (pointer, "git lfs pull"),
        (b"DUMMIFILE - export failed", "Blender"),
        (b"\0\x05\x16\x07\0\x02\0\0Mac OS X", "macOS"),
        (b"\x1f\x8b\x08\0\0\0\0\0", "gzip"),
        (b"Kaydara FBX Binary  \0", "FBX"),
        (&[0; 600], "only zeros"),
    ];
    for (bytes, cause) in contents {
        for name in ["x.pc2", "x.mdd", "x.npy", "x.abc", "x.usd", "x.ply", "x.bin"] {
            folder.write(name, bytes);
            folder.fails(1, &format!("compress {name}"), &[name, cause]);
        }
    }
    for name in ["y.mdd", "y.abc", "y.obj", "y"] {
        folder.write(name, pc2(0.0, 1.0, 2));
        folder.fails(1, &format!("compress {name}"), &["PC2", ".pc2"]);
    }
    folder.write("s/f_1.obj", obj(0));
    ["s/f_2.obj", "base.obj", "p.i3d"].iter().for_each(|name| folder.write(name, pointer));
    folder.fails(1, "compress s", &["f_2.obj", "git lfs pull"]);
    folder.fails(1, "compress a.pc2 --mesh base.obj", &["base.obj", "git lfs pull"]);
    ["verify p.i3d", "info p.i3d"].iter().for_each(|line| folder.fails(1, line, &["git lfs pull"]));
    ["compress p.i3d", "compress p.i3d -o q.i3d"].iter().for_each(|line| folder.fails(1, line, &["not a source"]));
    folder.fails(1, "compress s/f_%04d.obj", &["####"]);
    folder.fails(1, "compress s/f_####.abc", &["only OBJ and PLY"]);
}

#[test]
fn frames_beyond_a_header_are_read_or_refused() {
    let folder = Folder::new();
    let declaring = |count: i32| [&pc2(1.0, 1.0, 5)[..28], &count.to_le_bytes(), &pc2(1.0, 1.0, 5)[32..]].concat();
    for (declared, read_frames) in [(0, 5), (1, 5), (3, 5), (4, 4)] {
        folder.write("a.pc2", declaring(declared));
        assert_eq!(read(&folder, "a.pc2").times().len(), read_frames);
    }
    folder.write("a.pc2", [declaring(1), vec![0; 7]].concat());
    folder.fails(1, "compress a.pc2", &["declares 1 frames", "room for 4 more"]);

    folder.write("a.pc2", pc2(1.0, 1.0, 2));
    folder.ok("compress a.pc2 --tolerance 0");
    let frame = &pc2(1.0, 1.0, 1)[32..];
    for name in ["b.mdd", "b.npy"] {
        folder.ok(&format!("decompress a.i3d -o {name}"));
        folder.write(name, [&folder.read(name), frame].concat());
        assert_eq!(read(&folder, name).times().len(), 2);
        folder.write(name, [&folder.read(name), frame].concat());
        folder.fails(1, &format!("compress {name}"), &["room for 2 more"]);
    }
}

#[test]
fn a_folder_without_frames_is_told_what_it_has() {
    let folder = Folder::new();
    let cases = [
        ("mac/._f_1.obj", "macOS"),
        ("deep/take/f_1.obj", "take/"),
        ("caches/a.abc", "name the clips in it: a.abc"),
        ("packed/f_1.obj.gz", "only: f_1.obj.gz"),
        ("dotted/.f_1.obj", "hidden"),
    ];
    for (name, cause) in cases {
        folder.write(name, obj(0));
        folder.fails(1, &format!("compress {}", name.split('/').next().unwrap()), &[cause]);
    }
    folder.write("mac/f_1.obj", obj(0));
    assert_eq!(read(&folder, "mac").times(), [1.0]);
}

#[test]
fn a_sequence_without_frames_is_refused() {
    let folder = Folder::new();
    let scene = Scene::single_mesh("a");
    let target = io::Target { path: &folder.path("f#.obj"), name: "a", scene: &scene, times: &[] };
    let error = io::create(&target, &mut io::Staging::new(false, &[])).err().unwrap();
    assert!(error.to_string().contains("no frames"), "{error}");
}
