//! Frames for states of a fixed size, which can be combined but not taken apart.
//!
//! A range of the leaves of a binary tree is at most two nodes of each level. Only one level is
//! held at a time, as the groups of an accumulator.

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};

use super::{Block, Move, Sweep, reserve};
use crate::Result;
use crate::data::Batch;
use crate::functions::aggregate::Accumulator;

/// A segment tree: the leaves are the rows, and each frame combines the nodes that cover it.
pub(super) fn over_rows(Block { call, inputs, frames, run }: &Block) -> Result<ArrayRef> {
    let mut leaves = call.plain_groups(inputs.rows);
    leaves.accumulate(&Vec::from_iter(0..inputs.rows as u32), &inputs.columns)?;
    let mut nodes = Batch::new(leaves.save()?, inputs.rows);
    let mut results = call.plain_groups(frames.len());
    let _states = reserve(run, 2 * leaves.bytes() + results.bytes())?;
    for level in 0..height(frames.ranges.iter()) {
        run.check()?;
        if level > 0 {
            let mut parents = call.plain_groups(nodes.rows.div_ceil(2));
            parents.combine(parents_of(nodes.rows).values(), &nodes.columns)?;
            nodes = Batch::new(parents.save()?, nodes.rows.div_ceil(2));
        }
        let mut covering = Vec::new();
        let mut groups = Vec::new();
        for (index, range) in frames.ranges.iter().enumerate() {
            covering.extend(covering_nodes(range, level));
            groups.resize(covering.len(), (index / frames.parts) as u32);
        }
        results.combine(&groups, &nodes.take(&covering.into())?.columns)?;
    }
    results.finish()
}

/// The leaves are the frames. A row goes to the nodes that cover the frames in which it counts, and
/// each node passes what it has down to its children. So no row is ever taken back.
pub(super) fn over_frames(block: &Block) -> Result<ArrayRef> {
    let Block { call, inputs, frames, run } = block;
    let stays = stays(block)?;
    let mut above: Option<Box<dyn Accumulator>> = None;
    for level in (0..height(stays.iter().map(|stay| &stay.frames))).rev() {
        run.check()?;
        let count = frames.len().div_ceil(1 << level);
        let mut nodes = call.plain_groups(count);
        let _states = reserve(run, size_of_val(stays.as_slice()) + 2 * nodes.bytes())?;
        if let Some(parents) = above {
            let inherited = Batch::new(parents.save()?, count.div_ceil(2));
            let inherited = inherited.take(&parents_of(count))?;
            nodes.combine(&Vec::from_iter(0..count as u32), &inherited.columns)?;
        }
        let mut covering = Vec::new();
        let mut rows = Vec::new();
        for stay in &stays {
            covering.extend(covering_nodes(&stay.frames, level));
            rows.resize(covering.len(), stay.row);
        }
        nodes.accumulate(&covering, &inputs.take(&rows.into())?.columns)?;
        above = Some(nodes);
    }
    above.unwrap_or_else(|| call.plain_groups(frames.len())).finish()
}

/// A run of frames in all of which a row counts.
struct Stay {
    row: u32,
    frames: Range<u32>,
}

fn stays(block: &Block) -> Result<Vec<Stay>> {
    let mut sweep = Sweep::new(block, &[])?;
    let end = block.frames.len() as u32;
    let mut stays = Vec::<Stay>::new();
    let mut latest_of_row = vec![0; block.inputs.rows];
    for frame in 0..end {
        sweep.move_to(frame as usize, |row, direction| match direction {
            Move::In => {
                latest_of_row[row as usize] = stays.len();
                stays.push(Stay { row, frames: frame..end });
            }
            Move::Out => stays[latest_of_row[row as usize]].frames.end = frame,
        });
    }
    Ok(stays)
}

/// How many levels have a node that fits in one of `ranges`.
fn height<'a>(ranges: impl Iterator<Item = &'a Range<u32>>) -> u32 {
    ranges.map(Range::len).max().and_then(usize::checked_ilog2).map_or(0, |top| top + 1)
}

/// The parent of each node, in a level that has this many `nodes`.
fn parents_of(nodes: usize) -> UInt32Array {
    UInt32Array::from_iter_values((0..nodes as u32).map(|node| node / 2))
}

/// The nodes of `level` that lie within the range of `leaves` while their parents do not.
fn covering_nodes(leaves: &Range<u32>, level: u32) -> impl Iterator<Item = u32> {
    let start = leaves.start.div_ceil(1 << level);
    let end = leaves.end >> level;
    let left = (start < end && start % 2 == 1).then_some(start);
    let right = (start < end && end % 2 == 1).then(|| end - 1);
    left.into_iter().chain(right)
}
