//! The jobs on files. A report is the command's JSON.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use i3d_gpu::cli::AdapterRow;
use i3d_gpu::io::ReadOptions;
use i3d_gpu::jobs::batch::{self, Entry};
use i3d_gpu::jobs::{self, Progress, compress, decompress};
use i3d_gpu::{Result, backend};
use pyo3::prelude::*;
use serde::Serialize;

use crate::errors::exception;
use crate::work;

fn report<R: Serialize>(py: Python, job: impl FnOnce(&dyn Progress) -> Result<R> + Send) -> PyResult<String> {
    work::run(py, None, |progress| json(&job(progress)?))
}

fn json(report: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(report).map_err(std::io::Error::from)?)
}

#[pyfunction]
pub fn compress_file(
    py: Python,
    input: PathBuf,
    output: Option<PathBuf>,
    words: Vec<String>,
    threads: Option<usize>,
    callback: Option<Py<PyAny>>,
) -> PyResult<String> {
    let (request, accelerator) = work::settings(py, words)?;
    work::run_watched(py, threads, callback.as_ref(), |progress| {
        let clips = batch::list(&[input], output.as_deref())?;
        match batch::run(&clips, &request, &accelerator, progress, &|_| ())?.clips.remove(0) {
            Entry::Failed { error, .. } => Err(error),
            entry => json(&entry),
        }
    })
}

/// Each input with its output, once all outputs may be written.
#[pyfunction]
pub fn list_clips(
    py: Python,
    inputs: Vec<PathBuf>,
    output: Option<PathBuf>,
    words: Vec<String>,
) -> PyResult<Vec<(PathBuf, PathBuf)>> {
    let (request, _) = work::settings(py, words)?;
    work::run(py, None, |_| {
        let clips = batch::list(&batch::expand(&inputs), output.as_deref())?;
        batch::prepare(&clips, &request)?;
        Ok(clips.into_iter().map(|clip| (clip.input, clip.output)).collect())
    })
}

#[pyfunction]
pub fn is_current(py: Python, input: PathBuf, output: PathBuf, words: Vec<String>) -> PyResult<bool> {
    let (request, _) = work::settings(py, words)?;
    work::run(py, None, |_| {
        let clip = batch::list(&[input], Some(&output))?.remove(0);
        compress::is_current(&clip.input, &clip.output, &request)
    })
}

#[pyfunction]
pub fn is_due(py: Python, input: PathBuf, output: PathBuf, words: Vec<String>) -> PyResult<bool> {
    let (request, _) = work::settings(py, words)?;
    work::run(py, None, |_| compress::is_due(&input, &output, &request))
}

#[pyfunction]
pub fn split(
    py: Python,
    input: PathBuf,
    frames: Option<NonZeroUsize>,
    words: Vec<String>,
) -> PyResult<Vec<(f64, f64)>> {
    let (request, _) = work::settings(py, words)?;
    // Each part would find a tolerance of its own for a size, and they could not be joined.
    let frames = request.size.map_or(frames, |_| Some(NonZeroUsize::MAX));
    let ranges = work::run(py, None, |_| jobs::split(&input, &request.read, request.frames, frames))?;
    Ok(ranges.into_iter().map(|range| (range.first, range.last)).collect())
}

#[pyfunction]
pub fn join(py: Python, parts: Vec<PathBuf>, output: PathBuf, update: bool, force: bool) -> PyResult<String> {
    report(py, |_| {
        let parts = batch::expand(&parts);
        if update && !force { jobs::join::update(&parts, &output) } else { jobs::join::run(&parts, &output, force) }
    })
}

#[pyfunction]
pub fn decompress_file(
    py: Python,
    input: PathBuf,
    output: PathBuf,
    mesh: Option<PathBuf>,
    frames: Option<String>,
    objects: Vec<String>,
    force: bool,
) -> PyResult<String> {
    let frames = frames.map(|text| text.parse()).transpose().map_err(exception)?;
    let request = decompress::Request { mesh, frames, objects, memory: None, force };
    report(py, |progress| decompress::run(&input, &output, &request, progress))
}

#[pyfunction]
pub fn verify(
    py: Python,
    input: PathBuf,
    source: Option<PathBuf>,
    mesh: Option<PathBuf>,
    frames: Option<String>,
) -> PyResult<String> {
    let read = ReadOptions { mesh, fps: None };
    let frames = frames.map(|text| text.parse()).transpose().map_err(exception)?;
    report(py, |progress| jobs::verify::run_frames(&input, source.as_deref(), &read, frames, progress))
}

#[pyfunction]
pub fn info(py: Python, input: PathBuf) -> PyResult<String> {
    report(py, |_| jobs::info::run(&input))
}

#[pyfunction]
pub fn adapters(py: Python) -> PyResult<String> {
    report(py, |_| Ok(Vec::from_iter(backend::gpu::adapters().iter().map(AdapterRow::from))))
}
