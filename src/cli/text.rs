//! Each report as lines for people.

use indicatif::{DecimalBytes, HumanCount};

use crate::jobs::batch::{self, Entry};
use crate::jobs::{ErrorReport, compare, compress, decompress, join, verify, view};
use crate::scene::POSITIONS;

pub fn field(name: &str, value: impl std::fmt::Display) -> String {
    format!("  {name:<10} {value}")
}

pub fn notes(notes: &[String]) -> impl Iterator<Item = String> {
    notes.iter().map(|note| field("note", note))
}

/// What follows an output's name.
fn replaced(is_replaced: bool) -> &'static str {
    if is_replaced { " (replaced the earlier file)" } else { "" }
}

/// A distance to four significant digits.
pub fn distance(value: f64) -> String {
    match value {
        0.0 => "0".into(),
        1e-6..1e4 => format!("{value:.*}", (3.0 - value.log10().floor()) as usize),
        _ => format!("{value:.3e}"),
    }
}

pub fn against(worst: f64, tolerance: Option<f64>, is_angle: bool) -> String {
    let unit = if is_angle { " degrees" } else { "" };
    match tolerance {
        Some(0.0) => "none: lossless".into(),
        Some(tolerance) => format!("worst {}{unit}, tolerance {}", distance(worst), distance(tolerance)),
        None => format!("worst {}{unit}, with no bound", distance(worst)),
    }
}

pub fn check(is_sampled: bool) -> &'static str {
    match is_sampled {
        true => "sample: a GPU made the bound, and the CPU checked a sixteenth of the vertices",
        false => "all: the CPU decoded and measured every sample",
    }
}

/// The error that comes nearest to its tolerance.
fn nearest<'a>(errors: impl Iterator<Item = &'a ErrorReport>) -> Option<&'a ErrorReport> {
    let share = |error: &ErrorReport| error.worst_error / error.tolerance.unwrap_or(1.0).max(f64::MIN_POSITIVE);
    errors.max_by(|a, b| share(a).total_cmp(&share(b)))
}

/// A line for each name of a property, about the object that comes nearest to its tolerance.
fn errors(errors: &[ErrorReport]) -> impl Iterator<Item = String> {
    let mut sorted: Vec<&ErrorReport> = errors.iter().collect();
    sorted.sort_by_key(|error| (error.property != POSITIONS, &error.property));
    let line = |alike: &[&ErrorReport]| {
        let error = nearest(alike.iter().copied())?;
        let mut text = against(error.worst_error, error.tolerance, error.is_angle);
        text += &match error.property.as_str() {
            POSITIONS => format!(" (KG {}%)", distance(error.kg_percent)),
            other => format!(" ({})", other.escape_debug()),
        };
        text.extend(
            (alike.len() > 1).then(|| format!(" in {:?}, the nearest to it of {} objects", error.object, alike.len())),
        );
        Some(field("error", text))
    };
    sorted.chunk_by(|a, b| a.property == b.property).filter_map(line).collect::<Vec<_>>().into_iter()
}

/// What `--size` found.
fn fitted(report: &compress::Report) -> Option<String> {
    Some(format!("--tolerance {}%, in {} attempts", report.fitted_percent?, report.attempts))
}

fn compress(report: &compress::Report) -> Vec<String> {
    let compress::Report { input, output, frames, source_bytes, ratio, bpvf, seconds, adapter, .. } = report;
    let bpvf = if bpvf.is_finite() { format!(", {bpvf:.3} bpvf") } else { String::new() };
    let (raw, bytes) = (DecimalBytes(report.raw_bytes), DecimalBytes(report.bytes));
    let mut lines = vec![
        format!("{input} -> {output}{}", replaced(report.replaced)),
        field("clip", format_args!("{} vertices, {frames} frames", HumanCount(report.vertices))),
        field("size", format_args!("{raw} raw -> {bytes} (ratio {ratio:.1}{bpvf})")),
        field(
            "source",
            format_args!("{} (ratio {:.1})", DecimalBytes(*source_bytes), *source_bytes as f64 / report.bytes as f64),
        ),
    ];
    lines.extend(fitted(report).map(|text| field("fitted", text)));
    lines.extend(errors(&report.errors));
    lines.push(field("check", check(report.check == "sample")));
    lines.push(field("time", format_args!("{seconds:.2} s on {adapter}")));
    lines.extend(notes(&report.notes));
    lines
}

/// A clip on its own.
pub fn entry(entry: &Entry) -> Vec<String> {
    match entry {
        Entry::Compressed(report) => compress(report),
        Entry::Skipped { input, output } => vec![format!("{input} -> {output}: up to date")],
        Entry::Failed { .. } => Vec::new(),
    }
}

/// A clip of a batch, as it ends.
pub fn batch_entry(ended: &Entry, [number, count]: [usize; 2]) -> String {
    let Entry::Compressed(report) = ended else { return format!("[{number}/{count}] {}", entry(ended).concat()) };
    let compress::Report { input, output, bytes, ratio, seconds, adapter, .. } = report;
    let error = nearest(report.errors.iter().filter(|error| error.property == POSITIONS));
    let error = error.map_or(String::new(), |it| format!("error {}; ", against(it.worst_error, it.tolerance, false)));
    let bytes = DecimalBytes(*bytes);
    let time =
        format!("{seconds:.2} s on {adapter}{}", if report.check == "sample" { ", checked by sample" } else { "" });
    let output = format!("{output}{}", replaced(report.replaced));
    let headline = format!("[{number}/{count}] {input} -> {output}: {bytes} (ratio {ratio:.1}); {error}{time}");
    let fitted = fitted(report).map(|text| field("fitted", text));
    [headline].into_iter().chain(fitted).chain(notes(&report.notes)).collect::<Vec<_>>().join("\n")
}

pub fn batch(report: &batch::Report) -> Vec<String> {
    let batch::Report { compressed, skipped, failed, seconds, .. } = report;
    let (raw, bytes, ratio) =
        (DecimalBytes(report.raw_bytes), DecimalBytes(report.bytes), report.raw_bytes as f64 / report.bytes as f64);
    let mut lines = vec![format!("{compressed} compressed, {skipped} up to date, {failed} failed, in {seconds:.2} s")];
    lines.extend((*compressed > 0).then(|| field("size", format_args!("{raw} raw -> {bytes} (ratio {ratio:.1})"))));
    for entry in &report.clips {
        if let Entry::Failed { input, .. } = entry {
            lines.push(field("failed", input));
        }
    }
    lines
}

pub fn join(report: &join::Report) -> Vec<String> {
    let join::Report { output, frames, first_frame, last_frame, .. } = report;
    let parts = if let [only] = &report.inputs[..] { only.clone() } else { format!("{} parts", report.inputs.len()) };
    let bytes = DecimalBytes(report.bytes);
    let output = format!("{output}{}", replaced(report.replaced));
    let headline = format!("{parts} -> {output}: {frames} frames, {first_frame} to {last_frame}, {bytes}");
    [headline].into_iter().chain(notes(&report.notes)).collect()
}

pub fn decompress(report: &decompress::Report) -> Vec<String> {
    let decompress::Report { input, output, frames, bytes, seconds, .. } = report;
    let headline = format!("{input} -> {output}: {frames} frames, {}, {seconds:.2} s", DecimalBytes(*bytes));
    [headline].into_iter().chain(notes(&report.notes)).collect()
}

pub fn view(report: &view::Report) -> Vec<String> {
    let headline = format!("{} is at {} until Ctrl+C", report.input, report.url);
    [headline].into_iter().chain(notes(&report.notes)).collect()
}

pub fn verify(report: &verify::Report) -> Vec<String> {
    let compared = report.source.as_ref().map_or(String::new(), |source| format!(" and were compared with {source}"));
    let headline = format!("{} is sound: {} frames decoded{compared}", report.input, report.frames);
    [headline].into_iter().chain(errors(&report.errors)).chain(notes(&report.notes)).collect()
}

pub fn compare(report: &compare::Report) -> Vec<String> {
    let compare::Report { source, copy, frames, errors, .. } = report;
    let mut lines = vec![format!("{copy} against {source}: {frames} frame{}", if *frames == 1 { "" } else { "s" })];
    lines.extend(errors.iter().flat_map(measures));
    if errors.len() > 1 {
        let worst = &errors[report.worst].error;
        lines.push(format!("worst of all: {}, {}", worst.name(), worst_place(worst)));
    }
    lines.extend(report.plot.iter().map(|plot| field("plot", plot)));
    lines.extend(notes(&report.notes));
    lines
}

fn worst_place(error: &ErrorReport) -> String {
    let bound = error.tolerance.map_or(String::new(), |bound| format!(", tolerance {}", distance(bound)));
    format!("{} at vertex {} of frame {}{bound}", distance(error.worst_error), error.worst_vertex, error.worst_frame)
}

fn measures(found: &compare::PropertyReport) -> Vec<String> {
    const NO_STEPS: &str = "undefined without two frames of one topology in a row";
    let psnr = if found.psnr_db == f64::INFINITY { "infinite".into() } else { format!("{:.2} dB", found.psnr_db) };
    let parts = [found.sted_spatial, found.sted_temporal].map(|part| part.map(distance));
    let sted = match (found.sted.map(distance), parts) {
        (Some(sted), [Some(spatial), Some(temporal)]) => format!("{sted} (spatial {spatial}, temporal {temporal})"),
        (_, [Some(spatial), _]) => format!("spatial {spatial}; the temporal part is {NO_STEPS}"),
        (_, [_, Some(temporal)]) => format!("temporal {temporal}; the spatial part is undefined without faces"),
        _ if found.error.property == POSITIONS => {
            format!("spatial part undefined without faces; temporal part {NO_STEPS}")
        }
        _ => "defined for positions only".into(),
    };
    vec![
        found.error.name(),
        field("worst", worst_place(&found.error)),
        field("99th pct", distance(found.p99_error)),
        field("RMS", distance(found.rms_error)),
        field("KG", format_args!("{}%", distance(found.error.kg_percent))),
        field("PSNR", psnr),
        field("SSIM", format_args!("{:.10} (8 x 8 windows of frames by vertices in cluster order)", found.ssim)),
        field("STED", sted),
        field("jitter", found.jitter.map_or(NO_STEPS.into(), distance)),
    ]
}
