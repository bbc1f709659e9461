//! Cuts the rows of a modification into the work for each segment. They come in the order of their
//! row numbers, so only one segment's are held at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Int64Type;

use super::keys::NewKeys;
use crate::catalog::{RowEdits, SegmentWriter, Table};
use crate::data::{Batch, Element, true_rows};
use crate::pipeline::{Iter, Reservation, Run};
use crate::sql::Modification;
use crate::{Error, Result};

pub(super) enum Task {
    /// The rows of a new segment.
    Add(Vec<Batch>),
    /// Of the segment at this place.
    Edit(usize, RowEdits),
}

pub(super) struct Tasks<'a> {
    modification: &'a Modification,
    table: &'a Table,
    writer: &'a SegmentWriter<'a>,
    /// Gone once they have ended or failed.
    rows: Option<Iter<Batch>>,
    ready: VecDeque<Task>,
    last_row: i64,
    /// How many rows it has taken in, to add, update or delete.
    pub changed_rows: usize,
    /// The place of the segment that is being edited, the number of its first row, and its edits.
    place: usize,
    first_row: usize,
    edits: Vec<Batch>,
    added: Vec<Batch>,
    added_rows: usize,
    added_bytes: usize,
    new_keys: Vec<NewKeys>,
    returned: Vec<Batch>,
    returned_memory: Reservation,
}

impl<'a> Tasks<'a> {
    pub fn new(
        modification: &'a Modification,
        table: &'a Table,
        writer: &'a SegmentWriter<'a>,
        rows: Iter<Batch>,
        run: &Run,
    ) -> Self {
        Self {
            modification,
            table,
            writer,
            rows: Some(rows),
            ready: VecDeque::new(),
            last_row: -1,
            changed_rows: 0,
            place: 0,
            first_row: 0,
            edits: Vec::new(),
            added: Vec::new(),
            added_rows: 0,
            added_bytes: 0,
            new_keys: modification.keys.iter().map(|_| NewKeys::default()).collect(),
            returned: Vec::new(),
            returned_memory: run.reserve("RETURNING"),
        }
    }

    /// What it has seen of each key, and the rows of RETURNING.
    pub fn finish(self) -> (Vec<NewKeys>, Vec<Batch>) {
        (self.new_keys, self.returned)
    }

    fn take_in(&mut self, batch: Batch) -> Result<()> {
        let modification = self.modification;
        let batch = self.first_mentions(batch)?;
        if batch.rows == 0 {
            return Ok(());
        }
        let is_broken = |(at, _): &&(usize, String)| batch.columns[*at].as_boolean().has_true();
        if let Some((_, message)) = modification.violations.iter().find(is_broken) {
            return Err(Error::value(message));
        }
        for (check, new) in modification.keys.iter().zip(&mut self.new_keys) {
            new.add(batch.project(&check.positions));
        }
        if modification.returned > 0 {
            let returned = Batch::new(batch.columns[..modification.returned].to_vec(), batch.rows);
            self.returned_memory.grow(self.returned.push_mut(returned).bytes())?;
        }
        let new = modification.row_number.map_or(batch.rows, |at| batch.columns[at].null_count());
        let old = batch.rows - new;
        self.changed_rows += batch.rows;
        if let Some(row_number) = modification.row_number {
            self.edit(batch.slice(0, old), row_number)?;
        }
        if new > 0 {
            let values = Vec::from_iter(modification.values.iter().flatten().copied());
            let rows = batch.slice(old, new).project(&values);
            self.add(if old > 0 { rows.compact() } else { rows });
        }
        Ok(())
    }

    /// Leaves out a row of the table that has come before, with another match of a join.
    fn first_mentions(&mut self, batch: Batch) -> Result<Batch> {
        let Some(row_number) = self.modification.row_number else { return Ok(batch) };
        let numbers = batch.columns[row_number].as_primitive::<Int64Type>();
        let mut is_in_order = true;
        let is_first = |number: Option<i64>| {
            let last = std::mem::replace(&mut self.last_row, number.unwrap_or(i64::MAX));
            is_in_order &= self.last_row >= last;
            number != Some(last)
        };
        let firsts: BooleanBuffer = numbers.iter().map(is_first).collect();
        if !is_in_order {
            return Err(Error::internal("the rows of a change are out of order"));
        }
        if firsts.count_set_bits() == batch.rows { Ok(batch) } else { batch.filter(&firsts) }
    }

    fn add(&mut self, rows: Batch) {
        self.added_rows += rows.rows;
        self.added_bytes += self.added.push_mut(rows).bytes();
        if self.writer.is_enough(self.added_rows, self.added_bytes) {
            self.end_additions();
        }
    }

    fn end_additions(&mut self) {
        if !self.added.is_empty() {
            self.ready.push_back(Task::Add(std::mem::take(&mut self.added)));
        }
        self.added_rows = 0;
        self.added_bytes = 0;
    }

    fn edit(&mut self, mut rows: Batch, row_number: usize) -> Result<()> {
        let only_checks =
            self.modification.is_deleted.is_none() && self.modification.updated.is_empty();
        while rows.rows > 0 && !only_checks {
            let end = self.first_row + self.table.segments[self.place].positions();
            let numbers = i64::reader(&rows.columns[row_number]);
            let within = numbers.partition_point(|&number| number < end as i64);
            self.edits.extend((within > 0).then(|| rows.slice(0, within)));
            rows = rows.slice(within, rows.rows - within);
            if rows.rows > 0 {
                self.end_edits()?;
                self.place += 1;
                self.first_row = end;
            }
        }
        Ok(())
    }

    fn end_edits(&mut self) -> Result<()> {
        let Modification { row_number, is_deleted, values, updated, .. } = self.modification;
        let Some(row_number) = row_number.filter(|_| !self.edits.is_empty()) else { return Ok(()) };
        let all = Batch::concat_like(&std::mem::take(&mut self.edits))?;
        let is_deleted = match is_deleted {
            Some(at) => true_rows(&all.columns[*at]),
            None => BooleanBuffer::new_unset(all.rows),
        };
        let positions = |rows: &Batch| -> ArrayRef {
            let numbers = rows.columns[row_number].as_primitive::<Int64Type>();
            Arc::new(numbers.unary::<_, Int64Type>(|number| number - self.first_row as i64))
        };
        let kept = all.filter(&!&is_deleted)?;
        let value = |&column: &usize| Some((column, kept.columns[values[column]?].clone()));
        let edits = RowEdits {
            deleted: positions(&all.filter(&is_deleted)?),
            updated: positions(&kept),
            values: updated.iter().filter_map(value).collect(),
        };
        self.ready.push_back(Task::Edit(self.place, edits));
        Ok(())
    }

    fn pull(&mut self) -> Result<Option<Task>> {
        while self.ready.is_empty()
            && let Some(rows) = &mut self.rows
        {
            match rows.next().transpose()? {
                Some(batch) => self.take_in(batch)?,
                None => {
                    self.rows = None;
                    self.end_edits()?;
                    self.end_additions();
                }
            }
        }
        Ok(self.ready.pop_front())
    }
}

/// An error is the last item.
impl Iterator for Tasks<'_> {
    type Item = Result<Task>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.pull();
        if next.is_err() {
            self.rows = None;
            self.ready.clear();
        }
        next.transpose()
    }
}
