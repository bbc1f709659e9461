//! Fills the gaps of a row from the earlier versions of it, under its own key or an old one.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::iter::repeat_with;

use foldhash::HashMap;

use super::blocks::BLOCK;
use super::event::{self, FullRow, Row};
use super::history::History;
use super::key::Key;
use super::placeholder::GAP;
use super::rows::KeyedRows;
use crate::Result;
use crate::functions::json::Node;
use crate::pipeline::Run;

/// The table after the last event.
pub(super) struct FinalRows {
    pub blocks: Vec<Vec<Box<str>>>,
    /// For each column with unknown values, the key of the first row that lacks one.
    pub unknown: HashMap<String, Key>,
}

impl KeyedRows {
    /// `None` if the key in `slot` is deleted.
    pub(super) fn full_row(&self, slot: usize) -> Option<FullRow> {
        let row = self.histories[slot].latest()?.row.as_ref()?;
        if !row.has_gaps() {
            return Some(FullRow { json: row.json.clone(), unknown: Vec::new() });
        }
        let members = Node::well_formed(&row.json).members();
        let mut members: Vec<(Cow<str>, &str)> =
            members.map(|(name, value)| (name, value.written())).collect();
        for earlier in self.lineage(slot).skip(1) {
            let earlier = Node::well_formed(&earlier.json);
            for (name, value) in members.iter_mut().filter(|(_, value)| *value == GAP) {
                *value = earlier.member(name).map_or("null", Node::written);
            }
            if members.iter().all(|(_, value)| *value != GAP) {
                break;
            }
        }
        let gaps = members.iter().filter(|(_, value)| *value == GAP);
        let unknown = gaps.map(|(name, _)| name.to_string()).collect();
        Some(FullRow { json: event::object(members.into_iter()).into(), unknown })
    }

    /// The row in `slot`, and then what it was before, under whichever key it had.
    fn lineage(&self, slot: usize) -> impl Iterator<Item = &Row> {
        let mut next = Some((slot, 0));
        // Only a log that contradicts itself can lead in a circle.
        let mut moves_left = self.claims.len();
        std::iter::from_fn(move || {
            let (slot, index) = next?;
            let version = self.histories[slot].get(index)?;
            let row = version.row.as_ref()?;
            next = match version.link {
                None => Some((slot, index + 1)),
                Some(_) if moves_left == 0 => None,
                Some(link) => {
                    moves_left -= 1;
                    let old_slot = self.deletes.get(&link).copied().flatten();
                    old_slot.and_then(|old| Some((old, self.histories[old].index_behind(link)?)))
                }
            };
            Some(row)
        })
    }

    pub(super) fn unknown_columns(&self, slot: usize) -> Vec<String> {
        let row = self.histories[slot].has_gaps().then(|| self.full_row(slot)).flatten();
        row.map(|row| row.unknown).unwrap_or_default()
    }

    /// The key of the first row that lacks the value of `column`.
    pub(super) fn first_key_that_lacks(&self, column: &str) -> Option<Key> {
        let lacks_it = |slot: &usize| self.unknown_columns(*slot).iter().any(|own| own == column);
        let slot = (0..self.histories.len()).find(lacks_it)?;
        Some(self.slots.keys().swap_remove(slot))
    }

    pub(super) fn into_final(self, run: &Run) -> Result<FinalRows> {
        // Gaps are filled first, while the rows that they are filled from are all in place.
        let searched = if self.has_had_gaps { self.histories.len() } else { 0 };
        let filled = run.map_in_parallel((0..searched).step_by(BLOCK), |first| {
            let slots = first..searched.min(first + BLOCK);
            let with_gaps = slots.filter(|slot| self.histories[*slot].has_gaps());
            Ok(Vec::from_iter(with_gaps.filter_map(|slot| Some((slot, self.full_row(slot)?)))))
        })?;
        let mut unknown = HashMap::default();
        let keys = LazyCell::new(|| self.slots.keys());
        for (slot, row) in filled.iter().flatten() {
            for column in &row.unknown {
                unknown.entry(column.clone()).or_insert_with(|| keys[*slot].clone());
            }
        }
        drop(keys);

        let filled = filled.into_iter().chain(repeat_with(Vec::new));
        let blocks =
            run.map_in_parallel(self.histories.into_blocks().zip(filled), |(block, filled)| {
                let mut filled = filled.into_iter().map(|(_, row)| row.json);
                let rows = block.into_iter().filter_map(History::into_latest_row);
                let json = |row: Row| if row.has_gaps() { filled.next() } else { Some(row.json) };
                Ok(rows.filter_map(json).collect())
            })?;
        Ok(FinalRows { blocks, unknown })
    }
}
