//! What the stages see in place of outliers: values that cost next to nothing to code.

use std::sync::Arc;

use super::marks::Marks;
use crate::backend::cpu::Frames;

/// The frames with every marked sample replaced.
///
/// A vertex glides from its last ordinary sample to its next, and holds still where it has only one of them. One that
/// has none takes the trajectory of the vertex before it, and so becomes its twin.
pub fn fill(source: Frames, marks: &Marks) -> Vec<Arc<[f32]>> {
    let shape = source.shape;
    let mut frames = source.values.to_vec();
    // Only the frames with marks are copied.
    let copies = frames.iter_mut().enumerate().map(|(frame, values)| match marks.has_any(frame) {
        true => Arc::make_mut(values),
        false => &mut [],
    });
    let mut copies: Vec<&mut [f32]> = copies.collect();
    let marked_frames: Vec<usize> = (0..shape.frames).filter(|&frame| marks.has_any(frame)).collect();

    let mut lost = Vec::new();
    let mut gaps = Vec::new();
    for vertex in 0..shape.vertices {
        gaps.clear();
        gaps.extend(marked_frames.iter().copied().filter(|&frame| marks.has(vertex, frame)));
        for gap in gaps.chunk_by(|a, b| a + 1 == *b) {
            let before = gap[0].checked_sub(1);
            let after = Some(gap[gap.len() - 1] + 1).filter(|&after| after < shape.frames);
            let Some((from, to)) = before.or(after).zip(after.or(before)) else {
                lost.push(vertex);
                continue;
            };
            let [start, end] = [from, to].map(|frame| source.get(vertex as u32, frame));
            for (step, &frame) in (1..).zip(gap) {
                let share = step as f32 / (gap.len() + 1) as f32;
                let stand_in = &mut copies[frame][vertex * shape.channels..][..shape.channels];
                for ((part, start), end) in stand_in.iter_mut().zip(start).zip(end) {
                    *part = start + share * (end - start);
                }
            }
        }
    }

    // Those before the first vertex that has ordinary samples take that one's.
    let first_found = (0..shape.vertices).find(|&vertex| lost.get(vertex) != Some(&vertex));
    for values in &mut copies {
        let Some(first_found) = first_found else {
            values.fill(0.0);
            continue;
        };
        for &vertex in &lost {
            let model = if vertex < first_found { first_found } else { vertex - 1 };
            values.copy_within(model * shape.channels..(model + 1) * shape.channels, vertex * shape.channels);
        }
    }
    frames
}
