//! Playing files: into buffers on the CPU and on a device, against what decoding whole frames gives.

#[path = "../common/mod.rs"]
mod common;
mod gpu;
#[path = "../common/heap.rs"]
mod heap;
mod lean;
mod meshes;
mod reading;
#[path = "../common/screen.rs"]
mod screen;
mod times;

use std::io::{Cursor, Read, Seek};

use i3d_gpu::Decoder;

fn open(bytes: &[u8]) -> Decoder<Cursor<Vec<u8>>> {
    Decoder::new(Cursor::new(bytes.to_vec())).unwrap()
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

fn fill(decoder: &mut Decoder<impl Read + Seek>, property: usize, time: f64) -> Vec<f32> {
    let mut values = vec![f32::NAN; 1 << 14];
    let length = decoder.fill(property, time, &mut values).unwrap();
    assert!(values.split_off(length).iter().all(|value| value.is_nan()), "it wrote past its values");
    values
}

/// The positions and the normals of an object.
fn show(decoder: &mut Decoder<impl Read + Seek>, object: usize, time: f64) -> [Vec<f32>; 2] {
    let values = decoder.mesh(object, time).unwrap().map_or(0, |mesh| 3 * mesh.vertices());
    let [mut positions, mut normals] = [vec![f32::NAN; values], vec![f32::NAN; values]];
    decoder.fill_mesh(object, time, &mut positions, Some(&mut normals)).unwrap();
    [positions, normals]
}
