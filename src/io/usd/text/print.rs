//! Values, as text.

use std::fmt::Debug;
use std::io::{self, Write};

use super::parse::shape;
use crate::error::{Result, bail};
use crate::io::usd::layer::{Datum, Fields, Link, Lookup};
use crate::io::usd::types::{Scalar, Typed};
use crate::scene::Value;

/// Prints a value on a line that starts with `indent`.
pub fn datum(value: &Datum, indent: &str, out: &mut impl Write) -> Result<()> {
    match value {
        Datum::Block => write!(out, "None")?,
        Datum::Typed(value) => typed(value, out)?,
        Datum::Dictionary(entries) => dictionary(entries, indent, out)?,
        Datum::Links(links) => {
            for (index, item) in links.iter().enumerate() {
                write!(out, "{}", if index == 0 { "[" } else { ", " })?;
                link(item, indent, out)?;
            }
            write!(out, "]")?;
        }
        Datum::Unregistered(inner) => match inner.typed() {
            Some(source) => source.strings().try_for_each(|source| write!(out, "{source}"))?,
            None => datum(inner, indent, out)?,
        },
        Datum::Held | Datum::Stored(_) | Datum::Column(..) | Datum::Edits(_) | Datum::Samples(_) => {
            bail!(Unsupported, "text has no form for a value here")
        }
    }
    Ok(())
}

fn dictionary(entries: &Fields, indent: &str, out: &mut impl Write) -> Result<()> {
    writeln!(out, "{{")?;
    for (key, entry) in entries {
        match entry {
            Datum::Typed(typed) if typed.ty.name() != "path" => write!(out, "{indent}    {} ", typed.ty)?,
            Datum::Dictionary(_) => write!(out, "{indent}    dictionary ")?,
            _ => bail!(Unsupported, "text has no form for the entry {key:?} of a dictionary; write a .usdc"),
        }
        string(key, out)?;
        write!(out, " = ")?;
        datum(entry, &format!("{indent}    "), out)?;
        writeln!(out)?;
    }
    Ok(write!(out, "{indent}}}")?)
}

/// A dictionary of strings in the form `{ "left": "right" }`.
pub fn substitutions(pairs: &Fields) -> Result<String> {
    let mut out = Vec::new();
    for (index, key) in pairs.keys().enumerate() {
        write!(out, "{}", if index == 0 { "" } else { ", " })?;
        string(key, &mut out)?;
        write!(out, ": ")?;
        string(pairs.text(key), &mut out)?;
    }
    Ok(format!("{{{}}}", String::from_utf8_lossy(&out)))
}

fn link(Link { asset: file, path, offset, scale, custom }: &Link, indent: &str, out: &mut impl Write) -> Result<()> {
    if !file.is_empty() {
        asset(file, out)?;
    }
    if !path.is_empty() || file.is_empty() {
        write!(out, "<{path}>")?;
    }
    if (*offset, *scale) != (0.0, 1.0) || !custom.is_empty() {
        write!(out, " (offset = {offset:?}; scale = {scale:?}")?;
        if !custom.is_empty() {
            write!(out, "; customData = ")?;
            dictionary(custom, indent, out)?;
        }
        write!(out, ")")?;
    }
    Ok(())
}

fn typed<W: Write>(typed: &Typed, out: &mut W) -> io::Result<()> {
    let (ty, strings) = (typed.ty, typed.strings().collect::<Vec<_>>());
    let scalar = |at: usize, out: &mut W| match (&typed.value, ty.scalar()) {
        (Value::Integers(numbers), Scalar::Uint) => write!(out, "{}", numbers[at] as u32),
        (Value::Integers(numbers), _) => write!(out, "{}", numbers[at]),
        (Value::Longs(numbers), Scalar::Ulong) => write!(out, "{}", numbers[at] as u64),
        (Value::Longs(numbers), _) => write!(out, "{}", numbers[at]),
        (Value::Floats(numbers), _) => float(numbers[at], out),
        (Value::Doubles(numbers), _) => float(numbers[at], out),
        _ if ty.name() == "asset" => asset(strings[at], out),
        _ if ty.name() == "path" => write!(out, "<{}>", strings[at]),
        _ => string(strings[at], out),
    };
    let lengths: Vec<usize> = ty.array.then(|| typed.len()).into_iter().chain(shape(ty)).collect();
    nested(&lengths, 0, if ty.array { b"[]" } else { b"()" }, &scalar, out)
}

/// Prints the item at `index` among lists of lists with these lengths.
fn nested<W: Write>(
    lengths: &[usize],
    index: usize,
    marks: &[u8; 2],
    scalar: &impl Fn(usize, &mut W) -> io::Result<()>,
    out: &mut W,
) -> io::Result<()> {
    let Some((&length, inner)) = lengths.split_first() else { return scalar(index, out) };
    out.write_all(&marks[..1])?;
    for at in 0..length {
        out.write_all(if at == 0 { b"" } else { b", " })?;
        nested(inner, index * length + at, b"()", scalar, out)?;
    }
    out.write_all(&marks[1..])
}

/// The fewest digits that give the same bits.
fn float(number: impl Copy + Debug + Into<f64>, out: &mut impl Write) -> io::Result<()> {
    match number.into() {
        wide if wide.is_nan() => write!(out, "nan"),
        wide if wide.fract() == 0.0 && wide.abs() < 1e7 => write!(out, "{wide}"),
        _ => write!(out, "{number:?}"),
    }
}

fn string(text: &str, out: &mut impl Write) -> io::Result<()> {
    write!(out, "\"")?;
    text.chars().try_for_each(|letter| match letter {
        '"' | '\\' => write!(out, "\\{letter}"),
        '\n' => write!(out, "\\n"),
        _ if letter.is_ascii_control() => write!(out, "\\{:03o}", u32::from(letter)),
        _ => write!(out, "{letter}"),
    })?;
    write!(out, "\"")
}

fn asset(path: &str, out: &mut impl Write) -> io::Result<()> {
    let marks = if path.contains('@') { "@@@" } else { "@" };
    write!(out, "{marks}{}{marks}", path.replace("@@@", "\\@@@"))
}
