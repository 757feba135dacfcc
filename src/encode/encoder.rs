//! Takes frames, and hands each property's samples to its coder.

use std::io::Write;

use super::copies::Copies;
use super::engine::{Engine, Stage, Timings};
use super::exact::ExactTrack;
use super::normals::{self, NormalTrack};
use super::options::Options;
use super::seams::Seams;
use super::track::VertexTrack;
use crate::coding;
use crate::error::{Context, Result, ensure};
use crate::format::container::{ChunkWriter, Tag};
use crate::format::index::{Index, Track};
use crate::format::limits;
use crate::metrics::Deviation;
use crate::scene::{Frame, Kind, Property, Scene, Sink, Timing, Value, Vertices};

/// Writes an `.i3d` file from frames [pushed](Sink::push) one at a time.
///
/// It holds one window of frames per vertex property, and writes each segment as it closes, without seeking. Before
/// that, the CPU decodes the segment's bytes and checks every sample. After an error the output is of no use.
pub struct Encoder<W> {
    chunks: ChunkWriter<W>,
    engine: Engine,
    index: Index,
    coders: Vec<Coder>,
    /// Each property's last sample, so that a repeat is stored once.
    latest: Vec<Option<Value>>,
    /// For each object.
    positions: Vec<Option<usize>>,
    copies: Copies,
    seams: Seams,
    raw_bytes: u64,
}

enum Coder {
    Exact(ExactTrack),
    Vertex(Box<VertexTrack>),
    Normal(NormalTrack),
}

/// What an [`Encoder`] did.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The file's length.
    pub bytes: u64,
    /// The length of the same content uncompressed, in the scene's own types. A constant or a repeat counts once.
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
    /// Starts a file. `tolerances` has one for each [lossy](Scene::lossy) property, in order: a distance in the
    /// object's own space, or for normals an angle in degrees. 0 is lossless.
    pub fn new(output: W, scene: &Scene, tolerances: &[f64], options: Options) -> Result<Self> {
        scene.validate()?;
        let (engine, given, lossy) = (Engine::new(options)?, tolerances.len(), scene.lossy().count());
        ensure!(given == lossy, BadArgument, "{given} tolerances for {lossy} lossy properties");
        let mut coders: Vec<_> = scene.properties.iter().map(|_| Coder::Exact(ExactTrack::default())).collect();
        let (mut tracks, positions) = (vec![Track::default(); coders.len()], scene.positions());
        for (index, &tolerance) in scene.lossy().zip(tolerances) {
            ensure!(tolerance >= 0.0 && tolerance.is_finite(), BadArgument, "{tolerance} is not a tolerance");
            let property = &scene.properties[index];
            tracks[index].tolerance = match property.kind {
                Kind::Normal if tolerance < normals::FINEST => Some(0.0),
                Kind::Normal => {
                    coders[index] = Coder::Normal(NormalTrack::new(tolerance, property.scope));
                    Some(tolerance)
                }
                _ => {
                    coders[index] = Coder::Vertex(Box::new(VertexTrack::new(tolerance, property.channels)));
                    engine.settings.is_bounded().then_some(tolerance)
                }
            };
        }
        for index in scene.lossy() {
            let shaded =
                positions[scene.properties[index].object].filter(|_| matches!(coders[index], Coder::Normal(_)));
            if let Some(Coder::Vertex(track)) = shaded.map(|positions| &mut coders[positions]) {
                track.has_normals = true;
            }
        }
        Ok(Self {
            chunks: ChunkWriter::new(output)?,
            index: Index { scene: scene.clone(), times: Vec::new(), tracks },
            latest: vec![None; coders.len()],
            copies: Copies::new(scene),
            seams: Seams::new(scene),
            raw_bytes: 0,
            engine,
            coders,
            positions,
        })
    }

    /// Codes the frames that are left, and writes the index.
    pub fn finish(mut self) -> Result<(W, Outcome)> {
        for coder in &mut self.coders {
            if let Coder::Vertex(track) = coder {
                track.close(&mut self.engine, &mut self.chunks)?;
            }
        }
        self.engine.timings.resume();
        self.advance_normals()?;
        let (Self { mut chunks, mut engine, mut index, coders, seams, raw_bytes, .. }, mut own) = (self, Vec::new());
        for ((coder, track), property) in coders.into_iter().zip(&mut index.tracks).zip(&index.scene.properties) {
            own.push(coder.finish(property, track, &mut chunks)?);
        }
        for ([follower, leader], pairs) in seams.finish(|property| index.tracks[property].tolerance.unwrap_or(0.0)) {
            index.tracks[follower].seams.push((leader, chunks.write(Tag::Seam, &coding::seams::write(&pairs))?));
        }
        // A value that is taken from another property may be as far off as that property's worst.
        let mut deviations = own.clone();
        for (deviation, track) in deviations.iter_mut().zip(&mut index.tracks) {
            *deviation = track.copies.iter().fold(*deviation, |all, &(other, _)| all.merge(own[other]));
            deviation.worst = track.seams.iter().fold(deviation.worst, |all, &(other, _)| all.max(own[other].worst));
            track.worst_error = deviation.worst;
        }
        engine.timings.lap(Stage::Attributes);
        let (output, bytes) = chunks.finish(&index.write())?;
        let Engine { adapters, fallback, timings, .. } = engine;
        Ok((output, Outcome { bytes, raw_bytes, deviations, adapters, fallback, timings }))
    }

    fn push_value(&mut self, property: usize, frame: &Frame) -> Result<()> {
        let (declared, value, number) =
            (&self.index.scene.properties[property], &frame.values[property], self.index.times.len());
        let repeats = self.latest[property].as_ref().zip(value.as_ref()).is_some_and(|(a, b)| a.is_same(b));
        if declared.timing == Timing::Constant && number > 0 {
            let is_absent = value.is_none() && self.latest[property].is_none();
            ensure!(repeats || is_absent, BadArgument, "it is declared constant, but changes");
            return Ok(());
        }
        let Some(value) = value else { return Ok(()) };
        ensure!(
            declared.kind.takes(value),
            BadArgument,
            "a {:?} sample for a {:?} property",
            value.kind(),
            declared.kind
        );
        self.latest[property] = Some(value.clone());
        self.index.tracks[property].frames.push(number);
        if let Value::Vertices(vertices) = value {
            return self.push_vertices(property, frame, vertices);
        }
        let stored = &mut self.index.tracks[property].stored;
        stored.push(stored.last().map_or(0, |last| last + usize::from(!repeats)));
        if repeats {
            return Ok(());
        }
        self.raw_bytes += value.bytes().len() as u64;
        let positions = self.positions[declared.object].filter(|&positions| frame.vertices(positions).is_some());
        match (&mut self.coders[property], value) {
            (Coder::Normal(track), Value::Floats(normals)) => track.push(normals::Sample {
                time: frame.time,
                normals: normals.clone(),
                indices: declared.indices.and_then(|indices| frame.integers(indices)).cloned(),
                positions: None,
                waits_for: positions.map(|positions| self.index.tracks[positions].frames.len() - 1),
            }),
            (Coder::Exact(track), _) => track.push(value, declared.channels, &mut self.chunks),
            _ => unreachable!("the kinds have been compared"),
        }
    }

    fn push_vertices(&mut self, property: usize, frame: &Frame, vertices: &Vertices) -> Result<()> {
        let declared = &self.index.scene.properties[property];
        let hint = if declared.is_positions() { "" } else { ", or give the attribute a tolerance of 0" };
        vertices.validate(declared.channels).map_err(|error| error.kind().because(format_args!("{error}{hint}")))?;
        self.raw_bytes += size_of_val(&*vertices.values) as u64;
        if let Some(original) = self.copies.original_of(&self.index, property, frame) {
            let track = &mut self.index.tracks[property];
            track.copies = Some((original, track.frames.len()));
            return Ok(());
        }
        let Coder::Vertex(track) = &mut self.coders[property] else { unreachable!("the kinds have been compared") };
        let (declared, starts) = (
            &self.index.scene.properties[property],
            track.push(frame.time, vertices, &mut self.engine, &mut self.chunks)?,
        );
        if starts && declared.is_positions() {
            self.raw_bytes += size_of_val(vertices.topology.corners()) as u64;
        }
        if declared.timing == Timing::Constant {
            track.close(&mut self.engine, &mut self.chunks)?;
        }
        Ok(())
    }

    /// Hands newly decoded positions to the normals that wait for them.
    fn advance_normals(&mut self) -> Result<()> {
        let properties = &self.index.scene.properties;
        let take = |positions: &Option<usize>| match positions.map(|it| (&mut self.coders[it], properties[it].timing)) {
            Some((Coder::Vertex(track), Timing::Constant)) => track.decoded.clone(),
            Some((Coder::Vertex(track), _)) => std::mem::take(&mut track.decoded),
            _ => Vec::new(),
        };
        let decoded: Vec<_> = self.positions.iter().map(take).collect();
        for (coder, property) in self.coders.iter_mut().zip(properties) {
            if let Coder::Normal(track) = coder {
                let own = &decoded[property.object];
                let find = |sample: usize| Some(own.get(sample.checked_sub(own.first()?.0)?)?.1.clone());
                track.advance(find, &mut self.chunks)?;
            }
        }
        Ok(())
    }
}

impl Coder {
    /// Fills in the track, and returns the error.
    fn finish(self, property: &Property, track: &mut Track, chunks: &mut ChunkWriter<impl Write>) -> Result<Deviation> {
        Ok(match self {
            Self::Exact(mut exact) => {
                exact.close(property.channels, chunks)?;
                track.packs = exact.packs;
                Deviation::default()
            }
            Self::Normal(mut normals) => {
                normals.close(chunks)?;
                track.packs = normals.packs;
                normals.deviation
            }
            Self::Vertex(vertex) => {
                let range = vertex.range.map_or(vec![(0.0, 0.0); property.channels], |range| range.0);
                (track.segments, track.range) =
                    (vertex.segments, if property.is_positions() { Vec::new() } else { range });
                vertex.deviation
            }
        })
    }
}

impl<W: Write> Sink for Encoder<W> {
    /// Takes the next frame. Frame numbers must increase, and every vertex value must be finite.
    fn push(&mut self, frame: &Frame) -> Result<()> {
        let (Frame { time, values }, count) = (frame, self.coders.len());
        let follows = time.is_finite() && self.index.times.last().is_none_or(|last| last < time);
        ensure!(follows, BadArgument, "frame {time} does not come after the frame before it");
        ensure!(values.len() == count, BadArgument, "{} values for {count} properties", values.len());
        limits::check("frames", self.index.times.len() + 1, limits::FRAMES)?;
        let (moving, rest): (Vec<usize>, _) = (0..count).partition(|&property| frame.vertices(property).is_some());
        self.engine.frame_values = windowed_values(&self.index.scene, frame);
        // Positions go first, since normals wait for them.
        for properties in [moving, rest] {
            self.engine.timings.resume();
            for property in properties {
                if let Err(error) = self.push_value(property, frame) {
                    return Err(error).at(format_args!("frame {time}, {}", self.index.scene.describe(property)));
                }
            }
        }
        self.advance_normals()?;
        self.seams.push(&self.index.scene, frame);
        self.engine.timings.lap(Stage::Attributes);
        self.index.times.push(*time);
        Ok(())
    }
}

/// What a frame adds to the windows. Normals only wait there, which takes a quarter of the memory of coding.
fn windowed_values(scene: &Scene, frame: &Frame) -> usize {
    let moving = scene.lossy().filter(|&property| scene.properties[property].timing != Timing::Constant);
    let share = |property: usize| if scene.properties[property].kind == Kind::Normal { 4 } else { 1 };
    moving.filter_map(|property| Some(frame.floats(property)?.len() / share(property))).sum()
}
