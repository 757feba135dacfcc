//! Composes every prim of a layer's stage, and keeps once whatever comes out the same.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::compose::{Graph, Opinions, Path, Stage, TimeOffset, Variants};
use super::resolved::{self, Geometry, Placement};
use crate::error::{Result, ensure};
use crate::io::usd::layer::Lookup;

/// The most composed prims, and the most that lie above one.
const PRIMS: usize = 1 << 22;
const DEPTH: usize = 512;
/// A prim takes about the square of its arcs to compose. This is the most for all together.
const WORK: u64 = 1 << 32;

/// A composed prim without its name, as indices into the tables of a [`Tree`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Composed {
    pub content: usize,
    pub placement: usize,
}

/// What a prim shows in its own space.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Content<'a> {
    pub geometry: usize,
    /// Those that show, in order.
    pub children: Vec<(&'a str, Composed)>,
    /// A point instancer's; `None` for one that the stage lacks.
    pub prototypes: Vec<Option<(&'a str, Composed)>>,
}

/// A composed prim that has a spec at its own path, whether or not it shows.
pub struct Local {
    pub spec: usize,
    pub composed: Composed,
    pub is_shown: bool,
    pub sources: Vec<usize>,
    pub children: Vec<Local>,
}

/// Distinct values, each with a number.
pub struct Table<T> {
    pub items: Vec<T>,
    numbers: HashMap<T, usize>,
}

#[derive(Default)]
pub struct Tree<'a> {
    pub geometries: Table<Geometry<'a>>,
    pub placements: Table<Placement<'a>>,
    pub contents: Table<Content<'a>>,
    /// For each content, the specs of the first prim that has it.
    pub sources: Vec<Vec<usize>>,
    /// The root prims that show, and all that have a spec.
    pub roots: Vec<(&'a str, Composed)>,
    pub locals: Vec<Local>,
    /// Whether prims count as if another layer defined them and gave them a type.
    pub is_open: bool,
    /// For each content, whether it or anything below it has points.
    has_points: Vec<bool>,
}

/// Counts the prims of a walk through a stage, and says which show.
pub struct Traversal<'a> {
    /// The targets of all arcs, and the paths above them.
    templates: HashSet<Path<'a>>,
    visited: usize,
    work: u64,
}

/// A prim's specs, the strongest first.
type Stack = Vec<(usize, TimeOffset)>;

struct Walker<'a> {
    tree: Tree<'a>,
    traversal: Traversal<'a>,
    root: Graph<'a>,
    /// The geometry and the placement that some specs give, if they are open or not.
    resolved: HashMap<(Stack, bool), (usize, usize)>,
    /// `None` while one is being composed, so that an instancer that scatters itself comes to an end.
    prototypes: HashMap<Path<'a>, Option<Composed>>,
}

/// The children of one prim.
#[derive(Default)]
struct Children<'a> {
    shown: Vec<(&'a str, Composed)>,
    locals: Vec<Local>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { items: Vec::new(), numbers: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    fn add(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}

impl<'a> Traversal<'a> {
    pub fn new(stage: &Stage<'a>) -> Self {
        let prefixes = |path: Path<'a>| (1..=path.len()).map(move |length| path[..length].to_vec());
        Self { templates: stage.arc_targets().flat_map(prefixes).collect(), visited: 0, work: 0 }
    }

    pub fn visit(&mut self, graph: &Graph, depth: usize) -> Result<()> {
        self.visited += 1;
        self.work += (graph.size() as u64).pow(2);
        ensure!(
            self.work < WORK,
            OverLimit,
            "the layer has too many arcs to compose; flatten it with usdcat --flatten"
        );
        ensure!(
            depth < DEPTH && self.visited < PRIMS,
            OverLimit,
            "{:?} lies more than {DEPTH} deep or among more than {PRIMS} composed prims",
            graph.path().last().unwrap_or(&"")
        );
        Ok(())
    }

    /// Whether a prim with this specifier shows. Another layer may define an `over`, unless arcs are what it is for.
    pub fn is_defined(&self, graph: &Graph<'a>, specifier: &str, is_open: bool) -> bool {
        specifier == "def" || (specifier == "over" && is_open && !self.templates.contains(graph.path()))
    }
}

impl<'a> Tree<'a> {
    /// A layer that would show no points by itself, such as a cache of overrides, is meant to go over another.
    pub fn new(stage: &'a Stage<'a>) -> Result<Self> {
        let tree = Self::compose(stage, !stage.layer.fields.strings("subLayers").is_empty())?;
        let has_points = tree.roots.iter().any(|(_, root)| tree.has_points[root.content]);
        if has_points || tree.is_open { Ok(tree) } else { Self::compose(stage, true) }
    }

    fn compose(stage: &'a Stage<'a>, is_open: bool) -> Result<Self> {
        let root = Graph::root(stage, Variants::Selected);
        let mut walker = Walker {
            tree: Tree { is_open, ..Tree::default() },
            traversal: Traversal::new(stage),
            root: root.clone(),
            resolved: HashMap::new(),
            prototypes: HashMap::new(),
        };
        let Children { shown, locals } = walker.children(&root, stage.roots(), true, is_open, 0)?;
        Ok(Self { roots: shown, locals, ..walker.tree })
    }

    pub fn geometry(&self, composed: Composed) -> &Geometry<'a> {
        &self.geometries.items[self.contents.items[composed.content].geometry]
    }

    pub fn placement(&self, composed: Composed) -> &Placement<'a> {
        &self.placements.items[composed.placement]
    }

    fn add_content(&mut self, content: Content<'a>, opinions: &Opinions) -> usize {
        let mut below = content.children.iter().chain(content.prototypes.iter().flatten());
        let has_points = self.geometries.items[content.geometry].points().is_some()
            || below.any(|(_, child)| self.has_points[child.content]);
        let number = self.contents.add(content);
        if number == self.sources.len() {
            self.sources.push(opinions.sources());
            self.has_points.push(has_points);
        }
        number
    }
}

impl<'a> Walker<'a> {
    fn children(
        &mut self,
        parent: &Graph<'a>,
        names: Vec<&'a str>,
        may_show: bool,
        is_open: bool,
        depth: usize,
    ) -> Result<Children<'a>> {
        let mut children = Children::default();
        for name in names {
            let graph = parent.child(name)?;
            let opinions = graph.opinions();
            let is_open = is_open || opinions.has_other_layers();
            let is_shown =
                may_show && opinions.is_active() && self.traversal.is_defined(&graph, opinions.specifier(), is_open);
            // A class or a template is composed too, so that the prims that use it can be its instances.
            if !is_shown && graph.local_spec().is_none() {
                continue;
            }
            let (composed, locals) = self.prim(&graph, &opinions, is_open, depth)?;
            if is_shown {
                children.shown.push((name, composed));
            }
            if let Some(spec) = graph.local_spec() {
                children.locals.push(Local { spec, composed, is_shown, sources: opinions.sources(), children: locals });
            }
        }
        Ok(children)
    }

    fn prim(
        &mut self,
        graph: &Graph<'a>,
        opinions: &Opinions<'a, '_>,
        is_open: bool,
        depth: usize,
    ) -> Result<(Composed, Vec<Local>)> {
        self.traversal.visit(graph, depth)?;
        let key = opinions.all.iter().map(|opinion| (opinion.spec, opinion.time)).collect();
        let (geometry, placement) = *self.resolved.entry((key, is_open)).or_insert_with(|| {
            let (geometry, placement) = resolved::resolve(opinions, is_open);
            (self.tree.geometries.add(geometry), self.tree.placements.add(placement))
        });
        let is_instancer = self.tree.geometries.items[geometry].is_instancer;
        let names = if opinions.is_active() { opinions.children() } else { Vec::new() };
        // Nothing below a point instancer is drawn where it lies.
        let children = self.children(graph, names, !is_instancer, is_open, depth + 1)?;
        let mut prototypes = Vec::new();
        for path in if is_instancer { opinions.targets("prototypes") } else { Vec::new() } {
            let composed = self.prototype(&path, is_open, depth + 1)?;
            prototypes.push(path.last().copied().zip(composed));
        }
        let content = self.tree.add_content(Content { geometry, children: children.shown, prototypes }, opinions);
        Ok((Composed { content, placement }, children.locals))
    }

    fn prototype(&mut self, path: &Path<'a>, is_open: bool, depth: usize) -> Result<Option<Composed>> {
        if let Some(&known) = self.prototypes.get(path) {
            return Ok(known);
        }
        self.prototypes.insert(path.clone(), None);
        let Some(graph) = self.root.active_prim(path)? else { return Ok(None) };
        let opinions = graph.opinions();
        let (composed, _) = self.prim(&graph, &opinions, is_open || opinions.has_other_layers(), depth)?;
        self.prototypes.insert(path.clone(), Some(composed));
        Ok(Some(composed))
    }
}
