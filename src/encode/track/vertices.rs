//! The samples of one vertex property, span after span.

use super::span::Span;
pub use super::span::{CodedMesh, Started, Terms, Totals};
use crate::encode::pipeline::memory::MemoryPlan;
use crate::encode::surroundings::Margin;
use crate::error::Result;
use crate::scene::Vertices;

pub struct VertexTrack {
    pub terms: Terms,
    span: Option<Span>,
    /// The samples of the neighbouring parts, until they are used.
    margins: [Option<Margin>; 2],
    /// Of the spans that have ended.
    pub totals: Totals,
    /// The windows that have started since the writer last took them.
    pub started: Vec<Started>,
}

impl VertexTrack {
    pub fn new(terms: Terms, margins: [Option<Margin>; 2]) -> Self {
        Self { terms, margins, span: None, totals: Totals::default(), started: Vec::new() }
    }

    /// Takes the sample with this number. Returns whether it starts a span.
    pub fn push(&mut self, number: usize, time: f64, vertices: &Vertices, plan: &MemoryPlan) -> Result<bool> {
        let starts = self.span.as_ref().is_none_or(|span| span.topology != vertices.topology);
        if starts {
            self.close(plan)?;
            self.span = Some(Span::new(&vertices.topology, self.terms.clone(), number, plan)?);
        }
        let before = self.margins[0].take().filter(|_| number == 0);
        self.push_margin(before);
        if let Some(span) = &mut self.span {
            self.started.extend(span.push(time, &vertices.values, plan)?);
        }
        Ok(starts)
    }

    /// Gives a loop its other end as a neighbour, so that a hold across its last step has one value on both sides.
    pub fn set_margin_before(&mut self, margin: Margin) {
        self.margins[0] = Some(margin);
    }

    pub fn set_margin_after(&mut self, margin: Margin) {
        self.margins[1] = Some(margin);
    }

    /// Ends the track.
    pub fn finish(&mut self, plan: &MemoryPlan) -> Result<()> {
        let after = self.margins[1].take();
        self.push_margin(after);
        self.close(plan)
    }

    fn push_margin(&mut self, margin: Option<Margin>) {
        if let Some((span, (time, vertices))) = self.span.as_mut().zip(margin)
            && vertices.topology == span.topology
        {
            span.push_margin(time, &vertices.values);
        }
    }

    /// About the memory that [ending the span](Self::close) would free.
    pub fn open_bytes(&self) -> u64 {
        self.span.as_ref().map_or(0, Span::open_bytes)
    }

    /// Ends the span. Another sample starts a new one.
    pub fn close(&mut self, plan: &MemoryPlan) -> Result<()> {
        let Some(mut span) = self.span.take() else { return Ok(()) };
        self.started.extend(span.close(plan)?);
        self.totals.add(span.totals);
        Ok(())
    }
}
