//! Joining parts into one file.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Serialize;

use super::update::{self, Provenance};
use crate::error::{Context, Result};
use crate::io::Staging;
use crate::join::{Joined, join};

/// What was joined.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Report {
    pub inputs: Vec<String>,
    pub output: String,
    pub replaced: bool,
    pub frames: usize,
    pub first_frame: f64,
    pub last_frame: f64,
    pub bytes: u64,
    pub seconds: f64,
    pub notes: Vec<String>,
}

/// Which existing output may be replaced.
#[derive(Clone, Copy, PartialEq)]
enum Replacing {
    Nothing,
    EarlierBake,
    Anything,
}

/// Joins parts, given in any order. The output appears whole or not at all; with `force` it may replace a file.
pub fn run(parts: &[PathBuf], output: &Path, force: bool) -> Result<Report> {
    write(parts, output, if force { Replacing::Anything } else { Replacing::Nothing })
}

/// The same, but it replaces only an earlier bake of the clip, of which the parts lack no frame and no property.
pub fn update(parts: &[PathBuf], output: &Path) -> Result<Report> {
    write(parts, output, Replacing::EarlierBake)
}

fn write(parts: &[PathBuf], output: &Path, replacing: Replacing) -> Result<Report> {
    let start = Instant::now();
    let mut staging = Staging::new(replacing != Replacing::Nothing, parts);
    // The parts that `compress` made know where their source lay.
    let provenance = parts.first().and_then(|part| Provenance::of_part(part, output));
    let inputs = Vec::from_iter(parts.iter().map(|part| part.display().to_string()));
    let open = |(part, name): (&PathBuf, &String)| Ok((name.clone(), File::open(part).at(name)?));
    let files = parts.iter().zip(&inputs).map(open).collect::<Result<_>>()?;
    let file = staging.create(output)?;
    let joined = join(files, BufWriter::new(&file));
    let Joined { bytes, times, is_open } = joined.at(format_args!("joining {}", output.display()))?;
    if replacing == Replacing::EarlierBake {
        update::check(output, &file, provenance.as_ref())?;
    }
    provenance.iter().for_each(|provenance| provenance.mark(&file));
    let replaced = output.exists();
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
        replaced,
        first_frame,
        last_frame,
        bytes,
    })
}
