//! A span's mesh in submeshes, with each one's values in the frames of the next window.

use std::collections::VecDeque;
use std::sync::Arc;

use rayon::prelude::*;

use crate::coding::submeshes::Submeshes;
use crate::encode::analyse::holds::Still;
use crate::encode::pipeline::window::Run;
use crate::metrics::{Bounds, Spread};
use crate::scene::Topology;

/// The values that are worth a task.
pub const IN_A_TASK: usize = 1 << 18;

pub struct Cut {
    pub submeshes: Arc<Submeshes>,
    pub parts: Vec<Part>,
    reuses_frames: bool,
}

/// One submesh.
pub struct Part {
    pub topology: Arc<Topology>,
    pub run: Run,
    /// Its latest frame.
    latest: Option<Arc<[f32]>>,
    /// Its frames so far, oldest first. An allocator would hand those of a finished job back to the system, and the
    /// first touch of a new page costs more than filling it.
    used: VecDeque<Arc<[f32]>>,
}

impl Part {
    /// An earlier frame that nothing needs any more.
    fn spare_frame(&mut self) -> Option<Arc<[f32]>> {
        let place = self.used.iter().position(|frame| Arc::strong_count(frame) == 1)?;
        self.used.remove(place)
    }
}

impl Cut {
    /// With `reuses_frames`, it keeps the memory of one window for the next.
    pub fn new(submeshes: Arc<Submeshes>, topology: &Arc<Topology>, reuses_frames: bool) -> Self {
        let topologies = match submeshes.count() {
            1 => vec![Arc::clone(topology)],
            _ => submeshes.topologies(topology).into_iter().map(Arc::new).collect(),
        };
        let parts = topologies.into_iter().map(|topology| Part {
            topology,
            run: Run::default(),
            latest: None,
            used: VecDeque::new(),
        });
        Self { parts: parts.collect(), reuses_frames: reuses_frames && submeshes.count() > 1, submeshes }
    }

    /// Splits some frames among the submeshes, and gives the bounds and the spread of each frame.
    pub fn push(&mut self, frames: &[Arc<[f32]>], channels: usize) -> Vec<(Bounds, Spread)> {
        let count = self.parts.len();
        let in_a_task = (IN_A_TASK / 2 * count / frames[0].len().max(1)).max(1);
        // A piece is one submesh in one frame. It is measured while it is in the cache.
        let numbers = || (0..frames.len() * count).into_par_iter().with_min_len(in_a_task);
        let spares = Vec::from_iter((0..frames.len() * count).map(|piece| self.parts[piece % count].spare_frame()));
        let split = |(piece, spare): (usize, Option<Arc<[f32]>>)| {
            let values = self.values_of(piece % count, &frames[piece / count], channels, spare);
            (Bounds::of(&values, channels), Spread::of(&values, channels), values)
        };
        let pieces: Vec<_> = numbers().zip(spares).map(split).collect();
        let compare = |piece: usize| {
            let before = piece.checked_sub(count).map(|it| &pieces[it].2).or(self.parts[piece % count].latest.as_ref());
            before.map_or_else(Still::default, |before| Still::between(before, &pieces[piece].2, channels))
        };
        let stills: Vec<_> = numbers().map(compare).collect();

        let whole = |frame: &[(Bounds, Spread, _)]| {
            let bounds = frame.iter().fold(frame[0].0.clone(), |all, piece| all.union(piece.0.clone()));
            (bounds, frame.iter().fold(Spread::default(), |all, piece| all.merge(piece.1)))
        };
        let measured = pieces.chunks(count).map(whole).collect();
        for (piece, ((bounds, _, values), still)) in pieces.into_iter().zip(stills).enumerate() {
            let Part { run, latest, used, .. } = &mut self.parts[piece % count];
            used.extend(self.reuses_frames.then(|| Arc::clone(&values)));
            *latest = Some(Arc::clone(&values));
            run.frames.push(values);
            run.bounds.push(bounds);
            run.stills.push(still);
        }
        measured
    }

    /// One submesh's values of a frame, in `spare` memory if there is some.
    fn values_of(&self, submesh: usize, frame: &Arc<[f32]>, channels: usize, spare: Option<Arc<[f32]>>) -> Arc<[f32]> {
        if self.parts.len() == 1 {
            return Arc::clone(frame);
        }
        let length = self.submeshes.vertices(submesh).len() * channels;
        let mut values = spare.unwrap_or_else(|| std::iter::repeat_n(0.0, length).collect());
        self.submeshes.gather(submesh, frame, channels, Arc::make_mut(&mut values));
        values
    }
}
