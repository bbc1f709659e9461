//! Makes the new segments of a table. Any number of threads can share one writer.
//!
//! On disk, a small piece stays inline, and its commit costs one write of the catalog. It becomes a
//! file when it has grown, or when the database is closed.

use std::sync::Arc;

use arrow::array::Array;
use parking_lot::Mutex;

use super::Table;
use super::piece::{Content, Piece, StoredColumn};
use super::segment::{RowEdits, Segment};
use crate::Result;
use crate::data::{Batch, Field};
use crate::io::ParquetRows;
use crate::pipeline::{MemoryPool, Reservation, Run};
use crate::sql::objects::TableDefinition;
use crate::storage::disk::database_folder::DatabaseFolder;

/// The rows of a full segment in memory, which is a batch, and on disk, which is a row group.
pub(super) const ROWS_IN_MEMORY: usize = 8192;
const ROWS_IN_A_FILE: usize = 122_880;

/// A segment of wide rows has fewer.
const MOST_BYTES: usize = 48 << 20;

const MOST_INLINE_BYTES: usize = 64 << 10;

/// Every process holds all inline pieces, so the segments of a large table get less of this each.
const INLINE_BYTES_OF_A_TABLE: usize = 8 << 20;

/// A segment is written again once one in so many of its rows is deleted, or updated in a column.
const REWRITTEN_AT_ONE_IN: usize = 5;

pub(crate) struct SegmentWriter<'a> {
    pub(super) table: Arc<TableDefinition>,
    pub(super) columns: Arc<[StoredColumn]>,
    home: Home<'a>,
    pub(super) run: &'a Run,
    inline_bytes: usize,
}

enum Home<'a> {
    Memory {
        /// What the session's tables hold.
        tables: &'a Arc<MemoryPool>,
        /// What this statement adds to that, under its limit.
        added: Mutex<Reservation>,
    },
    Disk(&'a DatabaseFolder),
}

impl<'a> SegmentWriter<'a> {
    pub fn in_memory(table: &Table, tables: &'a Arc<MemoryPool>, run: &'a Run) -> Self {
        Self::new(table, Home::Memory { tables, added: run.reserve("table").into() }, run)
    }

    pub fn on_disk(table: &Table, folder: &'a DatabaseFolder, run: &'a Run) -> Self {
        Self::new(table, Home::Disk(folder), run)
    }

    fn new(table: &Table, home: Home<'a>, run: &'a Run) -> Self {
        let share = INLINE_BYTES_OF_A_TABLE / table.segments.len().max(1);
        Self {
            table: table.definition.clone(),
            columns: StoredColumn::all_of(&table.definition),
            home,
            run,
            inline_bytes: share.min(MOST_INLINE_BYTES),
        }
    }

    fn most_rows(&self) -> usize {
        if matches!(self.home, Home::Disk(_)) { ROWS_IN_A_FILE } else { ROWS_IN_MEMORY }
    }

    /// Each worker may hold one as rows and as bytes, with as much waiting for it.
    fn most_bytes(&self) -> usize {
        MOST_BYTES.min(self.run.memory_limit() / (6 * self.run.threads))
    }

    /// Whether so many new rows are enough for a segment. In memory, a batch that is about large
    /// enough is not copied to make it larger.
    pub fn is_enough(&self, rows: usize, bytes: usize) -> bool {
        let enough =
            if matches!(self.home, Home::Disk(_)) { ROWS_IN_A_FILE } else { ROWS_IN_MEMORY / 2 };
        rows >= enough || bytes >= self.most_bytes()
    }

    pub(super) fn fits(&self, rows: usize, bytes: usize) -> bool {
        rows <= self.most_rows() && bytes <= self.most_bytes()
    }

    /// A segment of `batches`, which are compacted and have the table's columns.
    pub fn segment(&self, batches: &[Batch]) -> Result<Arc<Segment>> {
        self.piece(self.columns.clone(), batches, MOST_INLINE_BYTES)
            .map(|it| Segment::new(it).into())
    }

    /// `segment` after `edits`, unless no row of it is left.
    pub fn edited(&self, segment: &Segment, edits: RowEdits) -> Result<Option<Arc<Segment>>> {
        if edits.deleted.len() == segment.live_rows() {
            return Ok(None);
        }
        let deleted = segment.positions() - segment.live_rows() + edits.deleted.len();
        let is_much = |rows: usize| rows * REWRITTEN_AT_ONE_IN >= segment.positions();
        let is_patched_much = edits.values.iter().any(|(position, _)| {
            let earlier = segment.patch_of(self.table.columns[*position].id);
            is_much(earlier.map_or(0, |patch| patch.rows) + edits.updated.len())
        });
        if is_much(deleted) || is_patched_much {
            let unstored = |columns, batch| Ok(Piece::inline(columns, batch));
            let edited = segment.edited(&self.table, edits, unstored)?;
            return self.rewritten(&[edited.into()], true).map(Some);
        }
        let store = |columns, batch| self.piece(columns, &[batch], self.inline_bytes);
        Ok(Some(segment.edited(&self.table, edits, store)?.into()))
    }

    /// One segment with the current rows of `segments`. Rows that were in a file stay in one.
    pub(super) fn rewritten(
        &self,
        segments: &[Arc<Segment>],
        may_be_inline: bool,
    ) -> Result<Arc<Segment>> {
        let mut batches = Vec::new();
        for segment in segments {
            self.run.check()?;
            batches.extend(segment.current_rows(&self.table)?);
        }
        let is_inline = segments.iter().all(|segment| segment.base.is_inline());
        let batches = match is_inline {
            true => vec![Batch::concat_like(&batches)?.compact()],
            false => batches.into_iter().map(Batch::compact).collect(),
        };
        let inline_bytes = if is_inline && may_be_inline { MOST_INLINE_BYTES } else { 0 };
        Ok(Segment::new(self.piece(self.columns.clone(), &batches, inline_bytes)?).into())
    }

    fn piece(
        &self,
        columns: Arc<[StoredColumn]>,
        batches: &[Batch],
        inline_bytes: usize,
    ) -> Result<Piece> {
        let bytes = batches.iter().map(Batch::bytes).sum();
        let fields =
            || Vec::from_iter(columns.iter().map(|it| Field::new(&it.name, it.ty.clone())));
        match &self.home {
            Home::Memory { tables, added } => {
                let mut piece = Piece::inline(columns, Batch::concat_like(batches)?);
                added.lock().grow(piece.bytes)?;
                piece.memory.insert(tables.reserve("table")).grow(piece.bytes)?;
                Ok(piece)
            }
            Home::Disk(_) if bytes <= inline_bytes => {
                let batch = Batch::concat_like(batches)?;
                ParquetRows::check(&fields(), &batch)?;
                Ok(Piece::inline(columns, batch))
            }
            Home::Disk(folder) => {
                let file = ParquetRows::write(folder, &fields(), batches)?;
                Ok(Piece::new(columns, Batch::total_rows(batches)?, bytes, Content::File(file)))
            }
        }
    }
}
