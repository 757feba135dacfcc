use super::entropy::{Stream, token};
use super::fields::{Fields, whole};
use super::segm::{Size, Trajectory, add_offsets};

pub fn apply(fields: &mut Fields, size: Size, quantum: i32, trajectories: &mut [Trajectory]) {
    let count = fields.num();
    for first in (0..count).step_by(65536) {
        let batch = |stream: &mut Stream| batch(stream, (count - first).min(65536), size.channels);
        for (sample, offsets) in whole(fields.blob(), |fields| Stream::read(fields, 42, batch)) {
            add_offsets(&mut trajectories[sample / size.frames], sample % size.frames, &offsets, quantum);
        }
    }
}

fn batch(stream: &mut Stream, count: usize, channels: usize) -> Vec<(usize, Vec<i32>)> {
    let (mut next, mut gap, mut last_move, mut offsets) = (0, 0, 0, vec![0i32; channels]);
    let correction = |_| {
        gap = stream.unsigned(token(gap as u64).div_ceil(3).min(7));
        last_move = stream.token(if gap == 0 { 9 + last_move } else { 8 });
        if last_move > 0 {
            offsets.fill(0);
            offsets[(last_move - 1) / 2] = if last_move % 2 == 1 { 1 } else { -1 };
        } else {
            for (c, p) in offsets.iter_mut().enumerate() {
                let value = stream.signed(18 + 6 * c + 2 * p.unsigned_abs().min(2) as usize + usize::from(gap == 0));
                *p = if gap == 0 && p.unsigned_abs() > 1 { value.wrapping_add(*p) } else { value };
            }
        }
        next += gap + 1;
        (next - 1, offsets.clone())
    };
    (0..count).map(correction).collect()
}
