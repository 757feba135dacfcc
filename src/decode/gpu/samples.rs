//! Recording the work that turns resident segments into one sample.

use std::sync::Arc;

use wgpu::{Buffer, ComputePass, Device};

use super::kernels::{self, Kernel, Params, Shaders};
use super::pages;
use crate::decode::address::{Address, Spot, latest_sample};
use crate::decode::chunks::Chunks;
use crate::decode::latest::Latest;
use crate::decode::loader::Loader;
use crate::decode::shelf::Shelf;
use crate::decode::values::Values;
use crate::error::{Context, Result, ensure};
use crate::format::track::SegmentEntry;

/// Pages stay this small on any device, since each is built and staged whole.
const PAGE_BYTES: usize = 64 << 20;

/// A segment on the device. The CPU keeps none of it.
pub struct Uploaded {
    vertices: u32,
    /// Each with its vertices, its sources and its data.
    pages: Vec<(Params, [Buffer; 3])>,
}

pub fn upload(device: &Device, loader: &Loader, chunks: &dyn Chunks, entry: &SegmentEntry) -> Result<Uploaded> {
    let (resident, mut pages) = (loader.load(chunks, entry)?, Vec::new());
    pages::split(&resident, kernels::buffer_limit(device).min(PAGE_BYTES), |page| {
        let params = Params { count: page.vertices.len() as u32, ..Params::default() };
        let (vertices, sources) = (kernels::upload(device, &page.vertices)?, kernels::upload(device, &page.sources)?);
        pages.push((params, [vertices, sources, kernels::upload(device, &page.data)?]));
        Ok(())
    })?;
    Ok(Uploaded { vertices: resident.shape.vertices as u32, pages })
}

/// What the device holds of one property.
#[derive(Default)]
pub struct Track {
    pub shelf: Shelf<Uploaded>,
    seams: Latest<(), Arc<[Seam]>>,
}

struct Seam {
    pairs: Buffer,
    count: u32,
    /// The vertices that each side must have.
    needs: [u32; 2],
}

/// The buffers that hold one frame each, for all objects in turn.
#[derive(Clone, Copy)]
pub enum Slot {
    From,
    To,
    Leader,
    Near,
    Far,
    Unsettled,
}

#[derive(Default)]
pub struct Frames([Option<Buffer>; 6]);

pub struct Recorder<'a, 'b> {
    pub shaders: &'a Shaders,
    pub pass: &'a mut ComputePass<'b>,
    pub values: Values<'a>,
    pub tracks: &'a mut [Track],
    pub frames: &'a mut Frames,
}

impl Recorder<'_, '_> {
    /// A sample of positions with its seams closed.
    pub fn sewn(&mut self, property: usize, sample: usize, slot: Slot) -> Result<Buffer> {
        let (index, (out, vertices)) = (self.values.index, self.sample(property, sample, slot)?);
        let (track, seams) = (&index.tracks[property], self.seams(property)?);
        for (&(leader, _), seam) in track.seams.iter().zip(seams.iter()) {
            let (other, theirs) =
                self.sample(leader, latest_sample(index, leader, track.frames[sample])?, Slot::Leader)?;
            ensure!(
                seam.needs[0] <= vertices && seam.needs[1] <= theirs,
                Corrupt,
                "a seam names a vertex that does not exist"
            );
            self.run(Kernel::Sew, Params { count: seam.count, ..Params::default() }, &[&out, &other, &seam.pairs])?;
        }
        Ok(out)
    }

    pub fn run(&mut self, kernel: Kernel, params: Params, buffers: &[&Buffer]) -> Result<()> {
        self.shaders.run(self.pass, kernel, params, buffers)
    }

    fn seams(&mut self, property: usize) -> Result<Arc<[Seam]>> {
        let upload = |pairs: &Vec<[u32; 2]>| {
            let needs = [0, 1].map(|side| pairs.iter().map(|pair| pair[side].saturating_add(1)).max().unwrap_or(0));
            Ok(Seam { pairs: kernels::upload(&self.shaders.device, pairs)?, count: pairs.len() as u32, needs })
        };
        self.tracks[property].seams.get((), || self.values.seams(property)?.iter().map(upload).collect())
    }

    /// Also gives the number of vertices.
    fn sample(&mut self, property: usize, sample: usize, slot: Slot) -> Result<(Buffer, u32)> {
        let address = Address::of(self.values.index, property, sample)?;
        let Some([inwards, far]) = address.fade else { return self.frame(address, address.near, slot) };
        let (out, count) = self.frame(address, inwards, slot)?;
        let (near, far) = (self.frame(address, address.near, Slot::Near)?.0, self.frame(address, far, Slot::Far)?.0);
        self.run(Kernel::Fade, Params { count, ..Params::default() }, &[&out, &near, &far])?;
        Ok((out, count))
    }

    fn frame(&mut self, address: Address, Spot { segment, frame }: Spot, slot: Slot) -> Result<(Buffer, u32)> {
        let loader = &self.values.caches[address.property].segments.loader;
        let load = || upload(&self.shaders.device, loader, self.values.chunks, &address.segments[segment]);
        let uploaded = self.tracks[address.property].shelf.get(segment, load).at(format_args!("segment {segment}"))?;
        let (unsettled, out) =
            (self.buffer(Slot::Unsettled, uploaded.vertices)?, self.buffer(slot, uploaded.vertices)?);
        let frame = frame as u32;
        for (params, [vertices, sources, data]) in &uploaded.pages {
            self.run(Kernel::Reconstruct, Params { frame, ..*params }, &[&unsettled, vertices, sources, data])?;
        }
        for (params, [vertices, _, data]) in &uploaded.pages {
            self.run(Kernel::Settle, Params { frame, ..*params }, &[&out, &unsettled, vertices, data])?;
        }
        Ok((out, uploaded.vertices))
    }

    fn buffer(&mut self, slot: Slot, vertices: u32) -> Result<Buffer> {
        let (place, bytes) = (&mut self.frames.0[slot as usize], vertices as usize * size_of::<[f32; 3]>());
        let fitting = place.take().filter(|buffer| buffer.size() >= bytes as u64);
        Ok(place.insert(fitting.map_or_else(|| kernels::zeroed(&self.shaders.device, bytes), Ok)?).clone())
    }
}
