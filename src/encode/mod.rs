//! The encoder. An [`Encoder`] takes frames one at a time, and [`Options`] say how it codes them.

// From the caller's frames to each property's coder.
mod ablation;
mod clock;
mod coders;
mod encoder;
mod engine;
mod options;
mod surroundings;
mod worker;

// Normals, exact properties, and values that one property takes from another.
mod copies;
mod exact;
mod normals;
mod seams;

// A vertex property: `track` has spans, a `span` has a `window` of frames, and a window gives segments. Each of those is
// drafted on the back end (`draft`) and finished on the CPU (`segment`).
mod draft;
mod segment;
mod span;
mod track;
mod window;

// What all stages of a segment start from.
mod cast;
mod outliers;
mod precision;
mod reference;
mod scope;

// The stages of docs/method.md, and the forms beside PCA. Blending is the decoder's work, which `check` repeats.
mod bodies;
mod check;
mod cloth;
pub(crate) mod cluster;
mod correct;
mod cut;
mod lossless;
mod pca;
mod prepare;
mod quantise;
mod recombine;
mod region;
mod reuse;

// The search: `plan` chooses for a window and `analysis` for a segment, by trials on probes. `guess` and `pace` are the
// rules of fast effort.
mod analysis;
mod guess;
mod knobs;
mod pace;
mod plan;
mod probe;
mod sample;
mod trial;

#[doc(hidden)]
#[path = "analyse/submeshes.rs"]
pub mod submeshes;

#[doc(hidden)]
pub use ablation::Ablation;
pub use clock::{Stage, Timings};
pub use coders::Outcome;
pub use encoder::Encoder;
pub use options::{Effort, Options, Preset};
pub use surroundings::Surroundings;
