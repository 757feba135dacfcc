//! Writing a file's frames to an outside format.

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Serialize;

use super::{FrameRange, Progress, frames, open_decoder};
use crate::error::{Context, Result};
use crate::io::{self, Format, Staging, Target};
use crate::scene::{Frame, Scene, Source};

/// How to decompress.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Where to write the base mesh, as an OBJ.
    pub mesh: Option<PathBuf>,
    /// The frames to write; none gives all.
    pub frames: Option<FrameRange>,
    /// Whether existing outputs may be replaced.
    pub force: bool,
}

/// What was written.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Report {
    pub input: String,
    pub output: String,
    pub frames: usize,
    pub bytes: u64,
    pub seconds: f64,
    pub notes: Vec<String>,
}

/// Writes the frames of `input` in the format that `output` names. All outputs appear together or not at all.
pub fn run(input: &Path, output: &Path, request: &Request, progress: &dyn Progress) -> Result<Report> {
    let start = Instant::now();
    let (mut decoder, format) = (open_decoder(input)?, Format::of(output)?);
    let (scene, range) =
        (decoder.scene().clone(), frames::select(decoder.times(), request.frames).at(input.display())?);
    let mut staging = Staging::new(request.force, &[input.into()]);
    if let Some(path) = &request.mesh {
        // A cache's base mesh belongs to the whole clip, and may be its first frame. A sequence has no such thing.
        let from_cache = scene.properties.iter().any(|property| property.name == io::REST_POSITIONS);
        let index = if from_cache { 0 } else { range.start };
        io::write_base_mesh(path, &scene, &decoder.frame(index).at(input.display())?, &mut staging)?;
    }

    let times = &decoder.times()[range.clone()];
    let mut sink =
        io::create(&Target { path: output, name: &io::clip_name(input), scene: &scene, times }, &mut staging)?;
    let mut losses =
        Losses { scene: &scene, format, base_mesh: request.mesh.is_some(), first: None, names: Vec::new() };
    for (done, index) in (1..).zip(range.clone()) {
        let frame = decoder.frame(index).at(input.display())?;
        sink.push(&frame)?;
        losses.add(frame);
        progress.advance(done, range.len());
    }
    let mut notes = sink.finish()?;
    notes.extend(losses.note());
    let bytes = staging.commit()?;
    let [input, output] = [input, output].map(|path| path.display().to_string());
    Ok(Report { input, output, frames: range.len(), bytes, seconds: start.elapsed().as_secs_f64(), notes })
}

/// What the frames have that the outputs cannot hold.
struct Losses<'a> {
    scene: &'a Scene,
    format: Format,
    base_mesh: bool,
    first: Option<Frame>,
    names: Vec<&'a str>,
}

impl Losses<'_> {
    fn add(&mut self, frame: Frame) {
        let first = self.first.get_or_insert_with(|| frame.clone());
        for (index, (property, value)) in self.scene.properties.iter().zip(&frame.values).enumerate() {
            // A base mesh has room for one sample only.
            let kept = value.is_none()
                || io::keeps(self.format, false, &property.name)
                || (io::keeps(self.format, self.base_mesh, &property.name) && *value == first.values[index]);
            let has_faces = frame.vertices(index).is_some_and(|sample| !sample.topology.sizes().is_empty());
            let faces = (has_faces && self.format != Format::Obj && !self.base_mesh).then_some("faces");
            for name in faces.into_iter().chain((!kept).then_some(property.name.as_str())) {
                if !self.names.contains(&name) {
                    self.names.push(name);
                }
            }
        }
    }

    fn note(mut self) -> Option<String> {
        let hint = if self.base_mesh || self.names.is_empty() { "" } else { "; --write-mesh saves the base mesh" };
        self.names.extend(self.scene.fps.filter(|_| self.format != Format::Mdd).map(|_| "the frame rate"));
        self.names.extend(self.scene.metres_per_unit.map(|_| "the unit"));
        (!self.names.is_empty()).then(|| format!("the output leaves out {}{hint}", self.names.join(", ")))
    }
}
