//! The system's allocator, with counts. A test or a benchmark gets it by including this file.
#![allow(dead_code, reason = "each binary uses its own share")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static CALLS: Cell<usize> = const { Cell::new(0) };
    /// What this thread has taken less what it has given back, and the most that this has been.
    static OWN: Cell<isize> = const { Cell::new(0) };
    static OWN_PEAK: Cell<isize> = const { Cell::new(0) };
}

fn release(bytes: usize) {
    OWN.set(OWN.get() - bytes as isize);
    HELD.fetch_sub(bytes, Relaxed);
}

fn count(bytes: usize) {
    CALLS.set(CALLS.get() + 1);
    OWN.set(OWN.get() + bytes as isize);
    OWN_PEAK.set(OWN_PEAK.get().max(OWN.get()));
    PEAK.fetch_max(HELD.fetch_add(bytes, Relaxed) + bytes, Relaxed);
}

// SAFETY: every call is passed on unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size());
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size());
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        release(layout.size());
        count(bytes);
        unsafe { System.realloc(pointer, layout, bytes) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        release(layout.size());
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The allocations that some work makes on this thread.
pub fn allocations(work: impl FnOnce()) -> usize {
    let before = CALLS.get();
    work();
    CALLS.get() - before
}

/// The most bytes that some work holds on this thread.
pub fn peak_on_thread(work: impl FnOnce()) -> usize {
    let before = OWN.get();
    OWN_PEAK.set(before);
    work();
    (OWN_PEAK.get() - before) as usize
}

/// Gives the bytes held now, and starts the peak from them.
pub fn reset_peak() -> usize {
    PEAK.store(HELD.load(Relaxed), Relaxed);
    peak()
}

pub fn peak() -> usize {
    PEAK.load(Relaxed)
}
