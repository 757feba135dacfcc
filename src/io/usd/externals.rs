//! The other files that a layer names. None is read.

use super::layer::{Datum, Fields, Layer, Lookup, Prim};
use super::native::{Natives, Slot};
use super::package::is_layer;
use crate::error::Result;
use crate::io::external::{External, each_change};
use crate::scene::{Kind, Source, Value};

/// The notes on a whole layer, which lies in a package with these other files.
pub fn notes(layer: &Layer, packaged: &[&str]) -> Vec<String> {
    let mut found = External::default();
    add_layer(&mut found, &layer.fields, &layer.prims);
    without_packaged(found, packaged).notes()
}

/// What a scene that came from USD refers to.
pub fn of_scene(source: &mut dyn Source) -> Result<External> {
    let scene = source.scene();
    let mut natives = Natives::default();
    let header = natives.header(&scene.native)?;
    let prims = natives.prims(scene)?;
    let mut found = External::default();
    add_layer(&mut found, &header.fields, &prims);

    // An asset attribute that is long or that changes has its values in a property.
    let mut packaged = Vec::new();
    let mut paths = Vec::new();
    for (index, property) in scene.properties.iter().enumerate() {
        match Slot::read(&property.native)? {
            Some(Slot::File(name)) => packaged.push(name),
            Some(Slot::Values(name) | Slot::Default(name)) if property.kind == Kind::Text => {
                let ty = prims[property.object].member(&name).and_then(|member| member.ty());
                paths.extend(ty.is_some_and(|ty| ty.name() == "asset").then_some(index));
            }
            _ => {}
        }
    }
    each_change(source, &paths, |frame, changed| {
        for text in changed.iter().filter_map(|&property| frame.values[property].as_ref()).map(Value::bytes) {
            String::from_utf8_lossy(text).split('\0').for_each(|asset| add_asset(&mut found, asset));
        }
    })?;
    Ok(without_packaged(found, &Vec::from_iter(packaged.iter().map(String::as_str))))
}

fn add_layer(found: &mut External, fields: &Fields, prims: &[Prim]) {
    found.layers.extend(fields.strings("subLayers").into_iter().map(String::from));
    let members = prims.iter().flat_map(|prim| prim.members.iter().map(|member| &member.fields));
    let all = members.chain(prims.iter().map(|prim| &prim.fields)).chain([fields]);
    let mut stack: Vec<&Datum> = all.flat_map(Fields::values).collect();
    while let Some(datum) = stack.pop() {
        match datum {
            Datum::Typed(typed) if typed.ty.name() == "asset" => {
                typed.strings().for_each(|asset| add_asset(found, asset));
            }
            Datum::Dictionary(entries) => {
                found.layers.insert(entries.text("templateAssetPath").into());
                // An asset's identifier says where it came from, not what it needs.
                stack.extend(entries.iter().filter(|entry| entry.0 != "identifier").map(|entry| entry.1));
            }
            Datum::Edits(_) => stack.extend(datum.added()),
            Datum::Links(links) => found.layers.extend(links.iter().map(|link| link.asset.clone())),
            Datum::Samples(samples) => stack.extend(samples.iter().map(|sample| &sample.1)),
            _ => {}
        }
    }
}

/// The layers of value clips are asset paths like any other.
fn add_asset(found: &mut External, asset: &str) {
    let names = if is_layer(asset) { &mut found.layers } else { &mut found.assets };
    if !names.contains(asset) {
        names.insert(asset.into());
    }
}

fn without_packaged(mut found: External, packaged: &[&str]) -> External {
    // A path into a package inside the package is `inner.usdz[file]`.
    let is_packaged = |path: &String| {
        let outermost = path.split('[').next().unwrap_or_default();
        packaged.contains(&outermost.trim_start_matches("./"))
    };
    found.layers.remove("");
    found.assets.retain(|asset| !asset.is_empty() && !found.layers.contains(asset) && !is_packaged(asset));
    (found.packaged_layers, found.layers) = std::mem::take(&mut found.layers).into_iter().partition(is_packaged);
    found
}
