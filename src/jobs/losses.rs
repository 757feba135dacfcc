//! What an output cannot hold.

use std::collections::HashSet;

use wildmatch::WildMatch;

use crate::io::{self, Format};
use crate::scene::{FACES, Frame, Scene, Shape};

/// A note lists this many names at most.
const LISTED: usize = 16;
/// What goes without saying: it serves another property, or every writer makes it anew.
const IMPLIED: [&str; 7] = ["*indices", "faceVertex*", ".*Bnds", "extent*", ".animChans", "xformOp:*", "* counts"];

/// The names of what is left out, in the order in which they come up.
pub struct Losses {
    format: Format,
    base_mesh: bool,
    first: Option<Frame>,
    /// The properties of the frames that have been dealt with.
    named: HashSet<usize>,
    /// The objects whose positions reach an output that holds scenes.
    drawn: HashSet<usize>,
    names: Vec<String>,
    /// The same, to look them up.
    known: HashSet<String>,
}

impl Losses {
    pub fn new(format: Format, base_mesh: bool) -> Self {
        Self {
            format,
            base_mesh,
            first: None,
            named: HashSet::new(),
            drawn: HashSet::new(),
            names: Vec::new(),
            known: HashSet::new(),
        }
    }

    fn add(&mut self, name: &str) {
        if !self.known.contains(name) {
            self.known.insert(name.into());
            self.names.push(name.into());
        }
    }

    /// Adds what a frame has among its `sampled` properties, and the writer does not keep.
    pub fn add_frame(&mut self, scene: &Scene, frame: &Frame, sampled: &[usize], keeps: impl Fn(usize) -> bool) {
        let first = self.first.take().unwrap_or_else(|| frame.clone());
        for &index in sampled {
            let Some(value) = frame.values[index].as_ref().filter(|value| !value.bytes().is_empty()) else { continue };
            let has_faces = frame.vertices(index).is_some_and(|sample| !sample.topology.sizes().is_empty());
            if has_faces && self.format.is_cache() && !self.base_mesh {
                self.add("faces");
            }
            // A base mesh has room for one sample only.
            let is_still = || first.values[index].as_ref().is_some_and(|first| first.is_same(value));
            let is_kept = keeps(index) || (self.base_mesh && io::base_mesh_keeps(scene, index) && is_still());
            if is_kept && self.format.holds_scenes() && scene.properties[index].is_positions() {
                self.drawn.insert(scene.properties[index].object);
            }
            if !is_kept && scene.properties[index].name == io::OBJ_STATEMENTS {
                io::obj_statement_contents(value.bytes()).for_each(|name| self.add(name));
            }
            if !is_kept && self.named.insert(index) {
                self.add_property(scene, index);
            }
        }
        self.first = Some(first);
    }

    /// Whether a property has been named, and its further samples can add nothing.
    pub fn is_settled(&self, scene: &Scene, index: usize) -> bool {
        self.named.contains(&index) && scene.properties[index].name != io::OBJ_STATEMENTS
    }

    pub fn add_property(&mut self, scene: &Scene, index: usize) {
        let property = &scene.properties[index];
        let is_implied = IMPLIED.iter().any(|pattern| WildMatch::new(pattern).matches(&property.name))
            || (scene.objects[property.object].shape == Shape::Other && !self.drawn.contains(&property.object));
        match property.name.as_str() {
            FACES => self.add("face sets"),
            io::OBJ_STATEMENTS => self.add("the names of groups and materials"),
            name if !is_implied => self.add(&name.escape_debug().to_string()),
            _ => {}
        }
    }

    /// Adds what a scene has besides its properties, unless it goes back to its own format.
    pub fn add_scene(&mut self, scene: &Scene) {
        let format = self.format;
        let is_foreign = scene.origin != format.origin();
        for (index, object) in scene.objects.iter().enumerate().filter(|_| is_foreign || !format.holds_scenes()) {
            let is_top = object.parent.is_none_or(|parent| scene.objects[parent].shape != Shape::Other);
            match object.shape {
                Shape::Other if is_top && object.name != io::ARCHIVE && !self.drawn.contains(&index) => {
                    self.add(&format!("the object {:?}", scene.path(index)))
                }
                Shape::Curves if !format.holds_scenes() => self.add("the lines through curves' points"),
                Shape::Subdivision if !format.holds_scenes() => self.add("subdivision"),
                _ => {}
            }
        }
        let lost = [
            ("the metadata", is_foreign && !scene.native.is_empty() && scene.origin != Format::Npy.origin()),
            ("the frame rate", scene.fps.is_some() && format != Format::Mdd && !format.holds_scenes()),
            ("the unit", scene.metres_per_unit.is_some() && format != Format::Usd),
            ("the up axis", scene.up_axis.is_some() && !format.holds_scenes()),
        ];
        lost.into_iter().filter(|lost| lost.1).for_each(|(name, _)| self.add(name));
    }

    pub fn note(self) -> Option<String> {
        let hint =
            if self.names.iter().any(|name| name == "faces") { "; --write-mesh saves the base mesh" } else { "" };
        let more = self.names.len().saturating_sub(LISTED);
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        let names = self.names.chunks(LISTED).next()?.join(", ");
        Some(format!("the output leaves out {names}{more}{hint}"))
    }
}
