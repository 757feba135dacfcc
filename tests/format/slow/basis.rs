use super::entropy::{Stream, q};
use super::fields::{Fields, whole};
use super::segm::Size;
use super::v1;

pub struct Basis {
    pub exponent: i32,
    pub quantum: i32,
    pub is_format_1: bool,
    pub mode: Mode,
}

pub enum Mode {
    /// One for each block.
    Pca(Vec<Pca>),
    Cloth(Cloth),
    FloatCloth(v1::cloth::Cloth),
}

pub struct Cloth {
    pub lattice: f64,
    pub full_step: i32,
    pub boost: i32,
}

pub struct Pca {
    pub lessons: usize,
    /// None for joint PCA.
    pub directions: Option<Vec<Vec<i32>>>,
    pub mean: Vec<i32>,
    pub components: Vec<Component>,
}

pub struct Component {
    pub is_wide: bool,
    pub axis: usize,
    pub boost: i32,
    pub is_predicted: bool,
    pub vector: Vec<i32>,
}

pub fn read(fields: &mut Fields, blocks: usize, size: Size) -> Basis {
    let (exponent, quantum, number) = (fields.int(), fields.int(), fields.num());
    let mode = match number {
        0 | 2 => {
            let header = fields.packed(|fields| fields.rest().to_vec());
            let mut recent = 0;
            Mode::Pca(Stream::read(fields, 15, |stream| {
                whole(&header, |header| header.items(blocks, |header| pca(header, stream, &mut recent, size)))
            }))
        }
        1 => Mode::FloatCloth(v1::cloth::Cloth {
            lattice: fields.f64(),
            full_step: fields.f64(),
            boost: fields.num() as i32,
        }),
        3 => {
            assert!(blocks == 1 && size.channels == 3);
            Mode::Cloth(Cloth { lattice: fields.f64(), full_step: fields.num() as i32, boost: fields.num() as i32 })
        }
        _ => panic!("mode {number}"),
    };
    Basis { exponent, quantum, is_format_1: number < 2, mode }
}

fn pca(header: &mut Fields, stream: &mut Stream, recent: &mut usize, Size { frames, channels }: Size) -> Pca {
    let (count, wide, lessons, trim) = (header.num(), header.num(), header.num(), u64::from(header.u8()));
    let directions = header.maybe(|header| header.items(channels, |header| header.items(channels, Fields::int)));
    let mut curve = |header: &mut Fields, lag: usize| -> Vec<i32> {
        let (order, level) = (header.num(), header.num());
        let value = |i| if i < order * lag { stream.signed(14) } else { stream.recent(recent) };
        let mut values: Vec<i32> = (0..frames * lag).map(value).collect();
        for p in (1..=order).rev() {
            for i in p * lag..values.len() {
                values[i] = values[i].wrapping_add(values[i - lag]);
            }
        }
        values.iter().map(|value| value.wrapping_mul((q(level) * (256 + trim) / 1024) as i32)).collect()
    };
    let mean = curve(header, channels);
    let component = |k: usize| {
        let (axis, rule, is_wide) = (header.num(), header.num() as i32, k < wide);
        let curve = curve(header, if directions.is_some() { 1 } else { channels });
        let weak = |&entry: &i32| ((i64::from(entry) + (1 << 15)) >> 16).clamp(-32768, 32767) as i32;
        let vector = if is_wide { curve } else { curve.iter().map(weak).collect() };
        Component { is_wide, axis, boost: rule / 2, is_predicted: rule % 2 == 1, vector }
    };
    let components = (0..count).map(component).collect();
    Pca { lessons, directions, mean, components }
}
