//! Every kernel of the crate, for the checks that cover them all.

use super::Kernel;

const LISTS: &[&[&Kernel]] = &[
    #[cfg(feature = "encode")]
    crate::backend::gpu::KERNELS,
    crate::decode::gpu::KERNELS,
];

/// Each kernel's name and whole source, for workgroups of the default size.
pub fn kernel_sources() -> Vec<(&'static str, String)> {
    LISTS.iter().copied().flatten().map(|kernel| (kernel.name, kernel.source(16))).collect()
}
