//! Calls into `openusd`, which panics on some damaged files.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::error::{ErrorKind, Result};

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Turns the call's error or panic into an error of this kind. What it was working on must then be dropped.
pub fn guarded<T, E: Display>(kind: ErrorKind, call: impl FnOnce() -> std::result::Result<T, E>) -> Result<T> {
    // The program's own hook still reports every other panic.
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let hook = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !GUARDED.get() {
                hook(panic);
            }
        }));
    });
    GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    GUARDED.set(false);
    match outcome {
        Ok(result) => result.map_err(|error| kind.because(format_args!("{error:#}"))),
        Err(_) => Err(kind.because("the layer is damaged: its tables do not agree")),
    }
}
