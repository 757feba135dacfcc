//! The encoder: one file per stage, and [`Encoder`], which feeds them frame by frame.

mod ablation;
mod analysis;
mod cast;
mod check;
mod clock;
mod cloth;
pub(crate) mod cluster;
mod coders;
mod copies;
mod correct;
mod cut;
mod draft;
mod encoder;
mod engine;
mod exact;
mod guess;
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
mod window;
mod worker;

#[doc(hidden)]
pub use ablation::Ablation;
pub use clock::{Stage, Timings};
pub use coders::Outcome;
pub use encoder::Encoder;
pub use options::{Effort, Options, Preset};
