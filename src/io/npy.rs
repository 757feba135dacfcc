//! NumPy's header: a magic string, a version, a length and a Python dictionary. The array is frames x vertices x 3.

use std::fs::File;
use std::io::Read;

use super::Target;
use super::cache::{Float, Header, check_counts};
use crate::error::{Context, Result, bail, ensure};
use crate::scene::FRAME_SLACK;

pub const ORIGIN: &str = "numpy";
const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy refuses a longer dictionary itself.
const LONGEST: u32 = 10_000;
const TYPES: [(&str, Float); 4] = [
    ("<f4", Float { is_double: false, is_big_endian: false }),
    (">f4", Float { is_double: false, is_big_endian: true }),
    ("<f8", Float { is_double: true, is_big_endian: false }),
    (">f8", Float { is_double: true, is_big_endian: true }),
];

/// The dictionary without spaces or quotes, and the bytes before the array.
fn read_dictionary(file: &mut File) -> Result<(String, u64)> {
    let (mut start, mut length) = ([0; 8], [0; 4]);
    file.read_exact(&mut start)?;
    ensure!(start.starts_with(MAGIC), Corrupt, "not an array that numpy.save wrote");
    ensure!((1..=3).contains(&start[6]), Unsupported, "version {} is unknown; only 1 to 3 are read", start[6]);
    let width = if start[6] == 1 { 2 } else { 4 };
    file.read_exact(&mut length[..width])?;
    let length = u32::from_le_bytes(length);
    ensure!(length <= LONGEST, OverLimit, "{length} bytes are more than the limit of {LONGEST}");
    let mut text = vec![0; length as usize];
    file.read_exact(&mut text)?;
    Ok((String::from_utf8_lossy(&text).replace([' ', '\'', '"'], ""), (8 + width + text.len()) as u64))
}

pub fn read_header(file: &mut File) -> Result<Header> {
    let (dictionary, start) = read_dictionary(file).at("the NumPy header")?;
    let field = |key: &str, ends: &[char]| dictionary.split(key).nth(1).and_then(|rest| rest.split(ends).next());
    let (kind, shape) =
        (field("descr:", &[',', '}']).unwrap_or_default(), field("shape:(", &[')']).unwrap_or_default());
    let Some(&(_, float)) = TYPES.iter().find(|known| known.0 == kind) else {
        bail!(Unsupported, "the array's type is {kind:?}, not float32 or float64; save array.astype('f4')");
    };
    let sizes: Option<Vec<i32>> = shape.split_terminator(',').map(|size| size.parse().ok()).collect();
    let (frames, vertices) = match sizes.as_deref() {
        Some(&[frames, vertices, 3]) => (frames, vertices),
        Some(&[vertices, 3]) => (1, vertices),
        _ => bail!(Unsupported, "the array's shape is ({}), not (frames, vertices, 3)", shape.escape_debug()),
    };
    let (vertices, frames, notes) = check_counts(file, vertices, frames, float, |_| start)?;
    let (times, is_transposed) =
        ((0..frames).map(|frame| frame as f64).collect(), dictionary.contains("fortran_order:True"));
    Ok(Header { vertices, times, fps: None, float, is_transposed, native: Some((ORIGIN, kind.into())), notes })
}

/// The array's type, which is the source's if that was one too and is wide enough; and the header, given the vertex count.
pub fn header(target: &Target, is_wide: bool, notes: &mut Vec<String>) -> (Float, impl Fn(i32) -> Vec<u8> + use<>) {
    let Target { scene, times, .. } = target;
    if times.iter().enumerate().any(|(index, time)| (time - index as f64).abs() > FRAME_SLACK) {
        notes.push(format!("an array has no frame numbers, so frame {} is at index 0, and the rest follow", times[0]));
    }
    let own = TYPES.into_iter().find(|known| scene.origin == ORIGIN && scene.native == known.0.as_bytes());
    let (kind, float) = own.filter(|own| own.1.is_double || !is_wide).unwrap_or(TYPES[if is_wide { 2 } else { 0 }]);
    let frames = times.len();
    // Padded so that the array starts at byte 128, a multiple of 64 as NumPy has it.
    let header = move |vertices: i32| {
        let text = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({frames}, {vertices}, 3), }}");
        [MAGIC, &[1, 0, 118, 0], format!("{text:117}\n").as_bytes()].concat()
    };
    (float, header)
}
