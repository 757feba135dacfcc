//! What an output is made from, and whether an existing one was made from the same.

use std::fs::File;
use std::path::Path;

use super::Request;
use crate::encode::Options;
use crate::error::Result;
use crate::jobs::digest::Digest;
use crate::scene::Source;
use crate::{Decoder, Recipe, io};

pub fn of(input: &Path, digest: &Digest, request: &Request) -> Result<Recipe> {
    Ok(Recipe {
        source: digest.get()?,
        options: options(request),
        name: source_name(input),
        objects: request.objects.clone(),
        dropped: request.dropped.clone(),
    })
}

/// The clip's name, with its format's extension if it is one file.
pub fn source_name(input: &Path) -> String {
    let extension = input.extension().filter(|_| !io::is_sequence(input)).map(|it| it.to_ascii_lowercase());
    let name = io::clip_name(input);
    extension.map_or(name.clone(), |extension| format!("{name}.{}", extension.display()))
}

/// Whether the file at `output` is sound, and has these frames of this source with these options.
pub fn is_in(output: &Path, digest: &Digest, request: &Request, times: &[f64]) -> Result<bool> {
    let Ok(mut file) = File::open(output).map_err(Into::into).and_then(Decoder::new) else { return Ok(false) };
    let Some(recipe) = file.recipe().cloned() else { return Ok(false) };
    let ends = |times: &[f64]| [times.first().copied(), times.last().copied()];
    // The digest comes late, since it reads the whole source.
    Ok(recipe.options == options(request)
        && ends(file.times()) == ends(times)
        && recipe.source == digest.get()?
        && file.summary().is_ok())
}

/// The options that decide what the file holds. The adapter and the threads are the machine's business.
fn options(Request { read, unit, tolerances, size, objects, dropped, options, .. }: &Request) -> String {
    let (Options { effort, preset, segment_frames, memory, check, .. }, usual) = (options, Options::default());
    let others = [
        size.map(|bytes| format!("--size {bytes}")),
        (*effort != usual.effort).then(|| format!("--effort {effort:?}").to_lowercase()),
        preset.map(|preset| format!("--preset {preset:?}").to_lowercase()),
        segment_frames.map(|frames| format!("--segment-frames {frames}")),
        read.fps.map(|fps| format!("--fps {fps}")),
        unit.map(|unit| format!("--units {unit}")),
        (*memory != usual.memory).then(|| format!("--memory {memory}")),
        (*check != usual.check).then(|| format!("--check {check:?}").to_lowercase()),
    ];
    let all = tolerances.iter().map(|tolerance| format!("--tolerance {tolerance}")).chain(others.into_iter().flatten());
    let chosen = objects.iter().map(|pattern| format!("--object {pattern:?}"));
    let dropped = dropped.iter().map(|pattern| format!("--drop {pattern:?}"));
    all.chain(chosen).chain(dropped).collect::<Vec<_>>().join(" ")
}
