//! The search for the fewest bytes: `plan` chooses for a window and `choice` for a segment, by `trials` on probes.
//! `guess` and `pace` are the rules of fast effort.

pub mod choice;
pub mod guess;
pub mod pace;
pub mod params;
pub mod plan;
pub mod rigid;
mod sample;
mod training;
pub mod trials;
