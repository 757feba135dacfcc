//! Writing an OBJ. Numbers get the fewest digits that read back as the same `f32`.

use std::io::{BufWriter, Result, Write};

use super::{Extra, Mesh};
use crate::scene::Value;

impl Mesh {
    fn floats(&self, extra: Extra) -> &[f32] {
        self.extras[extra as usize].as_ref().and_then(Value::floats).map_or(&[], |values| values)
    }

    /// The corners' indices into an array, if the mesh has that array.
    fn indices(&self, extra: Extra, into: Extra) -> &[i32] {
        match &self.extras[extra as usize] {
            Some(Value::Integers(indices)) if !self.floats(into).is_empty() => indices,
            _ => &[],
        }
    }

    /// Each statement, with the number of faces before it.
    pub(super) fn statements(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.bytes(Extra::Statements).split_inclusive(|&byte| byte == b'\n').filter_map(|line| {
            let (faces, statement) = line.split_at(line.iter().position(|&byte| byte == b' ')?);
            Some((str::from_utf8(faces).ok()?.parse().ok()?, &statement[1..]))
        })
    }
}

pub fn write(mesh: &Mesh, output: impl Write) -> Result<()> {
    let (mut out, mut statements) = (BufWriter::new(output), mesh.statements().peekable());
    // Importers expect the material library and the object's name ahead of its vertices.
    while let Some((_, text)) =
        statements.next_if(|(faces, text)| *faces == 0 && (text.starts_with(b"mtllib") || text.starts_with(b"o ")))
    {
        out.write_all(text)?;
    }
    write_elements(
        &mut out,
        "v",
        &[(&mesh.positions, 3), (mesh.floats(Extra::Colours), 3), (mesh.floats(Extra::Weights), 1)],
    )?;
    write_elements(&mut out, "vt", &[(mesh.floats(Extra::Uvs), 2), (mesh.floats(Extra::UvDepths), 1)])?;
    write_elements(&mut out, "vn", &[(mesh.floats(Extra::Normals), 3)])?;

    let (uvs, normals) =
        (mesh.indices(Extra::UvIndices, Extra::Uvs), mesh.indices(Extra::NormalIndices, Extra::Normals));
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

/// One line per element of the first array, with its numbers from each array of the given width.
fn write_elements(out: &mut impl Write, keyword: &str, arrays: &[(&[f32], usize)]) -> Result<()> {
    for element in 0..arrays[0].0.len() / arrays[0].1 {
        out.write_all(keyword.as_bytes())?;
        for (values, width) in arrays {
            values.iter().skip(element * width).take(*width).try_for_each(|value| write!(out, " {value}"))?;
        }
        out.write_all(b"\n")?;
    }
    Ok(())
}
