//! How a module declares a compute shader, with the constants and the parameters that Rust defines for it.

use std::fmt::Write;

use bytemuck::Pod;

use super::unroll::unroll;

/// A compute shader whose entry point is `main`. Binding 0 is its parameters, and the others are storage buffers.
pub struct Kernel {
    /// No two kernels share one.
    pub name: &'static str,
    /// The `WGSL` of a struct that [`params!`] declares.
    pub params: &'static str,
    pub constants: &'static [Constant],
    /// They follow shaders/common.wgsl, in this order.
    pub sources: &'static [&'static str],
}

/// A constant of Rust's, for WGSL. [`constants!`] makes them.
pub struct Constant {
    pub name: &'static str,
    /// `u32`, `i32` or `f32`.
    pub scalar: &'static str,
    pub value: f64,
}

/// What a dispatch is told.
pub trait Parameters: Pod {
    /// The fields, as WGSL declares them.
    const FIELDS: &'static str;
}

/// Declares a kernel's parameters once, for both languages. Each is a `u32`, an `i32` or an `f32`.
macro_rules! params {
    ($(#[$about:meta])* $visibility:vis struct $name:ident {
        $($(#[$doc:meta])* $(pub)? $field:ident: $type:ident),* $(,)?
    }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        $visibility struct $name {
            $($(#[$doc])* pub $field: $type,)*
        }

        impl $name {
            pub const WGSL: &'static str = concat!($(stringify!($field), ": ", stringify!($type), ", ",)*);
        }

        impl $crate::gpu::Parameters for $name {
            const FIELDS: &'static str = Self::WGSL;
        }
    };
}

/// `NAME: type` passes on the constant of that name, and `NAME: type = value` defines one.
macro_rules! constants {
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
    ($($name:ident: $type:ident $(= $value:expr)?),* $(,)?) => {
        &[$($crate::gpu::Constant {
            name: stringify!($name),
            scalar: stringify!($type),
            value: $crate::gpu::constants!(@value $name $($value)?) as f64,
        }),*]
    };
}

/// The text of files in shaders/, named without their extension.
macro_rules! shaders {
    ($($name:literal),* $(,)?) => {
        &[$(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $name, ".wgsl"))),*]
    };
}

pub(crate) use {constants, params, shaders};

impl Kernel {
    /// The whole source in plain WGSL, for workgroups of `side` x `side`.
    pub fn source(&self, side: usize) -> String {
        let mut source = format!("const SIDE = {side}u;\n");
        for Constant { name, scalar, value } in self.constants {
            let suffix = &scalar[..1];
            writeln!(source, "const {name} = {value}{suffix};").expect("a string takes any text");
        }
        source += &format!("struct Params {{ first_group: u32, group_columns: u32, {} }}\n", self.params);
        source += include_str!("../../shaders/common.wgsl");
        source.extend(self.sources.iter().copied());
        unroll(&source)
    }
}
