//! Reads any column with the decoder of the `parquet` crate.
//!
//! The columns are split into column groups: one for each filter, and one for the rest. A column
//! group decodes a batch only when a row of it has passed the filters before, so it may fall behind
//! the others, and then jumps over the pages between.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use foldhash::HashMap;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy,
    RowSelector,
};
use parquet::column::page::{Page, PageReader};
use parquet::errors::Result as ParquetResult;
use parquet::file::serialized_reader::SerializedPageReader;

use super::file::ParquetFile;
use super::stored::damaged;
use crate::plan::ScanRequest;

/// A jump starts a new decoder, which reads the dictionary and the page again. A column group that
/// is behind by fewer rows than this decodes its way forward.
const SHORTEST_JUMP: usize = 64 * 1024;

pub(super) struct ColumnGroups {
    chosen: ChosenRows,
    column_groups: Vec<ColumnGroup>,
    /// For each column, its column group and its place there.
    places: HashMap<usize, (usize, usize)>,
}

impl ColumnGroups {
    /// For those columns of `request` that are `wanted`, in the `selection` of a row group.
    pub fn new(
        file: Arc<ParquetFile>,
        group: usize,
        selection: RowSelection,
        request: &ScanRequest,
        batch_rows: usize,
        wanted: impl Fn(usize) -> bool,
    ) -> Self {
        let mut column_groups = Vec::new();
        let mut places = HashMap::default();
        for step in request.filters.iter().map(|filter| &filter.inputs).chain([&request.output]) {
            let mut columns: Vec<usize> =
                step.iter().map(|&place| request.columns[place]).collect();
            columns.retain(|&column| wanted(column) && !places.contains_key(&column));
            columns.sort_unstable();
            columns.dedup();
            places.extend(
                columns
                    .iter()
                    .zip(0..)
                    .map(|(&column, place)| (column, (column_groups.len(), place))),
            );
            column_groups.push(ColumnGroup { columns, decoder: None, latest: None, position: 0 });
        }
        let chosen = ChosenRows { file, group, selection, batch_rows };
        Self { chosen, column_groups, places }
    }

    /// One column of `batch`, which counts among the selected rows, and is the latest or a later
    /// one.
    pub fn column(&mut self, column: usize, batch: &Range<usize>) -> ParquetResult<ArrayRef> {
        let (column_group, place) = self.places[&column];
        self.column_groups[column_group].column(place, batch, &self.chosen)
    }
}

struct ChosenRows {
    file: Arc<ParquetFile>,
    group: usize,
    selection: RowSelection,
    batch_rows: usize,
}

impl ChosenRows {
    /// The decoder makes room for as many entries as a dictionary claims, and aborts if it cannot.
    fn check_dictionaries(&self, columns: &[usize]) -> ParquetResult<()> {
        let group = self.file.metadata().row_group(self.group);
        let stored = Arc::new(self.file.stored.clone());
        for leaf in self.file.leaves_of(columns) {
            let mut pages = SerializedPageReader::new(
                stored.clone(),
                group.column(leaf),
                self.file.rows_in(self.group),
                None,
            )?;
            if pages.peek_next_page()?.is_some_and(|page| page.is_dict)
                && let Some(Page::DictionaryPage { buf, num_values, .. }) = pages.get_next_page()?
                && num_values as usize > 8 * buf.len()
            {
                return Err(damaged("a dictionary has fewer entries than it states"));
            }
        }
        Ok(())
    }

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
struct ColumnGroup {
    /// In the order of the file, which is the order that the decoder gives them in.
    columns: Vec<usize>,
    decoder: Option<ParquetRecordBatchReader>,
    latest: Option<RecordBatch>,
    /// How many of the chosen rows lie before the decoder's next batch.
    position: usize,
}

impl ColumnGroup {
    fn column(
        &mut self,
        place: usize,
        batch: &Range<usize>,
        chosen: &ChosenRows,
    ) -> ParquetResult<ArrayRef> {
        let decoder = match &mut self.decoder {
            Some(decoder) if batch.start < self.position + SHORTEST_JUMP => decoder,
            stale => {
                if stale.is_none() {
                    chosen.check_dictionaries(&self.columns)?;
                }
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
