//! Finds the groups of keys that are coded. Each combination of codes is hashed once, and all other
//! rows that have it find their group by its number.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};

use crate::Result;
use crate::data::{Batch, Coded, GroupTable, NO_GROUP, as_coded};

/// With more combinations than this, few rows would repeat one. A single key's dictionary is always
/// worth it, or the scan would not have given codes.
const MOST_COMBINATIONS: usize = 1 << 14;

#[derive(Default)]
pub(super) struct CodedKeys {
    dictionaries: Vec<ArrayRef>,
    /// That of each combination of their codes, once a row has had it.
    groups: Vec<u32>,
}

impl CodedKeys {
    /// As [`GroupTable::insert`], for `keys` of which any may be coded.
    pub fn insert(&mut self, keys: &Batch, table: &mut GroupTable) -> Result<Vec<u32>> {
        let Some(combinations) = self.combinations(keys) else {
            return table.insert(&keys.decoded()?.columns, keys.rows);
        };
        let group_of = |known: &[u32]| combinations.iter().map(|&it| known[it as usize]).collect();
        let groups: Vec<u32> = group_of(&self.groups);
        if !groups.contains(&NO_GROUP) {
            return Ok(groups);
        }
        let mut first_rows = Vec::new();
        for (row, &combination) in (0..).zip(&combinations) {
            let group = &mut self.groups[combination as usize];
            if *group == NO_GROUP {
                // Any number will do until the true one is known.
                *group = 0;
                first_rows.push(row);
            }
        }
        let first_rows = UInt32Array::from(first_rows);
        let new_keys = keys.take(&first_rows)?.decoded()?;
        let new_groups = table.insert(&new_keys.columns, new_keys.rows)?;
        for (&row, group) in first_rows.values().iter().zip(new_groups) {
            self.groups[combinations[row as usize] as usize] = group;
        }
        Ok(group_of(&self.groups))
    }

    /// The number of each row's combination, if all keys are coded and there are few enough.
    fn combinations(&mut self, keys: &Batch) -> Option<Vec<u32>> {
        let keys: Vec<&Coded> =
            keys.columns.iter().map(|key| as_coded(key)).collect::<Option<_>>()?;
        let (first, others) = keys.split_first()?;
        let dictionaries = || keys.iter().map(|key| key.values());
        let count = dictionaries().map(|entries| entries.len()).fold(1, usize::saturating_mul);
        if !others.is_empty() && count > MOST_COMBINATIONS {
            return None;
        }
        let are_known = !self.dictionaries.is_empty()
            && dictionaries().zip(&self.dictionaries).all(|(own, known)| Arc::ptr_eq(own, known));
        if !are_known {
            self.dictionaries = dictionaries().cloned().collect();
            self.groups = vec![NO_GROUP; count];
        }
        let mut combinations = first.keys().values().to_vec();
        for key in others {
            let entries = key.values().len() as u32;
            for (combination, code) in combinations.iter_mut().zip(key.keys().values()) {
                *combination = *combination * entries + code;
            }
        }
        Some(combinations)
    }
}
