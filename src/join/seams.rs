//! The seams of the whole: vertices that are together in one part may come apart in the next.
//!
//! A seam between objects stays if it holds throughout. A tear within a mesh stays as its part has it, and
//! reaches one sample further back, into which the cross-fade at the joint carries that part's errors.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::{Read, Seek};

use crate::coding::faces;
use crate::coding::seams::{self, Event, Member, Pair, Pairs, Seam};
use crate::error::Result;
use crate::format::address::Address;
use crate::format::container::Tag;
use crate::format::import::Import;
use crate::format::index::Index;
use crate::format::track::Faces;
use crate::scene::Topology;

/// The seams of each part so far.
#[derive(Default)]
pub struct Common {
    parts: Vec<Sewn>,
    /// For each property on a seam, its faces as first met. `None` once they have changed, which moves its vertices.
    faces: HashMap<usize, Option<Vec<u8>>>,
    /// By property, its pairs with itself as their parts have them, each with the times of its first and last sample.
    tears: BTreeMap<usize, Vec<(Pair, [f64; 2])>>,
    /// The property and the frame number of each sample that the whole leaves out.
    pub dropped: Vec<(usize, f64)>,
}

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
    pub fn add(&mut self, index: &Index, file: &mut Import<impl Read + Seek>) -> Result<()> {
        let mut leaders = HashMap::new();
        for (follower, track) in (0..).zip(&index.tracks) {
            for &(leader, chunk) in &track.seams {
                let Seam { pairs, .. } = Seam::read(&file.read(Tag::Seam, chunk)?)?;
                if leader == follower as usize {
                    let with_times = |pair: Pair| {
                        let frames =
                            track.frames.get(pair.first as usize..track.frames.len().min(pair.end as usize))?;
                        Some((pair, [index.times[*frames.first()?], index.times[*frames.last()?]]))
                    };
                    self.tears.entry(leader).or_default().extend(pairs.into_iter().filter_map(with_times));
                } else {
                    // A pair that never ends has been together from the start, whoever led it then.
                    let lasting = pairs.into_iter().filter(|pair| pair.end == Pair::NEVER);
                    leaders.extend(lasting.map(|pair| ((follower, pair.own), (leader as u32, pair.other))));
                }
            }
        }
        let followers = index.tracks.iter().enumerate();
        let sewn = followers.flat_map(|(follower, track)| track.seams.iter().flat_map(move |seam| [follower, seam.0]));
        for property in BTreeSet::from_iter(sewn) {
            let first = (!index.tracks[property].frames.is_empty()).then(|| Address::of(index, property, 0));
            let faces = match first.transpose()?.map(|address| address.faces()) {
                Some(Faces::Chunk(id)) => Some(file.read(Tag::Faces, id)?),
                Some(Faces::Points(count)) => Some(faces::write(&Topology::points(count))),
                None => None,
            };
            self.faces.entry(property).or_insert(faces.clone()).take_if(|known| Some(&*known) != faces.as_ref());
        }
        self.parts
            .push(Sewn { leaders, is_present: index.tracks.iter().map(|track| !track.frames.is_empty()).collect() });
        Ok(())
    }

    pub fn pairs(&self, whole: &Index) -> Pairs {
        let mut dropped = vec![Vec::new(); whole.tracks.len()];
        self.dropped.iter().for_each(|&(property, time)| dropped[property].push(time));
        let next_sample = |property: usize, time: f64| {
            let frames = &whole.tracks[property].frames;
            frames.get(frames.partition_point(|&frame| whole.times[frame] < time))
        };
        // Up to the leader's next sample, the follower took one that is gone. After its last, the leader holds anyway.
        let has_lost = |[follower, leader]: [usize; 2], time: f64| {
            next_sample(follower, time).zip(next_sample(leader, time)).is_some_and(|(own, theirs)| own < theirs)
        };
        let mut pairs = seams::pair(&Vec::from_iter(self.groups().into_iter().map(Event::lasting)), &whole.tracks);
        pairs.retain(|&seam, _| !dropped[seam[1]].iter().any(|&time| has_lost(seam, time)));
        for (&property, tears) in &self.tears {
            let in_whole = |&(pair, [first, last]): &(Pair, [f64; 2])| {
                let frames =
                    whole.times.partition_point(|&it| it < first)..whole.times.partition_point(|&it| it <= last);
                Some((pair.in_frames(frames, &whole.tracks[property])?, pair.first == 0))
            };
            pairs.insert(
                [property; 2],
                across_joints(whole, property, Vec::from_iter(tears.iter().filter_map(in_whole))),
            );
        }
        pairs.retain(|_, pairs| !pairs.is_empty());
        pairs
    }

    /// The vertices that share their place in every part.
    fn groups(&self) -> Vec<Vec<Member>> {
        let members = self.parts.iter().flat_map(|part| &part.leaders).flat_map(|(&own, &other)| [own, other]);
        let members = members.filter(|member| self.faces[&(member.0 as usize)].is_some());
        let everything = vec![Vec::from_iter(BTreeSet::from_iter(members))];
        self.parts.iter().fold(everything, |groups, part| {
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

/// A mesh's pairs with itself, each with whether it starts with its part. Those start a sample earlier.
fn across_joints(whole: &Index, property: usize, pairs: Vec<(Pair, bool)>) -> Vec<Pair> {
    // The vertices that the part before pairs up to its end have their leaders already.
    let ending = pairs.iter().flat_map(|(pair, _)| [(pair.end, pair.own), (pair.end, pair.other)]);
    let ending = HashSet::<_>::from_iter(ending);
    let fades_on = |sample: usize| {
        let is_take = whole.tracks[property].echoes.source(sample) == sample;
        let address = Address::of(whole, property, sample).ok().filter(|_| is_take);
        address.is_some_and(|it| it.fade.is_some_and(|[_, far]| far.segment > it.near.segment))
    };
    let extended = |(pair, starts_part): (Pair, bool)| {
        let is_free = [pair.own, pair.other].iter().all(|&vertex| !ending.contains(&(pair.first, vertex)));
        let reaches_back = starts_part && pair.first > 0 && is_free && fades_on(pair.first as usize - 1);
        Pair { first: pair.first - u32::from(reaches_back), ..pair }
    };
    pairs.into_iter().map(extended).collect()
}
