//! Batches, updates, and parts that are joined.

mod archives;
mod batches;
#[path = "../common/mod.rs"]
mod common;
mod joints;
mod parts;
mod standing_in;
mod updates;
