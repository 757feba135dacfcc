//! Alembic archives in the Ogawa container. docs/alembic.md says what is kept, and how.
//!
//! This folder holds what both directions share, each step beside its inverse.

mod bounds;
mod describe;
mod external;
mod forget;
mod hash;
mod header;
mod native;
mod ogawa;
mod pod;
mod read;
mod sampling;
mod vocabulary;
mod write;

use std::collections::HashSet;

pub use describe::describe;
pub use external::of_scene as external;
pub use forget::forget;
pub use pod::Pod;
pub use read::open;
pub use write::create;

pub const ORIGIN: &str = "alembic";
/// The object that holds the properties of an Alembic archive's top.
pub const ARCHIVE: &str = "(archive)";

/// The key of the frame rate in an archive's metadata.
const FPS_KEY: &str = "FramesPerTimeUnit";
/// The frame rate where nothing gives one.
const DEFAULT_FPS: f64 = 24.0;
/// The property that holds the path of an instance's source.
const INSTANCE_SOURCE: &str = ".instanceSource";

/// Takes the wanted name, with a number after it if it is taken.
fn unique(wanted: &str, taken: &mut HashSet<String>) -> String {
    // Beyond a few, the numbers go on from the count of names, so that many namesakes take no quadratic time.
    let numbered = (2..10).chain(taken.len()..).map(|number| format!("{wanted}_{number}"));
    let name = std::iter::once(wanted.into()).chain(numbered).find(|name| !taken.contains(name)).unwrap_or_default();
    taken.insert(name.clone());
    name
}
