//! Compresses baked vertex animation, and guarantees that no vertex is farther from its source than a tolerance.
//!
//! An [`Encoder`](encode::Encoder) takes frames one at a time, and a [`Decoder`] gives any frame back:
//!
//! ```
//! # #[cfg(feature = "encode")] {
//! use std::{io::Cursor, sync::Arc};
//!
//! use i3d_gpu::Decoder;
//! use i3d_gpu::encode::{Encoder, Options};
//! use i3d_gpu::scene::{Frame, Scene, Sink, Source, Topology};
//!
//! let triangle = Arc::new(Topology::triangles(3, &[[0, 1, 2]])?);
//! let mut encoder = Encoder::new(Vec::new(), &Scene::single_mesh("flap"), &[0.001], Options::default())?;
//! for frame in 0..48 {
//!     let lift = frame as f32 / 48.0;
//!     encoder.push(&Frame::single_mesh(frame.into(), &triangle, [0., 0., 0., 1., 0., 0., 0., 1., lift]))?;
//! }
//! let (file, _) = encoder.finish()?;
//!
//! let frame = Decoder::new(Cursor::new(file))?.frame(24)?;
//! assert!((frame.vertices(0).unwrap().values[8] - 0.5).abs() <= 0.001);
//! # }
//! # Ok::<(), i3d_gpu::Error>(())
//! ```
//!
//! # Features
//!
//! All are on by default. With none, the crate is the decoder alone, without wgpu.
//!
//! | Feature | Adds |
//! |---|---|
//! | `encode` | The encoder, the CPU back end, joining parts, and the comparison of two animations |
//! | `gpu` | Playback on a wgpu device; with `encode`, the GPU back end |
//! | `io` | Alembic, USD, the other formats and SVG charts; with `encode` and `gpu`, whole jobs on files |
//! | `cli` | The `i3d-gpu` command and its viewer |

#![forbid(unsafe_code)]
#![warn(missing_docs)]

#[cfg(feature = "encode")]
#[allow(missing_docs, reason = "kernel plumbing, public so that tests and benchmarks can reach it")]
pub mod backend;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "encode")]
pub mod compare;
mod decode;
#[cfg(feature = "encode")]
pub mod encode;
mod error;
#[cfg(feature = "gpu")]
pub mod gpu;
#[cfg(feature = "io")]
pub mod io;
#[cfg(all(feature = "encode", feature = "gpu", feature = "io"))]
pub mod jobs;
#[cfg(feature = "encode")]
pub mod join;
pub mod metrics;
pub mod scene;

// Public for tests and benchmarks only.
#[doc(hidden)]
pub mod coding;
#[doc(hidden)]
pub mod format;
#[doc(hidden)]
pub mod math;

pub use decode::{Decoder, PropertySummary, Summary};
pub use error::{Error, ErrorKind, Result};
pub use format::index::Recipe;
