//! The vertex at each corner of a face, named in the cheapest of several ways.
//!
//! Most corners run back along an open side, repeat a recent corner or take the next unused vertex. Faces in a
//! scattered order still land in holes, whose rims hold few vertices. Only the rest need a number.

use std::hint::select_unpredictable as select;

use super::sides::{ARRIVING, Ends, LEAVING, NONE, OpenSides};
use crate::coding::adaptive::{Coder, Numbers, Odds};

/// The symbols below this name a candidate: the end of an open side, or a recent corner.
const CANDIDATES: usize = 13;
/// The candidates from this on are long shots, which cost more than a place on a rim.
const LONG_SHOTS: usize = 7;
const FRESH: usize = 13;
const RIM: usize = 14;
const FAR: usize = 15;

/// A corner's role in its face.
const FIRST: usize = 0;
const MIDDLE: usize = 1;
const LAST: usize = 2;

/// Bits in the hash of a context and the last three symbols.
const HASHED: u32 = 12;

pub struct Corners {
    vertices: u32,
    sides: OpenSides,
    /// The first corner of the latest face.
    first: u32,
    /// The vertex after the latest one that was unused.
    fresh: u32,
    /// The last three symbols.
    history: u32,
    broad: Vec<Odds>,
    narrow: Vec<Odds>,
    /// These three are by role, then by context.
    rims: Vec<[Odds; 64]>,
    distances: Vec<[Numbers; 16]>,
    directions: Vec<[Odds; 16]>,
}

impl Corners {
    pub fn new(vertices: usize) -> Self {
        let odds = Odds::default();
        Self {
            vertices: vertices as u32,
            sides: OpenSides::default(),
            first: 0,
            fresh: 0,
            history: 0,
            broad: vec![odds; 228],
            narrow: vec![odds; 1 << HASHED],
            rims: vec![[odds; 64]; 3],
            distances: vec![[Numbers::default(); 16]; 3],
            directions: vec![[odds; 16]; 3],
        }
    }

    /// Takes in a face whose corners have all been coded.
    #[inline]
    pub fn add(&mut self, face: &[u32]) {
        self.sides.add(face);
    }

    /// Takes in a face that came from a repeat.
    pub fn add_repeated(&mut self, face: &[u32]) {
        self.first = face.first().copied().unwrap_or(self.first);
        face.iter().for_each(|&vertex| self.meet(vertex));
        self.add(face);
    }

    #[inline]
    fn meet(&mut self, vertex: u32) {
        self.fresh = select(self.sides.at(vertex).class == 0, vertex + 1, self.fresh);
    }

    /// Codes corner `index` of a face of `size`, after the corners `before`. A damaged code may name no vertex.
    #[inline(always)]
    pub fn code(
        &mut self,
        coder: &mut impl Coder,
        before: &[u32],
        index: usize,
        size: usize,
        vertex: u32,
    ) -> Option<u32> {
        let mut padded;
        let recent = match before.last_chunk() {
            Some(recent) => recent,
            None => {
                padded = [0; CANDIDATES];
                padded[CANDIDATES - before.len()..].copy_from_slice(before);
                &padded
            }
        };
        let vertex = match index {
            0 => self.code_as::<FIRST, _>(coder, recent, index, vertex),
            _ if index + 1 < size => self.code_as::<MIDDLE, _>(coder, recent, index, vertex),
            _ => self.code_as::<LAST, _>(coder, recent, index, vertex),
        };
        (vertex < self.vertices).then(|| {
            self.first = if index == 0 { vertex } else { self.first };
            self.meet(vertex);
            vertex
        })
    }

    /// The vertices that the first symbols name, and the context of the symbol.
    #[inline(always)]
    fn candidates<const ROLE: usize>(&self, recent: &[u32; CANDIDATES], index: usize) -> ([u32; FRESH + 1], usize) {
        let back = |count: usize| recent[CANDIDATES - 1 - count];
        let mut named = [self.fresh; FRESH + 1];
        if ROLE == FIRST {
            (0..CANDIDATES).for_each(|symbol| named[symbol] = back(symbol));
            let class = |count: usize| self.sides.at(back(count)).class as usize / 2;
            return (named, class(0) + 4 * class(1) + 16 * class(2));
        }
        let (previous, first) = (self.sides.at(back(0)), self.sides.at(self.first));
        let (onward, closing) = (previous.ends[ARRIVING], first.ends[LEAVING]);
        let closes = |both, end| select((ROLE == LAST) & (end != NONE) & closing.has(end), end, both);
        named[0] = onward.0.into_iter().rev().fold(NONE, closes);
        named[1..4].copy_from_slice(&onward.0);
        named[4..7].copy_from_slice(&closing.0);
        (0..6).for_each(|count| named[7 + count] = back(index.min(3) + count));
        let (previous_class, first_class) = (previous.class as usize, first.class as usize);
        let context = if ROLE == MIDDLE {
            let turns_back = Ends([named[7], named[8], named[9]]).has(onward.0[0]);
            64 + previous_class + 8 * usize::from(index > 1) + 16 * usize::from(turns_back)
        } else {
            // Between the ends of a lone triangle's side, closing both would only repeat that triangle backwards.
            let closed = 224 + usize::from(previous_class == 2) + 2 * usize::from(first_class == 2);
            let open = 96 + previous_class + 8 * first_class + 64 * usize::from(first.ends[ARRIVING].has(back(0)));
            select(named[0] == NONE, open, closed)
        };
        (named, context)
    }

    #[inline(always)]
    fn code_as<const ROLE: usize, C: Coder>(
        &mut self,
        coder: &mut C,
        recent: &[u32; CANDIDATES],
        index: usize,
        vertex: u32,
    ) -> u32 {
        let (named, context) = self.candidates::<ROLE>(recent, index);
        let (&[.., c, b, a], first) = (recent, self.first);
        let around_face = [(a, ARRIVING), (a, LEAVING), (b, ARRIVING), (b, LEAVING), (c, ARRIVING), (c, LEAVING)];
        let (seeds, skipped) = match ROLE {
            FIRST => (&around_face[..], Ends([a, b, c])),
            _ => (&[(a, ARRIVING), (first, LEAVING)][..], Ends([a, first, first])),
        };
        let (mut symbol, mut place) = (0, 0);
        if C::WRITES {
            symbol = named.iter().position(|&candidate| candidate == vertex).unwrap_or(FAR);
            if symbol >= LONG_SHOTS && self.sides.at(vertex).class > 1 {
                let found = self.sides.rims(seeds, skipped, usize::MAX).position(|other| other == vertex);
                (symbol, place) = found.map_or((symbol, 0), |place| (RIM, place));
            }
        }
        let hash = (self.history << 8 | context as u32).wrapping_mul(0x9e37_79b1) >> (32 - HASHED);
        let symbol = coder.refined(&mut self.broad[context], &mut self.narrow[hash as usize], symbol);
        let latest = self.history as usize % 16;
        self.history = (self.history << 4 | symbol as u32) % 4096;
        match symbol {
            RIM => {
                let classes = self.sides.at(a).class + 8 * self.sides.at(first).class;
                let place =
                    coder.symbol(&mut self.rims[ROLE][if ROLE == FIRST { latest } else { classes as usize }], place);
                if C::WRITES { vertex } else { self.sides.rims(seeds, skipped, place + 1).nth(place).unwrap_or(NONE) }
            }
            FAR => self.far(coder, ROLE, if ROLE == FIRST { first } else { a }, vertex),
            _ => named[symbol],
        }
    }

    /// A vertex by its distance from `origin`. Often only one of the two at that distance is still in play.
    #[inline(always)]
    fn far(&mut self, coder: &mut impl Coder, role: usize, origin: u32, vertex: u32) -> u32 {
        let spread = (u32::BITS - origin.abs_diff(self.first).leading_zeros()).div_ceil(2);
        let distance = coder.unsigned(&mut self.distances[role][spread as usize], vertex.abs_diff(origin));
        let (below, above) = (origin.wrapping_sub(distance), origin.wrapping_add(distance));
        let state = |vertex: u32| select(vertex < self.vertices, 1 + self.sides.at(vertex).class.min(2) as usize, 0);
        let context = 4 * state(below) + state(above);
        select(coder.symbol(&mut self.directions[role][context], usize::from(vertex < origin)) == 0, above, below)
    }
}
