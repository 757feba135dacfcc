//! The values of one attribute, on their way from its fields to a property.

use super::Series;
use crate::io::usd::layer::{DEFAULT, Datum, Lookup, Member, SAMPLES};
use crate::io::usd::types::Type;
use crate::scene::{Value, interpolate};

/// Blocks are not in it, nor is what else a property cannot stand for: they stay in the fields.
#[derive(Clone)]
pub struct Track {
    pub ty: Type,
    /// The samples, or else the default. There is at least one.
    pub series: Series,
    pub is_sampled: bool,
    /// A default that differs from the first sample.
    pub default: Option<Value>,
}

impl Track {
    pub fn of(member: &Member) -> Option<Self> {
        let ty = member.ty()?;
        let (value, samples) = (|datum| own(member, ty, datum).cloned(), member.fields.samples());
        let (default, last) =
            (member.fields.get(DEFAULT).and_then(value), samples.iter().rposition(|it| value(&it.1).is_some()));
        // A value holds until a block, so a key there keeps it from moving towards the one after.
        let key = |at: usize| value(&samples[at].1).or_else(|| value(&samples[at.checked_sub(1)?].1));
        let keys = (0..last.map_or(0, |last| last + 1)).filter_map(|at| Some((samples[at].0, key(at)?)));
        let series: Series = keys.collect();
        Some(match series.first() {
            Some((_, first)) => Self { ty, default: default.filter(|it| !it.is_same(first)), series, is_sampled: true },
            None => Self { ty, series: vec![(0.0, default?)], is_sampled: false, default: None },
        })
    }

    /// The latest sample up to a time, or else the first.
    pub fn held(&self, time: f64) -> &Value {
        &self.series[self.series.partition_point(|sample| sample.0 <= time).saturating_sub(1)].1
    }

    /// The value at a time, unless that takes interpolation.
    pub fn exactly(&self, time: f64) -> Option<&Value> {
        let at = self.series.partition_point(|sample| sample.0 < time);
        let found = self.series.get(at).filter(|sample| sample.0 == time);
        found.or((self.series.len() == 1).then(|| &self.series[0])).map(|sample| &sample.1)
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

    fn between(&self, time: f64) -> Value {
        let after = self.series.partition_point(|sample| sample.0 <= time);
        let around = after.checked_sub(1).and_then(|before| self.series.get(before..=after));
        let Some([(start, a), (end, b)]) = around else { return self.held(time).clone() };
        interpolate(a, b, (time - start) / (end - start))
    }

    pub fn is_finite(&self) -> bool {
        self.series.iter().all(|sample| sample.1.floats().is_some_and(|floats| floats.iter().all(|x| x.is_finite())))
    }

    /// The same times with other values, if `change` has one for each.
    pub fn try_map(&self, mut change: impl FnMut(f64, &Value) -> Option<Value>) -> Option<Self> {
        let series = self.series.iter().map(|(time, value)| Some((*time, change(*time, value)?)));
        Some(Self { series: series.collect::<Option<_>>()?, default: self.default.clone(), ..*self })
    }

    /// Takes the track's values out of its attribute. The samples' times stay, unless frames will carry them all.
    pub fn vacate(&self, member: &mut Member, is_keyed: bool) {
        let (is_ours, samples) = (|datum| own(member, self.ty, datum).is_some(), member.fields.samples());
        let is_carried = is_keyed && samples.iter().all(|sample| is_ours(&sample.1));
        let left = samples.iter().filter(|_| !is_carried);
        let left = left.map(|(time, datum)| (*time, if is_ours(datum) { Datum::Held } else { datum.clone() }));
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

/// A value of the declared type. An empty `extent` is none, since in a property that stands for the tight box.
fn own<'a>(member: &Member, ty: Type, datum: &'a Datum) -> Option<&'a Value> {
    let value = &datum.typed().filter(|typed| typed.ty == ty)?.value;
    (member.name != "extent" || !value.bytes().is_empty()).then_some(value)
}
