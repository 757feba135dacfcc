//! `compress`, for one clip or a batch.

use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::console::Console;
use super::{Failure, Release, args, resident, text};
use crate::io;
use crate::jobs::Accelerator;
use crate::jobs::batch::{self, Entry};

pub fn run(args: args::Compress, console: &Console, release: Option<Release>) -> Result<(), Failure> {
    let clips = batch::list(&batch::expand(&args.inputs), args.output.as_deref()).map_err(Failure::Usage)?;
    let (request, adapter, no_fallback) = args.settings.into_parts();
    resident::keep_within(request.options.memory, release);
    let (count, ended) = (clips.len(), AtomicUsize::new(0));
    let tell = |entry: &Entry| {
        let number = ended.fetch_add(1, Ordering::Relaxed) + 1;
        match entry {
            Entry::Failed { error, .. } => console.error(error),
            _ if count > 1 => console.say(&text::batch_entry(entry, [number, count])),
            _ => {}
        }
    };
    // The process ends after this, and the system frees a device much sooner than its driver does.
    let accelerator = ManuallyDrop::new(Accelerator::new(adapter, no_fallback));
    let report = batch::run(&clips, &request, &accelerator, console, &tell)?;
    match &report.clips[..] {
        // A script gets one shape of JSON, however many files its pattern matches.
        [only] if args.output.is_some_and(|path| io::is_folder(&path)) => {
            console.report(&report, |_| text::entry(only))?
        }
        [only] => console.report(only, text::entry)?,
        _ => console.report(&report, text::batch)?,
    }
    if report.failed == 0 { Ok(()) } else { Err(Failure::Reported) }
}
