//! A file as the objects of a modelling program, at any time. The Blender extension is built on it.

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Mutex;

use i3d_gpu::io::{self, External, Materials};
use i3d_gpu::jobs::open_decoder;
use i3d_gpu::scene::{self, Place, Scene, Scope, Source};
use i3d_gpu::{Decoder, ErrorKind, Result};
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::errors::exception;
use crate::shape::{self, Shape};
use crate::work::{self, Threads, lock};

type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// One appearance of an object that has vertices.
#[derive(Clone, IntoPyObject)]
struct Drawn {
    /// No other has it.
    path: String,
    name: String,
    /// The object that it shows, which its instances share.
    object: usize,
    object_name: String,
    form: &'static str,
}

#[derive(IntoPyObject)]
struct Change<'py> {
    faces: Option<(Array<'py, u32>, Array<'py, u32>)>,
    positions: Option<Array<'py, f32>>,
    attributes: Vec<Attribute<'py>>,
    slots: Option<(Vec<String>, Array<'py, u32>)>,
    creased: Option<Array<'py, bool>>,
}

#[derive(IntoPyObject)]
struct Attribute<'py> {
    name: String,
    role: &'static str,
    channels: usize,
    values: Option<(&'static str, Array<'py, f32>)>,
}

struct State {
    decoder: Decoder<File>,
    /// By the caller's key for each copy that it keeps of an object.
    shapes: HashMap<u64, Shape>,
}

#[pyclass(frozen, module = "i3d_gpu._native")]
pub struct Player {
    state: Mutex<State>,
    materials: Materials,
    places: Vec<Place>,
    /// The place of each that is drawn.
    drawn_places: Vec<usize>,
    /// For each object.
    attributes: Vec<Vec<usize>>,
    #[pyo3(get)]
    drawn: Vec<Drawn>,
    #[pyo3(get)]
    times: Vec<f64>,
    #[pyo3(get)]
    fps: Option<f64>,
    #[pyo3(get)]
    up_axis: Option<u8>,
    #[pyo3(get)]
    metres_per_unit: Option<f64>,
    #[pyo3(get)]
    notes: Vec<String>,
}

fn describe(scene: &Scene, places: &[Place], chosen: &[usize]) -> Vec<Drawn> {
    let mut children = vec![0; places.len()];
    places.iter().filter_map(|place| place.parent).for_each(|parent| children[parent] += 1);
    let mut namesakes = HashMap::<String, usize>::new();
    let describe = |&number: &usize| {
        let place = &places[number];
        let object = &scene.objects[place.object];
        // Exporters put a shape below a transform that has the artist's name for it.
        let is_shell = |&parent: &usize| {
            children[parent] == 1 && scene.objects[places[parent].object].shape == scene::Shape::Group
        };
        let named = place.parent.filter(is_shell).filter(|_| object.operations.is_empty() && place.instance.is_none());
        let path = scene.place_path(places, number);
        let count = namesakes.entry(path.clone()).and_modify(|count| *count += 1).or_default();
        Drawn {
            path: if *count == 0 { path } else { format!("{path} ({count})") },
            name: scene.place_name(&places[named.unwrap_or(number)]),
            object: place.object,
            object_name: object.name.clone(),
            form: match object.shape {
                scene::Shape::Curves => "curves",
                scene::Shape::Points => "points",
                _ => "mesh",
            },
        }
    };
    chosen.iter().map(describe).collect()
}

impl Player {
    fn open(mut decoder: Decoder<File>) -> Result<Self> {
        let notes = External::of(&mut decoder)?.geometry_notes();
        let scene = decoder.scene();
        let places = scene.places()?;
        let drawn_places =
            Vec::from_iter((0..places.len()).filter(|&it| decoder.positions(places[it].object).is_some()));
        let mut attributes = vec![Vec::new(); scene.objects.len()];
        for (index, (property, is_attribute)) in scene.properties.iter().zip(io::optional_attributes(scene)).enumerate()
        {
            attributes[property.object].extend((is_attribute && shape::is_passed_on(property)).then_some(index));
        }
        Ok(Self {
            materials: Materials::of(scene)?,
            drawn: describe(scene, &places, &drawn_places),
            times: decoder.times().into(),
            fps: scene.fps,
            up_axis: io::up_axis(scene),
            metres_per_unit: scene.metres_per_unit,
            state: Mutex::new(State { decoder, shapes: HashMap::new() }),
            places,
            drawn_places,
            attributes,
            notes,
        })
    }

    fn decode<T: Send>(&self, py: Python, work: impl FnOnce(&mut State) -> Result<T> + Send) -> PyResult<T> {
        let threads = Threads::new(py, None)?;
        let locked = || {
            // It is locked outside the pool, whose threads take up other calls while they wait.
            let state = &mut *lock(&self.state);
            threads.install(|| work(state))
        };
        py.detach(locked).map_err(exception)
    }
}

#[pymethods]
impl Player {
    #[new]
    fn new(py: Python, path: PathBuf) -> PyResult<Self> {
        work::run(py, None, |_| Self::open(open_decoder(&path, None)?))
    }

    /// For each that is drawn: its matrix into world space, with the translation last, or zeros while it is hidden.
    fn placements<'py>(&self, py: Python<'py>, time: f64) -> PyResult<Array<'py, f64>> {
        let matrices = self.decode(py, |State { decoder, .. }| {
            let matrix =
                |&place: &usize| Ok(decoder.placement(&self.places, place, time)?.map_or([0.0; 16], |it| it.matrix()));
            self.drawn_places.iter().map(matrix).collect::<Result<Vec<_>>>()
        })?;
        Ok(PyArray1::from_vec(py, matrices.into_flattened()))
    }

    /// What is new in an object since the last call with this key.
    fn change<'py>(&self, py: Python<'py>, key: u64, object: usize, time: f64) -> PyResult<Change<'py>> {
        let shape::Change { faces, positions, attributes, slots, creased } =
            self.decode(py, |State { decoder, shapes }| {
                let attributes =
                    self.attributes.get(object).ok_or_else(|| ErrorKind::BadArgument.because("no such object"))?;
                // After a failure the caller has to get everything again.
                let mut shape = shapes.remove(&key).unwrap_or_default();
                let change = shape.move_to(decoder, &self.materials, (object, attributes), time)?;
                shapes.insert(key, shape);
                Ok(change)
            })?;
        let attribute = |shape::Attribute { name, role, channels, values }| {
            let domain = |scope| match scope {
                Scope::Corner => "corner",
                Scope::Face => "face",
                Scope::Vertex | Scope::Object => "vertex",
            };
            let values = values.map(|(scope, values)| (domain(scope), PyArray1::from_vec(py, values)));
            Attribute { name, role, channels, values }
        };
        Ok(Change {
            faces: faces.map(|[sizes, corners]| (PyArray1::from_vec(py, sizes), PyArray1::from_vec(py, corners))),
            positions: positions.map(|positions| PyArray1::from_slice(py, &positions)),
            attributes: attributes.into_iter().map(attribute).collect(),
            slots: slots.map(|slots| (slots.names, PyArray1::from_vec(py, slots.of_faces))),
            creased: creased.map(|creased| PyArray1::from_vec(py, creased)),
        })
    }
}
