//! What only files of format 1 need. It is never written, and decodes to the same bits for ever.

pub mod cloth;
pub mod contexts;
mod cosines;
