//! The frame of each row: which rows of its partition a window function sees.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;

use crate::data::{SortOrder, Sorter};
use crate::plan::{Exclusion, Frame, FrameBound, FrameUnit};
use crate::{Error, Result};

pub(super) struct Frames<'a> {
    pub frame: Frame,
    /// For each row, the rows of its partition, and those that tie with it.
    pub partitions: &'a [Range<u32>],
    pub peers: &'a [Range<u32>],
    /// Of the one key that a RANGE offset needs.
    pub order: SortOrder,
}

impl Frames<'_> {
    /// [`Frame::parts`] ranges for each row. `operands` are those of the start and of the end:
    /// see [`Frame::operands`].
    pub fn compute(&self, [start, end]: &[Vec<ArrayRef>; 2]) -> Result<Vec<Range<u32>>> {
        let (starts, ends) =
            (self.edges(self.frame.start, start, false)?, self.edges(self.frame.end, end, true)?);
        let frames = starts.into_iter().zip(ends).map(|(start, end)| start.min(end)..end);
        let Some(exclusion) = self.frame.exclusion else { return Ok(frames.collect()) };
        let split = |((row, peers), frame): ((u32, &Range<u32>), Range<u32>)| {
            let (gap, kept) = match exclusion {
                Exclusion::CurrentRow => (row..row + 1, row..row),
                Exclusion::Group => (peers.clone(), row..row),
                Exclusion::Ties => (peers.clone(), row..row + 1),
            };
            let inside = |edge: u32| edge.clamp(frame.start, frame.end);
            [
                frame.start..inside(gap.start),
                inside(kept.start)..inside(kept.end),
                inside(gap.end)..frame.end,
            ]
        };
        Ok((0..).zip(self.peers).zip(frames).flat_map(split).collect())
    }

    /// For each row, the first row of its frame, or the one after the last.
    fn edges(&self, bound: FrameBound, operands: &[ArrayRef], is_end: bool) -> Result<Vec<u32>> {
        let edge = |rows: &Range<u32>| if is_end { rows.end } else { rows.start };
        let rows = self.partitions.iter().enumerate();
        let direction = match (bound, self.frame.unit) {
            (FrameBound::Unbounded, _) => return Ok(self.partitions.iter().map(edge).collect()),
            (FrameBound::CurrentRow, FrameUnit::Rows) => {
                return Ok(rows.map(|(row, _)| row as u32 + u32::from(is_end)).collect());
            }
            (FrameBound::CurrentRow, _) => return Ok(self.peers.iter().map(edge).collect()),
            (FrameBound::Preceding, _) => -1,
            (FrameBound::Following, _) => 1,
        };
        if operands[0].null_count() > 0 {
            return Err(Error::value("the offset of a window frame cannot be NULL"));
        }
        if self.frame.unit == FrameUnit::Range {
            return self.by_value(&operands[0], &operands[1], &operands[2], is_end);
        }
        let offsets = operands[0].as_primitive::<Int64Type>().values();
        if let Some(negative) = offsets.iter().find(|offset| **offset < 0) {
            return Err(negative_offset(&format!(", but is {negative}")));
        }
        let moved = |from: usize, row: usize| {
            (from as i64 + i64::from(is_end)).saturating_add(direction * offsets[row])
        };
        if self.frame.unit == FrameUnit::Rows {
            return Ok(rows
                .map(|(row, all)| moved(row, row).clamp(all.start.into(), all.end.into()) as u32)
                .collect());
        }
        let mut group_starts: Vec<u32> =
            self.peers.iter().map(|peers| peers.start).chain([self.peers.len() as u32]).collect();
        group_starts.dedup();
        let mut group = 0;
        let edge_of = |(row, partition): (usize, &Range<u32>)| {
            group += usize::from(group_starts[group + 1] as usize == row);
            let target = moved(group, row).clamp(0, group_starts.len() as i64 - 1);
            group_starts[target as usize].clamp(partition.start, partition.end)
        };
        Ok(rows.map(edge_of).collect())
    }

    /// Searches each partition for the row's `limit`. A NULL key has a NULL limit, which finds the
    /// other NULLs.
    fn by_value(
        &self,
        is_negative: &ArrayRef,
        limits: &ArrayRef,
        keys: &ArrayRef,
        is_end: bool,
    ) -> Result<Vec<u32>> {
        if is_negative.as_boolean().true_count() > 0 {
            return Err(negative_offset(""));
        }
        let both = arrow::compute::concat(&[keys, limits])?;
        let (sorter, count, mut previous) =
            (Sorter::new([(&both, self.order)])?, keys.len() as u32, 0);
        let edge = |(row, partition): (u32, &Range<u32>)| {
            let is_before = |other: u32| {
                sorter.compare(other, count + row)
                    < if is_end { Ordering::Greater } else { Ordering::Equal }
            };
            previous = first_not(is_before, partition.clone(), previous);
            previous
        };
        Ok((0..).zip(self.partitions).map(edge).collect())
    }
}

fn negative_offset(detail: &str) -> Error {
    Error::value(format!("the offset of a window frame cannot be negative{detail}"))
}

/// The first of `rows` that is not `before`. It is usually just past `guess`, so the search gallops
/// from there before it halves.
fn first_not(
    before: impl Fn(u32) -> bool,
    Range { mut start, mut end }: Range<u32>,
    guess: u32,
) -> u32 {
    if guess > start && guess <= end && before(guess - 1) {
        start = guess;
    }
    let mut step = 1;
    while step <= end - start {
        if before(start + step - 1) {
            (start, step) = (start + step, step.saturating_mul(2));
        } else {
            end = start + step - 1;
        }
    }
    while start < end {
        let middle = start + (end - start) / 2;
        if before(middle) { start = middle + 1 } else { end = middle }
    }
    start
}
