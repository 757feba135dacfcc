//! Showing a file as a USD layer without decompressing it, which is what the USD plugin does.

use std::fs::File;
use std::path::Path;

use super::conversion::{self, OwnKeys};
use super::open_decoder;
use super::precision::{Origins, Restored};
use crate::decode::shared::Shared;
use crate::error::{Context, Result};
use crate::io::{Format, LiveLayer};
use crate::scene::Source;

/// The layer that `decompress` would write as a `.usdc`. Opening it decodes no lossy sample.
pub fn open(path: &Path) -> Result<LiveLayer> {
    let file = Shared::new(open_decoder(path, None)?);
    let mut blank = for_usd(file.blank()).at(path.display())?;
    let sources = Box::new(move || for_usd(file.handle()));
    if is_from_usd(&*blank) {
        return LiveLayer::restored(&mut *blank, sources).at(path.display());
    }
    let due = OwnKeys::new(&*blank).among(blank.times());
    LiveLayer::built(blank, |frame| due.properties(frame), sources).at(path.display())
}

fn is_from_usd(source: &dyn Source) -> bool {
    source.scene().origin == Format::Usd.origin()
}

fn for_usd(file: Shared<File>) -> Result<Box<dyn Source + Send>> {
    let source = Box::new(Restored::new(Box::new(file), Origins::Kept));
    if is_from_usd(&*source) { Ok(source) } else { conversion::for_format(source, Format::Usd) }
}
