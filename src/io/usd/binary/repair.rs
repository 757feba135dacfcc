//! Makes what `openusd` 0.6 writes into what USD reads.
//!
//! The bytes of its values are right, but some are labelled with the wrong type. So [`Rep`]s change: in place where
//! a value holds them, and in a new table of fields.

use std::collections::BTreeSet;
use std::io::{self, Seek, SeekFrom, Write};

use super::cursor::Cursor;
use super::tables::{self, CONTENTS, MINOR, NAME};
use super::{Rep, code};
use crate::error::{Result, bail};
use crate::io::usd::convert::{is_disguised, is_repeat};
use crate::io::usd::layer::Datum;
use crate::io::usd::specs::{self, Specs};
use crate::io::usd::types::{Type, Typed};

/// The fields that are vectors of tokens, where the writer makes arrays.
const VECTORS: [&str; 6] = [specs::PRIMS, specs::MEMBERS, specs::SETS, specs::VARIANTS, "primOrder", "propertyOrder"];
/// Before an entry of a dictionary lie the count and its key.
const FIRST_ENTRY: usize = 12;

/// Memory to write to, which leaves room for USD's whole header.
///
/// The writer would start its values inside that, and USD would wipe them out when it next saves the file.
#[derive(Default)]
pub struct Padded(io::Cursor<Vec<u8>>);

impl Write for Padded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Padded {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        const HEADER: u64 = 88;
        self.0.seek(if matches!(to, SeekFrom::Start(1..HEADER)) { SeekFrom::Start(HEADER) } else { to })
    }
}

pub fn run(written: Padded, specs: &Specs) -> Result<Vec<u8>> {
    let mut file = written.0.into_inner();
    let tables = tables::open(&file)?;
    let mut reps: Vec<Rep> = tables.fields.iter().map(|field| Rep(field.value_rep.0)).collect();
    let (mut repair, written) = (Repair { file: &file, patches: Vec::new(), codes: BTreeSet::new() }, reps.clone());
    for (index, spec) in tables.specs.iter().enumerate() {
        let path = tables.paths[spec.path_index].as_str();
        for (name, field) in tables::fields_of(&tables, index) {
            let Some(datum) = specs.get(path).and_then(|spec| spec.1.get(name)) else {
                bail!(Unsupported, "{name} of {path:?} needs a .usda")
            };
            reps[field] = repair.field(name, datum, written[field])?;
        }
    }
    let (minor, patches, tokens) = (repair.minor(), repair.patches, tokens_table(&tables.tokens));
    patches.into_iter().for_each(|(at, rep)| put(&mut file, at, rep.0));
    file[MINOR] = minor;
    replace(&mut file, "FIELDS", |old| fields_table(old, &reps))?;
    replace(&mut file, "TOKENS", |_| Ok(tokens))?;
    Ok(file)
}

struct Repair<'a> {
    file: &'a [u8],
    patches: Vec<(usize, Rep)>,
    /// The types in the file.
    codes: BTreeSet<u8>,
}

impl Repair<'_> {
    /// The oldest version that has the file's types. The writer claims one that only recent programs open.
    fn minor(&self) -> u8 {
        let newer = [(code::RELOCATES, 11), (Type::of("pathExpression").code(), 10), (Type::of("timecode").code(), 9)];
        newer.iter().find(|(code, _)| self.codes.contains(code)).map_or(8, |newer| newer.1)
    }

    fn field(&mut self, name: &str, datum: &Datum, rep: Rep) -> Result<Rep> {
        match name {
            _ if VECTORS.contains(&name) => Ok(Rep::new(code::TOKENS, 0, rep.payload())),
            "subLayers" => Ok(Rep::new(code::STRINGS, 0, rep.payload())),
            "variantSelection" | "subLayerOffsets" => Ok(rep),
            _ => self.value(datum, rep),
        }
    }

    fn value(&mut self, datum: &Datum, rep: Rep) -> Result<Rep> {
        let mut cursor = Cursor { file: self.file, at: rep.payload() };
        let mut repaired = rep;
        match datum {
            Datum::Typed(typed) if is_disguised(typed) => repaired = unmasked(typed, rep, &mut cursor)?,
            Datum::Dictionary(entries) => {
                cursor.count()?;
                for entry in entries.values() {
                    cursor.index()?;
                    self.nested(entry, cursor.jump()?)?;
                }
            }
            // It was written as the only entry of a dictionary.
            Datum::Unregistered(inner) => {
                cursor.at += FIRST_ENTRY;
                repaired = Rep::new(code::UNREGISTERED, 0, cursor.at);
                self.nested(inner, cursor.jump()?)?;
            }
            Datum::Samples(samples) => self.samples(samples, &mut cursor)?,
            _ => {}
        }
        self.codes.insert(repaired.code());
        Ok(repaired)
    }

    /// Repairs the value whose rep lies at the cursor.
    fn nested(&mut self, datum: &Datum, cursor: &mut Cursor) -> Result<Rep> {
        let (at, rep) = (cursor.at, self.value(datum, cursor.rep()?)?);
        self.patches.push((at, rep));
        Ok(rep)
    }

    fn samples(&mut self, samples: &[(f64, Datum)], cursor: &mut Cursor) -> Result<()> {
        self.patches.push((cursor.jump()?.at, Rep::new(code::DOUBLES, 0, cursor.rep()?.payload())));
        cursor.jump()?.count()?;
        let mut last = Rep(0);
        for (index, (_, datum)) in samples.iter().enumerate() {
            if is_repeat(samples, index) {
                self.patches.push((cursor.at, last));
                cursor.rep()?;
            } else {
                last = self.nested(datum, cursor)?;
            }
        }
        Ok(())
    }
}

fn unmasked(Typed { ty, .. }: &Typed, rep: Rep, cursor: &mut Cursor) -> Result<Rep> {
    Ok(match ty.name() {
        _ if ty.array => rep.with_code(ty.code()),
        "half2" => Rep::new(ty.code(), Rep::INLINED, cursor.index()?),
        // One expression, written as an array of one string.
        _ => Rep::new(ty.code(), 0, rep.payload() + 8),
    })
}

/// Puts a new table before the list of sections, which ends the file. `make` is given the old one.
fn replace(file: &mut Vec<u8>, name: &str, make: impl FnOnce(Cursor) -> Result<Vec<u8>>) -> Result<()> {
    let Some((_, entry)) = tables::sections(file)?.into_iter().find(|section| section.0 == name) else {
        bail!(Corrupt, "the {name} table was not written")
    };
    let at = |at| Cursor { file, at };
    let (table, contents) = (make(at(at(entry + NAME).count()?))?, at(CONTENTS).count()?);
    put(file, entry + NAME, contents as u64);
    put(file, entry + NAME + 8, table.len() as u64);
    put(file, CONTENTS, (contents + table.len()) as u64);
    file.splice(contents..contents, table);
    Ok(())
}

/// The count and the names of the old table, with these reps.
fn fields_table(mut old: Cursor, reps: &[Rep]) -> Result<Vec<u8>> {
    let start = old.at;
    old.count().and_then(|_| old.block(0))?;
    let reps: Vec<u8> = reps.iter().flat_map(|rep| rep.0.to_le_bytes()).collect();
    Ok([&old.file[start..old.at], &block(&reps)].concat())
}

/// Adds the empty token, without which USD fails to save an edit into the file.
fn tokens_table(tokens: &[String]) -> Vec<u8> {
    let added = (!tokens.iter().any(String::is_empty)).then(String::new);
    let text: Vec<u8> = tokens.iter().chain(&added).flat_map(|token| token.bytes().chain([0])).collect();
    let counts = [tokens.len() + added.iter().len(), text.len()].map(|count| (count as u64).to_le_bytes());
    [counts.as_flattened(), &block(&text)].concat()
}

/// The inverse of [`Cursor::block`].
fn block(bytes: &[u8]) -> Vec<u8> {
    let block = lz4_flex::compress(bytes);
    [&(block.len() as u64 + 1).to_le_bytes()[..], &[0], &block].concat()
}

fn put(file: &mut [u8], at: usize, number: u64) {
    file[at..at + 8].copy_from_slice(&number.to_le_bytes());
}
