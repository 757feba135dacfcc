//! The numbers in a binary file, which are read when they are needed.

use std::sync::Arc;

use bytemuck::Pod;
use openusd::gf::f16;

use super::Rep;
use super::cursor::Cursor;
use crate::error::{ErrorKind, Result, bail, ensure};
use crate::io::paged::Paged;
use crate::io::usd::types::{Scalar, Type, Typed};
use crate::scene::Value;

/// Shorter arrays are never compressed, whatever their flag says.
pub const LEAST_COMPRESSED: usize = 16;
/// Two arrays that differ mostly do so within this many bytes.
const GLANCE: usize = 64;

/// Numbers that lie in a file. Two that are equal lie in the same place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stored {
    pub ty: Type,
    /// The number of elements.
    pub len: usize,
    pub(super) rep: Rep,
}

/// Stored values of one type and length, in 8 bytes each. There is at least one.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    first: Stored,
    reps: Vec<Rep>,
}

impl Column {
    pub fn new(first: Stored) -> Self {
        Self { first, reps: vec![first.rep] }
    }

    pub fn len(&self) -> usize {
        self.reps.len()
    }

    pub fn get(&self, index: usize) -> Option<Stored> {
        Some(Stored { rep: *self.reps.get(index)?, ..self.first })
    }

    pub fn iter(&self) -> impl Iterator<Item = Stored> {
        self.reps.iter().map(|&rep| Stored { rep, ..self.first })
    }

    pub fn takes(&self, next: Stored) -> bool {
        next.ty == self.first.ty && next.len == self.first.len
    }

    /// Adds one that it [`takes`](Self::takes).
    pub fn push(&mut self, next: Stored) {
        // Thousands grow at once, so doubling would waste much.
        if self.reps.len() == self.reps.capacity() {
            self.reps.reserve_exact(self.reps.len() / 4 + 16);
        }
        self.reps.push(next.rep);
    }
}

/// The file that some [`Stored`] values lie in.
pub struct Store {
    pub(super) file: Paged,
    /// The second number of the format's version.
    pub(super) minor: u8,
}

impl Stored {
    /// Whether a sample is read only when its frame is. Short arrays, such as extents, are needed sooner.
    pub fn suits(ty: Type, len: usize) -> bool {
        ty.scalar() != Scalar::Text && (!ty.array || len.saturating_mul(ty.width()) >= 256)
    }

    fn is_compressed(self) -> bool {
        self.ty.array && self.rep.has(Rep::COMPRESSED) && self.len >= LEAST_COMPRESSED
    }
}

impl Store {
    /// One for a layer that has all its values in memory.
    pub fn unused(file: Paged) -> Self {
        Self { file, minor: 0 }
    }

    /// An array's length, and where its elements start.
    pub(super) fn array(&self, rep: Rep) -> Result<(usize, Cursor<'_>)> {
        let mut cursor = Cursor { file: &self.file, at: rep.payload() };
        if rep.payload() == 0 {
            return Ok((0, cursor));
        }
        // The oldest versions have the array's rank first.
        cursor.skip(usize::from(self.minor < 5), 4)?;
        let len = if self.minor < 7 { cursor.index()? } else { cursor.count()? };
        Ok((len, cursor))
    }

    /// Finds numbers without reading them. The file has room for as many as an array claims.
    pub(super) fn find(&self, ty: Type, rep: Rep) -> Result<Stored> {
        let len = if ty.array { self.array(rep)?.0 } else { 1 };
        let stored = Stored { ty, len, rep };
        if ty.array {
            self.extent(stored)?;
        } else if !rep.has(Rep::INLINED) {
            Cursor { file: &self.file, at: rep.payload() }.skip(1, ty.width())?;
        }
        Ok(stored)
    }

    /// Where an array's elements start, and the bytes that they take.
    fn extent(&self, stored: Stored) -> Result<(Cursor<'_>, usize)> {
        let Stored { ty, len, rep } = stored;
        let start = self.array(rep)?.1;
        let mut end = start;
        if stored.is_compressed() {
            ensure!(ty.channels() == 1 && ty.width() > 1, Corrupt, "an array of {} cannot be compressed", ty.name());
            if is_float(ty) && end.number(1)? == u64::from(b't') {
                let entries = end.index()?;
                end.skip(entries, ty.width())?;
            }
            end.skip_block(len / 4)?;
        } else {
            end.skip(len, ty.width())?;
        }
        Ok((start, end.at - start.at))
    }

    /// Whether two values are the same, although a file may hold them twice.
    pub(super) fn is_same(&self, a: Stored, b: Stored) -> Result<bool> {
        if a == b || a.ty != b.ty || a.len != b.len || a.is_compressed() != b.is_compressed() {
            return Ok(a == b);
        }
        if !a.ty.array {
            return Ok(self.load(a)? == self.load(b)?);
        }
        let (mut ours, length) = self.extent(a)?;
        let (mut theirs, their_length) = self.extent(b)?;
        let mut is_same = length == their_length;
        let mut done = 0;
        while is_same && done < length {
            let count = (length - done).min(GLANCE + 8 * done).min(1 << 18);
            is_same = ours.take(count, 1)? == theirs.take(count, 1)?;
            done += count;
        }
        Ok(is_same)
    }

    pub fn load(&self, stored: Stored) -> Result<Typed> {
        let Stored { ty, len, rep } = stored;
        if !ty.array && rep.has(Rep::INLINED) {
            return inlined(ty, rep.payload() as u32);
        }
        let cursor = &mut if ty.array { self.array(rep)?.1 } else { Cursor { file: &self.file, at: rep.payload() } };
        let count = len * ty.channels();
        let value = match ty.scalar() {
            _ if stored.is_compressed() => compressed(ty, len, cursor)?,
            _ if ty.is_quaternion() => {
                let mut bytes = cursor.take(len, ty.width())?;
                // The file has the real part last.
                bytes.chunks_exact_mut(ty.width()).for_each(|element| element.rotate_right(ty.width() / 4));
                return Typed::unpack(ty, &bytes);
            }
            Scalar::Int | Scalar::Uint => Value::Integers(plain(count, cursor)?),
            Scalar::Long | Scalar::Ulong => Value::Longs(plain(count, cursor)?),
            Scalar::Float => Value::Floats(plain(count, cursor)?),
            Scalar::Double => Value::Doubles(plain(count, cursor)?),
            _ => return Typed::unpack(ty, &cursor.take(len, ty.width())?),
        };
        Ok(Typed { ty, value })
    }
}

fn is_float(ty: Type) -> bool {
    matches!(ty.scalar(), Scalar::Half | Scalar::Float | Scalar::Double)
}

/// Numbers that lie in the file as they do in memory.
fn plain<T: Pod>(count: usize, cursor: &mut Cursor) -> Result<Arc<[T]>> {
    let mut numbers: Arc<[T]> = std::iter::repeat_n(T::zeroed(), count).collect();
    cursor.fill(bytemuck::cast_slice_mut(Arc::make_mut(&mut numbers)))?;
    Ok(numbers)
}

fn compressed(ty: Type, len: usize, cursor: &mut Cursor) -> Result<Value> {
    if !is_float(ty) {
        let numbers = cursor.integers(len, ty.width())?;
        return Ok(match ty.width() {
            4 => Value::Integers(numbers.iter().map(|&number| number as i32).collect()),
            _ => Value::Longs(numbers.into()),
        });
    }
    // Floats are stored as integers, or as indices into a table.
    let mut bytes = Vec::new();
    match cursor.number(1)? as u8 {
        b'i' => cursor.integers(len, 4)?.into_iter().for_each(|it| push_number(ty, (it as i32).into(), &mut bytes)),
        b't' => {
            let entries = cursor.index()?;
            let table = cursor.take(entries, ty.width())?;
            for index in cursor.integers(len, 4)? {
                let missing = || ErrorKind::Corrupt.because(format_args!("a table has no entry {index}"));
                bytes.extend(table.chunks_exact(ty.width()).nth(index as u32 as usize).ok_or_else(missing)?);
            }
        }
        code => bail!(Corrupt, "floats are compressed in the unknown way {code}"),
    }
    Ok(Typed::unpack(ty, &bytes)?.value)
}

/// A value that lies in its rep: as it is if it fits, and else in a narrower type.
fn inlined(ty: Type, payload: u32) -> Result<Typed> {
    ensure!(!ty.is_quaternion(), Corrupt, "a quaternion cannot be inlined");
    let own = payload.to_le_bytes();
    let mut bytes = Vec::new();
    let small = |at: usize| f64::from(own[at] as i8);
    match ty.scalar() {
        _ if ty.width() <= own.len() => bytes.extend(&own[..ty.width()]),
        Scalar::Long => bytes.extend(i64::from(payload as i32).to_le_bytes()),
        Scalar::Ulong => bytes.extend(u64::from(payload).to_le_bytes()),
        _ if ty.channels() == 1 => push_number(ty, f32::from_bits(payload).into(), &mut bytes),
        _ if ty.name().starts_with("matrix") => {
            // Only the diagonal is there.
            let stride = ty.channels().isqrt() + 1;
            let entry = |at: usize| if at.is_multiple_of(stride) { small(at / stride) } else { 0.0 };
            (0..ty.channels()).for_each(|at| push_number(ty, entry(at), &mut bytes));
        }
        _ => (0..ty.channels()).for_each(|at| push_number(ty, small(at), &mut bytes)),
    }
    Typed::unpack(ty, &bytes)
}

/// Appends a number as one scalar of a type of floats, or else as an `int`.
fn push_number(ty: Type, number: f64, bytes: &mut Vec<u8>) {
    match ty.scalar() {
        Scalar::Half => bytes.extend(f16::from_f64(number).to_le_bytes()),
        Scalar::Float => bytes.extend((number as f32).to_le_bytes()),
        Scalar::Double => bytes.extend(number.to_le_bytes()),
        _ => bytes.extend((number as i32).to_le_bytes()),
    }
}
