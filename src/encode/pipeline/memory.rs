//! How `--memory` is divided. A quarter is the jobs' workspace; the rest holds the meshes and their windows.
//!
//! The workspace limits a submesh, and the rest a window. So less memory cuts a mesh in space long before it cuts it in
//! time, which costs far more bytes. Segments and packs are also kept short enough to decode within the same memory.

use crate::decode::memory::{self as decoded, Needs, SegmentSize};
use crate::encode::options::{Check, Options, Settings};
use crate::encode::track::{exact, normals};
use crate::error::{Result, ensure};
use crate::format::cuts::OVERLAP;
use crate::format::limits;
use crate::scene::{Frame, Kind, Scene, Timing, Value};

/// The most bytes for each value of one frame, whatever the window: faces, graph and layouts.
const PER_FRAME_VALUE: u64 = 250;
/// For each value of a frame's normals: a few frames on their way to the window, which holds them compact.
const PER_NORMAL_VALUE: u64 = 20;
/// For coding a pack of normals: for each slot, and for each distinct normal of each sample.
const PER_SLOT: u64 = 64;
const PER_OFFSET: u64 = 80;
/// For coding a pack of exact samples, for each of their bytes.
const PER_EXACT_BYTE: u64 = 8;
/// For each particle in each frame of a window that is coded: its place, its positions' path, and a property three times.
const PER_PARTICLE: u64 = 64;
/// For each value in a window: itself, and a few frames on their way there.
const PER_WINDOW_VALUE: f64 = 4.25;
/// For each value of a job, if the motion is noise: its coefficient, symbol, context and correction.
const PER_JOB_VALUE: u64 = 14;
/// The same where a device does the work, and the CPU checks a sample. To check all, it needs what a decoder does.
const PER_SAMPLED_JOB_VALUE: u64 = 3;
/// The workspace is one part in so many.
const WORKSPACE: u64 = 4;
/// The samples of the packs that are being coded take up to one part in so many.
const PACKS: u64 = 16;
/// The spans that have no sample in a frame keep at least one part in so many.
const IDLE: u64 = 16;
/// The frames that are split among their submeshes at once take up to one part in so many.
const SPLITTING: u64 = 64;
/// A decoder gets one part in so many for what the index and the chunks take beyond the usual.
const INDEX: u64 = 64;
/// No clip is refused for less memory than this, since a process needs as much anyway.
const BASELINE: u64 = 64 << 20;
/// What an allocator keeps for each thread of a pool.
const PER_THREAD: u64 = 8 << 20;
const VALUE: u64 = size_of::<f32>() as u64;

impl Options {
    /// About the most bytes that coding so many frames like this one takes, which is within [`memory`](Self::memory).
    pub fn memory_for(&self, scene: &Scene, frame: &Frame, frames: usize) -> u64 {
        let values: usize = scene.lossy().filter_map(|property| frame.floats(property)).map(|it| it.len()).sum();
        let window = Settings::new(self).map_or(0, |settings| settings.segment_frames + OVERLAP);
        // One window is in work while the next fills, and a third may queue.
        let held = PER_WINDOW_VALUE * frames.min(3 * window) as f64;
        let in_work = PER_JOB_VALUE * frames.min(window) as u64;
        (values as u64 * (PER_FRAME_VALUE + held as u64 + in_work)).min(self.memory)
    }
}

/// The most values in a job that fits the workspace of this memory.
pub fn job_values(memory: u64) -> usize {
    usize::try_from(memory / WORKSPACE / PER_JOB_VALUE).unwrap_or(usize::MAX)
}

/// How many jobs of so many values fit that workspace at once. `check` is theirs, if a device codes them.
///
/// The plan has room for the graph and the layouts of the meshes that go on. A job that ends its span needs its own,
/// for so many `own_values` of one frame.
pub fn concurrent_jobs(memory: u64, values: usize, own_values: usize, check: Option<Check>) -> u64 {
    let each = match check {
        None => PER_JOB_VALUE * values as u64,
        Some(Check::All) => decoded::loading_bytes(values as u64),
        Some(Check::Sample) => PER_SAMPLED_JOB_VALUE * values as u64,
    };
    concurrent_tasks(memory, each.max(PER_FRAME_VALUE * own_values as u64))
}

/// The same for any tasks that take so many bytes each.
pub fn concurrent_tasks(memory: u64, each: u64) -> u64 {
    memory.max(BASELINE) / WORKSPACE / each.max(1)
}

/// What a span of so many values holds with some `frames` in its window, and once it has had windows of some length.
pub fn span_bytes(values: usize, frames: usize, windows: Option<usize>, has_normals: bool) -> u64 {
    let frames = frames.max(windows.unwrap_or(0)) as u64 * if has_normals { 2 } else { 1 };
    values as u64 * (VALUE * frames + if windows.is_some() { PER_FRAME_VALUE } else { 0 })
}

/// The most bytes for the open spans that have no sample in the latest frame, beside those that have and are `active`.
pub fn for_idle_spans(memory: u64, active: u64) -> u64 {
    let memory = memory.max(BASELINE);
    (memory - memory / WORKSPACE).saturating_sub(active).max(memory / IDLE)
}

/// The bytes for the samples of the packs that are being coded.
pub fn for_packs(memory: u64) -> u64 {
    memory / PACKS
}

/// What coding a pack takes, if each of its samples has so many slots and distinct normals.
pub fn normals_workspace(slots: usize, distinct: usize, samples: usize) -> u64 {
    PER_SLOT * slots as u64 + PER_OFFSET * distinct as u64 * samples as u64
}

/// The same for exact samples of so many bytes in all, which may be predicted over so many corners.
pub fn exact_workspace(bytes: u64, corners: usize) -> u64 {
    PER_EXACT_BYTE * bytes + decoded::surface_bytes(corners as u64)
}

/// The same for a cloud's window, with so many particles in all its frames.
pub fn cloud_workspace(samples: usize) -> u64 {
    PER_PARTICLE * samples as u64
}

/// The particles in all its frames with which such a window fills the workspace.
pub fn cloud_samples(memory: u64) -> usize {
    (memory.max(BASELINE) / WORKSPACE / PER_PARTICLE).min(limits::CLOUD_SAMPLES as u64 / 2) as usize
}

/// How long the memory lets packs be.
#[derive(Clone, Copy)]
pub struct PackLimits {
    /// The share of a full pack that exact samples may fill.
    pub exact_share: f64,
    /// Whether a pack of normals must end with its window, and be no longer than one.
    pub is_tight: bool,
    window_frames: usize,
    workspace: u64,
}

impl PackLimits {
    /// The most samples in a pack, if each has so many slots and distinct normals.
    pub fn samples_of_normals(&self, slots: usize, distinct: usize) -> usize {
        let for_samples = self.workspace.saturating_sub(normals_workspace(slots, 0, 0));
        let fitting = (for_samples / normals_workspace(0, distinct, 1).max(1)).min(normals::SAMPLES as u64) as usize;
        if self.is_tight { fitting.min(self.window_frames) } else { fitting }.max(OVERLAP)
    }
}

/// What one frame asks of the memory.
#[derive(Default)]
pub struct Load {
    /// The values of the vertex properties that move, and of their normals.
    vertex_values: u64,
    normal_values: u64,
    /// The bytes of those normals in a window, and of the decoded positions that they are coded against.
    compact_normals: u64,
    shaded_positions: u64,
    /// The bytes of one full pack of each exact property, and those of the exact constants.
    exact_packs: u64,
    exact_constants: u64,
    /// What a decoder needs of the frame whatever the segments' length: for what moves, and for constants.
    decoded_meshes: Needs,
    decoded_constants: Needs,
    /// What it needs for the full packs of exact samples.
    decoded_packs: u64,
}

impl Load {
    /// Before the first frame.
    pub fn new(scene: &Scene) -> Self {
        let items = scene.objects.len() + scene.properties.len();
        Self { decoded_constants: Needs::of_items(items as u64), ..Self::default() }
    }

    /// That of the frame after this one's. `positions` are each object's, and `sampled` has no constant twice.
    ///
    /// `compact_normals` are the bytes that the window holds of its changing normals.
    pub fn next(
        &self,
        scene: &Scene,
        positions: &[Option<usize>],
        frame: &Frame,
        sampled: &[usize],
        compact_normals: u64,
    ) -> Self {
        let Self { decoded_constants, exact_constants, .. } = *self;
        let mut load = Self { decoded_constants, exact_constants, compact_normals, ..Self::default() };
        for &index in sampled {
            let property = &scene.properties[index];
            let Some(value) = &frame.values[index] else { continue };
            let moves = u64::from(property.timing != Timing::Constant);
            let bytes = value.bytes().len();
            let one_sample = match (property.kind, value) {
                (_, Value::Vertices(sample)) => {
                    load.vertex_values += moves * sample.values.len() as u64;
                    let vertices = sample.topology.vertices() as u64;
                    Needs::of_segment(SegmentSize {
                        vertices,
                        faces_and_corners: (sample.topology.sizes().len() + sample.topology.corners().len()) as u64,
                        submeshes: 1,
                        largest_submesh: vertices,
                        frames: 1 + moves,
                        channels: property.channels as u64,
                    })
                }
                (Kind::Normal, _) => {
                    let shaded = positions[property.object].and_then(|positions| frame.vertices(positions));
                    let corners = shaded.map_or(0, |it| it.topology.corners().len() as u64);
                    load.normal_values += moves * bytes as u64 / VALUE;
                    load.shaded_positions += moves * VALUE * shaded.map_or(0, |it| it.values.len() as u64);
                    Needs::of_normals(corners.max(bytes as u64 / (3 * VALUE)), 1 + moves, 0)
                }
                _ => {
                    let samples = moves * exact::pack_samples(bytes) as u64;
                    load.exact_packs += samples * bytes as u64;
                    load.exact_constants += (1 - moves) * bytes as u64;
                    load.decoded_packs += Needs::of_exact(samples, samples * bytes as u64, true).least();
                    Needs::of_exact(1, bytes as u64, moves == 1)
                }
            };
            let total = if moves == 1 { &mut load.decoded_meshes } else { &mut load.decoded_constants };
            *total = total.and(one_sample);
        }
        load
    }

    /// The share of their usual length that segments and packs may have, if a decoder is to fit the same memory.
    fn decodable_share(&self, memory: u64, settings: &Settings) -> f64 {
        // Shorter segments would not save a scene whose constants alone are too large.
        let can_fit = self.decoded_constants.least() <= memory - memory / WORKSPACE;
        let frame = if can_fit { self.decoded_meshes.and(self.decoded_constants) } else { self.decoded_meshes };
        let loading = decoded::loading_bytes(settings.job_values as u64).max(frame.loading);
        let fixed = frame.held + loading + memory / INDEX;
        let segments = decoded::held_bytes(self.vertex_values * (settings.segment_frames + OVERLAP) as u64);
        let wanted = segments + self.decoded_packs;
        (memory.saturating_sub(fixed) as f64 / wanted.max(1) as f64).min(1.0)
    }
}

/// The plan for frames like one.
#[derive(Clone, Copy)]
pub struct MemoryPlan {
    /// What the frame adds to the windows of all vertex properties.
    pub frame_values: u64,
    /// The most frames between two cuts.
    pub longest: usize,
    pub packs: PackLimits,
    /// The vertex values' share of the bytes that a window holds.
    vertex_share: f64,
    /// The most bytes of frames that are split among their submeshes at once.
    pub splitting: u64,
    /// The bytes beyond one window that the frames in work may take, and as many for those that queue.
    spare: u64,
}

impl MemoryPlan {
    /// Fails unless at least the shortest segments fit.
    pub fn new(memory: u64, settings: &Settings, load: &Load) -> Result<Self> {
        let fixed = PER_FRAME_VALUE * load.vertex_values + PER_NORMAL_VALUE * load.normal_values;
        // Normals wait in the window too. The decoded positions that they wait for take the place of the source's.
        let frame_bytes = load.vertex_values as f64 * PER_WINDOW_VALUE + load.compact_normals as f64;
        let least = (fixed + (2.0 * OVERLAP as f64 * frame_bytes) as u64) * WORKSPACE / (WORKSPACE - 1);
        ensure!(
            least <= memory.max(BASELINE),
            OverLimit,
            "a frame of {} values needs at least {} MiB, and more for a small file; raise --memory",
            load.vertex_values + load.normal_values,
            least.div_ceil(1 << 20)
        );

        let exact_share = load.decodable_share(memory, settings);
        let open_exact = (exact_share * load.exact_packs as f64) as u64;
        let open_normals = normals::SAMPLES as u64 * (load.compact_normals + load.shaded_positions);
        let in_work = for_packs(memory).min(open_exact + open_normals);
        // As for a decoder, shorter segments would not save a scene whose constants alone are too large.
        let constants = load.exact_constants.min(memory / WORKSPACE);
        let for_frames = (memory - memory / WORKSPACE).saturating_sub(fixed + open_exact + in_work + constants);

        let decodable = exact_share * (settings.segment_frames + OVERLAP) as f64;
        let fitting = decodable.min(for_frames as f64 / frame_bytes.max(1.0)) as usize;
        let longest = fitting.saturating_sub(OVERLAP).clamp(OVERLAP, settings.segment_frames);
        let vertex_bytes = VALUE * load.vertex_values;
        let window = (vertex_bytes + load.compact_normals) * (longest + OVERLAP) as u64;
        let is_tight = window + open_normals > for_frames;
        let workspace = memory.max(BASELINE) / WORKSPACE;
        // Only what is spare depends on the threads, since that changes no byte.
        let threads = PER_THREAD * rayon::current_num_threads() as u64;
        Ok(Self {
            frame_values: load.vertex_values,
            longest,
            packs: PackLimits { exact_share, is_tight, window_frames: longest + OVERLAP, workspace },
            vertex_share: (1 + vertex_bytes) as f64 / (1 + vertex_bytes + load.compact_normals) as f64,
            splitting: memory / SPLITTING,
            spare: for_frames.saturating_sub(window + if is_tight { 0 } else { open_normals } + threads) / 2,
        })
    }

    /// The most bytes of frames, of this size each, that windows and unfinished jobs may hold together.
    ///
    /// Normals are not counted, but room is left for those that go with the vertices.
    pub fn held_bytes(&self, frame_bytes: u64) -> u64 {
        let window = frame_bytes.min(VALUE * self.frame_values) * (self.longest + OVERLAP) as u64;
        window + ((self.vertex_share * self.spare as f64) as u64).min(window.max(BASELINE))
    }

    /// How many frames of this size may queue before the coordinator.
    pub fn queued_frames(&self, frame_bytes: u64) -> usize {
        (self.spare / frame_bytes.max(1)).clamp(OVERLAP as u64, self.longest as u64) as usize
    }
}
