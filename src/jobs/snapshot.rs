//! Noticing that a source has changed while a job read it, as when its bake is still running.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::error::{Result, ensure};
use crate::io::{self, Input, ReadOptions};

/// What any write to a file changes.
#[derive(Clone, Copy, PartialEq)]
struct State {
    length: u64,
    modified: Option<SystemTime>,
    /// The inode and the time of its last change, which no program can set back.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl State {
    fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        let found = path.metadata().ok().filter(Metadata::is_file)?;
        Some(Self {
            length: found.len(),
            modified: found.modified().ok(),
            #[cfg(unix)]
            inode: (found.ino(), found.ctime(), found.ctime_nsec()),
        })
    }
}

/// The state of a source's files when it was opened.
pub struct Snapshot {
    path: PathBuf,
    /// How many frames it had, if it is a sequence.
    frames: Option<usize>,
    files: Vec<(PathBuf, Option<State>)>,
}

/// Opens a source, as [`io::open`] does.
pub fn open(path: &Path, options: &ReadOptions) -> Result<(Input, Snapshot)> {
    // Opening reads these, and some of them whole, so their state is taken first.
    let likely = [Some(path.into()), options.mesh.clone(), Some(path.with_extension("obj"))];
    let early = Vec::from_iter(likely.into_iter().flatten().map(|file| (State::of(&file), file)));
    let input = io::open(path, options)?;
    let state = |file: &PathBuf| early.iter().find(|it| it.1 == *file).map_or_else(|| State::of(file), |it| it.0);
    let files = input.files.iter().map(|file| (file.clone(), state(file))).collect();
    let frames = io::is_sequence(path).then(|| input.source.times().len());
    Ok((input, Snapshot { path: path.into(), frames, files }))
}

impl Snapshot {
    /// For one file, before it is opened.
    #[cfg(feature = "cli")]
    pub fn of_file(path: &Path) -> Self {
        Self { path: path.into(), frames: None, files: vec![(path.into(), State::of(path))] }
    }

    /// Fails if the source is no longer as it was.
    pub fn check(&self) -> Result<()> {
        const ADVICE: &str = "try again when its bake has ended";
        for (file, state) in &self.files {
            ensure!(State::of(file) == *state, Io, "{} changed while it was read; {ADVICE}", file.display());
        }
        let has_grown = self.frames.is_some() && io::count_frames(&self.path).ok() != self.frames;
        ensure!(!has_grown, Io, "{} changed its frames while it was read; {ADVICE}", self.path.display());
        Ok(())
    }
}
