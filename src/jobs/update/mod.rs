//! What an update may replace: an earlier bake of the same clip, of which the new one lacks nothing.
//!
//! The old file may be the only copy of its frames, so whatever is in doubt is refused.

mod contents;
mod provenance;

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use contents::Contents;
pub use provenance::Provenance;

use crate::error::{Error, ErrorKind, Result, ensure};
use crate::scene::Scene;

/// What is known of a new bake before it is coded.
pub struct Bake<'a> {
    pub scene: &'a Scene,
    pub times: &'a [f64],
    /// What its recipe calls the source.
    pub name: &'a str,
    pub provenance: &'a Provenance,
}

/// Refuses what can be refused before any work. `is_same_source` tells whether a digest is the new source's.
pub fn check_early(output: &Path, bake: &Bake, is_same_source: impl FnOnce(u64) -> bool) -> Result<()> {
    let check = || {
        let Some(old) = open(output)? else { return Ok(()) };
        let same_clip = old.check_name(bake.name).and_then(|()| bake.provenance.check(output));
        // The very same bytes are the same clip, wherever they lie now.
        if same_clip.is_err() && !old.digest().is_some_and(is_same_source) {
            return same_clip;
        }
        old.check_outline(bake.scene, bake.times)
    };
    check().map_err(|error| refusal(output, &error))
}

/// Refuses to put the finished file `new` in place of the one at `output`, if that would lose anything.
pub fn check(output: &Path, new: &File, provenance: Option<&Provenance>) -> Result<()> {
    let check = || {
        let mut fresh = Contents::open(new.try_clone()?)?;
        let Some(mut old) = open(output)? else { return check_damaged(output, new, fresh.index_start()) };
        if old.digest().is_none() || old.digest() != fresh.digest() {
            old.check_name(fresh.name())?;
            provenance.map_or(Ok(()), |provenance| provenance.check(output))?;
        }
        old.check_all(&mut fresh)
    };
    if output.exists() { check().map_err(|error| refusal(output, &error)) } else { Ok(()) }
}

/// `None` if it is an `.i3d` file whose index cannot be read.
fn open(output: &Path) -> Result<Option<Contents>> {
    match Contents::open(File::open(output)?) {
        Err(error) if matches!(error.kind(), ErrorKind::Truncated | ErrorKind::Corrupt) => Ok(None),
        other => other.map(Some),
    }
}

/// Without an index, only its bytes say what a file held. Up to where the new one's index starts, they must be equal.
fn check_damaged(output: &Path, mut new: &File, index_start: u64) -> Result<()> {
    const CAUSE: &str = "its index is damaged, so it may hold frames that the new bake lacks";
    let old = File::open(output)?;
    ensure!(old.metadata()?.len() <= new.metadata()?.len(), Corrupt, "{CAUSE}");
    new.rewind()?;
    for (ours, theirs) in BufReader::new(new.take(index_start)).bytes().zip(BufReader::new(old).bytes()) {
        ensure!(ours? == theirs?, Corrupt, "{CAUSE}");
    }
    Ok(())
}

fn refusal(output: &Path, cause: &Error) -> Error {
    let kind = if cause.kind() == ErrorKind::Io { ErrorKind::Io } else { ErrorKind::BadArgument };
    kind.because(format_args!(
        "{} is kept: {cause}; choose another output, or pass --force to replace it",
        output.display()
    ))
}
