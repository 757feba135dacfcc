//! Gathers the samples of an exact property into chunks, and rounds them first if it may.

use std::sync::Arc;

use crate::coding::data::{self, Form, Surface};
use crate::encode::pipeline::memory;
use crate::encode::pipeline::packs::Order;
use crate::encode::rounding::Rounding;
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
    rounding: Option<Arc<Rounding>>,
    /// As they are stored, all in one form.
    samples: Vec<Value>,
    form: Form,
    /// Those of the samples before they were rounded.
    bytes: usize,
    deviation: Deviation,
}

impl ExactTrack {
    pub fn new(channels: usize, rounding: Option<Arc<Rounding>>) -> Self {
        Self { channels, rounding, samples: Vec::new(), form: Form::Plain, bytes: 0, deviation: Deviation::default() }
    }

    pub fn is_rounded(&self) -> bool {
        self.rounding.is_some()
    }

    /// Gives the chunk before the sample, if that is full. `share` is that of a full chunk which the memory allows.
    pub fn push(&mut self, value: Value, time: f64, share: f64) -> Result<Option<Order>> {
        let kind = value.kind();
        let bytes = value.bytes().len();
        let is_whole = kind == Kind::Text || bytes.is_multiple_of(kind.width() * self.channels);
        ensure!(is_whole, BadArgument, "the values are not whole elements of {}", self.channels);
        limits::check("bytes in a sample", bytes, limits::BYTES - FULL)?;

        let rounded =
            self.rounding.as_ref().and_then(|it| Some((it.form, it.apply(&value, self.samples.last(), time)?)));
        let (form, (stored, deviation)) = rounded.unwrap_or((Form::Plain, (value, Deviation::default())));
        let is_full = self.bytes as f64 >= share * FULL as f64
            || self.samples.len() as f64 >= share * limits::PACK_SAMPLES as f64;
        let full = if is_full || form != self.form { self.close(None) } else { None };
        self.samples.push(stored);
        self.form = form;
        self.bytes += bytes;
        self.deviation = self.deviation.merge(deviation);
        Ok(full)
    }

    /// The chunk of the samples since the last, if there are any. A constant may be predicted over a `surface`.
    pub fn close(&mut self, surface: Option<Surface>) -> Option<Order> {
        let samples = std::mem::take(&mut self.samples);
        let bytes = std::mem::take(&mut self.bytes) as u64;
        let deviation = std::mem::take(&mut self.deviation);
        let Self { channels, form, .. } = *self;
        let corners = surface.as_ref().map_or(0, |surface| surface.topology.corners().len());
        (!samples.is_empty()).then(|| Order {
            tag: Tag::Data,
            samples: samples.len(),
            held_bytes: bytes,
            workspace: memory::exact_workspace(bytes, corners),
            code: Box::new(move || Ok((data::write_as(form, &samples, channels, surface.as_ref()), deviation))),
        })
    }
}
