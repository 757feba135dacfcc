//! What an output is made from, and whether an existing one was made from the same.

use std::fs::File;
use std::hash::Hasher;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use twox_hash::XxHash3_64;

use super::Request;
use crate::encode::Options;
use crate::error::{Context, Result, ensure};
use crate::format::index::Index;
use crate::io::Input;
use crate::scene::Source;
use crate::{Decoder, ErrorKind, Recipe};

/// A source of more than so many blocks is sampled, since each of its parts would else read all of it.
const BLOCKS: u64 = 4096;
const BLOCK: u64 = 64 << 10;

pub fn of(clip: &Input, request: &Request) -> Result<Recipe> {
    Ok(Recipe { source: digest(clip)?, options: options(request) })
}

/// Whether the file at `output` is sound, and has this recipe and these frames. Unless forced, it must be ours.
pub fn is_in(output: &Path, recipe: &Recipe, times: &[f64], force: bool) -> Result<bool> {
    let ends = |times: &[f64]| [times.first().copied(), times.last().copied()];
    let check = |mut file: Decoder<File>| {
        Ok(file.recipe() == Some(recipe) && ends(file.times()) == ends(times) && file.summary().is_ok())
    };
    Decoder::new(File::open(output).at(output.display())?).and_then(check).or_else(|error| {
        let is_damaged = matches!(error.kind(), ErrorKind::Truncated | ErrorKind::Corrupt);
        ensure!(is_damaged || force, BadArgument, "{}: {error}; pass --force to replace it", output.display());
        Ok(false)
    })
}

/// Whether no change since the output was written can have slipped between the digest's samples.
pub fn has_settled(files: &[PathBuf], output: &Path) -> Result<bool> {
    if stride(&lengths(files)?) == BLOCK {
        return Ok(true);
    }
    let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).at(path.display());
    let written = modified(output)?;
    files.iter().try_fold(true, |is_older, file| Ok(is_older && modified(file)? <= written))
}

fn lengths(files: &[PathBuf]) -> Result<Vec<u64>> {
    files.iter().map(|file| Ok(file.metadata().at(file.display())?.len())).collect()
}

/// From the start of one block to that of the next.
fn stride(lengths: &[u64]) -> u64 {
    lengths.iter().sum::<u64>().div_ceil(BLOCKS).max(BLOCK)
}

/// It holds no path and no date, so that a copy of a source on another machine is the same source.
fn digest(Input { source, files }: &Input) -> Result<u64> {
    let (lengths, mut hasher) = (lengths(files)?, XxHash3_64::new());
    // The object's name and the frame numbers may come from the names of files.
    hasher.write(&Index { scene: source.scene().clone(), times: source.times().into(), ..Index::default() }.write());
    let (stride, mut next, mut block) = (stride(&lengths), 0, Vec::new());
    for (path, length) in files.iter().zip(lengths) {
        hasher.write(&length.to_le_bytes());
        let mut file = File::open(path).at(path.display())?;
        next = if stride == BLOCK { 0 } else { next };
        while next < length {
            block.clear();
            file.seek(SeekFrom::Start(next))
                .and_then(|_| (&file).take(BLOCK).read_to_end(&mut block))
                .at(path.display())?;
            hasher.write(&block);
            next += stride;
        }
        next -= length;
    }
    Ok(hasher.finish())
}

/// The options that decide what the file holds. The adapter and the threads are the machine's business.
fn options(Request { read, unit, tolerances, options, .. }: &Request) -> String {
    let (Options { effort, preset, segment_frames, memory, check, .. }, usual) = (options, Options::default());
    let others = [
        (*effort != usual.effort).then(|| format!("--effort {effort:?}").to_lowercase()),
        preset.map(|preset| format!("--preset {preset:?}").to_lowercase()),
        segment_frames.map(|frames| format!("--segment-frames {frames}")),
        read.fps.map(|fps| format!("--fps {fps}")),
        unit.map(|unit| format!("--units {unit}")),
        (*memory != usual.memory).then(|| format!("--memory {memory}")),
        (*check != usual.check).then(|| format!("--check {check:?}").to_lowercase()),
    ];
    let all = tolerances.iter().map(|tolerance| format!("--tolerance {tolerance}")).chain(others.into_iter().flatten());
    all.collect::<Vec<_>>().join(" ")
}
