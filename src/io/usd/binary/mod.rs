//! `.usdc`: a heap of values, and then the tables that say what each is. Only the tables are ever held whole.
//!
//! `openusd` 0.6 reads the tables. It allocates whatever a count claims, which no caller can catch, so every count is
//! checked against the file first. It can neither leave values in a file nor write them as they come.

mod cursor;
mod heap;
mod index;
mod integers;
mod read;
mod sparse;
mod store;
mod tables;
mod write;

pub use heap::Heap;
pub use read::read;
pub use sparse::{Pending, SPARSE_BYTES, Sparse};
pub use store::{Column, Store, Stored};
pub use write::write;

pub const MAGIC: &[u8] = b"PXR-USDC";
/// The bytes before the first value.
const HEADER: usize = 88;
/// The second number of the version that is written, unless a type needs a later one.
const OLDEST_WRITTEN: u8 = 8;

/// The fields that have one of a few words: each with its type, and the words by their numbers.
const ENUMERATIONS: [(&str, u8, &[&str]); 3] = [
    ("specifier", code::SPECIFIER, &["def", "over", "class"]),
    ("permission", code::PERMISSION, &["public", "private"]),
    // The third is the obsolete `config`.
    ("variability", code::VARIABILITY, &["varying", "uniform", "uniform"]),
];

fn words_of(field: &str) -> Option<(u8, &'static [&'static str])> {
    ENUMERATIONS.into_iter().find(|(name, ..)| *name == field).map(|(_, code, words)| (code, words))
}

/// What a field or a sample is in the file: a type, flags, and either the value or where it lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

    /// The list operations on plain items, each with the type of its lists.
    pub const EDITED: [(u8, &str); 7] = [
        (TOKEN_EDITS, "token[]"),
        (STRING_EDITS, "string[]"),
        (PATH_EDITS, "path[]"),
        (INT_EDITS, "int[]"),
        (INT64_EDITS, "int64[]"),
        (UINT_EDITS, "uint[]"),
        (UINT64_EDITS, "uint64[]"),
    ];
}
