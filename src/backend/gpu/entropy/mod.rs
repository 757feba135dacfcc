//! Entropy coding on the device. The symbols stay there: only their counts and their codes come down.

mod contexts;
mod counts;
mod estimate;
mod rans;

use std::sync::Arc;

pub(super) use contexts::{CONTEXTS_KERNEL, MAGNITUDES};
pub(super) use counts::COUNTS;
pub(super) use estimate::{BITS, Estimated, POOL, symbol_bits};
pub(super) use rans::RANS;

use self::contexts::{Entries, Placement};
use super::{Gpu, rows};
use crate::coding::survey::Counts;
use crate::coding::symbols::{Groups, Matrices};
use crate::coding::tables::Table;
use crate::error::Result;
use crate::gpu::{Batch, Buffer, Device};

/// A segment's symbols on the device. Each method takes the [`Matrices`] that say where they lie.
pub struct Symbols {
    device: Arc<Device>,
    /// The layout's, packed.
    rows: Buffer,
    values: Buffer,
    /// Kept from counting to encoding.
    entries: Option<Entries>,
}

impl Symbols {
    pub(super) fn new(device: &Arc<Device>, rows: Buffer, values: Buffer) -> Self {
        Self { device: Arc::clone(device), rows, values, entries: None }
    }

    fn take_entries(&mut self, batch: &mut Batch, matrices: &Matrices) -> Result<Entries> {
        if let Some(entries) = self.entries.take() {
            return Ok(entries);
        }
        let placements = matrices.blocks().iter().map(|block| Placement {
            offset: block.offset,
            stride: matrices.stride(),
            components: block.matrices.len(),
            rows: block.block.rows.clone(),
            rim: 0,
        });
        Entries::new(batch, &self.values, &self.rows, placements)
    }

    /// The twin of [`Survey::new`](crate::coding::survey::Survey::new).
    pub fn counts(&mut self, matrices: &Matrices) -> Result<Vec<Counts>> {
        let device = Arc::clone(&self.device);
        let mut batch = device.batch();
        let entries = self.take_entries(&mut batch, matrices)?;
        let counts = counts::counts(batch, &entries, matrices)?;
        self.entries = Some(entries);
        Ok(counts)
    }

    /// The twin of [`Survey::encode`](crate::coding::survey::Survey::encode).
    pub fn encode(&mut self, matrices: &Matrices, groups: &Groups, tables: &[Table]) -> Result<Vec<Vec<u8>>> {
        let device = Arc::clone(&self.device);
        let mut batch = device.batch();
        let entries = self.take_entries(&mut batch, matrices)?;
        rans::encode(batch, &entries, &self.values, matrices, groups, tables)
    }

    /// The symbols, with zeros after each row's components.
    pub fn download(&self, matrices: &Matrices) -> Result<Vec<i32>> {
        let mut symbols = self.device.batch().read::<i32>(&self.values, matrices.size())?;
        self.device.tally(|traffic| traffic.symbol_bytes += size_of_val(&symbols[..]) as u64);
        for block in matrices.blocks() {
            let rows = symbols[block.offset..].chunks_mut(matrices.stride()).take(block.block.rows.len());
            rows.for_each(|row| row[block.matrices.len()..].fill(0));
        }
        Ok(symbols)
    }
}

impl Gpu {
    /// Puts any symbols on the device, so that the entropy kernels can be tested and measured alone.
    #[doc(hidden)]
    pub fn upload_symbols(&self, matrices: &Matrices, symbols: &[i32]) -> Result<Symbols> {
        let rows = rows::pack(&self.device, &[&matrices.layout().rows])?;
        Ok(Symbols::new(&self.device, rows, self.device.upload(symbols)?))
    }
}
