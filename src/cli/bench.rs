//! `bench`, and its tables.

use indicatif::{DecimalBytes, HumanCount};

use super::console::Console;
use super::{args, reading};
use crate::jobs::bench::{self, DeviceTimes, KernelCheck, Report, Run};
use crate::{ErrorKind, Result};

pub fn run(args: args::Bench, console: &Console) -> Result<()> {
    let args::Encoding { mesh, tolerance, effort, adapter, check } = args.encoding;
    let (vertices, frames) = if args.sweep { (1_000_000, 500) } else { (40_000, 120) };
    let (vertices, frames) = (args.vertices.unwrap_or(vertices) as usize, args.length.unwrap_or(frames) as usize);
    let request =
        bench::Request { adapter, read: reading(mesh), tolerances: tolerance, effort, check, vertices, frames };
    let reports = if args.sweep {
        let reports = bench::sweep(&request, console)?;
        console.report(&reports, |all| sweep(all))?;
        reports
    } else {
        let report = bench::run(args.input.as_deref(), &request, console)?;
        console.report(&report, stages)?;
        vec![report]
    };
    match reports.iter().flat_map(|report| &report.kernels).find(|check| !check.agrees) {
        Some(check) => {
            Err(ErrorKind::Device.because(format_args!("the {} kernel disagrees with its CPU twin", check.kernel)))
        }
        None => Ok(()),
    }
}

fn time(seconds: f64) -> String {
    format!("{:.1} ms", 1000.0 * seconds)
}

fn machine(report: &Report) -> impl Iterator<Item = String> {
    let adapter = report.runs.get(1).map(|run| format!("adapter: {}", run.adapter));
    [format!("CPU: {}, {} threads", report.cpu, report.threads)].into_iter().chain(adapter)
}

/// One clip, stage by stage.
fn stages(report: &Report) -> Vec<String> {
    let Report { clip, frames, effort, runs, .. } = report;
    let row = |name: &str, cell: &dyn Fn(&Run) -> String| {
        runs.iter().fold(format!("{name:<20}"), |line, run| format!("{line}{:>14}", cell(run)))
    };
    let (vertices, raw) = (HumanCount(report.vertices as u64), DecimalBytes(report.raw_bytes));
    let mut lines = vec![format!("{clip}: {vertices} vertices, {frames} frames, {raw}; {effort} effort")];
    lines.extend(machine(report));
    lines.push(row("", &|run| if run.adapter == runs[0].adapter { "CPU" } else { "adapter" }.into()));
    let stages = runs[0].stages.iter().enumerate();
    lines.extend(stages.map(|(index, stage)| row(&stage.stage, &|run| time(run.stages[index].seconds))));
    lines.extend([
        row("encode", &|run| time(run.encode_seconds)),
        row("  processor", &|run| time(run.host_seconds)),
        row("decode (CPU)", &|run| time(run.decode_seconds)),
        row("file", &|run| DecimalBytes(run.bytes).to_string()),
    ]);
    lines.extend(runs.get(1).zip(report.device.as_ref()).into_iter().flat_map(|(run, it)| device(report, run, it)));
    lines.extend(kernels(&report.kernels));
    lines
}

fn device(report: &Report, run: &Run, device: &DeviceTimes) -> Vec<String> {
    let share =
        |bytes: u64| format!("{}, {:.2} x the input", DecimalBytes(bytes), bytes as f64 / report.raw_bytes as f64);
    let mut lines = vec![
        "\non the adapter".into(),
        format!("{:<20}{}", "start", time(device.start_seconds)),
        format!("{:<20}{}; the input alone takes {}", "uploaded", share(run.bytes_up), time(device.upload_seconds)),
        format!(
            "{:<20}{:.2} x the file and {} of covariances, in {}",
            "downloaded",
            (run.bytes_down - run.covariance_bytes) as f64 / run.bytes as f64,
            DecimalBytes(run.covariance_bytes),
            time(run.download_seconds)
        ),
        format!("{:<20}{}, with {} waits and {} allocations", "dispatches", run.dispatches, run.waits, run.allocations),
        format!(
            "{:<20}{:.0}% of the CPU's processor time, so no card could gain more than {:.1} x",
            "host's share",
            100.0 * device.host_share,
            device.most_gain
        ),
    ];
    let Some(seconds) = device.shader_seconds() else { return [lines, vec!["no shader was timed".into()]].concat() };
    let transfers = device.upload_seconds + run.download_seconds;
    lines.push(format!("{:<20}{}; {} with transfers", "shaders", time(seconds), time(seconds + transfers)));
    lines.extend(
        device
            .shaders
            .iter()
            .map(|it| format!("  {:<17} {} in {} dispatches", it.shader, time(it.seconds), it.dispatches)),
    );
    if let (Some(share), Some(flops), Some(bytes)) =
        (device.covariance_share, device.peak_flops, device.peak_bytes_per_second)
    {
        let (percent, flops, bytes) = (100.0 * share, flops / 1e9, bytes / 1e9);
        lines.push(format!(
            "{:<20}{flops:.0} GFLOP/s and {bytes:.0} GB/s; covariance reaches {percent:.0}%",
            "roofline"
        ));
    }
    lines
}

fn kernels(checks: &[KernelCheck]) -> Vec<String> {
    let line = |KernelCheck { kernel, calls, difference, allowance, agrees }: &KernelCheck| {
        let verdict = if *agrees { "ok" } else { "WRONG" };
        format!("{kernel:<20}{verdict:<7}difference {difference:.1e} of at most {allowance:.0e}, in {calls} calls")
    };
    let title = (!checks.is_empty()).then(|| "\nkernels against their CPU twins".into());
    title.into_iter().chain(checks.iter().map(line)).collect()
}

/// Several clips, a line each.
fn sweep(reports: &[Report]) -> Vec<String> {
    let titles = [
        "vertices",
        "effort",
        "CPU",
        "adapter",
        "speed-up",
        "with start",
        "at most",
        "shaders",
        "+transfers",
        "covariance",
    ];
    let line = |cells: &[String]| cells.iter().fold(String::new(), |line, cell| format!("{line}{cell:>12}"));
    let row = |report: &Report| {
        let cpu = report.runs[0].encode_seconds;
        let mut cells = vec![HumanCount(report.vertices as u64).to_string(), report.effort.clone(), time(cpu)];
        if let Some((run, device)) = report.runs.get(1).zip(report.device.as_ref()) {
            let (own, transfers) = (run.encode_seconds, device.upload_seconds + run.download_seconds);
            let uploads = device.shader_seconds().map(|it| [it, it + transfers].map(|it| it / device.upload_seconds));
            let ratios = [cpu / own, cpu / (own + device.start_seconds), device.most_gain]
                .into_iter()
                .chain(uploads.into_iter().flatten());
            cells.extend([time(own)].into_iter().chain(ratios.map(|ratio| format!("{ratio:.2} x"))));
            cells.extend(device.covariance_share.map(|share| format!("{:.0}%", 100.0 * share)));
        }
        line(&cells)
    };
    let mut lines = Vec::from_iter(reports.first().into_iter().flat_map(machine));
    lines.extend([line(&titles.map(String::from))].into_iter().chain(reports.iter().map(row)));
    lines.push(
        "At most is what any card could gain, by the host's share of the processor time.\n\
               Shaders are given over the time of the upload alone, and covariance as a share of its roofline."
            .into(),
    );
    lines.extend(
        reports.iter().rfind(|report| !report.kernels.is_empty()).into_iter().flat_map(|it| kernels(&it.kernels)),
    );
    lines
}
