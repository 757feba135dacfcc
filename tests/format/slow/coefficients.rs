use std::ops::Range;

use super::contexts::Context;
use super::entropy::{ColumnCode, Table};
use super::fields::Fields;
use super::layout::Block;

/// One component's symbols, row by row.
pub type Matrix = Vec<i32>;

pub struct SymbolBlock<'a> {
    pub block: &'a Block,
    pub components: usize,
}

/// Gives the matrices of each symbol block.
pub fn read<C: Context>(fields: &mut Fields, blocks: &[SymbolBlock]) -> Vec<Vec<Matrix>> {
    let (fills, groups, tables) = fields.packed(|fields| {
        let fills = fields.list(Fields::num);
        let groups: Vec<Vec<usize>> = blocks.iter().map(|it| fields.items(it.components, Fields::num)).collect();
        let tables = fields.items(fills.len(), |fields| fields.items(22, Table::read));
        (fills, groups, tables)
    });
    let mut matrices: Vec<Vec<Matrix>> =
        blocks.iter().map(|it| vec![vec![0; it.block.rows.len()]; it.components]).collect();

    for (group, &fill) in fills.iter().enumerate().filter(|&(_, &fill)| fill != 0) {
        let members = matrices.iter_mut().flatten().zip(groups.iter().flatten()).filter(|&(_, &g)| g == group);
        let symbols: Vec<&mut i32> = members.flat_map(|(matrix, _)| matrix).collect();
        let side = (0..).find(|side| side * side >= symbols.len()).unwrap();
        let square = fields.packed(|fields| fields.items(side * side, Fields::int));
        for (symbol, (row, column)) in symbols.into_iter().zip(path(fill, side)) {
            *symbol = square[row * side + column];
        }
    }
    for ((SymbolBlock { block, .. }, groups), matrices) in blocks.iter().zip(&groups).zip(&mut matrices) {
        let tables: Vec<_> = groups.iter().map(|&group| (fills[group] == 0).then_some(&tables[group][..])).collect();
        if tables.iter().any(Option::is_some) {
            for run in runs(&block.levels, 65536 / groups.len()) {
                let mut code = ColumnCode::new(fields.blob());
                let tiles = block.levels.iter().flat_map(|level| split(level, 16));
                for tile in tiles.filter(|tile| run.contains(&tile.start)) {
                    read_tile::<C>(&mut code, block, tile, &tables, matrices);
                }
                code.end();
            }
        }
    }
    matrices
}

fn path(fill: usize, side: usize) -> Vec<(usize, usize)> {
    let by_row = (0..side).flat_map(|row| (0..side).map(move |column| (row, column)));
    match fill {
        1 => by_row.collect(),
        2 => by_row.map(|(row, column)| (row, if row % 2 == 1 { side - 1 - column } else { column })).collect(),
        3 => {
            let mut path = Vec::new();
            for low in 0..side.div_ceil(2) {
                let high = side - 1 - low;
                path.extend((low..=high).map(|column| (low, column)));
                path.extend((low + 1..=high).map(|row| (row, high)));
                path.extend((low..high).rev().map(|column| (high, column)));
                path.extend((low + 1..high).rev().map(|row| (row, low)));
            }
            path
        }
        _ => panic!("fill {fill}"),
    }
}

fn split(rows: &Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(length).map(move |start| start..rows.end.min(start + length))
}

fn runs(levels: &[Range<usize>], r: usize) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    let mut just_one = false;
    for level in levels {
        match runs.last_mut() {
            Some(run) if just_one && run.len() + level.len() <= r => run.end = level.end,
            _ => {
                let length = level.len().div_ceil(level.len().div_ceil(r)).next_multiple_of(16);
                runs.extend(split(level, length));
                just_one = level.len() <= length;
            }
        }
    }
    runs
}

fn read_tile<C: Context>(
    code: &mut ColumnCode,
    block: &Block,
    tile: Range<usize>,
    tables: &[Option<&[Table]>],
    matrices: &mut [Matrix],
) {
    let magnitude = |symbol: i32| symbol.unsigned_abs().min(255) as i32;
    let mut contexts = [C::START; 16];
    for (matrix, tables) in matrices.iter_mut().zip(tables) {
        let around = |row: usize| block.rows[row].neighbours[..6].iter().map(|&other| magnitude(matrix[other])).sum();
        let n: Vec<i32> = tile.clone().map(|row| if row == 0 { 0 } else { around(row) }).collect();
        if let Some(tables) = tables {
            let table = |lane: usize| &tables[contexts[lane].table(n[lane])];
            matrix[tile.clone()].copy_from_slice(&code.column(&(0..tile.len()).map(table).collect::<Vec<_>>()));
        }
        for (lane, row) in tile.clone().enumerate() {
            contexts[lane].learn(magnitude(matrix[row]), n[lane]);
        }
    }
}
