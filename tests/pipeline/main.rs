//! Batches, updates, and parts that are joined.

mod batches;
#[path = "../common/mod.rs"]
mod common;
mod joints;
mod parts;
mod updates;
