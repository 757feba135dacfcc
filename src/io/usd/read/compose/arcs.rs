//! Follows the arcs that a prim's specs author, and those of their targets.

use std::collections::BTreeSet;

use super::graph::{ArcKind, Graph, Mapping, Node, Path, Site, TimeOffset};
use super::variants::OpenSet;
use super::{lists, split};
use crate::error::{Result, ensure};
use crate::io::usd::layer::{Datum, Link};

/// The most sites of one prim, and the most arcs that may each wait for the ancestors of the next one's target.
const NODES: usize = 1 << 12;
const SCOPES: usize = 64;

/// What is left to do at a node. The order matters, since of two ways to a class only the first is kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    References(usize),
    Payloads(usize),
    Inherits(usize),
    /// Later nodes come first, so that a class is passed up one arc after another.
    ImplyClasses(std::cmp::Reverse<usize>),
    Specializes(usize),
    ListVariantSets(usize),
}

/// The prim's graph, or the part of it for an arc's target while that is composed from its root prim down.
#[derive(Default)]
pub struct Scope<'a> {
    /// Its first node. All later ones lie below that.
    pub top: usize,
    /// The names that still lie between its nodes and the target.
    rest: Path<'a>,
    /// Whether it is a class, to which nothing is added that the prim has already.
    is_class: bool,
    pub tasks: BTreeSet<Task>,
    pub open_sets: Vec<OpenSet<'a>>,
}

pub struct Builder<'a, 'g> {
    pub graph: &'g mut Graph<'a>,
    pub scope: Scope<'a>,
    /// The scopes that wait for this one, the outermost first.
    outer: Vec<Scope<'a>>,
}

/// Adds all that the specs at the graph's current paths lead to.
pub fn expand(graph: &mut Graph) -> Result<()> {
    let mut builder = Builder { graph, scope: Scope::default(), outer: Vec::new() };
    builder.scan(0);
    builder.finish_level()
}

impl<'a> Builder<'a, '_> {
    /// Queues the arcs of the nodes from `first` on.
    fn scan(&mut self, first: usize) {
        for node in first..self.graph.nodes.len() {
            let Some(spec) = self.graph.nodes[node].spec() else { continue };
            let fields = &self.graph.stage.layer.prims[spec].fields;
            let tasks = [
                ("references", Task::References(node)),
                ("payload", Task::Payloads(node)),
                ("inheritPaths", Task::Inherits(node)),
                ("specializes", Task::Specializes(node)),
                ("variantSetNames", Task::ListVariantSets(node)),
            ];
            self.scope.tasks.extend(tasks.into_iter().filter(|(field, _)| fields.contains_key(*field)).map(|it| it.1));
        }
    }

    /// Variants come last, since any other arc may bring their selection.
    fn finish_level(&mut self) -> Result<()> {
        self.run_tasks()?;
        while self.select_variant()? {
            self.run_tasks()?;
        }
        self.scope.open_sets.clear();
        Ok(())
    }

    fn run_tasks(&mut self) -> Result<()> {
        while let Some(task) = self.scope.tasks.pop_first() {
            match task {
                Task::References(node) => self.add_links(node, ArcKind::Reference, "references")?,
                Task::Payloads(node) => self.add_links(node, ArcKind::Payload, "payload")?,
                Task::Inherits(node) => self.add_classes(node, ArcKind::Inherit, "inheritPaths")?,
                Task::ImplyClasses(node) => self.imply_classes(node.0)?,
                Task::Specializes(node) => self.add_classes(node, ArcKind::Specialize, "specializes")?,
                Task::ListVariantSets(node) => self.list_variant_sets(node),
            }
        }
        Ok(())
    }

    pub fn field(&self, node: usize, name: &str) -> Option<&'a Datum> {
        self.graph.stage.layer.prims[self.graph.nodes[node].spec()?].fields.get(name)
    }

    fn add_links(&mut self, parent: usize, kind: ArcKind, field: &str) -> Result<()> {
        let mut links = Vec::new();
        lists::apply(&mut links, self.field(parent, field), |list| match list {
            Datum::Links(links) => links.iter().map(ListedLink).collect(),
            _ => Vec::new(),
        });
        for (number, ListedLink(link)) in links.into_iter().enumerate() {
            let Some(source) = self.graph.stage.target(link) else { continue };
            let above = &self.graph.nodes[parent];
            let site = Site { is_reopened: above.site.is_reopened || !link.asset.is_empty(), ..Site::default() };
            let mapping = Mapping { source, target: above.site.path.clone(), keeps_others: link.asset.is_empty() };
            let time = above.time.after(TimeOffset { offset: link.offset, scale: link.scale });
            let path = mapping.source.clone();
            self.add(Node { mapping, number, time, ..Node::new(Some(parent), kind, site) }, &path)?;
        }
        Ok(())
    }

    fn add_classes(&mut self, parent: usize, kind: ArcKind, field: &str) -> Result<()> {
        let mut paths = Vec::new();
        lists::apply(&mut paths, self.field(parent, field), lists::strings);
        for (number, source) in paths.into_iter().map(split).enumerate().filter(|(_, path)| !path.is_empty()) {
            let mapping = Mapping { source, target: self.graph.nodes[parent].site.path.clone(), keeps_others: true };
            self.add_class(Node { mapping, number, ..Node::new(Some(parent), kind, Site::default()) })?;
        }
        Ok(())
    }

    /// Adds a node for `path`, unless its arc is void. The node's site is where the way down to that path starts.
    pub fn add(&mut self, mut node: Node<'a>, path: &[&'a str]) -> Result<Option<usize>> {
        let Some(parent) = node.parent else { return Ok(None) };
        let stage = self.graph.stage;
        if node.site.path.is_empty() {
            node.site.push(stage, path[0]);
        }
        let mut target = node.site.clone();
        path[node.site.path.len()..].iter().for_each(|name| target.push(stage, name));
        let is_class = self.scope.is_class || (node.kind.is_class() && !node.is_inert);
        let is_specialized = node.kind == ArcKind::Specialize || self.is_specialized(parent);
        let is_void = self.closes_cycle(parent, &target) || (is_class && self.has_site(&target, is_specialized));
        if is_void && node.kind != ArcKind::Variant {
            return Ok(None);
        }
        let top = self.graph.nodes.len();
        ensure!(
            top < NODES && self.outer.len() < SCOPES,
            OverLimit,
            "/{} is composed of more than {NODES} arcs, or of more than {SCOPES} in a row that lead below a root prim",
            self.graph.path().join("/")
        );
        node.depth = self.graph.nodes[parent].site.path.len();
        if node.is_inert {
            node.site = target;
        }
        let rest = path[node.site.path.len()..].to_vec();
        self.graph.nodes.push(node);
        if rest.is_empty() {
            self.scan(top);
        } else {
            self.compose_target(Scope { top, rest, is_class, ..Scope::default() })?;
        }
        self.queue_implied_classes(top);
        Ok(Some(top))
    }

    /// A target below a root prim has what its ancestors' arcs bring too.
    fn compose_target(&mut self, scope: Scope<'a>) -> Result<()> {
        let top = scope.top;
        self.outer.push(std::mem::replace(&mut self.scope, scope));
        self.scan(top);
        while !self.scope.rest.is_empty() {
            self.finish_level()?;
            self.graph.descend(top, self.scope.rest.remove(0));
            self.scan(top);
        }
        self.run_tasks()?;
        // The target's own variants wait for the selections of the prim that it is composed into.
        let inner = std::mem::replace(&mut self.scope, self.outer.pop().unwrap_or_default());
        self.scope.open_sets.extend(inner.open_sets);
        Ok(())
    }

    /// Whether `test` holds for any node and a site, as that site will be by the time that it joins the node's scope.
    fn any_node(&self, site: &Site<'a>, test: impl Fn(usize, &Site<'a>) -> bool) -> bool {
        let mut site = site.clone();
        let mut end = self.graph.nodes.len();
        for scope in [&self.scope].into_iter().chain(self.outer.iter().rev()) {
            if (scope.top..end).any(|node| test(node, &site)) {
                return true;
            }
            scope.rest.iter().for_each(|name| site.push(self.graph.stage, name));
            end = scope.top;
        }
        false
    }

    /// Whether a site lies above or below one on the way to it.
    fn closes_cycle(&self, parent: usize, site: &Site<'a>) -> bool {
        let way: BTreeSet<usize> = self.graph.lineage(parent).collect();
        self.any_node(site, |node, site| {
            let other = &self.graph.nodes[node].site;
            let overlap = other.path.starts_with(&site.path) || site.path.starts_with(&other.path);
            overlap && other.is_reopened == site.is_reopened && way.contains(&node)
        })
    }

    /// Whether the graph has a site already. What is specialized does not stand in for what would be stronger.
    fn has_site(&self, site: &Site<'a>, is_specialized: bool) -> bool {
        self.any_node(site, |node, site| {
            let other = &self.graph.nodes[node];
            !other.is_inert && other.site.is_same(site) && (is_specialized || !self.is_specialized(node))
        })
    }

    fn is_specialized(&self, node: usize) -> bool {
        self.graph.lineage(node).any(|it| self.graph.nodes[it].kind == ArcKind::Specialize)
    }
}

/// A reference or a payload as an item of a list operation.
#[derive(Clone, Copy, PartialEq)]
struct ListedLink<'a>(&'a Link);

impl Eq for ListedLink<'_> {}

impl std::hash::Hash for ListedLink<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.path.hash(state);
    }
}
