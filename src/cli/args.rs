//! The command line's grammar. Doc comments here are the help text.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::Settings;
use crate::encode::{Check, Effort};
use crate::jobs::{AdapterChoice, FrameRange, Tolerance, Unit};

/// Compresses baked vertex animation within a guaranteed error, on the GPU or the CPU
#[derive(Parser)]
#[command(name = "i3d-gpu", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print the report as JSON, one line per report
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    /// Print no report and no progress
    #[arg(long, short, global = true, display_order = 100)]
    pub quiet: bool,
    /// CPU threads [default: all]
    #[arg(long, global = true, value_name = "N", display_order = 100)]
    pub threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compress Alembic, USD, PC2, MDD, NumPy, or OBJ and PLY sequences to .i3d
    Compress(Compress),
    /// Write an .i3d file's frames in any format that compress reads
    Decompress(Decompress),
    /// Join the parts that compress --frames made into one file, without recoding
    Join {
        /// The parts, in any order
        #[arg(required = true, value_name = "PART.i3d")]
        parts: Vec<PathBuf>,
        /// The file to write
        #[arg(short, long)]
        output: PathBuf,
        /// Replace an earlier bake of the same clip, if the parts lack none of its frames
        #[arg(long, short)]
        update: bool,
        /// Replace an existing output
        #[arg(long, short)]
        force: bool,
    },
    /// Show what a file holds and where its bytes went
    Info {
        /// An .i3d file
        input: PathBuf,
        /// List every object and how it is coded
        #[arg(long, short)]
        all: bool,
    },
    /// Check every checksum and decode every frame; with the source, check that the file can stand in for it
    Verify {
        /// An .i3d file
        input: PathBuf,
        /// The clip that it was made from
        source: Option<PathBuf>,
        /// The source's base mesh [default: the OBJ of the same name beside it]
        #[arg(long, value_name = "BASE.obj", requires = "source")]
        mesh: Option<PathBuf>,
        /// Only these frames, in the source's own numbers, as for a part
        #[arg(long, value_name = "A-B", allow_hyphen_values = true)]
        frames: Option<FrameRange>,
    },
    /// Measure how far one animation lies from another
    Compare(Compare),
    /// Play a file in the browser; with the source, show where the error is
    View(View),
    /// List the GPU adapters
    Adapters,
    /// Time each stage on the CPU and on a GPU, and check the GPU's kernels
    Bench(Bench),
}

/// What `compress` and `bench` share.
#[derive(Args)]
pub struct Encoding {
    /// Faces and UVs for a PC2, MDD or NumPy array [default: the OBJ of the same name beside it]
    #[arg(long, value_name = "BASE.obj")]
    pub mesh: Option<PathBuf>,
    /// The farthest a vertex may move: 0.0005, 0.01% of the size, 0.5mm, or 0 for lossless. NAME is a pattern of
    /// objects or an attribute, as in normals=2deg [default: the smaller of 0.01% of the size and 2% of the median
    /// edge]
    #[arg(long, value_name = "[NAME=]T", allow_negative_numbers = true)]
    pub tolerance: Vec<Tolerance>,
    /// How hard to work for a smaller file
    #[arg(long, value_enum, default_value_t)]
    pub effort: Effort,
    /// auto, discrete, integrated, software, cpu, or part of an adapter's name; discrete:1 is the second of its kind
    #[arg(long, default_value = "auto")]
    pub adapter: AdapterChoice,
    /// How much of a GPU's work the CPU checks
    #[arg(long, value_enum, default_value_t)]
    pub check: Check,
}

#[derive(Args)]
pub struct Compress {
    /// One clip each: an .abc, .usd, .pc2, .mdd or .npy, a pattern such as cloth_####.obj, or a folder of OBJ or PLY
    /// files
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// The file to write, or a folder/ [default: NAME.i3d beside the input]
    #[arg(short, long)]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Args)]
pub struct Decompress {
    /// An .i3d file
    pub input: PathBuf,
    /// An .abc, .usd, .usda, .usdc, .usdz, .pc2, .mdd or .npy, a pattern such as cloth_####.obj or cloth_####.ply,
    /// or a folder/
    #[arg(short, long)]
    pub output: PathBuf,
    /// Also write the faces and UVs that a PC2, MDD or NumPy array needs
    #[arg(long, value_name = "BASE.obj")]
    pub write_mesh: Option<PathBuf>,
    /// Only these frames, in the source's own numbers
    #[arg(long, value_name = "A-B", allow_hyphen_values = true)]
    pub frames: Option<FrameRange>,
    /// Only the objects whose name or path matches, with all below them; * and ? are wildcards
    #[arg(long, value_name = "PATTERN")]
    pub object: Vec<String>,
    /// Refuse a file that could need more memory than this [default: the machine's]
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_size::parse_size(text))]
    pub memory: Option<u64>,
    /// Replace existing outputs
    #[arg(long, short)]
    pub force: bool,
}

#[derive(Args)]
pub struct Compare {
    /// The source: an .i3d file, or any clip that compress reads
    #[arg(value_name = "A")]
    pub source: PathBuf,
    /// The copy to measure against it, in any of the same formats
    #[arg(value_name = "B")]
    pub copy: PathBuf,
    /// Faces for each PC2, MDD or NumPy array [default: the OBJ of the same name beside it]
    #[arg(long, value_name = "BASE.obj")]
    pub mesh: Option<PathBuf>,
    /// Fail if a vertex is farther from its source: 0.0005, 0.01% of the size, 0.5mm, or 0
    #[arg(long, value_name = "[NAME=]T", allow_negative_numbers = true)]
    pub tolerance: Vec<Tolerance>,
    /// The unit of both: um, mm, cm, m, km, in or ft
    #[arg(long, value_name = "U")]
    pub units: Option<Unit>,
    /// Draw the error of each frame, with the cuts of an .i3d file
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    /// Replace an existing plot
    #[arg(long, short)]
    pub force: bool,
}

#[derive(Args)]
pub struct View {
    /// An .i3d file
    pub input: PathBuf,
    /// The clip that it was made from
    pub source: Option<PathBuf>,
    /// The source's base mesh [default: the OBJ of the same name beside it]
    #[arg(long, value_name = "BASE.obj", requires = "source")]
    pub mesh: Option<PathBuf>,
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
    /// Only print the address; from a terminal, the browser opens too
    #[arg(long)]
    pub no_open: bool,
}

#[derive(Args)]
pub struct Bench {
    /// A clip [default: a generated one]
    pub input: Option<PathBuf>,
    #[command(flatten)]
    pub encoding: Encoding,
    /// About how many vertices to generate [default: 40000, or 1000000 in a sweep]
    #[arg(long, value_name = "N", conflicts_with = "input", value_parser = clap::value_parser!(u32).range(1..=1 << 26))]
    pub vertices: Option<u32>,
    /// How many frames to generate [default: 120, or 500 in a sweep]
    #[arg(long, value_name = "N", conflicts_with = "input", value_parser = clap::value_parser!(u32).range(1..=1 << 24))]
    pub length: Option<u32>,
    /// Measure a card: a hundredth, a tenth and all of the vertices, at fast and at default effort
    #[arg(long, conflicts_with_all = ["input", "effort"])]
    pub sweep: bool,
}
