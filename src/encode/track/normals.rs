//! Codes normals against those of the decoded positions, once these are known.

use std::collections::{HashMap, VecDeque};
use std::io::Write;
use std::sync::Arc;

use rayon::prelude::*;

use crate::coding::normals::{Aim, Bearing, Fans, Normals, Offset, Shading, Slots, Weighting, bearings, lattice_step};
use crate::error::{Result, ensure};
use crate::format::container::{ChunkWriter, Tag};
use crate::format::limits;
use crate::format::track::Pack;
use crate::math::{cheapest, dot, spread, unit};
use crate::metrics::Deviation;
use crate::scene::{Scope, Topology, Vertices};

/// Below this many degrees, normals are kept exactly.
pub const FINEST: f64 = 0.01;
/// A chunk takes no further sample once it has this many samples, or slots in them all.
const SAMPLES: usize = 128;
const SLOTS: usize = 1 << 23;
/// The share of the angle by which the slots of a fan may differ, and the share that is left for its offset.
const WITHIN_FAN: f64 = 1.0 / 32.0;
const FOR_OFFSET: f64 = 0.96;
/// The lengths that an [`Aim`] can have, besides 0.
const LENGTHS: std::ops::Range<f64> = 1e-30..1e30;

/// The samples in a full chunk, if each has so many slots.
pub fn pack_samples(slots: usize) -> usize {
    (SLOTS / slots.max(1)).clamp(1, SAMPLES)
}

/// One sample, with what predicts it.
pub struct Sample {
    pub time: f64,
    pub normals: Arc<[f32]>,
    pub indices: Option<Arc<[i32]>>,
    /// The decoded positions.
    pub positions: Option<Vertices>,
    /// Their property and their sample's number, if the frame has one.
    pub waits_for: Option<(usize, usize)>,
    /// The share of a full chunk that the memory allows.
    pub pack_share: f64,
}

pub struct NormalTrack {
    degrees: f64,
    scope: Scope,
    waiting: VecDeque<Sample>,
    ready: Vec<Sample>,
    /// The corners and the slots in each of the ready samples.
    counts: [usize; 2],
    pub packs: Vec<Pack>,
    pub deviation: Deviation,
}

impl Sample {
    fn topology(&self) -> Option<&Arc<Topology>> {
        self.positions.as_ref().map(|positions| &positions.topology)
    }

    fn slots(&self, scope: Scope) -> Slots<'_> {
        Slots::new(self.topology().map(Arc::as_ref), scope, self.indices.as_deref(), self.normals.len() / 3)
    }
}

impl NormalTrack {
    pub fn new(degrees: f64, scope: Scope) -> Self {
        let (waiting, ready, counts, packs, deviation) = Default::default();
        Self { degrees, scope, waiting, ready, counts, packs, deviation }
    }

    pub fn push(&mut self, sample: Sample) -> Result<()> {
        ensure!(sample.normals.len().is_multiple_of(3), BadArgument, "the values are not whole elements of 3");
        limits::check("normals", sample.normals.len() / 3, limits::CORNERS)?;
        self.waiting.push_back(sample);
        Ok(())
    }

    /// Goes on as far as `decoded` has the samples of the positions.
    pub fn advance(
        &mut self,
        decoded: impl Fn(usize) -> Option<Vertices>,
        chunks: &mut ChunkWriter<impl Write>,
    ) -> Result<()> {
        while let Some(mut sample) = self.waiting.pop_front() {
            sample.positions = sample.waits_for.and_then(|(_, number)| decoded(number));
            if sample.waits_for.is_some() && sample.positions.is_none() {
                self.waiting.push_front(sample);
                break;
            }
            let slots = sample.slots(self.scope);
            let counts = [slots.corners().len(), slots.count()];
            let is_alike = |first: &Sample| first.topology() == sample.topology() && counts == self.counts;
            let is_full = (self.ready.len() + 1) as f64 > sample.pack_share * pack_samples(counts[1]) as f64;
            if is_full || !self.ready.first().is_some_and(is_alike) {
                self.close(chunks)?;
            }
            self.ready.push(sample);
            self.counts = counts;
        }
        Ok(())
    }

    /// Writes the ready samples, once their bytes have been decoded and measured.
    pub fn close(&mut self, chunks: &mut ChunkWriter<impl Write>) -> Result<()> {
        let samples = std::mem::take(&mut self.ready);
        if samples.is_empty() {
            return Ok(());
        }
        let slots: Vec<Slots> = samples.par_iter().map(|sample| sample.slots(self.scope)).collect();
        let bytes = Job::new(&samples, &slots, self.degrees.min(90.0).to_radians()).code();
        let decoded = Normals::read(&bytes, 0, |_| samples[0].slots(self.scope))?;
        let measure = |(number, sample): (usize, &Sample)| {
            let found = decoded.sample(number, sample.positions.as_ref(), &slots[number])?;
            Ok(Deviation::of_normals(&sample.normals, &found, sample.time))
        };
        let deviations = samples.par_iter().enumerate().map(measure).collect::<Result<Vec<_>>>()?;
        self.deviation = deviations.into_iter().fold(self.deviation, Deviation::merge);
        let Deviation { worst, vertex, time, .. } = self.deviation;
        ensure!(worst <= self.degrees, Corrupt, "normal {vertex} of frame {time} decodes {worst} degrees off");
        let (first, chunk) = (self.packs.last().map_or(0, Pack::end), chunks.write(Tag::Normals, &bytes)?);
        self.packs.push(Pack { first, samples: samples.len(), chunk });
        Ok(())
    }
}

/// The samples of one chunk, with their fans.
struct Job<'a> {
    samples: &'a [Sample],
    slots: &'a [Slots<'a>],
    fans: Fans,
    firsts: Vec<usize>,
    /// How far an offset may miss, in radians.
    angle: f64,
}

fn normal(sample: &Sample, slots: &Slots, slot: usize) -> [f32; 3] {
    sample.normals.as_chunks().0[slots.elements()[slot] as usize]
}

/// For each vertex, the first one in its place.
fn twins(positions: Option<&Vertices>) -> Vec<u32> {
    let (points, mut firsts) = (positions.map_or(&[][..], |it| it.values.as_chunks::<3>().0), HashMap::new());
    points.iter().zip(0..).map(|(point, vertex)| *firsts.entry(point.map(f32::to_bits)).or_insert(vertex)).collect()
}

fn squared_distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum()
}

impl<'a> Job<'a> {
    fn new(samples: &'a [Sample], slots: &'a [Slots<'a>], angle: f64) -> Self {
        let reach = (WITHIN_FAN * angle).min(1e-3).powi(2);
        let is_like = |first: usize, slot: usize, is_loose: bool| {
            samples.iter().zip(slots).all(|(sample, slots)| {
                let [a, b] = [first, slot].map(|slot| normal(sample, slots, slot));
                let [ours, theirs] = [a, b].map(|normal| normal.map(f64::from));
                a.map(f32::to_bits) == b.map(f32::to_bits)
                    || squared_distance(ours, theirs) / dot(ours, ours) <= if is_loose { reach } else { 0.0 }
            })
        };
        let (fans, firsts) = Fans::find(&slots[0], &twins(samples[0].positions.as_ref()), is_like);
        Self { samples, slots, fans, firsts, angle: FOR_OFFSET * angle }
    }

    fn bearings(&self, sample: usize, shading: &Shading) -> Vec<Bearing> {
        bearings(self.samples[sample].positions.as_ref(), &self.slots[sample], &self.fans, shading)
    }

    fn wanted(&self, sample: usize, fan: usize) -> [f32; 3] {
        normal(&self.samples[sample], &self.slots[sample], self.firsts[fan])
    }

    /// The weighting and the winding whose normals lie nearest, in a few samples.
    fn choose(&self) -> Shading {
        let plain =
            Shading { weighting: Weighting::Angle, is_reversed: false, carries: false, step: lattice_step(self.angle) };
        let tried = spread(&Vec::from_iter(0..self.samples.len()), 2);
        let costs = Weighting::ALL.into_par_iter().flat_map_iter(|weighting| {
            let mut costs = [0.0; 2];
            for &sample in &tried {
                for (fan, [.., found]) in self.bearings(sample, &Shading { weighting, ..plain }).into_iter().enumerate()
                {
                    let cosine = unit(self.wanted(sample, fan).map(f64::from)).map_or(0.0, |it| dot(it, found));
                    let bits = |cosine: f64| (2.0 * (1.0 - cosine).abs() / self.angle.powi(2)).ln_1p();
                    costs = [costs[0] + bits(cosine), costs[1] + bits(-cosine)];
                }
            }
            costs
        });
        let best = cheapest(costs.collect::<Vec<_>>()).unwrap_or(0);
        Shading { weighting: Weighting::ALL[best / 2], is_reversed: best % 2 == 1, ..plain }
    }

    /// The expected aim if that is near enough, else one that is.
    fn offset(&self, wanted: [f32; 3], expected: Aim, bearing: &Bearing, shading: &Shading) -> Offset {
        let normal = wanted.map(f64::from);
        let length = dot(normal, normal).sqrt();
        if !LENGTHS.contains(&length) {
            let zero = Offset::Lattice(Aim { length: 0, ..expected });
            return if length == 0.0 { zero } else { Offset::Exact(wanted.map(f32::to_bits)) };
        }
        let (nearest, direction) = (Aim::nearest(normal, bearing, shading.step), normal.map(|part| part / length));
        // A chord is shorter than its arc by less than this.
        let reach = (self.angle - self.angle.powi(3) / 24.0).powi(2);
        let holds = |aim: &Aim| squared_distance(aim.direction(bearing, shading.step), direction) <= reach;
        let [x, y] = nearest.point;
        // An offset that is not carried serves one sample only, so the smallest will do.
        let smaller = [[x - x.signum(), y - y.signum()], [x - x.signum(), y], [x, y - y.signum()]];
        let smaller = smaller.into_iter().filter(|_| !shading.carries).map(|point| Aim { point, ..nearest });
        let mut cheap = [Aim { length: nearest.length, ..expected }].into_iter().chain(smaller);
        Offset::Lattice(cheap.find(holds).unwrap_or(nearest))
    }

    /// The smaller of the chunks with and without carried offsets.
    fn code(&self) -> Vec<u8> {
        let plain = self.choose();
        let mut both = [false, true].map(|carries| (Shading { carries, ..plain }, Vec::<(usize, Vec<Offset>)>::new()));
        let numbers = Vec::from_iter(0..self.samples.len());
        for batch in numbers.chunks(2 * rayon::current_num_threads()) {
            let bearings: Vec<_> = batch.par_iter().map(|&sample| self.bearings(sample, &plain)).collect();
            both.par_iter_mut().for_each(|(shading, done)| {
                for (&sample, bearings) in batch.iter().zip(&bearings) {
                    let (before, mut offsets) = (done.last().map(|before| &before.1[..]), Vec::new());
                    for (fan, bearing) in bearings.iter().enumerate() {
                        let expected = shading.expected(before, &offsets);
                        offsets.push(self.offset(self.wanted(sample, fan), expected, bearing, shading));
                    }
                    done.push((self.samples[sample].normals.len() / 3, offsets));
                }
            });
        }
        let write = |(shading, samples)| Normals { shading, fans: self.fans.clone(), samples }.write(&self.slots[0]);
        both.into_par_iter().map(write).collect::<Vec<_>>().into_iter().min_by_key(Vec::len).unwrap_or_default()
    }
}
