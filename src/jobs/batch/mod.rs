//! Compressing many clips at once, on one device and within one memory plan.

mod budget;
mod list;
mod watch;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use budget::Budget;
pub use list::{Clip, expand, list};
use serde::Serialize;
use watch::Watch;

use super::compress::{self, Job, Request};
use super::{Accelerator, Progress};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::io::{self, Format, Staging};

/// The stack of each thread that reads a clip, as large as a main thread's.
pub const STACK: usize = 8 << 20;

/// What became of one clip.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub enum Entry {
    Compressed(compress::Report),
    Skipped {
        input: String,
        output: String,
    },
    Failed {
        input: String,
        output: String,
        #[serde(serialize_with = "as_text")]
        error: Error,
    },
}

fn as_text<S: serde::Serializer>(error: &Error, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_str(error)
}

/// What became of all, in the order given. The bytes are those of the clips that were compressed.
#[derive(Clone, Debug, Default, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Report {
    pub compressed: usize,
    pub skipped: usize,
    pub failed: usize,
    pub raw_bytes: u64,
    pub bytes: u64,
    pub seconds: f64,
    pub clips: Vec<Entry>,
}

/// Compresses each clip, and calls `ended` as each ends. One that fails does not stop the others.
///
/// It fails only before any work, if an output may not be written. Each file has the bytes that it would have alone.
pub fn run(
    clips: &[Clip],
    request: &Request,
    accelerator: &Accelerator,
    progress: &dyn Progress,
    ended: &(dyn Fn(&Entry) + Sync),
) -> Result<Report> {
    let start = Instant::now();
    prepare(clips, request)?;
    let (watch, budget) = (Watch::new(progress, clips.len()), Budget::new(request.options.memory));
    let batch = Batch { request, accelerator, budget, turnstile: Mutex::new(()) };
    let (next, entries) = (AtomicUsize::new(0), vec![OnceLock::new(); clips.len()]);
    let lane = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for number in numbers.take_while(|&number| number < clips.len()) {
            ended(entries[number].get_or_init(|| batch.entry(&clips[number], &watch.clip())));
        }
    };
    // Lanes wait for the pool and for each other, so they are no part of it. One more than its threads keeps it busy.
    let is_alone = rayon::current_num_threads() == 1 || rayon::current_thread_index().is_some();
    let others = if is_alone { 0 } else { rayon::current_num_threads().min(clips.len().saturating_sub(1)) };
    std::thread::scope(|scope| {
        // If a thread does not start, the others do its share.
        (0..others).for_each(|_| _ = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, lane));
        lane();
    });

    let mut report =
        Report { clips: entries.into_iter().filter_map(OnceLock::into_inner).collect(), ..Report::default() };
    for entry in &report.clips {
        match entry {
            Entry::Compressed(clip) => {
                report.compressed += 1;
                (report.raw_bytes, report.bytes) = (report.raw_bytes + clip.raw_bytes, report.bytes + clip.bytes);
            }
            Entry::Skipped { .. } => report.skipped += 1,
            Entry::Failed { .. } => report.failed += 1,
        }
    }
    Ok(Report { seconds: start.elapsed().as_secs_f64(), ..report })
}

/// What [`run`] does before any work: checks that each output may be written, and makes the folders.
pub fn prepare(clips: &[Clip], request: &Request) -> Result<()> {
    // By default such a file would be its own output, which is not what is wrong with it.
    clips.iter().filter(|clip| clip.input == clip.output).try_for_each(|clip| io::refuse_compressed(&clip.input))?;
    let inputs = Vec::from_iter(clips.iter().map(|clip| clip.input.clone()));
    let (staging, outputs) =
        (Staging::new(request.force || request.update, &inputs), clips.iter().map(|it| &*it.output));
    outputs.clone().try_for_each(|output| staging.check(output))?;
    // Temporary files then lie beside their outputs, where the next run looks for them.
    for folder in outputs.clone().filter_map(Path::parent).filter(|_| clips.len() > 1 || request.update) {
        std::fs::create_dir_all(folder).at(folder.display())?;
    }
    io::sweep(outputs);
    Ok(())
}

struct Batch<'a> {
    request: &'a Request,
    accelerator: &'a Accelerator,
    budget: Budget,
    /// A clip that is read whole holds this until the budget has room for it, so that only one such waits in memory.
    turnstile: Mutex<()>,
}

impl Batch<'_> {
    fn entry(&self, clip: &Clip, progress: &dyn Progress) -> Entry {
        let [input, output] = [&clip.input, &clip.output].map(|path| path.display().to_string());
        let fault = || ErrorKind::Unsupported.because(format_args!("{input}: i3d-gpu has met a fault of its own"));
        match catch_unwind(AssertUnwindSafe(|| self.compress(clip, progress))).unwrap_or_else(|_| Err(fault())) {
            Ok(Some(report)) => Entry::Compressed(report),
            Ok(None) => Entry::Skipped { input, output },
            Err(error) => Entry::Failed { input, output, error },
        }
    }

    fn compress(&self, Clip { input, output }: &Clip, progress: &dyn Progress) -> Result<Option<compress::Report>> {
        progress.advance(0, 1)?;
        let turn = Format::of(input).is_ok_and(Format::is_read_whole).then(|| self.turnstile.lock());
        let Some(mut job) = Job::open(input, output, self.request)? else { return Ok(None) };
        let _share = self.budget.take(job.memory());
        drop(turn);
        job.run(self.accelerator, progress).map(Some)
    }
}
