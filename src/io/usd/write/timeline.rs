//! The frames in which each property of a scene from another format changes, and reading it in just those.

use crate::error::Result;
use crate::io::exchange::Frames;
use crate::scene::{Frame, Kind, Property, Repeats, Scene, Source};

/// What an attribute's value follows from.
#[derive(Clone, Copy)]
pub enum Input {
    Values(usize),
    /// Only the topology of a vertex property.
    Topology(usize),
}

impl Input {
    pub fn property(self) -> usize {
        let (Self::Values(property) | Self::Topology(property)) = self;
        property
    }
}

/// The first and the last of the frames in a row that give something the same sample.
pub type Run = [u32; 2];

/// By property, the runs of its values and of its topology.
pub struct Timeline {
    pub times: Vec<f64>,
    values: Vec<Vec<Run>>,
    topologies: Vec<Vec<Run>>,
    are_vertices: Vec<bool>,
}

impl Timeline {
    pub fn new(scene: &Scene) -> Self {
        let none = vec![Vec::new(); scene.properties.len()];
        let are_vertices = scene.properties.iter().map(|property| property.kind == Kind::Vertex).collect();
        Self { times: Vec::new(), values: none.clone(), topologies: none, are_vertices }
    }

    /// What a source knows of each property, for [`push_known`](Self::push_known).
    pub fn repeats_of(source: &dyn Source) -> Vec<Repeats> {
        let always = || vec![[f64::NEG_INFINITY, f64::INFINITY]];
        let repeats = |(index, property): (usize, &Property)| match property.is_constant() && property.alias.is_none() {
            true => Repeats { values: always(), topologies: always() },
            false => source.repeats(index),
        };
        source.scene().properties.iter().enumerate().map(repeats).collect()
    }

    /// Adds a frame that samples some properties. `is_repeat` is also given the time of an input's sample before.
    pub fn push(&mut self, time: f64, sampled: &[usize], is_repeat: impl Fn(Input, f64) -> bool) {
        let frame = self.times.len() as u32;
        for &property in sampled {
            let topology = self.are_vertices[property].then_some((Input::Topology(property), &mut self.topologies));
            for (input, runs) in [(Input::Values(property), &mut self.values)].into_iter().chain(topology) {
                match runs[property].last_mut() {
                    Some([_, last]) if is_repeat(input, self.times[*last as usize]) => *last = frame,
                    _ => runs[property].push([frame; 2]),
                }
            }
        }
        self.times.push(time);
    }

    /// The same by what a source knows, so that no sample need be read.
    pub fn push_known(&mut self, time: f64, sampled: &[usize], repeats: &[Repeats]) {
        self.push(time, sampled, |input, before| {
            let stretches = match input {
                Input::Values(property) => &repeats[property].values,
                Input::Topology(property) => &repeats[property].topologies,
            };
            let around = stretches.get(stretches.partition_point(|&[_, last]| last < time));
            around.is_some_and(|&[first, _]| first <= before)
        });
    }

    /// The runs in which none of some inputs changes. There is at least one.
    pub fn runs(&self, inputs: &[Input]) -> Vec<Run> {
        let of_input = |&input: &Input| match input {
            Input::Values(property) => &self.values[property],
            Input::Topology(property) => &self.topologies[property],
        };
        // Each frame that ends or starts any run, and whether it starts one. The starts of a frame sort first.
        let ends = inputs.iter().flat_map(of_input).flat_map(|&[first, last]| [(first, false), (last, true)]);
        let mut ends = Vec::from_iter(ends.chain([(0, false)]));
        ends.sort();
        ends.dedup_by_key(|(frame, _)| *frame);
        let mut runs: Vec<Run> = Vec::new();
        for (frame, is_last) in ends {
            match runs.last_mut() {
                Some([_, last]) if is_last => *last = frame,
                _ => runs.push([frame; 2]),
            }
        }
        runs
    }
}

/// Frames that can be read in any order.
pub trait Reader {
    /// A frame in which some properties, listed in ascending order, are [filled](crate::scene::filled).
    fn read(&mut self, index: usize, properties: &[usize]) -> Result<&Frame>;
}

pub struct Animation<'a> {
    pub timeline: &'a Timeline,
    pub reader: &'a mut dyn Reader,
}

impl Frames for Animation<'_> {
    /// No test looks at the numbers of a vertex property, so a new frame of those on the same topology is passed over.
    fn any(&mut self, properties: &[usize], test: &mut dyn FnMut(&Frame) -> bool) -> Result<bool> {
        let input = |&it: &usize| if self.timeline.are_vertices[it] { Input::Topology(it) } else { Input::Values(it) };
        let inputs = Vec::from_iter(properties.iter().map(input));
        let properties = properties_of(&inputs);
        for [first, _] in self.timeline.runs(&inputs) {
            if test(self.reader.read(first as usize, &properties)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Ascending.
pub fn properties_of<'a>(inputs: impl IntoIterator<Item = &'a Input>) -> Vec<usize> {
    let mut properties = Vec::from_iter(inputs.into_iter().map(|input| input.property()));
    properties.sort();
    properties.dedup();
    properties
}
