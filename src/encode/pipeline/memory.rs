//! How `--memory` is divided. A quarter is the jobs' workspace; the rest holds the meshes and their windows.
//!
//! The workspace limits a submesh, and the rest a window. So less memory cuts a mesh in space long before it cuts it in
//! time, which costs far more bytes. Segments and packs are also kept short enough to decode within the same memory.

use crate::decode::memory as decoded;
use crate::encode::options::{Check, Options, Settings};
use crate::encode::track::{exact, normals};
use crate::error::{Result, ensure};
use crate::format::cuts::OVERLAP;
use crate::scene::{Frame, Kind, Scene, Timing, Value, Vertices};

/// The most bytes for each value of one frame, whatever the window: faces, graph and layouts.
const PER_FRAME_VALUE: u64 = 250;
/// For each value in a window: itself, and a few frames on their way there.
const PER_WINDOW_VALUE: f64 = 4.25;
/// For each value of a job, if the motion is noise: its coefficient, symbol, context and correction.
const PER_JOB_VALUE: u64 = 14;
/// The same where a device does the work, and the CPU checks a sample. To check all, it needs what a decoder does.
const PER_SAMPLED_JOB_VALUE: u64 = 3;
/// The workspace is one part in so many.
const WORKSPACE: u64 = 4;
/// A source gets one part in so many for the frames that it reads ahead.
const READING: u64 = 16;
/// A decoder gets one part in so many for the index.
const INDEX: u64 = 64;
/// No clip is refused for less memory than this, since a process needs as much anyway.
const BASELINE: u64 = 64 << 20;
const VALUE: u64 = size_of::<f32>() as u64;

impl Options {
    /// The bytes that are left to a source for [reading ahead](crate::scene::Source::foresee).
    pub(crate) fn memory_for_reading(&self) -> u64 {
        self.memory / READING
    }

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
pub fn concurrent_jobs(memory: u64, values: usize, check: Option<Check>) -> u64 {
    let each = match check {
        None => PER_JOB_VALUE * values as u64,
        Some(Check::All) => decoded::loading_bytes(values as u64),
        Some(Check::Sample) => PER_SAMPLED_JOB_VALUE * values as u64,
    };
    memory.max(BASELINE) / WORKSPACE / each.max(1)
}

/// What one frame asks of the memory.
#[derive(Default)]
pub struct Load {
    /// The values of the vertex properties that move, and of their normals.
    vertex_values: u64,
    normal_values: u64,
    /// What a decoder holds of the frame whatever the segments' length: for what moves, and for constants.
    decoded_meshes: u64,
    decoded_constants: u64,
    /// What it holds for full packs of normals and of exact samples.
    decoded_packs: u64,
}

impl Load {
    /// That of the frame after this one's. `positions` are each object's, and `sampled` has no constant twice.
    pub fn next(&self, scene: &Scene, positions: &[Option<usize>], frame: &Frame, sampled: &[usize]) -> Self {
        let mut load = Self { decoded_constants: self.decoded_constants, ..Self::default() };
        for &index in sampled {
            let property = &scene.properties[index];
            let Some(value) = &frame.values[index] else { continue };
            let moves = u64::from(property.timing != Timing::Constant);
            let bytes = value.bytes().len();
            let one_sample = match (property.kind, value) {
                (_, Value::Vertices(sample)) => {
                    load.vertex_values += moves * sample.values.len() as u64;
                    decoded::mesh_bytes(sample.topology.vertices() as u64, faces_and_corners(sample))
                        + (1 - moves) * decoded::held_bytes(sample.values.len() as u64)
                }
                (Kind::Normal, _) => {
                    let shaded = positions[property.object].and_then(|positions| frame.vertices(positions));
                    let slots = shaded.map_or(0, faces_and_corners).max(bytes as u64 / (3 * VALUE));
                    let samples = normals::pack_samples(slots as usize) as u64;
                    load.normal_values += moves * bytes as u64 / VALUE;
                    load.decoded_packs +=
                        moves * (decoded::normals_bytes(slots, samples) - decoded::normals_bytes(slots, 1));
                    decoded::normals_bytes(slots, 1)
                }
                _ => {
                    load.decoded_packs += moves * decoded::exact_bytes((bytes * exact::pack_samples(bytes)) as u64);
                    decoded::exact_bytes(bytes as u64)
                }
            };
            *if moves == 1 { &mut load.decoded_meshes } else { &mut load.decoded_constants } += one_sample;
        }
        load
    }

    /// The share of their usual length that segments and packs may have, if a decoder is to fit the same memory.
    fn decodable_share(&self, memory: u64, settings: &Settings) -> f64 {
        // Shorter segments would not save a scene whose constants alone are too large, so those count only so far.
        let constants = self.decoded_constants.min(memory / WORKSPACE);
        let fixed =
            self.decoded_meshes + constants + decoded::loading_bytes(settings.job_values as u64) + memory / INDEX;
        let wanted =
            decoded::held_bytes(self.vertex_values * (settings.segment_frames + OVERLAP) as u64) + self.decoded_packs;
        (memory.saturating_sub(fixed) as f64 / wanted.max(1) as f64).min(1.0)
    }
}

fn faces_and_corners(sample: &Vertices) -> u64 {
    (sample.topology.sizes().len() + sample.topology.corners().len()) as u64
}

/// The plan for frames like one.
#[derive(Clone, Copy)]
pub struct MemoryPlan {
    /// What the frame adds to the windows of all vertex properties.
    pub frame_values: u64,
    /// The most frames between two cuts.
    pub longest: usize,
    /// The share of its usual samples that a pack may have.
    pub pack_share: f64,
    /// The bytes beyond one window that the frames in work may take, and as many for those that queue.
    spare: u64,
}

impl MemoryPlan {
    /// Fails unless at least the shortest segments fit.
    pub fn new(memory: u64, settings: &Settings, load: &Load) -> Result<Self> {
        // Normals have no graph or layouts, but they wait in the window, and with them the decoded positions.
        let fixed = PER_FRAME_VALUE * (load.vertex_values + load.normal_values / 4);
        let window_values = load.vertex_values + load.normal_values + load.normal_values.min(load.vertex_values);
        let frame_bytes = window_values as f64 * PER_WINDOW_VALUE;
        let least = (fixed + (2.0 * OVERLAP as f64 * frame_bytes) as u64) * WORKSPACE / (WORKSPACE - 1);
        ensure!(
            least <= memory.max(BASELINE),
            OverLimit,
            "a frame of {} values needs at least {} MiB, and more for a small file; raise --memory",
            load.vertex_values + load.normal_values,
            least.div_ceil(1 << 20)
        );

        let for_frames = (memory - memory / WORKSPACE).saturating_sub(fixed);
        let pack_share = load.decodable_share(memory, settings);
        let decodable = pack_share * (settings.segment_frames + OVERLAP) as f64;
        let fitting = decodable.min(for_frames as f64 / frame_bytes.max(1.0)) as usize;
        let longest = fitting.saturating_sub(OVERLAP).clamp(OVERLAP, settings.segment_frames);
        let window = VALUE * window_values * (longest + OVERLAP) as u64;
        Ok(Self { frame_values: load.vertex_values, longest, pack_share, spare: for_frames.saturating_sub(window) / 2 })
    }

    /// The most bytes of frames, of this size each, that windows and unfinished jobs may hold together.
    pub fn held_bytes(&self, frame_bytes: u64) -> u64 {
        let window = frame_bytes.min(VALUE * self.frame_values) * (self.longest + OVERLAP) as u64;
        window + self.spare.min(window.max(BASELINE))
    }

    /// How many frames of this size may queue before the coordinator.
    pub fn queued_frames(&self, frame_bytes: u64) -> usize {
        (self.spare / frame_bytes.max(1)).clamp(OVERLAP as u64, self.longest as u64) as usize
    }
}
