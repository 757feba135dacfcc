//! The `i3d-gpu` command: parses, runs a job, and is the only place where an error is printed.

mod adapters;
mod args;
mod bench;
mod compress;
mod console;
mod info;
mod resident;
mod settings;
mod signals;
mod text;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;

pub use adapters::AdapterRow;
use args::{Cli, Command};
use clap::Parser;
use console::Console;
pub use resident::Release;
pub use settings::Settings;

use crate::io::{Format, ReadOptions};
use crate::jobs::{self, Progress, batch, compare, decompress, installed_memory, join, verify, view};
use crate::{Error, ErrorKind, Result};

/// The exit code for wrong usage, as clap gives it too.
const USAGE: u8 = 2;

enum Failure {
    Usage(Error),
    Job(Error),
    /// Each cause has been printed already.
    Reported,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Job(error)
    }
}

/// Runs a command line, whose first word is the program's name, and gives the exit code.
///
/// It sets up the process's logger and rayon's global pool, so it is called once.
pub fn run(words: impl IntoIterator<Item = OsString>) -> u8 {
    run_releasing(words, None)
}

/// The same in a process whose allocator keeps freed memory. `release` is called while half of `--memory` is in use.
pub fn run_releasing(words: impl IntoIterator<Item = OsString>, release: Option<Release>) -> u8 {
    // Drivers that are installed but have no device log errors, which would bury our one line.
    _ = env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("off")).try_init();
    let cli = match Cli::try_parse_from(words) {
        Ok(cli) => cli,
        Err(error) => {
            let is_lost = error.print().is_err_and(|error| error.kind() != std::io::ErrorKind::BrokenPipe);
            return if error.use_stderr() { USAGE } else { is_lost.into() };
        }
    };
    let console = Console::new(cli.json, cli.quiet);
    let result = start_threads(cli.threads).and_then(|()| match cli.command {
        Command::Compress(args) => compress::run(args, &console, release),
        Command::Bench(args) => Ok(bench::run(args, &console)?),
        // As one of the workers, a job need not wake another and wait for it at every step.
        other => Ok(rayon::scope(|_| run_in_pool(other, &console, release))?),
    });
    let (error, code) = match result {
        Ok(()) => return 0,
        Err(Failure::Reported) => return 1,
        Err(Failure::Job(error)) => (error, 1),
        Err(Failure::Usage(error)) => (error, USAGE),
    };
    console.error(&error);
    code
}

fn start_threads(count: Option<NonZeroUsize>) -> std::result::Result<(), Failure> {
    // With more threads this one stays out of the pool, and reads frames while the pool codes them.
    let threads = rayon::ThreadPoolBuilder::new().num_threads(count.map_or(0, usize::from)).stack_size(batch::STACK);
    let threads = if count.is_some_and(|count| count.get() == 1) { threads.use_current_thread() } else { threads };
    threads.build_global().map_err(|error| ErrorKind::Io.because(error).into())
}

fn run_in_pool(command: Command, console: &Console, release: Option<Release>) -> Result<()> {
    match command {
        Command::Compress(_) | Command::Bench(_) => unreachable!("these feed the pool from outside"),
        Command::Join { parts, output, update, force } => {
            let parts = batch::expand(&parts);
            let report =
                if update && !force { join::update(&parts, &output) } else { join::run(&parts, &output, force) };
            console.report(&report?, text::join)
        }
        Command::Decompress(args::Decompress { input, output, write_mesh, frames, object, memory, force }) => {
            resident::keep_within(memory.unwrap_or_else(installed_memory), release);
            let request = decompress::Request { mesh: write_mesh, frames, objects: object, memory, force };
            let job = |progress: &dyn Progress| decompress::run(&input, &output, &request, progress);
            // A single file is put in place by one rename, which no signal can split.
            let is_single = request.mesh.is_none() && !matches!(Format::of(&output), Ok(Format::Obj | Format::Ply));
            let report = if is_single { job(console) } else { signals::deferred(console, job) };
            console.report(&report?, text::decompress)
        }
        Command::Info { input, all } => {
            console.report(&jobs::info::run(&input)?, if all { info::everything } else { info::overview })
        }
        Command::Verify { input, source, mesh, frames } => {
            let report = verify::run_frames(&input, source.as_deref(), &reading(mesh), frames, console)?;
            console.report(&report, text::verify)
        }
        Command::Compare(args) => run_compare(args, console),
        Command::View(args) => run_view(args, console),
        Command::Adapters => adapters::run(console),
    }
}

fn reading(mesh: Option<PathBuf>) -> ReadOptions {
    ReadOptions { mesh, fps: None }
}

fn run_compare(args: args::Compare, console: &Console) -> Result<()> {
    let args::Compare { source, copy, mesh, tolerance, units, plot, force } = args;
    let request = compare::Request { read: reading(mesh), tolerances: tolerance, unit: units, plot, force };
    let report = compare::run(&source, &copy, &request, console)?;
    console.report(&report, text::compare)?;
    match report.breach {
        Some(breach) => Err(ErrorKind::BadArgument.because(format_args!("{}: {breach}", report.copy))),
        None => Ok(()),
    }
}

fn run_view(args: args::View, console: &Console) -> Result<()> {
    let request = view::Request { source: args.source, read: reading(args.mesh), port: args.port.unwrap_or(0) };
    view::run(&args.input, &request, |report| {
        console.report(report, text::view)?;
        if !args.no_open && std::io::stdout().is_terminal() && open::that_detached(&report.url).is_err() {
            console.warn(&format!("no browser starts; open {} in one", report.url));
        }
        Ok(())
    })
}
