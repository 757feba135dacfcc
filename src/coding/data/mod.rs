//! Consecutive samples of a property that the chunk keeps exactly. They may have been rounded before.

mod edits;
mod estimate;
mod lattice;
mod motion;
mod palette;
mod planes;
mod rigid;
mod series;
mod spreading;
mod surface;
mod wedges;

use std::ops::Range;
use std::sync::Arc;

pub use motion::{Form, MOTION, QUATERNION, SCALE, TRANSLATION, compose};
pub use rigid::MATRIX;
use series::Traits;
pub use series::is_half;
pub use surface::Surface;

use crate::error::{Result, bail, ensure};
use crate::format::bytes::{Put, Reader};
use crate::format::limits;
use crate::scene::{Kind, Value};

/// The methods after those of [`planes`].
const SERIES: usize = planes::METHODS;
const PALETTE: usize = SERIES + 1;
const SERIES_WITH_TRAITS: usize = SERIES + 2;
const EDITS: usize = SERIES + 3;
const SURFACE: usize = SERIES + 4;

/// What a chunk says before its method.
struct Head {
    form: Form,
    /// Whether the samples are `f64` that were stored as `f32`.
    is_narrowed: bool,
    /// The numbers in each sample, as it is stored.
    lengths: Vec<usize>,
}

/// Samples that each differ from the one before.
pub fn write(samples: &[Value], channels: usize) -> Vec<u8> {
    write_as(Form::Plain, samples, channels, None)
}

/// The same for samples that are stored in a form. A single sample may be predicted over a `surface`.
pub fn write_as(form: Form, samples: &[Value], channels: usize, surface: Option<&Surface>) -> Vec<u8> {
    // Exporters widen `f32` matrices to `f64`, and half their bytes say nothing.
    let narrowed: Option<Vec<Value>> = samples.iter().map(narrow).collect();
    let samples = narrowed.as_deref().unwrap_or(samples);
    let kind = samples[0].kind();
    let lengths = Vec::from_iter(samples.iter().map(|sample| sample.bytes().len() / kind.width()));
    let mut out = Vec::new();
    form.write(&mut out);
    out.push(narrowed.is_some().into());
    out.number(samples.len());
    for run in lengths.chunk_by(usize::eq) {
        out.number(run.len() - 1);
        out.number(run[0]);
    }

    let bytes = samples.iter().map(Value::bytes).collect::<Vec<_>>().concat();
    let layout = planes::Layout { lengths: &lengths, width: kind.width(), channels: form.channels(channels) };
    let quaternions = match form {
        Form::Matrix { .. } => QUATERNION,
        _ if channels == 4 => 0..lengths[0],
        _ => 0..0,
    };
    let over_surface = surface.and_then(|surface| surface::write(samples, layout.channels, surface));
    let known = Vec::from_iter(over_surface.map(|code| labelled(SURFACE, code)));
    out.extend(shortest(&bytes, kind, layout, quaternions, known));
    out
}

fn labelled(method: usize, code: Vec<u8>) -> Vec<u8> {
    [vec![method as u8], code].concat()
}

/// The samples by the method that takes the fewest bytes, after its number. Only those that may win are run.
///
/// `codes` are those of the methods that have been run already.
fn shortest(
    bytes: &[u8],
    kind: Kind,
    layout: planes::Layout,
    quaternions: Range<usize>,
    mut codes: Vec<Vec<u8>>,
) -> Vec<u8> {
    let mut arranged = planes::arrange(bytes, layout);
    codes.extend(series::write(bytes, kind, layout.lengths, quaternions).map(|(traits, code)| {
        if traits == Traits::default() {
            return labelled(SERIES, code);
        }
        let mut out = vec![SERIES_WITH_TRAITS as u8];
        traits.write(&mut out);
        [out, code].concat()
    }));
    codes.extend(edits::write(bytes, kind, layout).map(|code| labelled(EDITS, code)));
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

fn read_head(reader: &mut Reader) -> Result<Head> {
    let form = Form::read(reader)?;
    let is_narrowed = reader.flag()?;
    let count = reader.count("samples in a chunk", limits::PACK_SAMPLES)?;
    let mut lengths = Vec::new();
    while lengths.len() < count {
        let run = 1 + reader.below("a run of lengths", count - lengths.len())?;
        lengths.resize(lengths.len() + run, reader.number()?);
    }
    Ok(Head { form, is_narrowed, lengths })
}

/// The number of samples, that of the numbers in them all, and 1 if they rest on a surface.
pub fn read_counts(reader: &mut Reader) -> Result<[usize; 3]> {
    let Head { form, lengths, .. } = read_head(reader)?;
    let numbers = lengths.iter().fold(0, |sum: usize, &length| sum.saturating_add(form.restored_length(length)));
    Ok([lengths.len(), numbers, usize::from(reader.number()? == SURFACE)])
}

/// The samples of a chunk that rests on no surface.
pub fn read(bytes: &[u8], kind: Kind, channels: usize) -> Result<Vec<Value>> {
    read_on(bytes, kind, channels, || Ok(None))
}

/// The samples of any chunk. `surface` is called only if they rest on one.
pub fn read_on(
    bytes: &[u8],
    kind: Kind,
    channels: usize,
    surface: impl FnOnce() -> Result<Option<Surface>>,
) -> Result<Vec<Value>> {
    let mut reader = Reader(bytes);
    let Head { form, is_narrowed, lengths } = read_head(&mut reader)?;
    ensure!(kind == Kind::Double || !is_narrowed, Corrupt, "only doubles can be narrowed");
    let stored = if is_narrowed || kind == Kind::Normal { Kind::Float } else { kind };
    let is_whole = |&length: &usize| form.restored_length(length).is_multiple_of(channels);
    ensure!(
        kind == Kind::Text || lengths.iter().all(is_whole),
        Corrupt,
        "a sample is not whole elements of {channels}"
    );
    let width = stored.width();
    let total = lengths.iter().fold(0, |sum: usize, length| sum.saturating_add(length.saturating_mul(width)));
    limits::check("bytes of samples in a chunk", total, limits::BYTES)?;
    let layout = planes::Layout { lengths: &lengths, width, channels: form.channels(channels) };
    let bytes = match reader.below("a chunk's method", SURFACE + 1)? {
        SERIES => series::read(reader.0, stored, &lengths, Traits::default())?,
        SERIES_WITH_TRAITS => Traits::read(&mut reader).and_then(|it| series::read(reader.0, stored, &lengths, it))?,
        PALETTE => palette::read(reader.0, stored, total / width)?,
        EDITS => edits::read(reader, layout)?,
        SURFACE => surface::read(reader.0, stored, layout, surface()?)?,
        method => planes::read(reader, method, layout)?,
    };
    let mut reader = Reader(&bytes);
    let sample = |length: usize| {
        let bytes = reader.take(length * width)?;
        form.restore(match stored {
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
