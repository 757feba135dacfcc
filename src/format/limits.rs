//! What a file may claim. The encoder refuses to pass these, and the decoder checks them before it allocates.

use crate::error::{Result, ensure};

/// Vertices in one span.
pub const VERTICES: usize = 1 << 26;
/// Faces, and face corners, in one span.
pub const CORNERS: usize = 1 << 29;
/// Objects in a file, and properties.
pub const ITEMS: usize = 1 << 24;
/// Frames in a file.
pub const FRAMES: usize = 1 << 24;
/// Frames in one segment, those shared with its neighbours included.
pub const SEGMENT_FRAMES: usize = 512;
/// Submeshes in one span.
pub const SUBMESHES: usize = 1 << 16;
/// Vertices x frames x channels in one submesh of a segment.
pub const SEGMENT_VALUES: usize = 1 << 30;
/// The particles in all frames of a cloud's segment.
pub const CLOUD_SAMPLES: usize = 1 << 28;
/// Samples in one chunk of normals or of exact values.
pub const PACK_SAMPLES: usize = 512;
/// Regions in one segment.
pub const REGIONS: usize = 256;
/// Bytes in one chunk, and in one zlib stream once inflated.
pub const BYTES: usize = (1 << 31) - 1;

/// Refuses a count beyond its limit.
pub fn check(what: &str, count: usize, limit: usize) -> Result<usize> {
    ensure!(count <= limit, OverLimit, "{count} {what} are more than the limit of {limit}");
    Ok(count)
}
