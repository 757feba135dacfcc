//! A segment's chunk: its sections, and the order in which they turn into samples.

use super::basis::{self, Basis};
use super::cloth::Cloth;
use super::grid::Grid;
use super::layout::Layout;
use super::pose::Pose;
use super::samples::{Samples, Shape};
use super::symbols::Matrices;
use super::{bodies, corrections, escapes, holds, predict, pulls, reconstruct, welds};
use crate::error::{Context, Result};
use crate::format::bytes::{Put, Reader};

/// The sections of a segment, in the order in which they are stored and applied.
pub const SECTIONS: [&str; 8] =
    ["basis", "coefficients", "bodies", "corrections", "pulls", "holds", "welds", "escapes"];

/// How a segment's regions are modelled.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// A basis for each.
    Pca(Vec<Basis>),
    Cloth(Cloth),
}

impl Form {
    /// Where its symbols lie.
    pub fn matrices<'a>(&self, layout: &'a Layout, shape: Shape) -> Matrices<'a> {
        match self {
            Self::Pca(bases) => Matrices::new(layout, bases.iter().map(|basis| basis.components.len())),
            Self::Cloth(_) => Matrices::new(layout, layout.blocks.iter().map(|_| shape.dimensions())),
        }
    }

    pub fn write(&self, channels: usize, out: &mut Vec<u8>) {
        out.push(u8::from(matches!(self, Self::Cloth(_))));
        match self {
            Self::Pca(bases) => basis::write(bases, channels, out),
            Self::Cloth(cloth) => cloth.write(out),
        }
    }

    fn read(reader: &mut Reader, shape: Shape, blocks: usize) -> Result<Self> {
        match reader.below("a segment's form", 2)? {
            0 => basis::read(reader, shape, blocks).map(Self::Pca),
            _ => Cloth::read(reader, shape).map(Self::Cloth),
        }
    }

    /// The trajectories of the blocks' rows.
    fn restore(&self, mut symbols: Vec<i32>, shape: Shape, pose: &Pose, layout: &Layout) -> Vec<i32> {
        match self {
            Self::Pca(bases) => {
                let (models, predictors): (Vec<_>, Vec<_>) =
                    bases.iter().map(|basis| (basis.expand(shape), basis.predictor())).unzip();
                let coefficients = predict::restore(layout, &predictors, symbols);
                reconstruct::trajectories(layout, &models, &coefficients, shape.pitch())
            }
            Self::Cloth(cloth) => cloth.run(layout, &pose.points, shape, &mut symbols, None),
        }
    }
}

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

/// The name of a segment's form.
pub fn form_name(bytes: &[u8]) -> Result<&'static str> {
    let mut section = Reader(Reader(bytes).blob()?);
    Grid::read(&mut section)?;
    Ok(["pca", "cloth"][section.below("a segment's form", 2)?])
}

/// Decodes a whole segment.
pub fn read(bytes: &[u8], shape: Shape, pose: &Pose, layout: &Layout) -> Result<Samples> {
    let mut reader = Reader(bytes);
    let mut samples = read_motion(&mut reader, shape, pose, layout)?;
    read_pulls(&mut reader, pose, layout, &mut samples)?;
    read_copies(&mut reader, pose, &mut samples)?;
    Ok(samples)
}

/// Decodes the first four sections.
pub fn read_motion(reader: &mut Reader, shape: Shape, pose: &Pose, layout: &Layout) -> Result<Samples> {
    let (grid, form) = read_section(reader, 0, |section| {
        Ok((Grid::read(section)?, Form::read(section, shape, layout.blocks.len())?))
    })?;
    let symbols = read_section(reader, 1, |section| form.matrices(layout, shape).read(section))?;
    let mut trajectories = form.restore(symbols, shape, pose, layout);
    read_section(reader, 2, |section| bodies::read(section, &layout.bodies, shape, &mut trajectories))?;
    let corrections = read_section(reader, 3, |section| corrections::read(section, shape))?;
    Ok(reconstruct::samples(shape, grid, &layout.mixes, &trajectories, &corrections))
}

/// Applies the fifth section.
pub fn read_pulls(reader: &mut Reader, pose: &Pose, layout: &Layout, samples: &mut Samples) -> Result<()> {
    read_section(reader, 4, |section| pulls::apply(section, &pose.clusters, &layout.mixes, samples))
}

/// Applies the last three sections: holds copy along time, welds between vertices, and escapes from the file.
pub fn read_copies(reader: &mut Reader, pose: &Pose, samples: &mut Samples) -> Result<()> {
    read_section(reader, 5, |section| holds::apply(section, samples))?;
    let welds = read_section(reader, 6, |section| welds::read(section, pose.welds.clone()))?;
    for (vertex, weld) in
        welds.into_iter().map(|weld| weld as usize).enumerate().filter(|(vertex, weld)| vertex != weld)
    {
        (0..samples.shape().frames).for_each(|frame| samples.copy([weld, frame], [vertex, frame]));
    }
    read_section(reader, 7, |section| escapes::apply(section, samples))?;
    reader.end()
}
