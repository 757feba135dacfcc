//! A file for each way in which positions are stored.

use std::io::Cursor;
use std::path::Path;
use std::sync::LazyLock;

use i3d_gpu::Decoder;
use i3d_gpu::encode::{Ablation, Effort, Options, Preset};
use i3d_gpu::io::generated::grid;
use i3d_gpu::io::{self, ReadOptions};
use i3d_gpu::jobs::resolve_tolerances;
use i3d_gpu::scene::{Clip, Source, Timing, Topology};

use super::bakes::{Listing, Rig};
use super::clips::{cloth, flapping, shards};
use super::parts::{compressed, joined, parts};
use super::stage::{SIDE, Stage};
use super::{clip, encode, ripple, rippling, round_trip};

pub fn cut_every(frames: usize) -> Options {
    Options { segment_frames: Some(frames), ..Options::default() }
}

pub fn in_submeshes(submesh_vertices: usize, frames: usize) -> Options {
    Options { submesh_vertices, ..cut_every(frames) }
}

pub fn read_asset(name: &str) -> Clip {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets").join(name);
    Clip::read(&mut *io::open(&path, &ReadOptions::default()).unwrap().source).unwrap()
}

fn asset(name: &str) -> Vec<u8> {
    let mut source = read_asset(name);
    let mut scene = source.scene().clone();
    let tolerances = resolve_tolerances(&mut source, &mut scene, &[]).unwrap();
    encode(&Clip::new(scene, source.frames().into()), &tolerances, Options::default()).unwrap().0
}

/// Holds of all lengths, twins that part, and vertices parked far out.
fn edited() -> Clip {
    let topology = Topology::new(1000, grid(30).sizes().into(), grid(30).corners().into()).unwrap();
    clip(topology, 50, |vertex, frame| {
        let own = if vertex >= 900 && (frame < 25 || vertex % 2 == 0) { vertex - 900 } else { vertex };
        let resting = own % 40..own % 40 + own % 23;
        match vertex % 300 == 7 && frame % 20 < 9 {
            true => [-1e30, 0.5, vertex as f64],
            false => ripple(30, own, if resting.contains(&frame) { resting.start } else { frame }),
        }
    })
}

/// Two sheets that share an edge, one of which stops, and an attribute that copies positions.
fn sewn() -> Vec<u8> {
    let mut stage = Stage::default();
    stage.mesh("left", None, Timing::Keys, |vertex, frame| ripple(SIDE, vertex, frame.min(20)));
    stage.field(0, "old", Timing::Keys, |vertex, frame| ripple(SIDE, vertex, frame.min(20)));
    stage.field(0, "wet", Timing::Keys, |vertex, frame| [ripple(SIDE, vertex, frame)[2].max(0.0)]);
    stage.mesh("right", None, Timing::Keys, |vertex, frame| {
        ripple(SIDE, vertex, if vertex < SIDE { frame.min(20) } else { frame + 5 })
    });
    let bytes = encode(&stage.clip(40), &[1e-3, 1e-3, 2e-3, 2e-3], cut_every(16)).unwrap().0;
    let summary = Decoder::new(Cursor::new(&bytes)).unwrap().summary().unwrap();
    assert!(summary.parts.iter().any(|part| part.0 == "seams") && summary.properties[1].copy_of == Some(0));
    bytes
}

/// A scene with segments of at most 12 frames, whose first property has a form, or with none is a copy.
fn baked(form: Option<&str>, build: impl FnOnce(&mut Stage)) -> Vec<u8> {
    let mut stage = Stage::default();
    build(&mut stage);
    let bytes = compressed(&stage.clip(30), &["0.0005"], &cut_every(12));
    let first = &Decoder::new(Cursor::new(&bytes)).unwrap().summary().unwrap().properties[0];
    assert!(form.map_or(first.copy_of.is_some(), |form| first.forms.contains(&form)), "{first:?}");
    bytes
}

/// Rigid motion in each of its forms, with constants over the pieces.
fn rubble() -> Vec<u8> {
    let mut stage = Stage::default();
    for (piece, rig) in [Rig::Matrix, Rig::Euler, Rig::Quaternion, Rig::Matrix].into_iter().enumerate() {
        let object = stage.piece(&format!("piece{piece}"), None, 4.0 * piece as f64);
        stage.tumbling(object, piece, rig, [1, 1]);
    }
    stage.scattered(5, true, 1);
    compressed(&stage.clip(30), &["0.0005"], &Options::default())
}

fn make() -> Vec<(&'static str, Vec<u8>)> {
    let pca = |frames| Options { without: vec![Ablation::Cloth], ..cut_every(frames) };
    let wrinkled = round_trip(&cloth(), 2e-4, cut_every(25));
    assert!(wrinkled.summary.properties[0].forms.contains(&"cloth"));
    let rigid = round_trip(&shards(12, 7, 70), 1e-3, cut_every(40));
    assert!(rigid.summary.properties[0].bodies[0] > 1);
    let paper = round_trip(&flapping(), 1e-4, Options { preset: Some(Preset::Paper), ..Options::default() });
    assert!(paper.summary.properties[0].regions[0] > 1 && paper.part("pulls") > 0);
    let joined = joined(&parts(&edited(), &["0-9", "10", "11-12", "13-49"], &["0.0001"]));
    let in_space = round_trip(&edited(), 1e-4, in_submeshes(280, 18));
    let cloth_in_space = round_trip(&cloth(), 2e-4, in_submeshes(500, 25));
    assert!([&in_space, &cloth_in_space].iter().all(|trip| trip.summary.properties[0].submeshes[0] > 1));
    let edited = round_trip(&edited(), 1e-4, pca(18));
    assert!(edited.is_lossy() && ["holds", "welds", "escapes"].iter().all(|part| edited.part(part) > 30));
    let per_axis = round_trip(&cloth(), 1e-3, pca(60));
    let joint = round_trip(&cloth(), 1e-3, Options { without: vec![Ablation::Cloth, Ablation::PerAxis], ..pca(60) });
    assert!(per_axis.bytes != joint.bytes);
    // Its grid has more bits than a float, and its values cross 0.
    let wide =
        round_trip(&clip(grid(20), 30, |it, frame| ripple(20, it, frame).map(|x| 900.0 * x - 60.0)), 1e-3, pca(14));
    let short = round_trip(&rippling(24, 13), 1e-3, Options { effort: Effort::Fast, ..cut_every(2) });
    assert!(wide.is_lossy() && short.is_lossy());
    vec![
        ("cloth", wrinkled.bytes),
        ("rigid", rigid.bytes),
        ("paper", paper.bytes),
        ("edited", edited.bytes),
        ("per axis", per_axis.bytes),
        ("joint", joint.bytes),
        ("wide", wide.bytes),
        ("short", short.bytes),
        ("lossless", round_trip(&rippling(13, 20), 0.0, cut_every(8)).bytes),
        ("edited submeshes", in_space.bytes),
        ("cloth submeshes", cloth_in_space.bytes),
        ("lossless submeshes", round_trip(&rippling(13, 20), 0.0, in_submeshes(50, 8)).bytes),
        ("sewn", sewn()),
        ("joined", joined),
        ("sparks", baked(Some("cloud"), |stage| _ = stage.sparks(500, 30, Listing::WithIds))),
        ("parked sparks", baked(Some("cloud"), |stage| _ = stage.sparks(300, 30, Listing::Parked))),
        // The survey does not look at frame 14, so the encoder meets the odd one unawares.
        ("leaves", baked(Some("pooled"), |stage| stage.leaves(14, Some(14)))),
        ("copies", baked(None, |stage| stage.copies(3, Some(14)))),
        ("loop", baked(Some("pca"), |stage| _ = stage.replayed(false, |frame| frame.min(26) % 17))),
        ("rubble", rubble()),
        ("alembic", asset("scene.abc")),
        ("usd", asset("shot.usda")),
    ]
}

pub static ALL: LazyLock<Vec<(&str, Vec<u8>)>> = LazyLock::new(make);

pub fn named(name: &str) -> &'static [u8] {
    &ALL.iter().find(|case| case.0 == name).unwrap().1
}
