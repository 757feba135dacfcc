//! The mesh of an object at a moment, from its faces, its UVs and the hard edges of its normals.

use std::collections::HashMap;
use std::sync::Arc;

use super::latest::Latest;
use super::moment::{original_sample, shown};
use super::values::Values;
use crate::coding::normals::{Slots, read_fans};
use crate::error::Result;
use crate::format::address::Address;
use crate::format::container::Tag;
use crate::format::track::Faces;
use crate::scene::{Corners, Kind, Mesh, NORMALS, Scene, Topology, UVS, Value};

/// The faces, and the stored samples of the UVs, of their indices, and of an alias's two lists of faces.
type Key = (Faces, [Option<usize>; 4]);

/// One object's attributes, and its latest mesh.
pub struct Meshes {
    uvs: Option<usize>,
    normals: Option<usize>,
    latest: Latest<Key, Arc<Mesh>>,
}

impl Meshes {
    /// One for each object.
    pub fn of(scene: &Scene) -> Vec<Self> {
        let is = |kind: Kind, channels: usize| {
            move |&property: &usize| {
                (scene.properties[property].kind, scene.properties[property].channels) == (kind, channels)
            }
        };
        let new = |(uvs, normals): (Option<usize>, Option<usize>)| Self {
            uvs: uvs.filter(is(Kind::Float, 2)),
            normals: normals.filter(is(Kind::Normal, 3)),
            latest: Latest::default(),
        };
        scene.named(UVS).into_iter().zip(scene.named(NORMALS)).map(new).collect()
    }

    pub fn get(&mut self, values: &mut Values, positions: usize, frame: usize) -> Result<Option<Arc<Mesh>>> {
        let (index, properties) = (values.index, &values.index.scene.properties);
        let Some((original, sample)) = original_sample(index, positions, frame) else { return Ok(None) };
        let address = Address::of(index, original, sample)?;
        let stored = |property: usize| {
            let (original, sample) = original_sample(index, property, frame)?;
            index.tracks[original].stored_of(sample)
        };
        let lists = properties[positions].alias.as_ref().and_then(|alias| alias.faces);
        let uv_indices = self.uvs.and_then(|uvs| properties[uvs].indices);
        let inputs = [self.uvs, uv_indices, lists.and_then(|it| it.sizes), lists.and_then(|it| it.corners)];
        let key = (address.faces(), inputs.map(|property| stored(property?)));
        let build = || {
            let object = &index.scene.objects[properties[positions].object];
            let mut topology = values.topology(original, address)?;
            if let Some(lists) = lists {
                let [sizes, corners] = [value(values, lists.sizes, frame)?, value(values, lists.corners, frame)?];
                topology = lists.topology(topology.vertices(), sizes.as_ref(), corners.as_ref());
            }
            // The span's start decides, so that the vertices are the same wherever playback begins.
            let near = &address.segments[address.near.segment];
            let start = address.segments.iter().find(|segment| segment.faces == near.faces).map_or(0, |it| it.first);
            let (mut corners, mut points) = (Corners::default(), Vec::new());
            if let Some(uvs) = self.uvs {
                corners.uvs = of_corners(values, uvs, frame, &topology)?;
            }
            if let Some(normals) = self.normals.map(|normals| index.scene.original(normals)) {
                // The hard edges of normals are stored over the faces that came with them.
                if lists.is_none() && near.cloud.is_none() && properties[normals].object == properties[original].object
                {
                    corners.fans =
                        fans(values, normals, index.tracks[address.property].frame_of_take(start), &topology)?;
                }
            }
            if Mesh::needs_positions(object, &topology) {
                values.write(original, address, &mut points)?;
            }
            Ok(Arc::new(Mesh::new(object, topology, &corners, &points)))
        };
        Ok(Some(self.latest.get(key, build)?).filter(|mesh| mesh.vertices() > 0))
    }
}

fn value(values: &mut Values, property: Option<usize>, frame: usize) -> Result<Option<Value>> {
    let sample = property.and_then(|property| original_sample(values.index, property, frame));
    sample.map(|(property, sample)| values.get(property, sample)).transpose()
}

/// A property's element at each corner; none if it does not fit the faces.
fn of_corners<const N: usize>(
    values: &mut Values,
    property: usize,
    frame: usize,
    topology: &Topology,
) -> Result<Vec<[f32; N]>> {
    let declared = &values.index.scene.properties[property];
    let (own, indices) = (value(values, Some(property), frame)?, value(values, declared.indices, frame)?);
    let elements = own.as_ref().and_then(Value::floats).map_or(&[][..], |floats| floats.as_chunks().0);
    // An OBJ's corner may have no element, and then gets the zeros after the last.
    let known = |&index: &i32| if index < 0 { elements.len() as i32 } else { index };
    let indices = indices.as_ref().and_then(Value::integers).map(|all| Vec::from_iter(all.iter().map(known)));
    let count = elements.len() + usize::from(indices.is_some() && !elements.is_empty());
    let picks = topology.elements_of_corners(declared.scope, indices.as_deref(), count).unwrap_or_default();
    Ok(picks.into_iter().map(|pick| elements.get(pick as usize).copied().unwrap_or([0.0; N])).collect())
}

/// For each corner, a number that it shares with those that have the same normal, in the pack that has a frame.
fn fans(values: &mut Values, normals: usize, frame: usize, topology: &Topology) -> Result<Vec<u32>> {
    let (declared, track) = (&values.index.scene.properties[normals], &values.index.tracks[normals]);
    let Some(sample) = shown(values.index, normals, frame) else { return Ok(Vec::new()) };
    let stored = track.stored[track.echoes.source(sample)];
    let pack = track.packs[track.pack_of(stored)];
    if track.tag(declared.kind) == Tag::Normals {
        // The indices are taken as their encoder saw them: without gaps, and with no samples if they are an alias.
        let indices = declared.indices.and_then(|indices| Some((indices, shown(values.index, indices, frame)?)));
        let indices = indices.map(|(indices, sample)| values.get(indices, sample)).transpose()?;
        let indices = indices.as_ref().and_then(Value::integers);
        let slots = |count| Slots::new(Some(topology), declared.scope, indices, count);
        return read_fans(&values.chunks.read(Tag::Normals, pack.chunk)?, stored - pack.first, slots);
    }
    // Exact normals have no fans. A hinge may lie flat at first, so the pack's end counts too.
    let last = track.frames[track.stored.partition_point(|&other| other < pack.end()) - 1];
    let (early, late) = (of_corners(values, normals, frame, topology)?, of_corners(values, normals, last, topology)?);
    let bits = |normal: &[f32; 3]| normal.map(|part| (part + 0.0).to_bits());
    let mut numbers = HashMap::new();
    let number = |corner: usize| {
        let new = numbers.len() as u32;
        *numbers.entry((bits(&early[corner]), late.get(corner).map(bits))).or_insert(new)
    };
    Ok((0..early.len()).map(number).collect())
}
