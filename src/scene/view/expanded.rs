//! A scene in terms that every format has.

use crate::error::Result;
use crate::scene::instancer::Poses;
use crate::scene::{
    Action, Affine, Frame, Instance, Kind, Object, Operation, Scene, Shape, Source, Timing, VISIBLE, Value, filled,
};

/// Gives aliases samples of their own, and point instancers a child for each instance, with a matrix and a visibility.
///
/// The source's objects and properties keep their indices. Every frame is [`filled`].
pub struct Expanded {
    source: Box<dyn Source + Send>,
    scene: Scene,
    /// For each property of the source, whether it only serves aliases or an instancer, and so gets no values.
    is_consumed: Vec<bool>,
    scatters: Vec<Scatter>,
    /// For each object of the source.
    visible: Vec<Option<usize>>,
}

/// The instances of one prototype of one instancer. Each has two properties in turn: its matrix and its visibility.
struct Scatter {
    instancer: usize,
    prototype: usize,
    count: usize,
    /// The prototype's object, and each that it is an instance of.
    chain: Vec<usize>,
}

impl Expanded {
    /// Whether a scene has anything to expand.
    pub fn is_needed(scene: &Scene) -> bool {
        scene.properties.iter().any(|it| it.alias.is_some()) || scene.objects.iter().any(|it| it.instancer.is_some())
    }

    /// Fails if the instances are past the limits.
    pub fn new(source: Box<dyn Source + Send>) -> Result<Self> {
        let all = source.scene();
        let mut is_placed = vec![false; all.objects.len()];
        for place in all.places()? {
            [place.named, place.object, place.mover].into_iter().for_each(|object| is_placed[object] = true);
        }
        let mut is_consumed = vec![false; all.properties.len()];
        for alias in all.properties.iter().filter_map(|property| property.alias.as_ref()) {
            is_consumed[alias.original] |= !is_placed[all.properties[alias.original].object];
            alias.faces.iter().flat_map(|faces| faces.properties()).for_each(|list| {
                is_consumed[list] = true;
                is_consumed[all.original(list)] = true;
            });
        }
        let mut scene = all.clone();
        for property in &mut scene.properties {
            if !property.is_constant() {
                property.timing = Timing::Frames;
            }
            property.alias = None;
            property.gaps.clear();
        }
        let mut scatters = Vec::new();
        for (object, is_placed) in is_placed.into_iter().enumerate() {
            let Some(instancer) = scene.objects[object].instancer.take() else { continue };
            instancer.properties().for_each(|property| is_consumed[property] = true);
            for (prototype, scattered) in instancer.prototypes.iter().enumerate() {
                if is_placed && scattered.count > 0 && scattered.object.is_some() {
                    let chain = std::iter::successors(scattered.object, |&it| all.objects[it].instance_of).collect();
                    scatters.push(Scatter { instancer: object, prototype, count: scattered.count, chain });
                }
            }
        }
        scatters.iter().for_each(|scatter| scatter.add_objects(&mut scene));
        Ok(Self { visible: all.named(VISIBLE), source, scene, is_consumed, scatters })
    }
}

impl Scatter {
    fn instances(&self) -> impl Iterator<Item = Instance> {
        (0..self.count).map(|rank| Instance { prototype: self.prototype, rank })
    }

    fn add_objects(&self, scene: &mut Scene) {
        for instance in self.instances() {
            let object = scene.objects.len();
            let property = scene.add_property(object, "matrix", Kind::Double, 16);
            scene.add_property(object, VISIBLE, Kind::Integer, 1);
            let name = scene.objects[self.chain[0]].instance_name(instance);
            scene.objects.push(Object {
                instance_of: Some(self.chain[0]),
                operations: vec![Operation { action: Action::Matrix, property, first: 0, inverse: false }],
                order: usize::MAX,
                ..Object::new(&name, Some(self.instancer), Shape::Group)
            });
        }
    }

    /// An instance's own transform and visibility replace its prototype's, so they include those.
    fn values(&self, scene: &Scene, visible: &[Option<usize>], poses: &Poses, frame: &Frame) -> Vec<Option<Value>> {
        let mover = self.chain.iter().map(|&it| &scene.objects[it]).find(|object| !object.operations.is_empty());
        let own = mover.map_or(Affine::IDENTITY, |object| object.transform(frame));
        let mut flags = self.chain.iter().filter_map(|&object| frame.integers(visible[object]?));
        let is_shown = flags.all(|flag| **flag != [0]);
        let values = |instance| {
            let pose = poses.get(instance);
            // Some readers ignore visibility, so an absent instance has no size either.
            let map = pose.map_or(Affine([[0.0; 3]; 4]), |pose| own.then(&pose.map));
            let flag = i32::from(is_shown && pose.is_some());
            [Value::Doubles(map.matrix().into()), Value::Integers([flag].into())].map(Some)
        };
        self.instances().flat_map(values).collect()
    }
}

impl Source for Expanded {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        self.source.times()
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        let mut frame = filled(&mut *self.source, index, &vec![true; self.is_consumed.len()])?;
        let scene = self.source.scene();
        for scatters in self.scatters.chunk_by(|a, b| a.instancer == b.instancer) {
            let Some(instancer) = &scene.objects[scatters[0].instancer].instancer else { continue };
            let poses = Poses::in_frame(instancer, &frame);
            for scatter in scatters {
                let values = scatter.values(scene, &self.visible, &poses, &frame);
                frame.values.extend(values);
            }
        }
        frame
            .values
            .iter_mut()
            .zip(&self.is_consumed)
            .filter(|(_, is_consumed)| **is_consumed)
            .for_each(|(value, _)| *value = None);
        Ok(frame)
    }

    fn notes(&self) -> Vec<String> {
        self.source.notes()
    }
}
