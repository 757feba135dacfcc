//! The `native` fields of a scene from USD, each beside its inverse. docs/usd.md gives their layout.

use super::layer::{DEPTH, Datum, Fields, Link, Member, Prim};
use super::types::{Type, Typed};
use crate::error::{ErrorKind, Result, bail, ensure};
use crate::format::bytes::{Put, Reader};
use crate::format::limits;
use crate::scene::{Object, Scene};

const VERSION: usize = 1;
/// The most time samples that all of a scene's `native` fields may stand for.
const SAMPLES: usize = 1 << 25;

/// What a scene says about its layer.
#[derive(Default)]
pub struct Header {
    pub fields: Fields,
    /// The source's first and last frame, and its number of objects: what tells a part from the whole.
    pub range: [f64; 2],
    pub objects: usize,
    /// The layer's name in its package, if it had one.
    pub packaged: String,
}

/// Where a property's samples go.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// To the attribute of this name.
    Values(String),
    /// To the default of an attribute whose samples differ from it.
    Default(String),
    /// To a file of the package.
    File(String),
}

impl Header {
    pub fn write(&self) -> Vec<u8> {
        let mut out = Vec::new();
        out.number(VERSION);
        self.range.iter().for_each(|&time| out.float(time));
        out.number(self.objects);
        out.blob(self.packaged.as_bytes());
        write_fields(&self.fields, &mut out);
        out
    }
}

impl Slot {
    pub fn write(&self) -> Vec<u8> {
        let (tag, name) = match self {
            Self::Values(name) => (0, name),
            Self::Default(name) => (1, name),
            Self::File(name) => (2, name),
        };
        [&[tag], name.as_bytes()].concat()
    }

    pub fn read(bytes: &[u8]) -> Result<Option<Self>> {
        let Some((tag, name)) = bytes.split_first() else { return Ok(None) };
        match tag {
            0 => Ok(Some(Self::Values(text(name)?))),
            1 => Ok(Some(Self::Default(text(name)?))),
            2 => Ok(Some(Self::File(text(name)?))),
            _ => bail!(Corrupt, "a property has the unknown slot {tag}"),
        }
    }
}

/// A prim without its name and parent, which its object has, and whether it was a prototype when it was read.
pub fn write_prim(prim: &Prim, prototype: bool) -> Vec<u8> {
    let mut out = vec![prototype.into()];
    write_fields(&prim.fields, &mut out);
    out.number(prim.members.len());
    for member in &prim.members {
        out.blob(member.name.as_bytes());
        out.push(member.is_relationship.into());
        write_fields(&member.fields, &mut out);
    }
    out
}

/// Whether two objects' bytes are those of one prim. Whether it is a prototype follows from the other prims.
pub fn is_same_prim(a: &[u8], b: &[u8]) -> bool {
    a.get(1..) == b.get(1..)
}

/// Whether two scenes' bytes are those of one layer. The range follows from the samples.
pub fn is_same_layer(a: &[u8], b: &[u8]) -> bool {
    let rest = |bytes| Natives::default().header(bytes).ok().map(|header| Header { range: [0.0; 2], ..header }.write());
    rest(a).is_some_and(|ours| Some(ours) == rest(b))
}

fn write_fields(fields: &Fields, out: &mut Vec<u8>) {
    out.number(fields.len());
    for (name, datum) in fields {
        out.blob(name.as_bytes());
        write_datum(datum, out);
    }
}

fn write_datum(datum: &Datum, out: &mut Vec<u8>) {
    match datum {
        Datum::Block => out.push(0),
        // Whatever is stored has gone to a property.
        Datum::Held | Datum::Stored(_) | Datum::Column(..) => out.push(1),
        Datum::Typed(typed) => {
            out.push(2);
            out.blob(typed.ty.to_string().as_bytes());
            out.blob(&typed.pack());
        }
        Datum::Dictionary(fields) | Datum::Edits(fields) => {
            out.push(if matches!(datum, Datum::Dictionary(_)) { 3 } else { 4 });
            write_fields(fields, out);
        }
        Datum::Links(links) => {
            out.push(5);
            out.number(links.len());
            for link in links {
                [&link.asset, &link.path].into_iter().for_each(|text| out.blob(text.as_bytes()));
                [link.offset, link.scale].into_iter().for_each(|number| out.float(number));
                write_fields(&link.custom, out);
            }
        }
        Datum::Samples(samples) => {
            let runs = || samples.chunk_by(|a, b| a.0 + 1.0 == b.0 && a.1 == b.1);
            out.push(6);
            out.number(runs().count());
            for run in runs() {
                out.float(run[0].0);
                out.number(run.len());
                write_datum(&run[0].1, out);
            }
        }
        Datum::Unregistered(inner) => {
            out.push(7);
            write_datum(inner, out);
        }
    }
}

fn text(bytes: &[u8]) -> Result<String> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.map(String::from).ok_or_else(|| ErrorKind::Corrupt.because("a name is not text"))
}

/// Reads the fields of one scene, and counts the samples that their runs stand for.
#[derive(Default)]
pub struct Natives {
    samples: usize,
}

impl Natives {
    pub fn header(&mut self, bytes: &[u8]) -> Result<Header> {
        let reader = &mut Reader(bytes);
        let version = reader.number()?;
        ensure!(version == VERSION, Unsupported, "its USD data has version {version}; use a newer i3d-gpu");
        let (range, objects, packaged) = ([reader.float()?, reader.float()?], reader.number()?, text(reader.blob()?)?);
        let fields = self.fields(reader, 0)?;
        reader.end().map(|()| Header { fields, range, objects, packaged })
    }

    /// The inverse of [`write_prim`].
    pub fn prim(&mut self, bytes: &[u8]) -> Result<(Prim, bool)> {
        let reader = &mut Reader(bytes);
        let (prototype, fields) = (reader.below("a flag", 2)? == 1, self.fields(reader, 0)?);
        let members = reader.list(|reader| {
            let (name, is_relationship) = (text(reader.blob()?)?, reader.below("a flag", 2)? == 1);
            Ok(Member { name, is_relationship, fields: self.fields(reader, 0)? })
        })?;
        reader.end().map(|()| (Prim { fields, members, ..Prim::default() }, prototype))
    }

    /// The prim of each object, without its name and parent. An object that stands for none gets an empty one.
    pub fn prims(&mut self, scene: &Scene) -> Result<Vec<Prim>> {
        let prim = |object: &Object| match object.native.is_empty() {
            true => Ok(Prim::default()),
            false => self.prim(&object.native).map(|(prim, _)| prim),
        };
        scene.objects.iter().map(prim).collect()
    }

    fn fields(&mut self, reader: &mut Reader, depth: usize) -> Result<Fields> {
        let entries = reader.list(|reader| Ok((text(reader.blob()?)?, self.datum(reader, depth + 1)?)))?;
        Ok(entries.into_iter().collect())
    }

    fn datum(&mut self, reader: &mut Reader, depth: usize) -> Result<Datum> {
        limits::check("nested values", depth, DEPTH)?;
        Ok(match reader.byte()? {
            0 => Datum::Block,
            1 => Datum::Held,
            2 => {
                let name = text(reader.blob()?)?;
                let Some(ty) = Type::parse(&name) else { bail!(Corrupt, "{name:?} is no type") };
                Datum::Typed(Typed::unpack(ty, reader.blob()?)?)
            }
            3 => Datum::Dictionary(self.fields(reader, depth)?),
            4 => Datum::Edits(self.fields(reader, depth)?),
            5 => Datum::Links(reader.list(|reader| {
                let (asset, path) = (text(reader.blob()?)?, text(reader.blob()?)?);
                let (offset, scale) = (reader.float()?, reader.float()?);
                Ok(Link { asset, path, offset, scale, custom: self.fields(reader, depth)? })
            })?),
            6 if depth == 1 => Datum::samples(reader.list(|reader| self.run(reader))?.concat()),
            7 => Datum::Unregistered(self.datum(reader, depth + 1)?.into()),
            tag => bail!(Corrupt, "a value has the tag {tag}"),
        })
    }

    fn run(&mut self, reader: &mut Reader) -> Result<Vec<(f64, Datum)>> {
        let (first, count, datum) = (reader.float()?, reader.number()?, self.datum(reader, 2)?);
        ensure!(matches!(datum, Datum::Block | Datum::Held | Datum::Typed(_)), Unsupported, "a sample has no type");
        self.samples = limits::check("samples of unchanging attributes", self.samples + count, SAMPLES)?;
        let times = std::iter::successors(Some(first), |time| Some(time + 1.0));
        Ok(times.take(count).map(|time| (time, datum.clone())).collect())
    }
}
