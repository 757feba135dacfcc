//! A cache of the last few values.

use crate::error::Result;

/// The latest `N` values made from some chunks. They are cheap to clone.
pub struct Latest<K, V, const N: usize = 1>([Option<(K, V)>; N]);

impl<K, V, const N: usize> Default for Latest<K, V, N> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| None))
    }
}

impl<K: PartialEq, V: Clone, const N: usize> Latest<K, V, N> {
    pub fn get(&mut self, key: K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        // The oldest value goes first, so that the new one can have its memory.
        let kept = self.take_for(&key).filter(|(held, _)| *held == key);
        let value = kept.map_or_else(make, |(_, value)| Ok(value)).inspect_err(|_| self.forget())?;
        self.0[0] = Some((key, value.clone()));
        Ok(value)
    }

    /// Adds a value unless its key has one. `make` gets the value that made room.
    pub fn offer(&mut self, key: K, make: impl FnOnce(Option<V>) -> V) {
        self.0[0] = match self.take_for(&key) {
            Some(kept) if kept.0 == key => Some(kept),
            other => Some((key, make(other.map(|(_, value)| value)))),
        };
    }

    pub fn has(&self, key: &K) -> bool {
        self.0.iter().flatten().any(|(held, _)| held == key)
    }

    /// Makes a key's value the last to go, if it has one.
    pub fn favour(&mut self, key: &K) {
        if let Some(place) = self.0.iter().flatten().position(|(held, _)| held == key) {
            self.0[..=place].rotate_right(1);
        }
    }

    /// Drops the value that was last asked for.
    pub fn forget(&mut self) {
        self.0[0] = None;
        self.0.rotate_left(1);
    }

    /// Frees the first place, by taking out this key's entry or else the oldest.
    fn take_for(&mut self, key: &K) -> Option<(K, V)> {
        let place = self.0.iter().position(|entry| entry.as_ref().is_none_or(|(held, _)| held == key));
        self.0[..=place.unwrap_or(N - 1)].rotate_right(1);
        self.0[0].take()
    }
}
