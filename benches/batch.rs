//! Times one batch of many small clips against the sum of their times in a running process, one after another.
//!
//!     cargo bench --bench batch -- [CLIPS] [VERTICES] [FRAMES] [ADAPTER]
//!
//! The batch is the whole command, from its start to its exit. Both write their files to disk.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use i3d_gpu::io::generated::Sea;
use i3d_gpu::io::{self, Staging, Target};
use i3d_gpu::jobs::{Accelerator, compress};
use i3d_gpu::scene::Source;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each time is the best of so many.
const TRIES: usize = 3;

/// As in the command.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Writes a stretch of a sea as a PC2 with its mesh.
fn write_clip(path: PathBuf, sea: &mut Sea, frames: std::ops::Range<usize>) -> Result<PathBuf> {
    let (scene, times, mut staging) =
        (sea.scene().clone(), sea.times()[frames.clone()].to_vec(), Staging::new(false, &[]));
    io::write_base_mesh(&path.with_extension("obj"), &scene, &sea.frame(frames.start)?, &mut staging)?;
    let mut writer = io::create(&Target { path: &path, name: "sea", scene: &scene, times: &times }, &mut staging)?;
    frames.into_iter().try_for_each(|index| writer.push(&sea.frame(index)?))?;
    writer.finish()?;
    staging.commit()?;
    Ok(path)
}

fn best(mut work: impl FnMut() -> Result<Duration>) -> Result<Duration> {
    (0..TRIES).try_fold(Duration::MAX, |best, _| Ok(best.min(work()?)))
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let number = |index: usize, usual: usize| arguments.get(index).map_or(Ok(usual), |text| text.parse());
    let (count, side, frames) = (number(0, 200)?, number(1, 900)?.isqrt(), number(2, 48)?);
    let (adapter, folder) = (arguments.get(3).map_or("auto", String::as_str), tempfile::tempdir()?);
    let mut sea = Sea::new(side, frames + count);
    let write = |clip: usize| write_clip(folder.path().join(format!("{clip}.pc2")), &mut sea, clip..clip + frames);
    let inputs = (0..count).map(write).collect::<Result<Vec<_>>>()?;
    let (request, accelerator) =
        (compress::Request { force: true, ..Default::default() }, Accelerator::new(adapter.parse()?, false));

    println!("{count} clips of {} vertices and {frames} frames", side * side);
    println!("| Threads | Sum in process | Batch | Ratio |");
    for threads in [1, rayon::current_num_threads()] {
        let each = || {
            let start = Instant::now();
            for input in &inputs {
                compress::run(input, &input.with_extension("i3d"), &request, &accelerator, &())?;
            }
            Ok(start.elapsed())
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        let alone = best(|| Ok(pool.install(|| -> i3d_gpu::Result<_> { each() })?))?;
        let batch = best(|| {
            let (mut command, start) = (Command::new(env!("CARGO_BIN_EXE_i3d-gpu")), Instant::now());
            command.args(["compress", "--force", "--quiet", "--adapter", adapter, "--threads", &threads.to_string()]);
            assert!(command.args(&inputs).status()?.success());
            Ok(start.elapsed())
        })?;
        println!("| {threads} | {alone:.2?} | {batch:.2?} | {:.2} |", batch.div_duration_f64(alone));
    }
    Ok(())
}
