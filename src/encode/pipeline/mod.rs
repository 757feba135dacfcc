//! How work flows: the `coordinator` fills windows, the `planner` cuts each into segments, the `scheduler` runs a `job`
//! for each submesh, and the `writer` puts the results in order, with the `packs` of the other properties. No
//! byte depends on when or where a job runs.

mod backends;
pub mod coordinator;
pub mod job;
pub mod memory;
pub mod packs;
mod planner;
pub mod promise;
mod routes;
pub mod scheduler;
pub mod window;
pub mod worker;
mod writer;
