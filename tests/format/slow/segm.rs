use std::collections::HashMap;

use super::arithmetic::two_to;
use super::basis::{self, Mode};
use super::coefficients::SymbolBlock;
use super::contexts::Integers;
use super::fields::{Fields, whole};
use super::layout::{self, Block};
use super::pose::{self, Pose};
use super::regn::Regions;
use super::tracks::Frame;
use super::v1::contexts::Floats;
use super::{bodies, cloth, coefficients, corrections, escapes, holds, pca, pulls, v1};

/// Frame by frame, on the grid.
pub type Trajectory = Vec<i32>;

#[derive(Clone, Copy)]
pub struct Size {
    pub frames: usize,
    pub channels: usize,
}

pub fn read(fields: &mut Fields, pose: &Pose, regions: &Regions, size: Size) -> Vec<Frame> {
    let blocks: Vec<Block> = (0..regions.regions).map(|region| layout::block(pose, regions, region)).collect();
    let basis = whole(fields.blob(), |fields| basis::read(fields, blocks.len(), size));
    let symbol_blocks = symbol_blocks(&basis.mode, &blocks, size.frames);
    let read = if basis.is_format_1 { coefficients::read::<Floats> } else { coefficients::read::<Integers> };
    let symbols = whole(fields.blob(), |fields| read(fields, &symbol_blocks));

    let mut rows = HashMap::new();
    for (region, block) in blocks.iter().enumerate() {
        let trajectories = match &basis.mode {
            Mode::Pca(bases) => pca::trajectories(&bases[region], block, &symbols[region], size),
            Mode::Cloth(cloth) => cloth::trajectories(cloth, block, &symbols, &pose.points),
            Mode::FloatCloth(cloth) => {
                v1::cloth::trajectories(cloth, block, &symbols[region], &pose.points, size.frames)
            }
        };
        rows.extend(block.rows.iter().map(|row| (region, row.vertex)).zip(trajectories));
    }
    let mut trajectories = blend(&rows, regions);
    whole(fields.blob(), |fields| bodies::read(fields, pose, regions, size.frames, &mut trajectories));
    whole(fields.blob(), |fields| corrections::apply(fields, size, basis.quantum, &mut trajectories));
    whole(fields.blob(), |fields| pulls::apply(fields, pose, regions, size, basis.quantum, &mut trajectories));

    let grid = two_to(basis.exponent) as f32;
    let mut values: Vec<Vec<f32>> = trajectories.iter().map(|t| t.iter().map(|&x| x as f32 * grid).collect()).collect();
    whole(fields.blob(), |fields| holds::apply(fields, size, &mut values));
    let welds = whole(fields.blob(), |fields| pose::welds(fields, pose.welds.clone()));
    values = welds.iter().map(|&weld| values[weld].clone()).collect();
    whole(fields.blob(), |fields| escapes::apply(fields, size.channels, &mut values));

    let frame =
        |t: usize| values.iter().flat_map(|vertex| &vertex[t * size.channels..][..size.channels]).copied().collect();
    (0..size.frames).map(frame).collect()
}

fn symbol_blocks<'a>(mode: &Mode, blocks: &'a [Block], frames: usize) -> Vec<SymbolBlock<'a>> {
    let of = |block, components| SymbolBlock { block, components };
    match mode {
        Mode::Pca(bases) => blocks.iter().zip(bases).map(|(block, basis)| of(block, basis.components.len())).collect(),
        Mode::Cloth(_) => cloth::runs(frames).iter().map(|n| of(&blocks[0], 3 * n)).collect(),
        Mode::FloatCloth(_) => blocks.iter().map(|block| of(block, 3 * frames)).collect(),
    }
}

/// A body's vertices stay empty.
fn blend(rows: &HashMap<(usize, usize), Trajectory>, regions: &Regions) -> Vec<Trajectory> {
    let trajectory = |vertex: usize| {
        let mut trajectory = rows.get(&(regions.labels[vertex], vertex)).cloned().unwrap_or_default();
        if let Some(guest) = regions.guests[vertex] {
            for (own, theirs) in trajectory.iter_mut().zip(&rows[&(guest.region, vertex)]) {
                *own = own.wrapping_add(theirs.wrapping_sub(*own).wrapping_mul(guest.share).wrapping_add(4) >> 3);
            }
        }
        trajectory
    };
    (0..regions.labels.len()).map(trajectory).collect()
}

pub fn add_offsets(trajectory: &mut Trajectory, frame: usize, offsets: &[i32], quantum: i32) {
    for (value, offset) in trajectory[frame * offsets.len()..].iter_mut().zip(offsets) {
        *value = value.wrapping_add(offset.wrapping_mul(quantum));
    }
}
