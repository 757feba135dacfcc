//! Compiled kernels, and how a dispatch of one is recorded.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use wgpu::{BindGroup, BufferBindingType, ComputePass};

use super::buffer::{ALIGNMENT, Binding};
use super::{Kernel, Parameters, failure, lock};
use crate::error::Result;

/// The kernels of one device. Each is compiled when it is first needed.
pub struct Pipelines {
    pub device: wgpu::Device,
    side: usize,
    compiled: Mutex<HashMap<&'static str, Arc<OnceLock<Result<Pipeline>>>>>,
}

#[derive(Clone)]
pub struct Pipeline {
    name: &'static str,
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    /// The numbers of its bindings, ascending.
    bindings: Arc<[u32]>,
}

impl Pipelines {
    /// Workgroups will have `side` x `side` invocations.
    pub fn new(device: &wgpu::Device, side: usize) -> Self {
        Self { device: device.clone(), side, compiled: Mutex::default() }
    }

    /// Only the threads that need this same kernel wait for its compiler.
    pub fn compile(&self, kernel: &Kernel) -> Result<Pipeline> {
        let cell = Arc::clone(lock(&self.compiled).entry(kernel.name).or_default());
        cell.get_or_init(|| {
            let scope = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
            let pipeline = Pipeline::new(&self.device, kernel.name, &kernel.source(self.side));
            pollster::block_on(scope.pop()).map_or(Ok(pipeline), |error| Err(failure(error)))
        })
        .clone()
    }
}

/// The bindings that a source declares. A layout that wgpu derived would allow no dynamic offset.
fn declared_bindings(source: &str) -> Vec<wgpu::BindGroupLayoutEntry> {
    let entry = |text: &str| {
        let (number, text) = text.split_once(')')?;
        let (space, _) = text.split_once('>')?;
        let is_uniform = space.ends_with("uniform");
        let storage = BufferBindingType::Storage { read_only: !space.ends_with("read_write") };
        let ty = if is_uniform { BufferBindingType::Uniform } else { storage };
        Some(wgpu::BindGroupLayoutEntry {
            binding: number.parse().ok()?,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: is_uniform, min_binding_size: None },
            count: None,
        })
    };
    let mut entries: Vec<_> = source.split("@binding(").skip(1).filter_map(entry).collect();
    entries.sort_by_key(|entry| entry.binding);
    entries
}

impl Pipeline {
    fn new(device: &wgpu::Device, name: &'static str, source: &str) -> Self {
        let label = Some(name);
        let entries = declared_bindings(source);
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
        let groups = wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &[Some(&layout)], immediate_size: 0 };
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&device.create_pipeline_layout(&groups)),
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions::default(),
            cache: None,
        });
        Self { name, pipeline, layout, bindings: entries.iter().map(|entry| entry.binding).collect() }
    }

    /// Takes the parameters first, and then the buffers.
    pub(super) fn bind(&self, device: &wgpu::Device, bindings: &[Binding]) -> BindGroup {
        let Self { name, layout, bindings: numbers, .. } = self;
        assert!(numbers.len() == bindings.len(), "`{name}` takes {} buffers", numbers.len() - 1);
        let entries = numbers.iter().zip(bindings).map(|(&binding, Binding { raw, offset, bytes })| {
            let range = wgpu::BufferBinding { buffer: raw, offset: *offset, size: wgpu::BufferSize::new(*bytes) };
            wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(range) }
        });
        let entries: Vec<_> = entries.collect();
        device.create_bind_group(&wgpu::BindGroupDescriptor { label: Some(name), layout, entries: &entries })
    }

    /// `offsets` has one for each uniform binding.
    pub(super) fn record(&self, pass: &mut ComputePass, group: &BindGroup, offsets: &[u32], grid: Grid) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, group, offsets);
        pass.dispatch_workgroups(grid.columns, grid.rows, 1);
    }
}

/// The workgroups of one dispatch, numbered row by row.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    first: u32,
    columns: u32,
    rows: u32,
}

impl Grid {
    /// Covers some workgroups exactly, with at most `limit` to a side. So no kernel checks its workgroup's number.
    pub fn cover(mut groups: Range<usize>, limit: usize) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let columns = groups.len().min(limit);
            let rows = groups.len().checked_div(columns)?.min(limit);
            let first = groups.start as u32;
            groups.start += columns * rows;
            Some(Self { first, columns: columns as u32, rows: rows as u32 })
        })
    }

    /// WGSL's `Params`, which starts with what `group_number` needs.
    pub fn uniform<P: Parameters>(self, kernel: &Kernel, params: P) -> [u8; ALIGNMENT] {
        assert!(P::FIELDS == kernel.params, "`{}` was given another kernel's parameters", kernel.name);
        let mut bytes = [0; ALIGNMENT];
        let (header, fields) = bytes.split_at_mut(size_of::<[u32; 2]>());
        header.copy_from_slice(bytemuck::bytes_of(&[self.first, self.columns]));
        fields[..size_of::<P>()].copy_from_slice(bytemuck::bytes_of(&params));
        bytes
    }
}
