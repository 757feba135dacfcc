//! `--update`.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::process::Stdio;
use std::time::SystemTime;

use crate::batches::statuses;
use crate::common::caches::{obj, pc2};
use crate::common::folder::Folder;

fn is_skipped(folder: &Folder, arguments: &str) -> bool {
    folder.json(&format!("compress --update {arguments}"))["status"] == "skipped"
}

#[test]
fn only_the_same_input_and_options_are_skipped() {
    let folder = Folder::with_clip();
    let changes_once = |arguments: &str| !is_skipped(&folder, arguments) && is_skipped(&folder, arguments);
    for options in
        [" --frames 1001-1010", "", " --tolerance 0.1%", " --tolerance 0.2%", " --effort max", " --fps 25", ""]
    {
        assert!(changes_once(&format!("a.pc2{options}")), "{options}");
    }
    folder.write("a.pc2", folder.read("a.pc2"));
    assert!(is_skipped(&folder, "a.pc2 --effort default --threads 1 --adapter cpu --frames 0-2000"));

    // The same length and date, but other numbers.
    let (mut cache, date) = (folder.read("a.pc2"), folder.path("a.pc2").metadata().unwrap().modified().unwrap());
    cache[9000] ^= 1;
    folder.write("a.pc2", cache);
    File::options().write(true).open(folder.path("a.pc2")).unwrap().set_modified(date).unwrap();
    assert!(changes_once("a.pc2"));
    folder.write("a.obj", obj(0) + "f 7 8 9\n");
    assert!(changes_once("a.pc2"));

    (0..3).for_each(|frame| folder.write(&format!("s/f_{frame}.obj"), obj(frame)));
    assert!(changes_once("s"));
    std::fs::rename(folder.path("s/f_1.obj"), folder.path("s/f_01.obj")).unwrap();
    assert!(is_skipped(&folder, "s"));
    std::fs::rename(folder.path("s/f_2.obj"), folder.path("s/f_3.obj")).unwrap();
    assert!(changes_once("s --force"));

    // Only the second of five frames names the library.
    (4..6).for_each(|frame| folder.write(&format!("s/f_{frame}.obj"), obj(frame)));
    for (mesh, library, input) in [("a.obj", "paint.mtl", "a.pc2"), ("s/f_01.obj", "s/paint.mtl", "s")] {
        folder.write(mesh, obj(0) + "mtllib paint.mtl\n");
        for colour in ["Kd 1 0 0", "Kd 0 1 0"] {
            folder.write(library, colour);
            assert!(changes_once(input), "{input} with {colour}");
        }
    }
}

#[test]
fn a_damaged_output_is_made_again_and_another_kind_of_file_is_left() {
    let folder = Folder::with_clip();
    folder.ok("compress a.pc2");
    let (sound, mut flipped) = (folder.read("a.i3d"), folder.read("a.i3d"));
    flipped[sound.len() / 2] ^= 1;
    for damaged in [&flipped, &sound[..100], &[]] {
        folder.write("a.i3d", damaged);
        assert!(!is_skipped(&folder, "a.pc2") && folder.read("a.i3d") == sound);
    }
    let newer = [&sound[..8], &[9], &sound[9..]].concat();
    for (other, cause) in [(&b"precious"[..], "not an .i3d file"), (&newer, "newer")] {
        folder.write("a.i3d", other);
        folder.fails(1, "compress a.pc2 --update", &[cause, "--force"]);
        assert_eq!(folder.read("a.i3d"), other);
        assert!(!is_skipped(&folder, "a.pc2 --force"));
    }
}

#[test]
fn one_byte_anywhere_in_a_large_source_makes_it_another() {
    let folder = Folder::new();
    folder.write("a.pc2", pc2(1.0, 1.0, 5));
    // The rest are frames of zeros, which take no room on the disk.
    let length = 32 + 12_000 * 12 * 144;
    let mut cache = File::options().write(true).open(folder.path("a.pc2")).unwrap();
    cache.set_len(length).unwrap();
    folder.ok("compress a.pc2 --frames 1-2 -o first.i3d");
    assert!(!is_skipped(&folder, "a.pc2 --frames 3-4") && is_skipped(&folder, "a.pc2 --frames 3-4 --threads 1"));
    for place in [100_000, (16 << 20) - 1, length - 4] {
        cache.seek(SeekFrom::Start(place)).and_then(|_| cache.write_all(&[1])).unwrap();
        cache.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert!(!is_skipped(&folder, "a.pc2 --frames 3-4"), "{place}");
    }
    folder.fails(1, "join first.i3d a.i3d -o all.i3d", &["different sources"]);
}

#[test]
fn a_killed_batch_resumes_and_leaves_nothing_over() {
    const SHOTS: usize = 60;
    let folder = Folder::with_shots(SHOTS);
    let count = |end: &str| folder.list("out").iter().filter(|name| name.ends_with(end)).count();
    let mut child = folder.command("compress shots/*.pc2 -o out/ --effort max").stdout(Stdio::null()).spawn().unwrap();
    while !folder.path("out/s_2.i3d").exists() {
        assert!(child.try_wait().unwrap().is_none(), "the batch has ended");
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    // As a kill leaves them on a network file system.
    for name in ["s_59.i3d", "another.i3d"] {
        folder.write(&format!("out/.i3d-{:08x}-Ab12Cd.part", crc32fast::hash(name.as_bytes())), "in the making");
    }

    let (done, summary) = (count(".i3d"), folder.json("compress shots/*.pc2 -o out/ --effort max --update"));
    assert!(
        done < SHOTS && summary["skipped"] == done && summary["compressed"] == SHOTS - done,
        "{:?}",
        statuses(&summary)
    );
    assert_eq!([count(".i3d"), count(".part")], [SHOTS, 1]);
}
