//! Fresh files whose `DATA` has a form, a history of quaternions, or edits.

use i3d_gpu::encode::Options;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{Clip, Kind, Timing, Value};

use crate::common::bakes::Rig;
use crate::common::parts::compressed;
use crate::common::ripple;
use crate::common::stage::SIDE;
use crate::slow::Feature::{self, *};
use crate::{assert_meets, staged};

const ROUNDED: &[&str] = &["0.1%"];
const EXACT: &[&str] = &["0.1%", "transforms=0"];

fn check(name: &str, clip: &Clip, tolerances: &[&str], features: &[Feature]) {
    assert_meets(name, &compressed(clip, tolerances, &Options::default()), features);
}

/// Tumbling pieces that lie `offset` from their origins.
fn rubble(rig: Rig, offset: f64) -> Clip {
    staged(60, |stage| {
        for piece in 0..4 {
            let object = stage.piece(&format!("piece{piece}"), None, offset);
            stage.tumbling(object, piece, rig, [1, 1]);
        }
    })
}

#[test]
fn rounded_matrices_decode_with_a_pivot_and_without() {
    let centred = staged(60, |stage| {
        let at = |vertex, _| {
            let [x, y, z] = ripple(SIDE, vertex, 0);
            [x - 0.44, y - 0.44, z]
        };
        let object = stage.mesh("piece", None, Timing::Constant, at);
        stage.tumbling(object, 3, Rig::Matrix, [1, 1]);
    });
    check("centred", &centred, ROUNDED, &[Matrices, QuaternionsAmongOthers]);
    check("far out", &rubble(Rig::Matrix, 30.0), ROUNDED, &[Pivot, QuaternionsAmongOthers]);
}

#[test]
fn quaternions_decode_rounded_and_exact() {
    let clip = rubble(Rig::Quaternion, 0.0);
    check("rounded", &clip, ROUNDED, &[UnitQuaternions, HistoryOfQuaternions]);
    check("exact", &clip, EXACT, &[HistoryOfQuaternions]);
}

#[test]
fn so_do_the_orientations_of_instances() {
    // Four quaternions have as many numbers as a matrix.
    for count in [4, 30] {
        let floats = staged(48, |stage| _ = stage.scattered(count, false, 1));
        check("rounded", &floats, ROUNDED, &[UnitQuaternions, HistoryOfQuaternions]);
        let halves = staged(48, |stage| _ = stage.scattered(count, true, 1));
        check("halves", &halves, EXACT, &[HistoryOfHalves, HistoryOfQuaternions]);
    }
}

#[test]
fn a_list_of_vectors_decodes_as_edits() {
    // A sample is longer than zlib's window, which would otherwise find the same runs.
    let vectors = |frame: usize| {
        let ids = (50 * frame..4000 + 70 * frame).filter(|id| id % 300 > frame);
        let numbers = ids.flat_map(|id| 3 * id..3 * id + 3).map(|seed| Random(seed as u64).signed() as f32);
        Some(Value::Floats(numbers.collect()))
    };
    let clip = staged(6, |stage| {
        let object = stage.cloth("cloth", None);
        stage.property(object, "vectors", (Kind::Float, 3, Timing::Keys), vectors);
    });
    check("vectors", &clip, ROUNDED, &[EditsOfVectors]);
}
