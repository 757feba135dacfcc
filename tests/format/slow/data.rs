use std::iter::repeat_n;

use super::adaptive::Adaptive;
use super::features::Feature;
use super::fields::{Fields, whole};
use super::forms::Form;
use super::history::{self, Hints};
use super::index::Kind;
use super::rest::Rest;
use super::{links, surface};

/// How the numbers are stored.
#[derive(Clone, Copy)]
struct Layout {
    /// In bytes.
    width: usize,
    channels: usize,
}

/// Gives each sample's bytes. Only a constant has a `rest`.
pub fn read(fields: &mut Fields, kind: Kind, channels: usize, rest: Option<&Rest>) -> Vec<Vec<u8>> {
    let first_byte = fields.u8();
    let Some(form) = Form::read(fields, first_byte) else {
        return stored_samples(fields, first_byte, kind, channels, rest);
    };
    let first_byte = fields.u8();
    let samples = stored_samples(fields, first_byte, kind, form.stored_channels(channels), rest);
    samples.iter().map(|sample| form.show(sample, kind)).collect()
}

fn stored_samples(
    fields: &mut Fields,
    first_byte: u8,
    kind: Kind,
    channels: usize,
    rest: Option<&Rest>,
) -> Vec<Vec<u8>> {
    let stored_as_f32 = [false, true][usize::from(first_byte)];
    let width = match kind {
        Kind::Text => 1,
        Kind::F64 | Kind::I64 if !stored_as_f32 => 8,
        _ => 4,
    };
    let layout = Layout { width, channels };
    let samples = fields.num();
    let mut lengths = Vec::new();
    while lengths.len() < samples {
        let (samples, numbers) = (fields.num() + 1, fields.num());
        lengths.extend(repeat_n(numbers, samples));
    }
    let total: usize = lengths.iter().sum();
    let numbers = match fields.num() {
        method @ 0..=2 => packed(fields, method, &lengths, layout),
        method @ (3 | 5) => {
            let hints = if method == 5 { Hints::read(fields) } else { Hints::default() };
            Adaptive::read(fields, |code| history::read(code, samples, lengths[0], width == 4, hints))
        }
        4 => Adaptive::read(fields, |code| palette(code, total)),
        6 => edits(fields, &lengths, layout),
        7 => Adaptive::read(fields, |code| surface::read(code, kind, total, channels, rest.unwrap())),
        method => panic!("method {method}"),
    };
    assert_eq!(numbers.len(), total);
    let bytes = |number: u64| {
        if stored_as_f32 {
            f64::from(f32::from_bits(number as u32)).to_le_bytes().to_vec()
        } else {
            number.to_le_bytes()[..width].to_vec()
        }
    };
    let mut numbers = numbers.into_iter();
    lengths.iter().map(|&length| numbers.by_ref().take(length).flat_map(bytes).collect()).collect()
}

pub fn f32_bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn packed(fields: &mut Fields, method: usize, lengths: &[usize], layout: Layout) -> Vec<u64> {
    let total: usize = lengths.iter().sum();
    fields.packed(|fields| match method {
        0 => fields.items(total, |fields| integer(fields.bytes(layout.width).iter())),
        1 | 2 => differences(fields.bytes(total * layout.width), lengths, layout.channels, method == 2),
        method => panic!("method {method} is not packed"),
    })
}

fn edits(fields: &mut Fields, lengths: &[usize], layout: Layout) -> Vec<u64> {
    Feature::Edits.note();
    Feature::EditsOfVectors.note_if(layout.channels > 1);
    let channels = layout.channels;
    let read_links = |code: &mut Adaptive| Vec::from_iter(lengths.iter().map(|n| links::read(code, n / channels)));
    let links = whole(fields.blob(), |fields| Adaptive::read(fields, read_links));
    let new_elements = links.iter().flatten().filter(|link| link.is_none()).count();
    let method = fields.num();
    let new = packed(fields, method, &[new_elements * channels], layout);
    let mut new = new.chunks(channels);

    let mut samples: Vec<Vec<u64>> = Vec::new();
    for links in links {
        let element = |link: Option<usize>| match link {
            Some(element) => &samples.last().unwrap()[element * channels..][..channels],
            None => new.next().unwrap(),
        };
        let sample = links.into_iter().flat_map(element).copied().collect();
        samples.push(sample);
    }
    samples.concat()
}

fn integer<'a>(bytes: impl Iterator<Item = &'a u8>) -> u64 {
    bytes.enumerate().map(|(i, &byte)| u64::from(byte) << (8 * i)).sum()
}

/// Carries beyond a number's width are dropped later.
fn differences(bytes: &[u8], lengths: &[usize], channels: usize, from_sample_before: bool) -> Vec<u64> {
    let total = lengths.iter().sum();
    let mut numbers: Vec<u64> = Vec::new();
    let mut length_before = 0;
    for &length in lengths {
        for place in 0..length {
            let at = numbers.len();
            let finished = if from_sample_before && place < length_before {
                numbers[at - length_before]
            } else if place >= channels {
                numbers[at - channels]
            } else {
                0
            };
            numbers.push(finished.wrapping_add(integer(bytes[at..].iter().step_by(total))));
        }
        length_before = length;
    }
    numbers
}

fn palette(code: &mut Adaptive, count: usize) -> Vec<u64> {
    let mut magnitudes: Vec<u64> = Vec::new();
    let mut exponent = 127;
    let number = |_| {
        let r = code.unsigned("r", &[]);
        let magnitude = if (1..=magnitudes.len()).contains(&r) {
            magnitudes.remove(r - 1)
        } else {
            exponent = (exponent + code.signed("exponent", &[])).rem_euclid(256);
            (exponent as u64) << 23 | code.raw(23)
        };
        magnitudes.insert(0, magnitude);
        magnitudes.truncate(256);
        u64::from(code.symbol("sign", &[]) != 0) << 31 | magnitude
    };
    (0..count).map(number).collect()
}
