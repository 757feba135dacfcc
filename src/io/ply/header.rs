//! A PLY's header: how the file is encoded, and which columns each element has.

use std::io::BufRead;

use crate::error::{Context, Result, bail, ensure};

/// The longest header.
const BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Text,
    LittleEndian,
    BigEndian,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// Each with its bytes.
    Signed(usize),
    Unsigned(usize),
    Float(usize),
}

const TYPES: [([&str; 2], Type); 10] = [
    (["char", "int8"], Type::Signed(1)),
    (["uchar", "uint8"], Type::Unsigned(1)),
    (["short", "int16"], Type::Signed(2)),
    (["ushort", "uint16"], Type::Unsigned(2)),
    (["int", "int32"], Type::Signed(4)),
    (["uint", "uint32"], Type::Unsigned(4)),
    (["long", "int64"], Type::Signed(8)),
    (["ulong", "uint64"], Type::Unsigned(8)),
    (["float", "float32"], Type::Float(4)),
    (["double", "float64"], Type::Float(8)),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    /// For a list, the type of its length.
    pub count: Option<Type>,
    pub value: Type,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Element {
    pub name: String,
    pub rows: usize,
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug, Default)]
pub struct Header {
    pub encoding: Encoding,
    pub elements: Vec<Element>,
    /// As they were, comments included, but without their endings.
    lines: Vec<Vec<u8>>,
}

impl Type {
    fn named(name: &str) -> Result<Self> {
        let known = TYPES.iter().find(|known| known.0.iter().any(|known| known.eq_ignore_ascii_case(name)));
        match known {
            Some(known) => Ok(known.1),
            None => bail!(Unsupported, "{name:?} is none of the types {}", TYPES.map(|known| known.0[0]).join(", ")),
        }
    }

    pub fn name(self) -> &'static str {
        TYPES.iter().find(|known| known.1 == self).map_or("number", |known| known.0[0])
    }
}

impl Element {
    /// The column that lists each row's vertices: one of a usual name, or else the only list of integers.
    pub fn vertex_list(&self) -> Option<usize> {
        let lists = || self.columns.iter().enumerate().filter(|(_, column)| column.count.is_some());
        let named = |name: &str| lists().find(|(_, column)| column.name.eq_ignore_ascii_case(name));
        let integers = Vec::from_iter(lists().filter(|(_, column)| !matches!(column.value, Type::Float(_))));
        let only = if let [only] = integers[..] { Some(only) } else { None };
        named("vertex_indices").or_else(|| named("vertex_index")).or(only).map(|(index, _)| index)
    }
}

impl Header {
    /// Leaves the input at the first row.
    pub fn read(input: impl BufRead) -> Result<Self> {
        let (mut header, mut input) = (Self::default(), input.take(BYTES));
        for number in 1.. {
            let mut line = Vec::new();
            ensure!(input.read_until(b'\n', &mut line)? > 0, Truncated, "the header has no end_header line");
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            ensure!(!line.contains(&0), Unsupported, "this is UTF-16 or not PLY; save it as UTF-8");
            ensure!(
                !line.contains(&b'\r'),
                Unsupported,
                "lines end with a carriage return alone; save it with line feeds"
            );
            ensure!(number > 1 || line == b"ply", Corrupt, "not a PLY file: it does not start with \"ply\"");
            header.lines.push(line.into());
            if line == b"end_header" {
                break;
            }
            header.add(&String::from_utf8_lossy(line)).at(format_args!("line {number}"))?;
        }
        Ok(header)
    }

    fn add(&mut self, line: &str) -> Result<()> {
        let (count, value, name) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["property", "list", count, value, name] => (Some(Type::named(count)?), Type::named(value)?, name),
            ["property", value, name] => (None, Type::named(value)?, name),
            ["format", name, _] => {
                self.encoding = match name {
                    "ascii" => Encoding::Text,
                    "binary_little_endian" => Encoding::LittleEndian,
                    "binary_big_endian" => Encoding::BigEndian,
                    _ => bail!(Unsupported, "{name:?} is not a PLY format"),
                };
                return Ok(());
            }
            ["element", name, rows] => {
                let Ok(rows) = rows.parse::<u32>() else { bail!(Corrupt, "{rows:?} is not a count") };
                ensure!(self.elements.iter().all(|it| it.name != name), Corrupt, "element {name:?} comes twice");
                self.elements.push(Element { name: name.into(), rows: rows as usize, columns: Vec::new() });
                return Ok(());
            }
            ["property" | "format" | "element", ..] => bail!(Corrupt, "{line:?} has too many or too few words"),
            _ => return Ok(()),
        };
        let Some(element) = self.elements.last_mut() else { bail!(Corrupt, "a property comes before any element") };
        ensure!(element.columns.iter().all(|it| it.name != name), Corrupt, "property {name:?} comes twice");
        element.columns.push(Column { name: name.into(), count, value });
        Ok(())
    }

    /// The same without some columns, each given by its element and its number in that.
    pub fn without(&self, columns: &[[usize; 2]]) -> Result<Self> {
        let elements = self.elements.iter().enumerate();
        let mut all = elements.flat_map(|(element, it)| (0..it.columns.len()).map(move |column| [element, column]));
        let is_kept = |line: &&Vec<u8>| {
            let is_column = line.split(u8::is_ascii_whitespace).next() == Some(b"property");
            !is_column || all.next().is_none_or(|column| !columns.contains(&column))
        };
        Self::read(
            &Vec::from_iter(self.lines.iter().filter(is_kept).flat_map(|line| line.iter().chain(b"\n")).copied())[..],
        )
    }

    /// The text, with each element's number of rows from `rows`.
    pub fn text(&self, rows: impl Fn(usize) -> usize) -> Vec<u8> {
        let (mut text, mut elements) = (Vec::new(), self.elements.iter().enumerate());
        for line in &self.lines {
            let is_element = line.split(u8::is_ascii_whitespace).next() == Some(b"element");
            match is_element.then(|| elements.next()).flatten() {
                Some((index, element)) => text.extend(format!("element {} {}", element.name, rows(index)).bytes()),
                None => text.extend(line),
            }
            text.push(b'\n');
        }
        text
    }

    /// The textures that MeshLab's comments name.
    pub fn textures(&self) -> impl Iterator<Item = String> {
        let names = self.lines.iter().filter_map(|line| line.strip_prefix(b"comment TextureFile "));
        names.map(|name| String::from_utf8_lossy(name).into())
    }
}
