//! The scan of a JSON table.

use std::ops::Range;
use std::sync::Arc;

use datafusion_common::stats::Precision;

use super::{JsonSource, Shared};
use crate::data::{Batch, Field};
use crate::io::cutter::piece_bytes;
use crate::io::json::chunk::Chunk;
use crate::io::json::convert::Converter;
use crate::io::json::doubt::Doubts;
use crate::io::json::misfit::Misfit;
use crate::pipeline::{Pipeline, Run, Source, source_of};
use crate::plan::{ScanRequest, TableSource, Unsettled};
use crate::{Error, Result};

/// The most values of a batch. Records that each use a few of many keys are mostly NULLs, which
/// take no room in the text.
const BATCH_CELLS: usize = 1 << 20;

impl JsonSource {
    fn batch(
        &self,
        chunk: &Chunk,
        rows: Range<usize>,
        request: &ScanRequest,
    ) -> Result<Option<Batch>> {
        // No key can change a count, and a pipe could not be read again for it.
        if request.columns.is_empty() && !self.shared.input.is_repeatable() {
            return request
                .assemble_whole(rows.len(), |_| Err(Error::internal("no column is used")));
        }
        let Shared { input, options, environment, .. } = &*self.shared;
        let converter = Converter { chunk, environment };
        let explain = |misfit: Misfit| misfit.error(&input.path, chunk, &self.group.shape, options);
        let cells =
            converter.cells(&self.schema, rows.clone(), &request.columns).map_err(explain)?;
        request.assemble_whole(rows.len(), |column| {
            converter.column(&self.schema.columns.forms[column], &cells[column]).map_err(explain)
        })
    }

    fn partitions(self: Arc<Self>, request: Arc<ScanRequest>, run: &Run) -> Result<Source<Batch>> {
        let forms = &self.schema.columns.forms;
        let width: usize = request.columns.iter().map(|&column| forms[column].width()).sum();
        let batch_rows = request.batch_rows.min(BATCH_CELLS / width.max(1)).max(1);
        let pieces =
            self.pieces(piece_bytes(self.shared.bytes_per_row, request.batch_rows), run)?;
        let skip = self.shared.skipped.counter();
        Ok(source_of(pieces, move |piece| {
            let chunk = self.chunk(piece?)?;
            skip(chunk.skipped);
            let source = self.clone();
            let request = request.clone();
            let batches = chunk.rows().div_ceil(batch_rows).max(1);
            Ok((0..batches).filter_map(move |number| {
                let rows = number * batch_rows..chunk.rows().min((number + 1) * batch_rows);
                source.batch(&chunk, rows, &request).transpose()
            }))
        }))
    }
}

impl TableSource for JsonSource {
    fn fields(&self) -> &[Field] {
        &self.schema.fields
    }

    fn text_bytes(&self) -> Option<f64> {
        Some(self.shared.estimated_rows * self.shared.bytes_per_row)
    }

    fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        let Shared { input, options, .. } = &*self.shared;
        let doubts = Doubts { path: &input.path, threshold: options.map_threshold };
        let all = self.unsettled.get_or_init(|| doubts.of_columns(&self.schema, &self.group.shape));
        all[column].clone()
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Inexact(self.shared.estimated_rows as usize)
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |run| self.clone().partitions(request.clone(), run))
    }
}
