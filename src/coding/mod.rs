//! Every step that the format defines, each beside its inverse. docs/format.md specifies them.
//!
//! All of it gives the same bits on every machine: integers, or single IEEE operations in a fixed order.

pub mod adaptive;
pub mod basis;
pub mod blend;
pub mod bodies;
pub mod canvas;
pub mod cloth;
pub mod cloud;
pub mod column;
pub mod contexts;
pub mod corrections;
pub mod data;
pub mod differences;
pub mod entropy;
pub mod escapes;
pub mod faces;
pub mod fill;
pub mod finder;
pub mod grid;
pub mod groups;
pub mod hierarchy;
pub mod holds;
pub mod layout;
pub mod learn;
pub mod links;
pub mod lossless;
pub mod model;
pub mod normals;
pub mod patches;
pub mod pose;
pub mod predict;
pub mod pulls;
pub mod reconstruct;
pub mod regions;
pub mod samples;
pub mod seams;
pub mod segment;
pub mod steps;
pub mod submeshes;
pub mod survey;
pub mod symbols;
pub mod tables;
pub mod v1;
pub mod welds;

/// The format that a segment is in. A file of format 2 may hold segments of both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    One,
    Two,
}
