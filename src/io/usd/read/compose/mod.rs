//! USD's composition within one layer: which specs give a prim its opinions, and in what order of strength.
//!
//! A *spec* is one of the layer's prims or variants, by its index. A prim of the stage has a [`Graph`] of the sites
//! that its arcs lead to, which its children inherit. [`Opinions`] are that graph's specs, and resolve each field.

mod arcs;
mod classes;
mod graph;
mod lists;
mod opinions;
mod strength;
mod variants;

use std::collections::{HashMap, HashSet};

pub use self::graph::{Graph, Path, TimeOffset};
pub use self::opinions::{Opinion, Opinions};
use crate::io::usd::layer::{Layer, Link, Lookup, Prim};

/// Which variants a graph takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variants {
    Selected,
    /// All at once, for a bound that holds whichever is selected later.
    All,
}

/// A layer, with its specs listed by path.
pub struct Stage<'a> {
    pub layer: &'a Layer,
    /// Each spec by its parent and its name.
    specs: HashMap<(Option<usize>, &'a str), usize>,
    /// The specs below each spec, and last those at the root.
    children: Vec<Vec<usize>>,
    /// The asset paths that name the layer itself.
    own_assets: HashSet<&'a str>,
}

impl<'a> Stage<'a> {
    pub fn new(layer: &'a Layer, is_own_asset: &dyn Fn(&str) -> bool) -> Self {
        let mut specs = HashMap::new();
        let mut children = vec![Vec::new(); layer.prims.len() + 1];
        for (spec, prim) in layer.prims.iter().enumerate() {
            specs.insert((prim.parent, prim.name.as_str()), spec);
            children[prim.parent.unwrap_or(layer.prims.len())].push(spec);
        }
        let mut own_assets: HashSet<&str> = layer.prims.iter().flat_map(Prim::links).map(|it| &*it.asset).collect();
        own_assets.retain(|asset| is_own_asset(asset));
        Self { layer, specs, children, own_assets }
    }

    /// The spec of this name below another, or at the root.
    pub fn child(&self, parent: Option<usize>, name: &str) -> Option<usize> {
        self.specs.get(&(parent, name)).copied()
    }

    /// The prims below a spec, or at the root, without the variants.
    pub fn children(&self, parent: Option<usize>) -> impl Iterator<Item = usize> {
        let all = self.children[parent.unwrap_or(self.layer.prims.len())].iter().copied();
        all.filter(|&spec| self.layer.prims[spec].variant().is_none())
    }

    /// The names of the stage's root prims, in order.
    pub fn roots(&self) -> Vec<&'a str> {
        let mut names = Vec::from_iter(self.children(None).map(|spec| self.layer.prims[spec].name.as_str()));
        lists::reorder(&mut names, &self.layer.fields.strings("primOrder"));
        names
    }

    /// The paths that any spec's arcs lead to.
    pub fn arc_targets(&self) -> impl Iterator<Item = Path<'a>> {
        self.layer.prims.iter().flat_map(|prim| {
            let classes = ["inheritPaths", "specializes"].into_iter().flat_map(|field| prim.fields.strings(field));
            prim.links().filter_map(|link| self.target(link)).chain(classes.map(split))
        })
    }

    /// The spec at a path, outside any variant.
    fn find(&self, path: &[&str]) -> Option<usize> {
        path.iter().try_fold(None, |parent, name| self.child(parent, name).map(Some))?
    }

    /// The variants of one of a spec's sets, each with its name.
    fn variants(&self, spec: usize, set: &str) -> impl Iterator<Item = (usize, &'a str)> {
        self.children[spec].iter().filter_map(move |&child| {
            let (own_set, name) = self.layer.prims[child].variant()?;
            (own_set == set && !name.is_empty()).then_some((child, name))
        })
    }

    /// Whether a reference or a payload stays within the layer.
    pub fn is_internal(&self, link: &Link) -> bool {
        link.asset.is_empty() || self.own_assets.contains(link.asset.as_str())
    }

    /// The path that a reference or a payload leads to, unless that lies in another layer.
    fn target(&self, link: &'a Link) -> Option<Path<'a>> {
        let path = if link.path.is_empty() { self.layer.fields.text("defaultPrim") } else { &link.path };
        Some(split(path)).filter(|path| !path.is_empty() && self.is_internal(link))
    }
}

/// The names in the text of a path.
fn split(path: &str) -> Path<'_> {
    path.split('/').filter(|name| !name.is_empty()).collect()
}
