//! `compress --frames` and `join`, on files.

use std::path::Path;

use i3d_gpu::io::ReadOptions;
use i3d_gpu::jobs::{open_decoder, split};
use i3d_gpu::scene::Source;

use crate::common::caches::{obj, pc2};
use crate::common::folder::Folder;

impl Folder {
    /// Compresses each range to `RANGE.i3d`.
    fn parts(&self, source: &str, ranges: &[&str]) {
        ranges.iter().for_each(|range| _ = self.ok(&format!("compress {source} --frames {range} -o p{range}.i3d -f")));
    }
}

#[test]
fn parts_in_any_order_make_the_file_that_an_update_accepts() {
    let folder = Folder::with_clip();
    folder.parts("a.pc2", &["1001-1007", "1008", "1009-1020"]);
    let report = folder.json("join p1009-1020.i3d p1001-1007.i3d p1008.i3d -o a.i3d");
    assert!(report["frames"] == 20 && report["notes"][0].is_null(), "{report}");
    assert!(folder.json("verify a.i3d a.pc2")["notes"][0].is_null());
    let tolerance =
        |file: &str| folder.json(&format!("info {file}"))["objects"][0]["compressed"][0]["tolerance"].clone();
    folder.ok("compress a.pc2 -o whole.i3d");
    assert!(["a.i3d", "p1008.i3d"].iter().all(|file| tolerance(file) == tolerance("whole.i3d")));
    assert_eq!(folder.json("compress a.pc2 --update")["status"], "skipped");

    folder.fails(1, "join p*.i3d -o a.i3d", &["a.i3d exists"]);
    folder.fails(1, "join p*.i3d -f -o p1008.i3d", &["is an input"]);
    assert!(folder.ok("join p1008.i3d p1001-1007.i3d -o b.i3d").contains("frames after 1008"));
}

#[test]
fn parts_that_do_not_belong_together_are_refused() {
    let folder = Folder::with_clip();
    folder.parts("a.pc2", &["1001-1010", "1010-1020", "1011-1020", "1012-1020", "1015-1020"]);
    let refused = |other: &str, causes: &[&str]| {
        folder.fails(1, &format!("join p1001-1010.i3d {other} -o out/a.i3d"), &[&[other], causes].concat());
    };
    refused("p1010-1020.i3d", &["overlap"]);
    refused("p1001-1010.i3d", &["overlap"]);
    refused("p1012-1020.i3d", &["gap", "--frames 1011\n"]);
    refused("p1015-1020.i3d", &["gap", "--frames 1011-1014"]);
    refused("a.pc2", &["not an .i3d file"]);
    for option in
        ["--tolerance 0.1%", "--effort fast", "--segment-frames 5", "--fps 25", "--units cm", "--preset paper"]
    {
        folder.ok(&format!("compress a.pc2 --frames 1011-1020 -o b.i3d -f {option}"));
        refused("b.i3d", &["different options", option]);
    }
    let mut damaged = folder.read("p1011-1020.i3d");
    damaged[30] ^= 1;
    folder.write("b.i3d", damaged);
    refused("b.i3d", &["checksum"]);

    // A copy elsewhere is the same source, and one with a nudged vertex is not.
    let mut cache = folder.read("a.pc2");
    folder.write("copy/a.obj", obj(0));
    folder.write("copy/a.pc2", &cache);
    folder.ok("compress copy/a.pc2 --frames 1011-1020 -o b.i3d -f --threads 1 --adapter cpu");
    folder.ok("join p1001-1010.i3d b.i3d -o a.i3d");
    cache[5000] ^= 1;
    folder.write("copy/a.pc2", &cache);
    folder.ok("compress copy/a.pc2 --frames 1011-1020 -o b.i3d -f");
    refused("b.i3d", &["different sources"]);
}

#[test]
fn whole_ranges_lose_no_sub_frame_between_them() {
    let folder = Folder::new();
    folder.write("a.pc2", pc2(-2.0, 0.25, 25));
    folder.parts("a.pc2", &["-2-0", "1-2", "3-4", "0.25-2", "0.5-2"]);
    assert_eq!(folder.json("info p-2-0.i3d")["last_frame"], 0.0);
    for second in ["1-2", "0.25-2"] {
        assert_eq!(folder.json(&format!("join p-2-0.i3d p{second}.i3d -o early.i3d -f"))["last_frame"], 2.0);
        folder.ok("join early.i3d p3-4.i3d -o a.i3d -f");
        assert_eq!(folder.json("verify a.i3d a.pc2")["frames"], 25);
    }
    folder.fails(1, "join p-2-0.i3d p0.5-2.i3d -o b.i3d", &["gap", "--frames 0.25\n"]);
}

#[test]
fn scenes_split_into_any_number_of_parts_and_come_back() {
    let folder = Folder::new();
    let sparse = "#usda 1.0\ndef Points \"p\" {\npoint3f[] points.timeSamples = {\n\
        0: [(0,0,0), (1,0,0)], 7: [(0,1,0), (1,2,0)], 7.5: [(0,1,1), (1,2,1)], 20.25: [(3,1,0), (1,2,5)], 40: [(0,0,0), (2,0,0)]\n}\n}\n";
    folder.write("sparse.usda", sparse);
    let keys = |name: &str| {
        let file = open_decoder(&folder.path(name), None).unwrap();
        (file.times().to_vec(), Vec::from_iter((0..file.scene().properties.len()).map(|it| file.keys(it).to_vec())))
    };
    for name in ["scene.abc", "shot.usda"] {
        folder.write(name, std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("assets").join(name)).unwrap());
    }
    for (name, length) in ["scene.abc", "shot.usda", "sparse.usda"].into_iter().flat_map(|name| [(name, 1), (name, 3)])
    {
        let ranges = split(&folder.path(name), &ReadOptions::default(), None, length.try_into().ok()).unwrap();
        let ranges = Vec::from_iter(ranges.iter().map(|range| format!("{}-{}", range.first, range.last)));
        assert!(ranges.len() > 1);
        folder.parts(name, &Vec::from_iter(ranges.iter().map(String::as_str)));
        let files = Vec::from_iter(ranges.iter().map(|range| format!("p{range}.i3d"))).join(" ");
        assert!(folder.json(&format!("join {files} -o a.i3d -f"))["notes"][0].is_null());
        folder.ok(&format!("verify a.i3d {name}"));
        folder.ok(&format!("decompress a.i3d -o back/{name} -f"));
        folder.ok(&format!("compare {name} back/{name} --tolerance 0.01%"));
        folder.ok(&format!("compress {name} -o whole.i3d -f"));
        assert_eq!(keys("a.i3d"), keys("whole.i3d"), "{name} in parts of {length}");
    }
    assert_eq!(split(&folder.path("scene.abc"), &ReadOptions::default(), None, None).unwrap().len(), 1);
}

#[test]
fn a_broken_frame_beside_a_part_does_not_fail_it() {
    let folder = Folder::new();
    (0..6).for_each(|frame| folder.write(&format!("s/f_{frame}.obj"), obj(frame)));
    folder.write("s/f_0.obj", obj(0).replacen("v ", "v nan 0 0 #", 1));
    folder.write("s/f_5.obj", "v 1 2");
    folder.parts("s", &["1-2", "3-4"]);
    folder.ok("join p1-2.i3d p3-4.i3d -o a.i3d");
    assert_eq!(folder.json("verify a.i3d s --frames 1-4")["frames"], 4);
}
