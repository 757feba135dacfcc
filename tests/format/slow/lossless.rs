use super::arithmetic::{bits, length, sum};
use super::data;
use super::entropy::Stream;
use super::fields::{Fields, whole};
use super::index::Kind;
use super::segm::Size;
use super::tracks::Frame;

const WEIGHTS: [&[f64]; 5] = [&[], &[1.0], &[2.0, -1.0], &[3.0, -3.0, 1.0], &[4.0, -6.0, 4.0, -1.0]];

pub fn read(fields: &mut Fields, vertices: usize, size: Size) -> Vec<Frame> {
    let mut frames = vec![Frame::new(); size.frames];
    for first in (0..vertices).step_by(4096) {
        let places = (vertices - first).min(4096) * size.channels;
        let values = whole(fields.blob(), |fields| match fields.num() {
            10 => {
                let bytes = data::read(fields, Kind::F32, size.channels, None).concat();
                bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value)).collect()
            }
            p => Stream::read(fields, 33, |stream| predicted(stream, p, places, size)),
        });
        assert_eq!(values.len(), size.frames * places);
        for (frame, values) in frames.iter_mut().zip(values.chunks(places)) {
            frame.extend(values);
        }
    }
    frames
}

fn predicted(stream: &mut Stream, p: usize, places: usize, Size { frames, channels }: Size) -> Vec<f32> {
    let o = |bits: i32| bits ^ ((bits >> 31) & 0x7fffffff);
    let mut values: Vec<f32> = Vec::new();
    let mut lengths = vec![0; places];
    for t in 0..frames {
        for place in 0..places {
            let value = |back: usize, place: usize| f64::from(values[(t - back) * places + place]);
            let extrapolation =
                |place| sum(WEIGHTS[(p / 2).min(t)].iter().zip(1..).map(|(w, back)| value(back, place) * w));
            let mut prediction = extrapolation(place);
            if (p % 2 == 1 || t == 0) && place >= channels {
                prediction += value(0, place - channels) - extrapolation(place - channels);
            }
            let (a, b) = (lengths[place], lengths[place.saturating_sub(channels)]);
            let miss = stream.signed(if t == 0 { b } else { (2 * a + b + 1) / 3 });
            lengths[place] = length(miss.unsigned_abs().into()) as usize;
            values.push(f32::from_bits(o(o(bits(prediction as f32)).wrapping_add(miss)) as u32));
        }
    }
    values
}
