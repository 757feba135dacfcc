//! Whether parts belong together, and in which order.

use std::io::{Read, Seek};

use super::Part;
use crate::error::{Result, bail, ensure};
use crate::format::container::Tag;
use crate::format::index::{Index, Recipe};
use crate::scene::Timing;

/// Sorts the parts and checks them. A bridge that does not lead to the next part is dropped.
pub fn sort(parts: &mut [Part<impl Read + Seek>]) -> Result<()> {
    let is_empty = |index: &Index| index.times.is_empty() || index.bridge.iter().any(|it| it.times.is_empty());
    if let Some(empty) = parts.iter().find(|part| is_empty(&part.index)) {
        bail!(BadArgument, "{} has no frames", empty.file.name);
    }
    parts.sort_by(|a, b| a.index.times[0].total_cmp(&b.index.times[0]));
    for number in 1..parts.len() {
        let [earlier, later] = &mut parts[number - 1..=number] else { unreachable!("the range has two") };
        let names = format!("{} and {}", earlier.file.name, later.file.name);
        check_alike(&earlier.index, &later.index, &names)?;
        check_joint(&mut earlier.index, &later.index, &names)?;
        ensure!(
            shaded_constants(earlier)? == shaded_constants(later)?,
            BadArgument,
            "{names} coded a still mesh differently, and its normals rest on that; delete them, and use one adapter"
        );
    }
    Ok(())
}

fn check_alike(a: &Index, b: &Index, names: &str) -> Result<()> {
    let sources = [a, b].map(|index| index.recipe.as_ref().map(|recipe| recipe.source));
    ensure!(sources[0] == sources[1], BadArgument, "{names} are from different sources, or versions of one");
    let [ours, theirs] = [a, b].map(|index| match &index.recipe {
        Some(Recipe { options, .. }) if !options.is_empty() => format!("`{options}`"),
        _ => "the defaults".into(),
    });
    ensure!(ours == theirs, BadArgument, "{names} have different options: {ours} and {theirs}");
    let tolerances = [a, b].map(|index| {
        let own = &index.tracks[..index.scene.properties.len()];
        Vec::from_iter(own.iter().map(|track| track.tolerance))
    });
    ensure!(
        a.scene == b.scene && tolerances[0] == tolerances[1],
        BadArgument,
        "{names} differ in their objects or tolerances; compress them with one version of i3d-gpu"
    );
    Ok(())
}

fn check_joint(earlier: &mut Index, later: &Index, names: &str) -> Result<()> {
    let (end, start) = (earlier.times[earlier.times.len() - 1], later.times[0]);
    ensure!(end < start, BadArgument, "{names} overlap: one ends at frame {end}, and the other starts at {start}");
    let leads_on = |index: &Index| index.beside[1] == Some(start) && later.beside[0] == index.times.last().copied();
    let next = earlier.beside[1];
    earlier.bridge.take_if(|bridge| !leads_on(bridge) || bridge.times.first().copied() != next);
    if leads_on(earlier) || earlier.bridge.is_some() {
        return Ok(());
    }
    match next.zip(later.beside[0]) {
        Some((first, last)) if first < last => {
            bail!(BadArgument, "{names} leave a gap; compress a part with --frames {first}-{last}")
        }
        Some((first, last)) if first == last => {
            bail!(BadArgument, "{names} leave a gap; compress a part with --frames {first}")
        }
        _ => bail!(BadArgument, "{names} do not meet: neither was made as the other's neighbour at {end} and {start}"),
    }
}

/// The chunks of the constant positions that changing normals are coded against. Only the first part's are kept.
fn shaded_constants(Part { file, index }: &mut Part<impl Read + Seek>) -> Result<Vec<Vec<u8>>> {
    let (properties, positions) = (&index.scene.properties, index.scene.positions());
    let normals = properties.iter().zip(&index.tracks).filter(|(it, track)| track.tag(it.kind) == Tag::Normals);
    let shaded = normals.filter(|(it, _)| it.timing != Timing::Constant).filter_map(|(it, _)| positions[it.object]);
    let source = |property: usize| index.tracks[property].sole_source().map_or(property, |(original, _)| original);
    let constants = shaded.filter(|&it| properties[it].timing == Timing::Constant);
    let segments = constants.flat_map(|it| &index.tracks[source(it)].segments);
    segments.flat_map(|segment| segment.chunks()).map(|(tag, id)| file.read(tag, id)).collect()
}
