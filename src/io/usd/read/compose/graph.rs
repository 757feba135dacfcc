//! The tree of sites that contribute to one prim, which USD calls its prim index.

use std::hash::{Hash, Hasher};

use super::{Stage, Variants};
use crate::error::Result;
use crate::io::usd::layer::Lookup;

/// The names from the root to a prim.
pub type Path<'a> = Vec<&'a str>;

/// The kinds of arc, from the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ArcKind {
    Root,
    Inherit,
    Variant,
    Reference,
    Payload,
    Specialize,
}

/// A spec's time `t` shows at `offset + scale * t`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeOffset {
    pub offset: f64,
    pub scale: f64,
}

/// A place in the layer where opinions may lie.
#[derive(Clone, Default, PartialEq)]
pub struct Site<'a> {
    pub path: Path<'a>,
    /// For each name of the path, the spec there. A variant takes the place of its prim.
    pub specs: Vec<Option<usize>>,
    /// The spec of the innermost variant that it lies in.
    pub variant: Option<usize>,
    /// Whether an asset path led to it. USD takes that for another layer stack, even if it is the same file.
    pub is_reopened: bool,
}

/// How an arc renames paths.
#[derive(Clone, Default, PartialEq)]
pub struct Mapping<'a> {
    /// The path that the arc leads to, and the one that it was authored on.
    pub source: Path<'a>,
    pub target: Path<'a>,
    /// Whether paths outside the source stay as they are. Otherwise they have no meaning across the arc.
    pub keeps_others: bool,
}

#[derive(Clone)]
pub struct Node<'a> {
    /// An earlier node.
    pub parent: Option<usize>,
    pub kind: ArcKind,
    pub site: Site<'a>,
    pub mapping: Mapping<'a>,
    /// The length of the parent's path when the arc was added. An ancestor's arc has a smaller one.
    pub depth: usize,
    /// Its place in the list that authored it.
    pub number: usize,
    /// The class arc that implies it, if it was not authored.
    pub origin: Option<usize>,
    /// A variant's set, and the selection, which may name no variant.
    pub selection: Option<(&'a str, &'a str)>,
    /// To the stage's time.
    pub time: TimeOffset,
    /// Whether it gives no opinions, and only passes on implied classes.
    pub is_inert: bool,
    /// If it is an override below an instance, the length of that instance's path.
    pub instance_above: Option<usize>,
}

#[derive(Clone)]
pub struct Graph<'a> {
    pub(super) stage: &'a Stage<'a>,
    pub(super) variants: Variants,
    /// The first is the prim's own site.
    pub(super) nodes: Vec<Node<'a>>,
}

impl ArcKind {
    pub fn is_class(self) -> bool {
        matches!(self, Self::Inherit | Self::Specialize)
    }
}

impl TimeOffset {
    pub const NONE: Self = Self { offset: 0.0, scale: 1.0 };

    pub fn apply(self, time: f64) -> f64 {
        self.offset + self.scale * time
    }

    /// `inner`, then this one. USD ignores an offset that it cannot invert, or that runs backwards.
    pub(super) fn after(self, inner: Self) -> Self {
        let both = Self { offset: self.apply(inner.offset) + 0.0, scale: self.scale * inner.scale };
        if both.offset.is_finite() && both.scale.is_normal() && both.scale > 0.0 { both } else { self }
    }
}

impl Eq for TimeOffset {}

impl Hash for TimeOffset {
    fn hash<H: Hasher>(&self, state: &mut H) {
        [self.offset, self.scale].map(f64::to_bits).hash(state);
    }
}

impl<'a> Site<'a> {
    pub fn spec(&self) -> Option<usize> {
        *self.specs.last()?
    }

    /// Goes down to a child.
    pub fn push(&mut self, stage: &Stage, name: &'a str) {
        let is_root = self.path.is_empty();
        let spec =
            if is_root { stage.child(None, name) } else { self.spec().and_then(|it| stage.child(Some(it), name)) };
        self.path.push(name);
        self.specs.push(spec);
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.path == other.path && self.variant == other.variant && self.is_reopened == other.is_reopened
    }
}

/// A path with one prefix in the place of another, if it has that one.
pub fn replace_prefix<'a>(path: &[&'a str], old: &[&'a str], new: &[&'a str]) -> Option<Path<'a>> {
    Some([new, path.strip_prefix(old)?].concat())
}

impl<'a> Mapping<'a> {
    /// A path of the node, as its parent has it.
    pub fn up(&self, path: &[&'a str]) -> Option<Path<'a>> {
        self.rename(path, &self.source, &self.target)
    }

    pub fn down(&self, path: &[&'a str]) -> Option<Path<'a>> {
        self.rename(path, &self.target, &self.source)
    }

    fn rename(&self, path: &[&'a str], old: &[&'a str], new: &[&'a str]) -> Option<Path<'a>> {
        // A path that stays must not pass for one that was renamed.
        replace_prefix(path, old, new).or_else(|| (self.keeps_others && !path.starts_with(new)).then(|| path.into()))
    }
}

impl<'a> Node<'a> {
    /// An authored arc that renames nothing.
    pub fn new(parent: Option<usize>, kind: ArcKind, site: Site<'a>) -> Self {
        Self {
            parent,
            kind,
            site,
            mapping: Mapping::default(),
            depth: 0,
            number: 0,
            origin: None,
            selection: None,
            time: TimeOffset::NONE,
            is_inert: false,
            instance_above: None,
        }
    }

    /// The spec whose opinions it gives.
    pub fn spec(&self) -> Option<usize> {
        self.site.spec().filter(|_| !self.is_inert)
    }
}

impl<'a> Graph<'a> {
    /// That of the stage's root, whose children are the root prims.
    pub fn root(stage: &'a Stage<'a>, variants: Variants) -> Self {
        Self { stage, variants, nodes: vec![Node::new(None, ArcKind::Root, Site::default())] }
    }

    /// That of a child prim.
    pub fn child(&self, name: &'a str) -> Result<Self> {
        let mut graph = self.clone();
        graph.descend(0, name);
        super::arcs::expand(&mut graph)?;
        Ok(graph)
    }

    /// That of the prim at a path below this one.
    pub fn at(&self, path: &[&'a str]) -> Result<Self> {
        path.iter().try_fold(self.clone(), |graph, name| graph.child(name))
    }

    /// The same, if the stage has that prim, and it and all above it are active.
    pub fn active_prim(&self, path: &[&'a str]) -> Result<Option<Self>> {
        let mut graph = self.clone();
        for name in path {
            graph = graph.child(name)?;
            let opinions = graph.opinions();
            if opinions.all.is_empty() || !opinions.is_active() {
                return Ok(None);
            }
        }
        Ok(Some(graph))
    }

    /// Its number of nodes.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub fn path(&self) -> &[&'a str] {
        &self.nodes[0].site.path
    }

    /// The spec at the prim's own path, outside any variant, unless an instance above it overrules that.
    pub fn local_spec(&self) -> Option<usize> {
        self.nodes[0].spec()
    }

    /// Takes the nodes from `top` on, which are a tree, down to a child.
    pub(super) fn descend(&mut self, top: usize, name: &'a str) {
        self.ignore_overrides(top);
        self.nodes[top..].iter_mut().for_each(|node| node.site.push(self.stage, name));
    }

    /// Below an instance, only what the arcs on the instance itself bring counts.
    fn ignore_overrides(&mut self, top: usize) {
        let flag = |node: usize| self.stage.layer.prims[self.nodes[node].spec()?].fields.number("instanceable");
        if !(top..self.nodes.len()).any(|node| flag(node) == Some(1.0)) {
            return;
        }
        // On the way to an arc's target, USD decides this before it has added any variants or specializes.
        let above = |node: usize| self.lineage(node).take_while(move |&it| it != top);
        let is_late =
            |&node: &usize| top > 0 && matches!(self.nodes[node].kind, ArcKind::Variant | ArcKind::Specialize);
        let late_arc = |node: usize| above(node).filter(is_late).last();
        let mut counted = self.by_strength(top).into_iter().filter(|&node| late_arc(node).is_none());
        let is_instanceable = counted.find_map(flag) == Some(1.0);
        let is_shared = |node: usize| {
            let node = late_arc(node).and_then(|arc| self.nodes[arc].parent).unwrap_or(node);
            self.nodes[node].spec().is_some() && above(node).any(|it| self.levels_below(it) == 0)
        };
        let is_shared = Vec::from_iter((top..self.nodes.len()).map(is_shared));
        if is_instanceable && is_shared.contains(&true) {
            for (node, _) in self.nodes[top..].iter_mut().zip(is_shared).filter(|(_, is_shared)| !is_shared) {
                node.is_inert = true;
                node.instance_above.get_or_insert(node.site.path.len());
            }
        }
    }

    /// A node, then those above it from the nearest.
    pub(super) fn lineage(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| self.nodes[node].parent)
    }

    pub(super) fn children(&self, node: usize) -> impl Iterator<Item = usize> {
        (node + 1..self.nodes.len()).filter(move |&child| self.nodes[child].parent == Some(node))
    }

    /// How far the prim lies below the one that a node's arc is authored on.
    pub(super) fn levels_below(&self, node: usize) -> usize {
        let node = &self.nodes[node];
        node.parent.map_or(0, |parent| self.nodes[parent].site.path.len() - node.depth)
    }

    /// A path of a node, as the stage has it.
    pub(super) fn to_stage(&self, node: usize, path: Path<'a>) -> Option<Path<'a>> {
        self.lineage(node).try_fold(path, |path, node| self.nodes[node].mapping.up(&path))
    }
}
