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
struct Parser {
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
    statements: Vec<u8>,
}

/// A `v` line with a colour and a weight has this many.
const MOST_NUMBERS: usize = 7;
const ELEMENTS: [&str; 3] = ["vertex", "UV", "normal"];

pub fn parse(bytes: &[u8]) -> Result<Mesh> {
    check_text(bytes)?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let ending = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    let (mut parser, mut lines) = (Parser::default(), bytes.split(|&byte| byte == ending).zip(1..));
    while let Some((line, number)) = lines.next() {
        let mut line = Cow::from(line.trim_ascii());
        while line.ends_with(b"\\")
            && !line.starts_with(b"#")
            && let Some((next, _)) = lines.next()
        {
            let joined = line.to_mut();
            joined.pop();
            joined.push(b' ');
            joined.extend(next.trim_ascii());
        }
        parser.line(&line, number).at(format_args!("line {number}"))?;
    }
    parser.finish()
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

impl Parser {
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
                    self.corners.iter_mut().zip(corner).for_each(|(list, index)| list.push(index));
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
                if count >= 6 {
                    self.colours.resize(3 * vertex, 1.0);
                    self.colours.extend(&numbers[3..6]);
                }
                if count % 3 == 1 {
                    self.weights.resize(vertex, 1.0);
                    self.weights.push(numbers[count - 1]);
                }
            }
            (b"vt", 1..=3) => {
                if let Some(&depth) = numbers.get(2) {
                    self.uv_depths.resize(self.counts()[1], 0.0);
                    self.uv_depths.push(depth);
                }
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
            indices[element] = if given < 0 { counts[element] as i32 + given } else { given - 1 };
            ensure!(indices[element] >= 0, Corrupt, "there is no {} {given}; they count from 1", ELEMENTS[element]);
            self.highest[element] = self.highest[element].max((indices[element] as usize + 1, line_number));
        }
        Ok(indices)
    }

    fn statement(&mut self, text: &[u8]) {
        self.statements.extend(format!("{} ", self.sizes.len()).bytes().chain(text.iter().copied()).chain([b'\n']));
    }

    fn finish(self) -> Result<Mesh> {
        let counts @ [vertices, uvs, _] = self.counts();
        for ((element, count), (index, line)) in ELEMENTS.into_iter().zip(counts).zip(self.highest) {
            ensure!(index <= count, Corrupt, "line {line}: there is no {element} {index}; the file has {count}");
        }
        let floats = |values: &[f64], length: usize, default: f64| {
            let padded = values.iter().copied().chain(std::iter::repeat(default)).take(length);
            (!values.is_empty()).then(|| Value::Doubles(padded.collect()))
        };
        let indices = |list: &[i32]| list.iter().any(|&index| index >= 0).then(|| Value::Integers(list.into()));
        let extras = EXTRAS.map(|(extra, ..)| match extra {
            Extra::Colours => floats(&self.colours, 3 * vertices, 1.0),
            Extra::Weights => floats(&self.weights, vertices, 1.0),
            Extra::Uvs => floats(&self.uvs, self.uvs.len(), 0.0),
            Extra::UvDepths => floats(&self.uv_depths, uvs, 0.0),
            Extra::UvIndices => indices(&self.corners[1]),
            Extra::Normals => floats(&self.normals, self.normals.len(), 0.0),
            Extra::NormalIndices => indices(&self.corners[2]),
            Extra::Statements => (!self.statements.is_empty()).then(|| Value::Text(self.statements[..].into())),
            Extra::Materials => None,
            Extra::NumberCounts => {
                let counts = &self.number_counts;
                let differ = counts.iter().any(|&count| count != counts[0]);
                differ.then(|| Value::Integers(counts.iter().map(|&count| count.into()).collect()))
            }
        });
        let topology =
            Topology::new(vertices, self.sizes, self.corners[0].iter().map(|&vertex| vertex as u32).collect())?;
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
