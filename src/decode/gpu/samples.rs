//! Recording the work that turns resident segments into one sample.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use wgpu::{ComputePass, Device};

use super::kernels::{Count, FADE, RECONSTRUCT, SETTLE, SEW, SLICE, Shaders, workgroups};
use super::{cloth, cloud, pages};
use crate::coding::seams::{Pair, Seam};
use crate::decode::chunks::{Chunks, lock};
use crate::decode::latest::Latest;
use crate::decode::loader::Loader;
use crate::decode::shelf::Shelf;
use crate::decode::track::values_of;
use crate::decode::values::Values;
use crate::error::{Context, Result};
use crate::format::address::{Address, Spot, seam_samples};
use crate::format::track::{Faces, SegmentEntry};
use crate::gpu::{Buffer, Call, Dispatches, Kernel, Numbers, Pool, buffer_limit};

/// Pages stay this small on any device, since each is built and staged whole.
const PAGE_BYTES: usize = 64 << 20;

/// A segment on the device. The CPU keeps none of it.
pub struct Uploaded {
    vertices: u32,
    cloth: Vec<cloth::Page>,
    pages: Vec<Page>,
    /// A cloud has only these.
    cloud: Vec<cloud::Page>,
}

/// The buffers of a [`pages::Page`].
struct Page {
    count: u32,
    vertices: Buffer,
    sources: Buffer,
    data: Buffer,
    bound: Mutex<Dispatches>,
}

pub fn upload(device: &Device, loader: &Loader, chunks: &dyn Chunks, entry: &SegmentEntry) -> Result<Uploaded> {
    let limit = buffer_limit(device);
    // A submesh's symbols must share a buffer. If they do not fit one, the CPU restores its trajectories.
    let resident = loader.load_for(chunks, entry, Some(&|packed| cloth::bytes(packed) <= limit))?;
    let vertices = resident.shape.vertices as u32;
    if entry.cloud.is_some() {
        let frames = Vec::from_iter((0..entry.frames).filter_map(|frame| resident.ready(frame)).cloned());
        let cloud = cloud::upload(device, &frames, limit.min(PAGE_BYTES))?;
        return Ok(Uploaded { vertices, cloth: Vec::new(), pages: Vec::new(), cloud });
    }
    let cloth = cloth::upload(device, &resident, limit.min(PAGE_BYTES))?;
    let mut pages = Vec::new();
    pages::split(&resident, limit.min(PAGE_BYTES), |page| {
        pages.push(Page {
            count: page.vertices.len() as u32,
            vertices: Buffer::filled(device, &page.vertices)?,
            sources: Buffer::filled(device, &page.sources)?,
            data: Buffer::filled(device, &page.data)?,
            bound: Mutex::default(),
        });
        Ok(())
    })?;
    Ok(Uploaded { vertices, cloth, pages, cloud: Vec::new() })
}

/// What the device holds of one property.
#[derive(Default)]
pub struct Track {
    pub shelf: Shelf<Uploaded>,
    seams: Latest<(), Arc<[UploadedSeam]>>,
    /// The ends of its vertices in its pool.
    slice: Latest<Range<usize>, Buffer>,
    /// Its cross-fades, its slices and its seams.
    bound: Dispatches,
}

struct UploadedSeam {
    pairs: Buffer,
    /// The vertices that each side must have for all pairs.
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
    Pool,
}

pub struct Frames {
    pool: Pool,
    slots: [Option<Buffer>; 7],
}

impl Frames {
    pub fn new(device: &Device) -> Self {
        Self { pool: Pool::new(device, buffer_limit(device), usize::MAX), slots: Default::default() }
    }

    /// A slot's buffer. It stays the same one until a larger mesh needs it.
    fn get(&mut self, slot: Slot, vertices: u32) -> Result<Buffer> {
        let bytes = vertices as usize * size_of::<[f32; 3]>();
        let place = &mut self.slots[slot as usize];
        match place {
            Some(buffer) if buffer.bytes() >= bytes => Ok(buffer.clone()),
            _ => Ok(place.insert(self.pool.storage(self.pool.class(bytes).max(bytes))?).clone()),
        }
    }
}

/// One frame of a property, in the buffer of a slot.
struct Frame {
    buffer: Buffer,
    vertices: u32,
}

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
        let index = self.values.index;
        let track = &index.tracks[property];
        let own = self.sample(property, sample, slot)?;
        let (seams, all_uploaded) = (self.values.seams(property)?, self.seams(property)?);
        for ((&(leader, _), seam), uploaded) in track.seams.iter().zip(seams.iter()).zip(all_uploaded.iter()) {
            let [theirs, paired] = seam_samples(index, property, leader, sample)?;
            if !seam.samples.contains(&paired) {
                continue;
            }
            let other = self.sample(leader, theirs, Slot::Leader)?;
            if uploaded.needs[0] > own.vertices || uploaded.needs[1] > other.vertices {
                seam.check(paired, own.vertices as usize, other.vertices as usize)?;
            }
            let digits = [0, 1, 2].map(|digit| (paired as u32 >> (digit * Numbers::BITS)) % (1 << Numbers::BITS));
            let buffers = [&own.buffer, &other.buffer, &uploaded.pairs];
            let call = call(&SEW, seam.pairs.len() as u32, &digits, &buffers);
            self.shaders.record(self.pass, &mut self.tracks[property].bound, call)?;
        }
        Ok(own.buffer)
    }

    fn seams(&mut self, property: usize) -> Result<Arc<[UploadedSeam]>> {
        let upload = |Seam { pairs, .. }: &Seam| {
            let count = |side: fn(&Pair) -> u32| pairs.iter().map(side).max().map_or(0, |last| last.saturating_add(1));
            let needs = [count(|pair| pair.own), count(|pair| pair.other)];
            Ok(UploadedSeam { pairs: Buffer::filled(self.shaders.device(), pairs)?, needs })
        };
        self.tracks[property].seams.get((), || self.values.seams(property)?.iter().map(upload).collect())
    }

    fn sample(&mut self, property: usize, sample: usize, slot: Slot) -> Result<Frame> {
        let address = Address::of(self.values.index, property, sample)?;
        let Some(vertices) = self.values.slice(property, address)? else { return self.whole(address, slot) };
        let pool = self.whole(address, Slot::Pool)?;
        values_of(vertices.clone(), 1, pool.vertices as usize)?;
        let Track { slice, bound, .. } = &mut self.tracks[property];
        let ends = [vertices.start as u32, vertices.end as u32];
        let starts = slice.get(vertices, || Buffer::filled(self.shaders.device(), &ends))?;
        let count = ends[1] - ends[0];
        let out = self.frames.get(slot, count)?;
        self.shaders.record(self.pass, bound, call(&SLICE, count, &[0], &[&out, &pool.buffer, &starts]))?;
        Ok(Frame { buffer: out, vertices: count })
    }

    /// A sample of the segments at an address, whatever its slice.
    fn whole(&mut self, address: Address, slot: Slot) -> Result<Frame> {
        let Some([inwards, far]) = address.fade else { return self.frame(address, address.near, slot) };
        let out = self.frame(address, inwards, slot)?;
        let near = self.frame(address, address.near, Slot::Near)?;
        let far = self.frame(address, far, Slot::Far)?;
        let buffers = [&out.buffer, &near.buffer, &far.buffer];
        self.shaders.record(
            self.pass,
            &mut self.tracks[address.property].bound,
            call(&FADE, out.vertices, &[], &buffers),
        )?;
        Ok(out)
    }

    fn frame(&mut self, address: Address, Spot { segment, frame }: Spot, slot: Slot) -> Result<Frame> {
        let loader = &self.values.caches[address.property].segments.loader;
        let load = || upload(self.shaders.device(), loader, self.values.chunks, &address.segments[segment]);
        let uploaded = self.tracks[address.property].shelf.get(segment, load).at(format_args!("segment {segment}"))?;
        let out = self.frames.get(slot, uploaded.vertices)?;
        if let Faces::Points(count) = address.segments[segment].faces_in(frame)
            && let Some(page) = uploaded.cloud.iter().rfind(|page| page.first_frame <= frame)
        {
            let (run, buffers) = ([(frame - page.first_frame) as u32], [&out, &page.points, &page.starts]);
            self.shaders.record(self.pass, &mut lock(&page.bound), call(&SLICE, uploaded.vertices, &run, &buffers))?;
            return Ok(Frame { buffer: out, vertices: count as u32 });
        }
        let unsettled = self.frames.get(Slot::Unsettled, uploaded.vertices)?;
        for page in &uploaded.cloth {
            page.record(self.shaders, self.pass, frame as u32, &unsettled)?;
        }
        let frame = [frame as u32];
        for page in &uploaded.pages {
            let buffers = [&page.vertices, &page.data, &page.sources, &unsettled];
            self.shaders.record(self.pass, &mut lock(&page.bound), call(&RECONSTRUCT, page.count, &frame, &buffers))?;
        }
        for page in &uploaded.pages {
            let buffers = [&page.vertices, &page.data, &unsettled, &out];
            self.shaders.record(self.pass, &mut lock(&page.bound), call(&SETTLE, page.count, &frame, &buffers))?;
        }
        Ok(Frame { buffer: out, vertices: uploaded.vertices })
    }
}

fn call<'a>(kernel: &'a Kernel, count: u32, numbers: &'a [u32], buffers: &'a [&'a Buffer]) -> Call<'a, Count> {
    Call { kernel, params: Count { count }, numbers, buffers, workgroups: workgroups(count) }
}
