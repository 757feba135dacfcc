//! Every step that the format defines, each beside its inverse. docs/format.md specifies them.
//!
//! All of it gives the same bits on every machine: integers, or single IEEE operations in a fixed order.

pub mod adaptive;
pub mod basis;
pub mod blend;
pub mod contexts;
mod corners;
pub mod corrections;
pub mod data;
pub mod entropy;
pub mod faces;
pub mod fill;
pub mod grid;
pub mod hierarchy;
pub mod holds;
pub mod layout;
pub mod lossless;
mod points;
pub mod pose;
pub mod predict;
pub mod pulls;
pub mod reconstruct;
pub mod regions;
mod repeats;
pub mod samples;
pub mod segment;
mod sides;
pub mod symbols;
pub mod tables;
mod triangles;
mod walk;
pub mod welds;
