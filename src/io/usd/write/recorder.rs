//! Puts one property's samples on a heap as they come.

use std::sync::Arc;

use crate::error::Result;
use crate::io::usd::binary::Heap;
use crate::io::usd::sample::{Faces, Sample};
use crate::io::usd::types::{Scalar, Type, Typed};
use crate::scene::{Topology, Value};

/// It keeps the latest value, which a repeat is seen by.
pub struct Recorder {
    ty: Type,
    /// Whether the faces are kept with the values.
    has_faces: bool,
    latest: Option<(Value, Sample)>,
}

impl Recorder {
    pub fn new(ty: Type, has_faces: bool) -> Self {
        Self { ty, has_faces, latest: None }
    }

    /// Text stays in memory.
    pub fn record(&mut self, value: &Value, heap: &mut Heap) -> Result<Sample> {
        if let Some((_, sample)) = self.latest.as_ref().filter(|(latest, _)| latest.is_same(value)) {
            return Ok(sample.clone());
        }
        let mut sample = match self.ty.scalar() {
            Scalar::Text => Sample::Value(value.clone()),
            _ => Sample::Stored(heap.put(&Typed::new(self.ty, value)?)?),
        };
        if let Value::Vertices(vertices) = value
            && self.has_faces
        {
            sample = sample.over(&self.faces(&vertices.topology, heap)?);
        }
        self.latest = Some((value.clone(), sample.clone()));
        Ok(sample)
    }

    fn faces(&self, topology: &Arc<Topology>, heap: &mut Heap) -> Result<Arc<Faces>> {
        if let Some((Value::Vertices(latest), sample)) = &self.latest
            && let Some(faces) = sample.faces().filter(|_| latest.topology == *topology)
        {
            return Ok(Arc::clone(faces));
        }
        let mut put = |list: &[u32]| heap.put_indices(list).map(|stored| Some(Sample::Stored(stored)));
        Ok(Faces::new(topology.vertices(), [put(topology.sizes())?, put(topology.corners())?]))
    }
}
