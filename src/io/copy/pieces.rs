//! Regroups batches, in order, into pieces of the size that a file format wants.

use std::iter;

use crate::Result;
use crate::data::Batch;
use crate::pipeline::Pipeline;

/// A piece ends when it has exactly `rows`, or with the batch that takes it past `bytes` of memory.
#[derive(Clone, Copy)]
pub(in crate::io) struct PieceSize {
    pub rows: usize,
    pub bytes: usize,
}

impl PieceSize {
    /// Each piece is compressed alone, which costs little at this size.
    pub const COMPRESSED_TEXT: Self = Self { rows: 1 << 17, bytes: 2 << 20 };
    pub const RECORD_BATCH: Self = Self { rows: 1 << 16, bytes: 8 << 20 };
    /// As many rows as in DuckDB's row groups.
    pub const ROW_GROUP: Self = Self { rows: 122_880, bytes: 64 << 20 };

    /// The size that a user asked for, as far as 32-bit offsets allow.
    pub fn of_rows(rows: usize) -> Self {
        Self { rows, bytes: 1 << 30 }
    }

    pub fn within(self, most_bytes: usize) -> Self {
        Self { bytes: self.bytes.min(most_bytes), ..self }
    }
}

/// No piece is empty.
pub(super) fn gather(rows: &Pipeline<Batch>, size: PieceSize) -> Pipeline<Vec<Batch>> {
    rows.filter(|batch| batch.rows > 0).map(Batch::compact).in_sequence(move |mut batches| {
        let mut left_over = None;
        iter::from_fn(move || next_piece(&mut batches, &mut left_over, size).transpose())
    })
}

fn next_piece(
    batches: &mut impl Iterator<Item = Result<Batch>>,
    left_over: &mut Option<Batch>,
    size: PieceSize,
) -> Result<Option<Vec<Batch>>> {
    let mut piece = Vec::new();
    let mut room = size.rows;
    let mut bytes = 0;
    while let Some(batch) = left_over.take().map(Ok).or_else(|| batches.next()) {
        let mut batch = batch?;
        if batch.rows > room {
            *left_over = Some(batch.slice(room, batch.rows - room));
            batch = batch.slice(0, room);
        }
        room -= batch.rows;
        bytes += batch.bytes();
        piece.push(batch);
        if room == 0 || bytes >= size.bytes {
            break;
        }
    }
    Ok((!piece.is_empty()).then_some(piece))
}
