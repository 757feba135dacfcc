//! What each kind of bake gains, and what stays as it was.

use std::io::Cursor;

use i3d_gpu::encode::Options;
use i3d_gpu::scene::{Action, Affine, Clip, Shape, Source, Timing, UVS, Value};
use i3d_gpu::{Decoder, Summary};

use crate::common::bakes::{Listing, Rig};
use crate::common::folder::Folder;
use crate::common::parts::{compressed, joined, parts};
use crate::common::stage::{SIDE, Stage};
use crate::common::{decode, encode, ripple, worst_error};

fn staged(frames: usize, build: impl FnOnce(&mut Stage)) -> Clip {
    let mut stage = Stage::default();
    build(&mut stage);
    stage.clip(frames)
}

fn file(clip: &Clip, tolerances: &[&str]) -> Vec<u8> {
    compressed(clip, tolerances, &Options::default())
}

fn summary(file: &[u8]) -> Summary {
    Decoder::new(Cursor::new(file)).unwrap().summary().unwrap()
}

fn bytes_of(file: &[u8], part: &str) -> u64 {
    summary(file).parts.iter().find(|it| it.0 == part).map_or(0, |it| it.1)
}

/// The same clip at the same tolerances from an encoder that has not seen it before, and so codes each object alone.
fn unforeseen(clip: &Clip, file: &[u8]) -> usize {
    let decoder = Decoder::new(Cursor::new(file)).unwrap();
    let tolerances = Vec::from_iter(clip.scene().lossy().map(|property| decoder.tolerance(property).unwrap()));
    encode(clip, &tolerances, Options::default()).unwrap().0.len()
}

#[test]
fn particles_are_followed_however_they_are_listed() {
    let paths = |listing: Listing| {
        let clip = staged(48, |stage| _ = stage.sparks(3000, 48, listing));
        let file = file(&clip, &["0.001"]);
        assert_eq!(summary(&file).properties[0].forms.last(), Some(&"cloud"), "{listing:?}");
        assert!(listing == Listing::Shuffled || 2 * file.len() < unforeseen(&clip, &file), "{listing:?}");
        bytes_of(&file, "particles' paths")
    };
    let with_ids = paths(Listing::WithIds);
    for listing in [Listing::Shuffled, Listing::Renumbered, Listing::Bare, Listing::Parked] {
        assert!(4 * paths(listing) < 5 * with_ids, "{listing:?}: {} against {with_ids}", paths(listing));
    }
}

#[test]
fn velocities_cost_little_beside_their_positions_and_a_parked_particle_stays_put() {
    let clip = staged(48, |stage| _ = stage.sparks(3000, 48, Listing::Parked));
    let [coarse, fine] = ["velocities=1e9", "velocities=0.01"].map(|it| file(&clip, &["0.0001", it]));
    assert!(4 * fine.len() < 5 * coarse.len(), "{} and {}", fine.len(), coarse.len());
    let decoded = decode(&fine).unwrap();
    let [first, later] = [0, 30].map(|frame| decoded.frames()[frame].floats(0).unwrap());
    assert_eq!(first[3 * 2500..], later[3 * 2500..]);
}

#[test]
fn a_mesh_derives_its_velocities_where_its_positions_are_fine_enough() {
    let clip = staged(60, |stage| _ = stage.with_velocities(0.0, |frame| frame));
    let fine = file(&clip, &["0.00002", "velocities=0.002"]);
    assert!(summary(&fine).properties[1].is_derived);
    assert!(10 * fine.len() < 8 * unforeseen(&clip, &fine), "{} against {}", fine.len(), unforeseen(&clip, &fine));
    let (decoded, mut decoder) = (decode(&fine).unwrap(), Decoder::new(Cursor::new(&fine)).unwrap());
    for frame in decoded.frames().iter().rev() {
        let mut played = [0.0; 3 * SIDE * SIDE];
        decoder.fill(1, frame.time, &mut played).unwrap();
        assert_eq!(played[..], frame.floats(1).unwrap()[..]);
        assert_eq!(played[..3 * SIDE], [0.0; 3 * SIDE], "the pinned row is at rest");
    }
    assert!(!summary(&file(&clip, &["0.002", "velocities=0.002"])).properties[1].is_derived);
}

#[test]
fn small_objects_share_a_pool() {
    let clip = staged(40, |stage| stage.leaves(200, None));
    let file = file(&clip, &["0.0001"]);
    let leaf = &summary(&file).properties[0];
    assert_eq!((&leaf.forms[..], leaf.vertices, leaf.samples), (&["pooled"][..], 9, 40));
    assert!(2 * file.len() < unforeseen(&clip, &file), "{}", file.len());
}

#[test]
fn constant_pieces_share_a_pool_and_a_join_keeps_it_once() {
    let clip = staged(12, |stage| {
        for piece in 0..12 {
            let at = move |vertex, _| ripple(SIDE, vertex, 5 * piece);
            let object = stage.mesh(&format!("piece{piece}"), None, Timing::Constant, at);
            stage.tumbling(object, piece, Rig::Euler, [1, 1]);
        }
    });
    let tolerances = ["0.001", "transforms=0"];
    let (whole, of_parts) = (file(&clip, &tolerances), joined(&parts(&clip, &["0-5", "6-11"], &tolerances)));
    assert_eq!(summary(&whole).properties[0].forms, ["pooled"]);
    assert_eq!(summary(&of_parts).properties[0].forms, ["pooled"]);
    assert!(whole.len() < unforeseen(&clip, &whole));
    let [ours, theirs] = [&whole, &of_parts].map(|file| decode(file).unwrap());
    for positions in clip.scene().positions().into_iter().flatten() {
        assert_eq!(ours.frames()[11].floats(positions), theirs.frames()[11].floats(positions));
        assert!(worst_error(&clip, &theirs, positions) <= 0.001);
    }
}

#[test]
fn copies_are_coded_once_at_the_tightest_tolerance_and_written_once() {
    let [one, many] = [1, 12].map(|count| file(&staged(40, |stage| stage.copies(count, None)), &["0.0001"]));
    assert!(many.len() < 2 * one.len(), "{} and {}", many.len(), one.len());
    let decoded = decode(&many).unwrap();
    let positions = Vec::from_iter(decoded.scene().positions().into_iter().flatten());
    for frame in decoded.frames() {
        assert!(positions.iter().all(|&it| frame.values[it] == frame.values[positions[0]]));
    }
    assert_eq!(summary(&many).properties[0].copy_of, positions.last().copied());

    let folder = Folder::new();
    for format in ["abc", "usdc"] {
        let [one, many] = [&one, &many].map(|file| {
            folder.write("a.i3d", file);
            folder.ok(&format!("decompress a.i3d -f -o a.{format}"));
            folder.read(&format!("a.{format}")).len()
        });
        assert!(many < 3 * one, "{format}: {many} and {one}");
    }
}

#[test]
fn a_loop_and_a_held_pose_cost_next_to_nothing_and_decode_equal() {
    let once = file(&staged(20, |stage| _ = stage.replayed(false, |frame| frame)), &["0.0001"]);
    let shown = |frame: usize| (frame / 2).min(150) % 20;
    let again = file(&staged(400, |stage| _ = stage.replayed(false, shown)), &["0.0001"]);
    assert!(4 * again.len() < 5 * once.len(), "{} and {}", again.len(), once.len());
    let decoded = decode(&again).unwrap();
    assert!((0..400).all(|frame| decoded.frames()[frame].values == decoded.frames()[2 * shown(frame)].values));
}

#[test]
fn a_loop_closes_even_where_some_vertices_rest_across_its_end() {
    let decoded = decode(&file(&staged(31, |stage| _ = stage.replayed(true, |frame| frame % 30)), &["0.001"])).unwrap();
    let [first, before, last] = [0, 29, 30].map(|frame| decoded.frames()[frame].floats(0).unwrap());
    assert_eq!(first, last);
    assert_eq!(before[..3 * SIDE], last[..3 * SIDE]);
}

fn rubble(rig: Rig, offset: f64) -> Clip {
    staged(120, |stage| {
        for piece in 0..4 {
            let object = stage.piece(&format!("piece{piece}"), None, offset);
            stage.tumbling(object, piece, rig, [1, 1]);
        }
    })
}

#[test]
fn rigid_motion_is_rounded_unless_it_is_asked_to_be_exact() {
    for rig in [Rig::Matrix, Rig::Euler, Rig::Quaternion, Rig::AxisAngle] {
        let clip = rubble(rig, 0.0);
        let [exact, rounded] = [&["0.1%", "transforms=0"][..], &["0.1%"]].map(|asked| file(&clip, asked));
        assert!(3 * rounded.len() < 2 * exact.len(), "{rig:?}: {} and {}", rounded.len(), exact.len());
        let decoded = decode(&exact).unwrap();
        for property in (0..clip.scene().properties.len()).filter(|&it| clip.scene().movers()[it]) {
            assert!(decoded.frames().iter().zip(clip.frames()).all(|(a, b)| a.values[property] == b.values[property]));
        }
    }
}

#[test]
fn a_rounded_matrix_is_a_rotation_and_a_piece_at_rest_keeps_its_place() {
    for offset in [0.0, 30.0] {
        let clip = rubble(Rig::Matrix, offset);
        let decoded = decode(&file(&clip, &["1%"])).unwrap();
        let [first, third] = [0, 2].map(|piece| &decoded.scene().objects[piece]);
        for frame in decoded.frames() {
            let Affine(rows) = first.transform(frame);
            for (a, b) in (0..3).flat_map(|a| (0..3).map(move |b| (a, b))) {
                let product: f64 = (0..3).map(|axis| rows[a][axis] * rows[b][axis]).sum();
                assert!((product - f64::from(a == b)).abs() < 1e-12, "frame {}", frame.time);
            }
        }
        assert!(third.slack > 0.0);
        assert!(decoded.frames()[..7].iter().all(|frame| third.transform(frame) == Affine::IDENTITY));
    }
}

#[test]
fn a_transform_that_carries_a_camera_or_a_cloth_stays_exact() {
    let clip = staged(60, |stage| {
        let [first, second] = ["first", "second"].map(|name| stage.piece(name, None, 0.0));
        [first, second].into_iter().for_each(|object| stage.tumbling(object, 0, Rig::Euler, [1, 1]));
        let camera = stage.object("camera", Some(first));
        stage.0.objects[camera].shape = Shape::Other;
        stage.cloth("cloth", Some(second));
        let locator = stage.object("locator", None);
        stage.step(locator, Action::Translate(0), |frame| Some(vec![(frame as f64).sin()]));
    });
    let decoded = decode(&file(&clip, &["1%"])).unwrap();
    for property in (0..clip.scene().properties.len()).filter(|&it| clip.scene().movers()[it]) {
        assert!(decoded.frames().iter().zip(clip.frames()).all(|(a, b)| a.values[property] == b.values[property]));
    }
}

#[test]
fn a_point_instancer_is_rounded() {
    for are_halves in [false, true] {
        let clip = staged(48, |stage| _ = stage.scattered(60, are_halves, 1));
        let [exact, rounded] = [&["0.1%", "transforms=0"][..], &["0.1%"]].map(|asked| file(&clip, asked));
        assert!(3 * rounded.len() < 2 * exact.len(), "{} and {}", rounded.len(), exact.len());
        assert!(decode(&rounded).unwrap().scene().objects[0].slack > 0.0);
    }
}

#[test]
fn uvs_are_exact_unless_a_tolerance_names_them() {
    let clip = rubble(Rig::Euler, 0.0);
    let uvs = clip.scene().find(0, UVS).unwrap();
    let of = |clip: &Clip| clip.frames()[0].values[uvs].as_ref().and_then(Value::floats).unwrap().clone();
    let [exact, rounded] = [&["0.001"][..], &["0.001", "uvs=0.001"]].map(|asked| file(&clip, asked));
    assert_eq!(of(&decode(&exact).unwrap()), of(&clip));
    let (source, decoded) = (of(&clip), of(&decode(&rounded).unwrap()));
    let errors = source.chunks(2).zip(decoded.chunks(2)).map(|(a, b)| (a[0] - b[0]).hypot(a[1] - b[1]));
    assert!((0.0003..=0.001).contains(&errors.fold(0.0, f32::max)));
    assert!(rounded.len() + 800 < exact.len(), "{} and {}", rounded.len(), exact.len());

    let folder = Folder::new();
    folder.write("exact.i3d", exact);
    for (source, chosen) in [("a.usdc", ""), ("a.abc", ""), ("a.obj", " --object piece0 --frames 0")] {
        folder.ok(&format!("decompress exact.i3d -o {source}{chosen}"));
        folder.ok(&format!("compress {source} -f --tolerance uvs=0.001"));
        let errors = folder.json(&format!("verify a.i3d {source}"))["errors"].as_array().unwrap().clone();
        let found = errors.iter().find(|it| it["property"] == "uvs").unwrap();
        assert!((0.0003..=0.001).contains(&found["worst_error"].as_f64().unwrap()), "{source}: {found}");
    }
}
