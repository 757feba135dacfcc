//! The encoder: one file per stage, and [`Encoder`], which feeds them frame by frame.

mod ablation;
mod analysis;
mod cast;
mod check;
mod cloth;
pub(crate) mod cluster;
mod copies;
mod cut;
mod encoder;
mod engine;
mod exact;
mod knobs;
mod normals;
mod options;
mod outliers;
mod pca;
mod plan;
mod precision;
mod prepare;
mod probe;
mod quantise;
mod recombine;
mod reference;
mod region;
mod reuse;
mod rigid;
mod sample;
mod scope;
mod seams;
mod segment;
mod span;
mod track;
mod trial;

#[doc(hidden)]
pub use ablation::Ablation;
pub use encoder::{Encoder, Outcome};
pub use engine::{Stage, Timings};
pub use options::{Effort, Options, Preset};
