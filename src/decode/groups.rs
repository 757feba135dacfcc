//! Which properties have to be decoded together, since one rests on another.

use crate::decode::values::may_lie_on_surface;
use crate::format::container::Tag;
use crate::format::index::Index;
use crate::math::graph::Graph;

pub struct Groups {
    /// Each property's group, which has the number of its first property.
    labels: Vec<u32>,
    /// Each group's properties.
    members: Graph,
}

impl Groups {
    /// `positions` are each object's.
    pub fn new(index: &Index, positions: &[Option<usize>]) -> Self {
        let mut links = Vec::new();
        for (property, (track, declared)) in index.declared_tracks().enumerate() {
            let mut others = Vec::from_iter(track.copies.iter().map(|run| run.original));
            others.extend(track.seams.iter().map(|&(leader, _)| leader));
            if track.tag(declared.kind) == Tag::Normals || may_lie_on_surface(declared) {
                others.extend([positions[declared.object], declared.indices].into_iter().flatten());
            }
            links.extend(others.into_iter().flat_map(|other| [[property, other], [other, property]]));
        }
        let count = index.tracks.len();
        let linked = Graph::directed(count, links.iter().map(|link| link.map(|property| property as u32)));

        let mut labels = vec![u32::MAX; count];
        let mut open = Vec::new();
        for first in 0..count as u32 {
            open.push(first);
            while let Some(property) = open.pop() {
                if labels[property as usize] == u32::MAX {
                    labels[property as usize] = first;
                    open.extend(linked.of(property as usize));
                }
            }
        }
        let members = Graph::directed(count, labels.iter().zip(0..).map(|(&label, property)| [label, property]));
        Self { labels, members }
    }

    pub fn of(&self, property: usize) -> usize {
        self.labels[property] as usize
    }

    /// All properties of the groups that some are in, ascending.
    pub fn around(&self, properties: &[usize]) -> Vec<usize> {
        let mut groups = Vec::from_iter(properties.iter().map(|&property| self.of(property)));
        groups.sort_unstable();
        groups.dedup();
        let mut all = Vec::from_iter(groups.into_iter().flat_map(|it| self.members.of(it)).map(|&it| it as usize));
        all.sort_unstable();
        all
    }
}
