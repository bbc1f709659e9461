//! A run of a table's rows: those that were written together, and what has changed in them since.
//!
//! A row keeps its position when it is updated, and leaves a gap when it is deleted. So a change
//! costs what it changes, and the table keeps its order.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::compute::interleave;

use super::overlay::{Overlay, as_type};
use super::piece::{Content, Piece, StoredColumn};
use super::writer::ROWS_IN_MEMORY;
use crate::data::{Batch, Element, Fingerprint, compact};
use crate::pipeline::Elements;
use crate::plan::{RowChoice, ScanRequest};
use crate::sql::objects::TableDefinition;
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Segment {
    pub(in crate::catalog) base: Arc<Piece>,
    /// One column: the positions of the deleted rows, in ascending order.
    pub(in crate::catalog) deleted: Option<Arc<Piece>>,
    /// One for each column that was updated: ascending positions, and the values there.
    pub(in crate::catalog) patches: Vec<Arc<Piece>>,
}

/// What one statement does to the rows of a segment. Positions are in ascending order.
pub(crate) struct RowEdits {
    pub deleted: ArrayRef,
    pub updated: ArrayRef,
    /// For some columns of the table, by their positions, a value for each updated row.
    pub values: Vec<(usize, ArrayRef)>,
}

impl Segment {
    pub(in crate::catalog) fn new(base: Piece) -> Self {
        Self { base: base.into(), deleted: None, patches: Vec::new() }
    }

    /// How many row numbers it takes up, with those of the deleted rows.
    pub fn positions(&self) -> usize {
        self.base.rows
    }

    pub fn live_rows(&self) -> usize {
        self.base.rows - self.deleted.as_ref().map_or(0, |deleted| deleted.rows)
    }

    pub(in crate::catalog) fn pieces(&self) -> impl Iterator<Item = &Arc<Piece>> {
        [&self.base].into_iter().chain(&self.deleted).chain(&self.patches)
    }

    pub(super) fn has_edits(&self) -> bool {
        self.deleted.is_some() || !self.patches.is_empty()
    }

    /// Whether its base has just the rows of the table, in these `columns`.
    pub(super) fn is_current(&self, columns: &[StoredColumn]) -> bool {
        !self.has_edits() && *self.base.columns == *columns
    }

    pub(super) fn patch_of(&self, id: u32) -> Option<&Arc<Piece>> {
        self.patches.iter().find(|patch| patch.columns[1].id == id)
    }

    /// Of its rows, in the columns with these `ids`. An update of another column does not show.
    pub(super) fn fingerprint(&self, ids: &[u32]) -> Result<Fingerprint> {
        let of = |piece: Option<&Arc<Piece>>| piece.map(|piece| piece.fingerprint);
        let stored = Vec::from_iter(self.base.columns.iter().map(|column| column.id));
        let patches = Vec::from_iter(ids.iter().map(|&id| (id, of(self.patch_of(id)))));
        Fingerprint::of(&(self.base.fingerprint, stored, of(self.deleted.as_ref()), patches))
    }

    /// Without what is cheap to leave out of the columns that `table` no longer has.
    pub(super) fn within(self: &Arc<Self>, table: &TableDefinition) -> Arc<Self> {
        let base = &self.base;
        let ids = foldhash::HashSet::from_iter(table.columns.iter().map(|column| column.id));
        let kept = Vec::from_iter(
            (0..base.columns.len()).filter(|&at| ids.contains(&base.columns[at].id)),
        );
        let mut next = Self::clone(self);
        next.patches.retain(|patch| ids.contains(&patch.columns[1].id));
        match &base.content {
            Content::Inline(batch) if kept.len() < base.columns.len() => {
                let columns = kept.iter().map(|&at| base.columns[at].clone()).collect();
                let mut narrow = Piece::inline(columns, batch.project(&kept));
                narrow.memory = base.memory.as_ref().map(|memory| memory.sibling(narrow.bytes));
                next.base = narrow.into();
            }
            _ if next.patches.len() == self.patches.len() => return self.clone(),
            _ => {}
        }
        next.into()
    }

    /// What `request` wants of the chosen `rows`, which count from the segment's start. That is at
    /// `first_row` in the table.
    pub(super) fn read(
        &self,
        table: &TableDefinition,
        request: Arc<ScanRequest>,
        rows: RowChoice,
        first_row: usize,
    ) -> Result<Elements<Batch>> {
        let overlay = Overlay::new(self, table, request, first_row)?;
        let of_base = overlay.request_for_base(rows);
        self.base.read(of_base, move |rows, base| overlay.assemble(rows, base))
    }

    /// All its rows as they are now.
    pub(super) fn current_rows(&self, table: &TableDefinition) -> Result<Vec<Batch>> {
        let request = ScanRequest::of((0..table.columns.len()).collect(), ROWS_IN_MEMORY);
        self.read(table, request.into(), RowChoice::All, 0)?.collect()
    }

    /// With `edits` too. The pieces that are new are made by `store`.
    pub(super) fn edited(
        &self,
        table: &TableDefinition,
        edits: RowEdits,
        store: impl Fn(Arc<[StoredColumn]>, Batch) -> Result<Piece>,
    ) -> Result<Self> {
        let mut next = self.clone();
        if !edits.deleted.is_empty() {
            let earlier = self.deleted.as_ref().map(|piece| piece.whole()).transpose()?;
            let all = merged(earlier.map(|batch| batch.columns), vec![edits.deleted])?;
            next.deleted = Some(store([StoredColumn::positions()].into(), all)?.into());
        }
        for (position, values) in edits.values.into_iter().filter(|_| !edits.updated.is_empty()) {
            let column = &table.columns[position];
            let earlier = self.patch_of(column.id).map(|patch| {
                let Batch { mut columns, .. } = patch.whole()?;
                columns[1] = as_type(&columns[1], &patch.columns[1].ty, &column.ty)?;
                Ok::<_, Error>(columns)
            });
            let all = merged(earlier.transpose()?, vec![edits.updated.clone(), values])?;
            let own =
                StoredColumn { id: column.id, ty: column.ty.clone(), name: "value".to_owned() };
            next.patches.retain(|patch| patch.columns[1].id != column.id);
            next.patches.push(store([StoredColumn::positions(), own].into(), all)?.into());
        }
        Ok(next)
    }
}

/// The rows of both, in the order of their first column. Where they share a position, `later` wins.
fn merged(earlier: Option<Vec<ArrayRef>>, later: Vec<ArrayRef>) -> Result<Batch> {
    let Some(earlier) = earlier else {
        return Ok(Batch::new(later.iter().map(compact).collect(), later[0].len()));
    };
    let mut old = i64::reader(&earlier[0]).iter().enumerate().peekable();
    let mut picks = Vec::new();
    for (row, position) in i64::reader(&later[0]).iter().enumerate() {
        while let Some((old_row, own)) = old.next_if(|(_, own)| *own <= position) {
            picks.extend((own < position).then_some((0, old_row)));
        }
        picks.push((1, row));
    }
    picks.extend(old.map(|(old_row, _)| (0, old_row)));
    let column = |(old, new): (&ArrayRef, &ArrayRef)| interleave(&[old, new], &picks);
    let columns = earlier.iter().zip(&later).map(column).collect::<Result<_, _>>()?;
    Ok(Batch::new(columns, picks.len()).compact())
}
