//! Checks that a struct which Rust uploads has the layout that a shader reads.

use super::Kernel;

/// Each field's name and offset, and the size, of a struct in a kernel's source.
pub fn wgsl_layout(kernel: &Kernel, name: &str) -> (Vec<(String, usize)>, usize) {
    // No shared struct depends on the workgroup's size.
    let module = naga::front::wgsl::parse_str(&kernel.source(8)).unwrap();
    let (_, found) = module.types.iter().find(|(_, found)| found.name.as_deref() == Some(name)).unwrap();
    let naga::TypeInner::Struct { members, span } = &found.inner else { panic!("{found:?} is no struct") };
    let fields = members.iter().map(|field| (field.name.clone().unwrap(), field.offset as usize));
    (fields.collect(), *span as usize)
}

/// Asserts that a struct has these fields, at the same offsets, in Rust and in a kernel.
macro_rules! assert_layout {
    ($kernel:ident, $type:ident: $($field:ident)+) => {
        let fields = vec![$((stringify!($field).to_owned(), std::mem::offset_of!($type, $field))),+];
        let found = $crate::gpu::layout_check::wgsl_layout(&$kernel, stringify!($type));
        assert_eq!(found, (fields, size_of::<$type>()), "{}", stringify!($type));
    };
}
pub(crate) use assert_layout;
