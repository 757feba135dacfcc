use std::iter::repeat_n;

use super::adaptive::Adaptive;
use super::fields::Fields;
use super::history;
use super::index::Kind;

/// Gives each sample's bytes.
pub fn read(fields: &mut Fields, kind: Kind, channels: usize) -> Vec<Vec<u8>> {
    let stored_as_f32 = fields.u8() == 1;
    let width = match kind {
        Kind::Text => 1,
        Kind::F64 | Kind::I64 if !stored_as_f32 => 8,
        _ => 4,
    };
    let samples = fields.num();
    let mut lengths = Vec::new();
    while lengths.len() < samples {
        let (samples, numbers) = (fields.num() + 1, fields.num());
        lengths.extend(repeat_n(numbers, samples));
    }
    let total: usize = lengths.iter().sum();
    let numbers = match fields.num() {
        0 => fields.packed(|fields| fields.items(total, |fields| integer(fields.bytes(width).iter()))),
        1 => fields.packed(|fields| differences(fields.bytes(total * width), &lengths, channels, false)),
        2 => fields.packed(|fields| differences(fields.bytes(total * width), &lengths, channels, true)),
        3 => Adaptive::read(fields, |code| history::read(code, samples, lengths[0], width == 4)),
        4 => Adaptive::read(fields, |code| palette(code, total)),
        method => panic!("method {method}"),
    };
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
