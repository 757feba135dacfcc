//! Decodes the entropy codes of runs, tile by tile.
//!
//! A column cannot start before the last is done, and leaves most of the processor idle meanwhile. So two runs take
//! their steps in turn.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::Run;
use crate::coding::Version;
use crate::coding::column::Decoder;
use crate::coding::contexts::{self, ContextModel, Means, Neighbourhood, least_contexts};
use crate::coding::finder::Finder;
use crate::coding::layout::Row;
use crate::coding::v1::contexts::FloatMeans;
use crate::error::Result;
use crate::math::lanes::{Ints, LANES, Lanes, to_columns, to_rows};
use crate::math::{lanes, simd};

/// What the runs of one symbol block share.
pub struct CodedBlock<'a> {
    pub version: Version,
    pub rows: &'a [Row],
    pub stride: usize,
    /// For each component, unless it is in a zlib stream.
    pub finders: Vec<Option<&'a Finder>>,
}

/// A run with its code, and room for its symbols and their magnitudes.
pub struct CodedRun<'a> {
    pub run: &'a Run,
    pub code: &'a [u8],
    pub out: &'a mut [i32],
    pub sizes: &'a mut [u8],
}

impl CodedBlock<'_> {
    /// Decodes one or two runs of a wave. `earlier` has the magnitudes of the rows before the wave.
    pub fn decode(&self, runs: &mut [CodedRun], earlier: &[u8]) -> Result<()> {
        match self.version {
            Version::One => decode_with_floats(self, runs, earlier),
            Version::Two => decode_with_integers(self, runs, earlier),
        }
    }
}

simd! {
    fn decode_with_floats(simd, block: &CodedBlock, runs: &mut [CodedRun], earlier: &[u8]) -> Result<()> {
        decode_runs::<_, FloatMeans<_>>(simd, block, runs, earlier)
    }
}

simd! {
    fn decode_with_integers(simd, block: &CodedBlock, runs: &mut [CodedRun], earlier: &[u8]) -> Result<()> {
        decode_runs::<_, Means<_>>(simd, block, runs, earlier)
    }
}

#[inline(always)]
fn decode_runs<S: Simd, M: ContextModel<S>>(
    simd: S,
    block: &CodedBlock,
    runs: &mut [CodedRun],
    earlier: &[u8],
) -> Result<()> {
    let mut readers = Vec::with_capacity(runs.len());
    for coded in runs {
        readers.push(RunReader::new(simd, block, coded, earlier)?);
    }

    let mut paired = 0;
    if let [first, second] = &mut readers[..] {
        paired = first.tiles.len().min(second.tiles.len());
        for tile in 0..paired {
            let mut a = first.start::<M>(tile);
            let mut b = second.start::<M>(tile);
            for (component, finder) in block.finders.iter().enumerate() {
                a.step(component, *finder);
                b.step(component, *finder);
            }
            first.end(tile);
            second.end(tile);
        }
    }
    for mut reader in readers {
        for tile in paired..reader.tiles.len() {
            let mut alone = reader.start::<M>(tile);
            for (component, finder) in block.finders.iter().enumerate() {
                alone.step(component, *finder);
            }
            reader.end(tile);
        }
        reader.decoder.finish()?;
    }
    Ok(())
}

/// A run that is being decoded.
struct RunReader<'a, S: Simd> {
    simd: S,
    block: &'a CodedBlock<'a>,
    first_row: usize,
    tiles: &'a [Range<usize>],
    earlier: &'a [u8],
    out: &'a mut [i32],
    sizes: &'a mut [u8],
    decoder: Decoder<S>,
    around: Neighbourhood,
    /// The symbols of the tile, by component.
    columns: Vec<Lanes>,
    has_zlib: bool,
}

/// A tile that is being decoded.
struct TileReader<'a, S: Simd, M> {
    decoder: &'a mut Decoder<S>,
    model: M,
    nearby: &'a [Lanes],
    least: Ints<S>,
    columns: &'a mut [Lanes],
}

impl<'a, S: Simd> RunReader<'a, S> {
    #[inline(always)]
    fn new(simd: S, block: &'a CodedBlock<'a>, coded: &'a mut CodedRun, earlier: &'a [u8]) -> Result<Self> {
        let components = block.finders.len();
        Ok(Self {
            simd,
            block,
            first_row: coded.run.rows.start,
            tiles: &coded.run.tiles,
            earlier,
            decoder: Decoder::new(simd, coded.code)?,
            out: coded.out,
            sizes: coded.sizes,
            around: Neighbourhood::new(components),
            columns: vec![[0; LANES]; components.next_multiple_of(LANES)],
            has_zlib: block.finders.iter().any(Option::is_none),
        })
    }

    /// Where a tile lies in the run's symbols.
    #[inline(always)]
    fn place(&self, tile: usize) -> Range<usize> {
        let rows = &self.tiles[tile];
        (rows.start - self.first_row) * self.block.stride..(rows.end - self.first_row) * self.block.stride
    }

    #[inline(always)]
    fn start<M: ContextModel<S>>(&mut self, tile: usize) -> TileReader<'_, S, M> {
        let rows = &self.block.rows[self.tiles[tile].clone()];
        let stride = self.block.stride;
        if self.has_zlib {
            let lines = &self.out[self.place(tile)];
            to_columns(&lanes(|lane| &lines[lane.min(rows.len() - 1) * stride..]), &mut self.columns);
        }
        let nearby = self.around.start(self.simd, rows, |row| match row.checked_sub(self.first_row) {
            Some(row) => &self.sizes[row * stride..],
            None => &self.earlier[row * stride..],
        });
        TileReader {
            decoder: &mut self.decoder,
            model: M::new(self.simd),
            nearby,
            least: least_contexts(self.simd, rows.len()),
            columns: &mut self.columns,
        }
    }

    #[inline(always)]
    fn end(&mut self, tile: usize) {
        let place = self.place(tile);
        let lines = &mut self.out[place.clone()];
        to_rows(&self.columns, lines, self.block.stride);
        contexts::magnitudes(self.simd, lines, &mut self.sizes[place]);
    }
}

impl<S: Simd, M: ContextModel<S>> TileReader<'_, S, M> {
    /// Decodes the next column. One without a finder is given.
    #[inline(always)]
    fn step(&mut self, component: usize, finder: Option<&Finder>) {
        let nearby = &self.nearby[component];
        let column = &mut self.columns[component];
        let symbols = match finder {
            Some(finder) => self.decoder.read(finder, self.model.context(nearby).max(self.least).bitcast()),
            None => (*column).simd_into(self.least.token()),
        };
        self.model.update(nearby, symbols);
        *column = *symbols;
    }
}
