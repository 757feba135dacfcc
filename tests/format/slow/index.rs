use std::ops::Range;

use super::container::Chunks;
use super::features::Feature;
use super::fields::Fields;

pub struct Index {
    pub properties: Vec<Property>,
    pub times: Vec<f64>,
    /// Those of the properties, then the pools.
    pub tracks: Vec<Track>,
}

pub struct Property {
    pub object: usize,
    pub name: String,
    pub kind: Kind,
    pub channels: usize,
    pub scope: Scope,
    pub is_constant: bool,
    pub is_alias: bool,
    pub indices_ahead: isize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Vertex,
    Normal,
    F32,
    F64,
    I32,
    I64,
    Text,
}

#[derive(Clone, Copy)]
pub enum Scope {
    Object,
    Face,
    Vertex,
    Corner,
}

/// Fields that the property's kind does not have are empty.
#[derive(Default)]
pub struct Track {
    pub channels: usize,
    pub is_positions: bool,
    pub frames: Vec<usize>,
    /// In the first frame, and in the last.
    pub added: (bool, bool),
    pub tolerance: f64,
    /// May be shorter than `frames`.
    pub echoes: Vec<usize>,
    pub stored: Vec<usize>,
    /// Stored samples, and their chunk.
    pub chunks: Vec<(usize, usize)>,
    pub copies: Vec<Copies>,
    pub segments: Vec<Segment>,
    /// The other property, and the chunk.
    pub seams: Vec<(usize, usize)>,
    pub bounds: Vec<(f32, f32)>,
}

impl Track {
    pub fn is_echo(&self, sample: usize) -> bool {
        self.echoes.get(sample).is_some_and(|&distance| distance > 0)
    }

    /// The sample that an echo repeats, or a take itself.
    pub fn original(&self, sample: usize) -> usize {
        let original = sample - self.echoes.get(sample).unwrap_or(&0);
        assert!(!self.is_echo(original));
        original
    }

    /// The sample of each take.
    pub fn takes(&self) -> Vec<usize> {
        (0..self.frames.len()).filter(|&sample| !self.is_echo(sample)).collect()
    }

    /// The run that has a take, if that is a copy.
    pub fn copies_with(&self, take: usize) -> Option<&Copies> {
        self.copies.iter().find(|run| run.takes.contains(&take))
    }

    /// The latest sample up to a frame.
    pub fn latest(&self, frame: usize) -> usize {
        self.frames.iter().rposition(|&own| own <= frame).unwrap()
    }
}

pub struct Copies {
    pub takes: Range<usize>,
    /// A property or a pool.
    pub track: usize,
    pub slice: Option<Slice>,
    pub diff: Option<usize>,
}

pub struct Slice {
    pub first_vertex: usize,
    pub face: usize,
}

#[derive(Clone, Copy)]
pub struct Margins {
    pub before: bool,
    pub after: bool,
}

pub struct Segment {
    pub margins: Margins,
    pub frames: usize,
    pub own: Range<usize>,
    pub content: Content,
}

pub enum Content {
    Mesh(Mesh),
    Cloud(Cloud),
}

pub struct Mesh {
    pub face: usize,
    pub subm: Option<usize>,
    pub submeshes: Vec<Submesh>,
}

pub struct Cloud {
    pub life: usize,
    /// For each frame.
    pub particles: Vec<usize>,
    /// For each group.
    pub paths: Vec<usize>,
    pub guides: Option<Vec<usize>>,
}

pub struct Submesh {
    pub pose_and_regn: Option<(usize, usize)>,
    pub segm: usize,
}

pub fn read(chunks: &Chunks) -> Index {
    let last = chunks.payloads.len() - 1;
    chunks.chunk(last, "INDX", |fields| {
        fields.packed(|fields| {
            assert!(fields.list(Fields::num).into_iter().eq(chunks.payloads[..last].iter().map(|chunk| chunk.len())));
            let (_rate, _unit, _up_axis) = (fields.f64(), fields.f64(), fields.opt());
            let (_origin, _native) = (fields.blob(), fields.blob());
            fields.list(skip_object);
            let mut objects = 0;
            let mut properties = fields.list(|fields| property(fields, &mut objects));
            if chunks.version > 1 {
                fields.list(skip_composed_object);
                let mut number = 0;
                for (index, is_alias) in fields.list(|fields| (fields.link(&mut number), is_alias(fields))) {
                    properties[index].is_alias = is_alias;
                }
            }
            let _recipe = fields.maybe(|fields| {
                let _digest_and_options = (fields.u64(), fields.blob());
                (chunks.version > 1).then(|| (fields.blob(), [(); 2].map(|()| fields.list(|fields| fields.blob()))))
            });
            let (times, own_tracks) = (timeline(fields), tracks(fields, &properties, chunks.version));
            let _bridge = fields.maybe(|fields| (timeline(fields), tracks(fields, &properties, chunks.version)));
            Index { properties, times, tracks: own_tracks }
        })
    })
}

pub fn positions(properties: &[Property], object: usize) -> Option<usize> {
    properties
        .iter()
        .position(|p| p.object == object && p.kind == Kind::Vertex && p.channels == 3 && p.name == "positions")
}

pub fn cuts(fields: &mut Fields) -> Margins {
    let cuts = fields.num();
    Margins { before: cuts & 1 != 0, after: cuts & 2 != 0 }
}

fn skip_object(fields: &mut Fields) {
    let (_name, _parent, _instances) = (fields.blob(), fields.num(), fields.opt());
    let (_prototype, _shape, _clockwise) = (fields.flag(), fields.num(), fields.flag());
    let _operations = fields.list(|fields| (fields.num(), fields.int(), fields.num(), fields.flag()));
    let (_stretch, _slack, _native) = (fields.f64(), fields.f64(), fields.blob());
}

fn skip_composed_object(fields: &mut Fields) {
    let (_object, _order, _sources) = (fields.int(), fields.num(), fields.list(Fields::opt));
    fields.maybe(|fields| {
        let _prototypes = fields.list(|fields| (fields.opt(), fields.num()));
        let (_indices, _positions) = (fields.num(), fields.num());
        let (_orientations, _scales, _ids) = (fields.opt(), fields.opt(), fields.opt());
        let _hidden_ids = fields.list(Fields::num);
    });
}

fn is_alias(fields: &mut Fields) -> bool {
    let _gaps = fields.list(|fields| (fields.f64(), fields.f64()));
    let alias = fields.maybe(|fields| {
        let (_original, _offset, _scale) = (fields.num(), fields.f64(), fields.f64());
        let _faces = fields.maybe(|fields| (fields.opt(), fields.opt()));
    });
    alias.is_some()
}

fn property(fields: &mut Fields, objects: &mut i32) -> Property {
    let object = fields.link(objects);
    let name = String::from_utf8(fields.blob().to_vec()).unwrap();
    let kind = [Kind::Vertex, Kind::Normal, Kind::F32, Kind::F64, Kind::I32, Kind::I64, Kind::Text][fields.num()];
    let (channels, _usage) = (fields.num(), fields.num());
    let scope = [Scope::Object, Scope::Face, Scope::Vertex, Scope::Corner][fields.num()];
    let is_constant = fields.num() == 2;
    let (indices_ahead, _native) = (fields.int() as isize, fields.blob());
    Property { object, name, kind, channels, scope, is_constant, is_alias: false, indices_ahead }
}

fn timeline(fields: &mut Fields) -> Vec<f64> {
    let mut bits = 0u64;
    let times = fields.list(|fields| {
        bits = bits.wrapping_add(fields.u64());
        f64::from_bits(bits)
    });
    let (_before, _after) = (fields.maybe(Fields::f64), fields.maybe(Fields::f64));
    times
}

fn tracks(fields: &mut Fields, properties: &[Property], version: u32) -> Vec<Track> {
    let mut links = 0;
    let read = |(number, property): (usize, &Property)| {
        if property.is_alias {
            return Track::default();
        }
        let is_positions = positions(properties, property.object) == Some(number);
        let blank = Track { channels: property.channels, is_positions, ..Track::default() };
        track(fields, blank, property.kind, &mut links, version)
    };
    let mut tracks: Vec<Track> = properties.iter().enumerate().map(read).collect();
    if version > 1 {
        let blank = || Track { channels: 3, is_positions: true, ..Track::default() };
        let pools = fields.list(|fields| track(fields, blank(), Kind::Vertex, &mut links, version));
        assert!(pools.len() <= properties.len());
        tracks.extend(pools);
    }
    tracks
}

/// Fills in a track that has only its `channels` and `is_positions`.
fn track(fields: &mut Fields, mut track: Track, kind: Kind, links: &mut i32, version: u32) -> Track {
    track.frames = running_sums(fields);
    track.added = (fields.flag(), fields.flag());
    if matches!(kind, Kind::Vertex | Kind::Normal) {
        track.tolerance = fields.f64();
        let _worst_error = fields.f64();
        if version > 1 {
            track.echoes = fields.list(Fields::num);
            assert!(track.echoes.len() <= track.frames.len());
        }
    }
    if kind == Kind::F32 && version > 1 {
        let tolerance_and_error = fields.maybe(|fields| (fields.f64(), fields.f64()));
        Feature::RoundedFloats.note_if(tolerance_and_error.is_some());
    }
    if kind == Kind::Vertex {
        let _is_sampled = version > 1 && fields.flag();
        track.copies = fields.list(|fields| copies(fields, links, version));
        track.segments = fields.list(|fields| segment(fields, links, version));
        track.seams = fields.list(|fields| (fields.num(), fields.link(links)));
        if !track.is_positions {
            track.bounds = fields.items(track.channels, |fields| (fields.f32(), fields.f32()));
        }
    } else {
        track.stored = running_sums(fields);
        let _repeats = fields.flag();
        track.chunks = fields.list(|fields| (fields.num(), fields.link(links)));
    }
    track
}

fn running_sums(fields: &mut Fields) -> Vec<usize> {
    let mut sum = 0;
    fields.list(|fields| fields.link(&mut sum))
}

fn copies(fields: &mut Fields, links: &mut i32, version: u32) -> Copies {
    let first = fields.num();
    let takes = first..first + fields.num();
    let track = fields.num();
    let first_vertex = if version > 1 { fields.opt() } else { None };
    let slice = first_vertex.map(|first_vertex| Slice { first_vertex, face: fields.link(links) });
    let diff = if version > 1 { fields.maybe(|fields| fields.link(links)) } else { None };
    Copies { takes, track, slice, diff }
}

fn segment(fields: &mut Fields, links: &mut i32, version: u32) -> Segment {
    let margins = cuts(fields);
    let (unused_first, unused_last, frames) = (fields.num(), fields.num(), fields.num());
    let own = usize::from(margins.before) + unused_first..frames - usize::from(margins.after) - unused_last;
    let content = if version == 1 { mesh_of_format_1(fields, links) } else { content(fields, links, frames) };
    Segment { margins, frames, own, content }
}

fn mesh_of_format_1(fields: &mut Fields, links: &mut i32) -> Content {
    let has_pose = fields.flag();
    let face = fields.link(links);
    Content::Mesh(Mesh { face, subm: None, submeshes: vec![submesh(fields, links, has_pose)] })
}

fn content(fields: &mut Fields, links: &mut i32, frames: usize) -> Content {
    let first_link = fields.link(links);
    let count = fields.num();
    if count == 0 {
        return Content::Cloud(cloud(fields, links, first_link, frames));
    }
    let subm = (count > 1).then(|| fields.link(links));
    let submeshes = fields.items(count, |fields| {
        let has_pose = fields.flag();
        submesh(fields, links, has_pose)
    });
    Content::Mesh(Mesh { face: first_link, subm, submeshes })
}

fn cloud(fields: &mut Fields, links: &mut i32, life: usize, frames: usize) -> Cloud {
    let particles = fields.items(frames, Fields::num);
    let groups = fields.num();
    let is_guided = fields.flag();
    let paths = fields.items(groups, |fields| fields.link(links));
    let guides = is_guided.then(|| fields.items(groups, |fields| fields.link(links)));
    Cloud { life, particles, paths, guides }
}

fn submesh(fields: &mut Fields, links: &mut i32, has_pose: bool) -> Submesh {
    let pose_and_regn = has_pose.then(|| (fields.link(links), fields.link(links)));
    Submesh { pose_and_regn, segm: fields.link(links) }
}
