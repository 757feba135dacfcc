//! The units of 16 bits in which corrections come down.
//!
//! A unit has a code above a frame. Codes below [`LARGE`] are offsets of at most one quantum on each axis. After that
//! code, two units follow for each channel's offset. [`NEXT_VERTEX`] has a lane of the workgroup in place of a frame.

use std::ops::Range;

use crate::coding::corrections::{Correction, Offset};
use crate::coding::samples::Shape;
use crate::format::limits;
use crate::scene::MAX_CHANNELS;

pub const FRAME_BITS: u32 = 9;
pub const LARGE: usize = 3usize.pow(MAX_CHANNELS as u32);
pub const NEXT_VERTEX: usize = LARGE + 1;

const _: () = assert!(limits::SEGMENT_FRAMES <= 1 << FRAME_BITS && NEXT_VERTEX < 1 << (u16::BITS - FRAME_BITS));

/// The offset of each code: its digits to base 3, less 1.
const SMALL: [Offset; LARGE] = {
    let mut offsets = [[0; MAX_CHANNELS]; LARGE];
    let mut place = 0;
    while place < LARGE * MAX_CHANNELS {
        let code = place / MAX_CHANNELS;
        let channel = place % MAX_CHANNELS;
        offsets[code][channel] = (code / 3usize.pow(channel as u32) % 3) as i32 - 1;
        place += 1;
    }
    offsets
};

/// The most units that one vertex takes.
pub fn most_units(shape: Shape) -> usize {
    1 + shape.frames * (1 + 2 * shape.channels)
}

/// Appends the corrections of one workgroup's vertices. `None` if they are out of order or out of range.
pub fn read(mut units: &[u16], vertices: Range<usize>, shape: Shape, out: &mut Vec<Correction>) -> Option<()> {
    let mut vertex = 0;
    let mut next_vertex = vertices.start;
    // No frame is valid before the first vertex.
    let mut next_frame = shape.frames;
    while let Some(&unit) = units.split_off_first() {
        let code = usize::from(unit >> FRAME_BITS);
        let low = usize::from(unit) % (1 << FRAME_BITS);
        if code == NEXT_VERTEX {
            vertex = vertices.start + low;
            if !(next_vertex..vertices.end).contains(&vertex) {
                return None;
            }
            next_vertex = vertex + 1;
            next_frame = 0;
            continue;
        }
        if !(next_frame..shape.frames).contains(&low) {
            return None;
        }
        next_frame = low + 1;
        let offset = if code == LARGE { large(units.split_off(..2 * shape.channels)?) } else { *SMALL.get(code)? };
        out.push(Correction { vertex: vertex as u32, frame: low as u32, offset });
    }
    Some(())
}

fn large(units: &[u16]) -> Offset {
    let mut offset = Offset::default();
    for (part, &[low, high]) in offset.iter_mut().zip(units.as_chunks().0) {
        *part = i32::from(high) << 16 | i32::from(low);
    }
    offset
}
