//! Whatever goes wrong, the bound holds, nothing is lost and nothing crashes.

mod bakes;
mod bound;
#[path = "../common/mod.rs"]
mod common;
mod damage;
mod digits;
mod frame_names;
mod limits;
#[cfg(target_os = "linux")]
mod names;
mod outliers;
mod outputs;
#[cfg(target_os = "linux")]
mod replacing;
mod spellings;
