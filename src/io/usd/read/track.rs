//! The values of one attribute, on their way from its fields to a property.

use std::sync::Arc;

use rayon::prelude::*;

use crate::error::Result;
use crate::io::usd::binary::Store;
use crate::io::usd::layer::{DEFAULT, Datum, Lookup, Member, SAMPLES};
use crate::io::usd::sample::{Sample, Series};
use crate::io::usd::types::Type;
use crate::scene::Value;

/// Blocks are not in it, nor is what else a property cannot stand for: they stay in the fields.
#[derive(Clone)]
pub struct Track {
    pub ty: Type,
    /// The samples, or else the default. There is at least one.
    pub series: Series,
    pub is_sampled: bool,
}

impl Track {
    pub fn of(member: &Member) -> Option<Self> {
        let ty = member.ty()?;
        let sample = |datum: &Datum| match datum {
            Datum::Stored(stored) => Some(Sample::Stored(*stored)),
            _ => datum.typed().filter(|_| is_own(member, ty, datum)).map(|typed| Sample::Value(typed.value.clone())),
        };
        let samples = Vec::from_iter(member.samples());
        let Some(last) = samples.iter().rposition(|(_, datum)| is_own(member, ty, datum)) else {
            return Some(Self { ty, series: vec![(0.0, sample(member.fields.get(DEFAULT)?)?)], is_sampled: false });
        };
        // A value holds until a block, so a key there keeps it from moving towards the one after.
        let key = |at: usize| sample(&samples[at].1).or_else(|| sample(&samples[at.checked_sub(1)?].1));
        let mut series = Series::with_capacity(last + 1);
        series.extend((0..=last).filter_map(|at| Some((samples[at].0, key(at)?))));
        Some(Self { ty, series, is_sampled: true })
    }

    /// Whether an attribute shows a value at any time. Samples hide the default, even if all are blocks.
    pub fn shows(member: &Member) -> bool {
        let is_value = |datum: &Datum| member.ty().is_some_and(|ty| is_own(member, ty, datum));
        match member.fields.get(DEFAULT) {
            Some(default) if !member.is_sampled() => is_value(default),
            _ => member.samples().any(|(_, datum)| is_value(&datum)),
        }
    }

    /// Its attribute's default, if that differs from the first sample.
    pub fn other_default(&self, member: &Member, store: &Store) -> Result<Option<Value>> {
        let default = member.fields.get(DEFAULT).filter(|datum| self.is_sampled && is_own(member, self.ty, datum));
        let Some(default) = default.and_then(Datum::typed) else { return Ok(None) };
        let differs = !default.value.is_same(&self.series[0].1.load(store)?);
        Ok(differs.then(|| default.value.clone()))
    }

    /// The latest sample up to a time, or else the first.
    pub fn held(&self, time: f64) -> &Sample {
        &self.series[self.series.partition_point(|sample| sample.0 <= time).saturating_sub(1)].1
    }

    /// The index of the sample that is the value at a time, unless that takes interpolation.
    pub fn exactly(&self, time: f64) -> Option<usize> {
        let at = self.series.partition_point(|sample| sample.0 < time);
        let is_key = self.series.get(at).is_some_and(|sample| sample.0 == time);
        if is_key { Some(at) } else { (self.series.len() == 1).then_some(0) }
    }

    pub fn is_constant(&self) -> bool {
        self.series.iter().all(|sample| sample.1.is_same(&self.series[0].1))
    }

    /// The times of the first sample, and of each that differs from the one before.
    pub fn changes(&self) -> impl Iterator<Item = f64> {
        self.series.chunk_by(|a, b| a.1.is_same(&b.1)).map(|run| run[0].0)
    }

    /// Adds the value at each of these times that has no sample. Returns whether there was such a time.
    pub fn pad(&mut self, mut times: Vec<f64>) -> bool {
        let is_key = |time: &f64| self.series.binary_search_by(|sample| sample.0.total_cmp(time)).is_ok();
        times.retain(|time| !(self.is_sampled && is_key(time)));
        let added: Series = times.iter().map(|&time| (time, self.between(time))).collect();
        if !added.is_empty() {
            self.series.retain(|_| self.is_sampled);
            self.series.extend(added);
            self.series.sort_by(|a, b| a.0.total_cmp(&b.0));
            self.series.dedup_by_key(|sample| sample.0);
        }
        !times.is_empty()
    }

    fn between(&self, time: f64) -> Sample {
        let after = self.series.partition_point(|sample| sample.0 <= time);
        let around = after.checked_sub(1).and_then(|before| self.series.get(before..=after));
        let Some([(start, a), (end, b)]) = around else { return self.held(time).clone() };
        Sample::between(a, b, (time - start) / (end - start))
    }

    /// What a function makes of each sample's numbers. Those in the file are read side by side, and repeats once.
    pub fn measure<T: Clone + Send>(&self, store: &Store, measure: impl Fn(&Value) -> T + Sync) -> Result<Vec<T>> {
        let runs = Vec::from_iter(self.series.chunk_by(|a, b| a.1.is_same(&b.1)));
        let first = |run: &&[(f64, Sample)]| Ok(measure(&run[0].1.without_faces().load(store)?));
        let is_in_memory = self.series.iter().all(|(_, sample)| sample.without_faces().value().is_some());
        let found: Vec<Result<T>> = if is_in_memory || runs.len() == 1 {
            runs.iter().map(first).collect()
        } else {
            runs.par_iter().map(first).collect()
        };
        let mut all = Vec::with_capacity(self.series.len());
        for (run, found) in runs.iter().zip(found) {
            all.extend(std::iter::repeat_n(found?, run.len()));
        }
        Ok(all)
    }

    pub fn is_finite(&self, store: &Store) -> Result<bool> {
        // A fold vectorises, where a search would not.
        let is_finite = |floats: &Arc<[f32]>| floats.iter().fold(true, |so_far, x| so_far & x.is_finite());
        Ok(!self.measure(store, |value| value.floats().is_some_and(is_finite))?.contains(&false))
    }

    /// The same times with other samples.
    pub fn map(&self, mut change: impl FnMut(f64, &Sample) -> Sample) -> Self {
        Self { series: self.series.iter().map(|(time, sample)| (*time, change(*time, sample))).collect(), ..*self }
    }

    /// Takes the track's values out of its attribute. The samples' times stay, unless frames will carry them all.
    pub fn vacate(&self, member: &mut Member, is_keyed: bool) {
        let is_ours = |datum: &Datum| is_own(member, self.ty, datum);
        let is_carried = is_keyed && member.samples().all(|(_, datum)| is_ours(&datum));
        let left = member.samples().take(if is_carried { 0 } else { usize::MAX });
        let left = left.map(|(time, datum)| (time, if is_ours(&datum) { Datum::Held } else { datum }));
        let samples = self.is_sampled.then(|| (SAMPLES.into(), Datum::Samples(left.collect())));
        let default = member.fields.get(DEFAULT).is_some_and(is_ours).then(|| (DEFAULT.into(), Datum::Held));
        member.fields.extend(default.into_iter().chain(samples));
    }
}

/// The times from which, and up to which, an attribute's samples give no value.
pub fn blocks(member: &Member) -> Vec<[f64; 2]> {
    let samples = member.fields.samples();
    let blocked = (0..samples.len()).filter(|&at| samples[at].1 == Datum::Block);
    // The first sample holds for all earlier times, and the last for all later ones.
    let start = |at: usize| if at == 0 { f64::NEG_INFINITY } else { samples[at].0 };
    let end = |at: usize| samples.get(at + 1).map_or(f64::INFINITY, |next| next.0);
    let mut spans = Vec::from_iter(blocked.map(|at| [start(at), end(at)]));
    spans.dedup_by(|later, earlier| {
        let meet = earlier[1] == later[0];
        earlier[1] = if meet { later[1] } else { earlier[1] };
        meet
    });
    spans
}

/// The times of all samples, if any is a block. Such an attribute changes even if its values are all the same.
pub fn block_times(member: &Member) -> Vec<f64> {
    let samples = member.fields.samples();
    let has_block = samples.iter().any(|sample| sample.1 == Datum::Block);
    samples.iter().filter(|_| has_block).map(|sample| sample.0).collect()
}

/// Whether it is a value of the declared type. An empty `extent` is none: in a property that stands for the tight box.
fn is_own(member: &Member, ty: Type, datum: &Datum) -> bool {
    match datum {
        Datum::Typed(typed) => typed.ty == ty && (member.name != "extent" || !typed.value.bytes().is_empty()),
        _ => matches!(datum, Datum::Stored(_)),
    }
}
