//! The `i3d-gpu` command.

use std::process::ExitCode;

/// It reuses large blocks and asks for huge pages, which takes a seventh off a short job.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay` of mimalloc.h, which the crate does not name: how long free memory is kept.
const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
/// The default of a second gives the memory of one job back just before the next needs it, and the system then clears
/// it again, page by page.
const KEPT_MILLISECONDS: std::ffi::c_long = 30_000;

fn release() {
    // SAFETY: any thread may call it at any time.
    unsafe { libmimalloc_sys::mi_collect(true) };
}

fn main() -> ExitCode {
    // SAFETY: options may be set while there is only one thread.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY, KEPT_MILLISECONDS) };
    i3d_gpu::cli::run_releasing(std::env::args_os(), Some(release)).into()
}
