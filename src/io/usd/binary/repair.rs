//! Makes what `openusd` 0.6 writes into what USD reads.
//!
//! The bytes of its values are right, but some are labelled with the wrong type. So only [`Rep`]s change: in place
//! where a value holds them, and in a new table of fields.

use std::collections::BTreeSet;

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

pub fn run(mut file: Vec<u8>, specs: &Specs) -> Result<Vec<u8>> {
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
    let (minor, patches) = (repair.minor(), repair.patches);
    patches.into_iter().for_each(|(at, rep)| put(&mut file, at, rep.0));
    file[MINOR] = minor;
    replace_fields(file, &reps)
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

/// Puts a table of fields with these reps before the list of sections, which ends the file.
fn replace_fields(mut file: Vec<u8>, reps: &[Rep]) -> Result<Vec<u8>> {
    let Some((_, entry)) = tables::sections(&file)?.into_iter().find(|section| section.0 == "FIELDS") else {
        bail!(Corrupt, "no table of fields was written")
    };
    let at = |at| Cursor { file: &file, at };
    let (start, contents) = (at(entry + NAME).count()?, at(CONTENTS).count()?);
    let mut names = at(start + 8);
    names.block(0)?;
    let block = lz4_flex::compress(&reps.iter().flat_map(|rep| rep.0.to_le_bytes()).collect::<Vec<_>>());
    let table = [&file[start..names.at], &(block.len() as u64 + 1).to_le_bytes(), &[0], &block].concat();
    put(&mut file, entry + NAME, contents as u64);
    put(&mut file, entry + NAME + 8, table.len() as u64);
    put(&mut file, CONTENTS, (contents + table.len()) as u64);
    file.splice(contents..contents, table);
    Ok(file)
}

fn put(file: &mut [u8], at: usize, number: u64) {
    file[at..at + 8].copy_from_slice(&number.to_le_bytes());
}
