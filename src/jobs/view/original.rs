//! The clip that the viewed file was made from.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use crate::Decoder;
use crate::error::{Context, Result, bail, ensure};
use crate::io::{Input, ReadOptions};
use crate::jobs::digest::Digest;
use crate::jobs::snapshot::{self, Snapshot};
use crate::jobs::{omission, precision};
use crate::scene::view::Retimed;
use crate::scene::{Affine, Frame, Place, Source, filled, find_frame};

pub struct Original {
    pub name: String,
    pub snapshot: Snapshot,
    digest: Digest,
    source: Retimed,
    places: Vec<Place>,
    /// For each object.
    positions: Vec<Option<usize>>,
    wanted: Vec<bool>,
    /// For each frame of the file, the source's.
    frames: Vec<usize>,
}

/// One frame of it.
pub struct Reference<'a> {
    original: &'a Original,
    frame: Frame,
    maps: Vec<Affine>,
}

impl Original {
    /// Fails unless it has the file's objects and frames.
    pub fn open(path: &Path, read: &ReadOptions, file: &Decoder<File>) -> Result<Self> {
        let (input, snapshot) = snapshot::open(path, &ReadOptions { fps: file.scene().fps, ..read.clone() })?;
        Self::new(path.display().to_string(), input, snapshot, file).at(path.display())
    }

    fn new(name: String, input: Input, snapshot: Snapshot, file: &Decoder<File>) -> Result<Self> {
        let digest = Digest::new(&input);
        let source = Retimed::new(omission::as_in(input.source, file.recipe())?, file.times().iter().copied());
        let (scene, ours) = (source.scene(), file.scene());
        let (places, positions, mut wanted) = (scene.places()?, scene.positions(), scene.movers());
        let shown = |places: &[Place]| Vec::from_iter(places.iter().map(|place| (place.object, place.parent)));
        // A lone object is named after its file.
        let is_named_alike =
            ours.objects.len() == 1 || scene.objects.iter().zip(&ours.objects).all(|(a, b)| a.name == b.name);
        let is_alike = is_named_alike && shown(&places) == shown(&ours.places()?);
        ensure!(is_alike, BadArgument, "its objects are not the file's; `compare` measures one scene against another");
        positions.iter().flatten().for_each(|&property| wanted[property] = true);
        let find = |&time: &f64| match find_frame(source.times(), time) {
            Some(index) => Ok(index),
            None => bail!(BadArgument, "it has no frame {time}, which the file has"),
        };
        let frames = file.times().iter().map(find).collect::<Result<_>>()?;
        Ok(Self { name, snapshot, digest, source, places, positions, wanted, frames })
    }

    /// A note if the file says that it was made from something else. This reads the whole source.
    pub fn doubt(&self, file: &Decoder<File>) -> Result<Option<String>> {
        // Format 1 has a digest of another kind.
        let Some(recipe) = file.recipe().filter(|_| file.version() > 1) else { return Ok(None) };
        let note = format!(
            "{} is not the {:?} that the file was made from, but another take, another export or a renamed copy",
            self.name, recipe.name
        );
        Ok((self.digest.get()? != recipe.source).then_some(note))
    }

    pub fn frame(&mut self, index: usize) -> Result<Reference<'_>> {
        let frame = filled(&mut self.source, self.frames[index], &self.wanted).at(&self.name)?;
        Ok(Reference { maps: self.source.scene().world(&self.places, &frame), frame, original: self })
    }
}

impl Reference<'_> {
    /// A place's map into world space, and its positions, of which the file has `count` from an `origin`.
    pub fn place(&self, place: usize, count: usize, origin: [f64; 3]) -> Result<(Affine, Arc<[f32]>)> {
        let (Original { name, source, places, positions, .. }, time) = (self.original, self.frame.time);
        let property = positions[places[place].object];
        let mut values = property.and_then(|property| self.frame.floats(property)).cloned().unwrap_or_default();
        let mut map = self.maps[place];
        // From the file's origin, `f32` holds a source's own numbers as well as it holds the file's.
        if let Some(numbers) = property.and_then(|property| source.unrounded(property)) {
            values = precision::subtract(&numbers, origin);
            map.0[3] = map.point(origin);
        }
        let (found, object) = (values.len() / 3, || source.scene().place_path(places, place));
        ensure!(
            found == count,
            BadArgument,
            "{name}: frame {time}: {:?} has {found} vertices, and {count} in the file",
            object()
        );
        Ok((map, values))
    }
}
