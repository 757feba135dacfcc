//! A composed prim's specs, and the value that they give each field and attribute.

use super::graph::{ArcKind, Graph, Path, TimeOffset};
use super::{Variants, lists, split};
use crate::io::usd::layer::{Datum, Lookup, Member, Prim};
use crate::scene::Value;

/// One spec's part in a composed prim.
#[derive(Clone, Copy)]
pub struct Opinion<'a> {
    pub spec: usize,
    pub prim: &'a Prim,
    pub time: TimeOffset,
    /// Whether it counts only while some variant is selected.
    pub is_optional: bool,
    node: usize,
}

/// The opinions about one prim, the strongest first.
pub struct Opinions<'a, 'g> {
    graph: &'g Graph<'a>,
    pub all: Vec<Opinion<'a>>,
}

impl<'a> Graph<'a> {
    pub fn opinions(&self) -> Opinions<'a, '_> {
        let opinion = |node: usize| {
            let spec = self.nodes[node].spec()?;
            let is_optional = self.lineage(node).any(|it| self.nodes[it].kind == ArcKind::Variant);
            Some(Opinion { spec, prim: &self.stage.layer.prims[spec], time: self.nodes[node].time, is_optional, node })
        };
        Opinions { graph: self, all: self.by_strength(0).into_iter().filter_map(opinion).collect() }
    }
}

impl<'a> Opinion<'a> {
    pub fn value(&self, name: &str) -> Option<&'a Member> {
        self.prim.valued_member(name)
    }
}

impl<'a> Opinions<'a, '_> {
    /// `def`, `class`, or `over` if no spec defines the prim.
    pub fn specifier(&self) -> &'a str {
        let graph = self.graph;
        let is_inherited = |opinion: &Opinion| {
            graph
                .lineage(opinion.node)
                .any(|it| graph.nodes[it].kind == ArcKind::Inherit && graph.levels_below(it) == 0)
        };
        let mut found = "over";
        for opinion in &self.all {
            match opinion.prim.fields.text("specifier") {
                // To inherit from a class does not make a class of a prim that is defined elsewhere.
                "class" if is_inherited(opinion) => found = "class",
                defining @ ("def" | "class") => return defining,
                _ => {}
            }
        }
        found
    }

    pub fn is_active(&self) -> bool {
        self.all.iter().find_map(|opinion| opinion.prim.fields.number("active")) != Some(0.0)
    }

    /// Whether a reference or a payload leads to another layer, which may say more about the prim and all below it.
    pub fn has_other_layers(&self) -> bool {
        self.all.iter().flat_map(|opinion| opinion.prim.links()).any(|link| !self.graph.stage.is_internal(link))
    }

    /// The names of its children. Those of weaker specs come first.
    pub fn children(&self) -> Vec<&'a str> {
        let stage = self.graph.stage;
        let mut names = Vec::new();
        for opinion in self.all.iter().rev() {
            names.extend(stage.children(Some(opinion.spec)).map(|child| stage.layer.prims[child].name.as_str()));
            if self.all.len() > 1 {
                names = lists::distinct(names);
            }
            lists::reorder(&mut names, &opinion.prim.fields.strings("primOrder"));
        }
        names
    }

    /// The opinion that gives an attribute its value at all times, with that attribute.
    pub fn value(&self, name: &str) -> Option<(Opinion<'a>, &'a Member)> {
        self.all.iter().find_map(|opinion| Some((*opinion, opinion.value(name)?)))
    }

    pub fn flatten(&self) -> Prim {
        Prim::flatten(&Vec::from_iter(self.all.iter().map(|opinion| opinion.prim)))
    }

    /// The prims of the stage that a relationship leads to.
    pub fn targets(&self, name: &str) -> Vec<Path<'a>> {
        let mut targets = Vec::new();
        for opinion in self.all.iter().rev() {
            let field = opinion.prim.member(name).and_then(|member| member.fields.get("targetPaths"));
            let on_stage = |path: &'a str| self.graph.to_stage(opinion.node, split(path));
            let paths = |list| Vec::from_iter(lists::strings(list).into_iter().filter_map(on_stage));
            match self.graph.variants {
                Variants::Selected => lists::apply(&mut targets, field, paths),
                Variants::All => targets.extend(field.into_iter().flat_map(Datum::added).flat_map(paths)),
            }
        }
        lists::distinct(targets)
    }

    /// The integers that a field's list operations give.
    pub fn integers(&self, field: &str) -> Vec<i64> {
        let items = |list: &Datum| match list.typed().map(|typed| &typed.value) {
            Some(Value::Longs(integers)) => integers.to_vec(),
            _ => Vec::new(),
        };
        let mut integers = Vec::new();
        self.all.iter().rev().for_each(|opinion| lists::apply(&mut integers, opinion.prim.fields.get(field), items));
        integers
    }

    /// The specs without which the layer would compose the prim otherwise, the strongest first.
    pub fn sources(&self) -> Vec<usize> {
        let graph = self.graph;
        // A target that has no spec comes from the arcs of the nearest one above it.
        let is_target = |&node: &usize| graph.levels_below(node) == 0 && graph.nodes[node].origin.is_none();
        let targets = (1..graph.nodes.len()).filter(is_target);
        let nearest = targets.filter_map(|node| graph.nodes[node].site.specs.iter().rev().find_map(|spec| *spec));
        lists::distinct(self.all.iter().map(|opinion| opinion.spec).chain(nearest).collect())
    }
}
