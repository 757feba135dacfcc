//! Holds each distinct normal once while a sample waits for its positions. The corners of a smooth vertex, or of a flat
//! face, mostly have the same bits, so that takes a quarter of the memory or less.

use std::sync::Arc;

use crate::scene::Topology;

/// A corner is compared with this many of the classes at its vertex or in its face, which bounds the work.
const SEARCHED: usize = 6;
const NONE: u32 = u32::MAX;

/// One sample's normals, to the bit.
#[derive(Clone)]
pub struct Compact {
    /// Without them, each element has a value of its own.
    classes: Option<Arc<Classes>>,
    values: Arc<[f32]>,
}

/// Elements that have had the same bits so far.
struct Classes {
    /// Whether each lies within a face, and not at a vertex.
    are_flat: bool,
    of_elements: Vec<u32>,
    /// Each class's first element.
    firsts: Vec<u32>,
}

/// Compacts the samples of one property, each with what it can share of the one before.
#[derive(Default)]
pub struct Compactor {
    classes: Option<Arc<Classes>>,
    indices: Option<Arc<[i32]>>,
}

impl Compactor {
    /// `topology` is given if the elements are its corners.
    pub fn compact(&mut self, normals: &Arc<[f32]>, topology: Option<&Topology>) -> Compact {
        let whole = Compact { classes: None, values: Arc::clone(normals) };
        let Some(topology) = topology.filter(|it| 3 * it.corners().len() == normals.len()) else { return whole };
        let bits: &[[u32; 3]] = bytemuck::cast_slice(normals);
        let before = self.classes.take().filter(|before| before.of_elements.len() == bits.len());
        let classes = match before {
            // Classes only ever split, so where they have not paid they never will.
            Some(before) if !before.pays() || before.hold_for(bits) => before,
            _ => Arc::new(Classes::find(bits, topology, before.as_deref())),
        };
        self.classes = Some(Arc::clone(&classes));
        if !classes.pays() {
            return whole;
        }
        let values: Arc<[[u32; 3]]> = classes.firsts.iter().map(|&first| bits[first as usize]).collect();
        Compact { classes: Some(classes), values: bytemuck::cast_slice_arc(values) }
    }

    /// The same indices, in the memory of those before them if they are equal. Also gives the bytes of a change.
    pub fn share(&mut self, indices: Option<&Arc<[i32]>>) -> (Option<Arc<[i32]>>, u64) {
        let mut changed_bytes = 0;
        if self.indices.as_ref() != indices {
            changed_bytes = self.indices.as_ref().and(indices).map_or(0, |it| size_of_val(&**it) as u64);
            self.indices = indices.cloned();
        }
        (self.indices.clone(), changed_bytes)
    }
}

impl Compact {
    /// Those of the classes.
    pub fn values(&self) -> &[[f32; 3]] {
        self.values.as_chunks().0
    }

    pub fn elements(&self) -> usize {
        self.classes.as_ref().map_or(self.values().len(), |classes| classes.of_elements.len())
    }

    /// The place of an element's normal among the [values](Self::values).
    pub fn class(&self, element: u32) -> u32 {
        self.classes.as_ref().map_or(element, |classes| classes.of_elements[element as usize])
    }

    pub fn has_classes_of(&self, other: &Self) -> bool {
        self.classes.as_ref().map(Arc::as_ptr) == other.classes.as_ref().map(Arc::as_ptr)
    }

    /// The memory that it does not share with other samples.
    pub fn bytes(&self) -> u64 {
        size_of_val(&*self.values) as u64
    }
}

impl Classes {
    /// Those at the vertices if they pay, and else those within the faces.
    fn find(bits: &[[u32; 3]], topology: &Topology, before: Option<&Self>) -> Self {
        if before.is_none_or(|before| !before.are_flat) {
            let smooth = Self::at_sites(bits, topology.corners().iter().copied(), topology.vertices(), before);
            if smooth.pays() {
                return smooth;
            }
        }
        let faces = (0..).zip(topology.sizes()).flat_map(|(face, &size)| std::iter::repeat_n(face, size as usize));
        let flat = Self::at_sites(bits, faces, topology.sizes().len(), before.filter(|before| before.are_flat));
        Self { are_flat: true, ..flat }
    }

    /// Two corners share a class only if they are at the same of so many sites, and did `before`.
    fn at_sites(bits: &[[u32; 3]], sites: impl Iterator<Item = u32>, count: usize, before: Option<&Self>) -> Self {
        let mut classes = Self { are_flat: false, of_elements: Vec::with_capacity(bits.len()), firsts: Vec::new() };
        // Each site's classes, as a list from the latest.
        let mut latest = vec![NONE; count];
        let mut earlier = Vec::new();
        let listed = |class: u32| (class != NONE).then_some(class);
        let key = |corner: usize| (bits[corner], before.map(|before| before.of_elements[corner]));
        for (corner, site) in sites.enumerate() {
            let known = std::iter::successors(listed(latest[site as usize]), |&it| listed(earlier[it as usize]));
            let found = known.take(SEARCHED).find(|&class| key(classes.firsts[class as usize] as usize) == key(corner));
            let class = found.unwrap_or(classes.firsts.len() as u32);
            if found.is_none() {
                earlier.push(std::mem::replace(&mut latest[site as usize], class));
                classes.firsts.push(corner as u32);
            }
            classes.of_elements.push(class);
        }
        classes
    }

    fn hold_for(&self, bits: &[[u32; 3]]) -> bool {
        self.of_elements.iter().zip(bits).all(|(&class, own)| bits[self.firsts[class as usize] as usize] == *own)
    }

    /// Whether they save memory, even if each sample has classes of its own.
    fn pays(&self) -> bool {
        2 * self.firsts.len() <= self.of_elements.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn every_bit_is_kept_while_corners_part_and_meet() {
        let mut random = Random(1);
        let corners = Vec::from_iter((0..600).map(|_| random.below(50) as u32));
        let topology = Topology::new(50, vec![3; 200], corners.clone()).unwrap();
        let mut compactor = Compactor::default();
        let mut sizes = Vec::new();
        for frame in 0..60 {
            let mut normals = Vec::from_iter(corners.iter().map(|&vertex| [vertex as f32, 0.0, frame as f32]));
            (0..frame / 2).for_each(|_| normals[random.below(600)][1] = [-0.0, f32::NAN][random.below(2)]);
            let compact = compactor.compact(&normals.concat().into(), Some(&topology));
            let found = (0..600).map(|element| compact.values()[compact.class(element) as usize].map(f32::to_bits));
            assert!(found.eq(normals.iter().map(|normal| normal.map(f32::to_bits))), "frame {frame}");
            sizes.push(compact.values().len());
        }
        assert!(sizes[0] == 50 && sizes[10] < 100 && sizes[59] == 600, "{sizes:?}");
    }
}
