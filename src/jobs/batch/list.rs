//! The clips of a batch, each with its output.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::error::{Result, bail};
use crate::io::{self, Pattern};
use crate::jobs::compress::default_output;

/// One clip of a batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clip {
    /// A file, a `####` pattern or a folder.
    pub input: PathBuf,
    /// The file to write.
    pub output: PathBuf,
}

/// Replaces each path that has `*` or `?` and does not exist by its matches, as the shells of Windows do not.
pub fn expand(paths: &[PathBuf]) -> Vec<PathBuf> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches = |path: &PathBuf| {
        let pattern = path.to_str().filter(|text| text.contains(['*', '?']) && !path.exists())?;
        Some(Vec::from_iter(glob::glob_with(&pattern.replace('[', "[[]"), options).ok()?.flatten()))
            .filter(|found| !found.is_empty())
    };
    paths.iter().flat_map(|path| matches(path).unwrap_or_else(|| vec![path.clone()])).collect()
}

/// Gives each input its output: `output` itself, one in that folder, or one beside the input.
///
/// Fails if two would share an output, or if they are the frames of one sequence.
pub fn list(inputs: &[PathBuf], output: Option<&Path>) -> Result<Vec<Clip>> {
    let names: Vec<&str> = inputs.iter().filter_map(|input| input.file_name()?.to_str()).collect();
    if let Some(pattern) = Pattern::shared_by(&names).filter(|_| names.len() > 1) {
        let whole = inputs[0].with_file_name(pattern.to_string());
        bail!(BadArgument, "these inputs are frames of one clip; name it as '{}'", whole.display());
    }
    let is_folder = |path: &Path| io::is_folder(path) || (inputs.len() > 1 && path.extension().is_none());
    let (mut taken, mut clips) = (HashMap::new(), Vec::new());
    for input in inputs {
        let output =
            output.filter(|path| !is_folder(path)).map_or_else(|| default_output(input, output), PathBuf::from);
        if let Some(other) = taken.insert(std::path::absolute(&output).unwrap_or(output.clone()), input) {
            let [other, input, output] = [other, input, &output].map(|path| path.display());
            bail!(BadArgument, "{other} and {input} would both be written to {output}; give each its own output");
        }
        clips.push(Clip { input: input.clone(), output });
    }
    Ok(clips)
}
