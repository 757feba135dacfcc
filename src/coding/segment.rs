//! A segment's chunk: its sections, and the order in which they turn into samples.

use super::grid::Grid;
use super::layout::Layout;
use super::pose::Pose;
use super::samples::{Samples, Shape};
use super::symbols::Matrices;
use super::{basis, corrections, holds, predict, pulls, reconstruct, welds};
use crate::error::{Context, Result};
use crate::format::bytes::{Put, Reader};

/// The sections of a segment, in the order in which they are stored and applied.
pub const SECTIONS: [&str; 6] = ["basis", "coefficients", "corrections", "pulls", "holds", "welds"];

/// Appends a section.
pub fn write_section(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let mut section = Vec::new();
    write(&mut section);
    out.blob(&section);
}

fn read_section<T>(reader: &mut Reader, index: usize, read: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
    let mut section = Reader(reader.blob()?);
    read(&mut section).and_then(|value| section.end().map(|()| value)).at(SECTIONS[index])
}

/// Decodes a whole segment.
pub fn read(bytes: &[u8], shape: Shape, pose: &Pose, layout: &Layout) -> Result<Samples> {
    let mut reader = Reader(bytes);
    let mut samples = read_motion(&mut reader, shape, layout)?;
    read_pulls(&mut reader, pose, layout, &mut samples)?;
    read_copies(&mut reader, pose, &mut samples)?;
    Ok(samples)
}

/// Decodes the first three sections.
pub fn read_motion(reader: &mut Reader, shape: Shape, layout: &Layout) -> Result<Samples> {
    let (grid, bases) = read_section(reader, 0, |section| {
        Ok((Grid::read(section)?, basis::read(section, shape, layout.blocks.len())?))
    })?;
    let models: Vec<_> = bases.iter().map(|basis| basis.expand(shape)).collect();
    let symbols = read_section(reader, 1, |section| Matrices::new(layout, &models).read(section))?;
    let corrections = read_section(reader, 2, |section| corrections::read(section, shape))?;
    let trajectories =
        reconstruct::trajectories(layout, &models, &predict::restore(layout, &models, symbols), shape.pitch());
    Ok(reconstruct::samples(shape, grid, &layout.mixes, &trajectories, &corrections))
}

/// Applies the fourth section.
pub fn read_pulls(reader: &mut Reader, pose: &Pose, layout: &Layout, samples: &mut Samples) -> Result<()> {
    read_section(reader, 3, |section| pulls::apply(section, &pose.clusters, &layout.mixes, samples))
}

/// Applies the last two sections: holds copy along time, and welds between vertices.
pub fn read_copies(reader: &mut Reader, pose: &Pose, samples: &mut Samples) -> Result<()> {
    read_section(reader, 4, |section| holds::apply(section, samples))?;
    let welds = read_section(reader, 5, |section| welds::read(section, pose.welds.clone()))?;
    for (vertex, weld) in
        welds.into_iter().map(|weld| weld as usize).enumerate().filter(|(vertex, weld)| vertex != weld)
    {
        (0..samples.shape().frames).for_each(|frame| samples.copy([weld, frame], [vertex, frame]));
    }
    reader.end()
}
