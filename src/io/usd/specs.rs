//! A layer as `openusd` sees it: a table of specs by path, each of which lists its children.

use std::collections::{BTreeMap, HashSet};

use openusd::sdf::SpecType;

use super::layer::{DEPTH, Datum, Fields, Layer, Lookup, Member, Prim, child_path};
use super::types::modern_name;
use crate::error::{Context, Result, bail, ensure};

pub type Specs = BTreeMap<String, (SpecType, Fields)>;

pub const PRIMS: &str = "primChildren";
pub const MEMBERS: &str = "propertyChildren";
pub const SETS: &str = "variantSetChildren";
pub const VARIANTS: &str = "variantChildren";

/// Follows the lists of children from the root. Every spec must be reached, and only once.
pub fn gather(mut specs: Specs) -> Result<Layer> {
    let mut layer = Layer { fields: take(&mut specs, "/", SpecType::PseudoRoot)?, prims: Vec::new() };
    let roots = names(&mut layer.fields, PRIMS).into_iter().rev();
    let mut stack: Vec<_> = roots.map(|name| (child_path("/", &name), name, None)).collect();
    while let Some((path, name, parent)) = stack.pop() {
        let fields = match name.starts_with('{') {
            true if name.ends_with("=}") => Fields::new(),
            true => take(&mut specs, &path, SpecType::Variant)?,
            false => take(&mut specs, &path, SpecType::Prim)?,
        };
        let mut prim = Prim { name, parent, fields, members: Vec::new() };
        for name in names(&mut prim.fields, MEMBERS) {
            let path = format!("{path}.{name}");
            let is_relationship = specs.get(&path).is_some_and(|spec| spec.0 == SpecType::Relationship);
            let mut fields = take(&mut specs, &path, kind(is_relationship))?;
            if let Some(modern) = modern_name(fields.text("typeName")) {
                fields.insert("typeName".into(), Datum::token(&modern));
            }
            prim.members.push(Member { name, is_relationship, fields });
        }
        let mut children = variants(&mut specs, &path, &mut prim.fields)?;
        children.extend(names(&mut prim.fields, PRIMS));
        stack.extend(children.into_iter().rev().map(|name| (child_path(&path, &name), name, Some(layer.prims.len()))));
        layer.prims.push(prim);
    }
    // Old files have an empty spec for each target of a relationship.
    if let Some((path, _)) = specs.iter().find(|(_, spec)| !spec.1.is_empty()) {
        bail!(Corrupt, "no prim lists {path:?}");
    }
    check(&layer)?;
    Ok(layer)
}

fn take(specs: &mut Specs, path: &str, kind: SpecType) -> Result<Fields> {
    match specs.remove(path) {
        Some((found, fields)) if found == kind => Ok(fields),
        _ => bail!(Corrupt, "{path:?} is missing, or is declared twice"),
    }
}

fn names(fields: &mut Fields, list: &str) -> Vec<String> {
    let names = fields.strings(list).into_iter().map(String::from).collect();
    fields.remove(list);
    names
}

fn variants(specs: &mut Specs, path: &str, fields: &mut Fields) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for set in names(fields, SETS) {
        let mut variants = names(&mut take(specs, &format!("{path}{{{set}=}}"), SpecType::VariantSet)?, VARIANTS);
        variants.resize(variants.len().max(1), String::new());
        all.extend(variants.iter().map(|variant| format!("{{{set}={variant}}}")));
    }
    Ok(all)
}

fn kind(is_relationship: bool) -> SpecType {
    if is_relationship { SpecType::Relationship } else { SpecType::Attribute }
}

/// The inverse of [`gather`].
pub fn scatter(layer: Layer) -> Result<Specs> {
    check(&layer)?;
    let (paths, mut lists) = (layer.paths(), BTreeMap::<(String, &str), Vec<String>>::new());
    let mut specs = Specs::from([("/".into(), (SpecType::PseudoRoot, layer.fields))]);
    for (mut prim, path) in layer.prims.into_iter().zip(&paths) {
        let mut list = |path: &str, list, name: &str| lists.entry((path.into(), list)).or_default().push(name.into());
        let parent = prim.parent.map_or("/", |parent| &paths[parent]);
        let own = if let Some((set, variant)) = prim.variant() {
            let set_path = format!("{parent}{{{set}=}}");
            if specs.insert(set_path.clone(), (SpecType::VariantSet, Fields::new())).is_none() {
                list(parent, SETS, set);
            }
            if variant.is_empty() {
                continue;
            }
            list(&set_path, VARIANTS, variant);
            SpecType::Variant
        } else {
            list(parent, PRIMS, &prim.name);
            // USD's fallback, where `openusd` would assume `def`.
            prim.fields.entry("specifier".into()).or_insert_with(|| Datum::token("over"));
            SpecType::Prim
        };
        for Member { name, is_relationship, fields } in prim.members {
            list(path, MEMBERS, &name);
            specs.insert(format!("{path}.{name}"), (kind(is_relationship), fields));
        }
        specs.insert(path.clone(), (own, prim.fields));
    }
    for ((path, list), names) in lists {
        specs.entry(path).or_default().1.insert(list.into(), Datum::strings("token[]", names));
    }
    Ok(specs)
}

pub fn is_identifier(name: &str) -> bool {
    let is_letter = |c: char| c == '_' || c.is_ascii_alphanumeric() || !c.is_ascii();
    name.chars().all(is_letter) && name.starts_with(|c: char| !c.is_ascii_digit())
}

/// Whether it is identifiers with colons between them.
pub fn is_namespaced(name: &str) -> bool {
    name.split(':').all(is_identifier)
}

/// Checks what `openusd` would write without a look, and USD then refuse.
fn check(layer: &Layer) -> Result<()> {
    check_fields(&layer.fields)?;
    let (mut depths, mut seen) = (Vec::new(), HashSet::new());
    for prim in &layer.prims {
        let depth = prim.parent.map_or(0, |parent| depths[parent] + 1);
        ensure!(depth < DEPTH, OverLimit, "{:?} lies more than {DEPTH} prims deep", prim.name);
        ensure!(seen.insert((prim.parent, &prim.name)), Corrupt, "{:?} is declared twice", prim.name);
        depths.push(depth);
        check_prim(prim).at(format_args!("{:?}", prim.name))?;
    }
    Ok(())
}

fn check_prim(prim: &Prim) -> Result<()> {
    let is_label = |name: &str| is_identifier(&format!("_{}", name.trim_start_matches('.').replace(['-', '|'], "_")));
    let is_variant = |(set, variant): (&str, &str)| prim.parent.is_some() && is_label(set) && is_label(variant);
    ensure!(prim.variant().map_or(is_identifier(&prim.name), is_variant), Corrupt, "this is no name for a prim");
    let schema = prim.schema();
    ensure!(
        schema.is_empty() || schema.replace("::", ".").split('.').all(is_identifier),
        Corrupt,
        "{schema:?} is no type of prim"
    );
    for Member { name, is_relationship, fields } in &prim.members {
        ensure!(is_namespaced(name), Corrupt, "{name:?} is no name for a property");
        let ty = fields.text("typeName");
        ensure!(*is_relationship || is_identifier(ty.trim_end_matches("[]")), Corrupt, "{name} has the type {ty:?}");
        check_fields(fields).at(name)?;
    }
    check_fields(&prim.fields)
}

fn check_fields(fields: &Fields) -> Result<()> {
    ensure!(fields.samples().iter().all(|sample| sample.0.is_finite()), Corrupt, "a sample's time is not finite");
    for (name, datum) in fields {
        if ["specifier", "variability", "permission"].contains(&name.as_str()) {
            super::convert::field(name, datum)?;
        }
        ensure!(is_namespaced(name), Corrupt, "{name:?} is no name for a field");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only a damaged binary file has one. It could be compressed, and then not written back.
    #[test]
    fn a_word_of_another_field_is_refused_on_the_way_in() {
        let check = |name: &str| check_fields(&[(name.into(), Datum::token("private"))].into());
        assert!(check("permission").is_ok() && check("variability").is_err() && check("specifier").is_err());
    }
}
