//! Which objects are instances, and of what.

use std::collections::HashMap;

use super::archive::{Archive, Field, Node};
use crate::error::Result;
use crate::io::alembic::INSTANCE_SOURCE;
use crate::io::alembic::header::Form;
use crate::io::alembic::pod::Pod;

/// The property that holds the path of an instance's source.
pub fn instance_source(node: &Node) -> Option<usize> {
    let is_path = |field: &Field| field.header.holds(Form::Scalar, Pod::Text, 1) && field.stored.len() == 1;
    let is_instance = node.label.metadata.get("isInstance") == "1";
    node.find(None, INSTANCE_SOURCE).filter(|&field| is_instance && is_path(&node.fields[field]))
}

/// For each node that is an instance of another, that one.
pub fn instance_sources(archive: &Archive) -> Result<Vec<Option<usize>>> {
    let nodes = archive.nodes.iter().enumerate();
    let children: HashMap<_, _> = nodes.map(|(index, node)| ((node.parent, &node.label.name[..]), index)).collect();
    let mut sources = vec![None; archive.nodes.len()];
    for (index, node) in archive.nodes.iter().enumerate().skip(1) {
        if let Some(field) = instance_source(node).map(|field| &node.fields[field]) {
            let path = archive.bytes(field, field.sample(0))?;
            let mut names = path.split(|&byte| byte == b'/' || byte == 0).filter(|name| !name.is_empty());
            // A path may lead through an earlier instance.
            let step = |at: usize, name| children.get(&(Some(sources[at].unwrap_or(at)), name)).copied();
            sources[index] = names.try_fold(0, step).filter(|&source| source != 0);
        }
    }
    Ok(sources)
}
