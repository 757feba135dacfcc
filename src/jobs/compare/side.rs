//! Opening the two animations, and what an `.i3d` file knows beyond its frames.

use std::path::Path;

use crate::PropertySummary;
use crate::compare::Pairing;
use crate::error::{Context, Result, ensure};
use crate::io::{self, Format, Input, ReadOptions};
use crate::jobs::open_decoder;

/// One of the two animations.
pub struct Side {
    pub name: String,
    pub input: Input,
    /// One for each property of an `.i3d` file; empty for any other format.
    summaries: Vec<PropertySummary>,
}

impl Side {
    pub fn open_both(paths: [&Path; 2], mesh: Option<&Path>) -> Result<[Self; 2]> {
        let is_cache = |path: &Path| matches!(Format::of(path), Ok(Format::Pc2 | Format::Mdd));
        ensure!(
            mesh.is_none() || paths.into_iter().any(is_cache),
            BadArgument,
            "neither is a PC2 or MDD; leave out --mesh"
        );
        let packed = [Self::open_i3d(paths[0])?, Self::open_i3d(paths[1])?];
        // An MDD counts in seconds, and must get the frame numbers that it had when it was compressed.
        let fps = packed.iter().flatten().find_map(|side| side.input.source.scene().fps);
        let open = |path: &Path| {
            let input = io::open(path, &ReadOptions { mesh: mesh.filter(|_| is_cache(path)).map(Into::into), fps })?;
            Result::Ok(Self { name: path.display().to_string(), input, summaries: Vec::new() })
        };
        let [source, copy] = packed;
        Ok([source.map_or_else(|| open(paths[0]), Ok)?, copy.map_or_else(|| open(paths[1]), Ok)?])
    }

    fn open_i3d(path: &Path) -> Result<Option<Self>> {
        if io::is_folder(path) || !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("i3d")) {
            return Ok(None);
        }
        let (mut decoder, name) = (open_decoder(path)?, path.display().to_string());
        let summaries = decoder.summary().at(&name)?.properties;
        Ok(Some(Self { name, input: Input { source: Box::new(decoder), files: vec![path.into()] }, summaries }))
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.input.source.notes().into_iter().map(|note| format!("{}: {note}", self.name))
    }
}

/// The bound that an `.i3d` file states for a property of the source; the copy's if both do.
pub fn stored_tolerance(sides: &[Side; 2], pairing: &Pairing, property: usize) -> Option<f64> {
    summaries(sides, pairing, property).filter_map(|(_, summary)| summary.tolerance).last()
}

/// What each side that is an `.i3d` file says about a property of the source, with that side's index.
fn summaries<'a>(
    sides: &'a [Side; 2],
    pairing: &Pairing,
    property: usize,
) -> impl Iterator<Item = (usize, &'a PropertySummary)> {
    let pair = pairing.properties.iter().copied().find(|pair| pair[0] == property);
    (0..2).filter_map(move |side| Some((side, sides[side].summaries.get(pair?[side])?)))
}

/// The cuts of both sides that lie among the compared frames, in the source's numbers.
pub fn cuts(sides: &[Side; 2], pairing: &Pairing, property: usize) -> Vec<f64> {
    let times = sides.each_ref().map(|side| side.input.source.times());
    let renumber = |side: usize, cut: f64| {
        let after = pairing.frames.partition_point(|pair| times[side][pair[side]] < cut);
        pairing.frames.get(after).filter(|_| after > 0).map(|pair| times[0][pair[0]])
    };
    let all =
        summaries(sides, pairing, property).flat_map(|(side, found)| found.cuts.iter().map(move |&cut| (side, cut)));
    all.filter_map(|(side, cut)| renumber(side, cut)).collect()
}
