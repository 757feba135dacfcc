//! The triangles of an element `tristrips`.

use super::header::Header;
use super::rows::Table;

/// The vertex at each corner of the strips' triangles. Those that only join two strips are left out.
pub fn corners(header: &Header, table: &Table) -> Vec<f64> {
    let Some(element) = header.elements.iter().position(|element| element.name == "tristrips") else {
        return Vec::new();
    };
    let Some(column) = header.elements[element].vertex_list() else { return Vec::new() };
    let cells = &table[element][column];
    // An unsigned list has no -1, so its largest value ends a strip.
    let restart = header.elements[element].columns[column].value.minus_one();

    let mut corners = Vec::new();
    let mut rest = &cells.values[..];
    for &count in &cells.counts {
        let row = rest.split_off(..count as usize).unwrap_or_default();
        for strip in row.split(|&vertex| vertex == restart) {
            for (step, window) in strip.windows(3).enumerate() {
                let [a, b, c] = [window[0], window[1], window[2]];
                if a != b && b != c && a != c {
                    corners.extend(if step % 2 == 0 { [a, b, c] } else { [b, a, c] });
                }
            }
        }
    }
    corners
}
