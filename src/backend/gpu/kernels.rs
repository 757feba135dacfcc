//! The shaders' sources, with the constants and the parameters that Rust defines for them.

use crate::backend::cpu::mmd::LAGS;
use crate::backend::{CLUSTER, REACH};
use crate::coding::layout::WEIGHT_BITS;
use crate::coding::learn::{FRACTION_BITS, INPUT_BITS, NOISE, QUIET_BITS};
use crate::coding::predict::{FINEST_STEP, STEP};
use crate::gpu::{Constant, Kernel, constants, params, shaders};
use crate::math::kriging::NEIGHBOURS;
use crate::math::lanes::{self, ROUND_LIMIT};

/// Terms of a sum that a workgroup stages at a time. Every row is padded to a multiple of it.
pub const DEPTH: usize = lanes::LANES;
/// Rows that one dispatch adds to a covariance.
pub const RUN: usize = 1024;

params! {
pub struct Params {
    vertices: u32,
    frames: u32,
    channels: u32,
    /// The length of a padded trajectory.
    pitch: u32,
    /// The window's capacity in frames, and the slot of its first.
    slots: u32,
    head: u32,
    scale: f32,
    /// The part of the kernel's list to work on.
    offset: u32,
    count: u32,
    /// The length of an input row, and of an output row.
    inner: u32,
    width: u32,
    /// Those of the [`Search`](crate::backend::Search).
    bandwidth: f32,
    floor: f32,
}}

const CONSTANTS: &[Constant] = constants![
    DEPTH: u32, RUN: u32, CLUSTER: u32, REACH: u32, LAGS: u32, NEIGHBOURS: u32, WEIGHT_BITS: u32, STEP: i32,
    FINEST_STEP: i32, ROUND_LIMIT: f32, FRACTION_BITS: i32, INPUT_BITS: i32, QUIET_BITS: i32, NOISE: i32,
];
pub static ASSIGN: Kernel =
    Kernel { name: "assign", params: Params::WGSL, constants: CONSTANTS, sources: shaders!["assign"] };
pub static DISTANCES: Kernel = Kernel {
    name: "distances",
    params: Params::WGSL,
    constants: CONSTANTS,
    sources: shaders!["frames", "reduce", "distances"],
};
pub static MMD: Kernel =
    Kernel { name: "mmd", params: Params::WGSL, constants: CONSTANTS, sources: shaders!["reduce", "mmd"] };
pub static STRETCH: Kernel =
    Kernel { name: "stretch", params: Params::WGSL, constants: CONSTANTS, sources: shaders!["frames", "stretch"] };
pub static GATHER: Kernel = Kernel {
    name: "gather",
    params: Params::WGSL,
    constants: CONSTANTS,
    sources: shaders!["frames", "tile", "gather"],
};
pub static COVARIANCE: Kernel =
    Kernel { name: "covariance", params: Params::WGSL, constants: CONSTANTS, sources: shaders!["tile", "covariance"] };
pub static PROJECT: Kernel =
    Kernel { name: "project", params: Params::WGSL, constants: CONSTANTS, sources: shaders!["tile", "project"] };
pub static LEARN: Kernel =
    Kernel { name: "learn", params: Params::WGSL, constants: CONSTANTS, sources: shaders!["level", "learn"] };
pub static PREDICT: Kernel =
    Kernel { name: "predict", params: Params::WGSL, constants: CONSTANTS, sources: shaders!["level", "predict"] };
pub static ROOFLINE: Kernel =
    Kernel { name: "roofline", params: Params::WGSL, constants: CONSTANTS, sources: shaders!["roofline"] };
