//! Which columns of a PLY make which properties of a scene.

use std::sync::Arc;

use super::header::{Column, Element, Encoding, Header, Type};
use super::rows::{Cells, Table};
use crate::math::rounding::narrow;
use crate::scene::{COLOURS, Kind, NORMALS, POSITIONS, Scope, UVS, VELOCITIES, Value};

/// The vertex columns that make one property. The first of each name is what we write.
pub const GROUPS: [(&str, &[&str]); 7] = [
    (POSITIONS, &["x", "y", "z"]),
    (NORMALS, &["nx", "ny", "nz"]),
    (COLOURS, &["red", "green", "blue"]),
    (VELOCITIES, &["vx", "vy", "vz"]),
    (UVS, &["s", "t"]),
    (UVS, &["u", "v"]),
    (UVS, &["texture_u", "texture_v"]),
];
/// What some exporters call the element `face`.
const FACE_ELEMENTS: [&str; 5] = ["faces", "polygon", "polygons", "triangle", "triangles"];

/// A property's place in a file.
pub struct Field {
    pub name: String,
    pub scope: Scope,
    /// How it is kept if it is kept exactly.
    pub kind: Kind,
    pub element: usize,
    pub columns: Vec<usize>,
    /// Whether it is the faces' vertices or their counts, which become the topology.
    pub is_topology: bool,
    part: Part,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Values(Type),
    /// Bytes that stand for 0 to 1.
    Levels,
    /// The lengths of lists.
    Counts,
}

/// Every column is in one field, and every list in two.
pub fn fields(header: &Header) -> Vec<Field> {
    let mut fields: Vec<Field> = Vec::new();
    let faces = header.elements.iter().position(|element| element.name == "face");
    let faces = faces.or_else(|| header.elements.iter().position(|element| FACE_ELEMENTS.contains(&&*element.name)));
    let face_list = faces.and_then(|faces| Some((faces, header.elements[faces].vertex_list()?)));
    for (element, Element { name: owner, columns, .. }) in header.elements.iter().enumerate() {
        let scope =
            [("vertex", Scope::Vertex), ("face", Scope::Face)].into_iter().find(|it| it.0 == owner).map(|it| it.1);
        let find = |name: &&str| columns.iter().position(|column| column.name == *name && column.count.is_none());
        for (name, members) in GROUPS.into_iter().filter(|_| scope == Some(Scope::Vertex)) {
            let Some(found) = members.iter().map(find).collect::<Option<Vec<_>>>() else { continue };
            let is_all = |kind: Type| found.iter().all(|&column| columns[column].value == kind);
            let narrows = name == POSITIONS || (name == NORMALS && is_all(Type::Float(8)));
            let levels = (name == COLOURS && is_all(Type::Unsigned(1))).then_some(Part::Levels);
            let part = levels.or((narrows || is_all(Type::Float(4))).then_some(Part::Values(Type::Float(4))));
            if let Some(part) = part.filter(|_| fields.iter().all(|field| field.name != name)) {
                fields.push(Field {
                    name: name.into(),
                    scope: Scope::Vertex,
                    kind: Kind::Float,
                    element,
                    columns: found,
                    is_topology: false,
                    part,
                });
            }
        }
        for (column, Column { name, count, value }) in columns.iter().enumerate() {
            if fields.iter().any(|field| field.element == element && field.columns.contains(&column)) {
                continue;
            }
            // A column keeps its own name, as in `--tolerance quality=0.1`, unless that has a meaning in a scene.
            let name = match (owner.as_str(), name.as_str()) {
                ("vertex", name) if !crate::scene::RESERVED.contains(&name) => name.into(),
                _ => format!("{owner} {name}"),
            };
            let scope = scope.filter(|_| count.is_none()).unwrap_or(Scope::Object);
            let is_topology = face_list == Some((element, column));
            let mut add = |name: String, kind: Kind, part: Part| {
                fields.push(Field { name, scope, kind, element, columns: vec![column], is_topology, part });
            };
            if count.is_some() {
                add(format!("{name} counts"), Kind::Integer, Part::Counts);
            }
            let kind = match value {
                Type::Float(4) => Kind::Float,
                Type::Float(_) | Type::Signed(8) | Type::Unsigned(8) => Kind::Double,
                _ => Kind::Integer,
            };
            add(name, kind, Part::Values(*value));
        }
    }
    fields
}

impl Field {
    /// Its numbers, row by row.
    pub fn numbers<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = f64> + 'a {
        let cells = |column: usize| &table[self.element][column];
        let rows = 0..self.columns.iter().map(|&column| cells(column).values.len()).min().unwrap_or(0);
        rows.flat_map(move |row| self.columns.iter().map(move |&column| cells(column).values[row]))
    }

    pub fn is_counts(&self) -> bool {
        self.part == Part::Counts
    }

    /// Whether it is read as `f32` from numbers that may not be such.
    pub fn is_rounded(&self, header: &Header) -> bool {
        let is_single = |&column: &usize| header.elements[self.element].columns[column].value == Type::Float(4);
        let is_exact = header.encoding != Encoding::Text && self.columns.iter().all(is_single);
        self.part == Part::Values(Type::Float(4)) && !is_exact
    }

    pub fn unrounded(&self, header: &Header, table: &Table) -> Option<Arc<[f64]>> {
        self.is_rounded(header).then(|| self.numbers(table).collect())
    }

    pub fn read(&self, table: &Table) -> Value {
        let numbers = self.numbers(table);
        match (self.part, self.kind) {
            (Part::Counts, _) => {
                Value::Integers(table[self.element][self.columns[0]].counts.iter().map(|&it| it as i32).collect())
            }
            (Part::Levels, _) => Value::Floats(numbers.map(|level| (level / 255.0) as f32).collect()),
            (_, Kind::Float) => Value::Floats(numbers.map(narrow).collect()),
            (_, Kind::Double) => Value::Doubles(numbers.collect()),
            _ => Value::Integers(numbers.map(|number| number as i64 as i32).collect()),
        }
    }

    pub fn write(&self, value: &Value, table: &mut Table) {
        for (number, &column) in (0..).map_while(|at| value.number(at)).zip(self.columns.iter().cycle()) {
            let Cells { counts, values, .. } = &mut table[self.element][column];
            match self.part {
                Part::Counts => counts.push(number as u32),
                Part::Levels => values.push((255.0 * number.clamp(0.0, 1.0)).round()),
                Part::Values(Type::Unsigned(..8)) => values.push(f64::from(number as i64 as u32)),
                Part::Values(_) => values.push(number),
            }
        }
    }
}
