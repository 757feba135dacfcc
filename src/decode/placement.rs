//! Where a place is at a time, and whether it shows.

use std::io::{Read, Seek};

use super::Decoder;
use super::moment::Step;
use super::play::Mixed;
use crate::error::Result;
use crate::scene::instancer::Poses;
use crate::scene::{Action, Affine, Operation, Place};

impl<R: Read + Seek> Decoder<R> {
    /// The map into world space of one of the scene's [`places`](crate::scene::Scene::places); `None` while it is hidden.
    ///
    /// # Panics
    ///
    /// If the places are another scene's, or there is no such place.
    pub fn placement(&mut self, places: &[Place], place: usize, time: f64) -> Result<Option<Affine>> {
        let (mut map, mut inherits) = (Affine::IDENTITY, true);
        for place in Place::lineage(places, place) {
            for object in [place.named, place.object] {
                if !self.is_set(self.playback.visible[object], time)? {
                    return Ok(None);
                }
            }
            if inherits {
                map = map.then(&self.transform(place.mover, time)?);
                inherits = place.instance.is_some() || self.is_set(place.inherits, time)?;
            }
            if let Some((instance, parent)) = place.instance.zip(place.parent) {
                let Some(pose) = self.poses(places[parent].object, time)?.get(instance) else { return Ok(None) };
                if inherits {
                    map = map.then(&pose.map);
                }
            }
        }
        Ok(Some(map))
    }

    /// A point instancer's instances. They are worked out once for each time, whichever is asked for first.
    fn poses(&mut self, object: usize, time: f64) -> Result<&Poses> {
        let (known, poses) = self.playback.poses.entry(object).or_default();
        if *known != Some(time) {
            // Reading needs the whole decoder, so the instancer and its poses are taken out of it meanwhile.
            let mut poses = std::mem::take(poses);
            *known = None;
            let instancer = self.index.scene.objects[object].instancer.take();
            let mut failure = None;
            if let Some(instancer) = &instancer {
                poses.update(instancer, |property| {
                    let mixed = self.mixed(property, time, false).map_err(|error| failure = Some(error));
                    Some(mixed.ok()??.into_blend())
                });
            }
            self.index.scene.objects[object].instancer = instancer;
            failure.map_or(Ok(()), Err)?;
            self.playback.poses.insert(object, (Some(time), poses));
        }
        Ok(&self.playback.poses[&object].1)
    }

    /// A flag is set unless it has a 0.
    fn is_set(&mut self, flag: Option<usize>, time: f64) -> Result<bool> {
        let value = flag.map(|flag| self.mixed(flag, time, false)).transpose()?.flatten();
        Ok(value.and_then(|value| value.from.number(0)) != Some(0.0))
    }

    fn transform(&mut self, object: usize, time: f64) -> Result<Affine> {
        let mut map = Affine::IDENTITY;
        for number in 0..self.index.scene.objects[object].operations.len() {
            let operation = self.index.scene.objects[object].operations[number];
            let mixed = self.mixed(operation.property, time, operation.action == Action::Quaternion)?;
            if let Some(inner) = mixed.and_then(|mixed| between(operation, &mixed)) {
                map = inner.then(&map);
            }
        }
        Ok(map)
    }
}

fn between(operation: Operation, mixed: &Mixed) -> Option<Affine> {
    let Mixed { from, to, at, .. } = mixed;
    let angle = match operation.action {
        Action::Rotate(_) => Some(operation.first),
        Action::AxisAngle => Some(operation.first + 3),
        // Over a gap between keys a matrix is linear, as the frames in that gap have it.
        Action::Matrix if at.share > 0.0 && at.step != Step::Gap => {
            let [from, to] = [from, to].map(|value| operation.map(|place| value.number(place)));
            return Some(from?.turned_towards(&to.or(from)?, at.share));
        }
        _ => None,
    };
    operation.map(|place| {
        if at.step != Step::Wrap || angle != Some(place) {
            return mixed.number(place);
        }
        // A turntable ends a step short of a whole turn, and must not spin back.
        let start = from.number(place)?;
        Some(start + at.share * ((to.number(place)? - start + 180.0).rem_euclid(360.0) - 180.0))
    })
}
