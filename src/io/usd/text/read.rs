//! Parses a text's outline with `openusd`, and puts the lifted values back.

use openusd::sdf::{self, LayerOffset, ListOp, Path, SpecData, SpecType};
use openusd::usda::parser::Parser;

use super::lift::{LIFTED, widen};
use super::outline::Outline;
use super::window;
use crate::error::{Context, Error, ErrorKind, Result, bail};
use crate::io::paged::Paged;
use crate::io::usd::binary::{Heap, Store};
use crate::io::usd::guard::guarded;
use crate::io::usd::layer::{Datum, EDITS, Fields, Link, Lookup, without_variants};
use crate::io::usd::specs::{SETS, Specs};
use crate::io::usd::types::{Type, Typed};
use crate::scene::Value;

/// The numbers of a shorter text are not worth a scratch file.
const LEAST_SPILLED: u64 = 4 << 20;

pub fn read(file: Paged) -> Result<(Specs, Store)> {
    // Parsing a sample again for each use would take far longer than reading its numbers back. If the system has no
    // folder for scratch files, they stay in memory.
    let scratch = if file.length() >= LEAST_SPILLED { tempfile::tempfile().ok() } else { None };
    let mut heap = scratch.map(Heap::scratch);
    let Outline { text, lifted, .. } = window::read(&file, heap.as_mut())?;
    let store = heap.map_or(Ok(Store::unused(file)), |mut heap| heap.store())?;
    let mut parser = Parser::new(&text);
    let parsed = guarded(ErrorKind::Corrupt, || parser.parse().map_err(|it| it.root_cause().to_string()));
    let parsed = parsed.map_err(reworded);
    let parsed = parsed.or_else(|error| {
        Err(error).at(format_args!("line {}", parser.last_error_highlight().map_or(1, |place| place.line)))
    })?;
    let mut specs = Specs::new();
    for (path, spec) in parsed {
        let (name, kind) = (widen(path.as_str()), spec.ty);
        specs.insert(name.clone(), (kind, Restorer { path: &path, lifted: &lifted }.fields(spec).at(name)?));
    }
    add_empty_sets(&mut specs);
    Ok((specs, store))
}

/// The parser's errors that say nothing to a user.
fn reworded(error: Error) -> Error {
    match error.to_string() {
        cause if cause.ends_with("()") => ErrorKind::Corrupt.because("a character is out of place"),
        cause if cause.contains("Unexpected end") => ErrorKind::Truncated.because("the file ends inside a statement"),
        _ => error,
    }
}

/// In text, these two lists also make each variant set that has no variants.
fn add_empty_sets(specs: &mut Specs) {
    let mut empty = Vec::new();
    for (path, (_, fields)) in specs.iter_mut() {
        let mut sets: Vec<String> = fields.strings(SETS).into_iter().map(String::from).collect();
        let Some(Datum::Edits(lists)) = fields.get("variantSetNames") else { continue };
        for set in ["explicit", "add"].into_iter().flat_map(|edit| lists.strings(edit)) {
            if !sets.iter().any(|known| known == set) {
                empty.push((format!("{path}{{{set}=}}"), (SpecType::VariantSet, Fields::new())));
                sets.push(set.into());
            }
        }
        fields.extend((!sets.is_empty()).then(|| (SETS.into(), Datum::strings("token[]", sets))));
    }
    specs.extend(empty);
}

struct Restorer<'a> {
    path: &'a Path,
    lifted: &'a [(String, Datum)],
}

impl Restorer<'_> {
    fn fields(&self, spec: SpecData) -> Result<Fields> {
        let mut fields = Fields::new();
        if spec.ty == SpecType::Relationship {
            fields.insert("variability".into(), Datum::token("uniform"));
        }
        for (name, value) in spec.fields.iter().filter(|field| self.find(&field.0).is_none()) {
            fields.insert(name.clone(), self.datum(value).at(name)?);
        }
        for (name, datum) in spec.fields.iter().filter_map(|field| self.find(&field.0)) {
            match (fields.get_mut(name), self.anchored(datum)) {
                // An explicit list replaces the others, and any other replaces it.
                (Some(Datum::Edits(old)), Datum::Edits(new))
                    if !old.contains_key("explicit") && !new.contains_key("explicit") =>
                {
                    old.extend(new)
                }
                (_, datum) => _ = fields.insert(name.clone(), datum),
            }
        }
        Ok(fields)
    }

    /// A lifted value, with any relative paths made absolute.
    fn anchored(&self, datum: &Datum) -> Datum {
        match datum {
            Datum::Edits(lists) => {
                Datum::Edits(lists.iter().map(|(edit, list)| (edit.clone(), self.anchored(list))).collect())
            }
            Datum::Typed(paths) if paths.ty.name() == "path" => {
                self.paths(&paths.strings().map(Path::from).collect::<Vec<_>>())
            }
            _ => datum.clone(),
        }
    }

    fn find(&self, name: &str) -> Option<&(String, Datum)> {
        self.lifted.get(name.strip_prefix(LIFTED)?.parse::<usize>().ok()?)
    }

    fn datum(&self, value: &sdf::Value) -> Result<Datum> {
        Ok(match value {
            sdf::Value::ValueBlock => Datum::Block,
            sdf::Value::Bool(flag) => Datum::flag(*flag),
            sdf::Value::Token(token) => Datum::token(&widen(token)),
            sdf::Value::TokenVec(tokens) => Datum::strings("token[]", tokens.iter().map(|token| widen(token))),
            sdf::Value::StringVec(strings) => Datum::strings("string[]", strings),
            sdf::Value::Specifier(specifier) => Datum::token(&format!("{specifier:?}").to_lowercase()),
            sdf::Value::Variability(variability) => Datum::token(&format!("{variability:?}").to_lowercase()),
            sdf::Value::LayerOffsetVec(offsets) => {
                let numbers = offsets.iter().flat_map(|shift| [shift.offset, shift.scale]).collect();
                Datum::Typed(Typed::new(Type::of("double2[]"), &Value::Doubles(numbers))?)
            }
            sdf::Value::Relocates(pairs) => self.paths(pairs.iter().flat_map(|(from, to)| [from, to])),
            sdf::Value::PathListOp(paths) => edits(paths, |paths| self.paths(paths)),
            sdf::Value::ReferenceListOp(references) => edits(references, |references| {
                let link =
                    |it: &sdf::Reference| self.link(&it.asset_path, &it.prim_path, it.layer_offset, self.custom(it));
                Datum::Links(references.iter().map(link).collect())
            }),
            sdf::Value::PayloadListOp(payloads) => edits(payloads, |payloads| {
                let link = |it: &sdf::Payload| {
                    self.link(&it.asset_path, &it.prim_path, it.layer_offset.unwrap_or_default(), Fields::new())
                };
                Datum::Links(payloads.iter().map(link).collect())
            }),
            _ => bail!(Unsupported, "values of this type cannot be kept"),
        })
    }

    fn paths<'p>(&self, paths: impl IntoIterator<Item = &'p Path>) -> Datum {
        Datum::strings("path[]", paths.into_iter().map(|path| self.absolute(path)))
    }

    fn absolute(&self, path: &Path) -> String {
        if path.is_empty() { String::new() } else { widen(&without_variants(self.path.make_absolute(path).as_str())) }
    }

    fn link(&self, asset: &str, path: &Path, LayerOffset { offset, scale }: LayerOffset, custom: Fields) -> Link {
        Link { asset: asset.into(), path: self.absolute(path), offset, scale, custom }
    }

    fn custom(&self, reference: &sdf::Reference) -> Fields {
        match reference.custom_data.keys().find_map(|key| self.find(key)) {
            Some((_, Datum::Dictionary(custom))) => custom.clone(),
            _ => Fields::new(),
        }
    }
}

fn edits<T: Default + Clone + PartialEq>(all: &ListOp<T>, list: impl Fn(&[T]) -> Datum) -> Datum {
    let lists = [
        &all.explicit_items,
        &all.added_items,
        &all.prepended_items,
        &all.appended_items,
        &all.deleted_items,
        &all.ordered_items,
    ];
    let used =
        EDITS.iter().zip(lists).filter(|(edit, items)| !items.is_empty() || (all.explicit && edit.0 == "explicit"));
    Datum::Edits(used.map(|(edit, items)| (edit.0.into(), list(items))).collect())
}
