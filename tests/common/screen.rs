//! An application's device, and what a player writes on it. A test or a benchmark includes this file.

use std::io::{Read, Seek};

use i3d_gpu::gpu::{Player, Shaders, Target, wgpu};
use wgpu::BufferUsages as Usages;

pub struct Screen {
    pub name: String,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub shaders: Shaders,
}

impl Screen {
    pub fn open(required_limits: wgpu::Limits) -> Option<Self> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let power_preference = wgpu::PowerPreference::HighPerformance;
        let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
        let adapter = pollster::block_on(instance.request_adapter(&options)).ok()?;
        let descriptor = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
        Some(Self { name: adapter.get_info().name, shaders: Shaders::new(&device), device, queue })
    }

    pub fn buffer(&self, bytes: usize, usage: Usages) -> wgpu::Buffer {
        let size = bytes as u64;
        self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    }

    pub fn finish(&self, encoder: wgpu::CommandEncoder) {
        self.queue.submit([encoder.finish()]);
        self.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    }

    /// Submits the encoder, and gives what the buffer then holds.
    pub fn read(&self, mut encoder: wgpu::CommandEncoder, buffer: &wgpu::Buffer) -> Vec<f32> {
        let copy = self.buffer(buffer.size() as usize, Usages::COPY_DST | Usages::MAP_READ);
        encoder.copy_buffer_to_buffer(buffer, 0, &copy, 0, None);
        encoder.map_buffer_on_submit(&copy, wgpu::MapMode::Read, .., Result::unwrap);
        self.finish(encoder);
        bytemuck::pod_collect_to_vec(&copy.get_mapped_range(..).unwrap())
    }

    /// The positions and the normals of an object.
    pub fn show(&self, player: &mut Player<impl Read + Seek>, object: usize, time: f64) -> [Vec<f32>; 2] {
        let values = player.decoder().mesh(object, time).unwrap().map_or(0, |mesh| 3 * mesh.vertices());
        let buffer = &self.buffer(8 * values + 4, Usages::STORAGE | Usages::COPY_SRC);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let target = Target { buffer, stride: 12, position: 0, normal: Some(4 * values as u32).filter(|_| values > 0) };
        player.record(&mut encoder, object, time, target).unwrap();
        let all = self.read(encoder, buffer);
        [all[..values].to_vec(), all[values..2 * values].to_vec()]
    }
}
