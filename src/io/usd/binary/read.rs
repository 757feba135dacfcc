//! The specs of a binary file.

use std::collections::HashMap;

use super::cursor::Cursor;
use super::tables::{self, MINOR, Tables};
use super::{Rep, code};
use crate::error::{Context, ErrorKind, Result, bail, ensure};
use crate::format::limits;
use crate::io::usd::guard::guarded;
use crate::io::usd::layer::{DEPTH, Datum, EDITS, Fields, Link};
use crate::io::usd::specs::Specs;
use crate::io::usd::types::{Scalar, Type, Typed};
use crate::io::usd::{SPLINE, convert};
use crate::scene::Value;

/// The most entries in all dictionaries. Dictionaries may share one another, so the file's length is no bound.
const ENTRIES: usize = 1 << 23;

pub fn read(file: &[u8]) -> Result<Specs> {
    let mut reader = Reader { file, tables: tables::open(file)?, known: HashMap::new(), entries: 0 };
    let mut specs = Specs::new();
    for spec in 0..reader.tables.specs.len() {
        let Reader { tables, .. } = &reader;
        let (path, kind) = (tables.paths[tables.specs[spec].path_index].to_string(), tables.specs[spec].spec_type);
        let rep = |(name, field): (&str, usize)| (name.to_string(), Rep(tables.fields[field].value_rep.0));
        let mut fields = Fields::new();
        for (name, rep) in tables::fields_of(tables, spec).map(rep).collect::<Vec<_>>() {
            let datum = reader.datum(rep, 0).at(format_args!("{} of {path:?}", name.escape_debug()))?;
            fields.insert(name, datum);
        }
        ensure!(specs.insert(path.clone(), (kind, fields)).is_none(), Corrupt, "{path:?} is declared twice");
    }
    Ok(specs)
}

struct Reader<'a> {
    file: &'a [u8],
    tables: Tables<'a>,
    /// Values that the file stores once stay shared.
    known: HashMap<Rep, Datum>,
    entries: usize,
}

impl Reader<'_> {
    fn datum(&mut self, rep: Rep, depth: usize) -> Result<Datum> {
        if let Some(known) = self.known.get(&rep) {
            return Ok(known.clone());
        }
        let datum = self.decode(rep, limits::check("nested values", depth + 1, DEPTH)?)?;
        if matches!(datum, Datum::Typed(_) | Datum::Samples(_)) {
            self.known.insert(rep, datum.clone());
        }
        Ok(datum)
    }

    fn decode(&mut self, rep: Rep, depth: usize) -> Result<Datum> {
        let cursor = &mut Cursor { file: self.file, at: rep.payload() };
        let word = |words: &[&str]| entry(words, rep.payload()).map(|word| Datum::token(word));
        match rep.code() {
            code::BLOCK => Ok(Datum::Block),
            code::SPECIFIER => word(&["def", "over", "class"]),
            code::PERMISSION => word(&["public", "private"]),
            // The third is the obsolete `config`.
            code::VARIABILITY => word(&["varying", "uniform", "uniform"]),
            code::DICTIONARY if rep.has(Rep::INLINED) => Ok(Datum::Dictionary(Fields::new())),
            code::DICTIONARY => self.dictionary(cursor, depth).map(Datum::Dictionary),
            code::UNREGISTERED => Ok(Datum::Unregistered(self.datum(cursor.jump()?.rep()?, depth)?.into())),
            code::SAMPLES if depth == 1 => self.samples(cursor),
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

    fn typed(&mut self, ty: Type, rep: Rep, cursor: &mut Cursor) -> Result<Typed> {
        let (minor, is_inlined) = (self.file[MINOR], rep.has(Rep::INLINED));
        let count = match ty.array {
            true if rep.payload() == 0 => return Typed::unpack(ty, &[]),
            true => {
                cursor.take(usize::from(minor < 5), 4).and_then(|_| cursor.number(if minor < 7 { 4 } else { 8 }))?
            }
            false => 1,
        } as usize;
        let is_compressed = rep.has(Rep::COMPRESSED) && count >= 16;
        match ty.scalar() {
            // An asset path that is inlined is a token, and any other a string.
            Scalar::Text if is_inlined && !ty.array => {
                let table = if ty.name() == "asset" { "token" } else { ty.name() };
                return Ok(Typed::from_strings(ty, [self.text(table, rep.payload())?]));
            }
            Scalar::Text => return self.items(ty, count, cursor),
            // `openusd` forgets the sign of the first, and has too little room for the second.
            Scalar::Long if is_inlined => return Typed::unpack(ty, &i64::from(rep.payload() as i32).to_le_bytes()),
            Scalar::Long | Scalar::Ulong if is_compressed => {
                return Typed::new(ty, &Value::Longs(cursor.integers(count, 8)?.into()));
            }
            _ if ty.array => check_array(ty, count, is_compressed, cursor)?,
            _ => {}
        }
        let plain = match ty.name() {
            "bool" => rep.with_code(Type::of("uchar").code()),
            "timecode" => rep.with_code(Type::of("double").code()),
            _ => rep,
        };
        let plain = if is_compressed { plain.0 } else { plain.0 & !Rep::COMPRESSED };
        let value = guarded(ErrorKind::Corrupt, || self.tables.value(bytemuck::cast(plain)))?;
        Typed::unpack(ty, convert::packed(&value).unwrap_or_default())
    }

    fn text(&self, table: &str, index: usize) -> Result<&str> {
        let Tables { tokens, strings, paths, .. } = &self.tables;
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
            return Typed::unpack(ty, cursor.take(count, ty.width())?);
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

    fn samples(&mut self, cursor: &mut Cursor) -> Result<Datum> {
        let (times, count) = (self.datum(cursor.jump()?.rep()?, 1)?, cursor.jump()?.count()?);
        match times.typed().map(|times| &times.value) {
            Some(Value::Doubles(times)) if times.len() == count => {
                let samples = times.iter().map(|&time| Ok((time, self.datum(cursor.rep()?, 1)?)));
                samples.collect::<Result<_>>().map(Datum::samples)
            }
            _ => bail!(Corrupt, "the times do not match the {count} samples"),
        }
    }

    fn edits(&mut self, code: u8, cursor: &mut Cursor, depth: usize) -> Result<Datum> {
        let (header, mut lists) = (cursor.number(1)? as u8, Fields::new());
        for (edit, bit) in EDITS {
            if header & bit != 0 {
                lists.insert(edit.into(), self.edit(code, cursor, depth)?);
            }
        }
        // Without any list, an empty one records the type of the items.
        if lists.is_empty() {
            let edit = if header & 1 != 0 { "explicit" } else { "prepend" };
            lists.insert(edit.into(), self.edit(code, &mut Cursor { file: &[0; 8], at: 0 }, depth)?);
        }
        Ok(Datum::Edits(lists))
    }

    fn edit(&mut self, code: u8, cursor: &mut Cursor, depth: usize) -> Result<Datum> {
        let ty = match code {
            code::TOKEN_EDITS => "token[]",
            code::STRING_EDITS => "string[]",
            code::PATH_EDITS => "path[]",
            code::INT_EDITS => "int[]",
            code::INT64_EDITS => "int64[]",
            code::UINT_EDITS => "uint[]",
            code::UINT64_EDITS => "uint64[]",
            _ => {
                let links = (0..cursor.count()?).map(|_| self.link(cursor, code == code::REFERENCE_EDITS, depth));
                return links.collect::<Result<_>>().map(Datum::Links);
            }
        };
        self.list(ty, 1, cursor).map(Datum::Typed)
    }

    fn link(&mut self, cursor: &mut Cursor, is_reference: bool, depth: usize) -> Result<Link> {
        let (asset, path) = (self.text("string", cursor.index()?)?.into(), self.text("path", cursor.index()?)?.into());
        let mut link = Link { asset, path, offset: 0.0, scale: 1.0, custom: Fields::new() };
        if is_reference || self.file[MINOR] >= 8 {
            (link.offset, link.scale) = (f64::from_bits(cursor.number(8)?), f64::from_bits(cursor.number(8)?));
        }
        if is_reference {
            link.custom = self.dictionary(cursor, depth + 1)?;
        }
        Ok(link)
    }
}

/// Checks that the file has what `openusd` will make room for.
fn check_array(ty: Type, count: usize, is_compressed: bool, cursor: &mut Cursor) -> Result<()> {
    if !is_compressed {
        return cursor.take(count, ty.width()).map(drop);
    }
    ensure!(ty.channels() == 1 && ty.width() > 1, Corrupt, "an array of {} cannot be compressed", ty.name());
    // Floats are stored as integers, or as indices into a table.
    if !matches!(ty.scalar(), Scalar::Int | Scalar::Uint) && cursor.number(1)? == u64::from(b't') {
        cursor.index().and_then(|length| cursor.take(length, ty.width()))?;
    }
    cursor.integers(count, 4).map(drop)
}

fn entry<T>(table: &[T], index: usize) -> Result<&T> {
    table.get(index).ok_or_else(|| ErrorKind::Corrupt.because(format_args!("a table has no entry {index}")))
}
