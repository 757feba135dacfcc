//! The `.i3d` container: checksummed chunks and the index that names them. See docs/format.md.

pub mod address;
pub mod bytes;
mod composition;
pub mod container;
pub mod cuts;
pub mod echoes;
pub mod import;
pub mod index;
pub mod limits;
mod scene;
mod segment;
pub mod track;
mod v1;
