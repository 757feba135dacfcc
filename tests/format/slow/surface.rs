//! A constant that is predicted over the faces of its object.

use std::collections::HashMap;

use super::Faces;
use super::adaptive::Adaptive;
use super::features::Feature;
use super::index::{Kind, Scope};
use super::ranks::Ranks;
use super::rest::Rest;
use super::surface_walk::{self, Pattern, Visit};

/// One channel of an element.
#[derive(Clone, Copy, Default)]
struct Entry {
    value: f32,
    miss: f32,
}

/// What is kept by channel and pattern.
#[derive(Default)]
struct Recent {
    symbol: usize,
    misses: [f64; 2],
}

/// Gives the bits of all numbers.
pub fn read(code: &mut Adaptive, kind: Kind, numbers: usize, channels: usize, rest: &Rest) -> Vec<u64> {
    let faces = &rest.positions.as_ref().unwrap().faces;
    assert!(!faces.corners.is_empty() && channels <= 4);
    if kind == Kind::I32 {
        Feature::WedgeIndices.note();
        let (wedges, count) = wedges(code, faces);
        let indices = indices(code, count);
        return wedges.iter().map(|&wedge| u64::from(indices[wedge] as u32)).collect();
    }

    let rest = Rest { indices: rest.indices.clone().filter(|indices| !indices.is_empty()), ..rest.clone() };
    let elements = numbers / channels;
    let is_by_corner = matches!(rest.scope, Scope::Corner) && elements == faces.corners.len();
    let values = if is_by_corner && rest.indices.is_none() {
        Feature::WedgeFloats.note();
        let (wedges, count) = wedges(code, faces);
        let values = floats(code, &surface_walk::visits(faces, &wedges, count), channels);
        wedges.iter().flat_map(|wedge| &values[wedge * channels..][..channels]).copied().collect()
    } else {
        assert!(matches!(rest.scope, Scope::Vertex | Scope::Corner));
        Feature::IndexedFloats.note_if(rest.indices.is_some());
        Feature::VertexFloats.note_if(rest.indices.is_none());
        floats(code, &surface_walk::visits(faces, &rest.fit(elements).unwrap(), elements), channels)
    };
    values.iter().map(|value| u64::from(value.to_bits())).collect()
}

/// Gives each corner's wedge, and the number of wedges.
fn wedges(code: &mut Adaptive, faces: &Faces) -> (Vec<usize>, usize) {
    let mut lists: Vec<Vec<usize>> = vec![Vec::new(); faces.vertices];
    let mut count = 0;
    let mut symbol = 0;
    let wedge = |&vertex: &u32| {
        let list = &mut lists[vertex as usize];
        if !list.is_empty() {
            symbol = code.symbol("wedge", &[usize::from(list.len() > 1), symbol.min(2)]);
            if symbol > 0 {
                return list[symbol - 1];
            }
        }
        list.insert(0, count);
        count += 1;
        list[0]
    };
    let wedges = faces.corners.iter().map(wedge).collect();
    (wedges, count)
}

fn indices(code: &mut Adaptive, wedges: usize) -> Vec<i32> {
    let mut n = 0i32;
    let mut value = 0;
    let index = |_| {
        value = code.signed("index", &[usize::from(value != 0)]);
        let index = n.wrapping_add(value);
        if value >= 0 {
            n = index.wrapping_add(1);
        }
        index
    };
    (0..wedges).map(index).collect()
}

/// Gives the values by element, and then by channel.
fn floats(code: &mut Adaptive, visits: &[Visit], channels: usize) -> Vec<f32> {
    let ranks =
        Vec::from_iter((0..channels).map(|_| Ranks { e: code.signed("exponent", &[]).clamp(-500, 500), m: 23 }));
    let mut entries = vec![vec![Entry::default(); visits.len()]; channels];
    let mut recent: HashMap<[usize; 2], Recent> = HashMap::new();
    for visit in visits {
        for (channel, entries) in entries.iter_mut().enumerate() {
            let owner = [channel, visit.pattern.number()];
            let recent = recent.entry(owner).or_default();
            entries[visit.element] = recent.read(code, owner, ranks[channel], visit, entries);
        }
    }
    (0..visits.len()).flat_map(|element| entries.iter().map(move |channel| channel[element].value)).collect()
}

impl Recent {
    /// `owner` is the channel and the pattern, and `entries` has that channel of every element.
    fn read(
        &mut self,
        code: &mut Adaptive,
        owner: [usize; 2],
        ranks: Ranks,
        visit: &Visit,
        entries: &[Entry],
    ) -> Entry {
        let [a, b] = visit.near.map_or([Entry::default(); 2], |near| near.map(|element| entries[element]));
        let are_equal = a.value == b.value;
        self.symbol = code.symbol("near", &[owner[0], owner[1], are_equal.into(), self.symbol.min(2)]);
        Feature::ValueOfA.note_if(self.symbol == 1);
        Feature::ValueOfB.note_if(self.symbol > 1);
        if self.symbol > 0 {
            return if self.symbol == 1 { a } else { b };
        }

        let guesses = guesses(visit.pattern, a.value.into(), b.value.into(), |element| entries[element].value.into());
        let chosen = usize::from(self.misses[1] < self.misses[0]);
        let d = 0.25 * (f64::from(a.miss) + f64::from(b.miss)) + 0.5 * self.misses[chosen];
        let value = ranks.read(code, &owner, guesses[chosen], d) as f32;
        let misses = guesses.map(|guess| (f64::from(value) - guess).abs());
        for (recent, miss) in self.misses.iter_mut().zip(misses) {
            *recent = 0.625 * *recent + 0.375 * miss;
        }
        Entry { value, miss: misses[chosen].min(f32::MAX.into()) as f32 }
    }
}

fn guesses(pattern: Pattern, a: f64, b: f64, value: impl Fn(usize) -> f64) -> [f64; 2] {
    match pattern {
        Pattern::Alone => [a, 2.0 * a - b],
        Pattern::Tip { p, q } => [a + b - 0.5 * (value(q) + value(p)), 0.5 * (a + b)],
        Pattern::Onward { q } => [2.0 * a - value(q), a],
        Pattern::Last { beside_a, behind_a, behind_beside } => {
            let d = a - value(beside_a);
            [b + d, b + (2.0 * d - (value(behind_a) - value(behind_beside)))]
        }
    }
}
