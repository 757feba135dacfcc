//! Point instancers: objects that show a prototype at each element of their arrays.

use std::array::from_fn;

use super::between::arc;
use super::{Affine, Frame, Value};
use crate::math::{dot, rotation};

/// How an object scatters prototypes. Its fields name properties by their index.
///
/// While the positions, or orientations or scales that are not empty, differ in number from `indices`, there are no instances.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instancer {
    /// What the instances can show.
    pub prototypes: Vec<Prototype>,
    /// For each instance, the number of its prototype.
    pub indices: usize,
    /// For each instance, its translation.
    pub positions: usize,
    /// For each instance a quaternion, with the real part first. It is applied as it is, without being normalised.
    pub orientations: Option<usize>,
    /// For each instance, its scale along each axis.
    pub scales: Option<usize>,
    /// For each instance, its id. Without them, its index is its id.
    pub ids: Option<usize>,
    /// Lists of the ids that do not show.
    pub hidden_ids: Vec<usize>,
}

/// One of the things that an instancer scatters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prototype {
    /// It shows with its own transform and all below it. `None` if the source lacks it.
    pub object: Option<usize>,
    /// The most instances that it has in any frame. Each is a place.
    pub count: usize,
}

/// Which of an instancer's instances a place stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instance {
    /// An index into [`Instancer::prototypes`].
    pub prototype: usize,
    /// How many of that prototype's instances come before it in the arrays.
    pub rank: usize,
}

/// An array at a share of the way between two samples of equal length.
pub(crate) struct Blend {
    pub from: Value,
    pub to: Value,
    pub share: f64,
}

/// An instance at one time.
#[derive(Clone, Copy)]
pub(crate) struct Pose {
    /// Its element of the arrays.
    pub element: usize,
    /// The map into the instancer's space.
    pub map: Affine,
}

/// All instances of an instancer at one time, in memory that the next time reuses.
#[derive(Default)]
pub(crate) struct Poses {
    /// By prototype and rank; `None` for one that is hidden.
    poses: Vec<Vec<Option<Pose>>>,
    hidden_ids: Vec<i64>,
}

impl Instancer {
    /// The properties that it reads.
    pub fn properties(&self) -> impl Iterator<Item = usize> {
        let optional = [self.orientations, self.scales, self.ids].into_iter().flatten();
        [self.indices, self.positions].into_iter().chain(optional).chain(self.hidden_ids.iter().copied())
    }

    /// The same, to give them other numbers.
    pub(crate) fn properties_mut(&mut self) -> impl Iterator<Item = &mut usize> {
        let optional = [&mut self.orientations, &mut self.scales, &mut self.ids].into_iter().flatten();
        [&mut self.indices, &mut self.positions].into_iter().chain(optional).chain(&mut self.hidden_ids)
    }
}

impl Blend {
    fn numbers(&self) -> usize {
        self.from.bytes().len() / self.from.kind().width()
    }

    fn weighed<const N: usize>(&self, element: usize, weights: [f64; 2]) -> [f64; N] {
        from_fn(|channel| {
            let ends = [&self.from, &self.to].map(|value| value.number(N * element + channel).unwrap_or_default());
            if self.share == 0.0 { ends[0] } else { dot(weights, ends) }
        })
    }

    fn vector(&self, element: usize) -> [f64; 3] {
        self.weighed(element, [1.0 - self.share, self.share])
    }

    fn quaternion(&self, element: usize) -> [f64; 4] {
        let weights = (self.share != 0.0).then(|| arc(&self.from, &self.to, 4 * element, self.share)).flatten();
        self.weighed(element, weights.unwrap_or([1.0, 0.0]))
    }

    fn ids(&self) -> &[i64] {
        if let Value::Longs(ids) = &self.from { ids } else { &[] }
    }
}

impl Poses {
    /// Those of a [filled](super::filled) frame.
    pub fn in_frame(instancer: &Instancer, frame: &Frame) -> Self {
        let still = |value: &Value| Blend { from: value.clone(), to: value.clone(), share: 0.0 };
        let mut poses = Self::default();
        poses.update(instancer, |property| frame.values[property].as_ref().map(still));
        poses
    }

    /// Works them out anew from the instancer's properties, which `read` gives.
    pub fn update(&mut self, instancer: &Instancer, mut read: impl FnMut(usize) -> Option<Blend>) {
        self.poses.resize_with(instancer.prototypes.len(), Vec::new);
        self.poses.iter_mut().for_each(Vec::clear);
        self.hidden_ids.clear();
        for list in instancer.hidden_ids.iter().filter_map(|&list| read(list)) {
            self.hidden_ids.extend(list.ids());
        }
        self.hidden_ids.sort_unstable();

        let Some((indices, positions)) = read(instancer.indices).zip(read(instancer.positions)) else { return };
        let indices = indices.from.integers().unwrap_or_default();
        let [orientations, scales, ids] = [instancer.orientations, instancer.scales, instancer.ids]
            .map(|property| read(property?).filter(|array| array.numbers() > 0));
        let fits =
            |array: Option<&Blend>, channels: usize| array.is_none_or(|it| it.numbers() == channels * indices.len());
        if !(fits(Some(&positions), 3) && fits(orientations.as_ref(), 4) && fits(scales.as_ref(), 3)) {
            return;
        }
        for (element, &prototype) in indices.iter().enumerate() {
            let Some(poses) = usize::try_from(prototype).ok().and_then(|it| self.poses.get_mut(it)) else { continue };
            let id = ids.as_ref().and_then(|ids| ids.ids().get(element).copied()).unwrap_or(element as i64);
            if self.hidden_ids.binary_search(&id).is_ok() {
                poses.push(None);
                continue;
            }
            let axes = rotation::columns(orientations.as_ref().map_or(rotation::IDENTITY, |it| it.quaternion(element)));
            let scale = scales.as_ref().map_or([1.0; 3], |scales| scales.vector(element));
            let [x, y, z] = from_fn(|axis| axes[axis].map(|part| part * scale[axis]));
            poses.push(Some(Pose { element, map: Affine([x, y, z, positions.vector(element)]) }));
        }
    }

    /// `None` while there is no such instance, or it is hidden.
    pub fn get(&self, instance: Instance) -> Option<Pose> {
        *self.poses.get(instance.prototype)?.get(instance.rank)?
    }
}
