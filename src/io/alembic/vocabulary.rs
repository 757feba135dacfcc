//! Alembic's words and numbers for what it shares with other formats, for both directions.

use crate::io::exchange::{Basis, Interpolation, Part, Role};

/// The compounds that hold a schema's geometry, and its other attributes.
pub const GEOMETRY: &str = ".geom";
pub const ATTRIBUTES: &str = ".arbGeomParams";

/// Four bytes: the type of the curves, whether they are periodic, and twice their basis.
pub const CURVE_SETTINGS: &str = "curveBasisAndType";
pub const CUBIC: u8 = 0;
pub const LINEAR: u8 = 1;
pub const VARIABLE_ORDER: u8 = 2;
/// The bases of cubic curves. 0 stands for none.
pub const BASES: [(u8, Basis); 3] = [(1, Basis::Bezier), (2, Basis::BSpline), (3, Basis::CatmullRom)];
/// Alembic has no pinned curves. We write them as open ones, and give their settings this metadata.
pub const PINNED: (&str, &str) = ("wrap", "pinned");

pub const SCHEME: &str = ".scheme";
pub const BOUNDARY: &str = ".interpolateBoundary";
pub const FACE_VARYING: &str = ".faceVaryingInterpolateBoundary";
/// Each with USD's token for it.
pub const SCHEMES: [(&str, &str); 3] = [("catmull-clark", "catmullClark"), ("loop", "loop"), ("bilinear", "bilinear")];

pub const SCOPES: [(&str, Interpolation); 5] = [
    ("con", Interpolation::Constant),
    ("uni", Interpolation::Uniform),
    ("var", Interpolation::Varying),
    ("vtx", Interpolation::Vertex),
    ("fvr", Interpolation::FaceVarying),
];
pub const INTERPRETATIONS: [(&str, Role); 6] = [
    ("point", Role::Point),
    ("normal", Role::Normal),
    ("rgb", Role::Colour),
    ("rgba", Role::Colour),
    ("quat", Role::Quaternion),
    ("matrix", Role::Matrix),
];
pub const NURBS_PARTS: [(&str, Part); 3] = [(".orders", Part::Orders), (".knots", Part::Knots), ("w", Part::Weights)];
pub const SUBDIVISION_PARTS: [(&str, Part); 6] = [
    (".creaseIndices", Part::CreaseIndices),
    (".creaseLengths", Part::CreaseLengths),
    (".creaseSharpnesses", Part::CreaseSharpnesses),
    (".cornerIndices", Part::CornerIndices),
    (".cornerSharpnesses", Part::CornerSharpnesses),
    (".holes", Part::Holes),
];
