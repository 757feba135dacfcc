//! The sizes and ranges in a source, and how far its transforms enlarge them.
//!
//! They come from the ordinary values alone, so that no outlier coarsens a tolerance.

mod blow_up;
mod habits;
mod ordinary;
mod range;
mod sight;
mod surveyor;

pub use habits::Habits;
pub use range::Range;
pub use sight::Sight;
pub use surveyor::surveyed;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{FrameRange, frames, transforms};
use crate::error::Result;
use crate::metrics::Bounds;
use crate::scene::{Frame, Kind, MAX_CHANNELS, Place, Property, Source, filled, stretches};

/// What a few frames of a source, and its transforms in all frames, say about it.
pub struct Survey {
    pub places: Vec<Place>,
    /// For each place, the most that a length grows on its way to the world in any frame; `None` if it never moves.
    pub stretches: Vec<Option<f64>>,
    /// For each place, the one whose transform may be rounded, if it is carried by such a one.
    pub carriers: Vec<Option<usize>>,
    /// By the object of such a transform, the share of the tolerance that it takes by default.
    pub slack_shares: HashMap<usize, f64>,
    /// For each object with positions, where it is seen. One that is seen nowhere is taken as it is.
    pub sights: Vec<Vec<Sight>>,
    /// For each property; only those of vertices are filled in.
    pub ranges: Vec<Range>,
    pub habits: Vec<Habits>,
    /// By exact property that may have a tolerance, the length of its widest channel's range in the first frame.
    pub floats: BTreeMap<usize, f64>,
}

impl Survey {
    pub fn new(source: &mut dyn Source) -> Result<Self> {
        let places = source.scene().stored_places()?;
        let positions = source.scene().stored_positions();
        let mut sights = vec![Vec::new(); positions.len()];
        for (number, place) in places.iter().enumerate().filter(|(_, place)| positions[place.object].is_some()) {
            sights[place.object].push(Sight::new(Some(number)));
        }
        let unseen =
            sights.iter_mut().zip(&positions).filter(|(sights, positions)| sights.is_empty() && positions.is_some());
        unseen.for_each(|(sights, _)| sights.push(Sight::new(None)));
        let (ranges, habits) = surveyor::survey(source, &places, &mut sights);
        // All frames count, since one frame's scale is enough to break the bound.
        let stretches = stretches(source, &places)?;
        let carriers = vec![None; places.len()];
        Ok(Self {
            places,
            stretches,
            carriers,
            slack_shares: HashMap::new(),
            sights,
            ranges,
            habits,
            floats: BTreeMap::new(),
        })
    }

    /// Lets the transforms that carry rigid objects take a part of those objects' tolerance.
    pub fn add_carriers(&mut self, source: &dyn Source) {
        let scene = source.scene();
        let positions = scene.stored_positions();
        self.carriers = transforms::carriers(source, &self.places);
        let mut carried = HashMap::<usize, BTreeSet<usize>>::new();
        for (place, carrier) in self.places.iter().zip(&self.carriers).filter_map(|(place, &it)| Some((place, it?))) {
            carried.entry(transforms::owner(scene, &self.places[carrier])).or_default().extend(positions[place.object]);
        }
        let share = |(owner, pieces): (usize, BTreeSet<usize>)| {
            let vertices = pieces.into_iter().map(|piece| self.habits[piece].most_vertices).sum();
            (owner, transforms::default_share(source, owner, vertices))
        };
        self.slack_shares = carried.into_iter().map(share).collect();
    }

    /// Lets the exact floats that `are_named` have a tolerance, unless they move something.
    pub fn add_floats(&mut self, source: &mut dyn Source, are_named: impl Fn(&Property) -> bool) -> Result<()> {
        let scene = source.scene();
        let is_wanted = |(property, moves): (&Property, bool)| {
            property.kind == Kind::Float && property.channels <= MAX_CHANNELS && !moves && are_named(property)
        };
        let wanted = Vec::from_iter(scene.properties.iter().zip(scene.movers()).map(is_wanted));
        if !wanted.contains(&true) {
            return Ok(());
        }
        let frame = filled(source, 0, &wanted)?;
        for (index, property) in source.scene().properties.iter().enumerate().filter(|&(index, _)| wanted[index]) {
            let width = frame.floats(index).map(|values| Bounds::of(values, property.channels).widest());
            // An alias shows what its original decodes to.
            self.floats.insert(source.scene().original(index), width.filter(|it| it.is_finite()).unwrap_or(0.0));
        }
        Ok(())
    }
}

/// A frame like those in a range, and their number. It has no values if it cannot be read.
///
/// It is one that a survey reads anyway, so that the margins which follow from those are the same for every range.
pub fn typical_frame(source: &mut dyn Source, range: Option<FrameRange>) -> (Frame, usize) {
    let times = source.times();
    let wanted = Vec::from_iter(source.scene().properties.iter().map(|property| property.alias.is_none()));
    let chosen = frames::select(times, range).unwrap_or_default();
    let nearest = surveyed(times.len()).min_by_key(|index| index.abs_diff(chosen.start.midpoint(chosen.end)));
    let frame = nearest.and_then(|index| filled(source, index, &wanted).ok());
    (frame.unwrap_or(Frame { time: 0.0, values: Vec::new() }), chosen.len())
}

/// For each vertex property of a source, its object's size if it holds the positions, and else its range.
pub fn sizes(source: &mut dyn Source) -> Result<Vec<f64>> {
    let survey = Survey::new(source)?;
    let size = |(property, range): (&Property, &Range)| match survey.sights[property.object].first() {
        Some(sight) if property.is_positions() => sight.size,
        _ => range.width,
    };
    Ok(source.scene().properties.iter().zip(&survey.ranges).map(size).collect())
}
