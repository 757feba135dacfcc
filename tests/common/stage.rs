//! Scenes built property by property.

use std::sync::Arc;

use i3d_gpu::encode::Options;
use i3d_gpu::io::generated::grid;
use i3d_gpu::jobs::resolve_tolerances;
use i3d_gpu::scene::{Action, Clip, Frame, Kind, Object, Operation, POSITIONS, Scene, Shape, Timing, Value, Vertices};

use super::{encode, ripple};

pub const SIDE: usize = 9;

type Sampler = Box<dyn Fn(usize) -> Option<Value>>;

/// A scene, with a function for each property.
#[derive(Default)]
pub struct Stage(pub Scene, pub Vec<Sampler>);

impl Stage {
    pub fn object(&mut self, name: &str, parent: Option<usize>) -> usize {
        self.0.objects.push(Object::new(name, parent, Shape::Group));
        self.0.objects.len() - 1
    }

    pub fn property(
        &mut self,
        object: usize,
        name: &str,
        kind: (Kind, usize, Timing),
        at: impl Fn(usize) -> Option<Value> + 'static,
    ) -> usize {
        let property = self.0.add_property(object, name, kind.0, kind.1);
        self.0.properties[property].timing = kind.2;
        self.1.push(Box::new(at));
        property
    }

    pub fn field<const N: usize>(
        &mut self,
        object: usize,
        name: &str,
        timing: Timing,
        at: impl Fn(usize, usize) -> [f64; N] + 'static,
    ) -> usize {
        let topology = Arc::new(grid(SIDE));
        self.property(object, name, (Kind::Vertex, N, timing), move |frame| {
            let values = (0..SIDE * SIDE).flat_map(|vertex| at(vertex, frame)).map(|x| x as f32).collect();
            Some(Value::Vertices(Vertices { topology: Arc::clone(&topology), values }))
        })
    }

    pub fn mesh(
        &mut self,
        name: &str,
        parent: Option<usize>,
        timing: Timing,
        at: impl Fn(usize, usize) -> [f64; 3] + 'static,
    ) -> usize {
        let object = self.object(name, parent);
        self.0.objects[object].shape = Shape::Mesh;
        self.field(object, POSITIONS, timing, at);
        object
    }

    pub fn cloth(&mut self, name: &str, parent: Option<usize>) -> usize {
        let phase = 10 * self.0.objects.len();
        self.mesh(name, parent, Timing::Keys, move |vertex, frame| ripple(SIDE, vertex, frame + phase))
    }

    /// An operation whose numbers have keys where `at` gives them.
    pub fn step(&mut self, object: usize, action: Action, at: impl Fn(usize) -> Option<Vec<f64>> + 'static) {
        let numbers = move |frame| at(frame).map(|numbers| Value::Doubles(numbers.into()));
        let property = self.property(object, &format!("{action:?}"), (Kind::Double, 1, Timing::Keys), numbers);
        self.0.objects[object].operations.push(Operation { action, property, first: 0, inverse: false });
    }

    pub fn clip(&self, frames: usize) -> Clip {
        let frame = |frame: usize| Frame { time: frame as f64, values: self.1.iter().map(|at| at(frame)).collect() };
        Clip::new(self.0.clone(), (0..frames).map(frame).collect())
    }

    /// The clip with its stretches, and its tolerances.
    pub fn resolved(&self, frames: usize, asked: &[&str]) -> (Clip, Vec<f64>) {
        let (mut clip, mut scene) = (self.clip(frames), self.0.clone());
        let asked: Vec<_> = asked.iter().map(|text| text.parse().unwrap()).collect();
        let tolerances = resolve_tolerances(&mut clip, &mut scene, &asked).unwrap();
        (Clip::new(scene, clip.frames().into()), tolerances)
    }

    pub fn file(&self, frames: usize, asked: &[&str]) -> Vec<u8> {
        let (clip, tolerances) = self.resolved(frames, asked);
        encode(&clip, &tolerances, Options::default()).unwrap().0
    }
}

pub fn always(numbers: &'static [f64]) -> impl Fn(usize) -> Option<Vec<f64>> {
    |frame| (frame == 0).then(|| numbers.into())
}
