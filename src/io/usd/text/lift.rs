//! Takes the values out of a text, and leaves an outline with the same lines for `openusd` to parse.

use super::outline::{OpenSamples, Outline, Progress};
use super::scan::{Scanner, utf8};
use super::{KEYWORDS, parse};
use crate::error::{Context, Result, bail, ensure};
use crate::format::limits;
use crate::io::usd::SPLINE;
use crate::io::usd::layer::{DEFAULT, DEPTH, Datum, EDITS, SAMPLES};
use crate::io::usd::types::Type;

/// The outline has a metadata field of this name, with an index after it, for each field that was lifted.
pub const LIFTED: &str = "lifted__";
/// In the outline's names this, then a character's number and `_`, stands for one that the parser does not take.
const WIDE: &str = "wide__";
/// The metadata that stays in the outline.
const ARCS: [&str; 6] = ["inherits", "payload", "references", "relocates", "specializes", "subLayers"];

/// One step through a text.
pub struct Lifter<'a, 'o> {
    pub text: Scanner<'a>,
    pub outline: &'o mut Outline,
}

impl<'a> Lifter<'a, '_> {
    /// Takes a word, a mark, a statement or a sample, which starts with this byte.
    pub fn step(&mut self, byte: u8) -> Result<()> {
        if let Some(OpenSamples { name, ty, .. }) = &self.outline.open {
            let sample = parse::sample(&mut self.text, *ty).at(name)?;
            self.outline.progress = Some(sample.map_or(Progress::Close, |(time, datum)| Progress::Sample(time, datum)));
            return Ok(());
        }
        let start = self.text.at;
        let is_conflict = self.text.text[start..].starts_with(b"<<<<<<< ");
        ensure!(!is_conflict, Corrupt, "a merge conflict starts here; resolve it");
        match byte {
            b'"' | b'\'' if self.outline.parentheses > 0 => {
                let comment = Datum::strings("string", [self.text.string()?]);
                self.lift("", "comment", comment, " = 0");
                return Ok(());
            }
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | 0x80.. => {
                let word = self.text.word()?;
                return if self.outline.parentheses > 0 { self.metadata(word) } else { self.statement(word) };
            }
            b'"' | b'\'' | b'@' | b'<' => _ = self.text.quoted()?,
            // The offset or scale of an arc. The parser knows fewer ways to write a number than USD.
            b'0'..=b'9' | b'-' | b'+' | b'.' if self.outline.parentheses > 1 => {
                let number = parse::float(self.text.numeral()?, "number")?;
                self.outline.text.push_str(&number.to_string());
                return Ok(());
            }
            b'0'..=b'9' | b'-' | b'+' => _ = self.text.numeral()?,
            _ => self.text.at += 1,
        }
        match byte {
            b'(' => self.outline.parentheses = limits::check("nested parentheses", self.outline.parentheses + 1, 2)?,
            b')' => self.outline.parentheses = self.outline.parentheses.saturating_sub(1),
            // The parser recurses, and a variant takes two.
            b'{' => self.outline.braces = limits::check("nested braces", self.outline.braces + 1, 2 * DEPTH)?,
            b'}' => self.outline.braces = self.outline.braces.saturating_sub(1),
            _ => {}
        }
        self.outline.text.push_str(utf8(&self.text.text[start..self.text.at])?);
        Ok(())
    }

    fn lift(&mut self, before: &str, name: &str, datum: Datum, after: &str) {
        self.outline.text.push_str(&format!("{before}{LIFTED}{}{after}", self.outline.lifted.len()));
        self.outline.lifted.push((name.into(), datum));
    }

    /// A word between parentheses.
    fn metadata(&mut self, word: &str) -> Result<()> {
        let edit = Some(word).filter(|word| is_edit(word));
        let keyword = if edit.is_some() { self.text.word()? } else { word };
        if self.outline.parentheses > 1 && keyword == "customData" {
            self.text.expect(b'=')?;
            let custom = Datum::Dictionary(parse::dictionary(&mut self.text, 3)?);
            self.lift("customData = { int ", keyword, custom, " = 0 }");
        } else if self.outline.parentheses > 1 || ARCS.contains(&keyword) || keyword == "None" {
            self.outline.text.push_str(&format!("{} {keyword}", edit.unwrap_or_default()));
        } else {
            let name = KEYWORDS.iter().find(|pair| pair.1 == keyword).map_or(keyword, |pair| pair.0);
            self.text.expect(b'=')?;
            let datum = parse::metadata(&mut self.text, name, edit).at(keyword)?;
            self.lift("", name, datum, " = 0");
        }
        Ok(())
    }

    /// A word in a prim's body or between prims, where a statement starts.
    fn statement(&mut self, word: &'a str) -> Result<()> {
        let mut ahead = self.text;
        let is_order = word == "reorder" && ahead.word().is_ok() && ahead.eat(b'=');
        match word {
            "def" | "over" | "class" => self.prim(word)?,
            "variantSet" | "None" => self.name(word),
            _ if is_order => self.outline.text.push_str(&format!("{word} {}", self.text.word()?)),
            _ => self.member(word)?,
        }
        Ok(())
    }

    /// A prim's specifier and type. The parser takes no dots or colons in the type.
    fn prim(&mut self, specifier: &str) -> Result<()> {
        self.outline.text.push_str(&format!("{specifier} "));
        let mut schema = self.text.word()?.to_string();
        while self.text.eat(b'.') {
            schema = format!("{schema}.{}", self.text.word()?);
        }
        self.outline.text.push_str(&narrow(&schema, |letter| letter.is_ascii() && !".:".contains(letter)));
        Ok(())
    }

    /// An attribute or a relationship, from its first word up to its metadata or its targets.
    fn member(&mut self, mut word: &'a str) -> Result<()> {
        let mut take = |is_wanted: fn(&str) -> bool| -> Result<&'a str> {
            Ok(if is_wanted(word) { std::mem::replace(&mut word, self.text.word()?) } else { "" })
        };
        let edit = take(is_edit)?;
        let custom = take(|word| word == "custom")?;
        let variability = take(|word| ["uniform", "config", "varying"].contains(&word))?;
        if word == "rel" {
            return self.relationship(edit, custom, variability == "varying");
        }
        // USD reads the obsolete `config` as `uniform`.
        let variability = if variability == "config" { "uniform" } else { variability };
        // The parser takes `reorder` only for the order of children.
        let is_reordered = edit == "reorder";
        self.outline.text.push_str(&format!("{} {custom} {variability} ", if is_reordered { "" } else { edit }));
        self.attribute(word, is_reordered)
    }

    fn relationship(&mut self, edit: &str, custom: &str, is_varying: bool) -> Result<()> {
        let name = self.text.word()?;
        let declaration = format!("{custom} rel {} ", narrow(name, |letter| letter.is_ascii()));
        // The parser merges the statements of one relationship, so an earlier one can carry what it does not know.
        if is_varying {
            self.lift(&format!("{declaration}("), "variability", Datum::token("varying"), " = 0) ");
        }
        self.outline.text.push_str(&declaration);
        ensure!(!self.text.eat(b'.'), Unsupported, "{name}: a relationship's default cannot be kept; remove it");
        if self.text.eat(b'[') {
            // This once opened the attributes of a target, and now does nothing.
            self.text.path()?;
            self.text.expect(b']')?;
        } else if !edit.is_empty() {
            // The parser would keep only the last of a relationship's list operations.
            self.text.expect(b'=')?;
            let targets = parse::edits(&mut self.text, Type::of("path[]"), edit).at(name)?;
            self.lift("(", "targetPaths", targets, " = 0)");
        }
        Ok(())
    }

    /// The rest of an attribute whose type starts with `word`.
    fn attribute(&mut self, word: &str, is_reordered: bool) -> Result<()> {
        let is_array = self.text.eat(b'[');
        if is_array {
            self.text.expect(b']')?;
        }
        let type_name = format!("{word}{}", if is_array { "[]" } else { "" });
        let ty = Type::parse(&type_name).filter(|_| word != "path");
        let name = self.text.word()?;
        if name.is_empty() {
            ensure!(self.text.peek().is_some(), Truncated, "the file ends after {word:?}");
            bail!(Corrupt, "{word:?} starts no prim, attribute or relationship");
        }
        let has_default = self.text.eat(b'=');
        // The parser takes a default only for a type that it knows.
        self.outline.text.push_str(&format!("{} ", if has_default { "token" } else { &type_name }));
        self.name(name);
        if has_default {
            let datum = match ty {
                Some(ty) => parse::value(&mut self.text, ty),
                None if self.text.eat_word("None") => Ok(Datum::Block),
                None => parse::unregistered(&mut self.text),
            };
            self.lift("(", "typeName", Datum::token(&type_name), " = 0; ");
            self.lift("", DEFAULT, datum.at(name)?, " = 0) = None");
        } else if !self.text.eat(b'.') {
            // It is only declared.
        } else if self.text.eat_word(SAMPLES) {
            let Some(ty) = ty else { bail!(Unsupported, "{name}: samples of the unknown type {word} cannot be kept") };
            self.text.expect(b'=')?;
            self.text.expect(b'{').at(name)?;
            let open = OpenSamples::new(name, ty, self.outline.lifted.len());
            self.outline.progress = Some(Progress::Open(open));
            self.lift("(", SAMPLES, Datum::Block, " = 0) ");
        } else if is_reordered && self.text.eat_word("connect") {
            self.text.expect(b'=')?;
            let targets = parse::edits(&mut self.text, Type::of("path[]"), "reorder").at(name)?;
            self.lift("(", "connectionPaths", targets, " = 0)");
        } else {
            ensure!(!self.text.eat_word("spline"), Unsupported, "{name}: {SPLINE}");
            self.outline.text.push_str(&format!(". {}", self.text.word()?));
        }
        Ok(())
    }

    fn name(&mut self, name: &str) {
        self.outline.text.push_str(&narrow(name, |letter| letter.is_ascii()));
    }
}

/// A name for the outline, with a number for each letter that the parser would not take.
fn narrow(name: &str, is_plain: fn(char) -> bool) -> String {
    let mut narrowed = String::with_capacity(name.len());
    for letter in name.chars() {
        match is_plain(letter) {
            true => narrowed.push(letter),
            false => narrowed.push_str(&format!("{WIDE}{}_", u32::from(letter))),
        }
    }
    narrowed
}

fn is_edit(word: &str) -> bool {
    EDITS[1..].iter().any(|edit| edit.0 == word)
}

/// A name of the outline as the file had it.
pub fn widen(name: &str) -> String {
    let mut pieces = name.split(WIDE);
    let first = pieces.next().unwrap_or_default().into();
    pieces.fold(first, |name, piece| {
        let wide = piece.split_once('_').and_then(|(number, rest)| Some((char::from_u32(number.parse().ok()?)?, rest)));
        wide.map_or_else(|| format!("{name}{WIDE}{piece}"), |(letter, rest)| format!("{name}{letter}{rest}"))
    })
}
