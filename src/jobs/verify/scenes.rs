//! Whether a file has its source's objects and properties, and which property is which.

use std::collections::{HashMap, VecDeque};

use crate::error::{Result, bail, ensure};
use crate::io::Format;
use crate::scene::{Object, Property, Scene};

/// For each property of the source, the file's of that name. The scenes must be alike.
pub fn pair(source: &Scene, format: Format, file: &Scene) -> Result<Vec<Option<usize>>> {
    check_objects(source, format, file)?;
    let is_own_format = source.origin == file.origin;
    // A sequence with plain numbers says nothing that a file could lack.
    let same_metadata = source.native.is_empty() || source.native == file.native;
    let metadata = if format.holds_scenes() || format.is_cache() { "metadata is" } else { "frames' names are" };
    ensure!(same_metadata || (format.is_cache() && !is_own_format), Corrupt, "the {metadata} not the source's");
    ensure!(file.fps.is_some() || source.fps.is_none(), Corrupt, "the file lacks the source's frame rate");

    let mut by_name = HashMap::<_, VecDeque<_>>::new();
    for (index, Property { object, name, .. }) in file.properties.iter().enumerate() {
        by_name.entry((object, name)).or_default().push_back(index);
    }
    let pairs =
        Vec::from_iter(source.properties.iter().map(|it| by_name.get_mut(&(&it.object, &it.name))?.pop_front()));
    for (number, wanted) in source.properties.iter().enumerate() {
        let Some(found) = pairs[number].map(|index| &file.properties[index]) else { continue };
        let is_alike = found.channels == wanted.channels && (!is_own_format || found.native == wanted.native);
        ensure!(is_alike, Corrupt, "the source's {} is declared in another way", source.describe(number));
    }
    Ok(pairs)
}

fn check_objects(source: &Scene, format: Format, file: &Scene) -> Result<()> {
    const ADVICE: &str = "`compare` measures one scene against another";
    // A lone mesh is named after its file, and the rest of it is the same in every such format.
    if !format.holds_scenes() {
        ensure!(file.objects.len() == 1, Corrupt, "the objects are not the source's; {ADVICE}");
        return Ok(());
    }
    let is_alike = |wanted: &Object, found: &Object| {
        *wanted == Object { stretch: wanted.stretch, slack: wanted.slack, ..found.clone() }
    };
    for (index, wanted) in source.objects.iter().enumerate() {
        if !file.objects.get(index).is_some_and(|found| is_alike(wanted, found)) {
            bail!(Corrupt, "the objects are not the source's, first at {:?}; {ADVICE}", source.path(index));
        }
    }
    if file.objects.len() > source.objects.len() {
        bail!(
            Corrupt,
            "the objects are not the source's, which has no {:?}; {ADVICE}",
            file.path(source.objects.len())
        );
    }
    Ok(())
}
