//! Keeps what an allocator holds for speed, huge pages and freed memory, out of the way of a limit on memory.

use std::time::Duration;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// Gives the memory that the allocator has kept back to the system.
pub type Release = fn();

/// With huge pages the allocator holds about 20 MiB for each thread, however little that thread uses.
const ROOMY_PER_THREAD: u64 = 64 << 20;
/// No job fills more bytes of new memory in a second.
const FASTEST_GROWTH: f64 = 16e9;
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);

/// Holds for the rest of the process.
pub fn keep_within(memory: u64, release: Option<Release>) {
    let threads = rayon::current_num_threads() as u64;
    if threads > 1 && memory < ROOMY_PER_THREAD * threads {
        // Only Linux hands huge pages out unasked. If it refuses, there is still a job to do.
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(true);
    }
    if let Some(release) = release {
        std::thread::spawn(move || release_above(memory / 2, release));
    }
}

/// Calls `release` for as long as the process has more than so many bytes in memory.
fn release_above(most: u64, release: Release) -> Option<()> {
    let own = sysinfo::get_current_pid().ok()?;
    let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    let mut system = System::new();
    let mut room = most;
    loop {
        std::thread::sleep(Duration::from_secs_f64(room as f64 / FASTEST_GROWTH).max(SHORTEST_PAUSE));
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, only_memory);
        room = most.saturating_sub(system.process(own)?.memory());
        if room == 0 {
            release();
        }
    }
}
