//! What is wrong with a file that does not decode, and which of its frames are still sound.

use std::fs::File;

use super::Progress;
use crate::scene::{Source, Sweep};
use crate::{Decoder, Error, Result};

/// A message names this many causes, and this many ranges, at most.
const LISTED: usize = 8;

/// Tries each frame from `first` on, which has failed with `error`. Gives an error that tells of them all.
pub fn assess(decoder: &mut Decoder<File>, first: usize, error: Error, progress: &dyn Progress) -> Result<Error> {
    let (times, mut causes) = (decoder.times().to_vec(), vec![error.to_string()]);
    let mut are_sound = Vec::from_iter((0..times.len()).map(|index| index < first));
    // Each message starts with its frame, and all frames of a segment have the same cause.
    let cause = |message: &str| message.split_once(": ").map(|(_, cause)| cause.to_owned());
    let mut sweep = Sweep::new(decoder);
    for (index, is_sound) in are_sound.iter_mut().enumerate().skip(first + 1) {
        match sweep.read(decoder, index).map_err(|error| error.to_string()) {
            Ok(()) => *is_sound = true,
            Err(message) if causes.iter().rev().take(LISTED).any(|known| cause(known) == cause(&message)) => {}
            Err(message) => causes.push(message),
        }
        progress.advance(index + 1, times.len())?;
    }
    let frames = Vec::from_iter(times.into_iter().zip(are_sound));
    let runs = frames.chunk_by(|a, b| a.1 == b.1).filter(|run| run[0].1);
    let ranges = Vec::from_iter(runs.map(|run| format!("{}-{}", run[0].0, run[run.len() - 1].0)));
    let rest = match ranges.is_empty() {
        true => "no frame is sound".into(),
        false => format!("`decompress --frames` still reads {}", list(&ranges, ", ")),
    };
    Ok(error.kind().because(format_args!("{}; {rest}", list(&causes, "; "))))
}

/// The first few items, for a message.
pub fn list(items: &[String], separator: &str) -> String {
    let more = (items.len() > LISTED).then(|| format!("and {} more", items.len() - LISTED));
    Vec::from_iter(items.iter().take(LISTED).cloned().chain(more)).join(separator)
}
