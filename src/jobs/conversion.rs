//! Which frames another format needs, and which objects get a sample in which of them.

use super::frames;
use crate::error::Result;
use crate::io::Format;
use crate::scene::view::{Expanded, Retimed};
use crate::scene::{Breakpoints, Scene, Schedule, Shape, Source, Usage};

/// A source with the frames, and if it holds scenes the objects, that a format other than its own needs.
pub fn for_format(source: Box<dyn Source + Send>, format: Format) -> Result<Box<dyn Source + Send>> {
    let missing = frames::missing(source.scene(), source.times(), format)?;
    let source = Box::new(Retimed::new(source, missing));
    let expands = format.holds_scenes() && Expanded::is_needed(source.scene());
    Ok(if expands { Box::new(Expanded::new(source)?) } else { source })
}

/// Gives each object samples at its own key times, and none where only other objects have keys.
///
/// An object's changing properties are due together, since a writer makes one sample of several.
pub struct OwnKeys {
    /// For each group of objects, its properties that change.
    groups: Vec<Vec<usize>>,
    /// For each group, the times at which it is due; `None` for all.
    times: Vec<Option<Vec<f64>>>,
    properties: usize,
}

/// The same for the frames that are written.
pub struct Due {
    keys: OwnKeys,
    schedule: Schedule,
}

impl OwnKeys {
    pub fn new(source: &dyn Source) -> Self {
        let scene = source.scene();
        let leaders = leaders(scene);
        let mut groups = vec![Vec::new(); scene.objects.len()];
        let mut parts = vec![Vec::new(); scene.objects.len()];
        for (index, property) in scene.properties.iter().enumerate() {
            let breakpoints = source.breakpoints(index);
            if !breakpoints.is_empty() {
                groups[leaders[property.object]].push(index);
                // Another format may not turn a quaternion along its arc.
                let turns = property.usage == Usage::Rotation;
                parts[leaders[property.object]].push(if turns {
                    breakpoints.along_curves(source)
                } else {
                    breakpoints
                });
            }
        }
        for (object, &leader) in scene.objects.iter().zip(&leaders) {
            parts[leader].push(Breakpoints::of_transform(source, object));
        }
        let times_of = |parts: Vec<Breakpoints>| {
            let all = Breakpoints::union(source.times().len(), parts);
            Some(all.frames()?.iter().map(|&frame| source.times()[frame]).collect())
        };
        Self { groups, times: parts.into_iter().map(times_of).collect(), properties: scene.properties.len() }
    }

    /// `times` are some of the source's, and perhaps others. Whatever changes is due at both their ends.
    pub fn among(self, times: &[f64]) -> Due {
        let mut schedule = Schedule::new(times.len());
        for (group, own) in self.times.iter().enumerate().filter(|&(group, _)| !self.groups[group].is_empty()) {
            let frame = |time: &f64| times.binary_search_by(|other| other.total_cmp(time)).ok();
            let frames = own.as_ref().map(|own| Breakpoints::Only(own.iter().filter_map(frame).collect()));
            schedule.add(group, frames.unwrap_or(Breakpoints::All).with_ends(times.len()).frames());
        }
        Due { keys: self, schedule }
    }
}

impl Due {
    /// The properties that get a sample in a frame, ascending. In the first, all do.
    pub fn properties(&self, index: usize) -> Vec<usize> {
        if index == 0 {
            return Vec::from_iter(0..self.keys.properties);
        }
        let groups = self.schedule.due(index).into_iter();
        let mut properties = Vec::from_iter(groups.flat_map(|group| &self.keys.groups[group]).copied());
        properties.sort();
        properties
    }
}

/// For each object, the lowest of those that it is written together with: by face sets, operations or indices.
fn leaders(scene: &Scene) -> Vec<usize> {
    let owner = |property: usize| scene.properties[property].object;
    let mut links = Vec::new();
    for (index, object) in scene.objects.iter().enumerate() {
        links.extend(object.parent.filter(|_| object.shape == Shape::FaceSet).map(|parent| [index, parent]));
        links.extend(object.operations.iter().map(|step| [index, owner(step.property)]));
    }
    links.extend(scene.properties.iter().filter_map(|property| Some([property.object, owner(property.indices?)])));

    let mut leaders = Vec::from_iter(0..scene.objects.len());
    let find = |leaders: &mut [usize], mut object: usize| {
        while leaders[object] != object {
            leaders[object] = leaders[leaders[object]];
            object = leaders[object];
        }
        object
    };
    for link in links {
        let [a, b] = link.map(|object| find(&mut leaders, object));
        leaders[a.max(b)] = a.min(b);
    }
    (0..leaders.len()).map(|object| find(&mut leaders, object)).collect()
}
