//! The samples of one vertex property, span after span.

use std::io::Write;
use std::sync::Arc;

use super::clock::Stage;
use super::engine::Engine;
use super::span::Span;
use super::surroundings::Margin;
use crate::error::Result;
use crate::format::container::ChunkWriter;
use crate::format::track::SegmentEntry;
use crate::metrics::{Bounds, Deviation};
use crate::scene::Vertices;

#[derive(Default)]
pub struct VertexTrack {
    tolerance: f64,
    channels: usize,
    span: Option<Span>,
    /// The samples of the neighbouring parts, until they are used.
    margins: [Option<Margin>; 2],
    pub segments: Vec<SegmentEntry>,
    pub deviation: Deviation,
    /// The error of the last segment's last sample, while it awaits a cross-fade.
    awaiting: Deviation,
    /// The worst error in any frame of a segment, its margins included.
    pub worst: f64,
    /// The bounds of all samples.
    pub range: Option<Bounds>,
    /// The samples of the closed segments, by number, if it has normals to wait for them.
    pub decoded: Vec<(usize, Vertices)>,
    pub has_normals: bool,
}

impl VertexTrack {
    pub fn new(tolerance: f64, channels: usize, margins: [Option<Margin>; 2]) -> Self {
        Self { tolerance, channels, margins, ..Self::default() }
    }

    /// Returns whether the sample starts a span.
    pub fn push(
        &mut self,
        (number, time): (usize, f64),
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
            None => Span::new(&vertices.topology, self.channels, self.tolerance, number, engine)?,
        };
        if let Some(before) = self.margins[0].take().filter(|_| number == 0) {
            span.window.push_margin(before, engine);
        }
        let bounds = Some(span.window.push(time, &vertices.values)).filter(|_| !vertices.values.is_empty());
        self.range = self.range.take().into_iter().chain(bounds).reduce(Bounds::union);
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

    /// Ends the track.
    pub fn finish(&mut self, engine: &mut Engine, chunks: &mut ChunkWriter<impl Write>) -> Result<()> {
        if let Some((span, after)) = self.span.as_mut().zip(self.margins[1].take()) {
            span.window.push_margin(after, engine);
        }
        self.close(engine, chunks)?;
        self.deviation = self.deviation.merge(std::mem::take(&mut self.awaiting));
        Ok(())
    }

    /// Ends the span.
    fn close(&mut self, engine: &mut Engine, chunks: &mut ChunkWriter<impl Write>) -> Result<()> {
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
        self.segments.push(entry.clone());
        self.deviation = self.deviation.merge(checked.deviation);
        (self.awaiting, self.worst) = (checked.awaiting, self.worst.max(checked.worst));
        if self.has_normals {
            let sample = |values| Vertices { topology: Arc::clone(&span.topology), values };
            self.decoded.extend((entry.first..).zip(checked.own.into_iter().map(sample)));
        }
        Ok(())
    }
}
