//! Consecutive samples of a property that is kept exactly.

mod estimate;
mod palette;
mod planes;
mod rigid;
mod series;

use std::sync::Arc;

pub use rigid::{MATRIX, Rigid};

use crate::error::{Result, bail, ensure};
use crate::format::bytes::{Put, Reader};
use crate::format::limits;
use crate::scene::{Kind, Value};

/// The methods after those of [`planes`].
const SERIES: usize = planes::METHODS;
const PALETTE: usize = SERIES + 1;

/// Samples that each differ from the one before.
pub fn write(samples: &[Value], channels: usize) -> Vec<u8> {
    // Exporters widen `f32` matrices to `f64`, and half their bytes say nothing.
    let narrowed: Option<Vec<Value>> = samples.iter().map(narrow).collect();
    let samples = narrowed.as_deref().unwrap_or(samples);
    let (kind, mut head, mut lengths) = (samples[0].kind(), vec![u8::from(narrowed.is_some())], Vec::new());
    samples.iter().for_each(|sample| lengths.push(sample.bytes().len() / kind.width()));
    head.number(samples.len());
    for run in lengths.chunk_by(usize::eq) {
        head.number(run.len() - 1);
        head.number(run[0]);
    }
    let bytes = samples.iter().map(Value::bytes).collect::<Vec<_>>().concat();
    let layout = planes::Layout { lengths: &lengths, width: kind.width(), channels };
    head.extend(shortest(&bytes, kind, layout));
    head
}

/// The samples by the method that takes the fewest bytes, after its number. Only those that may win are run.
fn shortest(bytes: &[u8], kind: Kind, layout: planes::Layout) -> Vec<u8> {
    let labelled = |method: usize, code: Vec<u8>| [vec![method as u8], code].concat();
    let mut arranged = planes::arrange(bytes, layout);
    let mut codes = Vec::from_iter(series::write(bytes, kind, layout.lengths).map(|code| labelled(SERIES, code)));
    // The winner takes at most so many bytes.
    let most = |codes: &[Vec<u8>], arranged: &[planes::Arranged]| {
        codes.iter().map(Vec::len).chain(arranged.iter().map(|it| it.likely.end)).min().unwrap_or(0)
    };
    codes.extend(palette::write(bytes, kind, most(&codes, &arranged)).map(|code| labelled(PALETTE, code)));
    let most = most(&codes, &arranged);
    arranged.retain(|it| it.likely.start <= most);
    if !arranged.is_empty() {
        codes.insert(0, planes::write(&arranged));
    }
    codes.into_iter().min_by_key(Vec::len).unwrap_or_default()
}

fn narrow(sample: &Value) -> Option<Value> {
    let Value::Doubles(values) = sample else { return None };
    let is_exact = values.iter().all(|&value| f64::from(value as f32) == value);
    is_exact.then(|| Value::Floats(values.iter().map(|&value| value as f32).collect()))
}

/// Whether the samples are narrowed, and the numbers in each.
fn read_head(reader: &mut Reader) -> Result<(bool, Vec<usize>)> {
    let (is_narrowed, count) = (reader.flag()?, reader.count("samples in a chunk", limits::PACK_SAMPLES)?);
    let mut lengths = Vec::new();
    while lengths.len() < count {
        let run = 1 + reader.below("a run of lengths", count - lengths.len())?;
        lengths.resize(lengths.len() + run, reader.number()?);
    }
    Ok((is_narrowed, lengths))
}

/// The number of samples, and of the numbers in them all.
pub fn read_counts(reader: &mut Reader) -> Result<[usize; 2]> {
    let lengths = read_head(reader)?.1;
    Ok([lengths.len(), lengths.into_iter().fold(0, usize::saturating_add)])
}

pub fn read(bytes: &[u8], kind: Kind, channels: usize) -> Result<Vec<Value>> {
    let mut reader = Reader(bytes);
    let (is_narrowed, lengths) = read_head(&mut reader)?;
    ensure!(kind == Kind::Double || !is_narrowed, Corrupt, "only doubles can be narrowed");
    let stored = if is_narrowed || kind == Kind::Normal { Kind::Float } else { kind };
    let is_whole = kind == Kind::Text || lengths.iter().all(|length| length.is_multiple_of(channels));
    ensure!(is_whole, Corrupt, "a sample is not whole elements of {channels}");
    let width = stored.width();
    let total = lengths.iter().fold(0, |sum: usize, length| sum.saturating_add(length.saturating_mul(width)));
    limits::check("bytes of samples in a chunk", total, limits::BYTES)?;
    let bytes = match reader.below("a chunk's method", PALETTE + 1)? {
        SERIES => series::read(reader.0, stored, &lengths)?,
        PALETTE => palette::read(reader.0, stored, total / width)?,
        method => planes::read(reader, method, planes::Layout { lengths: &lengths, width, channels })?,
    };
    let mut reader = Reader(&bytes);
    let sample = |length: usize| {
        let bytes = reader.take(length * width)?;
        Ok(match stored {
            _ if is_narrowed => Value::Doubles(numbers(bytes, |bytes| f32::from_le_bytes(bytes).into())),
            Kind::Float => Value::Floats(numbers(bytes, f32::from_le_bytes)),
            Kind::Double => Value::Doubles(numbers(bytes, f64::from_le_bytes)),
            Kind::Integer => Value::Integers(numbers(bytes, i32::from_le_bytes)),
            Kind::Long => Value::Longs(numbers(bytes, i64::from_le_bytes)),
            Kind::Text => Value::Text(bytes.into()),
            Kind::Vertex | Kind::Normal => bail!(Corrupt, "a vertex property is stored as plain data"),
        })
    };
    lengths.into_iter().map(sample).collect()
}

fn numbers<T, const WIDTH: usize>(bytes: &[u8], number: impl Fn([u8; WIDTH]) -> T) -> Arc<[T]> {
    bytes.as_chunks().0.iter().map(|&bytes| number(bytes)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::affine::Affine;
    use crate::math::random::Random;

    fn round_trip(samples: &[Value], channels: usize) -> usize {
        let bytes = write(samples, channels);
        let back = read(&bytes, samples[0].kind(), channels).unwrap();
        assert!(back.len() == samples.len() && back.iter().zip(samples).all(|(a, b)| a.is_same(b)), "{samples:?}");
        bytes.len()
    }

    #[test]
    fn every_bit_of_every_kind_comes_back() {
        let odd = [0.0, -0.0, f64::NAN, f64::INFINITY, 5e-324, 1e-45, f64::MAX, f32::MAX.into(), -1.0, 0.1, 3.0];
        let mut random = Random(1);
        for round in 0..400 {
            let (pool, ragged) = ([0, 1, 2, 3].map(|_| odd[random.below(odd.len())]), round % 3 == 0);
            let mut sample = |_| -> Vec<f64> {
                let length = if ragged { 16 * random.below(3) } else { 16 };
                (0..length).map(|at| pool[random.below(1 + at % 4)]).collect()
            };
            let samples: Vec<_> = (0..1 + round % 40).map(&mut sample).collect();
            let kinds: [fn(&Vec<f64>) -> Value; 5] = [
                |all| Value::Doubles(all[..].into()),
                |all| Value::Floats(all.iter().map(|&x| x as f32).collect()),
                |all| Value::Integers(all.iter().map(|&x| x as i32).collect()),
                |all| Value::Longs(all.iter().map(|x| x.to_bits() as i64).collect()),
                |all| Value::Text(all.iter().map(|&x| x as u8).collect()),
            ];
            kinds.iter().for_each(|kind| _ = round_trip(&samples.iter().map(kind).collect::<Vec<_>>(), 2));
        }
    }

    #[test]
    fn levels_of_eight_bits_cost_about_a_byte() {
        let mut random = Random(3);
        let bytes = round_trip(&[Value::Floats((0..9000).map(|_| random.below(256) as f32 / 255.0).collect())], 3);
        assert!(bytes < 10_200, "{bytes}");
    }

    #[test]
    fn a_shaking_rotation_costs_little_more_than_its_three_angles() {
        let mut random = Random(2);
        let mut shake = || random.below(1 << 20) as f64 / f64::from(1 << 20);
        let mut matrix = |_| Affine::from_axis([1.0 + shake(), 2.0 + shake(), 3.0], 90.0 + 20.0 * shake()).matrix();
        let samples: Vec<_> =
            (0..200).map(|at| Value::Doubles(matrix(at).map(|x| f64::from(x as f32)).into())).collect();
        // Nine unrelated numbers would take 25 bytes.
        let bytes = round_trip(&samples, 16);
        assert!(bytes < 200 * 13, "{bytes}");
    }
}
