//! A partition that does not fit in memory.
//!
//! The partition is written once more, in order and in chunks. Memory holds the first row of each
//! chunk, and a bit for each row, set where a group of peers starts. That is enough to find the
//! frames of any chunk, and a worker then reads only the other chunks that those frames end in.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;

use super::chunks::{Chunks, concat_bits};
use super::frames::{Frames, MOVED_KEY, OWN_KEY, search};
use super::large_frames::Summary;
use super::{Call, Computation, WindowNode};
use crate::data::{Batch, RankedBits, room};
use crate::eval::Evaluator;
use crate::exec::spill::{Block, Merge, SpillFile, Stretch};
use crate::functions::window::WindowRows;
use crate::pipeline::{Reservation, Run, Source, source_of};
use crate::{Error, Result};

const CHUNK_ROWS: usize = if cfg!(debug_assertions) { 7 } else { 1 << 15 };

/// A chunk that has been written.
struct Written {
    /// The number of the range of keys that the chunk is from.
    range: usize,
    block: Block,
    /// The rows that start a group of peers. The first is set, whatever the chunk before ends with.
    peer_starts: BooleanBuffer,
    first_and_last_row: Batch,
}

/// What one worker has written.
struct Writer {
    file: SpillFile,
    written: Vec<Written>,
}

/// Sorts each range between `cuts`, and writes it in chunks. They are returned in order.
fn write_chunks(
    node: &WindowNode,
    merge: &Merge,
    cuts: &Stretch,
    run: &Run,
) -> Result<Vec<Written>> {
    let start = || Ok(Writer { file: SpillFile::new(run), written: Vec::new() });
    let write_range = |writer: &mut Writer, range: usize, cuts| {
        let loaded = merge.load(cuts)?;
        for rows in loaded.order.chunks(CHUNK_ROWS) {
            let rows = loaded.rows.take(&rows.to_vec().into())?;
            let peer_starts = node.sorter(&rows, node.keys.len())?.first_of_ties(rows.rows);
            let first_and_last_row = rows.take(&vec![0, rows.rows as u32 - 1].into())?.compact();
            let block = writer.file.write(rows)?;
            writer.written.push(Written { range, block, peer_starts, first_and_last_row });
        }
        Ok(())
    };
    let writers = run.for_each_piece(cuts.windows(2), start, write_range)?;
    let mut written = Vec::from_iter(writers.into_iter().flat_map(|writer| writer.written));
    written.sort_by_key(|chunk| chunk.range);
    Ok(written)
}

/// What a call needs to know of the whole partition.
enum Overview {
    /// Under IGNORE NULLS, `counted` is the rows whose value is not NULL.
    Builtin {
        counted: Option<RankedBits>,
    },
    Aggregate(Summary),
}

pub(super) struct LargePartition {
    node: Arc<WindowNode>,
    chunks: Chunks,
    first_rows: Batch,
    peer_starts: Arc<RankedBits>,
    overviews: Vec<Overview>,
    memory_limit: usize,
    _memory: Reservation,
}

impl LargePartition {
    pub fn new(node: Arc<WindowNode>, merge: &Merge, cuts: &Stretch, run: &Run) -> Result<Self> {
        let written = write_chunks(&node, merge, cuts, run)?;
        let chunks = Chunks::new(written.iter().map(|chunk| chunk.block.clone()).collect(), run)?;

        // Rows `2 * n` and `2 * n + 1` of `ends` are the first and the last of chunk `n`.
        let ends = Vec::from_iter(written.iter().map(|chunk| chunk.first_and_last_row.clone()));
        let ends = Batch::concat(&ends, &node.types)?;
        let sorter = node.sorter(&ends, node.keys.len())?;
        let mut peer_starts = concat_bits(written.iter().map(|chunk| &chunk.peer_starts));
        for chunk in 1..chunks.len() {
            let own_first = 2 * chunk as u32;
            let starts_peers = sorter.compare(own_first - 1, own_first).is_ne();
            peer_starts.set_bit(chunks.rows(chunk).start as usize, starts_peers);
        }
        let peer_starts = RankedBits::new(&peer_starts.finish());
        let first_rows = ends.take(&(0..ends.rows as u32).step_by(2).collect())?;
        drop(written);

        let are_all_peers = peer_starts.count() == 1;
        let overview = |call: &Call| match &call.computation {
            Computation::Aggregate { aggregation, .. } => {
                Summary::new(call, aggregation, &chunks, are_all_peers).map(Overview::Aggregate)
            }
            Computation::Builtin(_) => {
                let value = call.args.first().filter(|_| call.ignores_nulls);
                let counted = value.map(|value| chunks.with_values(value)).transpose()?;
                Ok(Overview::Builtin { counted })
            }
        };
        let overviews = node.calls.iter().map(overview).collect::<Result<_>>()?;
        let mut memory = run.reserve("window");
        let bitmaps = 1 + node.calls.iter().filter(|call| call.ignores_nulls).count();
        memory.grow(first_rows.bytes() + bitmaps * peer_starts.bytes())?;
        Ok(Self {
            node,
            chunks,
            first_rows,
            peer_starts: peer_starts.into(),
            overviews,
            memory_limit: run.memory_limit(),
            _memory: memory,
        })
    }

    /// A partition of the pipeline for each chunk.
    pub fn results(self) -> Source<Batch> {
        source_of(0..self.chunks.len(), move |chunk| {
            Ok(self.compute(chunk)?.split(self.node.batch_rows).map(Ok))
        })
    }

    /// The edges of a RANGE offset. The first rows tell which chunk each of `limits` falls in, and
    /// that chunk is then searched.
    fn by_value(&self, key: &Evaluator, limits: &ArrayRef, is_end: bool) -> Result<Vec<u32>> {
        let among = |rows: &Batch, limits: &ArrayRef| {
            let everywhere = std::iter::repeat(0..rows.rows as u32);
            search(&key.array(rows)?, self.node.range_order(), limits, everywhere, is_end)
        };
        // A limit before the first chunk wraps around to no chunk at all, so its edge stays 0.
        let next_chunks = among(&self.first_rows, limits)?;
        let chunks = Vec::from_iter(next_chunks.into_iter().map(|next| next.wrapping_sub(1)));
        let mut edges = vec![0; limits.len()];
        self.chunks.visit(&chunks, |chunk, rows, places| {
            let own_limits = take(limits, &UInt32Array::from(places.to_vec()), None)?;
            let first_row = self.chunks.rows(chunk).start;
            for (&place, row) in places.iter().zip(among(&rows, &own_limits)?) {
                edges[place as usize] = first_row + row;
            }
            Ok(())
        })?;
        Ok(edges)
    }

    /// For each of `rows`, the rows that tie with it.
    fn peers(&self, rows: Range<u32>) -> Vec<Range<u32>> {
        let starts = &self.peer_starts;
        let mut peers = 0..0;
        let of_row = |row: u32| {
            if !peers.contains(&row) {
                let next_group = starts.before(row + 1);
                let start = if peers.end == row { row } else { starts.nth(next_group - 1) };
                peers = start..starts.nth(next_group);
            }
            peers.clone()
        };
        rows.map(of_row).collect()
    }

    fn compute(&self, chunk: usize) -> Result<Batch> {
        let sorted = self.chunks.read(chunk)?;
        let first_row = self.chunks.rows(chunk).start;
        let partitions = vec![self.chunks.all_rows(); sorted.rows];
        let peers = self.peers(self.chunks.rows(chunk));
        let mut output = sorted.project(&self.node.output);
        for (call, overview) in self.node.calls.iter().zip(&self.overviews) {
            let by_value = |operands: &[ArrayRef], is_end| {
                let bound = if is_end { &call.bounds.end } else { &call.bounds.start };
                self.by_value(&bound[OWN_KEY], &operands[MOVED_KEY], is_end)
            };
            let frames = Frames {
                frame: call.frame,
                partitions: &partitions,
                peers: &peers,
                first_row,
                peer_starts: &|| self.peer_starts.clone(),
                by_value: &by_value,
            };
            let frames = || frames.compute(&call.bounds(&sorted)?);
            output.columns.push(match (overview, &call.computation) {
                (Overview::Aggregate(summary), _) => {
                    summary.results(call, &self.chunks, frames()?)?
                }
                (Overview::Builtin { counted }, Computation::Builtin(kernel)) => {
                    let args = Evaluator::arrays(&call.args, &sorted)?;
                    let rows = WindowRows {
                        first_row,
                        earlier_peers: self.peer_starts.before(first_row),
                        args: &args,
                        values: &|rows| self.chunks.values(&call.args[0], &args[0], rows),
                        counted: counted.as_ref(),
                        partitions: &partitions,
                        peers: &peers,
                        frames: &frames,
                        frame_parts: call.frame.parts(),
                    };
                    // A function with an order of its own holds all the rows of its frames.
                    room::calling("window", self.memory_limit, || kernel(&rows))?
                }
                _ => return Err(Error::internal("an aggregate has no summary")),
            });
        }
        Ok(output)
    }
}
