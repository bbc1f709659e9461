//! A Parquet file as a table. Each row group that the filters may match is a partition.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::ArrayRef;
use parquet::arrow::arrow_reader::{RowSelection, RowSelector};

use super::file::ParquetFile;
use super::prune::candidates;
use super::row_group::read_row_group;
use super::zones::Zones;
use crate::Result;
use crate::data::{Batch, Field, concat_arrays};
use crate::functions::Environment;
use crate::io::{FileSource, Input, ReadContext};
use crate::pipeline::{Pipeline, source_of};
use crate::plan::{ScanRequest, TableSource};

/// The sample is the first rows of a few row groups.
const SAMPLED_GROUPS: usize = 3;
const SAMPLED_ROWS: usize = 1024;

pub(crate) struct ParquetSource {
    file: Arc<ParquetFile>,
    environment: Environment,
}

impl ParquetSource {
    pub fn open(input: &Input, context: ReadContext) -> Result<Self> {
        let file = input.whole_file(context.temp_dir, context.run)?;
        let length = file.length();
        let file = ParquetFile::open(file, length, &input.path)?.into();
        Ok(Self { file, environment: context.environment })
    }

    /// The row groups that may have a row for `request`, and the file to read them from, which has
    /// its page index if there is a filter to skip pages for.
    fn row_groups_for(&self, request: &ScanRequest) -> Result<(Vec<usize>, Arc<ParquetFile>)> {
        let file = &self.file;
        let mut groups: Vec<usize> = (0..file.metadata().num_row_groups()).collect();
        if request.filters.is_empty() {
            return Ok((groups, file.clone()));
        }
        let zones_of = |column| Zones::of_row_groups(file, column);
        if let Some(mut rows) = candidates(request, &self.environment, zones_of) {
            groups.retain(|&group| rows.split_off(file.rows_in(group)).selects_any());
        }
        let indexed = file.with_page_index(&groups, &request.columns)?;
        Ok((groups, indexed.into()))
    }
}

fn first_rows(count: usize) -> RowSelection {
    vec![RowSelector::select(count)].into()
}

impl TableSource for ParquetSource {
    fn fields(&self) -> &[Field] {
        &self.file.fields
    }

    fn estimated_rows(&self) -> f64 {
        self.file.metadata().file_metadata().num_rows() as f64
    }

    fn sample(&self, column: usize) -> Option<ArrayRef> {
        let request = Arc::new(ScanRequest {
            columns: vec![column],
            filters: Vec::new(),
            output: vec![0],
            batch_rows: SAMPLED_ROWS,
        });
        let count = self.file.metadata().num_row_groups();
        let batches = (0..count).step_by(count.div_ceil(SAMPLED_GROUPS).max(1)).flat_map(|group| {
            let rows = first_rows(self.file.rows_in(group).min(SAMPLED_ROWS));
            read_row_group(self.file.clone(), group, rows, request.clone())
        });
        let batches = batches.collect::<Result<Vec<_>>>().ok()?;
        concat_arrays(batches.iter().flat_map(|batch| &batch.columns), &self.fields()[column].ty)
            .ok()
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |run| {
            let (groups, file) = self.row_groups_for(&request)?;
            let (request, environment, run) = (request.clone(), self.environment, run.clone());
            Ok(source_of(groups, move |group| {
                let zones_of = |column| Zones::of_pages(&file, group, column);
                let rows = candidates(&request, &environment, zones_of)
                    .unwrap_or_else(|| first_rows(file.rows_in(group)));
                let run = run.clone();
                let batches = read_row_group(file.clone(), group, rows, request.clone());
                Ok(batches.map(move |batch| run.check().and(batch)))
            }))
        })
    }
}

impl FileSource for ParquetSource {
    fn decisions(&self) -> Vec<(&'static str, String)> {
        let metadata = self.file.metadata();
        let chunks = metadata.row_groups().iter().flat_map(|group| group.columns());
        let codecs: BTreeSet<String> =
            chunks.map(|chunk| format!("{:?}", chunk.compression_codec()).to_lowercase()).collect();
        let mut decisions = vec![
            ("format", "parquet".to_owned()),
            ("rows", metadata.file_metadata().num_rows().to_string()),
            ("row groups", metadata.num_row_groups().to_string()),
            ("page compression", Vec::from_iter(codecs).join(", ")),
        ];
        let writer = metadata.file_metadata().created_by();
        decisions.extend(writer.map(|writer| ("written by", writer.to_owned())));
        decisions
    }
}
