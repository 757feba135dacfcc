//! What the encoder finds out about a run of frames: the stages of docs/method.md, up to the basis.

pub mod basis;
pub mod bodies;
pub mod cluster;
pub mod holds;
pub mod mmd;
pub mod outliers;
pub mod pca;
pub mod precision;
pub mod reference;
pub mod regions;
pub mod reuse;
pub mod scope;
pub mod submeshes;
pub mod welds;
