//! Faces in their exact order.
//!
//! A side usually runs back along a side of an earlier face, so a corner is named by its rank among those
//! that could. The ranks of a regular mesh repeat, and zlib removes that.

use crate::error::{ErrorKind, Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::format::limits;
use crate::scene::Topology;

/// Open sides remembered per vertex, which bounds the work at the hub of a fan.
const REMEMBERED: usize = 8;

/// Sides that only one face has used so far.
struct OpenSides {
    /// For each vertex, where its open sides come from, newest first.
    arriving: Vec<Vec<u32>>,
    /// For each vertex, where its open sides go.
    leaving: Vec<Vec<u32>>,
}

impl OpenSides {
    fn new(vertices: usize) -> Self {
        Self { arriving: vec![Vec::new(); vertices], leaving: vec![Vec::new(); vertices] }
    }

    /// The vertices that may follow a face's corners so far, likeliest first.
    fn candidates(&self, corners: &[u32], is_last: bool, out: &mut Vec<u32>) {
        out.clear();
        let (Some(&first), Some(&previous)) = (corners.first(), corners.last()) else { return };
        let onward = &self.arriving[previous as usize];
        let closing = if is_last { &self.leaving[first as usize][..] } else { &[] };
        out.extend(onward.iter().filter(|vertex| closing.contains(vertex)));
        out.extend(onward.iter().filter(|vertex| !closing.contains(vertex)));
        out.extend(closing.iter().filter(|vertex| !onward.contains(vertex)));
    }

    fn add(&mut self, face: &[u32]) {
        for (&from, &to) in face.iter().zip(face.iter().cycle().skip(1)) {
            if self.arriving[from as usize].contains(&to) {
                self.arriving[from as usize].retain(|&vertex| vertex != to);
                self.leaving[to as usize].retain(|&vertex| vertex != from);
            } else {
                for (list, vertex) in [(&mut self.arriving[to as usize], from), (&mut self.leaving[from as usize], to)]
                {
                    list.truncate(REMEMBERED - 1);
                    list.insert(0, vertex);
                }
            }
        }
    }
}

/// The vertex that a corner without a rank is measured from.
fn origin(corners: &[u32], previous_face: &[u32]) -> u32 {
    corners.last().or(previous_face.first()).copied().unwrap_or(0)
}

pub fn write(topology: &Topology) -> Vec<u8> {
    let [mut sizes, mut ranks, mut starts, mut jumps] = [const { Vec::<u8>::new() }; 4];
    let (mut open, mut candidates, mut previous) = (OpenSides::new(topology.vertices()), Vec::new(), &[][..]);
    for face in topology.faces() {
        sizes.number(face.len());
        for (corner, &vertex) in face.iter().enumerate() {
            open.candidates(&face[..corner], corner + 1 == face.len(), &mut candidates);
            let rank = candidates.iter().position(|&candidate| candidate == vertex);
            if !candidates.is_empty() {
                ranks.optional(rank);
            }
            if rank.is_none() {
                let stream = if corner == 0 { &mut starts } else { &mut jumps };
                stream.signed(vertex.wrapping_sub(origin(&face[..corner], previous)) as i32);
            }
        }
        open.add(face);
        previous = face;
    }
    let mut out = Vec::new();
    out.number(topology.vertices());
    [sizes, ranks, starts, jumps].iter().for_each(|stream| out.packed(stream));
    out
}

/// The vertex count alone.
pub fn read_vertices(reader: &mut Reader) -> Result<usize> {
    reader.count("vertices", limits::VERTICES)
}

pub fn read(bytes: &[u8]) -> Result<Topology> {
    let mut reader = Reader(bytes);
    let vertices = read_vertices(&mut reader)?;
    let streams = [reader.packed()?, reader.packed()?, reader.packed()?, reader.packed()?];
    let [mut sizes, mut ranks, mut starts, mut jumps] = streams.each_ref().map(|stream| Reader(stream));
    let (mut open, mut candidates) = (OpenSides::new(vertices), Vec::new());
    let (mut face_sizes, mut corners, mut previous) = (Vec::new(), Vec::<u32>::new(), 0);
    while !sizes.0.is_empty() {
        let (size, start) = (sizes.count("corners", limits::CORNERS - corners.len())?, corners.len());
        for corner in 0..size {
            open.candidates(&corners[start..], corner + 1 == size, &mut candidates);
            let rank = if candidates.is_empty() { 0 } else { ranks.below("a corner's rank", candidates.len() + 1)? };
            let vertex = if rank > 0 {
                candidates[rank - 1]
            } else {
                let stream = if corner == 0 { &mut starts } else { &mut jumps };
                origin(&corners[start..], &corners[previous..start]).wrapping_add_signed(stream.signed()?)
            };
            ensure!((vertex as usize) < vertices, Corrupt, "a face uses vertex {vertex} of {vertices}");
            corners.push(vertex);
        }
        open.add(&corners[start..]);
        face_sizes.push(size as u32);
        previous = start;
    }
    [reader, ranks, starts, jumps].iter().try_for_each(Reader::end)?;
    Topology::new(vertices, face_sizes, corners).map_err(|error| ErrorKind::Corrupt.because(error))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn a_soup_of_degenerate_polygons_comes_back() {
        let mut random = Random(6);
        let sizes: Vec<u32> = (0..3000).map(|_| random.below(7) as u32).collect();
        let corners = (0..sizes.iter().sum()).map(|_: u32| random.below(40) as u32).collect();
        let topology = Topology::new(50, sizes, corners).unwrap();
        assert_eq!(read(&write(&topology)).unwrap(), topology);
    }
}
