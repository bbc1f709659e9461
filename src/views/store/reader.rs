//! Reads slices of blocks as batches.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::encoding::decode;
use super::pack::{Block, Slice};
use crate::Result;
use crate::data::Batch;
use crate::pipeline::{Pipeline, source_of};

/// Each worker that wrote left its pieces in blocks of its own, so those of neighbouring pieces
/// take turns.
const RECENT_BLOCKS_PER_WORKER: usize = 2;

/// The scans of one table's pieces share one. It has the blocks that they decoded last, since many
/// small pieces share a block.
#[derive(Clone, Default)]
pub(in crate::views) struct Reader {
    recent: Arc<Mutex<VecDeque<Arc<Decoded>>>>,
}

struct Decoded {
    block: Block,
    rows: OnceLock<Result<Batch>>,
}

impl Reader {
    /// The rows of `slices`, in order. Neighbours in one block are read together.
    pub fn read(self, slices: Vec<Slice>) -> Pipeline<Batch> {
        let by_block = runs_by_block(slices);
        Pipeline::new(move |run| {
            let reader = self.clone();
            let capacity = RECENT_BLOCKS_PER_WORKER * run.threads;
            Ok(source_of(by_block.clone(), move |(block, runs)| {
                let batch = reader.rows_of(block, capacity)?;
                Ok(runs.into_iter().map(move |run| Ok(batch.slice(run.start, run.len()))))
            }))
        })
    }

    fn rows_of(&self, block: Block, capacity: usize) -> Result<Batch> {
        let mut recent = self.recent.lock();
        let place = recent.iter().position(|known| known.block.address() == block.address());
        let known = place.and_then(|place| recent.remove(place));
        let decoded = known.unwrap_or_else(|| Arc::new(Decoded { block, rows: OnceLock::new() }));
        recent.push_front(decoded.clone());
        recent.truncate(capacity);
        drop(recent);
        decoded.rows.get_or_init(|| decode(decoded.block.bytes()?)).clone()
    }
}

fn runs_by_block(slices: Vec<Slice>) -> Vec<(Block, Vec<Range<usize>>)> {
    let mut by_block: Vec<(Block, Vec<Range<usize>>)> = Vec::new();
    for Slice { block, rows } in slices {
        match by_block.last_mut().filter(|(last, _)| last.address() == block.address()) {
            Some((_, runs)) => match runs.last_mut().filter(|last| last.end == rows.start) {
                Some(last) => last.end = rows.end,
                None => runs.push(rows),
            },
            None => by_block.push((block, vec![rows])),
        }
    }
    by_block
}
