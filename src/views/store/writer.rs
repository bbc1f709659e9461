//! Sorts the rows of a stage by their pieces, and writes them as blocks.

use std::sync::Arc;

use arrow::array::Int64Array;

use super::Kept;
use super::encoding::encode;
use super::pack::{Pack, Slice};
use crate::Result;
use crate::data::{Batch, Element, RowsByGroup};

/// Rows wait until they fill a block, by either measure.
const BLOCK_ROWS: usize = 8192;
const BLOCK_BYTES: usize = 1 << 20;

pub(in crate::views) struct Writer<'a> {
    /// Makes the pack, if there is none yet.
    pack: Box<dyn Fn() -> Result<Arc<Pack>> + Send + 'a>,
    waiting: Vec<Batch>,
    /// The piece of each waiting row.
    pieces: Vec<u32>,
    waiting_bytes: usize,
    buffer: Vec<u8>,
    by_piece: Vec<Vec<Slice>>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(pack: impl Fn() -> Result<Arc<Pack>> + Send + 'a) -> Self {
        Self {
            pack: Box::new(pack),
            waiting: Vec::new(),
            pieces: Vec::new(),
            waiting_bytes: 0,
            buffer: Vec::new(),
            by_piece: Vec::new(),
        }
    }

    /// Adds rows of the piece with this number.
    pub fn add(&mut self, mut rows: Batch, piece: usize) -> Result<()> {
        rows.columns.push(Arc::new(Int64Array::from_value(piece as i64, rows.rows)));
        let tag = rows.columns.len() - 1;
        self.add_tagged(rows, tag)
    }

    /// Adds rows whose column `tag` has the number of the piece of each. That column is not kept.
    pub fn add_tagged(&mut self, mut rows: Batch, tag: usize) -> Result<()> {
        let tags = rows.columns.remove(tag);
        let mut pieces = Vec::from_iter(i64::reader(&tags).iter().map(|&piece| piece as u32));
        if rows.rows > BLOCK_ROWS {
            // So that a block has few pieces, and goes when they do.
            rows = sorted(rows, &mut pieces)?;
        }
        for (rows, pieces) in rows.split(BLOCK_ROWS).zip(pieces.chunks(BLOCK_ROWS)) {
            self.waiting_bytes += self.waiting.push_mut(rows.compact()).bytes();
            self.pieces.extend(pieces);
            if self.pieces.len() >= BLOCK_ROWS || self.waiting_bytes >= BLOCK_BYTES {
                self.write_block()?;
            }
        }
        Ok(())
    }

    fn write_block(&mut self) -> Result<()> {
        let mut pieces = std::mem::take(&mut self.pieces);
        let rows = sorted(Batch::concat_like(&std::mem::take(&mut self.waiting))?, &mut pieces)?;
        self.waiting_bytes = 0;
        self.buffer.clear();
        encode(rows, &mut self.buffer)?;
        let block = (self.pack)()?.append(&self.buffer)?;
        let mut start = 0;
        for run in pieces.chunk_by(|a, b| a == b) {
            let piece = run[0] as usize;
            self.by_piece.resize_with(self.by_piece.len().max(piece + 1), Vec::new);
            self.by_piece[piece]
                .push(Slice { block: block.clone(), rows: start..start + run.len() });
            start += run.len();
        }
        Ok(())
    }

    /// What was added for each of so many pieces.
    pub fn finish(mut self, count: usize) -> Result<Vec<Kept>> {
        if !self.pieces.is_empty() {
            self.write_block()?;
        }
        self.by_piece.resize_with(count, Vec::new);
        Ok(self.by_piece.into_iter().map(Kept::from).collect())
    }
}

/// `rows` in the order of their `pieces`, which are sorted too. Those of one piece keep their
/// order.
fn sorted(rows: Batch, pieces: &mut [u32]) -> Result<Batch> {
    if pieces.is_sorted() {
        return Ok(rows);
    }
    let count = pieces.iter().max().map_or(0, |&last| last as usize + 1);
    let order = RowsByGroup::new(pieces, count).rows;
    pieces.sort_unstable();
    rows.take(&order.into())
}
