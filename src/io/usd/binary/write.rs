//! Completes a binary file with a layer's specs. The numbers of its samples are on the heap already.

use std::fs::File;

use super::heap::Heap;
use super::index::{Index, counts};
use super::tables::{MEMBERS_ON_DISK, NAME};
use super::{MAGIC, OLDEST_WRITTEN, Rep, code, words_of};
use crate::error::{Context, Result, bail, ensure};
use crate::io::usd::layer::{Datum, EDITS, Fields, Link, Lookup};
use crate::io::usd::specs::{self, Specs};
use crate::io::usd::types::{Scalar, Type, Typed};

/// The fields that are vectors of tokens, and not arrays.
const VECTORS: [&str; 6] = [specs::PRIMS, specs::MEMBERS, specs::SETS, specs::VARIANTS, "primOrder", "propertyOrder"];
/// An offset that leads to the byte after itself.
const NEXT: [u8; 8] = 8u64.to_le_bytes();

pub fn write(specs: &Specs, mut heap: Heap) -> Result<File> {
    complete(specs, &mut heap, None)?;
    heap.file()
}

/// The same for a heap in memory. Returns where the rep of each stored sample lies, ascending.
pub(super) fn tables(specs: &Specs, heap: &mut Heap) -> Result<Vec<usize>> {
    let mut stored_reps = Vec::new();
    complete(specs, heap, Some(&mut stored_reps))?;
    Ok(stored_reps)
}

fn complete(specs: &Specs, heap: &mut Heap, stored_reps: Option<&mut Vec<usize>>) -> Result<()> {
    let mut writer = Writer { heap, index: Index::new(), has_code: [false; 256], stored_reps };
    for (path, (kind, fields)) in specs {
        let mut numbers = Vec::with_capacity(fields.len());
        for (name, datum) in fields {
            ensure!(!is_text_only(name, datum), Unsupported, "{name} of {path:?} needs a .usda");
            let rep = writer.field(name, datum).at(path)?;
            writer.has_code[usize::from(rep.code())] = true;
            numbers.push(writer.index.field(if name == specs::MEMBERS { MEMBERS_ON_DISK } else { name }, rep));
        }
        writer.index.add_spec(path, *kind, numbers)?;
    }
    writer.finish()
}

/// A display unit has no binary form, and none is written for a list operation on unregistered metadata.
fn is_text_only(field: &str, datum: &Datum) -> bool {
    let is_unregistered = |list: &Datum| matches!(list, Datum::Unregistered(_));
    field == "displayUnit" || matches!(datum, Datum::Edits(lists) if lists.values().any(is_unregistered))
}

struct Writer<'w> {
    heap: &'w mut Heap,
    index: Index,
    /// For each type, whether the file has a value of it.
    has_code: [bool; 256],
    stored_reps: Option<&'w mut Vec<usize>>,
}

impl Writer<'_> {
    fn finish(self) -> Result<()> {
        let sections = self.index.sections();
        let mut contents = counts(&[sections.len()]);
        for (name, bytes) in sections {
            contents.extend(name.bytes().chain(std::iter::repeat(0)).take(NAME));
            contents.extend(counts(&[self.heap.append(&bytes)?, bytes.len()]));
        }
        let contents = counts(&[self.heap.append(&contents)?]);
        let version = [0, self.minor(), 0, 0, 0, 0, 0, 0];
        self.heap.finish(&[MAGIC, &version, &contents].concat())
    }

    /// The oldest version that has the file's types, so that the most programs open it.
    fn minor(&self) -> u8 {
        let newer = [(code::RELOCATES, 11), (Type::of("pathExpression").code(), 10), (Type::of("timecode").code(), 9)];
        let needed = newer.into_iter().find(|&(code, _)| self.has_code[usize::from(code)]);
        needed.map_or(OLDEST_WRITTEN, |(_, minor)| minor)
    }

    /// The value of a field, some of which have types of their own.
    fn field(&mut self, name: &str, datum: &Datum) -> Result<Rep> {
        let strings = || datum.typed().into_iter().flat_map(Typed::strings);
        if let Some((code, words)) = words_of(name) {
            let Some(number) = words.iter().position(|&word| strings().eq([word])) else {
                bail!(Corrupt, "{:?} is no {name}", Vec::from_iter(strings()))
            };
            return Ok(Rep::new(code, Rep::INLINED, number));
        }
        match (name, datum) {
            _ if VECTORS.contains(&name) => self.vector(code::TOKENS, "token", 1, strings()),
            ("subLayers", _) => self.vector(code::STRINGS, "string", 1, strings()),
            ("relocates" | "layerRelocates", _) => self.vector(code::RELOCATES, "path", 2, strings()),
            ("subLayerOffsets", Datum::Typed(offsets)) => {
                let bytes = offsets.pack();
                Ok(Rep::new(code::OFFSETS, 0, self.heap.array(bytes.len() / size_of::<[f64; 2]>(), &bytes, false)?))
            }
            ("variantSelection", Datum::Dictionary(choices)) => {
                let pairs = choices.keys().flat_map(|set| [set, choices.text(set)]);
                self.vector(code::SELECTIONS, "string", 2, pairs)
            }
            (_, Datum::Edits(lists)) => self.edits(name, lists),
            _ => self.value(datum),
        }
    }

    fn value(&mut self, datum: &Datum) -> Result<Rep> {
        let rep = match datum {
            Datum::Block => Rep::new(code::BLOCK, Rep::INLINED, 0),
            Datum::Stored(stored) => stored.rep,
            Datum::Typed(typed) if typed.ty.scalar() == Scalar::Text => self.text(typed)?,
            Datum::Typed(typed) => self.heap.put(typed)?.rep,
            Datum::Dictionary(entries) => {
                let bytes = self.dictionary(entries)?;
                self.append(code::DICTIONARY, &bytes)?
            }
            Datum::Unregistered(inner) => {
                let inner = self.value(inner)?;
                self.append(code::UNREGISTERED, [NEXT, inner.0.to_le_bytes()].as_flattened())?
            }
            Datum::Samples(_) | Datum::Column(..) => self.samples(&Vec::from_iter(datum.timed()))?,
            Datum::Edits(lists) => self.edits("", lists)?,
            Datum::Held | Datum::Links(_) => bail!(Corrupt, "a value is out of place"),
        };
        self.has_code[usize::from(rep.code())] = true;
        Ok(rep)
    }

    fn append(&mut self, code: u8, bytes: &[u8]) -> Result<Rep> {
        Ok(Rep::new(code, 0, self.heap.append(bytes)?))
    }

    /// A text's number in the table that holds its type.
    fn entry(&mut self, table: &str, text: &str) -> Result<u32> {
        match table {
            "token" => Ok(self.index.token(text)),
            "path" => self.index.path(text),
            _ => Ok(self.index.string(text)),
        }
    }

    fn entries<'a>(&mut self, table: &str, texts: impl Iterator<Item = &'a str>) -> Result<Vec<u32>> {
        texts.map(|text| self.entry(table, text)).collect()
    }

    /// A count, then that many groups of texts.
    fn vector<'a>(&mut self, code: u8, table: &str, group: usize, texts: impl Iterator<Item = &'a str>) -> Result<Rep> {
        let entries = self.entries(table, texts)?;
        Ok(Rep::new(code, 0, self.heap.array(entries.len() / group, bytemuck::cast_slice(&entries), false)?))
    }

    fn text(&mut self, typed: &Typed) -> Result<Rep> {
        let ty = typed.ty;
        let first = typed.strings().next().unwrap_or_default();
        match ty.name() {
            "path" => self.vector(code::PATHS, "path", 1, typed.strings()),
            name if ty.array => Ok(Rep(self.vector(ty.code(), name, 1, typed.strings())?.0 | Rep::ARRAY)),
            "string" => Ok(Rep::new(ty.code(), Rep::INLINED, self.index.string(first) as usize)),
            "token" | "asset" => Ok(Rep::new(ty.code(), Rep::INLINED, self.index.token(first) as usize)),
            _ => {
                let string = self.index.string(first);
                self.append(ty.code(), &string.to_le_bytes())
            }
        }
    }

    /// Writes the entries' values, and returns the bytes that list them.
    fn dictionary(&mut self, entries: &Fields) -> Result<Vec<u8>> {
        let mut bytes = counts(&[entries.len()]);
        for (key, entry) in entries {
            bytes.extend(self.index.string(key).to_le_bytes());
            bytes.extend(NEXT);
            bytes.extend(self.value(entry)?.0.to_le_bytes());
        }
        Ok(bytes)
    }

    fn samples(&mut self, samples: &[(f64, Datum)]) -> Result<Rep> {
        let times = Vec::from_iter(samples.iter().map(|(time, _)| *time));
        let times = Rep::new(code::DOUBLES, 0, self.heap.array(times.len(), bytemuck::cast_slice(&times), false)?);
        let mut words = vec![NEXT, times.0.to_le_bytes(), NEXT, (samples.len() as u64).to_le_bytes()];
        for run in samples.chunk_by(|(_, a), (_, b)| a == b) {
            words.extend(std::iter::repeat_n(self.value(&run[0].1)?.0.to_le_bytes(), run.len()));
        }
        let rep = self.append(code::SAMPLES, words.as_flattened())?;
        if let Some(places) = &mut self.stored_reps {
            let place = |sample: usize| rep.payload() + size_of::<Rep>() * (words.len() - samples.len() + sample);
            places.extend((0..samples.len()).filter(|&it| matches!(samples[it].1, Datum::Stored(_))).map(place));
        }
        Ok(rep)
    }

    /// A list operation: a byte that says which lists it has, then those.
    fn edits(&mut self, field: &str, lists: &Fields) -> Result<Rep> {
        let ty = lists.values().find_map(Datum::typed).map(|list| list.ty);
        let code = match (field, ty.map(Type::name)) {
            ("payload", None) => code::PAYLOAD_EDITS,
            ("references", None) => code::REFERENCE_EDITS,
            (_, name) => {
                let found = code::EDITED.iter().find(|(_, items)| items.strip_suffix("[]") == name);
                found.map_or(code::PATH_EDITS, |(code, _)| *code)
            }
        };
        let mut bytes = vec![u8::from(lists.contains_key("explicit"))];
        for (edit, bit) in EDITS {
            let mut items = Vec::new();
            let count = match lists.get(edit) {
                Some(Datum::Links(links)) if [code::PAYLOAD_EDITS, code::REFERENCE_EDITS].contains(&code) => {
                    links.iter().try_for_each(|link| self.link(link, code == code::REFERENCE_EDITS, &mut items))?;
                    links.len()
                }
                Some(Datum::Typed(list)) if Some(list.ty) == ty => self.items(list, code, &mut items)?,
                Some(_) => bail!(Corrupt, "a list operation has items of the wrong type"),
                None => 0,
            };
            if count > 0 {
                bytes[0] |= bit;
                bytes.extend(counts(&[count]));
                bytes.extend(items);
            }
        }
        self.append(code, &bytes)
    }

    /// Appends the items of one list of a list operation, and returns their number.
    fn items(&mut self, list: &Typed, code: u8, bytes: &mut Vec<u8>) -> Result<usize> {
        let table = match code {
            code::TOKEN_EDITS => "token",
            code::STRING_EDITS => "string",
            code::PATH_EDITS => "path",
            _ => {
                bytes.extend_from_slice(&list.pack());
                return Ok(list.len());
            }
        };
        let entries = self.entries(table, list.strings())?;
        bytes.extend_from_slice(bytemuck::cast_slice(&entries));
        Ok(entries.len())
    }

    fn link(&mut self, link: &Link, is_reference: bool, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.extend(self.index.string(&link.asset).to_le_bytes());
        bytes.extend(self.index.path(&link.path)?.to_le_bytes());
        bytes.extend(link.offset.to_le_bytes());
        bytes.extend(link.scale.to_le_bytes());
        if is_reference {
            bytes.extend(self.dictionary(&link.custom)?);
        }
        Ok(())
    }
}
