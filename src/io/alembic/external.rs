//! The instances whose source lies in another archive, as in a layer.

use super::INSTANCE_SOURCE;
use crate::error::Result;
use crate::io::external::{External, each_change};
use crate::scene::{Kind, Source, Value};

/// The path of a source that was found is no property, so every such property names one that was not.
pub fn of_scene(source: &mut dyn Source) -> Result<External> {
    let scene = source.scene();
    let is_path = |&property: &usize| scene.properties[property].kind == Kind::Text;
    let paths: Vec<usize> = scene.named(INSTANCE_SOURCE).into_iter().flatten().filter(is_path).collect();
    let mut found = External::default();
    each_change(source, &paths, |frame, changed| {
        for path in changed.iter().filter_map(|&property| frame.values[property].as_ref()).map(Value::bytes) {
            found.instance_sources.insert(String::from_utf8_lossy(path).trim_end_matches('\0').into());
        }
    })?;
    Ok(found)
}
