//! The hash table behind GROUP BY, DISTINCT and joins. It only hands out dense group numbers.
//!
//! A batch goes through it in passes, each a tight loop whose cache misses overlap: hash the keys,
//! find a slot by the hash alone, store the new keys, then check every row against its group's key.
//! The rare row that shares its hash with another key is settled afterwards, alone.
//!
//! A single integer key skips all that while its values lie close together: the key is the index.

use arrow::array::ArrayRef;

use super::keys::{KeyColumn, KeyStore, hash_keys};
use super::{Physical, Type};
use crate::{Error, Result};

/// The group of a key that the table does not have.
pub(crate) const NO_GROUP: u32 = u32::MAX;

/// Direct addressing is kept while the keys span at most this many values, or this many per group.
/// Debug builds use less, so that small tests reach the change to hashing.
const DIRECT_SPAN: u64 = if cfg!(debug_assertions) { 16 } else { 1 << 18 };
const DIRECT_SPAN_PER_GROUP: u64 = 16;

/// How many rows ahead a slot is fetched into the cache.
const PREFETCH_DISTANCE: usize = 16;

/// Debug builds keep few bits of a hash, so that small tests meet collisions.
const TAG_MASK: u32 = if cfg!(debug_assertions) { 0xffff_c000 } else { u32::MAX };

pub(crate) struct GroupTable {
    keys: Vec<KeyStore>,
    index: Index,
    groups: usize,
    expected_groups: usize,
}

enum Index {
    Direct(DirectIndex),
    Hashed(HashIndex),
}

impl GroupTable {
    /// With no key types, every row belongs to one group.
    pub fn new(types: &[Type]) -> Self {
        Self::expecting(types, 0)
    }

    /// A table sized for about `groups` groups.
    pub fn expecting(types: &[Type], groups: usize) -> Self {
        let index = match types {
            [ty] if ty.physical() == Physical::I64 => Index::Direct(DirectIndex::default()),
            _ => Index::Hashed(HashIndex::default()),
        };
        Self {
            keys: types.iter().map(KeyStore::new).collect(),
            index,
            groups: 0,
            expected_groups: groups,
        }
    }

    pub fn len(&self) -> usize {
        self.groups
    }

    pub fn bytes(&self) -> usize {
        let index = match &self.index {
            Index::Direct(index) => size_of_val(index.groups.as_slice()),
            Index::Hashed(index) => size_of_val(index.slots.as_slice()),
        };
        index + self.keys.iter().map(KeyStore::bytes).sum::<usize>()
    }

    /// The key of each group, in the order of their numbers.
    pub fn into_keys(self) -> Result<Vec<ArrayRef>> {
        self.keys.into_iter().map(KeyStore::into_array).collect()
    }

    /// As [`into_keys`](Self::into_keys), at the cost of a copy.
    pub fn keys(&self) -> Result<Vec<ArrayRef>> {
        self.keys.iter().cloned().map(KeyStore::into_array).collect()
    }

    /// The group of each row, adding one for each new key. NULL is a key like any other. New groups
    /// take the next numbers, but not always in the order of their rows.
    pub fn insert(&mut self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        if self.groups + rows >= NO_GROUP as usize {
            return Err(Error::limit("one table cannot hold more than 4,294,967,294 groups"));
        }
        if keys.is_empty() {
            self.groups = self.groups.max(rows.min(1));
            return Ok(vec![0; rows]);
        }
        let columns = key_columns(keys)?;
        let room = (self.groups + rows).max(self.expected_groups);
        if let Index::Direct(index) = &mut self.index
            && !index.cover(&columns[0], room)
        {
            self.index = Index::Hashed(self.rehashed()?);
        }
        let mut new_rows = Vec::new();
        let (mut groups, hashes) = match &mut self.index {
            Index::Direct(index) => (index.insert(&columns[0], self.groups, &mut new_rows), None),
            Index::Hashed(index) => {
                let hashes = hash_keys(&columns, rows);
                index.reserve(room);
                (index.insert(&hashes, self.groups, &mut new_rows), Some(hashes))
            }
        };
        self.store(&columns, &new_rows)?;
        let Some(hashes) = hashes else { return Ok(groups) };
        for row in self.mismatches(&columns, &groups) {
            groups[row] = self.find_exactly(&columns, row, hashes[row]);
            if let (NO_GROUP, Index::Hashed(index)) = (groups[row], &mut self.index) {
                groups[row] = self.groups as u32;
                index.add(tag(hashes[row]), groups[row]);
                self.store(&columns, &[row as u32])?;
            }
        }
        Ok(groups)
    }

    /// The group of each row, or [`NO_GROUP`].
    pub fn find(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        if keys.is_empty() || self.groups == 0 {
            return Ok(vec![if self.groups == 0 { NO_GROUP } else { 0 }; rows]);
        }
        let columns = key_columns(keys)?;
        let index = match &self.index {
            Index::Direct(index) => return Ok(index.find(&columns[0])),
            Index::Hashed(index) => index,
        };
        let hashes = hash_keys(&columns, rows);
        let mut groups = index.find(&hashes);
        for row in self.mismatches(&columns, &groups) {
            groups[row] = self.find_exactly(&columns, row, hashes[row]);
        }
        Ok(groups)
    }

    fn store(&mut self, columns: &[KeyColumn], rows: &[u32]) -> Result<()> {
        self.groups += rows.len();
        self.keys.iter_mut().zip(columns).try_for_each(|(store, column)| store.append(column, rows))
    }

    /// The rows whose key is not that of the group that their hash led to.
    fn mismatches(&self, columns: &[KeyColumn], groups: &[u32]) -> Vec<usize> {
        let mut rows = Vec::new();
        for (store, column) in self.keys.iter().zip(columns) {
            let found = groups.iter().enumerate().filter(|(_, group)| **group != NO_GROUP);
            store.verify(column, found.map(|(row, &group)| (row, group as usize)), |row| {
                rows.push(row)
            });
        }
        rows.sort_unstable();
        rows.dedup();
        rows
    }

    fn find_exactly(&self, columns: &[KeyColumn], row: usize, hash: u64) -> u32 {
        let Index::Hashed(index) = &self.index else { return NO_GROUP };
        let has_the_key = |&group: &u32| {
            let mut is_equal = true;
            for (store, column) in self.keys.iter().zip(columns) {
                store.verify(column, [(row, group as usize)].into_iter(), |_| is_equal = false);
            }
            is_equal
        };
        index.candidates(tag(hash)).find(has_the_key).unwrap_or(NO_GROUP)
    }

    /// A hash index of the groups that were addressed directly so far.
    fn rehashed(&self) -> Result<HashIndex> {
        let keys = key_columns(&[super::array_of(self.keys[0].words())])?;
        let mut index = HashIndex::default();
        index.reserve(self.groups);
        for (group, hash) in hash_keys(&keys, self.groups).into_iter().enumerate() {
            index.add(tag(hash), group as u32);
        }
        Ok(index)
    }
}

fn key_columns(keys: &[ArrayRef]) -> Result<Vec<KeyColumn>> {
    keys.iter().map(KeyColumn::new).collect()
}

/// The group of each integer from `first` on.
struct DirectIndex {
    first: i64,
    groups: Vec<u32>,
    null_group: u32,
}

impl Default for DirectIndex {
    fn default() -> Self {
        Self { first: 0, groups: Vec::new(), null_group: NO_GROUP }
    }
}

impl DirectIndex {
    #[inline(always)]
    fn offset(&self, key: i64) -> usize {
        usize::try_from(key.wrapping_sub(self.first) as u64).unwrap_or(usize::MAX)
    }

    /// Widens the index to all keys of `column`, unless it would be too sparse for `groups` groups.
    fn cover(&mut self, column: &KeyColumn, groups: usize) -> bool {
        let words = column.words().unwrap_or_default();
        if words.iter().fold(0, |farthest, &key| farthest.max(self.offset(key))) < self.groups.len()
        {
            return true;
        }
        let is_valid = |row: usize| column.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let keys = words.iter().enumerate().filter(|(row, _)| is_valid(*row)).map(|(_, &key)| key);
        let (least, greatest) =
            keys.fold((i64::MAX, i64::MIN), |(lo, hi), key| (lo.min(key), hi.max(key)));
        if least > greatest {
            return true;
        }
        if self.groups.is_empty() {
            self.first = least;
        }
        let (first, held) = (i128::from(self.first), self.groups.len() as i128);
        let (below, above) =
            ((first - i128::from(least)).max(0), (i128::from(greatest) + 1 - first - held).max(0));
        if below + held + above > i128::from(DIRECT_SPAN.max(groups as u64 * DIRECT_SPAN_PER_GROUP))
        {
            return false;
        }
        if below > 0 {
            // With room to spare, or descending keys would move the whole index for each batch.
            let below = below.max(held / 2).min(first - i128::from(i64::MIN));
            self.groups.splice(0..0, std::iter::repeat_n(NO_GROUP, below as usize));
            self.first = (first - below) as i64;
        }
        self.groups.resize(self.groups.len() + above as usize, NO_GROUP);
        true
    }

    fn insert(
        &mut self,
        column: &KeyColumn,
        first_new: usize,
        new_rows: &mut Vec<u32>,
    ) -> Vec<u32> {
        let group_of = |(row, &key): (usize, &i64)| {
            let offset = self.offset(key);
            let group = match &column.nulls {
                Some(nulls) if nulls.is_null(row) => &mut self.null_group,
                _ => &mut self.groups[offset],
            };
            if *group == NO_GROUP {
                *group = (first_new + new_rows.len()) as u32;
                new_rows.push(row as u32);
            }
            *group
        };
        column.words().unwrap_or_default().iter().enumerate().map(group_of).collect()
    }

    fn find(&self, column: &KeyColumn) -> Vec<u32> {
        let group_of = |&key: &i64| self.groups.get(self.offset(key)).copied().unwrap_or(NO_GROUP);
        let mut groups: Vec<u32> =
            column.words().unwrap_or_default().iter().map(group_of).collect();
        if let Some(nulls) = &column.nulls {
            (!nulls.inner()).set_indices().for_each(|row| groups[row] = self.null_group);
        }
        groups
    }
}

/// The part of a hash that a slot keeps. The low bits are left for sharding.
#[inline(always)]
fn tag(hash: u64) -> u32 {
    (hash >> 32) as u32 & TAG_MASK
}

#[derive(Clone, Copy)]
struct Slot {
    tag: u32,
    group: u32,
}

/// Open addressing with linear probing, at most half full. A slot's home follows from its tag, so
/// growing needs no key and writes nearly in order.
#[derive(Default)]
struct HashIndex {
    slots: Vec<Slot>,
}

impl HashIndex {
    #[inline(always)]
    fn home(&self, tag: u32) -> usize {
        ((u128::from(tag) * self.slots.len() as u128) >> 32) as usize
    }

    fn reserve(&mut self, groups: usize) {
        if groups * 2 < self.slots.len() {
            return;
        }
        let empty = vec![Slot { tag: 0, group: NO_GROUP }; (groups * 2 + 1).next_power_of_two()];
        for slot in std::mem::replace(&mut self.slots, empty) {
            if slot.group != NO_GROUP {
                self.add(slot.tag, slot.group);
            }
        }
    }

    /// The first slot from the tag's home on that is empty or that `is_wanted`.
    #[inline(always)]
    fn probe(&self, tag: u32, is_wanted: impl Fn(Slot) -> bool) -> usize {
        let mut at = self.home(tag);
        while self.slots[at].group != NO_GROUP && !is_wanted(self.slots[at]) {
            at = (at + 1) & (self.slots.len() - 1);
        }
        at
    }

    fn add(&mut self, tag: u32, group: u32) {
        let at = self.probe(tag, |_| false);
        self.slots[at] = Slot { tag, group };
    }

    /// Every group that has this tag.
    fn candidates(&self, tag: u32) -> impl Iterator<Item = u32> {
        let (before, after) = self.slots.split_at(self.home(tag));
        let run = after.iter().chain(before).take_while(|slot| slot.group != NO_GROUP);
        run.filter(move |slot| slot.tag == tag).map(|slot| slot.group)
    }

    /// The first slot with the tag of `hashes[row]`, or the empty one where it would go.
    #[inline(always)]
    fn locate(&self, hashes: &[u64], row: usize) -> usize {
        if let Some(&ahead) = hashes.get(row + PREFETCH_DISTANCE) {
            prefetch(self.slots.as_ptr().wrapping_add(self.home(tag(ahead))));
        }
        let tag = tag(hashes[row]);
        self.probe(tag, |slot| slot.tag == tag)
    }

    fn insert(&mut self, hashes: &[u64], first_new: usize, new_rows: &mut Vec<u32>) -> Vec<u32> {
        let group_of = |row: usize| {
            let at = self.locate(hashes, row);
            if self.slots[at].group == NO_GROUP {
                self.slots[at] =
                    Slot { tag: tag(hashes[row]), group: (first_new + new_rows.len()) as u32 };
                new_rows.push(row as u32);
            }
            self.slots[at].group
        };
        (0..hashes.len()).map(group_of).collect()
    }

    fn find(&self, hashes: &[u64]) -> Vec<u32> {
        (0..hashes.len()).map(|row| self.slots[self.locate(hashes, row)].group).collect()
    }
}

#[inline(always)]
fn prefetch<T>(_address: *const T) {
    // SAFETY: a prefetch is a hint that never faults, and every x86-64 has SSE.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::data::array_of;

    /// Checks that rows share a group exactly when they share a key, over many batches.
    fn check_against_a_map(with_text: bool, key: impl Fn(&mut fastrand::Rng) -> Option<i64>) {
        let text =
            |key: &Option<i64>| key.map(|n| "long text ".repeat(n.unsigned_abs() as usize % 3));
        let types = &[Type::BigInt, Type::Varchar][..1 + usize::from(with_text)];
        let (mut table, mut known) = (GroupTable::new(types), HashMap::new());
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..40 {
            let keys: Vec<_> = (0..rng.usize(..300)).map(|_| key(&mut rng)).collect();
            let arrays = [array_of(keys.iter().copied()), array_of(keys.iter().map(text))];
            let found = table.find(&arrays[..types.len()], keys.len()).unwrap();
            let expected: Vec<u32> =
                keys.iter().map(|k| *known.get(k).unwrap_or(&NO_GROUP)).collect();
            assert_eq!(found, expected);
            for (key, group) in
                keys.iter().zip(table.insert(&arrays[..types.len()], keys.len()).unwrap())
            {
                assert_eq!(*known.entry(*key).or_insert(group), group);
            }
            assert_eq!(table.len(), known.len());
        }
        let mut by_group: Vec<_> = known.into_iter().collect();
        by_group.sort_by_key(|(_, group)| *group);
        assert_eq!(
            &table.into_keys().unwrap()[0],
            &array_of(by_group.into_iter().map(|(key, _)| key))
        );
    }

    #[test]
    fn groups_match_a_map() {
        for with_text in [false, true] {
            check_against_a_map(with_text, |rng| (rng.u8(..9) > 0).then(|| rng.i64(-200..200)));
            check_against_a_map(with_text, |rng| Some(rng.i64(0..9000) << 40));
            check_against_a_map(with_text, |rng| {
                Some(if rng.u16(..3000) == 0 { i64::MIN } else { rng.i64(0..900) })
            });
            check_against_a_map(with_text, |rng| Some(i64::MIN + rng.i64(0..2000)));
        }
    }
}
