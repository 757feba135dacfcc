//! From the library's errors to Python's exceptions.

use std::io::ErrorKind as Io;

use i3d_gpu::{Error, ErrorKind};
use pyo3::exceptions::PyOSError;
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
        // From its number, Python picks the subclass. These are the same on Linux, macOS and Windows.
        ErrorKind::Io => match error.io_kind() {
            Some(Io::NotFound) => PyOSError::new_err((2, message)),
            Some(Io::PermissionDenied) => PyOSError::new_err((13, message)),
            Some(Io::AlreadyExists) => PyOSError::new_err((17, message)),
            Some(Io::IsADirectory) => PyOSError::new_err((21, message)),
            Some(Io::StorageFull) => PyOSError::new_err((28, message)),
            _ => PyOSError::new_err(message),
        },
    }
}
