//! Samples, blocks and ranges of frames.

use super::*;

#[test]
fn each_property_keeps_its_own_times_even_outside_the_declared_range() {
    let folder = Folder::with("a.usda", SHOT);
    folder.compress("a.usda", 0.01);
    folder.ok("decompress a.i3d -o b.usda");
    let back = folder.clip("b.usda");
    assert_eq!(back.times(), [1.0, 2.0, 1001.0, 1002.0, 1002.5, 1003.0, 1004.0, 1006.0]);
    assert_eq!(key_times(&back, "World/Flag", POSITIONS), [1001.0, 1002.0, 1002.5, 1006.0]);
    assert_eq!(key_times(&back, "World/Flag", COLOURS), [1001.0, 1003.0]);
    let faces = "faceVertexIndices.timeSamples = { 1001.0: [0, 1, 2, 0, 2, 3], 1002.0: [0, 1, 2, 0, 2, 3], }";
    assert_lines(&folder.text("b.usda"), &["endTimeCode = 1004", "startTimeCode = 1001", faces]);
}

#[test]
fn a_static_layer_has_one_frame_and_keeps_its_sample_times() {
    let folder = Folder::with_mesh(&format!("{TRIANGLE}\nfloat[] still.timeSamples = {{ -3: [1], 0.25: [1] }}"));
    assert_eq!(folder.clip("a.usda").times(), [0.0]);
    assert_lines(&folder.printed("a.usda"), &["still.timeSamples = { -3.0: [1], 0.25: [1], }"]);
}

#[test]
fn a_range_of_frames_cuts_the_samples_and_the_declared_range() {
    let folder = Folder::with("a.usda", SHOT);
    folder.compress("a.usda", 0.0);
    folder.ok("decompress a.i3d -o b.usda --frames 1003-1003");
    assert_eq!(folder.clip("b.usda").times(), [1003.0]);
    let text = folder.text("b.usda");
    assert_lines(&text, &["endTimeCode = 1003", "startTimeCode = 1003", "1003.0: (2, 0, 6.666666666666667e-31),"]);
    assert_lines(&text, &["faceVertexIndices.timeSamples = { 1003.0: [0, 1, 2, 0, 2, 3], }"]);
    assert!(!text.contains("1001.0:") && !text.contains("1002.0:"), "{text}");
}

#[test]
fn a_value_holds_until_a_block_and_the_block_until_the_next() {
    let folder = Folder::with_mesh(&format!("{TRIANGLE}\nfloat a.timeSamples = {{ 0: 1, 4: None, 8: 5, 10: 7 }}"));
    folder.compress("a.usda", 0.0);
    for (frames, samples) in [
        ("0-10", "0.0: 1, 4.0: None, 8.0: 5, 10.0: 7,"),
        ("2-6", "2.0: 1, 4.0: None,"),
        ("5-7", "5.0: None,"),
        ("6-9", "6.0: None, 8.0: 5, 9.0: 6,"),
    ] {
        folder.ok(&format!("compress a.usda -o part.i3d --frames {frames} --adapter cpu --force"));
        for input in ["part.i3d".into(), format!("a.i3d --frames {frames}")] {
            folder.ok(&format!("decompress {input} -o b.usda --force"));
            assert_lines(&folder.text("b.usda"), &[&format!("a.timeSamples = {{ {samples} }}")]);
        }
    }
}

#[test]
fn a_time_offset_is_noted_where_its_frames_are_cut_off() {
    let moving = "def Points \"p\" { point3f[] points.timeSamples = { 1: [(0, 0, 0)], 9: [(1, 1, 1)] } }";
    let folder =
        Folder::with("a.usda", format!("#usda 1.0\n{moving}\ndef \"late\" (references = </p> (offset = 4)) {{}}"));
    folder.compress("a.usda", 0.0);
    assert!(!folder.ok("decompress a.i3d -o b.usda").contains("time offset"));
    assert!(folder.ok("decompress a.i3d -o c.usda --frames 5-9").contains("widen --frames"));
    assert!(!folder.ok("decompress a.i3d -o c.npy --frames 5-9").contains("widen --frames"));
    folder.ok("compress a.usda -o part.i3d --frames 5-9 --adapter cpu");
    assert!(folder.ok("decompress part.i3d -o d.npy").contains("widen --frames"));
}

#[test]
fn an_excerpt_turns_each_quaternion_of_an_array_along_its_arc() {
    let turns = "quatf[] turns.timeSamples = { 1: [(1, 0, 0, 0), (0, 0, 1, 0)], 3: [(0, 1, 0, 0), (0, 0, -1, 0)] }";
    let folder = Folder::with_mesh(&format!("{TRIANGLE}\n{turns}"));
    folder.ok("compress a.usda");
    folder.ok("decompress a.i3d --frames 2-3 -o b.usda");
    assert_lines(&folder.text("b.usda"), &["2.0: [(0.70710677, 0.70710677, 0, 0), (0, 0, 1, 0)],"]);
}
