//! Properties that show another's samples, so that what several objects use is stored once.

use std::sync::Arc;

use super::{Topology, Value};

/// What a property shows in place of samples of its own.
///
/// A [`Source`](super::Source) gives it no value. [`filled`](super::filled) and playback do.
#[derive(Clone, Debug, PartialEq)]
pub struct Alias {
    /// The property that has the samples. It is no alias, and has the same kind, channels and timing.
    pub original: usize,
    /// The original's time `t` shows at `offset + scale * t`.
    pub offset: f64,
    /// Positive.
    pub scale: f64,
    /// For positions, the faces that replace the original's.
    pub faces: Option<FaceLists>,
}

/// The integer properties that list an object's faces. Where they do not fit its vertices, it has no faces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FaceLists {
    /// Each face's number of corners.
    pub sizes: Option<usize>,
    /// The vertex at each corner. Without it the vertices are taken in turn, as for curves.
    pub corners: Option<usize>,
}

impl Alias {
    /// Shows a property as it is.
    pub fn of(original: usize) -> Self {
        Self { original, offset: 0.0, scale: 1.0, faces: None }
    }

    /// Whether it shows the original at other times.
    pub fn shifts_time(&self) -> bool {
        self.offset != 0.0 || self.scale != 1.0
    }

    /// The original's time that shows at a time.
    pub fn original_time(&self, time: f64) -> f64 {
        (time - self.offset) / self.scale
    }

    /// The inverse.
    pub fn own_time(&self, time: f64) -> f64 {
        self.offset + self.scale * time
    }
}

impl FaceLists {
    /// The properties that it reads.
    pub fn properties(self) -> impl Iterator<Item = usize> {
        self.sizes.into_iter().chain(self.corners)
    }

    /// The topology of so many vertices, given the values of `sizes` and `corners`.
    pub(crate) fn topology(self, vertices: usize, sizes: Option<&Value>, corners: Option<&Value>) -> Arc<Topology> {
        // A list of corners that has no value now is not the same as none.
        let lacks_corners = self.corners.is_some() && corners.is_none();
        Arc::new(Topology::from_lists(vertices, sizes.filter(|_| !lacks_corners), corners))
    }
}
