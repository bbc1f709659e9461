//! Reads chosen rows of one row group, a batch at a time.
//!
//! The columns are split into lanes: one for each filter, and one for the rest. A lane decodes a
//! batch only when a row of it has passed the filters before, so it may fall behind the others, and
//! then jumps over the pages between.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array, new_empty_array};
use arrow::compute::take;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy,
    RowSelector,
};
use parquet::errors::Result as ParquetResult;

use super::file::{ParquetFile, damaged};
use crate::Result;
use crate::data::Batch;
use crate::plan::ScanRequest;

/// A jump starts a new decoder, which reads the dictionary and the page again. A lane that is
/// behind by fewer rows than this decodes its way forward.
const SHORTEST_JUMP: usize = 64 * 1024;

/// The batches that `request` makes of the `selection` of a row group. An error ends them.
pub(super) fn read_row_group(
    file: Arc<ParquetFile>,
    group: usize,
    selection: RowSelection,
    request: Arc<ScanRequest>,
) -> impl Iterator<Item = Result<Batch>> {
    let (rows, batch_rows) = (selection.row_count(), request.batch_rows);
    let (mut lanes, places) = lanes(&request);
    let chosen = ChosenRows { file, group, selection, batch_rows };
    let part = format!("row group {}", group + 1);
    let mut read = move |batch: Range<usize>| {
        request.assemble(batch.len(), |column, passed: Option<&UInt32Array>| {
            let file = &chosen.file;
            if passed.is_some_and(UInt32Array::is_empty) {
                return Ok(new_empty_array(&file.fields[column].ty.storage()));
            }
            let (lane, place) = places[&column];
            let values = file.decode(&part, || {
                let values = lanes[lane].column(place, &batch, &chosen)?;
                Ok(passed.map_or(Ok(values.clone()), |passed| take(&values, passed, None))?)
            })?;
            file.import(&values, column)
        })
    };
    let mut has_failed = false;
    (0..rows)
        .step_by(batch_rows)
        .map_while(move |start| {
            let batch = (!has_failed).then(|| read(start..rows.min(start + batch_rows)))?;
            has_failed = batch.is_err();
            Some(batch.transpose())
        })
        .flatten()
}

struct ChosenRows {
    file: Arc<ParquetFile>,
    group: usize,
    selection: RowSelection,
    batch_rows: usize,
}

impl ChosenRows {
    /// A decoder of `columns` for all but the first `skipped` of the rows.
    fn decoder(
        &self,
        columns: &[usize],
        skipped: usize,
    ) -> ParquetResult<ParquetRecordBatchReader> {
        let Self { file, selection, .. } = self;
        let rest =
            [RowSelector::skip(skipped), RowSelector::select(selection.row_count() - skipped)];
        let leaves = ProjectionMask::leaves(file.footer.parquet_schema(), file.leaves_of(columns));
        ParquetRecordBatchReaderBuilder::new_with_metadata(file.stored.clone(), file.footer.clone())
            .with_row_groups(vec![self.group])
            .with_projection(leaves)
            .with_row_selection(selection.and_then(&rest.into_iter().collect()))
            .with_row_selection_policy(RowSelectionPolicy::Selectors)
            .with_batch_size(self.batch_rows)
            .build()
    }
}

/// Columns that are decoded together.
struct Lane {
    /// In the order of the file, which is the order that the decoder gives them in.
    columns: Vec<usize>,
    decoder: Option<ParquetRecordBatchReader>,
    latest: Option<RecordBatch>,
    /// How many of the chosen rows lie before the decoder's next batch.
    position: usize,
}

/// The lanes of a request, and for each column its lane and its place there.
fn lanes(request: &ScanRequest) -> (Vec<Lane>, foldhash::HashMap<usize, (usize, usize)>) {
    let (mut lanes, mut places) = (Vec::new(), foldhash::HashMap::default());
    for step in request.filters.iter().map(|filter| &filter.inputs).chain([&request.output]) {
        let mut columns: Vec<usize> = step.iter().map(|&place| request.columns[place]).collect();
        columns.retain(|column| !places.contains_key(column));
        columns.sort_unstable();
        columns.dedup();
        places
            .extend(columns.iter().zip(0..).map(|(&column, place)| (column, (lanes.len(), place))));
        lanes.push(Lane { columns, decoder: None, latest: None, position: 0 });
    }
    (lanes, places)
}

impl Lane {
    /// One column of `batch`, which is the latest batch or a later one.
    fn column(
        &mut self,
        place: usize,
        batch: &Range<usize>,
        chosen: &ChosenRows,
    ) -> ParquetResult<ArrayRef> {
        let decoder = match &mut self.decoder {
            Some(decoder) if batch.start < self.position + SHORTEST_JUMP => decoder,
            stale => {
                self.position = batch.start;
                stale.insert(chosen.decoder(&self.columns, batch.start)?)
            }
        };
        while self.position < batch.end {
            self.latest = decoder.next().transpose()?;
            let Some(latest) = &self.latest else { break };
            self.position += latest.num_rows();
        }
        match &self.latest {
            Some(latest) if self.position == batch.end && latest.num_rows() == batch.len() => {
                Ok(latest.column(place).clone())
            }
            _ => Err(damaged("it has fewer rows than the footer states")),
        }
    }
}
