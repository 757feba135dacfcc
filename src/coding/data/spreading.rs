//! The order in which a constant spreads over a surface, from face to face, and what predicts each element.

use std::collections::VecDeque;
use std::ops::Range;

use crate::math::graph::Graph;

/// The number of [`Pattern`]s.
pub const KINDS: usize = 4;
/// Only so many of an element's corners are searched for the face across a side, so that a pole takes no longer.
const SEARCHED: usize = 32;

/// An element, and the known ones that predict it.
pub struct Stencil {
    pub target: usize,
    /// Two beside it. They are the target itself for the very first, and count as 0 then.
    pub near: [usize; 2],
    pattern: Pattern,
}

/// `behind` are the far corners of the face that the walk came from, each beside the `near` one in its place.
enum Pattern {
    /// No face beside it is known.
    Alone,
    /// The tip of a triangle.
    Tip { behind: [usize; 2] },
    /// The third corner of a larger face.
    Onward { behind: [usize; 2] },
    /// The last corner of a quad. `near[0]` and `near[1]` lie beside it, and `opposite` across from it.
    Last { opposite: usize, behind: [usize; 2] },
}

impl Stencil {
    pub fn kind(&self) -> usize {
        match self.pattern {
            Pattern::Alone => 0,
            Pattern::Tip { .. } => 1,
            Pattern::Onward { .. } => 2,
            Pattern::Last { .. } => 3,
        }
    }

    /// Two guesses at the target's value.
    #[inline(always)]
    pub fn guesses(&self, value: impl Fn(usize) -> f64) -> [f64; 2] {
        let [a, b] = self.near.map(&value);
        match self.pattern {
            Pattern::Alone => [a, 2.0 * a - b],
            Pattern::Tip { behind } => [a + b - 0.5 * (value(behind[0]) + value(behind[1])), 0.5 * (a + b)],
            Pattern::Onward { behind } => [2.0 * a - value(behind[0]), a],
            Pattern::Last { opposite, behind } => {
                // The side that was crossed, and that side as it changed from the face behind.
                let side = a - value(opposite);
                [b + side, b + (2.0 * side - (value(behind[0]) - value(behind[1])))]
            }
        }
    }
}

struct Walk<'a, F> {
    of_corners: &'a [u32],
    is_known: Vec<bool>,
    /// The last two elements, the latest first.
    latest: Option<[usize; 2]>,
    visit: F,
}

/// Calls `visit` once for each of so many elements. `of_corners` has the element at each corner of some faces.
pub fn walk(sizes: &[u32], of_corners: &[u32], elements: usize, visit: impl FnMut(Stencil)) {
    let mut faces: Vec<Range<usize>> = Vec::with_capacity(sizes.len());
    let mut face_of = Vec::with_capacity(of_corners.len());
    for (face, &size) in (0u32..).zip(sizes) {
        faces.push(face_of.len()..face_of.len() + size as usize);
        face_of.resize(face_of.len() + size as usize, face);
    }
    let corners_at = Graph::directed(elements, of_corners.iter().zip(0..).map(|(&element, corner)| [element, corner]));
    // The corner that lies some steps on round its face. There are fewer steps than corners.
    let onward = |corner: usize, steps: usize| {
        let face = &faces[face_of[corner] as usize];
        if corner + steps < face.end { corner + steps } else { corner + steps - face.len() }
    };

    let mut walk = Walk { of_corners, is_known: vec![false; elements], latest: None, visit };
    let mut is_reached = Vec::from_iter(sizes.iter().map(|&size| size < 3));
    // Each face's first corner on the side that it is entered by, with the corners behind that side.
    let mut queue: VecDeque<(usize, Option<[usize; 2]>)> = VecDeque::new();
    for (start, corners) in faces.iter().enumerate() {
        if !std::mem::replace(&mut is_reached[start], true) {
            queue.push_back((corners.start, None));
        }
        while let Some((gate, behind)) = queue.pop_front() {
            let size = faces[face_of[gate] as usize].len();
            walk.fill(size, |steps| onward(gate, steps), behind);
            for from in (0..size).map(|steps| onward(gate, steps)) {
                let to = onward(from, 1);
                let is_across = |&other: &usize| {
                    !is_reached[face_of[other] as usize] && of_corners[onward(other, 1)] == of_corners[from]
                };
                let others = corners_at.of(of_corners[to] as usize).iter().take(SEARCHED);
                if let Some(gate) = others.map(|&other| other as usize).find(is_across) {
                    is_reached[face_of[gate] as usize] = true;
                    queue.push_back((gate, Some([onward(from, 2), onward(from, size - 1)])));
                }
            }
        }
    }
    (0..elements).for_each(|element| walk.alone(element));
}

impl<F: FnMut(Stencil)> Walk<'_, F> {
    /// Visits the unknown elements of a face. `behind` are the corners beside its first two in the face before.
    #[inline(always)]
    fn fill(&mut self, size: usize, corner: impl Fn(usize) -> usize, behind: Option<[usize; 2]>) {
        let of_corners = self.of_corners;
        let element = |steps: usize| of_corners[corner(steps)] as usize;
        if let Some(corners) = behind {
            let [behind_first, behind_second] = corners.map(|corner| of_corners[corner] as usize);
            let [first, second, third, last] = [0, 1, 2, size - 1].map(element);
            let behind = [behind_second, behind_first];
            if size == 3 {
                self.offer(third, [second, first], Pattern::Tip { behind });
            } else if size == 4 && self.is_known[last] {
                self.offer(third, [second, last], Pattern::Last { opposite: first, behind });
            } else {
                self.offer(third, [second, first], Pattern::Onward { behind });
                self.offer(
                    last,
                    [first, third],
                    Pattern::Last { opposite: second, behind: [behind_first, behind_second] },
                );
            }
        }
        (0..size).for_each(|steps| self.alone(element(steps)));
    }

    #[inline(always)]
    fn alone(&mut self, target: usize) {
        self.offer(target, self.latest.unwrap_or([target; 2]), Pattern::Alone);
    }

    #[inline(always)]
    fn offer(&mut self, target: usize, near: [usize; 2], pattern: Pattern) {
        if !std::mem::replace(&mut self.is_known[target], true) {
            self.latest = Some([target, self.latest.map_or(target, |[latest, _]| latest)]);
            (self.visit)(Stencil { target, near, pattern });
        }
    }
}
