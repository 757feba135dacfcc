//! A binary file that exists only as it is read: its tables are in memory, and its numbers are made when asked for.
//!
//! USD reads a sample's rep, and then the numbers that it leads to, only when a program asks for that sample. So each
//! *pending* value gets a range of addresses far beyond the tables, and nothing lies there until it is read.

use super::heap::{self, Heap};
use super::{Rep, Stored, code};
use crate::error::{Result, bail, ensure};
use crate::io::usd::layer::{DEFAULT, Datum, Layer};
use crate::io::usd::specs;
use crate::io::usd::types::{Type, Typed};

/// Where the pending values start, and the length of the file, which is all that a rep can address.
const FIRST_ADDRESS: u64 = 1 << 40;
pub const SPARSE_BYTES: u64 = 1 << 48;
/// The room for a value that is no array.
const LARGEST_SINGLE: u64 = size_of::<[f64; 16]>() as u64;

/// Values that are yet to be made, each from a recipe.
pub struct Pending<R> {
    types: Vec<Type>,
    recipes: Vec<R>,
}

impl<R> Default for Pending<R> {
    fn default() -> Self {
        Self { types: Vec::new(), recipes: Vec::new() }
    }
}

impl<R> Pending<R> {
    /// What stands for the value in a layer that becomes a [`Sparse`].
    pub fn add(&mut self, ty: Type, recipe: R) -> Stored {
        self.types.push(ty);
        self.recipes.push(recipe);
        Stored { ty, len: 1, rep: Rep::new(ty.code(), 0, self.types.len() - 1) }
    }
}

/// Makes a value of a type from its recipe, or nothing for a block.
pub type Make<'a, R> = &'a dyn Fn(Type, &R) -> Result<Option<Typed>>;

pub struct Sparse<R> {
    /// The start of the file. A pending sample's rep has its number in place of its address.
    tables: Vec<u8>,
    /// Where those reps lie, ascending.
    pending_reps: Vec<usize>,
    pending: Pending<R>,
    /// Where each pending value starts, and where the last ends.
    addresses: Vec<u64>,
}

impl<R> Sparse<R> {
    /// Every [`Datum::Stored`] of the layer is pending. Only the defaults that are no arrays are made now.
    pub fn new(mut layer: Layer, pending: Pending<R>, make: Make<R>) -> Result<Self> {
        let addresses = addresses(&pending.types);
        let mut heap = Heap::in_memory();
        let members = layer.prims.iter_mut().flat_map(|prim| &mut prim.members);
        for default in members.filter_map(|member| member.fields.get_mut(DEFAULT)) {
            let Datum::Stored(stored) = default else { continue };
            let number = stored.rep.payload();
            if stored.ty.array {
                stored.rep = Rep::new(stored.ty.code(), Rep::ARRAY, addresses[number] as usize);
            } else {
                // USD reads the rep of a default when it opens the file, and a small value lies in its rep.
                *default = make(stored.ty, &pending.recipes[number])?.map_or(Datum::Block, Datum::Typed);
            }
        }
        let pending_reps = super::write::tables(&specs::scatter(layer)?, &mut heap)?;
        Ok(Self { tables: heap.into_bytes(), pending_reps, pending, addresses })
    }

    /// Fills `out` with the bytes from an offset on. They lie within the tables, or within one value.
    ///
    /// After an error they are those of a block or of an empty array, since USD reads on whatever a read returns.
    pub fn read(&self, offset: u64, out: &mut [u8], make: Make<R>) -> Result<()> {
        out.fill(0);
        if offset < FIRST_ADDRESS {
            return self.read_tables(offset, out, make);
        }
        let number = self.addresses.partition_point(|&start| start <= offset) - 1;
        let is_within = self.addresses.get(number + 1).is_some_and(|&end| out.len() as u64 <= end - offset);
        ensure!(is_within, Unsupported, "the layer is read value by value, and cannot be copied as bytes");
        let Some(typed) = self.make(number, make)? else { return Ok(()) };
        let count = if typed.ty.array { &(typed.len() as u64).to_le_bytes()[..] } else { &[] };
        copy_overlap(count, self.addresses[number], out, offset);
        copy_overlap(&heap::on_disk(&typed), self.addresses[number] + count.len() as u64, out, offset);
        Ok(())
    }

    fn read_tables(&self, offset: u64, out: &mut [u8], make: Make<R>) -> Result<()> {
        copy_overlap(&self.tables, 0, out, offset);
        let end = offset + out.len() as u64;
        let first = self.pending_reps.partition_point(|&place| (place + size_of::<Rep>()) as u64 <= offset);
        let mut outcome = Ok(());
        for &place in self.pending_reps[first..].iter().take_while(|&&place| (place as u64) < end) {
            let written = Rep(bytemuck::pod_read_unaligned(&self.tables[place..place + size_of::<Rep>()]));
            let rep = self.rep_of(written.payload(), make).unwrap_or_else(|error| {
                outcome = Err(error);
                None
            });
            let rep = rep.unwrap_or(Rep::new(code::BLOCK, Rep::INLINED, 0));
            copy_overlap(&rep.0.to_le_bytes(), place as u64, out, offset);
        }
        outcome
    }

    /// Whether a sample is a block, and what a small one is, shows only once it is made.
    fn rep_of(&self, number: usize, make: Make<R>) -> Result<Option<Rep>> {
        let Some(typed) = self.make(number, make)? else { return Ok(None) };
        let ty = typed.ty;
        let address = self.addresses[number] as usize;
        if ty.array {
            return Ok(Some(Rep::new(ty.code(), Rep::ARRAY, address)));
        }
        Ok(Some(heap::inlined(ty, &heap::on_disk(&typed)).unwrap_or(Rep::new(ty.code(), 0, address))))
    }

    fn make(&self, number: usize, make: Make<R>) -> Result<Option<Typed>> {
        let ty = self.pending.types[number];
        let room = self.addresses[number + 1] - self.addresses[number];
        match make(ty, &self.pending.recipes[number])? {
            Some(typed) if ty.array && (size_of::<u64>() + typed.len() * ty.width()) as u64 > room => {
                bail!(OverLimit, "with so many samples, an array may have at most {room} bytes; decompress the file")
            }
            made => Ok(made),
        }
    }
}

/// The arrays share evenly what the other values leave.
fn addresses(types: &[Type]) -> Vec<u64> {
    let arrays = types.iter().filter(|ty| ty.array).count() as u64;
    let left = SPARSE_BYTES - FIRST_ADDRESS - LARGEST_SINGLE * (types.len() as u64 - arrays);
    let for_array = left / arrays.max(1) / 8 * 8;
    let ends = types.iter().scan(FIRST_ADDRESS, |end, ty| {
        *end += if ty.array { for_array } else { LARGEST_SINGLE };
        Some(*end)
    });
    [FIRST_ADDRESS].into_iter().chain(ends).collect()
}

/// Copies the bytes that both have, given where each starts in the file.
fn copy_overlap(from: &[u8], from_start: u64, to: &mut [u8], to_start: u64) {
    let start = from_start.max(to_start);
    let end = (from_start + from.len() as u64).min(to_start + to.len() as u64);
    if start < end {
        let length = (end - start) as usize;
        to[(start - to_start) as usize..][..length].copy_from_slice(&from[(start - from_start) as usize..][..length]);
    }
}
