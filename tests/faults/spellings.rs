//! OBJ and PLY files as exporters write them read right, or are refused with the real cause.

use crate::common::folder::Folder;

const GRID: &str = "0 0 0\n1 0 0\n2 0 0\n0 1 0\n1 1 0\n2 1 0\n0 2 0\n1 2 0\n2 2 0\n";

fn ply(more: &str, rows: &str) -> String {
    let columns = "property float x\nproperty float y\nproperty float z\n";
    format!("ply\nformat ascii 1.0\nelement vertex 9\n{columns}{more}end_header\n{GRID}{rows}")
}

/// A file after compressing and verifying it, in the format of an extension.
fn convert(name: &str, text: &str, extension: &str) -> String {
    let folder = Folder::new();
    folder.write(name, text);
    folder.ok(&format!("compress {name} -o in.i3d --tolerance 0"));
    folder.ok(&format!("verify in.i3d {name}"));
    folder.ok(&format!("decompress in.i3d -o out/#.{extension}"));
    String::from_utf8(folder.read(&format!("out/0.{extension}"))).unwrap()
}

fn faces(ply: &str) -> String {
    let obj = convert("0.ply", ply, "obj");
    Vec::from_iter(obj.lines().filter_map(|line| line.strip_prefix("f "))).join(", ")
}

#[test]
fn strips_become_triangles_and_stay_strips_in_a_ply() {
    let triangles = "4 1 5, 5 1 2, 5 2 6, 7 4 8, 8 4 5";
    for (kind, count, rows) in [
        ("int", 1, "10 3 0 4 1 5 -1 6 3 7 4\n"),
        ("ushort", 1, "11 3 0 4 1 5 65535 6 3 7 4 65535\n"),
        ("int", 2, "5 3 0 4 1 5\n4 6 3 7 4\n"),
        ("int", 1, "12 3 0 4 1 5 5 6 6 6 3 7 4\n"),
    ] {
        let text = ply(&format!("element tristrips {count}\nproperty list int {kind} vertex_indices\n"), rows);
        assert_eq!(faces(&text), triangles, "{rows}");
        assert_eq!(convert("0.ply", &text, "ply"), text);
    }
    let both = "element face 1\nproperty list uchar int vertex_indices\n\
        element tristrips 1\nproperty list int int vertex_indices\n";
    let text = ply(both, "3 4 5 8\n4 3 0 4 1\n");
    assert_eq!(faces(&text), "5 6 9, 4 1 5, 5 1 2");
    assert_eq!(convert("0.ply", &text, "ply"), text);
}

#[test]
fn faces_are_found_under_other_names() {
    for (element, list) in [("face", "uint8 uint32 vertex_idx"), ("faces", "uchar int64 vertex_indices")] {
        let text = ply(&format!("element {element} 1\nproperty list {list}\n"), "4 0 1 4 3\n");
        assert_eq!(faces(&text), "1 2 5 4");
        assert_eq!(convert("0.ply", &text, "ply"), text);
    }
}

#[test]
fn integer_positions_come_back_equal() {
    let folder = Folder::new();
    let frame = |number: usize| {
        let rows: String =
            (0..400).map(|at| format!("{} {} {}\n", at % 20 * 9, at / 20 * 9, at % 20 * number)).collect();
        ply("", "").replace("float", "int").replace(" 9\n", " 400\n").replace(GRID, &rows)
    };
    (0..8).for_each(|number| folder.write(&format!("in/{number}.ply"), frame(number)));
    assert!(folder.json("compress in --tolerance 0.3")["errors"][0]["worst_error"].as_f64().unwrap() > 0.05);
    folder.ok("decompress in.i3d -o out/#.ply");
    assert!((0..8).all(|number| folder.read(&format!("out/{number}.ply")) == frame(number).as_bytes()));
}

#[test]
fn vertices_keep_their_own_numbers_and_comments_their_colours() {
    let text = "v 0 0 0\nv 1 0 0 0.5 0.25 0\nv 0 1 0 2\nv 1 1 0 1 1 1 0.5\n#MRGB ff00ff00\nf 1 2 3\nl 1 4\np 2\n";
    assert_eq!(convert("0.obj", text, "obj"), text);
    let folder = Folder::new();
    folder.write("a.obj", text);
    folder.ok("compress a.obj");
    assert!(folder.ok("decompress a.i3d -o a.usda").contains("painted colours, lines"));
}

#[test]
fn nan_as_windows_prints_it_is_nan() {
    let folder = Folder::new();
    for (word, meaning) in [("-nan(ind)", "NaN"), ("-1.#IND00", "NaN"), ("1.#QNAN", "NaN"), ("-1.#INF", "-inf")] {
        let obj = |word: &str| format!("v 0 0 0\nvt {word} 0\nvn {word} 0 1\nf 1/1/1 1/1/1 1/1/1\n");
        assert_eq!(convert("0.obj", &obj(word), "obj"), obj(meaning));
        let text =
            |word: &str| ply("element probe 1\nproperty float a\nproperty double b\n", &format!("{word} {word}\n"));
        assert_eq!(convert("0.ply", &text(word), "ply"), text(meaning));

        folder.write("a.obj", format!("v 0 0 0\nv 1 {word} 0\n"));
        folder.write("a.ply", ply("", "").replace("1 0 0", &format!("1 {word} 0")));
        for name in ["a.obj", "a.ply"] {
            folder.fails(1, &format!("compress {name}"), &[&format!("vertex 1 is {meaning}")]);
        }
    }
}

#[test]
fn refusals_name_the_cause() {
    let folder = Folder::new();
    let face = "element face 1\nproperty list uchar int vertex_indices\n";
    for (name, text, cause) in [
        ("a.obj", "v 0,5 0 0\n".into(), "has a comma"),
        ("a.ply", ply("", "").replace("2 2 0", "2,5 2 0"), "has a comma"),
        ("a.ply", ply(face, "3 0 1 -1\n"), "vertex -1"),
        ("a.ply", ply(face, "300 0 1 2\n"), "does not fit the type uchar"),
        ("a.ply", ply("property half heat\n", ""), "\"half\" is none of the types"),
    ] {
        folder.write(name, text);
        folder.fails(1, &format!("compress {name}"), &[name, cause]);
    }
}
