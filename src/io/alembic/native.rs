//! The scene's `native` fields: what an archive says that the model has no place for. docs/alembic.md has the layout.

use super::header::{Form, Header, Label, Metadata};
use super::pod::Pod;
use super::sampling::Sampling;
use crate::error::{Result, bail, ensure};
use crate::format::bytes::{Put, Reader};

const FLAG: [bool; 2] = [false, true];

/// What belongs to the whole archive.
pub struct Globals {
    /// Of the library that wrote it, such as 10803 for 1.8.3.
    pub version: u32,
    pub metadata: Metadata,
    /// The rate that made frame numbers of the seconds.
    pub fps: f64,
    pub samplings: Vec<Sampling>,
}

impl Globals {
    pub fn bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        out.number(self.version as usize);
        out.blob(&self.metadata.0);
        out.float(self.fps);
        out.blob(&Sampling::write_all(&self.samplings));
        out
    }

    pub fn read(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader(bytes);
        let (version, metadata, fps) = (reader.number()? as u32, Metadata(reader.blob()?.into()), reader.float()?);
        ensure!(fps > 0.0 && fps.is_finite(), Corrupt, "the frame rate is {fps}");
        let samplings = Sampling::read_all(reader.blob()?)?;
        reader.end()?;
        Ok(Self { version, metadata, fps, samplings })
    }
}

/// An object's own header, and those of its properties.
pub struct Outline {
    /// Whether it stands for the archive's top, which holds the objects without a parent.
    pub is_top: bool,
    /// Without a name if the scene's is the same.
    pub label: Label,
    /// Compounds come before what they hold.
    pub entries: Vec<Entry>,
}

pub struct Entry {
    /// The entry of the compound that holds it.
    pub parent: Option<usize>,
    pub header: Header,
    pub role: Role,
}

/// Where a property's samples are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// It has none.
    Empty,
    /// In the object's property of this name. Another holds the dimensions, if they are not just a length.
    Values {
        name: String,
        dimensions: Option<String>,
    },
    /// In this property, as boxes around the object's points. An empty sample is the tight box.
    OwnBounds(String),
    /// In this property, as boxes around all that lies below the object.
    ChildBounds(String),
    /// In the topology of the positions.
    Sizes,
    Corners,
    /// It is the path of the object's `instance_of`.
    InstanceSource,
    /// All are these bytes.
    Fixed(Vec<u8>),
}

impl Outline {
    pub fn bytes(&self) -> Vec<u8> {
        let mut out = vec![self.is_top.into()];
        write_label(&self.label, &mut out);
        out.number(self.entries.len());
        for (index, Entry { parent, header, role }) in self.entries.iter().enumerate() {
            out.number(parent.map_or(0, |parent| index - parent));
            write_label(&header.label, &mut out);
            out.number(header.form as usize);
            if header.form != Form::Compound {
                let Header { pod, extent, sampling, count, .. } = *header;
                [pod as usize, extent, sampling, count].into_iter().for_each(|field| out.number(field));
                role.write(&mut out);
            }
        }
        out
    }

    /// Reads the outline of an object in an archive with so many samplings.
    pub fn read(bytes: &[u8], samplings: usize) -> Result<Self> {
        let reader = &mut Reader(bytes);
        let (is_top, label, mut entries) = (reader.one_of("a flag", &FLAG)?, read_label(reader)?, Vec::<Entry>::new());
        for index in 0..reader.number()? {
            let parent = Some(index - reader.below("the way to a compound", index + 1)?).filter(|&it| it < index);
            let is_held = parent.is_none_or(|parent| entries[parent].header.form == Form::Compound);
            ensure!(is_held, Corrupt, "a property lies in one that is no compound");
            let (label, form) = (read_label(reader)?, reader.one_of("a property's form", &Form::ALL)?);
            let (mut header, mut role) = (Header { label, form, ..Header::default() }, Role::Empty);
            if form != Form::Compound {
                header.pod = reader.one_of("a property's type", &Pod::ALL)?;
                [header.extent, header.sampling, header.count] = [reader.number()?, reader.number()?, reader.number()?];
                header.validate(samplings)?;
                role = Role::read(reader)?;
            }
            entries.push(Entry { parent, header, role });
        }
        reader.end()?;
        Ok(Self { is_top, label, entries })
    }
}

impl Role {
    fn write(&self, out: &mut Vec<u8>) {
        let (tag, blobs): (usize, &[&[u8]]) = match self {
            Self::Empty => (0, &[]),
            Self::Values { name, dimensions: None } => (1, &[name.as_bytes()]),
            Self::Values { name, dimensions: Some(dimensions) } => (2, &[name.as_bytes(), dimensions.as_bytes()]),
            Self::OwnBounds(name) => (3, &[name.as_bytes()]),
            Self::ChildBounds(name) => (4, &[name.as_bytes()]),
            Self::Sizes => (5, &[]),
            Self::Corners => (6, &[]),
            Self::InstanceSource => (7, &[]),
            Self::Fixed(bytes) => (8, &[bytes]),
        };
        out.number(tag);
        blobs.iter().for_each(|blob| out.blob(blob));
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        let text = |reader: &mut Reader| reader.blob().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Ok(match reader.number()? {
            0 => Self::Empty,
            1 => Self::Values { name: text(reader)?, dimensions: None },
            2 => Self::Values { name: text(reader)?, dimensions: Some(text(reader)?) },
            3 => Self::OwnBounds(text(reader)?),
            4 => Self::ChildBounds(text(reader)?),
            5 => Self::Sizes,
            6 => Self::Corners,
            7 => Self::InstanceSource,
            8 => Self::Fixed(reader.blob()?.into()),
            other => bail!(Corrupt, "a property's role is {other}, but must be below 9"),
        })
    }
}

fn write_label(label: &Label, out: &mut Vec<u8>) {
    out.blob(&label.name);
    out.blob(&label.metadata.0);
}

fn read_label(reader: &mut Reader) -> Result<Label> {
    Ok(Label { name: reader.blob()?.into(), metadata: Metadata(reader.blob()?.into()) })
}
