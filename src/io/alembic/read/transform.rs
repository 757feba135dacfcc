//! An Xform's stack of operations.

use std::collections::HashMap;

use super::archive::{Archive, Node};
use crate::error::{Result, bail};
use crate::io::alembic::pod::Pod;
use crate::scene::{Action, Operation};

/// The steps of a transform. Each byte of `.ops` has a type in its high half, and takes the next numbers of `.vals`.
///
/// `properties` lead from the node's to the scene's.
pub fn operations(archive: &Archive, node: &Node, properties: &HashMap<usize, usize>) -> Result<Vec<Operation>> {
    let member = |name: &str, pod: Pod| node.member(".xform", name).filter(|&it| node.fields[it].header.pod == pod);
    let numbers = member(".vals", Pod::F64).and_then(|field| properties.get(&field));
    let Some((codes, &property)) = member(".ops", Pod::U8).map(|field| &node.fields[field]).zip(numbers) else {
        return Ok(Vec::new());
    };
    let (mut operations, mut first) = (Vec::new(), 0);
    for code in archive.bytes(codes, codes.sample(0))? {
        let (actions, numbers_each) = match code >> 4 {
            0 => ([0, 1, 2].map(Action::Scale).to_vec(), 1),
            1 => ([0, 1, 2].map(Action::Translate).to_vec(), 1),
            2 => (vec![Action::AxisAngle], 4),
            3 => (vec![Action::Matrix], 16),
            about @ 4..=6 => (vec![Action::Rotate(about - 4)], 1),
            other => bail!(Corrupt, "its transform has the unknown operation {other}"),
        };
        for action in actions {
            operations.push(Operation { action, property, first, inverse: false });
            first += numbers_each;
        }
    }
    Ok(operations)
}
