//! Makes the samples of one Alembic property from a scene of another format.

use std::sync::Arc;

use super::builder::Builder;
use super::schemas::DEFERRED;
use crate::error::Result;
use crate::io::alembic::bounds::Bounds;
use crate::io::alembic::pod::{Pod, pack, words};
use crate::io::exchange::{Attribute, Geometry, Interpolation, Nurbs, Part, Sample, Tags};
use crate::scene::{Affine, Frame, Scene, Topology, Value};

/// What a sample is made of. The numbers are indices of the scene's properties.
pub enum Recipe {
    Fixed(Vec<u8>),
    Matrix(Placement),
    /// 0 where the property is, and else this byte.
    Flag(Option<usize>, u8),
    Bounds(Arc<Surface>),
    Points(Arc<Surface>),
    Sizes(Arc<Surface>),
    Corners(Arc<Surface>),
    /// The points' identities, or 0, 1, 2 where they have none.
    Ids(Arc<Surface>),
    /// The same with their signs, which Alembic's own lack, in the frames where one is negative.
    NegativeIds(Arc<Surface>),
    /// The members of a face set.
    Faces(Arc<Surface>, usize),
    Nurbs(Arc<Surface>, Part),
    Tags(Arc<Surface>, Part),
    /// An attribute without indices, or its two halves.
    Expanded(Arc<Surface>, Attribute),
    Values(Arc<Surface>, Attribute),
    Indices(Arc<Surface>, Attribute),
}

/// What an Xform's matrix is made of.
#[derive(Clone, Copy)]
pub struct Placement {
    /// The scene's object whose operations apply, and its `inherits`.
    pub mover: usize,
    pub inherits: Option<usize>,
    pub is_root: bool,
    /// What follows every transform that leads straight into world space.
    pub turn: Option<Affine>,
}

/// The geometry that a property lies on.
pub struct Surface {
    pub geometry: Geometry,
    pub order: Order,
}

/// How Alembic's order differs from the scene's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Same,
    /// Each face's corners are reversed, since Alembic winds clockwise.
    Flipped,
    /// Points are listed curve by curve.
    AlongCurves,
}

/// The values of some properties, and the topology of the surface, if there is one.
type Inputs = (Vec<Option<Value>>, Option<Arc<Topology>>);

pub struct Feed {
    /// The archive's object and property.
    pub object: usize,
    pub target: usize,
    recipe: Recipe,
    /// The scene's property, if a sample was left empty because its length did not fit the surface.
    pub misfit: Option<usize>,
    /// The properties that it reads, and what they and the topology were in the latest frame.
    inputs: Vec<usize>,
    latest: Option<Inputs>,
}

impl Recipe {
    fn surface(&self) -> Option<&Surface> {
        match self {
            Self::Fixed(_) | Self::Matrix(_) | Self::Flag(..) => None,
            Self::Bounds(surface)
            | Self::Points(surface)
            | Self::Sizes(surface)
            | Self::Corners(surface)
            | Self::Ids(surface)
            | Self::NegativeIds(surface)
            | Self::Faces(surface, _)
            | Self::Nurbs(surface, _)
            | Self::Tags(surface, _)
            | Self::Expanded(surface, _)
            | Self::Values(surface, _)
            | Self::Indices(surface, _) => Some(surface),
        }
    }

    /// The properties that a sample depends on, besides the surface's topology.
    fn inputs(&self, scene: &Scene) -> Vec<usize> {
        let mut inputs: Vec<usize> = match self {
            Self::Matrix(Placement { mover, inherits, .. }) => {
                scene.objects[*mover].operations.iter().map(|step| step.property).chain(*inherits).collect()
            }
            Self::Flag(property, _) => Vec::from_iter(*property),
            Self::Bounds(surface) | Self::Points(surface) => vec![surface.geometry.positions],
            Self::Ids(surface) | Self::NegativeIds(surface) => {
                Vec::from_iter(surface.geometry.ids.map(|ids| ids.property))
            }
            Self::Faces(_, property) => vec![*property],
            Self::Nurbs(surface, _) | Self::Tags(surface, _) => surface.geometry.parts.values().copied().collect(),
            Self::Expanded(_, attribute) | Self::Values(_, attribute) | Self::Indices(_, attribute) => {
                attribute.inputs().collect()
            }
            Self::Fixed(_) | Self::Sizes(_) | Self::Corners(_) => Vec::new(),
        };
        inputs.dedup();
        inputs
    }
}

impl Feed {
    pub fn new(scene: &Scene, object: usize, target: usize, recipe: Recipe) -> Self {
        Self { object, target, inputs: recipe.inputs(scene), recipe, misfit: None, latest: None }
    }

    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    /// The properties whose change may change its sample.
    pub fn causes(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().copied().chain(self.recipe.surface().map(|surface| surface.geometry.positions))
    }

    /// Whether it is an object's visibility, which is no part of its schema and may have other times.
    pub fn is_visibility(&self) -> bool {
        matches!(self.recipe, Recipe::Flag(_, DEFERRED))
    }

    pub fn push(&mut self, scene: &Scene, frame: &Frame, builder: &mut Builder) -> Result<()> {
        let topology = self.recipe.surface().map(|surface| surface.geometry.topology(frame));
        let inputs: Vec<_> = self.inputs.iter().map(|&property| frame.values[property].clone()).collect();
        let is_same = |pair: (&Option<Value>, &Option<Value>)| match pair {
            (Some(a), Some(b)) => a.is_same(b),
            (a, b) => a.is_none() && b.is_none(),
        };
        if self.latest.as_ref().is_some_and(|(old, faces)| *faces == topology && old.iter().zip(&inputs).all(is_same)) {
            builder.repeat(self.target);
        } else {
            let nothing = Topology::points(0);
            let bytes =
                self.sample(scene, frame, topology.as_deref().unwrap_or(&nothing), builder.header(self.target).pod)?;
            builder.sample(self.target, &bytes)?;
        }
        self.latest = Some((inputs, topology));
        Ok(())
    }

    fn sample(&mut self, scene: &Scene, frame: &Frame, topology: &Topology, pod: Pod) -> Result<Vec<u8>> {
        let is_zero = |property: Option<usize>| {
            property.and_then(|property| frame.values[property].as_ref()?.number(0)) == Some(0.0)
        };
        let positions = |surface: &Surface| frame.floats(surface.geometry.positions).map_or(&[][..], |all| &all[..]);
        let ids = |surface: &Surface| surface.geometry.ids?.longs(frame).filter(|it| it.len() == topology.vertices());
        Ok(match &self.recipe {
            Recipe::Fixed(bytes) => bytes.clone(),
            &Recipe::Matrix(Placement { mover, inherits, is_root, turn }) => {
                let mut map = scene.objects[mover].transform(frame);
                if let Some(turn) = turn.filter(|_| is_root || is_zero(inherits)) {
                    map = map.then(&turn);
                }
                pack(&map.matrix(), f64::to_le_bytes)
            }
            &Recipe::Flag(property, on) => vec![if is_zero(property) { 0 } else { on }],
            Recipe::Bounds(surface) => Bounds::of(positions(surface)).bytes(),
            Recipe::Points(surface) => {
                let bytes = pack(positions(surface), f32::to_le_bytes);
                gather(bytes, Pod::F32, 3, surface.order_of(Interpolation::Vertex, topology))
            }
            Recipe::Sizes(_) => words(topology.sizes()),
            Recipe::Corners(surface) => {
                gather(words(topology.corners()), Pod::I32, 1, surface.order_of(Interpolation::FaceVarying, topology))
            }
            Recipe::Ids(surface) => match ids(surface) {
                Some(ids) => pack(&ids, i64::to_le_bytes),
                None => (0..topology.vertices() as u64).flat_map(u64::to_le_bytes).collect(),
            },
            Recipe::NegativeIds(surface) => match (ids(surface), pod) {
                (Some(ids), Pod::I64) if ids.iter().any(|&id| id < 0) => pack(&ids, i64::to_le_bytes),
                _ => Vec::new(),
            },
            Recipe::Faces(surface, members) => pack(&surface.geometry.face_set(*members, frame), i32::to_le_bytes),
            Recipe::Nurbs(surface, part) => {
                let Nurbs { orders, knots, weights, .. } = Nurbs::of(&surface.geometry, topology, frame);
                match part {
                    Part::Orders => pack(&orders, |order| [order as u8]),
                    Part::Knots => pack(&knots, |knot| (knot as f32).to_le_bytes()),
                    _ => pack(&weights, |weight| (weight as f32).to_le_bytes()),
                }
            }
            Recipe::Tags(surface, part) => {
                pod.encode(&Tags::of(&surface.geometry, topology, frame).array(*part))?.into()
            }
            Recipe::Expanded(surface, attribute)
            | Recipe::Values(surface, attribute)
            | Recipe::Indices(surface, attribute) => {
                let Some(sample) = attribute.sample(frame) else { return Ok(Vec::new()) };
                if !attribute.fits(&sample, &surface.geometry, topology, frame) {
                    self.misfit = Some(attribute.property);
                    return Ok(Vec::new());
                }
                let picks = picks(&sample, surface.order_of(attribute.interpolation, topology));
                match self.recipe {
                    // Values that no curve uses would be left without their indices.
                    _ if picks.as_ref().is_some_and(Vec::is_empty) => Vec::new(),
                    Recipe::Indices(..) => words(&picks.unwrap_or_else(|| (0..sample.elements as u32).collect())),
                    Recipe::Values(..) => values(attribute, &sample, picks.as_deref(), pod)?,
                    _ => {
                        let values = values(attribute, &sample, picks.as_deref(), pod)?;
                        gather(values, pod, attribute.extent * attribute.run, picks)
                    }
                }
            }
        })
    }
}

impl Surface {
    /// For each item in Alembic's order, its place in the scene's. Nothing if the two are the same.
    fn order_of(&self, interpolation: Interpolation, topology: &Topology) -> Option<Vec<u32>> {
        match (self.order, interpolation) {
            (Order::Flipped, Interpolation::FaceVarying) => {
                let mut places = Vec::with_capacity(topology.corners().len());
                for &size in topology.sizes() {
                    let start = places.len() as u32;
                    places.extend((start..start + size).rev());
                }
                Some(places)
            }
            (Order::AlongCurves, Interpolation::Vertex) => Some(topology.corners().into()),
            _ => None,
        }
    }
}

/// The element of each item in Alembic's order, unless that is the elements' own order.
///
/// An index that picks no element, as in an OBJ, picks the one after the last.
fn picks(sample: &Sample, order: Option<Vec<u32>>) -> Option<Vec<u32>> {
    let Some(indices) = sample.indices else { return order };
    let element = |index: i32| (index as u32).min(sample.elements as u32);
    Some(match order {
        Some(order) => order.into_iter().map(|place| element(indices[place as usize])).collect(),
        None => indices.iter().copied().map(element).collect(),
    })
}

/// A sample's elements, then one of zeros if that is picked.
fn values(attribute: &Attribute, sample: &Sample, picks: Option<&[u32]>, pod: Pod) -> Result<Vec<u8>> {
    let mut bytes = pod.encode(sample.values)?.into_owned();
    if picks.is_some_and(|picks| picks.contains(&(sample.elements as u32))) {
        bytes.resize(bytes.len() + pod.width() * attribute.extent * attribute.run, 0);
    }
    Ok(bytes)
}

/// The picked elements, each of `scalars` numbers or strings.
fn gather(bytes: Vec<u8>, pod: Pod, scalars: usize, picks: Option<Vec<u32>>) -> Vec<u8> {
    let Some(picks) = picks else { return bytes };
    let picks = picks.into_iter().map(|pick| pick as usize);
    if pod == Pod::Text {
        let strings: Vec<&[u8]> = bytes.split_inclusive(|&byte| byte == 0).collect();
        return picks.flat_map(|pick| strings[pick * scalars..][..scalars].concat()).collect();
    }
    let width = pod.width() * scalars;
    let mut gathered = Vec::with_capacity(picks.len() * width);
    picks.for_each(|pick| gathered.extend_from_slice(&bytes[pick * width..][..width]));
    gathered
}
