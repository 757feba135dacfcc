//! Codes the chunks of normals and of exact properties on the pool, while the writer goes on.
//!
//! A chunk is written once those that started after it hold enough bytes, so its place in the file does not depend on
//! when it is done.

use std::collections::{HashMap, VecDeque};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::memory;
use super::promise::{Promise, promise};
use super::scheduler::{self, Cost};
use super::window::Engine;
use super::writer::Chunks;
use crate::coding::data::Surface;
use crate::error::{Context, Result};
use crate::format::container::Tag;
use crate::format::track::Pack;
use crate::metrics::Deviation;
use crate::scene::{Scene, Value};

/// What a chunk holds besides its samples, while it waits.
const OVERHEAD: u64 = 1024;

/// A chunk's payload, and the error of what it decodes to.
type Coded = Result<(Vec<u8>, Deviation)>;

/// A chunk that is to be coded.
pub struct Order {
    pub tag: Tag,
    pub samples: usize,
    /// The memory of those samples, and what coding them takes beside that.
    pub held_bytes: u64,
    pub workspace: u64,
    pub code: Box<dyn FnOnce() -> Coded + Send>,
}

/// The chunks of one property.
#[derive(Clone, Default)]
pub struct Written {
    pub packs: Vec<Pack>,
    pub deviation: Deviation,
}

struct Started {
    property: usize,
    tag: Tag,
    samples: usize,
    held_bytes: u64,
    coded: Promise<Coded>,
}

/// A constant with its channels, and what it lies on.
struct Constant(Value, usize, Option<Surface>);

impl PartialEq for Constant {
    fn eq(&self, other: &Self) -> bool {
        self.1 == other.1 && self.0.is_same(&other.0) && self.2 == other.2
    }
}

impl Eq for Constant {}

impl Hash for Constant {
    fn hash<H: Hasher>(&self, state: &mut H) {
        crc32fast::hash(self.0.bytes()).hash(state);
    }
}

pub struct Packs {
    engine: Arc<Engine>,
    started: VecDeque<Started>,
    /// Of those.
    held_bytes: u64,
    /// For each property.
    written: Vec<Written>,
    /// The first property that has each exact constant, and the later ones, each with that first.
    constants: HashMap<Constant, usize>,
    repeats: Vec<(usize, usize)>,
}

impl Packs {
    pub fn new(engine: Arc<Engine>, properties: usize) -> Self {
        Self {
            engine,
            started: VecDeque::new(),
            held_bytes: 0,
            written: vec![Written::default(); properties],
            constants: HashMap::new(),
            repeats: Vec::new(),
        }
    }

    /// Whether an exact constant gets the chunk of an earlier one, as the UVs of a crowd do. Else it needs its own.
    pub fn shares_chunk(&mut self, property: usize, value: &Value, channels: usize, surface: Option<Surface>) -> bool {
        let first = *self.constants.entry(Constant(value.clone(), channels, surface)).or_insert(property);
        if first != property {
            self.repeats.push((property, first));
        }
        first != property
    }

    /// Starts a property's next chunk, and writes the oldest for which the memory has no room.
    pub fn start(&mut self, scene: &Scene, property: usize, order: Order, chunks: &mut Chunks) -> Result<()> {
        let Order { tag, samples, held_bytes, workspace, code } = order;
        let (fulfiller, coded) = promise();
        let cost = Cost::one_of(memory::concurrent_tasks(self.engine.memory, workspace), usize::MAX);
        self.engine.scheduler.run(scheduler::is_alone(), cost, move |_| fulfiller.fulfil(code()));
        let held_bytes = held_bytes + OVERHEAD;
        self.started.push_back(Started { property, tag, samples, held_bytes, coded });
        self.held_bytes += held_bytes;
        self.write_until(scene, memory::for_packs(self.engine.memory), chunks)
    }

    /// Writes the rest, and gives each property's chunks.
    pub fn finish(mut self, scene: &Scene, chunks: &mut Chunks) -> Result<Vec<Written>> {
        self.write_until(scene, 0, chunks)?;
        for (property, first) in self.repeats {
            self.written[property] = self.written[first].clone();
        }
        Ok(self.written)
    }

    fn write_until(&mut self, scene: &Scene, most_held: u64, chunks: &mut Chunks) -> Result<()> {
        while self.held_bytes > most_held
            && let Some(Started { property, tag, samples, held_bytes, coded }) = self.started.pop_front()
        {
            self.held_bytes -= held_bytes;
            let (payload, deviation) = match coded.wait() {
                Ok(coded) => coded,
                error => error.at(scene.describe(property))?,
            };
            let written = &mut self.written[property];
            let first = written.packs.last().map_or(0, Pack::end);
            written.packs.push(Pack { first, samples, chunk: chunks.write(tag, &payload)? });
            written.deviation = written.deviation.merge(deviation);
        }
        Ok(())
    }
}
