use super::fields::Fields;

pub fn apply(fields: &mut Fields, channels: usize, values: &mut [Vec<f32>]) {
    fields.packed(|fields| {
        let mut vertex = 0;
        while !fields.is_empty() {
            vertex += fields.num();
            let (first, frames) = (fields.num(), fields.num());
            let sample = fields.items(channels, Fields::f32);
            values[vertex][first * channels..(first + frames) * channels].copy_from_slice(&sample.repeat(frames));
        }
    });
}
