//! What JavaScript needs beyond the header, since it has no `malloc`.

use std::alloc::{Layout, alloc, dealloc};

/// Aligned for any field of the header's structs.
fn layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes.max(1), align_of::<f64>()).ok()
}

/// NULL if there is no room.
#[unsafe(no_mangle)]
extern "C" fn i3d_allocate(bytes: usize) -> *mut u8 {
    // SAFETY: the size is not 0.
    layout(bytes).map_or(std::ptr::null_mut(), |layout| unsafe { alloc(layout) })
}

/// Takes what [`i3d_allocate`] gave for so many bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn i3d_release(pointer: *mut u8, bytes: usize) {
    layout(bytes).into_iter().for_each(|layout| unsafe { dealloc(pointer, layout) });
}
