//! The sizes of the project's own clips against `assets/sizes.tsv`, so that a loss shows in review.
//!
//! After a change that is meant to move them, `UPDATE_SIZES=1 cargo test --test sizes` writes the table again.

mod common;

use std::path::Path;

use common::clips::sheet;
use common::{clips, round_trip};
use i3d_gpu::encode::{Effort, Options};
use i3d_gpu::metrics::Bounds;

/// Float sums differ in their last bits from one CPU to another, and can tip a close choice.
const SLACK: f64 = 0.015;

fn table() -> String {
    let clips = [
        ("cloth", clips::cloth()),
        ("waves", sheet(48, 60)),
        ("tentacle", clips::tentacle(40, 90)),
        ("shards", clips::shards(40, 6, 80)),
        ("swirl", clips::swirl(1500, 60)),
    ];
    let mut table = String::from("clip\ttolerance\tfast\tdefault\tmax\n");
    for (name, clip) in &clips {
        let size = Bounds::of(&clip.frames()[0].vertices(0).unwrap().values, 3).size();
        for percent in [0.1, 0.01] {
            let [fast, default, max] = [Effort::Fast, Effort::Default, Effort::Max].map(|effort| {
                round_trip(clip, size * percent / 100.0, Options { effort, ..Options::default() }).bytes.len()
            });
            table += &format!("{name}\t{percent}%\t{fast}\t{default}\t{max}\n");
        }
    }
    table
}

#[test]
fn the_sizes_are_those_of_the_table() {
    let (path, found) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/sizes.tsv"), table());
    if std::env::var_os("UPDATE_SIZES").is_some() {
        std::fs::write(&path, &found).unwrap();
    }
    let wanted = std::fs::read_to_string(path).unwrap();
    let cells = [&found, &wanted].map(|table| table.split_whitespace().collect::<Vec<_>>());
    let agree = |(found, wanted): (&&str, &&str)| match (found.parse::<f64>(), wanted.parse::<f64>()) {
        (Ok(found), Ok(wanted)) => (found / wanted - 1.0).abs() <= SLACK,
        _ => found == wanted,
    };
    assert!(
        cells[0].len() == cells[1].len() && cells[0].iter().zip(&cells[1]).all(agree),
        "now:\n{found}\nwas:\n{wanted}"
    );
}
