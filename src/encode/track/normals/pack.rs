//! Codes one chunk of normals, and measures what its bytes decode to.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::Sample;
use crate::coding::normals::{
    Aim, Bearing, Coded, Fans, Keeping, Offset, Reader, Shading, Slots, Surface, Weighting, Wiring, Writer,
    lattice_step,
};
use crate::error::{Result, ensure};
use crate::math::{cheapest, dot, spread, unit};
use crate::metrics::Deviation;
use crate::scene::Vertices;

/// The share of the angle by which the slots of a fan may differ, and the share that is left for its offset.
const WITHIN_FAN: f64 = 1.0 / 32.0;
const FOR_OFFSET: f64 = 0.96;
/// The share of the angle within which the faces of one plane still look alike.
const FOR_FACETS: f64 = 0.25;
/// The lengths that an [`Aim`] can have, besides 0.
const LENGTHS: std::ops::Range<f64> = 1e-30..1e30;
/// Samples are worked on side by side, but no more than this share of a chunk's, which bounds the memory.
const AT_ONCE: usize = 4;
/// The most corners of a piece that may share its chunk with others.
const SMALL_CORNERS: usize = 1024;

/// The chunk of some samples with as many slots and the same corners, and its error.
pub fn code(samples: &[Sample], degrees: f64) -> Result<(Vec<u8>, Deviation)> {
    let angle = degrees.min(90.0).to_radians();
    let bytes = match Job::by_face(samples, angle)?.and_then(|job| job.code_without_offsets()) {
        Some(bytes) => bytes,
        None => Job::new(samples, angle)?.code(),
    };
    let deviation = measure(samples, &bytes)?;
    let Deviation { worst, vertex, time, .. } = deviation;
    ensure!(worst <= degrees, Corrupt, "normal {vertex} of frame {time} decodes {worst} degrees off");
    Ok((bytes, deviation))
}

/// The samples in runs, within each of which a slot has the same class.
fn runs(samples: &[Sample]) -> impl Iterator<Item = &[Sample]> {
    samples.chunk_by(|a, b| a.normals.has_classes_of(&b.normals) && a.arrangement == b.arrangement)
}

/// How many samples of a chunk are worked on side by side.
fn batch(samples: &[Sample]) -> usize {
    rayon::current_num_threads().min(samples.len().div_ceil(AT_ONCE))
}

/// Elements that have the same normal in the source, and the same in the file.
struct Alike {
    class: u32,
    fan: u32,
    first: u32,
    elements: u32,
}

/// All elements of a sample, gathered so that each pair of normals is compared once.
fn gather_alike(sample: &Sample, wiring: &Wiring) -> Vec<Alike> {
    let mut all = Vec::<Alike>::new();
    let mut latest_of_fans = vec![usize::MAX; wiring.fans.iter().max().map_or(0, |&fan| fan as usize + 1)];
    for (element, &fan) in (0..).zip(&wiring.fans) {
        let class = sample.normals.class(element);
        match all.get_mut(latest_of_fans[fan as usize]) {
            Some(alike) if alike.class == class => alike.elements += 1,
            _ => {
                latest_of_fans[fan as usize] = all.len();
                all.push(Alike { class, fan, first: element, elements: 1 });
            }
        }
    }
    all
}

fn measure(samples: &[Sample], bytes: &[u8]) -> Result<Deviation> {
    let mut reader = Reader::new(bytes, 0, |elements| samples[0].arranged(elements), Keeping::Recent)?;
    let mut numbers = 0..;
    let mut total = Deviation::default();
    for run in runs(samples) {
        let mut alike = None;
        for some in run.chunks(batch(samples)) {
            let read = |(sample, number): (&Sample, _)| reader.sample(number, |elements| sample.arranged(elements));
            let coded = some.iter().zip(&mut numbers).map(read).collect::<Result<Vec<_>>>()?;
            let is_whole = |coded: &Coded| coded.wiring.arrangement == run[0].arrangement;
            ensure!(coded.iter().all(is_whole), Corrupt, "the normals of frame {} decode to too few", some[0].time);
            let alike: &[Alike] = alike.get_or_insert_with(|| gather_alike(&run[0], &coded[0].wiring));

            let compare = |(sample, coded): (&Sample, Coded)| {
                let source = sample.normals.values();
                let decoded = coded.of_fans(sample.positions.as_ref());
                let pair = |it: &Alike| {
                    (it.first as usize, it.elements, [source[it.class as usize], decoded[it.fan as usize]])
                };
                Deviation::of_repeated_normals(alike.iter().map(pair), sample.time)
            };
            let deviations: Vec<_> = some.par_iter().zip(coded).map(compare).collect();
            total = deviations.into_iter().fold(total, Deviation::merge);
        }
    }
    Ok(total)
}

/// The samples of one chunk, with their fans.
struct Job<'a> {
    samples: &'a [Sample],
    /// For each sample. Those of a run share one.
    guides: Vec<Arc<Guide>>,
    fans: Fans,
    /// How far an offset may miss, in radians.
    angle: f64,
}

/// Where a sample has the corners and the normal of each fan.
struct Guide {
    wiring: Wiring,
    classes: Vec<u32>,
}

/// What one fan needs of one sample.
struct Target {
    /// The offset to take if none is carried, and the one to take if the carried one is too far off.
    alone: Offset,
    nearest: Offset,
}

/// For each vertex, the first one in its place.
fn twins(positions: Option<&Vertices>) -> Vec<u32> {
    let points = positions.map_or(&[][..], |it| it.values.as_chunks::<3>().0);
    let mut firsts = HashMap::with_capacity(points.len());
    points.iter().zip(0..).map(|(point, vertex)| *firsts.entry(point.map(f32::to_bits)).or_insert(vertex)).collect()
}

fn squared_distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum()
}

impl<'a> Job<'a> {
    fn new(samples: &'a [Sample], angle: f64) -> Result<Self> {
        let runs = Vec::from_iter(runs(samples).map(|run| (run, run[0].arrangement.slots())));
        let reach = (WITHIN_FAN * angle).min(1e-3).powi(2);
        let is_like = |first: usize, slot: usize, is_loose: bool| {
            runs.iter().all(|(run, slots)| {
                let classes = [first, slot].map(|slot| run[0].normals.class(slots.elements()[slot]) as usize);
                let is_like_in = |sample: &Sample| {
                    let [a, b] = classes.map(|class| sample.normals.values()[class]);
                    let [ours, theirs] = [a, b].map(|normal| normal.map(f64::from));
                    a.map(f32::to_bits) == b.map(f32::to_bits)
                        || squared_distance(ours, theirs) / dot(ours, ours) <= if is_loose { reach } else { 0.0 }
                };
                classes[0] == classes[1] || run.iter().all(is_like_in)
            })
        };
        let found = Fans::find(&runs[0].1, &twins(samples[0].positions.as_ref()), is_like);
        Self::with_fans(samples, runs, found, angle)
    }

    /// The job of a small piece with flat shading, with one fan for each face.
    ///
    /// Fans that join the faces of one plane would differ from piece to piece. These are the same for all with its faces.
    fn by_face(samples: &'a [Sample], angle: f64) -> Result<Option<Self>> {
        let [sample] = samples else { return Ok(None) };
        let slots = sample.arrangement.slots();
        if !(1..=SMALL_CORNERS).contains(&slots.count()) || slots.corners().len() < slots.count() {
            return Ok(None);
        }
        let (fans, firsts) = Fans::by_face(&slots);
        let class = |slot: usize| sample.normals.class(slots.elements()[slot]);
        let is_flat = fans.of_slots().iter().enumerate().all(|(slot, &fan)| class(slot) == class(firsts[fan as usize]));
        is_flat.then(|| Self::with_fans(samples, vec![(samples, slots)], (fans, firsts), angle)).transpose()
    }

    fn with_fans(
        samples: &'a [Sample],
        runs: Vec<(&[Sample], Slots)>,
        (fans, firsts): (Fans, Vec<usize>),
        angle: f64,
    ) -> Result<Self> {
        let mut guides = Vec::new();
        for (run, slots) in runs {
            let classes = firsts.iter().map(|&slot| run[0].normals.class(slots.elements()[slot])).collect();
            // Only the check needs each element's fan.
            let wiring = Wiring { fans: Vec::new(), ..Wiring::new(&run[0].arrangement, &slots, &fans)? };
            guides.extend(std::iter::repeat_n(Arc::new(Guide { wiring, classes }), run.len()));
        }
        Ok(Self { samples, guides, fans, angle: FOR_OFFSET * angle })
    }

    fn bearings(&self, sample: usize, shading: Shading) -> Vec<Bearing> {
        let positions = self.samples[sample].positions.as_ref();
        Surface::new(positions, &self.guides[sample].wiring, &self.fans, shading).bearings()
    }

    fn wanted(&self, sample: usize, fan: usize) -> [f32; 3] {
        self.samples[sample].normals.values()[self.guides[sample].classes[fan] as usize]
    }

    fn plain(&self) -> Shading {
        Shading { weighting: Weighting::Angle, is_reversed: false, carries: false, step: lattice_step(self.angle) }
    }

    /// The chunk of one sample whose normals are nearly its fans' own.
    fn code_without_offsets(&self) -> Option<Vec<u8>> {
        let found = self.bearings(0, self.plain());
        let lies_along = |sign: f64| {
            found.iter().enumerate().all(|(fan, &[.., found])| {
                let wanted = self.wanted(0, fan).map(|part| sign * f64::from(part));
                squared_distance(wanted, found) <= (FOR_FACETS * self.angle).powi(2)
            })
        };
        let sign = [1.0, -1.0].into_iter().find(|&sign| lies_along(sign))?;
        let Sample { normals, arrangement, .. } = &self.samples[0];
        let shading = Shading { is_reversed: sign < 0.0, ..self.plain() };
        let mut writer = Writer::new(shading, &[normals.elements()], &self.fans, &arrangement.slots());
        writer.push(|_, _| Offset::Lattice(Aim::STRAIGHT));
        Some(writer.finish())
    }

    /// The weighting and the winding whose normals lie nearest, in a few samples.
    fn choose(&self) -> Shading {
        let plain = self.plain();
        let tried = spread(&Vec::from_iter(0..self.samples.len()), 2);
        let costs = Weighting::ALL.into_par_iter().with_min_len(Weighting::ALL.len().div_ceil(batch(self.samples)));
        let costs = costs.flat_map_iter(|weighting| {
            let mut costs = [0.0; 2];
            for &sample in &tried {
                for (fan, [.., found]) in self.bearings(sample, Shading { weighting, ..plain }).into_iter().enumerate()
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

    /// Whether an aim is near enough to a normal of moderate length.
    fn holds(&self, aim: Aim, normal: [f64; 3], bearing: &Bearing, step: f64) -> bool {
        // A chord is shorter than its arc by less than this.
        let reach = (self.angle - self.angle.powi(3) / 24.0).powi(2);
        unit(normal).is_some_and(|direction| squared_distance(aim.direction(bearing, step), direction) <= reach)
    }

    fn target(&self, wanted: [f32; 3], bearing: &Bearing, step: f64) -> Target {
        let normal = wanted.map(f64::from);
        let length = dot(normal, normal).sqrt();
        if !LENGTHS.contains(&length) {
            let zero = Offset::Lattice(Aim { length: 0, ..Aim::STRAIGHT });
            let only = if length == 0.0 { zero } else { Offset::Exact(wanted.map(f32::to_bits)) };
            return Target { alone: only, nearest: only };
        }
        let nearest = Aim::nearest(normal, bearing, step);
        let straight = Aim { length: nearest.length, ..Aim::STRAIGHT };
        // An offset that is not carried serves one sample only, so the smallest will do.
        let [x, y] = nearest.point;
        let smaller = [[x - x.signum(), y - y.signum()], [x - x.signum(), y], [x, y - y.signum()]];
        let mut cheap = [straight].into_iter().chain(smaller.map(|point| Aim { point, ..nearest }));
        let alone = cheap.find(|&aim| aim == nearest || self.holds(aim, normal, bearing, step)).unwrap_or(nearest);
        Target { alone: Offset::Lattice(alone), nearest: Offset::Lattice(nearest) }
    }

    /// The `expected` aim if that is near enough, else the nearest.
    fn carried(&self, expected: Aim, target: &Target, wanted: [f32; 3], bearing: &Bearing, step: f64) -> Offset {
        let Offset::Lattice(nearest) = target.nearest else { return target.nearest };
        let kept = Aim { length: nearest.length, ..expected };
        let is_known = nearest.length == 0 || Offset::Lattice(kept) == target.alone;
        Offset::Lattice(if is_known || self.holds(kept, wanted.map(f64::from), bearing, step) { kept } else { nearest })
    }

    /// The smaller of the chunks with and without carried offsets.
    fn code(&self) -> Vec<u8> {
        let plain = self.choose();
        let elements = Vec::from_iter(self.samples.iter().map(|sample| sample.normals.elements()));
        let slots = self.samples[0].arrangement.slots();
        let start = |carries: bool| Writer::new(Shading { carries, ..plain }, &elements, &self.fans, &slots);
        let (mut alone, mut carrying) = rayon::join(|| start(false), || start(true));

        let aim_at = |&sample: &usize| {
            let bearings = self.bearings(sample, plain);
            let target = |(fan, bearing)| self.target(self.wanted(sample, fan), bearing, plain.step);
            let targets = Vec::from_iter(bearings.iter().enumerate().map(target));
            (sample, bearings, targets)
        };
        for some in Vec::from_iter(0..self.samples.len()).chunks(batch(self.samples)) {
            let aimed: Vec<_> = some.par_iter().map(aim_at).collect();
            let carry = || {
                for (sample, bearings, targets) in &aimed {
                    carrying.push(|fan, expected| {
                        self.carried(expected, &targets[fan], self.wanted(*sample, fan), &bearings[fan], plain.step)
                    });
                }
            };
            rayon::join(carry, || aimed.iter().for_each(|(.., targets)| alone.push(|fan, _| targets[fan].alone)));
        }
        let (alone, carrying) = rayon::join(|| alone.finish(), || carrying.finish());
        if carrying.len() < alone.len() { carrying } else { alone }
    }
}
