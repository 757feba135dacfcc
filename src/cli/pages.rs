//! Huge pages, where a limit on memory has no room for them.

/// With huge pages the allocator holds about 20 MiB for each thread, however little that thread uses.
const ROOMY_PER_THREAD: u64 = 64 << 20;

/// Turns huge pages off for the process, if they would take much of this memory. Only Linux hands them out unasked.
pub fn fit(memory: u64) {
    let threads = rayon::current_num_threads() as u64;
    if threads > 1 && memory < ROOMY_PER_THREAD * threads {
        // A system that refuses has still got a job to do.
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(true);
    }
}
