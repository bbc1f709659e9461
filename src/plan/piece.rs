//! A table as pieces, each of which tells whether it has changed.

use std::sync::Arc;

use super::ScanRequest;
use crate::data::{Batch, Fingerprint};
use crate::pipeline::Pipeline;

type ScanPiece = dyn Fn(ScanRequest) -> Pipeline<Batch> + Send + Sync;

/// Some rows of a table, which are next to each other in it: those of a file or of a segment.
#[derive(Clone)]
pub(crate) struct TablePiece {
    /// Pieces that have the same give the same rows, in the columns that were asked about.
    pub fingerprint: Fingerprint,
    /// What to call it, if it is a file or a part of one.
    pub label: Option<String>,
    pub estimated_rows: f64,
    /// As [`TableSource::scan`](super::TableSource::scan), for all its rows.
    pub scan: Arc<ScanPiece>,
    /// To be called before its rows are read, by any scan, so that it is checked again afterwards.
    pub mark_as_read: Arc<dyn Fn() + Send + Sync>,
}

impl TablePiece {
    /// One that cannot change while it is read.
    pub fn immutable(
        fingerprint: Fingerprint,
        estimated_rows: f64,
        scan: impl Fn(ScanRequest) -> Pipeline<Batch> + Send + Sync + 'static,
    ) -> Self {
        let scan = Arc::new(scan);
        Self { fingerprint, label: None, estimated_rows, scan, mark_as_read: Arc::new(|| ()) }
    }
}
