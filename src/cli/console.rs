//! Where reports, progress and messages go.

use std::fmt::Display;
use std::io::{BufWriter, ErrorKind, Write};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::error::Context;
use crate::jobs::Progress;
use crate::{Error, Result};

/// Reports go to standard output, and everything else to standard error.
pub struct Console {
    json: bool,
    quiet: bool,
    /// Draws only on a terminal.
    bar: ProgressBar,
}

impl Console {
    pub fn new(json: bool, quiet: bool) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent}% {eta}").unwrap_or(ProgressStyle::default_bar());
        Self {
            json,
            quiet,
            bar: if quiet { ProgressBar::hidden() } else { ProgressBar::no_length().with_style(style) },
        }
    }

    pub fn report<R: Serialize>(&self, report: &R, text: impl FnOnce(&R) -> Vec<String>) -> Result<()> {
        self.bar.finish_and_clear();
        let lines = match (self.json, self.quiet) {
            (true, _) => vec![serde_json::to_string(report).map_err(std::io::Error::from)?],
            (false, true) => Vec::new(),
            (false, false) => text(report),
        };
        // Standard output by itself makes a system call of each line.
        let mut out = BufWriter::new(std::io::stdout().lock());
        match lines.iter().try_for_each(|line| writeln!(out, "{line}")).and_then(|()| out.flush()) {
            // A reader such as `head` may stop early, and that is no failure.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).at("standard output"),
            _ => Ok(()),
        }
    }

    /// A line of text while work goes on. If it cannot be written, the report that follows says so.
    pub fn say(&self, line: &str) {
        if !self.json && !self.quiet {
            _ = self.bar.suspend(|| writeln!(std::io::stdout(), "{line}"));
        }
    }

    pub fn error(&self, error: &Error) {
        self.complain("error", error);
    }

    /// If standard error cannot be written, nothing is left to say so on. The exit code still tells.
    fn complain(&self, level: &str, message: impl Display) {
        _ = self.bar.suspend(|| writeln!(std::io::stderr(), "{level}: {message}"));
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Progress for Console {
    fn advance(&self, done: usize, total: usize) -> Result<()> {
        if self.bar.is_finished() {
            self.bar.reset();
        }
        // Unlike a new position, a new length is drawn at once.
        if self.bar.length() != Some(total as u64) {
            self.bar.set_length(total as u64);
        }
        self.bar.set_position(done as u64);
        Ok(())
    }

    fn warn(&self, message: &str) {
        self.complain("warning", message);
    }
}
