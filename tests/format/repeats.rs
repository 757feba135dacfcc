//! Fresh files whose samples are copies, slices or echoes of others.

use i3d_gpu::encode::Options;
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
fn normals_that_go_on_rest_on_an_echo() {
    let clip = staged(40, |stage| {
        let object = stage.mesh("loop", None, Timing::Keys, |vertex, frame| ripple(SIDE, vertex, frame % 9));
        stage.normals(object, SIDE, |frame| frame);
    });
    check("normals", &clip, Options::default(), &[NormalsOnAnEcho]);
}

#[test]
fn echoes_and_copies_of_each_other_decode() {
    let looped = |vertex, frame: usize| ripple(SIDE, vertex, frame % 9);
    let clip = staged(40, |stage| {
        let object = stage.mesh("first", None, Timing::Keys, looped);
        stage.mesh("second", None, Timing::Keys, looped);
        // It has the positions' values only from their second round.
        let late = move |vertex, frame: usize| {
            if frame < 25 { ripple(SIDE, vertex, 100 + frame) } else { looped(vertex, frame) }
        };
        stage.field(object, "late", Timing::Keys, late);
    });
    check("looped copies", &clip, Options::default(), &[EchoOfACopy, CopyOfAnEcho]);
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
