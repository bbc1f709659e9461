//! The frame of each row: which rows of its partition a window function sees.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;

use crate::data::{RankedBits, SortOrder, Sorter};
use crate::plan::{Exclusion, Frame, FrameBound, FrameUnit};
use crate::{Error, Result};

/// The operands of a RANGE offset, by their positions: see [`Frame::operands`].
const IS_NEGATIVE: usize = 0;
pub(super) const MOVED_KEY: usize = 1;
pub(super) const OWN_KEY: usize = 2;

/// Given the operands of a RANGE offset and whether it ends the frame, finds each row's edge.
type EdgesByValue<'a> = dyn Fn(&[ArrayRef], bool) -> Result<Vec<u32>> + 'a;

/// The operands of the start of a frame, and of its end.
pub(super) struct Bounds<T> {
    pub start: Vec<T>,
    pub end: Vec<T>,
}

/// What is needed to find the frames of some consecutive rows.
pub(super) struct Frames<'a> {
    pub frame: Frame,
    /// For each row, the rows of its partition, and those that tie with it.
    pub partitions: &'a [Range<u32>],
    pub peers: &'a [Range<u32>],
    pub first_row: u32,
    /// Gives the rows that start a group of peers. Only a GROUPS offset calls it.
    pub peer_starts: &'a dyn Fn() -> Arc<RankedBits>,
    pub by_value: &'a EdgesByValue<'a>,
}

impl Frames<'_> {
    /// The frame of each row, as [`Frame::parts`] consecutive ranges.
    pub fn compute(&self, operands: &Bounds<ArrayRef>) -> Result<Vec<Range<u32>>> {
        let starts = self.edges(self.frame.start, &operands.start, false)?;
        let ends = self.edges(self.frame.end, &operands.end, true)?;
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
        Ok((self.first_row..).zip(self.peers).zip(frames).flat_map(split).collect())
    }

    /// For each row, the first row of its frame, or the one after the last.
    fn edges(&self, bound: FrameBound, operands: &[ArrayRef], is_end: bool) -> Result<Vec<u32>> {
        let edge = |rows: &Range<u32>| if is_end { rows.end } else { rows.start };
        let rows = (self.first_row..).zip(self.partitions);
        let direction = match (bound, self.frame.unit) {
            (FrameBound::Unbounded, _) => return Ok(self.partitions.iter().map(edge).collect()),
            (FrameBound::CurrentRow, FrameUnit::Rows) => {
                return Ok(rows.map(|(row, _)| row + u32::from(is_end)).collect());
            }
            (FrameBound::CurrentRow, _) => return Ok(self.peers.iter().map(edge).collect()),
            (FrameBound::Preceding, _) => -1,
            (FrameBound::Following, _) => 1,
        };
        if operands[0].null_count() > 0 {
            return Err(Error::value("the offset of a window frame cannot be NULL"));
        }
        if self.frame.unit == FrameUnit::Range {
            if operands[IS_NEGATIVE].as_boolean().true_count() > 0 {
                return Err(negative_offset(""));
            }
            return (self.by_value)(operands, is_end);
        }
        let offsets = operands[0].as_primitive::<Int64Type>().values();
        if let Some(negative) = offsets.iter().find(|offset| **offset < 0) {
            return Err(negative_offset(&format!(", but is {negative}")));
        }
        // `from` is the number of the row, or of its group of peers. An end lies one past it.
        let moved = |from: u32, row: u32| {
            (i64::from(from) + i64::from(is_end))
                .saturating_add(direction * offsets[(row - self.first_row) as usize])
        };
        if self.frame.unit == FrameUnit::Rows {
            return Ok(rows
                .map(|(row, all)| moved(row, row).clamp(all.start.into(), all.end.into()) as u32)
                .collect());
        }
        let starts = (self.peer_starts)();
        let edge_of = |(row, partition): (u32, &Range<u32>)| {
            let own_group = starts.before(row + 1) - 1;
            let target = moved(own_group, row).clamp(0, u32::MAX.into());
            starts.nth(target as u32).clamp(partition.start, partition.end)
        };
        Ok(rows.map(edge_of).collect())
    }
}

/// Searches the sorted `keys` for each of `limits`, `within` that limit's range of them. A start
/// is the first key that is not before its limit, and an end the first that is after it.
///
/// A NULL key has a NULL limit, which finds the other NULLs.
pub(super) fn search(
    keys: &ArrayRef,
    order: SortOrder,
    limits: &ArrayRef,
    within: impl Iterator<Item = Range<u32>>,
    is_end: bool,
) -> Result<Vec<u32>> {
    let both = arrow::compute::concat(&[keys, limits])?;
    let sorter = Sorter::new([(&both, order)])?;
    let stop_at = if is_end { Ordering::Greater } else { Ordering::Equal };
    let mut previous = 0;
    let edge = |(limit, within): (u32, Range<u32>)| {
        let is_before = |key: u32| sorter.compare(key, limit) < stop_at;
        previous = first_not(is_before, within, previous);
        previous
    };
    Ok((keys.len() as u32..both.len() as u32).zip(within).map(edge).collect())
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
            start += step;
            step = step.saturating_mul(2);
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
