#![forbid(unsafe_code)]
#[doc(hidden)]
pub mod coding;
mod decode;
mod error;
#[doc(hidden)]
pub mod format;
#[doc(hidden)]
pub mod math;
pub mod metrics;
pub mod scene;

pub use decode::{Decoder, PropertySummary, Summary};
pub use error::{Error, ErrorKind, Result};

#[macro_export]
macro_rules! tune { ($n:ident, $d:expr) => {{ static V: std::sync::LazyLock<f64> = std::sync::LazyLock::new(|| std::env::var(stringify!($n)).map_or($d, |v| v.parse().unwrap())); *V }} }
