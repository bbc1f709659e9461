//! An aggregate as a window function: one result for each of many ranges of rows.
//!
//! The frames are cut into blocks that span about as many rows as one frame is wide, and each block
//! is computed in the first of these ways that fits:
//!
//! 1. Frames that hardly overlap are accumulated one by one, as groups are.
//! 2. Under DISTINCT, each row goes to the frames in which it is the first of its kind.
//! 3. The accumulator may have a way of its own: see [`Accumulator::slide`].
//! 4. States of a fixed size are combined from the nodes of a segment tree.
//!
//! What is left, such as `list`, has to look at every row of every frame, and takes the first way.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;

use super::{Accumulator, Aggregation};
use crate::Result;
use crate::data::{Batch, GroupTable, Type, concat_arrays};
use crate::pipeline::Run;

/// The fewest frames of a block, but for the last.
const BLOCK_FRAMES: usize = if cfg!(debug_assertions) { 16 } else { 4096 };

/// Frames hardly overlap if a row is in no more than this many of them, on average.
const SLIGHT_OVERLAP: usize = 2;

/// About how many rows are accumulated at a time, when frames are taken one by one.
const PIECE_ROWS: usize = if cfg!(debug_assertions) { 64 } else { 1 << 16 };

impl Aggregation {
    /// The result for each of `frames`, over those of its rows that pass `filter`. `inputs` has the
    /// arguments and then the ORDER BY keys, with the rows in the order of the window.
    pub(crate) fn over_frames(
        &self,
        inputs: &Batch,
        filter: Option<&BooleanBuffer>,
        frames: &[Range<u32>],
        run: &Run,
    ) -> Result<ArrayRef> {
        let (frames, result_of_frame) = distinct_frames(frames, filter);
        let inputs = self.passing(inputs, filter)?;
        let mut results = vec![self.with_groups(1).finish()?];
        let mut rest = frames.as_slice();
        while !rest.is_empty() {
            run.check()?;
            let (length, span) = next_block(rest);
            let rebased = |frame: &Range<u32>| frame.start - span.start..frame.end - span.start;
            let block: Vec<_> = rest[..length].iter().map(rebased).collect();
            results.push(self.block(
                &inputs.slice(span.start as usize, span.len()),
                &block,
                run,
            )?);
            rest = &rest[length..];
        }
        Ok(take(&concat_arrays(&results, &self.signature.returns)?, &result_of_frame, None)?)
    }

    /// As [`over_frames`](Self::over_frames) for frames with gaps, each a run of `parts` ranges.
    pub(crate) fn over_split_frames(
        &self,
        inputs: &Batch,
        filter: Option<&BooleanBuffer>,
        mut ranges: Vec<Range<u32>>,
        parts: usize,
        run: &Run,
    ) -> Result<ArrayRef> {
        if let Some(before) = filter.map(set_before) {
            for range in &mut ranges {
                *range = before[range.start as usize]..before[range.end as usize];
            }
        }
        let inputs = self.passing(inputs, filter)?;
        if self.is_distinct || self.create_plain().grows_with_input() {
            self.one_by_one(&inputs, &ranges, parts, run)
        } else {
            self.by_segment_tree(&inputs, &ranges, parts, run)
        }
    }

    /// What the accumulator reads of the rows that pass `filter`.
    fn passing(&self, inputs: &Batch, filter: Option<&BooleanBuffer>) -> Result<Batch> {
        let mut inputs = inputs.clone();
        match self.reads_order() {
            true => inputs.columns.push(places(inputs.rows)),
            false => inputs.columns.truncate(self.signature.parameters.len()),
        }
        match filter {
            Some(filter) => inputs.filter(filter),
            None => Ok(inputs),
        }
    }

    fn with_groups(&self, groups: usize) -> Box<dyn Accumulator> {
        let mut accumulator = self.create_plain();
        accumulator.create(groups);
        accumulator
    }

    fn block(&self, inputs: &Batch, frames: &[Range<u32>], run: &Run) -> Result<ArrayRef> {
        if frames.iter().map(Range::len).sum::<usize>() > SLIGHT_OVERLAP * inputs.rows {
            let plain = self.create_plain();
            if self.is_distinct {
                if is_monotone(frames) && !plain.grows_with_input() {
                    return self.by_first_rows(inputs, frames, run);
                }
            } else if let Some(results) = plain.slide(self, inputs, frames, run)? {
                return Ok(results);
            } else if !plain.grows_with_input() {
                return self.by_segment_tree(inputs, frames, 1, run);
            }
        }
        self.one_by_one(inputs, frames, 1, run)
    }

    fn one_by_one(
        &self,
        inputs: &Batch,
        ranges: &[Range<u32>],
        parts: usize,
        run: &Run,
    ) -> Result<ArrayRef> {
        let (mut frames, mut results) = (ranges.chunks(parts).peekable(), Vec::new());
        while frames.peek().is_some() {
            run.check()?;
            let (mut piece, mut count) = (Feed::default(), 0);
            while let Some(frame) = frames.next_if(|_| piece.rows.len() < PIECE_ROWS) {
                frame.iter().cloned().flatten().for_each(|row| piece.push(row, count));
                count += 1;
            }
            let mut accumulator = self.create(count > 1);
            accumulator.create(count as usize);
            accumulator.accumulate(&piece.groups, &inputs.take(&piece.rows.into())?.columns)?;
            results.push(accumulator.finish()?);
        }
        concat_arrays(&results, &self.signature.returns)
    }

    /// Builds a tree over the rows from the leaves up. A range is at most two nodes of each level.
    fn by_segment_tree(
        &self,
        inputs: &Batch,
        ranges: &[Range<u32>],
        parts: usize,
        run: &Run,
    ) -> Result<ArrayRef> {
        let mut leaves = self.with_groups(inputs.rows);
        leaves.accumulate(&Vec::from_iter(0..inputs.rows as u32), &inputs.columns)?;
        let mut nodes = Batch::new(leaves.save()?, inputs.rows);
        let mut results = self.with_groups(ranges.len() / parts);
        for level in 0..height(ranges) {
            run.check()?;
            if level > 0 {
                let mut parents = self.with_groups(nodes.rows.div_ceil(2));
                parents.combine(parents_of(nodes.rows).values(), &nodes.columns)?;
                nodes = Batch::new(parents.save()?, nodes.rows.div_ceil(2));
            }
            let mut feed = Feed::default();
            for (group, frame) in (0..).zip(ranges.chunks(parts)) {
                for range in frame {
                    covering_nodes(range, level).for_each(|node| feed.push(node, group));
                }
            }
            results.combine(&feed.groups, &nodes.take(&feed.rows.into())?.columns)?;
        }
        results.finish()
    }

    /// Among monotone frames, those in which a row is the first of its kind are a range. The row
    /// goes to the nodes that cover the range in a tree over the frames, and each node passes what
    /// it has down to its children.
    fn by_first_rows(&self, inputs: &Batch, frames: &[Range<u32>], run: &Run) -> Result<ArrayRef> {
        let types = &self.signature.parameters;
        let arguments = Batch::new(inputs.columns[..types.len()].to_vec(), inputs.rows);
        let starting_after = |row: u32| frames.partition_point(|frame| frame.start <= row) as u32;
        let mut reach: Vec<Range<u32>> = (0..inputs.rows as u32)
            .map(|row| frames.partition_point(|frame| frame.end <= row) as u32..starting_after(row))
            .collect();
        for (row, next) in Neighbours::new(&arguments, types)?.next.into_iter().enumerate() {
            let covered_until = reach[row].end;
            if let Some(later) = reach.get_mut(next as usize) {
                later.start = later.start.max(covered_until);
            }
        }
        let mut above: Option<Box<dyn Accumulator>> = None;
        for level in (0..height(&reach)).rev() {
            run.check()?;
            let count = frames.len().div_ceil(1 << level);
            let mut nodes = self.with_groups(count);
            if let Some(parents) = above {
                let inherited = Batch::new(parents.save()?, count.div_ceil(2));
                let inherited = inherited.take(&parents_of(count))?;
                nodes.combine(&Vec::from_iter(0..count as u32), &inherited.columns)?;
            }
            let mut feed = Feed::default();
            for (row, frames) in (0..).zip(&reach) {
                covering_nodes(frames, level).for_each(|node| feed.push(row, node));
            }
            nodes.accumulate(&feed.groups, &inputs.take(&feed.rows.into())?.columns)?;
            above = Some(nodes);
        }
        above.unwrap_or_else(|| self.with_groups(frames.len())).finish()
    }
}

/// Which rows go to which groups.
#[derive(Default)]
struct Feed {
    rows: Vec<u32>,
    groups: Vec<u32>,
}

impl Feed {
    fn push(&mut self, row: u32, group: u32) {
        self.rows.push(row);
        self.groups.push(group);
    }
}

/// Which rows are equal to which.
pub(super) struct Neighbours {
    /// For each row, a number that it shares with its equals, below the number of rows.
    pub value: Vec<u32>,
    /// For each row, the next one that is equal to it, or `u32::MAX`.
    pub next: Vec<u32>,
}

impl Neighbours {
    pub fn new(rows: &Batch, types: &[Type]) -> Result<Self> {
        let mut table = GroupTable::new(types);
        let value = table.insert(&rows.columns, rows.rows)?;
        let (mut upcoming, mut next) = (vec![u32::MAX; table.len()], vec![0; rows.rows]);
        for (row, &value) in value.iter().enumerate().rev() {
            next[row] = std::mem::replace(&mut upcoming[value as usize], row as u32);
        }
        Ok(Self { value, next })
    }
}

/// The places of `rows` rows that are in order.
pub(super) fn places(rows: usize) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(0..rows as i64))
}

/// Whether neither bound ever moves back.
pub(super) fn is_monotone(frames: &[Range<u32>]) -> bool {
    frames.is_sorted_by(|a, b| a.start <= b.start && a.end <= b.end)
}

/// For each row and for the end, how many of the rows before it are set.
pub(super) fn set_before(rows: &BooleanBuffer) -> Vec<u32> {
    let running = rows.iter().scan(0, |count, is_set| {
        *count += u32::from(is_set);
        Some(*count)
    });
    [0].into_iter().chain(running).collect()
}

/// The frames as ranges of the rows that pass `filter`, without empty ones and repeats. With them,
/// for each of `frames`, which it has become: counted from 1, with 0 for the empty frame.
fn distinct_frames(
    frames: &[Range<u32>],
    filter: Option<&BooleanBuffer>,
) -> (Vec<Range<u32>>, UInt32Array) {
    let passing = filter.map(set_before);
    let renumbered = |row: u32| passing.as_ref().map_or(row, |passing| passing[row as usize]);
    let mut distinct = Vec::new();
    let numbers = UInt32Array::from_iter_values(frames.iter().map(|frame| {
        if frame.is_empty() || renumbered(frame.start) == renumbered(frame.end) {
            return 0;
        }
        let frame = renumbered(frame.start)..renumbered(frame.end);
        distinct.extend((distinct.last() != Some(&frame)).then_some(frame));
        distinct.len() as u32
    }));
    (distinct, numbers)
}

/// How many of `frames` make the next block, and the rows that they span. A block has enough frames
/// to pay for a pass over its rows.
fn next_block(frames: &[Range<u32>]) -> (usize, Range<u32>) {
    let mut span = frames[0].clone();
    for (count, frame) in frames.iter().enumerate() {
        if count >= BLOCK_FRAMES && (2 * count >= span.len() || frame.start >= span.end) {
            return (count, span);
        }
        span = span.start.min(frame.start)..span.end.max(frame.end);
    }
    (frames.len(), span)
}

/// How many levels of a binary tree have a node that fits in one of `ranges`.
fn height(ranges: &[Range<u32>]) -> u32 {
    ranges.iter().map(Range::len).max().and_then(usize::checked_ilog2).map_or(0, |top| top + 1)
}

fn parents_of(nodes: usize) -> UInt32Array {
    UInt32Array::from_iter_values((0..nodes as u32).map(|node| node / 2))
}

/// The nodes of `level` that lie within the range of `leaves` while their parents do not.
fn covering_nodes(leaves: &Range<u32>, level: u32) -> impl Iterator<Item = u32> {
    let (start, end) = (leaves.start.div_ceil(1 << level), leaves.end >> level);
    let left = (start < end && start % 2 == 1).then_some(start);
    left.into_iter().chain((start < end && end % 2 == 1).then(|| end - 1))
}
