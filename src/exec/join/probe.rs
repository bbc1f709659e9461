//! Turns the matches of each probe batch into the rows that the kind of join gives.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{BooleanArray, UInt32Array, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};

use super::condition::Pairs;
use super::index::Index;
use super::mark::Unknowns;
use super::ordered::Candidates;
use super::{Alone, HashJoin};
use crate::data::{Batch, NO_GROUP, RowSizes, rows_that_fit, side_by_side};
use crate::exec::non_empty;
use crate::pipeline::{Elements, Reservation, Run, Source, source_of};
use crate::{Error, Result};

/// The build side, ready to be probed from many threads.
pub(super) struct Table {
    join: Arc<HashJoin>,
    index: Index,
    /// Those for the other alternatives of the condition, if it has any.
    other_indexes: Vec<Index>,
    unknowns: Option<Unknowns>,
    /// The output columns of the build side.
    output: Batch,
    /// Whether each build row has had a match. Empty unless build rows are given on their own.
    is_matched: Vec<AtomicBool>,
    run: Run,
    _memory: Reservation,
}

/// Which of some probe rows have a match, and for a mark with a test, which compared with a NULL.
pub(super) struct Verdicts {
    pub matched: BooleanBuffer,
    pub unknown: Option<BooleanBuffer>,
}

impl Verdicts {
    /// Adds the verdicts on the same rows from another chunk of the build side.
    pub fn absorb(&mut self, other: Self, is_single: bool) -> Result<()> {
        if is_single && (&self.matched & &other.matched).count_set_bits() > 0 {
            return Err(more_than_one_row());
        }
        self.matched = &self.matched | &other.matched;
        self.unknown = self.unknown.as_ref().zip(other.unknown).map(|(own, other)| own | &other);
        Ok(())
    }
}

impl HashJoin {
    /// What is given for the probe rows of `batch` on their own.
    pub(super) fn alone(
        &self,
        batch: &Batch,
        Verdicts { matched, unknown }: Verdicts,
    ) -> Result<Batch> {
        let mut output = batch.project(&self.probe_output);
        match self.probe_alone {
            Alone::Matched => output.filter(&matched),
            Alone::Unmatched => {
                let unmatched = output.filter(&!&matched)?;
                let padding = self.build_output.iter().map(|&column| {
                    new_null_array(&self.build_types[column].storage(), unmatched.rows)
                });
                let padding = Batch::new(padding.collect(), unmatched.rows);
                Ok(side_by_side(unmatched, padding))
            }
            Alone::Marked | Alone::Nothing => {
                let nulls = unknown.map(|unknown| NullBuffer::new(&matched | &!&unknown));
                output.columns.push(Arc::new(BooleanArray::new(matched, nulls)));
                Ok(output)
            }
        }
    }
}

impl Table {
    pub fn new(
        join: Arc<HashJoin>,
        rows: Batch,
        mut memory: Reservation,
        run: &Run,
    ) -> Result<Self> {
        let tracked = if join.build_alone == Alone::Nothing { 0 } else { rows.rows };
        let unknowns = join.mark_test.as_ref().map(|test| test.index(&rows, run)).transpose()?;
        let output = rows.project(&join.build_output);
        let index_for =
            |condition| Index::new(rows.clone(), condition, join.asks_only_existence(), run);
        let mut indexes = join.alternatives.iter().map(index_for).collect::<Result<Vec<_>>>()?;
        let index_bytes: usize = indexes.iter().map(Index::bytes).sum();
        memory.grow(index_bytes + unknowns.as_ref().map_or(0, Unknowns::bytes) + tracked)?;
        Ok(Self {
            index: indexes.remove(0),
            other_indexes: indexes,
            join,
            unknowns,
            output,
            is_matched: iter::repeat_with(AtomicBool::default).take(tracked).collect(),
            run: run.clone(),
            _memory: memory,
        })
    }

    fn index_of(&self, alternative: usize) -> &Index {
        alternative.checked_sub(1).map_or(&self.index, |other| &self.other_indexes[other])
    }

    pub fn probe(self: &Arc<Self>, batch: Batch) -> Result<Elements<Batch>> {
        self.probe_rows(batch, true)
    }

    /// As [`probe`](Self::probe), for a table of only one chunk of the build side. Another
    /// chunk may match a probe row too, so none is given on its own.
    pub fn probe_chunk(self: &Arc<Self>, batch: Batch) -> Result<Elements<Batch>> {
        self.probe_rows(batch, false)
    }

    fn probe_rows(self: &Arc<Self>, batch: Batch, is_whole: bool) -> Result<Elements<Batch>> {
        let join = &self.join;
        let only = |batch: Batch| -> Result<Elements<Batch>> {
            Ok(Box::new(non_empty(batch).map(Ok).into_iter()))
        };
        if join.asks_only_existence() {
            return if is_whole {
                only(join.alone(&batch, self.verdicts(&batch)?)?)
            } else {
                Ok(Box::new(iter::empty()))
            };
        }
        let is_only_keys = self.other_indexes.is_empty() && self.index.condition.is_only_keys();
        if is_only_keys && !join.gives_pairs {
            self.mark_groups(&self.index.find(&batch)?);
            return Ok(Box::new(iter::empty()));
        }
        if is_whole && is_only_keys && self.index.is_unique() {
            let groups = self.index.find(&batch)?;
            return match self.index.row_sizes.is_small() {
                true => only(self.by_lookup(&batch, groups)?),
                false => Ok(self.by_lookup_in_pieces(batch, groups)),
            };
        }
        let is_matched = vec![false; batch.rows];
        Ok(Box::new(Matches {
            table: self.clone(),
            row_sizes: RowSizes::of(&batch),
            waiting: Pairs::default(),
            alternative: 0,
            candidates: self.index.candidates(&batch)?,
            batch,
            row: 0,
            is_matched,
            owes_unmatched: is_whole && join.probe_alone == Alone::Unmatched,
        }))
    }

    pub fn verdicts(&self, batch: &Batch) -> Result<Verdicts> {
        let join = &self.join;
        let mut matched = self.index.has_match(batch, join.batch_rows, &self.run)?;
        for index in &self.other_indexes {
            matched = &matched | &index.has_match(batch, join.batch_rows, &self.run)?;
        }
        let test = join.mark_test.as_ref().zip(self.unknowns.as_ref());
        let unknown = test.map(|(test, unknowns)| {
            test.unknown(unknowns, batch, &matched, join.batch_rows, &self.run)
        });
        Ok(Verdicts { unknown: unknown.transpose()?, matched })
    }

    /// Each probe row has at most one match, the build row numbered as its group. The probe's
    /// order is kept, and its columns are not copied unless rows are dropped.
    fn by_lookup(&self, batch: &Batch, mut build_rows: Vec<u32>) -> Result<Batch> {
        let found = BooleanBuffer::collect_bool(batch.rows, |row| build_rows[row] != NO_GROUP);
        if !self.is_matched.is_empty() {
            self.mark_groups(&build_rows);
        }
        let probe = batch.project(&self.join.probe_output);
        if self.join.probe_alone == Alone::Unmatched {
            // The index of a row with no match is NULL, but is kept within bounds all the same.
            build_rows.iter_mut().for_each(|row| *row = if *row == NO_GROUP { 0 } else { *row });
            let build_rows = UInt32Array::new(build_rows.into(), Some(NullBuffer::new(found)));
            return Ok(side_by_side(probe, self.output.take(&build_rows)?));
        }
        let build_rows: Vec<u32> = found.set_indices().map(|row| build_rows[row]).collect();
        Ok(side_by_side(probe.filter(&found)?, self.output.take(&build_rows.into())?))
    }

    /// As [`by_lookup`](Self::by_lookup), in smaller batches, since the build rows are long.
    fn by_lookup_in_pieces(self: &Arc<Self>, batch: Batch, groups: Vec<u32>) -> Elements<Batch> {
        let table = self.clone();
        let mut done = 0_usize;
        let pieces = iter::from_fn(move || {
            let start = done;
            done +=
                rows_that_fit(groups[start..].iter().map(|&row| table.index.row_sizes.row(row)));
            (start < done).then(|| {
                table.by_lookup(&batch.slice(start, done - start), groups[start..done].to_vec())
            })
        });
        Box::new(pieces.filter_map(|piece| piece.map(non_empty).transpose()))
    }

    fn was_matched(&self, row: u32) -> bool {
        self.is_matched[row as usize].load(Ordering::Relaxed)
    }

    fn mark(&self, row: u32) {
        self.is_matched[row as usize].store(true, Ordering::Relaxed);
    }

    fn mark_groups(&self, groups: &[u32]) {
        for places in groups.iter().map(|&group| self.index.places(group)) {
            // If the first is marked, whoever marked it marks the others too.
            if !places.is_empty() && !self.was_matched(self.index.row_at(places.start)) {
                places.for_each(|place| self.mark(self.index.row_at(place)));
            }
        }
    }

    /// The build rows that are given on their own. All probing must have ended.
    pub fn build_rows_alone(self: Arc<Self>) -> Source<Batch> {
        let count = self.output.rows;
        let step = self.join.batch_rows;
        source_of((0..count).step_by(step), move |start| {
            let wants_matched = self.join.build_alone == Alone::Matched;
            let rows = (start as u32..count.min(start + step) as u32)
                .filter(|&row| self.was_matched(row) == wants_matched);
            let build = self.output.take(&rows.collect::<Vec<_>>().into())?;
            let padding = self
                .join
                .probe_output_types
                .iter()
                .map(|ty| new_null_array(&ty.storage(), build.rows));
            let padding = Batch::new(padding.collect(), build.rows);
            Ok(non_empty(side_by_side(padding, build)).map(Ok))
        })
    }
}

/// The output for one probe batch in the general case: its pairs, then its unmatched rows.
struct Matches {
    table: Arc<Table>,
    batch: Batch,
    row_sizes: RowSizes,
    /// The number of the alternative that is being tried, and its candidates for each row.
    alternative: usize,
    candidates: Vec<Candidates>,
    /// Candidates that were found, but would have made the last batch too large.
    waiting: Pairs,
    /// The probe row that the next candidate is for.
    row: usize,
    is_matched: Vec<bool>,
    /// Whether the unmatched rows are still to be given, after the pairs.
    owes_unmatched: bool,
}

impl Matches {
    fn next_candidates(&mut self) -> Pairs {
        let index = self.table.index_of(self.alternative);
        let room = self.table.join.batch_rows;
        let mut pairs = Pairs::default();
        while self.row < self.batch.rows && pairs.probe.len() < room {
            let candidates = &mut self.candidates[self.row];
            let room_left = room - pairs.probe.len();
            index.pair_up(&mut pairs, self.row, candidates, room_left);
            self.row += usize::from(candidates.places.is_empty());
        }
        pairs
    }

    fn has_candidates(&self) -> bool {
        self.row < self.batch.rows || !self.waiting.probe.is_empty()
    }

    fn pairs(&mut self) -> Result<Option<Batch>> {
        if !self.has_candidates() {
            self.alternative += 1;
            self.candidates = self.table.index_of(self.alternative).candidates(&self.batch)?;
            self.row = 0;
        }
        if self.waiting.probe.is_empty() {
            self.waiting = self.next_candidates();
        }
        let candidates = self.waiting.take_batch(&self.row_sizes, &self.table.index.row_sizes);
        let table = &self.table;
        let join = &self.table.join;
        table.run.check()?;
        let index = table.index_of(self.alternative);
        let pairs = index.condition.check(candidates, &self.batch, &index.rows)?;
        if !table.is_matched.is_empty() {
            pairs.build.iter().for_each(|&row| table.mark(row));
        }
        if join.probe_alone == Alone::Unmatched {
            for &row in &pairs.probe {
                let was_matched = std::mem::replace(&mut self.is_matched[row as usize], true);
                if was_matched && join.is_single {
                    return Err(more_than_one_row());
                }
            }
        }
        if !join.gives_pairs || pairs.probe.is_empty() {
            return Ok(None);
        }
        let probe = self.batch.project(&join.probe_output).take(&pairs.probe.into())?;
        Ok(Some(side_by_side(probe, table.output.take(&pairs.build.into())?)))
    }

    fn unmatched(&self) -> Result<Option<Batch>> {
        let verdicts = Verdicts { matched: self.is_matched[..].into(), unknown: None };
        self.table.join.alone(&self.batch, verdicts).map(non_empty)
    }
}

impl Iterator for Matches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        while self.has_candidates() || self.alternative < self.table.other_indexes.len() {
            if let Some(batch) = self.pairs().transpose() {
                return Some(batch);
            }
        }
        if !self.owes_unmatched {
            return None;
        }
        self.owes_unmatched = false;
        self.unmatched().transpose()
    }
}

pub(crate) fn more_than_one_row() -> Error {
    Error::value("a subquery used as a value gave more than one row")
        .with_hint("aggregate it, or add ORDER BY and LIMIT 1".to_owned())
}
