//! How much each mesh is enlarged beyond what the scene's transforms show, so that a tolerance holds in world space
//! under point instancers, and in the variants that are not selected.

use std::collections::HashMap;

use super::compose::{Graph, Opinion, Opinions, Path, Stage, Variants};
use super::operations;
use super::resolved::{INSTANCER, is_transformable};
use super::tree::Traversal;
use crate::error::Result;
use crate::io::usd::binary::Store;
use crate::io::usd::layer::{Datum, Lookup, Member};
use crate::io::usd::recording::Recording;
use crate::io::usd::types::Typed;
use crate::scene::stretches;

/// Sets each object's `stretch`. `is_open` is the [`Tree`](super::tree::Tree)'s.
pub fn set<'a>(stage: &'a Stage<'a>, is_open: bool, reader: &mut Recording) -> Result<()> {
    if !stage.layer.prims.iter().any(|prim| prim.variant().is_some() || prim.schema() == INSTANCER) {
        return Ok(());
    }
    // Both bounds are as loose, so they differ only where something has been added.
    let anywhere = Bounds::of(stage, &reader.store, Variants::All, is_open)?;
    let selected = Bounds::of(stage, &reader.store, Variants::Selected, is_open)?;
    let grown = Vec::from_iter((0..anywhere.len()).filter(|&spec| anywhere[spec] > selected[spec] * (1.0 + 1e-9)));
    if !grown.is_empty() {
        let shown = shown(reader)?;
        for spec in grown {
            let stretch = anywhere[spec] / if shown[spec] > 0.0 { shown[spec] } else { 1.0 };
            reader.scene.objects[spec].stretch = if stretch.is_finite() { stretch.max(1.0) } else { 1.0 };
        }
    }
    Ok(())
}

/// For each object, the most that the scene's transforms stretch its positions in any place and frame.
fn shown(reader: &mut Recording) -> Result<Vec<f64>> {
    let places = reader.scene.stored_places()?;
    let mut most = vec![0f64; reader.scene.objects.len()];
    for (place, stretch) in places.iter().zip(stretches(reader, &places)?) {
        most[place.object] = most[place.object].max(stretch.unwrap_or(1.0));
    }
    Ok(most)
}

/// Upper bounds on stretch, from the largest value of each step.
///
/// With all variants they cover point instancers too. With the selected ones they leave those out.
struct Bounds<'a, 's> {
    store: &'s Store,
    root: Graph<'a>,
    variants: Variants,
    traversal: Traversal<'a>,
    /// For each spec with points, the bound over all that it is composed into; 0 if it shows nowhere.
    bounds: Vec<f64>,
    /// That of each spec's value of a step or of an instancer's array.
    known: HashMap<(usize, &'a str), f64>,
    /// The prototypes above the current prim.
    scattered: Vec<Path<'a>>,
}

/// What lies around a prim.
#[derive(Clone, Copy)]
struct Outside {
    bound: f64,
    is_open: bool,
    depth: usize,
    /// Whether the prim is a prototype, to which its instance's transform applies whatever it says.
    is_scattered: bool,
}

impl<'a, 's> Bounds<'a, 's> {
    fn of(stage: &'a Stage<'a>, store: &'s Store, variants: Variants, is_open: bool) -> Result<Vec<f64>> {
        let root = Graph::root(stage, variants);
        let mut walk = Self {
            store,
            root: root.clone(),
            variants,
            traversal: Traversal::new(stage),
            bounds: vec![0.0; stage.layer.prims.len()],
            known: HashMap::new(),
            scattered: Vec::new(),
        };
        for name in stage.roots() {
            walk.visit(&root.child(name)?, Outside { bound: 1.0, is_open, depth: 0, is_scattered: false })?;
        }
        Ok(walk.bounds)
    }

    fn visit(&mut self, graph: &Graph<'a>, mut outside: Outside) -> Result<()> {
        let opinions = graph.opinions();
        outside.is_open |= opinions.has_other_layers();
        if !outside.is_scattered && !self.may_show(graph, &opinions, outside.is_open) {
            return Ok(());
        }
        self.traversal.visit(graph, outside.depth)?;
        let (types, is_settled) = self.candidates(&opinions, |opinion| !opinion.prim.schema().is_empty());
        let types =
            Vec::from_iter(types.iter().map(|opinion| opinion.prim.schema()).chain((!is_settled).then_some("")));
        let mut bound = 0f64;
        for transforms in types.iter().map(|schema| is_transformable(schema, outside.is_open)) {
            bound = bound.max(if transforms { self.transformed(&opinions, outside)? } else { outside.bound });
        }
        for opinion in self.values(&opinions, "points").0 {
            self.bounds[opinion.spec] = self.bounds[opinion.spec].max(bound);
        }
        let inside = Outside { bound, depth: outside.depth + 1, is_scattered: false, ..outside };
        if self.variants == Variants::All && types.contains(&INSTANCER) {
            self.visit_prototypes(&opinions, inside)?;
        }
        if types.iter().any(|&schema| schema != INSTANCER) {
            opinions.children().into_iter().try_for_each(|name| self.visit(&graph.child(name)?, inside))?;
        }
        Ok(())
    }

    fn may_show(&self, graph: &Graph<'a>, opinions: &Opinions<'a, '_>, is_open: bool) -> bool {
        let (flags, is_settled) = self.candidates(opinions, |opinion| opinion.prim.fields.contains_key("active"));
        let may_be_active = !is_settled || flags.iter().any(|it| it.prim.fields.number("active") != Some(0.0));
        let is_optional = self.variants == Variants::All && opinions.all.iter().any(|opinion| opinion.is_optional);
        let may_define = is_optional
            && opinions.all.iter().any(|it| it.prim.fields.text("specifier") == "def")
            && opinions.all[0].prim.fields.text("specifier") != "class";
        may_be_active && (may_define || self.traversal.is_defined(graph, opinions.specifier(), is_open))
    }

    fn visit_prototypes(&mut self, instancer: &Opinions<'a, '_>, inside: Outside) -> Result<()> {
        let scale = self.largest(instancer, "scales", "scales", largest_number)?;
        let mut turn = 0f64;
        for name in ["orientations", "orientationsf"] {
            turn = turn.max(self.largest(instancer, name, name, |turns| Some(largest_turn(turns)))?);
        }
        let inside = Outside { bound: inside.bound * scale * turn, is_scattered: true, ..inside };
        for path in instancer.targets("prototypes") {
            if !self.scattered.contains(&path) {
                let graph = self.root.at(&path)?;
                self.scattered.push(path);
                self.visit(&graph, inside)?;
                self.scattered.pop();
            }
        }
        Ok(())
    }

    /// The bound inside a prim whose transform applies.
    fn transformed(&mut self, opinions: &Opinions<'a, '_>, outside: Outside) -> Result<f64> {
        let (orders, always_has_value) = self.values(opinions, "xformOpOrder");
        let mut most = if always_has_value { 0.0 } else { outside.bound };
        for opinion in orders {
            let order = opinion.prim.strings("xformOpOrder");
            let (steps, resets) = operations::after_reset(&order);
            let mut bound = if resets && !outside.is_scattered { 1.0 } else { outside.bound };
            for step in steps {
                let (name, inverse) = operations::split(step);
                bound *= self.largest(opinions, name, step, |value| Some(operations::stretch(name, inverse, value)))?;
            }
            most = most.max(bound);
        }
        Ok(most)
    }

    /// The largest `factor` of any value that an attribute may have, and 1 if it may have none. `key` names the factor.
    fn largest(
        &mut self,
        opinions: &Opinions<'a, '_>,
        name: &str,
        key: &'a str,
        factor: impl Fn(&Typed) -> Option<f64>,
    ) -> Result<f64> {
        let (winners, always_has_value) = self.values(opinions, name);
        let mut most = if always_has_value { 0f64 } else { 1.0 };
        for opinion in winners {
            let own = match (self.known.get(&(opinion.spec, key)), opinion.value(name)) {
                (Some(&known), _) => known,
                (None, Some(member)) => largest_factor(member, self.store, &factor)?.unwrap_or(1.0),
                (None, None) => 0.0,
            };
            self.known.insert((opinion.spec, key), own);
            most = most.max(own);
        }
        Ok(most)
    }

    /// The opinions that may give an attribute its value, and whether it has one in all variants and at all times.
    fn values(&self, opinions: &Opinions<'a, '_>, name: &str) -> (Vec<Opinion<'a>>, bool) {
        let (winners, is_settled) = self.candidates(opinions, |opinion| opinion.value(name).is_some());
        let may_be_blocked = winners.iter().filter_map(|opinion| opinion.value(name)).any(has_block);
        (winners, is_settled && !may_be_blocked)
    }

    /// The opinions that say something and win under some selection of variants, and whether one always does.
    fn candidates(&self, opinions: &Opinions<'a, '_>, says: impl Fn(&Opinion<'a>) -> bool) -> (Vec<Opinion<'a>>, bool) {
        let mut found = Vec::from_iter(opinions.all.iter().copied().filter(says));
        let settled = found.iter().position(|opinion| self.variants == Variants::Selected || !opinion.is_optional);
        found.truncate(settled.map_or(usize::MAX, |last| last + 1));
        (found, settled.is_some())
    }
}

/// Whether an attribute lacks a value at some time, whatever weaker opinions say.
fn has_block(member: &Member) -> bool {
    member.data().any(|datum| match datum {
        Datum::Typed(typed) => typed.value.bytes().is_empty(),
        _ => !matches!(datum, Datum::Stored(_)),
    })
}

/// The largest `factor` among an attribute's values, if any has one.
fn largest_factor(member: &Member, store: &Store, factor: impl Fn(&Typed) -> Option<f64>) -> Result<Option<f64>> {
    let mut factors = Vec::new();
    for datum in member.data() {
        factors.extend(match datum {
            Datum::Stored(stored) => factor(&store.load(stored)?),
            other => other.typed().and_then(&factor),
        });
    }
    Ok(factors.into_iter().reduce(f64::max))
}

/// The largest magnitude among a value's numbers.
fn largest_number(Typed { value, .. }: &Typed) -> Option<f64> {
    (0..).map_while(|at| value.number(at)).map(f64::abs).reduce(f64::max)
}

/// The most that an instancer's quaternions stretch. USD does not normalise them, so one of length `l` may by `2l² - 1`.
fn largest_turn(Typed { value, .. }: &Typed) -> f64 {
    let quaternions = value.floats().into_iter().flat_map(|all| all.as_chunks::<4>().0);
    let squares = quaternions.map(|parts| parts.iter().map(|&part| f64::from(part).powi(2)).sum::<f64>());
    squares.map(|square| 2.0 * square - 1.0).fold(1.0, f64::max)
}
