//! Many clips in one command.

use serde_json::Value;

use crate::common::adapter;
use crate::common::caches::{obj, pc2};
use crate::common::folder::Folder;

impl Folder {
    /// `shots/s_0.pc2` and so on, each of its own length.
    pub fn with_shots(count: usize) -> Self {
        let folder = Self::new();
        for shot in 0..count {
            folder.write(&format!("shots/s_{shot}.pc2"), pc2(1.0, 1.0, 5 + shot));
            folder.write(&format!("shots/s_{shot}.obj"), obj(0));
        }
        folder
    }
}

pub fn statuses(summary: &Value) -> Vec<&str> {
    summary["clips"].as_array().unwrap().iter().map(|clip| clip["status"].as_str().unwrap()).collect()
}

#[test]
fn a_batch_goes_on_past_bad_files_and_then_fails() {
    let folder = Folder::with_shots(5);
    folder.write("shots/s_1.pc2", &pc2(1.0, 1.0, 9)[..999]);
    let output = folder.run("compress gone.abc shots/*.pc2 -o out/ --json");
    let (summary, errors) =
        (serde_json::from_slice(&output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert_eq!(statuses(&summary), ["failed", "compressed", "failed", "compressed", "compressed", "compressed"]);
    assert!(output.status.code() == Some(1) && summary["failed"] == 2 && summary["compressed"] == 4);
    assert!(summary["clips"][2]["error"].as_str().unwrap().contains("s_1.pc2: cut short"));
    assert!(errors.lines().count() == 2 && errors.contains("gone.abc"), "{errors}");
    assert_eq!(folder.list("out"), ["s_0.i3d", "s_2.i3d", "s_3.i3d", "s_4.i3d"]);
    assert_eq!(
        summary["bytes"],
        folder.list("out").iter().map(|it| folder.read(&format!("out/{it}")).len()).sum::<usize>()
    );

    let text = String::from_utf8(folder.run("compress shots/*.pc2 -o out/ -u").stdout).unwrap();
    assert!(text.contains("0 compressed, 4 up to date, 1 failed") && text.trim_end().ends_with("s_1.pc2"), "{text}");
}

#[test]
fn each_file_has_the_bytes_that_it_has_alone() {
    let folder = Folder::with_shots(6);
    let card = adapter().map(|it| format!("{} --no-fallback", it.name.split(' ').next().unwrap()));
    for adapter in ["cpu".into()].into_iter().chain(card) {
        // With so little memory the clips must take turns.
        for memory in ["4GiB", "400kB"] {
            let options = format!("-f --adapter {adapter} --memory {memory}");
            folder.ok(&format!("compress shots/*.pc2 -o out/ --threads 4 {options}"));
            for shot in [0, 5] {
                folder.ok(&format!("compress shots/s_{shot}.pc2 -o alone.i3d --threads 1 {options}"));
                assert!(folder.read("alone.i3d") == folder.read(&format!("out/s_{shot}.i3d")), "{options}");
            }
        }
    }
}

#[test]
fn an_existing_output_is_refused_before_any_work() {
    let folder = Folder::with_shots(3);
    folder.write("out/s_2.i3d", "precious");
    folder.fails(1, "compress shots/*.pc2 -o out/", &["s_2.i3d exists"]);
    assert_eq!(folder.list("out"), ["s_2.i3d"]);
}

#[test]
fn a_missing_adapter_is_named_once_and_a_folder_always_gets_a_summary() {
    let folder = Folder::with_shots(3);
    let output = folder.run("compress shots/*.pc2 --adapter no-such-card");
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).lines().count() == 1);
    assert_eq!(statuses(&folder.json("compress shots/*2.pc2 -o out/")), ["compressed"]);
    folder.write("v[1]/a.pc2", pc2(1.0, 1.0, 3));
    folder.ok("compress v[1]/*.pc2 shots/s_0.pc2 -o new");
    assert_eq!(folder.list("new"), ["a.i3d", "s_0.i3d"]);
    assert!(String::from_utf8_lossy(&folder.run("compress gone.abc --json").stdout).contains("\"failed\""));
    folder.fails(1, "compress shots/*.abc", &["*.abc: no such file"]);
}
