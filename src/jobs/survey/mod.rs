//! The sizes and ranges in a source, and how far its transforms enlarge them.
//!
//! They come from the ordinary values alone, so that no outlier coarsens a tolerance.

mod blow_up;
mod ordinary;
mod range;
mod sight;
mod surveyor;

pub use range::Range;
pub use sight::Sight;
pub use surveyor::surveyed;

use super::{FrameRange, frames, transforms};
use crate::error::Result;
use crate::scene::{Frame, Place, Property, Source, filled, stretches};

/// What a few frames of a source, and its transforms in all frames, say about it.
pub struct Survey {
    pub places: Vec<Place>,
    /// For each place, the most that a length grows on its way to the world in any frame; `None` if it never moves.
    pub stretches: Vec<Option<f64>>,
    /// For each place, the one whose transform may be rounded, if it is carried by such a one.
    pub carriers: Vec<Option<usize>>,
    /// For each object with positions, where it is seen. One that is seen nowhere is taken as it is.
    pub sights: Vec<Vec<Sight>>,
    /// For each property; only those of vertices are filled in.
    pub ranges: Vec<Range>,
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
        let ranges = surveyor::survey(source, &places, &mut sights);
        let carriers = transforms::carriers(source, &places);
        // All frames count, since one frame's scale is enough to break the bound.
        let stretches = stretches(source, &places)?;
        Ok(Self { places, stretches, carriers, sights, ranges })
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
