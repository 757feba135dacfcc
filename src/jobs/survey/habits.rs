//! How a vertex property behaves from one surveyed frame to the next.

use crate::scene::Vertices;

#[derive(Clone, Default)]
pub struct Habits {
    /// The surveyed frames in which it has vertices.
    pub frames: usize,
    /// Of those frames' numbers and values. Equal properties have the same.
    pub digest: u32,
    /// Whether its latest sample is its first again, and the two have had others between them.
    pub is_loop: bool,
    first_digest: u32,
    has_moved: bool,
    pub most_vertices: usize,
    pub has_faces: bool,
    /// The frames in which its vertex count or its faces differ from the one before.
    pub remeshings: usize,
    /// The frames in which many points without faces have woken or come to rest, while as many others have not.
    pub wakings: usize,
    /// The latest sample, and which of its probed points had not moved.
    latest: Option<Vertices>,
    were_still: Vec<bool>,
}

/// One point in so many is probed.
const PROBED: usize = 7;
/// "Many" points are one in so many.
const MANY: usize = 50;

impl Habits {
    pub fn add(&mut self, frame: usize, sample: &Vertices, channels: usize) {
        let own = crc32fast::hash(bytemuck::cast_slice(&sample.values));
        self.digest = crc32fast::hash(bytemuck::cast_slice(&[self.digest, frame as u32, own]));
        if self.frames == 0 {
            self.first_digest = own;
        }
        self.has_moved |= own != self.first_digest;
        self.is_loop = self.has_moved && own == self.first_digest;
        self.frames += 1;
        self.most_vertices = self.most_vertices.max(sample.topology.vertices());
        self.has_faces |= !sample.topology.sizes().is_empty();

        let Some(latest) = self.latest.replace(sample.clone()) else { return };
        if latest.topology != sample.topology {
            self.remeshings += 1;
            self.were_still.clear();
        } else if !self.has_faces {
            let pairs = latest.values.chunks(channels).zip(sample.values.chunks(channels)).step_by(PROBED);
            let are_still = Vec::from_iter(pairs.map(|(before, now)| before == now));
            let changes = self.were_still.iter().zip(&are_still).filter(|(was, is)| was != is).count();
            let is_many = |count: usize| MANY * count > are_still.len();
            self.wakings += usize::from(is_many(changes) && is_many(are_still.len() - changes));
            self.were_still = are_still;
        }
    }

    /// Frees what only the next frame would need.
    pub fn finish(self) -> Self {
        Self { latest: None, were_still: Vec::new(), ..self }
    }
}
