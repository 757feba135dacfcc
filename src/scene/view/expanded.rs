//! A scene in terms that every format has.

use std::collections::HashMap;

use crate::error::Result;
use crate::scene::instancer::Poses;
use crate::scene::{
    Action, Affine, Breakpoints, Filler, Frame, Instance, Kind, Object, Operation, Repeats, Scene, Shape, Source,
    Timing, VISIBLE, Value,
};

/// Gives aliases samples of their own, and point instancers a child for each instance, with a matrix and a visibility.
///
/// The source's objects and properties keep their indices. Every frame is [filled](crate::scene::filled).
pub struct Expanded {
    source: Box<dyn Source + Send>,
    scene: Scene,
    filler: Filler,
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
    /// The first of its properties.
    first: usize,
    /// The source's properties that they are made of, and the breakpoints of those together.
    inputs: Vec<usize>,
    breakpoints: Breakpoints,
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
        let visible = all.named(VISIBLE);
        let mut scatters = Vec::new();
        for (object, is_placed) in is_placed.into_iter().enumerate() {
            let Some(instancer) = scene.objects[object].instancer.take() else { continue };
            instancer.properties().for_each(|property| is_consumed[property] = true);
            for (prototype, scattered) in instancer.prototypes.iter().enumerate() {
                if is_placed && scattered.count > 0 && scattered.object.is_some() {
                    let chain =
                        Vec::from_iter(std::iter::successors(scattered.object, |&it| all.objects[it].instance_of));
                    let flags = chain.iter().filter_map(|&it| visible[it]);
                    let steps = chain.iter().flat_map(|&it| &all.objects[it].operations).map(|step| step.property);
                    let inputs = Vec::from_iter(instancer.properties().chain(steps).chain(flags));
                    let keys =
                        Breakpoints::union(source.times().len(), inputs.iter().map(|&it| source.breakpoints(it)));
                    let scatter = Scatter {
                        instancer: object,
                        prototype,
                        count: scattered.count,
                        chain,
                        first: scene.properties.len(),
                        inputs,
                        breakpoints: keys.along_curves(&*source),
                    };
                    scatter.add_objects(&mut scene);
                    scatters.push(scatter);
                }
            }
        }
        Ok(Self { filler: Filler::new(all), visible, source, scene, is_consumed, scatters })
    }

    /// The one that has a property which is not the source's.
    fn scatter_of(&self, property: usize) -> usize {
        self.scatters.partition_point(|scatter| scatter.first <= property) - 1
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
        self.part(index, &vec![true; self.scene.properties.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        let (own, added) = properties.split_at(properties.partition_point(|&it| it < self.is_consumed.len()));
        let runs = Vec::from_iter(added.chunk_by(|&a, &b| self.scatter_of(a) == self.scatter_of(b)));
        let runs = Vec::from_iter(runs.into_iter().map(|run| (self.scatter_of(run[0]), run)));
        let mut needed = Vec::from_iter(own.iter().copied().filter(|&property| !self.is_consumed[property]));
        needed.extend(runs.iter().flat_map(|&(scatter, _)| &self.scatters[scatter].inputs));
        needed.sort();
        needed.dedup();
        self.filler.fill(&mut *self.source, index, &needed)?;

        let (scene, frame) = (self.source.scene(), &self.filler.frame);
        let sample = |&property: &usize| frame.values[property].clone().filter(|_| !self.is_consumed[property]);
        let mut samples = Vec::from_iter(own.iter().map(sample));
        let mut poses = HashMap::new();
        for (scatter, run) in runs {
            let scatter = &self.scatters[scatter];
            let instancer = scene.objects[scatter.instancer].instancer.as_ref().expect("a scatter has an instancer");
            let poses = poses.entry(scatter.instancer).or_insert_with(|| Poses::in_frame(instancer, frame));
            let mut values = scatter.values(scene, &self.visible, poses, frame);
            samples.extend(run.iter().map(|property| values[property - scatter.first].take()));
        }
        Ok(samples)
    }

    fn breakpoints(&self, property: usize) -> Breakpoints {
        match self.is_consumed.get(property) {
            Some(true) => Breakpoints::none(),
            Some(false) => self.source.breakpoints(property),
            None => self.scatters[self.scatter_of(property)].breakpoints.clone(),
        }
    }

    fn repeats(&self, property: usize) -> Repeats {
        if property < self.is_consumed.len() { self.source.repeats(property) } else { Repeats::default() }
    }

    fn notes(&self) -> Vec<String> {
        self.source.notes()
    }
}
