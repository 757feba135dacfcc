//! Opening the two animations, and what an `.i3d` file knows beyond its frames.

use std::path::Path;

use super::turned::Turned;
use crate::PropertySummary;
use crate::compare::Pairing;
use crate::error::{Context, Result, ensure};
use crate::io::{self, External, Format, Input, Merged, ReadOptions, quarter_turn, up_axis};
use crate::jobs::precision::{Origins, Restored};
use crate::jobs::{errors, open_decoder};
use crate::scene::Source;
use crate::scene::view::Placed;

/// One of the two animations.
pub struct Side {
    pub name: String,
    pub input: Input,
    /// One for each property of an `.i3d` file; empty for any other format.
    summaries: Vec<PropertySummary>,
    /// What an `.i3d` file refers to. The reader of any other format says so itself.
    external: External,
}

impl Side {
    /// Both in world space. A scene is merged if the other side is in a format for single meshes.
    pub fn open_both(paths: [&Path; 2], read: &ReadOptions) -> Result<[Self; 2]> {
        let is_cache = |path: &Path| Format::of(path).is_ok_and(Format::is_cache);
        let fits = read.mesh.is_none() || paths.into_iter().any(is_cache);
        ensure!(fits, BadArgument, "neither is a PC2, an MDD or a NumPy array; leave out --mesh");
        let packed = [Self::open_i3d(paths[0])?, Self::open_i3d(paths[1])?];
        // A file that counts in seconds must get the frame numbers that it had when it was compressed.
        let fps = read.fps.or(packed.iter().flatten().find_map(|side| side.input.source.scene().fps));
        let merges = paths.into_iter().any(|path| Format::of(path).is_ok_and(|format| !format.holds_scenes()));
        let open = |side: Option<Self>, path: &Path| -> Result<(Self, Option<u8>)> {
            let options = ReadOptions { mesh: read.mesh.clone().filter(|_| is_cache(path)), fps };
            let side = match side {
                Some(side) => side,
                None => Self {
                    name: path.display().to_string(),
                    input: io::open(path, &options)?,
                    summaries: Vec::new(),
                    external: External::default(),
                },
            };
            let up = up_axis(side.input.source.scene());
            Ok((side.in_world(merges).at(path.display())?, up))
        };
        let [source, copy] = packed;
        let (source, source_up) = open(source, paths[0])?;
        let (mut copy, copy_up) = open(copy, paths[1])?;
        // A z-up USD and the Alembic made of it show the same scene, in coordinates a quarter turn apart.
        if let Some(turn) = copy_up.zip(source_up).and_then(|(from, to)| quarter_turn(from, to)) {
            copy.input.source = Box::new(Turned { source: copy.input.source, turn });
        }
        Ok([source, copy])
    }

    fn in_world(mut self, merges: bool) -> Result<Self> {
        if merges && !io::is_single_mesh(self.input.source.scene()) {
            // Its objects have a tolerance and cuts each, and the whole has neither.
            (self.input.source, self.summaries) = (Box::new(Merged::new(self.input.source)?), Vec::new());
        }
        let placed = Placed::new(self.input.source)?;
        self.summaries = placed.originals().filter_map(|property| self.summaries.get(property).cloned()).collect();
        self.input.source = Box::new(placed);
        Ok(self)
    }

    fn open_i3d(path: &Path) -> Result<Option<Self>> {
        if io::is_folder(path) || !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("i3d")) {
            return Ok(None);
        }
        let (mut decoder, name) = (open_decoder(path, None)?, path.display().to_string());
        let mut summaries = decoder.summary().at(&name)?.properties;
        let stated = errors::Stated::new(decoder.scene());
        for (property, summary) in summaries.iter_mut().enumerate() {
            summary.tolerance = summary.tolerance.map(|bound| stated.tolerance(property, bound));
        }
        let external = External::of(&mut decoder).at(&name)?;
        decoder.read_ahead(0..decoder.times().len()).at(&name)?;
        let input =
            Input { source: Box::new(Restored::new(Box::new(decoder), Origins::Added)), files: vec![path.into()] };
        Ok(Some(Self { name, input, summaries, external }))
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let notes = self.input.source.notes().into_iter().chain(self.external.notes());
        notes.map(|note| format!("{}: {note}", self.name))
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
    let pair = pairing.properties.binary_search_by_key(&property, |pair| pair[0]).ok().map(|at| pairing.properties[at]);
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
