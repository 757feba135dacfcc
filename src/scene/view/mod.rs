//! Sources that show another source in part, or in world space.

mod excerpt;
mod placed;
mod selection;

pub use excerpt::Excerpt;
pub use placed::Placed;
pub use selection::Selection;
