//! The options of `compress`, which other front ends read with the same parser.

use clap::{Args, Command, FromArgMatches};

use super::args::Encoding;
use crate::encode::{Options, Preset};
use crate::io::ReadOptions;
use crate::jobs::{AdapterChoice, FrameRange, Unit, compress};
use crate::{Error, ErrorKind};

/// The options of `compress`, without its paths.
#[derive(Args)]
pub struct Settings {
    #[command(flatten)]
    encoding: Encoding,
    /// Fail rather than use the CPU
    #[arg(long)]
    no_fallback: bool,
    /// Use fixed settings in place of a tolerance and an effort
    #[arg(long, value_enum, conflicts_with_all = ["tolerance", "effort"])]
    preset: Option<Preset>,
    /// The most bytes for each file, as in 2MB; the tolerance is then the finest that fits
    #[arg(long, value_name = "SIZE", conflicts_with = "preset", value_parser = |text: &str| parse_size::parse_size(text))]
    size: Option<u64>,
    /// Only the objects whose name or path matches, with all below them; * and ? are wildcards
    #[arg(long, value_name = "PATTERN")]
    object: Vec<String>,
    /// Leave out an attribute, such as normals, uvs or velocities; * and ? are wildcards
    #[arg(long, value_name = "PROPERTY")]
    drop: Vec<String>,
    /// Only these frames, in the source's own numbers; such parts can be joined
    #[arg(long, value_name = "A-B", allow_hyphen_values = true)]
    frames: Option<FrameRange>,
    /// The frame rate, as 24 or 30000/1001; it labels and never resamples
    #[arg(long, value_name = "N", value_parser = frame_rate)]
    fps: Option<f64>,
    /// The source's unit: um, mm, cm, m, km, in or ft
    #[arg(long, value_name = "U")]
    units: Option<Unit>,
    /// The most frames between two cuts; fewer seek faster
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=510))]
    segment_frames: Option<u16>,
    /// The memory to plan for, for all clips together; large meshes are cut smaller to fit
    #[arg(long, value_name = "SIZE", default_value = "4GiB", value_parser = |text: &str| parse_size::parse_size(text))]
    memory: u64,
    /// Skip outputs that were made from the same input and options, and replace earlier bakes that lose nothing by it
    #[arg(long, short)]
    update: bool,
    /// Replace existing outputs
    #[arg(long, short)]
    force: bool,
}

impl Settings {
    /// Reads words such as `--effort=fast`.
    pub fn from_words(words: Vec<String>) -> Result<Self, Error> {
        let found = Self::augment_args(Command::new("compress")).no_binary_name(true).try_get_matches_from(words);
        found.and_then(|found| Self::from_arg_matches(&found)).map_err(|error| {
            // The usage and the tips that follow are for a terminal.
            let text = error.to_string();
            ErrorKind::BadArgument.because(text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default())
        })
    }

    /// The request, the adapter, and whether that is to fail rather than fall back.
    pub fn into_parts(self) -> (compress::Request, AdapterChoice, bool) {
        let Encoding { mesh, tolerance, effort, adapter, check } = self.encoding;
        let segment_frames = self.segment_frames.map(usize::from);
        let request = compress::Request {
            read: ReadOptions { mesh, fps: self.fps },
            unit: self.units,
            tolerances: tolerance,
            size: self.size,
            objects: self.object,
            dropped: self.drop,
            frames: self.frames,
            options: Options {
                effort,
                preset: self.preset,
                segment_frames,
                memory: self.memory,
                check,
                ..Options::default()
            },
            force: self.force,
            update: self.update,
        };
        (request, adapter, self.no_fallback)
    }
}

fn frame_rate(text: &str) -> Result<f64, &'static str> {
    let (frames, seconds) = text.split_once('/').unwrap_or((text, "1"));
    let rate = frames.parse::<f64>().ok().zip(seconds.parse::<f64>().ok()).map(|(frames, seconds)| frames / seconds);
    rate.filter(|rate| *rate > 0.0 && rate.is_finite()).ok_or("write a positive rate, as in 24 or 30000/1001")
}
