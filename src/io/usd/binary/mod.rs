//! `.usdc`. `openusd` reads and writes the tables and the numbers.
//!
//! Version 0.6 allocates whatever a count claims, which no caller can catch. So every count is checked against the
//! file first, and values that hold other values are followed here. What it writes needs a repair before USD reads it.

mod cursor;
mod read;
mod repair;
mod tables;

use openusd::sdf::{self, Path};
use openusd::usdc::CrateWriter;
pub use read::read;

use super::convert;
use super::guard::guarded;
use super::layer::{Datum, Lookup};
use super::specs::{PRIMS, Specs};
use crate::error::{Context, ErrorKind, Result, ensure};

pub const MAGIC: &[u8] = b"PXR-USDC";

pub fn write(specs: &Specs) -> Result<Vec<u8>> {
    let mut data = sdf::Data::new();
    for (name, (kind, fields)) in specs {
        let path = Path::from(name.as_str());
        // A path marks a property by negating its token's index. That fails for the first token, so the one that
        // comes first is a field's name that no property would have.
        let is_sound = name == "/" || (path.last_element().is_some() && !name.ends_with(&format!(".{PRIMS}")));
        ensure!(is_sound, Unsupported, "the name {name:?} needs a .usda");
        // The crate would write a path such as `/a.b[/c].d` as another.
        let mut targets = ["targetPaths", "connectionPaths"].into_iter().flat_map(|field| fields.strings(field));
        ensure!(targets.all(|target| !target.contains('[')), Unsupported, "a target of {name:?} needs a .usda");
        let spec = data.create_spec(path, *kind);
        for (field, datum) in fields {
            ensure!(!is_text_only(field, datum), Unsupported, "{field} of {name:?} needs a .usda");
            spec.fields.push((field.clone(), convert::field(field, datum).at(name)?));
        }
        spec.fields.sort_by_key(|field| field.0 != PRIMS);
    }
    let mut out = repair::Padded::default();
    guarded(ErrorKind::Corrupt, || CrateWriter::write(&data, &mut out))?;
    drop(data);
    repair::run(out, specs)
}

/// A display unit has no binary form, and `openusd` has none for a list operation on unregistered metadata.
fn is_text_only(field: &str, datum: &Datum) -> bool {
    let is_unregistered = |list: &Datum| matches!(list, Datum::Unregistered(_));
    field == "displayUnit" || matches!(datum, Datum::Edits(lists) if lists.values().any(is_unregistered))
}

/// What a field or a sample is in the file: a type, flags, and either the value or where it lies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Rep(u64);

impl Rep {
    const ARRAY: u64 = 1 << 63;
    const INLINED: u64 = 1 << 62;
    const COMPRESSED: u64 = 1 << 61;

    fn new(code: u8, flags: u64, payload: usize) -> Self {
        Self(flags | u64::from(code) << 48 | payload as u64)
    }

    fn code(self) -> u8 {
        (self.0 >> 48) as u8
    }

    fn with_code(self, code: u8) -> Self {
        Self(self.0 & !(0xff << 48) | u64::from(code) << 48)
    }

    fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    fn payload(self) -> usize {
        (self.0 & ((1 << 48) - 1)) as usize
    }
}

/// The numbers of the types that no attribute has.
mod code {
    pub const DICTIONARY: u8 = 31;
    pub const TOKEN_EDITS: u8 = 32;
    pub const STRING_EDITS: u8 = 33;
    pub const PATH_EDITS: u8 = 34;
    pub const REFERENCE_EDITS: u8 = 35;
    pub const INT_EDITS: u8 = 36;
    pub const INT64_EDITS: u8 = 37;
    pub const UINT_EDITS: u8 = 38;
    pub const UINT64_EDITS: u8 = 39;
    pub const PATHS: u8 = 40;
    pub const TOKENS: u8 = 41;
    pub const SPECIFIER: u8 = 42;
    pub const PERMISSION: u8 = 43;
    pub const VARIABILITY: u8 = 44;
    pub const SELECTIONS: u8 = 45;
    pub const SAMPLES: u8 = 46;
    pub const PAYLOAD: u8 = 47;
    pub const DOUBLES: u8 = 48;
    pub const OFFSETS: u8 = 49;
    pub const STRINGS: u8 = 50;
    pub const BLOCK: u8 = 51;
    pub const UNREGISTERED: u8 = 53;
    pub const PAYLOAD_EDITS: u8 = 55;
    pub const RELOCATES: u8 = 58;
    pub const SPLINE: u8 = 59;
}
