//! Finds each variant set's selection, wherever in the graph that is authored.

use super::arcs::Builder;
use super::graph::{ArcKind, Node, Path};
use super::{Variants, lists};
use crate::error::Result;
use crate::io::usd::layer::{Datum, Lookup};

/// A variant set that has no selection yet.
#[derive(Clone, Copy)]
pub struct OpenSet<'a> {
    node: usize,
    name: &'a str,
    /// Its place among its spec's sets.
    number: usize,
}

impl<'a> Builder<'a, '_> {
    pub fn list_variant_sets(&mut self, node: usize) {
        let mut names = Vec::new();
        lists::apply(&mut names, self.field(node, "variantSetNames"), lists::strings);
        self.scope.open_sets.extend(names.into_iter().enumerate().map(|(number, name)| OpenSet { node, name, number }));
    }

    /// Adds the variant of the strongest open set that has a selection. Returns whether there was such a set.
    ///
    /// The others stay open, since that variant may select theirs.
    pub fn select_variant(&mut self) -> Result<bool> {
        if self.scope.open_sets.is_empty() {
            return Ok(false);
        }
        // With all variants at once, nothing depends on the order in which they are added.
        let order = if self.graph.variants == Variants::All { Vec::new() } else { self.graph.by_strength(0) };
        self.scope.open_sets.sort_by_cached_key(|set| (order.iter().position(|&node| node == set.node), set.number));
        let selected = |(at, &set): (usize, &OpenSet<'a>)| match self.graph.variants {
            Variants::Selected => {
                self.selection(set, &order).filter(|name| !name.is_empty()).map(|name| (at, Some(name)))
            }
            Variants::All => Some((at, None)),
        };
        let Some((at, selection)) = self.scope.open_sets.iter().enumerate().find_map(selected) else {
            return Ok(false);
        };
        let set = self.scope.open_sets.remove(at);
        let above = self.graph.nodes[set.node].clone();
        let variants = above.spec().into_iter().flat_map(|spec| self.graph.stage.variants(spec, set.name));
        let mut chosen = Vec::from_iter(variants.map(|(spec, name)| (Some(spec), name)));
        if let Some(selection) = selection {
            // A selection that this set lacks still holds for other sets of its name.
            chosen = vec![chosen.into_iter().find(|&(_, name)| name == selection).unwrap_or((None, selection))];
        }
        for (spec, name) in chosen {
            let mut site = above.site.clone();
            site.specs.fill(None);
            site.specs[site.path.len() - 1] = spec;
            site.variant = spec;
            let node = Node {
                number: set.number,
                selection: Some((set.name, name)),
                time: above.time,
                is_inert: spec.is_none(),
                ..Node::new(Some(set.node), ArcKind::Variant, site)
            };
            self.add(node, &above.site.path)?;
        }
        Ok(true)
    }

    /// The selection that was made for a set of this name on the same prim, or else the strongest that is authored.
    fn selection(&self, set: OpenSet<'a>, order: &[usize]) -> Option<&'a str> {
        let paths = self.paths_of_prim(set.node);
        let sites = || order.iter().filter_map(|&node| Some((&self.graph.nodes[node], paths[node].as_ref()?)));
        let made = sites().find_map(|(node, path)| {
            let (name, selection) = node.selection?;
            (name == set.name && node.site.path[..node.depth] == path[..]).then_some(selection)
        });
        let authored = |(node, path): (&Node<'a>, &Path<'a>)| {
            let is_above = node.site.path.starts_with(path);
            let spec = if is_above { node.site.specs[path.len() - 1] } else { self.graph.stage.find(path) };
            match self.graph.stage.layer.prims[spec?].fields.get("variantSelection")? {
                Datum::Dictionary(choices) => choices.contains_key(set.name).then(|| choices.text(set.name)),
                _ => None,
            }
        };
        made.or_else(|| sites().filter(|(node, _)| !node.is_inert).find_map(authored))
    }

    /// For each node, its path of the prim that one node is at, if the arcs between them map that.
    fn paths_of_prim(&self, node: usize) -> Vec<Option<Path<'a>>> {
        let nodes = &self.graph.nodes;
        let mut top = node;
        let mut path = nodes[node].site.path.clone();
        while let Some((parent, outer)) = nodes[top].parent.zip(nodes[top].mapping.up(&path)) {
            top = parent;
            path = outer;
        }
        let mut paths = vec![None; nodes.len()];
        paths[top] = Some(path);
        for (index, node) in nodes.iter().enumerate().skip(top + 1) {
            paths[index] = node.parent.and_then(|parent| node.mapping.down(paths[parent].as_ref()?));
        }
        paths
    }
}
