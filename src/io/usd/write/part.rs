//! What changes when only some of a layer's frames or prims are written.

use std::collections::{BTreeSet, HashSet};

use crate::io::usd::layer::{ARCS, Datum, Fields, Layer, Lookup, Prim, without_variants};
use crate::io::usd::some_of;
use crate::scene::Scene;

/// The first and the last time that are written. Both are infinite if all of the source's frames are.
#[derive(Clone, Copy)]
pub struct Cut(f64, f64);

impl Cut {
    pub fn new([first, last]: [f64; 2], source: [f64; 2]) -> Self {
        let is_whole = first <= source[0] && last >= source[1];
        if is_whole { Self(f64::NEG_INFINITY, f64::INFINITY) } else { Self(first, last) }
    }

    pub fn ends_at(self, time: f64) -> bool {
        time == self.0 || time == self.1
    }

    /// The samples within the cut. What held at either end gets a sample there.
    pub fn samples(self, all: &[(f64, Datum)]) -> Vec<(f64, Datum)> {
        let (start, end) = (all.partition_point(|it| it.0 < self.0), all.partition_point(|it| it.0 <= self.1));
        let mut kept = all[start..end].to_vec();
        if start > 0 && kept.first().is_none_or(|first| first.0 > self.0) {
            kept.insert(0, (self.0, all[start - 1].1.clone()));
        }
        if end == 0 && !all.is_empty() {
            kept.push((self.1, all[0].1.clone()));
        }
        kept
    }

    /// A note if some prims play frames from outside the cut.
    pub fn note(self, layer: &Layer) -> Option<String> {
        let note = "references with a time offset need other frames of their source than these; widen --frames";
        (self.0.is_finite() && layer.shifts_time()).then(|| note.into())
    }

    /// Fits the layer's declared range to the cut.
    pub fn declare(self, fields: &mut Fields) {
        for name in ["startTimeCode", "endTimeCode", "startFrame", "endFrame"] {
            if let Some(time) = fields.number(name).filter(|&time| time < self.0 || time > self.1) {
                fields.insert(name.into(), Datum::double(time.clamp(self.0, self.1)));
            }
        }
    }
}

/// Makes a class of each prim that is now there only for its instances.
pub fn hide_sources(layer: &mut Layer, scene: &Scene, were_prototypes: &[bool]) {
    let mut is_hidden = vec![false; layer.prims.len()];
    for (index, prim) in layer.prims.iter_mut().enumerate() {
        // A class below a class would be hidden in its parent's instances too.
        is_hidden[index] = prim.parent.is_some_and(|parent| is_hidden[parent]);
        if !is_hidden[index] && prim.variant().is_none() && scene.objects[index].prototype && !were_prototypes[index] {
            prim.fields.insert("specifier".into(), Datum::token("class"));
            is_hidden[index] = true;
        }
    }
}

/// Removes the references to prims that were left out, which USD would report as errors. Returns a note on those,
/// and on the relationships that now lead nowhere.
pub fn prune(layer: &mut Layer) -> Option<String> {
    let present: HashSet<String> = layer.paths().iter().map(|path| without_variants(path)).collect();
    // What lies below a prim with arcs may come from those.
    let has_arcs = |prim: &Prim| ARCS.iter().any(|&arc| prim.fields.contains_key(arc));
    let composed = layer.paths().into_iter().zip(&layer.prims).filter(|(_, prim)| has_arcs(prim));
    let composed: HashSet<String> = composed.map(|(path, _)| without_variants(&path)).collect();
    let root = Layer { fields: layer.fields.clone(), prims: Vec::new() };
    let mut missing = BTreeSet::new();
    let mut is_present = |path: &str| {
        let prim = path.split('.').next().unwrap_or_default();
        let is_present =
            present.contains(prim) || prim.match_indices('/').any(|(end, _)| composed.contains(&prim[..end]));
        missing.extend((!is_present).then(|| prim.to_string()));
        is_present
    };
    for prim in &mut layer.prims {
        let arcs = prim.fields.iter_mut().filter(|field| ARCS.contains(&field.0.as_str()));
        let lists = arcs.filter_map(|field| if let Datum::Edits(lists) = field.1 { Some(lists) } else { None });
        for list in lists.flat_map(Fields::values_mut) {
            if let Datum::Links(links) = list {
                links.retain(|link| root.target(link).is_none_or(|target| is_present(&target)));
            }
        }
        let targets =
            prim.members.iter().flat_map(|it| ["targetPaths", "connectionPaths"].map(|name| it.fields.strings(name)));
        targets.flatten().for_each(|target| _ = is_present(target));
    }
    if !present.contains(&format!("/{}", layer.fields.text("defaultPrim").trim_start_matches('/'))) {
        layer.fields.remove("defaultPrim");
    }
    let names = some_of(missing.iter().map(String::as_str));
    (!missing.is_empty()).then(|| format!("the chosen objects refer to others that are left out: {names}"))
}
