//! The specs of a binary file. Most samples of numbers stay in the file.

use std::collections::HashMap;

use openusd::sdf::SpecType;

use super::cursor::Cursor;
use super::store::{Store, Stored};
use super::tables::{self, Tables};
use super::{ENUMERATIONS, Rep, code};
use crate::error::{Context, ErrorKind, Result, bail, ensure};
use crate::format::limits;
use crate::io::paged::Paged;
use crate::io::usd::SPLINE;
use crate::io::usd::column::{self, Shared};
use crate::io::usd::layer::{DEPTH, Datum, EDITS, Fields, Link, Lookup, SAMPLES};
use crate::io::usd::specs::Specs;
use crate::io::usd::types::{Scalar, Type, Typed};
use crate::scene::Value;

/// The most entries in all dictionaries. Dictionaries may share one another, so the file's length is no bound.
const ENTRIES: usize = 1 << 23;

pub fn read(file: Paged) -> Result<(Specs, Store)> {
    let store = Store { minor: tables::minor(&file)?, file };
    let tables = &tables::open(&store.file)?;
    let mut reader = Reader {
        store: &store,
        tables,
        known: HashMap::new(),
        samples: HashMap::new(),
        times: Shared::default(),
        entries: 0,
    };
    let mut specs = Specs::new();
    for (index, spec) in tables.specs.iter().enumerate() {
        let path = tables.paths[spec.path_index].as_str();
        let fields = reader.fields(index, path)?;
        ensure!(specs.insert(path.into(), (spec.spec_type, fields)).is_none(), Corrupt, "{path:?} is declared twice");
    }
    Ok((specs, store))
}

struct Reader<'a> {
    store: &'a Store,
    tables: &'a Tables<'a>,
    /// Values that the file stores once stay shared. So do lists of samples, among the attributes of one type.
    known: HashMap<Rep, Datum>,
    samples: HashMap<(Rep, Option<Type>), Datum>,
    times: Shared<f64>,
    entries: usize,
}

impl Reader<'_> {
    fn fields(&mut self, spec: usize, path: &str) -> Result<Fields> {
        let tables = self.tables;
        let mut listed = Vec::from_iter(tables::fields_of(tables, spec));
        // The samples need the attribute's type.
        listed.sort_by_key(|&(name, _)| name == SAMPLES);
        let mut fields = Fields::new();
        for (name, field) in listed {
            let rep = Rep(tables.fields[field].value_rep.0);
            let datum = if rep.code() == code::SAMPLES {
                let is_attribute = tables.specs[spec].spec_type == SpecType::Attribute && name == SAMPLES;
                self.samples(rep, Type::parse(fields.text("typeName")).filter(|_| is_attribute))
            } else {
                self.datum(rep, 0)
            };
            fields.insert(name.into(), datum.at(format_args!("{} of {path:?}", name.escape_debug()))?);
        }
        Ok(fields)
    }

    fn datum(&mut self, rep: Rep, depth: usize) -> Result<Datum> {
        if let Some(known) = self.known.get(&rep) {
            return Ok(known.clone());
        }
        let datum = self.decode(rep, limits::check("nested values", depth + 1, DEPTH)?)?;
        if matches!(datum, Datum::Typed(_)) {
            self.known.insert(rep, datum.clone());
        }
        Ok(datum)
    }

    fn decode(&mut self, rep: Rep, depth: usize) -> Result<Datum> {
        let cursor = &mut Cursor { file: &self.store.file, at: rep.payload() };
        if let Some((.., words)) = ENUMERATIONS.into_iter().find(|&(_, code, _)| code == rep.code()) {
            return entry(words, rep.payload()).map(|word| Datum::token(word));
        }
        match rep.code() {
            code::BLOCK => Ok(Datum::Block),
            code::DICTIONARY if rep.has(Rep::INLINED) => Ok(Datum::Dictionary(Fields::new())),
            code::DICTIONARY => self.dictionary(cursor, depth).map(Datum::Dictionary),
            code::UNREGISTERED => Ok(Datum::Unregistered(self.datum(cursor.jump()?.rep()?, depth)?.into())),
            code::TOKEN_EDITS..=code::UINT64_EDITS | code::PAYLOAD_EDITS => self.edits(rep.code(), cursor, depth),
            code::PAYLOAD => {
                // Before payloads were lists, an empty one meant none.
                let link = Some(self.link(cursor, false, depth)?).filter(|link| !link.asset.is_empty());
                Ok(Datum::Edits([("explicit".into(), Datum::Links(link.into_iter().collect()))].into()))
            }
            code::PATHS => self.list("path[]", 1, cursor).map(Datum::Typed),
            code::TOKENS => self.list("token[]", 1, cursor).map(Datum::Typed),
            code::STRINGS => self.list("string[]", 1, cursor).map(Datum::Typed),
            code::DOUBLES => self.list("double[]", 1, cursor).map(Datum::Typed),
            code::OFFSETS => self.list("double2[]", 1, cursor).map(Datum::Typed),
            code::RELOCATES => self.list("path[]", 2, cursor).map(Datum::Typed),
            code::SELECTIONS => {
                let pairs = self.list("string[]", 2, cursor)?;
                let choice = |&[set, variant]: &[&str; 2]| (set.into(), Datum::strings("string", [variant]));
                Ok(Datum::Dictionary(pairs.strings().collect::<Vec<_>>().as_chunks().0.iter().map(choice).collect()))
            }
            code::SPLINE => bail!(Unsupported, "{SPLINE}"),
            code => match Type::from_code(code, rep.has(Rep::ARRAY)) {
                Some(ty) => self.typed(ty, rep, cursor).map(Datum::Typed),
                None => bail!(Unsupported, "values of type {code} cannot be kept; flatten with usdcat --flatten"),
            },
        }
    }

    fn typed(&self, ty: Type, rep: Rep, cursor: &mut Cursor) -> Result<Typed> {
        if ty.scalar() != Scalar::Text {
            self.store.load(self.store.find(ty, rep)?)
        } else if ty.array {
            let (count, mut cursor) = self.store.array(rep)?;
            self.items(ty, count, &mut cursor)
        } else if rep.has(Rep::INLINED) {
            // An asset path that is inlined is a token, and any other a string.
            let table = if ty.name() == "asset" { "token" } else { ty.name() };
            Ok(Typed::from_strings(ty, [self.text(table, rep.payload())?]))
        } else {
            self.items(ty, 1, cursor)
        }
    }

    fn text(&self, table: &str, index: usize) -> Result<&str> {
        let Tables { tokens, strings, paths, .. } = self.tables;
        Ok(match table {
            "token" => entry(tokens, index)?,
            "path" => entry(paths, index)?.as_str(),
            _ => entry(tokens, *entry(strings, index)?)?,
        })
    }

    /// A count, then that many groups of plain items.
    fn list(&self, ty: &'static str, group: usize, cursor: &mut Cursor) -> Result<Typed> {
        self.items(Type::of(ty), cursor.count()?.saturating_mul(group), cursor)
    }

    fn items(&self, ty: Type, count: usize, cursor: &mut Cursor) -> Result<Typed> {
        if ty.scalar() != Scalar::Text {
            return Typed::unpack(ty, &cursor.take(count, ty.width())?);
        }
        let strings = (0..count).map(|_| self.text(ty.name(), cursor.index()?)).collect::<Result<Vec<_>>>()?;
        limits::check("bytes of text", strings.iter().map(|string| string.len()).sum(), limits::BYTES)?;
        Ok(Typed::from_strings(ty, strings))
    }

    fn dictionary(&mut self, cursor: &mut Cursor, depth: usize) -> Result<Fields> {
        let count = cursor.count()?;
        let entry = |_| {
            self.entries = limits::check("entries of dictionaries", self.entries + 1, ENTRIES)?;
            let key = self.text("string", cursor.index()?)?.into();
            Ok((key, self.datum(cursor.jump()?.rep()?, depth)?))
        };
        (0..count).map(entry).collect()
    }

    /// The samples of an attribute whose type is `declared`.
    fn samples(&mut self, rep: Rep, declared: Option<Type>) -> Result<Datum> {
        if let Some(known) = self.samples.get(&(rep, declared)) {
            return Ok(known.clone());
        }
        let cursor = &mut Cursor { file: &self.store.file, at: rep.payload() };
        let times = self.datum(cursor.jump()?.rep()?, 1)?;
        let count = cursor.jump()?.count()?;
        let times = match times.typed().map(|times| &times.value) {
            Some(Value::Doubles(times)) if times.len() == count => times,
            _ => bail!(Corrupt, "the times do not match the {count} samples"),
        };
        let reps = cursor.take(count, size_of::<Rep>())?;
        let mut samples: Vec<(f64, Datum)> = Vec::with_capacity(count);
        let mut last = None;
        let mut changes = false;
        for (&time, &rep) in times.iter().zip(reps.as_chunks().0) {
            let rep = Rep(u64::from_le_bytes(rep));
            let before = samples.last().map(|(_, datum)| datum);
            let datum = match before {
                Some(before) if last == Some(rep) => before.clone(),
                // Of single values it matters only whether any differs from the rest.
                _ if changes && declared.is_some_and(|ty| !ty.array) => self.sample(rep, declared, None)?,
                _ => self.sample(rep, declared, before)?,
            };
            changes = changes || before.is_some_and(|before| *before != datum);
            samples.push((time, datum));
            last = Some(rep);
        }
        let samples = column::pack(samples, &mut self.times);
        self.samples.insert((rep, declared), samples.clone());
        Ok(samples)
    }

    fn sample(&mut self, rep: Rep, declared: Option<Type>, before: Option<&Datum>) -> Result<Datum> {
        let is_declared = |ty: &Type| ty.code() == rep.code() && ty.array == rep.has(Rep::ARRAY);
        let Some(ty) = declared.filter(|ty| is_declared(ty) && ty.scalar() != Scalar::Text) else {
            return self.datum(rep, 1);
        };
        let stored = self.store.find(ty, rep)?;
        Ok(match before {
            _ if !Stored::suits(ty, stored.len) => Datum::Typed(self.store.load(stored)?),
            // Whether an attribute changes is later seen from where its samples lie.
            Some(&Datum::Stored(before)) if self.store.is_same(before, stored)? => Datum::Stored(before),
            _ => Datum::Stored(stored),
        })
    }

    fn edits(&mut self, code: u8, cursor: &mut Cursor, depth: usize) -> Result<Datum> {
        let (header, mut lists) = (cursor.number(1)? as u8, Fields::new());
        for (edit, bit) in EDITS {
            if header & bit != 0 {
                lists.insert(edit.into(), self.edit(code, cursor.count()?, cursor, depth)?);
            }
        }
        // Without any list, an empty one records the type of the items.
        if lists.is_empty() {
            let edit = if header & 1 != 0 { "explicit" } else { "prepend" };
            lists.insert(edit.into(), self.edit(code, 0, cursor, depth)?);
        }
        Ok(Datum::Edits(lists))
    }

    fn edit(&mut self, code: u8, count: usize, cursor: &mut Cursor, depth: usize) -> Result<Datum> {
        if let Some((_, ty)) = code::EDITED.into_iter().find(|&(known, _)| known == code) {
            return self.items(Type::of(ty), count, cursor).map(Datum::Typed);
        }
        let links = (0..count).map(|_| self.link(cursor, code == code::REFERENCE_EDITS, depth));
        links.collect::<Result<_>>().map(Datum::Links)
    }

    fn link(&mut self, cursor: &mut Cursor, is_reference: bool, depth: usize) -> Result<Link> {
        let (asset, path) = (self.text("string", cursor.index()?)?.into(), self.text("path", cursor.index()?)?.into());
        let mut link = Link { asset, path, offset: 0.0, scale: 1.0, custom: Fields::new() };
        if is_reference || self.store.minor >= 8 {
            (link.offset, link.scale) = (f64::from_bits(cursor.number(8)?), f64::from_bits(cursor.number(8)?));
        }
        if is_reference {
            link.custom = self.dictionary(cursor, depth + 1)?;
        }
        Ok(link)
    }
}

fn entry<T>(table: &[T], index: usize) -> Result<&T> {
    table.get(index).ok_or_else(|| ErrorKind::Corrupt.because(format_args!("a table has no entry {index}")))
}
