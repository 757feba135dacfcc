//! The words, marks and quoted texts of a `.usda`. It works on bytes, so that a comment may have any encoding.

use std::cell::Cell;

use crate::error::{ErrorKind, Result, bail, ensure};

#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    pub text: &'a [u8],
    pub at: usize,
    /// Set once it, or a copy that looks ahead, has found nothing more. The text may be only the start of a file.
    pub saw_end: &'a Cell<bool>,
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    fn take(&mut self, count: usize) -> &'a [u8] {
        self.at += count;
        &self.text[self.at - count..self.at]
    }

    fn take_while(&mut self, belongs: impl Fn(u8) -> bool) -> &'a [u8] {
        self.take(self.rest().iter().take_while(|&&byte| belongs(byte)).count())
    }

    /// The next byte that is no blank and in no comment.
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.rest() {
                [blank, ..] if blank.is_ascii_whitespace() => self.at += 1,
                [b'#', ..] | [b'/', b'/', ..] => _ = self.take_while(|byte| byte != b'\n'),
                [b'/', b'*', rest @ ..] => {
                    self.at += rest.windows(2).position(|pair| pair == b"*/").map_or(rest.len(), |end| end + 2) + 2;
                }
                [first, ..] => return Some(*first),
                [] => {
                    self.saw_end.set(true);
                    return None;
                }
            }
        }
    }

    /// Whether nothing but blanks and comments is left of the line.
    pub fn ends_line(&self) -> bool {
        let mut ahead = *self;
        ahead.peek();
        self.text[self.at..ahead.at].contains(&b'\n')
    }

    pub fn eat(&mut self, mark: u8) -> bool {
        let found = self.peek() == Some(mark);
        self.at += usize::from(found);
        found
    }

    pub fn expect(&mut self, mark: u8) -> Result<()> {
        if self.eat(mark) {
            return Ok(());
        }
        match self.peek() {
            Some(found) => bail!(Corrupt, "expected '{}', not '{}'", mark.escape_ascii(), found.escape_ascii()),
            None => bail!(Truncated, "the file ends where '{}' should be", mark.escape_ascii()),
        }
    }

    /// A name, with its namespaces. It is empty if something else comes next.
    pub fn word(&mut self) -> Result<&'a str> {
        self.peek();
        utf8(self.take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':' | 0x80..)))
    }

    /// Takes this word, if it comes next.
    pub fn eat_word(&mut self, word: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.peek() == word.bytes().next() && ahead.word().is_ok_and(|found| found == word);
        *self = if found { ahead } else { *self };
        found
    }

    /// The characters of a number, `inf` and `true` among them.
    pub fn numeral(&mut self) -> Result<&'a str> {
        ensure!(self.peek().is_some(), Truncated, "the file ends where a number should be");
        utf8(self.take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'+' | b'-')))
    }

    /// What lies inside the next string, asset path or prim path, with its escapes as they are.
    pub fn quoted(&mut self) -> Result<&'a [u8]> {
        let Some(open @ (b'"' | b'\'' | b'@' | b'<')) = self.peek() else { bail!(Corrupt, "expected quoted text") };
        let count = if self.rest().starts_with(&[open; 3]) { 3 } else { 1 };
        let close = &[if open == b'<' { b'>' } else { open }; 3][..count];
        let (rest, mut end) = (&self.rest()[count..], 0);
        while !rest[end..].starts_with(close) {
            end += match (open, &rest[end..]) {
                (_, []) => bail!(Truncated, "the file ends inside quoted text"),
                (_, [b'\n', ..]) if count == 1 => bail!(Corrupt, "quoted text is not closed"),
                (b'"' | b'\'', [b'\\', _, ..]) => 2,
                (b'@', [b'\\', b'@', b'@', b'@', ..]) if count == 3 => 4,
                _ => 1,
            };
        }
        // An asset path may itself end with an @.
        end += rest[end + count..].iter().take_while(|&&byte| close == b"@@@" && byte == b'@').count();
        self.at += end + 2 * count;
        Ok(&rest[..end])
    }

    pub fn string(&mut self) -> Result<String> {
        ensure!(matches!(self.peek(), Some(b'"' | b'\'')), Corrupt, "expected a string");
        let (mut inside, mut bytes) = (Scanner { text: self.quoted()?, at: 0, saw_end: self.saw_end }, Vec::new());
        while !inside.rest().is_empty() {
            match inside.take(1)[0] {
                b'\\' => bytes.push(inside.escape()),
                b'\r' if inside.rest().starts_with(b"\n") => {}
                byte => bytes.push(byte),
            }
        }
        utf8(&bytes).map(String::from)
    }

    /// The byte that the text after a backslash stands for.
    fn escape(&mut self) -> u8 {
        let first = self.rest().first().copied();
        let mut digits = |skip: usize, most: usize, radix: u32| {
            let digits = self.rest()[skip..].iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
            self.at += skip + digits.clone().count();
            digits.fold(0, |number, digit| number * radix + digit) as u8
        };
        match first {
            Some(b'x') => digits(1, 2, 16),
            Some(b'0'..=b'7') => digits(0, 3, 8),
            Some(letter) => {
                self.at += 1;
                b"abtnvfr".iter().position(|&named| named == letter).map_or(letter, |index| 7 + index as u8)
            }
            None => b'\\',
        }
    }

    pub fn asset(&mut self) -> Result<String> {
        if self.peek() != Some(b'@') {
            return self.string();
        }
        Ok(utf8(self.quoted()?)?.replace("\\@@@", "@@@"))
    }

    pub fn path(&mut self) -> Result<&'a str> {
        ensure!(self.peek() == Some(b'<'), Corrupt, "expected a path");
        utf8(self.quoted()?)
    }

    /// The source text of one value of any type.
    pub fn source(&mut self) -> Result<&'a str> {
        self.peek();
        let (start, mut depth) = (self.at, 0usize);
        loop {
            match self.peek() {
                Some(b'"' | b'\'' | b'@' | b'<') => _ = self.quoted()?,
                Some(b'(' | b'[') => (self.at, depth) = (self.at + 1, depth + 1),
                Some(b')' | b']') if depth > 0 => (self.at, depth) = (self.at + 1, depth - 1),
                Some(b',') if depth > 0 => self.at += 1,
                _ => ensure!(self.numeral()?.len() + self.take_while(is_name).len() > 0, Corrupt, "expected a value"),
            }
            if depth == 0 {
                return utf8(&self.text[start..self.at]);
            }
        }
    }

    /// Calls `item` for each entry between two marks.
    pub fn list(&mut self, [open, close]: [u8; 2], mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(open)?;
        while !self.eat(close) {
            item(self)?;
            // Only a dictionary does without commas.
            if !(self.eat(b',') || self.eat(b';') || open == b'{') {
                return self.expect(close);
            }
        }
        Ok(())
    }

    /// How many lines have ended since an earlier place.
    pub fn breaks_since(&self, start: usize) -> usize {
        self.text[start..self.at].iter().filter(|&&byte| byte == b'\n').count()
    }
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub fn utf8(bytes: &[u8]) -> Result<&str> {
    let text = str::from_utf8(bytes).ok().filter(|_| !bytes.contains(&0));
    text.ok_or_else(|| ErrorKind::Unsupported.because("this is not UTF-8 text; save the file as UTF-8"))
}
