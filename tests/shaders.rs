//! Every kernel's source, through the translators that Windows and macOS use.

use std::collections::BTreeSet;

use i3d_gpu::gpu::kernel_sources;
use naga::back::{hlsl, msl};
use naga::valid::{Capabilities, ValidationFlags, Validator};

#[test]
fn every_kernel_translates_to_hlsl_and_msl() {
    for (name, source) in kernel_sources() {
        let parsed = naga::front::wgsl::parse_str(&source);
        let module = parsed.unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(&source)));
        let validated = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module);
        let info = validated.unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(&source)));

        let mut text = String::new();
        let options = hlsl::Options::default();
        let written = hlsl::Writer::new(&mut text, &options, &Default::default()).write(&module, &info, None);
        assert!(written.expect(name).entry_point_names[0].is_ok() && text.contains("numthreads"), "{name}");

        // The first version with `extract_bits`, from 2016.
        let options = msl::Options { lang_version: (1, 2), ..Default::default() };
        let (text, written) = msl::write_string(&module, &info, &options, &Default::default()).expect(name);
        assert!(written.entry_point_names[0].is_ok() && text.contains("kernel"), "{name}");
    }
}

#[test]
fn no_two_kernels_share_a_name() {
    let kernels = kernel_sources();
    assert_eq!(BTreeSet::from_iter(kernels.iter().map(|(name, _)| name)).len(), kernels.len());
}
