//! For few groups of small keys: all columns of a key are packed into 128 bits, which are hashed
//! and compared as one value.
//!
//! The columns share the bits evenly. Text takes a byte for its length and then its bytes, and a
//! number its two's complement.

use super::NO_GROUP;
use crate::data::hash::keys::{KeyColumn, KnownKeys, Slices, is_inline};

pub(super) const MOST_COLUMNS: usize = 8;

/// With more groups the table outgrows the cache, and the hashed index wins by prefetching.
pub(super) const MOST_GROUPS: usize = if cfg!(debug_assertions) { 100 } else { 1 << 15 };

/// Most slots stay free, so a search rarely has to probe a second one.
const SLOTS_PER_GROUP: usize = 8;

type Key = [u64; 2];

/// The length of an inline view in the low byte, and its first seven bytes above that.
#[inline(always)]
fn length_and_bytes(view: u128) -> u64 {
    ((view >> 32) as u64) << 8 | view as u64 & 0xff
}

/// The keys of some rows, and which of them did not fit.
pub(super) struct Packed {
    keys: Vec<Key>,
    misfits: Vec<usize>,
}

impl Packed {
    pub fn new(columns: &[KeyColumn], rows: usize) -> Self {
        let mut packed = Self { keys: vec![[0; 2]; rows], misfits: Vec::new() };
        if let [column] = columns
            && let Slices::Bytes { views, .. } = column.slices()
        {
            // An inline view holds its whole value. It is never all ones, so that can mean NULL.
            packed.fill(column, views, |key, view| {
                let bits = view.unwrap_or(u128::MAX);
                *key = [bits as u64, (bits >> 64) as u64];
                view.is_none_or(is_inline)
            });
            return packed;
        }
        let per_word = columns.len().div_ceil(2);
        let bits = u64::BITS / per_word as u32 / 8 * 8;
        // No value packs to this: as text it is empty and yet has a bit of content, and as a
        // number it is the least, which `fits` refuses.
        let null = 1 << (bits - 1);
        let mask = u64::MAX >> (u64::BITS - bits);
        let fits = |number: i64| number.unsigned_abs() < null;
        for (index, column) in columns.iter().enumerate() {
            let word = index % 2;
            let shift = (index / 2) as u32 * bits;
            let put = move |key: &mut Key, part: Option<u64>| {
                key[word] |= (part.unwrap_or(null) & mask) << shift
            };
            match column.slices() {
                Slices::Words(words) => packed.fill(column, words, |key, number| {
                    put(key, number.map(i64::cast_unsigned));
                    number.is_none_or(fits)
                }),
                Slices::Wide(wide) => packed.fill(column, wide, |key, number| {
                    put(key, number.map(|number| number as u64));
                    number.is_none_or(|number| i64::try_from(number).is_ok_and(fits))
                }),
                Slices::Bytes { views, .. } => packed.fill(column, views, |key, view| {
                    put(key, view.map(length_and_bytes));
                    view.is_none_or(|view| (view as u32) < bits / 8)
                }),
            }
        }
        packed
    }

    /// `put` adds a value, or `None` for NULL, to a key, and tells whether it fits.
    #[inline(always)]
    fn fill<T: Copy>(
        &mut self,
        column: &KeyColumn,
        values: &[T],
        put: impl Fn(&mut Key, Option<T>) -> bool,
    ) {
        let value_at = |row: usize| (!column.is_null(row)).then_some(values[row]);
        let mut all_fit = true;
        if column.may_have_nulls() {
            for (row, key) in self.keys.iter_mut().enumerate() {
                all_fit &= put(key, value_at(row));
            }
        } else {
            for (key, &value) in self.keys.iter_mut().zip(values) {
                all_fit &= put(key, Some(value));
            }
        }
        if !all_fit {
            self.misfits.extend((0..values.len()).filter(|&row| !put(&mut [0; 2], value_at(row))));
        }
    }

    pub fn all_fit(&self) -> bool {
        self.misfits.is_empty()
    }
}

pub(super) struct PackedIndex {
    /// Open addressing with linear probing.
    slots: Vec<u32>,
    /// The key of each group.
    keys: Vec<Key>,
}

impl Default for PackedIndex {
    fn default() -> Self {
        Self { slots: vec![NO_GROUP; 1 << 10], keys: Vec::new() }
    }
}

/// The slot that has `key`, or the empty one where it would go.
#[inline(always)]
fn locate(slots: &[u32], keys: &[Key], key: Key) -> usize {
    let product =
        u128::from(key[0] ^ 0xbb67_ae85_84ca_a73b) * u128::from(key[1] ^ 0x9e37_79b9_7f4a_7c15);
    let hash = (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x6a09_e667_f3bc_c909) >> 40;
    let mut at = hash as usize & (slots.len() - 1);
    let differs = |known: &Key| (known[0] ^ key[0]) | (known[1] ^ key[1]) != 0;
    // An empty slot holds `NO_GROUP`, which is past the end of `keys`.
    while keys.get(slots[at] as usize).is_some_and(differs) {
        at = (at + 1) & (slots.len() - 1);
    }
    at
}

impl PackedIndex {
    pub fn bytes(&self) -> usize {
        size_of_val(self.slots.as_slice()) + self.keys.capacity() * size_of::<Key>()
    }

    /// All keys must fit.
    pub fn insert(&mut self, packed: &Packed, new_rows: &mut Vec<u32>) -> Vec<u32> {
        let mut groups = self.find(packed);
        for (row, group) in groups.iter_mut().enumerate().filter(|(_, group)| **group == NO_GROUP) {
            let at = locate(&self.slots, &self.keys, packed.keys[row]);
            if self.slots[at] == NO_GROUP {
                self.slots[at] = self.keys.len() as u32;
                self.keys.push(packed.keys[row]);
                new_rows.push(row as u32);
            }
            *group = self.slots[at];
            if self.keys.len() * SLOTS_PER_GROUP > self.slots.len() {
                self.grow();
            }
        }
        groups
    }

    fn grow(&mut self) {
        self.slots = vec![NO_GROUP; self.slots.len() * 2];
        for (group, &key) in (0..).zip(&self.keys) {
            let at = locate(&self.slots, &self.keys, key);
            self.slots[at] = group;
        }
    }

    pub fn find(&self, packed: &Packed) -> Vec<u32> {
        let slots = self.slots.as_slice();
        let keys = self.keys.as_slice();
        let mut groups: Vec<u32> =
            packed.keys.iter().map(move |&key| slots[locate(slots, keys, key)]).collect();
        packed.misfits.iter().for_each(|&row| groups[row] = NO_GROUP);
        groups
    }
}
