//! The frames that say all about how something moves.

use std::sync::Arc;

use super::{Action, FRAME_SLACK, Object, Operation, Source, Timing};

/// What has keys in one frame of so many is looked at in all. That costs little, and leaves nothing to interpolation.
const DENSE: usize = 8;
/// Above this rate, frame numbers count ticks.
pub(crate) const FASTEST_FPS: f64 = 120.0;

/// The frames between which a value holds or moves in a straight line, and beyond which it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Breakpoints {
    /// Every frame may bring something new.
    All,
    /// Indices of frames, ascending. A constant has none.
    Only(Arc<[usize]>),
}

impl Breakpoints {
    /// Those of a constant.
    pub fn none() -> Self {
        Self::Only(Arc::default())
    }

    /// The indices, unless they are all.
    pub fn frames(&self) -> Option<&[usize]> {
        if let Self::Only(frames) = self { Some(frames) } else { None }
    }

    /// Whether they are those of a constant.
    pub fn is_empty(&self) -> bool {
        self.frames().is_some_and(<[usize]>::is_empty)
    }

    /// Some of so many frames, in any order.
    pub(crate) fn among(count: usize, mut frames: Vec<usize>) -> Self {
        frames.sort();
        frames.dedup();
        if !frames.is_empty() && DENSE * frames.len() >= count { Self::All } else { Self::Only(frames.into()) }
    }

    /// Those of several things together, in a clip of so many frames.
    pub(crate) fn union(count: usize, all: impl IntoIterator<Item = Self>) -> Self {
        let mut lists = Vec::new();
        for breakpoints in all.into_iter().filter(|breakpoints| !breakpoints.is_empty()) {
            let Self::Only(frames) = breakpoints else { return Self::All };
            lists.push(frames);
        }
        // The many things below one transform share its list.
        lists.dedup_by(|a, b| Arc::ptr_eq(a, b));
        match &lists[..] {
            [] => Self::none(),
            [only] => Self::Only(Arc::clone(only)),
            _ => Self::among(count, lists.concat()),
        }
    }

    /// Those that follow from a property's timing, keys, alias and gaps.
    pub(crate) fn of_property(source: &(impl Source + ?Sized), property: usize) -> Self {
        let times = source.times();
        let declared = &source.scene().properties[property];
        let keys = match declared.timing {
            Timing::Constant => &[],
            Timing::Keys => source.keys(source.scene().original(property)),
            Timing::Frames => return Self::All,
        };
        if declared.timing == Timing::Keys && (keys.is_empty() || DENSE * keys.len() >= times.len()) {
            return Self::All;
        }
        // What happens at a time shows in the frame at it or after it. The frame before has the last of the old.
        let around = |time: f64, slack: f64| {
            let after = times.partition_point(|&other| other < time - slack);
            let last = times.partition_point(|&other| other <= time + slack);
            (after.saturating_sub(1)..=last).filter(|&frame| frame < times.len())
        };
        let mut frames = match declared.alias.as_ref().filter(|alias| alias.shifts_time()) {
            Some(alias) => {
                let slack = FRAME_SLACK * alias.scale;
                keys.iter().flat_map(|&key| around(alias.own_time(times[key]), slack)).collect()
            }
            None => keys.to_vec(),
        };
        frames.extend(declared.gaps.iter().flatten().flat_map(|&edge| around(edge, FRAME_SLACK)));
        let lists = declared.alias.iter().flat_map(|alias| alias.faces).flat_map(|faces| faces.properties());
        let lists = lists.map(|list| source.breakpoints(list));
        Self::union(times.len(), lists.chain([Self::among(times.len(), frames)]))
    }

    /// Those of an object's own transform.
    pub(crate) fn of_transform(source: &dyn Source, object: &Object) -> Self {
        let mut all = Vec::new();
        let mut moving: Vec<&Operation> = Vec::new();
        for steps in object.operations.chunk_by(|a, b| a.property == b.property) {
            let own = source.breakpoints(steps[0].property);
            if !own.is_empty() {
                all.push(own);
                moving.extend(steps);
            }
        }
        let is_straight = match moving[..] {
            [only] if only.action == Action::Matrix => !only.inverse,
            _ => moving.iter().all(|step| matches!(step.action, Action::Translate(_))),
        };
        let keys = Self::union(source.times().len(), all);
        if is_straight { keys } else { keys.along_curves(source) }
    }

    /// Those of a point instancer's instances, which may turn, and jump where their number changes.
    pub(crate) fn of_instances(source: &dyn Source, object: &Object) -> Self {
        let properties = object.instancer.iter().flat_map(|instancer| instancer.properties());
        Self::union(source.times().len(), properties.map(|property| source.breakpoints(property))).along_curves(source)
    }

    /// For what does not move in straight lines: these, and one frame for each that a player shows between them.
    pub(crate) fn along_curves(self, source: &dyn Source) -> Self {
        let Some(keys @ &[first, .., last]) = self.frames() else { return self };
        let times = source.times();
        let step = source.scene().fps.filter(|&fps| fps > FASTEST_FPS).map_or(1.0, |fps| fps / 24.0);
        let mut frames = keys.to_vec();
        let mut frame = first;
        while frame < last {
            frames.push(frame);
            let next = (((times[frame] + FRAME_SLACK) / step).floor() + 1.0) * step;
            frame = times.partition_point(|&time| time < next - FRAME_SLACK).max(frame + 1);
        }
        Self::among(times.len(), frames)
    }

    /// These, with the first and the last of so many frames.
    #[cfg(feature = "io")]
    pub(crate) fn with_ends(&self, count: usize) -> Self {
        let Some(frames) = self.frames() else { return Self::All };
        let mut frames = [&[0], frames, &[count.saturating_sub(1)]].concat();
        frames.dedup();
        Self::Only(frames.into())
    }
}
