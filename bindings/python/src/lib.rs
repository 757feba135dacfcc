//! `i3d_gpu._native`. `_native.pyi` has its types, and the Python files beside that have the documentation.

#![forbid(unsafe_code)]

mod arrays;
mod clip;
mod errors;
mod files;
mod player;
mod shape;
mod work;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::arrays::compress;
    #[pymodule_export]
    use crate::clip::Clip;
    #[pymodule_export]
    use crate::files::{
        adapters, compress_file, decompress_file, info, is_current, is_due, join, list_clips, split, verify,
    };

    #[pymodule_export]
    use crate::player::Player;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn run_command(py: Python, words: Vec<OsString>) -> u8 {
        py.detach(|| i3d_gpu::cli::run(words))
    }
}
