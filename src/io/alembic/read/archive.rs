//! An archive's tree of objects and properties, with where each sample lies.

use std::fs::File;
use std::sync::Arc;

use bytemuck::Pod as Plain;

use crate::error::{Context, Result, bail, ensure};
use crate::format::bytes::Reader;
use crate::io::alembic::hash::Digest;
use crate::io::alembic::header::{Changes, Form, Header, Label, Metadata, Table, take};
use crate::io::alembic::ogawa::{Container, Link};
use crate::io::alembic::pod::{Pod, unpack};
use crate::io::alembic::sampling::Sampling;
use crate::scene::Value;

const DIGEST_BYTES: usize = size_of::<Digest>();

pub struct Archive {
    pub container: Container,
    pub version: u32,
    pub samplings: Vec<Sampling>,
    /// Depth first. The first is the top, whose metadata is the archive's.
    pub nodes: Vec<Node>,
}

/// An object.
pub struct Node {
    pub label: Label,
    pub parent: Option<usize>,
    /// Its properties, depth first.
    pub fields: Vec<Field>,
}

/// A property.
pub struct Field {
    pub header: Header,
    /// The compound that holds it.
    pub parent: Option<usize>,
    /// Just one if all are the same.
    pub stored: Vec<Sample>,
    /// The sample that is stored second.
    first_change: usize,
}

/// Where a sample lies. Equal samples mostly lie in one place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sample {
    pub data: Link,
    pub dimensions: Link,
}

impl Node {
    /// The property of this name in a compound, or in none.
    pub fn find(&self, compound: Option<usize>, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.parent == compound && field.header.label.is(name))
    }

    /// The property of this name in the named compound, if it has samples.
    pub fn member(&self, compound: &str, name: &str) -> Option<usize> {
        self.find(Some(self.find(None, compound)?), name).filter(|&field| !self.fields[field].stored.is_empty())
    }
}

impl Field {
    pub fn is_animated(&self) -> bool {
        self.stored.len() > 1
    }

    /// A sample of a property that has any.
    pub fn sample(&self, index: usize) -> Sample {
        self.stored[(index + 1).saturating_sub(self.first_change).min(self.stored.len() - 1)]
    }

    /// Whether both have their samples at the same times.
    pub fn keeps_pace(&self, other: &Self) -> bool {
        (self.header.sampling, self.header.count) == (other.header.sampling, other.header.count)
    }
}

impl Archive {
    /// In bytes.
    pub fn length(&self) -> u64 {
        self.container.length
    }

    pub fn open(file: File) -> Result<Self> {
        let container = Container::open(file)?;
        let [format, version, top, metadata, samplings, table, ..] = container.group(container.root)?[..] else {
            bail!(Corrupt, "this Ogawa file holds no Alembic archive");
        };
        let number = |link: Link| take(&mut Reader(&container.data(link)?), 4);
        let (format, version) = (number(format)?, number(version)? as u32);
        ensure!(format == 0, Unsupported, "Alembic's format {format} is not known; 0 is");
        let samplings = Sampling::read_all(&container.data(samplings)?).at("the time samplings")?;
        let table = Table::read(&container.data(table)?).at("the list of metadata")?;
        let label = Label { name: Vec::new(), metadata: Metadata(container.data(metadata)?) };
        let mut walk = Walk { container: &container, table, samplings: samplings.len(), left: container.length };
        let nodes = walk.nodes(label, top)?;
        Ok(Self { container, version, samplings, nodes })
    }

    /// A sample's numbers, checked against its type.
    pub fn bytes(&self, field: &Field, sample: Sample) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.size(sample)?];
        self.fill(field, sample, &mut bytes)?;
        Ok(bytes)
    }

    /// The same as the scene holds them.
    pub fn value(&self, field: &Field, sample: Sample) -> Result<Value> {
        Ok(match field.header.pod {
            Pod::F32 => Value::Floats(self.plain(field, sample)?),
            Pod::F64 => Value::Doubles(self.plain(field, sample)?),
            Pod::I32 | Pod::U32 => Value::Integers(self.plain(field, sample)?),
            Pod::I64 | Pod::U64 => Value::Longs(self.plain(field, sample)?),
            narrow => narrow.decode(&self.bytes(field, sample)?),
        })
    }

    /// Numbers that lie in the file as they do in memory, read without a copy.
    fn plain<T: Plain>(&self, field: &Field, sample: Sample) -> Result<Arc<[T]>> {
        let size = self.size(sample)?;
        let mut numbers: Arc<[T]> = std::iter::repeat_n(T::zeroed(), size.div_ceil(size_of::<T>())).collect();
        self.fill(field, sample, &mut bytemuck::cast_slice_mut(Arc::make_mut(&mut numbers))[..size])?;
        Ok(numbers)
    }

    /// The same for a list of faces' sizes or corners.
    pub fn indices(&self, field: &Field, sample: Sample) -> Result<Vec<u32>> {
        let size = self.size(sample)?;
        let mut numbers = vec![0; size.div_ceil(size_of::<u32>())];
        self.fill(field, sample, &mut bytemuck::cast_slice_mut(&mut numbers)[..size])?;
        Ok(numbers)
    }

    /// The bytes of a sample's numbers.
    fn size(&self, sample: Sample) -> Result<usize> {
        Ok(self.container.size(sample.data)?.saturating_sub(DIGEST_BYTES))
    }

    fn fill(&self, field: &Field, sample: Sample, bytes: &mut [u8]) -> Result<()> {
        self.container.fill(sample.data, DIGEST_BYTES, bytes)?;
        field.header.elements(bytes).map(drop)
    }

    /// How many numbers a sample has, without reading them.
    pub fn numbers(&self, field: &Field, sample: Sample) -> Result<usize> {
        Ok(self.size(sample)? / field.header.pod.width())
    }

    pub fn dimensions(&self, field: &Field, sample: Sample) -> Result<Arc<[i64]>> {
        let dimensions: Arc<[i64]> = unpack(&self.container.data(sample.dimensions)?, i64::from_le_bytes);
        field.header.check_dimensions(field.header.elements(&self.bytes(field, sample)?)?, &dimensions)?;
        Ok(dimensions)
    }

    /// Whether the dimensions of any sample say more than its length.
    pub fn has_dimensions(&self, field: &Field) -> Result<bool> {
        for sample in &field.stored {
            if self.container.size(sample.dimensions)? > size_of::<u64>() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

struct Walk<'a> {
    container: &'a Container,
    table: Table,
    samplings: usize,
    /// Groups and headers are never shared, so a tree that takes more bytes than the file has loops.
    left: u64,
}

impl Walk<'_> {
    fn nodes(&mut self, top: Label, link: Link) -> Result<Vec<Node>> {
        let (mut nodes, mut stack) = (Vec::new(), vec![(top, None, link)]);
        while let Some((label, parent, link)) = stack.pop() {
            let place = format!("object {:?}", if parent.is_some() { label.text() } else { "/".into() });
            let (links, headers) = self.parent(link).at(&place)?;
            let fields = links.first().map_or(Ok(Vec::new()), |&link| self.fields(link)).at(&place)?;
            // The hashes of the properties and of the children end the headers.
            let mut reader = Reader(&headers[..headers.len().saturating_sub(2 * DIGEST_BYTES)]);
            let (start, mut links) = (stack.len(), links.into_iter().skip(1));
            while !reader.0.is_empty() {
                let Some(link) = links.next() else { bail!(Corrupt, "{place} names more children than it has") };
                stack.push((Label::read(&mut reader, &self.table).at(&place)?, Some(nodes.len()), link));
            }
            stack[start..].reverse();
            nodes.push(Node { label, parent, fields });
        }
        Ok(nodes)
    }

    fn fields(&mut self, top: Link) -> Result<Vec<Field>> {
        let (mut fields, mut stack) = (Vec::new(), self.members(top, None)?);
        while let Some((header, changes, parent, link)) = stack.pop() {
            let mut stored = Vec::new();
            if header.form == Form::Compound {
                stack.extend(self.members(link, Some(fields.len()))?);
            } else {
                header.validate(self.samplings)?;
                stored = self.samples(&header, changes, link).at(format_args!("{:?}", header.label.text()))?;
            }
            fields.push(Field { header, parent, stored, first_change: changes.map_or(1, |[first, _]| first) });
        }
        Ok(fields)
    }

    /// The properties of a compound, last first.
    fn members(&mut self, link: Link, parent: Option<usize>) -> Result<Vec<Member>> {
        let ((links, headers), mut members) = (self.parent(link)?, Vec::new());
        let mut reader = Reader(&headers);
        while !reader.0.is_empty() {
            ensure!(members.len() < links.len(), Corrupt, "a compound names more properties than it has");
            let (header, changes) = Header::read(&mut reader, &self.table)?;
            members.push((header, changes, parent, links[members.len()]));
        }
        members.reverse();
        Ok(members)
    }

    fn samples(&mut self, header: &Header, changes: Changes, link: Link) -> Result<Vec<Sample>> {
        let needed = changes.map_or(header.count.min(1), |[first, last]| last - first + 2);
        let sample = |links: &[Link]| Sample { data: links[0], dimensions: *links.get(1).unwrap_or(&Link::NO_DATA) };
        let links = self.group(link)?;
        let each = if header.form == Form::Array { 2 } else { 1 };
        let mut stored: Vec<Sample> = links.chunks_exact(each).take(needed).map(sample).collect();
        ensure!(stored.len() == needed, Corrupt, "{} of its {needed} samples are stored", stored.len());
        // Not every writer notices that nothing changes.
        for pair in stored.windows(2) {
            if !self.is_same(pair[0].data, pair[1].data)? || !self.is_same(pair[0].dimensions, pair[1].dimensions)? {
                return Ok(stored);
            }
        }
        stored.truncate(1);
        Ok(stored)
    }

    fn is_same(&self, a: Link, b: Link) -> Result<bool> {
        let starts_alike = |length: usize| -> Result<bool> {
            Ok(self.container.start_of(a, length)? == self.container.start_of(b, length)?)
        };
        Ok(a == b || (starts_alike(DIGEST_BYTES)? && starts_alike(usize::MAX)?))
    }

    /// The children of an object or a compound, and their headers.
    fn parent(&mut self, link: Link) -> Result<(Vec<Link>, Vec<u8>)> {
        let mut links = self.group(link)?;
        let headers = self.container.data(links.pop_if(|last| last.is_data()).unwrap_or(Link::NO_DATA))?;
        self.spend(headers.len())?;
        Ok((links, headers))
    }

    fn group(&mut self, link: Link) -> Result<Vec<Link>> {
        let links = self.container.group(link)?;
        self.spend(size_of_val(&links[..]))?;
        Ok(links)
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        ensure!(bytes as u64 <= self.left, Corrupt, "the tree contains itself; the file is damaged");
        self.left -= bytes as u64;
        Ok(())
    }
}

/// A property that is yet to be read: its header, its compound and its group.
type Member = (Header, Changes, Option<usize>, Link);
