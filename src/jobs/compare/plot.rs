//! The picture of each frame's error.

use std::fs::File;
use std::path::Path;

use crate::compare::FrameError;
use crate::error::{Result, ensure};
use crate::io::chart::{Axis, Chart, Level, Line, Marks, Scale};
use crate::io::{self, Staging};
use crate::jobs::ErrorReport;

/// Claims the file, so that a refusal comes before the work.
pub fn create(path: &Path, staging: &mut Staging) -> Result<File> {
    staging.check(path)?;
    let is_svg =
        !io::is_folder(path) && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg"));
    ensure!(is_svg, Unsupported, "{}: a plot is drawn as SVG; give it a name that ends in .svg", path.display());
    staging.create(path)
}

pub fn chart(title: &str, error: &ErrorReport, frames: &[FrameError], cuts: Vec<f64>) -> Chart {
    let line = |name: &str, of: fn(&FrameError) -> f64| Line {
        name: name.into(),
        points: frames.iter().map(|frame| [frame.time, of(frame)]).collect(),
    };
    Chart {
        title: title.into(),
        x: Axis::new("frame", Scale::Linear),
        y: Axis::new(format!("error in the {}", error.name()), Scale::FromZero),
        lines: vec![line("worst", |frame| frame.worst), line("RMS", |frame| frame.rms)],
        levels: error.tolerance.map(|y| Level { name: "tolerance".into(), y }).into_iter().collect(),
        marks: Marks { name: "cuts".into(), xs: cuts },
    }
}
