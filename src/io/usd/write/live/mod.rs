//! A layer whose samples are read from its source only when a program asks for them.
//!
//! It is made by the same code as one that is written, with recipes in place of the numbers.

mod restored;

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use self::restored::Restored;
use super::build;
use super::members::{Formula, Numbers};
use super::restore::{Deferred, Restorer};
use super::timeline::{Animation, Reader, Timeline, properties_of};
use crate::error::{Result, ensure};
use crate::io::usd::binary::{Pending, SPARSE_BYTES, Sparse};
use crate::io::usd::layer::{Datum, Layer};
use crate::io::usd::types::{Type, Typed};
use crate::scene::{Filler, Frame, Source};

/// A value is kept between its reads for so many threads.
const MOST_THREADS: usize = 256;

/// Gives one more source of the same animation, for one more thread.
type Sources = Box<dyn Fn() -> Result<Box<dyn Source + Send>> + Send + Sync>;

/// The bytes of a `.usdc` file, for USD's own reader to take from any number of threads.
pub struct LiveLayer {
    file: Sparse<Recipe>,
    maker: Maker,
}

#[derive(Clone, Copy, PartialEq)]
enum Recipe {
    Formula { formula: usize, frame: usize },
    Restored(Deferred),
}

/// Follows recipes.
struct Maker {
    formulas: Vec<Formula>,
    restored: Option<Restored>,
    sources: Sources,
    /// Those that no thread is using.
    cursors: Mutex<Vec<Cursor>>,
    /// USD takes a value in three reads: its rep, its length and its numbers.
    latest: Mutex<HashMap<ThreadId, (Recipe, Option<Typed>)>>,
}

/// A source, and what reading it between its keys needs.
struct Cursor {
    source: Box<dyn Source + Send>,
    filler: Filler,
    /// The properties that the filler's frame has.
    filled: Vec<usize>,
}

impl Cursor {
    fn new(source: Box<dyn Source + Send>) -> Self {
        Self { filler: Filler::new(source.scene()), source, filled: Vec::new() }
    }
}

impl Reader for Cursor {
    fn read(&mut self, index: usize, properties: &[usize]) -> Result<&Frame> {
        for property in std::mem::replace(&mut self.filled, properties.into()) {
            self.filler.frame.values[property] = None;
        }
        self.filler.fill(&mut *self.source, index, properties)?;
        Ok(&self.filler.frame)
    }
}

impl LiveLayer {
    /// The length of the file. Nearly all of it is room for values that have not been made.
    pub const BYTES: u64 = SPARSE_BYTES;

    /// For a scene from USD. Of `outline`, only text is read.
    pub fn restored(outline: &mut dyn Source, sources: Sources) -> Result<Self> {
        check(outline)?;
        let mut pending = Pending::default();
        let restorer = Restorer::new(outline.scene(), outline.times())?;
        let parts = restorer.defer(outline, &mut |ty, deferred| pending.add(ty, Recipe::Restored(deferred)))?;
        let maker = Maker { restored: Some(Restored::new(&parts)?), ..Maker::new(sources) };
        Self::new(parts.into_layer()?.layer, pending, maker)
    }

    /// For any other scene. The lossy numbers of `outline` play no part, and `due` lists the samples of each frame.
    pub fn built(outline: Box<dyn Source + Send>, due: impl Fn(usize) -> Vec<usize>, sources: Sources) -> Result<Self> {
        check(&*outline)?;
        let scene = outline.scene().clone();
        let repeats = Timeline::repeats_of(&*outline);
        let mut timeline = Timeline::new(&scene);
        for (index, &time) in outline.times().iter().enumerate() {
            timeline.push_known(time, &due(index), &repeats);
        }
        let mut maker = Maker::new(sources);
        let mut pending = Pending::default();
        let numbers = Numbers::Later {
            formulas: &mut maker.formulas,
            pending: &mut |ty, [formula, frame]| Datum::Stored(pending.add(ty, Recipe::Formula { formula, frame })),
        };
        let animation = Animation { timeline: &timeline, reader: &mut Cursor::new(outline) };
        let layer = build::run(&scene, animation, numbers)?.layer;
        Self::new(layer, pending, maker)
    }

    fn new(layer: Layer, pending: Pending<Recipe>, maker: Maker) -> Result<Self> {
        let file = Sparse::new(layer, pending, &|ty, &recipe| maker.make(ty, recipe))?;
        Ok(Self { file, maker })
    }

    /// Fills `out` with the bytes from an offset on, which lie within the file's tables or within one value.
    ///
    /// If the source fails, they are those of a blocked or an empty value, and the rest of the layer can still be read.
    pub fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.file.read(offset, out, &|ty, &recipe| self.maker.make(ty, recipe))
    }
}

fn check(source: &dyn Source) -> Result<()> {
    ensure!(!source.times().is_empty(), BadArgument, "the clip has no frames");
    source.scene().validate()
}

/// A panic leaves these sound, since each is changed in one step.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Maker {
    fn new(sources: Sources) -> Self {
        Self { formulas: Vec::new(), restored: None, sources, cursors: Mutex::default(), latest: Mutex::default() }
    }

    fn make(&self, ty: Type, recipe: Recipe) -> Result<Option<Typed>> {
        let thread = thread::current().id();
        if let Some((_, known)) = lock(&self.latest).get(&thread).filter(|(latest, _)| *latest == recipe) {
            return Ok(known.clone());
        }
        let idle = lock(&self.cursors).pop();
        let mut cursor = idle.map_or_else(|| (self.sources)().map(Cursor::new), Ok)?;
        let made = self.follow(&mut cursor, ty, recipe)?;
        lock(&self.cursors).push(cursor);
        let mut latest = lock(&self.latest);
        // Threads that have ended would keep their values for good.
        if latest.len() >= MOST_THREADS {
            latest.clear();
        }
        latest.insert(thread, (recipe, made.clone()));
        Ok(made)
    }

    fn follow(&self, cursor: &mut Cursor, ty: Type, recipe: Recipe) -> Result<Option<Typed>> {
        match recipe {
            Recipe::Formula { formula, frame } => {
                let Formula { inputs, evaluate } = &self.formulas[formula];
                evaluate(cursor.read(frame, &properties_of(inputs))?)?.typed(ty)
            }
            Recipe::Restored(deferred) => {
                let restored = self.restored.as_ref().expect("only a restored layer has such recipes");
                Typed::new(ty, &restored.value(cursor, deferred)?).map(Some)
            }
        }
    }
}
