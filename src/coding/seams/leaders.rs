//! Chooses the vertex that the others of a group follow.
//!
//! It must have the tightest tolerance among them. And a vertex that stays still while others leave it must not change
//! its leader, or it would jump. That is only known at the tear, so the choice goes backwards through time.

use std::collections::BTreeMap;

use super::{Member, Pair, Pairs};
use crate::format::track::Track;

pub enum Event {
    /// A property's groups begin in this frame.
    Start { frame: usize, property: u32 },
    /// A group was together until this frame. Each member comes with whether it stays still there.
    Tear { frame: usize, members: Vec<(Member, bool)> },
}

impl Event {
    /// A group that is together to the end.
    pub fn lasting(group: Vec<Member>) -> Self {
        Self::Tear { frame: usize::MAX, members: group.into_iter().map(|member| (member, false)).collect() }
    }
}

/// Whom a vertex follows, up to a frame.
#[derive(Clone, Copy)]
struct Lead {
    leader: Member,
    end: usize,
}

/// The pairs that close the groups of some events. A property without a start has had its groups from the first frame.
pub fn pair(events: &[Event], tracks: &[Track]) -> Pairs {
    let tolerance = |member: Member| tracks[member.0 as usize].tolerance.unwrap_or(f64::INFINITY);
    let mut pairs = Pairs::new();
    let mut close = |(property, vertex): Member, Lead { leader, end }: Lead, start: usize| {
        let track = &tracks[property as usize];
        // Welds hold what never parts within a mesh, and exact positions need no help.
        let is_needed = (property != leader.0 || end != usize::MAX) && track.tolerance != Some(0.0);
        if let Some(pair) = Pair::lasting(vertex, leader.1).in_frames(start..end, track).filter(|_| is_needed) {
            pairs.entry([property as usize, leader.0 as usize]).or_default().push(pair);
        }
    };

    let mut leads = BTreeMap::<Member, Lead>::new();
    for event in events.iter().rev() {
        match *event {
            Event::Start { frame, property } => {
                let own =
                    Vec::from_iter(leads.range((property, 0)..=(property, u32::MAX)).map(|(&own, &it)| (own, it)));
                for (member, lead) in own {
                    leads.remove(&member);
                    close(member, lead, frame);
                }
            }
            Event::Tear { frame, ref members } => {
                let leader_of = |member: Member| leads.get(&member).map_or(member, |lead| lead.leader);
                let current = Vec::from_iter(members.iter().map(|&(member, _)| leader_of(member)));
                let has_still = members.iter().any(|&(_, is_still)| is_still);
                let candidates = current.iter().zip(members).filter(|(_, (_, is_still))| *is_still || !has_still);
                let tightest = |a: &Member, b: &Member| tolerance(*a).total_cmp(&tolerance(*b)).then(a.cmp(b));
                let Some(best) = candidates.map(|(&leader, _)| leader).min_by(tightest) else { continue };
                for (&(member, is_still), leader) in members.iter().zip(current) {
                    if is_still || leader == best || tolerance(best) > tolerance(member) {
                        continue;
                    }
                    if let Some(later) = leads.insert(member, Lead { leader: best, end: frame }) {
                        close(member, later, frame);
                    }
                }
            }
        }
    }
    leads.into_iter().for_each(|(member, lead)| close(member, lead, 0));
    pairs
}
