//! A PLY's rows, to and from columns of `f64`, which holds every PLY type exactly.

use std::io::{self, Write};

use super::header::{Element, Encoding, Header, Type};
use crate::error::{Context, ErrorKind, Result, ensure};
use crate::format::bytes::Reader;

/// One column of all rows.
#[derive(Clone, Default)]
pub struct Cells {
    /// For a list, each row's length.
    pub counts: Vec<u32>,
    pub values: Vec<f64>,
}

/// By element, then by column.
pub type Table = Vec<Vec<Cells>>;

impl Type {
    fn bytes(self) -> usize {
        let (Self::Signed(bytes) | Self::Unsigned(bytes) | Self::Float(bytes)) = self;
        bytes
    }

    /// From its bytes, the lowest first.
    fn decode(self, word: u64) -> f64 {
        let unused = 64 - 8 * self.bytes();
        match self {
            Self::Signed(_) => ((word << unused) as i64 >> unused) as f64,
            Self::Unsigned(_) => (word << unused >> unused) as f64,
            Self::Float(4) => f32::from_bits(word as u32).into(),
            Self::Float(_) => f64::from_bits(word),
        }
    }

    fn encode(self, value: f64) -> u64 {
        match self {
            Self::Signed(_) | Self::Unsigned(_) => value as i64 as u64,
            Self::Float(4) => (value as f32).to_bits().into(),
            Self::Float(_) => value.to_bits(),
        }
    }

    fn parse(self, word: &str) -> Option<f64> {
        match self {
            Self::Float(4) => word.parse::<f32>().ok().map(f64::from),
            Self::Float(_) => word.parse().ok(),
            _ => word.parse().ok().filter(|&value| self.decode(self.encode(value)) == value),
        }
    }
}

fn take(input: &mut Reader, encoding: Encoding, kind: Type) -> Result<f64> {
    let ends = || ErrorKind::Truncated.because("the file is cut short");
    if encoding != Encoding::Text {
        let (bytes, push) =
            (input.take(kind.bytes()).map_err(|_| ends())?.iter(), |word, &byte| word << 8 | u64::from(byte));
        return Ok(kind.decode(if encoding == Encoding::BigEndian {
            bytes.fold(0, push)
        } else {
            bytes.rfold(0, push)
        }));
    }
    input.0 = input.0.trim_ascii_start();
    let word = input.take(input.0.iter().take_while(|byte| !byte.is_ascii_whitespace()).count())?;
    str::from_utf8(word).ok().and_then(|word| kind.parse(word)).ok_or_else(|| match word {
        [] => ends(),
        _ => ErrorKind::Corrupt
            .because(format_args!("\"{}\" is not a valid number here", word[..word.len().min(40)].escape_ascii())),
    })
}

/// Memory grows only as rows are found, whatever the header claims.
pub fn read(header: &Header, bytes: &[u8]) -> Result<Table> {
    let mut input = Reader(bytes);
    let element = |Element { name, rows, columns }: &Element| {
        let mut all = vec![Cells::default(); columns.len()];
        for row in (0..*rows).take_while(|_| !columns.is_empty()) {
            let mut take =
                |kind: Type| take(&mut input, header.encoding, kind).at(format_args!("{name} {row} of {rows}"));
            for (column, cells) in columns.iter().zip(&mut all) {
                let count = column.count.map(&mut take).transpose()?;
                cells.counts.extend(count.map(|count| count as u32));
                (0..count.unwrap_or(1.0) as u32)
                    .try_for_each(|_| take(column.value).map(|it| cells.values.push(it)))?;
            }
        }
        Ok(all)
    };
    let table = header.elements.iter().map(element).collect::<Result<_>>()?;
    let left = input.0.trim_ascii().len();
    ensure!(left == 0, Corrupt, "{left} bytes follow the rows that the header declares");
    Ok(table)
}

fn put(out: &mut impl Write, encoding: Encoding, kind: Type, value: f64) -> io::Result<()> {
    match (encoding, kind) {
        (Encoding::Text, Type::Float(4)) => write!(out, "{}", value as f32),
        (Encoding::Text, _) => write!(out, "{value}"),
        (Encoding::LittleEndian, _) => out.write_all(&kind.encode(value).to_le_bytes()[..kind.bytes()]),
        (Encoding::BigEndian, _) => out.write_all(&kind.encode(value).to_be_bytes()[8 - kind.bytes()..]),
    }
}

/// Writes the header too.
pub fn write(header: &Header, table: &Table, mut out: impl Write) -> Result<()> {
    let rows_of = |element: usize, column: usize| match header.elements[element].columns[column].count {
        Some(_) => table[element][column].counts.len(),
        None => table[element][column].values.len(),
    };
    let rows = |element: usize| if table[element].is_empty() { 0 } else { rows_of(element, 0) };
    out.write_all(&header.text(rows))?;
    let [space, newline]: [&[u8]; 2] = if header.encoding == Encoding::Text { [b" ", b"\n"] } else { [b""; 2] };
    for (index, (Element { name, columns, .. }, all)) in header.elements.iter().zip(table).enumerate() {
        ensure!(
            (0..all.len()).all(|it| rows_of(index, it) == rows(index)),
            Corrupt,
            "the columns of {name} differ in length"
        );
        let mut rests: Vec<_> = all.iter().map(|cells| cells.values.iter()).collect();
        for row in 0..rows(index) {
            let mut gap: &[u8] = b"";
            for ((column, cells), rest) in columns.iter().zip(all).zip(&mut rests) {
                let count = column.count.map(|kind| (kind, f64::from(cells.counts[row])));
                let values = rest.take(count.map_or(1, |count| count.1 as usize)).map(|&value| (column.value, value));
                for (kind, value) in count.into_iter().chain(values) {
                    out.write_all(std::mem::replace(&mut gap, space))?;
                    put(&mut out, header.encoding, kind, value)?;
                }
            }
            out.write_all(newline)?;
        }
    }
    Ok(out.flush()?)
}
