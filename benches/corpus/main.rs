//! Measures a folder of clips for docs/benchmarks.md: each `NAME.pc2` with its `NAME.obj`.
//!
//!     cargo bench --bench corpus -- ablation FOLDER
//!     cargo bench --bench corpus -- curves FOLDER PICTURES
//!
//! With no words it runs the ablation on `assets`. Every file is decoded and checked against its bound.

mod ablation;
mod curves;

use std::error::Error;
use std::io::Cursor;
use std::path::Path;
use std::time::Instant;

use i3d_gpu::compare::{self, Series};
use i3d_gpu::encode::{Encoder, Options};
use i3d_gpu::io::{self, ReadOptions};
use i3d_gpu::metrics::Bounds;
use i3d_gpu::scene::{Clip, Sink, Source};
use i3d_gpu::{Decoder, Summary};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Entry {
    name: String,
    clip: Clip,
    /// The diagonal of the first frame's box.
    size: f64,
    vertex_frames: usize,
}

/// One clip, compressed and measured.
struct Run {
    summary: Summary,
    errors: Series,
    encode_seconds: f64,
    decode_seconds: f64,
}

impl Entry {
    fn read(path: &Path) -> Result<Self> {
        let clip = Clip::read(&mut *io::open(path, &ReadOptions::default())?.source)?;
        let first = clip.frames().first().and_then(|frame| frame.vertices(0)).ok_or("a clip has no positions")?;
        let (size, vertex_frames) =
            (Bounds::of(&first.values, 3).size(), first.topology.vertices() * clip.frames().len());
        Ok(Self { name: io::clip_name(path), clip, size, vertex_frames })
    }

    /// `share` is the tolerance over the size.
    fn run(&self, share: f64, options: Options) -> Result<Run> {
        let (tolerance, start) = (share * self.size, Instant::now());
        let mut encoder = Encoder::new(Vec::new(), self.clip.scene(), &[tolerance], options)?;
        self.clip.frames().iter().try_for_each(|frame| encoder.push(frame))?;
        let file = encoder.finish()?.0;
        let (encode_seconds, start) = (start.elapsed().as_secs_f64(), Instant::now());
        let mut decoder = Decoder::new(Cursor::new(file))?;
        (0..decoder.times().len()).try_for_each(|index| decoder.frame(index).map(drop))?;
        let decode_seconds = start.elapsed().as_secs_f64();
        let errors = compare::series(&mut self.clip.clone(), &mut decoder)?.remove(0);
        assert!(errors.deviation.worst <= tolerance, "{} passes its bound", self.name);
        Ok(Run { summary: decoder.summary()?, errors, encode_seconds, decode_seconds })
    }
}

fn read_folder(folder: &str) -> Result<Vec<Entry>> {
    let mut paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "pc2"));
    paths.sort();
    paths.iter().map(|path| Entry::read(path)).collect()
}

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => ablation::print(&read_folder("assets")?),
        ["ablation", folder] => ablation::print(&read_folder(folder)?),
        ["curves", folder, pictures] => curves::draw(&read_folder(folder)?, Path::new(folder), Path::new(pictures)),
        _ => Err("expected `ablation FOLDER` or `curves FOLDER PICTURES`".into()),
    }
}
