//! A [`LiveLayer`] for C++. `plugin.cpp` declares these functions, and is their only caller.

use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use i3d_gpu::io::LiveLayer;
use i3d_gpu::{ErrorKind, Result};

/// Is told why a call failed, before that returns.
type Complain = extern "C" fn(message: *const c_char);

pub struct Layer {
    layer: LiveLayer,
    path: String,
}

/// No panic may unwind into the host.
fn guard<T>(complain: Complain, call: impl FnOnce() -> Result<T>) -> Option<T> {
    let message = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Some(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "a fault in i3d-gpu, which standard error describes".into(),
    };
    complain(CString::new(message.replace('\0', "\u{fffd}")).unwrap_or_default().as_ptr());
    None
}

#[unsafe(no_mangle)]
unsafe extern "C" fn i3d_usd_open(path: *const c_char, complain: Complain) -> Option<Box<Layer>> {
    // SAFETY: the caller passes a C string.
    let path = unsafe { CStr::from_ptr(path) };
    guard(complain, || {
        let path = path.to_str().map_err(|_| ErrorKind::BadArgument.because(format_args!("{path:?} is not UTF-8")))?;
        Ok(Box::new(Layer { layer: i3d_gpu::jobs::layer::open(Path::new(path))?, path: path.into() }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn i3d_usd_size() -> u64 {
    LiveLayer::BYTES
}

#[unsafe(no_mangle)]
unsafe extern "C" fn i3d_usd_read(layer: &Layer, offset: u64, out: *mut u8, count: usize, complain: Complain) {
    if count == 0 {
        return;
    }
    // SAFETY: the caller has room for `count` bytes, which are initialised before a slice sees them.
    let out = unsafe {
        out.write_bytes(0, count);
        std::slice::from_raw_parts_mut(out, count)
    };
    let Layer { layer, path } = layer;
    guard(complain, || layer.read(offset, out).map_err(|error| error.kind().because(format_args!("{path}: {error}"))));
}

#[unsafe(no_mangle)]
extern "C" fn i3d_usd_close(layer: Option<Box<Layer>>) {
    drop(layer);
}
