//! PLY, NumPy and OBJ's materials through the real binary, on files that are written here byte by byte.

mod common;

use common::folder::Folder;
use common::ripple;

const HEADER: &str = "comment caf\u{e9}\ncomment TextureFile skin.png\nelement vertex 4\nproperty float x\nproperty float y\n\
    property float z\nproperty float nx\nproperty float ny\nproperty float nz\nproperty uchar red\nproperty uchar green\n\
    property uchar blue\nproperty float heat\nproperty double age\nproperty uint ids\nelement face 2\n\
    property list uchar int vertex_index\nproperty list uchar float texcoord\nproperty short part\n\
    element edge 1\nproperty char vertex1\nend_header\n";

/// Each row's numbers, each with its width in bytes; floats have a negative one.
fn rows(frame: usize) -> Vec<Vec<(f64, i32)>> {
    let time = frame as f64;
    let vertex = |at: f64| {
        let floats = [at % 2.0, (at / 2.0).floor(), time * at / 8.0, 0.0, 0.0, 1.0].map(|x| (x, -4));
        let levels = [0.0, 255.0, 9.0 * time + at].map(|x| (x, 1));
        [&floats[..], &levels, &[(time + at / 4.0, -4), (0.1 * time, -8), (4e9 + at, 4)]].concat()
    };
    let faces = [
        vec![(4.0, 1), (0.0, 4), (1.0, 4), (3.0, 4), (2.0, 4), (2.0, 1), (0.5, -4), (0.25, -4), (-300.0, 2)],
        vec![(3.0, 1), (0.0, 4), (0.0, 4), (1.0, 4), (0.0, 1), (7.0, 2)],
    ];
    [0.0, 1.0, 2.0, 3.0].map(vertex).into_iter().chain(faces).chain([vec![(-1.0, 1)]]).collect()
}

fn ply(format: &str, frame: usize) -> Vec<u8> {
    let mut file = format!("ply\nformat {format} 1.0\n{HEADER}").into_bytes();
    for row in rows(frame) {
        if format == "ascii" {
            file.extend((row.iter().map(|cell| cell.0.to_string()).collect::<Vec<_>>().join(" ") + "\n").bytes());
            continue;
        }
        for (value, width) in row {
            let mut bytes = match width {
                -4 => (value as f32).to_le_bytes().to_vec(),
                -8 => value.to_le_bytes().to_vec(),
                _ => (value as i64).to_le_bytes()[..width as usize].to_vec(),
            };
            if format == "binary_big_endian" {
                bytes.reverse();
            }
            file.extend(bytes);
        }
    }
    file
}

#[test]
fn a_ply_comes_back_in_its_encoding_with_every_column() {
    for format in ["ascii", "binary_little_endian", "binary_big_endian"] {
        let folder = Folder::new();
        (0..12).for_each(|frame| folder.write(&format!("in/{frame}.PLY"), ply(format, frame)));
        assert!(folder.ok("compress in --tolerance 0").contains("skin.png"));
        assert!(folder.ok("decompress in.i3d -o out/").contains("skin.png"));
        assert!((0..12).all(|frame| folder.read(&format!("out/in_{frame:04}.ply")) == ply(format, frame)), "{format}");

        let report = folder.json("compress in -f");
        let lossy: Vec<_> =
            report["errors"].as_array().unwrap().iter().map(|it| it["property"].as_str().unwrap()).collect();
        assert_eq!(lossy, ["positions", "normals", "colours", "heat"]);
        folder.ok("verify in.i3d in");
        folder.ok("decompress in.i3d -o lossy/f#.ply");
        folder.ok("compare in lossy --tolerance 0.01% --tolerance colours=0");
        assert!(folder.ok("decompress in.i3d -o obj/f#.obj").contains("heat, age, vertex ids"));
        assert!(
            String::from_utf8(folder.read("obj/f3.obj"))
                .unwrap()
                .ends_with("f 1//1 2//2 4//4 3//3\nf 1//1 1//1 2//2\n")
        );
    }
}

#[test]
fn a_ply_as_people_save_it_reads_like_a_clean_one_or_is_refused_with_the_cause() {
    let (folder, text) = (Folder::new(), String::from_utf8(ply("ascii", 1)).unwrap());
    folder.write("clean.ply", &text);
    for variant in [
        text.replace('\n', " \r\n"),
        format!("\u{feff}{}", text.replace(' ', "\t").trim_end()),
        text.replace("float ", "float32 "),
    ] {
        folder.write("a.ply", variant);
        folder.ok("compare clean.ply a.ply --tolerance 0");
    }
    let binary = ply("binary_little_endian", 1);
    let cases: [(Vec<u8>, &str); 9] = [
        (binary[..binary.len() - 1].into(), "edge 0 of 1: the file is cut short"),
        (text.replace("vertex 4", "vertex 4000000000").into(), "vertex 4 of"),
        (text.replace("0.125", "0,125").into(), "vertex 1 of 4: \"0,125\""),
        (text.replace(" 255 ", " 256 ").into(), "\"256\" does not fit the type uchar"),
        (text.replace("\n4 0 1 3", "\n4 0 1 9").into(), "vertex 9"),
        (text.replace("float x", "float w").into(), "x, y and z"),
        (text.replace('\n', "\r").into(), "carriage return"),
        (text.encode_utf16().flat_map(u16::to_le_bytes).collect(), "UTF-16"),
        (b"ply\n".into(), "end_header"),
    ];
    for (bytes, message) in cases {
        folder.write("bad.ply", bytes);
        folder.fails(1, "compress bad.ply", &["bad.ply", message]);
    }
}

#[test]
fn a_sequence_may_change_its_topology_and_its_columns() {
    let folder = Folder::new();
    let empty =
        "ply\nformat ascii 1.0\nelement vertex 0\nproperty float x\nproperty float y\nproperty float z\nend_header\n";
    let files = [empty.into(), ply("ascii", 1), empty.replace(" 0\n", " 1\n").replace("der\n", "der\n1 2 3\n").into()];
    (0..3).for_each(|frame| folder.write(&format!("in/f{frame}.ply"), &files[frame]));
    folder.ok("compress in --tolerance 0");
    folder.ok("decompress in.i3d -o out/f#.ply");
    assert!((0..3).all(|frame| folder.read(&format!("out/f{frame}.ply")) == files[frame]));
    folder.fails(1, "decompress in.i3d -o a.npy", &["topology changes at frame 1"]);
    folder.write("in/f0.obj", "v 0 0 0\n");
    folder.fails(1, "compress in -f", &["f####.obj", "f####.ply"]);
}

fn npy(kind: &str, order: &str, shape: &str, numbers: impl Iterator<Item = f64>) -> Vec<u8> {
    let dictionary = format!("{{'descr': '{kind}', 'fortran_order': {order}, 'shape': ({shape}), }}");
    let bytes = |x: f64| match kind {
        "<f4" => (x as f32).to_le_bytes().to_vec(),
        ">f8" => x.to_be_bytes().to_vec(),
        _ => x.to_le_bytes().to_vec(),
    };
    b"\x93NUMPY\x01\0\x76\0"
        .iter()
        .copied()
        .chain(format!("{dictionary:117}\n").bytes())
        .chain(numbers.flat_map(bytes))
        .collect()
}

fn waves(offset: f64) -> impl Iterator<Item = f64> + Clone {
    (0..20 * 100).flat_map(move |at| ripple(10, at % 100, at / 100).map(|x| x + offset))
}

#[test]
fn arrays_come_back_with_their_type() {
    let folder = Folder::new();
    let single: Vec<f64> = waves(0.0).map(|x| f64::from(x as f32)).collect();
    for kind in ["<f4", "<f8", ">f8"] {
        let file = npy(kind, "False", "20, 100, 3", single.iter().copied());
        folder.write("a.npy", &file);
        folder.ok("compress a.npy --tolerance 0 -f");
        assert!(!folder.ok("decompress a.i3d -o b.npy -f").contains("note") && folder.read("b.npy") == file, "{kind}");
    }
    let transposed = (0..6000).map(|at| single[(at % 20 * 100 + at / 20 % 100) * 3 + at / 2000]);
    folder.write("t.npy", npy("<f4", "True", "20, 100, 3", transposed));
    folder.ok("compare a.npy t.npy --tolerance 0");
    assert!(folder.ok("decompress a.i3d --frames 5-9 -o part.npy").contains("frame 5 is at index 0"));

    for (kind, shape, message) in
        [("<i8", "20, 100, 3", "astype"), ("<f8", "20, 300", "(20,300)"), ("<f8", "21, 100, 3", "cut short")]
    {
        folder.write("bad.npy", npy(kind, "False", shape, waves(0.0)));
        folder.fails(1, "compress bad.npy", &["bad.npy", message]);
    }
}

#[test]
fn material_libraries_are_kept_and_textures_named() {
    let (folder, library) = (Folder::new(), b"newmtl caf\xe9\r\nmap_Kd -s 2 2 1 wood.png\r\n");
    let frame = |z: usize| {
        format!("mtllib my set.mtl\nmtllib ../up.mtl lost.mtl\nv 0 0 {z}\nv 1 0 0\nv 0 1 0\nusemtl a\nf 1 2 3\n")
    };
    (0..3).for_each(|z| folder.write(&format!("in/f{z}.obj"), frame(z)));
    folder.write("in/my set.mtl", library);
    folder.write("up.mtl", "newmtl up");
    for line in ["compress in --tolerance 0", "decompress in.i3d -o deep/out/"] {
        assert!(folder.ok(line).contains(r#"["../up.mtl", "lost.mtl", "wood.png"]"#), "{line}");
    }
    assert!(folder.read("deep/out/my set.mtl") == library && folder.list("deep") == ["out"]);
    folder.ok("decompress in.i3d -o in/again_#.obj");
    folder.write("in/my set.mtl", "edited");
    folder.fails(1, "decompress in.i3d -o in/third_#.obj", &["my set.mtl exists"]);
}

#[test]
fn normals_take_an_angle() {
    let folder = Folder::new();
    (0..3).for_each(|frame| folder.write(&format!("in/{frame}.ply"), ply("ascii", frame)));
    let used =
        |options: &str| folder.json(&format!("compress in -f {options}"))["errors"][1]["tolerance"].as_f64().unwrap();
    let options = [
        "--tolerance 1%",
        "--tolerance normals=5deg",
        "--tolerance 0.5deg",
        "--tolerance normals=0",
        "--tolerance 0 --tolerance in=3deg",
    ];
    assert_eq!(options.map(used), [2.0, 5.0, 0.5, 0.0, 3.0]);
    folder.fails(1, "compress in -f --tolerance normals=0.1", &["normals=2deg"]);
    folder.fails(1, "compress in -f --tolerance heat=2deg", &["heat", "no angle"]);
    folder.write("in/1.ply", String::from_utf8(ply("ascii", 1)).unwrap().replace("0.125 0 0 1", "0.125 0 0.2 1"));
    folder.fails(1, "verify in.i3d in", &["normal 1 of frame 1", "degrees"]);
}
