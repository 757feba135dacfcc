//! Has `openusd` write a layer's outline, and splices the values into it on the way out.

use std::io::Write;

use openusd::sdf::{self, Path, SpecType};
use openusd::usda::TextWriter;

use super::{KEYWORDS, SUBSTITUTIONS, print};
use crate::error::{Context, ErrorKind, Result, ensure};
use crate::io::usd::binary::Store;
use crate::io::usd::convert;
use crate::io::usd::guard::guarded;
use crate::io::usd::layer::{Datum, Fields, Lookup};
use crate::io::usd::specs::{self, Specs};
use crate::io::usd::types::Typed;

/// In the outline, a string of this and an index stands for a value. No name has this character.
const MARK: char = '\u{1}';
/// The writer leaves out the variant sets of a variant. So they move to a prim of this name, whose own lines go.
const SHELTER: &str = "\u{2}";
/// The writer has no word for a varying relationship. So its name starts with this, which the word then replaces.
const VARYING: char = '\u{3}';
/// The fields that the writer must understand.
const STRUCTURE: [&str; 14] = [
    specs::PRIMS,
    specs::MEMBERS,
    specs::SETS,
    specs::VARIANTS,
    "connectionPaths",
    "custom",
    "permission",
    "primOrder",
    "propertyOrder",
    "specifier",
    "subLayerOffsets",
    "subLayers",
    "targetPaths",
    "typeName",
];

/// What a mark stands for.
enum Splice<'a> {
    Value(&'a Datum),
    Text(String),
    /// All samples of an attribute. The outline has one in their place.
    Samples(&'a Datum),
}

pub fn write(specs: &Specs, store: &Store, out: &mut impl Write) -> Result<()> {
    let (mut data, mut splices) = (sdf::Data::new(), Vec::new());
    for (path, (kind, fields)) in specs {
        let mut outline = outline(*kind, fields, &mut splices).at(path)?;
        // Text has no block for a set without variants.
        let is_used = |set: &&str| specs.get(&format!("{path}{{{set}=}}")).is_some_and(|set| !set.1.is_empty());
        if let Some((_, sets)) = outline.iter_mut().find(|field| field.0 == specs::SETS) {
            *sets = sdf::Value::token_vec(fields.strings(specs::SETS).into_iter().filter(is_used));
        }
        if let Some((_, members)) = outline.iter_mut().find(|field| field.0 == specs::MEMBERS) {
            let marked = |name: &str| format!("{}{name}", varying_mark(specs, &format!("{path}.{name}")));
            *members = sdf::Value::token_vec(fields.strings(specs::MEMBERS).into_iter().map(marked));
        }
        let (owner, name) = path.split_at(path.rfind('.').map_or(0, |dot| dot + 1));
        let path = format!("{owner}{}{name}", varying_mark(specs, path));
        let path = path.replace("}{", &format!("}}{SHELTER}{{"));
        if let (SpecType::Variant, Some(sets)) = (kind, outline.iter().position(|field| field.0 == specs::SETS)) {
            data.create_spec(Path::from(format!("{path}{SHELTER}")), SpecType::Prim).fields =
                vec![outline.remove(sets)];
            let children = fields.strings(specs::PRIMS).into_iter().chain([SHELTER]);
            outline.retain(|field| field.0 != specs::PRIMS);
            outline.push((specs::PRIMS.into(), sdf::Value::token_vec(children)));
        }
        data.create_spec(Path::from(path), *kind).fields = outline;
    }
    let outline = guarded(ErrorKind::Corrupt, || TextWriter::write_to_string(&data))?;
    let outline = outline.replace(&format!("rel {VARYING}"), "varying rel ");
    without_shelters(&outline).try_for_each(|line| splice(line, &splices, store, out))
}

fn varying_mark(specs: &Specs, path: &str) -> String {
    let is_varying = |(kind, fields): &(SpecType, Fields)| {
        *kind == SpecType::Relationship && fields.text("variability") != "uniform"
    };
    if specs.get(path).is_some_and(is_varying) { VARYING.into() } else { String::new() }
}

fn outline<'a>(kind: SpecType, fields: &'a Fields, all: &mut Vec<Splice<'a>>) -> Result<Vec<(String, sdf::Value)>> {
    let mut mark = |splice| {
        all.push(splice);
        format!("{MARK}{}", all.len() - 1)
    };
    let is_uniform = fields.text("variability") == "uniform";
    let defines = kind == SpecType::Variant && !matches!(fields.text("specifier"), "" | "over");
    ensure!(!defines, Unsupported, "a variant with a specifier of its own needs a .usdc");
    let mut outline = Vec::new();
    for (name, datum) in fields {
        let value = match (name.as_str(), datum) {
            ("variability", _) => continue,
            // The writer would skip a field of this very name.
            ("typeName", _) if kind == SpecType::Variant => {
                outline.push((format!("{name} "), mark(Splice::Value(datum)).into()));
                continue;
            }
            // Every line of an attribute must repeat the word, and the writer repeats only the type.
            ("typeName", _) if is_uniform => sdf::Value::token(format!("uniform {}", fields.text(name))),
            _ if STRUCTURE.contains(&name.as_str()) => convert::field(name, datum)?,
            ("relocates" | "layerRelocates", _) => mark(Splice::Text(relocates(&fields.strings(name)))).into(),
            ("symmetryFunction", _) => mark(Splice::Text(fields.text(name).into())).into(),
            (name, Datum::Dictionary(pairs)) if SUBSTITUTIONS.contains(&name) => {
                mark(Splice::Text(print::substitutions(pairs)?)).into()
            }
            (_, Datum::Samples(samples)) if samples.is_empty() => sdf::Value::TimeSamples(Vec::new()),
            (_, Datum::Samples(_) | Datum::Column(..)) => {
                sdf::Value::TimeSamples(vec![(0.0, mark(Splice::Samples(datum)).into())])
            }
            (_, Datum::Edits(lists)) => sdf::Value::StringListOp(convert::edits(lists, |list| {
                Ok(list_splice(list, lists.contains_key("explicit")).map(&mut mark).into_iter().collect())
            })?),
            _ => mark(Splice::Value(datum)).into(),
        };
        outline.push((KEYWORDS.iter().find(|pair| pair.0 == name).map_or(name.as_str(), |pair| pair.1).into(), value));
    }
    Ok(outline)
}

/// Only an explicit list may be empty.
fn list_splice(list: &Datum, is_explicit: bool) -> Option<Splice<'_>> {
    let is_empty = list.typed().map(Typed::len) == Some(0) || *list == Datum::Links(Vec::new());
    if is_empty { is_explicit.then(|| Splice::Text("None".into())) } else { Some(Splice::Value(list)) }
}

fn relocates(paths: &[&str]) -> String {
    let pairs: Vec<_> = paths.as_chunks().0.iter().map(|[from, to]| format!("<{from}>: <{to}>")).collect();
    format!("{{{}}}", pairs.join(", "))
}

fn without_shelters(outline: &str) -> impl Iterator<Item = &str> {
    let mut indents = Vec::new();
    outline.lines().filter(move |line| {
        let (text, indent) = (line.trim_start(), line.len() - line.trim_start().len());
        if text.contains(SHELTER) {
            indents.push(indent);
        }
        let is_own = indents.last() == Some(&indent);
        indents.pop_if(|_| is_own && text == "}");
        !is_own
    })
}

fn splice(line: &str, splices: &[Splice], store: &Store, out: &mut impl Write) -> Result<()> {
    let (indent, mut rest) = (&line[..line.len() - line.trim_start().len()], line);
    while let Some((before, after)) = rest.split_once(&format!("\"{MARK}")) {
        let (index, after) = after.split_once('"').unwrap_or_default();
        match index.parse().ok().and_then(|index: usize| splices.get(index)) {
            Some(Splice::Value(datum)) => {
                write!(out, "{before}")?;
                print_value(datum, indent, store, out)?;
            }
            Some(Splice::Text(text)) => write!(out, "{before}{text}")?,
            Some(Splice::Samples(samples)) => return print_samples(samples, indent, store, out),
            None => return Err(ErrorKind::Corrupt.because("a path holds a control character")),
        }
        rest = after;
    }
    Ok(writeln!(out, "{rest}")?)
}

fn print_samples(samples: &Datum, indent: &str, store: &Store, out: &mut impl Write) -> Result<()> {
    for (time, datum) in samples.timed() {
        write!(out, "{indent}{:?}: ", time + 0.0)?;
        print_value(&datum, indent, store, out)?;
        writeln!(out, ",")?;
    }
    Ok(())
}

fn print_value(datum: &Datum, indent: &str, store: &Store, out: &mut impl Write) -> Result<()> {
    match datum {
        Datum::Stored(stored) => print::datum(&Datum::Typed(store.load(*stored)?), indent, out),
        _ => print::datum(datum, indent, out),
    }
}
