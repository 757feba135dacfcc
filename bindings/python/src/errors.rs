//! From the library's errors to Python's exceptions.

use i3d_gpu::{Error, ErrorKind};
use pyo3::{PyErr, import_exception};

import_exception!(i3d_gpu.errors, ArgumentError);
import_exception!(i3d_gpu.errors, CorruptError);
import_exception!(i3d_gpu.errors, DeviceError);
import_exception!(i3d_gpu.errors, LimitError);
import_exception!(i3d_gpu.errors, UnsupportedError);

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Truncated | ErrorKind::Corrupt => CorruptError::new_err(message),
        ErrorKind::Unsupported => UnsupportedError::new_err(message),
        ErrorKind::OverLimit => LimitError::new_err(message),
        ErrorKind::BadArgument => ArgumentError::new_err(message),
        ErrorKind::Device => DeviceError::new_err(message),
        ErrorKind::Io => std::io::Error::new(error.io_kind().unwrap_or(std::io::ErrorKind::Other), message).into(),
    }
}
