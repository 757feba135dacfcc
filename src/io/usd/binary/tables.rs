//! Opens a binary file's tables with `openusd`, after checking the counts and jumps that it would trust.

use openusd::usdc::CrateFile;

use super::cursor::Cursor;
use crate::error::{Context, ErrorKind, Result, bail, ensure};
use crate::io::paged::{Paged, Stream};
use crate::io::usd::guard::guarded;
use crate::io::usd::layer::DEPTH;
use crate::io::usd::specs::MEMBERS;

pub type Tables<'a> = CrateFile<Stream<'a>>;

/// Where the header has the version's second number, and where the list of sections is.
const MINOR: usize = 9;
const CONTENTS: usize = 16;
/// The bytes of a section's name, which its start and its length follow.
pub const NAME: usize = 16;
/// What the file calls a prim's list of attributes and relationships.
pub const MEMBERS_ON_DISK: &str = "properties";

/// The second number of the file's version, if that is one that is read.
pub fn minor(file: &Paged) -> Result<u8> {
    let version = Cursor { file, at: MINOR - 1 }.take(2, 1)?;
    let (major, minor) = (version[0], version[1]);
    ensure!(
        major == 0 && (4..=12).contains(&minor),
        Unsupported,
        "the binary format has version {major}.{minor}, and 0.4 to 0.12 are read; make a .usda of it with usdcat"
    );
    Ok(minor)
}

pub fn open(file: &Paged) -> Result<Tables<'_>> {
    for (name, entry) in sections(file)? {
        let start = Cursor { file, at: entry + NAME }.count()?;
        check(&name, Cursor { file, at: start }).at(format_args!("the {name:?} table"))?;
    }
    guarded(ErrorKind::Corrupt, || CrateFile::open(file.stream()).and_then(|tables| tables.validate().map(|()| tables)))
}

/// Each section's name, and where its entry lies.
fn sections(file: &Paged) -> Result<Vec<(String, usize)>> {
    let mut cursor = Cursor { file, at: Cursor { file, at: CONTENTS }.count()? };
    let count = cursor.count()?;
    let section = |_| {
        let (at, entry) = (cursor.at, cursor.take(1, NAME + 16)?);
        let name = entry[..NAME].split(|&byte| byte == 0).next().unwrap_or_default();
        Ok((String::from_utf8_lossy(name).into(), at))
    };
    (0..count).map(section).collect()
}

/// For each field of a spec, its name and its index among the file's fields.
pub fn fields_of<'t>(tables: &'t Tables, spec: usize) -> impl Iterator<Item = (&'t str, usize)> {
    tables.fieldsets[tables.specs[spec].fieldset_index..].iter().map_while(|&field| field).map(|field| {
        let name = tables.tokens[tables.fields[field].token_index].as_str();
        (if name == MEMBERS_ON_DISK { MEMBERS } else { name }, field)
    })
}

fn check(section: &str, mut cursor: Cursor) -> Result<()> {
    let count = cursor.count()?;
    match section {
        "TOKENS" => cursor.count().and_then(|length| cursor.skip_block(length)).map(drop),
        "STRINGS" => cursor.skip(count, 4).map(drop),
        "FIELDS" => cursor.integers(count, 4).and_then(|_| cursor.skip_block(8 * count)).map(drop),
        "FIELDSETS" => cursor.integers(count, 4).map(drop),
        "SPECS" => (0..3).try_for_each(|_| cursor.integers(count, 4).map(drop)),
        "PATHS" => {
            // The empty path has an index, but no place in the tree.
            let placed = cursor.count()?;
            ensure!(count <= placed.saturating_add(1), Corrupt, "it claims {count} paths, and has {placed}");
            (0..2).try_for_each(|_| cursor.integers(placed, 4).map(drop))?;
            check_tree(&cursor.integers(placed, 4)?)
        }
        _ => Ok(()),
    }
}

/// Checks that the jumps lead to each path once. A path's first child follows it, and a jump leads to its sibling.
fn check_tree(jumps: &[i64]) -> Result<()> {
    let (mut siblings, mut depth) = (Vec::new(), 0);
    for (index, &jump) in jumps.iter().enumerate() {
        let jump = jump as i32;
        if jump > 0 {
            siblings.push((index + jump as usize, depth));
        }
        match jump {
            -1 | 1.. => depth += 1,
            0 => {}
            _ => match siblings.pop() {
                Some((next, above)) if next == index + 1 => depth = above,
                None if index + 1 == jumps.len() => return Ok(()),
                _ => break,
            },
        }
        ensure!(depth <= DEPTH + 1, OverLimit, "a path lies more than {DEPTH} prims deep");
    }
    bail!(Corrupt, "the paths are no tree")
}
