//! A file whose frames are read one at a time.

use std::io::{Cursor, Read, Seek};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use i3d_gpu::io::External;
use i3d_gpu::jobs::decompress::array;
use i3d_gpu::jobs::{Progress, installed_memory, open_decoder};
use i3d_gpu::scene::{Source, Topology, Vertices, filled, find_frame};
use i3d_gpu::{Decoder, Result};
use numpy::{PyArray1, PyReadwriteArray2};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::exception;
use crate::work::{self, Threads, lock};

type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// Room for one frame.
#[derive(FromPyObject)]
enum Room<'py> {
    Single(PyReadwriteArray2<'py, f32>),
    Double(PyReadwriteArray2<'py, f64>),
}

enum Origin {
    Memory(Arc<[u8]>),
    File(PathBuf),
}

/// Some objects as one mesh, and whether its positions need 64 bits.
type Opened = (Box<dyn Source + Send>, bool);

impl Origin {
    fn open(&self, objects: &[String], progress: &dyn Progress) -> Result<Opened> {
        match self {
            Self::Memory(bytes) => {
                merge(Decoder::within(Cursor::new(Arc::clone(bytes)), installed_memory())?, objects, progress)
            }
            Self::File(path) => merge(open_decoder(path, None)?, objects, progress),
        }
    }
}

fn merge(
    mut decoder: Decoder<impl Read + Seek + Send + 'static>,
    objects: &[String],
    progress: &dyn Progress,
) -> Result<Opened> {
    // An array has no report to name what it lacks.
    External::of(&mut decoder)?.geometry_notes().iter().for_each(|note| progress.warn(note));
    array(decoder, objects)
}

/// Returns whether the lengths agree.
fn copy<A: Copy, B: From<A>>(values: &[A], out: &mut [B]) -> bool {
    out.iter_mut().zip(values).for_each(|(out, &value)| *out = value.into());
    values.len() == out.len()
}

#[pyclass(frozen, module = "i3d_gpu._native")]
pub struct Clip {
    origin: Origin,
    objects: Vec<String>,
    /// With the process that opened it: a forked child would share its place in the file.
    source: Mutex<(u32, Box<dyn Source + Send>)>,
    #[pyo3(get)]
    times: Vec<f64>,
    #[pyo3(get)]
    fps: Option<f64>,
    #[pyo3(get)]
    is_wide: bool,
}

impl Clip {
    /// A frame, and the numbers that it is rounded from, if the clip needs those.
    fn vertices(&self, py: Python, index: usize) -> PyResult<(Vertices, Option<Arc<[f64]>>)> {
        let threads = Threads::new(py, None)?;
        let read = || {
            // It is locked outside the pool, whose threads take up other calls while they wait.
            let (process, source) = &mut *lock(&self.source);
            threads.install(|| {
                if *process != std::process::id() {
                    (*source, *process) = (self.origin.open(&self.objects, &())?.0, std::process::id());
                }
                let wanted = Vec::from_iter((0..source.scene().properties.len()).map(|property| property == 0));
                let absent = || Vertices { topology: Arc::new(Topology::points(0)), values: Arc::default() };
                let vertices = filled(&mut **source, index, &wanted)?.vertices(0).cloned().unwrap_or_else(absent);
                Ok((vertices, self.is_wide.then(|| source.unrounded(0)).flatten()))
            })
        };
        py.detach(read).map_err(exception)
    }
}

#[pymethods]
impl Clip {
    #[new]
    fn new(file: &Bound<PyAny>, objects: Vec<String>) -> PyResult<Self> {
        let origin = match file.cast::<PyBytes>() {
            Ok(bytes) => Origin::Memory(bytes.as_bytes().into()),
            Err(_) => Origin::File(file.extract()?),
        };
        let (source, is_wide) = work::run(file.py(), None, |progress| origin.open(&objects, progress))?;
        let (times, fps) = (source.times().into(), source.scene().fps);
        Ok(Self { origin, objects, source: Mutex::new((std::process::id(), source)), times, fps, is_wide })
    }

    fn find(&self, number: f64) -> Option<usize> {
        find_frame(&self.times, number)
    }

    fn positions<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Bound<'py, PyAny>> {
        Ok(match self.vertices(py, index)? {
            (_, Some(numbers)) => PyArray1::from_slice(py, &numbers).into_any(),
            (vertices, None) => PyArray1::from_slice(py, &vertices.values).into_any(),
        })
    }

    /// The same into the caller's array. Returns whether that has the frame's size.
    fn fill(&self, py: Python, index: usize, mut room: Room) -> PyResult<bool> {
        let (vertices, numbers) = self.vertices(py, index)?;
        Ok(match (&mut room, numbers) {
            (Room::Single(out), _) => copy(&vertices.values, out.as_slice_mut()?),
            (Room::Double(out), Some(numbers)) => copy(&numbers, out.as_slice_mut()?),
            (Room::Double(out), None) => copy(&vertices.values, out.as_slice_mut()?),
        })
    }

    /// Each face's size, and the vertex at each corner.
    fn faces<'py>(&self, py: Python<'py>, index: usize) -> PyResult<(Array<'py, u32>, Array<'py, u32>)> {
        let topology = self.vertices(py, index)?.0.topology;
        Ok((PyArray1::from_slice(py, topology.sizes()), PyArray1::from_slice(py, topology.corners())))
    }
}
