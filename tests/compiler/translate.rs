//! `kernels_to_spirv FOLDER [FILE.wgsl...]` writes the SPIR-V of every kernel and of each file, for `check.py`.
//!
//! It prints a line for each: a letter for each binding, `u` for a uniform buffer and `s` for storage, and the name.

use std::path::{Path, PathBuf};

use i3d_gpu::gpu::kernel_sources;
use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationFlags, Validator};

fn main() {
    let mut paths = std::env::args_os().skip(1).map(PathBuf::from);
    let folder = paths.next().expect("name a folder for the SPIR-V");
    for (name, source) in kernel_sources() {
        translate(name, &source, &folder);
    }
    for path in paths {
        let source = std::fs::read_to_string(&path).expect("a file cannot be read");
        translate(&path.file_stem().expect("a path names no file").to_string_lossy(), &source, &folder);
    }
}

/// What wgpu asks of naga on a Vulkan 1.3 device that checks buffer accesses itself, as RADV does.
fn options() -> spv::Options<'static> {
    spv::Options {
        lang_version: (1, 6),
        flags: spv::WriterFlags::empty(),
        bounds_check_policies: BoundsCheckPolicies {
            index: BoundsCheckPolicy::Restrict,
            buffer: BoundsCheckPolicy::Unchecked,
            ..Default::default()
        },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::Native,
        force_loop_bounding: true,
        emit_int_div_checks: true,
        ..Default::default()
    }
}

fn translate(name: &str, source: &str, folder: &Path) {
    let parsed = naga::front::wgsl::parse_str(source);
    let module = parsed.unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(source)));
    let info = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module).expect(name);
    let words = spv::write_vec(&module, &info, &options(), None).expect(name);
    std::fs::write(folder.join(format!("{name}.spv")), bytemuck::cast_slice(&words)).expect(name);
    println!("{} {name}", binding_letters(&module));
}

/// A number that the shader skips counts as storage. That costs nothing, since it is never read.
fn binding_letters(module: &naga::Module) -> String {
    let mut letters = Vec::new();
    for (_, variable) in module.global_variables.iter() {
        let Some(binding) = &variable.binding else { continue };
        let number = binding.binding as usize;
        letters.resize(letters.len().max(number + 1), 's');
        if variable.space == naga::AddressSpace::Uniform {
            letters[number] = 'u';
        }
    }
    String::from_iter(letters)
}
