//! Turns a stored sample of `DATA` into the one that is shown.

use std::array::from_fn;

use super::arithmetic::{Vector, dot, unit};
use super::features::Feature;
use super::fields::Fields;
use super::index::Kind;

pub enum Form {
    UnitQuaternions,
    Matrix { pivot: Vector },
}

impl Form {
    pub fn read(fields: &mut Fields, first_byte: u8) -> Option<Self> {
        match first_byte {
            2 => {
                Feature::UnitQuaternions.note();
                Some(Form::UnitQuaternions)
            }
            3 => {
                let pivot: Option<Vector> = fields.maybe(|fields| from_fn(|_| fields.f64()));
                Feature::Matrices.note_if(pivot.is_none());
                Feature::Pivot.note_if(pivot.is_some());
                Some(Form::Matrix { pivot: pivot.unwrap_or_default() })
            }
            _ => None,
        }
    }

    pub fn stored_channels(&self, channels: usize) -> usize {
        match self {
            Form::UnitQuaternions => channels,
            Form::Matrix { .. } => 10,
        }
    }

    /// Takes and gives the bytes of numbers in the property's type.
    pub fn show(&self, stored: &[u8], kind: Kind) -> Vec<u8> {
        let stored: Vec<f64> = match kind {
            Kind::F64 => stored.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect(),
            _ => stored.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()).collect(),
        };
        let shown: Vec<f64> = match self {
            Form::UnitQuaternions => stored.as_chunks().0.iter().flat_map(|&q| unit_or_identity(q)).collect(),
            Form::Matrix { pivot } => matrix(stored.try_into().unwrap(), *pivot),
        };
        match kind {
            Kind::F64 => shown.iter().flat_map(|number| number.to_le_bytes()).collect(),
            _ => shown.iter().flat_map(|&number| (number as f32).to_le_bytes()).collect(),
        }
    }
}

fn unit_or_identity(q: [f64; 4]) -> [f64; 4] {
    unit(q).unwrap_or([1.0, 0.0, 0.0, 0.0])
}

fn matrix(stored: [f64; 10], pivot: Vector) -> Vec<f64> {
    let translation = &stored[..3];
    let [w, x, y, z] = unit_or_identity(from_fn(|part| stored[3 + part]));
    let scale = &stored[7..];
    let rotation = [
        [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + w * z), 2.0 * (x * z - w * y)],
        [2.0 * (x * y - w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + w * x)],
        [2.0 * (x * z + w * y), 2.0 * (y * z - w * x), 1.0 - 2.0 * (x * x + y * y)],
    ];
    let rows: [Vector; 3] = from_fn(|i| rotation[i].map(|entry| entry * scale[i] + 0.0));
    let last: Vector = from_fn(|j| translation[j] - dot(pivot, rows.map(|row| row[j])));
    [&rows[0][..], &[0.0], &rows[1], &[0.0], &rows[2], &[0.0], &last, &[1.0]].concat()
}
