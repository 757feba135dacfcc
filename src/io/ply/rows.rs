//! A PLY's rows, to and from columns of `f64`, which holds every PLY type exactly, and the digits of text.

use std::io::{self, Write};

use super::header::{Element, Encoding, Header, Type};
use crate::error::{Context, ErrorKind, Result, ensure};
use crate::format::bytes::Reader;
use crate::io::numbers::{self, Printer, quoted};
use crate::io::printing::{self, BLOCK};
use crate::math::rounding::narrow;

/// From here on, `f64` does not hold every integer.
const FIRST_INEXACT: f64 = (1u64 << 53) as f64;

/// One column of all rows.
#[derive(Clone, Default)]
pub struct Cells {
    /// For a list, each row's length.
    pub counts: Vec<u32>,
    pub values: Vec<f64>,
    /// How its floats are written as text, if not with all the digits of their type.
    pub printer: Option<Printer>,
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
            Self::Float(4) => narrow(value).to_bits().into(),
            Self::Float(_) => value.to_bits(),
        }
    }

    /// What -1 becomes in it.
    pub fn minus_one(self) -> f64 {
        self.decode(self.encode(-1.0))
    }

    /// The nearest number that a file can have in a column of this type.
    pub fn nearest(self, value: f64, encoding: Encoding) -> f64 {
        // Adding 0 turns -0 into 0.
        let whole = value.round() + 0.0;
        match self {
            Self::Signed(bytes) => {
                let limit = (1u64 << (8 * bytes - 1)) as f64;
                whole.clamp(-limit, limit - 1.0)
            }
            Self::Unsigned(_) => whole.clamp(0.0, self.minus_one()),
            Self::Float(4) if encoding != Encoding::Text => narrow(value).into(),
            Self::Float(_) => value,
        }
    }
}

fn take(input: &mut Reader, encoding: Encoding, kind: Type) -> Result<f64> {
    let ends = || ErrorKind::Truncated.because("the file is cut short");
    let is_float = matches!(kind, Type::Float(_));
    let value = if encoding == Encoding::Text {
        input.0 = input.0.trim_ascii_start();
        let word = input.take(input.0.iter().take_while(|byte| !byte.is_ascii_whitespace()).count())?;
        if word.is_empty() {
            return Err(ends());
        }
        let value = numbers::parse(word)?;
        let fits = is_float || kind.decode(kind.encode(value)) == value;
        ensure!(fits, Corrupt, "{} does not fit the type {}, which the header declares", quoted(word), kind.name());
        value
    } else {
        let bytes = input.take(kind.bytes()).map_err(|_| ends())?.iter();
        let push = |word, &byte| word << 8 | u64::from(byte);
        kind.decode(if encoding == Encoding::BigEndian { bytes.fold(0, push) } else { bytes.rfold(0, push) })
    };
    ensure!(is_float || value.abs() < FIRST_INEXACT, Unsupported, "integers of more than 53 bits are not read");
    Ok(value)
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

fn put(out: &mut impl Write, encoding: Encoding, kind: Type, printer: Option<Printer>, value: f64) -> io::Result<()> {
    match (encoding, kind) {
        (Encoding::Text, Type::Float(4)) => printer.unwrap_or(Printer::SINGLE).write(out, value),
        (Encoding::Text, Type::Float(_)) => printer.unwrap_or(Printer::EXACT).write(out, value),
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
        let list_starts = Vec::from_iter(all.iter().map(|cells| printing::block_starts(&cells.counts)));
        printing::in_blocks(&mut out, rows(index), |out, block| {
            let start = |column: usize| list_starts[column].get(block.start / BLOCK).copied().unwrap_or(block.start);
            let rest = |column: usize| all[column].values.get(start(column)..).unwrap_or_default().iter();
            let mut rests = Vec::from_iter((0..all.len()).map(rest));
            for row in block {
                let mut gap: &[u8] = b"";
                for ((column, cells), rest) in columns.iter().zip(all).zip(&mut rests) {
                    let count = column.count.map(|kind| (kind, f64::from(cells.counts[row])));
                    let values = rest.take(count.map_or(1, |count| count.1 as usize));
                    for (kind, value) in count.into_iter().chain(values.map(|&value| (column.value, value))) {
                        out.write_all(std::mem::replace(&mut gap, space))?;
                        put(out, header.encoding, kind, cells.printer, value)?;
                    }
                }
                out.write_all(newline)?;
            }
            Ok(())
        })?;
    }
    Ok(out.flush()?)
}
