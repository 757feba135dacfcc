//! Measuring a copy of an animation against its source, a few frames at a time.
//!
//! [`measure`] gives every measure that docs/cli.md defines, and [`series`] only the error of each frame. Neither
//! depends on the thread count.
//!
//! ```
//! use std::sync::Arc;
//!
//! use i3d_gpu::compare;
//! use i3d_gpu::scene::{Clip, Frame, Scene, Topology};
//!
//! let point = Arc::new(Topology::points(1));
//! let clip = |heights: [f32; 2]| {
//!     let frames = [0, 1].map(|frame| Frame::single_mesh(frame as f64, &point, [0.0, 0.0, heights[frame]]));
//!     Clip::new(Scene::single_mesh("drop"), frames.into())
//! };
//! let series = compare::series(&mut clip([4.0, 3.0]), &mut clip([4.5, 2.5]))?;
//! let second = series[0].frames[1];
//! assert_eq!((second.worst, second.rms, second.jitter), (0.5, 0.5, Some(1.0)));
//! # Ok::<(), i3d_gpu::Error>(())
//! ```

mod measures;
mod pairing;
mod series;

pub use measures::{Comparison, Measures, measure};
pub use pairing::Pairing;
pub use series::{FrameError, Series, series};
