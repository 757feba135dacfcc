//! Clips, back ends and a round trip whose checks use none of the crate's own measures.
#![allow(dead_code, reason = "each test binary uses its own share")]

pub mod bakes;
pub mod caches;
pub mod cases;
pub mod clips;
pub mod folder;
pub mod liar;
pub mod limit;
pub mod parts;
pub mod stage;

use std::io::{Cursor, Write};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use i3d_gpu::backend::Backend;
use i3d_gpu::backend::cpu::Cpu;
use i3d_gpu::backend::gpu::{Adapter, Gpu, Tuning, adapters};
use i3d_gpu::encode::{Encoder, Options, Outcome};
use i3d_gpu::io::generated::grid;
use i3d_gpu::scene::{Clip, Frame, Scene, Sink, Source, Topology};
use i3d_gpu::{Decoder, Result, Summary};

/// The best adapter. Without one a test fails in CI, and elsewhere says that it was skipped.
pub fn adapter() -> Option<&'static Adapter> {
    static ALL: LazyLock<Vec<Adapter>> = LazyLock::new(adapters);
    if ALL.is_empty() {
        assert!(std::env::var_os("CI").is_none(), "CI needs a GPU adapter");
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        // The test harness would swallow `eprintln!`.
        std::io::stderr().write_all(format!("SKIPPED the GPU part of {test}: no GPU adapter\n").as_bytes()).unwrap();
    }
    ALL.first()
}

pub fn gpu(tuning: Tuning) -> Option<Arc<dyn Backend>> {
    Some(Arc::new(Gpu::open(adapter()?, tuning).unwrap()))
}

/// The GPU that most tests share, so that its shaders compile once.
pub fn shared_gpu() -> Option<Arc<dyn Backend>> {
    static GPU: LazyLock<Option<Arc<dyn Backend>>> = LazyLock::new(|| gpu(Tuning::default()));
    adapter().and(GPU.clone())
}

/// Options for each back end, with no fallback to hide a failure.
pub fn on_each_backend() -> Vec<Options> {
    let backends = [Arc::new(Cpu) as Arc<dyn Backend>].into_iter().chain(shared_gpu());
    backends.map(|backend| Options { backend, fallback: false, ..Options::default() }).collect()
}

/// A clip from the position of each vertex in each frame.
pub fn clip(topology: Topology, frames: usize, mut position: impl FnMut(usize, usize) -> [f64; 3]) -> Clip {
    let topology = Arc::new(topology);
    let frames = (0..frames).map(|frame| {
        let values: Vec<f32> = (0..topology.vertices()).flat_map(|v| position(v, frame).map(|x| x as f32)).collect();
        Frame::single_mesh(frame as f64, &topology, values)
    });
    Clip::new(Scene::single_mesh("test"), frames.collect())
}

/// A point of a rippling unit sheet of `side` x `side` vertices.
pub fn ripple(side: usize, vertex: usize, frame: usize) -> [f64; 3] {
    let (x, y, time) = ((vertex % side) as f64 / side as f64, (vertex / side) as f64 / side as f64, frame as f64);
    let wave = 7.0 * x + 3.0 * y * y - 0.2 * time;
    [
        x + 0.02 * wave.cos(),
        y + 0.01 * (9.0 * x * y + 0.13 * time).sin(),
        0.1 * (wave + (5.0 * y + 0.07 * time).sin()).sin(),
    ]
}

pub fn rippling(side: usize, frames: usize) -> Clip {
    clip(grid(side), frames, |vertex, frame| ripple(side, vertex, frame))
}

/// Several grids of one size as one mesh.
pub fn grids(side: usize, count: usize) -> Topology {
    let (one, size) = (grid(side), (side * side) as u32);
    let corners = (0..count as u32).flat_map(|piece| one.corners().iter().map(move |vertex| vertex + piece * size));
    Topology::new(count * side * side, one.sizes().repeat(count), corners.collect()).unwrap()
}

pub fn encode(clip: &Clip, tolerances: &[f64], options: Options) -> Result<(Vec<u8>, Outcome)> {
    let mut encoder = Encoder::new(Vec::new(), clip.scene(), tolerances, options)?;
    clip.frames().iter().try_for_each(|frame| encoder.push(frame))?;
    encoder.finish()
}

pub fn decode(bytes: &[u8]) -> Result<Clip> {
    Clip::read(&mut Decoder::new(Cursor::new(bytes))?)
}

/// The bytes of each chunk, from its tag to the end of its payload.
pub fn chunks(file: &[u8]) -> Vec<Range<usize>> {
    let at = |start: usize| start..start + 8 + u32::from_le_bytes(file[start + 4..][..4].try_into().unwrap()) as usize;
    std::iter::successors(Some(at(12)), |last| (last.end + 16 < file.len()).then(|| at(last.end + 4))).collect()
}

pub fn position(clip: &Clip, vertex: usize, frame: usize) -> [f32; 3] {
    clip.frames()[frame].vertices(0).unwrap().values.as_chunks().0[vertex]
}

pub fn bits(clip: &Clip, vertex: usize, frame: usize) -> [u32; 3] {
    position(clip, vertex, frame).map(f32::to_bits)
}

/// The worst error of one property. Times and topologies must be equal.
pub fn worst_error(source: &Clip, decoded: &Clip, property: usize) -> f64 {
    assert_eq!(source.times(), decoded.times());
    let (channels, mut worst) = (source.scene().properties[property].channels, 0.0f64);
    for (a, b) in source.frames().iter().zip(decoded.frames()) {
        let [a, b] = [a, b].map(|frame| frame.vertices(property));
        assert_eq!(a.map(|a| (&a.topology, a.values.len())), b.map(|b| (&b.topology, b.values.len())));
        for (a, b) in a.iter().zip(b).flat_map(|(a, b)| a.values.chunks(channels).zip(b.values.chunks(channels))) {
            let squared: f64 = a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum();
            assert!(!squared.is_nan());
            worst = worst.max(squared.sqrt());
        }
    }
    worst
}

pub struct Trip {
    pub bytes: Vec<u8>,
    pub outcome: Outcome,
    pub decoded: Clip,
    pub summary: Summary,
}

/// Encodes and decodes a single mesh, and asserts the bound.
pub fn round_trip(clip: &Clip, tolerance: f64, options: Options) -> Trip {
    let (bounded, name) = (options.preset.is_none(), options.backend.name());
    let (bytes, outcome) = encode(clip, &[tolerance], options).unwrap_or_else(|error| panic!("{name}: {error}"));
    let decoded = decode(&bytes).unwrap();
    let worst = worst_error(clip, &decoded, 0);
    assert!(!bounded || worst <= tolerance, "{name}: {worst} is beyond {tolerance}");
    assert_eq!(outcome.deviations[0].worst, worst, "the reported error is not the real one");
    Trip { summary: Decoder::new(Cursor::new(&bytes)).unwrap().summary().unwrap(), bytes, outcome, decoded }
}

impl Trip {
    /// Whether no segment is lossless. A tiny clip is smaller that way, and would test little.
    pub fn is_lossy(&self) -> bool {
        !self.summary.properties[0].forms.contains(&"lossless")
    }

    pub fn part(&self, name: &str) -> u64 {
        self.summary.parts.iter().find(|part| part.0 == name).map_or(0, |part| part.1)
    }
}
