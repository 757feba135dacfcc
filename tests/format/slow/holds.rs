use super::entropy::{Stream, series};
use super::fields::Fields;
use super::index;
use super::segm::Size;

#[derive(Clone, Copy)]
struct Hold {
    vertex: usize,
    first: usize,
    last: usize,
}

pub fn apply(fields: &mut Fields, Size { frames, channels }: Size, values: &mut [Vec<f32>]) {
    let count = fields.num();
    if count == 0 {
        return;
    }
    let holds = Stream::read(fields, 5, |stream| read(stream, values.len(), frames));
    assert_eq!(holds.len(), count);
    let (margins, spacing) = (index::cuts(fields), fields.f64());
    let is_anchored = |hold: &&Hold| (margins.before && hold.first == 0) || (margins.after && hold.last == frames - 1);
    let anchored: Vec<&Hold> = holds.iter().filter(is_anchored).collect();
    let (flags, offsets) = (series(fields, anchored.len()), series(fields, anchored.len() * channels));
    for ((hold, flag), offsets) in anchored.into_iter().zip(flags).zip(offsets.chunks(channels)) {
        let g = if flag != 0 { spacing / 2.0 } else { spacing };
        for (value, &offset) in values[hold.vertex][hold.first * channels..].iter_mut().zip(offsets) {
            *value = (((f64::from(*value) / g).round() + 0.0 + f64::from(offset)) * g) as f32;
        }
    }
    for Hold { vertex, first, last } in holds {
        for frame in first + 1..=last {
            values[vertex].copy_within(first * channels..(first + 1) * channels, frame * channels);
        }
    }
}

fn read(stream: &mut Stream, vertices: usize, frames: usize) -> Vec<Hold> {
    let (mut holds, mut spans, mut code) = (Vec::new(), Vec::new(), 0);
    for vertex in 0..vertices {
        code = stream.unsigned(code.min(2));
        if code > 0 {
            spans.clear();
            for _ in 1..code {
                let first = spans.last().map_or(0, |(_, last)| last + 1) + stream.unsigned(3);
                let length = stream.unsigned(4);
                spans.push((first, if length == 0 { frames - 1 } else { first + length }));
            }
        }
        holds.extend(spans.iter().map(|&(first, last)| Hold { vertex, first, last }));
    }
    holds
}
