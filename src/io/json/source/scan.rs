//! The scan of a JSON table.

use std::ops::Range;
use std::sync::Arc;

use datafusion_common::stats::Precision;

use super::{JsonSource, Shared};
use crate::data::{Batch, Field};
use crate::io::cache::{CachedFile, CachedScan, Extent, Filler, Position, Served, block_bytes};
use crate::io::cutter::{Cutter, Piece, Place, piece_bytes};
use crate::io::json::chunk::Chunk;
use crate::io::json::convert::Converter;
use crate::io::json::doubt::Doubts;
use crate::io::json::misfit::Misfit;
use crate::pipeline::{Elements, Pipeline, Run, Source, source_of};
use crate::plan::{ScanRequest, TableSource, Unsettled};
use crate::storage::checksum;
use crate::storage::stored::FileReader;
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
        let converter = Converter { chunk, environment, inference: &options.inference };
        let explain = |misfit: Misfit| misfit.error(&input.path, chunk, &self.group.shape, options);
        let cells =
            converter.cells(&self.schema, rows.clone(), &request.columns).map_err(explain)?;
        request.assemble_whole(rows.len(), |column| {
            converter.column(&self.schema.columns.forms[column], &cells[column]).map_err(explain)
        })
    }

    /// Where the text starts in the file, if that can be read from anywhere.
    fn start_in_file(&self) -> Option<u64> {
        self.shared.input.as_file().map(|(_, range)| range.start)
    }

    fn served(&self, request: &Arc<ScanRequest>, run: &Run) -> Result<Served> {
        let start = self.start_in_file().unwrap_or(0);
        let Some(cached) = &self.shared.cached else { return Ok(Served::nothing(start)) };
        // Whether a record fits depends on all its keys, and not on one column alone.
        let schema = self.schema.way_of_reading().into_bytes();
        let scan = CachedScan {
            source: self,
            request,
            reading: &|_| schema.clone(),
            start,
            can_resume: self.start_in_file().is_some(),
            environment: &self.shared.environment,
        };
        cached.scan(scan, run)
    }

    /// The pieces from the record at `start` on.
    fn pieces_from(&self, start: Position, piece_bytes: usize, run: &Run) -> Result<Cutter> {
        let Shared { input, splitter, .. } = &*self.shared;
        let Some((file, range)) = input.as_file().filter(|(_, range)| range.start < start.offset)
        else {
            return self.pieces(piece_bytes, run);
        };
        let reader = FileReader { file: file.clone(), range: start.offset..range.end };
        let bytes_before = start.offset - range.start;
        let place = Place { number: 1, lines_before: start.lines, bytes_before, is_last: false };
        Ok(Cutter::new(Box::new(reader), &input.path, splitter.rule, piece_bytes)
            .starting_at(place))
    }

    /// All but its number of rows, which is not known until it is parsed.
    fn extent_of(&self, Piece { bytes, place }: &Piece) -> Extent {
        let start = self.start_in_file().unwrap_or(0) + place.bytes_before;
        Extent {
            start,
            end: Position {
                offset: start + bytes.len() as u64,
                lines: place.line_after(bytes) - 1,
            },
            rows: 0,
            is_last: place.is_last,
            checksum: (!place.is_last).then(|| checksum(bytes)),
            remarks: Vec::new(),
        }
    }

    fn keep(&self, chunk: &Chunk, extent: Extent, filler: &Filler) -> Result<Option<Batch>> {
        let Shared { input, options, environment, .. } = &*self.shared;
        let converter = Converter { chunk, environment, inference: &options.inference };
        let explain = |misfit: Misfit| misfit.error(&input.path, chunk, &self.group.shape, options);
        let rows = chunk.rows();
        let cells = converter.cells(&self.schema, 0..rows, &filler.columns()).map_err(explain)?;
        let column = |at: usize| converter.column(&self.schema.columns.forms[at], &cells[at]);
        filler.keep(
            Extent { rows, ..extent },
            |at| column(at).map_err(explain),
            |at| column(at).ok(),
        )
    }

    fn partitions(self: Arc<Self>, request: Arc<ScanRequest>, run: &Run) -> Result<Source<Batch>> {
        let Served { batches, rest, filler, .. } = self.served(&request, run)?;
        let Some(rest) = rest else { return Ok(batches) };
        let forms = &self.schema.columns.forms;
        let width_of =
            |columns: &[usize]| columns.iter().map(|&it| forms[it].width()).sum::<usize>();
        let batch_rows =
            request.batch_rows.min(BATCH_CELLS / width_of(&request.columns).max(1)).max(1);
        let kept_width = filler.as_ref().map_or(0, |filler| width_of(&filler.columns()));
        let piece_bytes = match filler {
            Some(_) => block_bytes(self.shared.bytes_per_row, request.batch_rows),
            None => piece_bytes(self.shared.bytes_per_row, request.batch_rows),
        };
        let pieces = self.pieces_from(rest, piece_bytes, run)?;
        let skip = self.shared.skipped.counter();
        let parsed = source_of(pieces, move |piece| -> Result<Elements<Batch>> {
            let piece = piece?;
            let filler = filler.as_ref().filter(|filler| filler.has_room(piece.bytes.len()));
            let extent = filler.map(|_| self.extent_of(&piece));
            let chunk = self.chunk(piece)?;
            skip(chunk.skipped);
            if let Some((filler, extent)) = filler.zip(extent)
                && chunk.rows() * kept_width <= BATCH_CELLS
            {
                return Ok(Box::new(request.in_batches(self.keep(&chunk, extent, filler)?)));
            }
            let source = self.clone();
            let request = request.clone();
            let batches = chunk.rows().div_ceil(batch_rows).max(1);
            Ok(Box::new((0..batches).filter_map(move |number| {
                let rows = number * batch_rows..chunk.rows().min((number + 1) * batch_rows);
                source.batch(&chunk, rows, &request).transpose()
            })))
        });
        Ok(Box::new(batches.chain(parsed)))
    }
}

impl TableSource for JsonSource {
    fn fields(&self) -> &[Field] {
        &self.schema.fields
    }

    fn text_bytes(&self) -> Option<f64> {
        let is_parsed = !self.shared.cached.as_ref().is_some_and(CachedFile::is_in_use);
        is_parsed.then_some(self.shared.estimated_rows * self.shared.bytes_per_row)
    }

    fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        let Shared { input, options, .. } = &*self.shared;
        let doubts = Doubts { path: &input.path, inference: &options.inference };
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
