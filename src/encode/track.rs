//! The samples of one vertex property, span after span.

use std::io::Write;
use std::sync::Arc;

use super::clock::Stage;
use super::engine::Engine;
use super::span::Span;
use crate::error::Result;
use crate::format::container::ChunkWriter;
use crate::format::index::SegmentEntry;
use crate::metrics::{Bounds, Deviation};
use crate::scene::Vertices;

#[derive(Default)]
pub struct VertexTrack {
    tolerance: f64,
    channels: usize,
    span: Option<Span>,
    samples: usize,
    pub segments: Vec<SegmentEntry>,
    pub deviation: Deviation,
    /// The bounds of all samples.
    pub range: Option<Bounds>,
    /// The samples that closed segments have completed, by number, if it has normals to wait for them.
    pub decoded: Vec<(usize, Vertices)>,
    pub has_normals: bool,
}

impl VertexTrack {
    pub fn new(tolerance: f64, channels: usize) -> Self {
        Self { tolerance, channels, ..Self::default() }
    }

    /// Returns whether the sample starts a span.
    pub fn push(
        &mut self,
        time: f64,
        vertices: &Vertices,
        engine: &mut Engine,
        chunks: &mut ChunkWriter<impl Write>,
    ) -> Result<bool> {
        engine.clock.resume();
        let starts = self.span.as_ref().is_none_or(|span| span.topology != vertices.topology);
        if starts {
            self.close(engine, chunks)?;
        }
        let mut span = match self.span.take() {
            Some(span) => span,
            None => Span::new(&vertices.topology, self.channels, self.tolerance, self.samples, engine)?,
        };
        let bounds = Some(span.window.push(time, &vertices.values)).filter(|_| !vertices.values.is_empty());
        self.range = self.range.take().into_iter().chain(bounds).reduce(Bounds::union);
        self.samples += 1;
        engine.clock.lap(Stage::Prepare);
        while span.window.is_full() {
            self.step(&mut span, true, engine, chunks)?;
        }
        // Beside a GPU the last draft waits, so that the CPU has work while the GPU takes the next window.
        if span.is_waiting() && engine.device().is_none() {
            self.step(&mut span, false, engine, chunks)?;
        }
        self.span = Some(span);
        Ok(starts)
    }

    /// Ends the span.
    pub fn close(&mut self, engine: &mut Engine, chunks: &mut ChunkWriter<impl Write>) -> Result<()> {
        let Some(mut span) = self.span.take() else { return Ok(()) };
        while !span.window.is_empty() || span.is_waiting() {
            let drafts = !span.window.is_empty();
            self.step(&mut span, drafts, engine, chunks)?;
        }
        Ok(())
    }

    fn step(
        &mut self,
        span: &mut Span,
        drafts: bool,
        engine: &mut Engine,
        chunks: &mut ChunkWriter<impl Write>,
    ) -> Result<()> {
        let Some((entry, checked)) = span.step(drafts, engine, chunks)? else { return Ok(()) };
        self.segments.push(entry);
        self.deviation = self.deviation.merge(checked.deviation);
        if self.has_normals {
            let sample = |values| Vertices { topology: Arc::clone(&span.topology), values };
            self.decoded.extend((entry.first..).zip(checked.completed.into_iter().map(sample)));
        }
        Ok(())
    }
}
