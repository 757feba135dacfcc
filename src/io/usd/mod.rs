//! Universal Scene Description: one layer as text or binary, or a package. docs/usd.md says what is kept.
//!
//! `text` and `binary` turn bytes into `specs` and back. A `layer` is those specs as a tree. `read` makes a scene of
//! a layer, and `write` a layer of a scene. The scene shows the composed stage, and keeps the specs, so arcs stay arcs.
//!
//! In both directions the numbers of a `sample` lie in a file, and memory holds only its place there.

mod binary;
mod bindings;
mod bounds;
mod column;
mod convert;
mod describe;
mod externals;
mod forget;
mod guard;
mod layer;
mod native;
mod package;
mod read;
mod recording;
mod sample;
mod schemas;
mod specs;
mod text;
mod types;
mod write;

pub use bindings::bindings;
pub use describe::describe;
pub use externals::of_scene as external;
pub use forget::forget;
pub use native::{is_same_layer, is_same_prim};
pub use read::open;
pub use write::{LiveLayer, create};

pub const ORIGIN: &str = "usd";

const SPLINE: &str = "a spline cannot be kept; export the animation as time samples";
/// The attributes that list a mesh's faces, and the one that lists curves.
const FACE_SIZES: &str = "faceVertexCounts";
const FACE_CORNERS: &str = "faceVertexIndices";
const CURVE_SIZES: &str = "curveVertexCounts";
/// The tokens of `visibility`, by the scene's number for each.
const VISIBILITIES: [&str; 2] = ["invisible", "inherited"];

/// A few names, for a message.
pub fn some_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 20;
    let names: Vec<String> = names.into_iter().map(|name| name.replace(char::is_control, "?")).collect();
    let more = if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() };
    format!("{}{more}", names[..names.len().min(SHOWN)].join(", "))
}
