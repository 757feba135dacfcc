//! The playback kernels, and what they need on the application's device.

use std::sync::Arc;

use wgpu::{ComputePass, Device};

use super::cloth::CLOTH;
use super::pages::Form;
use crate::coding::blend::FAR_SHARE;
use crate::coding::model::{STRIP, WEAK_BITS, WIDE_BITS};
use crate::coding::regions::SHARE_BITS;
use crate::error::Result;
use crate::format::limits;
use crate::gpu::{Call, Dispatches, Kernel, Numbers, Parameters, Pipelines, constants, params, shaders};
use crate::math::lanes::LANES;
use crate::math::mix::{MIX_BITS, MIX_PLACES};

/// A workgroup has the square of this many invocations.
const SIDE: usize = 8;

const _: () = assert!(limits::SEGMENT_FRAMES <= 1 << Numbers::BITS, "a frame is one number");
const _: () = assert!(MIX_BITS < 4 * Numbers::BITS, "a share is four numbers");

params! {
    pub struct Count {
        /// The invocations that have work.
        count: u32,
    }
}

params! {
    /// A mesh's place in the application's buffer, in words.
    pub struct VertexLayout {
        count: u32,
        stride: u32,
        position: u32,
        normal: u32,
        /// -1 if the faces wind clockwise.
        winding: f32,
    }
}

pub static RECONSTRUCT: Kernel = Kernel {
    name: "play_reconstruct",
    params: Count::WGSL,
    constants: constants![
        GROUP_VERTICES: u32 = LANES,
        STRIP: u32,
        WIDE_BITS: u32,
        WEAK_BITS: u32,
        SHARE_BITS: u32,
        JOINT: u32 = Form::Joint as u32,
        PER_AXIS: u32 = Form::PerAxis as u32,
        GIVEN: u32 = Form::Given as u32,
        CLOTH: u32 = Form::Cloth as u32,
        EXACT: u32 = Form::Exact as u32,
    ],
    sources: shaders!["wide", "play/common", "play/page", "play/reconstruct"],
};

pub static SETTLE: Kernel = Kernel {
    name: "play_settle",
    params: Count::WGSL,
    constants: constants![],
    sources: shaders!["play/common", "play/page", "play/settle"],
};

pub static FADE: Kernel = Kernel {
    name: "play_fade",
    params: Count::WGSL,
    constants: constants![MIX_BITS: u32, MIX_PLACES: u32, FAR_SHARE: i32],
    sources: shaders!["wide", "play/common", "play/mix", "play/fade"],
};

pub static SEW: Kernel = Kernel {
    name: "play_sew",
    params: Count::WGSL,
    constants: constants![NUMBER_BITS: u32 = Numbers::BITS],
    sources: shaders!["play/common", "play/sew"],
};

pub static SLICE: Kernel = Kernel {
    name: "play_slice",
    params: Count::WGSL,
    constants: constants![],
    sources: shaders!["play/common", "play/slice"],
};

pub static EMIT: Kernel = Kernel {
    name: "play_emit",
    params: VertexLayout::WGSL,
    constants: constants![MIX_BITS: u32, MIX_PLACES: u32, NUMBER_BITS: u32 = Numbers::BITS],
    sources: shaders!["wide", "play/common", "play/mix", "play/target", "play/emit"],
};

pub static SHADE: Kernel = Kernel {
    name: "play_shade",
    params: VertexLayout::WGSL,
    constants: constants![],
    sources: shaders!["play/common", "play/target", "play/shade"],
};

pub const KERNELS: &[&Kernel] = &[&CLOTH, &RECONSTRUCT, &SETTLE, &FADE, &SEW, &SLICE, &EMIT, &SHADE];

/// The compiled playback shaders. Any number of [`Player`](super::Player)s on one device can share them.
#[derive(Clone)]
pub struct Shaders {
    pipelines: Arc<Pipelines>,
    numbers: Arc<Result<Numbers>>,
}

impl Shaders {
    /// Compiles them. The device needs compute shaders with 4 storage buffers, and no optional feature.
    ///
    /// Without those, a player's `record` fails.
    pub fn new(device: &Device) -> Self {
        let pipelines = Pipelines::new(device, SIDE);
        for kernel in KERNELS {
            // The pipelines keep a failure, and give it to whoever needs that kernel.
            _ = pipelines.compile(kernel);
        }
        Self { pipelines: Arc::new(pipelines), numbers: Arc::new(Numbers::new(device)) }
    }

    pub(super) fn device(&self) -> &Device {
        &self.pipelines.device
    }

    /// Records a call. `bound` keeps what the next like it needs.
    pub(super) fn record(
        &self,
        pass: &mut ComputePass,
        bound: &mut Dispatches,
        call: Call<impl Parameters>,
    ) -> Result<()> {
        let table = (*self.numbers).as_ref().map_err(Clone::clone)?;
        bound.record(&self.pipelines, table, pass, &call)
    }
}

/// Enough for one invocation for each of so many vertices or pairs.
pub fn workgroups(count: u32) -> usize {
    (count as usize).div_ceil(SIDE * SIDE)
}

#[cfg(test)]
mod tests {
    use super::super::cloth::Step;
    use super::super::links::Link;
    use super::super::pages::{Axis, Row, Source, Vertex};
    use super::*;
    use crate::gpu::layout_check::assert_layout;

    #[test]
    fn structs_are_alike_in_both_languages() {
        assert_layout!(RECONSTRUCT, Row: source words);
        assert_layout!(RECONSTRUCT, Vertex: own guest share number weld corrections holds escapes end);
        assert_layout!(RECONSTRUCT, Axis: first_word wide weak wide_entries weak_entries);
        assert_layout!(RECONSTRUCT, Source: form exponent mean rotation axes);
        assert_layout!(CLOTH, Step: first_row frames start end);
        {
            use super::super::cloth::Row;
            assert_layout!(CLOTH, Row: vertex neighbours weights stencil);
        }
        assert_layout!(EMIT, Link: origin first end);
    }
}
