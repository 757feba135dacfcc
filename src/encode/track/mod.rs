//! Each property's samples on their way to a job or a chunk, and the values that one property takes from another.

pub mod copies;
mod cut;
pub mod derived;
pub mod echoes;
pub mod exact;
pub mod normals;
pub mod pools;
pub mod seams;
pub mod segments;
mod span;
pub mod vertices;
