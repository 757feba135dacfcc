//! One sample of a property that is kept exactly.

use crate::error::{Result, bail, ensure};
use crate::format::bytes::{Put, Reader};
use crate::scene::{Kind, Value};

/// Numbers are stored as differences from the element before, a plane of bytes at a time, which suits zlib.
pub fn write(value: &Value, channels: usize) -> Vec<u8> {
    let mut out = Vec::new();
    if let Value::Text(text) = value {
        out.packed(text);
        return out;
    }
    let words: &[u32] = bytemuck::cast_slice(value.bytes());
    let before = std::iter::repeat_n(&0, channels).chain(words);
    let differences = words.iter().zip(before).map(|(word, &before)| word.wrapping_sub(before).to_le_bytes());
    out.packed(&(0..4).flat_map(|plane| differences.clone().map(move |bytes| bytes[plane])).collect::<Vec<_>>());
    out
}

pub fn read(bytes: &[u8], kind: Kind, channels: usize) -> Result<Value> {
    let mut reader = Reader(bytes);
    let planes = reader.packed()?;
    reader.end()?;
    if kind == Kind::Text {
        return Ok(Value::Text(planes.into()));
    }
    ensure!(planes.len().is_multiple_of(4 * channels), Corrupt, "{} bytes are not whole elements", planes.len());
    let count = planes.len() / 4;
    let mut words: Vec<u32> =
        (0..count).map(|i| u32::from_le_bytes([0, 1, 2, 3].map(|plane| planes[plane * count + i]))).collect();
    (channels..count).for_each(|i| words[i] = words[i].wrapping_add(words[i - channels]));
    match kind {
        Kind::Float => Ok(Value::Floats(bytemuck::cast_slice(&words).into())),
        Kind::Integer => Ok(Value::Integers(bytemuck::cast_slice(&words).into())),
        _ => bail!(Corrupt, "a vertex property is stored as plain data"),
    }
}
