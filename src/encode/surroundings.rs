//! What an encoder knows of its source beyond the frames that it is given.

use std::collections::HashSet;
use std::io::{Cursor, Write};

use crate::error::{Result, ensure};
use crate::format::container::ChunkWriter;
use crate::format::import::Import;
use crate::format::index::{Index, Recipe};
use crate::scene::{Frame, Property, Timing, Vertices};

/// Where a file's frames lie in their source. With its neighbours, it is a part that can be [joined](crate::join).
///
/// A neighbouring frame has the values that show in it, but for a property with keys, its nearest key on that
/// side. A value that is missing, or has other faces, gives a joint without a cross-fade.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    /// What the file says of its making.
    pub recipe: Option<Recipe>,
    /// The frame before the first.
    pub before: Option<Frame>,
    /// The frame after the last.
    pub after: Option<Frame>,
    /// For the first frame and the last, its number and the properties whose samples there are no keys of the source.
    /// Joining drops those.
    pub added: [(f64, HashSet<usize>); 2],
    /// A whole file, made as the part that comes next. It is carried along unseen, and joining uses it to close a gap.
    pub bridge: Option<Vec<u8>>,
}

/// A neighbour's sample, with its frame number.
pub type Margin = (f64, Vertices);

impl Surroundings {
    /// A vertex property's usable samples before and after the file.
    pub(super) fn margins(&self, index: usize, property: &Property) -> [Option<Margin>; 2] {
        let is_usable = |it: &&Vertices| property.timing != Timing::Constant && it.validate(property.channels).is_ok();
        let margin = |frame: &Frame| Some((frame.time, frame.vertices(index).filter(is_usable)?.clone()));
        [&self.before, &self.after].map(|frame| frame.as_ref().and_then(margin))
    }

    pub(super) fn is_added(&self, property: usize, time: f64) -> bool {
        self.added.iter().any(|(end, added)| *end == time && added.contains(&property))
    }

    /// Whether a property's sample may be coded against another's in its frame, which a join must then not drop.
    pub(super) fn may_rest_on(&self, property: usize, other: usize, time: f64) -> bool {
        self.is_added(property, time) || !self.is_added(other, time)
    }

    /// Completes an index that has its frames.
    pub(super) fn store(self, index: &mut Index, chunks: &mut ChunkWriter<impl Write>) -> Result<()> {
        let ends = [0, index.times.len().saturating_sub(1)];
        for (side, (time, added)) in self.added.iter().enumerate().filter(|(_, end)| !end.1.is_empty()) {
            ensure!(index.times.get(ends[side]) == Some(time), BadArgument, "frame {time} is not an end of the part");
            for (property, track) in index.tracks.iter_mut().enumerate() {
                track.added[side] = added.contains(&property) && track.frames.binary_search(&ends[side]).is_ok();
            }
        }
        (index.recipe, index.beside) = (self.recipe, [self.before, self.after].map(|frame| Some(frame?.time)));
        ensure!(index.is_in_order(), BadArgument, "the frames beside a part must lie before and after it");
        let open = |bytes| Import::open("the bridge".into(), Cursor::new(bytes));
        if let Some((mut file, mut bridge)) = self.bridge.map(open).transpose()? {
            ensure!(bridge.scene == index.scene, BadArgument, "the bridge is of another scene");
            bridge.rename(|tag, id| file.copy(tag, id, chunks))?;
            index.bridge = Some(Box::new(bridge));
        }
        Ok(())
    }
}
