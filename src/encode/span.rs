//! A run of frames with one topology: its segments are drafted, finished and written, in order.

use std::io::Write;
use std::sync::Arc;

use super::check::Checked;
use super::clock::Clock;
use super::engine::Engine;
use super::segment::{Finished, Unfinished};
use super::window::Window;
use crate::coding::blend::Tail;
use crate::coding::faces;
use crate::error::Result;
use crate::format::container::{ChunkId, ChunkWriter, Tag};
use crate::format::limits;
use crate::format::track::{SegmentEntry, SubmeshEntry};
use crate::scene::Topology;

pub struct Span {
    pub topology: Arc<Topology>,
    pub window: Window,
    /// Written with the first segment.
    faces: Option<ChunkId>,
    /// A segment that the CPU will finish while the next is drafted.
    waiting: Option<Unfinished>,
    /// The last finished segment's final frames, while the next must overlap them.
    tail: Option<Tail>,
}

impl Span {
    pub fn new(
        topology: &Arc<Topology>,
        channels: usize,
        tolerance: f64,
        first: usize,
        engine: &Engine,
    ) -> Result<Self> {
        limits::check("vertices", topology.vertices(), limits::VERTICES)?;
        limits::check("corners", topology.corners().len().max(topology.sizes().len()), limits::CORNERS)?;
        let window = Window::new(topology, channels, tolerance, first, engine);
        Ok(Self { topology: Arc::clone(topology), window, faces: None, waiting: None, tail: None })
    }

    /// Whether a drafted segment is not written yet.
    pub fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    /// Finishes and writes the segment that waits, if any. Meanwhile it `drafts` the next, if asked.
    pub fn step(
        &mut self,
        drafts: bool,
        engine: &mut Engine,
        chunks: &mut ChunkWriter<impl Write>,
    ) -> Result<Option<(SegmentEntry, Checked)>> {
        engine.clock.resume();
        let (waiting, mut clock) = (self.waiting.take(), Clock::start());
        let draft = || if drafts { self.window.take_segment(engine) } else { Ok(None) };
        let beside = || {
            let faces = self.faces.is_none().then(|| faces::write(&self.topology));
            clock.resume();
            (faces, waiting.map(|segment| segment.finish(self.tail.as_ref(), &mut clock)))
        };
        let (drafted, (faces, finished)) = rayon::join(draft, beside);
        engine.clock.add(&clock);
        if let Some(faces) = faces {
            self.faces = Some(chunks.write(Tag::Faces, &faces)?);
        }
        self.waiting = drafted?;
        finished.map(|finished| self.write(finished?, engine, chunks)).transpose()
    }

    fn write(
        &mut self,
        Finished { first, shape, cuts, bytes, layout, checked, device }: Finished,
        engine: &mut Engine,
        chunks: &mut ChunkWriter<impl Write>,
    ) -> Result<(SegmentEntry, Checked)> {
        match &device {
            Err(error) if engine.fallback.is_none() => engine.fall_back(error.clone())?,
            _ => {}
        }
        engine.credit(device.unwrap_or(None));
        let layout = layout.map(|(reference, partition)| reference.write(&partition, chunks)).transpose()?;
        let (chunk, faces) = (chunks.write(Tag::Segment, &bytes)?, self.faces.expect("every step writes the faces"));
        let worst = checked.deviation.worst;
        log::info!("segment from sample {first}: {shape:?}, {} bytes, worst error {worst}", bytes.len());
        self.tail.clone_from(&checked.tail);
        let coded = vec![SubmeshEntry { chunk, layout }];
        Ok((SegmentEntry { first, frames: shape.frames, cuts, unused: [0; 2], faces, submeshes: None, coded }, checked))
    }
}
