//! The border with C: pointers are checked on the way in, and errors and panics become a status on the way out.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use i3d_gpu::{Error, ErrorKind, Result};

pub type Status = i32;

const OK: Status = 0;
const INTERNAL: Status = 7;

thread_local! {
    pub static LAST_ERROR: RefCell<CString> = RefCell::default();
}

fn status(kind: ErrorKind) -> Status {
    match kind {
        ErrorKind::Truncated => 1,
        ErrorKind::Corrupt => 2,
        ErrorKind::Unsupported => 3,
        ErrorKind::OverLimit => 4,
        ErrorKind::BadArgument => 5,
        ErrorKind::Io => 6,
        ErrorKind::Device => INTERNAL,
    }
}

pub fn guard(call: impl FnOnce() -> Result<()>) -> Status {
    let (status, message) = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(())) => return OK,
        Ok(Err(error)) => (status(error.kind()), error.to_string()),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            (INTERNAL, format!("a fault in i3d-gpu: {}", text.unwrap_or_default()))
        }
    };
    // It is gone if the thread is ending.
    _ = LAST_ERROR.try_with(|last| last.replace(c_string(&message)));
    status
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

pub fn bad(message: impl std::fmt::Display) -> Error {
    ErrorKind::BadArgument.because(message)
}

/// A pointer argument, unless it is NULL.
pub fn given<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| bad(format_args!("`{name}` is NULL")))
}

/// # Safety
///
/// The pointer is NULL, or leads to a C string that outlives `'a`.
pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    let bytes = unsafe { CStr::from_ptr(given(Some(pointer).filter(|pointer| !pointer.is_null()), name)?) };
    bytes.to_str().map_err(|_| bad(format_args!("`{name}` is not UTF-8")))
}

/// # Safety
///
/// The pointer is NULL, or leads to so many vertices of so many floats, which nothing else uses during `'a`.
pub unsafe fn floats<'a>(pointer: *mut f32, vertices: u32, channels: u32) -> Option<&'a mut [f32]> {
    let length = (vertices as usize).checked_mul(channels as usize)?;
    if length == 0 {
        return Some(&mut []);
    }
    (!pointer.is_null()).then(|| unsafe { std::slice::from_raw_parts_mut(pointer, length) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        let last = || LAST_ERROR.with_borrow(|last| last.to_str().unwrap().to_owned());
        assert_eq!((guard(|| panic!("plain")), last()), (INTERNAL, "a fault in i3d-gpu: plain".into()));
        let on_the_pool = || rayon::join(|| Ok(()), || panic!("{}\0", std::hint::black_box(1))).0;
        assert_eq!((guard(on_the_pool), last()), (INTERNAL, "a fault in i3d-gpu: 1\u{fffd}".into()));
    }
}
