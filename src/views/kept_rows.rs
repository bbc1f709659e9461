//! What a stage has kept, as a table. It has a piece for each piece that the stage has read.

use std::sync::Arc;

use datafusion_common::stats::Precision;

use super::stages::{Stage, Upkeep};
use super::store::{Kept, Reader, Slice};
use crate::data::{Batch, Field, Fingerprint};
use crate::pipeline::Pipeline;
use crate::plan::{Column, ScanRequest, TablePiece, TableSource, Unsettled, UnsettledList};

#[derive(Clone)]
pub(crate) struct KeptRows {
    pub(super) fields: Vec<Field>,
    /// For each field, or empty.
    pub(super) unsettled: UnsettledList,
    pub(super) pieces: Vec<(Fingerprint, Kept)>,
    /// Whether its fingerprints will be seen again, if nothing changes.
    pub(super) is_steady: bool,
}

fn rows_in(kept: &Kept) -> usize {
    kept.iter().map(Slice::rows).sum()
}

fn scan(reader: Reader, slices: Vec<Slice>, request: ScanRequest) -> Pipeline<Batch> {
    reader.read(slices).step(move |batch: Batch| {
        request.assemble_whole(batch.rows, |column| Ok(batch.columns[column].clone()))
    })
}

impl KeptRows {
    /// The columns that the last of `stages` gives, with no rows, for a plan that is only shown.
    pub fn unread(stages: &[Stage]) -> Self {
        let columns = stages.last().into_iter().flat_map(|stage| &stage.columns);
        let is_steady = !stages.iter().any(|stage| matches!(stage.upkeep, Upkeep::Never(_)));
        let fields = columns.map(Column::field).collect();
        Self { fields, unsettled: Vec::new(), pieces: Vec::new(), is_steady }
    }

    pub fn is_steady(&self) -> bool {
        self.is_steady
    }

    pub fn with_unsettled(self, unsettled: UnsettledList) -> Self {
        Self { unsettled, ..self }
    }

    pub(super) fn slices(&self) -> Vec<Slice> {
        self.pieces.iter().flat_map(|(_, kept)| kept.iter().cloned()).collect()
    }
}

impl TableSource for KeptRows {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Exact(self.pieces.iter().map(|(_, kept)| rows_in(kept)).sum())
    }

    fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        self.unsettled.get(column)?.clone()
    }

    fn into_pieces(self: Arc<Self>, _: &[usize]) -> Option<Vec<TablePiece>> {
        let reader = Reader::default();
        let piece = |(fingerprint, kept): &(Fingerprint, Kept)| {
            let slices = kept.clone();
            let reader = reader.clone();
            let scan = move |request| scan(reader.clone(), slices.to_vec(), request);
            TablePiece::immutable(*fingerprint, rows_in(kept) as f64, scan)
        };
        self.is_steady.then(|| self.pieces.iter().map(piece).collect())
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        scan(Reader::default(), self.slices(), request)
    }
}
