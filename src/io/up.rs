//! Which way is up. USD says, Alembic's readers take it to be y, and the other formats leave it to the program.

use super::alembic;
use crate::scene::{Affine, Scene};

/// The axis that points up in every Alembic archive.
pub const ALEMBIC_UP: u8 = 1;

/// The axis that points up in a scene, if it or its format says.
pub fn up_axis(scene: &Scene) -> Option<u8> {
    scene.up_axis.or((scene.origin == alembic::ORIGIN).then_some(ALEMBIC_UP))
}

/// The quarter turn that takes one axis to another, if they differ. It only swaps coordinates and signs.
///
/// # Panics
///
/// Unless both axes are below 3.
pub fn quarter_turn(from: u8, to: u8) -> Option<Affine> {
    let (from, to) = (usize::from(from), usize::from(to));
    let mut map = Affine::IDENTITY;
    map.0[from] = Affine::IDENTITY.0[to];
    map.0[to] = [0.0; 3];
    map.0[to][from] = -1.0;
    (from != to).then_some(map)
}
