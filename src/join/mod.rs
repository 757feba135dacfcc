//! Joining the parts of a clip into one file, by copying their chunks.
//!
//! A part is a file whose encoder was given its [`Surroundings`](crate::encode::Surroundings). Its first and last
//! segments overlap its neighbours', so a joint plays like any other cut.

mod keys;
mod order;
mod seams;
mod tracks;

use std::io::{Read, Seek, Write};

use seams::Common;

use crate::coding::seams::store;
use crate::error::{Context, Result, bail};
use crate::format::container::ChunkWriter;
use crate::format::import::Import;
use crate::format::index::Index;
use crate::format::limits;
use crate::format::track::Track;
use crate::scene::Timing;

/// What [`join`] made.
#[derive(Clone, Debug)]
pub struct Joined {
    /// The file's length.
    pub bytes: u64,
    /// Its frame numbers.
    pub times: Vec<f64>,
    /// Whether the source has frames before those, and after them. The file is then a part itself.
    pub is_open: [bool; 2],
}

struct Part<R> {
    file: Import<R>,
    index: Index,
}

/// Writes one file from parts in any order, each with the name that a message should call it.
///
/// Fails if they overlap, leave a gap, or differ in their source or their options.
pub fn join<R: Read + Seek>(parts: Vec<(String, R)>, output: impl Write) -> Result<Joined> {
    let open = |(name, input)| Import::open(name, input).map(|(file, index)| Part { file, index });
    let mut parts = parts.into_iter().map(open).collect::<Result<Vec<_>>>()?;
    order::sort(&mut parts)?;
    let Some(Part { index: first, .. }) = parts.first() else { bail!(BadArgument, "there are no parts to join") };
    let tracks = first.tracks.iter().map(|track| Track { tolerance: track.tolerance, ..Track::default() }).collect();
    let (scene, recipe) = (first.scene.clone(), first.recipe.clone());
    let mut whole = Index { scene, recipe, tracks, beside: first.beside, ..Index::default() };

    let (mut chunks, mut seams, count) = (ChunkWriter::new(output)?, Common::default(), parts.len());
    for (number, Part { mut file, mut index }) in parts.into_iter().enumerate() {
        let is_last = number + 1 == count;
        whole.bridge = index.bridge.take();
        // The last part's bridge leads to a part that is still to come.
        let crossed = whole.bridge.take_if(|_| !is_last).map(|bridge| *bridge);
        for mut piece in [index].into_iter().chain(crossed) {
            seams.add(&piece, &mut file)?;
            seams.dropped.extend(trim(&whole, &mut piece, is_last).at(&file.name)?);
            piece.rename(|tag, id| file.copy(tag, id, &mut chunks))?;
            append(&mut whole, piece);
        }
        if let Some(bridge) = &mut whole.bridge {
            bridge.rename(|tag, id| file.copy(tag, id, &mut chunks))?;
        }
    }
    limits::check("frames", whole.times.len(), limits::FRAMES)?;
    store(seams.pairs(&whole), &mut whole.tracks, &mut chunks)?;
    let (_, bytes) = chunks.finish(&whole.write())?;
    Ok(Joined { bytes, is_open: whole.beside.map(|time| time.is_some()), times: whole.times })
}

/// Takes from a part what the whole has no use for. Returns the property and frame number of each added sample.
fn trim(whole: &Index, part: &mut Index, is_last: bool) -> Result<Vec<(usize, f64)>> {
    let is_first = whole.times.is_empty();
    part.tracks.iter_mut().for_each(|track| track.seams.clear());
    let properties = &whole.scene.properties;
    for property in (0..properties.len()).filter(|&it| properties[it].timing == Timing::Constant && !is_first) {
        // The pool of a constant has only constants.
        let pools = part.tracks[property].copies.iter().map(|run| run.original).filter(|&it| it >= properties.len());
        for number in Vec::from_iter(pools.chain([property])) {
            let track = &mut part.tracks[number];
            *track = Track { range: std::mem::take(&mut track.range), ..Track::default() };
        }
    }
    let dropped = keys::strip(part, [is_first && part.beside[0].is_some(), is_last && part.beside[1].is_some()])?;
    whole.tracks.iter().zip(&mut part.tracks).for_each(|(whole, part)| tracks::drop_repeats(whole, part));
    Ok(dropped)
}

fn append(whole: &mut Index, part: Index) {
    let start = whole.times.len();
    // A part may have more pools than those before it.
    let pools = part.tracks.iter().skip(whole.tracks.len());
    whole.tracks.extend(pools.map(|pool| Track { tolerance: pool.tolerance, ..Track::default() }));
    whole.tracks.iter_mut().zip(part.tracks).for_each(|(whole, part)| tracks::append(whole, part, start));
    whole.times.extend(part.times);
    whole.beside[1] = part.beside[1];
}
