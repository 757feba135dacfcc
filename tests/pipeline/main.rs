//! Batches, updates, parts that are joined, and what runs side by side.

mod archives;
mod bakes;
mod batches;
#[path = "../common/mod.rs"]
mod common;
mod joints;
mod options;
mod parts;
mod standing_in;
mod tears;
mod threads;
mod updates;
