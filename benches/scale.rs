//! Streams a generated clip through the encoder and back, and reports the time, the slowest call and the memory.
//!
//!     cargo bench --bench scale -- VERTICES FRAMES [fast | default] [MEMORY_MIB] [FRAMES_PER_SECOND] [SEGMENT_FRAMES]
//!
//! Frames come as fast as they are made, unless a rate is given. The peak memory is known on Linux only.

use std::error::Error;
use std::fs;
use std::io::{BufReader, BufWriter};
use std::time::{Duration, Instant};

use i3d_gpu::Decoder;
use i3d_gpu::encode::{Effort, Encoder, Options};
use i3d_gpu::io::generated::Sea;
use i3d_gpu::metrics::Deviation;
use i3d_gpu::scene::{Sink, Source};

/// The default for a mesh whose edges are 1 long.
const TOLERANCE: f64 = 0.02;

/// As in the command.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The most memory that the process has held.
fn peak_memory() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kib =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse::<u64>().ok());
    kib.map_or("unknown".into(), |kib| format!("{} MiB", kib >> 10))
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let number = |index: usize, usual: usize| arguments.get(index).map_or(Ok(usual), |text| text.parse());
    let (side, frames, rate) = (number(0, 100_000)?.isqrt(), number(1, 500)?, number(4, 0)?);
    let effort = if arguments.get(2).is_some_and(|name| name == "default") { Effort::Default } else { Effort::Fast };
    let segment_frames = Some(number(5, 0)?).filter(|&frames| frames > 0);
    let options = Options { effort, segment_frames, memory: (number(3, 4096)? as u64) << 20, ..Options::default() };
    let (mut sea, samples) = (Sea::new(side, frames), (side * side * frames) as f64);
    let mut encoder = Encoder::new(BufWriter::new(tempfile::tempfile()?), sea.scene(), &[TOLERANCE], options)?;
    println!("{} vertices, {frames} frames, {effort:?}, {} threads", side * side, rayon::current_num_threads());

    let (start, mut slowest) = (Instant::now(), Duration::ZERO);
    for index in 0..frames {
        let due = Duration::from_secs(index as u64).checked_div(rate as u32).unwrap_or_default();
        std::thread::sleep(due.saturating_sub(start.elapsed()));
        let (frame, call) = (sea.frame(index)?, Instant::now());
        encoder.push(&frame)?;
        slowest = slowest.max(call.elapsed());
    }
    let call = Instant::now();
    let (file, outcome) = encoder.finish()?;
    let bits = 8.0 * outcome.bytes as f64 / samples;
    println!("encode and generate {:.2?}, {bits:.2} bpvf, peak {}", start.elapsed(), peak_memory());
    println!("slowest push {slowest:.1?}, finish {:.1?}", call.elapsed());

    let (mut decoder, mut spent) = (Decoder::new(BufReader::new(file.into_inner()?))?, Duration::ZERO);
    let mut deviation = Deviation::default();
    for index in 0..frames {
        let call = Instant::now();
        let copy = decoder.frame(index)?;
        spent += call.elapsed();
        let [source, copy] =
            [sea.frame(index)?, copy].map(|frame| frame.vertices(0).expect("it has positions").values.clone());
        deviation = deviation.merge(Deviation::of(&source, &copy, 3, index as f64));
    }
    let segments = decoder.summary()?.properties[0].cuts.len() + 1;
    println!("decode {spent:.2?} in {segments} segments, peak of both {}", peak_memory());
    assert!(deviation.worst <= TOLERANCE, "{deviation:?}");
    Ok(())
}
