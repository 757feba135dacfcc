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

use crate::coding::seams::{pair, store};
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
    name: String,
    file: Import<R>,
    index: Index,
}

/// Writes one file from parts in any order, each with the name that a message should call it.
///
/// Fails if they overlap, leave a gap, or differ in their source or their options.
pub fn join<R: Read + Seek>(parts: Vec<(String, R)>, output: impl Write) -> Result<Joined> {
    let open = |(name, input)| Import::open(input).at(&name).map(|(file, index)| Part { name, file, index });
    let mut parts = parts.into_iter().map(open).collect::<Result<Vec<_>>>()?;
    order::sort(&mut parts)?;
    let Some(Part { index: first, .. }) = parts.first() else { bail!(BadArgument, "there are no parts to join") };
    let tracks = first.tracks.iter().map(|track| Track { tolerance: track.tolerance, ..Track::default() }).collect();
    let (scene, recipe) = (first.scene.clone(), first.recipe.clone());
    let mut whole = Index { scene, recipe, tracks, beside: first.beside, ..Index::default() };

    let (mut common, mut added, count) = (Common::default(), vec![Vec::new(); whole.tracks.len()], parts.len());
    for (number, Part { name, file, index }) in parts.iter_mut().enumerate() {
        whole.bridge = index.bridge.take();
        // The last part's bridge leads to a part that is still to come.
        let crossed = whole.bridge.take_if(|_| number + 1 < count).map(|bridge| *bridge);
        for mut piece in [std::mem::take(index)].into_iter().chain(crossed) {
            common.add(&piece, &mut file.chunks).at(&name)?;
            // Until it is known which chunks are needed, their numbers name the part too.
            piece.rename(|_, id| Ok(id * count + number))?;
            append(&mut whole, piece, &mut added);
        }
    }
    let seams = pair(&common.groups(), &whole.tracks);
    if added.iter().any(|samples| !samples.is_empty()) {
        keys::restore(&mut whole, &added, &Vec::from_iter(seams.keys().copied()));
    }
    whole.tracks.iter_mut().for_each(tracks::drop_spare_packs);
    limits::check("frames", whole.times.len(), limits::FRAMES)?;

    let mut chunks = ChunkWriter::new(output)?;
    let mut copy = |Part { name, file, .. }: &mut Part<R>, tag, id| file.copy(tag, id, &mut chunks).at(name);
    whole.rename(|tag, id| copy(&mut parts[id % count], tag, id / count))?;
    whole.bridge.iter_mut().try_for_each(|bridge| bridge.rename(|tag, id| copy(&mut parts[count - 1], tag, id)))?;
    store(seams, &mut whole.tracks, &mut chunks)?;
    let (_, bytes) = chunks.finish(&whole.write())?;
    Ok(Joined { bytes, is_open: whole.beside.map(|time| time.is_some()), times: whole.times })
}

/// `added` gathers each property's samples that are no keys of the source.
fn append(whole: &mut Index, piece: Index, added: &mut [Vec<usize>]) {
    let start = whole.times.len();
    for (property, track) in piece.tracks.into_iter().enumerate() {
        if whole.scene.properties[property].timing != Timing::Constant || start == 0 {
            tracks::append(&mut whole.tracks[property], &mut added[property], track, start, piece.times.len());
        }
    }
    whole.times.extend(piece.times);
    whole.beside[1] = piece.beside[1];
}
