//! The hash table behind joins: finds, for a key, one of the rows that have it.
//!
//! Unlike a [`GroupTable`](crate::data::GroupTable) it is given all its rows at once. So it never
//! grows, copies no key, and is filled by all workers together. The row that wins the slot of a key
//! stands for all that have it, and its number is their group.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;

use super::keys::{
    KeyColumn, KnownKeys, hash_keys, home, integer_range, is_same_key, key_columns, mismatches,
    prefetch_ahead, tag,
};
use crate::Result;
use crate::data::NO_GROUP;
use crate::pipeline::Run;

/// How many rows a worker adds at once: few enough for their hashes to stay cached.
const PIECE_ROWS: usize = if cfg!(debug_assertions) { 64 } else { 1 << 13 };

/// An integer key is its own address if the keys span less than `DIRECT_SPAN` values, or less than
/// `DIRECT_SPAN_PER_ROW` for each row. Debug builds use less, so that small tests reach hashing.
const DIRECT_SPAN: u64 = if cfg!(debug_assertions) { 16 } else { 1 << 18 };
const DIRECT_SPAN_PER_ROW: u64 = 32;

pub(crate) struct KeyIndex {
    lookup: Lookup,
}

enum Lookup {
    /// With no key columns, every row has the same key.
    Keyless(u32),
    Direct(Direct),
    Hashed(Hashed),
}

/// A slot holds its row plus one, so that zeroed memory is empty and gives [`NO_GROUP`].
#[inline(always)]
fn row_in(slot: u32) -> u32 {
    slot.wrapping_sub(1)
}

/// A worker's job for a range of rows, given their keys. It gives the group of each, or nothing.
type PieceWork<'a> = dyn Fn(Range<usize>, &[KeyColumn]) -> Vec<u32> + Sync + 'a;

impl KeyIndex {
    /// An index of the rows that are not NULL in `present`. If two of them have the same key, it
    /// comes with the group of each row, which is [`NO_GROUP`] for those left out.
    pub fn new(
        keys: &[ArrayRef],
        rows: usize,
        present: Option<&NullBuffer>,
        run: &Run,
    ) -> Result<(Self, Option<Vec<u32>>)> {
        let index = |lookup| Self { lookup };
        if keys.is_empty() || rows == 0 {
            let only = if rows == 0 { NO_GROUP } else { 0 };
            return Ok((index(Lookup::Keyless(only)), (rows > 1).then(|| vec![0; rows])));
        }
        let added = rows - present.map_or(0, NullBuffer::null_count);
        let is_present = |row: usize| present.is_none_or(|present| present.is_valid(row));
        let in_pieces = |work: &PieceWork| {
            run.sized_for(rows).map_in_parallel((0..rows).step_by(PIECE_ROWS), |start| {
                let piece = start..rows.min(start + PIECE_ROWS);
                let sliced: Vec<_> = keys.iter().map(|key| key.slice(start, piece.len())).collect();
                Ok(work(piece, &key_columns(&sliced)?))
            })
        };
        if let Some(direct) = Direct::sized_for(keys) {
            in_pieces(&|piece, columns| {
                direct.insert(&columns[0], piece, is_present);
                Vec::new()
            })?;
            let has_repeats = direct.len() < added;
            let groups = if has_repeats {
                Some(in_pieces(&|_, columns| direct.find(&columns[0]))?.concat())
            } else {
                None
            };
            return Ok((index(Lookup::Direct(direct)), groups));
        }
        let hashed = Hashed::new(key_columns(keys)?, added);
        let groups = in_pieces(&|piece, columns| hashed.insert(columns, piece, is_present))?;
        let is_repeat = |(&group, row): (&u32, u32)| group != row && group != NO_GROUP;
        let has_repeats = groups.iter().flatten().zip(0..).any(is_repeat);
        Ok((index(Lookup::Hashed(hashed)), has_repeats.then(|| groups.concat())))
    }

    pub fn bytes(&self) -> usize {
        match &self.lookup {
            Lookup::Keyless(_) => 0,
            Lookup::Direct(direct) => size_of_val(direct.slots.as_slice()),
            Lookup::Hashed(hashed) => size_of_val(hashed.slots.as_slice()),
        }
    }

    /// For each of `rows` rows, the group that has its key, or [`NO_GROUP`].
    pub fn find(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        Ok(match &self.lookup {
            Lookup::Keyless(only) => vec![*only; rows],
            Lookup::Direct(direct) => direct.find(&KeyColumn::new(&keys[0])?),
            Lookup::Hashed(hashed) => hashed.find(&key_columns(keys)?, rows),
        })
    }
}

/// A slot for each integer from `least` on.
struct Direct {
    least: i64,
    slots: Vec<AtomicU32>,
    null_slot: AtomicU32,
}

#[inline(always)]
fn slot_of(slots: &[AtomicU32], least: i64, key: i64) -> Option<&AtomicU32> {
    slots.get(usize::try_from(key.wrapping_sub(least) as u64).ok()?)
}

impl Direct {
    /// An empty table, if `keys` are one column of integers that lie close together.
    fn sized_for(keys: &[ArrayRef]) -> Option<Self> {
        let [keys] = keys else { return None };
        let (least, greatest) = integer_range(keys)?.into_inner();
        let span = greatest.abs_diff(least);
        (span < DIRECT_SPAN.max(keys.len() as u64 * DIRECT_SPAN_PER_ROW)).then(|| Self {
            least,
            slots: vec![0; span as usize + 1].into_iter().map(AtomicU32::new).collect(),
            null_slot: AtomicU32::new(0),
        })
    }

    /// Whichever of the rows of a key is written last stands for them.
    fn insert(&self, keys: &KeyColumn, rows: Range<usize>, is_present: impl Fn(usize) -> bool) {
        for (at, (row, &key)) in rows.zip(keys.words().unwrap_or_default()).enumerate() {
            let slot = if keys.is_null(at) {
                Some(&self.null_slot)
            } else {
                slot_of(&self.slots, self.least, key)
            };
            if let Some(slot) = slot
                && is_present(row)
            {
                slot.store(row as u32 + 1, Relaxed);
            }
        }
    }

    /// The number of distinct keys.
    fn len(&self) -> usize {
        self.slots.iter().chain([&self.null_slot]).filter(|slot| slot.load(Relaxed) != 0).count()
    }

    fn find(&self, keys: &KeyColumn) -> Vec<u32> {
        let slots = self.slots.as_slice();
        let least = self.least;
        let group_of = move |&key: &i64| {
            row_in(slot_of(slots, least, key).map_or(0, |slot| slot.load(Relaxed)))
        };
        let mut groups: Vec<u32> = keys.words().unwrap_or_default().iter().map(group_of).collect();
        if let Some(nulls) = &keys.nulls {
            let group = row_in(self.null_slot.load(Relaxed));
            (!nulls.inner()).set_indices().for_each(|row| groups[row] = group);
        }
        groups
    }
}

/// Open addressing with linear probing, at most half full. A slot has a tag in its high half and a
/// row in its low. It never changes once it is set, so two workers with equal keys end at the same.
struct Hashed {
    slots: Vec<AtomicU64>,
    keys: Vec<KeyColumn>,
}

impl Hashed {
    fn new(keys: Vec<KeyColumn>, rows: usize) -> Self {
        let slots = vec![0; (rows * 2 + 1).next_power_of_two()];
        Self { slots: slots.into_iter().map(AtomicU64::new).collect(), keys }
    }

    /// The first row with this hash's tag that `is_wanted`. If there is none, `newcomer` takes the
    /// free slot where the search ended.
    #[inline(always)]
    fn search(&self, hash: u64, newcomer: Option<u32>, is_wanted: impl Fn(u32) -> bool) -> u32 {
        let tag = tag(hash);
        let last = self.slots.len() - 1;
        let mut at = home(tag, self.slots.len());
        loop {
            let mut slot = self.slots[at].load(Relaxed);
            if slot == 0 {
                let Some(row) = newcomer else { return NO_GROUP };
                let claim = u64::from(tag) << 32 | u64::from(row + 1);
                match self.slots[at].compare_exchange(0, claim, Relaxed, Relaxed) {
                    Ok(_) => return row,
                    Err(taken) => slot = taken,
                }
            }
            if (slot >> 32) as u32 == tag && is_wanted(row_in(slot as u32)) {
                return row_in(slot as u32);
            }
            at = (at + 1) & last;
        }
    }

    /// Searches by tag alone, checks the keys a column at a time, and searches again, with the
    /// keys, for the few rows whose tags collided.
    #[inline(always)]
    fn resolve(
        &self,
        columns: &[KeyColumn],
        rows: usize,
        newcomer: impl Fn(usize) -> Option<u32>,
    ) -> Vec<u32> {
        let hashes = hash_keys(columns, rows);
        let by_tag = |row: usize| {
            prefetch_ahead(&self.slots, &hashes, row);
            self.search(hashes[row], newcomer(row), |_| true)
        };
        let mut groups: Vec<u32> = (0..rows).map(by_tag).collect();
        for row in mismatches(columns, &self.keys, &groups) {
            let has_the_key = |known| is_same_key(columns, row, &self.keys, known);
            groups[row] = self.search(hashes[row], newcomer(row), has_the_key);
        }
        groups
    }

    /// A row that is not present has a NULL where no present one has, so it finds no group.
    fn insert(
        &self,
        columns: &[KeyColumn],
        rows: Range<usize>,
        is_present: impl Fn(usize) -> bool,
    ) -> Vec<u32> {
        let newcomer = |at| is_present(rows.start + at).then_some((rows.start + at) as u32);
        self.resolve(columns, rows.len(), newcomer)
    }

    fn find(&self, columns: &[KeyColumn], rows: usize) -> Vec<u32> {
        self.resolve(columns, rows, |_| None)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use arrow::array::Array;

    use super::*;
    use crate::data::array_of;
    use crate::pipeline::MemoryPool;

    #[test]
    fn every_key_leads_to_one_row_that_has_it() {
        let mut rng = fastrand::Rng::with_seed(4);
        let run = Run::new(3, MemoryPool::unlimited());
        for (rows, spread, shift) in [(300, 1 << 40, 0), (40_000, 9000, 0), (40_000, 9000, 40)] {
            let mut draw = || -> Vec<Option<i64>> {
                (0..rows)
                    .map(|_| (rng.u8(..50) > 0).then(|| rng.i64(-spread..spread) << shift))
                    .collect()
            };
            let known = draw();
            let sought = draw();
            let keys = [array_of(known.iter().copied())];
            for null_matches in [false, true] {
                let present = keys[0].nulls().filter(|_| !null_matches);
                let (index, groups) = KeyIndex::new(&keys, rows, present, &run).unwrap();
                let added: Vec<_> =
                    known.iter().filter(|key| null_matches || key.is_some()).collect();
                let distinct: HashSet<_> = added.iter().copied().collect();
                assert_eq!(groups.is_some(), distinct.len() < added.len());
                let own = index.find(&keys, rows).unwrap();
                assert!(groups.is_none_or(|groups| groups == own));
                assert_eq!(
                    HashSet::<_>::from_iter(own.iter().filter(|g| **g != NO_GROUP)).len(),
                    distinct.len()
                );
                let found = index.find(&[array_of(sought.iter().copied())], rows).unwrap();
                for (key, group) in sought.iter().zip(found) {
                    assert_eq!(known.get(group as usize), distinct.get(key).copied());
                }
            }
        }
    }
}
