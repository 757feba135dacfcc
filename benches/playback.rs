//! Opens and plays a clip that was compressed at `--effort fast`, for several lengths of segment.
//!
//!     cargo bench --bench playback -- [VERTICES | CLIP] [SEGMENT_FRAMES...]
//!
//! With no clip it is a generated sea. Of a scene, the largest object plays. A length of 0 is the effort's own. The last file is then played on
//! the best adapter, and compared with the CPU's bits. A CLIP that is an .i3d file gets only that.

#[path = "../tests/common/heap.rs"]
mod heap;
#[path = "../tests/common/screen.rs"]
mod screen;

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use i3d_gpu::Decoder;
use i3d_gpu::encode::{Effort, Options};
use i3d_gpu::gpu::{Player, Target, wgpu};
use i3d_gpu::io::generated::Sea;
use i3d_gpu::io::{self, ReadOptions};
use i3d_gpu::jobs::{self, Accelerator};
use i3d_gpu::metrics::Deviation;
use i3d_gpu::scene::Source;
use screen::Screen;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const FRAMES: usize = 320;
/// Paced playback shows this many frames of the clip a second.
const PACE: u32 = 60;
/// A little more than one, so that the way round the loop counts.
const LAPS: f64 = 1.1;
/// Each opening and each paced play is the best of so many, since one disturbance by other work decides it.
const TRIES: usize = 3;

/// A file, and the object of it that plays.
#[derive(Clone, Copy)]
struct Subject<'a> {
    path: &'a Path,
    object: usize,
}

impl<'a> Subject<'a> {
    /// The object that has the most vertices in the middle frame.
    fn largest_of(path: &'a Path) -> Result<Self> {
        let mut decoder = Decoder::new(File::open(path)?)?;
        let middle = decoder.times()[decoder.times().len() / 2];
        let mut largest = (0, None);
        for object in 0..decoder.scene().objects.len() {
            largest = largest.max((decoder.mesh(object, middle)?.map_or(0, |mesh| mesh.vertices()), Some(object)));
        }
        Ok(Self { path, object: largest.1.ok_or("the clip has no objects")? })
    }
}

/// An object, with buffers for its latest frame.
struct Playing {
    decoder: Decoder<File>,
    object: usize,
    time: f64,
    positions: Vec<f32>,
    normals: Vec<f32>,
}

impl Playing {
    /// Up to the first picture.
    fn open(Subject { path, object }: Subject, frame: usize) -> Result<Self> {
        let mut decoder = Decoder::new(File::open(path)?)?;
        let time = decoder.times()[frame];
        decoder.set_looping(true);
        let mut playing = Self { decoder, object, time, positions: Vec::new(), normals: Vec::new() };
        playing.show(time, false).map(|_| playing)
    }

    fn show(&mut self, time: f64, with_normals: bool) -> Result<Duration> {
        let start = Instant::now();
        self.time = time;
        let values = 3 * self.decoder.mesh(self.object, time)?.map_or(0, |mesh| mesh.vertices());
        self.positions.resize(values, 0.0);
        self.normals.resize(values, 0.0);
        let normals = with_normals.then_some(&mut self.normals[..]);
        self.decoder.fill_mesh(self.object, time, &mut self.positions, normals)?;
        Ok(start.elapsed())
    }

    /// The time of each call, ascending. Each is `step` frames after the one before, which may be an earlier play's.
    fn play(&mut self, step: f64, with_normals: bool, pause: Duration) -> Result<Vec<Duration>> {
        let (start, mut all) = (Instant::now(), Vec::new());
        for tick in 1..=(LAPS * self.decoder.period() / step.abs()) as u32 {
            std::thread::sleep((pause * tick).saturating_sub(start.elapsed()));
            all.push(self.show(self.time + step, with_normals)?);
        }
        all.sort();
        Ok(all)
    }
}

fn compress(source: &mut (dyn Source + Send), segment_frames: usize, path: &Path) -> Result<()> {
    let segment_frames = Some(segment_frames).filter(|&frames| frames > 0);
    let options = Options { effort: Effort::Fast, segment_frames, ..Options::default() };
    let request = jobs::compress::Request { options, ..Default::default() };
    let mut file = BufWriter::new(File::create(path)?);
    jobs::compress::stream(source, "the clip", &mut file, &request, &Accelerator::default(), &())?;
    Ok(file.flush()?)
}

/// The slowest opening, among the first frame, the last, and those at each cut. Each is checked against the source.
fn slowest_opening(source: &mut dyn Source, subject: Subject) -> Result<Duration> {
    let mut decoder = Decoder::new(File::open(subject.path)?)?;
    let property = decoder.positions(subject.object).ok_or("the clip has no vertices")?;
    let (cuts, times) = (decoder.summary()?.properties.swap_remove(property).cuts, decoder.times());
    let cuts = cuts.into_iter().map(|cut| times.partition_point(|&time| time < cut));
    let mut slowest = Duration::ZERO;
    for frame in cuts.chain([0, times.len() - 1]) {
        let open = |_| {
            let start = Instant::now();
            Playing::open(subject, frame).map(|playing| (start.elapsed(), playing))
        };
        let (mut best, playing) = open(0)?;
        for again in (1..TRIES).map(open) {
            best = best.min(again?.0);
        }
        slowest = slowest.max(best);
        let wanted = source.frame(frame)?.floats(property).cloned().unwrap_or_default();
        let error = Deviation::of(&wanted, &playing.positions[..wanted.len()], 3, times[frame]).worst;
        assert!(Some(error) <= decoder.tolerance(property), "frame {frame} is {error} from its source");
    }
    Ok(slowest)
}

fn mean(all: &[Duration]) -> Duration {
    all.iter().sum::<Duration>() / all.len() as u32
}

/// A row of the table. The caller's thread is the whole pool.
fn measure(source: &mut dyn Source, path: &Path) -> Result<String> {
    let subject = Subject::largest_of(path)?;
    let opening = slowest_opening(source, subject)?;
    let alone = mean(&Playing::open(subject, 0)?.play(1.0, false, Duration::ZERO)?);
    let once = |step: f64, with_normals: bool| {
        let mut playing = Playing::open(subject, 0)?;
        playing.decoder.prepare_ahead()?;
        if step < 0.0 {
            // A turn needs a segment at once, as a seek does, so it is left out.
            playing.play(step, false, Duration::ZERO)?;
            std::thread::sleep(opening);
        }
        playing.play(step, with_normals, Duration::from_secs(1) / PACE)
    };
    let paced = |step: f64, with_normals: bool| -> Result<Vec<Duration>> {
        let tries = (0..TRIES).map(|_| once(step, with_normals)).collect::<Result<Vec<_>>>()?;
        Ok(tries.into_iter().min_by_key(|all| all.last().copied()).unwrap_or_default())
    };
    let before = heap::reset_peak();
    let (forwards, memory) = (paced(1.0, false)?, heap::peak() - before);
    let (backwards, shaded) = (paced(-1.0, false)?, paced(0.7, true)?);
    let slowest = forwards.iter().chain(&backwards).max().copied().unwrap_or_default();
    let ms = |time: Duration| 1e3 * time.as_secs_f64();
    Ok(format!(
        "{:.1} MB | {} MiB | {:.0} ms | {:.0} | {:.1} ms | {:.1} ms | {:.1} ms | {:.1} ms",
        path.metadata()?.len() as f64 / 1e6,
        memory >> 20,
        ms(opening),
        1.0 / alone.as_secs_f64(),
        ms(mean(&forwards)),
        ms(slowest),
        ms(mean(&shaded)),
        ms(shaded[shaded.len() - 1]),
    ))
}

/// The median time from recording a frame to its end on the device, between frames and with normals.
fn on_a_device(path: &Path) -> Result<String> {
    let Some(screen) = Screen::open(wgpu::Limits::default()) else { return Ok("no GPU adapter".into()) };
    let mut cpu = Playing::open(Subject::largest_of(path)?, 0)?;
    let (mut decoder, mut all) = (Decoder::new(File::open(path)?)?, Vec::new());
    decoder.set_looping(true);
    let (frames, mut player) = (decoder.times().to_vec(), Player::new(&screen.shaders, decoder));
    let mut most_values = 0;
    for &frame in &frames {
        cpu.show(frame, false)?;
        most_values = most_values.max(cpu.positions.len());
    }
    let buffer = &screen.buffer(8 * most_values, wgpu::BufferUsages::STORAGE);
    for frame in frames {
        for time in [frame, frame + 0.3] {
            cpu.show(time, false)?;
            let [positions, _] = screen.show(&mut player, cpu.object, time);
            let is_same = positions.iter().map(|it| it.to_bits()).eq(cpu.positions.iter().map(|it| it.to_bits()));
            assert!(is_same, "{} differs from the CPU at {time}", screen.name);
        }
        let (start, mut encoder) = (Instant::now(), screen.device.create_command_encoder(&Default::default()));
        player.record(
            &mut encoder,
            cpu.object,
            frame + 0.3,
            Target { buffer, stride: 24, position: 0, normal: Some(12) },
        )?;
        screen.finish(encoder);
        all.push(start.elapsed());
    }
    all.sort();
    Ok(format!(
        "{}: the CPU's bits in {} frames and between them; {:.2?} each",
        screen.name,
        all.len(),
        all[all.len() / 2]
    ))
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let clip = arguments.next().unwrap_or("100000".into());
    if clip.ends_with(".i3d") {
        return on_a_device(clip.as_ref()).map(|line| println!("{line}"));
    }
    let mut source: Box<dyn Source + Send> = match clip.parse::<usize>() {
        Ok(vertices) => Box::new(Sea::new((vertices as f64).sqrt().ceil() as usize, FRAMES)),
        Err(_) => io::open(clip.as_ref(), &ReadOptions::default())?.source,
    };
    let lengths = arguments.map(|text| text.parse()).collect::<std::result::Result<Vec<usize>, _>>()?;
    let (file, one_thread) = (tempfile::NamedTempFile::new()?, rayon::ThreadPoolBuilder::new().num_threads(1).build()?);
    println!("| Segment | File | Memory | Opening | Frames a second | Mean | Slowest | Shaded mean | Shaded slowest |");
    for length in if lengths.is_empty() { vec![0] } else { lengths } {
        compress(&mut *source, length, file.path())?;
        let row = one_thread.install(|| measure(&mut *source, file.path()).map_err(|error| error.to_string()))?;
        println!("| {length} | {row} |");
    }
    on_a_device(file.path()).map(|line| println!("{line}"))
}
