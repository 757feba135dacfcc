//! Gives one property of a restored archive its samples.

use bytemuck::cast_slice;

use super::builder::Builder;
use crate::error::{Result, bail};
use crate::io::alembic::bounds::Bounds;
use crate::scene::{Frame, Value};

/// One of the archive's properties, and what fills it.
pub struct Track {
    pub target: usize,
    /// The scene's property that gives its samples.
    pub source: Option<usize>,
    pub content: Content,
    pub latest: Option<Value>,
}

pub enum Content {
    Values {
        dimensions: Option<usize>,
    },
    Sizes,
    Corners,
    /// A box around an object's points. One that is constant grows until the last frame.
    OwnBounds {
        object: usize,
        bounds: Bounds,
    },
    /// Likewise around what lies below an object, or below the top.
    ChildBounds {
        object: Option<usize>,
        bounds: Bounds,
    },
    Fixed {
        bytes: Vec<u8>,
        is_on_top: bool,
    },
}

impl Track {
    pub fn bounds(&self) -> Option<&Bounds> {
        match &self.content {
            Content::OwnBounds { bounds, .. } | Content::ChildBounds { bounds, .. } => Some(bounds),
            _ => None,
        }
    }

    pub fn write(&self, value: &Value, frame: &Frame, builder: &mut Builder) -> Result<()> {
        let is_repeat = match (&self.content, &self.latest, value) {
            (Content::Values { dimensions: None }, Some(latest), _) => latest.is_same(value),
            (Content::Sizes | Content::Corners, Some(Value::Vertices(a)), Value::Vertices(b)) => {
                a.topology == b.topology
            }
            _ => false,
        };
        if is_repeat {
            builder.repeat(self.target);
            return Ok(());
        }
        match (&self.content, value) {
            (Content::Values { dimensions }, _) => {
                let dimensions = match dimensions.and_then(|property| frame.values[property].as_ref()) {
                    Some(Value::Longs(dimensions)) => &dimensions[..],
                    _ => &[],
                };
                builder.shaped_sample(self.target, &builder.header(self.target).pod.encode(value)?, dimensions)
            }
            (Content::Sizes, Value::Vertices(it)) => builder.sample(self.target, cast_slice(it.topology.sizes())),
            (Content::Corners, Value::Vertices(it)) => builder.sample(self.target, cast_slice(it.topology.corners())),
            (Content::OwnBounds { bounds, .. } | Content::ChildBounds { bounds, .. }, _) => {
                builder.sample(self.target, &bounds.bytes())
            }
            _ => bail!(Corrupt, "positions come without faces"),
        }
    }
}
