//! Takes the values out of a text, and leaves an outline with the same lines for `openusd` to parse.

use super::scan::{Scanner, utf8};
use super::{KEYWORDS, parse};
use crate::error::{Context, Result, ensure};
use crate::format::limits;
use crate::io::usd::SPLINE;
use crate::io::usd::layer::{DEFAULT, DEPTH, Datum, EDITS, SAMPLES};
use crate::io::usd::types::Type;

/// The outline has a metadata field of this name, with an index after it, for each field that was lifted.
pub const LIFTED: &str = "lifted__";
/// In the outline's names this, then a character's number and `_`, stands for a character beyond ASCII.
const WIDE: &str = "wide__";
/// The metadata that stays in the outline.
const ARCS: [&str; 6] = ["inherits", "payload", "references", "relocates", "specializes", "subLayers"];

pub struct Lifter<'a> {
    text: Scanner<'a>,
    pub outline: String,
    /// Each field's name and value.
    pub lifted: Vec<(String, Datum)>,
    parentheses: usize,
    braces: usize,
}

impl<'a> Lifter<'a> {
    pub fn run(text: &'a [u8]) -> Result<Self> {
        let (text, outline) = (Scanner { text, at: 0 }, "#usda 1.0".into());
        let mut lifter = Self { text, outline, lifted: Vec::new(), parentheses: 0, braces: 0 };
        let mut done = 0;
        while let Some(byte) = lifter.text.peek() {
            let breaks = text.text[done..lifter.text.at].iter().filter(|&&byte| byte == b'\n');
            lifter.outline.extend(breaks.map(|_| '\n'));
            done = lifter.text.at;
            lifter.step(byte).or_else(|error| Err(error).at(format_args!("line {}", lifter.text.line())))?;
            lifter.outline.push(' ');
        }
        let is_closed = lifter.braces + lifter.parentheses == 0;
        ensure!(is_closed, Truncated, "the file ends at line {}, inside a prim", lifter.text.line());
        Ok(lifter)
    }

    fn step(&mut self, byte: u8) -> Result<()> {
        let start = self.text.at;
        match byte {
            b'"' | b'\'' if self.parentheses > 0 => {
                let comment = Datum::strings("string", [self.text.string()?]);
                self.lift("", "comment", comment, " = 0");
                return Ok(());
            }
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | 0x80.. => {
                let word = self.text.word()?;
                return if self.parentheses > 0 { self.metadata(word) } else { self.statement(word) };
            }
            b'"' | b'\'' | b'@' | b'<' => _ = self.text.quoted()?,
            b'0'..=b'9' | b'-' | b'+' => _ = self.text.numeral()?,
            _ => self.text.at += 1,
        }
        match byte {
            b'(' => self.parentheses = limits::check("nested parentheses", self.parentheses + 1, 2)?,
            b')' => self.parentheses = self.parentheses.saturating_sub(1),
            // The parser recurses, and a variant takes two.
            b'{' => self.braces = limits::check("nested braces", self.braces + 1, 2 * DEPTH)?,
            b'}' => self.braces = self.braces.saturating_sub(1),
            _ => {}
        }
        self.outline.push_str(utf8(&self.text.text[start..self.text.at])?);
        Ok(())
    }

    fn lift(&mut self, before: &str, name: &str, datum: Datum, after: &str) {
        self.outline.push_str(&format!("{before}{LIFTED}{}{after}", self.lifted.len()));
        self.lifted.push((name.into(), datum));
    }

    /// A word between parentheses.
    fn metadata(&mut self, word: &str) -> Result<()> {
        let edit = Some(word).filter(|word| is_edit(word));
        let keyword = if edit.is_some() { self.text.word()? } else { word };
        if self.parentheses > 1 && keyword == "customData" {
            self.text.expect(b'=')?;
            let custom = Datum::Dictionary(parse::dictionary(&mut self.text, 3)?);
            self.lift("customData = { int ", keyword, custom, " = 0 }");
        } else if self.parentheses > 1 || ARCS.contains(&keyword) || keyword == "None" {
            self.outline.push_str(&format!("{} {keyword}", edit.unwrap_or_default()));
        } else {
            let name = KEYWORDS.iter().find(|pair| pair.1 == keyword).map_or(keyword, |pair| pair.0);
            self.text.expect(b'=')?;
            let datum = parse::metadata(&mut self.text, name, edit).at(keyword)?;
            self.lift("", name, datum, " = 0");
        }
        Ok(())
    }

    /// The parser would keep only the last of a relationship's list operations.
    fn edited_relationship(&mut self, edit: &str, is_custom: bool) -> Result<()> {
        let name = self.text.word()?;
        self.outline.push_str(if is_custom { "custom rel " } else { "rel " });
        self.name(name);
        self.text.expect(b'=')?;
        let targets = parse::edits(&mut self.text, Type::of("path[]"), edit).at(name)?;
        self.lift("(", "targetPaths", targets, " = 0)");
        Ok(())
    }

    /// A word in a prim's body, which may start an attribute or a relationship.
    fn statement(&mut self, word: &str) -> Result<()> {
        if is_edit(word) {
            let mut ahead = self.text;
            let is_custom = ahead.eat_word("custom");
            if ahead.eat_word("rel") {
                self.text = ahead;
                return self.edited_relationship(word, is_custom);
            }
        }
        self.name(word);
        let Some(ty) = parse::finish_type(&mut self.text, word)? else { return Ok(()) };
        self.outline.push_str(if ty.array { "[] " } else { " " });
        let name = self.text.word()?;
        self.name(name);
        if name.is_empty() {
            // The word was a name after all.
        } else if self.text.eat(b'=') {
            let datum = parse::value(&mut self.text, ty).at(name)?;
            self.lift("(", DEFAULT, datum, " = 0) = None");
        } else if self.text.eat(b'.') {
            if self.text.eat_word(SAMPLES) {
                self.text.expect(b'=')?;
                let datum = parse::samples(&mut self.text, ty).at(name)?;
                self.lift("(", SAMPLES, datum, " = 0)");
            } else {
                ensure!(!self.text.eat_word("spline"), Unsupported, "{name}: {SPLINE}");
                self.outline.push('.');
            }
        }
        Ok(())
    }

    fn name(&mut self, name: &str) {
        for letter in name.chars() {
            match letter {
                '\0'..='\x7f' => self.outline.push(letter),
                _ => self.outline.push_str(&format!("{WIDE}{}_", u32::from(letter))),
            }
        }
    }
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
