//! Checking a file: every checksum, a full decode and, given the source, that the file can stand in for it.

mod coverage;
mod scenes;
mod uncomposed;
mod values;

use std::fs::File;
use std::path::Path;

use serde::Serialize;
use uncomposed::Uncomposed;
use values::Comparison;

use super::frames::select;
use super::snapshot;
use super::{ErrorReport, FrameRange, Progress, damage, omission, open_decoder};
use crate::Decoder;
use crate::error::{Context, Result};
use crate::io::{External, Format, ReadOptions};
use crate::scene::{Source, Sweep};

/// What was checked. A fault is an error, not a report.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Report {
    pub input: String,
    pub source: Option<String>,
    pub frames: usize,
    pub errors: Vec<ErrorReport>,
    pub notes: Vec<String>,
}

/// Verifies the file at `input`. It must hold all of the `source`, which is read at the file's frame rate.
pub fn run(input: &Path, source: Option<&Path>, read: &ReadOptions, progress: &dyn Progress) -> Result<Report> {
    run_frames(input, source, read, None, progress)
}

/// The same for the frames in a range, or for all.
pub fn run_frames(
    input: &Path,
    source: Option<&Path>,
    read: &ReadOptions,
    range: Option<FrameRange>,
    progress: &dyn Progress,
) -> Result<Report> {
    let mut file = Checked { decoder: open_decoder(input, None)?, path: input, range, progress };
    match source {
        Some(source) => file.against(source, read),
        None => {
            let frames = file.each_frame(|_, _, _| Ok(()))?;
            let notes = External::of(&mut file.decoder).at(input.display())?.notes();
            Ok(Report { input: input.display().to_string(), source: None, frames, errors: Vec::new(), notes })
        }
    }
}

struct Checked<'a> {
    decoder: Decoder<File>,
    path: &'a Path,
    range: Option<FrameRange>,
    progress: &'a dyn Progress,
}

impl Checked<'_> {
    fn against(&mut self, source: &Path, read: &ReadOptions) -> Result<Report> {
        let name = self.path.display();
        let options = ReadOptions { fps: self.decoder.scene().fps, ..read.clone() };
        let (mut opened, snapshot) = snapshot::open(source, &options)?;
        let format = Format::of(source)?;
        if format == Format::Usd && self.decoder.version() == 1 {
            opened.source = Box::new(Uncomposed::new(opened.source, self.decoder.scene()));
        }

        opened.source = omission::as_in(opened.source, self.decoder.recipe()).at(source.display())?;

        // What the index alone can show comes first, since decoding takes long.
        coverage::check_bounds(&self.decoder).at(&name)?;
        coverage::check_frames(&*opened.source, self.decoder.times(), self.range).at(&name)?;
        let mut comparison = Comparison::new(opened.source, format, &self.decoder).at(&name)?;
        let frames = self.each_frame(|decoder, index, frame| comparison.add(decoder, index, frame))?;
        let errors = comparison.errors(&self.decoder).at(&name)?;

        let mut notes = comparison.source_notes();
        notes.extend(self.decoder.recipe().iter().flat_map(|it| omission::notes(&it.objects, &it.dropped)));
        if source.is_dir() {
            let external = External::of(&mut self.decoder).at(&name)?;
            notes.extend(coverage::check_folder(source, &opened.files, self.path, &external).at(&name)?);
        }
        snapshot.check()?;
        Ok(Report { input: name.to_string(), source: Some(source.display().to_string()), frames, errors, notes })
    }

    /// Decodes each frame in the range for `visit`, and counts them.
    fn each_frame(
        &mut self,
        mut visit: impl FnMut(&mut Decoder<File>, usize, &mut Sweep) -> Result<()>,
    ) -> Result<usize> {
        let Self { decoder, path, range, progress } = self;
        let chosen = match range {
            Some(_) => select(decoder.times(), *range).at(path.display())?,
            None => 0..decoder.times().len(),
        };
        decoder.read_ahead(chosen.clone()).at(path.display())?;
        let mut sweep = Sweep::new(decoder);
        for index in chosen.clone() {
            if let Err(error) = sweep.read(decoder, index) {
                return Err(damage::assess(decoder, index, error, *progress)?).at(path.display());
            }
            let time = sweep.frame.time;
            visit(decoder, index, &mut sweep).at(format_args!("{}: frame {time}", path.display()))?;
            progress.advance(index + 1 - chosen.start, chosen.len())?;
        }
        // It reads the chunks that no frame needs, too.
        decoder.summary().at(path.display())?;
        Ok(chosen.len())
    }
}
