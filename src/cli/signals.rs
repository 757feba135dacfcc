//! Letting a job that writes many files end cleanly on Ctrl+C, or when it is told to terminate.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

use crate::Result;
use crate::error::ensure;
use crate::jobs::Progress;

#[cfg(unix)]
const ENDING: &[c_int] = &[SIGINT, SIGTERM, signal_hook::consts::SIGHUP, signal_hook::consts::SIGQUIT];
#[cfg(not(unix))]
const ENDING: &[c_int] = &[SIGINT, SIGTERM];

struct Watch<'a> {
    progress: &'a dyn Progress,
    /// The signal that has come, or 0.
    signal: Arc<AtomicUsize>,
}

/// Runs a job that a signal stops only between two frames, and never while its files are renamed.
///
/// The process then dies of that signal, as its parent expects.
pub fn deferred<T>(progress: &dyn Progress, job: impl FnOnce(&dyn Progress) -> Result<T>) -> Result<T> {
    let watch = Watch { progress, signal: Arc::default() };
    let has_ended = Arc::new(AtomicBool::new(false));
    for &signal in ENDING.iter().filter(|&&signal| !is_ignored(signal)) {
        flag::register_conditional_default(signal, Arc::clone(&has_ended))?;
        flag::register_usize(signal, Arc::clone(&watch.signal), signal as usize)?;
    }
    let result = job(&watch);
    has_ended.store(true, Ordering::SeqCst);
    match watch.signal.load(Ordering::SeqCst) {
        0 => {}
        signal => low_level::emulate_default_handler(signal as c_int)?,
    }
    result
}

/// Whether the process was started deaf to a signal, as `nohup` does. A handler would undo that.
fn is_ignored(signal: c_int) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    match mask {
        Some(mask) => mask >> (signal - 1) & 1 == 1,
        // Only Linux says. Elsewhere, a hangup is left as it is.
        None => ![SIGINT, SIGTERM].contains(&signal),
    }
}

impl Progress for Watch<'_> {
    fn advance(&self, done: usize, total: usize) -> Result<()> {
        ensure!(self.signal.load(Ordering::Relaxed) == 0, Io, "interrupted");
        self.progress.advance(done, total)
    }

    fn warn(&self, message: &str) {
        self.progress.warn(message);
    }
}
