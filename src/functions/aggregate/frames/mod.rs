//! An aggregate as a window function: one result for each of many frames of rows.
//!
//! The frames are cut into blocks that span about as many rows as one frame is wide, and each block
//! is computed in the first of these ways that fits:
//!
//! 1. Frames that hardly overlap are accumulated one by one, as groups are.
//! 2. The accumulator may have a way of its own: see [`Accumulator::slide`]. Those whose state
//!    grows with their input all follow a [`Sweep`], which tells them the rows that enter and
//!    leave.
//! 3. States of a fixed size are combined in a binary tree: see [`trees`].
//!
//! What is left are frames that jump back and forth, and they take the first way.
//!
//! Whatever follows a `sweep` can keep the rows of the frame in order with `sorted_rows`, and count
//! their values with `tallies`.

mod sorted_rows;
mod sweep;
mod tallies;
mod trees;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;

pub(super) use self::sorted_rows::{Move, Permutation, SortedRows};
pub(super) use self::sweep::Sweep;
pub(super) use self::tallies::{Tallies, Tally};
use super::rows::{check_list_length, groups_of};
use super::{Accumulator, Aggregation};
use crate::Result;
use crate::data::{Batch, concat_arrays};
use crate::pipeline::{Reservation, Run};

/// The fewest frames of a block, but for the last.
const BLOCK_FRAMES: usize = if cfg!(debug_assertions) { 16 } else { 4096 };

/// Frames hardly overlap if a row is in no more than this many of them, on average.
const SLIGHT_OVERLAP: usize = 2;

/// About how many rows are held at a time, when each frame lists its own.
const PIECE_ROWS: usize = if cfg!(debug_assertions) { 64 } else { 1 << 16 };

/// About what the ranks, counts and indexes of a block take for each of its rows.
const INDEX_BYTES_PER_ROW: usize = 64;

/// What a value is taken to need in an array: a view, or the widest number.
const VALUE_BYTES: usize = 16;

/// Sets of rows. Each is a run of `parts` ranges in order, since EXCLUDE leaves gaps.
pub(crate) struct Frames {
    pub ranges: Vec<Range<u32>>,
    pub parts: usize,
}

impl Frames {
    pub(super) fn len(&self) -> usize {
        self.ranges.len() / self.parts
    }

    pub(super) fn get(&self, frame: usize) -> &[Range<u32>] {
        &self.ranges[frame * self.parts..][..self.parts]
    }

    /// Whether no bound ever moves back.
    pub(super) fn is_monotone(&self) -> bool {
        let mut successive = self.ranges.iter().zip(self.ranges.iter().skip(self.parts));
        successive.all(|(a, b)| a.start <= b.start && a.end <= b.end)
    }

    /// Renumbers the rows, for an input that has only those that pass `filter`.
    fn narrow(&mut self, filter: &BooleanBuffer) {
        let before = set_before(filter);
        for range in &mut self.ranges {
            *range = before[range.start as usize]..before[range.end as usize];
        }
    }

    /// Drops the frames that are empty or repeat the one before. Gives the new number of each
    /// frame, counted from 1, with 0 for an empty one.
    fn deduplicate(&mut self) -> UInt32Array {
        let mut kept = 0;
        let numbers = UInt32Array::from_iter_values((0..self.len()).map(|frame| {
            if self.get(frame).iter().all(Range::is_empty) {
                return 0;
            }
            if kept == 0 || self.get(kept - 1) != self.get(frame) {
                for part in 0..self.parts {
                    self.ranges.swap(kept * self.parts + part, frame * self.parts + part);
                }
                kept += 1;
            }
            kept as u32
        }));
        self.ranges.truncate(kept * self.parts);
        numbers
    }

    /// The rows spanned by the block that starts at the frame `first`, and its frames, counted from
    /// the first of those rows. A block has enough frames to pay for a pass over its rows.
    fn block_from(&self, first: usize) -> (Range<u32>, Self) {
        let extent = |frame| self.get(frame)[0].start..self.get(frame)[self.parts - 1].end;
        let mut span = extent(first);
        let mut count = 0;
        for next in (first..self.len()).map(extent) {
            let pays_for_its_rows = 2 * count >= span.len();
            let shares_no_rows = next.start >= span.end;
            if count >= BLOCK_FRAMES && (pays_for_its_rows || shares_no_rows) {
                break;
            }
            span = span.start.min(next.start)..span.end.max(next.end);
            count += 1;
        }
        let ranges = self.ranges[first * self.parts..][..count * self.parts].iter();
        let ranges = ranges.map(|range| range.start - span.start..range.end - span.start).collect();
        (span, Self { ranges, parts: self.parts })
    }
}

impl Aggregation {
    /// The result for each of `frames`, over those of its rows that pass `filter`. `inputs` has the
    /// arguments and then the ORDER BY keys, with the rows in the order of the window.
    pub(crate) fn over_frames(
        &self,
        mut inputs: Batch,
        filter: Option<&BooleanBuffer>,
        mut frames: Frames,
        run: &Run,
    ) -> Result<ArrayRef> {
        let mut memory = reserve(run, size_of_val(frames.ranges.as_slice()))?;
        if self.reads_order() {
            inputs.columns.push(places(inputs.rows));
        } else {
            inputs.columns.truncate(self.signature.parameters.len());
        }
        if let Some(filter) = filter {
            inputs = inputs.filter(filter)?;
            frames.narrow(filter);
        }
        let result_of_frame = frames.deduplicate();
        let result_of_no_rows = self.plain_groups(1).finish()?;
        let mut results = vec![result_of_no_rows];
        let mut done = 0;
        while done < frames.len() {
            run.check()?;
            let (span, frames) = frames.block_from(done);
            let inputs = inputs.slice(span.start as usize, span.len());
            done += frames.len();
            let block = Block { call: self, inputs, frames, run };
            let of_block = block.compute()?;
            memory.grow(result_bytes(&of_block))?;
            results.push(of_block);
        }
        let results = self.concat_results(results)?;
        // Rows that share a frame each get a copy of its list.
        let elements = results.as_list_opt::<i32>().map_or(0, |lists| {
            let length = |&result: &u32| lists.value_length(result as usize) as usize;
            result_of_frame.values().iter().map(length).sum()
        });
        check_list_length(elements)?;
        memory.grow((result_of_frame.len() + elements) * VALUE_BYTES)?;
        Ok(take(&results, &result_of_frame, None)?)
    }

    fn concat_results(&self, results: Vec<ArrayRef>) -> Result<ArrayRef> {
        check_list_length(results.iter().map(element_count).sum())?;
        concat_arrays(&results, &self.signature.returns)
    }

    /// As [`empty_groups`](Self::empty_groups), but the accumulator ignores DISTINCT.
    pub(super) fn plain_groups(&self, groups: usize) -> Box<dyn Accumulator> {
        let mut accumulator = self.create_plain();
        accumulator.create(groups);
        accumulator
    }
}

/// Frames that are computed together, none of them empty, and the rows that they span.
pub(crate) struct Block<'a> {
    pub call: &'a Aggregation,
    /// What an accumulator of the call is fed.
    pub inputs: Batch,
    pub frames: Frames,
    pub run: &'a Run,
}

impl Block<'_> {
    fn compute(&self) -> Result<ArrayRef> {
        let _indexes = reserve(self.run, self.inputs.rows * INDEX_BYTES_PER_ROW)?;
        let rows_of_frames: usize = self.frames.ranges.iter().map(Range::len).sum();
        if rows_of_frames <= SLIGHT_OVERLAP * self.inputs.rows {
            return self.one_by_one();
        }
        let plain = self.call.create_plain();
        match plain.slide(self)? {
            Some(results) => Ok(results),
            None if plain.grows_with_input() => self.one_by_one(),
            None if !self.call.is_distinct => trees::over_rows(self),
            None if self.frames.is_monotone() => trees::over_frames(self),
            None => self.one_by_one(),
        }
    }

    fn one_by_one(&self) -> Result<ArrayRef> {
        self.in_pieces(
            |frame, rows| rows.extend(self.frames.get(frame).iter().cloned().flatten()),
            |starts, rows: Vec<u32>| {
                let count = starts.len() - 1;
                let mut accumulator = self.call.create(count > 1);
                accumulator.create(count);
                let rows = self.inputs.take(&rows.into())?;
                accumulator.accumulate(&groups_of(&starts), &rows.columns)?;
                let _state = reserve(self.run, accumulator.bytes())?;
                accumulator.finish()
            },
        )
    }

    /// `choose` appends the rows that make the result of each frame in turn. `finish` gives the
    /// results of a few frames from their rows, which are laid out as in a
    /// [`RowsByGroup`](crate::data::RowsByGroup).
    pub(super) fn in_pieces<Row>(
        &self,
        mut choose: impl FnMut(usize, &mut Vec<Row>),
        finish: impl Fn(Vec<u32>, Vec<Row>) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        let mut frames = (0..self.frames.len()).peekable();
        let mut results = Vec::new();
        let mut memory = reserve(self.run, 0)?;
        while frames.peek().is_some() {
            let mut starts = vec![0];
            let mut rows = Vec::new();
            while let Some(frame) = frames.next_if(|_| rows.len() < PIECE_ROWS) {
                self.run.check()?;
                choose(frame, &mut rows);
                starts.push(rows.len() as u32);
            }
            let of_piece = finish(starts, rows)?;
            memory.grow(result_bytes(&of_piece))?;
            results.push(of_piece);
        }
        self.call.concat_results(results)
    }
}

fn reserve(run: &Run, bytes: usize) -> Result<Reservation> {
    let mut memory = run.reserve("window");
    memory.grow(bytes)?;
    Ok(memory)
}

/// Unlike [`Batch::bytes`], leaves out most of the text that `results` share with the input.
fn result_bytes(results: &ArrayRef) -> usize {
    let text = results.as_string_view_opt().map_or(0, |texts| {
        let held = texts.data_buffers().iter().map(|block| block.len()).sum();
        texts.total_buffer_bytes_used().min(held)
    });
    (results.len() + element_count(results)) * VALUE_BYTES + text
}

fn element_count(results: &ArrayRef) -> usize {
    results.as_list_opt::<i32>().map_or(0, |lists| lists.values().len())
}

/// The places of `rows` rows that are in order.
pub(super) fn places(rows: usize) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(0..rows as i64))
}

/// For each row and for the end, how many of the rows before it are set.
pub(super) fn set_before(rows: &BooleanBuffer) -> Vec<u32> {
    let running = rows.iter().scan(0, |count, is_set| {
        *count += u32::from(is_set);
        Some(*count)
    });
    [0].into_iter().chain(running).collect()
}
