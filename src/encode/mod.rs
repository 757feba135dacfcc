//! The encoder: one file per stage, and [`Encoder`], which feeds them frame by frame.

mod ablation;
mod analysis;
mod cast;
mod check;
mod cloth;
pub(crate) mod cluster;
mod cut;
mod engine;
mod knobs;
mod options;
mod outliers;
mod pca;
mod plan;
mod precision;
mod prepare;
mod probe;
mod quantise;
mod recombine;
mod reference;
mod region;
mod reuse;
mod rigid;
mod sample;
mod scope;
mod segment;
mod span;
mod trial;

use std::io::Write;

#[doc(hidden)]
pub use ablation::Ablation;
use engine::Engine;
pub use engine::{Stage, Timings};
pub use options::{Effort, Options, Preset};
use span::Span;

use crate::coding::data;
use crate::error::{Context, Result, ensure};
use crate::format::container::{ChunkWriter, Tag};
use crate::format::index::{Index, Track};
use crate::format::limits;
use crate::metrics::Deviation;
use crate::scene::{Frame, Kind, Scene, Sink, Value, Vertices};

/// Writes an `.i3d` file from frames [pushed](Sink::push) one at a time.
///
/// It holds one window of frames per vertex property, and writes each segment as it closes, without seeking. Before
/// that, the CPU decodes the segment's bytes and checks every sample. After an error the output is of no use.
pub struct Encoder<W> {
    chunks: ChunkWriter<W>,
    engine: Engine,
    index: Index,
    states: Vec<TrackState>,
    raw_bytes: u64,
}

/// What the encoder keeps for one property between frames.
#[derive(Default)]
struct TrackState {
    tolerance: f64,
    span: Option<Span>,
    deviation: Deviation,
    /// The last exact sample, so that a repeat is stored once.
    latest: Option<Value>,
}

/// What an [`Encoder`] did.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The file's length.
    pub bytes: u64,
    /// The length of the same content uncompressed, at 4 bytes a number. A repeated exact sample counts once.
    pub raw_bytes: u64,
    /// For each property, the measured error of what a decoder gets.
    pub deviations: Vec<Deviation>,
    /// The back ends that coded something, in order.
    pub adapters: Vec<String>,
    /// Why the CPU took over, if it did.
    pub fallback: Option<String>,
    /// Where the time went.
    pub timings: Timings,
}

impl<W: Write> Encoder<W> {
    /// Starts a file. `tolerances` has one distance for each [`Kind::Vertex`] property, in order; 0 is lossless.
    pub fn new(output: W, scene: &Scene, tolerances: &[f64], options: Options) -> Result<Self> {
        scene.validate()?;
        let animated: Vec<usize> =
            (0..scene.properties.len()).filter(|&i| scene.properties[i].kind == Kind::Vertex).collect();
        ensure!(
            animated.len() == tolerances.len(),
            BadArgument,
            "{} tolerances for {} vertex properties",
            tolerances.len(),
            animated.len()
        );
        let engine = Engine::new(options, animated.len())?;
        let mut states: Vec<_> = scene.properties.iter().map(|_| TrackState::default()).collect();
        let mut tracks = vec![Track::default(); states.len()];
        for (&property, &tolerance) in animated.iter().zip(tolerances) {
            ensure!(
                tolerance >= 0.0 && tolerance.is_finite(),
                BadArgument,
                "the tolerance {tolerance} is not a distance"
            );
            states[property].tolerance = tolerance;
            tracks[property].tolerance = engine.settings.is_bounded().then_some(tolerance);
        }
        let index = Index { scene: scene.clone(), times: Vec::new(), tracks };
        Ok(Self { chunks: ChunkWriter::new(output)?, engine, index, states, raw_bytes: 0 })
    }

    /// Codes the frames that are left, and writes the index.
    pub fn finish(mut self) -> Result<(W, Outcome)> {
        (0..self.states.len()).try_for_each(|property| self.close_span(property))?;
        let (output, bytes) = self.chunks.finish(&self.index.write())?;
        let Engine { adapters, fallback, timings, .. } = self.engine;
        let deviations = self.states.iter().map(|state| state.deviation).collect();
        Ok((output, Outcome { bytes, raw_bytes: self.raw_bytes, deviations, adapters, fallback, timings }))
    }

    fn push_value(&mut self, property: usize, time: f64, value: &Value) -> Result<()> {
        let declared = &self.index.scene.properties[property];
        ensure!(
            value.kind() == declared.kind,
            BadArgument,
            "a {:?} sample for a {:?} property",
            value.kind(),
            declared.kind
        );
        let channels = declared.channels;
        match value {
            Value::Vertices(vertices) => self.push_vertices(property, time, vertices, channels)?,
            _ => self.push_exact(property, value, channels)?,
        }
        self.index.tracks[property].frames.push(self.index.times.len());
        Ok(())
    }

    fn push_exact(&mut self, property: usize, value: &Value, channels: usize) -> Result<()> {
        let whole = value.kind() == Kind::Text || value.bytes().len().is_multiple_of(4 * channels);
        ensure!(whole, BadArgument, "the values are not whole elements of {channels}");
        let (track, latest) = (&mut self.index.tracks[property], &mut self.states[property].latest);
        let chunk = match track.data.last() {
            Some(&chunk) if latest.as_ref().is_some_and(|latest| latest.bytes() == value.bytes()) => chunk,
            _ => {
                self.raw_bytes += value.bytes().len() as u64;
                self.chunks.write(Tag::Data, &data::write(value, channels))?
            }
        };
        track.data.push(chunk);
        *latest = Some(value.clone());
        Ok(())
    }

    fn push_vertices(&mut self, property: usize, time: f64, vertices: &Vertices, channels: usize) -> Result<()> {
        self.engine.timings.resume();
        vertices.validate(channels)?;
        if self.states[property].span.as_ref().is_some_and(|span| *span.topology() != vertices.topology) {
            self.close_span(property)?;
        }
        let (state, track) = (&mut self.states[property], &mut self.index.tracks[property]);
        let span = match &mut state.span {
            Some(span) => span,
            none => {
                let (topology, first) = (&vertices.topology, track.frames.len());
                self.raw_bytes += size_of_val(topology.corners()) as u64;
                none.insert(Span::new(topology, channels, state.tolerance, first, &self.engine, &mut self.chunks)?)
            }
        };
        self.raw_bytes += size_of_val(&*vertices.values) as u64;
        span.push(time, &vertices.values);
        self.engine.timings.lap(Stage::Prepare);
        while span.is_full() {
            track.segments.extend(span.close_segment(&mut self.engine, &mut self.chunks)?);
        }
        Ok(())
    }

    fn close_span(&mut self, property: usize) -> Result<()> {
        let (state, track) = (&mut self.states[property], &mut self.index.tracks[property]);
        if let Some(mut span) = state.span.take() {
            while !span.is_empty() {
                track.segments.extend(span.close_segment(&mut self.engine, &mut self.chunks)?);
            }
            state.deviation = state.deviation.merge(span.deviation());
            track.worst_error = state.deviation.worst;
        }
        Ok(())
    }
}

impl<W: Write> Sink for Encoder<W> {
    /// Takes the next frame. Frame numbers must increase, and every vertex value must be finite.
    fn push(&mut self, frame: &Frame) -> Result<()> {
        let Frame { time, values } = frame;
        let follows = time.is_finite() && self.index.times.last().is_none_or(|last| last < time);
        ensure!(follows, BadArgument, "frame {time} does not come after the frame before it");
        ensure!(
            values.len() == self.states.len(),
            BadArgument,
            "{} values for {} properties",
            values.len(),
            self.states.len()
        );
        limits::check("frames", self.index.times.len() + 1, limits::FRAMES)?;
        for (property, value) in values.iter().enumerate() {
            let pushed = value.as_ref().map_or(Ok(()), |value| self.push_value(property, *time, value));
            pushed.at(format_args!("frame {time}, {}", self.index.scene.properties[property].name))?;
        }
        self.index.times.push(*time);
        Ok(())
    }
}
