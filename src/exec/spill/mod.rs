//! Rows on disk, for the nodes that must see more of them than memory holds.
//!
//! A worker writes batches to a `file` of its own, and keeps a block for each. An aggregate or a
//! join has them partitioned into `shards` by the hashes of their keys, and a sort or a window
//! writes sorted `runs`. Either way the rows come back in pieces that one worker can finish alone.
//! `overflow` uses such runs for an aggregate whose single groups are too large, as a median's is.

mod file;
mod overflow;
mod runs;
mod shards;

pub(crate) use file::{Block, SpillFile};
pub(super) use file::{read_all, weight_of};
pub(super) use overflow::spillable;
pub(super) use runs::{Merge, Runs, SortedRuns, Stretch};
pub(super) use shards::{LAST_LEVEL, Partitioner, merged_shards};

use crate::Result;
use crate::data::Batch;
use crate::pipeline::Elements;

/// The batches that `open` gives for each of `pieces`, one piece after another.
pub(super) fn each_in_turn<P: 'static>(
    pieces: impl IntoIterator<Item = P, IntoIter: 'static>,
    mut open: impl FnMut(P) -> Result<Elements<Batch>> + 'static,
) -> Elements<Batch> {
    let failure = |error| -> Elements<Batch> { Box::new(std::iter::once(Err(error))) };
    Box::new(pieces.into_iter().flat_map(move |piece| open(piece).unwrap_or_else(failure)))
}
