//! The samples of one vertex property, span after span.

use std::io::Write;
use std::sync::Arc;

use super::engine::{Engine, Stage};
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
        engine.timings.resume();
        let starts = self.span.as_ref().is_none_or(|span| *span.topology() != vertices.topology);
        if starts {
            self.close(engine, chunks)?;
        }
        let mut span = match self.span.take() {
            Some(span) => span,
            None => Span::new(&vertices.topology, self.channels, self.tolerance, self.samples, engine, chunks)?,
        };
        let bounds = Some(span.push(time, &vertices.values)).filter(|_| !vertices.values.is_empty());
        self.range = self.range.take().into_iter().chain(bounds).reduce(Bounds::union);
        self.samples += 1;
        engine.timings.lap(Stage::Prepare);
        while span.is_full() {
            self.close_segment(&mut span, engine, chunks)?;
        }
        self.span = Some(span);
        Ok(starts)
    }

    /// Ends the span.
    pub fn close(&mut self, engine: &mut Engine, chunks: &mut ChunkWriter<impl Write>) -> Result<()> {
        let Some(mut span) = self.span.take() else { return Ok(()) };
        while !span.is_empty() {
            self.close_segment(&mut span, engine, chunks)?;
        }
        Ok(())
    }

    fn close_segment(
        &mut self,
        span: &mut Span,
        engine: &mut Engine,
        chunks: &mut ChunkWriter<impl Write>,
    ) -> Result<()> {
        let Some((entry, checked)) = span.close_segment(engine, chunks)? else { return Ok(()) };
        self.segments.push(entry);
        self.deviation = self.deviation.merge(checked.deviation);
        if self.has_normals {
            let sample = |values: Vec<f32>| Vertices { topology: Arc::clone(span.topology()), values: values.into() };
            self.decoded.extend((entry.first..).zip(checked.completed().map(sample)));
        }
        Ok(())
    }
}
