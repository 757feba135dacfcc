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
use surveyor::surveyed;

use super::{FrameRange, frames, transforms};
use crate::error::Result;
use crate::scene::{Affine, Frame, Place, Property, Source, filled};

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
        let mut survey = Self {
            carriers: transforms::carriers(source, &places),
            stretches: vec![None; places.len()],
            places,
            sights,
            ranges,
        };
        survey.find_stretches(source)?;
        Ok(survey)
    }

    /// Reads the transforms of every frame, since one frame's scale is enough to break the bound.
    fn find_stretches(&mut self, source: &mut dyn Source) -> Result<()> {
        let movers = source.scene().movers();
        let read = || source.scene().properties.iter().zip(&movers).filter(|(_, moves)| **moves).map(|(it, _)| it);
        let frames = if read().all(Property::is_constant) { read().count().min(1) } else { usize::MAX };
        for index in 0..frames.min(source.times().len()) {
            let frame = filled(source, index, &movers)?;
            let maps = source.scene().world(&self.places, &frame);
            for (stretch, map) in self.stretches.iter_mut().zip(maps) {
                if map != Affine::IDENTITY || stretch.is_some() {
                    // Until now it stood untransformed.
                    let before = stretch.unwrap_or(f64::from(index > 0));
                    *stretch =
                        Some(Some(map.stretch()).filter(|it| it.is_finite()).map_or(before, |it| it.max(before)));
                }
            }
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
