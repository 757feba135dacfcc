//! A picture for each clip of rate against worst error, with other codecs' results if the folder has them.
//!
//! `peers.tsv` has the columns `clip`, `peer`, `bpvf` and `tolerance`, and `famc.tsv` has `clip`, `mode`, `bpvf` and
//! `worst_error_over_size`. Neither counts faces, so they are left out of our rate too.

use std::collections::BTreeMap;
use std::path::Path;

use i3d_gpu::encode::{Effort, Options};
use i3d_gpu::io::chart::{Axis, Chart, Line, Scale};

use super::{Entry, Result};

const TOLERANCES: [f64; 6] = [1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5];

pub fn draw(entries: &[Entry], folder: &Path, pictures: &Path) -> Result<()> {
    for entry in entries {
        let mut lines = vec![ours(entry, Effort::Default, "i3d-gpu")?, ours(entry, Effort::Fast, "i3d-gpu, fast")?];
        lines.extend(others(&folder.join("peers.tsv"), &entry.name, "", ["peer", "bpvf", "tolerance"])?);
        lines.extend(others(
            &folder.join("famc.tsv"),
            &entry.name,
            "FAMC ",
            ["mode", "bpvf", "worst_error_over_size"],
        )?);
        let chart = Chart {
            title: entry.name.clone(),
            x: Axis::new("bits per vertex per frame", Scale::Log),
            y: Axis::new("worst error, % of the size", Scale::Log),
            lines,
            ..Chart::default()
        };
        std::fs::write(pictures.join(format!("{}.svg", entry.name)), chart.to_string())?;
    }
    Ok(())
}

fn ours(entry: &Entry, effort: Effort, name: &str) -> Result<Line> {
    let point = |&share: &f64| {
        let run = entry.run(share, Options { effort, ..Options::default() })?;
        let bytes: u64 = run.summary.parts.iter().filter(|part| part.0 != "faces").map(|part| part.1).sum();
        Ok([8.0 * bytes as f64 / entry.vertex_frames as f64, 100.0 * run.errors.deviation.worst / entry.size])
    };
    Ok(Line { name: name.into(), points: TOLERANCES.iter().map(point).collect::<Result<_>>()? })
}

/// A line for each codec in a table. `columns` name its codec, its rate and its error.
fn others(table: &Path, clip: &str, prefix: &str, columns: [&str; 3]) -> Result<Vec<Line>> {
    let text = if table.exists() { std::fs::read_to_string(table)? } else { String::new() };
    let mut rows = text.lines().filter(|line| !line.starts_with('#')).map(|line| line.split('\t'));
    let (header, mut lines) = (rows.next().into_iter().flatten(), BTreeMap::<&str, Vec<[f64; 2]>>::new());
    for row in rows.map(|row| header.clone().zip(row).collect::<BTreeMap<_, _>>()).filter(|row| row["clip"] == clip) {
        let [codec, rate, error] = columns.map(|column| row[column]);
        lines.entry(codec).or_default().push([rate.parse()?, 100.0 * error.parse::<f64>()?]);
    }
    // A lossless codec has one rate, and no curve.
    lines.retain(|_, points| points.iter().any(|point| point[0] != points[0][0]));
    Ok(lines.into_iter().map(|(codec, points)| Line { name: format!("{prefix}{codec}"), points }).collect())
}
