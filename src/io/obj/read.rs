//! Parsing an OBJ. It works on bytes, so that names come back in whatever encoding they had.

use std::borrow::Cow;
use std::sync::Arc;

use super::{EXTRAS, Extra, Mesh};
use crate::error::{Context, Result, bail, ensure};
use crate::io::numbers::{self, quoted};
use crate::scene::{Topology, Value};

/// The statements of the format that are kept as text: grouping, display, free-form geometry, and common extensions.
const STATEMENTS: &str = "o g s mg usemtl mtllib usemap maplib lod bevel c_interp d_interp shadow_obj trace_obj ctech \
    stech vp cstype deg bmat step curv curv2 surf parm trim hole scrv sp end con vc vw t";

#[derive(Default)]
pub struct Parser {
    /// Whether it has only some lines of a file, and so cannot follow relative indices.
    is_piece: bool,
    positions: Vec<f64>,
    colours: Vec<f64>,
    weights: Vec<f64>,
    uvs: Vec<f64>,
    uv_depths: Vec<f64>,
    normals: Vec<f64>,
    /// How many numbers each `v` line has.
    number_counts: Vec<u8>,
    sizes: Vec<u32>,
    /// For each corner: its vertex, its UV and its normal, or -1.
    corners: [Vec<i32>; 3],
    /// The highest index of each of those three, with its line. It may refer ahead, so it is checked at the end.
    highest: [(usize, usize); 3],
    /// Each with the number of faces before it.
    statements: Vec<(usize, Vec<u8>)>,
}

/// A `v` line with a colour and a weight has this many.
const MOST_NUMBERS: usize = 7;
const ELEMENTS: [&str; 3] = ["vertex", "UV", "normal"];

pub fn parse(bytes: &[u8]) -> Result<Mesh> {
    let text = text(bytes)?;
    let mut parser = Parser::default();
    parser.read(text, line_ending(text))?;
    parser.finish()
}

/// A file without its byte-order mark.
pub fn text(bytes: &[u8]) -> Result<&[u8]> {
    check_text(bytes)?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}

pub fn line_ending(text: &[u8]) -> u8 {
    if text.contains(&b'\n') { b'\n' } else { b'\r' }
}

/// Takes the first line off a text.
fn take_line<'a>(text: &mut &'a [u8], ending: u8) -> &'a [u8] {
    let length = text.iter().position(|&byte| byte == ending).map_or(text.len(), |end| end + 1);
    text.split_off(..length).unwrap_or_default().trim_ascii()
}

/// What follows the end of a line, if a text starts with one.
fn after_line(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] => Some(rest),
        _ => None,
    }
}

/// Names the cause if the bytes are not text.
fn check_text(bytes: &[u8]) -> Result<()> {
    let Some(zero) = bytes.contains(&0).then(|| bytes.iter().position(|&byte| byte == 0)).flatten() else {
        return Ok(());
    };
    let is_unfinished = bytes[zero..].iter().all(|&byte| byte == 0);
    ensure!(!is_unfinished, Truncated, "there are only zeros from byte {zero} on, so it was not written to its end");
    bail!(Unsupported, "this is binary or UTF-16, not OBJ text; save it as UTF-8")
}

fn index(word: &[u8]) -> Result<i32> {
    str::from_utf8(word).ok().and_then(|text| text.parse().ok()).ok_or_else(|| numbers::invalid(word))
}

/// The index from 1 at the start of a text as one from 0, and the rest.
fn leading_index(text: &[u8]) -> Option<(i32, &[u8])> {
    let (given, rest) = numbers::leading_digits(0, text);
    let fits = text.len() - rest.len() <= i32::MAX.ilog10() as usize;
    (fits && given > 0).then(|| (given as i32 - 1, rest))
}

/// Appends the numbers that some elements have. Those before them that have none get a default, up to this `length`.
fn append_optional<T: Copy>(all: &mut Vec<T>, length: usize, default: T, later: &[T]) {
    if !later.is_empty() {
        all.resize(length, default);
        all.extend_from_slice(later);
    }
}

impl Parser {
    pub fn for_piece() -> Self {
        Self { is_piece: true, ..Self::default() }
    }

    pub fn read(&mut self, mut text: &[u8], ending: u8) -> Result<()> {
        let mut lines_read = 0;
        while !text.is_empty() {
            lines_read += 1;
            let number = lines_read;
            if let Some(rest) = self.plain_line(text, number) {
                text = rest;
                continue;
            }
            let mut line = Cow::from(take_line(&mut text, ending));
            while line.ends_with(b"\\") && !line.starts_with(b"#") {
                let joined = line.to_mut();
                joined.pop();
                joined.push(b' ');
                joined.extend(take_line(&mut text, ending));
                lines_read += 1;
            }
            self.line(&line, number).at(format_args!("line {number}"))?;
        }
        Ok(())
    }

    /// Takes the first line of a text in one pass if it is as nearly all are, and gives the rest.
    fn plain_line<'a>(&mut self, text: &'a [u8], line_number: usize) -> Option<&'a [u8]> {
        match text {
            [b'v', b' ', ..] => self.plain_element(&text[..1], &text[1..]),
            [b'v', b't' | b'n', b' ', ..] => self.plain_element(&text[..2], &text[2..]),
            [b'f', b' ', ..] => {
                let start = self.corners[0].len();
                let rest = self.plain_corners(&text[1..], line_number);
                match rest {
                    Some(_) => self.sizes.push((self.corners[0].len() - start) as u32),
                    None => self.corners.iter_mut().for_each(|list| list.truncate(start)),
                }
                rest
            }
            _ => None,
        }
    }

    fn plain_element<'a>(&mut self, keyword: &[u8], mut text: &'a [u8]) -> Option<&'a [u8]> {
        let mut found = [0.0; MOST_NUMBERS];
        let mut count = 0;
        while let [b' ', rest @ ..] = text {
            (*found.get_mut(count)?, text) = numbers::leading_decimal(rest)?;
            count += 1;
        }
        let rest = after_line(text)?;
        self.element(keyword, &found[..count]).ok().map(|()| rest)
    }

    fn plain_corners<'a>(&mut self, mut text: &'a [u8], line_number: usize) -> Option<&'a [u8]> {
        let mut highest = [-1; 3];
        while let [b' ', rest @ ..] = text {
            let mut corner = [-1; 3];
            (corner[0], text) = leading_index(rest)?;
            for index in &mut corner[1..] {
                let [b'/', rest @ ..] = text else { break };
                (*index, text) = if rest.starts_with(b"/") { (-1, rest) } else { leading_index(rest)? };
            }
            for element in 0..3 {
                highest[element] = highest[element].max(corner[element]);
            }
            self.push_corner(corner);
        }
        let rest = after_line(text)?;
        for (known, index) in self.highest.iter_mut().zip(highest) {
            *known = ((index + 1) as usize, line_number).max(*known);
        }
        Some(rest)
    }

    /// The lists of UVs and normals end with the last corner that has one, so that most stay empty.
    #[inline]
    fn push_corner(&mut self, corner: [i32; 3]) {
        let before = self.corners[0].len();
        for (list, index) in self.corners.iter_mut().zip(corner).filter(|&(_, index)| index >= 0) {
            list.resize(before, -1);
            list.push(index);
        }
    }

    /// What one parser would hold after the lines of all these, but for the lines' numbers.
    pub fn join(pieces: Vec<Self>) -> Self {
        let mut all = Self::default();
        all.positions.reserve(pieces.iter().map(|piece| piece.positions.len()).sum());
        all.corners[0].reserve(pieces.iter().map(|piece| piece.corners[0].len()).sum());
        for piece in pieces {
            let [vertices, uvs, _] = all.counts();
            append_optional(&mut all.colours, 3 * vertices, 1.0, &piece.colours);
            append_optional(&mut all.weights, vertices, 1.0, &piece.weights);
            append_optional(&mut all.uv_depths, uvs, 0.0, &piece.uv_depths);
            all.positions.extend(piece.positions);
            all.uvs.extend(piece.uvs);
            all.normals.extend(piece.normals);
            all.number_counts.extend(piece.number_counts);

            let faces = all.sizes.len();
            all.statements.extend(piece.statements.into_iter().map(|(before, text)| (faces + before, text)));
            all.sizes.extend(piece.sizes);
            let corners = all.corners[0].len();
            for (list, later) in all.corners.iter_mut().zip(&piece.corners) {
                append_optional(list, corners, -1, later);
            }
            all.highest = [0, 1, 2].map(|element| all.highest[element].max(piece.highest[element]));
        }
        all
    }

    fn counts(&self) -> [usize; 3] {
        [self.positions.len() / 3, self.uvs.len() / 2, self.normals.len() / 3]
    }

    fn line(&mut self, line: &[u8], line_number: usize) -> Result<()> {
        let mut words =
            line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).take_while(|word| word[0] != b'#');
        match words.next() {
            None => {
                // ZBrush saves painted colours as comments.
                if line.starts_with(b"#MRGB ") {
                    self.statement(line);
                }
                Ok(())
            }
            Some(keyword @ (b"v" | b"vt" | b"vn")) => {
                let mut found = [0.0; MOST_NUMBERS];
                let mut count = 0;
                for word in words {
                    found[count % MOST_NUMBERS] = numbers::parse(word)?;
                    count += 1;
                }
                ensure!(count <= MOST_NUMBERS, Corrupt, "a {} line cannot have {count} numbers", quoted(keyword));
                self.element(keyword, &found[..count])
            }
            Some(b"f" | b"fo") => {
                let start = self.corners[0].len();
                for word in words {
                    let corner = self.corner(word, line_number)?;
                    self.push_corner(corner);
                }
                self.sizes.push((self.corners[0].len() - start) as u32);
                Ok(())
            }
            Some(keyword @ (b"l" | b"p")) => {
                // The writer puts all vertices first, so relative indices must not stay.
                let mut text = keyword.to_vec();
                for word in words {
                    let [vertex, uv, _] = self.corner(word, line_number)?.map(|index| index + 1);
                    text.extend(if uv > 0 { format!(" {vertex}/{uv}") } else { format!(" {vertex}") }.bytes());
                }
                self.statement(&text);
                Ok(())
            }
            Some(keyword) if STATEMENTS.split_whitespace().any(|known| known.as_bytes() == keyword) => {
                self.statement(line);
                Ok(())
            }
            Some(keyword) => bail!(Corrupt, "{} is not an OBJ statement", quoted(keyword)),
        }
    }

    fn element(&mut self, keyword: &[u8], numbers: &[f64]) -> Result<()> {
        match (keyword, numbers.len()) {
            (b"v", count @ (3 | 4 | 6 | 7)) => {
                let vertex = self.counts()[0];
                self.positions.extend(&numbers[..3]);
                self.number_counts.push(count as u8);
                append_optional(&mut self.colours, 3 * vertex, 1.0, numbers.get(3..6).unwrap_or_default());
                if count % 3 == 1 {
                    append_optional(&mut self.weights, vertex, 1.0, &numbers[count - 1..]);
                }
            }
            (b"vt", 1..=3) => {
                let uv = self.counts()[1];
                append_optional(&mut self.uv_depths, uv, 0.0, numbers.get(2..).unwrap_or_default());
                self.uvs.extend([numbers[0], numbers.get(1).copied().unwrap_or(0.0)]);
            }
            (b"vn", 3) => self.normals.extend(numbers),
            (_, count) => bail!(Corrupt, "a {} line cannot have {count} numbers", quoted(keyword)),
        }
        Ok(())
    }

    /// The indices in `v`, `v/vt`, `v//vn` or `v/vt/vn`, counted from 0.
    fn corner(&mut self, word: &[u8], line_number: usize) -> Result<[i32; 3]> {
        let (mut indices, counts) = ([-1; 3], self.counts());
        let parts = word.splitn(3, |&byte| byte == b'/').enumerate();
        for (element, part) in parts.filter(|(element, part)| *element == 0 || !part.is_empty()) {
            let given = index(part)?;
            ensure!(given >= 0 || !self.is_piece, Unsupported, "a relative index needs the lines before it");
            indices[element] = if given < 0 { counts[element] as i32 + given } else { given - 1 };
            ensure!(indices[element] >= 0, Corrupt, "there is no {} {given}; they count from 1", ELEMENTS[element]);
            self.highest[element] = self.highest[element].max((indices[element] as usize + 1, line_number));
        }
        Ok(indices)
    }

    fn statement(&mut self, text: &[u8]) {
        self.statements.push((self.sizes.len(), text.into()));
    }

    pub fn finish(self) -> Result<Mesh> {
        let counts @ [vertices, uvs, _] = self.counts();
        for ((element, count), (index, line)) in ELEMENTS.into_iter().zip(counts).zip(self.highest) {
            ensure!(index <= count, Corrupt, "line {line}: there is no {element} {index}; the file has {count}");
        }
        let floats = |values: &[f64], length: usize, default: f64| {
            let padded = values.iter().copied().chain(std::iter::repeat(default)).take(length);
            (!values.is_empty()).then(|| Value::Doubles(padded.collect()))
        };
        let indices = |list: &[i32]| {
            let padded = (0..self.corners[0].len()).map(|corner| list.get(corner).copied().unwrap_or(-1));
            (!list.is_empty()).then(|| Value::Integers(padded.collect()))
        };
        let line = |(faces, text): &(usize, Vec<u8>)| [format!("{faces} ").as_bytes(), text, b"\n"].concat();
        let statements = Vec::from_iter(self.statements.iter().flat_map(line));
        let extras = EXTRAS.map(|(extra, ..)| match extra {
            Extra::Colours => floats(&self.colours, 3 * vertices, 1.0),
            Extra::Weights => floats(&self.weights, vertices, 1.0),
            Extra::Uvs => floats(&self.uvs, self.uvs.len(), 0.0),
            Extra::UvDepths => floats(&self.uv_depths, uvs, 0.0),
            Extra::UvIndices => indices(&self.corners[1]),
            Extra::Normals => floats(&self.normals, self.normals.len(), 0.0),
            Extra::NormalIndices => indices(&self.corners[2]),
            Extra::Statements => (!statements.is_empty()).then(|| Value::Text(statements[..].into())),
            Extra::Materials => None,
            Extra::NumberCounts => {
                let counts = &self.number_counts;
                let differ = counts.iter().any(|&count| count != counts[0]);
                differ.then(|| Value::Integers(counts.iter().map(|&count| count.into()).collect()))
            }
        });
        let [corners, ..] = self.corners;
        let topology = Topology::new(vertices, self.sizes, bytemuck::cast_vec(corners))?;
        Ok(Mesh { topology: Arc::new(topology), positions: self.positions.into(), extras })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "o a\nv 0 0 0\nv 1 0 0\nv 0 1 0.5\nvn 0 0 1\nf 1//1 2//1 3//1\nl 1 2\n";

    #[test]
    fn files_as_people_save_them_read_like_clean_ones() {
        let variants = [
            CLEAN.replace('\n', "\r\n").into_bytes(),
            CLEAN.replace('\n', "\r").into_bytes(),
            format!("\u{feff}{CLEAN}").into_bytes(),
            CLEAN.replace(" 0", "\t 0").replace("\nv", " \n\n  v").into_bytes(),
            CLEAN
                .replace("1//1 2//1 3//1", "-3//-1 -2//-1 \\\n -1//-1 # a face")
                .replace("l 1 2", "l -3 -2")
                .into_bytes(),
            CLEAN.replace("0.5", "+5E-1").trim_end().into(),
            [b"# caf\xe9 in C:\\\n", CLEAN.as_bytes()].concat(),
        ];
        for variant in variants {
            assert_eq!(parse(&variant).unwrap(), parse(CLEAN.as_bytes()).unwrap(), "{}", variant.escape_ascii());
        }
    }

    #[test]
    fn faults_are_named_with_their_line() {
        for (text, message) in [
            ("v 0 0 0\nv 1,5 0 0", "line 2: \"1,5\" has a comma; export with a point"),
            ("v 0 0 0 1 1 1 0 0 1", "cannot have 9 numbers"),
            ("v 0 0 0\nv 1\0\0\0", "only zeros from byte 11 on"),
            ("v 0 0", "line 1: a \"v\" line cannot have 2 numbers"),
            ("v 0 0 0\nf 1 1 2", "line 2: there is no vertex 2; the file has 1"),
            ("v 0 0 0\nf 0 1 1", "line 2: there is no vertex 0"),
            ("v 0 0 0\nf 1/1 1/1 1/1", "line 2: there is no UV 1"),
            ("version https://git-lfs.github.com/spec/v1", "line 1: \"version\" is not an OBJ statement"),
            ("v\0 \0", "UTF-16"),
        ] {
            let error = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
