//! A property's samples as recipes for their values, so that large ones need not be in memory.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::binary::{Store, Stored};
use crate::error::{Result, bail};
use crate::scene::{Topology, Value, Vertices, interpolate};

/// Samples in order of time. A constant has one, whose time means nothing.
pub type Series = Vec<(f64, Sample)>;

#[derive(Clone)]
pub enum Sample {
    Value(Value),
    Stored(Stored),
    /// At a share of the way from one to another of the same length.
    Between(Arc<(Sample, Sample, f64)>),
    /// Floats over the vertices of these faces.
    Vertices(Arc<(Sample, Arc<Faces>)>),
}

/// The recipe for a [`Topology`].
pub struct Faces {
    pub vertices: usize,
    /// The sizes and the corners, as [`Topology::from_lists`] takes them.
    pub lists: [Option<Sample>; 2],
    /// Samples share one topology for as long as any of them is in use.
    made: Mutex<Weak<Topology>>,
}

type Read<'a> = dyn FnMut(Stored) -> Result<Value> + 'a;

impl Sample {
    pub fn over(self, faces: &Arc<Faces>) -> Self {
        Self::Vertices(Arc::new((self, Arc::clone(faces))))
    }

    /// As [`interpolate`].
    pub fn between(a: &Self, b: &Self, share: f64) -> Self {
        match (a, b) {
            (Self::Value(a), Self::Value(b)) => Self::Value(interpolate(a, b, share)),
            _ if a.scalars() != b.scalars() || a.is_same(b) => a.clone(),
            _ => Self::Between(Arc::new((a.clone(), b.clone(), share))),
        }
    }

    /// Its value, if that is in memory.
    pub fn value(&self) -> Option<&Value> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    pub fn faces(&self) -> Option<&Arc<Faces>> {
        if let Self::Vertices(vertices) = self { Some(&vertices.1) } else { None }
    }

    pub fn without_faces(&self) -> &Self {
        if let Self::Vertices(vertices) = self { &vertices.0 } else { self }
    }

    /// How many numbers it has, or bytes of text.
    pub fn scalars(&self) -> usize {
        match self {
            Self::Value(value) => value.bytes().len() / value.kind().width(),
            Self::Stored(stored) => stored.len * stored.ty.channels(),
            Self::Between(between) => between.0.scalars(),
            Self::Vertices(vertices) => vertices.0.scalars(),
        }
    }

    /// Whether both are known to be the same without reading them. For neighbours in a series, that is whether they are.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Value(a), Self::Value(b)) => a.is_same(b),
            (Self::Stored(a), Self::Stored(b)) => a == b,
            (Self::Between(a), Self::Between(b)) => Arc::ptr_eq(a, b),
            (Self::Vertices(a), Self::Vertices(b)) => a.0.is_same(&b.0) && a.1.is_same(&b.1),
            _ => false,
        }
    }

    pub fn load(&self, store: &Store) -> Result<Value> {
        self.load_with(&mut |stored| Ok(store.load(stored)?.value))
    }

    pub fn load_with(&self, read: &mut Read) -> Result<Value> {
        Ok(match self {
            Self::Value(value) => value.clone(),
            Self::Stored(stored) => read(*stored)?,
            Self::Between(between) => {
                let (a, b, share) = &**between;
                interpolate(&a.load_with(read)?, &b.load_with(read)?, *share)
            }
            Self::Vertices(vertices) => {
                let (floats, faces) = &**vertices;
                let Value::Floats(values) = floats.load_with(read)? else { bail!(Corrupt, "vertices are no floats") };
                Value::Vertices(Vertices { topology: faces.topology(read)?, values })
            }
        })
    }
}

/// As [`Sample::is_same`], where either may be missing.
pub fn are_same(a: &Option<Sample>, b: &Option<Sample>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => a.is_same(b),
        _ => a.is_none() && b.is_none(),
    }
}

impl Faces {
    pub fn new(vertices: usize, lists: [Option<Sample>; 2]) -> Arc<Self> {
        Arc::new(Self { vertices, lists, made: Mutex::default() })
    }

    /// The same without the lists if they do not fit, as its topology will be.
    pub fn checked(self: &Arc<Self>, store: &Store) -> Result<Arc<Self>> {
        let topology = self.topology(&mut |stored| Ok(store.load(stored)?.value))?;
        Ok(if topology.sizes().is_empty() { Self::new(self.vertices, [None, None]) } else { Arc::clone(self) })
    }

    /// Whether it has so many vertices and these lists.
    pub fn is(&self, vertices: usize, lists: &[Option<Sample>; 2]) -> bool {
        self.vertices == vertices && self.lists.iter().zip(lists).all(|(a, b)| are_same(a, b))
    }

    pub fn is_same(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.is(other.vertices, &other.lists)
    }

    fn topology(&self, read: &mut Read) -> Result<Arc<Topology>> {
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(topology) = made.upgrade() {
            return Ok(topology);
        }
        let [sizes, corners] = self.lists.each_ref().map(|list| list.as_ref().map(|list| list.load_with(read)));
        let [sizes, corners] = [sizes.transpose()?, corners.transpose()?];
        let topology = Arc::new(Topology::from_lists(self.vertices, sizes.as_ref(), corners.as_ref()));
        *made = Arc::downgrade(&topology);
        Ok(topology)
    }
}
