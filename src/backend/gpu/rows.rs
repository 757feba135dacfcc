//! A layout's rows on the device, as shaders/rows.wgsl reads them.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::coding::layout::{Layout, Row};
use crate::error::Result;
use crate::gpu::{Buffer, Device};
use crate::math::kriging::NEIGHBOURS;

/// The halves of words before the first row. The first word says where the neighbours' high halves start, if anywhere.
const HEADER: usize = 8;

#[derive(Clone)]
pub struct Rows {
    pub packed: Buffer,
    /// Each row's vertex.
    pub vertices: Buffer,
}

/// Uploads the rows of some lists, one after the other, in 16 bits to a number.
pub fn pack(device: &Device, lists: &[&[Row]]) -> Result<Buffer> {
    let rows = || lists.iter().copied().flatten();
    let count: usize = lists.iter().map(|list| list.len()).sum();
    let mut halves: Vec<u16> = Vec::with_capacity(HEADER + count * 2 * NEIGHBOURS);
    halves.resize(HEADER, 0);
    let mut neighbour_bits = 0;
    for row in rows() {
        // Kriging keeps a weight within 4, which is 2^14. The first is never read, so the influence takes its place.
        let mut weights = row.weights.map(|weight| weight as u16);
        weights[0] = row.influence as u16;
        halves.extend(row.neighbours.map(|neighbour| neighbour as u16));
        halves.extend(weights);
        neighbour_bits = row.neighbours.iter().fold(neighbour_bits, |bits, neighbour| bits | neighbour);
    }
    if neighbour_bits > u16::MAX.into() {
        let word = halves.len() / 2;
        halves[..2].copy_from_slice(&[word as u16, (word >> 16) as u16]);
        halves.extend(rows().flat_map(|row| row.neighbours.map(|neighbour| (neighbour >> 16) as u16)));
    }
    device.upload(&halves)
}

/// What the device holds of each of some shared values, for as long as they live.
pub struct Cache<K, V>(Mutex<Vec<(Weak<K>, V)>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K, V: Clone> Cache<K, V> {
    /// The lock is not held through an upload, so two threads may make the same one.
    pub fn get(&self, key: &Arc<K>, upload: impl FnOnce() -> Result<V>) -> Result<V> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut entries = lock();
        entries.retain(|(known, _)| known.strong_count() > 0);
        if let Some((_, value)) = entries.iter().find(|(known, _)| known.as_ptr() == Arc::as_ptr(key)) {
            return Ok(value.clone());
        }
        drop(entries);
        let value = upload()?;
        lock().push((Arc::downgrade(key), value.clone()));
        Ok(value)
    }
}

impl Rows {
    pub fn upload(device: &Device, layout: &Layout) -> Result<Self> {
        Ok(Self { packed: pack(device, &[&layout.rows])?, vertices: device.upload(&layout.vertices)? })
    }
}
