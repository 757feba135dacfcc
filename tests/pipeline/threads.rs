//! What runs side by side gives what one thread gives: the same bytes, the same frames and the same errors.

use std::io::{Cursor, Read, Seek, SeekFrom};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use i3d_gpu::Decoder;
use i3d_gpu::encode::{Effort, Options};
use i3d_gpu::io::generated::grid;
use i3d_gpu::scene::{Clip, Kind, NORMALS, POSITIONS, Scope, Shape, Source, Timing, Value, Vertices};

use crate::common::folder::Folder;
use crate::common::stage::{SIDE, Stage};
use crate::common::{chunks, encode, ripple, rippling};

const FRAMES: usize = 30;

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// Normals at the corners of a grid, which those of one vertex share until frame 20.
fn add_normals(stage: &mut Stage, object: usize, side: impl Fn(usize) -> usize + 'static) {
    let normals = stage.property(object, NORMALS, (Kind::Normal, 3, Timing::Frames), move |frame| {
        let normal = |(corner, &vertex): (usize, &u32)| {
            let crease = if frame >= 20 && corner % 17 == 0 { 0.5 } else { 0.0 };
            [(0.1 * (vertex as usize + frame / 2) as f32).sin(), crease, 1.0]
        };
        Some(Value::Floats(grid(side(frame)).corners().iter().enumerate().flat_map(normal).collect()))
    });
    stage.0.properties[normals].scope = Scope::Corner;
}

/// Two sheets with a seam, normals, a copied attribute, exact properties, and a mesh with other faces in each frame.
fn scene() -> Clip {
    let mut stage = Stage::default();
    for (name, lead) in [("left", 0), ("right", 5)] {
        let at = move |vertex, frame| ripple(SIDE, vertex, if vertex < SIDE { frame } else { frame + lead });
        let sheet = stage.mesh(name, None, Timing::Frames, at);
        stage.field(sheet, "old", Timing::Frames, at);
        add_normals(&mut stage, sheet, |_| SIDE);
        stage
            .property(sheet, "ids", (Kind::Integer, 1, Timing::Constant), |_| Some(Value::Integers((0..99).collect())));
        let age = move |frame: usize| (frame % 3 == lead % 3).then(|| Value::Doubles([frame as f64].into()));
        stage.property(sheet, "age", (Kind::Double, 1, Timing::Keys), age);
    }
    let fluid = stage.object("fluid", None);
    stage.0.objects[fluid].shape = Shape::Mesh;
    let side = |frame: usize| if (10..22).contains(&frame) { 9 } else { 4 + frame % 5 };
    stage.property(fluid, POSITIONS, (Kind::Vertex, 3, Timing::Frames), move |frame| {
        let values = (0..side(frame).pow(2)).flat_map(|vertex| ripple(side(frame), vertex, frame)).map(|x| x as f32);
        Some(Value::Vertices(Vertices { topology: Arc::new(grid(side(frame))), values: values.collect() }))
    });
    add_normals(&mut stage, fluid, side);
    stage.clip(FRAMES)
}

fn file() -> Vec<u8> {
    let clip = scene();
    let tolerance = |property: usize| if clip.scene().properties[property].kind == Kind::Normal { 2.0 } else { 1e-3 };
    let tolerances = Vec::from_iter(clip.scene().lossy().map(tolerance));
    let options = Options { effort: Effort::Fast, segment_frames: Some(8), ..Options::default() };
    encode(&clip, &tolerances, options).unwrap().0
}

static FILE: LazyLock<Vec<u8>> = LazyLock::new(file);

/// A file that counts the bytes that are read of it.
struct Counted(Cursor<Vec<u8>>, Arc<AtomicUsize>);

impl Read for Counted {
    fn read(&mut self, bytes: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(bytes).inspect(|&count| _ = self.1.fetch_add(count, Ordering::Relaxed))
    }
}

impl Seek for Counted {
    fn seek(&mut self, place: SeekFrom) -> std::io::Result<u64> {
        self.0.seek(place)
    }
}

#[test]
fn packs_have_their_place_in_the_file_whenever_they_are_done() {
    assert!(on_threads(1, file) == *FILE && on_threads(5, file) == *FILE);
    let summary = Decoder::new(Cursor::new(&*FILE)).unwrap().summary().unwrap();
    assert!(summary.parts.iter().any(|part| part.0 == "seams") && summary.properties[1].copy_of == Some(0));
}

#[test]
fn reading_ahead_gives_the_same_frames_and_errors_in_any_order() {
    let in_order = Vec::from_iter(0..FRAMES);
    let scattered = Vec::from_iter([0, 1, 2, 29, 28, 3, 4, 20, 21, 22, 5].into_iter().chain((0..FRAMES).rev()));
    let damaged = chunks(&FILE).into_iter().rev().skip(1).step_by(9).map(|chunk| {
        let mut file = FILE.clone();
        file[chunk.end - 1] ^= 1;
        file
    });
    let mut errors = 0;
    for file in [FILE.clone()].into_iter().chain(damaged) {
        for (order, ahead) in [(&in_order, 0..FRAMES), (&in_order, 7..19), (&scattered, 0..FRAMES + 9)] {
            let read = |ahead: std::ops::Range<usize>| {
                let mut decoder = Decoder::new(Cursor::new(file.clone())).unwrap();
                decoder.read_ahead(ahead).unwrap();
                Vec::from_iter(order.iter().map(|&frame| decoder.frame(frame).map_err(|error| error.to_string())))
            };
            let alone = on_threads(1, || read(0..0));
            errors += alone.iter().filter(|frame| frame.is_err()).count();
            assert!(on_threads(3, || read(ahead)) == alone);
        }
    }
    assert!(errors > 100, "{errors}");
}

#[test]
fn the_first_frame_brings_the_next_ones_with_it() {
    let later_bytes = |threads: usize| {
        let count = Arc::new(AtomicUsize::new(0));
        let mut decoder = Decoder::new(Counted(Cursor::new(FILE.clone()), Arc::clone(&count))).unwrap();
        on_threads(threads, || {
            decoder.read_ahead(0..FRAMES).unwrap();
            decoder.frame(0).unwrap();
            count.store(0, Ordering::Relaxed);
            (1..FRAMES).for_each(|frame| _ = decoder.frame(frame).unwrap());
        });
        count.load(Ordering::Relaxed)
    };
    assert!(later_bytes(4) == 0 && later_bytes(1) > FILE.len() / 2);
}

#[test]
fn sequences_are_printed_and_parsed_alike_on_any_number_of_threads() {
    let folder = Folder::new();
    // Its vertices and its faces both fill several blocks.
    let options = Options { effort: Effort::Fast, ..Options::default() };
    folder.write("in.i3d", encode(&rippling(36, 6), &[1e-3], options).unwrap().0);
    for format in ["obj", "ply"] {
        let with = |threads: usize| {
            folder.ok(&format!("decompress in.i3d -o {format}/f_#.{format} --force --threads {threads}"));
            folder.ok(&format!("compress {format} -o out.i3d --force --effort fast --adapter cpu --threads {threads}"));
            folder.ok(&format!("verify out.i3d {format} --threads {threads}"));
            [folder.read(&format!("{format}/f_5.{format}")), folder.read("out.i3d")]
        };
        assert!(with(1) == with(7), "{format}");
        folder.ok(&format!("compare {format} in.i3d"));
    }
}
