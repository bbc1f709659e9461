//! For a single integer key whose values lie close together: the key is the address of its group.

use std::ops::RangeInclusive;

use super::NO_GROUP;
use crate::data::hash::keys::{KeyColumn, KnownKeys, integer_range};

/// The keys may span `DIRECT_SPAN` values, or `DIRECT_SPAN_PER_GROUP` for each group if that is
/// more. Debug builds allow less, so that small tests reach the change to hashing.
const DIRECT_SPAN: u64 = if cfg!(debug_assertions) { 16 } else { 1 << 18 };
const DIRECT_SPAN_PER_GROUP: u64 = 16;

#[inline(always)]
fn offset(first: i64, key: i64) -> usize {
    usize::try_from(key.wrapping_sub(first) as u64).unwrap_or(usize::MAX)
}

/// The group of each integer from `first` on.
pub(super) struct DirectIndex {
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
    pub fn bytes(&self) -> usize {
        size_of_val(self.groups.as_slice())
    }

    /// A range that has every key but NULL.
    pub fn span(&self) -> RangeInclusive<i64> {
        self.first..=self.first.saturating_add(self.groups.len() as i64)
    }

    /// Widens the index to all keys of `column`. Returns `false`, and does not, if it would then be
    /// too sparse for `groups` groups.
    pub fn cover(&mut self, column: &KeyColumn, groups: usize) -> bool {
        let Some((least, greatest)) =
            integer_range(&column.original).map(RangeInclusive::into_inner)
        else {
            return true;
        };
        if self.groups.is_empty() {
            self.first = least;
        }
        let first = i128::from(self.first);
        let held = self.groups.len() as i128;
        let below = (first - i128::from(least)).max(0);
        let above = (i128::from(greatest) + 1 - first - held).max(0);
        let widest = DIRECT_SPAN.max(groups as u64 * DIRECT_SPAN_PER_GROUP);
        if below + held + above > i128::from(widest) {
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

    pub fn insert(
        &mut self,
        column: &KeyColumn,
        first_new: usize,
        new_rows: &mut Vec<u32>,
    ) -> Vec<u32> {
        // Lookups get a pass of their own: it has no branch, so its cache misses overlap.
        let mut groups = self.find(column);
        let words = column.words().unwrap_or_default();
        for (row, found) in groups.iter_mut().enumerate().filter(|(_, group)| **group == NO_GROUP) {
            let offset = offset(self.first, words[row]);
            let group =
                if column.is_null(row) { &mut self.null_group } else { &mut self.groups[offset] };
            if *group == NO_GROUP {
                *group = (first_new + new_rows.len()) as u32;
                new_rows.push(row as u32);
            }
            *found = *group;
        }
        groups
    }

    pub fn find(&self, column: &KeyColumn) -> Vec<u32> {
        let first = self.first;
        let known = self.groups.as_slice();
        let group_of = move |&key: &i64| known.get(offset(first, key)).copied().unwrap_or(NO_GROUP);
        let mut groups: Vec<u32> =
            column.words().unwrap_or_default().iter().map(group_of).collect();
        if let Some(nulls) = &column.nulls {
            (!nulls.inner()).set_indices().for_each(|row| groups[row] = self.null_group);
        }
        groups
    }
}
