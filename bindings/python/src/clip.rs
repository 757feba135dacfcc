//! A file whose frames are read one at a time.

use std::io::Cursor;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use i3d_gpu::io::External;
use i3d_gpu::jobs::decompress::single_mesh;
use i3d_gpu::jobs::{installed_memory, open_decoder};
use i3d_gpu::scene::{Source, Topology, Vertices, filled, find_frame};
use i3d_gpu::{Decoder, Result};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::exception;
use crate::work::{self, lock};

type Array<'py, T> = Bound<'py, PyArray1<T>>;

enum Origin {
    Memory(Arc<[u8]>),
    File(PathBuf),
}

impl Origin {
    fn open(&self) -> Result<Box<dyn Source + Send>> {
        Ok(match self {
            Self::Memory(bytes) => Box::new(Decoder::within(Cursor::new(Arc::clone(bytes)), installed_memory())?),
            Self::File(path) => Box::new(open_decoder(path, None)?),
        })
    }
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
}

impl Clip {
    fn vertices(&self, py: Python, index: usize) -> PyResult<Vertices> {
        let pool = work::pool(py, None)?;
        let read = || {
            // It is locked outside the pool, whose threads take up other calls while they wait.
            let (process, source) = &mut *lock(&self.source);
            pool.install(|| {
                if *process != std::process::id() {
                    (*source, *process) = (single_mesh(self.origin.open()?, &self.objects)?, std::process::id());
                }
                let wanted = Vec::from_iter((0..source.scene().properties.len()).map(|property| property == 0));
                let absent = || Vertices { topology: Arc::new(Topology::points(0)), values: Arc::default() };
                Ok(filled(&mut **source, index, &wanted)?.vertices(0).cloned().unwrap_or_else(absent))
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
        let source = work::run(file.py(), None, |progress| {
            let mut decoder = origin.open()?;
            // An array has no report to name what it lacks.
            External::of(&mut *decoder)?.geometry_notes().iter().for_each(|note| progress.warn(note));
            single_mesh(decoder, &objects)
        })?;
        let (times, fps) = (source.times().into(), source.scene().fps);
        Ok(Self { origin, objects, source: Mutex::new((std::process::id(), source)), times, fps })
    }

    fn find(&self, number: f64) -> Option<usize> {
        find_frame(&self.times, number)
    }

    fn positions<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Array<'py, f32>> {
        Ok(PyArray1::from_slice(py, &self.vertices(py, index)?.values))
    }

    /// Each face's size, and the vertex at each corner.
    fn faces<'py>(&self, py: Python<'py>, index: usize) -> PyResult<(Array<'py, u32>, Array<'py, u32>)> {
        let topology = self.vertices(py, index)?.topology;
        Ok((PyArray1::from_slice(py, topology.sizes()), PyArray1::from_slice(py, topology.corners())))
    }
}
