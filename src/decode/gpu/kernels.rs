//! The playback shaders on the application's device, and their buffers.

use bytemuck::{Pod, Zeroable};
use wgpu::{Buffer, BufferUsages, ComputePass, ComputePipeline, Device};

use super::pages::Form;
use crate::coding::blend::FAR_SHARE;
use crate::coding::model::{STRIP, WEAK_BITS, WIDE_BITS};
use crate::coding::regions::SHARE_BITS;
use crate::error::{ErrorKind, Result, ensure};
use crate::math::lanes::LANES;
use crate::math::mix::{MIX_BITS, MIX_PLACES};

const WORKGROUP: u32 = 64;
const LABEL: Option<&str> = Some("i3d playback");
/// The smallest buffer, which holds one element of any array that a shader binds.
const SMALLEST: usize = 256;

/// What a dispatch is told. shaders/play/common.wgsl describes the fields.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    pub count: u32,
    pub row: u32,
    pub frame: u32,
    pub share: i32,
    pub stride: u32,
    pub position: u32,
    pub normal: u32,
    pub winding: f32,
}

#[derive(Clone, Copy)]
pub enum Kernel {
    Reconstruct,
    Settle,
    Fade,
    Sew,
    Emit,
    Shade,
}

/// Each kernel's entry point, and the shaders' names of the buffers that it binds after the parameters.
const KERNELS: [(&str, &[&str]); 6] = [
    ("reconstruct", &["out", "vertices", "sources", "data"]),
    ("settle", &["out", "near", "vertices", "data"]),
    ("fade", &["out", "near", "far"]),
    ("sew", &["out", "near", "pairs"]),
    ("emit", &["vertex_buffer", "near", "far", "links"]),
    ("shade", &["vertex_buffer", "links", "faces"]),
];
const BINDINGS: [&str; 11] =
    ["params", "out", "near", "far", "vertices", "sources", "data", "pairs", "vertex_buffer", "links", "faces"];

fn source() -> String {
    let [joint, per_axis, given, exact] = [Form::Joint, Form::PerAxis, Form::Given, Form::Exact].map(|it| it as u32);
    format!(
        "const WORKGROUP = {WORKGROUP}u; const LANES = {LANES}u; const STRIP = {STRIP}u;
        const WIDE_BITS = {WIDE_BITS}u; const WEAK_BITS = {WEAK_BITS}u; const SHARE_BITS = {SHARE_BITS}u;
        const MIX_BITS = {MIX_BITS}u; const MIX_PLACES = {MIX_PLACES}u; const FAR_SHARE = {FAR_SHARE}i;
        const JOINT = {joint}u; const PER_AXIS = {per_axis}u; const GIVEN = {given}u; const EXACT = {exact}u;
        {}{}{}{}",
        include_str!("../../../shaders/play/common.wgsl"),
        include_str!("../../../shaders/play/reconstruct.wgsl"),
        include_str!("../../../shaders/play/blend.wgsl"),
        include_str!("../../../shaders/play/emit.wgsl"),
    )
}

/// The most bytes that a shader can bind.
pub fn buffer_limit(device: &Device) -> usize {
    let limits = device.limits();
    limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(i32::MAX as u64) as usize
}

/// Refuses a buffer that the device would.
pub fn check_size(device: &Device, bytes: usize) -> Result<()> {
    let limit = buffer_limit(device);
    ensure!(bytes <= limit, Device, "playback needs a buffer of {bytes} bytes; raise the device's limit of {limit}");
    Ok(())
}

/// A lack of memory is returned. The device's own handler would panic, or leave an invalid buffer in use.
fn create(device: &Device, bytes: usize, usage: BufferUsages, mapped_at_creation: bool) -> Result<Buffer> {
    let scope = device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
    let buffer =
        device.create_buffer(&wgpu::BufferDescriptor { label: LABEL, size: bytes as u64, usage, mapped_at_creation });
    ensure!(pollster::block_on(scope.pop()).is_none(), Device, "the device has no memory for {bytes} more bytes");
    Ok(buffer)
}

/// In place of wgpu's `create_buffer_init`, which panics on a lost device.
fn filled(device: &Device, contents: &[u8], usage: BufferUsages) -> Result<Buffer> {
    let buffer = create(device, contents.len(), usage, true)?;
    let lost = |error| ErrorKind::Device.because(format_args!("the device is lost: {error}"));
    buffer.get_mapped_range_mut(..).map_err(lost)?.copy_from_slice(contents);
    buffer.unmap();
    Ok(buffer)
}

pub fn zeroed(device: &Device, bytes: usize) -> Result<Buffer> {
    check_size(device, bytes)?;
    create(device, bytes.max(SMALLEST), BufferUsages::STORAGE, false)
}

pub fn upload<T: Pod>(device: &Device, items: &[T]) -> Result<Buffer> {
    if items.is_empty() {
        return zeroed(device, 0);
    }
    check_size(device, size_of_val(items))?;
    filled(device, bytemuck::cast_slice(items), BufferUsages::STORAGE)
}

/// The compiled playback shaders. Any number of [`Player`](super::Player)s on one device can share them.
#[derive(Clone)]
pub struct Shaders {
    pub(super) device: Device,
    pipelines: [ComputePipeline; KERNELS.len()],
}

impl Shaders {
    /// Compiles them. The device needs compute shaders with 4 storage buffers, and no optional feature.
    ///
    /// Without those, wgpu tells the device's error handler, which by default panics.
    pub fn new(device: &Device) -> Self {
        let source = wgpu::ShaderSource::Wgsl(source().into());
        let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: LABEL, source });
        let compile = |(name, _)| {
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(name),
                layout: None,
                module,
                entry_point: Some(name),
                compilation_options: Default::default(),
                cache: None,
            })
        };
        Self { device: device.clone(), pipelines: KERNELS.map(compile) }
    }

    /// Runs a kernel `params.count` times. The buffers are those that [`KERNELS`] names.
    pub(super) fn run(
        &self,
        pass: &mut ComputePass,
        kernel: Kernel,
        params: Params,
        buffers: &[&Buffer],
    ) -> Result<()> {
        if params.count == 0 {
            return Ok(());
        }
        let groups = params.count.div_ceil(WORKGROUP);
        let rows = groups.div_ceil(self.device.limits().max_compute_workgroups_per_dimension);
        let columns = groups.div_ceil(rows);
        let params = Params { row: columns * WORKGROUP, ..params };
        // A buffer of its own keeps the parameters right however many calls share a submission.
        let own = filled(&self.device, bytemuck::bytes_of(&params), BufferUsages::UNIFORM)?;
        let (pipeline, limit) = (&self.pipelines[kernel as usize], buffer_limit(&self.device) as u64);
        let names = [&BINDINGS[0]].into_iter().chain(KERNELS[kernel as usize].1);
        let entries = names.zip([&own].into_iter().chain(buffers.iter().copied())).map(|(name, buffer)| {
            let size = wgpu::BufferSize::new(buffer.size().min(limit) / 4 * 4);
            wgpu::BindGroupEntry {
                binding: BINDINGS.iter().take_while(|other| *other != name).count() as u32,
                resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer, offset: 0, size }),
            }
        });
        let (layout, entries) = (&pipeline.get_bind_group_layout(0), &Vec::from_iter(entries));
        pass.set_pipeline(pipeline);
        pass.set_bind_group(
            0,
            &self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: LABEL, layout, entries }),
            &[],
        );
        pass.dispatch_workgroups(columns, rows, 1);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use naga::back::{hlsl, msl};
    use naga::valid::{Capabilities, ValidationFlags, Validator};

    use super::super::links::Link;
    use super::super::pages::{Axis, Row, Source, Vertex};
    use super::*;

    fn parse() -> naga::Module {
        naga::front::wgsl::parse_str(&source()).unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source())))
    }

    #[test]
    fn the_shaders_translate_to_hlsl_and_msl() {
        let module = parse();
        let info = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module).unwrap();
        let (mut text, options, pipeline) = (String::new(), hlsl::Options::default(), Default::default());
        let for_windows = hlsl::Writer::new(&mut text, &options, &pipeline).write(&module, &info, None).unwrap();
        assert!(!text.contains("SV_GroupID"), "naga puts this in the place of `num_workgroups`");
        // The first version with `extract_bits`, from 2016.
        let options = msl::Options { lang_version: (1, 2), ..Default::default() };
        let (_, for_apple) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert_eq!(for_windows.entry_point_names.iter().flatten().count(), KERNELS.len());
        assert_eq!(for_apple.entry_point_names.iter().flatten().count(), KERNELS.len());
    }

    #[test]
    fn structs_and_bindings_are_alike_in_both_languages() {
        let module = parse();
        macro_rules! check {
            ($type:ident: $($field:ident)+) => {
                let mut types = module.types.iter().map(|(_, found)| found);
                let found = types.find(|found| found.name.as_deref() == Some(stringify!($type))).unwrap();
                let naga::TypeInner::Struct { members, span } = &found.inner else { panic!("{found:?} is no struct") };
                let fields = members.iter().map(|field| (field.name.as_deref().unwrap(), field.offset as usize));
                assert_eq!(fields.collect::<Vec<_>>(), [$((stringify!($field), offset_of!($type, $field))),+]);
                assert_eq!(*span as usize, size_of::<$type>());
            };
        }
        check!(Params: count row frame share stride position normal winding);
        check!(Row: source words);
        check!(Vertex: own guest share number weld corrections holds escapes end);
        check!(Axis: first_word wide weak wide_entries weak_entries);
        check!(Source: form exponent mean rotation axes);
        check!(Link: origin first end);
        for (_, variable) in module.global_variables.iter() {
            assert_eq!(variable.name.as_deref(), Some(BINDINGS[variable.binding.unwrap().binding as usize]));
        }
    }
}
