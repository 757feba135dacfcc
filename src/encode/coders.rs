//! Takes frames, and hands each property's samples to its coder.

use super::clock::{Stage, Timings};
use super::copies::Copies;
use super::engine::Engine;
use super::exact::ExactTrack;
use super::normals::{self, NormalTrack};
use super::options::Options;
use super::seams::Seams;
use super::surroundings::Surroundings;
use super::track::VertexTrack;
use crate::coding;
use crate::error::{Context, Result, ensure};
use crate::format::container::ChunkWriter;
use crate::format::index::Index;
use crate::format::track::{self, Track};
use crate::metrics::Deviation;
use crate::scene::{Frame, Kind, Property, Scene, Timing, Value, Vertices};

/// The state of a file in the making. Its frames have been vetted.
pub struct Coders {
    chunks: Chunks,
    engine: Engine,
    index: Index,
    coders: Vec<Coder>,
    /// Each property's last sample, so that a repeat is stored once.
    latest: Vec<Option<Value>>,
    /// For each object.
    positions: Vec<Option<usize>>,
    copies: Copies,
    seams: Seams,
    surroundings: Surroundings,
    /// The bytes of all frames, and of the latest.
    raw_bytes: u64,
    latest_bytes: u64,
}

type Chunks = ChunkWriter<Vec<u8>>;

enum Coder {
    Exact(ExactTrack),
    Vertex(Box<VertexTrack>),
    Normal(NormalTrack),
}

/// What an [`Encoder`](super::Encoder) did.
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

impl Coders {
    pub fn new(scene: &Scene, tolerances: &[f64], options: Options, surroundings: Surroundings) -> Result<Self> {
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
                    let track = VertexTrack::new(tolerance, property.channels, surroundings.margins(index, property));
                    coders[index] = Coder::Vertex(Box::new(track));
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
            chunks: ChunkWriter::new(Vec::new())?,
            index: Index { scene: scene.clone(), tracks, ..Index::default() },
            latest: vec![None; coders.len()],
            copies: Copies::new(scene),
            seams: Seams::new(scene),
            raw_bytes: 0,
            latest_bytes: 0,
            engine,
            coders,
            positions,
            surroundings,
        })
    }

    /// The file's bytes since the last call.
    pub fn take_bytes(&mut self) -> Vec<u8> {
        std::mem::take(self.chunks.output())
    }

    /// How many frames like the latest may wait for their turn.
    pub fn room(&self) -> usize {
        self.engine.queued_frames(self.latest_bytes)
    }

    /// Codes the frames that are left, and gives the rest of the file.
    pub fn finish(mut self) -> Result<(Vec<u8>, Outcome)> {
        for coder in &mut self.coders {
            if let Coder::Vertex(track) = coder {
                track.finish(&mut self.engine, &mut self.chunks)?;
            }
        }
        self.engine.clock.resume();
        self.advance_normals()?;
        let Self { mut chunks, mut engine, mut index, coders, seams, surroundings, raw_bytes, .. } = self;
        surroundings.store(&mut index, &mut chunks)?;
        let (mut own, is_part) = (Vec::new(), index.beside != [None; 2]);
        for ((coder, track), property) in coders.into_iter().zip(&mut index.tracks).zip(&index.scene.properties) {
            own.push(coder.finish(property, track, &mut chunks)?);
        }
        coding::seams::store(coding::seams::pair(&seams.finish(), &index.tracks), &mut index.tracks, &mut chunks)?;
        // A value that is taken from another property may be as far off as that property's worst.
        let mut deviations = own.clone();
        for (deviation, track) in deviations.iter_mut().zip(&mut index.tracks) {
            *deviation = track.copies.iter().fold(*deviation, |all, run| all.merge(own[run.original]));
            deviation.worst = track.seams.iter().fold(deviation.worst, |all, &(other, _)| all.max(own[other].worst));
            // Once a part is joined, its margins count too.
            track.worst_error = deviation.worst.max(if is_part { track.worst_error } else { 0.0 });
        }
        engine.clock.lap(Stage::Attributes);
        let (output, bytes) = chunks.finish(&index.write())?;
        let Engine { adapters, fallback, clock, .. } = engine;
        Ok((output, Outcome { bytes, raw_bytes, deviations, adapters, fallback, timings: clock.timings }))
    }

    pub fn push(&mut self, frame: &Frame) -> Result<()> {
        let (time, all, earlier_bytes) = (frame.time, 0..self.coders.len(), self.raw_bytes);
        let (moving, rest): (Vec<usize>, _) = all.partition(|&property| frame.vertices(property).is_some());
        self.engine.admit(windowed_values(&self.index.scene, frame))?;
        // Positions go first, since normals wait for them.
        for properties in [moving, rest] {
            self.engine.clock.resume();
            for property in properties {
                if let Err(error) = self.push_value(property, frame) {
                    return Err(error).at(format_args!("frame {time}, {}", self.index.scene.describe(property)));
                }
            }
        }
        self.advance_normals()?;
        self.seams.push(&self.index.scene, frame);
        self.engine.clock.lap(Stage::Attributes);
        self.index.times.push(time);
        self.latest_bytes = self.raw_bytes - earlier_bytes;
        Ok(())
    }

    fn push_value(&mut self, property: usize, frame: &Frame) -> Result<()> {
        let (declared, value, number) =
            (&self.index.scene.properties[property], &frame.values[property], self.index.times.len());
        let Some(value) = value.as_ref().filter(|_| declared.timing != Timing::Constant || number == 0) else {
            return Ok(());
        };
        self.index.tracks[property].frames.push(number);
        if let Value::Vertices(vertices) = value {
            return self.push_vertices(property, frame, vertices);
        }
        if self.note_sample(property, value, frame.time) {
            return Ok(());
        }
        self.raw_bytes += value.bytes().len() as u64;
        let declared = &self.index.scene.properties[property];
        let serves = |&other: &usize| {
            frame.values[other].is_some() && self.surroundings.may_rest_on(property, other, frame.time)
        };
        let [positions, indices] =
            [self.positions[declared.object], declared.indices].map(|other| other.filter(serves));
        match (&mut self.coders[property], value) {
            (Coder::Normal(track), Value::Floats(normals)) => track.push(normals::Sample {
                time: frame.time,
                normals: normals.clone(),
                indices: indices.and_then(|indices| frame.integers(indices)).cloned(),
                positions: None,
                waits_for: positions.map(|positions| self.index.tracks[positions].frames.len() - 1),
            }),
            (Coder::Exact(track), _) => track.push(value, declared.channels, &mut self.chunks),
            _ => unreachable!("the kinds have been compared"),
        }
    }

    /// Gives a sample of normals or of an exact property its stored sample. Returns whether that exists already.
    fn note_sample(&mut self, property: usize, value: &Value, time: f64) -> bool {
        let Track { frames, stored, repeats, .. } = &mut self.index.tracks[property];
        let follows_added = frames.len() == 2 && self.surroundings.is_added(property, self.index.times[frames[0]]);
        if (frames.len() == 1 || follows_added) && !self.surroundings.is_added(property, time) {
            let before = self.surroundings.before.as_ref().and_then(|frame| frame.values.get(property)?.as_ref());
            *repeats = before.is_some_and(|before| before.is_same(value));
        }
        // Normals rest on the frame in which they first came, which must outlast a join.
        let may_repeat = !follows_added || matches!(self.coders[property], Coder::Exact(_));
        let is_repeat = self.latest[property].replace(value.clone()).is_some_and(|it| may_repeat && it.is_same(value));
        stored.push(stored.last().map_or(0, |last| last + usize::from(!is_repeat)));
        is_repeat
    }

    fn push_vertices(&mut self, property: usize, frame: &Frame, vertices: &Vertices) -> Result<()> {
        self.raw_bytes += size_of_val(&*vertices.values) as u64;
        let samples = self.index.tracks[property].frames.len();
        let original = self.copies.original_of(&self.index, property, frame);
        if let Some(original) = original.filter(|&other| self.surroundings.may_rest_on(property, other, frame.time)) {
            self.index.tracks[property].copies = vec![track::Copies { first: 0, samples, original }];
            return Ok(());
        }
        let Coder::Vertex(track) = &mut self.coders[property] else { unreachable!("the kinds have been compared") };
        let (declared, starts) = (
            &self.index.scene.properties[property],
            track.push((samples - 1, frame.time), vertices, &mut self.engine, &mut self.chunks)?,
        );
        if starts && declared.is_positions() {
            self.raw_bytes += size_of_val(vertices.topology.corners()) as u64;
        }
        if declared.timing == Timing::Constant {
            track.finish(&mut self.engine, &mut self.chunks)?;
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
    fn finish(self, property: &Property, track: &mut Track, chunks: &mut Chunks) -> Result<Deviation> {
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
                track.worst_error = vertex.worst;
                vertex.deviation
            }
        })
    }
}

/// What a frame adds to the windows. Normals only wait there, which takes a quarter of the memory of coding.
fn windowed_values(scene: &Scene, frame: &Frame) -> usize {
    let moving = scene.lossy().filter(|&property| scene.properties[property].timing != Timing::Constant);
    let share = |property: usize| if scene.properties[property].kind == Kind::Normal { 4 } else { 1 };
    moving.filter_map(|property| Some(frame.floats(property)?.len() / share(property))).sum()
}
