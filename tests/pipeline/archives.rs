//! An update replaces a file only with a new bake of the same clip that lacks nothing.

use std::fs;
use std::sync::Once;

use i3d_gpu::Result;
use i3d_gpu::jobs::{Accelerator, Progress, compress};

use crate::common::caches::{FACES, obj, pc2};
use crate::common::folder::Folder;

/// A layer with a triangle of each name. Each has keys at these frames, and the lines of `more`.
pub fn layer(names: &[&str], frames: &[i32], more: &str) -> String {
    let keys = frames.iter().map(|frame| format!("{frame}: [(0,0,0), (1,0,0), (0,1,{frame})],")).collect::<String>();
    let faces = "int[] faceVertexCounts = [3]\nint[] faceVertexIndices = [0, 1, 2]";
    let mesh = |name: &&str| {
        format!("def Mesh \"{name}\" {{\n{faces}\npoint3f[] points.timeSamples = {{{keys}}}\n{more}\n}}\n")
    };
    format!("#usda 1.0\n{}", names.iter().map(mesh).collect::<String>())
}

/// Asserts that an update is refused for a cause, and leaves `old.i3d` as it is.
fn assert_kept(folder: &Folder, line: &str, cause: &str) {
    let before = folder.read("old.i3d");
    folder.fails(1, &format!("{line} --update -o old.i3d"), &["old.i3d is kept", cause, "--force"]);
    assert!(folder.read("old.i3d") == before, "{line}");
}

fn assert_replaced(folder: &Folder, line: &str) {
    assert_eq!(folder.json(&format!("{line} --update -o old.i3d"))["replaced"], true, "{line}");
}

#[test]
fn a_new_bake_replaces_the_old_one_and_says_so() {
    let folder = Folder::new();
    folder.write("a.pc2", pc2(1.0, 1.0, 3));
    assert_eq!(folder.json("compress a.pc2 --update -o old.i3d")["replaced"], false);
    folder.write("a.pc2", pc2(0.0, 0.5, 8));
    assert!(folder.ok("compress a.pc2 --update -o old.i3d").contains("replaced"));
    folder.write("a.obj", obj(0));
    assert_replaced(&folder, "compress a.pc2");
    // The first frame stands for one base mesh's positions, and not for the other's.
    for pose in [5, 0] {
        folder.write("a.obj", obj(pose));
        assert_replaced(&folder, "compress a.pc2");
    }

    folder.ok("decompress old.i3d -o b.abc");
    folder.ok("compress b.abc -f -o old.i3d");
    assert_replaced(&folder, "compress b.abc --fps 60");
    folder.write("c.usda", layer(&["cape"], &[1, 9], ""));
    folder.ok("compress c.usda --frames 3-5 -f -o old.i3d");
    assert_replaced(&folder, "compress c.usda");
}

#[test]
fn lost_frames_keep_the_old_file() {
    let folder = Folder::new();
    (0..5).for_each(|frame| folder.write(&format!("s/f_{frame}.obj"), obj(frame)));
    folder.ok("compress s -o old.i3d");
    assert_kept(&folder, "compress s --frames 1-3", "lacks 2 of its 5 frames: 0, 4");
    folder.ok("compress s --frames 0-2 -o part.i3d");
    assert_kept(&folder, "join part.i3d", "3-4");
    folder.ok("compress s --frames 3-4 -o rest.i3d");
    assert_replaced(&folder, "join part.i3d rest.i3d");

    folder.write("s/f_2.obj", "");
    assert_kept(&folder, "compress s", "144 vertices where the new bake's have 0");
    fs::remove_file(folder.path("s/f_2.obj")).unwrap();
    assert_kept(&folder, "compress s", "lacks 1 of its 5 frames: 2");
    assert_replaced(&folder, "compress s --force");

    // A recorder that keeps only its latest frames gives them the same numbers.
    (1..4).for_each(|second| folder.write(&format!("t/2024-03-01_12-00-0{second}.obj"), obj(second)));
    folder.ok("compress t -f -o old.i3d");
    fs::rename(folder.path("t/2024-03-01_12-00-01.obj"), folder.path("t/2024-03-01_12-00-04.obj")).unwrap();
    assert_kept(&folder, "compress t", "lacks 1 of its 3 frames");
}

#[test]
fn lost_objects_and_properties_keep_the_old_file() {
    let folder = Folder::new();
    let colours = "color3f[] primvars:displayColor = [(1,0,0), (0,1,0), (0,0,1)] (interpolation = \"vertex\")";
    folder.write("a.usda", layer(&["cape", "hat"], &[1, 2], colours));
    folder.ok("compress a.usda -o old.i3d");
    folder.write("a.usda", layer(&["cape"], &[1, 2], colours));
    assert_kept(&folder, "compress a.usda", "\"hat\"");
    folder.write("a.usda", layer(&["cape", "hat"], &[1, 2], ""));
    assert_kept(&folder, "compress a.usda", "colours");
    folder.write("a.usda", layer(&["boot", "hat", "cape"], &[1, 2, 3], colours));
    assert_replaced(&folder, "compress a.usda");

    folder.write("b.pc2", pc2(1.0, 1.0, 2));
    folder.write("b.obj", obj(0) + "mtllib b.mtl\n");
    folder.write("b.mtl", "Kd 1 0 0");
    folder.ok("compress b.pc2 -f -o old.i3d");
    for (file, cause) in [("b.mtl", "materials"), ("b.obj", "faces")] {
        fs::remove_file(folder.path(file)).unwrap();
        assert_kept(&folder, "compress b.pc2", cause);
    }

    (0..3).for_each(|frame| folder.write(&format!("s/f_{frame}.obj"), obj(frame) + "vt 0 0\n"));
    folder.ok("compress s -f -o old.i3d");
    folder.write("s/f_1.obj", obj(1));
    assert_kept(&folder, "compress s", "uvs of \"s\" in frame 1");
    folder.write("s/f_1.obj", obj(1).replace(FACES, "vt 0 0\n"));
    assert_kept(&folder, "compress s", "faces");
}

#[test]
fn another_clip_keeps_the_old_file() {
    let folder = Folder::new();
    folder.write("one/a.usda", layer(&["cape"], &[1, 2], ""));
    folder.ok("compress one/a.usda -o old.i3d");
    ["one/b.usda", "two/a.usda"].iter().for_each(|name| folder.write(name, layer(&["cape"], &[1, 2, 3], "")));
    assert_kept(&folder, "compress one/b.usda", "another clip");
    #[cfg(unix)]
    if xattr::get(folder.path("old.i3d"), "user.i3d.source").is_ok_and(|mark| mark.is_some()) {
        assert_kept(&folder, "compress two/a.usda", "two");
        folder.ok("compress two/a.usda --frames 1-3 -o part.i3d");
        assert_kept(&folder, "join part.i3d", "two");
    }
    // The very same bytes are the same clip.
    fs::rename(folder.path("one/a.usda"), folder.path("two/c.usda")).unwrap();
    assert_replaced(&folder, "compress two/c.usda --tolerance 0");

    // So is one whose project has moved with its output.
    fs::create_dir(folder.path("moved")).unwrap();
    ["two", "old.i3d"].iter().for_each(|it| fs::rename(folder.path(it), folder.path("moved").join(it)).unwrap());
    folder.write("moved/two/c.usda", layer(&["cape"], &[1, 2, 4], ""));
    folder.ok("compress moved/two/c.usda --update -o moved/old.i3d");
}

#[test]
fn a_damaged_file_is_kept_unless_the_new_one_has_all_that_it_shows() {
    let folder = Folder::new();
    folder.write("a.pc2", pc2(1.0, 1.0, 6));
    folder.ok("compress a.pc2 -o old.i3d");
    let sound = folder.read("old.i3d");
    let flipped = |at: usize| [&sound[..at], &[!sound[at]], &sound[at + 1..]].concat();
    folder.write("old.i3d", flipped(sound.len() - 20));
    assert_replaced(&folder, "compress a.pc2");

    folder.write("a.pc2", pc2(1.0, 1.0, 3));
    folder.write("old.i3d", flipped(sound.len() / 2));
    assert_kept(&folder, "compress a.pc2", "4-6");
    for damaged in [flipped(sound.len() - 20), sound[..sound.len() - 1].into()] {
        folder.write("old.i3d", damaged);
        assert_kept(&folder, "compress a.pc2", "index is damaged");
    }
}

/// Does something once the first frame has been read.
struct Meddler<F>(F, Once);

impl<F: Fn() + Sync> Progress for Meddler<F> {
    fn advance(&self, _: usize, _: usize) -> Result<()> {
        self.1.call_once(&self.0);
        Ok(())
    }
}

#[test]
fn a_source_that_changes_while_it_is_read_gives_no_file() {
    for (input, changed) in [("a.pc2", "a.pc2"), ("a.pc2", "a.obj"), ("s", "s/f_0.obj"), ("s", "s/f_3.obj")] {
        let folder = Folder::new();
        folder.write("a.pc2", pc2(1.0, 1.0, 3));
        ["a.obj", "s/f_0.obj", "s/f_1.obj"].iter().for_each(|name| folder.write(name, obj(0)));
        let bytes = if changed == "a.pc2" { pc2(1.0, 1.0, 4) } else { obj(1).into() };
        let meddler = Meddler(|| folder.write(changed, &bytes), Once::new());
        let accelerator = Accelerator::new("cpu".parse().unwrap(), false);
        let output = folder.path("b.i3d");
        let result = compress::run(&folder.path(input), &output, &Default::default(), &accelerator, &meddler);
        assert!(result.unwrap_err().to_string().contains("while it was read") && !output.exists(), "{changed}");
    }
}
