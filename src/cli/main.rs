//! The `i3d-gpu` command: parses, runs a job, and is the only place where an error becomes text.

mod args;
mod bench;
mod console;
mod text;

use std::collections::HashMap;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use args::{Cli, Command};
use clap::Parser;
use console::Console;
use i3d_gpu::backend::gpu::adapters;
use i3d_gpu::encode::Options;
use i3d_gpu::io::{self, Pattern, ReadOptions, Staging};
use i3d_gpu::jobs::{self, Accelerator, Progress, compare, compress, decompress, info, verify, view};
use i3d_gpu::{ErrorKind, Result};

/// The exit code for wrong usage, as clap gives it too.
const USAGE: u8 = 2;
/// The stack of each thread, as large as a main thread's.
const STACK: usize = 8 << 20;

/// It reuses large blocks and asks for huge pages, which takes a seventh off a short job.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Drivers that are installed but have no device log errors, which would bury our one line.
    env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("off")).init();
    let cli = Cli::parse();
    let console = Console::new(cli.json, cli.quiet);
    let fail = |message: &dyn std::fmt::Display, code: u8| {
        console.error(&message.to_string());
        ExitCode::from(code)
    };
    let clips = match &cli.command {
        Command::Compress(args) => match pair_outputs(&args.inputs, args.output.as_deref()) {
            Ok(clips) => clips,
            Err(message) => return fail(&message, USAGE),
        },
        _ => Vec::new(),
    };
    // With more threads this one stays out of the pool, and reads frames while the pool codes them.
    let threads = rayon::ThreadPoolBuilder::new().num_threads(cli.threads.map_or(0, usize::from)).stack_size(STACK);
    let threads =
        if cli.threads.is_some_and(|count| count.get() == 1) { threads.use_current_thread() } else { threads };
    if let Err(error) = threads.build_global() {
        return fail(&error, 1);
    }
    let (encodes, run) =
        (matches!(cli.command, Command::Compress(_) | Command::Bench(_)), || run(cli.command, &clips, &console));
    // As one of the workers, a job need not wake another and wait for it at every step.
    let result = if encodes { run() } else { rayon::scope(|_| run()) };
    result.map_or_else(|error| fail(&error, 1), |()| ExitCode::SUCCESS)
}

fn run(command: Command, clips: &[(PathBuf, PathBuf)], console: &Console) -> Result<()> {
    match command {
        Command::Compress(args) => run_compress(args, clips, console),
        Command::Decompress(args::Decompress { input, output, write_mesh, frames, object, memory, force }) => {
            let request = decompress::Request { mesh: write_mesh, frames, objects: object, memory, force };
            console.report(&decompress::run(&input, &output, &request, console)?, text::decompress)
        }
        Command::Info { input } => console.report(&info::run(&input)?, text::info),
        Command::Verify { input, source, mesh } => {
            console.report(&verify::run(&input, source.as_deref(), &reading(mesh, None), console)?, text::verify)
        }
        Command::Compare(args) => run_compare(args, console),
        Command::View(args) => run_view(args, console),
        Command::Adapters => console
            .report(&adapters().iter().map(text::AdapterRow::from).collect(), |rows: &Vec<_>| text::adapters(rows)),
        Command::Bench(args) => run_bench(args, console),
    }
}

fn reading(mesh: Option<PathBuf>, fps: Option<f64>) -> ReadOptions {
    ReadOptions { mesh, fps }
}

fn run_compress(args: args::Compress, clips: &[(PathBuf, PathBuf)], console: &Console) -> Result<()> {
    let args::Encoding { mesh, tolerance, effort, adapter } = args.encoding;
    let segment_frames = args.segment_frames.map(usize::from);
    let request = compress::Request {
        read: reading(mesh, args.fps),
        unit: args.units,
        tolerances: tolerance,
        frames: args.frames,
        options: Options { effort, preset: args.preset, segment_frames, memory: args.memory, ..Options::default() },
        force: args.force,
    };
    let (outputs, accelerator) = (Staging::new(args.force, &args.inputs), Accelerator::new(adapter, args.no_fallback));
    clips.iter().try_for_each(|(_, output)| outputs.check(output))?;
    clips.iter().try_for_each(|(input, output)| {
        console.report(&compress::run(input, output, &request, &accelerator, console)?, text::compress)
    })
}

fn run_compare(args: args::Compare, console: &Console) -> Result<()> {
    let args::Compare { source, copy, mesh, tolerance, units, plot, force } = args;
    let request = compare::Request { read: reading(mesh, None), tolerances: tolerance, unit: units, plot, force };
    let report = compare::run(&source, &copy, &request, console)?;
    console.report(&report, text::compare)?;
    match report.breach {
        Some(breach) => Err(ErrorKind::BadArgument.because(format_args!("{}: {breach}", report.copy))),
        None => Ok(()),
    }
}

fn run_view(args: args::View, console: &Console) -> Result<()> {
    let request = view::Request { source: args.source, read: reading(args.mesh, None), port: args.port.unwrap_or(0) };
    view::run(&args.input, &request, |report| {
        console.report(report, |it| vec![format!("{} is at {} until Ctrl+C", it.input, it.url)])?;
        if !args.no_open && std::io::stdout().is_terminal() && open::that_detached(&report.url).is_err() {
            console.warn(&format!("no browser starts; open {} in one", report.url));
        }
        Ok(())
    })
}

fn run_bench(args: args::Bench, console: &Console) -> Result<()> {
    let args::Encoding { mesh, tolerance, effort, adapter } = args.encoding;
    let (vertices, frames) = if args.sweep { (1_000_000, 500) } else { (40_000, 120) };
    let (vertices, frames) = (args.vertices.unwrap_or(vertices) as usize, args.length.unwrap_or(frames) as usize);
    let request =
        jobs::bench::Request { adapter, read: reading(mesh, None), tolerances: tolerance, effort, vertices, frames };
    let reports = match args.sweep {
        true => jobs::bench::sweep(&request, console)?,
        false => vec![jobs::bench::run(args.input.as_deref(), &request, console)?],
    };
    if args.sweep {
        console.report(&reports, |all: &Vec<_>| bench::sweep(all))
    } else {
        console.report(&reports[0], bench::stages)
    }?;
    match reports.iter().flat_map(|report| &report.kernels).find(|check| !check.agrees) {
        Some(check) => {
            Err(ErrorKind::Device.because(format_args!("the {} kernel disagrees with its CPU twin", check.kernel)))
        }
        None => Ok(()),
    }
}

/// Each input with its output, or what is wrong with the list.
fn pair_outputs(inputs: &[PathBuf], output: Option<&Path>) -> std::result::Result<Vec<(PathBuf, PathBuf)>, String> {
    let names: Vec<&str> = inputs.iter().filter_map(|input| input.file_name()?.to_str()).collect();
    if let Some(pattern) = Pattern::shared_by(&names).filter(|_| names.len() > 1) {
        let whole = inputs[0].with_file_name(pattern.to_string());
        return Err(format!("these inputs are frames of one clip; name it as '{}'", whole.display()));
    }
    let (mut taken, mut clips) = (HashMap::new(), Vec::new());
    for input in inputs {
        let output = output
            .filter(|path| !io::is_folder(path))
            .map_or_else(|| compress::default_output(input, output), PathBuf::from);
        if let Some(other) = taken.insert(std::path::absolute(&output).unwrap_or(output.clone()), input) {
            let [other, input, output] = [other, input, &output].map(|path| path.display());
            return Err(format!("{other} and {input} would both be written to {output}; give each its own output"));
        }
        clips.push((input.clone(), output));
    }
    Ok(clips)
}
