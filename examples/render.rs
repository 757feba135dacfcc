//! Plays a clip on a wgpu device, as a game would, and saves some moments of it side by side.
//!
//!     cargo run --example render -- CLIP.i3d STRIP.png
//!
//! No vertex passes through the CPU: the player writes into the buffer that the render pass then draws.

use std::error::Error;
use std::fs::File;

use i3d_gpu::Decoder;
use i3d_gpu::gpu::{Player, Shaders, Target, wgpu};
use i3d_gpu::metrics::Bounds;
use i3d_gpu::scene::{Primitive, Source};
use wgpu::BufferUsages as Usages;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

const MOMENTS: u32 = 5;
const SIDE: u32 = 256;
/// A position, then a normal.
const STRIDE: u32 = 24;
const SIZE: wgpu::Extent3d = wgpu::Extent3d { width: MOMENTS * SIDE, height: SIDE, depth_or_array_layers: 1 };
const COLOUR: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8UnormSrgb;
const DEPTH: wgpu::TextureFormat = wgpu::TextureFormat::Depth32Float;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [clip, picture] = &arguments[..] else { return Err("usage: render CLIP.i3d STRIP.png".into()) };
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;

    let mut decoder = Decoder::new(File::open(clip)?)?;
    decoder.prepare_ahead()?;
    let (first, period) = (*decoder.times().first().ok_or("the clip has no frames")?, decoder.period());
    let mut objects = 0..decoder.scene().objects.len();
    let object = objects.find(|&it| decoder.positions(it).is_some()).ok_or("the clip has no vertices")?;
    let mesh = decoder.mesh(object, first)?.filter(|mesh| mesh.primitive() == Primitive::Triangles);
    let mesh = mesh.ok_or("this example draws the first object, which must have faces")?;
    // Only to aim the camera.
    let mut positions = vec![0.0; 3 * mesh.vertices()];
    decoder.fill_mesh(object, first, &mut positions, None)?;
    let pipeline = pipeline(&device, &Bounds::of(&positions, 3));

    let mut player = Player::new(&Shaders::new(&device), decoder);
    let (contents, usage) = (bytemuck::cast_slice(mesh.indices()), Usages::INDEX);
    let indices = device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage });
    let vertices = buffer(&device, STRIDE * mesh.vertices() as u32, Usages::VERTEX | Usages::STORAGE);
    let target = Target { buffer: &vertices, stride: STRIDE, position: 0, normal: Some(12) };

    let [colour, depth] = [COLOUR, DEPTH].map(|format| texture(&device, format));
    for moment in 0..MOMENTS {
        let mut encoder = device.create_command_encoder(&Default::default());
        let shown =
            player.record(&mut encoder, object, first + period * f64::from(moment) / f64::from(MOMENTS), target)?;
        if shown.is_none_or(|shown| shown.indices() != mesh.indices()) {
            return Err("the faces change, and this example uploads them once".into());
        }
        let mut pass = begin(&mut encoder, &colour, &depth);
        pass.set_viewport((moment * SIDE) as f32, 0.0, SIDE as f32, SIDE as f32, 0.0, 1.0);
        pass.set_pipeline(&pipeline);
        pass.set_vertex_buffer(0, vertices.slice(..));
        pass.set_index_buffer(indices.slice(..), wgpu::IndexFormat::Uint32);
        pass.draw_indexed(0..mesh.indices().len() as u32, 0, 0..1);
        drop(pass);
        queue.submit([encoder.finish()]);
    }
    save(&device, &queue, &colour, File::create(picture)?)
}

// The rest is what any renderer has.

fn buffer(device: &wgpu::Device, bytes: u32, usage: Usages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor { label: None, size: bytes.into(), usage, mapped_at_creation: false })
}

fn texture(device: &wgpu::Device, format: wgpu::TextureFormat) -> wgpu::Texture {
    device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: SIZE,
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
        texture_binding_view_dimension: None,
    })
}

fn pipeline(device: &wgpu::Device, bounds: &Bounds) -> wgpu::RenderPipeline {
    let ([x, y, z], size) = ([0, 1, 2].map(|axis| bounds.0[axis].0.midpoint(bounds.0[axis].1)), bounds.size());
    let source = format!(
        "struct Lit {{ @builtin(position) place: vec4f, @location(0) normal: vec3f }}
        const VIEW = mat3x3f(0.8, -0.3, 0.52, 0.0, 0.87, 0.5, -0.6, -0.4, 0.69);
        @vertex fn place(@location(0) position: vec3f, @location(1) normal: vec3f) -> Lit {{
            let seen = VIEW * (position - vec3f({x:?}, {y:?}, {z:?})) / {size:?};
            return Lit(vec4(1.5 * seen.xy, 0.5 - 0.1 * seen.z, 1.0), VIEW * normal);
        }}
        @fragment fn shade(lit: Lit) -> @location(0) vec4f {{
            return vec4(vec3(0.2, 0.45, 0.8) * (0.1 + abs(normalize(lit.normal).z)), 1.0);
        }}"
    );
    let source = wgpu::ShaderSource::Wgsl(source.into());
    let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let attributes = &wgpu::vertex_attr_array![0 => Float32x3, 1 => Float32x3];
    let buffers =
        &[Some(wgpu::VertexBufferLayout { array_stride: STRIDE.into(), step_mode: Default::default(), attributes })];
    let (targets, options) = (&[Some(COLOUR.into())], wgpu::PipelineCompilationOptions::default);
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState { module, entry_point: None, compilation_options: options(), buffers },
        fragment: Some(wgpu::FragmentState { module, entry_point: None, compilation_options: options(), targets }),
        depth_stencil: Some(wgpu::DepthStencilState {
            format: DEPTH,
            depth_write_enabled: Some(true),
            depth_compare: Some(wgpu::CompareFunction::Less),
            stencil: Default::default(),
            bias: Default::default(),
        }),
        primitive: Default::default(),
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}

fn begin<'a>(
    encoder: &'a mut wgpu::CommandEncoder,
    colour: &wgpu::Texture,
    depth: &wgpu::Texture,
) -> wgpu::RenderPass<'a> {
    let ([view, depth], store) = ([colour, depth].map(|it| it.create_view(&Default::default())), wgpu::StoreOp::Store);
    let ops = wgpu::Operations { load: wgpu::LoadOp::Load, store };
    let depth_ops = Some(wgpu::Operations { load: wgpu::LoadOp::Clear(1.0), store });
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(wgpu::RenderPassColorAttachment {
            view: &view,
            depth_slice: None,
            resolve_target: None,
            ops,
        })],
        depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
            view: &depth,
            depth_ops,
            stencil_ops: None,
        }),
        ..Default::default()
    })
}

fn save(device: &wgpu::Device, queue: &wgpu::Queue, colour: &wgpu::Texture, file: File) -> Result<(), Box<dyn Error>> {
    let buffer = &buffer(device, 4 * SIZE.width * SIZE.height, Usages::COPY_DST | Usages::MAP_READ);
    let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * SIZE.width), ..Default::default() };
    let mut encoder = device.create_command_encoder(&Default::default());
    encoder.copy_texture_to_buffer(colour.as_image_copy(), wgpu::TexelCopyBufferInfo { buffer, layout }, SIZE);
    queue.submit([encoder.finish()]);
    buffer.map_async(wgpu::MapMode::Read, .., drop);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    let mut png = png::Encoder::new(file, SIZE.width, SIZE.height);
    png.set_color(png::ColorType::Rgba);
    Ok(png.write_header()?.write_image_data(&buffer.get_mapped_range(..)?)?)
}
