//! What only format 1 has.

pub mod cloth;
pub mod contexts;
