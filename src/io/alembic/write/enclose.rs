//! Grows stored boxes around the points as they were decoded.

use std::collections::HashMap;
use std::sync::Arc;

use crate::error::Result;
use crate::io::alembic::bounds::{Bounds, points};
use crate::scene::{Affine, FACES, Frame, INHERITS, Place, Scene, Shape};

/// The share of a coordinate by which another program's matrix products may differ from ours.
const ROUNDING: f64 = 1e-13;

pub struct Encloser {
    places: Vec<Place>,
    /// For each object, its property of that name.
    positions: Vec<Option<usize>>,
    faces: Vec<Option<usize>>,
    inherits: Vec<Option<usize>>,
    /// Each object's latest points with their box, since most do not change.
    latest: Vec<Option<(Arc<[f32]>, Bounds)>>,
}

impl Encloser {
    pub fn new(scene: &Scene) -> Result<Self> {
        let (positions, faces, inherits) = (scene.positions(), scene.named(FACES), scene.named(INHERITS));
        Ok(Self { places: scene.places()?, latest: vec![None; positions.len()], positions, faces, inherits })
    }

    /// The tight box of an object's points or a face set's, if the frame has them.
    pub fn own(&mut self, scene: &Scene, object: usize, frame: &Frame) -> Option<Bounds> {
        if scene.objects[object].shape == Shape::FaceSet {
            let mesh = frame.vertices(self.positions[scene.objects[object].parent?]?)?;
            let faces: Vec<&[u32]> = mesh.topology.faces().collect();
            let members = frame.integers(self.faces[object]?)?.iter().filter_map(|&face| faces.get(face as usize));
            let vertices = members.copied().flatten().filter_map(|&at| mesh.values.get(3 * at as usize..)?.get(..3));
            return Some(Bounds::around(vertices.flat_map(points)));
        }
        let (values, latest) = (frame.floats(self.positions[object]?)?, &mut self.latest[object]);
        latest.take_if(|(known, _)| !Arc::ptr_eq(known, values));
        Some(latest.get_or_insert_with(|| (Arc::clone(values), Bounds::around(points(values)))).1)
    }

    /// Grows the box of each object, and of the top (`None`), around all points below it, in its own space.
    ///
    /// Points are left out where the frame has no sample of them or of a transform on the way.
    pub fn children(&mut self, scene: &Scene, frame: &Frame, boxes: &mut HashMap<Option<usize>, Bounds>) {
        if boxes.is_empty() {
            return;
        }
        for index in 0..self.places.len() {
            let object = self.places[index].object;
            let Some(values) = self.positions[object].and_then(|positions| frame.floats(positions)) else { continue };
            let Some(own) = self.own(scene, object, frame).filter(|own| !own.is_empty()) else { continue };
            for (holder, map) in self.spaces(scene, index, frame) {
                let Some(bounds) = boxes.get_mut(&holder) else { continue };
                let loose = Bounds::around(own.corners().map(|corner| map.point(corner)));
                let slack = ROUNDING * loose.0.iter().fold(0.0, |largest, side| side.abs().max(largest));
                if bounds.with(&loose, slack) != *bounds {
                    *bounds = bounds.with(&Bounds::around(points(values).map(|point| map.point(point))), slack);
                }
            }
        }
    }

    /// The objects above a place, then the top, each with the map into its space.
    fn spaces(&self, scene: &Scene, mut place: usize, frame: &Frame) -> Vec<(Option<usize>, Affine)> {
        let (mut spaces, mut map) = (Vec::new(), Affine::IDENTITY);
        loop {
            let Place { object, parent, .. } = self.places[place];
            if scene.objects[object].operations.iter().any(|step| frame.values[step.property].is_none()) {
                return spaces;
            }
            map = map.then(&scene.objects[object].transform(frame));
            let inherits = self.inherits[object].and_then(|flag| frame.values[flag].as_ref()?.number(0)) != Some(0.0);
            let parent = parent.filter(|_| inherits);
            spaces.push((parent.map(|parent| self.places[parent].object), map));
            let Some(parent) = parent else { return spaces };
            place = parent;
        }
    }
}
