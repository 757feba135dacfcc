//! Runs `gather.wgsl` and `project.wgsl`.

use nalgebra::DMatrix;

use super::kernels::{self, DEPTH, Params};
use super::tables::tiles;
use super::window::Frames;
use crate::backend::Projection;
use crate::error::Result;
use crate::gpu::{Batch, Buffer, Groups};

/// The centred trajectories of all blocks.
pub struct Gathered {
    pub trajectories: Buffer,
    rows: usize,
    pitch: usize,
    tiles: Buffer,
    tile_count: usize,
}

pub fn project(batch: &mut Batch, frames: &Frames, blocks: &[Projection], stride: usize) -> Result<Buffer> {
    let clouds: Vec<_> = blocks.iter().map(|block| (&block.vertices[..], &block.mean[..])).collect();
    Gathered::new(batch, frames, &clouds)?.project(
        batch,
        &Vec::from_iter(blocks.iter().map(Projection::vectors)),
        stride,
    )
}

impl Gathered {
    /// From each block's vertices and mean.
    pub fn new(batch: &mut Batch, frames: &Frames, blocks: &[(&[u32], &[f32])]) -> Result<Self> {
        let (pitch, tile) = (frames.shape.pitch(), batch.device.tuning.tile());
        let table = tiles(blocks.iter().map(|block| block.0.len()), |_| tile);
        let vertices: Vec<u32> = blocks.iter().flat_map(|block| block.0).copied().collect();
        let padded = blocks.iter().flat_map(|block| block.1.iter().copied().chain(std::iter::repeat(0.0)).take(pitch));
        let (rows, means) = (vertices.len(), batch.table(&padded.collect::<Vec<_>>())?);
        let (tiles, vertices) = (batch.table(&table)?, batch.table(&vertices)?);
        let trajectories = batch.zeroed::<f32>(rows * pitch)?;
        let groups = Groups { count: table.len() * pitch / DEPTH, work: 64 * tile * DEPTH };
        batch.dispatch(
            &kernels::GATHER,
            frames.params,
            &[&frames.buffer, &tiles, &vertices, &means, &trajectories],
            groups,
        )?;
        Ok(Self { trajectories, rows, pitch, tiles, tile_count: table.len() })
    }

    /// Each trajectory's products with its block's vectors, `width` to a row.
    pub fn project(&self, batch: &mut Batch, vectors: &[DMatrix<f32>], width: usize) -> Result<Buffer> {
        let products = batch.zeroed::<f32>(self.rows * width)?;
        let matrices = vectors.iter().map(DMatrix::transpose);
        self.add_product(batch, (&self.trajectories, self.pitch), matrices, (&products, width)).map(|()| products)
    }

    /// Takes the parts that [`project`](Self::project) found out of the trajectories.
    pub fn deflate(&self, batch: &mut Batch, vectors: &[DMatrix<f32>], parts: &Buffer, width: usize) -> Result<()> {
        self.add_product(
            batch,
            (parts, width),
            vectors.iter().map(|vectors| -vectors),
            (&self.trajectories, self.pitch),
        )
    }

    /// Adds `matrix x input row` to each output row. Each buffer comes with the length of its rows.
    fn add_product(
        &self,
        batch: &mut Batch,
        (input, inner): (&Buffer, usize),
        matrices: impl Iterator<Item = DMatrix<f32>>,
        (output, width): (&Buffer, usize),
    ) -> Result<()> {
        let padded = matrices.flat_map(|matrix| Vec::from(matrix.resize(width, inner, 0.0).data));
        let (matrices, tile) = (batch.table(&padded.collect::<Vec<_>>())?, batch.device.tuning.tile());
        let params = Params { inner: inner as u32, width: width as u32, ..Params::default() };
        let groups = Groups { count: self.tile_count * width.div_ceil(tile), work: tile * tile * inner };
        batch.dispatch(&kernels::PROJECT, params, &[&self.tiles, input, &matrices, output], groups)
    }
}
