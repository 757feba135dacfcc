//! A cache of one value.

use std::sync::Arc;

use crate::error::Result;

/// The latest value made from some chunks.
pub struct Latest<K, V>(Option<(K, Arc<V>)>);

impl<K, V> Default for Latest<K, V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: PartialEq, V> Latest<K, V> {
    pub fn get(&mut self, key: K, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        // The old value goes first, so that two are never in memory.
        let kept = self.0.take().filter(|(held, _)| *held == key);
        let value = kept.map_or_else(|| make().map(Arc::new), |(_, value)| Ok(value))?;
        self.0 = Some((key, Arc::clone(&value)));
        Ok(value)
    }
}
