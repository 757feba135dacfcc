//! Writing a frame as an OBJ.

use std::io::{BufWriter, Result, Write};

use super::{EXTRAS, Extra, Mesh};
use crate::io::numbers::Printer;
use crate::scene::Value;

/// How each array's numbers are printed.
pub struct Printers {
    pub positions: Printer,
    pub extras: [Printer; EXTRAS.len()],
}

/// Elements of so many numbers each.
struct Array<'a> {
    numbers: &'a [f64],
    width: usize,
    printer: Printer,
}

impl Array<'_> {
    fn elements(&self) -> usize {
        self.numbers.len() / self.width
    }

    /// Writes the numbers of one element, if it has that one, each after a space.
    fn write(&self, out: &mut impl Write, element: usize) -> Result<()> {
        for &number in self.numbers.iter().skip(element * self.width).take(self.width) {
            out.write_all(b" ")?;
            self.printer.write(out, number)?;
        }
        Ok(())
    }
}

impl Mesh {
    fn array(&self, extra: Extra, printers: &Printers) -> Array<'_> {
        let numbers = match &self.extras[extra as usize] {
            Some(Value::Doubles(numbers)) => &numbers[..],
            _ => &[],
        };
        let (_, _, _, width, _) = EXTRAS[extra as usize];
        Array { numbers, width, printer: printers.extras[extra as usize] }
    }

    fn integers(&self, extra: Extra) -> &[i32] {
        self.extras[extra as usize].as_ref().and_then(Value::integers).unwrap_or_default()
    }

    /// Each statement, with the number of faces before it.
    pub(super) fn statements(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.bytes(Extra::Statements).split_inclusive(|&byte| byte == b'\n').filter_map(|line| {
            let (faces, statement) = line.split_at(line.iter().position(|&byte| byte == b' ')?);
            Some((str::from_utf8(faces).ok()?.parse().ok()?, &statement[1..]))
        })
    }
}

pub fn write(mesh: &Mesh, printers: &Printers, output: impl Write) -> Result<()> {
    let mut out = BufWriter::new(output);
    let mut statements = mesh.statements().peekable();
    // Importers expect the material library and the object's name ahead of its vertices.
    while let Some((_, text)) =
        statements.next_if(|(faces, text)| *faces == 0 && (text.starts_with(b"mtllib") || text.starts_with(b"o ")))
    {
        out.write_all(text)?;
    }
    let array = |extra: Extra| mesh.array(extra, printers);
    write_vertices(&mut out, mesh, printers)?;
    write_elements(&mut out, "vt", &[array(Extra::Uvs), array(Extra::UvDepths)])?;
    write_elements(&mut out, "vn", &[array(Extra::Normals)])?;

    let indices = |extra: Extra, into: Extra| if array(into).numbers.is_empty() { &[] } else { mesh.integers(extra) };
    let uvs = indices(Extra::UvIndices, Extra::Uvs);
    let normals = indices(Extra::NormalIndices, Extra::Normals);
    let mut corners = 0..;
    for (index, face) in mesh.topology.faces().enumerate() {
        while let Some((_, text)) = statements.next_if(|(faces, _)| *faces <= index) {
            out.write_all(text)?;
        }
        out.write_all(b"f")?;
        for (vertex, corner) in face.iter().zip(&mut corners) {
            write!(out, " {}", vertex + 1)?;
            match [uvs, normals]
                .map(|list| list.get(corner).map(|&index| i64::from(index) + 1).filter(|&index| index > 0))
            {
                [None, None] => {}
                [Some(uv), None] => write!(out, "/{uv}")?,
                [None, Some(normal)] => write!(out, "//{normal}")?,
                [Some(uv), Some(normal)] => write!(out, "/{uv}/{normal}")?,
            }
        }
        out.write_all(b"\n")?;
    }
    statements.try_for_each(|(_, text)| out.write_all(text))?;
    out.flush()
}

fn write_vertices(out: &mut impl Write, mesh: &Mesh, printers: &Printers) -> Result<()> {
    let positions = Array { numbers: &mesh.positions, width: 3, printer: printers.positions };
    let colours = mesh.array(Extra::Colours, printers);
    let weights = mesh.array(Extra::Weights, printers);
    let counts = mesh.integers(Extra::NumberCounts);
    for vertex in 0..positions.elements() {
        let count = counts.get(vertex);
        out.write_all(b"v")?;
        positions.write(out, vertex)?;
        if matches!(count, None | Some(6 | 7)) {
            colours.write(out, vertex)?;
        }
        if matches!(count, None | Some(4 | 7)) {
            weights.write(out, vertex)?;
        }
        out.write_all(b"\n")?;
    }
    Ok(())
}

/// One line per element of the first array, with its numbers from each.
fn write_elements(out: &mut impl Write, keyword: &str, arrays: &[Array]) -> Result<()> {
    for element in 0..arrays[0].elements() {
        out.write_all(keyword.as_bytes())?;
        arrays.iter().try_for_each(|array| array.write(out, element))?;
        out.write_all(b"\n")?;
    }
    Ok(())
}
