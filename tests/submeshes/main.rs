//! Meshes that are cut in space: the cut, its chunk, and files that have several submeshes.

#[path = "../common/mod.rs"]
mod common;
mod cutting;
mod files;
