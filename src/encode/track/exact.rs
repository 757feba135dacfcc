//! Gathers the samples of an exact property into chunks.

use crate::coding::data;
use crate::encode::pipeline::memory;
use crate::encode::pipeline::packs::Order;
use crate::error::{Result, ensure};
use crate::format::container::Tag;
use crate::format::limits;
use crate::metrics::Deviation;
use crate::scene::{Kind, Value};

/// A chunk takes no further sample once it has this many bytes.
const FULL: usize = 8 << 20;

/// The samples in a full chunk, if each has so many bytes.
pub fn pack_samples(bytes: usize) -> usize {
    FULL.div_ceil(bytes.max(1)).min(limits::PACK_SAMPLES)
}

pub struct ExactTrack {
    channels: usize,
    samples: Vec<Value>,
    bytes: usize,
}

impl ExactTrack {
    pub fn new(channels: usize) -> Self {
        Self { channels, samples: Vec::new(), bytes: 0 }
    }

    /// Gives the chunk before the sample, if that is full. `share` is that of a full chunk which the memory allows.
    pub fn push(&mut self, value: Value, share: f64) -> Result<Option<Order>> {
        let kind = value.kind();
        let bytes = value.bytes().len();
        let is_whole = kind == Kind::Text || bytes.is_multiple_of(kind.width() * self.channels);
        ensure!(is_whole, BadArgument, "the values are not whole elements of {}", self.channels);
        limits::check("bytes in a sample", bytes, limits::BYTES - FULL)?;
        let is_full = self.bytes as f64 >= share * FULL as f64
            || self.samples.len() as f64 >= share * limits::PACK_SAMPLES as f64;
        let full = if is_full { self.close() } else { None };
        self.samples.push(value);
        self.bytes += bytes;
        Ok(full)
    }

    /// The chunk of the samples since the last, if there are any.
    pub fn close(&mut self) -> Option<Order> {
        let samples = std::mem::take(&mut self.samples);
        let bytes = std::mem::take(&mut self.bytes) as u64;
        let channels = self.channels;
        (!samples.is_empty()).then(|| Order {
            tag: Tag::Data,
            samples: samples.len(),
            held_bytes: bytes,
            workspace: memory::exact_workspace(bytes),
            code: Box::new(move || Ok((data::write(&samples, channels), Deviation::default()))),
        })
    }
}
