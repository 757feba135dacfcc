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

use super::{Source, Timing};

/// A property's keys; none if it has another timing, whatever its source lists.
fn keys_of(source: &(impl Source + ?Sized), property: usize) -> &[usize] {
    if source.scene().properties[property].timing == Timing::Keys { source.keys(property) } else { &[] }
}
