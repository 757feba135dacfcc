//! Where reports, progress and messages go.

use std::io::{ErrorKind, Write};

use i3d_gpu::Result;
use i3d_gpu::jobs::Progress;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

/// Reports go to standard output, and everything else to standard error.
pub struct Console {
    json: bool,
    quiet: bool,
    /// Draws only on a terminal.
    bar: ProgressBar,
}

impl Console {
    pub fn new(json: bool, quiet: bool) -> Self {
        let style =
            ProgressStyle::with_template("{wide_bar} {pos}/{len} {eta}").unwrap_or(ProgressStyle::default_bar());
        Self {
            json,
            quiet,
            bar: if quiet { ProgressBar::hidden() } else { ProgressBar::no_length().with_style(style) },
        }
    }

    pub fn report<R: Serialize>(&self, report: &R, text: impl FnOnce(&R) -> Vec<String>) -> Result<()> {
        self.clear_bar();
        let lines = match (self.json, self.quiet) {
            (true, _) => vec![serde_json::to_string(report).map_err(std::io::Error::from)?],
            (false, true) => Vec::new(),
            (false, false) => text(report),
        };
        match lines.iter().try_for_each(|line| writeln!(std::io::stdout(), "{line}")) {
            // A reader such as `head` may stop early, and that is no failure.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub fn error(&self, message: &str) {
        self.clear_bar();
        eprintln!("error: {message}");
    }

    fn clear_bar(&self) {
        self.bar.finish_and_clear();
    }
}

impl Progress for Console {
    fn advance(&self, done: usize, total: usize) {
        if self.bar.is_finished() {
            self.bar.reset();
        }
        self.bar.set_length(total as u64);
        self.bar.set_position(done as u64);
    }

    fn warn(&self, message: &str) {
        self.bar.suspend(|| eprintln!("warning: {message}"));
    }
}
