//! One layer, the same for text and binary files, and in no way tied to a version of `openusd`.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::binary::{Column, Stored};
use super::types::{Type, Typed};
use crate::scene::Value;

/// The most prims that lie above one, and the most dictionaries that hold one another.
pub const DEPTH: usize = 128;

pub const DEFAULT: &str = "default";
pub const SAMPLES: &str = "timeSamples";
/// The fields that bring another prim's opinions to a prim, strongest first.
pub const ARCS: [&str; 4] = ["inheritPaths", "references", "payload", "specializes"];
/// The lists of a list operation, in the order of a binary file, with their bits in its header.
pub const EDITS: [(&str, u8); 6] =
    [("explicit", 2), ("add", 4), ("prepend", 32), ("append", 64), ("delete", 8), ("reorder", 16)];

/// The fields of a spec, or the entries of a dictionary.
pub type Fields = BTreeMap<String, Datum>;

/// The value of a field.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    /// `None`, which hides weaker opinions.
    Block,
    /// Stands for a value that the scene's properties hold.
    Held,
    Typed(Typed),
    /// Numbers of an attribute's own type that lie in a file. A layer that is read has them only as samples.
    Stored(Stored),
    Dictionary(Fields),
    /// A list operation: an array or [`Self::Links`] under each of the [`EDITS`] that it has.
    Edits(Fields),
    Links(Vec<Link>),
    /// In order of time.
    Samples(Arc<[(f64, Datum)]>),
    /// Samples that are all stored and no arrays, with their times in order. [`Lookup::samples`] does not list them.
    Column(Arc<[f64]>, Arc<Column>),
    /// Metadata of no known type, which USD keeps as a dictionary or as its source text.
    Unregistered(Box<Datum>),
}

/// A reference or a payload.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// Empty for this layer.
    pub asset: String,
    /// Empty for the default prim.
    pub path: String,
    pub offset: f64,
    pub scale: f64,
    pub custom: Fields,
}

#[derive(Clone, Debug, Default)]
pub struct Layer {
    pub fields: Fields,
    /// Parents before children.
    pub prims: Vec<Prim>,
}

/// A prim, or a variant of its parent.
#[derive(Clone, Debug, Default)]
pub struct Prim {
    /// A variant's is `{set=variant}`, and `{set=}` stands for a set that has none.
    pub name: String,
    pub parent: Option<usize>,
    pub fields: Fields,
    pub members: Vec<Member>,
}

/// An attribute or a relationship. USD calls both properties, a word that the scene has taken.
#[derive(Clone, Debug, Default)]
pub struct Member {
    pub name: String,
    pub is_relationship: bool,
    pub fields: Fields,
}

impl Datum {
    pub fn strings(ty: &'static str, strings: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::Typed(Typed::from_strings(Type::of(ty), strings))
    }

    pub fn token(token: &str) -> Self {
        Self::strings("token", [token])
    }

    pub fn double(number: f64) -> Self {
        Self::Typed(Typed { ty: Type::of("double"), value: Value::Doubles([number].into()) })
    }

    pub fn flag(flag: bool) -> Self {
        Self::Typed(Typed { ty: Type::of("bool"), value: Value::Integers([flag.into()].into()) })
    }

    /// Samples in order of time. Of two at one time the later counts.
    pub fn samples(mut samples: Vec<(f64, Self)>) -> Self {
        if !samples.is_sorted_by(|a, b| a.0 < b.0) {
            samples.reverse();
            samples.sort_by(|a, b| (a.0 + 0.0).total_cmp(&(b.0 + 0.0)));
            samples.dedup_by_key(|sample| sample.0);
        }
        Self::Samples(samples.into())
    }

    /// Its samples, in whichever form it has them.
    pub fn timed(&self) -> impl Iterator<Item = (f64, Self)> {
        let listed = if let Self::Samples(samples) = self { &samples[..] } else { &[] };
        let column = if let Self::Column(times, column) = self { Some(times.iter().zip(column.iter())) } else { None };
        listed.iter().cloned().chain(column.into_iter().flatten().map(|(time, stored)| (*time, Self::Stored(stored))))
    }

    pub fn typed(&self) -> Option<&Typed> {
        if let Self::Typed(typed) = self { Some(typed) } else { None }
    }

    /// The lists of a list operation that put items in.
    pub fn added(&self) -> impl Iterator<Item = &Self> {
        let edits = if let Self::Edits(edits) = self { Some(edits) } else { None };
        ["explicit", "prepend", "add", "append"].into_iter().filter_map(move |edit| edits?.get(edit))
    }
}

/// Reads a field that may be missing or have another type.
pub trait Lookup {
    fn strings(&self, name: &str) -> Vec<&str>;
    fn number(&self, name: &str) -> Option<f64>;
    fn samples(&self) -> &[(f64, Datum)];

    /// The first string, or an empty one.
    fn text(&self, name: &str) -> &str;
}

impl Lookup for Fields {
    fn strings(&self, name: &str) -> Vec<&str> {
        let lists = self.get(name).into_iter().flat_map(|datum| datum.added().chain([datum]));
        lists.filter_map(Datum::typed).flat_map(Typed::strings).collect()
    }

    fn text(&self, name: &str) -> &str {
        let first = match self.get(name) {
            Some(Datum::Typed(typed)) => typed.strings().next(),
            _ => self.strings(name).first().copied(),
        };
        first.unwrap_or_default()
    }

    fn number(&self, name: &str) -> Option<f64> {
        self.get(name)?.typed()?.value.number(0)
    }

    fn samples(&self) -> &[(f64, Datum)] {
        if let Some(Datum::Samples(samples)) = self.get(SAMPLES) { samples } else { &[] }
    }
}

impl Layer {
    /// Time codes a second.
    pub fn fps(&self) -> f64 {
        let rate = |name| self.positive(name);
        rate("timeCodesPerSecond").or(rate("framesPerSecond")).unwrap_or(24.0)
    }

    pub fn metres_per_unit(&self) -> f64 {
        self.positive("metersPerUnit").unwrap_or(0.01)
    }

    fn positive(&self, name: &str) -> Option<f64> {
        self.fields.number(name).filter(|number| *number > 0.0 && number.is_finite())
    }

    /// Whether a prim shows another of this layer at other times.
    pub fn shifts_time(&self) -> bool {
        let mut links = self.prims.iter().flat_map(Prim::links);
        links.any(|link| link.asset.is_empty() && (link.offset != 0.0 || link.scale != 1.0))
    }

    /// Each prim's path, such as `/a{set=variant}b`.
    pub fn paths(&self) -> Vec<String> {
        let mut paths: Vec<String> = Vec::with_capacity(self.prims.len());
        for prim in &self.prims {
            paths.push(child_path(prim.parent.map_or("/", |parent| &paths[parent]), &prim.name));
        }
        paths
    }

    /// The prim of this layer that a link leads to, unless it leads to another layer.
    pub fn target(&self, link: &Link) -> Option<String> {
        let default = || format!("/{}", self.fields.text("defaultPrim").trim_start_matches('/'));
        link.asset.is_empty().then(|| if link.path.is_empty() { default() } else { link.path.clone() })
    }
}

pub fn child_path(parent: &str, name: &str) -> String {
    let joined = parent.ends_with(['/', '}']) || name.starts_with('{');
    format!("{parent}{}{name}", if joined { "" } else { "/" })
}

/// A path as it is once composed: `/a{set=variant}b` is `/a/b`.
pub fn without_variants(path: &str) -> String {
    let pieces = path.split('{').map(|piece| piece.rsplit('}').next().unwrap_or_default());
    pieces.filter(|piece| !piece.is_empty()).fold(String::new(), |path, piece| {
        let joined = path.is_empty() || piece.starts_with(['/', '.']);
        format!("{path}{}{piece}", if joined { "" } else { "/" })
    })
}

impl Prim {
    /// The names of its set and of itself, if it is a variant.
    pub fn variant(&self) -> Option<(&str, &str)> {
        self.name.strip_prefix('{')?.strip_suffix('}')?.split_once('=')
    }

    pub fn schema(&self) -> &str {
        self.fields.text("typeName")
    }

    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }

    /// Its attribute of this name, if that has samples or a default. A block counts, and hides weaker opinions.
    pub fn valued_member(&self, name: &str) -> Option<&Member> {
        self.member(name).filter(|it| it.is_sampled() || it.fields.contains_key(DEFAULT))
    }

    /// The type and the attributes that some specs give together, the strongest first. Samples keep their own times.
    pub fn flatten(specs: &[&Self]) -> Self {
        if let [only] = specs {
            return (*only).clone();
        }
        let mut flat = Self::default();
        let schema = specs.iter().map(|spec| spec.schema()).find(|schema| !schema.is_empty());
        flat.fields.extend(schema.map(|schema| ("typeName".into(), Datum::token(schema))));
        let mut seen = HashSet::new();
        let attributes = specs.iter().flat_map(|spec| &spec.members).filter(|member| !member.is_relationship);
        for Member { name, .. } in attributes.filter(|member| seen.insert(&member.name)) {
            let mut fields = Fields::new();
            for member in specs.iter().rev().filter_map(|spec| spec.member(name)) {
                fields.extend(member.fields.clone());
            }
            // Metadata resolves field by field, but the default and the samples come from one spec.
            if let Some(strongest) = specs.iter().find_map(|spec| spec.valued_member(name)) {
                for field in ["typeName", DEFAULT, SAMPLES] {
                    fields.remove(field);
                    fields.extend(strongest.fields.get(field).map(|datum| (field.into(), datum.clone())));
                }
            }
            flat.members.push(Member { name: name.clone(), is_relationship: false, fields });
        }
        flat
    }

    /// Its references and payloads.
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        let lists = ARCS.iter().filter_map(|&arc| self.fields.get(arc)).flat_map(Datum::added);
        lists.flat_map(|list| if let Datum::Links(links) = list { &links[..] } else { &[] })
    }

    /// The strings of an attribute that should not vary.
    pub fn strings(&self, name: &str) -> Vec<&str> {
        self.member(name)
            .and_then(|member| member.listed().find_map(Datum::typed))
            .into_iter()
            .flat_map(Typed::strings)
            .collect()
    }
}

impl Member {
    /// The declared type of an attribute.
    pub fn ty(&self) -> Option<Type> {
        Type::parse(self.fields.text("typeName"))
    }

    pub fn samples(&self) -> impl Iterator<Item = (f64, Datum)> {
        self.fields.get(SAMPLES).into_iter().flat_map(Datum::timed)
    }

    pub fn is_sampled(&self) -> bool {
        self.samples().next().is_some()
    }

    /// The default, and the samples unless they are a column.
    fn listed(&self) -> impl Iterator<Item = &Datum> {
        self.fields.get(DEFAULT).into_iter().chain(self.fields.samples().iter().map(|(_, datum)| datum))
    }

    /// The default and the samples.
    pub fn data(&self) -> impl Iterator<Item = Datum> {
        self.fields.get(DEFAULT).cloned().into_iter().chain(self.samples().map(|(_, datum)| datum))
    }

    /// Whether any of those is no block.
    pub fn has_values(&self) -> bool {
        self.data().any(|datum| matches!(datum, Datum::Typed(_) | Datum::Stored(_)))
    }
}
