//! Compressing NumPy arrays where they lie.

use std::sync::Arc;

use i3d_gpu::io::arrays::{Arrays, Mesh, Positions};
use i3d_gpu::jobs::compress::stream;
use i3d_gpu::scene::Topology;
use numpy::{PyReadonlyArray1, PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::exception;
use crate::work;

#[derive(FromPyObject)]
enum Floats<'py> {
    Single(PyReadonlyArray3<'py, f32>),
    Double(PyReadonlyArray3<'py, f64>),
}

/// Its name, its positions, each face's size, the vertex at each corner, and the UVs.
#[derive(FromPyObject)]
pub struct Given<'py>(
    String,
    Floats<'py>,
    PyReadonlyArray1<'py, u32>,
    PyReadonlyArray1<'py, u32>,
    Option<PyReadonlyArray1<'py, f32>>,
);

impl Given<'_> {
    fn mesh(&self) -> PyResult<Mesh<'_>> {
        let Self(name, positions, sizes, corners, uvs) = self;
        let (vertices, positions) = match positions {
            Floats::Single(array) => (array.shape()[1], Positions::Single(array.as_slice()?)),
            Floats::Double(array) => (array.shape()[1], Positions::Double(array.as_slice()?)),
        };
        let topology =
            Topology::new(vertices, sizes.as_slice()?.into(), corners.as_slice()?.into()).map_err(exception)?;
        let uvs = uvs.as_ref().map(|uvs| uvs.as_slice().map(Arc::from)).transpose()?;
        Ok(Mesh { name: name.clone(), topology: Arc::new(topology), positions, uvs })
    }
}

#[pyfunction]
pub fn compress<'py>(
    py: Python<'py>,
    meshes: Vec<Given<'py>>,
    times: Vec<f64>,
    up_axis: Option<u8>,
    words: Vec<String>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyBytes>> {
    let ((request, accelerator), mut file) = (work::settings(py, words)?, Vec::new());
    let meshes = meshes.iter().map(Given::mesh).collect::<PyResult<_>>()?;
    let mut source = Arrays::new(meshes, times, up_axis).map_err(exception)?;
    work::run(py, threads, |progress| stream(&mut source, "positions", &mut file, &request, &accelerator, progress))?;
    Ok(PyBytes::new(py, &file))
}
