//! The entropy kernels against their CPU twins, on symbols that no quantiser would make as well as on usual ones.

use std::sync::Arc;

use i3d_gpu::backend::Backend;
use i3d_gpu::backend::gpu::{Gpu, Tuning};
use i3d_gpu::backend::probe::Probe;
use i3d_gpu::coding::Version;
use i3d_gpu::coding::fill::Fill;
use i3d_gpu::coding::layout::Layout;
use i3d_gpu::coding::survey::Survey;
use i3d_gpu::coding::symbols::{self, BlockBuffer, Coded, Groups, Matrices};
use i3d_gpu::format::bytes::Reader;
use i3d_gpu::math::random::Random;

use crate::{chain, gpus, own_gpu};

/// Makes a symbol from its row and its component.
type Source = fn(&mut Random, usize, usize) -> i32;

/// Sizes that drift along both axes, so that every context occurs.
fn drifting(random: &mut Random, row: usize, component: usize) -> i32 {
    let scale = 0.02 * 1.5f32.powi(((row / 37 + component / 5) % 25) as i32);
    (random.signed() as f32 * random.signed() as f32 * 8.0 * scale) as i32
}

fn sparse(random: &mut Random, _: usize, _: usize) -> i32 {
    i32::from(random.below(500) == 0) * (random.below(61) as i32 - 30)
}

fn every_width(random: &mut Random, _: usize, _: usize) -> i32 {
    random.bits() as i32 >> random.below(32)
}

fn extreme(random: &mut Random, _: usize, _: usize) -> i32 {
    [i32::MIN, i32::MAX, -1, 0, (1 << 30) - 1, 3 << 29, 31, 32][random.below(8)]
}

const SOURCES: [Source; 5] = [drifting, sparse, every_width, extreme, |_, _, _| 0];

/// Symbols, with `padding` after each row's components.
fn fill(matrices: &Matrices, source: Source, padding: i32, seed: u64) -> Vec<i32> {
    let mut random = Random(seed);
    let mut symbols = vec![padding; matrices.size()];
    for block in matrices.blocks() {
        let rows = symbols[block.offset..].chunks_mut(matrices.stride()).take(block.block.rows.len());
        for (row, symbols) in rows.enumerate() {
            for (component, symbol) in symbols[..block.matrices.len()].iter_mut().enumerate() {
                *symbol = source(&mut random, row, component);
            }
        }
    }
    symbols
}

/// The matrices, dealt out to groups with these fills.
fn deal(matrices: &Matrices, fills: &[Option<Fill>]) -> Groups {
    let labels = (0..matrices.count()).map(|matrix| (matrix / 2 % fills.len()) as u8).collect();
    Groups { labels, fills: fills.to_vec() }
}

/// Holds each GPU's counts and codes to the CPU's, and gives the section.
fn compare(gpus: &[Arc<Gpu>], matrices: &Matrices, symbols: &[i32], groups: &Groups) -> Vec<u8> {
    let survey = Survey::new(matrices, symbols);
    let tables = groups.tables(&survey.counts);
    let codes = survey.encode(matrices, symbols, groups, &tables);
    for gpu in gpus {
        let mut resident = gpu.upload_symbols(matrices, symbols).unwrap();
        assert!(resident.counts(matrices).unwrap() == survey.counts, "the counts differ");
        assert!(resident.encode(matrices, groups, &tables).unwrap() == codes, "the codes differ");
    }
    let mut section = Vec::new();
    symbols::write(groups, &tables, &matrices.streams(symbols, groups), &codes, &mut section);
    section
}

/// Whatever lies in the padding, each source has the CPU's bytes, and those decode to it.
fn round_trip(matrices: &Matrices, fills: &[Option<Fill>]) {
    for source in SOURCES {
        let section = compare(&gpus(), matrices, &fill(matrices, source, -77, 1), &deal(matrices, fills));
        let mut reader = Reader(&section);
        let coded = Coded::read(matrices, &mut reader, Version::Two).unwrap();
        assert!(reader.end().is_ok() && coded.decode().unwrap() == fill(matrices, source, 0, 1));
    }
}

#[test]
fn counts_and_codes_equal_their_twins_around_every_edge() {
    // Rows either side of a tile and a workgroup; components either side of a pair, a batch of steps and a strip.
    for [vertices, components] in [[1, 1], [2, 2], [15, 7], [16, 8], [17, 9], [65, 15], [255, 16], [257, 17], [600, 33]]
    {
        let layout = chain(vertices, 1, &mut Random(1));
        round_trip(&Matrices::new(&layout, [components]), &[None, None]);
    }
}

#[test]
fn levels_of_several_runs_equal_their_twins() {
    let layout = chain(700, 1, &mut Random(2));
    round_trip(&Matrices::new(&layout, [513]), &[None]);
}

#[test]
fn many_blocks_and_zlib_groups_equal_their_twins() {
    let layout = chain(900, 60, &mut Random(3));
    let unequal = Matrices::new(&layout, (0..60).map(|block| block * 7 % 20));
    round_trip(&unequal, &[None, Some(Fill::Arch), None]);
    round_trip(&unequal, &[Some(Fill::Spiral)]);
    round_trip(&Matrices::new(&layout, [0; 60]), &[None]);
    round_trip(&Matrices::stacked(&chain(300, 3, &mut Random(4)), [21, 18, 21]), &[Some(Fill::Row), None]);
}

#[test]
fn the_first_rows_decode_alone_in_a_reused_buffer() {
    let layout = chain(3000, 2, &mut Random(5));
    let matrices = Matrices::stacked(&layout, [96, 93]);
    let symbols = fill(&matrices, drifting, 0, 1);
    for fills in [&[None][..], &[None, Some(Fill::Row)], &[Some(Fill::Row)]] {
        let section = compare(&[], &matrices, &symbols, &deal(&matrices, fills));
        let coded = Coded::read(&matrices, &mut Reader(&section), Version::Two).unwrap();
        let mut buffer = BlockBuffer::default();
        for rows in [[1400, 1], [0, 90], [700, layout.blocks[1].rows.len()]] {
            let components = |values: &[i32]| Vec::from_iter(values.chunks(96).map(|row| row[..93].to_vec()));
            let mut wanted = Vec::new();
            for (index, block) in matrices.blocks().iter().enumerate() {
                let first = &symbols[block.offset..][..rows[block.region] * matrices.stride()];
                assert!(
                    components(coded.decode_block(index, rows[block.region], &mut buffer).unwrap())
                        == components(first)
                );
                wanted.extend(first);
            }
            assert!(components(&coded.decode_first(&rows).unwrap()) == components(&wanted));
        }
    }
}

#[test]
fn little_more_than_the_codes_comes_down_in_a_fixed_number_of_steps() {
    let Some(gpu) = own_gpu(Tuning::default()) else { return };
    let steps = [1, 12].map(|regions| {
        let layout = chain(24_000, regions, &mut Random(6));
        let matrices = Matrices::new(&layout, vec![20; regions]);
        let before = gpu.traffic();
        let section =
            compare(&[Arc::clone(&gpu)], &matrices, &fill(&matrices, sparse, 0, 1), &deal(&matrices, &[None]));
        let after = gpu.traffic();
        let down = after.bytes_down - before.bytes_down;
        assert!(regions > 1 || down < 2 * section.len() as u64, "{down} bytes for {}", section.len());
        [after.dispatches - before.dispatches, after.waits - before.waits]
    });
    assert_eq!(steps, [[5, 4]; 2]);
}

/// A probe of every seventh run of 20 vertices, which has a rim, or of all vertices, which has none.
fn probe(layout: &Layout, is_whole: bool) -> Arc<Probe> {
    let weight = |vertex: usize| if is_whole { 1.0 } else { f32::from(vertex / 20 % 7 == 3) * 6.7 };
    Arc::new(Probe::new(layout, &layout.blocks[0], &Vec::from_iter((0..layout.mixes.len()).map(weight))))
}

#[test]
fn estimates_equal_their_twins() {
    let probes = [(1, true), (70, true), (2000, false)]
        .map(|(vertices, is_whole)| probe(&chain(vertices, 1, &mut Random(7)), is_whole));
    assert!(probes[2].rim > 0);
    let mut trials = Vec::new();
    for (probe, components) in probes.iter().flat_map(|probe| [0, 1, 16, 37].map(|components| (probe, components))) {
        let matrices = Matrices::new(&probe.layout, [components]);
        trials.extend(SOURCES.map(|source| (probe, fill(&matrices, source, -77, 1), components)));
    }
    let borrowed: Vec<_> =
        trials.iter().map(|(probe, symbols, components)| (*probe, &symbols[..], *components)).collect();
    for gpu in gpus() {
        for ((probe, symbols, components), found) in trials.iter().zip(gpu.symbol_bits(&borrowed).unwrap()) {
            let wanted = probe.symbol_bits(symbols.clone(), *components);
            assert!((f64::from(found) - wanted).abs() <= 1e-4 * wanted + 0.01, "{found} bits for {wanted}");
        }
    }
}

/// A driver that fuses or rounds floats its own way changes about one context in ten million, which small tests miss.
#[test]
#[ignore = "it codes 100 million symbols"]
fn entropy_kernels_equal_their_twins_over_100_million_symbols() {
    let Some(gpu) = own_gpu(Tuning::default()) else { return };
    let layout = chain(60_000, 3, &mut Random(8));
    let shapes = [Matrices::new(&layout, [220, 301, 150]), Matrices::stacked(&layout, [96, 93, 96])];
    let mut total = 0;
    for (seed, matrices) in (0..).zip(shapes.iter().cycle()) {
        let groups = deal(matrices, &[None; 5]);
        compare(&[Arc::clone(&gpu)], matrices, &fill(matrices, drifting, 0, seed), &groups);
        total += matrices.blocks().iter().map(|block| block.block.rows.len() * block.matrices.len()).sum::<usize>();
        if total >= 100_000_000 {
            break;
        }
    }
    println!("{total} symbols on {}", gpu.name());
}
