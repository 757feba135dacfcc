//! `.usda`. `openusd` reads and writes the prims, variants, arcs and relationships.
//!
//! It never sees a value, since version 0.6 garbles too many: escapes, scalar samples, unsigned arrays, splines and
//! most metadata. Reading lifts each value out of the text first, and writing splices them in afterwards.

mod header;
mod lift;
mod outline;
mod parse;
mod print;
mod read;
mod scan;
mod window;
mod write;

pub use read::read;
pub use write::write;

/// The dictionaries that text writes as pairs of strings.
const SUBSTITUTIONS: [&str; 2] = ["prefixSubstitutions", "suffixSubstitutions"];

/// The fields that text calls by another word.
const KEYWORDS: [(&str, &str); 5] = [
    ("documentation", "doc"),
    ("inheritPaths", "inherits"),
    ("layerRelocates", "relocates"),
    ("variantSelection", "variants"),
    ("variantSetNames", "variantSets"),
];
