//! Gives each key of the objects at one place in the records a slot, whatever order they come in.
//!
//! A key that an object repeats takes a further slot each time, so that no value is lost.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Keys {
    /// Each slot's key, and whether an earlier slot has that key too.
    by_slot: Vec<(String, bool)>,
    slots: HashMap<String, Vec<usize>>,
}

impl Keys {
    /// Adds a slot for `key`.
    pub fn push(&mut self, key: &str) -> usize {
        let slot = self.by_slot.len();
        let slots = self.slots.entry(key.to_owned()).or_default();
        self.by_slot.push((key.to_owned(), !slots.is_empty()));
        *slots.push_mut(slot)
    }

    pub fn len(&self) -> usize {
        self.by_slot.len()
    }

    pub fn name(&self, slot: usize) -> &str {
        &self.by_slot[slot].0
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.by_slot.iter().map(|(key, _)| key.as_str())
    }

    pub fn contains(&self, key: &str) -> bool {
        self.slots.contains_key(key)
    }

    /// The key that differs from `key` only in case, unless `key` itself is here.
    pub fn other_spelling(&self, key: &str) -> Option<&str> {
        if self.contains(key) {
            return None;
        }
        self.iter().find(|known| known.eq_ignore_ascii_case(key))
    }
}

/// The keys in the order of their slots, which a hash map would not keep.
impl std::fmt::Debug for Keys {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl<'a> FromIterator<&'a str> for Keys {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        let mut keys = Self::default();
        names.into_iter().for_each(|key| _ = keys.push(key));
        keys
    }
}

/// Most keys are short enough to be compared by their two ends, which is quicker than a call.
#[inline(always)]
fn is_same(a: &str, b: &str) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(text: &str) -> [Option<&[u8; N]>; 2] {
        [text.as_bytes().first_chunk(), text.as_bytes().last_chunk()]
    }
    a.len() == b.len()
        && match a.len() {
            2..4 => ends::<2>(a) == ends(b),
            4..8 => ends::<4>(a) == ends(b),
            8..=16 => ends::<8>(a) == ends(b),
            _ => a == b,
        }
}

/// Matches the keys of one object after another to their slots.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Matcher {
    /// The number of the current object.
    object: u64,
    /// For each slot, the last object that filled it.
    filled_by: Vec<u64>,
    /// The slot after the last that was filled: objects tend to keep their keys in one order.
    likely: usize,
}

impl Matcher {
    #[inline]
    pub fn start_object(&mut self) {
        self.object += 1;
        self.likely = 0;
    }

    /// Takes the first slot of `key` that this object has not filled.
    #[inline(always)]
    pub fn find(&mut self, keys: &Keys, key: &str) -> Option<usize> {
        let slot = match (keys.by_slot.get(self.likely), self.filled_by.get(self.likely)) {
            (Some((likely, false)), Some(&last)) if last != self.object && is_same(likely, key) => {
                self.likely
            }
            _ => self.look_up(keys, key)?,
        };
        (self.filled_by[slot], self.likely) = (self.object, slot + 1);
        Some(slot)
    }

    fn look_up(&mut self, keys: &Keys, key: &str) -> Option<usize> {
        self.filled_by.resize(keys.len().max(self.filled_by.len()), 0);
        let slots = keys.slots.get(key)?;
        slots.get(slots.partition_point(|slot| self.filled_by[*slot] == self.object)).copied()
    }

    /// As [`find`](Self::find), but adds a slot if none is free.
    #[inline]
    pub fn find_or_add(&mut self, keys: &mut Keys, key: &str) -> usize {
        self.find(keys, key).unwrap_or_else(|| {
            self.filled_by.push(self.object);
            keys.push(key)
        })
    }
}
