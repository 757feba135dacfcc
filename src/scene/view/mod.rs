//! Sources that show another source in part, at other times, expanded, or in world space.

mod excerpt;
mod expanded;
mod located;
mod placed;
mod retimed;
mod selection;

pub use excerpt::Excerpt;
pub use expanded::Expanded;
#[cfg(feature = "io")]
pub(crate) use located::Located;
pub use placed::Placed;
pub use retimed::Retimed;
pub use selection::Selection;
