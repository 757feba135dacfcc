//! Long lists of stored samples in few bytes. A rigid body's samples are so small that the lists are what counts.

use std::sync::Arc;

use super::binary::{Column, Stored};
use super::layer::Datum;
use super::sample::Sample;

/// A property's samples, without their times.
#[derive(Clone)]
pub enum Samples {
    Listed(Vec<Sample>),
    Column(Column),
}

impl Default for Samples {
    fn default() -> Self {
        Self::Listed(Vec::new())
    }
}

impl Samples {
    pub fn len(&self) -> usize {
        match self {
            Self::Listed(samples) => samples.len(),
            Self::Column(column) => column.len(),
        }
    }

    pub fn get(&self, index: usize) -> Option<Sample> {
        match self {
            Self::Listed(samples) => samples.get(index).cloned(),
            Self::Column(column) => column.get(index).map(Sample::Stored),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Sample> {
        (0..).map_while(|index| self.get(index))
    }

    /// About the memory that they take.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Listed(samples) => {
                let owned = |sample: &Sample| sample.value().map_or(size_of::<Sample>(), |value| value.bytes().len());
                samples.chunk_by(Sample::is_same).map(|run| size_of_val(run) + owned(&run[0])).sum()
            }
            Self::Column(column) => column.len() * size_of::<u64>(),
        }
    }

    pub fn push(&mut self, sample: Sample) {
        match (&mut *self, sample) {
            (Self::Listed(samples), Sample::Stored(first)) if samples.is_empty() => {
                *self = Self::Column(Column::new(first))
            }
            (Self::Listed(samples), sample) => samples.push(sample),
            (Self::Column(column), Sample::Stored(next)) if column.takes(next) => column.push(next),
            (Self::Column(column), sample) => {
                *self = Self::Listed(column.iter().map(Sample::Stored).chain([sample]).collect())
            }
        }
    }
}

impl FromIterator<Sample> for Samples {
    fn from_iter<I: IntoIterator<Item = Sample>>(samples: I) -> Self {
        let mut all = Self::default();
        samples.into_iter().for_each(|sample| all.push(sample));
        all
    }
}

/// Gives a list the memory of the one before, if they are equal. Most attributes have the same times.
pub struct Shared<T>(Arc<[T]>);

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: PartialEq> Shared<T> {
    pub fn share(&mut self, items: impl Iterator<Item = T> + Clone) -> Arc<[T]> {
        let mut known = self.0.iter();
        if !items.clone().all(|item| known.next() == Some(&item)) || known.next().is_some() {
            // A constant's list would come between the others.
            let own: Arc<[T]> = items.collect();
            if own.len() < 2 {
                return own;
            }
            self.0 = own;
        }
        Arc::clone(&self.0)
    }
}

/// As [`Datum::samples`], but a [`Datum::Column`] if all are stored and none is an array.
pub fn pack(samples: Vec<(f64, Datum)>, times: &mut Shared<f64>) -> Datum {
    let column = || {
        let is_ordered = samples.is_sorted_by(|a, b| a.0 < b.0) && samples.iter().all(|(time, _)| time.is_finite());
        let mut stored = samples.iter().map(|(_, datum)| single(datum));
        let mut column = Column::new(stored.next().filter(|_| is_ordered)??);
        for next in stored {
            column.push(next.filter(|&next| column.takes(next))?);
        }
        Some(column)
    };
    match column() {
        Some(column) => Datum::Column(times.share(samples.iter().map(|(time, _)| *time)), Arc::new(column)),
        None => Datum::samples(samples),
    }
}

fn single(datum: &Datum) -> Option<Stored> {
    if let Datum::Stored(stored) = datum { Some(*stored).filter(|stored| !stored.ty.array) } else { None }
}
