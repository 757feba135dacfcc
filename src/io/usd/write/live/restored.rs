//! The samples of a live layer whose scene came from USD.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::{Cursor, lock};
use crate::error::{Result, bail};
use crate::io::usd::layer::Prim;
use crate::io::usd::write::extents::{self, Encloser, Key, Written};
use crate::io::usd::write::reassemble::{Parts, Slots};
use crate::io::usd::write::restore::Deferred;
use crate::io::usd::write::sample_of;
use crate::scene::{Frame, Scene, Source, Timing, Value};

/// What it takes to grow the boxes, which are all that the layer does not have as the source does.
pub struct Restored {
    scene: Scene,
    keys: Vec<Arc<[usize]>>,
    prims: Vec<Prim>,
    slots: Slots,
    encloser: Encloser,
    /// By property.
    extents: HashMap<usize, Key>,
    /// By property and sample, the boxes that may have taken many frames to grow.
    grown: Mutex<HashMap<[usize; 2], Value>>,
}

impl Restored {
    pub fn new(Parts { scene, keys, prims, slots, .. }: &Parts) -> Result<Self> {
        let extents = slots.iter().filter(|(key, _)| extents::is_extent(key));
        Ok(Self {
            encloser: Encloser::new(scene, prims, slots)?,
            extents: extents.map(|(key, &property)| (property, key.clone())).collect(),
            scene: scene.clone(),
            keys: keys.clone(),
            prims: prims.clone(),
            slots: slots.clone(),
            grown: Mutex::default(),
        })
    }

    pub(super) fn value(&self, cursor: &mut Cursor, deferred: Deferred) -> Result<Value> {
        match deferred {
            Deferred::Values { property, frame } => sample_of(&mut *cursor.source, property, frame),
            Deferred::Faces { property, frame, list } => {
                let Value::Vertices(points) = sample_of(&mut *cursor.source, property, frame)? else {
                    bail!(Corrupt, "the {} have no faces", self.scene.describe(property))
                };
                let list = if list == 0 { points.topology.sizes() } else { points.topology.corners() };
                Ok(Value::Integers(bytemuck::cast_slice(list).into()))
            }
            Deferred::Extent { property, sample } => self.extent(cursor, property, sample),
        }
    }

    fn extent(&self, Cursor { source, filler, .. }: &mut Cursor, property: usize, sample: usize) -> Result<Value> {
        if let Some(known) = lock(&self.grown).get(&[property, sample]) {
            return Ok(known.clone());
        }
        // Of two properties with one slot, the layer has only one.
        let Some(key) = self.extents.get(&property) else { bail!(Corrupt, "an extent is declared twice") };
        let source = &mut Taken { layer: self, source: &mut **source };
        let written = &mut Written { prims: &self.prims, slots: &self.slots, source, filler };
        let boxes = self.encloser.around(written, key, sample)?;
        let mut grown = lock(&self.grown);
        grown.extend(boxes.into_iter().map(|(sample, value)| ([property, sample], value)));
        Ok(grown[&[property, sample]].clone())
    }
}

/// A source with only the samples that the layer takes from it.
struct Taken<'a> {
    layer: &'a Restored,
    source: &'a mut dyn Source,
}

impl Source for Taken<'_> {
    fn scene(&self) -> &Scene {
        &self.layer.scene
    }

    fn times(&self) -> &[f64] {
        self.source.times()
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.layer.keys.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        let sample = |&property: &usize| {
            let frame = match self.layer.scene.properties[property].timing {
                Timing::Constant => self.source.keys(property).first().copied(),
                _ => self.layer.keys[property].binary_search(&index).ok().map(|_| index),
            };
            frame.map(|frame| sample_of(self.source, property, frame)).transpose()
        };
        properties.iter().map(sample).collect()
    }

    fn keys(&self, property: usize) -> &[usize] {
        &self.layer.keys[property]
    }
}
