//! An aggregate over the frames of a partition that is on the disk.
//!
//! Frames that lie near each other are read whole. Wide ones are cut at every edge into segments,
//! whose states come from those of whole chunks where they can, and are combined in a binary tree.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::take;

use super::Call;
use super::chunks::Chunks;
use crate::Result;
use crate::data::{Batch, array_of, true_rows};
use crate::exec::spill::spillable;
use crate::functions::aggregate::{Accumulator, Aggregation, Frames};
use crate::plan::{Frame, FrameBound, FrameUnit};

/// Frames that span more chunks are not read whole, if there is another way.
const MOST_CHUNKS_READ: usize = 4;

/// What is computed of an aggregate once for the whole partition, ahead of its frames.
pub(super) struct Summary {
    aggregation: Aggregation,
    known: Known,
}

enum Known {
    /// The one result, since every frame is the whole partition.
    Result(ArrayRef),
    /// The saved state of each chunk.
    States(Batch),
    /// No state is kept, since it would be as large as its rows.
    Nothing,
}

/// Adds these `rows` of the partition, which lie within `chunk`, to the group of each.
fn accumulate(
    states: &mut dyn Accumulator,
    call: &Call,
    aggregation: &Aggregation,
    chunks: &Chunks,
    chunk: usize,
    rows: Range<u32>,
    group_of: impl FnMut(u32) -> u32,
) -> Result<()> {
    let offset = (rows.start - chunks.rows(chunk).start) as usize;
    let (mut inputs, filter) = call.inputs(&chunks.read(chunk)?.slice(offset, rows.len()))?;
    if states.reads_order() {
        inputs.columns.push(array_of(rows.clone().map(|row| Some(i64::from(row)))));
    } else {
        inputs.columns.truncate(aggregation.signature.parameters.len());
    }
    let groups = Vec::from_iter(rows.map(group_of));
    let Some(filter) = filter else { return states.accumulate(&groups, &inputs.columns) };
    let passing_groups = Vec::from_iter(filter.set_indices().map(|row| groups[row]));
    states.accumulate(&passing_groups, &inputs.filter(&filter)?.columns)
}

impl Summary {
    pub fn new(
        call: &Call,
        aggregation: &Aggregation,
        chunks: &Chunks,
        are_all_peers: bool,
    ) -> Result<Self> {
        let Frame { unit, start, end, exclusion } = call.frame;
        let run = &chunks.run;
        // In RANGE and GROUPS, CURRENT ROW takes in the row's peers.
        let peers_reach_the_ends = unit != FrameUnit::Rows && are_all_peers;
        let is_at_an_end = |bound| {
            bound == FrameBound::Unbounded
                || (bound == FrameBound::CurrentRow && peers_reach_the_ends)
        };
        let is_whole_partition = exclusion.is_none() && is_at_an_end(start) && is_at_an_end(end);
        let add = |states: &mut dyn Accumulator, chunk| {
            accumulate(states, call, aggregation, chunks, chunk, chunks.rows(chunk), |_| 0)
        };
        let known = if is_whole_partition {
            let mut states = spillable(aggregation, false, run.spilling().piece_bytes() / 2, run)?;
            let mut memory = run.reserve("window");
            states.create(1);
            for chunk in 0..chunks.len() {
                add(&mut *states, chunk)?;
                memory.resize(states.bytes())?;
            }
            Known::Result(states.finish()?)
        } else if aggregation.create(true).grows_with_input() {
            Known::Nothing
        } else {
            let state_of = |chunk| {
                let mut states = aggregation.empty_groups(1);
                add(&mut *states, chunk)?;
                Ok(Batch::new(states.save()?, 1).compact())
            };
            let by_chunk = run.map_in_parallel(0..chunks.len(), state_of)?;
            Known::States(Batch::concat_like(&by_chunk)?)
        };
        Ok(Self { aggregation: aggregation.clone(), known })
    }

    /// The aggregate over each frame, where `ranges` has [`Frame::parts`] ranges for each.
    pub fn results(
        &self,
        call: &Call,
        chunks: &Chunks,
        mut ranges: Vec<Range<u32>>,
    ) -> Result<ArrayRef> {
        let filled = || ranges.iter().filter(|range| !range.is_empty());
        let first_row = filled().map(|range| range.start).min().unwrap_or(0);
        let end_row = filled().map(|range| range.end).max().unwrap_or(0);
        let spanned = chunks.overlapping(&(first_row..end_row));
        let parts = call.frame.parts();
        let mut memory = chunks.run.reserve("window");
        match &self.known {
            Known::Result(only) => {
                let copied =
                    if only.data_type().is_nested() { only.get_buffer_memory_size() } else { 0 };
                memory.grow(copied.saturating_mul(ranges.len()))?;
                return Ok(take(only, &UInt32Array::from(vec![0; ranges.len()]), None)?);
            }
            Known::States(states) if spanned.len() > MOST_CHUNKS_READ => {
                return self.by_segments(call, chunks, states, &ranges, parts);
            }
            Known::States(_) | Known::Nothing => {}
        }
        let mut pieces = Vec::new();
        let first = chunks.rows(spanned.start).start;
        // One chunk is read even if all frames are empty, since the inputs need their types.
        for chunk in spanned.start..spanned.end.max(spanned.start + 1) {
            let (mut inputs, filter) = call.inputs(&chunks.read(chunk)?)?;
            inputs.columns.extend(filter.map(|filter| array_of(filter.iter().map(Some))));
            memory.grow(pieces.push_mut(inputs).bytes())?;
        }
        let mut inputs = Batch::concat_like(&pieces)?;
        let filter = inputs.columns.pop_if(|_| call.has_filter()).map(|filter| true_rows(&filter));
        let moved = |edge: u32| edge.clamp(first, first + inputs.rows as u32) - first;
        ranges.iter_mut().for_each(|range| *range = moved(range.start)..moved(range.end));
        self.aggregation.over_frames(inputs, filter.as_ref(), Frames { ranges, parts }, &chunks.run)
    }

    /// Cuts the partition at every edge of `ranges`, and finds the state of each segment between
    /// two edges. A chunk that lies within one segment is not read: `of_chunks` has its state.
    fn by_segments(
        &self,
        call: &Call,
        chunks: &Chunks,
        of_chunks: &Batch,
        ranges: &[Range<u32>],
        parts: usize,
    ) -> Result<ArrayRef> {
        let mut edges = Vec::from_iter(ranges.iter().flat_map(|range| [range.start, range.end]));
        edges.sort();
        edges.dedup();
        let span = edges[0]..edges[edges.len() - 1];
        let count = edges.len() - 1;
        let segment_of = |row: u32| edges.partition_point(|edge| *edge <= row) - 1;
        let mut segments = self.aggregation.empty_groups(count);
        let mut whole_chunks = Vec::new();
        let mut their_segments = Vec::new();
        for chunk in chunks.overlapping(&span) {
            let all = chunks.rows(chunk);
            let rows = all.start.max(span.start)..all.end.min(span.end);
            let mut segment = segment_of(rows.start);
            if rows == all && edges[segment + 1] >= rows.end {
                whole_chunks.push(chunk as u32);
                their_segments.push(segment as u32);
            } else {
                let group_of = |row| {
                    segment += usize::from(row == edges[segment + 1]);
                    segment as u32
                };
                accumulate(&mut *segments, call, &self.aggregation, chunks, chunk, rows, group_of)?;
            }
        }
        segments.combine(&their_segments, &of_chunks.take(&whole_chunks.into())?.columns)?;

        let in_segments =
            |rows: &Range<u32>| segment_of(rows.start) as u32..segment_of(rows.end) as u32;
        let leaves = Batch::new(segments.save()?, count);
        self.combine_in_tree(leaves, ranges.iter().map(in_segments).collect(), parts)
    }

    /// Combines the states of each range of `leaves`, as a segment tree that is built a level at a
    /// time. A range takes the nodes at its ends whose sibling is outside it, and leaves the rest
    /// to their parents.
    fn combine_in_tree(
        &self,
        leaves: Batch,
        mut ranges: Vec<Range<u32>>,
        parts: usize,
    ) -> Result<ArrayRef> {
        let mut results = self.aggregation.empty_groups(ranges.len() / parts);
        let mut level = leaves;
        while ranges.iter().any(|range| !range.is_empty()) {
            let mut frames = Vec::new();
            let mut nodes = Vec::new();
            for (number, range) in ranges.iter_mut().enumerate() {
                if range.start >= range.end {
                    continue;
                }
                if range.start % 2 == 1 {
                    nodes.push(range.start);
                }
                if range.end % 2 == 1 {
                    nodes.push(range.end - 1);
                }
                frames.resize(nodes.len(), (number / parts) as u32);
                *range = range.start.div_ceil(2)..range.end / 2;
            }
            results.combine(&frames, &level.take(&nodes.into())?.columns)?;

            let parent_count = level.rows.div_ceil(2);
            let parent_of_node = Vec::from_iter((0..level.rows as u32).map(|node| node / 2));
            let mut parents = self.aggregation.empty_groups(parent_count);
            parents.combine(&parent_of_node, &level.columns)?;
            level = Batch::new(parents.save()?, parent_count);
        }
        results.finish()
    }
}
