//! The open sides of a mesh that is being built face by face: those that no face has yet run back along.

use std::hint::select_unpredictable as select;

use crate::coding::adaptive::SYMBOLS;

/// The vertex at the end of a side that is not there.
pub const NONE: u32 = u32::MAX;
/// The two ways to follow an open side from a vertex.
pub const ARRIVING: usize = 0;
pub const LEAVING: usize = 1;

/// The far ends of a vertex's open sides, newest first. Three serve most meshes, and bound the work at a hub.
#[derive(Clone, Copy)]
pub struct Ends(pub [u32; 3]);

impl Ends {
    #[inline]
    pub fn has(self, vertex: u32) -> bool {
        (self.0[0] == vertex) | (self.0[1] == vertex) | (self.0[2] == vertex)
    }

    /// Removes the newest such end, and tells whether there was one.
    #[inline]
    fn remove(&mut self, vertex: u32) -> bool {
        let ([a, b, c], found) = (self.0, self.has(vertex));
        self.0 = [select(a == vertex, b, a), select((a == vertex) | (b == vertex), c, b), select(found, NONE, c)];
        found
    }

    #[inline]
    fn insert_unless(&mut self, closed: bool, vertex: u32) {
        let [a, b, c] = self.0;
        self.0 = [select(closed, a, vertex), select(closed, b, a), select(closed, c, b)];
    }
}

#[derive(Clone, Copy)]
pub struct Vertex {
    pub ends: [Ends; 2],
    corners: u32,
    /// 0 if unused, 1 if closed, then higher as the ring of faces fills up or falls into several fans.
    pub class: u32,
}

const UNUSED: Vertex = Vertex { ends: [Ends([NONE; 3]); 2], corners: 0, class: 0 };
/// By arriving sides, then by corners.
const CLASS: [[u8; 6]; 4] = [[1; 6], [2, 2, 3, 3, 4, 5], [6; 6], [7; 6]];

#[derive(Default)]
pub struct OpenSides {
    /// Grows with the vertices in use, so that a false count allocates nothing.
    vertices: Vec<Vertex>,
    /// Vertices, each with the way that the search follows from it.
    queue: [(u32, usize); 32],
}

impl OpenSides {
    #[inline]
    pub fn at(&self, vertex: u32) -> &Vertex {
        self.vertices.get(vertex as usize).unwrap_or(&UNUSED)
    }

    #[inline(always)]
    pub fn add(&mut self, face: &[u32]) {
        let Some(&(mut before)) = face.last() else { return };
        for (corner, &number) in face.iter().enumerate() {
            if number as usize >= self.vertices.len() {
                self.vertices.resize(number as usize + 256, UNUSED);
            }
            let (vertex, after) = (&mut self.vertices[number as usize], *face.get(corner + 1).unwrap_or(&face[0]));
            let [mut arriving, mut leaving] = vertex.ends;
            let closed = (leaving.remove(before), arriving.remove(after));
            arriving.insert_unless(closed.0, before);
            leaving.insert_unless(closed.1, after);
            let (open, corners) = (arriving.0.iter().filter(|&&end| end != NONE).count(), (vertex.corners + 1).min(5));
            *vertex = Vertex { ends: [arriving, leaving], corners, class: CLASS[open][corners as usize].into() };
            before = number;
        }
    }

    /// Up to `count` vertices on the rims of holes, breadth first from the seeds; no more than one symbol can name.
    #[inline(always)]
    pub fn rims(&mut self, seeds: &[(u32, usize)], skipped: Ends, count: usize) -> impl Iterator<Item = u32> {
        self.queue[..seeds.len()].copy_from_slice(seeds);
        let (mut next, mut length, end) = (0, seeds.len(), seeds.len() + count.min(SYMBOLS));
        while next < length && length < end {
            let (vertex, way) = self.queue[next];
            for found in self.at(vertex).ends[way % 2].0 {
                self.queue[length % 32] = (found, way);
                length += usize::from((found != NONE) & !skipped.has(found));
            }
            next += 1;
        }
        self.queue[seeds.len()..length.min(end)].iter().map(|entry| entry.0)
    }
}
