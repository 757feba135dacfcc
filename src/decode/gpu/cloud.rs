//! A cloud's segment on the device. The CPU decodes its paths, and its frames go up end to end.

use std::sync::{Arc, Mutex};

use wgpu::Device;

use crate::error::Result;
use crate::gpu::{Buffer, Dispatches};

/// Some consecutive frames.
pub struct Page {
    pub first_frame: usize,
    pub points: Buffer,
    /// Where each frame starts among those, and then where the last one ends.
    pub starts: Buffer,
    pub bound: Mutex<Dispatches>,
}

/// Only a page of a single frame can have more than `limit` bytes.
pub fn upload(device: &Device, frames: &[Arc<[f32]>], limit: usize) -> Result<Vec<Page>> {
    let mut pages = Vec::new();
    let mut first_frame = 0;
    while first_frame < frames.len() {
        let mut values: Vec<f32> = Vec::new();
        let mut starts = vec![0];
        for frame in &frames[first_frame..] {
            if starts.len() > 1 && size_of_val(&*values) + size_of_val(&**frame) > limit {
                break;
            }
            values.extend_from_slice(frame);
            starts.push((values.len() / 3) as u32);
        }
        // A binding holds at least one point.
        values.resize(values.len().max(3), 0.0);
        let points = Buffer::filled(device, &values)?;
        pages.push(Page { first_frame, points, starts: Buffer::filled(device, &starts)?, bound: Mutex::default() });
        first_frame += starts.len() - 1;
    }
    Ok(pages)
}
