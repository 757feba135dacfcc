//! Inherits and specializes, and the ones that they imply.
//!
//! Where a referenced prim inherits from `/Model/Class`, the prim `/Copy` that refers to `/Model` inherits from
//! `/Copy/Class` too. So a class can be overridden wherever its model is used.

use std::cmp::Reverse;

use super::arcs::{Builder, Task};
use super::graph::{Mapping, Node, Path, Site, replace_prefix};
use crate::error::Result;

/// How the paths of a class hierarchy are renamed on their way across an arc: prefixes, each with its replacement.
#[derive(Clone)]
struct Transfer<'a>(Vec<(Path<'a>, Path<'a>)>);

impl<'a> Transfer<'a> {
    fn rename(&self, path: &[&'a str]) -> Option<Path<'a>> {
        let longest = self.0.iter().filter(|(old, _)| path.starts_with(old)).max_by_key(|(old, _)| old.len());
        match longest {
            Some((old, new)) => replace_prefix(path, old, new),
            None => self.0.iter().all(|(_, new)| !path.starts_with(new)).then(|| path.into()),
        }
    }

    /// A class arc as it is implied on the other side. The transfer then serves for that class's own classes.
    fn imply(&mut self, class: &Mapping<'a>) -> Option<Mapping<'a>> {
        // Only a part crosses if the class arc is authored above the prim that is referred to.
        let (crossing, _) = self.0.last()?;
        let below = crossing.strip_prefix(&class.target[..]).unwrap_or_default();
        let [source, target] = [&class.source, &class.target].map(|path| [path, below].concat());
        let implied = Mapping { source: self.rename(&source)?, target: self.rename(&target)?, keeps_others: true };
        self.0.push((source, implied.source.clone()));
        Some(implied)
    }
}

impl<'a> Builder<'a, '_> {
    /// Adds a class arc, whose site follows from its mapping.
    pub fn add_class(&mut self, mut node: Node<'a>) -> Result<Option<usize>> {
        let Some(parent) = node.parent else { return Ok(None) };
        let above = &self.graph.nodes[parent];
        let Some(path) = replace_prefix(&above.site.path, &node.mapping.target, &node.mapping.source) else {
            return Ok(None);
        };
        node.time = above.time;
        node.site.is_reopened = above.site.is_reopened;
        let site = Site { path: path.clone(), ..node.site.clone() };
        if self.graph.children(parent).any(|child| self.graph.nodes[child].site.is_same(&site)) {
            return Ok(None);
        }
        // A class that lies below an instance overrides nothing either.
        node.instance_above = above.instance_above.filter(|&length| path.starts_with(&above.site.path[..length]));
        let is_origin = node.origin.is_some_and(|origin| self.graph.nodes[origin].site.is_same(&site));
        node.is_inert = is_origin || node.instance_above.is_some();
        self.add(node, &path)
    }

    /// Notes that a new node is a class, or has brought some along.
    pub fn queue_implied_classes(&mut self, node: usize) {
        let graph = &*self.graph;
        let is_class = |node: usize| node != self.scope.top && graph.nodes[node].kind.is_class();
        if !is_class(node) && !graph.children(node).any(is_class) {
            return;
        }
        // A hierarchy of classes is implied as a whole, from the prim that is an instance of it.
        let mut instance = node;
        while is_class(instance) {
            let levels = graph.levels_below(instance);
            let hierarchy = graph.lineage(instance).take_while(|&it| is_class(it) && graph.levels_below(it) == levels);
            let class = &graph.nodes[hierarchy.last().unwrap_or(instance)];
            instance = class.parent.unwrap_or_default();
            // A class within an ancestor's class crosses that ancestor's arc first.
            let outer = &graph.nodes[instance].site.path;
            if is_class(instance) && class.site.path.starts_with(&outer[..outer.len() - graph.levels_below(instance)]) {
                break;
            }
        }
        self.scope.tasks.insert(Task::ImplyClasses(Reverse(instance)));
    }

    /// Gives a node's parent the classes that the node has.
    pub fn imply_classes(&mut self, node: usize) -> Result<()> {
        let Node { parent, kind, mapping, .. } = &self.graph.nodes[node];
        let Some(parent) = parent.filter(|_| node != self.scope.top) else { return Ok(()) };
        let transfer = Transfer(vec![(mapping.source.clone(), mapping.target.clone())]);
        let is_same_hierarchy =
            |child: usize| kind.is_class() && self.graph.levels_below(child) == self.graph.levels_below(node);
        let classes = self.classes_of(node).into_iter().filter(|&child| !is_same_hierarchy(child));
        let mut open = Vec::from_iter(classes.rev().map(|class| (class, parent, transfer.clone())));
        while let Some((class, parent, mut transfer)) = open.pop() {
            let origin = &self.graph.nodes[class];
            let Some(mapping) = transfer.imply(&origin.mapping) else { continue };
            let mut implied = self.graph.children(parent).find(|&child| self.graph.nodes[child].origin == Some(class));
            if implied.is_none() {
                let node = Node::new(Some(parent), origin.kind, Site::default());
                implied = self.add_class(Node { mapping, number: origin.number, origin: Some(class), ..node })?;
            }
            if let Some(implied) = implied {
                open.extend(self.classes_of(class).into_iter().rev().map(|base| (base, implied, transfer.clone())));
            }
        }
        Ok(())
    }

    fn classes_of(&self, node: usize) -> Vec<usize> {
        let mut classes = Vec::from_iter(self.graph.children(node).filter(|&it| self.graph.nodes[it].kind.is_class()));
        classes.sort_by(|&a, &b| self.graph.compare_siblings(a, b));
        classes
    }
}
