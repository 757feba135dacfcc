//! The seams of the whole: vertices that are together in one part may come apart in the next.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{Read, Seek};

use crate::coding::seams::{self, Member};
use crate::error::Result;
use crate::format::container::{ChunkReader, Tag};
use crate::format::index::Index;

/// The seams of each part so far.
#[derive(Default)]
pub struct Common(Vec<Sewn>);

struct Sewn {
    leaders: HashMap<Member, Member>,
    /// For each property.
    is_present: Vec<bool>,
}

impl Sewn {
    /// The vertex that stands for all in a member's place; `None` for one that the part lacks.
    fn place(&self, member: Member) -> Option<Member> {
        self.is_present[member.0 as usize].then(|| *self.leaders.get(&member).unwrap_or(&member))
    }
}

impl Common {
    pub fn add(&mut self, index: &Index, chunks: &mut ChunkReader<impl Read + Seek>) -> Result<()> {
        let mut leaders = HashMap::new();
        for (follower, track) in (0..).zip(&index.tracks) {
            for &(leader, chunk) in &track.seams {
                let pairs = seams::read(&chunks.read(Tag::Seam, chunk)?)?;
                leaders.extend(pairs.into_iter().map(|[own, other]| ((follower, own), (leader as u32, other))));
            }
        }
        self.0.push(Sewn { leaders, is_present: index.tracks.iter().map(|track| !track.frames.is_empty()).collect() });
        Ok(())
    }

    /// The vertices that share their place in every part.
    pub fn groups(&self) -> Vec<Vec<Member>> {
        let members = self.0.iter().flat_map(|part| &part.leaders).flat_map(|(&own, &other)| [own, other]);
        let everything = vec![Vec::from_iter(BTreeSet::from_iter(members))];
        self.0.iter().fold(everything, |groups, part| {
            let mut finer = BTreeMap::<_, Vec<_>>::new();
            for (number, group) in groups.into_iter().enumerate() {
                group
                    .into_iter()
                    .for_each(|member| finer.entry((number, part.place(member))).or_default().push(member));
            }
            finer.into_values().filter(|group| group.len() > 1).collect()
        })
    }
}
