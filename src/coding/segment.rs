//! A segment's chunk: its sections, and the order in which they turn into samples.

use rayon::prelude::*;

use super::basis::{self, Basis, Outlines};
use super::canvas::Canvas;
use super::cloth::packed::Packed;
use super::cloth::{self, ClosedLoop, Cloth, Strip};
use super::corrections::{self, Corrections};
use super::escapes::Escapes;
use super::grid::Grid;
use super::holds::{Hold, Holds};
use super::layout::Layout;
use super::patches::Patches;
use super::pose::Pose;
use super::reconstruct::{Motion, Source};
use super::samples::{Plane, Samples, Shape};
use super::symbols::{BlockBuffer, Coded, Matrices};
use super::{Version, bodies, predict, pulls, v1, welds};
use crate::error::{Context, Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::math::lanes::LANES;

/// The sections of a segment, in the order in which they are stored and applied.
pub const SECTIONS: [&str; 8] =
    ["basis", "coefficients", "bodies", "corrections", "pulls", "holds", "welds", "escapes"];

/// The numbers of the forms. Format 1's are 2 less.
const PCA: usize = 2;
const CLOTH: usize = 3;

/// How a segment's regions are modelled.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// A basis for each.
    Pca(Vec<Basis>),
    Cloth(Cloth),
}

impl Form {
    /// Where its symbols lie.
    pub fn matrices<'a>(&self, layout: &'a Layout, shape: Shape) -> Matrices<'a> {
        match self {
            Self::Pca(bases) => Matrices::new(layout, bases.iter().map(|basis| basis.components.len())),
            Self::Cloth(_) => cloth::matrices(layout, shape.frames),
        }
    }

    pub fn write(&self, channels: usize, out: &mut Vec<u8>) {
        out.number(if matches!(self, Self::Cloth(_)) { CLOTH } else { PCA });
        match self {
            Self::Pca(bases) => basis::write(bases, channels, out),
            Self::Cloth(cloth) => cloth.write(out),
        }
    }
}

/// A segment's form as a file has it. The bases have no curves yet.
enum Stored<'a> {
    Pca(Version, Outlines<'a>),
    Cloth(Version, Cloth),
}

impl<'a> Stored<'a> {
    fn read(reader: &mut Reader<'a>, shape: Shape, blocks: usize) -> Result<Self> {
        Ok(match reader.below("a segment's form", 4)? {
            0 => Self::Pca(Version::One, Outlines::read(reader, shape, blocks)?),
            1 => Self::Cloth(Version::One, v1::cloth::read(reader, shape)?),
            PCA => Self::Pca(Version::Two, Outlines::read(reader, shape, blocks)?),
            _ => Self::Cloth(Version::Two, Cloth::read(reader, shape, blocks)?),
        })
    }
}

/// The bytes of one section.
pub fn section(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes);
    bytes
}

/// The chunk of a segment's sections.
pub fn join(sections: [&[u8]; SECTIONS.len()]) -> Vec<u8> {
    section(|out| sections.iter().for_each(|section| out.blob(section)))
}

/// Reads the whole of a section, which an error then names.
pub fn read_section<'a, T>(bytes: &'a [u8], name: &str, read: impl FnOnce(&mut Reader<'a>) -> Result<T>) -> Result<T> {
    let mut section = Reader(bytes);
    read(&mut section).and_then(|value| section.end().map(|()| value)).at(name)
}

/// The name of a segment's form.
pub fn form_name(bytes: &[u8]) -> Result<&'static str> {
    Ok(["pca", "cloth"][mode(Reader(bytes).blob()?)? % 2])
}

/// The number of a segment's form, from its first section.
fn mode(basis: &[u8]) -> Result<usize> {
    let mut section = Reader(basis);
    Grid::read(&mut section)?;
    section.below("a segment's form", 4)
}

/// Decodes the first three sections. `inspect` sees the rows' coefficients, if the form has any.
///
/// The motion is that of the `wanted` layout: the segment's own, or its [coarsest](Layout::coarsest) rows.
pub fn read_motion(
    [basis, coefficients, bodies]: [&[u8]; 3],
    shape: Shape,
    pose: &Pose,
    layout: &Layout,
    wanted: &Layout,
    inspect: impl FnOnce(&[i32]) -> Result<()>,
) -> Result<Motion> {
    let blocks = layout.blocks.len();
    let (grid, form) = read_section(basis, "basis", |it| Ok((Grid::read(it)?, Stored::read(it, shape, blocks)?)))?;
    let with_bodies = |mut sources: Vec<Source>| -> Result<_> {
        let bodies = read_section(bodies, "bodies", |section| bodies::read(section, &layout.bodies, shape))?;
        sources.extend(bodies.into_iter().map(Source::Model));
        Ok(sources)
    };
    let wanted_rows: Vec<usize> = wanted.blocks.iter().map(|block| block.rows.len()).collect();
    let decode = |matrices: &Matrices, version| {
        read_section(coefficients, "coefficients", |section| {
            let coded = Coded::read(matrices, section, version)?;
            // All rows decode in their places, where some of them would be copied there.
            if wanted.rows.len() == layout.rows.len() { coded.decode() } else { coded.decode_first(&wanted_rows) }
        })
    };
    match form {
        Stored::Pca(version, outlines) => {
            let matrices = Matrices::new(layout, outlines.bases.iter().map(|basis| basis.components.len()));
            let rows = || -> Result<_> {
                let mut rows = decode(&matrices, version)?;
                predict::restore(wanted, &Vec::from_iter(outlines.bases.iter().map(Basis::predictor)), &mut rows);
                Ok(rows)
            };
            let sources = || {
                let bases = outlines.fill(shape).at("basis")?;
                with_bodies(bases.par_iter().map(|basis| Source::Model(basis.model(shape))).collect())
            };
            let (rows, sources) = rayon::join(rows, sources);
            let rows = rows?;
            inspect(&rows)?;
            Ok(Motion::new(shape, grid, sources?, wanted, &rows, matrices.stride()))
        }
        Stored::Cloth(version, cloth) => {
            let sources = with_bodies((0..blocks).map(|_| Source::Given(shape.dimensions())).collect())?;
            let mut motion = Motion::new(shape, grid, sources, wanted, &[], LANES);
            if version == Version::One {
                let mut rows = decode(&v1::cloth::matrices(layout, shape), version)?;
                v1::cloth::restore(cloth, wanted, &pose.points, shape, &mut rows);
                motion.give(wanted, &v1::cloth::places(shape.frames), &rows, shape.pitch());
            } else {
                let matrices = cloth::matrices(layout, shape.frames);
                let read = |it: &mut Reader| read_cloth(it, &matrices, cloth, pose, wanted, &mut motion);
                read_section(coefficients, "coefficients", read)?;
            }
            Ok(motion)
        }
    }
}

/// Gives the motion its trajectories. One run's symbols and paths take the memory of those before them.
fn read_cloth(
    reader: &mut Reader,
    matrices: &Matrices,
    cloth: Cloth,
    pose: &Pose,
    layout: &Layout,
    motion: &mut Motion,
) -> Result<()> {
    let coded = Coded::read(matrices, reader, Version::Two)?;
    let closed_loop = ClosedLoop::new(&cloth, layout, &pose.points);
    let mut buffer = BlockBuffer::default();
    let mut paths = Vec::new();
    for (index, run) in cloth::runs(motion.shape.frames).enumerate() {
        paths.resize(layout.rows.len() * Strip::count(run.len()), Strip([[0; LANES]; 3]));
        let symbols = coded.decode_block(index, layout.rows.len(), &mut buffer)?;
        closed_loop.restore(run.len(), symbols, matrices.stride(), &mut paths);
        motion.give_paths(layout, run, &paths);
    }
    Ok(())
}

/// The same as [`read_motion`] for format 2's cloth, but with its symbols in the place of its trajectories.
fn read_packed(
    [basis, coefficients, bodies]: [&[u8]; 3],
    shape: Shape,
    pose: &Pose,
    layout: &Layout,
) -> Result<Option<(Motion, Packed)>> {
    if mode(basis).at("basis")? != CLOTH {
        return Ok(None);
    }
    let read_basis = |it: &mut _| Ok((Grid::read(it)?, Stored::read(it, shape, layout.blocks.len())?));
    let (grid, Stored::Cloth(_, cloth)) = read_section(basis, "basis", read_basis)? else { return Ok(None) };
    let matrices = cloth::matrices(layout, shape.frames);
    let packed = read_section(coefficients, "coefficients", |it| {
        let coded = Coded::read(&matrices, it, Version::Two)?;
        Packed::decode(&coded, matrices.stride(), cloth, shape.frames, layout, &pose.points)
    })?;
    let bodies = read_section(bodies, "bodies", |section| bodies::read(section, &layout.bodies, shape))?;
    let sources = [Source::Given(0)].into_iter().chain(bodies.into_iter().map(Source::Model)).collect();
    Ok(Some((Motion::new(shape, grid, sources, layout, &[], LANES), packed)))
}

/// The last three sections: holds copy along time, welds between vertices, and escapes from the file.
pub struct Overrides {
    pub holds: Patches,
    pub twins: Vec<[u32; 2]>,
    pub escapes: Patches,
}

impl Overrides {
    /// The holds come apart, since the caller must [`settle`](Holds::settle) them from the motion.
    pub fn read(sections: [&[u8]; 3], shape: Shape, pose: &Pose) -> Result<(Self, Holds)> {
        let holds = read_section(sections[0], "holds", |section| Holds::read(section, shape))?;
        let twins =
            welds::twins(&read_section(sections[1], "welds", |section| welds::read(section, pose.welds.clone()))?);
        let escapes = read_section(sections[2], "escapes", |section| Escapes::read(section, shape))?;
        Ok((Self { holds: Patches::default(), twins, escapes }, holds))
    }

    pub fn apply(&self, samples: &mut Samples) {
        let start = [0, samples.range.start];
        let channels = samples.channels;
        let mut frames = Vec::from_iter(samples.frames_mut().map(|(_, frame)| frame));
        let mut canvas = Canvas::new(&mut frames, start, channels, None);
        self.holds.apply(&mut canvas);
        self.apply_after_holds(&mut canvas);
    }

    /// Whether there is anything to apply after the holds.
    pub fn has_more_than_holds(&self) -> bool {
        !self.twins.is_empty() || !self.escapes.is_empty()
    }

    /// The canvas must have all vertices, since a weld may lie anywhere.
    pub fn apply_after_holds(&self, canvas: &mut Canvas) {
        canvas.copy_places(&self.twins);
        self.escapes.apply(canvas);
    }
}

/// A segment that is decoded as far as its coefficients, from which any of its frames follow.
pub struct Segment {
    pub motion: Motion,
    /// Or the pulls, which take their place.
    pub corrections: Corrections,
    pub overrides: Overrides,
    /// Symbols in the place of the motion's trajectories. Only a device makes frames of a segment that has them.
    pub cloth: Option<Packed>,
}

/// Whether a device can take a segment's cloth as symbols.
pub type TakesCloth<'a> = &'a (dyn Fn(&Packed) -> bool + Sync);

impl Segment {
    /// With `takes_cloth`, a segment in format 2's cloth mode may keep its [symbols](Self::cloth).
    pub fn read(
        bytes: &[u8],
        shape: Shape,
        pose: &Pose,
        layout: &Layout,
        takes_cloth: Option<TakesCloth>,
    ) -> Result<Self> {
        let (mut reader, mut sections) = (Reader(bytes), [&bytes[..0]; SECTIONS.len()]);
        sections.iter_mut().try_for_each(|section| reader.blob().map(|blob| *section = blob))?;
        reader.end()?;
        let [basis, coefficients, bodies, corrections, pulls, holds, welds, escapes] = sections;
        let rest = || -> Result<_> {
            let mut corrections =
                read_section(corrections, "corrections", |section| corrections::read(section, shape))?;
            ensure!(corrections.is_empty() || pose.clusters.is_empty(), Corrupt, "it has corrections beside pulls");
            corrections
                .extend(read_section(pulls, "pulls", |it| pulls::read(it, &pose.clusters, &layout.mixes, shape))?);
            Ok((Corrections::new(corrections, shape), Overrides::read([holds, welds, escapes], shape, pose)?))
        };
        let motion = || -> Result<_> {
            let sections = [basis, coefficients, bodies];
            if let Some(takes) = takes_cloth
                && let Some((motion, packed)) = read_packed(sections, shape, pose, layout)?
                && takes(&packed)
            {
                return Ok((motion, Some(packed)));
            }
            Ok((read_motion(sections, shape, pose, layout, layout, |_| Ok(()))?, None))
        };
        let (motion, rest) = rayon::join(motion, rest);
        let (motion, cloth) = motion?;
        let (corrections, (overrides, holds)) = rest?;
        let starts = cloth.as_ref().map(|cloth| cloth.hold_starts(layout, &pose.points, holds.all()));
        let mut segment = Self { motion, corrections, overrides, cloth };
        let finish = |at, planes: &mut [Plane]| {
            if let Some(starts) = &starts {
                starts.fill(at, planes);
            }
            segment.correct(at, planes);
        };
        let firsts = |holds: &[Hold]| segment.motion.firsts(layout, holds, finish);
        segment.overrides.holds = holds.settle(firsts).at("holds")?;
        Ok(segment)
    }

    /// Corrects the planes of a part, which start at a vertex and a strip's first frame.
    fn correct(&self, [vertex, frame]: [usize; 2], planes: &mut [Plane]) {
        let Motion { shape, grid, .. } = self.motion;
        let own = self.corrections.of(vertex, frame..frame + planes.len() / shape.channels);
        corrections::apply(own, frame, shape.channels, grid.quantum, planes);
    }

    /// Fills a canvas as far as the holds. See [`Motion::paint`], and [`Overrides::apply_after_holds`] for the rest.
    pub fn paint(&self, layout: &Layout, canvas: &mut Canvas) {
        self.motion.paint(layout, canvas, |start, planes| self.correct(start, planes));
        self.overrides.holds.apply(canvas);
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        let Overrides { holds, twins, escapes } = &self.overrides;
        let cloth = self.cloth.as_ref().map_or(0, |cloth| cloth.words() * size_of::<i32>());
        cloth
            + self.motion.bytes()
            + self.corrections.bytes()
            + holds.bytes()
            + size_of_val(&twins[..])
            + escapes.bytes()
    }
}
