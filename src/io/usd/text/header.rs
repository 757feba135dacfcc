//! The first line of a text, and what is wrong with a file that lacks it.

use crate::error::{Result, bail, ensure};
use crate::io::usd::{binary, package};

const COOKIE: &[u8] = b"#usda";

/// The text without a byte-order mark, if it starts as a layer that can be read.
pub fn check(bytes: &[u8]) -> Result<&[u8]> {
    let is_wide = [b"\xff\xfe", b"\xfe\xff", b"#\0", b"\0#"].iter().any(|start| bytes.starts_with(*start));
    ensure!(!is_wide, Unsupported, "this is UTF-16 text; save it as UTF-8");
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let is_cut = [b"#usda 1.", binary::MAGIC, package::MAGIC].iter().any(|header| header.starts_with(text));
    ensure!(!is_cut, Truncated, "cut short within the header; copy or export it again");
    let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
    let Some(version) = line.strip_prefix(COOKIE).map(<[u8]>::trim_ascii_start) else {
        let cause = match text {
            _ if text.trim_ascii_start().starts_with(COOKIE) => {
                "'#usda' must start the file; delete the blanks before it"
            }
            [b'#', b's', b'd', b'f', b' ', ..] => "this is an .sdf layer; change its first line to '#usda 1.0'",
            [b'P', b'K', 5, 6, ..] => "the package holds no files",
            _ => "this is no USD file: it has no '#usda 1.0' or binary header",
        };
        bail!(Unsupported, "{cause}");
    };
    // The header is a comment, and would run on to the end of the file.
    ensure!(!line.contains(&b'\r'), Unsupported, "lines end with a carriage return alone; save it with line feeds");
    let shown = version[..version.len().min(16)].escape_ascii();
    ensure!(version.starts_with(b"1."), Unsupported, "the text has version '{shown}', and only 1.x is read");
    Ok(text)
}
