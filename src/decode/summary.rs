//! What a file holds, and where its bytes went.

use std::collections::{BTreeMap, HashSet};
use std::io::{Read, Seek};

use crate::coding::regions::Regions;
use crate::coding::submeshes::Submeshes;
use crate::coding::{faces, segment};
use crate::error::{Result, ensure};
use crate::format::bytes::Reader;
use crate::format::container::{ChunkId, ChunkReader, Tag};
use crate::format::index::Index;
use crate::format::track::{Cloud, SegmentEntry, SubmeshEntry, Track};
use crate::scene::Kind;

/// An account of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// The file's length.
    pub bytes: u64,
    /// The bytes of each kind of content. They add up to the file's length.
    pub parts: Vec<(&'static str, u64)>,
    /// One per property of the scene.
    pub properties: Vec<PropertySummary>,
}

/// An account of one property. The tolerance and the error concern lossy ones, and the rest vertex properties.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PropertySummary {
    /// The number of frames at which it has a value.
    pub samples: usize,
    /// The bytes that it takes. What several properties share counts for the first, and a pool by their vertices.
    pub bytes: u64,
    /// Those of them that hold its faces.
    pub face_bytes: u64,
    /// The most vertices in any span.
    pub vertices: usize,
    /// Runs of constant topology.
    pub spans: usize,
    /// The frame number at which each segment after the first takes over.
    pub cuts: Vec<f64>,
    /// The number of submeshes in each segment.
    pub submeshes: Vec<usize>,
    /// How most vertices of each segment are coded: `pca`, `cloth`, `bodies` where there are no regions, `lossless`,
    /// `cloud` for particles, or `pooled` with other small objects.
    pub forms: Vec<&'static str>,
    /// The number of regions in each segment, over all its submeshes.
    pub regions: Vec<usize>,
    /// The number of rigid bodies in each segment, over all its submeshes.
    pub bodies: Vec<usize>,
    /// The property whose values some of its samples share.
    pub copy_of: Option<usize>,
    /// Whether they are velocities that follow from the positions.
    pub is_derived: bool,
    /// The bound, if there is one.
    pub tolerance: Option<f64>,
    /// The worst error that the encoder measured.
    pub worst_error: f64,
    /// Whether the encoder checked only a share of the samples on the CPU, and left the bound on the rest to a device.
    pub is_sampled: bool,
}

/// How one submesh of a segment is coded.
struct Coding {
    form: &'static str,
    vertices: usize,
    regions: usize,
    bodies: usize,
}

struct Ledger<'a, R> {
    chunks: &'a mut ChunkReader<R>,
    counted: HashSet<ChunkId>,
    parts: Vec<(&'static str, u64)>,
}

impl Summary {
    pub(super) fn new(chunks: &mut ChunkReader<impl Read + Seek>, index: &Index) -> Result<Self> {
        let bytes = chunks.bytes();
        let mut ledger = Ledger { chunks, counted: HashSet::new(), parts: Vec::new() };
        let properties = ledger.properties(index)?;
        index.bridge.iter().try_for_each(|bridge| ledger.properties(bridge).map(drop))?;
        let mut parts = ledger.parts;
        parts.push(("index and framing", bytes.saturating_sub(parts.iter().map(|part| part.1).sum())));
        parts.retain(|part| part.1 > 0);
        Ok(Self { bytes, parts, properties })
    }
}

impl<R: Read + Seek> Ledger<'_, R> {
    fn add(&mut self, name: &'static str, bytes: usize) {
        match self.parts.iter_mut().find(|part| part.0 == name) {
            Some(part) => part.1 += bytes as u64,
            None => self.parts.push((name, bytes as u64)),
        }
    }

    /// Reads a chunk, and counts it the first time.
    fn chunk(&mut self, name: &'static str, tag: Tag, id: ChunkId) -> Result<Vec<u8>> {
        let payload = self.chunks.read(tag, id)?;
        if self.counted.insert(id) {
            self.add(name, payload.len());
        }
        Ok(payload)
    }

    /// Gives a summary the bytes that were counted in making it.
    fn counting(&mut self, make: impl FnOnce(&mut Self) -> Result<PropertySummary>) -> Result<PropertySummary> {
        let totals = |ledger: &Self| {
            let faces = ledger.parts.iter().filter(|part| part.0 == "faces");
            [ledger.parts.iter().map(|part| part.1).sum::<u64>(), faces.map(|part| part.1).sum()]
        };
        let before = totals(self);
        let summary = make(self)?;
        let after = totals(self);
        Ok(PropertySummary { bytes: after[0] - before[0], face_bytes: after[1] - before[1], ..summary })
    }

    fn properties(&mut self, index: &Index) -> Result<Vec<PropertySummary>> {
        let tracks = index
            .declared_tracks()
            .map(|(track, it)| self.counting(|ledger| ledger.track(track, it.kind, &index.times)));
        let mut properties: Vec<PropertySummary> = tracks.collect::<Result<_>>()?;
        let count = index.scene.properties.len();
        for (property, track) in index.tracks.iter().enumerate().take(count) {
            if let Some(run) = track.copies.iter().find(|run| run.derivation.is_some()) {
                let PropertySummary { vertices, spans, .. } = properties[run.original];
                let own = &mut properties[property];
                (own.vertices, own.spans) = (own.vertices.max(vertices), own.spans.max(spans));
                own.is_derived = true;
            }
            let Some(run) = track.plain_copies().next() else { continue };
            if run.original < count {
                properties[property].copy_of = Some(run.original);
            }
            if track.segments.is_empty() && index.declared(property).is_positions() {
                let own = &properties[property];
                let copy = self.counting(|ledger| ledger.of_copy(track, own, &properties[run.original]))?;
                properties[property] = PropertySummary { bytes: copy.bytes + own.bytes, ..copy };
            }
        }
        share_pools(index, &mut properties);
        properties.truncate(count);
        Ok(properties)
    }

    /// Positions without segments have the cuts of their original or their pool.
    fn of_copy(&mut self, track: &Track, own: &PropertySummary, original: &PropertySummary) -> Result<PropertySummary> {
        let PropertySummary { samples, copy_of, tolerance, worst_error, is_sampled, .. } = *own;
        let mut summary = PropertySummary { samples, copy_of, tolerance, worst_error, is_sampled, ..original.clone() };
        let mut slices = Vec::from_iter(track.copies.iter().filter_map(|run| Some(run.slice?.faces)));
        slices.dedup();
        if !slices.is_empty() {
            summary.forms.fill("pooled");
            summary.spans = slices.len();
            summary.vertices = 0;
        }
        for faces in slices {
            let [vertices, ..] = faces::read_counts(&mut Reader(&self.chunk("faces", Tag::Faces, faces)?))?;
            summary.vertices = summary.vertices.max(vertices);
        }
        Ok(summary)
    }

    fn cloud(&mut self, lives: ChunkId, cloud: &Cloud, summary: &mut PropertySummary) -> Result<()> {
        self.chunk("particles' lives", Tag::Lives, lives)?;
        cloud.paths.iter().try_for_each(|&chunk| self.chunk("particles' paths", Tag::Paths, chunk).map(drop))?;
        summary.vertices = cloud.counts.iter().copied().fold(summary.vertices, usize::max);
        summary.spans += cloud.counts.chunk_by(usize::eq).count();
        summary.submeshes.push(1);
        summary.forms.push("cloud");
        summary.regions.push(0);
        summary.bodies.push(0);
        Ok(())
    }

    fn track(&mut self, track: &Track, kind: Kind, times: &[f64]) -> Result<PropertySummary> {
        let Track { tolerance, worst_error, is_sampled, .. } = *track;
        let mut summary =
            PropertySummary { samples: track.frames.len(), tolerance, worst_error, is_sampled, ..Default::default() };
        for pack in &track.packs {
            self.chunk(if kind == Kind::Normal { "normals" } else { "exact properties" }, track.tag(kind), pack.chunk)?;
        }
        for &(_, chunk) in &track.seams {
            self.chunk("seams", Tag::Seam, chunk)?;
        }
        for chunk in track.copies.iter().filter_map(|run| run.derivation) {
            self.chunk("derived velocities", Tag::Differences, chunk)?;
        }
        summary.cuts = track.segments.iter().skip(1).map(|segment| times[track.frame_of_take(segment.first)]).collect();
        for span in track.segments.chunk_by(|a, b| a.faces == b.faces && a.cloud.is_none() && b.cloud.is_none()) {
            if let Some(cloud) = &span[0].cloud {
                self.cloud(span[0].faces, cloud, &mut summary)?;
                continue;
            }
            let [vertices, ..] = faces::read_counts(&mut Reader(&self.chunk("faces", Tag::Faces, span[0].faces)?))?;
            (summary.vertices, summary.spans) = (summary.vertices.max(vertices), summary.spans + 1);
            for entry in span {
                let codings = self.segment(entry, vertices)?;
                summary.submeshes.push(codings.len());
                summary.forms.push(commonest_form(&codings));
                summary.regions.push(codings.iter().map(|coding| coding.regions).sum());
                summary.bodies.push(codings.iter().map(|coding| coding.bodies).sum());
            }
        }
        Ok(summary)
    }

    fn segment(&mut self, entry: &SegmentEntry, vertices: usize) -> Result<Vec<Coding>> {
        let sizes = match entry.submeshes {
            Some(id) => Submeshes::read_sizes(&mut Reader(&self.chunk("submeshes", Tag::Submeshes, id)?))?,
            None => vec![vertices],
        };
        let fits =
            sizes.len() == entry.coded.len() && sizes.iter().map(|&size| size as u64).sum::<u64>() == vertices as u64;
        ensure!(fits, Corrupt, "a segment's submeshes do not match the index or the faces");
        entry.coded.iter().zip(sizes).map(|(&submesh, vertices)| self.submesh(submesh, vertices)).collect()
    }

    fn submesh(&mut self, entry: SubmeshEntry, vertices: usize) -> Result<Coding> {
        let Some([pose, regions]) = entry.layout else {
            self.chunk("lossless segments", Tag::Segment, entry.chunk)?;
            return Ok(Coding { form: "lossless", vertices, regions: 0, bodies: 0 });
        };
        self.chunk("reference pose", Tag::Pose, pose)?;
        let [regions, bodies] =
            Regions::read_counts(&mut Reader(&self.chunk("regions", Tag::Regions, regions)?), vertices)?;
        let payload = self.chunks.read(Tag::Segment, entry.chunk)?;
        let form = if regions == 0 { "bodies" } else { segment::form_name(&payload)? };
        if self.counted.insert(entry.chunk) {
            let mut reader = Reader(&payload);
            for name in segment::SECTIONS {
                self.add(name, reader.blob()?.len());
            }
        }
        Ok(Coding { form, vertices, regions, bodies })
    }
}

/// Shares the bytes of each pool, whose summaries follow those of the properties, among its members.
fn share_pools(index: &Index, summaries: &mut [PropertySummary]) {
    let (properties, pools) = summaries.split_at_mut(index.scene.properties.len());
    for (track, member) in index.tracks.iter().zip(properties) {
        let number = track.copies.iter().find_map(|run| run.original.checked_sub(index.scene.properties.len()));
        let Some(pool) = number.map(|number| &mut pools[number]) else { continue };
        // What is left of the pool goes to the vertices that are left, so nothing is lost to rounding.
        let vertices = member.vertices.min(pool.vertices);
        let share = |bytes: u64| (u128::from(bytes) * vertices as u128 / pool.vertices.max(1) as u128) as u64;
        let face_bytes = share(pool.face_bytes);
        let bytes = face_bytes + share(pool.bytes - pool.face_bytes);
        member.bytes += bytes;
        member.face_bytes += face_bytes;
        pool.bytes -= bytes;
        pool.face_bytes -= face_bytes;
        pool.vertices -= vertices;
    }
}

/// The form of the most vertices.
fn commonest_form(codings: &[Coding]) -> &'static str {
    let mut vertices = BTreeMap::<&str, usize>::new();
    for coding in codings {
        *vertices.entry(coding.form).or_default() += coding.vertices;
    }
    vertices.into_iter().max_by_key(|&(_, vertices)| vertices).map_or("lossless", |(form, _)| form)
}
