//! Sources that show another source in part, at other times, or in world space.

mod excerpt;
mod located;
mod placed;
mod retimed;
mod selection;

pub use excerpt::Excerpt;
#[cfg(feature = "io")]
pub(crate) use located::Located;
pub use placed::Placed;
pub use retimed::Retimed;
pub use selection::Selection;
