//! A job that cannot finish leaves the folder as it was.

use std::fs;
use std::process::Stdio;

use crate::common::caches::{obj, pc2};
use crate::common::folder::Folder;

const JOBS: [(&str, &str); 9] = [
    ("compress a.pc2 --tolerance 0", "old.i3d"),
    ("join first.i3d second.i3d", "old.i3d"),
    ("decompress a.i3d", "old.pc2"),
    ("decompress a.i3d", "old.mdd"),
    ("decompress a.i3d", "old.npy"),
    ("decompress a.i3d", "old.abc"),
    ("decompress a.i3d", "old.usda"),
    ("decompress a.i3d", "old.usdz"),
    ("decompress a.i3d --frames 1001", "old.obj"),
];

fn contents(folder: &Folder) -> Vec<(String, Vec<u8>)> {
    folder.list("").into_iter().map(|name| (name.clone(), fs::read(folder.path(&name)).unwrap_or_default())).collect()
}

#[test]
fn a_full_disk_at_any_point_keeps_the_old_output() {
    let folder = Folder::with_clip();
    for line in ["", " --frames 1001-1010 -o first.i3d", " --frames 1011-1020 -o second.i3d"] {
        folder.ok(&format!("compress a.pc2 --tolerance 0{line}"));
    }
    for (job, output) in JOBS {
        folder.ok(&format!("{job} -o {output} -f"));
        // In the shell's blocks of 512 bytes. The last is the one that a buffer's drop would lose in silence.
        let blocks = (folder.read(output).len() - 1) / 512;
        folder.write(output, "precious");
        let before = contents(&folder);
        for (room, target) in [(0, output), (blocks / 2, &format!("new/{output}")), (blocks, output)] {
            let run = folder.limited(&format!("trap '' XFSZ; ulimit -f {room}"), &format!("{job} -o {target} -f"));
            let message = String::from_utf8_lossy(&run.stderr);
            assert!(run.status.code() == Some(1) && message.contains(output), "{job} in {room} blocks: {message}");
            assert!(contents(&folder) == before, "{job} to {target} in {room} blocks");
        }
    }
}

#[test]
fn a_kill_leaves_no_trace() {
    let folder = Folder::new();
    folder.write("a.pc2", pc2(0.0, 1.0, 6000));
    folder.ok("compress a.pc2 --effort fast");
    ["old.i3d", "old.usda"].iter().for_each(|name| folder.write(name, "precious"));
    let before = contents(&folder);
    for line in ["compress a.pc2 -f -o old.i3d", "compress a.pc2 -o new/b.i3d", "decompress a.i3d -f -o old.usda"] {
        let mut child = folder.command(line).stdout(Stdio::null()).spawn().unwrap();
        let handles = format!("/proc/{}/fd", child.id());
        let is_output = |handle: fs::DirEntry| {
            let file = fs::read_link(handle.path()).unwrap_or_default();
            file.starts_with(folder.path("")) && file.file_stem().is_some_and(|name| name != "a")
        };
        while !fs::read_dir(&handles).unwrap().flatten().any(is_output) {
            assert!(child.try_wait().unwrap().is_none(), "{line} has ended");
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(contents(&folder) == before, "{line} left {:?}", folder.list(""));
    }
}

#[test]
fn an_input_that_cannot_be_read_keeps_the_old_output() {
    let folder = Folder::new();
    (0..5).for_each(|frame| folder.write(&format!("s/f_{frame}.obj"), obj(frame)));
    folder.ok("compress s");
    fs::remove_file(folder.path("s/f_3.obj")).unwrap();
    // It opens, but its first byte cannot be read, not even by root.
    ["s/f_3.obj", "b.pc2", "b.abc", "b.usda", "b.i3d"]
        .iter()
        .for_each(|name| std::os::unix::fs::symlink("/proc/self/mem", folder.path(name)).unwrap());
    let old = folder.read("s.i3d");
    for input in ["s/f_#.obj", "b.pc2", "b.abc", "b.usda"] {
        folder.fails(1, &format!("compress {input} -f -o s.i3d"), &[&input.replace('#', "3")]);
    }
    folder.fails(1, "join b.i3d -f -o s.i3d", &["b.i3d"]);
    assert_eq!(folder.read("s.i3d"), old);
}

#[test]
fn no_other_name_for_an_input_makes_it_an_output() {
    let folder = Folder::with_clip();
    folder.ok("compress a.pc2");
    std::os::unix::fs::symlink("a.pc2", folder.path("link.i3d")).unwrap();
    std::os::unix::fs::symlink(".", folder.path("here")).unwrap();
    fs::hard_link(folder.path("a.pc2"), folder.path("twin.i3d")).unwrap();
    let source = folder.read("a.pc2");
    for output in ["link.i3d", "here/a.pc2", "here/here/a.obj", "gone/../a.pc2"] {
        folder.fails(1, &format!("compress a.pc2 -f -o {output}"), &["is an input"]);
    }
    folder.fails(1, "join a.i3d -f -o here/a.i3d", &["is an input"]);
    folder.ok("compress a.pc2 -f -o twin.i3d");
    assert_eq!(folder.read("a.pc2"), source);
}
