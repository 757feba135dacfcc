//! Old and rare text. tests/reference/usd_spellings.py has Pixar's library judge many more.

use super::*;

#[test]
fn old_and_rare_text_comes_back_as_usd_writes_it() {
    for (old, new) in [
        ("Vec3f[] extent = [(0, 0, 0), (1, 1, 0)]", "float3[] extent = [(0, 0, 0), (1, 1, 0)]"),
        ("Quatf a = (1, 0, 0, 0)", "quatf a = (1, 0, 0, 0)"),
        ("ColorFloat a.timeSamples = { 1: (1, 0, 0) }", "color3f a.timeSamples = { 1.0: (1, 0, 0), }"),
        ("FaceIndex a = 3", "FaceIndex a = 3"),
        ("Unknown[] a = [1, (2)]", "Unknown[] a = [1, (2)]"),
        ("bool[] a = [True, FALSE, yes, \"no\"]", "bool[] a = [1, 0, 1, 0]"),
        ("int[] a = [1.9, -1.9, 1e3]", "int[] a = [1, -1, 1000]"),
        ("config token a = \"b\"", "uniform token a = \"b\""),
        ("custom varying rel a = </m>", "custom varying rel a = </m>"),
        ("rel float\nint a = 1", "int a = 1"),
        ("float a (displayUnit = mm)", "displayUnit = mm"),
        ("float a (symmetryFunction = mirror)", "symmetryFunction = mirror"),
        ("def Some.Type \"a\" (prefixSubstitutions = { 'l': 'r' }) {}", "prefixSubstitutions = {\"l\": \"r\"}"),
        ("def \"a\" (references = </m/b> (offset = .5)) {}\ndef \"b\" {}", "offset = 0.5"),
    ] {
        assert_lines(&Folder::with_mesh(&format!("{TRIANGLE}\n{old}")).printed("a.usda"), &[new]);
    }
}

#[test]
fn points_of_an_old_type_are_points() {
    let clip = Folder::with_mesh(&TRIANGLE.replace("point3f", "PointFloat")).clip("a.usda");
    let positions = property(clip.scene(), "m", POSITIONS);
    assert_eq!(clip.frames()[0].vertices(positions).unwrap().topology.corners(), [0, 1, 2]);
}

#[test]
fn what_usd_refuses_is_refused_with_its_line() {
    for (line, cause) in [("uchar a = 256", "is no uchar"), ("int a = nan", "is no int"), ("stray", "starts no prim")] {
        let error = read(&Folder::with_mesh(line).path("a.usda")).unwrap_err().to_string();
        assert!(error.contains("line ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_file_that_is_no_whole_layer_is_refused_for_the_right_reason() {
    let package = package(&[("a.usda", SHOT.as_bytes())]);
    for (bytes, cause) in [
        (&b"#us"[..], "cut short"),
        (b"PXR-U", "cut short"),
        (&package[..package.len() / 2], "cut short"),
        (b"#usda 1.0\ndef Mesh", "ends inside"),
        (b"#\0u\0s\0d\0a\0", "UTF-16"),
        (b"\n#usda 1.0\n", "blanks before"),
        (b"#usda 1.0\ndef Sphere \"s\" {}", "is a Sphere"),
        (b"#usda 1.0\ndef Points \"p\" { point3d[] points = [(0, 0, 0)] }", "type point3d[]"),
        (b"#usda 2.0\n", "version '2.0'"),
        (b"#usda 1.0\n<<<<<<< HEAD\n", "merge conflict"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ] {
        let error = read(&Folder::with("a.usd", bytes).path("a.usd")).unwrap_err().to_string();
        assert!(error.contains(cause), "{cause}: {error}");
    }
}
