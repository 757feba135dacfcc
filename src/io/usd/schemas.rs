//! USD's words for what it shares with other formats, for both directions.

use crate::io::exchange::{Basis, Interpolation, Part, Role, Wrap};

/// The bases of cubic curves.
pub const BASES: [(&str, Basis); 3] =
    [("bezier", Basis::Bezier), ("bspline", Basis::BSpline), ("catmullRom", Basis::CatmullRom)];
pub const WRAPS: [(&str, Wrap); 3] =
    [("nonperiodic", Wrap::Open), ("periodic", Wrap::Periodic), ("pinned", Wrap::Pinned)];
pub const INTERPOLATIONS: [(&str, Interpolation); 5] = [
    ("constant", Interpolation::Constant),
    ("uniform", Interpolation::Uniform),
    ("varying", Interpolation::Varying),
    ("vertex", Interpolation::Vertex),
    ("faceVarying", Interpolation::FaceVarying),
];
/// How the name of a type with each role starts.
pub const ROLES: [(&str, Role); 6] = [
    ("point", Role::Point),
    ("normal", Role::Normal),
    ("color", Role::Colour),
    ("texCoord", Role::Texture),
    ("quat", Role::Quaternion),
    ("matrix", Role::Matrix),
];
pub const NURBS_PARTS: [(&str, Part); 3] =
    [("order", Part::Orders), ("knots", Part::Knots), ("pointWeights", Part::Weights)];
pub const SUBDIVISION_PARTS: [(&str, Part); 6] = [
    ("creaseIndices", Part::CreaseIndices),
    ("creaseLengths", Part::CreaseLengths),
    ("creaseSharpnesses", Part::CreaseSharpnesses),
    ("cornerIndices", Part::CornerIndices),
    ("cornerSharpnesses", Part::CornerSharpnesses),
    ("holeIndices", Part::Holes),
];
