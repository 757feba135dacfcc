//! The other files that a layer names. None is read.

use std::collections::BTreeSet;

use super::layer::{Datum, Fields, Layer, Lookup};
use super::package::is_layer;
use super::some_of;

/// Names them, except the textures among the `packaged` files.
pub fn notes(layer: &Layer, packaged: &[&str]) -> Vec<String> {
    let (mut layers, mut assets) = (BTreeSet::from_iter(layer.fields.strings("subLayers")), BTreeSet::new());
    let members = layer.prims.iter().flat_map(|prim| prim.members.iter().map(|member| &member.fields));
    let mut fields: Vec<&Fields> = members.chain(layer.prims.iter().map(|prim| &prim.fields)).collect();
    fields.push(&layer.fields);
    let mut stack: Vec<&Datum> = fields.into_iter().flat_map(Fields::values).collect();
    while let Some(datum) = stack.pop() {
        match datum {
            Datum::Typed(typed) if typed.ty.name() == "asset" => assets.extend(typed.strings()),
            Datum::Dictionary(entries) | Datum::Edits(entries) => {
                layers.insert(entries.text("templateAssetPath"));
                // An asset's identifier says where it came from, not what it needs.
                stack.extend(entries.iter().filter(|entry| entry.0 != "identifier").map(|entry| entry.1));
            }
            Datum::Links(links) => layers.extend(links.iter().map(|link| link.asset.as_str())),
            Datum::Samples(samples) => stack.extend(samples.iter().map(|sample| &sample.1)),
            _ => {}
        }
    }
    layers.extend(assets.iter().filter(|asset| is_layer(asset)));
    layers.remove("");
    let is_packaged = |asset: &str| packaged.contains(&asset.trim_start_matches("./"));
    assets.retain(|asset| !asset.is_empty() && !layers.contains(asset) && !is_packaged(asset));
    let note = |names: BTreeSet<&str>, text: &str| (!names.is_empty()).then(|| format!("{text}: {}", some_of(names)));
    let layers = note(layers, "these layers are named as before, but are not read or compressed");
    layers.into_iter().chain(note(assets, "these textures and other files are named, but not included")).collect()
}
