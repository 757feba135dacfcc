//! `info` as lines for people: an overview of a screen or two, and on request every object.

use std::collections::{BTreeMap, HashMap};

use indicatif::{DecimalBytes, HumanCount};

use super::text::{against, check, distance, field, notes};
use crate::jobs::info::{Compressed, Object, Part, Report, Share};
use crate::scene::POSITIONS;

/// A table of the overview has at most so many rows.
const ROWS: usize = 12;
/// So many of the largest shares get advice.
const ADVISED: usize = 3;
/// A path is cut to its last so many characters.
const PATH_WIDTH: usize = 44;

pub fn overview(report: &Report) -> Vec<String> {
    [header(report), shares(report), largest_objects(report), advice(&report.shares)].concat()
}

pub fn everything(report: &Report) -> Vec<String> {
    let mut lines = overview(report);
    lines.extend(report.objects.iter().flat_map(details));
    lines.push("bytes by part of the format".into());
    let part = |Part { name, bytes }: &Part| {
        format!("  {name:<18}{:>14}{:>8}", HumanCount(*bytes).to_string(), percent(*bytes, report))
    };
    lines.extend(report.parts.iter().map(part));
    lines
}

fn percent(bytes: u64, report: &Report) -> String {
    format!("{:.1}%", 100.0 * bytes as f64 / report.bytes as f64)
}

fn positions(object: &Object) -> Option<&Compressed> {
    object.compressed.iter().find(|found| found.name == POSITIONS)
}

fn header(report: &Report) -> Vec<String> {
    let range = report.first_frame.zip(report.last_frame);
    let range = range.map_or(String::new(), |(first, last)| format!(", {first} to {last}"));
    let mut lines = vec![
        format!("{}: {} bytes", report.input, HumanCount(report.bytes)),
        field("frames", format_args!("{}{range}", report.frames)),
    ];
    lines.extend(report.fps.map(|fps| field("fps", fps)));
    lines.extend(report.metres_per_unit.map(|metres| field("unit", format_args!("{metres} m"))));
    lines.extend(report.up_axis.map(|axis| field("up", axis)));
    lines.push(field("objects", census(&report.objects)));
    lines.extend(report.source_digest.as_ref().map(|digest| field("source", digest)));
    lines.extend(report.options.iter().filter(|it| !it.is_empty()).map(|it| field("options", it.escape_debug())));
    let mut segmented = report.objects.iter().flat_map(|object| &object.compressed).filter(|found| found.spans > 0);
    if segmented.clone().next().is_some() {
        lines.push(field("check", check(segmented.any(|found| found.is_sampled))));
    }
    lines.extend(notes(&report.notes));
    lines
}

/// Such as `3: 2 mesh, 1 group; 1,200 vertices`.
fn census(objects: &[Object]) -> String {
    let mut counts = BTreeMap::<&str, u64>::new();
    for object in objects {
        let kind = match object.shape.as_str() {
            _ if object.instance_of.is_some() => "instance",
            "faceset" => "face set",
            shape => shape,
        };
        *counts.entry(kind).or_default() += 1;
    }
    let kinds = Vec::from_iter(counts.into_iter().map(|(kind, count)| format!("{kind} {}", HumanCount(count))));
    let vertices = objects.iter().filter_map(positions).map(|found| found.vertices as u64).sum();
    format!("{} ({}), with {} vertices", HumanCount(objects.len() as u64), kinds.join(", "), HumanCount(vertices))
}

fn row(name: &str, bytes: u64, report: &Report, rest: &str) -> String {
    let name = Vec::from_iter(name.escape_debug());
    let cut = name.len().saturating_sub(PATH_WIDTH);
    let name = if cut > 0 { format!("…{}", String::from_iter(&name[cut + 1..])) } else { String::from_iter(name) };
    let size = DecimalBytes(bytes).to_string();
    format!("  {name:<PATH_WIDTH$}{size:>11}{:>8}  {rest}", percent(bytes, report)).trim_end().into()
}

fn shares(report: &Report) -> Vec<String> {
    let (listed, others) = report.shares.split_at(report.shares.len().min(ROWS));
    let mut lines = vec!["what takes the bytes".into()];
    for Share { name, bytes, objects, .. } in listed {
        let spread = if *objects > 1 { format!("in {} objects", HumanCount(*objects as u64)) } else { String::new() };
        lines.push(row(name, *bytes, report, &spread));
    }
    let rest = others.iter().map(|share| share.bytes).sum();
    lines.extend((!others.is_empty()).then(|| row(&format!("{} others", others.len()), rest, report, "")));
    lines
}

/// A path with `*` for each number, which names like objects together, and is a pattern for `--tolerance` too.
fn without_numbers(path: &str) -> String {
    let letters = Vec::from_iter(path.chars());
    let runs = letters.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| if run[0].is_ascii_digit() { '*' } else { run[0] }).collect()
}

fn largest_objects(report: &Report) -> Vec<String> {
    let objects = Vec::from_iter(report.objects.iter().filter(|it| it.bytes > 0 || positions(it).is_some()));
    let mut groups = HashMap::<String, Vec<&Object>>::new();
    for &object in &objects {
        let key = if objects.len() > ROWS { without_numbers(&object.path) } else { object.path.clone() };
        groups.entry(key).or_default().push(object);
    }
    let bytes_of = |members: &[&Object]| members.iter().map(|object| object.bytes).sum::<u64>();
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_cached_key(|(pattern, members)| (std::cmp::Reverse(bytes_of(members)), pattern.clone()));

    let (listed, others) = groups.split_at(groups.len().min(ROWS));
    let mut lines = vec!["largest objects".into()];
    for (pattern, members) in listed {
        let name = if let [only] = members[..] { &only.path } else { pattern };
        lines.push(row(name, bytes_of(members), report, &describe_group(members)));
    }
    let others = Vec::from_iter(others.iter().flat_map(|(_, members)| members).copied());
    if !others.is_empty() {
        lines.push(row(&format!("{} others", others.len()), bytes_of(&others), report, "--all lists every object"));
    }
    lines
}

/// How many they are, and the error of the one that comes nearest to its tolerance.
fn describe_group(members: &[&Object]) -> String {
    let mut facts =
        Vec::from_iter((members.len() > 1).then(|| format!("{} objects", HumanCount(members.len() as u64))));
    let all = Vec::from_iter(members.iter().filter_map(|object| positions(object)));
    let share = |found: &Compressed| found.worst_error / found.tolerance.unwrap_or(1.0).max(f64::MIN_POSITIVE);
    if let Some(nearest) = all.iter().max_by(|a, b| share(a).total_cmp(&share(b))) {
        facts.push(format!("{} vertices", HumanCount(all.iter().map(|found| found.vertices as u64).sum())));
        facts.push(format!("error {}", against(nearest.worst_error, nearest.tolerance, false)));
    }
    facts.join("; ")
}

fn advice(shares: &[Share]) -> Vec<String> {
    let advised = shares.iter().take(ADVISED).filter(|share| !share.options.is_empty());
    let line = |Share { name, options, .. }: &Share| {
        let options = options.join("  or  ").replace(char::is_control, "?");
        format!("  {:<PATH_WIDTH$} {options}", name.escape_debug().to_string())
    };
    let lines = Vec::from_iter(advised.map(line));
    let title = (!lines.is_empty()).then(|| "to shrink the largest, compress the source with".into());
    title.into_iter().chain(lines).collect()
}

fn details(object: &Object) -> Vec<String> {
    let kind = object.instance_of.as_ref().map_or(object.shape.clone(), |other| format!("instance of {other:?}"));
    let mut lines = vec![format!("object {:?} ({kind}), {} bytes", object.path, HumanCount(object.bytes))];
    let slack = object.transform_tolerance;
    lines.extend((slack > 0.0).then(|| field("transform", format_args!("rounded, tolerance {}", distance(slack)))));
    for found in &object.compressed {
        lines.push(field(&found.name.escape_debug().to_string(), layout(found)));
        lines.push(field("error", against(found.worst_error, found.tolerance, found.is_angle)));
        lines.extend((found.spans > 0).then(|| field("check", check(found.is_sampled))));
    }
    lines.extend((!object.exact.is_empty()).then(|| field("exact", object.exact.join(", ").escape_debug())));
    lines
}

/// How a property is coded.
fn layout(found: &Compressed) -> String {
    match &found.copy_of {
        Some(other) if found.spans == 0 || found.name == POSITIONS => {
            return format!("the same as {}", other.escape_debug());
        }
        _ if found.is_derived => return format!("{} vertices; derived from the positions", found.vertices),
        _ if found.spans == 0 => return format!("{} samples", found.samples),
        _ => {}
    }
    let mut forms = found.forms.clone();
    forms.sort_unstable();
    let forms = Vec::from_iter(forms.chunk_by(|a, b| a == b).map(|run| format!("{} {}", run.len(), run[0])));
    let [submeshes, regions, bodies] =
        [&found.submeshes, &found.regions, &found.bodies].map(|counts| *counts.iter().max().unwrap_or(&0));
    let submeshes = if submeshes > 1 { format!("most submeshes {submeshes}, ") } else { String::new() };
    format!(
        "{} vertices; spans {}; segments {}; {submeshes}most regions {regions}, most bodies {bodies}",
        HumanCount(found.vertices as u64),
        found.spans,
        forms.join(", "),
    )
}
