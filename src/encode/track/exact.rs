//! Gathers the samples of an exact property into chunks.

use std::io::Write;

use crate::coding::data;
use crate::error::{Result, ensure};
use crate::format::container::{ChunkWriter, Tag};
use crate::format::limits;
use crate::format::track::Pack;
use crate::scene::{Kind, Value};

/// A chunk takes no further sample once it has this many bytes.
const FULL: usize = 8 << 20;

/// The samples in a full chunk, if each has so many bytes.
pub fn pack_samples(bytes: usize) -> usize {
    FULL.div_ceil(bytes.max(1)).min(limits::PACK_SAMPLES)
}

#[derive(Default)]
pub struct ExactTrack {
    samples: Vec<Value>,
    bytes: usize,
    pub packs: Vec<Pack>,
}

impl ExactTrack {
    /// `share` is that of a full chunk which the memory allows.
    pub fn push(
        &mut self,
        value: &Value,
        channels: usize,
        share: f64,
        chunks: &mut ChunkWriter<impl Write>,
    ) -> Result<()> {
        let (kind, bytes) = (value.kind(), value.bytes().len());
        let whole = kind == Kind::Text || bytes.is_multiple_of(kind.width() * channels);
        ensure!(whole, BadArgument, "the values are not whole elements of {channels}");
        limits::check("bytes in a sample", bytes, limits::BYTES - FULL)?;
        if self.bytes as f64 >= share * FULL as f64 || self.samples.len() as f64 >= share * limits::PACK_SAMPLES as f64
        {
            self.close(channels, chunks)?;
        }
        self.samples.push(value.clone());
        self.bytes += bytes;
        Ok(())
    }

    pub fn close(&mut self, channels: usize, chunks: &mut ChunkWriter<impl Write>) -> Result<()> {
        if !self.samples.is_empty() {
            let chunk = chunks.write(Tag::Data, &data::write(&self.samples, channels))?;
            self.packs.push(Pack { first: self.packs.last().map_or(0, Pack::end), samples: self.samples.len(), chunk });
            (self.samples, self.bytes) = (Vec::new(), 0);
        }
        Ok(())
    }
}
