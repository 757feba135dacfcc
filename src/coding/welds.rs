//! Welds: for each vertex, the first vertex with the same trajectory, which may be itself.

use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};

/// Writes where `welds` differs from what the reader expects.
pub fn write(welds: &[u32], expected: impl Fn(usize) -> u32, out: &mut Vec<u8>) {
    let (mut changes, mut next, mut previous) = (Vec::new(), 0, 0);
    for (vertex, &weld) in welds.iter().enumerate().filter(|&(vertex, &weld)| weld != expected(vertex)) {
        changes.number(vertex - next);
        changes.signed(weld.wrapping_sub(previous) as i32);
        (next, previous) = (vertex + 1, weld);
    }
    out.packed(&changes);
}

/// Applies what [`write`] wrote to the expected welds.
pub fn read(reader: &mut Reader, mut welds: Vec<u32>) -> Result<Vec<u32>> {
    let changes = reader.packed(2 * welds.len())?;
    let (mut changes, mut next, mut weld) = (Reader(&changes), 0, 0u32);
    while !changes.0.is_empty() {
        let vertex = next + changes.below("the gap to a weld", welds.len() - next)?;
        weld = weld.wrapping_add_signed(changes.signed()?);
        (welds[vertex], next) = (weld, vertex + 1);
    }
    let sound = |(vertex, &weld): (usize, &u32)| weld as usize <= vertex && welds[weld as usize] == weld;
    ensure!(welds.iter().enumerate().all(sound), Corrupt, "a weld does not lead to an earlier, unwelded vertex");
    Ok(welds)
}

/// Each vertex that is welded to another, with that one.
pub fn twins(welds: &[u32]) -> Vec<[u32; 2]> {
    (0..).zip(welds).map(|(vertex, &weld)| [vertex, weld]).filter(|[vertex, weld]| vertex != weld).collect()
}
