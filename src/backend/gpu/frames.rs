//! Frames on the device, as shaders/frames.wgsl reads them.

use crate::coding::samples::Shape;
use crate::gpu::Buffer;

/// A view of the loaded frames.
#[derive(Clone)]
pub struct Frames {
    /// All that are loaded: by frame, vertex and channel.
    pub buffer: Buffer,
    /// That of the view.
    pub shape: Shape,
    /// The view's first frame.
    pub first: usize,
    pub scale: f32,
}

/// A kernel's parameters: the given fields, and those that shaders/frames.wgsl needs.
macro_rules! with_frames {
    ($frames:expr, $params:ident { $($fields:tt)* }) => {
        $params {
            vertices: $frames.shape.vertices as u32,
            channels: $frames.shape.channels as u32,
            first_frame: $frames.first as u32,
            scale: $frames.scale,
            $($fields)*
        }
    };
}

pub(super) use with_frames;
