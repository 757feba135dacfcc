//! The other files that a clip refers to: layers, which may hold more of its geometry, and textures.
//!
//! None of them is ever read. Their names come from what the clip holds, so any `.i3d` file can give them.

use std::collections::{BTreeSet, HashMap};

use super::{Format, alembic, obj, ply, sequence, usd};
use crate::error::Result;
use crate::scene::{Frame, Source, Sweep};

/// What a clip refers to, under the names that its source gave.
#[derive(Debug, Default)]
pub struct External {
    /// USD's sublayers, references, payloads and value clips that the clip does not hold.
    pub layers: BTreeSet<String>,
    /// The layers of a `.usdz` besides its root. The clip holds their bytes, and does not show what is in them.
    pub packaged_layers: BTreeSet<String>,
    /// The paths of Alembic objects that instances show, and that lie in another archive.
    pub instance_sources: BTreeSet<String>,
    /// Textures, material libraries and other files that the clip does not hold.
    pub assets: BTreeSet<String>,
}

impl External {
    /// Reads only the properties that can name a file.
    pub fn of(source: &mut dyn Source) -> Result<Self> {
        match source.scene().origin.as_str() {
            usd::ORIGIN => usd::external(source),
            alembic::ORIGIN => alembic::external(source),
            ply::ORIGIN => ply::external(source),
            _ => obj::external(source),
        }
    }

    /// The same as notes, unless the writer of `format` gives them itself.
    pub fn notes_for(source: &mut dyn Source, format: Format) -> Result<Vec<String>> {
        let is_own = source.scene().origin == format.origin();
        if is_own && matches!(format, Format::Usd | Format::Obj | Format::Ply) {
            return Ok(Vec::new());
        }
        Ok(Self::of(source)?.notes())
    }

    /// The notes on geometry that the clip may lack or not show.
    pub fn geometry_notes(&self) -> Vec<String> {
        let kinds = [
            (&self.layers, "these layers are referred to, but not stored, so what they add is missing"),
            (&self.packaged_layers, "these layers of the package are stored, but only a .usdz shows what they add"),
            (&self.instance_sources, "instances show these objects of another archive, which are not stored"),
        ];
        let note = |(names, text): (&BTreeSet<String>, &str)| {
            format!("{text}: {}", usd::some_of(names.iter().map(String::as_str)))
        };
        kinds.into_iter().filter(|(names, _)| !names.is_empty()).map(note).collect()
    }

    /// A note for each kind that there is.
    pub fn notes(&self) -> Vec<String> {
        self.geometry_notes().into_iter().chain(sequence::external_note(&self.assets)).collect()
    }
}

/// Calls `visit` with each frame in which any of these properties has a new value, and with those that have.
pub(super) fn each_change(
    source: &mut dyn Source,
    properties: &[usize],
    mut visit: impl FnMut(&Frame, &[usize]),
) -> Result<()> {
    if properties.is_empty() {
        return Ok(());
    }
    let mut sweep = Sweep::of(source, properties.iter().copied());
    let mut latest = HashMap::new();
    for index in 0..source.times().len() {
        sweep.read(source, index)?;
        let values = &sweep.frame.values;
        let is_new = |&it: &usize| latest.insert(it, values[it].clone()).as_ref() != Some(&values[it]);
        let changed = Vec::from_iter(sweep.sampled.iter().copied().filter(is_new));
        if !changed.is_empty() {
            visit(&sweep.frame, &changed);
        }
    }
    Ok(())
}
