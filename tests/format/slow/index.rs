use std::ops::Range;

use super::container::Chunks;
use super::fields::Fields;

pub struct Index {
    pub properties: Vec<Property>,
    pub times: Vec<f64>,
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
    pub frames: Vec<usize>,
    /// In the first frame, and in the last.
    pub added: (bool, bool),
    pub tolerance: f64,
    pub stored: Vec<usize>,
    /// Stored samples, and their chunk.
    pub chunks: Vec<(usize, usize)>,
    pub copies: Vec<Copies>,
    pub segments: Vec<Segment>,
    /// The other property, and the chunk.
    pub seams: Vec<(usize, usize)>,
    pub bounds: Vec<(f32, f32)>,
}

pub struct Copies {
    pub samples: Range<usize>,
    pub property: usize,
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
    pub face: usize,
    pub subm: Option<usize>,
    pub submeshes: Vec<Submesh>,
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
            let _recipe =
                fields.maybe(|fields| (fields.u64(), fields.blob(), (chunks.version > 1).then(|| fields.blob())));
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
        let mut track = Track { frames: running_sums(fields), ..Track::default() };
        track.added = (fields.flag(), fields.flag());
        if matches!(property.kind, Kind::Vertex | Kind::Normal) {
            track.tolerance = fields.f64();
            let _worst_error = fields.f64();
        }
        if property.kind == Kind::Vertex {
            let _is_sampled = version > 1 && fields.flag();
            track.copies = fields.list(copies);
            track.segments = fields.list(|fields| segment(fields, &mut links, version));
            track.seams = fields.list(|fields| (fields.num(), fields.link(&mut links)));
            if positions(properties, property.object) != Some(number) {
                track.bounds = fields.items(property.channels, |fields| (fields.f32(), fields.f32()));
            }
        } else {
            track.stored = running_sums(fields);
            let _repeats = fields.flag();
            track.chunks = fields.list(|fields| (fields.num(), fields.link(&mut links)));
        }
        track
    };
    properties.iter().enumerate().map(read).collect()
}

fn running_sums(fields: &mut Fields) -> Vec<usize> {
    let mut sum = 0;
    fields.list(|fields| fields.link(&mut sum))
}

fn copies(fields: &mut Fields) -> Copies {
    let first = fields.num();
    Copies { samples: first..first + fields.num(), property: fields.num() }
}

fn segment(fields: &mut Fields, links: &mut i32, version: u32) -> Segment {
    let margins = cuts(fields);
    let (unused_first, unused_last, frames) = (fields.num(), fields.num(), fields.num());
    let own = usize::from(margins.before) + unused_first..frames - usize::from(margins.after) - unused_last;
    if version == 1 {
        let (has_pose, face) = (fields.flag(), fields.link(links));
        return Segment { margins, frames, own, face, subm: None, submeshes: vec![submesh(fields, links, has_pose)] };
    }
    let (face, count) = (fields.link(links), fields.num());
    let subm = (count > 1).then(|| fields.link(links));
    let submeshes = fields.items(count, |fields| {
        let has_pose = fields.flag();
        submesh(fields, links, has_pose)
    });
    Segment { margins, frames, own, face, subm, submeshes }
}

fn submesh(fields: &mut Fields, links: &mut i32, has_pose: bool) -> Submesh {
    let pose_and_regn = has_pose.then(|| (fields.link(links), fields.link(links)));
    Submesh { pose_and_regn, segm: fields.link(links) }
}
