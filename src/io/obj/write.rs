//! Writing a frame as an OBJ.

use std::io::{BufWriter, Result, Write};

use super::{EXTRAS, Extra, Mesh};
use crate::io::numbers::{self, Printer};
use crate::io::printing::{self, BLOCK};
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
    let corners = Corners {
        vertices: mesh.topology.corners(),
        uvs: indices(Extra::UvIndices, Extra::Uvs),
        normals: indices(Extra::NormalIndices, Extra::Normals),
    };
    // No statement may pass one that comes before it.
    let statements = statements.scan(0, |least, (faces, text)| {
        *least = faces.max(*least);
        Some((*least, text))
    });
    write_faces(&mut out, mesh.topology.sizes(), &corners, &Vec::from_iter(statements))?;
    out.flush()
}

/// The indices at each corner. Those of UVs and normals may be missing, or -1.
struct Corners<'a> {
    vertices: &'a [u32],
    uvs: &'a [i32],
    normals: &'a [i32],
}

impl Corners<'_> {
    fn write(&self, out: &mut Vec<u8>, corner: usize) {
        let counted_from_one = |list: &[i32]| list.get(corner).and_then(|&index| Some(u32::try_from(index).ok()? + 1));
        let uv = counted_from_one(self.uvs);
        let normal = counted_from_one(self.normals);
        out.push(b' ');
        numbers::write_whole(out, self.vertices[corner] + 1);
        if uv.is_some() || normal.is_some() {
            out.push(b'/');
        }
        if let Some(uv) = uv {
            numbers::write_whole(out, uv);
        }
        if let Some(normal) = normal {
            out.push(b'/');
            numbers::write_whole(out, normal);
        }
    }
}

/// Each of the `statements` has the number of faces before it, and those ascend.
fn write_faces(out: &mut impl Write, sizes: &[u32], corners: &Corners, statements: &[(usize, &[u8])]) -> Result<()> {
    let statements_from = |face: usize| &statements[statements.partition_point(|&(faces, _)| faces < face)..];
    let first_corners = printing::block_starts(sizes);
    printing::in_blocks(out, sizes.len(), |out, block| {
        let mut statements = statements_from(block.start).iter().peekable();
        let mut next_corners = first_corners[block.start / BLOCK]..;
        for face in block {
            while let Some((_, text)) = statements.next_if(|(faces, _)| *faces == face) {
                out.extend_from_slice(text);
            }
            out.push(b'f');
            next_corners.by_ref().take(sizes[face] as usize).for_each(|corner| corners.write(out, corner));
            out.push(b'\n');
        }
        Ok(())
    })?;
    statements_from(sizes.len()).iter().try_for_each(|(_, text)| out.write_all(text))
}

fn write_vertices(out: &mut impl Write, mesh: &Mesh, printers: &Printers) -> Result<()> {
    let positions = Array { numbers: &mesh.positions, width: 3, printer: printers.positions };
    let colours = mesh.array(Extra::Colours, printers);
    let weights = mesh.array(Extra::Weights, printers);
    let counts = mesh.integers(Extra::NumberCounts);
    let write_vertex = |out: &mut Vec<u8>, vertex: usize| {
        let count = counts.get(vertex);
        out.write_all(b"v")?;
        positions.write(out, vertex)?;
        if matches!(count, None | Some(6 | 7)) {
            colours.write(out, vertex)?;
        }
        if matches!(count, None | Some(4 | 7)) {
            weights.write(out, vertex)?;
        }
        out.write_all(b"\n")
    };
    printing::in_blocks(out, positions.elements(), |out, mut block| block.try_for_each(|it| write_vertex(out, it)))
}

/// One line per element of the first array, with its numbers from each.
fn write_elements(out: &mut impl Write, keyword: &str, arrays: &[Array]) -> Result<()> {
    printing::in_blocks(out, arrays[0].elements(), |out, block| {
        for element in block {
            out.write_all(keyword.as_bytes())?;
            arrays.iter().try_for_each(|array| array.write(out, element))?;
            out.write_all(b"\n")?;
        }
        Ok(())
    })
}
