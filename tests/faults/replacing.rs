//! Replacing outputs: a sequence as a whole, through links, and beside other jobs.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Once;

use i3d_gpu::Result;
use i3d_gpu::jobs::{Progress, decompress};

use crate::common::folder::Folder;

/// More than stay open at once.
const FRAMES: usize = 300;
const OLD: &str = "v 9 9 9\n";
const LINE: &str = "decompress s.i3d -f -o out/f_#.obj";

/// A folder with a clip `s.i3d`, and an older sequence in `out` that has so many frames.
fn folder(frames: usize, old: usize) -> Folder {
    let folder = Folder::new();
    (0..frames).for_each(|frame| folder.write(&format!("s/f_{frame}.obj"), format!("v {frame} 0 0\n")));
    (0..old).for_each(|frame| folder.write(&format!("out/f_{frame}.obj"), OLD));
    folder.ok("compress s --tolerance 0");
    folder
}

/// How many entries `out` has, and how many of them are old frames.
fn census(folder: &Folder) -> [usize; 2] {
    let names = folder.list("out");
    let is_old = |name: &&String| fs::read(folder.path("out").join(name)).is_ok_and(|bytes| bytes == OLD.as_bytes());
    [names.len(), names.iter().filter(is_old).count()]
}

/// Does something once all frames are written, before they are put in place.
struct AtTheEnd<F>(F, Once);

impl<F: Fn() + Sync> Progress for AtTheEnd<F> {
    fn advance(&self, done: usize, total: usize) -> Result<()> {
        if done == total {
            self.1.call_once(&self.0);
        }
        Ok(())
    }
}

fn decompress_with(folder: &Folder, force: bool, at_the_end: impl Fn() + Sync) -> Result<decompress::Report> {
    let request = decompress::Request { force, ..Default::default() };
    decompress::run(&folder.path("s.i3d"), &folder.path("out/f_#.obj"), &request, &AtTheEnd(at_the_end, Once::new()))
}

#[test]
fn a_signal_leaves_all_old_or_all_new() {
    let has_workroom = |out: &Path| out.read_dir().unwrap().count() > FRAMES;
    let is_renaming = |out: &Path| fs::read(out.join("f_0.obj")).unwrap() != OLD.as_bytes();
    let moments: [&dyn Fn(&Path) -> bool; 2] = [&has_workroom, &is_renaming];
    for (signal, moment) in [(2, moments[0]), (2, moments[1]), (15, moments[1])] {
        let folder = folder(FRAMES, FRAMES);
        let mut child = folder.command(LINE).stdout(Stdio::null()).spawn().unwrap();
        // A shell that is already waiting sends the signal at once.
        let script = format!("read _; kill -{signal} {}", child.id());
        let mut sender = Command::new("sh").args(["-c", &script]).stdin(Stdio::piped()).spawn().unwrap();
        while !moment(&folder.path("out")) && !is_renaming(&folder.path("out")) {}
        drop(sender.stdin.take());
        sender.wait().unwrap();
        let status = child.wait().unwrap();
        assert!(status.success() || status.signal() == Some(signal), "{status}");
        let found = census(&folder);
        assert!([[FRAMES, FRAMES], [FRAMES, 0]].contains(&found), "{found:?}");
    }
}

#[test]
fn a_rename_that_fails_undoes_the_others() {
    let folder = folder(8, 4);
    let block = || fs::create_dir(folder.path("out/f_6.obj")).unwrap();
    assert!(decompress_with(&folder, true, block).unwrap_err().to_string().contains("f_6.obj"));
    assert_eq!(census(&folder), [5, 4]);

    fs::remove_dir_all(folder.path("out")).unwrap();
    assert!(decompress_with(&folder, false, || folder.write("out/f_6.obj", OLD)).is_err());
    assert_eq!(census(&folder), [1, 1]);
}

#[test]
fn two_runs_to_one_pattern_leave_each_other_alone() {
    let folder = folder(FRAMES, FRAMES);
    decompress_with(&folder, true, || _ = folder.ok(LINE)).unwrap();
    assert_eq!(census(&folder), [FRAMES, 0]);
}

#[test]
fn a_sequence_that_a_kill_left_mixed_is_not_read_until_it_is_written_again() {
    let folder = folder(3, 3);
    let room = format!("out/.i3d-{:08x}-Ab12Cd.part", crc32fast::hash(b"f_0.obj"));
    folder.write(&format!("{room}/lock"), "1\n");
    folder.write(&format!("{room}/old/f_0.obj"), OLD);
    folder.fails(1, "compress out", &["some are old and some new", &room]);
    folder.ok(LINE);
    assert_eq!(census(&folder), [3, 0]);
}

#[test]
fn only_a_whole_clip_takes_the_rest_of_an_old_sequence_away() {
    let folder = folder(4, 7);
    folder.write("out/f_007.obj", OLD);
    folder.ok("compress s --frames 0-1 -o part.i3d");
    folder.ok("decompress part.i3d -f -o out/f_#.obj");
    folder.ok(&format!("{LINE} --frames 2"));
    assert_eq!(census(&folder), [8, 5]);
    assert!(folder.ok(LINE).contains("removed 3 frames"));
    assert_eq!(folder.list("out"), ["f_0.obj", "f_007.obj", "f_1.obj", "f_2.obj", "f_3.obj"]);
}

#[test]
fn a_link_stays_and_its_target_keeps_its_mode() {
    let folder = folder(2, 1);
    for (name, line) in [("a.i3d", "compress s -f -o a.i3d"), ("out/f_1.obj", LINE)] {
        let target = folder.path("store/file");
        _ = fs::remove_file(&target);
        folder.write("store/file", OLD);
        fs::set_permissions(&target, Permissions::from_mode(0o440)).unwrap();
        symlink(&target, folder.path(name)).unwrap();
        folder.ok(line);
        assert!(folder.path(name).is_symlink() && folder.read("store/file") != OLD.as_bytes(), "{line}");
        assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o440);
        assert_eq!(folder.list("store"), ["file"]);
    }
    symlink("store/later.i3d", folder.path("b.i3d")).unwrap();
    folder.fails(1, "compress s -o b.i3d", &["exists"]);
    folder.ok("compress s -f -o b.i3d");
    assert!(folder.path("store/later.i3d").is_file());
}

#[test]
fn a_hyphen_is_no_file() {
    let folder = folder(2, 0);
    let lines = ["compress s", "compress s s/f_1.obj", "join s.i3d", "decompress s.i3d"].map(|it| format!("{it} -o -"));
    let others = ["decompress s.i3d -o b.pc2 --write-mesh -", "compress -"];
    for line in lines.iter().map(String::as_str).chain(others) {
        folder.fails(1, line, &["standard input and output"]);
    }
}

#[test]
fn full_streams_give_exit_code_1() {
    let folder = folder(2, 0);
    let full = || File::options().write(true).open("/dev/full").unwrap();
    for line in ["info missing.i3d", "info s.i3d", "compress s -f --adapter no-such-card", "--help"] {
        let status = folder.command(line).stdout(full()).stderr(full()).status().unwrap();
        assert_eq!(status.code(), Some(1), "{line}");
    }
}
