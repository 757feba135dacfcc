//! The encoder. An [`Encoder`] takes frames one at a time, and [`Options`] say how it codes them.

mod ablation;
mod analyse;
mod clock;
mod cloud;
mod encoder;
pub(crate) mod foresight;
mod options;
mod pipeline;
#[cfg_attr(not(all(feature = "io", feature = "gpu")), expect(dead_code, reason = "only the jobs plan roundings"))]
pub(crate) mod rounding;
mod search;
mod segment;
mod surroundings;
mod track;

pub use ablation::Ablation;
pub(crate) use analyse::cluster;
#[doc(hidden)]
pub use analyse::submeshes;
pub use clock::{Stage, Timings};
pub use encoder::Encoder;
pub use options::{Check, Effort, Options, Preset};
pub use pipeline::coordinator::Outcome;
#[doc(hidden)]
pub use pipeline::scheduler::Scheduler;
pub use surroundings::Surroundings;
#[doc(hidden)]
#[cfg(all(feature = "io", feature = "gpu"))]
pub(crate) use track::derived::Trial;
