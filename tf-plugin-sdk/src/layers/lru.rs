//! A map with a budget, which evicts what was used longest ago.

use std::borrow::Borrow;
use std::hash::Hash;

use lru::LruCache;

pub(super) struct Lru<K, V> {
    weighted: LruCache<K, (V, u64)>,
    weight: u64,
    capacity: u64,
}

impl<K: Eq + Hash, V> Lru<K, V> {
    pub fn new(capacity: u64) -> Self {
        Self {
            weighted: LruCache::unbounded(),
            weight: 0,
            capacity,
        }
    }

    pub fn get<Q: Eq + Hash + ?Sized>(&mut self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.weighted.get(key).map(|(value, _)| value)
    }

    /// Evicts first, so the weight stays within the capacity unless this value alone exceeds it.
    pub fn insert(&mut self, key: K, value: V, weight: u64) {
        self.remove(&key);
        while weight > self.capacity.saturating_sub(self.weight)
            && let Some((_, (_, freed))) = self.weighted.pop_lru()
        {
            self.weight -= freed;
        }
        self.weight += weight;
        self.weighted.put(key, (value, weight));
    }

    pub fn remove<Q: Eq + Hash + ?Sized>(&mut self, key: &Q)
    where
        K: Borrow<Q>,
    {
        self.weight -= self.weighted.pop(key).map_or(0, |(_, freed)| freed);
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.capacity);
    }
}
