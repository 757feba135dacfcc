//! Fresh files whose samples are copies, slices or echoes of others.

use std::io::Cursor;

use i3d_gpu::encode::Options;
use i3d_gpu::format::container::ChunkWriter;
use i3d_gpu::format::import::Import;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{Clip, Timing};

use crate::common::cases::cut_every;
use crate::common::parts::{compressed, joined, parts};
use crate::common::ripple;
use crate::common::stage::SIDE;
use crate::slow::Feature::{self, *};
use crate::{assert_meets, assert_same, staged};

/// Checks a clip of 40 frames whole, in parts and joined.
fn check(name: &str, clip: &Clip, options: Options, features: &[Feature]) {
    assert_meets(name, &compressed(clip, &["0.0002"], &options), features);
    let files = parts(clip, &["0-10", "11-12", "13-39"], &["0.0002"]);
    files.iter().for_each(|file| assert_same(&format!("a part of {name}"), file));
    assert_meets(&format!("{name}, joined"), &joined(&files), features);
}

#[test]
fn slices_of_a_pool_decode() {
    let clip = staged(40, |stage| stage.leaves(14, Some(13)));
    check("leaves", &clip, cut_every(12), &[Pool, Slice, NormalsOnACopy]);
}

#[test]
fn copies_of_positions_decode() {
    let clip = staged(40, |stage| stage.copies(3, Some(13)));
    check("copies", &clip, cut_every(12), &[CopyOfPositions, NormalsOnACopy]);
}

#[test]
fn a_loop_and_a_held_pose_decode_as_echoes() {
    let clip = staged(40, |stage| _ = stage.replayed(false, |frame| frame.min(35) % 17));
    check("loop", &clip, cut_every(12), &[VertexEcho, NormalEcho]);
}

#[test]
fn segments_meet_across_echoes() {
    let clip = staged(80, |stage| _ = stage.replayed(false, |frame| frame / 2));
    assert_meets("on twos", &compressed(&clip, &["0.0002"], &cut_every(12)), &[CutAcrossEchoes]);
}

#[test]
fn seams_that_tear_decode() {
    let clip = staged(40, |stage| stage.fraying(2, 40, &mut Random(5)));
    check("frayed", &clip, cut_every(12), &[Tear, OwnSeam]);

    let opening = |vertex: usize, frame: usize| {
        let [x, y, z] = ripple(SIDE, if vertex == 1 { 0 } else { vertex }, frame % 9);
        [x, y, z + if vertex == 1 && frame % 9 > 3 { 0.1 } else { 0.0 }]
    };
    let clip = staged(40, |stage| _ = stage.mesh("mouth", None, Timing::Keys, opening));
    assert_meets("a mouth", &compressed(&clip, &["0.0002"], &Options::default()), &[EchoOfAClosedSeam]);
}

#[test]
fn derived_velocities_decode() {
    let clip = staged(40, |stage| _ = stage.with_velocities(1e9, |frame| frame.min(33)));
    let tolerances = ["0.0002", "velocities=0.02"];
    let features = [Derived, CorrectedVelocity, ExactVelocity, EchoOfACopy];
    assert_meets("velocities", &compressed(&clip, &tolerances, &cut_every(12)), &features);
    assert_meets("velocities, joined", &joined(&parts(&clip, &["0-10", "11-11", "12-39"], &tolerances)), &features);
}

#[test]
fn copies_of_echoes_decode() {
    let clip = staged(40, |stage| {
        for name in ["first", "second"] {
            stage.mesh(name, None, Timing::Keys, |vertex, frame| ripple(SIDE, vertex, frame % 9));
        }
    });
    check("looped copies", &clip, Options::default(), &[CopyOfAnEcho]);
}

/// The page allows both, but the encoder writes neither. So the index is edited.
#[test]
fn an_echo_of_a_copy_decodes_and_normals_rest_on_it() {
    let file = compressed(&staged(20, |stage| stage.copies(2, None)), &["0.0002"], &Options::default());
    let (mut input, mut index) = Import::open("copies".into(), Cursor::new(&file)).unwrap();
    let mut output = ChunkWriter::new(Vec::new()).unwrap();
    index.rename(|tag, chunk| input.copy(tag, chunk, &mut output)).unwrap();

    let copy = index.tracks.iter_mut().find(|track| !track.copies.is_empty()).unwrap();
    copy.echoes.push(10, 3);
    copy.copies[0].samples -= 1;
    let (edited, _) = output.finish(&index.write()).unwrap();
    assert_meets("edited", &edited, &[EchoOfACopy, NormalsOnAnEcho]);
}

#[test]
fn an_echo_has_seams_of_its_own() {
    // The sheets share their first row, which loops. The rest of the left one goes on.
    let clip = staged(40, |stage| {
        let left = |vertex, frame: usize| ripple(SIDE, vertex, if vertex < SIDE { frame % 9 } else { frame + 50 });
        stage.mesh("left", None, Timing::Keys, left);
        stage.mesh("right", None, Timing::Keys, |vertex, frame| ripple(SIDE, vertex, frame % 9));
    });
    check("sewn loop", &clip, Options::default(), &[EchoWithSeams]);
}
