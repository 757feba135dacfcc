//! Writes an archive: each sample as it comes, and the tree with its hashes at the end.

use std::collections::{HashMap, HashSet};
use std::fs::File;

use super::known::Known;
use crate::error::Result;
use crate::io::alembic::hash::{Digest, chain, murmur, spooky};
use crate::io::alembic::header::{Changes, Form, Header, Label, Table};
use crate::io::alembic::native::Globals;
use crate::io::alembic::ogawa::{Link, Stream};
use crate::io::alembic::pod::{Pod, pack};
use crate::io::alembic::sampling::Sampling;
use crate::scene::Kind;

/// The object that holds all others.
pub const TOP: usize = 0;

/// What holds a property.
#[derive(Clone, Copy)]
pub enum Holder {
    Object(usize),
    Compound(usize),
}

pub struct Builder {
    stream: Stream,
    /// Objects with their parents, which come before them.
    objects: Vec<(Label, usize)>,
    /// The objects that are left out after all, with everything below them.
    discarded: HashSet<usize>,
    properties: Vec<Property>,
    samples: Known,
    /// Where each distinct list of dimensions lies.
    dimensions: HashMap<Vec<u8>, Link>,
}

struct Property {
    holder: Holder,
    /// Its count is that of the samples so far.
    header: Header,
    /// Whether it is left out if it stays empty.
    is_optional: bool,
    /// What its group lists: the data of each sample, and for an array its dimensions.
    stored: Vec<Link>,
    changes: Changes,
    /// The fewest and the most elements in a sample.
    lengths: Option<[usize; 2]>,
    /// The hash of the latest sample, and of all so far.
    latest: Digest,
    hash: Digest,
}

/// What a parent keeps of a finished child.
#[derive(Clone)]
struct Child {
    link: Link,
    header: Vec<u8>,
    hash: Digest,
}

impl Builder {
    pub fn new(file: File) -> Result<Self> {
        Ok(Self {
            stream: Stream::new(file)?,
            objects: vec![(Label::default(), TOP)],
            discarded: HashSet::new(),
            properties: Vec::new(),
            samples: Known::default(),
            dimensions: HashMap::new(),
        })
    }

    pub fn object(&mut self, parent: usize, label: Label) -> usize {
        self.objects.push((label, parent));
        self.objects.len() - 1
    }

    pub fn discard(&mut self, object: usize) {
        self.discarded.insert(object);
    }

    /// An object's path, as a sample of text.
    pub fn path(&self, object: usize) -> Vec<u8> {
        let lineage = std::iter::successors(Some(object), |&object| Some(self.objects[object].1));
        let lineage: Vec<usize> = lineage.take_while(|&object| object != TOP).collect();
        let steps = lineage.into_iter().rev().flat_map(|object| [b"/", &self.objects[object].0.name[..]].concat());
        steps.chain([0]).collect()
    }

    /// Adds a property without samples.
    pub fn property(&mut self, holder: Holder, header: Header) -> usize {
        self.properties.push(Property {
            holder,
            header: Header { count: 0, ..header },
            is_optional: false,
            stored: Vec::new(),
            changes: None,
            lengths: None,
            latest: Digest::default(),
            hash: Digest::default(),
        });
        self.properties.len() - 1
    }

    /// Has a property left out if no sample has an element, or a compound if it holds nothing.
    pub fn optional(&mut self, property: usize) {
        self.properties[property].is_optional = true;
    }

    pub fn header(&self, property: usize) -> &Header {
        &self.properties[property].header
    }

    pub fn is_animated(&self, property: usize) -> bool {
        self.properties[property].changes.is_some()
    }

    pub fn set_sampling(&mut self, property: usize, sampling: usize) {
        self.properties[property].header.sampling = sampling;
    }

    pub fn sample(&mut self, property: usize, bytes: &[u8]) -> Result<()> {
        self.shaped_sample(property, bytes, &[])
    }

    /// Adds a sample, whose `dimensions` may be left out if they are just its length.
    pub fn shaped_sample(&mut self, property: usize, bytes: &[u8], dimensions: &[i64]) -> Result<()> {
        let header = &self.properties[property].header;
        let (elements, form, pod) = (header.elements(bytes)?, header.form, header.pod);
        let length = [elements as i64];
        let dimensions = if dimensions.is_empty() { &length } else { dimensions };
        header.check_dimensions(elements, dimensions)?;

        let (data, digest) = self.store(bytes, pod)?;
        if form != Form::Array {
            self.properties[property].add(&[data], digest, elements);
            return Ok(());
        }
        let listed = pack(dimensions, i64::to_le_bytes);
        let digest = spooky(&[&listed[..], &digest].concat());
        let is_implied = dimensions.len() == 1 && pod.kind() != Kind::Text;
        let dimensions = if is_implied { Link::NO_DATA } else { self.store_dimensions(listed)? };
        self.properties[property].add(&[data, dimensions], digest, elements);
        Ok(())
    }

    /// Repeats a property's latest sample, if it has one, until there are so many.
    pub fn repeat_until(&mut self, property: usize, count: usize) {
        let property = &mut self.properties[property];
        while (1..count).contains(&property.header.count) {
            property.hash = chain(property.hash, property.latest);
            property.header.count += 1;
        }
    }

    pub fn repeat(&mut self, property: usize) {
        self.repeat_until(property, self.header(property).count + 1);
    }

    fn store(&mut self, bytes: &[u8], pod: Pod) -> Result<(Link, Digest)> {
        let hash = murmur(bytes);
        // Of wide text, Alembic hashes as many bytes as there are characters.
        let digest = if pod == Pod::WideText { murmur(&bytes[..bytes.len() / pod.width()]) } else { hash };
        let key = if digest == hash { hash } else { chain(hash, digest) };
        let link = self.samples.find_or(key, bytes.len(), || self.stream.data(&[&digest, bytes]))?;
        Ok((link, digest))
    }

    fn store_dimensions(&mut self, listed: Vec<u8>) -> Result<Link> {
        let link = self.dimensions.get(&listed).map_or_else(|| self.stream.data(&[&listed]), |&link| Ok(link))?;
        self.dimensions.insert(listed, link);
        Ok(link)
    }

    pub fn finish(mut self, mut globals: Globals) -> Result<()> {
        for Property { header, changes, .. } in self.properties.iter().filter(|it| it.header.count > 0) {
            let longest = &mut globals.samplings[header.sampling].longest;
            *longest = (*longest).max(if changes.is_some() { header.count } else { 1 });
        }
        let mut table = Table::new();
        let members = self.write_properties(&globals.samplings, &mut table)?;
        let top = self.write_objects(&members, &mut table)?;
        let mut root = Vec::new();
        let (format, version) = (vec![0; 4], globals.version.to_le_bytes().into());
        for bytes in [format, version, globals.metadata.0, Sampling::write_all(&globals.samplings), table.bytes()] {
            root.push(self.stream.data(&[&bytes])?);
        }
        root.insert(2, top);
        let root = self.stream.group(&root)?;
        self.stream.freeze(root)
    }

    /// Returns each object's properties, last first.
    fn write_properties(&mut self, samplings: &[Sampling], table: &mut Table) -> Result<Vec<Vec<Child>>> {
        let samplings: Vec<Vec<u8>> = samplings.iter().map(Sampling::identity).collect();
        let (mut of_objects, mut of_compounds) =
            (vec![vec![]; self.objects.len()], vec![vec![]; self.properties.len()]);
        while let Some(property) = self.properties.pop() {
            let (members, Header { label, form, .. }) = (of_compounds.pop().unwrap_or_default(), &property.header);
            if property.is_optional && members.is_empty() && property.lengths.is_none_or(|[_, most]| most == 0) {
                continue;
            }
            let (link, hash) = if *form == Form::Compound {
                let hash = spooky(&[&hashes(&members)[..], &label.name, &label.metadata.0].concat());
                (self.write_group(None, &members, &[])?, hash)
            } else {
                (self.stream.group(&property.stored)?, property.hash(&samplings[property.header.sampling]))
            };
            let mut header = Vec::new();
            property.header.write(property.changes, property.lengths, table, &mut header);
            match property.holder {
                Holder::Object(object) => of_objects[object].push(Child { link, header, hash }),
                Holder::Compound(compound) => of_compounds[compound].push(Child { link, header, hash }),
            }
        }
        Ok(of_objects)
    }

    /// Returns the top.
    fn write_objects(&mut self, members: &[Vec<Child>], table: &mut Table) -> Result<Link> {
        let (mut families, mut link) = (vec![Vec::new(); self.objects.len()], Link::NO_DATA);
        while let Some(((label, parent), children)) = self.objects.pop().zip(families.pop()) {
            if self.discarded.contains(&self.objects.len()) {
                continue;
            }
            let members = &members[self.objects.len()];
            let (own, below) = (spooky(&hashes(members)), hashes(&children));
            let both = [own, if below.is_empty() { Digest::default() } else { spooky(&below) }];
            let properties = self.write_group(None, members, &[])?;
            link = self.write_group(Some(properties), &children, both.as_flattened())?;
            if let Some(family) = families.get_mut(parent) {
                let mut header = Vec::new();
                label.write(table, &mut header);
                let hash = spooky(&[&below[..], &own, &label.metadata.0, &label.name].concat());
                family.push(Child { link, header, hash });
            }
        }
        Ok(link)
    }

    /// The group of `first`, the children (given last first), and their headers followed by `end`.
    fn write_group(&mut self, first: Option<Link>, children: &[Child], end: &[u8]) -> Result<Link> {
        let mut links: Vec<Link> = first.into_iter().chain(children.iter().rev().map(|child| child.link)).collect();
        if !links.is_empty() {
            let headers: Vec<&[u8]> = children.iter().rev().map(|child| &child.header[..]).chain([end]).collect();
            links.push(self.stream.data(&headers)?);
        }
        self.stream.group(&links)
    }
}

impl Property {
    fn add(&mut self, links: &[Link], digest: Digest, elements: usize) {
        let index = self.header.count;
        if index > 0 && !self.stored.ends_with(links) {
            // Repeats are listed only between the first change and the last.
            let [first, last] = self.changes.unwrap_or([index, index - 1]);
            let latest = self.stored.len() - links.len()..self.stored.len();
            (last + 1..index).for_each(|_| self.stored.extend_from_within(latest.clone()));
            self.changes = Some([first, index]);
        }
        if !self.stored.ends_with(links) {
            self.stored.extend_from_slice(links);
        }
        let [fewest, most] = self.lengths.unwrap_or([elements; 2]);
        self.lengths = Some([fewest.min(elements), most.max(elements)]);
        (self.latest, self.hash) = (digest, if index == 0 { digest } else { chain(self.hash, digest) });
        self.header.count += 1;
    }

    fn hash(&self, sampling: &[u8]) -> Digest {
        let Header { label, form, pod, extent, count, .. } = &self.header;
        let kind = &[*pod as u8, *extent as u8, 0][..if *form == Form::Scalar { 3 } else { 2 }];
        let samples = if *count == 0 { &[][..] } else { &self.hash };
        spooky(&[&label.name, &label.metadata.0, kind, sampling, samples].concat())
    }
}

/// The hashes of children that are given last first, in their true order.
fn hashes(children: &[Child]) -> Vec<u8> {
    children.iter().rev().flat_map(|child| child.hash).collect()
}
