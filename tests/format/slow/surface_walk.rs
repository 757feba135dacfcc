//! The order in which a constant's elements come, and what each is guessed from.

use std::collections::VecDeque;

use super::Faces;
use super::features::Feature;

pub struct Visit {
    pub element: usize,
    /// a and b, which the first element lacks.
    pub near: Option<[usize; 2]>,
    pub pattern: Pattern,
}

/// With the elements that its guesses take besides a and b.
#[derive(Clone, Copy)]
pub enum Pattern {
    Alone,
    Tip {
        p: usize,
        q: usize,
    },
    Onward {
        q: usize,
    },
    /// The side from `beside_a` to a is the gate's. The other two lie behind its ends.
    Last {
        beside_a: usize,
        behind_a: usize,
        behind_beside: usize,
    },
}

impl Pattern {
    pub fn number(self) -> usize {
        match self {
            Pattern::Alone => 0,
            Pattern::Tip { .. } => 1,
            Pattern::Onward { .. } => 2,
            Pattern::Last { .. } => 3,
        }
    }
}

#[derive(Clone, Copy)]
struct Corner {
    face: usize,
    /// In its face.
    place: usize,
}

struct Walk {
    visits: Vec<Visit>,
    is_known: Vec<bool>,
}

/// Gives one for each element.
pub fn visits(topology: &Faces, mut element_of_corner: &[usize], elements: usize) -> Vec<Visit> {
    let faces = Vec::from_iter(topology.sizes.iter().map(|&n| element_of_corner.split_off(..n as usize).unwrap()));
    let mut corners_with: Vec<Vec<Corner>> = vec![Vec::new(); elements];
    for (face, corners) in faces.iter().enumerate() {
        for (place, &element) in corners.iter().enumerate() {
            corners_with[element].push(Corner { face, place });
        }
    }
    let after = |corner: Corner, i: usize| faces[corner.face][(corner.place + i) % faces[corner.face].len()];

    let mut walk = Walk { visits: Vec::new(), is_known: vec![false; elements] };
    let mut is_reached: Vec<bool> = faces.iter().map(|face| face.len() < 3).collect();
    while let Some(face) = is_reached.iter().position(|&is_reached| !is_reached) {
        is_reached[face] = true;
        let mut queue = VecDeque::from([(Corner { face, place: 0 }, None::<[usize; 2]>)]);
        while let Some((gate, behind)) = queue.pop_front() {
            let n = faces[gate.face].len();
            let e: Vec<usize> = (0..n).map(|i| after(gate, i)).collect();
            if let Some([p, q]) = behind {
                walk.cross_gate(&e, p, q);
            }
            e.iter().for_each(|&element| walk.alone(element));
            for i in 0..n {
                let mut candidates = corners_with[e[(i + 1) % n]].iter().take(32);
                if let Some(&gate) = candidates.find(|&&it| !is_reached[it.face] && after(it, 1) == e[i]) {
                    is_reached[gate.face] = true;
                    queue.push_back((gate, Some([e[(i + 2) % n], e[(i + n - 1) % n]])));
                }
            }
        }
    }
    Feature::LooseElement.note_if(walk.visits.len() < elements);
    (0..elements).for_each(|element| walk.alone(element));
    walk.visits
}

impl Walk {
    fn cross_gate(&mut self, e: &[usize], p: usize, q: usize) {
        let n = e.len();
        let gives_any = !self.is_known[e[2]];
        if n == 3 {
            Feature::Tip.note_if(gives_any);
            self.give(e[2], Some([e[1], e[0]]), Pattern::Tip { p, q });
        } else if n == 4 && self.is_known[e[3]] {
            Feature::LastOfAQuad.note_if(gives_any);
            self.give(e[2], Some([e[1], e[3]]), Pattern::Last { beside_a: e[0], behind_a: q, behind_beside: p });
        } else {
            Feature::Onward.note_if(gives_any);
            self.give(e[2], Some([e[1], e[0]]), Pattern::Onward { q });
            self.give(e[n - 1], Some([e[0], e[2]]), Pattern::Last { beside_a: e[1], behind_a: p, behind_beside: q });
        }
    }

    fn alone(&mut self, element: usize) {
        let near = match &self.visits[..] {
            [] => None,
            [first] => Some([first.element; 2]),
            [.., before, latest] => Some([latest.element, before.element]),
        };
        self.give(element, near, Pattern::Alone);
    }

    fn give(&mut self, element: usize, near: Option<[usize; 2]>, pattern: Pattern) {
        if !self.is_known[element] {
            self.is_known[element] = true;
            self.visits.push(Visit { element, near, pattern });
        }
    }
}
