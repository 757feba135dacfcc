//! The fields that `openusd` must understand to print a layer's outline, as its values.

use openusd::sdf::{LayerOffset, ListOp, Path, Permission, Specifier, Value, Variability};

use super::layer::{Datum, EDITS, Fields};
use super::types::Typed;
use crate::error::{Result, bail};

pub fn field(name: &str, datum: &Datum) -> Result<Value> {
    let strings: Vec<&str> = datum.typed().into_iter().flat_map(Typed::strings).collect();
    let paths = |list: &Datum| Ok(list.typed().into_iter().flat_map(Typed::strings).map(Path::from).collect());
    Ok(match (name, &strings[..], datum) {
        ("specifier", ["def"], _) => Specifier::Def.into(),
        ("specifier", ["over"], _) => Specifier::Over.into(),
        ("specifier", ["class"], _) => Specifier::Class.into(),
        ("variability", ["varying"], _) => Variability::Varying.into(),
        ("variability", ["uniform"], _) => Variability::Uniform.into(),
        ("permission", ["public"], _) => Permission::Public.into(),
        ("permission", ["private"], _) => Permission::Private.into(),
        ("specifier" | "variability" | "permission", ..) => bail!(Corrupt, "{strings:?} is no {name}"),
        ("subLayerOffsets", _, Datum::Typed(offsets)) => {
            let bytes = offsets.pack();
            let offsets = bytes.chunks_exact(size_of::<LayerOffset>()).map(bytemuck::pod_read_unaligned);
            Value::LayerOffsetVec(offsets.collect())
        }
        ("subLayers", ..) => Value::StringVec(strings.into_iter().map(String::from).collect()),
        ("custom", _, Datum::Typed(flag)) => Value::Bool(flag.value.number(0) != Some(0.0)),
        ("typeName", [token], _) => Value::token(*token),
        (_, _, Datum::Typed(tokens)) if tokens.ty.array => Value::token_vec(strings),
        (_, _, Datum::Edits(lists)) => Value::PathListOp(edits(lists, paths)?),
        (_, _, Datum::Block) => Value::ValueBlock,
        _ => bail!(Corrupt, "{name} has a value of the wrong type"),
    })
}

/// A list operation, with its items made by `items`.
pub fn edits<'a, T: Default + Clone + PartialEq>(
    lists: &'a Fields,
    mut items: impl FnMut(&'a Datum) -> Result<Vec<T>>,
) -> Result<ListOp<T>> {
    let [explicit, added, prepended, appended, deleted, ordered] =
        EDITS.map(|(edit, _)| lists.get(edit).map_or(Ok(Vec::new()), &mut items));
    Ok(ListOp {
        explicit: lists.contains_key("explicit"),
        explicit_items: explicit?,
        added_items: added?,
        prepended_items: prepended?,
        appended_items: appended?,
        deleted_items: deleted?,
        ordered_items: ordered?,
    })
}
