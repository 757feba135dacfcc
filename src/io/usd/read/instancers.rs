//! Gives the object of a point instancer its arrays and its prototypes.

use super::assemble::Assembler;
use super::tree::Composed;
use crate::error::Result;
use crate::io::usd::binary::Store;
use crate::io::usd::sample::Sample;
use crate::scene::{Instancer, Kind, Prototype, Value};

impl Assembler<'_, '_> {
    /// Without indices or positions, it has no instances.
    pub fn add_instancer(&mut self, object: usize, composed: Composed) -> Result<()> {
        let tree = self.tree;
        let geometry = tree.geometry(composed);
        let mut array = |name: &str, kind: Kind, channels: usize| {
            let index = self.property(object, geometry.find(name)?.winner, None)?;
            let property = &self.reader.scene.properties[index];
            let has_elements = self.reader.samples(index).any(|sample| sample.scalars() > 0);
            (property.kind == kind && property.channels == channels && has_elements).then_some(index)
        };
        let Some((indices, positions)) =
            array("protoIndices", Kind::Integer, 1).zip(array("positions", Kind::Float, 3))
        else {
            return Ok(());
        };
        let mut instancer = Instancer {
            prototypes: Vec::new(),
            indices,
            positions,
            orientations: array("orientationsf", Kind::Float, 4).or_else(|| array("orientations", Kind::Float, 4)),
            scales: array("scales", Kind::Float, 3),
            ids: array("ids", Kind::Long, 1),
            hidden_ids: array("invisibleIds", Kind::Long, 1).into_iter().collect(),
        };
        if !geometry.inactive_ids.is_empty() {
            let ids = Value::Longs(geometry.inactive_ids.as_slice().into());
            instancer.hidden_ids.push(self.reader.add_constant(object, "inactive ids", ids));
        }
        let prototypes = &tree.contents.items[composed.content].prototypes;
        let counts = most_instances(self.reader.samples(indices), prototypes.len(), &self.reader.store)?;
        for (prototype, count) in prototypes.iter().zip(counts) {
            let object = prototype.map(|(name, composed)| {
                self.objects.get(&(name, composed)).copied().unwrap_or_else(|| {
                    let made = self.add_object(Some(object), name, composed);
                    self.reader.scene.objects[made].prototype = true;
                    made
                })
            });
            instancer.prototypes.push(Prototype { object, count });
        }
        self.reader.scene.objects[object].instancer = Some(instancer);
        Ok(())
    }
}

/// For each prototype, the most instances that it has in any sample of the indices.
fn most_instances(samples: impl Iterator<Item = Sample>, prototypes: usize, store: &Store) -> Result<Vec<usize>> {
    let mut most = vec![0; prototypes];
    let mut samples = Vec::from_iter(samples);
    samples.dedup_by(|a, b| a.is_same(b));
    for sample in samples {
        let indices = sample.load(store)?;
        let indices = indices.integers().unwrap_or_default();
        let mut counts = vec![0; prototypes];
        let valid = indices.iter().filter_map(|&index| usize::try_from(index).ok()).filter(|&index| index < prototypes);
        valid.for_each(|index| counts[index] += 1);
        most.iter_mut().zip(counts).for_each(|(most, count)| *most = count.max(*most));
    }
    Ok(most)
}
