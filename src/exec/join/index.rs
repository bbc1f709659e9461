//! Finds the build rows that a probe row may match: the group with its keys, and within a large
//! group those rows that its inequalities allow.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::{BooleanBuffer, NullBuffer};

use super::condition::{Condition, Pairs};
use super::ordered::{Candidates, Order, extremes};
use crate::Result;
use crate::data::{Batch, KeyIndex, NO_GROUP, RowSizes, RowsByGroup};
use crate::eval::Evaluator;
use crate::pipeline::Run;

/// In smaller groups, to try every row costs less than to sort them.
const WORTH_SEARCHING: usize = 32;

/// The build rows, by key.
pub(super) struct Index {
    pub condition: Arc<Condition>,
    pub rows: Batch,
    pub row_sizes: RowSizes,
    groups: KeyIndex,
    /// `None` if each row has a key of its own, and so is its own group.
    members: Option<RowsByGroup>,
    order: Option<Order>,
}

/// Whether the average row is in a group that is worth searching.
fn has_large_groups(members: &RowsByGroup) -> bool {
    let sizes = members.starts.windows(2).map(|ends| (ends[1] - ends[0]) as usize);
    sizes.map(|size| size * size).sum::<usize>() > WORTH_SEARCHING * members.rows.len()
}

impl Index {
    /// An index that `is_for_existence` only tells whether a probe row has a match, so a few build
    /// rows may stand for all that have their key.
    pub fn new(
        rows: Batch,
        condition: &Arc<Condition>,
        is_for_existence: bool,
        run: &Run,
    ) -> Result<Self> {
        let keys = Evaluator::arrays(&condition.build_keys, &rows)?;
        // A row with a NULL in a key that is compared by `=` matches nothing, and is left out.
        let strict = keys.iter().zip(&condition.null_matches).filter(|(_, matches)| !**matches);
        let can_match =
            strict.fold(None, |so_far, (key, _)| NullBuffer::union(so_far.as_ref(), key.nulls()));
        let (groups, group_of_row) = KeyIndex::new(&keys, rows.rows, can_match.as_ref(), run)?;
        let mut index = Self {
            condition: condition.clone(),
            row_sizes: RowSizes::of(&rows),
            rows,
            groups,
            members: None,
            order: None,
        };
        let one_row_is_enough = is_for_existence && condition.is_only_keys();
        if let Some(group_of_row) = group_of_row.filter(|_| !one_row_is_enough) {
            index.arrange(&group_of_row, is_for_existence);
        }
        Ok(index)
    }

    /// Lists the members of each group. If an operand of an inequality fails, they stay as they
    /// came: another condition may guard it.
    fn arrange(&mut self, groups: &[u32], is_for_existence: bool) {
        let members = self.members.insert(RowsByGroup::new(groups, self.rows.rows));
        let Condition { inequalities, is_one_inequality, .. } = &*self.condition;
        if inequalities.is_empty() || !has_large_groups(members) {
            return;
        }
        if is_for_existence && *is_one_inequality {
            if let Ok(extremes) = extremes(&inequalities[0], &self.rows, groups) {
                *members = extremes;
            }
        } else if let Ok(Some((order, sorted))) = Order::new(inequalities, &self.rows, groups) {
            *members = sorted;
            self.order = Some(order);
        }
    }

    pub fn bytes(&self) -> usize {
        let member_words = self.members.as_ref().map_or(0, |all| all.starts.len() + all.rows.len());
        let order = self.order.as_ref().map_or(0, Order::bytes);
        self.groups.bytes() + self.row_sizes.bytes() + member_words * size_of::<u32>() + order
    }

    /// Whether the group of a probe row is the number of its only candidate.
    pub fn is_unique(&self) -> bool {
        self.members.is_none()
    }

    /// The group of candidates for each row of `probe`, or [`NO_GROUP`].
    pub fn find(&self, probe: &Batch) -> Result<Vec<u32>> {
        self.groups.find(&Evaluator::arrays(&self.condition.probe_keys, probe)?, probe.rows)
    }

    /// Those of each row of `probe`.
    pub fn candidates(&self, probe: &Batch) -> Result<Vec<Candidates>> {
        let whole = |group| Candidates { places: self.places(group), floor: i64::MIN };
        let mut all = Vec::from_iter(self.find(probe)?.into_iter().map(whole));
        if let Some(order) = &self.order {
            order.narrow(&mut all, &self.condition.inequalities, probe);
        }
        Ok(all)
    }

    /// Where the members of a group are, for [`row_at`](Self::row_at).
    #[inline]
    pub fn places(&self, group: u32) -> Range<usize> {
        if group == NO_GROUP {
            return 0..0;
        }
        match &self.members {
            Some(members) => members.range(group as usize),
            None => group as usize..group as usize + 1,
        }
    }

    #[inline]
    pub fn row_at(&self, place: usize) -> u32 {
        self.members.as_ref().map_or(place as u32, |members| members.rows[place])
    }

    /// Moves at `most` so many of the `candidates` of one probe row to `pairs`.
    #[inline]
    pub fn pair_up(
        &self,
        pairs: &mut Pairs,
        probe_row: usize,
        candidates: &mut Candidates,
        most: usize,
    ) {
        for _ in 0..most {
            let next = match &self.order {
                Some(order) => order.next(candidates),
                None => candidates.places.next(),
            };
            let Some(place) = next else { return };
            pairs.probe.push(probe_row as u32);
            pairs.build.push(self.row_at(place));
        }
    }

    /// Which rows of `probe` have a match. Candidates are tried in rounds, so a row with very many
    /// stops soon after its first.
    pub fn has_match(&self, probe: &Batch, batch_rows: usize, run: &Run) -> Result<BooleanBuffer> {
        if self.condition.is_only_keys() {
            let groups = self.find(probe)?;
            return Ok(BooleanBuffer::collect_bool(probe.rows, |row| groups[row] != NO_GROUP));
        }
        let mut is_matched = vec![false; probe.rows];
        let row_sizes = RowSizes::of(probe);
        let mut untried = Vec::from_iter(self.candidates(probe)?.into_iter().enumerate());
        loop {
            untried.retain(|(row, candidates)| !is_matched[*row] && !candidates.places.is_empty());
            if untried.is_empty() {
                return Ok(is_matched.into());
            }
            let tries_per_row = (batch_rows / untried.len()).max(1);
            let mut tried = Pairs::default();
            for (row, candidates) in &mut untried {
                self.pair_up(&mut tried, *row, candidates, tries_per_row);
            }
            while !tried.probe.is_empty() {
                run.check()?;
                let some = tried.take_batch(&row_sizes, &self.row_sizes);
                let pairs = self.condition.check(some, probe, &self.rows)?;
                pairs.probe.into_iter().for_each(|row| is_matched[row as usize] = true);
            }
        }
    }
}
