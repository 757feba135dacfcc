//! Joining parts into one file.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Serialize;

use crate::error::{Context, Result};
use crate::io::Staging;
use crate::join::{Joined, join};

/// What was joined.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Report {
    pub inputs: Vec<String>,
    pub output: String,
    pub frames: usize,
    pub first_frame: f64,
    pub last_frame: f64,
    pub bytes: u64,
    pub seconds: f64,
    pub notes: Vec<String>,
}

/// Joins parts, given in any order. The output appears whole or not at all; with `force` it may replace a file.
pub fn run(parts: &[PathBuf], output: &Path, force: bool) -> Result<Report> {
    let (start, mut staging) = (Instant::now(), Staging::new(force, parts));
    let inputs = Vec::from_iter(parts.iter().map(|part| part.display().to_string()));
    let open = |(part, name): (&PathBuf, &String)| Ok((name.clone(), File::open(part).at(name)?));
    let files = parts.iter().zip(&inputs).map(open).collect::<Result<_>>()?;
    let joined = join(files, BufWriter::new(staging.create(output)?));
    let Joined { bytes, times, is_open } = joined.at(format_args!("joining {}", output.display()))?;
    staging.commit()?;
    let (first_frame, last_frame) = (times[0], times[times.len() - 1]);
    let sides = [("before", first_frame), ("after", last_frame)].into_iter().zip(is_open).filter(|side| side.1);
    Ok(Report {
        notes: sides
            .map(|((side, frame), _)| format!("the source has frames {side} {frame}, and no part has them"))
            .collect(),
        output: output.display().to_string(),
        frames: times.len(),
        seconds: start.elapsed().as_secs_f64(),
        inputs,
        first_frame,
        last_frame,
        bytes,
    })
}
