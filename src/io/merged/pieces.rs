//! Each place's share of the merged mesh, and their positions and faces together.

use std::collections::HashMap;
use std::sync::Arc;

use crate::error::Result;
use crate::format::limits;
use crate::io::obj;
use crate::scene::{Affine, Frame, Topology, Value, Vertices};

/// A place that has geometry.
pub struct Part {
    pub name: String,
    pub positions: usize,
    /// By the merged property that each goes into.
    pub attributes: Arc<HashMap<usize, usize>>,
    pub has_faces: bool,
    pub is_clockwise: bool,
    /// `None` below a point instancer, where a place may show another instance in each frame.
    pub is_mirrored: Option<bool>,
}

/// A part's faces in one frame.
#[derive(Clone, PartialEq)]
pub struct Faces {
    pub topology: Arc<Topology>,
    pub are_shown: bool,
    pub are_reversed: bool,
}

/// A part in one frame.
pub struct Piece<'a> {
    pub place: usize,
    pub part: &'a Part,
    pub positions: &'a Vertices,
    pub faces: Faces,
    pub map: Affine,
}

impl Part {
    pub fn piece<'a>(&'a self, place: usize, frame: &'a Frame, map: Affine) -> Option<Piece<'a>> {
        let positions = frame.vertices(self.positions).filter(|positions| !positions.values.is_empty())?;
        let faces = Faces {
            topology: Arc::clone(&positions.topology),
            are_shown: self.has_faces,
            are_reversed: self.is_clockwise != self.is_mirrored.unwrap_or_else(|| map.determinant() < 0.0),
        };
        Some(Piece { place, part: self, positions, faces, map })
    }
}

impl Faces {
    /// Something of each corner, in the order of the merged faces.
    pub fn reorder(&self, mut of_corners: Vec<u32>) -> Vec<u32> {
        of_corners.truncate(if self.are_shown { usize::MAX } else { 0 });
        let mut rest = &mut of_corners[..];
        for &size in self.topology.sizes().iter().filter(|_| self.are_reversed) {
            rest.split_off_mut(..size as usize).unwrap_or_default().reverse();
        }
        of_corners
    }
}

/// What the pieces of a frame make together. It serves while they and their faces stay the same.
pub struct Joined {
    pieces: Vec<(usize, Faces)>,
    pub topology: Arc<Topology>,
    pub statements: Value,
}

impl Joined {
    /// Keeps what it can of the frame `before`.
    pub fn of(pieces: &[Piece], before: Option<Self>) -> Result<Self> {
        let now = Vec::from_iter(pieces.iter().map(|piece| (piece.place, piece.faces.clone())));
        let has_same_faces =
            |old: &Self| old.pieces.iter().map(|(_, faces)| faces).eq(now.iter().map(|(_, faces)| faces));
        let topology = match before.filter(has_same_faces) {
            Some(before) if before.pieces == now => return Ok(before),
            Some(before) => before.topology,
            None => Arc::new(join(pieces)?),
        };
        let faces = |piece: &Piece| if piece.part.has_faces { piece.positions.topology.sizes().len() } else { 0 };
        let statements = obj::object_statements(pieces.iter().map(|piece| (&*piece.part.name, faces(piece))));
        Ok(Self { pieces: now, topology, statements })
    }
}

/// The positions of all pieces in world space.
pub fn positions(pieces: &[Piece], vertices: usize) -> Vec<f32> {
    let mut all: Vec<[f32; 3]> = Vec::with_capacity(vertices);
    for Piece { positions, map, .. } in pieces {
        let points = positions.values.as_chunks().0;
        if *map == Affine::IDENTITY {
            all.extend_from_slice(points);
        } else {
            all.extend(points.iter().map(|point| map.point(point.map(f64::from)).map(|part| part as f32)));
        }
    }
    all.into_flattened()
}

fn join(pieces: &[Piece]) -> Result<Topology> {
    let (mut vertices, mut sizes, mut corners) = (0, Vec::new(), Vec::new());
    for Piece { faces, positions: Vertices { topology, .. }, .. } in pieces {
        sizes.extend(topology.sizes().iter().filter(|_| faces.are_shown));
        corners.extend(faces.reorder(topology.corners().into()).iter().map(|vertex| vertex + vertices as u32));
        vertices = limits::check("vertices", vertices + topology.vertices(), limits::VERTICES)?;
    }
    Topology::new(vertices, sizes, corners)
}
