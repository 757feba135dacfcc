//! A constant over a mesh, such as UVs, rest positions or weights: each value is predicted from those of the faces
//! beside it, and still comes back exactly.

use std::sync::Arc;

use super::lattice::{EXPONENTS, Lattice, code_value, lowest_bit};
use super::planes::Layout;
use super::spreading::{self, Stencil};
use super::wedges::{self, Wedges};
use crate::coding::adaptive::{Coder, Decoder, Encoder, Numbers, Odds};
use crate::error::{Result, bail, ensure};
use crate::scene::{Kind, MAX_CHANNELS, Scope, Topology, Value};

/// The bits after the point of an `f32`.
const MANTISSA: u32 = 23;

/// What a constant lies on.
#[derive(Clone, PartialEq, Eq)]
pub struct Surface {
    pub topology: Arc<Topology>,
    pub scope: Scope,
    pub indices: Option<Arc<[i32]>>,
}

/// `None` unless the sample is one of finite floats for the vertices or corners, or of an integer for each corner.
pub fn write(samples: &[Value], channels: usize, surface: &Surface) -> Option<Vec<u8>> {
    let [sample @ (Value::Floats(_) | Value::Integers(_))] = samples else { return None };
    let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(sample.bytes());
    let mut encoder = Encoder::default();
    code(&mut encoder, &mut words, sample.kind(), channels, surface).ok()?;
    let mut out = Vec::new();
    encoder.finish(&mut out);
    Some(out)
}

/// The sample's bytes.
pub fn read(bytes: &[u8], kind: Kind, layout: Layout, surface: Option<Surface>) -> Result<Vec<u8>> {
    let (&[length], Some(surface)) = (layout.lengths, surface) else {
        bail!(Corrupt, "these samples have no surface to rest on")
    };
    let mut decoder = Decoder::new(bytes);
    let mut words = vec![0; length];
    code(&mut decoder, &mut words, kind, layout.channels, &surface)?;
    decoder.finish()?;
    Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

fn code(coder: &mut impl Coder, words: &mut [u32], kind: Kind, channels: usize, surface: &Surface) -> Result<()> {
    let Surface { topology, scope, indices } = surface;
    let elements = words.len() / channels;
    let is_per_corner = elements == topology.corners().len();
    let suits = match kind {
        Kind::Integer => channels == 1 && is_per_corner,
        Kind::Float => channels <= MAX_CHANNELS && matches!(scope, Scope::Vertex | Scope::Corner),
        _ => false,
    };
    ensure!(suits && !topology.corners().is_empty(), Corrupt, "a sample does not fit its surface");
    if kind == Kind::Float && (*scope == Scope::Vertex || indices.is_some() || !is_per_corner) {
        let Some(of_corners) = topology.elements_of_corners(*scope, indices.as_deref(), elements) else {
            bail!(Corrupt, "a sample does not fit its surface")
        };
        return code_floats(coder, words, channels, topology.sizes(), &of_corners);
    }

    let element = |corner: u32| &words[corner as usize * channels..][..channels];
    let Wedges { of_corners, first_corners } = wedges::code(coder, topology, |a, b| element(a) == element(b))?;
    let mut distinct = Vec::from_iter(first_corners.iter().flat_map(|&corner| element(corner)).copied());
    match kind {
        Kind::Integer => code_indices(coder, &mut distinct),
        _ => code_floats(coder, &mut distinct, channels, topology.sizes(), &of_corners)?,
    }
    for (element, wedge) in words.chunks_mut(channels).zip(of_corners) {
        element.copy_from_slice(&distinct[wedge as usize * channels..][..channels]);
    }
    Ok(())
}

/// Exporters number values as they first meet them, so each is likely to be one above the highest so far.
fn code_indices(coder: &mut impl Coder, indices: &mut [u32]) {
    let mut odds = [Numbers::default(); 2];
    let mut next = 0u32;
    let mut has_missed = false;
    for index in indices {
        let miss = coder.signed(&mut odds[usize::from(has_missed)], 0, index.wrapping_sub(next) as i32);
        *index = next.wrapping_add_signed(miss);
        has_missed = miss != 0;
        if miss >= 0 {
            next = index.wrapping_add(1);
        }
    }
}

/// One channel's values, and how far their guesses have missed.
struct Channel {
    lattice: Lattice,
    values: Vec<f64>,
    misses: Vec<f32>,
    /// For each kind of stencil.
    models: [Model; spreading::KINDS],
}

#[derive(Clone, Copy, Default)]
struct Model {
    /// By whether the two near values are equal, and by the symbol before.
    repeat_odds: [[Odds; 3]; 2],
    repeat_before: usize,
    miss_odds: [Odds; 4],
    /// How far each of the two guesses has lately missed.
    recent_misses: [f64; 2],
}

/// Codes elements of `f32`, given the size of each face and the element at each corner.
fn code_floats(
    coder: &mut impl Coder,
    words: &mut [u32],
    channels: usize,
    sizes: &[u32],
    of_corners: &[u32],
) -> Result<()> {
    let elements = words.len() / channels;
    let mut exponent_odds = Numbers::default();
    let channel = |channel: usize| {
        let own = words.iter().skip(channel).step_by(channels);
        let values = Vec::from_iter(own.map(|&word| f64::from(f32::from_bits(word))));
        let lowest = values.iter().map(|&value| lowest_bit(value)).min().filter(|&it| it < i32::MAX).unwrap_or(0);
        let exponent = coder.signed(&mut exponent_odds, 0, lowest).clamp(-EXPONENTS, EXPONENTS);
        let lattice = Lattice::new(exponent, MANTISSA);
        Channel { lattice, values, misses: vec![0.0; elements], models: Default::default() }
    };
    let mut all = Vec::from_iter((0..channels).map(channel));

    let mut is_sound = true;
    spreading::walk(sizes, of_corners, elements, |stencil| {
        all.iter_mut().for_each(|channel| is_sound &= channel.code(coder, &stencil));
    });
    ensure!(is_sound, Corrupt, "a value on a surface is not finite");
    for (place, word) in words.iter_mut().enumerate() {
        *word = (all[place % channels].values[place / channels] as f32).to_bits();
    }
    Ok(())
}

impl Channel {
    /// Returns whether the value is finite.
    #[inline(always)]
    fn code<C: Coder>(&mut self, coder: &mut C, stencil: &Stencil) -> bool {
        let Self { lattice, values, misses, models } = self;
        let model = &mut models[stencil.kind()];
        let known = |element: usize| if element == stencil.target { 0.0 } else { values[element] };
        let near = stencil.near.map(known);
        let guesses = stencil.guesses(known);
        let mut value = values[stencil.target];

        // Along the lines of a grid, and where a weight is 0, a value repeats a neighbour's exactly.
        let wanted = near.iter().position(|other| other.to_bits() == value.to_bits()).map_or(0, |place| place + 1);
        let repeat = coder.symbol(&mut model.repeat_odds[usize::from(near[0] == near[1])][model.repeat_before], wanted);
        model.repeat_before = repeat.min(2);
        if repeat > 0 {
            values[stencil.target] = near[model.repeat_before - 1];
            misses[stencil.target] = stencil.near.map(|element| misses[element])[model.repeat_before - 1];
            return true;
        }

        let best = usize::from(model.recent_misses[1] < model.recent_misses[0]);
        let nearby_miss = stencil.near.map(|element| f64::from(misses[element]));
        let likely = 0.25 * (nearby_miss[0] + nearby_miss[1]) + 0.5 * model.recent_misses[best];
        let is_sound = code_value(coder, &mut model.miss_odds, *lattice, guesses[best], likely, &mut value);
        for (recent, guess) in model.recent_misses.iter_mut().zip(guesses) {
            *recent = 0.625 * *recent + 0.375 * (value - guess).abs();
        }
        values[stencil.target] = value;
        misses[stencil.target] = (value - guesses[best]).abs().min(f32::MAX.into()) as f32;
        is_sound && (value as f32).is_finite()
    }
}
