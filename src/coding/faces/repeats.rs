//! Finds faces that repeat earlier ones with all vertex numbers shifted alike: a grid's rows, or copied pieces.

/// Fewer faces cost less corner by corner.
const SHORTEST: usize = 16;
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Faces that repeat those `distance` before them.
#[derive(Clone, Copy)]
pub struct Repeat {
    pub first: usize,
    pub length: usize,
    pub distance: usize,
    pub shift: i32,
}

/// The repeats of a mesh, in order, taken greedily.
pub fn find(faces: &[&[u32]]) -> Vec<Repeat> {
    let lead = |face: usize| faces[face].first().copied().unwrap_or(0);
    // The hash of some faces is a difference of these sums, and no shift changes it.
    let (mut sums, mut latest) = (vec![0u64], 0);
    for (index, face) in faces.iter().enumerate() {
        let origin = latest;
        latest = face.first().copied().unwrap_or(latest);
        let steps = face.iter().map(|vertex| u64::from(vertex.wrapping_sub(origin)));
        let hash = steps.fold(1, |hash: u64, step| (hash.rotate_left(29) ^ step).wrapping_mul(MULTIPLIER));
        sums.push(sums[index].wrapping_mul(MULTIPLIER).wrapping_add(hash));
    }
    let power = MULTIPLIER.wrapping_pow(SHORTEST as u32 - 1);
    let hash = |first: usize| sums[first + SHORTEST].wrapping_sub(sums[first + 1].wrapping_mul(power));
    let repeat = |first: usize, source: usize| {
        let shift = lead(first).wrapping_sub(lead(source)) as i32;
        let same = |(new, old): &(&&[u32], &&[u32])| {
            new.iter().copied().eq(old.iter().map(|vertex| vertex.wrapping_add_signed(shift)))
        };
        let length = faces[first..].iter().zip(&faces[source..]).take_while(same).count();
        Repeat { first, length, distance: first - source, shift }
    };

    // The latest source follows a change of pattern; the earliest starts a row or a piece, and so reaches past its end.
    let mut sources = vec![[u32::MAX; 2]; faces.len().next_power_of_two()];
    let (mut repeats, mut next, mask) = (Vec::new(), 0, sources.len() - 1);
    for first in 0..(faces.len() + 1).saturating_sub(SHORTEST) {
        let slot = &mut sources[(hash(first) >> 32) as usize & mask];
        if first >= next {
            let alike = slot.iter().filter(|&&source| source != u32::MAX && hash(source as usize) == hash(first));
            let longest = alike.map(|&source| repeat(first, source as usize)).max_by_key(|repeat| repeat.length);
            if let Some(longest) = longest.filter(|repeat| repeat.length >= SHORTEST) {
                next = first + longest.length;
                repeats.push(longest);
            }
        }
        *slot = [slot[0].min(first as u32), first as u32];
    }
    repeats
}
