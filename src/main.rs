//! The `i3d-gpu` command.

use std::process::ExitCode;

/// It reuses large blocks and asks for huge pages, which takes a seventh off a short job.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    i3d_gpu::cli::run(std::env::args_os()).into()
}
