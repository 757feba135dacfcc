//! Compressing one clip into one file.

mod coding;
mod fit;
mod foresight;
mod recipe;
mod velocities;

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::digest::Digest;
use super::snapshot::{self, Snapshot};
use super::update::{self, Bake, Provenance};
use super::{Accelerator, ErrorReport, FrameRange, Progress, Tolerance, Unit, memory_beside, omission, parts, survey};
use crate::encode::Options;
use crate::error::{Context, Result, ensure};
use crate::io::{self, Input, ReadOptions, Staging};
use crate::scene::Source;

/// How to compress.
#[derive(Clone, Default)]
pub struct Request {
    /// The base mesh and the frame rate.
    pub read: ReadOptions,
    /// The unit of the source's coordinates.
    pub unit: Option<Unit>,
    /// The bounds; none gives the default.
    pub tolerances: Vec<Tolerance>,
    /// The most bytes that the file may have. The positions that no tolerance names then get the finest that fits.
    pub size: Option<u64>,
    /// Patterns of the objects to keep of a file; none gives all.
    pub objects: Vec<String>,
    /// Patterns of the attributes to leave out of a file.
    pub dropped: Vec<String>,
    /// The frames to keep, as a part that can be [joined](super::join) with others; none gives all.
    pub frames: Option<FrameRange>,
    /// The encoder's options. The job sets the back end and the fallback itself.
    pub options: Options,
    /// Whether an existing output may be replaced.
    pub force: bool,
    /// Whether an output that was made from the same input and options is left, and an earlier bake replaced.
    ///
    /// Without `force`, the new bake must be of the same clip, and lack none of the old one's frames or properties.
    pub update: bool,
}

/// What was compressed, and how well.
#[derive(Clone, Debug, Default, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Report {
    pub input: String,
    pub output: String,
    pub replaced: bool,
    pub frames: usize,
    pub vertices: u64,
    pub source_bytes: u64,
    pub raw_bytes: u64,
    pub bytes: u64,
    pub ratio: f64,
    pub bpvf: f64,
    pub fitted_percent: Option<f64>,
    pub attempts: usize,
    pub errors: Vec<ErrorReport>,
    pub check: String,
    pub seconds: f64,
    pub adapter: String,
    pub notes: Vec<String>,
}

/// Compresses the clip at `input`. The output appears whole or not at all. `None` if an update finds it current.
pub fn run(
    input: &Path,
    output: &Path,
    request: &Request,
    accelerator: &Accelerator,
    progress: &dyn Progress,
) -> Result<Option<Report>> {
    Job::open(input, output, request)?.map(|job| job.run(accelerator, progress)).transpose()
}

/// Whether an update would leave `output` as it is.
pub fn is_current(input: &Path, output: &Path, request: &Request) -> Result<bool> {
    Job::new(input, output, &Request { update: true, ..request.clone() })?.is_current()
}

/// Whether [`run`] would compress the clip. Fails where it would refuse before any work.
pub fn is_due(input: &Path, output: &Path, request: &Request) -> Result<bool> {
    Ok(Job::open(input, output, request)?.is_some())
}

/// Compresses a source that is not in a file. `name` is what messages and the report call it.
pub fn stream(
    source: &mut (dyn Source + Send),
    name: &str,
    output: &mut dyn Write,
    request: &Request,
    accelerator: &Accelerator,
    progress: &dyn Progress,
) -> Result<Report> {
    let start = Instant::now();
    ensure!(request.objects.is_empty() && request.dropped.is_empty(), BadArgument, "only a file can be taken in part");
    let task = coding::Task { name, place: name, recipe: None, request, accelerator, progress };
    task.run(source, output).map(|report| Report { seconds: start.elapsed().as_secs_f64(), ..report })
}

/// A clip that is open, and has to be compressed.
pub(super) struct Job<'a> {
    input: &'a Path,
    output: &'a Path,
    request: &'a Request,
    clip: Input,
    snapshot: Snapshot,
    digest: Digest,
    provenance: Provenance,
    /// The time that opening took. A wait for its turn does not count.
    spent: Duration,
    /// The memory that the open source leaves for the encoder.
    encoder_memory: u64,
}

impl<'a> Job<'a> {
    /// `None` if there is nothing to do.
    pub fn open(input: &'a Path, output: &'a Path, request: &'a Request) -> Result<Option<Self>> {
        let start = Instant::now();
        let mut job = Self::new(input, output, request)?;
        if request.update && output.exists() {
            if job.is_current()? {
                return Ok(None);
            }
            if !request.force {
                job.check_outline()?;
            }
        }
        Ok(Some(Self { spent: start.elapsed(), ..job }))
    }

    fn new(input: &'a Path, output: &'a Path, request: &'a Request) -> Result<Self> {
        let (mut clip, snapshot) = snapshot::open(input, &request.read)?;
        Staging::new(request.force || request.update, &clip.files).check(output)?;
        let digest = Digest::new(&clip);
        clip.source = omission::apply(clip.source, &request.objects, &request.dropped).at(input.display())?;
        let provenance = Provenance::new(&clip.files[0], output);
        // It is taken before any frame is read, so that the output's bytes do not depend on which were.
        let encoder_memory = memory_beside(clip.source.held_bytes(), request.options.memory);
        Ok(Self { input, output, request, clip, snapshot, digest, provenance, spent: Duration::ZERO, encoder_memory })
    }

    /// The numbers of the frames that it codes.
    fn times(&mut self) -> Result<Vec<f64>> {
        let part = parts::Part::new(&mut *self.clip.source, self.request.frames).at(self.input.display())?;
        Ok(part.source.times()[part.own].into())
    }

    fn is_current(&mut self) -> Result<bool> {
        let times = self.times()?;
        let is_current = recipe::is_in(self.output, &self.digest, self.request, &times)?;
        self.snapshot.check()?;
        Ok(is_current)
    }

    /// Refuses an update that would lose frames or objects, before the long work of coding.
    fn check_outline(&mut self) -> Result<()> {
        let times = self.times()?;
        let mut scene = self.clip.source.scene().clone();
        scene.fps = self.request.read.fps.or(scene.fps);
        let name = recipe::source_name(self.input);
        let bake = Bake { scene: &scene, times: &times, name: &name, provenance: &self.provenance };
        update::check_early(self.output, &bake, |digest| self.digest.get().is_ok_and(|ours| ours == digest))
    }

    /// About the most bytes of memory that running it takes.
    pub fn memory(&mut self) -> u64 {
        let (frame, count) = survey::typical_frame(&mut *self.clip.source, self.request.frames);
        let held = self.clip.source.held_bytes();
        held + self.request.options.memory_for(self.clip.source.scene(), &frame, count)
    }

    fn source_bytes(&self) -> u64 {
        self.clip.files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
    }

    pub fn run(mut self, accelerator: &Accelerator, progress: &dyn Progress) -> Result<Report> {
        let (start, request, source_bytes) = (Instant::now(), self.request, self.source_bytes());
        let mut staging = Staging::new(request.force || request.update, &self.clip.files);
        let [name, output] = [self.input, self.output].map(|path| path.display().to_string());
        let place = &format!("{name} to {output}");
        let file = staging.create(self.output)?;
        let mut planned = request.clone();
        planned.options.memory = self.encoder_memory;
        let coded = self.digest.during(|| {
            let recipe = || recipe::of(self.input, &self.digest, request);
            let task =
                coding::Task { name: &name, place, recipe: Some(&recipe), request: &planned, accelerator, progress };
            task.run(&mut *self.clip.source, &mut BufWriter::new(&file))
        });
        // A change to the source explains whatever else went wrong.
        self.snapshot.check()?;
        let mut report = coded?;
        report.notes.extend(omission::notes(&request.objects, &request.dropped));
        // The last segments take a while, in which the job may have been called off.
        progress.advance(1, 1)?;
        if request.update && !request.force {
            update::check(self.output, &file, Some(&self.provenance))?;
        }
        self.provenance.mark(&file);
        let replaced = self.output.exists();
        staging.commit()?;
        Ok(Report { output, replaced, source_bytes, seconds: (self.spent + start.elapsed()).as_secs_f64(), ..report })
    }
}

/// Where a clip goes by default: in `folder`, or beside its input, under the clip's name.
pub fn default_output(input: &Path, folder: Option<&Path>) -> PathBuf {
    let beside = if input.file_name().is_some() { input.with_file_name("") } else { input.join("..") };
    folder.unwrap_or(&beside).join(format!("{}.i3d", io::clip_name(input)))
}
